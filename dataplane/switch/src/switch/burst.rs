//! The quick ways through the switch: for the usual frame, and for many frames at once.
//!
//! [`Switch::forward_any`] states the rules. A property test holds these to it.

use weir_wire::{Frame, Io, PortId, Time, header};

use super::Switch;
use crate::forwarding::{Egress, Routes, Table};
use crate::packet::{Metadata, Packet};
use crate::port::Burst;

/// The packets of a burst, by egress port. It is empty between calls.
pub(super) struct Sorter<F> {
    by_port: Vec<Burst<F>>,
    /// The ports that have some.
    used: Vec<PortId>,
}

impl<F> Sorter<F> {
    pub(super) fn new(ports: usize) -> Self {
        Self {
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

/// Routes a [usual](header::parse_usual) frame that has a way on. Any other is left as it was.
#[inline(always)]
pub(super) fn route_usual<const PLAIN: bool>(
    routes: &mut Routes,
    seed: u64,
    from: PortId,
    frame: &mut impl Frame,
) -> Option<(PortId, Metadata)> {
    let size = frame.size();
    let datagram = header::parse_usual(frame.bytes_mut(), size)?;
    if !datagram.is_intact() || !datagram.ip.may_hop() {
        return None;
    }
    let meta = match PLAIN {
        true => Metadata::plain_of(&datagram),
        false => Metadata {
            ingress: from,
            ..Metadata::of_datagram(&datagram, seed)
        },
    };
    let to = routes.next_hop(datagram.ip.dst(), || datagram.path_hash(meta.flow))?;
    datagram.ip.count_hop();
    Some((to, meta))
}

impl<F: Frame> Switch<F> {
    /// Looks up all of `frames`, and then has each port take its own. The ports must not affect
    /// each other, as they do through programs and a shared buffer.
    #[inline(always)]
    pub(super) fn forward_burst<const PLAIN: bool>(
        &mut self,
        now: Time,
        from: PortId,
        mut frames: impl Iterator<Item = F>,
        io: &mut impl Io<Frame = F>,
    ) {
        while let Some((odd, rest)) = self.sort_usual::<PLAIN, _>(now, from, frames) {
            match odd {
                Odd::Hairpin(packet) => self.enqueue(now, from, packet, io),
                Odd::Unusual(frame) => self.sort_any::<PLAIN>(now, from, frame, io),
            }
            frames = rest;
        }
        self.deliver_sorted::<PLAIN>(now, io);
    }

    /// Sorts `frames` up to the first odd one, and gives back that and the rest. Not inlined, so
    /// that the loop has all registers.
    #[inline(never)]
    fn sort_usual<const PLAIN: bool, I: Iterator<Item = F>>(
        &mut self,
        now: Time,
        from: PortId,
        mut frames: I,
    ) -> Option<(Odd<F>, I)> {
        let (Table::Routed(routes), None) = (&mut self.table, &self.flows) else {
            return Some((Odd::Unusual(frames.next()?), frames));
        };
        let ingress = self.ports.get_mut(from.index());
        let mut ingress = ingress.filter(|port| !PLAIN && port.allocates());
        while let Some(mut frame) = frames.next() {
            let Some((to, meta)) = route_usual::<PLAIN>(routes, self.seed, from, &mut frame) else {
                return Some((Odd::Unusual(frame), frames));
            };
            self.counters.received += 1;
            let mut packet = Packet { frame, meta };
            if let Some(port) = &mut ingress {
                port.hear_echo(now, &mut packet);
            }
            if to == from {
                return Some((Odd::Hairpin(packet), frames));
            }
            self.sorter.push(to, packet);
        }
        None
    }

    #[inline(never)]
    fn sort_any<const PLAIN: bool>(
        &mut self,
        now: Time,
        from: PortId,
        frame: F,
        io: &mut impl Io<Frame = F>,
    ) {
        match self.look_up::<PLAIN>(now, from, frame, io) {
            Some((Egress::Port(routed), mut packet)) => match self.steer(from, &mut packet, routed) {
                to if to == from => self.enqueue(now, to, packet, io),
                to => self.sorter.push(to, packet),
            },
            Some((Egress::Flood, packet)) => {
                self.deliver_sorted::<PLAIN>(now, io);
                self.dispatch::<PLAIN>(now, from, Egress::Flood, packet, io);
            }
            Some((Egress::Discarded, packet)) => io.free(packet.frame),
            None => {}
        }
    }

    #[inline]
    fn deliver_sorted<const PLAIN: bool>(&mut self, now: Time, io: &mut impl Io<Frame = F>) {
        for to in self.sorter.used.drain(..) {
            let (port, arrivals) = (&mut self.ports[to.index()], &mut self.sorter.by_port[to.index()]);
            port.accept_burst::<PLAIN>(now, arrivals, &mut self.memory, io);
            if port.waiting() > 0 {
                port.enlist(&mut self.busy);
            }
        }
    }
}

/// A frame that the quick loop leaves to others.
enum Odd<F> {
    Unusual(F),
    /// It leaves by the port that it came in by, whose allocator must see it before later echoes.
    Hairpin(Packet<F>),
}

#[cfg(test)]
mod tests;
