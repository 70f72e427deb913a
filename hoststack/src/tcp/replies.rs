//! Between a connection and its protocol's own receiver.

use weir_wire::header::TcpFlags;
use weir_wire::header::shim::Flags;
use weir_wire::{Bytes, Time};

use super::connection::{Connection, Phase};
use super::receiver::Receiver;
use super::segment::offset_of;
use super::{Incoming, Outbox};
use crate::control::Segment;
use crate::control::receiver::Reply;

impl Connection {
    /// `segment` as that receiver sees it, unless it is none of its business.
    pub(crate) fn describe<'a>(&self, segment: &Incoming<'a>) -> Option<Segment<'a>> {
        let says_something = segment.len > 0 || segment.trimmed || segment.shim_has(Flags::REQUEST);
        let (seq, next) = (segment.header.seq.get(), self.receiver.next);
        let offset = offset_of(seq, self.peer_first_seq, next).max(0) as u64;
        // A SYN's source may be forged, so it must not start a stream of credits or pulls.
        let is_open = self.phase == Phase::Open;
        (says_something && is_open && offset <= self.receiver.limit()).then(|| Segment {
            connection: self.id,
            offset,
            len: Bytes(segment.len),
            received: Bytes(next),
            arrived: Bytes(next + self.receiver.beyond.total()),
            ends_message: segment.has(TcpFlags::PSH),
            marked: segment.marked,
            trimmed: segment.trimmed,
            class: segment.route.class,
            entropy: segment.route.entropy,
            shim: segment.shim,
        })
    }

    pub(crate) fn reply(&mut self, now: Time, reply: Reply, outbox: &mut Outbox) {
        match reply {
            Reply::Send(mut shim) if matches!(self.phase, Phase::SynReceived | Phase::Open) => {
                shim.set_flags(Flags::FEEDBACK);
                let (ack, is_urgent) = (self.send_ack(now, outbox), self.profile.control_class);
                if is_urgent { ack.urgent() } else { ack }.saying(&shim);
            }
            Reply::Acknowledge(mut shim, entropy)
                if matches!(self.phase, Phase::SynReceived | Phase::Open) =>
            {
                shim.set_flags(Flags::FEEDBACK);
                // The new ACK repeats any echo of a mark, and any SACK blocks.
                outbox.withdraw_ack((self.ends.local.port(), self.ends.remote), |ack| {
                    ack.shim_tag.is_some()
                });
                let ack = self.send_ack(now, outbox);
                ack.segment.route.entropy = if shim.is_empty() { 0 } else { entropy };
                ack.saying(&shim);
            }
            Reply::Send(_) | Reply::Acknowledge(..) => {}
            Reply::LimitWindow(limit) => {
                let limit = limit.map_or(u64::MAX, |limit| limit.0);
                self.receiver.window_limit = limit.min(Receiver::MAX_WINDOW);
                // A sender that has no room sends nothing that would draw an ACK.
                let mss = self.sender.path.mss.0;
                if self.phase == Phase::Open && self.receiver.offered() < mss && limit >= mss {
                    self.send_ack(now, outbox);
                }
            }
        }
    }
}
