//! Ethernet II with its VLAN tags, and ARP over it (RFC 826).

use std::fmt;
use std::net::Ipv4Addr;

use zerocopy::network_endian::U16;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

/// A MAC address.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Hash,
    FromBytes,
    IntoBytes,
    KnownLayout,
    Immutable,
    Unaligned,
)]
#[repr(transparent)]
pub struct Mac(pub [u8; 6]);

impl Mac {
    /// Every station.
    pub const BROADCAST: Self = Self([0xff; 6]);

    /// A locally administered address that follows from an IPv4 address.
    pub const fn derived_from(address: Ipv4Addr) -> Self {
        let [a, b, c, d] = address.octets();
        Self([0x02, b'W', a, b, c, d])
    }

    /// Whether this names a group of stations.
    pub const fn is_multicast(self) -> bool {
        self.0[0] & 1 == 1
    }
}

impl fmt::Display for Mac {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0.map(|byte| format!("{byte:02x}")).join(":"))
    }
}

/// An Ethernet II header.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, KnownLayout, Immutable, Unaligned)]
#[repr(C)]
pub struct Ethernet {
    /// The destination.
    pub dst: Mac,
    /// The source.
    pub src: Mac,
    /// What follows.
    pub ether_type: U16,
}

impl Ethernet {
    /// The header's length.
    pub const LEN: usize = size_of::<Self>();
    /// The EtherType of IPv4.
    pub const IPV4: u16 = 0x0800;
    /// The EtherType of ARP.
    pub const ARP: u16 = 0x0806;
    /// The EtherType of an 802.1Q VLAN tag.
    pub const VLAN: u16 = 0x8100;
    /// The EtherType of an 802.1ad service tag, the outer of two VLAN tags.
    #[doc(alias = "QinQ")]
    pub const SERVICE_VLAN: u16 = 0x88a8;

    /// The EtherType that follows any VLAN tags at the start of `rest`, and their length. `None` if
    /// a tag is cut short.
    #[inline(always)]
    pub(super) fn past_tags(&self, rest: &[u8]) -> Option<(u16, usize)> {
        match self.ether_type.get() {
            Self::IPV4 => Some((Self::IPV4, 0)),
            other => skip_tags(other, rest),
        }
    }
}

/// The EtherTypes of VLAN tags: 802.1Q, 802.1ad, and the outer tag that was in use before 802.1ad.
const TAG_TYPES: [u16; 3] = [Ethernet::VLAN, Ethernet::SERVICE_VLAN, 0x9100];
/// A deeper stack of tags is left unread.
const MAX_TAGS: usize = 8;

#[cold]
fn skip_tags(mut ether_type: u16, rest: &[u8]) -> Option<(u16, usize)> {
    let (tags, mut count) = (rest.as_chunks::<4>().0, 0);
    while TAG_TYPES.contains(&ether_type) && count < MAX_TAGS {
        let &[_, _, high, low] = tags.get(count)?;
        (ether_type, count) = (u16::from_be_bytes([high, low]), count + 1);
    }
    Some((ether_type, count * 4))
}

/// An ARP packet for IPv4 over Ethernet.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, KnownLayout, Immutable, Unaligned)]
#[repr(C)]
pub struct Arp {
    address_kinds: [u8; 6],
    /// [`Arp::REQUEST`] or [`Arp::REPLY`].
    pub operation: U16,
    /// The sender's MAC address.
    pub sender_mac: Mac,
    sender: [u8; 4],
    target_mac: Mac,
    target: [u8; 4],
}

impl Arp {
    /// Asks who has the target address.
    pub const REQUEST: u16 = 1;
    /// Says that the sender has it.
    pub const REPLY: u16 = 2;
    /// Ethernet, IPv4, and the lengths of their addresses.
    const ADDRESS_KINDS: [u8; 6] = [0, 1, 8, 0, 6, 4];

    /// A packet from `sender` to `target`.
    pub fn new(operation: u16, sender: (Mac, Ipv4Addr), target: (Mac, Ipv4Addr)) -> Self {
        Self {
            address_kinds: Self::ADDRESS_KINDS,
            operation: operation.into(),
            sender_mac: sender.0,
            sender: sender.1.octets(),
            target_mac: target.0,
            target: target.1.octets(),
        }
    }

    /// The sender's IPv4 address.
    pub fn sender(&self) -> Ipv4Addr {
        self.sender.into()
    }

    /// The IPv4 address that is asked for, or answered to.
    pub fn target(&self) -> Ipv4Addr {
        self.target.into()
    }

    pub(super) fn is_for_ipv4(&self) -> bool {
        self.address_kinds == Self::ADDRESS_KINDS
    }
}
