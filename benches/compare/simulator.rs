//! The simulator beside ns-3, and beside itself on larger networks.

use std::ops::ControlFlow;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use weir_scenario::Scenario;
use weir_scenario::records::Records;

use crate::pairs::{Rounds, verdict};

/// Ten DCTCP flows into one 10 Gb/s port, as in `ns3_star.cc`.
pub(crate) const STAR: &str = r#"
    duration = "2s"
    topology = { kind = "star", hosts = 11, rate = "10Gbps", delay = "25us" }
    switch = { buffer = "1000pkt", ecn_threshold = "65pkt" }
    traffic = [{ kind = "long", from = "h1..h10", to = "h0" }]
"#;

pub(crate) const FAT_TREE: &str = r#"
    topology = { kind = "fat-tree", k = 16, rate = "10Gbps", delay = "2us" }
    traffic = [{ kind = "poisson", sizes = "1KB..50KB", load = 0.5 }]
"#;

/// The records of a scenario, and the seconds that planning and simulating it took.
fn simulate(text: &str, overrides: &[String]) -> (Records, f64) {
    simulate_on(1, text, overrides)
}

/// As [`simulate`], on so many `threads`.
pub(crate) fn simulate_on(threads: usize, text: &str, overrides: &[String]) -> (Records, f64) {
    let started = Instant::now();
    let scenario = Scenario::parse(text, "benchmark", Path::new("examples"), overrides);
    let plan = scenario.unwrap().plan().unwrap();
    let go_on = |_| ControlFlow::Continue(());
    let measured = weir_sim::measure_on(threads.try_into().unwrap(), &plan, None, go_on);
    (measured.unwrap().records, started.elapsed().as_secs_f64())
}

pub(crate) fn beside_ns3() -> bool {
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("ns3_star");
    let modules = "core network internet point-to-point applications traffic-control";
    let mut compiler = Command::new("g++");
    compiler
        .args(["-O2", "-std=c++17", "benches/compare/ns3_star.cc", "-o"])
        .arg(&program);
    compiler.args(modules.split(' ').map(|module| format!("-lns3-{module}")));
    if !compiler.status().is_ok_and(|status| status.success()) {
        println!("  skipped: this needs g++ and libns3-dev");
        return false;
    }
    let ours = || {
        let (records, seconds) = simulate(STAR, &[]);
        let segments: u64 = records.flows.iter().map(|flow| flow.acked.0 / 1448).sum();
        segments as f64 / seconds / 1e3
    };
    let theirs = || {
        let output = Command::new(&program).arg("100ms").output().unwrap().stdout;
        let output = String::from_utf8(output).unwrap();
        let (segments, seconds) = output.trim().split_once(' ').unwrap();
        segments.parse::<f64>().unwrap() / seconds.parse::<f64>().unwrap() / 1e3
    };
    let labels = [
        "weir, 1,000 segments a second",
        "ns-3, 1,000 segments a second",
    ];
    let ratio = Rounds::take(&[&ours, &theirs]).ratio(labels);
    verdict("at least 130", ratio >= 130.0)
}

pub(crate) fn pfabric_beside_star() -> bool {
    let hop_rate = |text: &str| {
        let (records, seconds) = simulate(text, &[]);
        let hops: u64 = records.ports.iter().map(|port| port.tx_packets).sum();
        hops as f64 / seconds / 1e6
    };
    let fabric = include_str!("../../examples/pfabric-websearch.toml");
    let rounds = Rounds::take(&[&|| hop_rate(fabric), &|| hop_rate(STAR)]);
    let labels = [
        "144 hosts, million packet-hops a second",
        "star, million packet-hops a second",
    ];
    verdict("at least 0.5", rounds.ratio(labels) >= 0.5)
}

pub(crate) fn fat_tree_scaling() -> bool {
    let seconds = |flows: usize| simulate(FAT_TREE, &[format!("traffic.0.flows={flows}")]).1;
    let rounds = Rounds::take(&[&|| seconds(100_000), &|| seconds(10_000)]);
    let labels = ["100,000 flows, seconds", "10,000 flows, seconds"];
    let scales = verdict("at most 12", rounds.ratio(labels) <= 12.0);

    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    let mebibytes = peak
        .unwrap()
        .trim_end_matches("kB")
        .trim()
        .parse::<u64>()
        .unwrap()
        / 1024;
    println!("  peak memory of this whole process: {mebibytes} MiB");
    verdict("under 1 GiB", mebibytes < 1024) && scales
}
