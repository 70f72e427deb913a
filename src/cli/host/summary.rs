//! A host's totals, as JSON and as text.

use serde_json::{Value, json};
use weir_apps::Totals;
use weir_hoststack::Host;
use weir_wire::{Rate, Span};

use crate::cli::ports::{Finished, by_name, causes_line};

const LATENCIES: [(&str, f64); 7] = [
    ("min", 0.0),
    ("p50", 0.5),
    ("p90", 0.9),
    ("p99", 0.99),
    ("p999", 0.999),
    ("p9999", 0.9999),
    ("max", 1.0),
];

pub(super) fn json(finished: &Finished<Host>, totals: &Totals) -> Value {
    let mut summary = finished.summary();
    let goodput = totals.completion.map(|time| Rate::of(totals.sent, time));
    summary["discards"] = by_name(finished.node.counters().discards());
    let warnings = finished.node.warnings().iter().map(ToString::to_string);
    summary["warnings"] = warnings.collect();
    summary["tcp"] = json!({
        "connections": totals.connections,
        "sent_bytes": totals.sent.0,
        "received_bytes": totals.received.0,
        "timeouts": totals.timeouts,
        "retransmits": totals.retransmits,
        "ecn_echoes": totals.ecn_echoes,
        "fct_ns": totals.completion.map(Span::as_nanos),
        "goodput_bps": goodput.map(Rate::as_bps),
    });
    if totals.latencies.count() > 0 {
        summary["rpc"] = json!({ "calls": totals.latencies.count() });
        for (name, share) in LATENCIES {
            summary["rpc"][format!("{name}_ns")] =
                totals.latencies.at(share).map(Span::as_nanos).into();
        }
    }
    summary
}

pub(super) fn text(finished: &Finished<Host>, totals: &Totals) -> String {
    let Totals {
        connections,
        sent,
        received,
        timeouts,
        retransmits,
        ecn_echoes,
        ..
    } = totals;
    let mut text = format!(
        "connections {connections}, sent {sent}, received {received}\n\
         timeouts {timeouts}, retransmits {retransmits}, ECN echoes {ecn_echoes}\n"
    );
    if let Some(time) = totals.completion {
        text += &format!("completed in {time}: {}\n", Rate::of(*sent, time));
    }
    let figure = |&(name, share)| Some(format!("{name} {}", totals.latencies.at(share)?));
    if let Some(figures) = LATENCIES.iter().map(figure).collect::<Option<Vec<_>>>() {
        text += &format!(
            "{} calls: {}\n",
            totals.latencies.count(),
            figures.join(", ")
        );
    }
    let discards = by_name(finished.node.counters().discards());
    let drops = by_name(finished.ports[0].1.drops.named());
    text + &causes_line("dropped at the port", &drops) + &causes_line("discarded", &discards)
}
