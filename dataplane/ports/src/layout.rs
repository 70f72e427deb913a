//! Finding TCP and UDP in any frame that Linux may send, with VLAN tags or IPv6.

use weir_wire::checksum::Checksum;
use weir_wire::header::Ethernet;

use crate::packet::ADDRESSES;

const TCP: u8 = 6;
const UDP: u8 = 17;
pub(crate) const TCP_CHECKSUM: usize = 16;
pub(crate) const UDP_CHECKSUM: usize = 6;

/// Where the parts of an unfragmented TCP or UDP packet lie in its frame.
#[derive(Clone, Copy)]
pub(crate) struct Layout {
    pub(crate) ipv6: bool,
    protocol: u8,
    pub(crate) network: usize,
    pub(crate) transport: usize,
    pub(crate) end: usize,
    /// Counted from `transport`.
    pub(crate) checksum: usize,
}

impl Layout {
    /// Where the packet starts, behind up to two VLAN tags, and its EtherType.
    #[inline]
    pub(crate) fn network(frame: &[u8]) -> Option<(usize, u16)> {
        for at in [ADDRESSES, ADDRESSES + 4, ADDRESSES + 8] {
            let ether_type = u16::from_be_bytes(*frame.get(at..)?.first_chunk()?);
            if !matches!(ether_type, Ethernet::VLAN | Ethernet::SERVICE_VLAN) {
                return Some((at + 2, ether_type));
            }
        }
        None
    }

    #[inline]
    pub(crate) fn of(frame: &[u8]) -> Option<Self> {
        let (network, ether_type) = Self::network(frame)?;
        let ip = frame.get(network..)?.first_chunk::<20>()?;
        let field = |at| usize::from(u16::from_be_bytes([ip[at], ip[at + 1]]));
        let (ipv6, protocol, header, length) = match i32::from(ether_type) {
            libc::ETH_P_IP if field(6) & 0x3fff == 0 => {
                (false, ip[9], usize::from(ip[0] & 0xf) * 4, field(2))
            }
            libc::ETH_P_IPV6 => (true, ip[6], 40, 40 + field(4)),
            _ => return None,
        };
        let (least, checksum) = match protocol {
            TCP => (20, TCP_CHECKSUM),
            UDP => (8, UDP_CHECKSUM),
            _ => return None,
        };
        let end = network + length;
        (header >= 20 && header + least <= length && end <= frame.len()).then_some(Self {
            ipv6,
            protocol,
            network,
            transport: network + header,
            end,
            checksum,
        })
    }

    /// The layout of a TCP packet, and where its payload starts.
    pub(crate) fn of_tcp(frame: &[u8]) -> Option<(Self, usize)> {
        let layout = Self::of(frame).filter(|layout| layout.protocol == TCP)?;
        let header = usize::from(frame[layout.transport + 12] >> 4) * 4;
        let payload = layout.transport + header;
        (header >= 20 && payload <= layout.end).then_some((layout, payload))
    }

    /// The sum of the pseudo-header alone, which is how Linux leaves a checksum for a device.
    #[inline]
    pub(crate) fn partial_checksum(&self, frame: &[u8]) -> [u8; 2] {
        let [high, low] = ((self.end - self.transport) as u16).to_be_bytes();
        let addresses = match self.ipv6 {
            true => &frame[self.network + 8..][..32],
            false => &frame[self.network + 12..][..8],
        };
        let sum = Checksum::default().over(&[0, self.protocol, high, low]);
        sum.over(addresses).finish().map(|byte| !byte)
    }

    #[inline]
    pub(crate) fn has_partial_checksum(&self, frame: &[u8]) -> bool {
        frame[self.transport + self.checksum..][..2] == self.partial_checksum(frame)
    }
}
