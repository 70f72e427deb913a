//! The contract between a port and the explicit-rate protocol that shares out its link.

use crate::{Bytes, Mtu, Rate, Time};

/// A packet with a shim, as an allocator sees it.
#[derive(Debug)]
pub struct Passing<'a> {
    /// Names the connection; the same in both directions.
    pub flow: u64,
    /// The shim, to edit in place.
    pub shim: &'a mut [u8],
}

/// How busy a port has been.
#[derive(Clone, Copy, Debug, Default)]
pub struct Load {
    /// All that has arrived for the port, dropped or not, in bytes on the wire.
    pub arrived: Bytes,
    /// What is waiting, in bytes on the wire.
    pub backlog: Bytes,
}

/// Shares out one link. It has no timer: it catches up when a packet passes, as P4 must.
///
/// A switch has one for each port. A host has one too, so that its own flows share its link by
/// the same rules.
pub trait Allocator: Send {
    /// The network's MTU, which is standard unless this is called.
    fn set_mtu(&mut self, _mtu: Mtu) {}

    /// A packet of `size` on the wire has arrived for the link. `load` is without it.
    fn on_arrival(&mut self, now: Time, packet: Passing<'_>, size: Bytes, load: Load);

    /// A packet leaves the queue.
    fn on_departure(&mut self, _shim: &mut [u8]) {}

    /// An echo has come back over the link.
    fn on_echo(&mut self, _now: Time, _packet: Passing<'_>) {}

    /// The sum of the rates that flows hold, for a protocol that keeps one.
    fn allocated(&self, _now: Time) -> Option<Rate> {
        None
    }
}
