//! What pauses do to queues, flows and classes.

use weir_scenario::records::Status;

use super::{INCAST, drops, pauses, run, warns};
use crate::assert_near;

#[test]
fn congested_ingresses_share_the_pool_by_the_dynamic_threshold() {
    for senders in [2, 4, 8] {
        let overrides = format!(
            "traffic.0.from=h1..h{senders} traffic.0.bytes=10MB switch.pfc_pool=8MB \
             topology.delay=100ns"
        );
        let (run, n) = (run(INCAST, &overrides), f64::from(senders));
        let (port, each) = (run.port("s0:h0"), 0.125 * 8e6 / (1.0 + n * 0.125));
        let held = f64::from(port.queue_max_pkts) * 1538.0;
        assert_near("the queue", held, n * each, 0.03);
        assert!(drops(&run) == 0 && port.utilization > 0.99, "{port:?}");
        let [counted] = run.port("s0:h1").pauses[..] else {
            panic!("one class is paused");
        };
        assert!(counted.class == 1 && counted.count > 10 && port.pauses.is_empty());
    }
}

/// htsim's slowest flows over their floors. Its thresholds are fixed at about 100 kB an ingress.
#[test]
fn the_slowest_flow_of_an_incast_is_as_in_htsim() {
    let spread = Vec::from_iter((0..16).map(|n| format!("'h{}'", 16 + 7 * n))).join(", ");
    for (k, from, bytes, reference) in [
        (4, "'h8..h15'".to_owned(), 2_000_000, 1348.4 / 1335.7),
        (8, format!("[{spread}]"), 500_000, 682.0 / 669.3),
    ] {
        let toml = format!(
            "topology = {{ kind = 'fat-tree', k = {k}, rate = '100Gbps', delay = '1us' }}
             transport = {{ kind = 'line-rate', handshake = false }}
             traffic = [{{ kind = 'flow', from = {from}, to = 'h0', bytes = {bytes} }}]"
        );
        for pool in ["", "switch.pfc_pool=1MB"] {
            let run = run(&toml, pool);
            let ends = run.ends();
            let each = f64::from(bytes) + (f64::from(bytes) / 1444.0).ceil() * 94.0;
            let ratio = ends[ends.len() - 1] / (ends.len() as f64 * each * 8.0 / 1e8);
            assert_near("the slowest", ratio, reference, 0.05);
            assert!(drops(&run) == 0 && (pool.is_empty() || pauses(&run) > 0));
        }
    }
}

/// h0 and h1 are on one side. The flow from h1 shares only the core with the flow to h4.
#[test]
fn a_flow_that_shares_only_a_paused_link_slows_too_unless_its_class_differs() {
    let toml = r#"
        duration = "10ms"
        warmup = "4ms"
        topology = { kind = "dumbbell", hosts = 8, rate = "10Gbps", core_rate = "20Gbps", delay = "1us" }
        transport = { kind = "line-rate" }
        traffic = [
          { kind = "long", from = "h1", to = "h5" },
          { kind = "long", from = ["h0", "h6", "h7"], to = "h4" },
        ]"#;
    let victim = |overrides| run(toml, overrides).wire_rates()[0];
    // The core has twice a host's threshold, so the flow from h0 gets half of its bottleneck.
    assert_near("together", victim(""), 5_000.0, 0.05);
    assert_near("apart", victim("traffic.0.class=2"), 10_000.0, 0.02);
}

/// The pause frames of 100 Gb/s last 336 us, and the slow port takes 1.2 ms for a frame.
const SLOW_RECEIVER: &str = r#"
transport = { kind = "line-rate", handshake = false, min_rto = "10s" }
switch = { pfc_pool = "0B" }
traffic = [{ kind = "flow", from = "h1", to = "h0", bytes = "100KB" }]
[topology]
kind = "star"
hosts = 3
rate = "100Gbps"
delay = "1us"
override = [{ a = "h0", b = "s0", rate = "10Mbps" }]
"#;

#[test]
fn a_long_pause_is_renewed_and_runs_out_when_it_is_not() {
    let held = run(SLOW_RECEIVER, "");
    let pauses = held.port("s0:h1").pauses[0];
    assert!(drops(&held) == 0 && pauses.paused_ns / pauses.count > 10_000_000);
    let cut = "duration=2ms topology.failure.0.a=h1 topology.failure.0.b=s0 \
               topology.failure.0.at=1ms";
    let lost = |until| {
        run(SLOW_RECEIVER, &format!("{cut} duration={until}"))
            .port("h1:s0")
            .drops
    };
    assert!(lost("1100us") == 0 && lost("1400us") > 0);
}

#[test]
fn a_host_sends_one_class_while_another_is_paused() {
    let second = "traffic.1.kind=flow traffic.1.from=h1 traffic.1.to=h2 traffic.1.bytes=100KB \
                  traffic.1.start=1ms";
    let end = |class| {
        let run = run(SLOW_RECEIVER, &format!("{second} traffic.1.class={class}"));
        match run.records.flows[1].status {
            Status::Completed(at) => at.elapsed().as_micros() - 1000,
            other => panic!("{other:?}"),
        }
    };
    assert!(end(2) < 100 && end(1) > 10_000, "{} {}", end(2), end(1));
}

#[test]
fn what_pfc_cannot_heed_is_named() {
    let short = |overrides| run(INCAST, &format!("traffic.0.bytes=1KB {overrides}"));
    assert_eq!(short("").summary.warnings, [""; 0]);
    assert!(warns(&short("switch.buffer=20pkt"), "set switch.pfc_pool"));
    assert!(warns(&short("traffic.0.class=0"), "never pauses class 0"));
    assert!(!warns(
        &short("switch.buffer=20pkt switch.pfc=false"),
        "PFC"
    ));
}

/// FINs go in class 0, and overtake the ACKs that queue in class 1.
#[test]
fn acks_that_outlive_their_connections_are_no_drops() {
    let short_flows = r#"
        topology = { kind = "star", hosts = 9, rate = "100Gbps", delay = "1us" }
        transport = { kind = "line-rate", handshake = false }
        traffic = [{ kind = "poisson", sizes = "1KB..20KB", load = 0.6, flows = 200 }]
    "#;
    for transport in ["line-rate", "dcqcn"] {
        let summary = run(short_flows, &format!("transport.kind={transport}")).summary;
        assert_eq!(summary.flows.completed, 200);
        assert!(summary.drops.is_empty(), "{transport}: {:?}", summary.drops);
    }
}
