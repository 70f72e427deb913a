//! The bytes that a device has accepted and not yet sent.
//!
//! They wait in a FIFO that no node sees, so a port keeps them few. Completions alone cannot count
//! them: idpf reports completions only when its ring is three quarters full, and DPDK never does.
//! So a frame also counts as sent once the link has had the time to send it.

use std::time::Instant;

use weir_wire::{Bytes, Rate, wire_size};

/// A leaky bucket, which drains at the speed of the link.
#[derive(Debug)]
pub(crate) struct Backlog {
    limit: Bytes,
    /// On the wire, with preamble and gap.
    held: Bytes,
    /// The link's speed, if the device tells it, and when `held` was last drained.
    drain: Option<(Rate, Instant)>,
    /// The drained amount below one byte, in thousandths of a bit. A turn can be shorter than a
    /// byte time.
    remainder: u64,
}

impl Backlog {
    pub(crate) fn new(limit: Bytes) -> Self {
        Self {
            limit: limit.max(Bytes(1)),
            held: Bytes::ZERO,
            drain: None,
            remainder: 0,
        }
    }

    pub(crate) fn set_speed(&mut self, speed: Option<Rate>) {
        self.drain = speed.map(|speed| (speed, Instant::now()));
    }

    #[inline]
    pub(crate) fn drains(&self) -> bool {
        self.drain.is_some()
    }

    /// Forgets what the link has had the time to send. `clock` is read only if it has a speed.
    #[inline]
    pub(crate) fn drain(&mut self, clock: impl FnOnce() -> Instant) {
        let Some((speed, since)) = &mut self.drain else {
            return;
        };
        let now = clock();
        let nanos = (now - std::mem::replace(since, now))
            .as_nanos()
            .min(1 << 32) as u64;
        let millibits = nanos * (speed.as_bps() / 1_000_000) + self.remainder;
        self.held.0 = self.held.0.saturating_sub(millibits / 8000);
        self.remainder = millibits % 8000;
    }

    /// Lowers the estimate to `bytes`, since the device has completed the rest.
    #[inline]
    pub(crate) fn at_most(&mut self, bytes: Bytes) {
        self.held = self.held.min(bytes);
    }

    /// Raises the estimate to `bytes`, which the device is known to hold still.
    #[inline]
    pub(crate) fn at_least(&mut self, bytes: Bytes) {
        self.held = self.held.max(bytes);
    }

    #[inline]
    pub(crate) fn add(&mut self, length: usize) {
        self.held += wire_size(length);
    }

    /// The bytes that may still be added. The last frame may overshoot.
    #[inline]
    pub(crate) fn room(&self) -> Bytes {
        Bytes(self.limit.0.saturating_sub(self.held.0))
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.held == Bytes::ZERO
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    /// The full frames that `backlog` takes at once.
    fn fill(backlog: &mut Backlog) -> usize {
        let add = || (backlog.room() > Bytes::ZERO).then(|| backlog.add(1514));
        std::iter::from_fn(add).count()
    }

    #[test]
    fn a_link_is_kept_full_and_never_more_than_the_limit_ahead() {
        // A tenth of a second at 10 Gb/s is 81,274.4 frames of 1,538 B.
        for (mbps, frames) in [(100, 812), (1000, 8127), (10_000, 81_274)] {
            let mut backlog = Backlog::new(Bytes(128 << 10));
            backlog.set_speed(Some(Rate::from_mbps(mbps)));
            let start = backlog.drain.unwrap().1;
            assert_eq!(fill(&mut backlog), 86);
            let taken = (0..=100_000_000).step_by(70).map(|nanos| {
                backlog.drain(|| start + Duration::from_nanos(nanos));
                fill(&mut backlog)
            });
            assert!(taken.sum::<usize>().abs_diff(frames) <= 1, "{mbps} Mb/s");
        }
    }

    #[test]
    fn without_a_speed_only_completions_make_room() {
        let mut backlog = Backlog::new(Bytes(15_380));
        assert_eq!(fill(&mut backlog), 10);
        backlog.drain(|| unreachable!());
        assert_eq!(fill(&mut backlog), 0);
        backlog.at_most(Bytes(7 * 1538));
        assert_eq!(fill(&mut backlog), 3);
    }
}
