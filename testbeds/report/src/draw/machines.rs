//! What the machines of a run did over time. Its size is bounded, however many attempts there are.

use std::collections::BTreeSet;
use std::ops::Range;

use weir_results::Unit;
use weir_results::internal::counted;

use super::Detail;
use super::grid::{COLUMNS, Columns};
use super::rows::AttemptRow;
use crate::plot::{Axis, Chart, Mark, Pen, Point, Shape};

/// Up to so many attempts, on up to so many lines, each is drawn by itself.
const MAX_ATTEMPTS: usize = 1_000;
const MAX_LINES: usize = 100;
/// Jobs take this many colours in turn.
const COLOURS: usize = 6;
/// Beyond that, the timeline is a grid of at most so many rows.
const ROWS: usize = 50;

/// The timeline of the machines.
pub(crate) fn timeline(run: &Detail) -> Option<Chart> {
    let ids = run.attempts.iter().map(|attempt| attempt.machine);
    let machines = ids.clone().min()?..ids.max()? + 1;
    let y = Axis::linear("Host", Unit::Count);
    let y = y.between(machines.end as f64 - 0.5, machines.start as f64 - 0.5);
    let chart = run.chart("machines", "Timeline of machines", run.time_axis(), y);
    let lines = (run.attempts.len() <= MAX_ATTEMPTS).then(|| lines(&run.attempts));
    match lines.filter(|lines| depth(lines) * machines.len() <= MAX_LINES) {
        Some(lines) => each_attempt(chart, &lines),
        None => grid(chart, run, machines),
    }
}

/// Each attempt with the first line of its machine that is free at its start.
fn lines(attempts: &[AttemptRow]) -> Vec<(&AttemptRow, usize)> {
    let mut attempts = Vec::from_iter(attempts);
    attempts.sort_by(|a, b| (a.machine.cmp(&b.machine)).then(a.start_ns.total_cmp(&b.start_ns)));
    let mut placed = Vec::new();
    for of_machine in attempts.chunk_by(|a, b| a.machine == b.machine) {
        let mut free_from: Vec<f64> = Vec::new();
        for &attempt in of_machine {
            let free = free_from.iter().position(|&time| time <= attempt.start_ns);
            let line = free.unwrap_or(free_from.len());
            free_from.resize(free_from.len().max(line + 1), 0.0);
            free_from[line] = attempt.end_ns;
            placed.push((attempt, line));
        }
    }
    placed
}

/// The most lines of any machine.
fn depth(lines: &[(&AttemptRow, usize)]) -> usize {
    lines.iter().map(|(_, line)| line + 1).max().unwrap_or(1)
}

fn each_attempt(mut chart: Chart, lines: &[(&AttemptRow, usize)]) -> Option<Chart> {
    // A machine's lines take most of its row, and leave a gap to the next.
    let step = 0.85 / depth(lines) as f64;
    chart.stretch_height = 0.85 * step;
    let (mut computing, mut reading) = (vec![vec![]; COLOURS], vec![vec![]; COLOURS]);
    let mut wasted = Vec::new();
    for &(attempt, line) in lines {
        let y = attempt.machine as f64 - 0.425 + step * (line as f64 + 0.5);
        let (start, end, colour) = (attempt.start_ns, attempt.end_ns, attempt.job % COLOURS);
        let read = attempt.read_ns.unwrap_or(end);
        if attempt.is_wasted {
            wasted.push(Point::stretch(start, end, y));
        } else {
            reading[colour].extend((start < read).then(|| Point::stretch(start, read, y)));
            computing[colour].push(Point::stretch(read, end, y));
        }
    }
    for (colour, (computing, reading)) in computing.into_iter().zip(reading).enumerate() {
        let jobs = lines.iter().map(|(attempt, _)| attempt.job);
        let jobs = BTreeSet::from_iter(jobs.filter(|job| job % COLOURS == colour));
        let name = match Vec::from_iter(jobs)[..] {
            [] => continue,
            [job] => format!("job {job}"),
            [first, second] => format!("jobs {first}, {second}"),
            [first, second, ..] => format!("jobs {first}, {second}…"),
        };
        chart.add(&name, Pen::nth(colour), Mark::Stretch, computing);
        chart.add(&name, Pen::nth(colour).faded(0.35), Mark::Stretch, reading);
    }
    chart.add("wasted", Pen::ink(Shape::Cross), Mark::Stretch, wasted);
    chart.captioned(
        "Each attempt at a task, pale while it reads its input. A wasted one was beaten, was \
         killed or failed.",
    )
}

fn grid(mut chart: Chart, run: &Detail, machines: Range<usize>) -> Option<Chart> {
    let (columns, group) = (Columns::of(run), machines.len().div_ceil(ROWS));
    let mut rows = vec![[0.0; COLUMNS]; machines.len().div_ceil(group)];
    for attempt in &run.attempts {
        let row = &mut rows[(attempt.machine - machines.start) / group];
        columns.add(row, [attempt.start_ns, attempt.end_ns], 1.0);
    }
    let members = |row: usize| group.min(machines.len() - row * group) as f64;
    for (row, counts) in rows.iter_mut().enumerate() {
        counts.iter_mut().for_each(|count| *count /= members(row));
    }
    let most = rows.iter().flatten().copied().fold(0.0, f64::max);
    let middle = |row: usize| (machines.start + row * group) as f64 + (members(row) - 1.0) / 2.0;
    chart.stretch_height = group as f64;
    let rows = (0..).map(middle).zip(rows);
    columns.shade(&mut chart, rows, ("running", most, Unit::Ratio), run.pen);
    chart.captioned(format!(
        "The mean number of attempts that ran on a machine. A row is {}.",
        counted(group, "machine")
    ))
}

/// The attempts that ran in the whole cluster, and those of them that were wasted.
pub(crate) fn occupancy(run: &Detail) -> Option<Chart> {
    let y = Axis::linear("Attempts running", Unit::Count);
    let mut chart = run.chart("attempts", "Work in the cluster", run.time_axis(), y);
    let columns = Columns::of(run);
    for (name, pen) in [("all", run.pen), ("wasted", Pen::ink(Shape::Cross))] {
        let (mut counts, all) = ([0.0; COLUMNS], run.attempts.iter());
        for attempt in all.filter(|attempt| name == "all" || attempt.is_wasted) {
            columns.add(&mut counts, [attempt.start_ns, attempt.end_ns], 1.0);
        }
        let step = |(column, count)| [column, column + 1].map(|n| (columns.start_of(n), count));
        if counts.iter().any(|&count| count > 0.0) {
            let steps = counts.into_iter().enumerate().flat_map(step);
            chart.add(name, pen, Mark::Area, steps);
        }
    }
    chart.captioned("The attempts at tasks that held resources, on all machines together.")
}
