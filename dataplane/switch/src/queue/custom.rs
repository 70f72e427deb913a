//! A queue of a user's own. It orders tickets, and the port keeps the frames.

use weir_wire::{Bytes, Frame, PortId, Time};

use crate::PacketView;
use crate::packet::Packet;

/// The order in which a port sends, and whom it drops. Each port has one instance.
///
/// The port enforces the buffer and the ECN threshold. Every packet passes through the queue, even
/// one that finds the link idle.
pub trait Queue: Send {
    /// What gives way if an arrival would pass a bound of the queue's own. This is asked first, and
    /// again after each trim. A waiting packet that is trimmed comes here too, and is pushed anew.
    fn overflow(&mut self, _now: Time, _packet: &mut PacketView<'_>) -> Option<Overflow> {
        None
    }

    /// Whether an arrival may try for a place.
    fn admits(&mut self, _now: Time, _packet: &mut PacketView<'_>) -> bool {
        true
    }

    /// Gives up a waiting packet for an arrival that does not fit. This is asked until it fits;
    /// `None` drops the arrival.
    fn evict_for(&mut self, _now: Time, _packet: &mut PacketView<'_>) -> Option<Ticket> {
        None
    }

    /// Takes the ticket that stands for `packet`.
    fn push(&mut self, now: Time, packet: &mut PacketView<'_>, ticket: Ticket);

    /// The packet to send now. The port panics if a queue that was given tickets has none left.
    fn pop(&mut self, now: Time) -> Option<Ticket>;
}

/// What gives way in a full queue. To trim a packet is to cut off its TCP payload; one that has
/// none is dropped.
#[derive(Debug)]
#[non_exhaustive]
pub enum Overflow {
    /// The arrival is dropped.
    Drop,
    /// The arrival is trimmed.
    Trim,
    /// This waiting packet is trimmed.
    TrimWaiting(Ticket),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fate {
    Sent,
    Marked,
    Dropped,
}

/// Stands for a waiting packet.
#[derive(Debug)]
#[must_use = "a packet whose ticket is lost never leaves its port"]
pub struct Ticket {
    slot: usize,
    flow: u64,
    size: Bytes,
    arrived: Time,
    fate: Fate,
}

impl Ticket {
    /// The packet's [flow](PacketView::flow).
    pub fn flow(&self) -> u64 {
        self.flow
    }

    /// Its size on the wire.
    pub fn size(&self) -> Bytes {
        self.size
    }

    /// When it joined the queue.
    pub fn arrived(&self) -> Time {
        self.arrived
    }

    /// Has the packet marked CE as it leaves, if it is ECN-capable.
    pub fn marked(self) -> Self {
        let fate = Fate::Marked;
        Self { fate, ..self }
    }

    /// Has the packet dropped in place of being sent.
    pub fn dropped(self) -> Self {
        let fate = Fate::Dropped;
        Self { fate, ..self }
    }
}

/// A user's queue, with the frames that its tickets stand for.
pub(crate) struct Custom<F> {
    name: &'static str,
    pub(crate) queue: Box<dyn Queue>,
    slots: Vec<Option<Packet<F>>>,
    free: Vec<usize>,
}

impl<F: Frame> Custom<F> {
    pub(crate) fn new(name: &'static str, queue: Box<dyn Queue>) -> Self {
        Self {
            name,
            queue,
            slots: Vec::new(),
            free: Vec::new(),
        }
    }

    /// True if the queue has marked the packet.
    #[inline(always)]
    pub(crate) fn push(&mut self, now: Time, port: PortId, packet: Packet<F>) -> bool {
        let slot = self.free.pop().unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() - 1
        });
        let mut view = PacketView::new(self.slots[slot].insert(packet), port);
        let ticket = Ticket {
            slot,
            flow: view.flow(),
            size: view.size(),
            arrived: now,
            fate: Fate::Sent,
        };
        self.queue.push(now, &mut view, ticket);
        view.marked
    }

    #[inline(always)]
    pub(crate) fn pop(&mut self, now: Time) -> Option<(Packet<F>, Fate)> {
        if self.free.len() == self.slots.len() {
            return None;
        }
        let Some(ticket) = self.queue.pop(now) else {
            panic!("the queue {} has lost a ticket", self.name);
        };
        let fate = ticket.fate;
        Some((self.redeem(ticket), fate))
    }

    #[inline(always)]
    pub(crate) fn redeem(&mut self, ticket: Ticket) -> Packet<F> {
        let packet = self.slots.get_mut(ticket.slot).and_then(Option::take);
        self.free.push(ticket.slot);
        packet.unwrap_or_else(|| panic!("the queue {} gave another port's ticket", self.name))
    }
}
