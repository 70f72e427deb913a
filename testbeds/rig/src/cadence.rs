//! Fixed wake-up times of nodes, independent of their traffic.
//!
//! The simulator starts each window at some node's deadline, and frames that arrive in the same
//! picosecond are taken in the order of the windows that sent them. So these times affect exact
//! results, and must not change. Samples are taken by a [`Schedule`](crate::Schedule), which sets
//! no deadline, so that measuring never changes a run.

use weir_scenario::Plan;
use weir_wire::{Span, Time};

use crate::schedule::samples_per_port;

/// The wake-up times of a switch, and of a host while it sends one of the first 64 flows.
#[derive(Clone, Copy, Debug)]
pub struct Cadence {
    least: Span,
    /// Without a known end, the interval grows to this fraction of the time so far. The number of
    /// wake-ups is then logarithmic in the length of the run.
    growth: Option<u64>,
}

impl Cadence {
    /// A host has these wake-ups while it sends a flow whose id is below this.
    pub(crate) const FLOWS: usize = 64;

    /// The cadence that suits `plan`.
    pub fn of(plan: &Plan) -> Self {
        let steps = samples_per_port(plan);
        let least = plan
            .duration
            .map_or(plan.base_rtt / 4, |duration| duration / steps);
        Self {
            least: Span::from_nanos(least.as_nanos().max(100)),
            growth: plan.duration.is_none().then_some(steps / 4),
        }
    }

    /// The time that follows `now`.
    pub fn after(self, now: Time) -> Time {
        let grown = self
            .growth
            .map_or(0, |fraction| now.elapsed().as_nanos() / fraction);
        now + self.least.max(Span::from_nanos(grown))
    }
}
