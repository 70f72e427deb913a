//! The trimming queue, and what NDP and NSCC make of it.

use weir_report::Report;

use crate::{Run, assert_near};

const INCAST: &str = r#"
topology = { kind = "star", hosts = 301, rate = "10Gbps", delay = "10us" }
transport = { kind = "ndp", handshake = false }
traffic = [{ kind = "flow", from = "h1..h8", to = "h0", bytes = "200KB" }]
"#;

#[test]
fn each_trimmed_packet_is_sent_again_once_and_nothing_times_out() {
    for overrides in ["", "transport.kind=nscc", "switch.programs=hpcc"] {
        let run = Run::text(INCAST, overrides);
        let report = Report::with_details(&run.plan, &run.records, &run.details);
        let trimmed = report
            .summary()
            .ports
            .iter()
            .filter_map(|port| port.trimmed);
        let flows = &run.summary.flows;
        assert_eq!(
            (run.port("s0:h0").drops, flows.timeouts),
            (0, 0),
            "{overrides}"
        );
        assert_eq!(Vec::from_iter(trimmed), [flows.retransmits], "{overrides}");
    }
}

#[test]
fn the_coin_keeps_senders_in_step_from_taking_every_place() {
    let run = Run::text(
        INCAST,
        "topology.jitter=0ns traffic.0.from=h1..h2 transport.ndp_window=200",
    );
    let resent = [0, 1].map(|flow| run.records.flows[flow].retransmits);
    assert!(
        resent[0] < 4 * resent[1] && resent[1] < 4 * resent[0],
        "{resent:?}"
    );
}

#[test]
fn a_crowd_that_overflows_the_header_queue_still_ends() {
    for kind in ["ndp", "nscc"] {
        let run = Run::text(
            INCAST,
            &format!("transport.kind={kind} traffic.0.from=h1..h300"),
        );
        assert!(run.port("s0:h0").drops > 0, "{kind}");
        assert!(
            run.ends()[299] < 1.7 * 300.0 * 0.171,
            "{kind}: {}",
            run.ends()[299]
        );
    }
}

#[test]
fn one_pull_queue_shares_the_hosts_link_evenly_whatever_the_round_trips() {
    let toml = r#"
        duration = "10ms"
        warmup = "5ms"
        transport = { kind = "ndp" }
        topology = { kind = "leaf-spine", leaves = 2, hosts_per_leaf = 3, spines = 2, rate = "10Gbps", delay = "1us", core_delay = "20us" }
        traffic = [{ kind = "long", from = "h1..h4", to = "h0" }]"#;
    for rate in Run::text(toml, "").wire_rates() {
        assert_near("a flow's rate", rate, 0.99 * 2500.0, 0.01);
    }
}
