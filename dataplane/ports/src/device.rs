//! What the poll loop asks of each kind of port. Dispatch is paid once a batch.

use std::collections::VecDeque;
use std::os::fd::RawFd;

use weir_wire::Rate;

use crate::pool::Pool;
use crate::{Packet, PortCounters};

/// The most frames taken from a receive ring, or offered to a device, at once.
pub(crate) const BATCH: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Link {
    Down,
    /// With its speed, if that is known.
    Up(Option<Rate>),
}

pub(crate) trait Device: Send {
    /// Appends a bounded number of arrivals.
    fn receive(&mut self, pool: &mut Pool, counters: &mut PortCounters, into: &mut Vec<Packet>);

    /// Sends some of the first `due` of `frames`, in order; none only if it has no room.
    /// Returns whether it still holds any, and so must be called again even without new ones.
    fn transmit(
        &mut self,
        pool: &mut Pool,
        counters: &mut PortCounters,
        frames: &mut VecDeque<Packet>,
        due: usize,
    ) -> bool;

    /// Brings the counts that the kernel keeps into `counters`.
    fn read_statistics(&mut self, counters: &mut PortCounters);

    /// Whether the interface has ceased to exist.
    fn is_removed(&mut self) -> bool;

    /// The state of a link that the kernel knows nothing of.
    fn link(&mut self) -> Option<Link> {
        None
    }

    /// Takes note of the speed at which the link has come up.
    fn set_speed(&mut self, _speed: Option<Rate>) {}

    /// The descriptors that become readable when a frame arrives.
    fn descriptors(&self) -> Vec<RawFd>;

    /// Splits off the receive queues that are `given`, except the first, as a receive-only device.
    fn share_queues(&mut self, _given: &dyn Fn(u32) -> bool) -> Option<Box<dyn Device>> {
        None
    }
}

/// A placeholder device, for a worker that neither sends nor receives on a port.
pub(crate) struct Elsewhere;

impl Device for Elsewhere {
    fn receive(&mut self, _: &mut Pool, _: &mut PortCounters, _: &mut Vec<Packet>) {}

    fn transmit(
        &mut self,
        _: &mut Pool,
        _: &mut PortCounters,
        _: &mut VecDeque<Packet>,
        _: usize,
    ) -> bool {
        false
    }

    fn read_statistics(&mut self, _: &mut PortCounters) {}

    fn is_removed(&mut self) -> bool {
        false
    }

    fn descriptors(&self) -> Vec<RawFd> {
        Vec::new()
    }
}
