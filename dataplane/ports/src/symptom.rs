//! Diagnosing a fault of the network from one received frame.

use std::net::Ipv4Addr;

use weir_wire::header::{Tcp, TcpFlags, TcpOptions};

use crate::layout::Layout;

/// The bytes of IPv4 and TCP that an MSS leaves out (RFC 6691).
const HEADERS: u32 = 40;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Symptom {
    /// The frame is shorter than its IPv4 header says, which is `whole`.
    Truncated {
        whole: usize,
    },
    /// Its TCP checksum was left to a device.
    UnfinishedChecksum(Ipv4Addr),
    WrongChecksum(Ipv4Addr),
    /// It is a SYN, whose MSS tells its sender's MTU.
    Announces {
        host: Ipv4Addr,
        mtu: u32,
    },
}

impl Symptom {
    /// Only with `verify` is the whole checksum computed.
    pub(crate) fn of(frame: &[u8], verify: bool) -> Option<Self> {
        let (network, ether_type) = Layout::network(frame)?;
        let ip = frame[network..].first_chunk::<20>();
        let ip = ip.filter(|ip| i32::from(ether_type) == libc::ETH_P_IP && ip[0] >> 4 == 4)?;
        let whole = network + usize::from(u16::from_be_bytes([ip[2], ip[3]]));
        if whole > frame.len() {
            return Some(Self::Truncated { whole });
        }
        let (layout, _) = Layout::of_tcp(frame)?;
        let address = |at: usize| Ipv4Addr::new(ip[at], ip[at + 1], ip[at + 2], ip[at + 3]);
        let (host, segment) = (address(12), &frame[layout.transport..layout.end]);
        let is_partial = layout.has_partial_checksum(frame);
        if (is_partial || verify) && !Tcp::is_intact(host, address(16), segment) {
            return Some(match is_partial {
                true => Self::UnfinishedChecksum(host),
                false => Self::WrongChecksum(host),
            });
        }
        let (header, options, _) = Tcp::parse(segment).ok()?;
        let is_syn = header.flags.contains(TcpFlags::SYN);
        let mss = is_syn.then(|| TcpOptions::parse(options).mss)??;
        let mtu = u32::from(mss) + HEADERS;
        Some(Self::Announces { host, mtu })
    }
}

#[cfg(test)]
mod tests {
    use etherparse::{PacketBuilder, TcpOptionElement};
    use proptest::prelude::*;

    use super::*;

    const HOST: Ipv4Addr = Ipv4Addr::new(10, 0, 0, 1);

    fn syn(mss: u16) -> Vec<u8> {
        let mut frame = Vec::new();
        let builder = PacketBuilder::ethernet2([2; 6], [4; 6])
            .single_vlan(5.try_into().unwrap())
            .ipv4(HOST.octets(), [10, 0, 0, 2], 64)
            .tcp(9, 9, 0, 0)
            .syn()
            .options(&[TcpOptionElement::MaximumSegmentSize(mss)]);
        builder.unwrap().write(&mut frame, &[7; 100]).unwrap();
        frame
    }

    #[test]
    fn a_frame_shows_its_senders_mtu_a_cut_and_a_flipped_bit() {
        let mut frame = syn(8960);
        let (host, mtu, whole) = (HOST, 9000, frame.len());
        let jumbo = Some(Symptom::Announces { host, mtu });
        assert_eq!(Symptom::of(&frame, true), jumbo);
        let cut = Symptom::of(&frame[..100], false);
        assert_eq!(cut, Some(Symptom::Truncated { whole }));
        frame[100] ^= 1;
        assert_eq!(Symptom::of(&frame, false), jumbo);
        let flipped = Symptom::of(&frame, true);
        assert_eq!(flipped, Some(Symptom::WrongChecksum(HOST)));
    }

    proptest! {
        #[test]
        fn a_damaged_frame_is_never_called_longer_than_ipv4_allows(
            at in 12..62_usize, byte: u8, length in 0..=162_usize,
        ) {
            let mut frame = syn(1460);
            frame[at] = byte;
            if let Some(Symptom::Truncated { whole }) = Symptom::of(&frame[..length], true) {
                prop_assert!((length + 1..=22 + 65_535).contains(&whole));
            }
        }
    }
}
