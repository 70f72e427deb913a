//! The header between IPv4 and TCP that pFabric, RCP, D3, PDQ and Baraat use.
//!
//! `docs/wire-format.md` gives it bit by bit. Every field is an integer at a fixed offset, so that
//! P4 can handle it.

use zerocopy::network_endian::{U16, U32};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

use crate::{Rate, Span};

/// The length of the longest shim.
pub const MAX_LEN: usize = size_of::<D3>();

/// The length of the shim whose first byte is `tag`, if that is of a known version and type.
#[inline]
pub const fn len_of(tag: u8) -> Option<usize> {
    match tag {
        Ranked::TAG => Some(size_of::<Ranked>()),
        Rcp::TAG => Some(size_of::<Rcp>()),
        D3::TAG => Some(size_of::<D3>()),
        Pdq::TAG => Some(size_of::<Pdq>()),
        Baraat::TAG => Some(size_of::<Baraat>()),
        _ => None,
    }
}

/// One type of shim.
pub trait Shim: FromBytes + IntoBytes + KnownLayout + Immutable + Sized {
    /// The first byte: the version in the high four bits, the type in the low four.
    const TAG: u8;

    /// `bytes` as this type of shim, if that is what they start with.
    #[inline]
    fn view(bytes: &[u8]) -> Option<&Self> {
        let (shim, _) = Self::ref_from_prefix(bytes).ok()?;
        (bytes[0] == Self::TAG).then_some(shim)
    }

    /// As [`Shim::view`], to edit in place.
    #[inline]
    fn view_mut(bytes: &mut [u8]) -> Option<&mut Self> {
        if bytes.first() != Some(&Self::TAG) {
            return None;
        }
        Self::mut_from_prefix(bytes).ok().map(|(shim, _)| shim)
    }
}

macro_rules! wire_types {
    ($($item:item)*) => {$(
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        #[derive(FromBytes, IntoBytes, KnownLayout, Immutable, Unaligned)]
        #[repr(C)]
        $item
    )*};
}

wire_types! {
    /// What a packet asks of the switches and of its receiver.
    pub struct Flags(u8);

    /// The start of every shim.
    pub struct Head {
        /// [`Shim::TAG`].
        pub tag: u8,
        /// What the packet asks.
        pub flags: Flags,
        /// Counts a sender's requests, so that it can time an echo and ignore a stale one.
        pub serial: U16,
    }

    /// A rate in kilobits a second.
    pub struct Kbps(pub U32);

    /// A time in nanoseconds, up to 4.29 s.
    pub struct Nanos(pub U32);

    /// pFabric's shim. It is as long as the TCP timestamps that it displaces, so frames carry as
    /// much payload as those of plain TCP.
    pub struct Ranked {
        /// The common start.
        pub head: Head,
        /// Smaller is more urgent. Packets without payload have 0.
        pub rank: U32,
        /// Zero.
        pub reserved: U32,
    }

    /// RCP's shim.
    pub struct Rcp {
        /// The common start.
        pub head: Head,
        /// The least rate of the hops so far.
        pub rate: Kbps,
        /// The sender's round-trip time; 0 when unknown.
        pub rtt: Nanos,
    }

    /// What one hop granted, and when: three bits of epoch, then 29 of kilobits a second.
    pub struct Grant(U32);

    /// D3's shim.
    pub struct D3 {
        /// The common start.
        pub head: Head,
        /// The rate that would just meet the deadline; 0 without one.
        pub desired: Kbps,
        /// The `desired` of the request that won the old grants.
        pub previous_desired: Kbps,
        /// The hops passed, which is the slot of the next.
        pub hops: u8,
        /// Zero.
        pub reserved: [u8; 3],
        /// Each hop takes back its old grant from its slot, and writes the new one there.
        pub grants: [Grant; 8],
    }

    /// PDQ's shim.
    pub struct Pdq {
        /// The common start.
        pub head: Head,
        /// The least rate of the hops so far.
        pub rate: Kbps,
        /// The port that has paused the flow, as node and port number; 0 for none.
        pub paused_by: U32,
        /// Microseconds to the deadline, or [`Pdq::NO_DEADLINE`].
        pub deadline: U32,
        /// The time that the rest of the message needs at the sender's line rate, in
        /// [`Pdq::TIME_UNIT`]s.
        pub remaining: U32,
        /// The sender's round-trip time; 0 when unknown.
        pub rtt: Nanos,
        /// How long a paused sender should wait between probes, in sixteenths of an RTT.
        pub probe_interval: U16,
        /// Zero.
        pub reserved: U16,
    }

    /// Baraat's shim.
    pub struct Baraat {
        /// The common start.
        pub head: Head,
        /// The least rate of the hops so far.
        pub rate: Kbps,
        /// The flow's task. Lower ids arrived earlier, and are served first.
        pub task: U32,
        /// The port that offered `rate`, named as in [`Pdq::paused_by`]; 0 for none.
        pub limited_by: U32,
        /// The least of the sender's demand and the rates of all other hops, which is the most that
        /// the flow can use of that port.
        pub next_rate: Kbps,
        /// The longest that a hop wants the sender to wait between requests without payload.
        pub wait: Nanos,
    }
}

bitflags::bitflags! {
    impl Flags: u8 {
        /// Allocators act on the fields, and the receiver echoes them at once.
        const REQUEST = 0x01;
        /// The fields are those of a request, on their way back.
        const ECHO = 0x02;
        /// With `REQUEST`: the message has ended, so allocators forget it.
        const RELEASE = 0x04;
    }
}

impl Shim for Ranked {
    const TAG: u8 = 0x11;
}

impl Shim for Rcp {
    const TAG: u8 = 0x12;
}

impl Shim for D3 {
    const TAG: u8 = 0x13;
}

impl Shim for Pdq {
    const TAG: u8 = 0x14;
}

impl Shim for Baraat {
    const TAG: u8 = 0x15;
}

impl Head {
    /// The start of a shim of any type.
    #[inline]
    pub fn of(shim: &[u8]) -> Option<&Self> {
        Self::ref_from_prefix(shim).ok().map(|(head, _)| head)
    }

    /// As [`Head::of`], to edit in place.
    #[inline]
    pub fn of_mut(shim: &mut [u8]) -> Option<&mut Self> {
        Self::mut_from_prefix(shim).ok().map(|(head, _)| head)
    }
}

/// `value`, or the largest that a 32-bit field holds.
#[inline]
pub fn saturating(value: u64) -> U32 {
    u32::try_from(value).unwrap_or(u32::MAX).into()
}

impl From<Rate> for Kbps {
    #[inline]
    fn from(rate: Rate) -> Self {
        Self(saturating(rate.as_bps() / 1_000))
    }
}

impl From<Kbps> for Rate {
    #[inline]
    fn from(rate: Kbps) -> Self {
        Self::from_bps(u64::from(rate.0.get()) * 1_000)
    }
}

impl From<Span> for Nanos {
    #[inline]
    fn from(span: Span) -> Self {
        Self(saturating(span.as_nanos()))
    }
}

impl From<Nanos> for Span {
    #[inline]
    fn from(span: Nanos) -> Self {
        Self::from_nanos(span.0.get().into())
    }
}

impl Grant {
    /// The fastest link whose whole rate a grant can hold. This limits the links of D3's hosts;
    /// those between switches may be faster, as no flow gets more than its own link's rate.
    pub const MAX_LINK: Rate = Rate::from_gbps(500);

    const RATE_BITS: u32 = 29;
    const MAX_KBPS: u32 = (1 << Self::RATE_BITS) - 1;

    /// A grant of `kbps` made in `epoch`, which is 1 to 7.
    #[inline]
    pub fn new(epoch: u8, kbps: u32) -> Self {
        Self((u32::from(epoch) << Self::RATE_BITS | kbps.min(Self::MAX_KBPS)).into())
    }

    /// The hop's epoch when it made the grant; 0 if it has made none.
    #[inline]
    pub fn epoch(self) -> u8 {
        (self.0.get() >> Self::RATE_BITS) as u8
    }

    /// The rate, in kilobits a second.
    #[inline]
    pub fn kbps(self) -> u32 {
        self.0.get() & Self::MAX_KBPS
    }
}

impl D3 {
    /// The least grant of the hops passed, in kilobits a second.
    #[inline]
    pub fn least_grant(&self) -> Option<u32> {
        let passed = self.grants.iter().take(self.hops.into());
        passed.map(|grant| grant.kbps()).min()
    }
}

impl Pdq {
    /// The `deadline` of a message without one.
    pub const NO_DEADLINE: u32 = u32::MAX;
    /// The unit of `remaining`: half a full frame at 400 Gb/s, with a range of 68 s.
    pub const TIME_UNIT: Span = Span::from_nanos(16);
}
