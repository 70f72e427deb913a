//! A generator's counts, as JSON and as text.

use serde_json::{Value, json};
use weir_pktgen::{Outcome, Throughput};
use weir_wire::Span;

use crate::cli::ports::{Finished, by_name, causes_line};
use crate::cli::terminal::note;

const QUANTILES: [(&str, f64); 5] = [
    ("min", 0.0),
    ("p50", 0.5),
    ("p99", 0.99),
    ("p999", 0.999),
    ("max", 1.0),
];

pub(in crate::cli) fn rates(rate: Throughput) -> Value {
    json!({
        "pps": rate.pps,
        "l2_bps": rate.l2_bps(),
        "l1_bps": rate.l1_bps(),
    })
}

/// In nanoseconds, or null if no frame was timed.
pub(in crate::cli) fn latencies(outcome: &Outcome) -> Value {
    let quantile = |(name, share)| Some((name, outcome.latency(share)?.as_nanos()));
    let all: Option<Vec<_>> = QUANTILES.into_iter().map(quantile).collect();
    all.map_or(Value::Null, by_name)
}

pub(super) fn json(finished: &Finished<Outcome>) -> Value {
    let (mut summary, outcome) = (finished.summary(), &finished.node);
    summary["frames"] = by_name([
        ("sent", outcome.sent),
        ("received", outcome.received),
        ("lost", outcome.lost()),
        ("reordered", outcome.reordered),
        ("duplicates", outcome.duplicates),
        ("stragglers", outcome.stragglers),
        ("marked", outcome.marked),
        ("foreign", outcome.foreign),
    ]);
    summary["sending_ns"] = outcome.duration.as_nanos().into();
    summary["target"] = outcome.target.map(rates).into();
    summary["sent"] = rates(outcome.sent_rate());
    summary["received"] = rates(outcome.received_rate());
    summary["latency_ns"] = latencies(outcome);
    summary["limit"] = outcome.shortfall().map(|limit| limit.to_string()).into();
    summary
}

pub(super) fn text(finished: &Finished<Outcome>, listening: bool) -> String {
    let outcome = &finished.node;
    let row = |label: &str, frames: &str, rate: Throughput| {
        let (mpps, l2, l1) = (rate.pps / 1e6, rate.l2_bps() / 1e9, rate.l1_bps() / 1e9);
        format!("{label:9}{frames:>14} {mpps:11.6} {l2:10.4} {l1:10.4}\n")
    };
    let mut text = format!(
        "{:>23}{:>12}{:>11}{:>11}\n",
        "frames", "Mpps", "L2 Gb/s", "L1 Gb/s"
    );
    text.extend(outcome.target.map(|target| row("target", "", target)));
    let sent = if listening { "expected" } else { "sent" };
    text += &row(sent, &outcome.sent.to_string(), outcome.sent_rate());
    let received = outcome.received.to_string();
    text += &row("received", &received, outcome.received_rate());
    text += &format!(
        "lost {} ({:.4}%), reordered {}, duplicates {}, marked {}, foreign {}\n",
        outcome.lost(),
        outcome.lost() as f64 * 100.0 / outcome.sent.max(1) as f64,
        outcome.reordered,
        outcome.duplicates,
        outcome.marked,
        outcome.foreign,
    );
    let shown = |(name, share)| Some(format!("{name} {}", outcome.latency(share)?));
    if let Some(parts) = QUANTILES.into_iter().map(shown).collect::<Option<Vec<_>>>() {
        text += &format!("latency: {}\n", parts.join(", "));
    }
    for (info, counters) in &finished.ports {
        let label = format!("dropped at {}", info.spec.name());
        text += &causes_line(&label, &by_name(counters.drops.named()));
    }
    text
}

pub(super) fn warn(finished: &Finished<Outcome>, listening: bool) {
    let outcome = &finished.node;
    if let Some(limit) = outcome.shortfall() {
        let why = limit.explanation();
        note(format_args!("warning: the rate was not reached: {why}"));
    }
    if outcome.stragglers > 0 {
        note(format_args!(
            "warning: {} frames came too late to be told from copies, so more may have been lost; \
             spread the frames over more --flows",
            outcome.stragglers
        ));
    }
    if outcome.received == 0 && !listening && outcome.duration > Span::ZERO {
        note(
            "warning: no frame came back; name the port that they return by in a second --port, \
             or count them at the far end with --listen",
        );
    }
}
