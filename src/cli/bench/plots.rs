//! The results by frame size, with a series for each policy.

use weir_pktgen::{Limit, Measurement};
use weir_report::plot::{Axis, Chart, Mark, Pen, Scale, Unit};

/// The links, in Gb/s, with which each rate is compared.
pub(super) const ETHERNETS: [u64; 3] = [10, 25, 100];

pub(super) fn of(rows: &[Measurement]) -> Vec<Chart> {
    let is_a_floor = |row: &&Measurement| matches!(row.limit, Limit::Generator | Limit::Receiver);
    let floors = rows.iter().filter(is_a_floor);
    let floors: Vec<_> = floors
        .map(|r| format!("{} {}", r.policy, r.sizes))
        .collect();
    let caveat = match floors.join(", ") {
        none if none.is_empty() => none,
        some => format!(" The generator was the limit for {some}; the switch may carry more."),
    };
    let rate = |row: &Measurement| Some(row.rate()?.pps);
    let frames = by_size(rows, "frame-rate", "Frame rate", Unit::Pps, rate);
    let rate = |row: &Measurement| Some(row.rate()?.l1_bps());
    let mut bits = by_size(rows, "bit-rate", "Rate on the wire", Unit::Bps, rate);
    let fastest = rows.iter().filter_map(rate).fold(0.0, f64::max);
    for gbps in ETHERNETS {
        if gbps as f64 * 1e9 < 2.5 * fastest {
            bits.rule(format!("{gbps} GbE"), gbps as f64 * 1e9);
        }
    }
    let p99 = |row: &Measurement| Some(row.passed.as_ref()?.1.latency(0.99)?.as_nanos() as f64);
    let latency = by_size(rows, "latency", "Latency, p99", Unit::Nanos, p99);
    let charts = [
        frames.captioned(format!("The fastest trial that passed.{caveat}")),
        bits.captioned("The same, counting preamble and gap."),
        latency.captioned("From the generator and back, at half that rate."),
    ];
    charts.into_iter().flatten().collect()
}

fn by_size(
    rows: &[Measurement],
    name: &str,
    title: &str,
    unit: Unit,
    figure: impl Fn(&Measurement) -> Option<f64>,
) -> Chart {
    // Every policy has the same sizes in the same order; only the last may have been cut short.
    let policies: Vec<_> = rows.chunk_by(|a, b| a.policy == b.policy).collect();
    let longest = policies.iter().max_by_key(|rows| rows.len());
    let sizes = longest.into_iter().copied().flatten();
    let sizes = Scale::Named(sizes.map(|row| row.sizes.to_string()).collect());
    let x = Axis::new("Frame size asked for (B)", Unit::Count, sizes);
    let mut chart = Chart::new(name, title, x, Axis::linear(title, unit));
    for (index, rows) in policies.into_iter().enumerate() {
        let point = |(row, x)| Some((f64::from(x), figure(row)?));
        let points = rows.iter().zip(0..).filter_map(point);
        chart.add(rows[0].policy.name(), Pen::nth(index), Mark::Bar, points);
    }
    chart
}
