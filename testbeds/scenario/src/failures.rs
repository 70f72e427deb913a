//! `[[topology.failure]]`: links that go down, and the routes that follow.

use weir_switch::{Balance, Route};
use weir_topology::{Endpoint, Reach, Topology};
use weir_wire::{Span, Time};

use crate::document::{OrNone, Table, Text};
use crate::error::Place;
use crate::network::Network;
use crate::{Change, Error, Event, limits, names};

#[derive(Clone, Debug)]
struct Failure {
    /// The lower end of the link.
    port: Endpoint,
    at: Time,
    /// [`Time::NEVER`] if the link stays down.
    until: Time,
    /// How long the controller takes to notice either change, if it does.
    reroute_after: Option<Span>,
    place: Place,
}

#[derive(Clone, Debug)]
pub(crate) struct Failures(Vec<Failure>);

impl Failures {
    pub(crate) fn read(table: &mut Table, topology: &Topology) -> Result<Self, Error> {
        let mut failures: Vec<Failure> = Vec::new();
        for mut entry in table.list("failure", "[[topology.failure]]", limits::FAILURES)? {
            let new = Failure::read(&mut entry, topology)?;
            let overlaps = |old: &Failure| old.at <= new.until && new.at <= old.until;
            if failures
                .iter()
                .any(|old| old.port == new.port && overlaps(old))
            {
                let remedy = "end the earlier failure with `until` before this one begins";
                return Err(new
                    .place
                    .error("this link has already failed by then", remedy));
            }
            failures.push(new);
            table.written.entry("failure", entry.written);
        }
        Ok(Self(failures))
    }

    /// Refuses failures that could leave a flow stranded in a run without a duration.
    pub(crate) fn check_run_ends(&self, topology: &Topology) -> Result<(), Error> {
        let lasting = self.0.iter().filter(|failure| failure.until == Time::NEVER);
        let down = Vec::from_iter(lasting.clone().map(|failure| failure.port));
        // If all failures together leave the network connected, so does every subset.
        let any_cuts = !down.is_empty() && topology.reach(&down).partitioned;
        for (n, failure) in lasting.enumerate() {
            let cuts = || any_cuts && topology.reach(&down[..=n]).partitioned;
            if failure.reroute_after.is_none() || cuts() {
                return Err(failure.place.error(
                    "this failure cuts hosts off for good, so the run might never end",
                    "give it an `until`, or give the scenario a `duration`",
                ));
            }
        }
        Ok(())
    }

    /// The paths of the intact network, and those after each reroute. One that no packet's TTL would
    /// last is refused, and blamed on `topology`.
    pub(crate) fn surveys(&self, network: &Network, topology: &Place) -> Result<Vec<Reach>, Error> {
        let detours = self.reroutes().into_iter();
        let detours = detours.map(|(at, down)| (Some(at), network.topology.reach(&down)));
        let check = |(at, survey): (Option<Time>, Reach)| {
            if survey.switches <= limits::SWITCHES_ON_A_PATH {
                return Ok(survey);
            }
            let when = at.map_or(String::new(), |at| format!("after the reroute at {at}, "));
            let cause = format!(
                "{when}a path between two hosts crosses {} switches, and a packet's TTL lasts for {}",
                survey.switches,
                limits::SWITCHES_ON_A_PATH
            );
            Err(topology.error(cause, "add links that shorten it, or remove switches"))
        };
        let intact = std::iter::once((None, network.topology.reach(&[])));
        intact.chain(detours).map(check).collect()
    }

    /// Each time that the controller reroutes, with the links that it then believes are down.
    fn reroutes(&self) -> Vec<(Time, Vec<Endpoint>)> {
        let noticed = |failure: &Failure| {
            let lag = failure.reroute_after?;
            Some((failure.port, failure.at + lag..failure.until + lag))
        };
        let outages: Vec<_> = self.0.iter().filter_map(noticed).collect();
        let mut times: Vec<Time> = outages
            .iter()
            .flat_map(|(_, when)| [when.start, when.end])
            .collect();
        times.retain(|&time| time != Time::NEVER);
        times.sort();
        times.dedup();
        let down_at = |time| {
            let current = outages.iter().filter(|(_, when)| when.contains(&time));
            (time, current.map(|(port, _)| *port).collect())
        };
        times.into_iter().map(down_at).collect()
    }

    /// The routes that each switch starts with, and the changes to the network in order of time.
    pub(crate) fn routes_and_events(
        &self,
        topology: &Topology,
        balance: Balance,
    ) -> (Vec<Vec<Route>>, Vec<Event>) {
        let mut events = Vec::new();
        for failure in &self.0 {
            for (at, up) in [(failure.at, false), (failure.until, true)] {
                for Endpoint { node, port } in [failure.port, topology.link(failure.port).peer] {
                    let change = Change::Link { port, up };
                    events.push(Event { at, node, change });
                }
            }
        }
        events.retain(|event| event.at != Time::NEVER);
        let reroutes = self.reroutes();
        let mut down: Vec<&[Endpoint]> = vec![&[]];
        down.extend(reroutes.iter().map(|(_, down)| &down[..]));
        let mut tables = topology.reroutes(balance, &down);
        let intact = tables.next().into_iter().flatten();
        for (&(at, _), changed) in reroutes.iter().zip(tables) {
            for (node, routes) in changed {
                let change = Change::Routes(routes);
                events.push(Event { at, node, change });
            }
        }
        events.sort_by_key(|event| event.at);
        (intact.map(|(_, routes)| routes).collect(), events)
    }
}

impl Failure {
    fn read(table: &mut Table, topology: &Topology) -> Result<Self, Error> {
        table.allow(&[&["a", "b", "at", "until", "reroute_after"]])?;
        let node = Text("the node at one end of the link, such as \"s0\"");
        let (a, b) = (table.required("a", &node)?, table.required("b", &node)?);
        let port = names::link(topology, &a, &b).map_err(|bad| bad.at(table.heading()))?;
        let at = table.required("at", &limits::TIME)?;
        let until = table.optional("until", &limits::after(at))?;
        let default_lag = Some(Span::from_millis(1));
        Ok(Self {
            port: port.min(topology.link(port).peer),
            at: Time::at(at),
            until: until.map_or(Time::NEVER, Time::at),
            reroute_after: table.or("reroute_after", &OrNone(limits::TIME), default_lag)?,
            place: table.heading().clone(),
        })
    }
}
