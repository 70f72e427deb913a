//! Spaces a connection's frames at its commanded rate.

use weir_wire::{ByteTime, Bytes, Rate, Span, Time};

use crate::control::Path;

#[derive(Debug)]
pub(super) struct Pacer {
    rate: Rate,
    byte_time: ByteTime,
    /// The last frame of this message: when it counts as sent, and its size on the wire.
    last: (Time, Bytes),
    next: Time,
    /// A full frame's time at line rate.
    frame_time: Span,
    /// Frames that waited for the host's link may make up for this much of the wait.
    slack: Span,
}

impl Pacer {
    pub(super) fn new(path: &Path) -> Self {
        Self {
            rate: Rate::ZERO,
            byte_time: ByteTime::default(),
            last: (Time::ZERO, Bytes::ZERO),
            next: Time::ZERO,
            frame_time: path.line_rate.time_for(path.frame),
            slack: path.base_rtt / 2,
        }
    }

    /// When the next frame may leave.
    #[inline]
    pub(super) fn next(&self) -> Time {
        self.next
    }

    /// There is something to send again. Time with nothing to send has earned no credit.
    pub(super) fn restart(&mut self, now: Time) {
        (self.last, self.next) = ((now, Bytes::ZERO), self.next.max(now));
    }

    /// Ends a pause. The paused time earns no credit, or a flow that is offered a trickle now and
    /// then would send a whole frame each time.
    pub(super) fn resume(&mut self, now: Time, rate: Rate) {
        (self.last.0, self.next) = (self.last.0.max(now - self.frame_time), now);
        self.reschedule(now, rate);
    }

    /// Time spent waiting for the window earns no credit, or the frames after it would be a burst.
    #[inline]
    pub(super) fn forfeit_credit(&mut self, now: Time) {
        self.next = self.next.max(now);
    }

    /// A new rate applies at once, to the gap after the last frame.
    #[inline]
    pub(super) fn set_rate(&mut self, now: Time, rate: Rate) {
        if rate != self.rate {
            self.reschedule(now, rate);
        }
    }

    fn reschedule(&mut self, now: Time, rate: Rate) {
        (self.rate, self.byte_time) = (rate, ByteTime::new(rate));
        let due = self.last.0 + self.byte_time.charge(self.last.1);
        self.next = due.max(self.next.min(now));
    }

    #[inline]
    pub(super) fn on_send(&mut self, now: Time, size: Bytes) {
        let sent = self.next.clamp(now - self.slack, now);
        (self.last, self.next) = ((sent, size), sent + self.byte_time.charge(size));
    }
}
