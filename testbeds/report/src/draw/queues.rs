//! Charts of the most congested port, and of the delay that it causes.

use weir_results::Unit;
use weir_results::internal::grouped;
use weir_scenario::Percentile;

use super::{Detail, Limits, PortSample, names, shading, time_axis};
use crate::plot::{Axis, Chart, Mark, Pen, Shape, gather, thin};

impl Detail<'_> {
    /// The series of the most congested port, from the first start on.
    fn bottleneck(&self) -> &[PortSample] {
        let port = self.busiest_ports().first().copied();
        let samples = port.map_or(&[][..], |port| &self.ports[&port]);
        &samples[samples.partition_point(|sample| sample.time_ns < self.begin)..]
    }

    /// The mean length of that queue in each measured interval, with the interval's length.
    fn interval_means(&self) -> Vec<(f64, f64)> {
        let (from, _) = self.summary.measured_time();
        let intervals = self.bottleneck().array_windows();
        let warm = intervals.filter(|[before, _]| before.time_ns >= from);
        let lengths = warm.map(|[before, now]| (now.queue_mean_pkts, now.time_ns - before.time_ns));
        let mut lengths: Vec<(f64, f64)> = lengths.collect();
        lengths.sort_by(|a, b| a.0.total_cmp(&b.0));
        lengths
    }
}

/// The buffer and K of the runs' bottlenecks, each if the runs that have one agree on it.
fn rules(runs: &[Detail]) -> Vec<(String, f64)> {
    let limits = runs
        .iter()
        .filter_map(|run| Some(run.limits(*run.busiest_ports().first()?)));
    let buffer = |limits: Limits| {
        let unit = if limits.in_bytes { " full frames" } else { "" };
        let name = format!("buffer {}{unit}", grouped(limits.buffer as u64));
        (name, limits.buffer)
    };
    let k = |limits: Limits| limits.k.map(|k| (format!("K = {}", grouped(k as u64)), k));
    let agreed = |mut rules: Vec<(String, f64)>| {
        rules.dedup();
        rules.pop().filter(|_| rules.is_empty())
    };
    let rules = [
        limits.clone().map(buffer).collect(),
        limits.filter_map(k).collect(),
    ];
    rules.into_iter().filter_map(agreed).collect()
}

fn over_time(
    samples: &[PortSample],
    figure: fn(&PortSample) -> u32,
) -> impl Iterator<Item = (f64, f64)> {
    samples
        .iter()
        .map(move |sample| (sample.time_ns, figure(sample).into()))
}

fn longest(runs: &[Detail]) -> Axis {
    let begin = runs.iter().map(|run| run.begin).reduce(f64::min);
    let end = runs.iter().map(Detail::end).fold(0.0, f64::max);
    time_axis(begin.unwrap_or(0.0), end)
}

/// The measured time of the runs, if they agree on it.
fn common_measured(runs: &[Detail]) -> Option<(f64, f64)> {
    let first = runs.first()?.measured();
    first.filter(|_| runs.iter().all(|run| run.measured() == first))
}

/// The queue of one run, with its marks and drops.
pub(crate) fn queue(run: &Detail) -> Option<Chart> {
    let port = *run.busiest_ports().first()?;
    let (samples, name) = (run.bottleneck(), run.setup.port_name(port));
    let y = Axis::linear("Queue", Unit::Packets);
    let mut chart = Chart::new("queue", format!("Queue at {name}"), run.time_axis(), y);
    chart.measured = run.measured();
    chart.rules = rules(std::slice::from_ref(run));
    let peaks = chart.apart(over_time(samples, |sample| sample.queue_max_pkts), thin);
    let transports = run.summary.schemes();
    chart.add(
        &names::transports(transports),
        Pen::of(transports),
        Mark::Area,
        peaks,
    );
    let marks = chart.apart(over_time(samples, |sample| sample.marks), gather);
    chart.add("marks", Pen::grey(Shape::Tick), Mark::Below, marks);
    let drops = chart.apart(over_time(samples, |sample| sample.drops), gather);
    chart.add("drops", Pen::ink(Shape::Cross), Mark::Above, drops);
    let caption = match run.limits(port).in_bytes {
        true => {
            "The peaks of the most congested port. Its buffer counts bytes, so more small packets fit."
        }
        false => {
            "The port that dropped or queued the most. Each point is the peak of its interval."
        }
    };
    let among = match run.setup.chosen_port_series {
        true => " Only the ports of measure.port_series were compared.",
        false => "",
    };
    let caption = format!("{caption}{among}{}", shading(&chart));
    chart.captioned(caption)
}

/// The queues of several runs.
pub(crate) fn queues(runs: &[Detail]) -> Option<Chart> {
    let y = Axis::linear("Queue", Unit::Packets);
    let mut chart = Chart::new("queues", "Queue at the bottleneck", longest(runs), y);
    (chart.rules, chart.measured) = (rules(runs), common_measured(runs));
    for run in runs {
        let peaks = over_time(run.bottleneck(), |sample| sample.queue_max_pkts);
        chart.add(&run.label, run.pen, Mark::Line, chart.apart(peaks, thin));
    }
    let shading = shading(&chart);
    chart.captioned(format!(
        "In each run, the port that dropped or queued the most.{shading}"
    ))
}

/// The most steps of a distribution that are all drawn.
const MAX_STEPS: usize = 1_000;

/// The corners of the CDF of ascending, weighted values. If there are too many, it keeps an even
/// sample, the last, and those at the `run`'s percentiles.
fn staircase(run: &Detail, weights: &[(f64, f64)]) -> Vec<(f64, f64)> {
    let total: f64 = weights.iter().map(|step| step.1).sum();
    let shown = [Percentile::P50, Percentile::P99]
        .iter()
        .chain(run.summary.percentiles());
    let levels = Vec::from_iter(shown.map(|&percentile| f64::from(percentile) / 100.0));
    let (mut corners, mut so_far) = (Vec::new(), 0.0);
    for (place, &(value, weight)) in weights.iter().enumerate() {
        let (below, above) = (so_far / total, (so_far + weight) / total);
        so_far += weight;
        if place % weights.len().div_ceil(MAX_STEPS) == 0
            || place + 1 == weights.len()
            || levels.iter().any(|level| (below..=above).contains(level))
        {
            corners.extend([(value, below), (value, above)]);
        }
    }
    corners
}

/// For how much of the time the queue was how long.
pub(crate) fn distribution(runs: &[Detail]) -> Option<Chart> {
    let (x, y) = (
        Axis::linear("Queue", Unit::Packets),
        Axis::linear("Share of the time", Unit::Share).between(0.0, 1.0),
    );
    let mut chart = Chart::new("queue-cdf", "Distribution of the queue", x, y);
    let mut caption = String::from(
        "How much of the measured time the queue of the most congested port was at most this long.",
    );
    let mut is_exact = true;
    for run in runs {
        let means = match (&run.queue_lengths[..], &run.summary.long_flows) {
            ([], Some(_)) => run.interval_means(),
            _ => Vec::new(),
        };
        is_exact &= means.is_empty();
        let lengths = [&run.queue_lengths[..], &means].concat();
        chart.add(&run.label, run.pen, Mark::Line, staircase(run, &lengths));
    }
    if !is_exact {
        caption +=
            " Results without queue-lengths.csv give the means of intervals, which hide the peaks.";
    }
    chart.captioned(caption).filter(Chart::leaves_zero)
}

/// How many packets waited how long in it.
pub(crate) fn delays(runs: &[Detail]) -> Option<Chart> {
    let (x, y) = (
        Axis::linear("Queueing delay", Unit::Nanos),
        Axis::linear("Share of packets", Unit::Share).between(0.0, 1.0),
    );
    let mut chart = Chart::new("delay-cdf", "Distribution of queueing delay", x, y);
    for run in runs {
        let corners = staircase(run, &run.queue_delays);
        chart.add(&run.label, run.pen, Mark::Line, corners);
    }
    let caption = "The share of packets that waited at most this long at the most congested port.";
    chart.captioned(caption).filter(Chart::leaves_zero)
}

/// The round-trip time of each run's first long flow.
pub(crate) fn round_trips(runs: &[Detail]) -> Option<Chart> {
    let y = Axis::linear("Smoothed RTT", Unit::Nanos);
    let mut chart = Chart::new("rtt", "Round-trip time", longest(runs), y);
    for run in runs {
        let long = run.traces.iter().find(|(id, _)| run.setup.is_long(**id));
        let samples = long.into_iter().flat_map(|(_, samples)| samples);
        let rtts = samples.filter_map(|sample| Some((sample.time_ns, sample.rtt_ns?)));
        chart.add(&run.label, run.pen, Mark::Line, thin(rtts));
    }
    chart.captioned("As the first long flow measured it: the path's own delay, plus the queue.")
}
