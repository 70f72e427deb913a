//! IPv4 (RFC 791) with ECN (RFC 3168), and ICMP (RFC 792).

use std::net::Ipv4Addr;

use zerocopy::network_endian::U16;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

use super::{Malformed, shim};
use crate::Class;
use crate::checksum::{self, Checksum};

/// The ECN field (RFC 3168, 5).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ecn {
    /// The sender does not understand marks.
    NotCapable = 0b00,
    /// ECT(1).
    Capable1 = 0b01,
    /// ECT(0), which Weir's hosts send.
    Capable0 = 0b10,
    /// CE: a queue on the way was long.
    Congested = 0b11,
}

/// An IPv4 header without its options. Its setters keep the checksum right.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, KnownLayout, Immutable, Unaligned)]
#[repr(C)]
pub struct Ipv4 {
    version_and_length: u8,
    dscp_and_ecn: u8,
    total_len: U16,
    identification: U16,
    fragment: U16,
    ttl: u8,
    protocol: u8,
    checksum: [u8; 2],
    src: [u8; 4],
    dst: [u8; 4],
}

impl Ipv4 {
    /// The header's length.
    pub const LEN: usize = size_of::<Self>();
    /// The protocol number of ICMP.
    pub const ICMP: u8 = 1;
    /// The protocol number of TCP.
    pub const TCP: u8 = 6;
    /// The protocol number of UDP.
    pub const UDP: u8 = 17;
    /// The protocol number of the [shim], one of the two for experiments (RFC 3692).
    pub const SHIM: u8 = 253;

    const DONT_FRAGMENT: u16 = 0x4000;
    const MORE_AND_OFFSET: u16 = 0x3fff;
    /// The low three bits of a trimmed packet's DSCP, from the pool for local use (RFC 2474, 6).
    const TRIMMED: u8 = 0b111;
    const FIRST_TTL: u8 = 64;
    /// An [entropy](Self::entropy) from here up is not hashed. Its other 15 bits are a fraction of
    /// the way round all equal paths, so evenly spaced values load those evenly.
    pub const FIRST_EVEN_ENTROPY: u16 = 0x8000;

    /// The header of a packet that may not be fragmented, and so needs no id (RFC 6864).
    #[inline(always)]
    pub fn new(src: Ipv4Addr, dst: Ipv4Addr, protocol: u8, ecn: Ecn, payload_len: usize) -> Self {
        let total_len = (Self::LEN + payload_len) as u16;
        // Summed from the values, since reading back bytes just written would stall the processor.
        let words = [
            0x4500 << 16 | (ecn as u32) << 16 | u32::from(total_len),
            u32::from(Self::DONT_FRAGMENT),
            u32::from(Self::FIRST_TTL) << 24 | u32::from(protocol) << 16,
            src.to_bits(),
            dst.to_bits(),
        ];
        Self {
            version_and_length: 0x45,
            dscp_and_ecn: ecn as u8,
            total_len: total_len.into(),
            identification: U16::ZERO,
            fragment: Self::DONT_FRAGMENT.into(),
            ttl: Self::FIRST_TTL,
            protocol,
            checksum: checksum::of_words(words),
            src: src.octets(),
            dst: dst.octets(),
        }
    }

    /// The source address.
    #[inline]
    pub fn src(&self) -> Ipv4Addr {
        self.src.into()
    }

    /// The destination address.
    #[inline]
    pub fn dst(&self) -> Ipv4Addr {
        self.dst.into()
    }

    /// What follows the header.
    #[inline]
    pub fn protocol(&self) -> u8 {
        self.protocol
    }

    /// The differentiated services code point, 0 to 63.
    #[inline]
    pub fn dscp(&self) -> u8 {
        self.dscp_and_ecn >> 2
    }

    /// The traffic class.
    #[inline]
    pub fn class(&self) -> Class {
        Class::new(self.dscp() >> 3)
    }

    /// Moves the packet to `class`, for this hop and all later ones.
    #[inline]
    pub fn set_class(&mut self, class: Class) {
        self.set_dscp(class.number() << 3 | self.dscp() & 0b111);
    }

    /// The value that a packet with a shim adds to the hash that picks its path; 0 for none.
    #[inline]
    pub fn entropy(&self) -> u16 {
        match self.protocol {
            Self::SHIM => self.identification.get(),
            _ => 0,
        }
    }

    /// The hash that picks the packet's path: that of its `flow`, with any entropy.
    #[inline]
    pub fn path_hash(&self, flow: u64) -> u64 {
        match self.entropy() {
            0 => flow,
            even @ Self::FIRST_EVEN_ENTROPY.. => flow.wrapping_add(u64::from(even) << 49),
            entropy => scramble(scramble(flow ^ u64::from(entropy))),
        }
    }

    /// Sets the entropy. It takes the place of the id, which such a packet does not need.
    #[inline]
    pub fn set_entropy(&mut self, entropy: u16) {
        let old = std::mem::replace(&mut self.identification, entropy.into());
        self.note_change(old.to_bytes(), entropy.to_be_bytes());
    }

    /// Whether a switch has cut off the payload.
    #[inline]
    pub fn is_trimmed(&self) -> bool {
        self.dscp() & 0b111 == Self::TRIMMED
    }

    /// Says that a switch has cut `payload` bytes off the end of the packet.
    pub fn trim(&mut self, payload: u16) {
        let total_len = self.total_len.get().saturating_sub(payload);
        let old = std::mem::replace(&mut self.total_len, total_len.into());
        self.note_change(old.to_bytes(), total_len.to_be_bytes());
        self.set_dscp(self.dscp() | Self::TRIMMED);
    }

    #[inline]
    fn set_dscp(&mut self, dscp: u8) {
        let new = dscp << 2 | self.dscp_and_ecn & 0b11;
        let old = std::mem::replace(&mut self.dscp_and_ecn, new);
        self.note_change([0, old], [0, new]);
    }

    /// Updates the checksum for one changed word (RFC 1624).
    #[inline]
    fn note_change(&mut self, old: [u8; 2], new: [u8; 2]) {
        self.checksum = checksum::patch(checksum::patch(self.checksum, old.map(|b| !b)), new);
    }

    /// The ECN field.
    #[inline]
    pub fn ecn(&self) -> Ecn {
        match self.dscp_and_ecn & 0b11 {
            0b00 => Ecn::NotCapable,
            0b01 => Ecn::Capable1,
            0b10 => Ecn::Capable0,
            _ => Ecn::Congested,
        }
    }

    /// Whether this is one piece of a larger packet.
    #[inline]
    pub fn is_fragment(&self) -> bool {
        self.fragment.get() & Self::MORE_AND_OFFSET != 0
    }

    /// Sets the ECN field to CE.
    #[inline]
    pub fn mark(&mut self) {
        let rise = !self.dscp_and_ecn & Ecn::Congested as u8;
        self.dscp_and_ecn |= Ecn::Congested as u8;
        self.checksum = checksum::patch(self.checksum, [0, rise]);
    }

    /// The routers passed, if the sender's TTL starts at 64, as Weir's and Linux's do.
    #[inline]
    pub fn hops(&self) -> u8 {
        Self::FIRST_TTL.saturating_sub(self.ttl)
    }

    /// Takes one from the time to live; false if the packet must not travel further.
    #[inline]
    pub fn count_hop(&mut self) -> bool {
        if self.ttl <= 1 {
            return false;
        }
        self.ttl -= 1;
        self.checksum = checksum::after_hop(self.checksum);
        true
    }
}

/// An IPv4 packet whose lengths have been checked.
#[derive(Debug)]
pub struct Datagram<'a> {
    /// The header.
    pub ip: &'a mut Ipv4,
    start: usize,
    options: &'a [u8],
    /// As much of the payload as the frame holds, without Ethernet's padding.
    pub payload: &'a mut [u8],
    /// The payload's length on the link.
    pub payload_len: usize,
}

impl<'a> Datagram<'a> {
    /// Reads `bytes`, which begin `start` bytes into a frame of `size`.
    #[inline]
    pub(super) fn parse(bytes: &'a mut [u8], start: usize, size: usize) -> Result<Self, Malformed> {
        let (ip, rest) = Ipv4::mut_from_prefix(bytes).map_err(|_| Malformed)?;
        let header_len = usize::from(ip.version_and_length & 0xf) * 4;
        let total_len = usize::from(ip.total_len.get());
        let plausible = (0x45..=0x4f).contains(&ip.version_and_length);
        if !plausible || total_len < header_len || start + total_len > size {
            return Err(Malformed);
        }
        let (options, rest) = rest
            .split_at_mut_checked(header_len - Ipv4::LEN)
            .ok_or(Malformed)?;
        let payload_len = total_len - header_len;
        let held = payload_len.min(rest.len());
        Ok(Self {
            ip,
            start,
            options,
            payload: &mut rest[..held],
            payload_len,
        })
    }

    /// As [`Datagram::parse`], for a header that has no options.
    #[inline(always)]
    pub(super) fn without_options(
        ip: &'a mut Ipv4,
        rest: &'a mut [u8],
        start: usize,
        size: usize,
    ) -> Option<Self> {
        // A total below the header's own length wraps round, and so is too long as well.
        let payload_len = usize::from(ip.total_len.get()).wrapping_sub(Ipv4::LEN);
        if ip.version_and_length != 0x45 || payload_len > size.checked_sub(start + Ipv4::LEN)? {
            return None;
        }
        let held = payload_len.min(rest.len());
        Some(Self {
            ip,
            start,
            options: &[],
            payload: &mut rest[..held],
            payload_len,
        })
    }

    /// The packet that an ICMP error quotes, of which `bytes` holds the beginning.
    pub fn quoted(bytes: &'a mut [u8]) -> Result<Self, Malformed> {
        Self::parse(bytes, 0, usize::MAX)
    }

    /// Where the header begins in its frame.
    #[inline]
    pub fn start(&self) -> usize {
        self.start
    }

    /// The length of the header with its options.
    #[inline]
    pub fn header_len(&self) -> usize {
        Ipv4::LEN + self.options.len()
    }

    /// Whether the header checksum is right.
    #[inline(always)]
    pub fn is_intact(&self) -> bool {
        match self.options {
            [] => checksum::is_valid_header(zerocopy::transmute_ref!(&*self.ip)),
            options => (Checksum::default().over(self.ip.as_bytes()).over(options)).is_valid(),
        }
    }

    /// The length of its shim, if it has a whole one of a known kind.
    #[inline(always)]
    pub fn shim_len(&self) -> Option<usize> {
        if self.ip.protocol != Ipv4::SHIM || self.ip.is_fragment() {
            return None;
        }
        shim::len(self.payload).filter(|&len| len <= self.payload.len())
    }

    /// Where the header of TCP or UDP starts in the payload.
    #[inline(always)]
    fn segment_at(&self) -> Option<usize> {
        match self.ip.protocol {
            Ipv4::TCP | Ipv4::UDP if !self.ip.is_fragment() => Some(0),
            _ => self.shim_len(),
        }
    }

    /// The shim (empty for plain TCP) and the TCP segment behind it. `None` for fragments, other
    /// protocols and shims of unknown kinds.
    #[inline(always)]
    pub fn shim_and_segment(&mut self) -> Option<(&mut [u8], &mut [u8])> {
        let at = self
            .segment_at()
            .filter(|_| self.ip.protocol != Ipv4::UDP)?;
        Some(self.payload.split_at_mut(at))
    }

    /// A hash of the addresses and ports that is the same in both directions of a connection.
    #[inline]
    pub fn flow_hash(&mut self, seed: u64) -> u64 {
        self.flow_and_shim(seed).0
    }

    /// Its [flow](Self::flow_hash), and its shim, which is empty if it has none.
    #[inline(always)]
    #[doc(hidden)]
    pub fn flow_and_shim(&self, seed: u64) -> (u64, &[u8]) {
        let parts = self.segment_at().map(|at| self.payload.split_at(at));
        let (shim, segment) = parts.unwrap_or_default();
        let ports = segment.first_chunk::<4>().copied();
        let [a, b, c, d] = ports.unwrap_or_default();
        let end = |address: Ipv4Addr, port: [u8; 2]| {
            u64::from(address.to_bits()) << 16 | u64::from(u16::from_be_bytes(port))
        };
        let (src, dst) = (end(self.ip.src(), [a, b]), end(self.ip.dst(), [c, d]));
        (scramble(scramble(src.min(dst) ^ seed) ^ src.max(dst)), shim)
    }

    /// The hash that picks the packet's path: its [`flow`](Self::flow_hash), with any entropy.
    #[inline]
    pub fn path_hash(&self, flow: u64) -> u64 {
        self.ip.path_hash(flow)
    }
}

/// Spreads every bit over the whole word, by folding a wide product.
#[inline]
fn scramble(word: u64) -> u64 {
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    let product = u128::from(word) * u128::from(GOLDEN_RATIO);
    (product as u64 ^ (product >> 64) as u64).wrapping_mul(GOLDEN_RATIO)
}

/// The start of an ICMP message.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, KnownLayout, Immutable, Unaligned)]
#[repr(C)]
pub struct Icmp {
    /// The type of message.
    pub kind: u8,
    /// Its subtype.
    pub code: u8,
    /// The checksum of the whole message.
    pub checksum: [u8; 2],
}

impl Icmp {
    /// The type of the answer to a ping.
    pub const ECHO_REPLY: u8 = 0;
    /// The type of a report that a packet could not be delivered.
    pub const UNREACHABLE: u8 = 3;
    /// Its code for a packet that was longer than the next link's MTU (RFC 1191, 4).
    pub const FRAGMENTATION_NEEDED: u8 = 4;
    /// The type of a ping.
    pub const ECHO_REQUEST: u8 = 8;
}
