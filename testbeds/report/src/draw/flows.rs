//! Charts of the individual flows of one run.

use std::collections::BTreeMap;

use weir_results::Unit;
use weir_results::internal::counted;

use super::{Detail, Fate, FlowRow, FlowSample, MAX_ROWS, shading};
use crate::plot::{Axis, Chart, Mark, Pen, Point, Row, SLICES, Shape, gather, thin};

const MAX_LANES: usize = 6;
const MAX_STACKED: usize = 10;
/// A flow that lasts less than this share of a chart's time is too brief to show there.
const BRIEF: f64 = 0.05;
/// Goodput is averaged over about this many intervals.
const INTERVALS: f64 = 100.0;

/// Traces, by the id of the first flow of each lane. The answers of an incast take turns on one
/// connection, so they share a lane.
type Lanes<'a> = BTreeMap<usize, Vec<&'a [FlowSample]>>;

/// The lanes that have the most to show.
fn lanes<'a>(run: &'a Detail) -> Lanes<'a> {
    let mut lanes = Lanes::new();
    for (&id, samples) in &run.traces {
        let mut incasts = run.setup.incasts.iter();
        let incast = incasts.find(|(flows, _)| flows.contains(&id));
        let first = incast.map_or(id, |(flows, senders)| {
            flows.start + (id - flows.start) % senders
        });
        lanes.entry(first).or_default().push(samples);
    }
    let mut lanes: Vec<_> = lanes.into_iter().collect();
    let length = |flows: &[&[FlowSample]]| flows.iter().copied().map(duration).sum::<f64>();
    lanes.sort_by(|a, b| length(&b.1).total_cmp(&length(&a.1)));
    let longest = lanes.first().map_or(0.0, |lane| length(&lane.1));
    lanes.retain(|lane| length(&lane.1) >= BRIEF * longest);
    // Evenly spaced, so that the shorter flows are not all left out.
    let (all, shown) = (lanes.len(), lanes.len().min(MAX_LANES));
    let places = (0..shown).map(|n| n * (all - 1) / (shown - 1).max(1));
    places
        .map(|place| std::mem::take(&mut lanes[place]))
        .collect()
}

fn duration(trace: &[FlowSample]) -> f64 {
    trace[trace.len() - 1].time_ns - trace[0].time_ns
}

/// The window or rate of a few senders, each in a lane with its timeouts, losses and marks.
pub(crate) fn windows(run: &Detail) -> Option<Chart> {
    let lanes = lanes(run);
    let which = match run.traces.len() > lanes.len() {
        true => format!(
            " Some of the {} with a series, in order of id.",
            counted(run.traces.len(), "flow")
        ),
        false => String::new(),
    };
    levels(run, &lanes, SLICES / lanes.len().clamp(1, 4), &which)
}

/// The same of one flow that has a series, thinned to so many `slices`.
pub(crate) fn window(run: &Detail, flow: usize, slices: usize) -> Option<Chart> {
    let lanes = Lanes::from([(flow, vec![&run.traces[&flow][..]])]);
    levels(run, &lanes, slices, "")
}

/// What is drawn of a sender over time.
struct Level {
    what: &'static str,
    unit: Unit,
    caption: &'static str,
    level: fn(&FlowSample) -> Option<f64>,
}

impl Level {
    /// What limits the senders of `samples`. One that sends only on credit has a rate of zero.
    fn of<'a>(samples: impl Iterator<Item = &'a FlowSample>) -> Self {
        let caption = "What the congestion control allowed.";
        match samples
            .filter_map(|sample| sample.rate_bps)
            .reduce(f64::max)
        {
            None => Self {
                what: "Window",
                unit: Unit::Bytes,
                caption,
                level: |sample| sample.window_bytes,
            },
            Some(0.0) => Self {
                what: "Progress",
                unit: Unit::Bytes,
                caption: "The bytes acknowledged, as these senders had no rate of their own.",
                level: |sample| Some(sample.acked_bytes),
            },
            Some(_) => Self {
                what: "Rate",
                unit: Unit::Bps,
                caption,
                level: |sample| sample.rate_bps,
            },
        }
    }
}

fn levels(run: &Detail, lanes: &Lanes, slices: usize, note: &str) -> Option<Chart> {
    let samples = || lanes.values().flatten().copied().flatten();
    let Level {
        what,
        unit,
        caption,
        level,
    } = Level::of(samples());
    let times = || samples().map(|sample| sample.time_ns);
    let x = Axis::time(times().reduce(f64::min)?, times().reduce(f64::max)?);
    let mut chart = run.chart(
        "windows",
        format!("{what} of each sender"),
        x,
        Axis::linear(what, unit),
    );
    for (first, flows) in lanes {
        let route = run.route(*first);
        match (lanes.len(), flows.len()) {
            (1, _) => chart.title = format!("{what} of flow {first}, {route}"),
            (_, 1) => chart.lanes.push(format!("{first} {route}")),
            _ => chart.lanes.push(route),
        }
        let (transport, pen) = run.transport(*first);
        let level = |sample: &FlowSample| Some((sample.time_ns, level(sample)?));
        for flow in flows {
            chart.add(
                &transport,
                pen,
                Mark::Area,
                thin(flow.iter().filter_map(level), slices),
            );
        }
        let events = |total: fn(&FlowSample) -> u32| {
            let steps = flows.iter().flat_map(|flow| flow.array_windows());
            gather(
                steps.map(|[a, b]| (b.time_ns, total(b).saturating_sub(total(a)).into())),
                slices,
            )
        };
        chart.add(
            "marks",
            Pen::grey(Shape::Tick),
            Mark::Below,
            events(|s| s.ecn_echoes),
        );
        chart.add(
            "resent",
            Pen::ink(Shape::Cross),
            Mark::Below,
            events(|s| s.retransmits),
        );
        chart.add(
            "timeouts",
            Pen::ink(Shape::Down),
            Mark::Above,
            events(|s| s.timeouts),
        );
    }
    chart.captioned(format!("{caption}{note}"))
}

/// Intervals that cover a run's traffic. They are equal before, in and after the measured time.
fn intervals(run: &Detail) -> Vec<(f64, f64)> {
    let (from, until) = run.summary.measured_time();
    let edges = [
        run.begin,
        from.max(run.begin),
        until.max(run.begin),
        run.end(),
    ];
    let parts = edges.array_windows().flat_map(|&[start, end]| {
        let count = (INTERVALS * (end - start) / (run.end() - run.begin))
            .ceil()
            .min(INTERVALS);
        let edge = move |n: u32| start + (end - start) * f64::from(n) / count;
        (0..count as u32).map(move |n| (edge(n), edge(n + 1)))
    });
    parts.collect()
}

/// How a few flows divided the goodput among them.
pub(crate) fn shares(run: &Detail) -> Option<Chart> {
    let lasting = |trace: &&Vec<FlowSample>| duration(trace) >= BRIEF * (run.end() - run.begin);
    if run.traces.len() > MAX_STACKED || run.traces.values().filter(lasting).count() < 2 {
        return None;
    }
    let y = Axis::linear("Goodput", Unit::Bps);
    let mut chart = run.chart(
        "goodput",
        "Goodput of each flow, stacked",
        run.time_axis(),
        y,
    );
    chart.measured = run.measured();
    let intervals = intervals(run);
    let mut floor = vec![0.0; intervals.len()];
    for (place, (&id, samples)) in run.traces.iter().enumerate() {
        let band = intervals
            .iter()
            .zip(&mut floor)
            .map(|(&(from, to), floor)| {
                let y = (arrived_by(samples, to) - arrived_by(samples, from)) * 8e9 / (to - from);
                *floor += y;
                let span = Some((*floor - y, *floor));
                let x = f64::midpoint(from, to);
                Point { x, y, span }
            });
        let name = match run.summary.schemes() {
            [_] => format!("{id} {}", run.route(id)),
            _ => format!("{id} {}, {}", run.route(id), run.transport(id).0),
        };
        chart.add(&name, Pen::for_area(place), Mark::Band, band);
    }
    let which = match run.traces.len() < run.flows.len() {
        true => "Only the flows with a series, the first at the bottom",
        false => "The first flow is at the bottom",
    };
    let shading = shading(&chart);
    chart.captioned(format!(
        "{which}. Bands of equal thickness are fair shares.{shading}"
    ))
}

/// The payload that had arrived by `time`, interpolated between samples. Results of the first
/// release know only what was acknowledged.
fn arrived_by(samples: &[FlowSample], time: f64) -> f64 {
    let bytes = |sample: &FlowSample| sample.arrived_bytes.unwrap_or(sample.acked_bytes);
    let (before, after) =
        samples.split_at(samples.partition_point(|sample| sample.time_ns <= time));
    match (before.last(), after.first()) {
        (Some(a), Some(b)) => {
            let share = (time - a.time_ns) / (b.time_ns - a.time_ns);
            bytes(a) + share * (bytes(b) - bytes(a))
        }
        (last, _) => last.map_or(0.0, bytes),
    }
}

/// The first flows from start to end, with their deadlines.
pub(crate) fn timeline(run: &Detail) -> Option<Chart> {
    (0..run.flows.len()).find(|&id| !run.setup.is_long(id))?;
    let lives = run
        .flows
        .iter()
        .filter_map(|flow| Some((flow, flow.life()?)));
    let mut rows: Vec<(&FlowRow, (f64, f64))> = lives.collect();
    let all = rows.len();
    rows.sort_by(|a, b| a.1.0.total_cmp(&b.1.0));
    rows.truncate(MAX_ROWS);
    let (first, last) = (
        rows.first()?.1.0,
        rows.iter().map(|row| row.1.1).fold(0.0, f64::max),
    );
    let due = |flow: &FlowRow| Some(flow.start_ns? + flow.deadline_ns?);
    let last_due = rows
        .iter()
        .filter_map(|row| due(row.0))
        .fold(last, f64::max);
    let x = Axis::time(
        first,
        first + 1.02 * (last_due - first).min(2.0 * (last - first)),
    );
    let names = rows.iter().map(|(flow, _)| Row {
        id: Some(flow.id),
        name: format!("{} {}", flow.id, run.route(flow.id)),
    });
    let y = Axis::linear("Flow", Unit::Count);
    let mut chart = (run.chart("timeline", "Timeline of flows", x, y)).with_rows(names);

    let numbered = || (1..).map(f64::from).zip(&rows);
    let kind = |flow: &FlowRow| match flow.status {
        Fate::Completed if flow.timeouts > 0 => "had a timeout",
        Fate::Unfinished if run.setup.is_long(flow.id) => "endless",
        fate => fate.word(),
    };
    let timeouts = rows.iter().any(|row| kind(row.0) == "had a timeout");
    let (pen, grey) = (run.pen, Pen::grey(Shape::Tick));
    for (name, pen) in [
        ("completed", pen.faded(if timeouts { 0.4 } else { 0.7 })),
        ("had a timeout", pen),
        ("endless", grey.faded(0.3)),
        ("unfinished", grey.faded(0.6)),
        ("given up", grey),
    ] {
        let bars = numbered().filter(|(_, row)| kind(row.0) == name);
        let bars = bars.map(|(y, &(_, life))| Point {
            x: life.0,
            y,
            span: Some(life),
        });
        chart.add(name, pen, Mark::Stretch, bars);
    }
    for (name, shape, met) in [
        ("deadline met", Shape::Diamond, true),
        ("missed", Shape::Cross, false),
    ] {
        let on_time = |flow: &FlowRow| flow.fct_ns.is_some() && flow.fct_ns <= flow.deadline_ns;
        let flows = numbered().filter(|(_, row)| on_time(row.0) == met);
        chart.add(
            name,
            Pen::ink(shape),
            Mark::Symbol,
            flows.filter_map(|(y, row)| Some((due(row.0)?, y))),
        );
    }
    chart.captioned(match all > rows.len() {
        true => format!(
            "The first {MAX_ROWS} of {}, each from its start to its end. The table below has the slowest.",
            counted(all, "flow")
        ),
        false => "Each flow by id and hosts, from its start to its end.".to_owned(),
    })
}
