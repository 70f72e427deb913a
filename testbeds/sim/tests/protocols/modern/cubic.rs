//! CUBIC on a path that is long enough for its curve to matter.

use crate::{Run, assert_near};

const LONG_PATH: &str = r#"
duration = "130s"
warmup = "30s"
transport = { kind = "cubic", min_rto = "200ms", rack = true }
switch = { buffer = "100pkt" }
traffic = [{ kind = "long", from = "h1", to = "h0" }]
[topology]
kind = "star"
hosts = 5
rate = "200Mbps"
delay = "25ms"
override = [{ a = "h0", b = "s0", rate = "20Mbps" }]
"#;

/// The figures are those of `ns3::TcpCubic` in ns-3 3.37, without HyStart.
#[test]
fn goodput_and_queue_are_those_of_ns3() {
    for (flows, mbps, queue) in [(1, 18.83, 63.0), (4, 18.74, 74.8)] {
        let run = Run::text(LONG_PATH, &format!("traffic.0.from=h1..h{flows}"));
        assert_near("goodput", run.summary.goodput_bps as f64, mbps * 1e6, 0.01);
        assert_near("queue", run.port("s0:h0").queue_mean_pkts, queue, 0.1);
    }
}

/// With a least timeout of 200 ms, ns-3 times out needlessly, and then sends bursts.
#[test]
fn four_flows_lose_as_much_as_in_ns3() {
    let run = Run::text(LONG_PATH, "traffic.0.from=h1..h4 transport.min_rto=1s");
    let port = run.port("s0:h0");
    assert_near("drops", port.drops as f64, 172.0, 0.1);
    assert_near("queue", port.queue_mean_pkts, 81.6, 0.1);
}

/// The buffer is a fifth of what the path holds.
#[test]
fn it_fills_more_of_a_long_path_than_reno() {
    let [reno, cubic] = ["reno", "cubic"].map(|kind| {
        let overrides = format!("transport.kind={kind} switch.buffer=32pkt duration=90s");
        Run::text(LONG_PATH, &overrides).port("s0:h0").utilization
    });
    assert!(reno < 0.9 && cubic > 0.95, "{reno}, {cubic}");
}
