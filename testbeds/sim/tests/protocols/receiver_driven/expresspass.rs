//! ExpressPass against what follows from its rules.

use crate::{Run, assert_near};

const STAR: &str = r#"
topology = { kind = "star", hosts = 65, rate = "10Gbps", delay = "5us" }
transport = { kind = "expresspass", handshake = false }
traffic = [{ kind = "flow", from = "h1", to = "h0", bytes = "20MB" }]
"#;

/// A credit takes 94 B on the wire.
const DATA_SHARE: f64 = 1538.0 / 1632.0;

#[test]
fn data_leaves_room_for_a_credit_beside_each_frame() {
    let utilization = Run::text(STAR, "").port("s0:h0").utilization;
    assert!(utilization < 1538.0 / 1622.0);
    assert_near("the data's share", utilization, DATA_SHARE, 0.02);
}

#[test]
fn data_starts_a_round_trip_late() {
    let end = |kind| {
        Run::text(
            STAR,
            &format!("traffic.0.bytes=1000B topology.jitter=0ns transport.kind={kind}"),
        )
        .ends()[0]
    };
    assert_near("the wait", end("expresspass") - end("dctcp"), 0.0203, 0.02);
}

#[test]
fn an_incast_drops_credits_and_no_data() {
    // Each sender has its own receiver, so that it is a switch that drops them.
    let flows = (0..32).map(|n| {
        format!(
            "{{ kind = 'flow', from = 'h{n}', to = 'h{}', bytes = '500KB' }}",
            n + 32
        )
    });
    let dumbbell = format!(
        "topology = {{ kind = 'dumbbell', hosts = 64, rate = '10Gbps', delay = '5us' }}\n\
         transport = 'expresspass'\ntraffic = [{}]",
        Vec::from_iter(flows).join(",")
    );
    let core = Run::text(&dumbbell, "");
    assert!(core.port("s1:s0").drops > 1000);
    let edge = Run::text(STAR, "traffic.0.from=h1..h64 traffic.0.bytes=250KB");
    for (run, port) in [(core, "s0:s1"), (edge, "s0:h0")] {
        let port = run.port(port);
        assert_eq!((port.drops, run.summary.flows.retransmits), (0, 0));
        assert!(
            port.queue_mean_pkts < 10.0 && port.utilization > 0.85,
            "{port:?}"
        );
    }
}

#[test]
fn the_seed_reaches_connections_that_have_no_handshake() {
    let toml = r#"
        topology = { kind = "star", hosts = 5, rate = "10Gbps", delay = "5us", jitter = "0ns" }
        transport = { kind = "expresspass", handshake = false }
        traffic = [{ kind = "flow", from = "h1..h4", to = "h0", bytes = "200KB" }]"#;
    let [one, again, other] =
        ["seed=1", "seed=1", "seed=2"].map(|seed| Run::text(toml, seed).ends());
    assert!(one == again && one != other);
}
