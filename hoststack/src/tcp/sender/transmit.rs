//! A sender's next segment or request: when it may leave, and what it carries.

use std::ops::Range;

use weir_wire::{Bytes, Rate, Time};

use super::Sender;
use crate::control::{Command, Flow, Purpose, Route};
use crate::tcp::ShimBytes;
use crate::tcp::outbound::Outbound;

/// So little costs no more than a request would, and is sent without waiting for a rate.
const UNSCHEDULED: u64 = 128;

/// Part of the stream to put in a segment.
pub(in crate::tcp) struct Piece {
    pub(in crate::tcp) range: Range<u64>,
    pub(in crate::tcp) is_retransmission: bool,
    pub(in crate::tcp) ends_message: bool,
    pub(in crate::tcp) window_reduced: bool,
}

impl Sender {
    /// The length of the next segment, if there is one that the peer has room for.
    #[inline(always)]
    pub(super) fn next_len(&self) -> Option<u64> {
        if self.board.lost() > 0 {
            return (!self.window_is_shut()).then(|| self.board.lost().min(self.path.mss.0));
        }
        let Outbound { acked, sent, .. } = self.outbound;
        let wanted = (self.outbound.message_end(sent).saturating_sub(sent)).min(self.path.mss.0);
        let room = self.peer_limit.saturating_sub(sent);
        // RFC 9293, 3.8.6.2.1: wait for room for a whole segment while ACKs are to come.
        let len = if room >= wanted || acked == sent {
            wanted.min(room)
        } else {
            0
        };
        (len > 0).then_some(len)
    }

    /// When the next segment may leave; [`Time::NEVER`] if that depends on the peer.
    #[inline(always)]
    pub(in crate::tcp) fn ready_at(&self) -> Time {
        let Some(len) = self.next_len() else {
            return Time::NEVER;
        };
        let is_exempt = self.may_probe || (self.may_retransmit && self.board.lost() > 0);
        let fits = |window: Bytes| is_exempt || self.in_flight() + len <= window.0.max(len);
        let ready = match self.command {
            Command::Window(window) => fits(window),
            Command::Probe => is_exempt,
            _ if self.profile.explicit_rate && self.backlog() <= UNSCHEDULED => true,
            Command::Rate(rate) if self.limited(rate) > Rate::ZERO => return self.pacer.next(),
            Command::Paced { window, rate } if self.limited(rate) > Rate::ZERO && fits(window) => {
                return self.pacer.next();
            }
            Command::Rate(_) | Command::Paced { .. } | Command::Pause | Command::Terminate => false,
        };
        match self.limit {
            None if ready => Time::ZERO,
            Some(rate) if ready && rate > Rate::ZERO => self.pacer.next(),
            _ => Time::NEVER,
        }
    }

    #[inline]
    pub(in crate::tcp) fn priority(&self, now: Time) -> u64 {
        self.control.priority(&self.next_flow(now))
    }

    /// Takes the next piece to send, and has the protocol stamp its shim and pick its route.
    #[inline(always)]
    pub(in crate::tcp) fn next_piece(
        &mut self,
        now: Time,
        shim: &mut ShimBytes,
        route: &mut Route,
    ) -> Option<Piece> {
        let len = self.next_len()?;
        let is_retransmission = self.board.lost() > 0;
        let before = (!shim.is_empty() || self.sampler.is_some()).then(|| self.next_flow(now));
        if let Some(sampler) = &mut self.sampler {
            sampler.on_send(now, self.board.in_flight() == 0);
        }
        let Outbound { acked, sent, .. } = self.outbound;
        let range = if self.command == Command::Probe {
            self.board.probe_first();
            acked..acked + 1
        } else if is_retransmission {
            self.board.retransmit(now)?
        } else {
            self.board.add(now, sent..sent + len);
            self.outbound.sent += len;
            sent..sent + len
        };
        self.stats.retransmits += u32::from(is_retransmission);
        self.note_sending(now, range.start);
        if self.rack.is_some() {
            self.rack_on_send(now, &range, is_retransmission);
        }
        if matches!(self.command, Command::Rate(_) | Command::Paced { .. }) || self.limit.is_some()
        {
            let headers = self.path.frame - self.path.mss;
            self.pacer
                .on_send(now, headers + Bytes(range.end - range.start));
        }
        match &before {
            Some(flow) => self.label(flow, shim, route),
            None => self.command_stands = true,
        }
        Some(Piece {
            ends_message: self.outbound.message_end(range.start) == range.end,
            window_reduced: !is_retransmission && std::mem::take(&mut self.announce_reduction),
            is_retransmission,
            range,
        })
    }

    /// Follows up data from `start` on, which the scoreboard has just taken.
    #[inline(always)]
    pub(super) fn note_sending(&mut self, now: Time, start: u64) {
        self.may_retransmit = false;
        // RFC 6298, 5.1; a new try at the first segment gets a whole timeout.
        if self.timeout_at == Time::NEVER || start == self.outbound.acked {
            self.timeout_at = now + self.rtt.timeout(self.backoff);
        }
        if let Some(window) = self.command.window()
            && self.in_flight() + self.path.mss.0 > window.0
        {
            self.window_used_until = self.outbound.sent;
        }
    }

    fn label(&mut self, flow: &Flow, shim: &mut ShimBytes, route: &mut Route) {
        if !self.profile.is_lean {
            self.control.route(flow, route);
        }
        if shim.is_empty() {
            return;
        }
        let purpose = match self.backlog() {
            0 => Purpose::Release,
            _ => Purpose::Data,
        };
        self.requests.on_payload();
        let asks = self.control.stamp(flow, purpose, shim);
        shim.seal(self.profile.header);
        if asks {
            self.requests.send(flow.now, purpose, false, shim);
        }
    }

    /// When a request without payload is due.
    #[inline]
    pub(in crate::tcp) fn request_due(&self, now: Time) -> Time {
        if !self.profile.explicit_rate {
            return Time::NEVER;
        }
        let flow = self.flow(now);
        match self.backlog() {
            0 => self
                .requests
                .release_due(flow.rtt, self.board.in_flight() > 0),
            1..=UNSCHEDULED => Time::NEVER,
            _ => self
                .requests
                .request_due(|bare| self.control.request_interval(&flow, bare)),
        }
    }

    /// The shim of a request without payload, unless there is nothing to ask now.
    pub(in crate::tcp) fn stamp_request(&mut self, now: Time) -> Option<ShimBytes> {
        let purpose = match self.backlog() {
            0 => Purpose::Release,
            _ => Purpose::Request,
        };
        let mut shim = ShimBytes::blank(self.profile.header);
        if !self.control.stamp(&self.next_flow(now), purpose, &mut shim) {
            self.requests.postpone(now);
            return None;
        }
        shim.seal(self.profile.header);
        self.requests.send(now, purpose, true, &mut shim);
        Some(shim)
    }
}
