//! A switch's counters, as JSON and as a table.

use serde_json::Value;
use weir_ports::Packet;
use weir_switch::{HandoverDrops, Switch};

use crate::cli::ports::{Finished, by_name, causes_line};
use crate::cli::terminal::note;

pub(super) fn of(finished: &mut Finished<Switch<Packet>>, handover: &[HandoverDrops]) -> Value {
    let mut summary = finished.summary();
    summary["discards"] = by_name(finished.node.counters().discards());
    summary["flood_copies"] = finished.node.counters().copies.into();
    summary["consumed"] = finished.node.counters().consumed.into();
    for (index, port) in finished.node.ports_mut().iter_mut().enumerate() {
        let entry = &mut summary["ports"][index];
        let (queue, link) = (*port.counters(), *port.link().counters());
        let mut drops: Vec<_> = finished.ports[index].1.drops.named().collect();
        drops.extend(handover.get(index).into_iter().flat_map(|d| d.named()));
        drops.extend(queue.drops());
        drops.push(("injected_loss", link.lost));
        entry["drops"] = drops.iter().map(|(_, count)| count).sum::<u64>().into();
        entry["drops_by_cause"] = by_name(drops);
        entry["duplicated"] = link.duplicated.into();
        entry["ecn_capable"] = queue.ecn_capable.into();
        entry["marks"] = queue.marks.into();
        entry["trimmed"] = queue.trimmed.into();
        entry["originated"] = queue.originated.into();
        let meter = port.meter(finished.ended);
        entry["queue_mean_pkts"] = meter.mean().into();
        entry["queue_p99_pkts"] = meter.quantile(0.99).into();
        entry["queue_max_pkts"] = meter.max().into();
    }
    summary
}

pub(super) fn table(summary: &Value) -> String {
    const COLUMNS: [(&str, &str); 7] = [
        ("received", "rx_packets"),
        ("sent", "tx_packets"),
        ("drops", "drops"),
        ("marks", "marks"),
        ("queue mean", "queue_mean_pkts"),
        ("queue p99", "queue_p99_pkts"),
        ("queue max", "queue_max_pkts"),
    ];
    let row = |name: &str, cells: [String; 7]| {
        format!("{name:15}{}\n", cells.map(|c| format!(" {c:>11}")).concat())
    };
    let mut rows = row("port", COLUMNS.map(|(title, _)| title.into()));
    let mut causes = String::new();
    for port in summary["ports"].as_array().into_iter().flatten() {
        let name = port["name"].as_str().unwrap_or_default();
        let cell = |(_, key)| match port[key].as_u64() {
            Some(count) => count.to_string(),
            None => format!("{:.1}", port[key].as_f64().unwrap_or_default()),
        };
        rows += &row(name, COLUMNS.map(cell));
        causes += &causes_line(&format!("dropped at {name}"), &port["drops_by_cause"]);
    }
    rows + &causes + &causes_line("not forwarded", &summary["discards"])
}

pub(super) fn warn_of_missing_ecn(switch: &Switch<Packet>) {
    let mut queues = switch.ports().iter().map(|port| port.counters());
    if queues.any(|queue| queue.queue_full > 0 && queue.ecn_capable == 0) {
        note(
            "warning: a queue overflowed, and none of its packets was ECN-capable; \
             on Linux senders, run `sysctl net.ipv4.tcp_ecn=1`",
        );
    }
}
