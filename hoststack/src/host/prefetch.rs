//! Fetching what a host is about to need, for a driver of many hosts.

use std::net::{Ipv4Addr, SocketAddrV4};

use weir_wire::Frame;
use weir_wire::cache::prefetch_ends;
use weir_wire::header::{Ethernet, Ipv4, shim};
use zerocopy::FromBytes;

use super::Host;

/// The slots of the connections that a host is about to use.
#[derive(Default)]
pub(super) struct Expected {
    slots: [u32; 4],
    len: usize,
}

impl Expected {
    /// Further ones go unfetched.
    #[inline]
    fn add(&mut self, slot: u32) {
        if let Some(place) = self.slots.get_mut(self.len) {
            (*place, self.len) = (slot, self.len + 1);
        }
    }
}

/// The local port and the peer that `frame` names, if it is a segment with the usual headers.
#[inline]
fn ends_of(frame: &[u8]) -> Option<(u16, SocketAddrV4)> {
    let (ip, rest) = Ipv4::ref_from_prefix(frame.get(Ethernet::LEN..)?).ok()?;
    let shim_len = match ip.protocol() {
        Ipv4::SHIM => shim::len(rest)?,
        _ => 0,
    };
    let &[a, b, c, d] = rest.get(shim_len..)?.first_chunk()?;
    let (src, src_port): (Ipv4Addr, u16) = (ip.src(), u16::from_be_bytes([a, b]));
    Some((u16::from_be_bytes([c, d]), SocketAddrV4::new(src, src_port)))
}

impl Host {
    /// As [`Node::prefetch`](weir_wire::Node::prefetch). The owner fetches the host itself.
    #[inline]
    pub(super) fn prefetch_for(&mut self, depth: u8, arrivals: &[impl Frame]) {
        match depth {
            0 => return,
            1 => {
                self.link.prefetch(0);
                self.timers.prefetch();
                prefetch_ends(&self.outbox.segments);
                self.expect(arrivals);
            }
            2 => self.link.prefetch(1),
            _ => {}
        }
        for &slot in &self.expected.slots[..self.expected.len] {
            self.connections.prefetch(slot, depth - 1);
            self.timers.prefetch_slot(slot, depth - 1);
        }
    }

    #[inline]
    fn expect(&mut self, arrivals: &[impl Frame]) {
        self.expected.len = 0;
        if let Some(slot) = self.ready.lone() {
            self.expected.add(slot);
        }
        let mut last = None;
        for frame in arrivals.iter().take(self.expected.slots.len()) {
            if let Some(ends) = ends_of(frame.bytes())
                && last.replace(ends) != Some(ends)
                && let Some(slot) = self.connections.find(ends.0, ends.1)
                && self.ready.lone() != Some(slot)
            {
                self.expected.add(slot);
            }
        }
    }
}
