//! The [`Control`] interface over BMv2 switches, for `weir ctl`. All state is read from the switch
//! itself.

use weir_control::{
    self as control, Change, Control, Described, NamedRoute, PortState, Routing, Snapshot,
    SwitchState,
};
use weir_switch::{Balance, Depth, Forwarding, Route, SwitchConfig};
use weir_wire::{PortId, Span};

use crate::{Client, Error, Kind, MAX_PORTS, Switch};

/// The buffer that an unconfigured switch is given along with its first change.
const USUAL_BUFFER: Depth = Depth::Packets(250);
const USUAL_RTT: Span = Span::from_millis(1);

/// A [`Control`] of one or more BMv2 switches that run Weir's programs.
#[doc(alias("Controller", "simple_switch_CLI"))]
pub struct Panel {
    members: Vec<Member>,
    read_only: bool,
}

struct Member {
    name: String,
    /// The ports' names, and their numbers in BMv2, which may have gaps.
    ports: Vec<String>,
    numbers: Vec<PortId>,
    switch: Switch,
}

impl From<Error> for control::Error {
    fn from(error: Error) -> Self {
        match error.is_bad_input() {
            true => Self::Refused(error.to_string()),
            false => Self::Unavailable(error.to_string()),
        }
    }
}

impl Panel {
    /// Reads and changes a switch that somebody started. Its ports are named by their interfaces.
    pub fn attach(mut client: Client) -> Result<Self, Error> {
        let mut ports = client.ports()?;
        ports.sort();
        if let Some((number, name)) = ports.last().filter(|port| port.0 >= MAX_PORTS) {
            return Err(Error::Unsupported(format!(
                "{name} is port {number}; start simple_switch with port numbers below {MAX_PORTS}"
            )));
        }
        let member = Member {
            name: "bmv2".to_owned(),
            numbers: ports.iter().map(|port| PortId(port.0 as u16)).collect(),
            ports: ports.into_iter().map(|port| port.1).collect(),
            switch: Switch::attach(client)?,
        };
        Ok(Self {
            members: vec![member],
            read_only: false,
        })
    }

    /// Only reads the switches of a scenario, each given by its name and those of its ports.
    pub fn watching(switches: Vec<(String, Vec<String>, Client)>) -> Result<Self, Error> {
        let member = |(name, ports, client): (_, Vec<_>, _)| {
            Ok(Member {
                name,
                numbers: (0..ports.len() as u16).map(PortId).collect(),
                ports,
                switch: Switch::attach(client)?,
            })
        };
        let members = switches.into_iter().map(member);
        Ok(Self {
            members: members.collect::<Result<_, Error>>()?,
            read_only: true,
        })
    }
}

impl Control for Panel {
    fn snapshot(&mut self) -> Result<Snapshot, control::Error> {
        let mut snapshot = Snapshot {
            read_only: self.read_only,
            ..Snapshot::default()
        };
        for member in &mut self.members {
            let environment = member.switch.environment();
            let now = environment.scaled(member.switch.client().elapsed()?);
            snapshot.time_ns = now.as_nanos();
            snapshot.dilation = (environment.dilation * 1e3).round() / 1e3;
            snapshot.switches.push(member.state(!self.read_only)?);
        }
        Ok(snapshot)
    }

    fn change(&mut self, name: Option<&str>, change: &Change) -> Result<(), control::Error> {
        let refuse = |why: String| Err(control::Error::Refused(why));
        match (&mut self.members[..], name) {
            _ if self.read_only => refuse(
                "a scenario decides the settings of these switches; run it again with --set".into(),
            ),
            ([only], Some(name)) if name != only.name => refuse(format!(
                "there is no switch {name:?}; this is {}",
                only.name
            )),
            (members, _) => members.iter_mut().try_for_each(|m| m.change(change)),
        }
    }
}

impl Member {
    fn state(&mut self, with_routes: bool) -> Result<SwitchState, Error> {
        let mut state = SwitchState {
            name: self.name.clone(),
            discards: Default::default(),
            routing: None,
            ports: Vec::new(),
        };
        for (name, &number) in self.ports.iter().zip(&self.numbers) {
            let totals = self.switch.totals(number)?;
            for (cause, count) in totals.discards {
                *state.discards.entry(cause.to_owned()).or_default() += count;
            }
            let drops = totals.drops.into_iter();
            state.ports.push(PortState {
                name: name.clone(),
                settings: (&self.switch.port(number)?).into(),
                rx_packets: Some(totals.received),
                tx_packets: totals.sent,
                tx_wire_bytes: totals.sent_bytes.0,
                queue_pkts: totals.waiting,
                queue_pkt_seconds: None,
                marks: totals.marks,
                drops: drops.map(|(cause, n)| (cause.to_owned(), n)).collect(),
            });
        }
        if with_routes {
            let routes = self.routes()?;
            let named = routes.iter().map(|r| NamedRoute::of(r, &self.ports));
            state.routing = Some(Routing::Routes(named.collect()));
        }
        Ok(state)
    }

    /// The routes, with ports by their position in `self.ports`.
    fn routes(&mut self) -> Result<Vec<Route>, Error> {
        let mut routes = self.switch.routes()?;
        let position = |number: &PortId| self.numbers.binary_search(number).ok();
        for route in &mut routes {
            let positions = route.ports.iter().filter_map(position);
            route.ports = positions.map(|at| PortId(at as u16)).collect();
        }
        Ok(routes)
    }

    fn change(&mut self, change: &Change) -> Result<(), control::Error> {
        let is_new = !self.switch.is_loaded()?;
        let ports = self.numbers.iter().map(|&number| self.switch.port(number));
        let mut ports = ports.collect::<Result<Vec<_>, _>>()?;
        for port in ports.iter_mut().filter(|_| is_new) {
            (port.buffer, port.ecn_threshold) = (USUAL_BUFFER, None);
        }
        let (routes, balance) = (self.routes()?, Balance::default());
        let before = Described {
            name: self.name.clone(),
            ports: self.ports.clone(),
            config: SwitchConfig {
                id: 0,
                seed: 0,
                base_rtt: USUAL_RTT,
                forwarding: Forwarding::Routed { routes, balance },
                shared_buffer: None,
                ports,
            },
        };
        let after = change.applied_to(&before)?;
        let (running, needed) = (self.switch.kind(), Switch::check(&after)?);
        // Telemetry is no setting of a port: `hpcc.p4` has those of `ecn.p4`.
        let suits = needed == running || (needed, running) == (Kind::Ecn, Kind::Hpcc);
        if !suits && !after.ports.is_empty() {
            return Err(control::Error::Refused(format!(
                "the queue and the allocator are those of the program; to change them, start \
                 simple_switch with {} in place of {}",
                needed.source(),
                running.source()
            )));
        }

        let ports = after.ports.iter().zip(&before.config.ports);
        for ((new, old), &number) in ports.zip(&self.numbers) {
            if is_new || new != old {
                self.switch.set_port(number, new)?;
            }
        }
        if is_new {
            self.switch.set_parameters(&after)?;
        }
        if after.forwarding != before.config.forwarding
            && let Forwarding::Routed { mut routes, .. } = after.forwarding
        {
            let ports = routes.iter_mut().flat_map(|route| &mut route.ports);
            ports.for_each(|port| *port = self.numbers[port.index()]);
            self.switch.stage_routes(&routes)?;
            self.switch.commit_routes()?;
        }
        Ok(())
    }
}
