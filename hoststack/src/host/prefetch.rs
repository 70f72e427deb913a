//! Fetching what a host is about to need, for a driver of many hosts.

use std::net::{Ipv4Addr, SocketAddrV4};

use weir_wire::Frame;
use weir_wire::cache::prefetch_ends;
use weir_wire::header::{Ethernet, Ipv4, shim};
use zerocopy::FromBytes;

use super::Host;

/// More arrivals than these are mostly of the same connections.
const MOST_ARRIVALS: usize = 6;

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
    pub(super) fn prefetch_for(&self, depth: u8, arrivals: &[impl Frame]) {
        match depth {
            0 => return,
            1 => {
                self.link.prefetch(0);
                self.timers.prefetch();
                prefetch_ends(&self.outbox.segments);
            }
            2 => self.link.prefetch(1),
            _ => {}
        }
        let mut last = None;
        let mut fetch = |slot: u32| {
            if last.replace(slot) != Some(slot) {
                self.connections.prefetch(slot, depth - 1);
                self.timers.prefetch_slot(slot, depth - 1);
            }
        };
        self.ready.first().into_iter().for_each(&mut fetch);
        let ends = arrivals
            .iter()
            .take(MOST_ARRIVALS)
            .filter_map(|frame| ends_of(frame.bytes()));
        ends.filter_map(|(port, remote)| self.connections.find(port, remote))
            .for_each(fetch);
    }
}
