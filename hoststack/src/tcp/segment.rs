//! Segments on their way between the host's port and a connection.

use std::net::Ipv4Addr;
use std::ops::{Deref, DerefMut, Range};

use weir_wire::header::shim::{self, Flags, Head};
use weir_wire::header::{Ecn, Mac, Tcp, TcpFlags, TcpOptions};
use zerocopy::IntoBytes;

use crate::Header;
use crate::control::Route;

/// The offset nearest to `near` whose sequence number is `seq`, in a stream whose first byte has
/// the sequence number `first`. It is negative for a number from before the stream.
#[inline]
pub(super) fn offset_of(seq: u32, first: u32, near: u64) -> i64 {
    let distance = seq.wrapping_sub(first).wrapping_sub(near as u32) as i32;
    near as i64 + i64::from(distance)
}

/// A shim of any type, or none.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ShimBytes {
    bytes: [u8; shim::MAX_LEN],
    len: u8,
}

impl ShimBytes {
    /// `len` bytes of zeros after `tag`.
    #[inline(always)]
    fn zeroed(tag: u8, len: usize) -> Self {
        let mut head = Head {
            tag,
            ..Head::default()
        };
        head.set_len(len);
        let (mut bytes, len) = ([0; shim::MAX_LEN], len as u8);
        bytes[..size_of::<Head>()].copy_from_slice(head.as_bytes());
        Self { bytes, len }
    }

    /// A whole header of zeros, for a protocol to fill in.
    #[inline]
    pub(crate) fn blank(header: Option<Header>) -> Self {
        let (tag, len) = header.map_or((0, 0), |header| (header.tag, header.len));
        Self::zeroed(tag, len)
    }

    /// The shortest shim with this `tag`, for a packet in which the protocol says nothing.
    #[inline]
    pub(crate) fn bare(tag: u8) -> Self {
        Self::zeroed(tag, shim::len_of(tag).unwrap_or(shim::LEN_UNIT))
    }

    /// Takes the length that the protocol has set, and restores what it should not have changed.
    #[inline]
    pub(crate) fn seal(&mut self, header: Option<Header>) {
        let Some(Header { tag, len: most, .. }) = header else {
            return;
        };
        self.bytes[0] = tag;
        let len = shim::len(self).map_or(most, |len| len.min(most));
        self.len = len as u8;
        if let Some(head) = Head::of_mut(self) {
            head.set_len(len);
        }
    }

    /// Replaces the flags.
    #[inline]
    pub(super) fn set_flags(&mut self, flags: Flags) {
        if let Some(head) = Head::of_mut(self) {
            head.set_flags(flags);
        }
    }

    /// Becomes the answer to `request`.
    #[inline]
    pub(super) fn echo(&mut self, request: &[u8]) {
        self.len = request.len() as u8;
        self.copy_from_slice(request);
        if let Some(head) = Head::of_mut(self) {
            head.set_flags(head.flags & Flags::RELEASE | Flags::ECHO);
        }
    }
}

impl Deref for ShimBytes {
    type Target = [u8];
    #[inline]
    fn deref(&self) -> &[u8] {
        &self.bytes[..self.len.into()]
    }
}

impl DerefMut for ShimBytes {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.bytes[..self.len.into()]
    }
}

/// A segment that has arrived intact.
#[derive(Debug)]
pub(crate) struct Incoming<'a> {
    pub(crate) header: &'a Tcp,
    pub(crate) options: &'a TcpOptions,
    /// Empty for plain TCP.
    pub(crate) shim: &'a [u8],
    /// `None` in the simulator.
    pub(crate) payload: Option<&'a [u8]>,
    pub(crate) len: u64,
    /// Whether a switch marked it CE.
    pub(crate) marked: bool,
    /// Whether a switch cut off its payload.
    pub(crate) trimmed: bool,
    pub(crate) route: Route,
    pub(crate) hops: u8,
    /// Whether more frames came with it, and are read before anything is sent.
    pub(crate) more_follow: bool,
}

impl Incoming<'_> {
    #[inline]
    pub(crate) fn has(&self, flags: TcpFlags) -> bool {
        self.header.flags.contains(flags)
    }

    #[inline]
    pub(crate) fn shim_has(&self, flags: Flags) -> bool {
        Head::of(self.shim).is_some_and(|head| head.flags.contains(flags))
    }

    /// Whether it asks to open a connection.
    pub(crate) fn is_opening(&self) -> bool {
        self.header.flags & (TcpFlags::SYN | TcpFlags::ACK | TcpFlags::RST) == TcpFlags::SYN
    }

    /// Whether it only acknowledges: it has no payload, and neither opens nor closes.
    pub(crate) fn is_bare_ack(&self) -> bool {
        let control = TcpFlags::SYN | TcpFlags::FIN | TcpFlags::RST | TcpFlags::ACK;
        self.len == 0 && self.header.flags & control == TcpFlags::ACK
    }

    /// The reset that answers a segment which belongs to no connection (RFC 9293, 3.10.7.1).
    pub(crate) fn refusal(&self, peer: (Mac, Ipv4Addr)) -> Outgoing {
        let mut header = Tcp::default();
        (header.src_port, header.dst_port) = (self.header.dst_port, self.header.src_port);
        header.flags = TcpFlags::RST;
        if self.has(TcpFlags::ACK) {
            header.seq = self.header.ack;
        } else {
            let controls = u32::from(self.has(TcpFlags::SYN)) + u32::from(self.has(TcpFlags::FIN));
            header.ack = self
                .header
                .seq
                .get()
                .wrapping_add(self.len as u32 + controls)
                .into();
            header.flags |= TcpFlags::ACK;
        }
        Outgoing {
            peer,
            ecn: Ecn::NotCapable,
            route: Route::default(),
            shim_tag: self.shim.first().copied(),
            header,
            options: TcpOptions::default(),
            payload: 0..0,
        }
    }
}

/// A segment to be built into a frame.
#[derive(Clone, Debug)]
pub(crate) struct Outgoing {
    pub(crate) peer: (Mac, Ipv4Addr),
    pub(crate) ecn: Ecn,
    pub(crate) route: Route,
    /// The tag of its shim, whose bytes are kept apart.
    pub(crate) shim_tag: Option<u8>,
    pub(crate) header: Tcp,
    pub(crate) options: TcpOptions,
    /// The part of its connection's stream that it carries.
    pub(crate) payload: Range<u64>,
}

impl Outgoing {
    /// That of the TCP header, its options and the payload.
    #[inline(always)]
    pub(crate) fn size(&self) -> usize {
        Tcp::LEN + self.options.size() + (self.payload.end - self.payload.start) as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn offsets_survive_the_wrap_of_sequence_numbers() {
        assert_eq!(offset_of(4, u32::MAX - 5, 0), 10);
        assert_eq!(offset_of(99, 100, 0), -1);
        assert_eq!(offset_of(90, 100, (3 << 32) + 5), (3 << 32) - 10);
    }
}
