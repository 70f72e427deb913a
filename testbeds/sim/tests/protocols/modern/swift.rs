//! Swift against its fixed point.

use super::{bdp, jain, long_flows};
use crate::{Run, assert_near};

/// The queue at which the delay is the target for the flows' equal windows. All is in frames.
fn fixed_point(flows: f64, bdp: f64) -> f64 {
    let base = 1.5 * bdp;
    let target = |cwnd: f64| {
        let share = (cwnd.powf(-0.5) - 0.1) / (10f64.sqrt() - 0.1);
        base + base / 6.55 + 5.0 * base * share.clamp(0.0, 1.0)
    };
    (0..100).fold(base, |delay, _| target(delay / flows)) - bdp
}

#[test]
fn flows_settle_where_the_delay_is_their_target_so_the_queue_grows_as_their_root() {
    let [_, few, more, many] = [2, 8, 32, 128].map(|flows| {
        let run = long_flows("swift", flows, "duration=200ms warmup=150ms");
        let (port, expected) = (run.port("s0:h0"), fixed_point(flows.into(), bdp(&run)));
        assert_near(
            &format!("{flows} flows"),
            port.queue_mean_pkts,
            expected,
            0.1,
        );
        assert!(
            port.utilization > 0.99 && jain(&run) > 0.95,
            "{flows} flows"
        );
        port.queue_mean_pkts
    });
    // The differences leave out the fixed part of the target.
    assert_near("the growth", (many - more) / (more - few), 2.0, 0.2);
}

/// No window of whole segments could keep the queue below one for each flow.
#[test]
fn pacing_keeps_a_crowd_below_a_segment_each() {
    let run = long_flows("swift", 256, "topology.delay=3us duration=60ms warmup=40ms");
    let port = run.port("s0:h0");
    assert!(
        port.queue_mean_pkts < 128.0 && port.utilization > 0.9,
        "{port:?}"
    );
}

#[test]
fn each_switch_of_the_path_raises_the_target() {
    let toml = r#"
        duration = "20ms"
        warmup = "10ms"
        topology = { kind = "leaf-spine", leaves = 2, hosts_per_leaf = 3, spines = 1, rate = "10Gbps", core_rate = "40Gbps", delay = "5us" }
        transport = { kind = "swift", swift_flow_range = "0us" }
        traffic = [{ kind = "long", from = "h1..h2", to = "h0" }]"#;
    for (senders, switches) in [("h1..h2", 1.0), ("h3..h4", 3.0)] {
        let [without, with] = ["0ns", "24608ns"].map(|twenty_frames| {
            let sets =
                format!("traffic.0.from={senders} transport.swift_hop_target={twenty_frames}");
            Run::text(toml, &sets).port("s0:h0").queue_mean_pkts
        });
        assert_near(senders, with - without, 20.0 * switches, 0.05);
    }
}
