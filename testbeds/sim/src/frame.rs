//! Simulated frames: real headers and a length, but no payload.

use weir_wire::header::{Ethernet, Ipv4, Tcp, shim};
use weir_wire::{Frame, PortId, Time, cache};

/// The longest shim, and TCP with all the options that fit.
const HELD: usize = Ethernet::LEN + Ipv4::LEN + shim::MAX_LEN + Tcp::LEN + 40;

/// Aligned, so that all that a switch reads of plain TCP lies in one cache line.
#[repr(align(64))]
struct Headers([u8; HELD]);

/// All but the headers is in the handle, so that a frame can leave a queue without being read.
pub(crate) struct SimFrame {
    headers: Box<Headers>,
    /// When it reaches the node that it was last sent to; [`Time::NEVER`] for a new frame.
    pub(crate) due: Time,
    /// That node's place in its shard.
    pub(crate) node: u16,
    /// The port by which it arrives.
    pub(crate) port: PortId,
    size: u16,
}

impl Frame for SimFrame {
    const HAS_PAYLOAD: bool = false;

    #[inline]
    fn bytes(&self) -> &[u8] {
        &self.headers.0[..self.size().min(HELD)]
    }

    #[inline]
    fn bytes_mut(&mut self) -> &mut [u8] {
        let held = self.size().min(HELD);
        &mut self.headers.0[..held]
    }

    #[inline]
    fn size(&self) -> usize {
        self.size.into()
    }

    #[inline]
    fn arrival(&self) -> Option<Time> {
        (self.due != Time::NEVER).then_some(self.due)
    }
}

impl SimFrame {
    /// Fetches what a switch reads, and for a host what follows.
    #[inline]
    pub(crate) fn prefetch(&self, for_host: bool) {
        cache::prefetch_line(&raw const self.headers.0[0]);
        cache::prefetch_line(&raw const self.headers.0[64 * usize::from(for_host)]);
    }
}

/// Frames that are free, the most recently used on top.
#[derive(Default)]
#[expect(
    clippy::vec_box,
    reason = "frames move in and out, and their bytes must not"
)]
pub(crate) struct Pool(Vec<Box<Headers>>);

impl Pool {
    #[inline]
    pub(crate) fn alloc(&mut self, size: usize) -> SimFrame {
        SimFrame {
            headers: self.0.pop().unwrap_or_else(|| Box::new(Headers([0; HELD]))),
            due: Time::NEVER,
            node: 0,
            port: PortId(0),
            size: size as u16,
        }
    }

    #[inline]
    pub(crate) fn free(&mut self, frame: SimFrame) {
        self.0.push(frame.headers);
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    /// Gives `poorer` enough to have as many as this one.
    pub(crate) fn share_with(&mut self, poorer: &mut Self) {
        let kept = (self.len() + poorer.len()) / 2;
        poorer.0.extend(self.0.drain(kept..));
    }
}
