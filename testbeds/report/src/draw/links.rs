//! Heat maps of the switches' ports: how busy they were, and when they paused their peers.

use weir_results::Unit;
use weir_results::internal::counted;
use weir_topology::Endpoint;

use super::grid::{COLUMNS, Columns, Means};
use super::{Detail, greatest};
use crate::plot::{Axis, Chart, Row};

const MAX_PORTS: usize = 48;
/// A port that is busier than this carries more than ACKs.
const LOADED: f64 = 0.1;

/// How busy each port was, if more than one carried data.
pub(crate) fn utilization(run: &Detail) -> Option<Chart> {
    let columns = Columns::of(run);
    let busy = |&port: &Endpoint| {
        let (mut means, mut since) = ([0.0; COLUMNS], 0.0);
        for sample in &run.ports[&port] {
            let share = sample.rate_bps / run.setup.port(port).rate_bps as f64;
            columns.add(&mut means, [since, sample.time_ns], share);
            since = sample.time_ns;
        }
        (port, means)
    };
    let rows = Vec::from_iter(run.busiest.iter().map(busy));
    let is_loaded = |row: &&(Endpoint, Means)| row.1.iter().any(|&mean| mean > LOADED);
    let loaded = rows.iter().filter(is_loaded).count();
    let caption = "The share of the time for which each switch port was sending.";
    map(run, ("links", "Load on the links", "busy"), &rows, caption).filter(|_| loaded > 1)
}

/// For how much of the time each port held its peer paused.
pub(crate) fn pauses(run: &Detail) -> Option<Chart> {
    let columns = Columns::of(run);
    let pausing = run.signals.iter().filter_map(|(&port, samples)| {
        let mut means = [0.0; COLUMNS];
        for sample in samples.iter().filter(|sample| sample.paused_ns > 0.0) {
            let share = sample.paused_ns / (sample.time_ns - sample.since_ns).max(1.0);
            columns.add(
                &mut means,
                [sample.since_ns, sample.time_ns],
                share.min(1.0),
            );
        }
        means
            .iter()
            .any(|&mean| mean > 0.0)
            .then_some((port, means))
    });
    let caption =
        "The share of the time for which each port held its peer paused: s0:h1 pauses h1.";
    map(
        run,
        ("pauses", "Pauses", "paused"),
        &Vec::from_iter(pausing),
        caption,
    )
}

/// The darkest of `rows`, in order of port.
fn map(
    run: &Detail,
    (name, title, what): (&str, &str, &str),
    rows: &[(Endpoint, Means)],
    caption: &str,
) -> Option<Chart> {
    let mut shown = greatest(rows, MAX_PORTS, |row| Some(row.1.iter().sum()));
    shown.sort_by_key(|row| row.0);
    let names = shown.iter().map(|row| Row {
        id: None,
        name: run.setup.port_name(row.0),
    });
    let y = Axis::linear("Port", Unit::Count);
    let mut chart = run.chart(name, title, run.time_axis(), y).with_rows(names);
    chart.stretch_height = 0.9;
    let numbered = (1..).map(f64::from).zip(shown.iter().map(|row| row.1));
    Columns::of(run).shade(&mut chart, numbered, (what, 1.0, Unit::Share), run.pen);
    chart.captioned(match rows.len() > MAX_PORTS {
        true => format!(
            "{caption} The top {MAX_PORTS} of {}.",
            counted(rows.len(), "port")
        ),
        false => caption.to_owned(),
    })
}
