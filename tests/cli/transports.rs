//! What each transport is known for holds with real packets, as it does in the simulator.

use serde_json::Value;

use crate::live::{INCAST, have_root, valid_run};
use crate::support::{Folder, assert_near, number, port};

/// One scenario, run with AF_XDP and in the simulator.
struct Both {
    folder: Folder,
    live: Value,
    simulated: Value,
}

impl Both {
    /// A file of `examples/`, with overrides separated by spaces.
    fn run(example: &str, overrides: &str) -> Self {
        let path = format!("{}/examples/{example}.toml", env!("CARGO_MANIFEST_DIR"));
        let folder = Folder::with_scenario(&std::fs::read_to_string(path).unwrap());
        let overrides = overrides.split_whitespace();
        let options: String = overrides.map(|pair| format!(" --set {pair}")).collect();
        Self {
            live: valid_run(&folder, &format!("--target xdp --out live{options}")),
            simulated: folder.run(&format!("--out sim{options}")),
            folder,
        }
    }

    /// The numbers in a column of `flows.csv` agree, in order of size: equal flows may swap turns.
    #[track_caller]
    fn assert_flows_agree(&self, column: &str) {
        let [live, simulated] = ["live", "sim"].map(|name| {
            let flows = self.folder.rows(&format!("{name}/flows.csv"));
            let cells = flows.iter().filter_map(|flow| flow[column].parse().ok());
            let mut figures: Vec<f64> = cells.collect();
            figures.sort_by(f64::total_cmp);
            figures
        });
        assert!(
            !live.is_empty() && live.len() == simulated.len(),
            "{live:?}, {simulated:?}"
        );
        for (live, simulated) in live.into_iter().zip(simulated) {
            assert_near(column, live, simulated, 0.1);
        }
    }

    /// The deadlines missed, live and simulated.
    fn missed(&self) -> [f64; 2] {
        [&self.live, &self.simulated].map(|summary| number(summary, "/flows/deadline_missed"))
    }
}

#[test]
fn rcp_shares_a_link_and_a_parking_lot() {
    if !have_root() {
        return;
    }
    let star = "transport.kind=rcp topology.hosts=11 topology.rate=1G duration=100ms warmup=50ms";
    let star = Both::run("long-flows", star);
    star.assert_flows_agree("goodput_bps");
    assert!(number(port(&star.live, "s0:h0"), "/queue_mean_pkts") < 10.0);
    Both::run("parking-lot", "").assert_flows_agree("goodput_bps");
}

#[test]
fn pdq_ends_flows_in_turn_and_meets_deadlines_that_rcp_misses() {
    if !have_root() {
        return;
    }
    Both::run("one-at-a-time", "").assert_flows_agree("fct_ns");
    for (kind, missed) in [("pdq", 0.0), ("rcp", 2.0)] {
        let both = Both::run("three-deadlines", &format!("transport.kind={kind}"));
        both.assert_flows_agree("fct_ns");
        assert_eq!(both.missed(), [missed; 2], "{kind}");
    }
}

#[test]
fn d3_reserves_a_rate_where_rcp_cannot() {
    if !have_root() {
        return;
    }
    for (kind, missed) in [("d3", 0.0), ("rcp", 1.0)] {
        let both = Both::run("reservation", &format!("transport.kind={kind}"));
        both.assert_flows_agree("fct_ns");
        assert_eq!(both.missed(), [missed; 2], "{kind}");
    }
}

#[test]
fn d3_holds_no_grant_after_three_percent_loss() {
    if !have_root() {
        return;
    }
    let live = Both::run("reservation", "topology.loss=0.03 traffic.1.stop=100ms").live;
    assert!(number(&live, "/flows/retransmits") > 100.0);
    for host in 0..6 {
        let port = port(&live, &format!("s0:h{host}"));
        assert_eq!(port["allocated_bps"], 0, "{port}");
    }
}

#[test]
fn the_modern_transports_carry_an_incast_as_in_the_simulator() {
    carry_an_incast(&["cubic", "swift", "timely", "hpcc", "pias", "xcp", "ictcp"]);
}

#[test]
fn the_lossless_transports_carry_an_incast_as_in_the_simulator() {
    carry_an_incast(&["line-rate", "dcqcn"]);
}

#[test]
fn the_receiver_driven_transports_carry_an_incast_as_in_the_simulator() {
    carry_an_incast(&["ndp", "nscc", "expresspass", "homa"]);
}

fn carry_an_incast(kinds: &[&str]) {
    if !have_root() {
        return;
    }
    let folder = Folder::with_scenario(INCAST);
    for kind in kinds {
        // Nothing is lost, so that no timeout decides the result.
        let options = format!(
            "--set transport.kind={kind} --set topology.hosts=9 --set traffic.0.from=h1..h8 \
             --set traffic.0.rounds=2 --set switch.buffer=1000pkt"
        );
        // DCQCN's marks are drawn at random, and its goodput varies by 13% between seeds.
        let seeds = if *kind == "dcqcn" { 8 } else { 1 };
        let (mut live, mut simulated) = (0.0, 0.0);
        for seed in 1..=seeds {
            let options = format!("{options} --set seed={seed}");
            let summary = valid_run(
                &folder,
                &format!("--target xdp --out live-{kind}-{seed} {options}"),
            );
            assert_eq!(summary["flows"]["completed"], 16, "{kind}");
            assert!(number(&summary, "/live/verified_bytes") >= 2e6, "{kind}");
            live += number(&summary, "/goodput_bps") / f64::from(seeds);
            simulated += number(&folder.run(&options), "/goodput_bps") / f64::from(seeds);
        }
        println!("{kind}: {live} b/s live, {simulated} simulated");
        assert_near(kind, live, simulated, 0.1);
    }
}

#[test]
fn real_pause_frames_hold_back_an_incast_as_in_the_simulator() {
    if !have_root() {
        return;
    }
    let folder = Folder::with_scenario(INCAST);
    let options = "--set transport.kind=line-rate --set topology.hosts=9 --set traffic.0.from=h1..h8 \
                   --set traffic.0.rounds=2 --set switch.pfc_pool=200KB";
    let live = valid_run(&folder, &format!("--target xdp --out live {options}"));
    let simulated = folder.run(&format!("--out sim {options}"));
    assert!(number(&live, "/live/verified_bytes") >= 2e6);
    assert!(number(port(&live, "s0:h1"), "/pauses/0/count") > 0.0);
    assert_eq!(live["flows"]["retransmits"], 0);
    let [live, simulated] = [live, simulated].map(|summary| number(&summary, "/goodput_bps"));
    assert_near("goodput", live, simulated, 0.1);
}

#[test]
fn sprayed_flows_go_round_a_link_that_fails() {
    if !have_root() {
        return;
    }
    let folder = Folder::with_scenario(
        r#"
        transport = "l2dct"
        switch = { balance = "spray" }
        traffic = [{ kind = "flow", from = "h0..h1", to = "h2..h3", bytes = "2MB" }]
        [topology]
        kind = "leaf-spine"
        leaves = 2
        hosts_per_leaf = 2
        spines = 2
        rate = "1Gbps"
        delay = "25us"
        failure = [{ a = "s0", b = "s2", at = "5ms" }]
        "#,
    );
    let live = valid_run(&folder, "--target xdp");
    assert_eq!(live["flows"]["completed"], 2);
    assert!(number(&live, "/drops/link_down") > 0.0);
    let sent = |name| number(port(&live, name), "/tx_packets");
    assert!(sent("s0:s2") > 100.0 && sent("s0:s3") > 2.0 * sent("s0:s2"));
}

#[test]
#[ignore = "twenty live runs at 10 Gb/s take a minute or two"]
fn d2tcp_misses_fewer_deadlines_than_dctcp() {
    if !have_root() {
        return;
    }
    let [dctcp, d2tcp] = ["dctcp", "d2tcp"].map(|kind| {
        let mut missed = [0.0; 2];
        for seed in 1..=10 {
            let overrides =
                format!("transport.kind={kind} topology.hosts=21 traffic.0.rounds=3 seed={seed}");
            let both = Both::run("mixed-deadlines", &overrides);
            let mean_fct = |summary| number(summary, "/completion/fct_ns/mean");
            let (live, simulated) = (mean_fct(&both.live), mean_fct(&both.simulated));
            assert_near("FCT", live, simulated, 0.1);
            missed = [0, 1].map(|target| missed[target] + both.missed()[target]);
        }
        println!("{kind} missed {missed:?} deadlines of 600, live and simulated");
        assert_near("deadlines met", 600.0 - missed[0], 600.0 - missed[1], 0.1);
        missed[0]
    });
    assert!(d2tcp < dctcp);
}
