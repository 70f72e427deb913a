//! Every transport under loss, duplication, reordering and failed links.

use proptest::prelude::*;
use weir_scenario::records::Status;

use crate::{Run, aim, assert_near, climbs_slowly, transports};

const FABRIC: &str = r#"
[topology]
kind = "leaf-spine"
leaves = 2
hosts_per_leaf = 3
spines = 2
rate = "1Gbps"
delay = "10us"

[[traffic]]
kind = "poisson"
sizes = "1B..60KB"
load = 0.5
flows = 40

[[traffic]]
kind = "incast"
from = "h1..h5"
to = "h0"
bytes = "50KB"
rounds = 3
"#;

#[track_caller]
fn assert_nothing_allocated(run: &Run) {
    for port in &run.summary.ports {
        assert_eq!(port.allocated_bps.unwrap_or(0), 0, "{}", port.name);
    }
}

/// What the hosts sent and the links doubled was received by a host, or dropped under a name.
fn assert_conserved(run: &Run) {
    let (switches, hosts) = run
        .summary
        .ports
        .split_at(run.summary.ports.len() - run.summary.hosts);
    let sum = |ports: &[_], count: &dyn Fn(&weir_report::summary::PortSummary) -> u64| {
        ports.iter().map(count).sum::<u64>()
    };
    let to_host = |port: &weir_report::summary::PortSummary| match port.name.contains(":h") {
        true => port.tx_packets - port.drops_by_cause.get("link_loss").unwrap_or(&0),
        false => 0,
    };
    let dropped = sum(&run.summary.ports, &|port| port.drops);
    assert_eq!(
        sum(hosts, &|port| port.tx_packets),
        sum(switches, &to_host) + dropped
    );
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(800))]

    #[test]
    fn every_flow_ends_and_every_rate_returns(
        kind in prop::sample::select(transports()),
        seed: u32,
        handshake: bool,
        rack: bool,
        faults in prop::array::uniform3(prop::sample::select(&[0.0, 0.005, 0.03][..])),
    ) {
        let [loss, duplicate, reorder] = faults;
        let run = Run::text(FABRIC, &format!(
            "duration=200s seed={seed} transport.kind={kind} transport.handshake={handshake} \
             transport.rack={rack} transport.min_rto=1ms topology.loss={loss} \
             topology.duplicate={duplicate} topology.reorder={reorder} topology.reorder_delay=300us"
        ));
        prop_assert_eq!(run.summary.flows.completed, 55);
        for (planned, record) in run.plan.flows.iter().zip(&run.records.flows) {
            prop_assert_eq!(Some(record.acked), planned.bytes);
        }
        assert_nothing_allocated(&run);
        // A switch makes its pause frames itself.
        if duplicate == 0.0 && run.details.pauses.iter().all(|class| class.count == 0) {
            assert_conserved(&run);
        }
    }
}

#[test]
fn d3_holds_grants_while_flows_run_and_none_after_three_percent_loss() {
    let lossy = "topology.loss=0.03 traffic.1.stop=100ms";
    let during = Run::example("reservation", &format!("{lossy} duration=100ms"));
    assert!(during.port("s0:h0").allocated_bps.unwrap() > 500_000_000);
    let after = Run::example("reservation", lossy);
    assert!(after.summary.flows.retransmits > 100);
    assert_nothing_allocated(&after);
}

/// Grants come back exactly, so nothing waits for an epoch or an expiry to pass.
#[test]
fn without_faults_every_rate_returns_with_its_flow() {
    for kind in ["d3", "pdq"] {
        let overrides = format!("transport.kind={kind}");
        let end = Run::text(FABRIC, &overrides)
            .records
            .end
            .elapsed()
            .as_micros();
        assert_nothing_allocated(&Run::text(
            FABRIC,
            &format!("{overrides} duration={}us", end + 300),
        ));
    }
}

#[test]
fn the_link_passes_on_when_a_sender_vanishes() {
    let toml = r#"
        duration = "60ms"
        warmup = "30ms"
        traffic = [
          { kind = "flow", from = "h1", to = "h0", bytes = "5MB", deadline = "48ms" },
          { kind = "long", from = "h2", to = "h0" },
        ]
        [topology]
        kind = "star"
        hosts = 3
        rate = "1Gbps"
        delay = "25us"
        failure = [{ a = "h1", b = "s0", at = "10ms" }]
    "#;
    for kind in transports() {
        let later = match climbs_slowly(kind) {
            true => "warmup=200ms duration=230ms",
            false => "",
        };
        let run = Run::text(toml, &format!("transport.kind={kind} {later}"));
        assert_near(kind, run.wire_rates()[1], 1000.0 * aim(kind, 1500.0), 0.05);
    }
}

#[test]
fn senders_give_up_when_their_receiver_vanishes() {
    let toml = r#"
        traffic = [{ kind = "flow", from = "h1..h2", to = "h0", bytes = "1MB" }]
        [topology]
        kind = "star"
        hosts = 3
        rate = "100Mbps"
        delay = "1ms"
        failure = [{ a = "h0", b = "s0", at = "20ms", until = "1000s" }]
    "#;
    for kind in transports() {
        let run = Run::text(toml, &format!("transport.kind={kind}"));
        let (flows, end) = (&run.records.flows, run.records.end.elapsed().as_secs_f64());
        assert!(flows.iter().all(|flow| flow.disconnected), "{kind}");
        assert!((30.0..70.0).contains(&end), "{kind}: {end}");
    }
}

#[test]
fn flows_move_to_the_other_spine_when_a_link_fails() {
    let toml = r#"
        traffic = [{ kind = "flow", from = ["h0", "h1", "h2", "h0", "h1", "h2"], to = ["h3", "h4", "h5", "h4", "h5", "h3"], bytes = "1MB" }]
        [topology]
        kind = "leaf-spine"
        leaves = 2
        hosts_per_leaf = 3
        spines = 2
        rate = "1Gbps"
        delay = "10us"
        failure = [{ a = "s0", b = "s2", at = "3ms" }]
    "#;
    for kind in transports() {
        let mut lost = 0;
        for seed in 1..=5 {
            let run = Run::text(toml, &format!("transport.kind={kind} seed={seed}"));
            // All six through one link need 51 ms.
            let most = if climbs_slowly(kind) { 131.0 } else { 80.0 };
            assert!(
                run.ends()[5] < most,
                "{kind}, seed {seed}: {:?}",
                run.ends()
            );
            lost += run.summary.drops.get("link_down").unwrap_or(&0);
        }
        assert!(lost > 0, "{kind}");
    }
}

#[test]
fn a_run_ends_even_if_no_packet_gets_through() {
    for kind in transports() {
        let overrides = format!(
            "transport.kind={kind} topology.loss=0.99 traffic.0.from=h1 traffic.0.bytes=100MB transport.rto=60s"
        );
        let run = Run::example("one-at-a-time", &overrides);
        assert_eq!(run.records.flows[0].status, Status::Unfinished, "{kind}");
    }
}

#[test]
fn a_warning_names_a_lost_connection_and_does_not_blame_the_threshold() {
    let lone = "transport.kind=dctcp traffic.0.from=h1";
    let cut = "topology.failure.0.a=h0 topology.failure.0.b=s0 topology.failure.0.at=1ms \
               topology.failure.0.until=60s";
    let warnings = |more| {
        Run::example("one-at-a-time", &format!("{lone} {more}"))
            .summary
            .warnings
    };
    assert!(warnings(cut)[0].starts_with("1 flow lost a connection, flow 0 first"));
    assert_eq!(
        warnings("topology.loss=2% traffic.0.from=h1..h2 switch.ecn_threshold=200pkt"),
        [""; 0]
    );
}
