//! What was sent, and what became of it.

use hdrhistogram::Histogram;
use weir_wire::{Span, Time};

use crate::frames::Stamp;
use crate::policy::FCS;
use crate::{Limit, Load, Throughput};

/// A generator offered its load if it sent at least this share of the frames asked for.
const OFFERED: f64 = 0.995;

/// The counts of one run of a [`Generator`](crate::Generator).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// The rate asked for, if any.
    pub target: Option<Throughput>,
    /// The time spent sending; for a listener, from its first arrival to its last.
    pub duration: Span,
    /// Frames sent; for a listener, those that the numbers it saw imply.
    pub sent: u64,
    /// Frames received, not counting second copies.
    pub received: u64,
    /// Frames that came after a later one of their flow (RFC 4737, 3.3).
    pub reordered: u64,
    /// Second copies of one of their flow's last 64 frames.
    pub duplicates: u64,
    /// Reordered frames older than those 64. Any copies among them count as received.
    pub stragglers: u64,
    /// Frames received with a congestion mark.
    pub marked: u64,
    /// Frames received that were not of this run.
    pub foreign: u64,
    /// How long the port refused frames that were due.
    pub pushed_back: Span,
    pub(crate) sent_bytes: u64,
    received_bytes: u64,
    /// Nanoseconds, to three digits.
    latency: Histogram<u64>,
}

impl Outcome {
    pub(crate) fn new(target: Option<Throughput>) -> Self {
        Self {
            target,
            duration: Span::ZERO,
            sent: 0,
            received: 0,
            reordered: 0,
            duplicates: 0,
            stragglers: 0,
            marked: 0,
            foreign: 0,
            pushed_back: Span::ZERO,
            sent_bytes: 0,
            received_bytes: 0,
            latency: Histogram::new_with_max(u32::MAX.into(), 3).expect("the bounds are valid"),
        }
    }

    /// Frames sent and never received.
    pub fn lost(&self) -> u64 {
        self.sent.saturating_sub(self.received)
    }

    /// The rate of sending.
    pub fn sent_rate(&self) -> Throughput {
        match self.sent_bytes {
            0 => Throughput {
                pps: self.rate(self.sent, 0).pps,
                ..self.received_rate()
            },
            bytes => self.rate(self.sent, bytes),
        }
    }

    /// The frames received, over the time spent sending.
    pub fn received_rate(&self) -> Throughput {
        self.rate(self.received, self.received_bytes)
    }

    fn rate(&self, frames: u64, bytes: u64) -> Throughput {
        Throughput {
            // A listener that got every frame in one batch has no time to divide by.
            pps: match self.duration {
                Span::ZERO => 0.0,
                duration => frames as f64 / duration.as_secs_f64(),
            },
            frame_bytes: (bytes + frames * FCS as u64) as f64 / frames.max(1) as f64,
        }
    }

    /// Why it sent fewer frames than were asked for, if it did.
    pub fn shortfall(&self) -> Option<Limit> {
        self.fell_short().then(|| match self.was_pushed_back() {
            true => Limit::BackPressure,
            false => Limit::Generator,
        })
    }

    /// Whether it sent more than 0.5% fewer frames than were asked for.
    fn fell_short(&self) -> bool {
        let asked = |target: Throughput| (target.pps * self.duration.as_secs_f64()).floor();
        (self.target).is_some_and(|target| (self.sent as f64) < asked(target) * OFFERED)
    }

    /// Whether the port, rather than the generator's own speed, explains a low rate: it refused
    /// frames for at least half the time that is missing.
    fn was_pushed_back(&self) -> bool {
        let missing = self
            .target
            .map_or(0.0, |t| 1.0 - self.sent_rate().pps / t.pps);
        self.pushed_back.as_secs_f64() > missing / 2.0 * self.duration.as_secs_f64()
    }

    /// The time from the generator and back to it that a `share` of frames did not exceed.
    pub fn latency(&self, share: f64) -> Option<Span> {
        let nanos = (!self.latency.is_empty()).then(|| self.latency.value_at_quantile(share));
        nanos.map(Span::from_nanos)
    }
}

/// The frames of one flow that have come.
#[derive(Clone, Copy, Default)]
struct Seen {
    /// One more than the highest number.
    next: u32,
    /// Bit `n` stands for the frame `n` before the highest.
    recent: u64,
}

/// Counts arrivals into an [`Outcome`].
pub(crate) struct Tally {
    flows: Vec<Seen>,
    /// The frames that the numbers seen so far imply.
    pub(crate) implied: u64,
}

impl Tally {
    pub(crate) fn new(flows: u32) -> Self {
        Self {
            flows: vec![Seen::default(); flows.min(Load::MAX_FLOWS) as usize],
            implied: 0,
        }
    }

    /// `now` is given if the stamp's time is by the same clock.
    #[inline]
    pub(crate) fn count(
        &mut self,
        (stamp, marked): (Stamp, bool),
        size: usize,
        now: Option<Time>,
        outcome: &mut Outcome,
    ) {
        let Some(seen) = self.flows.get_mut(stamp.flow as usize) else {
            return outcome.foreign += 1;
        };
        let skipped = stamp.number.wrapping_sub(seen.next);
        if skipped.cast_signed() >= 0 {
            seen.recent = seen.recent.unbounded_shl(skipped + 1) | 1;
            seen.next = stamp.number.wrapping_add(1);
            self.implied += u64::from(skipped) + 1;
        } else {
            let bit = 1u64.unbounded_shl(!skipped);
            if seen.recent & bit != 0 {
                return outcome.duplicates += 1;
            }
            seen.recent |= bit;
            outcome.reordered += 1;
            outcome.stragglers += u64::from(bit == 0);
        }
        outcome.received += 1;
        outcome.received_bytes += size as u64;
        outcome.marked += u64::from(marked);
        if let Some(now) = now {
            let nanos = (now.elapsed().as_nanos() as u32).wrapping_sub(stamp.nanos);
            outcome.latency.saturating_record(nanos.into());
        }
    }
}
