//! What a connection does when ICMP reports that one of its segments was not delivered.

use std::net::Ipv4Addr;

use weir_wire::Time;
use weir_wire::header::Icmp;

use super::Outbox;
use super::connection::{Connection, Phase};
use super::segment::offset_of;
use super::sender::TooBig;
use crate::WarningKind;

/// An ICMP "destination unreachable" that quotes a segment.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Unreachable {
    pub(crate) reporter: Ipv4Addr,
    pub(crate) code: u8,
    /// The next link's MTU; 0 from a router older than RFC 1191.
    pub(crate) mtu: u16,
    /// The length of the packet quoted, and its sequence number.
    pub(crate) packet_len: u16,
    pub(crate) seq: u32,
}

impl Connection {
    /// False if the report is not believed, or of no use. None ends the connection (RFC 5927, 5.2).
    pub(crate) fn on_unreachable(
        &mut self,
        now: Time,
        report: Unreachable,
        outbox: &mut Outbox,
    ) -> bool {
        let Unreachable { reporter, code, .. } = report;
        let outbound = &self.sender.outbound;
        let offset = offset_of(report.seq, self.first_seq, outbound.acked);
        // RFC 5927, 4.1: SND.UNA <= SEG.SEQ < SND.NXT.
        let is_outstanding = (outbound.acked as i64..outbound.sent as i64).contains(&offset);
        match (self.phase, code) {
            (Phase::Open, Icmp::FRAGMENTATION_NEEDED) if is_outstanding => {
                let Some(claim) =
                    TooBig::new(reporter, report.mtu, report.packet_len, offset as u64)
                else {
                    return false;
                };
                let finding = self.sender.on_too_big(now, claim, &self.transport);
                self.warn(finding, outbox);
            }
            (_, Icmp::FRAGMENTATION_NEEDED) => return false,
            (Phase::SynSent, _) if offset == -1 => {
                self.warn(Some(WarningKind::Unreachable { reporter, code }), outbox);
            }
            _ => return false,
        }
        true
    }
}
