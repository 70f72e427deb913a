//! Tables that a reader can sort: of a comparison's cells, and of a run's ports and stragglers.

use maud::{Markup, html};
use weir_results::Unit::{self, Bytes, Count, Nanos, Packets, Ratio, Share};
use weir_results::internal::{counted, number};
use weir_results::summary::PortSummary;
use weir_results::{Cell, Comparison, Limit};

use super::{parts, terms};
use crate::draw::{Detail, FlowRow, greatest, names, unguarded};
use crate::looks::Looks;

/// A comparison with more cells than this starts folded.
const MAX_OPEN_CELLS: usize = 8;
/// The most cells or ports. The rest are only in the files.
const MAX_ROWS: usize = 500;
/// A table of the slowest has this many by time, and as many by slowdown.
const SLOWEST: usize = 50;

/// A field for each row, under a heading.
struct Column {
    heading: String,
    is_text: bool,
    /// Each with the number that it sorts by.
    fields: Vec<(Markup, Option<f64>)>,
}

/// A table that is being filled, a column at a time.
struct Table<'a, T> {
    rows: Vec<&'a T>,
    columns: Vec<Column>,
}

/// What a row shows in the charts when it is chosen.
#[derive(Default)]
struct Focus {
    port: Option<String>,
    flow: Option<usize>,
    time: Option<(f64, f64)>,
}

impl<'a, T> Table<'a, T> {
    fn of(rows: Vec<&'a T>) -> Self {
        let columns = Vec::new();
        Self { rows, columns }
    }

    fn column(
        mut self,
        heading: &str,
        is_text: bool,
        field: impl Fn(&T) -> (Markup, Option<f64>),
    ) -> Self {
        self.columns.push(Column {
            heading: heading.to_owned(),
            is_text,
            fields: self.rows.iter().map(|row| field(row)).collect(),
        });
        self
    }

    fn text(self, heading: &str, text: impl Fn(&T) -> String) -> Self {
        self.column(heading, true, |row| (html! { (text(row)) }, None))
    }

    /// A name that leads to its row's place in the charts.
    fn link(self, heading: &str, link: impl Fn(&T) -> (String, Focus)) -> Self {
        self.column(heading, true, |row| {
            let (name, Focus { port, flow, time }) = link(row);
            let (from, until) = time.unzip();
            let button = html! {
                button.link type="button" data-port=[port] data-flow=[flow]
                    data-from=[from] data-until=[until] { (name) }
            };
            (button, None)
        })
    }

    /// A column of figures, unless no row has one.
    fn figure(self, heading: &str, unit: Unit, figure: impl Fn(&T) -> Option<f64>) -> Self {
        if self.rows.iter().all(|row| figure(row).is_none()) {
            return self;
        }
        self.column(heading, false, |row| {
            let shown = figure(row).map_or("-".to_owned(), |value| unit.show(value));
            (html! { (parts::spaced(&shown)) }, figure(row))
        })
    }

    /// The table, whose first `keys` columns stay in view as the others scroll.
    fn markup(&self, name: &str, keys: usize) -> Markup {
        html! {
            div.scroll { table data-name=(name) data-keys=(keys) {
                thead { tr {
                    @for column in &self.columns {
                        th.name[column.is_text] { button type="button" { (column.heading) } }
                    }
                } }
                tbody { @for row in 0..self.rows.len() { tr {
                    @for column in &self.columns {
                        @let (field, value) = &column.fields[row];
                        td.name[column.is_text] data-value=[value.map(|v| number(Some(v)))] { (field) }
                    }
                } } }
            } }
        }
    }
}

/// The figures of a comparison's cells. It is open if it is `prominent` and short.
pub(super) fn cells(comparison: &Comparison, looks: &Looks, prominent: bool) -> Markup {
    let (cells, keys) = (comparison.cells(), comparison.keys());
    let mut table = Table::<Cell>::of(cells.iter().take(MAX_ROWS).collect());
    for (place, key) in keys.iter().enumerate() {
        table = table.text(names::key(key), |cell| {
            names::value(looks, &cell.values[place])
        });
    }
    for metric in comparison.metrics() {
        table = table.column(metric.label(), false, |cell| {
            let (mean, margin) = cell.show(metric);
            let field = html! {
                (parts::spaced(&mean))
                @if let Some(margin) = margin { " " small { (parts::spaced(&margin)) } }
            };
            (field, cell.estimate(metric).map(|estimate| estimate.mean))
        });
    }
    let table = html! {
        (table.markup("cells", keys.len()))
        @if cells.len() > MAX_ROWS {
            p.note { "These are the first " (MAX_ROWS) "; " code { "cells.csv" } " has all." }
        }
    };
    match prominent && cells.len() <= MAX_OPEN_CELLS {
        true => table,
        false => parts::folded(&format!("The figures: {}", comparison.shape()), table),
    }
}

/// What a search found.
pub(super) fn limits(comparison: &Comparison, looks: &Looks) -> Option<Markup> {
    let (condition, limits) = (comparison.condition()?, comparison.limits());
    let (searched, others) = comparison.keys().split_last()?;
    let mut table = Table::<Limit>::of(limits.iter().take(MAX_ROWS).collect());
    for (place, key) in others.iter().enumerate() {
        table = table.text(names::key(key), |row| {
            names::value(looks, &row.values[place])
        });
    }
    table = table.text(names::key(searched), |limit| {
        limit.in_words(|value| names::value(looks, value))
    });
    let metric = condition.metric();
    let mean = |cell: Option<&Cell>| condition.figure_of(cell?);
    let table = table
        .figure(metric.label(), metric.unit(), |limit| mean(limit.largest))
        .figure("At the next value", metric.unit(), |limit| mean(limit.next));
    Some(html! {
        (parts::subheading("The last value that meets the condition", &condition.in_words()))
        (table.markup("limits", others.len()))
        @if limits.len() > MAX_ROWS {
            p.note { "These are the first " (MAX_ROWS) "; " code { "search.csv" } " has all." }
        }
    })
}

pub(super) fn of_run(run: &Detail) -> Markup {
    let tables = [ports(run), flows(run), coflows(run), jobs(run)];
    html! { @for table in tables.into_iter().flatten() { (table) } }
}

/// A folded table of some of `all` things, unless it is empty.
fn folded<T>(
    table: Table<T>,
    (noun, all): (&str, usize),
    order: &str,
    notes: &[&str],
) -> Option<Markup> {
    let title = match table.rows.len() {
        0 => return None,
        shown if shown < all => format!("{shown} of {}, {order}", counted(all, noun)),
        _ => format!("{}, {order}", counted(all, noun)),
    };
    let contents = html! {
        (table.markup(&format!("{noun}s"), 1))
        p.note { (notes.join(" ")) " A heading sorts, and a name leads to its charts." }
    };
    Some(parts::folded(&title, contents))
}

fn ports(run: &Detail) -> Option<Markup> {
    let mut ports = run.summary.most_congested();
    ports.retain(|port| port.tx_packets + port.drops > 0);
    let all = ports.len();
    ports.truncate(MAX_ROWS);
    let pauses = |port: &PortSummary| {
        port.pauses
            .iter()
            .map(|c| c.count as f64)
            .reduce(|a, b| a + b)
    };
    let table = Table::of(ports)
        .link("Port", |row| {
            let port = Some(row.name.clone());
            (
                row.name.clone(),
                Focus {
                    port,
                    ..Focus::default()
                },
            )
        })
        .figure("Busy", Share, |port| Some(port.utilization))
        .figure("Mean queue", Packets, |port| Some(port.queue_mean_pkts))
        .figure("p99 queue", Packets, |port| {
            Some(port.queue_p99_pkts.into())
        })
        .figure("Longest", Packets, |port| Some(port.queue_max_pkts.into()))
        .figure("p99 delay", Nanos, |port| Some(port.queue_delay_ns?.p99))
        .figure("Drops", Count, |port| Some(port.drops as f64))
        .figure("Marks", Count, |port| Some(port.marks as f64))
        .figure("Trims", Count, |port| Some(port.trimmed? as f64))
        .figure("Pauses sent", Count, pauses)
        .figure("Sent", Bytes, |port| Some(port.tx_bytes as f64));
    let note = "The switch ports that carried anything in the measured time; s0:h1 sends to h1.";
    folded(
        table,
        ("port", all),
        "the most congested first",
        &[note, terms::P99],
    )
}

/// Those of `items` that `lasted` longest, and then any others with the greatest `slowdown`.
fn slowest<'a, T>(
    items: impl Iterator<Item = &'a T> + Clone,
    lasted: impl Fn(&T) -> Option<f64>,
    slowdown: impl Fn(&T) -> Option<f64>,
) -> Vec<&'a T> {
    let longest = greatest(items.clone(), SLOWEST, &lasted);
    let mut others = greatest(items, SLOWEST, slowdown);
    others.retain(|&other| !longest.iter().any(|&item| std::ptr::eq(item, other)));
    greatest(longest.into_iter().chain(others), 2 * SLOWEST, lasted)
}

fn during(start: Option<f64>, lasted: Option<f64>) -> Focus {
    let time = start
        .zip(lasted)
        .map(|(start, lasted)| (start, start + lasted));
    Focus {
        time,
        ..Focus::default()
    }
}

/// A status, with a note if the statistics leave its row out.
fn status(word: &str, is_measured: bool) -> String {
    word.to_owned() + if is_measured { "" } else { ", not measured" }
}

fn flows(run: &Detail) -> Option<Markup> {
    let sized = run.flows.iter().filter(|flow| !run.setup.is_long(flow.id));
    let lasted = |flow: &FlowRow| flow.life().map(|(start, end)| end - start);
    let slowdown = |flow: &FlowRow| Some(flow.fct_ns? / flow.ideal_ns?);
    let table = Table::of(slowest(sized.clone(), lasted, slowdown))
        .link("Flow", |row| {
            let (flow, time) = (Some(row.id), during(row.start_ns, lasted(row)));
            (
                format!("{} {}", row.id, run.route(row.id)),
                Focus { flow, ..time },
            )
        })
        .figure("FCT", Nanos, |flow| flow.fct_ns)
        .figure("Slowdown", Ratio, slowdown)
        .figure("Size", Bytes, |flow| Some(flow.bytes))
        .figure("Start", Nanos, |flow| flow.start_ns)
        .figure("Deadline", Nanos, |flow| flow.deadline_ns)
        .figure("Timeouts", Count, |flow| Some(flow.timeouts.into()))
        .figure("Resent", Count, |flow| Some(flow.retransmits.into()))
        .text("Status", |flow| {
            status(flow.status.word(), flow.is_measured())
        });
    let notes = [terms::FCT, terms::SLOWDOWN];
    folded(table, ("flow", sized.count()), "the slowest first", &notes)
}

fn coflows(run: &Detail) -> Option<Markup> {
    let (all, end) = (run.coflows.iter(), run.end());
    let table = Table::of(slowest(
        all,
        |coflow| coflow.lasted(end),
        |coflow| coflow.slowdown,
    ))
    .link("Coflow", |row| {
        (row.name(), during(row.start_ns, row.lasted(end)))
    })
    .figure("CCT", Nanos, |coflow| coflow.cct_ns)
    .figure("Slowdown", Ratio, |coflow| coflow.slowdown)
    .figure("Flows", Count, |coflow| Some(coflow.width))
    .figure("Size", Bytes, |coflow| Some(coflow.bytes))
    .figure("Start", Nanos, |coflow| coflow.start_ns)
    .figure("Deadline", Nanos, |coflow| coflow.deadline_ns)
    .text("Status", |c| {
        status(c.status.word(), c.measured != Some(false))
    });
    let notes = [terms::CCT, terms::SLOWDOWN];
    folded(
        table,
        ("coflow", run.coflows.len()),
        "the slowest first",
        &notes,
    )
}

fn jobs(run: &Detail) -> Option<Markup> {
    let (all, end) = (run.jobs.iter(), run.end());
    let table = Table::of(slowest(all, |job| job.lasted(end), |job| job.slowdown))
        .link("Job", |row| {
            (row.name(), during(Some(row.arrival_ns), row.lasted(end)))
        })
        .figure("JCT", Nanos, |job| job.jct_ns)
        .figure("Slowdown", Ratio, |job| job.slowdown)
        .figure("Wait", Nanos, |job| Some(job.start_ns? - job.arrival_ns))
        .figure("Tasks", Count, |job| Some(job.tasks))
        .figure("Arrival", Nanos, |job| Some(job.arrival_ns))
        .figure("Deadline", Nanos, |job| job.deadline_ns)
        .text("User", |job| unguarded(&job.user).to_owned())
        .text("Status", |job| {
            status(&job.status, job.measured != Some(false))
        });
    let notes = [terms::JCT, terms::SLOWDOWN];
    folded(table, ("job", run.jobs.len()), "the slowest first", &notes)
}
