//! ICMP (RFC 792): pings, and reports of packets that were not delivered.

use std::net::{Ipv4Addr, SocketAddrV4};

use weir_wire::Time;
use weir_wire::checksum::Checksum;
use weir_wire::header::{Datagram, Ecn, Ethernet, Icmp, Ipv4, Mac};
use zerocopy::{FromBytes, IntoBytes};

use super::Host;
use crate::tcp::Unreachable;

impl Host {
    #[cold]
    pub(super) fn take_icmp(&mut self, now: Time, mac: Mac, datagram: Datagram<'_>) {
        let Datagram { ip, payload, .. } = datagram;
        let intact = Checksum::default().over(payload).is_valid();
        let fits = !ip.is_fragment() && Ipv4::LEN + payload.len() <= self.local.mtu.get() as usize;
        match Icmp::mut_from_prefix(payload) {
            _ if fits && !intact => self.outbox.counters.bad_checksum += 1,
            Ok((icmp, data)) if fits && icmp.kind == Icmp::ECHO_REQUEST => {
                self.answer_ping((mac, ip.src()), icmp, data);
            }
            Ok((icmp, data)) if fits && icmp.kind == Icmp::UNREACHABLE => {
                if self.take_report(now, ip.src(), icmp.code, data) != Some(true) {
                    self.outbox.counters.icmp_ignored += 1;
                }
            }
            _ => self.outbox.counters.unsupported += 1,
        }
    }

    fn answer_ping(&mut self, (mac, peer): (Mac, Ipv4Addr), icmp: &mut Icmp, data: &[u8]) {
        (icmp.kind, icmp.checksum) = (Icmp::ECHO_REPLY, [0; 2]);
        let sum = Checksum::default().over(icmp.as_bytes()).over(data);
        icmp.checksum = sum.finish();
        let len = size_of::<Icmp>() + data.len();
        let header = Ipv4::new(self.address, peer, Ipv4::ICMP, Ecn::NotCapable, len);
        let parts = [header.as_bytes(), icmp.as_bytes(), data];
        self.reply(mac, Ethernet::IPV4, &parts);
    }

    /// Hands a "destination unreachable" to the connection that it quotes, if there is one, and says
    /// whether that believed it. The quote must reach past any shim to the sequence number.
    fn take_report(
        &mut self,
        now: Time,
        reporter: Ipv4Addr,
        code: u8,
        data: &mut [u8],
    ) -> Option<bool> {
        let (&mut [_, _, mtu @ ..], quote) = data.split_first_chunk_mut::<4>()?;
        let mut quoted = Datagram::quoted(quote).ok()?;
        let (src, dst) = (quoted.ip.src(), quoted.ip.dst());
        let packet_len = (quoted.header_len() + quoted.payload_len) as u16;
        let (shim, segment) = quoted.shim_and_segment()?;
        let [a, b, c, d, seq @ ..] = *segment.first_chunk::<8>()?;
        let remote = SocketAddrV4::new(dst, u16::from_be_bytes([c, d]));
        let slot = self.connections.find(u16::from_be_bytes([a, b]), remote)?;
        let connection = self.connections.at(slot);
        if src != self.address || connection.shim_tag() != shim.first().copied() {
            return None;
        }
        let report = Unreachable {
            reporter,
            code,
            mtu: u16::from_be_bytes(mtu),
            packet_len,
            seq: u32::from_be_bytes(seq),
        };
        let believed = connection.on_unreachable(now, report, &mut self.outbox);
        self.follow_up(now, slot);
        Some(believed)
    }
}
