//! `weir run --target bmv2`, against the protocols' figures and the simulator.

use serde_json::Value;

use super::{attempt, have_bmv2, run};
use crate::support::{Folder, assert_near, number, port};

pub(super) const INCAST: &str = r#"
topology = { kind = "star", hosts = 9, rate = "1Gbps", delay = "25us" }
traffic = [{ kind = "incast", from = "h1..h8", to = "h0", bytes = "400KB", rounds = 3 }]
"#;

const TWO_TIERS: &str = r#"
traffic = [
  { kind = "flow", from = "h2", to = "h0", bytes = "600KB" },
  { kind = "flow", from = "h3", to = "h0", bytes = "300KB", start = "1ms" },
  { kind = "flow", from = "h1", to = "h3", bytes = "400KB", start = "2ms" },
  { kind = "flow", from = "h1", to = "h0", bytes = "50KB", start = "3ms" },
]

[topology]
kind = "leaf-spine"
leaves = 2
hosts_per_leaf = 2
spines = 2
rate = "1Gbps"
delay = "25us"
"#;

const LONG_FLOWS: &str = r#"
duration = "100ms"
warmup = "40ms"
topology = { kind = "star", hosts = 5, rate = "1Gbps", delay = "25us" }
switch = { buffer = "100pkt", ecn_threshold = "20pkt" }
traffic = [{ kind = "long", from = "h1..h4", to = "h0" }]
"#;

const TRANSPORTS: [&str; 8] = [
    "reno", "dctcp", "d2tcp", "l2dct", "pfabric", "rcp", "d3", "pdq",
];

fn mean_fct(summary: &Value) -> f64 {
    number(summary, "/completion/fct_ns/mean")
}

fn every_transport_agrees_with_the_simulator(scenario: &str, bytes: f64) {
    let folder = Folder::with_scenario(scenario);
    for transport in TRANSPORTS.into_iter().take_while(|_| have_bmv2()) {
        let mut options = format!("--set transport.kind={transport}");
        let real = run(&folder, &options);
        assert_eq!(real["flows"]["completed"], real["flows"]["total"]);
        assert!(number(&real, "/live/verified_bytes") >= bytes);
        let is_approximate = real["warnings"].to_string().contains("approximation");
        assert_eq!(is_approximate, transport == "pfabric");
        if is_approximate {
            options += " --set switch.queue=aifo";
        }
        let what = format!("{transport}, dilated {}", real["dilation"]);
        assert_near(&what, mean_fct(&real), mean_fct(&folder.run(&options)), 0.1);
    }
}

#[test]
fn every_transport_completes_an_incast_on_a_star() {
    every_transport_agrees_with_the_simulator(INCAST, 1.2e6);
}

#[test]
fn every_transport_completes_its_flows_on_two_tiers() {
    every_transport_agrees_with_the_simulator(TWO_TIERS, 1.35e6);
}

/// A run on BMv2 in which all flows complete, and the simulator's, whose mean FCT it is near.
fn agreeing_runs(scenario: &str, options: &str) -> [Value; 2] {
    let folder = Folder::with_scenario(scenario);
    let (real, simulated) = (run(&folder, options), folder.run(options));
    assert_eq!(real["flows"]["completed"], real["flows"]["total"]);
    let what = format!("{options}, dilated {}", real["dilation"]);
    assert_near(&what, mean_fct(&real), mean_fct(&simulated), 0.1);
    [real, simulated]
}

#[test]
fn transports_that_need_only_a_fifo_complete_their_flows_on_two_tiers() {
    let transports = ["cubic", "swift", "timely --set switch.pfc=false", "ictcp"];
    for transport in transports.into_iter().take_while(|_| have_bmv2()) {
        agreeing_runs(TWO_TIERS, &format!("--set transport.kind={transport}"));
    }
}

#[test]
fn hpcc_shares_a_link_without_a_standing_queue() {
    if !have_bmv2() {
        return;
    }
    let runs = agreeing_runs(
        TWO_TIERS,
        "--set transport.kind=hpcc --set switch.pfc=false",
    );
    let queue = |run| number(port(run, "s0:h0"), "/queue_mean_pkts");
    let [real, simulated] = runs.each_ref().map(queue);
    println!("mean queue: {real}, and {simulated} in the simulator");
    assert!((real - simulated).abs() < 2.0);
}

#[test]
fn ndp_trims_an_incast_and_sends_each_trimmed_packet_again_once() {
    if !have_bmv2() {
        return;
    }
    let runs = agreeing_runs(INCAST, "--set transport.kind=ndp");
    let trimmed = |run| number(port(run, "s0:h0"), "/trimmed");
    let [real, simulated] = runs.each_ref().map(trimmed);
    assert_near("trimmed", real, simulated, 0.2);
    assert_eq!(number(&runs[0], "/flows/retransmits"), real);
    assert_eq!(port(&runs[0], "s0:h0")["drops"], 0);
    assert!(runs[0]["warnings"].to_string().contains("approximation"));
}

#[test]
fn under_red_dctcp_holds_the_queue_where_it_does_in_the_simulator() {
    if !have_bmv2() {
        return;
    }
    let folder = Folder::with_scenario(LONG_FLOWS);
    // A step at either end of this ramp would hold the queue near 5 or 90.
    let options = "--set transport.kind=dctcp --set duration=60ms --set warmup=20ms \
                   --set switch.ecn_threshold=5pkt --set switch.ecn_max=90pkt";
    let runs = [run(&folder, options), folder.run(options)];
    let queue = |run| number(port(run, "s0:h0"), "/queue_mean_pkts");
    let [real, simulated] = runs.each_ref().map(queue);
    assert_near("queue", real, simulated, 0.2);
}

#[test]
fn dctcp_holds_the_queue_near_k_while_reno_fills_the_buffer() {
    if !have_bmv2() {
        return;
    }
    let folder = Folder::with_scenario(LONG_FLOWS);
    let [dctcp, reno] = ["dctcp", "reno"].map(|transport| {
        let summary = run(&folder, &format!("--set transport.kind={transport}"));
        println!("{transport}: {}", port(&summary, "s0:h0"));
        port(&summary, "s0:h0").clone()
    });
    // DCTCP paper, 3.3: the queue peaks at K + N.
    assert_near("queue", number(&dctcp, "/queue_mean_pkts"), 20.0, 0.25);
    assert!(number(&dctcp, "/utilization") >= 0.95 && number(&dctcp, "/marks") > 0.0);
    assert_eq!(dctcp["drops"], 0);
    assert!(number(&reno, "/queue_max_pkts") >= 99.0 && number(&reno, "/drops") > 0.0);
    assert!(number(&reno, "/queue_mean_pkts") > 60.0);
}

#[test]
fn rcp_gives_each_of_n_flows_an_nth() {
    if !have_bmv2() {
        return;
    }
    let folder = Folder::with_scenario(LONG_FLOWS);
    let options = "--set transport.kind=rcp --set duration=50ms --set warmup=20ms --out out";
    run(&folder, options);
    let flows = folder.rows("out/flows.csv");
    assert_eq!(flows.len(), 4);
    for flow in flows {
        // A frame carries 1,448 B in 1,538 B of the link.
        let share = 1e9 / 4.0 * 1448.0 / 1538.0;
        assert_near("goodput", flow["goodput_bps"].parse().unwrap(), share, 0.05);
    }
}

#[test]
fn pdq_and_d3_meet_the_deadlines_that_rcp_misses() {
    let three_deadlines = include_str!("../../../examples/three-deadlines.toml");
    let reservation = include_str!("../../../examples/reservation.toml");
    for (scenario, options, met, missed) in [
        (three_deadlines, "", 3, 0),
        (three_deadlines, "--set transport.kind=rcp", 1, 2),
        (reservation, "--set duration=75ms", 1, 0),
        (
            reservation,
            "--set duration=75ms --set transport.kind=rcp",
            0,
            1,
        ),
    ] {
        if !have_bmv2() {
            return;
        }
        let folder = Folder::with_scenario(scenario);
        let real = run(&folder, options);
        assert_eq!(real["flows"]["deadline_met"], met, "{options}");
        assert_eq!(real["flows"]["deadline_missed"], missed, "{options}");
        if missed == 0 {
            assert_near("FCT", mean_fct(&real), mean_fct(&folder.run(options)), 0.1);
        }
    }
}

#[test]
fn flows_go_round_a_link_that_fails() {
    if !have_bmv2() {
        return;
    }
    let failure = "[[topology.failure]]\na = 's0'\nb = 's2'\nat = '2ms'\n";
    let folder = Folder::with_scenario(&format!("{TWO_TIERS}{failure}"));
    let options = "--set switch.balance=spray --set transport.min_rto=1ms";
    let real = run(&folder, options);
    assert_eq!(real["flows"]["completed"], 4);
    assert!(number(&real, "/drops/link_down") > 0.0);
}

#[test]
fn a_run_made_too_fast_is_invalid() {
    if have_bmv2() {
        let ended = attempt(&Folder::with_scenario(INCAST), "--dilation 1");
        ended.failed(3, "raise --dilation");
    }
}
