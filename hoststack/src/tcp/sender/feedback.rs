//! What each ACK, echo and timeout means to a sender.

use std::ops::Range;

use weir_wire::header::shim::Head;
use weir_wire::{Bytes, Span, Time};

use super::Sender;
use crate::EcnUse;
use crate::control::{Ack, Congestion};
use crate::tcp::outbound::Outbound;
use crate::tcp::scoreboard::{DUP_THRESHOLD, Delivery};

/// The acknowledging part of a segment, in offsets of this sender's stream.
pub(crate) struct Acknowledgement<'a> {
    pub(crate) offset: u64,
    pub(crate) window: u64,
    pub(crate) sack: &'a [Range<u64>],
    pub(crate) echoes_mark: bool,
    pub(crate) hops: u8,
    /// By its timestamp, the segment that it answers was sent no earlier than this.
    pub(crate) answers_since: Option<Time>,
    /// Whether it came without payload.
    pub(crate) is_bare: bool,
    /// Whether it could be a duplicate ACK from a peer without SACK.
    pub(crate) counts_duplicates: bool,
}

impl Acknowledgement<'_> {
    /// Whether its timestamp shows that it answers a segment sent before `time`.
    pub(super) fn answers_before(&self, time: Time) -> bool {
        const TICK: Span = Span::from_millis(1);
        self.answers_since.is_some_and(|since| since + TICK <= time)
    }

    /// The data that it reports as having arrived twice (RFC 2883, 5).
    fn dsack(&self) -> Option<Range<u64>> {
        let (first, others) = self.sack.split_first()?;
        let holds_first = |next: &Range<u64>| next.start <= first.start && first.end <= next.end;
        let is_repeated = first.end <= self.offset || others.first().is_some_and(holds_first);
        (is_repeated && !first.is_empty()).then(|| first.clone())
    }
}

impl Sender {
    /// Hears the echo of a request, after the ACK that carried it. True if it reveals a loss.
    #[inline]
    pub(crate) fn on_echo(&mut self, now: Time, shim: &[u8]) -> bool {
        if !Head::of(shim).is_some_and(|head| self.requests.accept(head)) {
            return false;
        }
        let mut found_loss = false;
        if let Some(asked) = self.requests.take_bare_time() {
            self.rtt.sample(now - asked);
            self.backoff = self.timeouts_in_a_row;
            // RFC 8985's reordering window: a quarter of the round trip.
            found_loss = self.board.lose_sent_before(asked - (now - asked) / 4);
            if found_loss {
                self.rearm(now, false);
            }
        } else if !self.profile.explicit_rate && self.requests.is_answered() {
            // A header leaves no room for timestamps, but this too shows that the latest try arrived.
            // It must also measure the RTT, or a timeout that is too short would return with each packet.
            if let Some(sent) = self.requests.last_sent().filter(|_| self.backoff > 0) {
                self.rtt.sample(now - sent);
            }
            self.backoff = self.timeouts_in_a_row;
        }
        self.control.on_echo(&self.flow(now), shim);
        found_loss
    }

    /// Hears from the protocol's own receiver.
    pub(crate) fn on_feedback(&mut self, now: Time, shim: &[u8]) {
        self.control.on_feedback(&self.flow(now), shim);
        self.take_losses(now);
    }

    /// When the protocol's own timer is due.
    #[inline]
    pub(crate) fn control_timer(&self) -> Time {
        self.timer_at
    }

    pub(crate) fn on_control_timer(&mut self, now: Time) {
        self.timer_from = std::mem::replace(&mut self.timer_at, Time::NEVER) + Span::from_picos(1);
        self.control.on_timer(&self.flow(now));
        self.take_losses(now);
    }

    fn take_losses(&mut self, now: Time) {
        while let Some(offset) = self.control.take_lost() {
            if offset >= self.outbound.acked && self.board.lose_offset(offset) {
                if self.goes_back_n {
                    self.board.lose_all();
                }
                self.rearm(now, false);
            }
        }
    }

    /// Hears a segment that says nothing of our data, because all of that has been acknowledged. An
    /// end that only receives hears nothing else.
    #[inline]
    pub(crate) fn on_window_update(&mut self, window: u64) {
        self.peer_limit = self.outbound.acked + window;
        self.widest_window = self.widest_window.max(window);
        self.command_stands = true;
    }

    /// Hears an acknowledgement of no more than was sent, and counts the messages it completes.
    #[inline]
    pub(crate) fn on_ack(&mut self, now: Time, ack: &Acknowledgement<'_>) -> usize {
        let Outbound {
            acked: before,
            sent,
            ..
        } = self.outbound;
        if self.rack.is_some()
            && let Some(duplicate) = ack.dsack()
        {
            self.on_dsack(now, duplicate);
        }
        if ack.offset < before {
            return 0;
        }
        let window_moved =
            std::mem::replace(&mut self.peer_limit, ack.offset + ack.window) != self.peer_limit;
        self.widest_window = self.widest_window.max(ack.window);
        let mut delivery = Delivery::default();
        let sacked_before = self.board.sacked();
        self.board.ack(ack.offset, &mut delivery);
        let still_sacked = self.board.sacked();
        for block in ack
            .sack
            .iter()
            .filter(|b| ack.offset < b.start && b.start < b.end && b.end <= sent)
        {
            self.board.sack(block.clone(), &mut delivery);
        }
        let longest = &mut self.discovery.longest_delivered;
        *longest = delivery.longest.max(*longest);
        let rtt = delivery.rtt(now);
        if let Some(rtt) = rtt {
            self.rtt.sample(rtt);
        }
        let completed = self.outbound.acknowledge(ack.offset);
        let acked = ack.offset - before;
        let was_recovering = before < self.recovery_end;
        let delivered = Bytes((acked + self.board.sacked()).saturating_sub(sacked_before));
        let delivery_rate = self.sampler.as_mut().and_then(|sampler| {
            let latest = delivery.original.max(delivery.retransmitted)?;
            sampler.on_delivery(now, delivered, latest.at)
        });
        let mut heard = Ack {
            acked: Bytes(acked),
            marked: ack.echoes_mark,
            hops: ack.hops,
            rtt,
            sacked: Bytes(self.board.sacked() - still_sacked),
            delivered,
            delivery_rate,
            ..Ack::default()
        };
        if acked > 0 {
            (self.timeouts_in_a_row, self.duplicate_acks) = (0, 0);
            // Karn's rule: an ACK that may be a late one for the first try keeps the back-off.
            if rtt.is_some() || ack.answers_since > Some(self.last_sent_before_timeout) {
                self.backoff = 0;
            }
            let ends_window = ack.offset > self.window_end;
            if ends_window {
                self.window_end = sent;
            }
            // RFC 3168, 6.1.2, which DCTCP keeps (RFC 8257, 3.4): no growth on an echo. As in Linux's
            // CWR state, none either until data sent after the cut is acknowledged.
            let held_back = match was_recovering {
                true => !self.recovering_from_timeout,
                false => ack.echoes_mark || ack.offset <= self.reduction_end,
            };
            heard.ends_window = ends_window;
            heard.may_grow = before < self.window_used_until && !held_back;
            self.control.on_ack(&self.flow(now), &heard);
        } else if heard.sacked > Bytes::ZERO {
            self.control.on_sack(&self.flow(now), &heard);
        } else if ack.counts_duplicates && !window_moved && before < sent {
            self.duplicate_acks += 1;
        }
        let found_loss = match self.rack {
            Some(_) => {
                self.rack_on_ack(now, ack, &delivery, before);
                self.rack_detect_losses(now)
            }
            None => self.found_loss(ack, acked > 0),
        };
        if found_loss {
            self.on_loss(now);
        }
        if ack.echoes_mark {
            self.stats.ecn_echoes = self.stats.ecn_echoes.saturating_add(1);
            // RFC 3168, 6.1.2: at most one cut for a window of data.
            if ack.offset > self.reduction_end {
                self.reduce(now, Congestion::Mark);
            }
        }
        self.rearm(now, acked > 0);
        if self.rack.is_some() && (acked > 0 || self.board.sacked() > 0) {
            self.schedule_probe(now);
        }
        completed
    }

    #[inline]
    fn found_loss(&mut self, ack: &Acknowledgement<'_>, is_new: bool) -> bool {
        if self.profile.timeouts_only {
            return false;
        }
        // RFC 6582, 3.2: without SACK, three duplicates or a partial ACK point at the first segment.
        let is_partial = is_new && ack.offset < self.recovery_end;
        let first_is_lost = is_partial || self.duplicate_acks == DUP_THRESHOLD as u64;
        self.board.detect_losses()
            || (ack.counts_duplicates && first_is_lost && self.board.lose_first())
    }

    pub(super) fn on_loss(&mut self, now: Time) {
        let acked = self.outbound.acked;
        if acked >= self.recovery_end {
            (self.recovery_end, self.recovering_from_timeout) = (self.outbound.sent, false);
            // RFC 6675, 5, step 4.3.
            self.may_retransmit = true;
            // With classic ECN, a mark in this window has already counted as its loss.
            if acked >= self.reduction_end || self.profile.ecn != EcnUse::Classic {
                self.reduce(now, Congestion::Loss);
            } else if let Some(rack) = &mut self.rack {
                rack.on_recovery();
            }
        }
    }

    pub(super) fn reduce(&mut self, now: Time, cause: Congestion) {
        self.remember_cut(cause);
        (self.reduction_end, self.announce_reduction) = (self.outbound.sent, true);
        self.control.on_congestion(&self.flow(now), cause);
    }

    /// RFC 6298, 5.2 and 5.3. While all that is outstanding waits to be sent again, the timer rests.
    #[inline]
    pub(super) fn rearm(&mut self, now: Time, progressed: bool) {
        let waiting = self.board.in_flight() == 0 && self.board.lost() > 0;
        if self.outbound.acked == self.outbound.sent || (waiting && self.timeouts_in_a_row == 0) {
            self.timeout_at = Time::NEVER;
        } else if progressed {
            self.timeout_at = now + self.rtt.timeout(self.backoff);
        }
    }

    #[inline]
    pub(crate) fn timeout_at(&self) -> Time {
        self.timeout_at
    }

    /// Since when every try at the same data has failed, as on a path with too small an MTU.
    /// With a fixed timeout that is no fault: it is how a flow waits for its turn.
    pub(crate) fn stuck_since(&self) -> Time {
        const TRIES: u32 = 5;
        match self.timeouts_in_a_row >= TRIES && !self.profile.timeouts_only {
            true if !self.window_is_shut() => self.stalled_at,
            _ => Time::NEVER,
        }
    }

    /// RFC 6298, 5.4 to 5.6. The timer starts again with the retransmission.
    pub(crate) fn on_timeout(&mut self, now: Time) {
        self.stats.timeouts += 1;
        if self.timeouts_in_a_row == 0 {
            self.stalled_at = now;
        }
        self.timeouts_in_a_row += 1;
        (self.backoff, self.last_sent_before_timeout) = (self.backoff + 1, self.board.last_sent());
        self.board.lose_all();
        self.may_probe = false;
        (self.recovery_end, self.recovering_from_timeout) = (self.outbound.sent, true);
        (self.timeout_at, self.duplicate_acks, self.may_retransmit) = (Time::NEVER, 0, true);
        self.reduce(now, Congestion::Timeout(self.timeouts_in_a_row));
    }
}
