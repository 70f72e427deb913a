//! When ports and flows are sampled.
//!
//! A series starts with an interval that suits the plan's expected traffic. The interval doubles
//! each time that the series uses up its budget of samples. Idle time uses none.

use std::ops::Range;

use weir_scenario::{Plan, PlannedFlow};
use weir_wire::{Span, Time};

/// A series has about this many samples, unless there are too many series for that.
const SAMPLES: u64 = 2_000;
const MIN_SAMPLES: u64 = 80;
const SAMPLES_OF_ALL_SERIES: u64 = 400_000;

fn samples_for_each(series: usize) -> u64 {
    (SAMPLES_OF_ALL_SERIES / series.max(1) as u64).clamp(MIN_SAMPLES, SAMPLES)
}

pub(crate) fn samples_per_port(plan: &Plan) -> u64 {
    samples_for_each(plan.switches.iter().map(|switch| switch.ports.len()).sum())
}

/// Times that are whole multiples of an interval, so that series share them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Grid {
    least: Span,
    /// The busy time after which the interval doubles. It does so again as that time doubles.
    lasts: Span,
}

impl Grid {
    /// Spreads `samples` over `busy`, but no closer than a quarter of a round trip unless the
    /// whole run is too short for that.
    fn new(plan: &Plan, busy: Span, samples: u64) -> Self {
        if let Some(least) = plan.measure.interval {
            let lasts = Span::MAX;
            return Self { least, lasts };
        }
        let finest = (plan.base_rtt / 4).min(plan.duration.unwrap_or(Span::MAX) / samples);
        let least = Span::from_nanos(finest.max(busy / samples).as_nanos().max(100));
        // A margin, so that a series of exactly the expected length keeps one interval to its end.
        let lasts = least * (samples + samples / 8);
        Self { least, lasts }
    }

    /// The grid of one flow's series, which its sender and its receiver share.
    pub(crate) fn of_flow(plan: &Plan, flow: &PlannedFlow, traced: usize) -> Self {
        Self::new(plan, plan.least_time_of(flow), samples_for_each(traced))
    }

    fn interval(self, busy: Span) -> Span {
        self.least * (busy.as_picos() / self.lasts.as_picos() + 1).next_power_of_two()
    }

    /// The latest of its times up to `now`, in a series that has been `busy` for so long.
    fn up_to(self, now: Time, busy: Span) -> Time {
        let interval = self.interval(busy);
        Time::at(interval * (now.elapsed().as_picos() / interval.as_picos()))
    }

    /// The first of its times after `now`.
    pub(crate) fn after(self, now: Time, busy: Span) -> Time {
        self.up_to(now, busy) + self.interval(busy)
    }
}

/// A time at which a node reads its ports.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Stop {
    /// The time.
    pub at: Time,
    /// Whether the measured time begins here.
    pub opens: bool,
    /// Whether it ends here, after it has begun.
    pub closes: bool,
}

/// The times at which one node reads its ports: for their series, and as the measured time begins
/// and ends.
#[derive(Clone, Debug)]
pub struct Schedule {
    grid: Grid,
    /// The ends of the measured time, each until it has passed.
    opens: Option<Time>,
    closes: Option<Time>,
    busy: Span,
    last: Time,
    next: Time,
    end: Time,
}

impl Schedule {
    /// The schedule that suits `plan`. Each node needs a copy.
    pub fn of(plan: &Plan) -> Self {
        let Range { start, end } = plan.measured_time();
        Self {
            grid: Grid::new(plan, plan.least_busy_time(), samples_per_port(plan)),
            opens: Some(start),
            closes: Some(end),
            busy: Span::ZERO,
            last: Time::ZERO,
            next: Time::ZERO,
            end: Time::NEVER,
        }
    }

    /// The time of the next stop, or [`Time::NEVER`] after the last.
    #[inline]
    pub fn due(&self) -> Time {
        self.next
    }

    /// Makes `end` the last stop. The measured time ends there at the latest.
    pub fn end_at(&mut self, end: Time) {
        self.end = end.max(self.last);
        self.next = self.next.min(self.end);
    }

    /// Calls `read` for the reading that is due. If the ports have been idle since the last one,
    /// `read` returns a time until which they will stay idle, and the readings until then are
    /// skipped.
    pub fn make_stop(&mut self, read: impl FnOnce(Stop) -> Option<Time>) {
        let (at, is_last) = (self.next, self.next >= self.end);
        let passes = |edge: &mut Option<Time>| edge.take_if(|t| *t <= at || is_last).is_some();
        let (opens, closes) = (passes(&mut self.opens), passes(&mut self.closes));
        let idle_until = read(Stop { at, opens, closes });
        if idle_until.is_none() {
            self.busy += at - self.last;
        }
        let skipped = self.grid.up_to(idle_until.unwrap_or(at), self.busy);
        let next = self.grid.after(at, self.busy).max(skipped).min(self.end);
        let edges = self.opens.into_iter().chain(self.closes);
        self.last = at;
        self.next = match is_last {
            true => Time::NEVER,
            false => edges.fold(next, Time::min),
        };
    }
}
