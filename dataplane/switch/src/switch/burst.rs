//! The switch's work on many frames at once, in passes: check, classify, look up, and deliver.
//!
//! [`Switch::forward_any`] states the rules, frame by frame. A property test holds this to it.

use std::net::Ipv4Addr;

use weir_wire::header::{self, Body, Datagram};
use weir_wire::{Frame, Io, PortId, Time};

use super::Switch;
use crate::forwarding::{Egress, Table};
use crate::packet::{Metadata, Packet};
use crate::port::{Burst, Port, filled};

/// Room for the packets of a burst. It is empty between calls.
pub(super) struct Sorter<F> {
    arrived: Burst<F>,
    by_port: Vec<Burst<F>>,
    /// The ports that have some.
    used: Vec<PortId>,
}

impl<F> Sorter<F> {
    pub(super) fn new(ports: usize) -> Self {
        Self {
            arrived: Vec::new(),
            by_port: (0..ports).map(|_| Vec::new()).collect(),
            used: Vec::with_capacity(ports),
        }
    }

    #[inline(always)]
    fn push(&mut self, to: PortId, packet: Packet<F>) {
        let burst = &mut self.by_port[to.index()];
        if burst.is_empty() {
            self.used.push(to);
        }
        burst.push(Some(packet));
    }
}

/// A [usual](header::parse_usual) frame that a router passes on, with its hop counted. Any other
/// is left as it was.
#[inline(always)]
pub(super) fn pass_hop(frame: &mut impl Frame) -> Option<Datagram<'_>> {
    let size = frame.size();
    let datagram = header::parse_usual(frame.bytes_mut(), size)?;
    (datagram.is_intact() && datagram.ip.count_hop()).then_some(datagram)
}

/// Has `packets` [pass a hop](pass_hop), up to the first that does not. Gives their number, and
/// their destination if all have the same.
#[inline(never)]
fn check<F: Frame>(packets: &mut [Option<Packet<F>>]) -> (usize, Option<Ipv4Addr>) {
    let (mut count, mut in_all, mut in_any) = (0, u32::MAX, 0);
    for packet in filled(packets) {
        let Some(datagram) = pass_hop(&mut packet.frame) else {
            break;
        };
        let destination = u32::from_ne_bytes(datagram.ip.dst().octets());
        (count, in_all, in_any) = (count + 1, in_all & destination, in_any | destination);
        packet.meta.ecn = datagram.ip.ecn();
    }
    (
        count,
        (in_all == in_any).then(|| in_all.to_ne_bytes().into()),
    )
}

/// Completes the metadata of `packets`, which have been [checked](check).
#[inline(never)]
fn classify<F: Frame>(packets: &mut [Option<Packet<F>>], seed: u64) {
    for Packet { frame, meta } in filled(packets) {
        let size = frame.size();
        if let Some(datagram) = header::parse_usual(frame.bytes_mut(), size) {
            meta.learn(&datagram, seed);
        }
    }
}

impl<F: Frame> Switch<F> {
    /// Looks up all of `frames`, and then has each port take its own. The ports must not affect
    /// each other, as they do through programs and a shared buffer.
    #[inline(always)]
    pub(super) fn forward_burst(
        &mut self,
        now: Time,
        from: PortId,
        frames: impl Iterator<Item = F>,
        io: &mut impl Io<Frame = F>,
    ) {
        let mut arrived = std::mem::take(&mut self.sorter.arrived);
        let meta = Metadata {
            ingress: from,
            ..Metadata::plain(&Body::Other)
        };
        arrived.extend(frames.map(|frame| Some(Packet { frame, meta })));
        self.forward_arrived(now, from, &mut arrived, io);
        arrived.clear();
        self.sorter.arrived = arrived;
    }

    #[inline(never)]
    fn forward_arrived(
        &mut self,
        now: Time,
        from: PortId,
        arrived: &mut Burst<F>,
        io: &mut impl Io<Frame = F>,
    ) {
        let mut done = 0;
        while done < arrived.len() {
            if let (Table::Routed(routes), None) = (&mut self.table, &self.flows) {
                let (count, destination) = check(&mut arrived[done..]);
                self.counters.received += count as u64;
                let whole = destination.filter(|_| count == arrived.len());
                match whole.and_then(|address| routes.only_hop(address)) {
                    Some(to) if to != from => return self.deliver_all(now, from, to, arrived, io),
                    _ => self.sort_checked(now, from, &mut arrived[done..done + count], io),
                }
                done += count;
            }
            if let Some(packet) = arrived.get_mut(done).and_then(Option::take) {
                self.sort_any(now, from, packet.frame, io);
            }
            done += 1;
        }
        self.deliver_sorted(now, io);
    }

    /// The way of a burst that has been checked, and goes `to` one port.
    #[inline]
    fn deliver_all(
        &mut self,
        now: Time,
        from: PortId,
        to: PortId,
        packets: &mut Burst<F>,
        io: &mut impl Io<Frame = F>,
    ) {
        let hears_echoes = self.ports.get(from.index()).is_some_and(Port::allocates);
        if hears_echoes || !self.ports[to.index()].is_plain() {
            classify(packets, self.seed);
        }
        if hears_echoes {
            self.ports[from.index()].hear_echoes(now, packets);
        }
        let port = &mut self.ports[to.index()];
        port.accept_burst(now, packets, &mut self.memory, &mut self.busy, io);
    }

    #[inline(never)]
    fn sort_checked(
        &mut self,
        now: Time,
        from: PortId,
        packets: &mut [Option<Packet<F>>],
        io: &mut impl Io<Frame = F>,
    ) {
        if !self.plain {
            classify(packets, self.seed);
        }
        let hears_echoes = self.ports.get(from.index()).is_some_and(Port::allocates);
        for mut packet in packets.iter_mut().filter_map(Option::take) {
            let (Table::Routed(routes), Some(ip)) = (
                &mut self.table,
                header::ipv4_past_tags(packet.frame.bytes_mut()),
            ) else {
                unreachable!("only a router checks frames, and only IPv4 passes");
            };
            let to = routes.next_hop(ip.dst(), || ip.path_hash(packet.meta.flow));
            if hears_echoes {
                self.ports[from.index()].hear_echo(now, &mut packet);
            }
            match to {
                Some(to) => self.sort(now, from, to, packet, io),
                None => {
                    self.counters.no_route += 1;
                    io.free(packet.frame);
                }
            }
        }
    }

    #[inline(always)]
    fn sort_any(&mut self, now: Time, from: PortId, frame: F, io: &mut impl Io<Frame = F>) {
        let found = match self.plain {
            true => self.look_up::<true>(now, from, frame, io),
            false => self.look_up::<false>(now, from, frame, io),
        };
        match found {
            Some((Egress::Port(routed), mut packet)) => {
                let to = self.steer(from, &mut packet, routed);
                self.sort(now, from, to, packet, io);
            }
            Some((Egress::Flood, packet)) => {
                self.deliver_sorted(now, io);
                self.flood(now, from, packet, io);
            }
            Some((Egress::Discarded, packet)) => io.free(packet.frame),
            None => {}
        }
    }

    /// A port's allocator must see a packet that turns back before it hears later echoes.
    #[inline(always)]
    fn sort(
        &mut self,
        now: Time,
        from: PortId,
        to: PortId,
        Packet { frame, meta }: Packet<F>,
        io: &mut impl Io<Frame = F>,
    ) {
        match to == from {
            true => self.enqueue(now, to, Packet { frame, meta }, io),
            false => self.sorter.push(to, Packet { frame, meta }),
        }
    }

    #[inline(never)]
    fn deliver_sorted(&mut self, now: Time, io: &mut impl Io<Frame = F>) {
        for to in self.sorter.used.drain(..) {
            let (port, packets) = (
                &mut self.ports[to.index()],
                &mut self.sorter.by_port[to.index()],
            );
            port.accept_burst(now, packets, &mut self.memory, &mut self.busy, io);
        }
    }
}

#[cfg(test)]
mod tests;
