//! A port's work on many packets at once.
//!
//! [`Port::accept`] and [`Port::serve`] state the rules, packet by packet. The passes here give
//! exactly the same, each in a loop so short that it stays in registers.

use weir_wire::header::Ecn;
use weir_wire::{Allocator, Frame, Io, Load, PortId, Time, Train};

use super::Port;
use crate::buffer::{Backlog, Memory};
use crate::packet::Packet;

/// Packets in order. Each is in an `Option`, so that they can be moved out of a slice.
pub(crate) type Burst<F> = Vec<Option<Packet<F>>>;

/// Fewer packets than this are quicker one by one.
pub(super) const LEAST_BURST: usize = 4;

const FILLED: &str = "a place is emptied only as its packet moves on";

impl<F: Frame> Port<F> {
    /// Takes all of `arrivals`, which came together, and joins the `busy` ports if any wait. The switch's memory must not be shared.
    #[inline(never)]
    pub(crate) fn accept_burst(
        &mut self,
        now: Time,
        arrivals: &mut Burst<F>,
        memory: &mut Memory,
        busy: &mut Vec<PortId>,
        io: &mut impl Io<Frame = F>,
    ) {
        let mut may_queue_all = self.pipeline.is_none() && self.queue.admits_all();
        for index in 0..arrivals.len() {
            self.serve::<false>(now, memory, io);
            // Behind a packet that must wait, none can leave at this time.
            if may_queue_all && self.backlog.packets > 0 && arrivals.len() - index >= LEAST_BURST {
                if self.queue_all(now, arrivals, index) {
                    break;
                }
                may_queue_all = false;
            }
            if let Some(packet) = arrivals[index].take() {
                self.accept::<false>(now, packet, memory, io);
            }
        }
        arrivals.clear();
        if self.backlog.packets > 0 {
            self.enlist(busy);
        }
    }

    /// As [`Port::hear_echo`], for each of `packets`.
    #[inline(never)]
    pub(crate) fn hear_echoes(&mut self, now: Time, packets: &mut [Option<Packet<F>>]) {
        if let Some(allocator) = self.allocator.as_deref_mut() {
            for packet in filled(packets) {
                if packet.is_echo() {
                    allocator.on_echo(now, packet.passing());
                }
            }
        }
    }

    /// Queues the `arrivals` from `first` on, unless they do not all fit.
    #[inline(never)]
    fn queue_all(&mut self, now: Time, arrivals: &mut Burst<F>, first: usize) -> bool {
        let packets = &mut arrivals[first..];
        let (mut after, mut capable) = (self.backlog, 0);
        for packet in filled(packets) {
            after.add(Backlog::of(packet.frame.size()));
            capable += u64::from(packet.meta.ecn != Ecn::NotCapable);
        }
        if after.exceeds(self.capacity) {
            return false;
        }
        if let Some(allocator) = &mut self.allocator {
            let (arrived, backlog) = (self.arrived, self.backlog.on_the_wire());
            show_arrivals(&mut **allocator, now, packets, Load { arrived, backlog });
            self.arrived += after.on_the_wire() - backlog;
        }
        if capable > 0 && after.exceeds(self.ecn_threshold) {
            self.mark_all(packets);
        }
        self.counters.ecn_capable += capable;
        self.backlog = after;
        self.meter.set(now, after.packets);
        self.queue.append(arrivals, first);
        true
    }

    /// Marks those of `arrivals` that will find the queue above K.
    #[inline]
    fn mark_all(&mut self, arrivals: &mut [Option<Packet<F>>]) {
        let (mut found, threshold, mut marks) = (self.backlog, self.ecn_threshold, 0);
        let mut arrivals = filled(arrivals);
        while !found.exceeds(threshold)
            && let Some(packet) = arrivals.next()
        {
            found.add(Backlog::of(packet.frame.size()));
        }
        for packet in arrivals {
            if matches!(packet.meta.ecn, Ecn::Capable0 | Ecn::Capable1) {
                packet.mark();
                marks += 1;
            }
        }
        self.counters.marks += marks;
    }

    /// Sends what is due by `now` in trains. The link must be exact.
    #[inline(never)]
    pub(super) fn send_trains(
        &mut self,
        now: Time,
        memory: &mut Memory,
        io: &mut impl Io<Frame = F>,
    ) {
        let (port, mut train) = (self.link.port(), Train::default());
        while self.is_due(now)
            && let Some(room) = io
                .room(port)
                .filter(|room| room.frames > 0 && room.bytes.0 > 0)
        {
            if let Some(fifo) = self.queue.as_fifo() {
                let packets = fifo.front();
                let sizes = filled(packets).map(|packet| packet.frame.size());
                self.link.schedule(now, room, sizes, &mut train);
                let count = train.dues().len();
                let frames = leave(&mut packets[..count], &mut self.allocator);
                io.send_train(port, &train, frames);
                fifo.advance(count);
            } else {
                let sizes = std::iter::from_fn(|| {
                    let packet = self.queue.pop()?;
                    let size = packet.frame.size();
                    self.leaving.push(Some(packet));
                    Some(size)
                });
                self.link.schedule(now, room, sizes, &mut train);
                io.send_train(port, &train, leave(&mut self.leaving, &mut self.allocator));
                self.leaving.clear();
            }
            self.meter.drain(self.backlog.packets, &train);
            self.backlog.remove(Backlog::of_train(&train));
            memory.remove(Backlog::of_train(&train));
        }
    }
}

/// The packets in places that all hold one.
#[inline(always)]
pub(crate) fn filled<F>(packets: &mut [Option<Packet<F>>]) -> impl Iterator<Item = &mut Packet<F>> {
    packets.iter_mut().map(|slot| slot.as_mut().expect(FILLED))
}

#[inline(never)]
fn show_arrivals<F: Frame>(
    allocator: &mut dyn Allocator,
    now: Time,
    packets: &mut [Option<Packet<F>>],
    mut load: Load,
) {
    for packet in filled(packets) {
        let size = Backlog::of(packet.frame.size()).on_the_wire();
        allocator.on_arrival(now, packet.passing(), size, load);
        (load.arrived.0, load.backlog.0) = (load.arrived.0 + size.0, load.backlog.0 + size.0);
    }
}

/// Shows the allocator `packets` that depart, and takes their frames.
#[inline(always)]
fn leave<'a, F: Frame>(
    packets: &'a mut [Option<Packet<F>>],
    allocator: &mut Option<Box<dyn Allocator>>,
) -> impl Iterator<Item = F> + use<'a, F> {
    if let Some(allocator) = allocator {
        for packet in filled(packets) {
            allocator.on_departure(packet.passing().shim);
        }
    }
    (packets.iter_mut()).map(|slot| slot.take().expect(FILLED).frame)
}
