//! Trimming and dropping for a custom queue that has bounds of its own.

use weir_wire::{Frame, Io, Time, header};

use super::Port;
use crate::buffer::{Backlog, Memory};
use crate::packet::Packet;
use crate::{Overflow, PacketView};

impl<F: Frame> Port<F> {
    /// Does what the queue asks before it will take `packet`, and gives back what is left of that.
    /// What is lost goes to `drop`.
    #[inline(always)]
    pub(crate) fn make_way<I: Io<Frame = F>>(
        &mut self,
        now: Time,
        mut packet: Packet<F>,
        memory: &mut Memory,
        io: &mut I,
        mut drop: impl FnMut(Packet<F>, &mut I),
    ) -> Option<Packet<F>> {
        if self.custom().is_none() || self.resolve_overflow(now, &mut packet, memory, io, &mut drop)
        {
            return Some(packet);
        }
        drop(packet, io);
        None
    }

    /// False if `packet` is to be dropped, which has then been counted.
    fn resolve_overflow<I: Io<Frame = F>>(
        &mut self,
        now: Time,
        packet: &mut Packet<F>,
        memory: &mut Memory,
        io: &mut I,
        drop: &mut impl FnMut(Packet<F>, &mut I),
    ) -> bool {
        let port = self.link.port();
        while let Some(custom) = self.custom() {
            let mut view = PacketView::new(packet, port);
            let (overflow, is_marked) = (custom.queue.overflow(now, &mut view), view.marked);
            let victim = match overflow {
                Some(Overflow::TrimWaiting(ticket)) => Ok(custom.redeem(ticket)),
                other => Err(other),
            };
            self.counters.marks += u64::from(is_marked);
            match victim {
                Ok(victim) => self.trim_waiting(now, victim, memory, io, drop),
                Err(None) => break,
                Err(Some(Overflow::Trim)) if self.trim(packet, io) => {}
                Err(Some(_)) => {
                    self.counters.queue_full += 1;
                    return false;
                }
            }
        }
        true
    }

    /// The header needs no admission to the buffer, where the whole packet had its place.
    fn trim_waiting<I: Io<Frame = F>>(
        &mut self,
        now: Time,
        mut victim: Packet<F>,
        memory: &mut Memory,
        io: &mut I,
        drop: &mut impl FnMut(Packet<F>, &mut I),
    ) {
        self.forget(&victim, memory);
        if !self.trim(&mut victim, io) {
            self.counters.evicted += 1;
            drop(victim, io);
        } else if self.resolve_overflow(now, &mut victim, memory, io, drop) {
            let held = Backlog::of(victim.frame.size());
            self.backlog.add(held);
            memory.add(held);
            self.put(now, victim);
        } else {
            drop(victim, io);
        }
        self.meter.set(now, self.backlog.packets);
    }

    /// Moves the headers of `packet` to a shorter frame. False if it has no payload to cut off, or
    /// the pool has no frame.
    pub(crate) fn trim(&mut self, packet: &mut Packet<F>, io: &mut impl Io<Frame = F>) -> bool {
        let Some((headers, payload @ 1..)) = PacketView::new(packet, self.link.port()).split()
        else {
            return false;
        };
        let Some(mut short) = io.alloc(headers) else {
            return false;
        };
        (short.bytes_mut()).copy_from_slice(&packet.frame.bytes()[..headers]);
        io.free(std::mem::replace(&mut packet.frame, short));
        if let Some(ip) = header::ipv4_past_tags(packet.frame.bytes_mut()) {
            ip.trim(payload as u16);
        }
        self.counters.trimmed += 1;
        true
    }
}
