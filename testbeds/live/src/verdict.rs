//! Whether a live run can be trusted, and if not, why.

use std::time::Duration;

use weir_scenario::Plan;
use weir_scenario::records::{LiveConditions, Records};
use weir_wire::Bytes;

use crate::loops::Observed;
use crate::pace::rounded_up;
use crate::tolerance::Excess;

/// The largest share of wall time for which a valid run's clock may pause. Pauses do not show in
/// scenario time. A loop that shares its core with one other program pauses far more than half of
/// the time.
const MAX_PAUSED_SHARE: f64 = 0.9;
/// One stall can outlast a short run, so the share counts only once the clock has waited this long.
const PAUSE_ALLOWANCE: Duration = Duration::from_millis(250);

/// The faults that a slower clock would mend, each with this `remedy`.
pub(crate) fn timing_problems(
    live: &LiveConditions,
    late: &[Excess],
    paused: Duration,
    remedy: &str,
) -> Vec<String> {
    let mut problems: Vec<_> = late
        .iter()
        .map(|late| format!("{late}; {remedy}"))
        .collect();
    if paused > PAUSE_ALLOWANCE && live.paused_share > MAX_PAUSED_SHARE {
        problems.push(format!(
            "the clock waited for {:.0}% of the time, and the limit is {:.0}%; {remedy}",
            live.paused_share * 100.0,
            MAX_PAUSED_SHARE * 100.0
        ));
    }
    if live.frames_lost > 0 {
        problems.push(format!(
            "{} of {} frames were lost outside the modelled queues; {remedy}",
            live.frames_lost, live.frames_sent
        ));
    }
    problems
}

/// The remedy for a run whose frames were `late`.
pub(crate) fn slow_down(live: &LiveConditions, late: &[Excess]) -> String {
    match live.calibrated {
        true => "free two cores for the run".to_owned(),
        false => format!(
            "{}, or leave it out to have it calibrated",
            raise_dilation(live, late)
        ),
    }
}

/// Names twice the dilation at which the same delays on the wall would have been within the limits.
pub(crate) fn raise_dilation(live: &LiveConditions, late: &[Excess]) -> String {
    let enough = rounded_up(live.dilation * Excess::factor(late) * 2.0);
    format!("raise --dilation to about {enough}")
}

/// The faults that would come back at any speed.
pub(crate) fn other_problems(
    plan: &Plan,
    records: &Records,
    live: &LiveConditions,
    observed: &Observed,
) -> Vec<String> {
    const BUG: &str = "this is a fault in Weir or the kernel, so please report it";
    let flows = plan.flows.iter().zip(&records.flows);
    let missed = flows.filter(|(planned, record)| {
        record.start.is_none() && planned.start.is_some_and(|start| start < records.end)
    });
    let acked: Bytes = records.flows.iter().map(|flow| flow.acked).sum();
    let unverified = acked - records.verified_bytes;
    let faults = [
        (
            records.corrupt_segments,
            "segments with corrupt payload",
            BUG,
        ),
        (unverified.0, "bytes acknowledged but never verified", BUG),
        (
            missed.count() as u64,
            "flows that were due and never offered",
            BUG,
        ),
        (observed.links.strays, "frames that no node had sent", BUG),
        (
            live.buffers_leaked,
            "packet buffers that were not returned",
            BUG,
        ),
        (
            observed.failed_allocations,
            "times that the packet pool was empty",
            "use smaller buffers or shorter delays",
        ),
    ];
    let found = faults.into_iter().filter(|(count, ..)| *count > 0);
    let sentences = found.map(|(count, what, remedy)| format!("{what}: {count}; {remedy}"));
    sentences.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_and_losses_each_spoil_a_run() {
        let problems = |live| timing_problems(&live, &[], Duration::from_secs(1), "slow down");
        let good = LiveConditions {
            paused_share: MAX_PAUSED_SHARE,
            ..LiveConditions::default()
        };
        let (mut paused, mut lossy) = (good.clone(), good.clone());
        paused.paused_share = 0.91;
        lossy.frames_lost = 1;
        assert!(problems(good).is_empty());
        for (live, word) in [(paused, "waited"), (lossy, "lost")] {
            assert!(matches!(&problems(live)[..], [only] if only.contains(word)));
        }
    }
}
