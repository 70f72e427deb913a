//! What a connection does when time passes: it retries, probes, acknowledges, or gives up.

use weir_wire::header::TcpFlags;
use weir_wire::{Span, Time};

use super::Outbox;
use super::connection::{Connection, Fin, Phase};
use crate::Closure;

impl Connection {
    /// When [`Connection::on_timer`] has work.
    #[inline]
    pub(crate) fn deadline(&self, now: Time) -> Time {
        match self.phase {
            Phase::Open => (self.retry_due().min(self.receiver.ack_at))
                .min(self.sender.rack_due().min(self.sender.control_timer()))
                .min(self.sender.timeout_at().min(self.sender.request_due(now))),
            Phase::Closed(_) => Time::NEVER,
            _ => self.retry_at,
        }
    }

    /// A peer may be alive while its data starves behind more urgent flows. So before it is given
    /// up it gets a probe, which has the rank of an ACK, and class 0.
    #[inline]
    fn retry_due(&self) -> Time {
        match self.retry_at {
            Time::NEVER => {
                (self.heard_at + self.patience).min(self.unanswered_since + self.patience / 2)
            }
            set => set,
        }
    }

    /// For how long something sent has had no answer at all.
    pub(crate) fn unanswered_for(&self, now: Time) -> Span {
        now - self.unanswered_since
    }

    pub(crate) fn on_timer(&mut self, now: Time, outbox: &mut Outbox) {
        // Outside class 0, data that is lost again and again may only be waiting for its turn.
        let stuck_since = match self.class.number() {
            0 => self.sender.stuck_since(),
            _ => Time::NEVER,
        };
        if now - self.unanswered_since.min(stuck_since) >= self.patience {
            self.phase = Phase::Closed(Closure::TimedOut);
            return;
        }
        if self.retry_due() <= now {
            self.retry(now, outbox);
        }
        if self.phase != Phase::Open {
            return;
        }
        if self.sender.rack_due() <= now {
            self.sender.on_rack_timer(now);
        }
        if self.sender.timeout_at() <= now {
            self.sender.on_timeout(now);
            let finding = self.sender.check_mtu(now, &self.transport);
            self.warn(finding, outbox);
        }
        if self.sender.control_timer() <= now {
            self.sender.on_control_timer(now);
        }
        if self.sender.request_due(now) <= now
            && let Some(shim) = self.sender.stamp_request(now)
        {
            self.unanswered_since = self.unanswered_since.min(now);
            self.send_ack(now, outbox).saying(&shim);
        }
        if self.receiver.ack_at <= now {
            self.send_ack(now, outbox);
        }
    }

    /// Sends, or sends again, what the phase is waiting to have answered.
    fn retry(&mut self, now: Time, outbox: &mut Outbox) {
        let sent = self.sender.outbound.sent;
        let segment = match (self.phase, self.fin) {
            (Phase::TimeWait, _) => return self.stop_lingering(),
            (Phase::Listen | Phase::Closed(_), _) => return,
            (Phase::SynSent | Phase::SynReceived, _) => {
                let repeated = u32::from(self.retries > 0 && self.ends.remote_mac.is_some());
                self.sender.stats.timeouts += repeated;
                self.sender.stats.retransmits += repeated;
                self.syn(now)
            }
            (Phase::Open, Fin::Sent { .. }) => {
                self.segment(now, sent, TcpFlags::FIN | TcpFlags::ACK)
            }
            // An old sequence number draws an ACK, with the peer's window (RFC 9293, 3.8.4).
            (Phase::Open, _) => self.segment(
                now,
                self.sender.outbound.acked.wrapping_sub(1),
                TcpFlags::ACK,
            ),
        };
        if self.ends.remote_mac.is_some() {
            let queued = outbox.send(segment).urgent();
            // A request in the SYN is for the switches: a protocol's own receiver would not hear it.
            if self.phase == Phase::SynSent
                && !self.profile.has_receiver()
                && self.sender.request_due(now) != Time::NEVER
                && let Some(shim) = self.sender.stamp_request(now)
            {
                queued.saying(&shim);
            }
        }
        // RFC 9293, 3.8.6.1: probes of a shut window back off, whatever the transport. So does ARP.
        let wait = match self.sender.is_shut_out() || self.ends.remote_mac.is_none() {
            true => self.sender.rtt.backed_off(self.retries),
            false => self.sender.rtt.timeout(self.retries),
        };
        self.retry_at = now + wait;
        self.retries += 1;
        self.unanswered_since = self.unanswered_since.min(now);
    }
}
