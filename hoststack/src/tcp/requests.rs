//! When a sender with an explicit rate must speak without payload: to ask for a rate, to keep it
//! fresh, and to give it back. All of these are repeated until echoed, so none can be lost for good.

use weir_wire::header::shim::{Flags, Head};
use weir_wire::{Span, Time};

use crate::control::Purpose;

/// A release that has not come back after this many RTTs is sent again.
const RELEASE_RETRY_RTTS: u64 = 2;
/// After this many unanswered requests, the wait doubles with each.
const PATIENCE: u32 = 8;

#[derive(Debug, Default)]
pub(super) struct Requests {
    serial: u16,
    last_echoed: u16,
    /// When the last request was sent; `None` if a new message has yet to ask.
    last_sent: Option<Time>,
    /// The serial and time of the last request without payload.
    last_bare: Option<(u16, Time)>,
    /// Requests without payload since the last with.
    bare: u32,
    unanswered: u32,
    /// Whether the switches may be holding a rate for this connection.
    holding: bool,
    release_sent: bool,
}

impl Requests {
    pub(super) fn start(&mut self) {
        (self.last_sent, self.bare) = (None, 0);
    }

    /// Whether all rates have been given back.
    pub(super) fn is_settled(&self) -> bool {
        !self.holding
    }

    /// Whether the latest request has been echoed.
    pub(super) fn is_answered(&self) -> bool {
        self.serial == self.last_echoed
    }

    /// When the latest request was sent, unless a new message has begun since.
    pub(super) fn last_sent(&self) -> Option<Time> {
        self.last_sent
    }

    /// When to ask again, given the protocol's interval after so many bare requests.
    #[inline]
    pub(super) fn request_due(&self, interval: impl FnOnce(u32) -> Span) -> Time {
        self.last_sent
            .map_or(Time::ZERO, |sent| self.after(sent, interval(self.bare)))
    }

    /// When to send a release. It is repeated while data is `unacked` too, because its echo reveals
    /// a lost tail long before a timeout would.
    #[inline]
    pub(super) fn release_due(&self, rtt: Span, unacked: bool) -> Time {
        match self.last_sent {
            _ if !self.holding && !unacked => Time::NEVER,
            Some(sent) if self.release_sent || self.serial != self.last_echoed => {
                self.after(sent, rtt * RELEASE_RETRY_RTTS)
            }
            _ => Time::ZERO,
        }
    }

    fn after(&self, sent: Time, interval: Span) -> Time {
        sent + interval * (1 << self.unanswered.saturating_sub(PATIENCE).min(10))
    }

    /// Makes a request of the shim of an outgoing packet.
    #[inline]
    pub(super) fn send(&mut self, now: Time, purpose: Purpose, bare: bool, shim: &mut [u8]) {
        self.serial = self.serial.wrapping_add(1);
        self.last_sent = Some(now);
        self.release_sent = purpose == Purpose::Release;
        self.holding |= !self.release_sent;
        if bare {
            self.last_bare = Some((self.serial, now));
            (self.bare, self.unanswered) = (self.bare + 1, self.unanswered + 1);
        }
        if let Some(head) = Head::of_mut(shim) {
            head.serial = self.serial.into();
            head.set_flags(Flags::REQUEST);
            head.flags.set(Flags::RELEASE, self.release_sent);
        }
    }

    /// The protocol declined to make a request that was due; it is asked again an interval later.
    pub(super) fn postpone(&mut self, now: Time) {
        self.last_sent = Some(now);
    }

    #[inline]
    pub(super) fn on_payload(&mut self) {
        self.bare = 0;
    }

    /// Hears an echo; false if it is stale or repeated.
    #[inline]
    pub(super) fn accept(&mut self, head: &Head) -> bool {
        let age = self.serial.wrapping_sub(head.serial.get());
        if age >= self.serial.wrapping_sub(self.last_echoed) {
            return false;
        }
        (self.last_echoed, self.unanswered) = (head.serial.get(), 0);
        self.holding &= !(self.release_sent && head.flags.contains(Flags::RELEASE));
        true
    }

    /// When the request just echoed was sent, if it had no payload.
    #[inline]
    pub(super) fn take_bare_time(&mut self) -> Option<Time> {
        let bare = self.last_bare.take_if(|bare| bare.0 == self.last_echoed)?;
        Some(bare.1)
    }
}
