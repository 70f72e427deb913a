//! Charts of how long flows took, for one run or several.

use std::collections::BTreeMap;

use weir_results::Unit;
use weir_results::summary::Spread;
use weir_scenario::Percentile;

use super::{Detail, FlowRow};
use crate::plot::{Axis, Chart, Mark, Pen, Scale};

/// Of a distribution's steps, this many are drawn, and all of the slowest [`TAIL`].
const STEPS: usize = 300;
const TAIL: usize = 20;
/// Sizes fall into this many bins of equal ratio.
const BINS: f64 = 12.0;
/// A bin with fewer flows joins the next.
const MIN_BIN: usize = 5;
/// Sizes that differ by less than this factor are not worth an axis.
const MIN_SIZE_RANGE: f64 = 8.0;

/// The distribution of completion times.
pub(crate) fn distribution(runs: &[Detail]) -> Option<Chart> {
    let x = Axis::new("Completion time", Unit::Nanos, Scale::Log);
    let y = Axis::linear("Share of flows", Unit::Share).between(0.0, 1.0);
    let mut chart = Chart::new("fct-cdf", "Distribution of completion times", x, y);
    for run in runs {
        let measured = run.flows.iter().filter(|flow| flow.is_measured());
        let sized = measured.filter(|flow| !run.setup.is_long(flow.id));
        let times = sized.clone().filter_map(|flow| flow.fct_ns).collect();
        let steps = steps(run, times, sized.count());
        chart.add(&run.label, run.pen, Mark::Line, steps);
    }
    chart.captioned("The share of the measured flows that took at most this long. Any that never completed keep it below 100%.")
}

/// The corners of the CDF of `times`, as shares of `all` flows. The `run`'s percentiles are always
/// included.
pub(super) fn steps(run: &Detail, mut times: Vec<f64>, all: usize) -> Vec<(f64, f64)> {
    times.sort_unstable_by(f64::total_cmp);
    let shown = [Percentile::P50, Percentile::P99]
        .iter()
        .chain(run.summary.percentiles());
    let ranks = Vec::from_iter(shown.map(|one| one.rank(times.len() as u64) as usize));
    let drawn = |&rank: &usize| {
        rank % times.len().div_ceil(STEPS) == 0
            || rank + TAIL >= times.len()
            || ranks.contains(&(rank + 1))
    };
    let corners = |rank: usize| [rank, rank + 1].map(|n| (times[rank], n as f64 / all as f64));
    (0..times.len()).filter(drawn).flat_map(corners).collect()
}

/// The completed flows of a run by size, smallest first, unless their sizes are much alike.
fn bins<'a>(run: &'a Detail) -> Vec<Vec<&'a FlowRow>> {
    let counts = |flow: &&FlowRow| flow.fct_ns.is_some() && flow.is_measured();
    let completed = || run.flows.iter().filter(counts);
    let least = completed().map(|flow| flow.bytes).fold(f64::MAX, f64::min);
    let range = completed().map(|flow| flow.bytes).fold(0.0, f64::max) / least;
    let mut by_size: BTreeMap<u32, Vec<&FlowRow>> = BTreeMap::new();
    for flow in completed().filter(|_| range >= MIN_SIZE_RANGE) {
        let bin = ((flow.bytes / least).log(range) * BINS).min(BINS - 1.0);
        by_size.entry(bin as u32).or_default().push(flow);
    }
    let mut bins: Vec<Vec<&FlowRow>> = Vec::new();
    for flows in by_size.into_values() {
        match bins.last_mut() {
            Some(sparse) if sparse.len() < MIN_BIN => sparse.extend(flows),
            _ => bins.push(flows),
        }
    }
    bins
}

/// A `statistic` of `figure` for each bin, at the bin's mean size.
fn by_size(
    run: &Detail,
    figure: fn(&FlowRow) -> Option<f64>,
    statistic: fn(Spread) -> f64,
) -> Vec<(f64, f64)> {
    let point = |bin: Vec<&FlowRow>| {
        let size = Spread::of(bin.iter().map(|flow| flow.bytes), &[])?.mean;
        Some((
            size,
            statistic(Spread::of(bin.into_iter().filter_map(figure), &[])?),
        ))
    };
    bins(run).into_iter().filter_map(point).collect()
}

fn size_axis() -> Axis {
    Axis::new("Flow size", Unit::Bytes, Scale::Log)
}

/// Mean and 99th-percentile slowdown by size.
pub(crate) fn slowdowns(runs: &[Detail]) -> [Option<Chart>; 2] {
    let chart = |name, label, statistic: fn(Spread) -> f64| {
        let y = Axis::new(label, Unit::Ratio, Scale::Log);
        let mut chart = Chart::new(name, format!("{label} by size"), size_axis(), y);
        for run in runs {
            let points = by_size(run, |flow| Some(flow.fct_ns? / flow.ideal_ns?), statistic);
            chart.add(&run.label, run.pen, Mark::Curve, points);
        }
        chart
    };
    let mean = chart("mean-by-size", "Mean slowdown", |spread| spread.mean);
    let tail = chart("p99-by-size", "p99 slowdown", |spread| spread.p99);
    [
        mean.captioned("Completion time over that on an idle network; 1 is ideal."),
        tail.captioned("Where a size has under 100 flows, this is the slowest of them."),
    ]
}

/// Completion time by size beside processor sharing, if all flows have a size and one receiver.
pub(crate) fn against_sharing(runs: &[Detail]) -> Option<Chart> {
    let first = runs.first()?;
    let (_, receiver) = *first.flow_ends.first()?;
    if !first.setup.long_flows.is_empty() || first.flow_ends.iter().any(|ends| ends.1 != receiver) {
        return None;
    }
    let y = Axis::new("Mean FCT", Unit::Nanos, Scale::Log);
    let mut chart = Chart::new("fct-by-size", "Completion time by size", size_axis(), y);
    for run in runs {
        chart.add(
            &run.label,
            run.pen,
            Mark::Curve,
            by_size(run, |flow| flow.fct_ns, |spread| spread.mean),
        );
    }
    if runs
        .iter()
        .all(|run| run.setup.traffic_hash == first.setup.traffic_hash)
    {
        let shared = by_size(first, |flow| flow.shared_ns, |spread| spread.mean);
        chart.add("processor sharing", Pen::REFERENCE, Mark::Line, shared);
    }
    chart.captioned("Processor sharing divides the receiver's link equally among the same flows, at every instant.")
}
