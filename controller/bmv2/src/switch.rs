//! A `simple_switch` that runs one of Weir's programs, in the terms of Weir's own switch.

use weir_switch::{
    Allocation, Balance, Depth, Discipline, Forwarding, PortConfig, Route, SwitchConfig,
    SwitchFeatures,
};
use weir_wire::plugin::Values;
use weir_wire::{Bytes, LinkConfig, MAX_FRAME, Mtu, PortId, Rate, Span, wire_size};

use crate::parameters::{self, Registers, USUAL_AIFO};
use crate::{Client, Error, Fate, Kind, routes, support};

/// The most flows that a port of `pdq.p4` lists.
pub const MAX_FLOWS: u16 = 32;
/// What a [relayed](Environment::relayed) `simple_switch` needs for `--priority-queues`.
pub const PRIORITY_QUEUES: usize = 2;

// These repeat constants of `p4/`.
const NO_LIMIT: u64 = u32::MAX as u64;
const PACED: usize = 0;
const EXPRESS: usize = 1;
const UNDILATED: f64 = 1e6 * (1 << 20) as f64;

/// Extra queue depth given to BMv2, so that only the P4 program drops. The program's count of the
/// queue leaves out express frames.
const SPARE_DEPTH: usize = 4096;

/// What surrounds a switch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Environment {
    /// Seconds on the wall for each second of the rates and times that the switch is given.
    pub dilation: f64,
    /// Whether a relay stands behind each port, which strips the [`Report`](super::Report) from
    /// every frame and restores their order of admission. Only then does a short frame take less
    /// link time than a full one.
    pub relayed: bool,
}

impl Environment {
    /// Ordinary hosts, in real time.
    pub const PLAIN: Self = Self {
        dilation: 1.0,
        relayed: false,
    };

    /// A time on the switch's clock as its program takes it.
    pub fn scaled(self, elapsed: std::time::Duration) -> Span {
        Span::from_picos(((elapsed.as_micros() * u128::from(self.time_scale())) >> 20) as u64)
    }

    fn time_scale(self) -> u64 {
        (UNDILATED / self.dilation) as u64
    }
}

/// What a port has done since the switch started.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PortTotals {
    /// Frames received.
    pub received: u64,
    /// Frames sent.
    pub sent: u64,
    /// Their size on the wire, without the padding of frames under 60 bytes.
    pub sent_bytes: Bytes,
    /// Frames waiting now.
    pub waiting: u32,
    /// Frames marked CE.
    pub marks: u64,
    /// Frames that came in here and got no egress port, by cause.
    pub discards: Vec<(&'static str, u64)>,
    /// Frames for this port that were dropped, by cause.
    pub drops: Vec<(&'static str, u64)>,
}

/// The controller's hold on one switch.
pub struct Switch {
    client: Client,
    kind: Kind,
    environment: Environment,
    mtu: Mtu,
}

impl Switch {
    /// The program that `config` needs, or why none will do.
    pub fn check(config: &SwitchConfig) -> Result<Kind, Error> {
        Self::check_with_features(config, &SwitchFeatures::default())
    }

    /// The same, for a switch with RED, classes or programs.
    pub fn check_with_features(
        config: &SwitchConfig,
        features: &SwitchFeatures,
    ) -> Result<Kind, Error> {
        support::of_switch(config, features)
    }

    /// Sets up a switch that runs the program for `config`.
    pub fn load(
        client: Client,
        config: &SwitchConfig,
        environment: Environment,
    ) -> Result<Self, Error> {
        Self::load_with_features(client, config, &SwitchFeatures::default(), environment)
    }

    /// The same, with RED, HPCC's telemetry, or another MTU.
    pub fn load_with_features(
        client: Client,
        config: &SwitchConfig,
        features: &SwitchFeatures,
        environment: Environment,
    ) -> Result<Self, Error> {
        let mut switch = Self {
            mtu: features.mtu,
            client,
            kind: Self::check_with_features(config, features)?,
            environment,
        };
        for (port, id) in config.ports.iter().zip((0..).map(PortId)) {
            switch.set_port(id, port)?;
            if let Some(red) = features.ports.get(id.index()).and_then(|port| port.red) {
                switch.set_registers(id.index(), parameters::of_red(red))?;
            }
        }
        switch.set_parameters(config)?;
        if let Forwarding::Routed { routes, .. } = &config.forwarding {
            switch.stage_routes(routes)?;
            switch.commit_routes()?;
        }
        Ok(switch)
    }

    /// Sets all that does not belong to a port or a route.
    pub(crate) fn set_parameters(&mut self, config: &SwitchConfig) -> Result<(), Error> {
        let spraying = match config.forwarding {
            Forwarding::Routed { balance, .. } => balance == Balance::Spray,
            Forwarding::Learning => false,
        };
        let shared = [
            ("hash_seed", config.seed),
            ("spraying", spraying.into()),
            ("relayed", self.environment.relayed.into()),
            ("time_scale", self.environment.time_scale()),
        ];
        let own = config.ports.first().into_iter();
        let own = own.flat_map(|port| parameters::of_switch(self.kind, config, port));
        self.set_registers(0, own.chain(shared).collect())
    }

    fn set_registers(&mut self, index: usize, registers: Registers) -> Result<(), Error> {
        let mut registers = registers.into_iter();
        registers.try_for_each(|(name, value)| self.client.set_register(name, index, value))
    }

    /// False for a process that has only just started, whose registers are all zero.
    pub(crate) fn is_loaded(&mut self) -> Result<bool, Error> {
        Ok(self.client.register("time_scale", 0)? != 0)
    }

    /// Takes over a switch as it is.
    pub(crate) fn attach(mut client: Client) -> Result<Self, Error> {
        let mut has = |name| match client.register(name, 0) {
            Err(Error::Refused { .. }) => Ok(false),
            read => read.map(|_| true),
        };
        if !has("relayed")? {
            return Err(Error::Lacks {
                name: "the switch's program".to_owned(),
                missing: "register relayed".to_owned(),
                model: Kind::Ecn.source(),
            });
        }
        let mut kind = Kind::Ecn;
        for candidate in Kind::all() {
            if candidate.own_register().map_or(Ok(false), &mut has)? {
                kind = candidate;
            }
        }
        let scale = client.register("time_scale", 0)?;
        let environment = match scale {
            0 => Environment::PLAIN,
            _ => Environment {
                dilation: UNDILATED / scale as f64,
                relayed: client.register("relayed", 0)? == 1,
            },
        };
        Ok(Self {
            client,
            kind,
            environment,
            mtu: Mtu::STANDARD,
        })
    }

    /// The connection, for whatever else the program holds.
    pub fn client(&mut self) -> &mut Client {
        &mut self.client
    }

    pub(crate) fn kind(&self) -> Kind {
        self.kind
    }

    pub(crate) fn environment(&self) -> Environment {
        self.environment
    }

    /// Sets a port's rate, buffer and threshold. Frames that are waiting keep their slots.
    pub fn set_port(&mut self, id: PortId, port: &PortConfig) -> Result<(), Error> {
        let Environment { dilation, relayed } = self.environment;
        let (client, index) = (&mut self.client, id.index());
        let bps = port.link.rate.map_or(0, Rate::as_bps);
        let full_frames = bps as f64 / dilation / (8 * self.mtu.wire_size().0) as f64;
        if bps > 0 && full_frames < 1.0 {
            return Err(Error::Unsupported(format!(
                "at a dilation of {dilation} a link of {} carries less than BMv2's least rate, a \
                 frame a second; lower the dilation",
                Rate::from_bps(bps)
            )));
        }
        // BMv2 takes a whole number of slots a second, so each is a little over a full frame.
        let slots = full_frames as u64;
        let slot_picos = (1e9 / slots.max(1) as f64).floor() * 1e3 / dilation;
        let frames = match port.buffer {
            Depth::Packets(packets) => packets as usize,
            Depth::Bytes(bytes) => (bytes.0 / 14) as usize,
        };
        client.set_queue(index, PACED, slots, frames + SPARE_DEPTH)?;
        if relayed {
            client.set_queue(index, EXPRESS, 0, frames + SPARE_DEPTH)?;
        }
        client.set_register("line_rate", index, bps / 1_000)?;
        client.set_register("slot_size", index, (bps as f64 / 1e3 * slot_picos) as u64)?;
        for (name, depth) in [("buffer", Some(port.buffer)), ("ecn", port.ecn_threshold)] {
            let (packets, bytes) = match depth {
                Some(Depth::Packets(packets)) => (packets.into(), NO_LIMIT),
                Some(Depth::Bytes(bytes)) => (NO_LIMIT, bytes.0.min(NO_LIMIT - 1)),
                None => (NO_LIMIT, NO_LIMIT),
            };
            client.set_register(&format!("{name}_packets"), index, packets)?;
            client.set_register(&format!("{name}_bytes"), index, bytes)?;
        }
        self.set_registers(index, parameters::of_port(self.kind, port, self.mtu))
    }

    /// A port's settings as its registers hold them. Queue and allocator have usual parameters.
    pub fn port(&mut self, id: PortId) -> Result<PortConfig, Error> {
        let mut read = |name: &str| self.client.register(name, id.index());
        let rate = Some(Rate::from_bps(read("line_rate")? * 1_000));
        let mut depth = |name| {
            let packets = read(&format!("{name}_packets"))?;
            Ok::<_, Error>(match (packets, read(&format!("{name}_bytes"))?) {
                (NO_LIMIT, NO_LIMIT) => None,
                (NO_LIMIT, bytes) => Some(Depth::Bytes(Bytes(bytes))),
                _ => Some(Depth::Packets(packets as u32)),
            })
        };
        let (window, headroom) = USUAL_AIFO;
        Ok(PortConfig {
            link: LinkConfig {
                rate: rate.filter(|&rate| rate != Rate::ZERO),
                ..LinkConfig::default()
            },
            buffer: depth("buffer")?.unwrap_or(Depth::Packets(u32::MAX)),
            ecn_threshold: depth("ecn")?,
            discipline: match self.kind {
                Kind::Pfabric => Discipline::Aifo { window, headroom },
                Kind::Ndp => support::ndp_queue().configure(Values::default()),
                _ => Discipline::DropTail,
            },
            allocation: match self.kind {
                Kind::Ecn | Kind::Pfabric | Kind::Hpcc | Kind::Ndp => None,
                Kind::Rcp => Some(Allocation::RCP),
                Kind::D3 => Some(Allocation::D3),
                Kind::Pdq => Some(Allocation::PDQ),
            },
        })
    }

    /// Writes `routes` beside those in force, which stay so until [`Switch::commit_routes`].
    pub fn stage_routes(&mut self, routes: &[Route]) -> Result<(), Error> {
        routes::stage(&mut self.client, routes)
    }

    /// Turns to the staged routes, between one frame and the next.
    pub fn commit_routes(&mut self) -> Result<(), Error> {
        routes::commit(&mut self.client)
    }

    /// The routes in force, in order of address.
    pub fn routes(&mut self) -> Result<Vec<Route>, Error> {
        routes::read(&mut self.client)
    }

    /// A port's counters. They are read one by one, so traffic may pass between two.
    pub fn totals(&mut self, id: PortId) -> Result<PortTotals, Error> {
        let (client, index) = (&mut self.client, id.index());
        let mut read = |name| client.register(name, index);
        let (newest, admitted) = (read("last_paced")?, read("admitted_packets")?);
        let departed = read("departed_packets")?;
        let cut_off = match self.kind {
            Kind::Ndp => read("trimmed_bytes")?,
            _ => 0,
        };
        let mut totals = PortTotals {
            received: read("received_packets")?,
            waiting: match departed < newest {
                true => admitted.saturating_sub(departed) as u32,
                false => 0,
            },
            marks: client.counter("marks", index)?.packets,
            ..PortTotals::default()
        };
        for (number, fate) in Fate::ALL.into_iter().enumerate() {
            let count = client.counter("fates", index * Fate::ALL.len() + number)?;
            match fate {
                Fate::Forwarded => {
                    let overhead = wire_size(MAX_FRAME).0 - MAX_FRAME as u64;
                    totals.sent = count.packets;
                    totals.sent_bytes =
                        Bytes((count.bytes + count.packets * overhead).saturating_sub(cut_off));
                }
                Fate::Discarded(cause) => totals.discards.push((cause, count.packets)),
                Fate::Dropped(cause) => totals.drops.push((cause, count.packets)),
            }
        }
        Ok(totals)
    }

    /// The sum of the rates that flows hold at a D3 or PDQ port, at `now` on the switch's clock.
    pub fn allocated(&mut self, id: PortId, now: Span) -> Result<Option<Rate>, Error> {
        let (index, now) = (id.index(), now.as_picos());
        let mut read = |name, at| self.client.register(name, at);
        let mut kbps = 0;
        match self.kind {
            Kind::D3 => {
                let end = read("epoch_end", index)?;
                let lapses = [end + read("epoch_length", index)?, end];
                for (age, _) in lapses.iter().enumerate().filter(|lapse| now < *lapse.1) {
                    kbps += read("granted", 2 * index + age)?;
                }
            }
            Kind::Pdq => {
                for place in 0..read("flow_count", index)? as usize {
                    let at = index * usize::from(MAX_FLOWS) + place;
                    if read("flow_expiry", at)? > now {
                        kbps += read("flow_rate", at)?;
                    }
                }
            }
            _ => return Ok(None),
        }
        Ok(Some(Rate::from_bps(kbps * 1_000)))
    }
}
