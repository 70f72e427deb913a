//! Reno and DCTCP, and what holds for every transport.

use crate::{Run, assert_near, transports};

#[test]
fn dctcp_fills_the_link_with_a_queue_near_k() {
    // DCTCP paper, 3.3: the queue peaks at K + N, as each flow adds a segment. With delayed ACKs
    // the odd segment of a small window waits at the receiver, so such a flow adds two.
    for (flows, ack_every, peak) in [(2, 2, 2), (10, 2, 10), (40, 1, 40), (40, 2, 80)] {
        let overrides = format!("traffic.0.from=h1..h{flows} transport.ack_every={ack_every}");
        let run = Run::example("long-flows", &overrides);
        let port = run.port("s0:h0");
        assert!(
            port.utilization >= 0.99 && port.drops == 0,
            "{flows}: {port:?}"
        );
        assert!(port.queue_p99_pkts <= 65 + peak + 5, "{flows}: {port:?}");
        let long = run.summary.long_flows.as_ref().unwrap();
        assert!(long.jain_index.unwrap() >= 0.97, "{flows}: {long:?}");
    }
}

#[test]
fn reno_fills_the_buffer_unless_it_hears_marks() {
    let run = Run::example("long-flows", "transport.kind=reno");
    let port = run.port("s0:h0");
    assert!(
        port.queue_max_pkts == 1000 && port.queue_mean_pkts > 500.0,
        "{port:?}"
    );
    assert!(
        port.drops > 0 && port.marks == 0 && port.utilization >= 0.99,
        "{port:?}"
    );

    let run = Run::example("long-flows", "transport.kind=reno transport.ecn=true");
    let port = run.port("s0:h0");
    assert!(
        port.drops == 0 && port.marks > 0 && port.queue_max_pkts < 100,
        "{port:?}"
    );
}

#[test]
fn dctcp_takes_an_incast_in_the_time_that_its_bytes_need() {
    for senders in [1, 5, 10, 15, 20, 25, 40] {
        let run = Run::example("incast", &format!("traffic.0.from=h1..h{senders}"));
        let incast = &run.summary.incasts[0];
        assert_eq!(incast.rounds, 200);
        let mean = incast.duration_ns.unwrap().mean;
        assert_near(&format!("{senders} senders"), mean, 8.497e6, 0.05);
    }
}

#[test]
fn reno_collapses_in_an_incast_because_the_buffer_is_shallow() {
    let timeouts = |overrides: &str| {
        let run = Run::example("incast", &format!("transport.kind=reno {overrides}"));
        run.summary.incasts[0].rounds_with_timeouts
    };
    assert_eq!(timeouts("traffic.0.from=h1"), 0);
    assert!(timeouts("traffic.0.from=h1..h40") > 100);
    assert_eq!(timeouts("traffic.0.from=h1..h40 switch.buffer=1000pkt"), 0);
}

#[test]
fn a_lone_flow_has_a_slowdown_of_one() {
    let lone = "traffic.0.from=h1 transport.handshake=false transport.initial_window=1000 \
                transport.max_window=1000 topology.jitter=0ns";
    for kind in ["reno", "dctcp", "pfabric"] {
        for bytes in [1, 1448, 1449, 100_000, 1_000_000] {
            let overrides = format!("{lone} transport.kind={kind} traffic.0.bytes={bytes}");
            let run = Run::example("one-at-a-time", &overrides);
            let slowdown = run.summary.completion.slowdown.unwrap().mean;
            assert_near(&overrides, slowdown, 1.0, 0.004);
        }
    }
}

#[test]
fn a_seed_decides_every_result() {
    for kind in transports() {
        let run = |seed| {
            let overrides =
                format!("transport.kind={kind} traffic.0.flows=40 topology.loss=0.001 seed={seed}");
            Run::example("web-search", &overrides).records
        };
        let (first, again) = (run(1), run(1));
        assert_eq!((&first.flows, &first.ports), (&again.flows, &again.ports));
        assert_ne!(first.flows, run(2).flows);
    }
}

/// Karn's rule. The handshake's short frames suggest a round trip far below that of full ones.
#[test]
fn timeouts_cease_once_the_back_off_has_passed_the_round_trip() {
    for kind in ["reno", "dctcp"] {
        let lone = "topology.rate=1Mbps traffic.0.from=h1 traffic.0.bytes=1MB";
        let run = Run::example("one-at-a-time", &format!("{lone} transport.kind={kind}"));
        assert!(run.summary.flows.timeouts < 5, "{:?}", run.summary.flows);
        assert_near(kind, run.ends()[0], 8497.0, 0.05);
    }
}

#[test]
fn the_load_offered_is_that_of_the_narrower_side() {
    let scenario = r#"
        topology = { kind = "star", hosts = 8, rate = "1Gbps", delay = "10us" }
        traffic = [{ kind = "poisson", to = "h0", sizes = "100KB", load = 0.5, flows = 500 }]
    "#;
    assert_near(
        "load",
        Run::text(scenario, "").summary.load.unwrap().offered,
        0.5,
        0.15,
    );
}
