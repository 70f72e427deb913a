//! Keys and their values, as a page calls them.

use weir_results::internal::{FOLDER_KEY, counted, shown};

use crate::looks::Looks;

/// The keys that are varied most often, in words.
pub(crate) fn key(key: &str) -> &str {
    match key {
        "transport" | "transport.kind" => "Transport",
        "controller.scheduler" => "Scheduler",
        "jobs.scheduler" => "Job scheduler",
        "jobs.order" => "Order of jobs",
        "jobs.place" => "Placement",
        "jobs.speculate" => "Speculation",
        "transport.ecn" => "ECN",
        "transport.min_rto" => "Minimum RTO",
        "transport.initial_window" => "Initial window",
        "switch.buffer" => "Buffer",
        "switch.ecn_threshold" => "Threshold K",
        "switch.pfc_pool" => "PFC pool",
        "topology.rate" => "Link rate",
        "topology.delay" => "Link delay",
        "traffic.0.from" => "Senders",
        "traffic.0.load" => "Load",
        "traffic.0.bytes" => "Size",
        "traffic.0.deadline" => "Deadline",
        "traffic.0.deadline.mean" => "Mean deadline",
        "traffic.0.flows" => "Flows",
        "traffic.0.hosts" => "Hosts",
        "traffic.0.algorithm" => "Algorithm",
        "traffic.0.class" => "Class",
        "switch.balance" => "Balancing",
        _ => key,
    }
}

/// Such as `Buffer 20pkt`, or a value alone where that explains itself.
pub(crate) fn setting(looks: &Looks, name: &str, text: &str) -> String {
    match (name, text, hosts_in(text)) {
        ("traffic.0.from", _, Some(hosts)) => counted(hosts as usize, "sender"),
        ("transport.ecn", "true", _) => "With ECN".to_owned(),
        ("transport.ecn", "false", _) => "Without ECN".to_owned(),
        ("transport" | "transport.kind" | "controller.scheduler" | FOLDER_KEY, ..) => {
            looks.title(text)
        }
        ("jobs.scheduler" | "jobs.order", ..) => looks.title(text),
        ("traffic.0.algorithm", ..) => shown(text),
        _ => format!("{} {}", key(name), looks.title(text)),
    }
}

/// A value in a table whose heading names its key. A range of hosts is counted.
pub(crate) fn value(looks: &Looks, text: &str) -> String {
    hosts_in(text).map_or_else(|| looks.title(text), |hosts| hosts.to_string())
}

/// The number of hosts in a range such as `h1..h8`.
pub(super) fn hosts_in(range: &str) -> Option<u32> {
    let host = |name: &str| name.strip_prefix('h')?.parse::<u32>().ok();
    let (first, last) = range.split_once("..")?;
    host(last)?.checked_sub(host(first)?)?.checked_add(1)
}
