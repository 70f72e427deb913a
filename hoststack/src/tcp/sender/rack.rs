//! RACK-TLP (RFC 8985): a segment is lost when a later one has arrived and its own time is up, and
//! a probe draws the ACK that reveals a lost tail.

use std::collections::VecDeque;
use std::ops::Range;

use weir_wire::{Span, Time};

use super::undo::Episode;
use super::{Acknowledgement, Sender};
use crate::Transport;
use crate::control::{Command, Congestion};
use crate::tcp::outbound::Outbound;
use crate::tcp::scoreboard::{Delivery, Transmission};

/// The reordering window shrinks again after this many recoveries without a D-SACK.
const REO_WND_PERSIST: u32 = 16;

/// The variables of RFC 8985, 5.
#[derive(Debug)]
pub(super) struct Rack {
    /// The latest sent of the segments delivered, and its round trip.
    delivered: Transmission,
    rtt: Span,
    /// The highest offset delivered.
    fack: u64,
    pub(super) reordering_seen: bool,
    /// The reordering window, in quarters of the least RTT.
    reo_wnd_mult: u64,
    reo_wnd_persist: u32,
    /// It grows at most once until this offset is acknowledged.
    dsack_round: u64,
    /// Those not yet judged, oldest first.
    pub(super) retransmissions: VecDeque<Transmission>,
    reorder_at: Time,
    probe_at: Time,
    probe: Option<Probe>,
    /// Whether the RTT has been measured since the last probe.
    measured: bool,
    max_ack_delay: Span,
    /// The latest cut, while it may prove needless.
    pub(super) episode: Option<Episode>,
}

/// A tail-loss probe whose outcome is not yet known.
#[derive(Clone, Copy, Debug)]
struct Probe {
    end: u64,
    is_retransmission: bool,
}

impl Rack {
    pub(super) fn new(transport: &Transport) -> Self {
        Self {
            delivered: Transmission::default(),
            rtt: Span::ZERO,
            fack: 0,
            reordering_seen: false,
            reo_wnd_mult: 1,
            reo_wnd_persist: 0,
            dsack_round: 0,
            retransmissions: VecDeque::new(),
            reorder_at: Time::NEVER,
            probe_at: Time::NEVER,
            probe: None,
            measured: true,
            max_ack_delay: transport.delayed_ack,
            episode: None,
        }
    }

    /// 6.2, steps 2 and 3.
    fn on_delivery(
        &mut self,
        now: Time,
        ack: &Acknowledgement<'_>,
        delivery: &Delivery,
        min_rtt: Span,
    ) {
        // The ACK is for the sending before if it comes sooner than any round trip, or if its
        // timestamp says so. That is not the timestamp of a segment beyond a hole (RFC 7323, 4.3).
        let retransmitted = delivery.retransmitted.filter(|sent| {
            now - sent.at >= min_rtt && !(sent.end <= ack.offset && ack.answers_before(sent.at))
        });
        if let Some(latest) = delivery.original.max(retransmitted) {
            (self.delivered, self.rtt) = (self.delivered.max(latest), now - latest.at);
        }
        self.measured |= delivery.rtt(now).is_some();
        self.reordering_seen |= delivery.lowest_original.is_some_and(|end| end < self.fack);
        self.fack = self.fack.max(delivery.highest);
    }

    /// 7.1: recovery ends a probe's episode.
    pub(super) fn on_recovery(&mut self) {
        (self.probe, self.probe_at) = (None, Time::NEVER);
    }
}

impl Sender {
    /// RACK needs SACK, so it is dropped for a peer without.
    pub(crate) fn forgo_rack(&mut self) {
        self.rack = None;
    }

    /// Hears that `duplicate` has arrived twice (RFC 2883).
    pub(super) fn on_dsack(&mut self, now: Time, duplicate: Range<u64>) {
        let Some(rack) = &mut self.rack else { return };
        // 7.4.2: the probe was not needed.
        if (rack.probe.take_if(|probe| probe.end == duplicate.end)).is_some() {
            return;
        }
        // 6.2, step 4.
        if self.outbound.acked >= rack.dsack_round {
            (rack.dsack_round, rack.reo_wnd_persist) = (self.outbound.sent, REO_WND_PERSIST);
            rack.reo_wnd_mult += 1;
        }
        self.undo_by_dsack(now, duplicate);
    }

    /// Hears an ACK that the scoreboard has taken, when all `before` was acknowledged already.
    pub(super) fn rack_on_ack(
        &mut self,
        now: Time,
        ack: &Acknowledgement<'_>,
        delivery: &Delivery,
        before: u64,
    ) {
        let Some(rack) = &mut self.rack else { return };
        rack.on_delivery(now, ack, delivery, self.rtt.min());
        if before < self.recovery_end && self.recovery_end <= ack.offset {
            rack.reo_wnd_persist = rack.reo_wnd_persist.saturating_sub(1);
            if rack.reo_wnd_persist == 0 {
                rack.reo_wnd_mult = 1;
            }
        }
        self.may_probe &= ack.offset == before;
        // 7.4.2. An ACK of just the probe may be for the first sending, with a D-SACK to follow.
        if let Some(probe) = rack.probe.filter(|probe| ack.offset >= probe.end) {
            let is_duplicate = ack.offset == before && ack.sack.is_empty() && ack.is_bare;
            if !probe.is_retransmission || is_duplicate {
                rack.probe = None;
            } else if ack.offset > probe.end {
                self.reduce(now, Congestion::Loss);
                self.forget_episode();
            }
        }
        self.undo_by_ack(now, ack, ack.offset > before);
    }

    /// 6.2, steps 4 and 5. True if it found a loss.
    pub(super) fn rack_detect_losses(&mut self, now: Time) -> bool {
        let Some(rack) = &mut self.rack else {
            return false;
        };
        let (acked, lost) = (self.outbound.acked, self.board.lost());
        let is_hurried = acked < self.recovery_end || self.board.has_many_sacked(acked);
        let reo_wnd = match self.rtt.smoothed() {
            Some(srtt) if rack.reordering_seen || !is_hurried => {
                (self.rtt.min() * rack.reo_wnd_mult / 4).min(srtt)
            }
            _ => Span::ZERO,
        };
        let rule = (rack.delivered, rack.rtt + reo_wnd);
        rack.reorder_at = (self.board).lose_overtaken(now, rule, &mut rack.retransmissions);
        self.board.lost() > lost
    }

    /// Notes a segment that is leaving.
    pub(super) fn rack_on_send(&mut self, now: Time, range: &Range<u64>, is_retransmission: bool) {
        let Some(rack) = &mut self.rack else { return };
        let end = range.end;
        if is_retransmission {
            (rack.retransmissions).push_back(Transmission { at: now, end });
            let is_recovering = self.outbound.acked < self.recovery_end;
            if let Some(episode) = rack.episode.as_mut().filter(|_| is_recovering) {
                episode.on_retransmission(now, range.clone(), self.outbound.acked);
            }
        }
        if std::mem::take(&mut self.may_probe) {
            rack.measured = false;
            rack.probe = Some(Probe {
                end,
                is_retransmission,
            });
        }
        if !is_retransmission {
            self.schedule_probe(now);
        }
    }

    /// 7.2. A sender with an explicit rate has its requests for probes.
    pub(super) fn schedule_probe(&mut self, now: Time) {
        let Some(rack) = &mut self.rack else { return };
        let Outbound { acked, sent, .. } = self.outbound;
        let is_calm = acked >= self.recovery_end && self.board.in_flight() == sent - acked;
        let may_probe = rack.probe.is_none() && rack.measured && acked < sent;
        rack.probe_at = match (self.command, self.rtt.smoothed()) {
            (Command::Window(_) | Command::Paced { .. }, Some(srtt)) if is_calm && may_probe => {
                let is_lone = sent - acked <= self.path.mss.0;
                let delay = rack.max_ack_delay * u64::from(is_lone);
                (now + srtt * 2 + delay).min(self.timeout_at)
            }
            _ => Time::NEVER,
        };
    }

    /// When [`Sender::on_rack_timer`] has work.
    #[inline]
    pub(crate) fn rack_due(&self) -> Time {
        (self.rack.as_ref()).map_or(Time::NEVER, |rack| rack.reorder_at.min(rack.probe_at))
    }

    pub(crate) fn on_rack_timer(&mut self, now: Time) {
        if self.rack_detect_losses(now) {
            self.on_loss(now);
            self.rearm(now, false);
        }
        let Some(rack) = self.rack.as_mut().filter(|rack| rack.probe_at <= now) else {
            return;
        };
        // 7.3: new data if there is any, and else the last segment again.
        (rack.probe_at, self.may_probe) = (Time::NEVER, true);
        if self.next_len().is_none() {
            self.board.lose_last();
        }
        self.timeout_at = now + self.rtt.timeout(self.backoff);
    }
}
