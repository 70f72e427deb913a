//! All hosts, relays and links of a run, as one node whose ports lead to the BMv2 processes.

use weir_controller::{Attachment, Endpoint, NodeId, Topology};
use weir_ports::Tapped;
use weir_rig::Rig;
use weir_scenario::Plan;
use weir_wire::{DelayLine, Frame, Io, Node, PortId, Time, Transit};

use super::fabric::first_port;
use super::relay::Relay;
use crate::meter::Tally;
use crate::network::ends;

pub(super) struct Bench<'p, F> {
    /// The hosts.
    pub(super) rig: Rig<'p, F>,
    pub(super) relays: Vec<Tapped<Relay<F>>>,
    ends_with_its_flows: bool,
    /// The switch port behind each of our own.
    ports: Vec<Endpoint>,
    pub(super) links: Links<'p, F>,
    /// From here on no node acts, and the relays only take back what BMv2 still holds.
    pub(super) end: Time,
}

pub(super) struct Links<'p, F> {
    topology: &'p Topology,
    /// For each switch, our port for its port 0.
    first_ports: Vec<PortId>,
    in_flight: DelayLine<(Endpoint, F)>,
    /// The time up to which all work is done. A frame that BMv2 returns for an earlier time is
    /// late.
    pub(super) reached: Time,
    pub(super) lateness: Tally,
}

impl<'p, F: Frame> Bench<'p, F> {
    pub(super) fn new(plan: &'p Plan, rig: Rig<'p, F>, relays: Vec<Tapped<Relay<F>>>) -> Self {
        let topology = &plan.topology;
        let ports = ends(topology, rig.hosts.len()..topology.nodes().len());
        let first_ports = topology.switches().map(|node| first_port(plan, node));
        Self {
            ports: ports.map(|(end, _)| end).collect(),
            rig,
            relays,
            ends_with_its_flows: plan.duration.is_none(),
            links: Links {
                topology,
                first_ports: first_ports.collect(),
                in_flight: DelayLine::default(),
                reached: Time::ZERO,
                lateness: Tally::default(),
            },
            end: plan.duration.map_or(Time::NEVER, Time::at),
        }
    }

    /// The arrival times of the frames that BMv2 has yet to return.
    pub(super) fn unreturned(&self) -> impl Iterator<Item = Time> {
        self.relays.iter().flat_map(|r| r.inner().unreturned())
    }

    fn next_work(&self) -> Time {
        let hosts = self.rig.hosts.iter().map(Node::<F>::deadline);
        hosts.fold(self.links.in_flight.deadline(), Time::min)
    }

    fn deliver(&mut self, to: Endpoint, frame: F, io: &mut impl Io<Frame = F>) {
        let now = self.links.reached;
        let mut io = self.links.leaving(to.node, io);
        match to.node.index().checked_sub(self.rig.hosts.len()) {
            Some(switch) => self.relays[switch].receive(now, to.port, frame, &mut io),
            None => self.rig.hosts[to.node.index()].receive(now, to.port, frame, &mut io),
        }
    }

    /// Advances to `now` the hosts that have work by then, or `all`.
    fn advance_hosts(&mut self, now: Time, all: bool, io: &mut impl Io<Frame = F>) {
        for (host, node) in self.rig.hosts.iter_mut().zip((0..).map(NodeId)) {
            if all || Node::<F>::deadline(host) <= now {
                host.advance(now, &mut self.links.leaving(node, io));
            }
        }
    }
}

impl<F: Frame> Node<F> for Bench<'_, F> {
    fn receive(&mut self, _: Time, port: PortId, frame: F, io: &mut impl Io<Frame = F>) {
        let mut from = self.ports[port.index()];
        let relay = &self.relays[from.node.index() - self.rig.hosts.len()];
        from.port = relay.inner().inner(from.port);
        self.deliver(from, frame, io);
    }

    /// Each piece of work is done as of the time at which it was due, so a late turn costs nothing
    /// in itself.
    fn advance(&mut self, now: Time, io: &mut impl Io<Frame = F>) {
        while self.deadline() <= now {
            let at = self.deadline().max(self.links.reached);
            self.links.reached = at;
            while let Some((_, (to, frame))) = self.links.in_flight.pop(at) {
                self.deliver(to, frame, io);
            }
            self.advance_hosts(at, false, io);
            if at == self.end || self.ends_with_its_flows && self.rig.progress.all_ended() {
                self.end = at;
                self.advance_hosts(at, true, io);
            }
        }
    }

    fn deadline(&self) -> Time {
        match self.links.reached < self.end {
            true => self.next_work().min(self.end),
            false => Time::NEVER,
        }
    }

    fn release(&mut self, io: &mut impl Io<Frame = F>) {
        self.rig.hosts.iter_mut().for_each(|host| host.release(io));
        self.relays.iter_mut().for_each(|relay| relay.release(io));
        while let Some((_, (_, frame))) = self.links.in_flight.pop(Time::NEVER) {
            io.free(frame);
        }
    }
}

impl<'p, F> Links<'p, F> {
    fn leaving<'a, I>(&'a mut self, node: NodeId, io: &'a mut I) -> Leaving<'a, 'p, F, I> {
        Leaving {
            cables: self.topology.ports(node),
            switch: node.index().checked_sub(self.topology.hosts().len()),
            links: self,
            io,
        }
    }
}

/// The links of one node. A relay's further ports lead to its process.
struct Leaving<'a, 'p, F, I> {
    cables: &'p [Attachment],
    switch: Option<usize>,
    links: &'a mut Links<'p, F>,
    io: &'a mut I,
}

impl<F: Frame, I: Io<Frame = F>> Io for Leaving<'_, '_, F, I> {
    type Frame = F;

    fn alloc(&mut self, size: usize) -> Option<F> {
        self.io.alloc(size)
    }

    fn free(&mut self, frame: F) {
        self.io.free(frame);
    }

    fn has_room(&self, _: PortId) -> bool {
        true
    }

    fn send(&mut self, port: PortId, transit: Transit, frame: F) {
        let links = &mut *self.links;
        match (self.cables.get(port.index()), self.switch) {
            (Some(cable), switch) => {
                if switch.is_some() {
                    links.lateness.note(links.reached - transit.due);
                }
                links.in_flight.push(transit.due, (cable.peer, frame));
            }
            (None, Some(switch)) => {
                let ours = links.first_ports[switch].0 + port.0 - self.cables.len() as u16;
                self.io.send(PortId(ours), transit, frame);
            }
            (None, None) => self.io.free(frame),
        }
    }
}
