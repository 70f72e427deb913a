//! Every transport on links of any MTU and rate, and on fabrics whose links differ.

use crate::{Run, aim, assert_near, climbs_slowly, transports};

const PAIR: &str = r#"
topology = { kind = "star", hosts = 3, rate = "10Gbps", delay = "5us", jitter = "0ns" }
# Only Reno heeds this. Without it, a timeout would hide what Reno does with the link.
transport = { ecn = true }
traffic = [{ kind = "flow", from = "h1..h2", to = "h0", bytes = "10MB" }]
"#;

/// The share of the bottleneck's time that the two flows' payload took.
fn efficiency(run: &Run, bytes_each: f64, bps: f64) -> f64 {
    2.0 * bytes_each * 8.0 / bps / (run.ends()[1] / 1e3)
}

fn least_efficiency(transport: &str, mtu: f64, bytes: f64) -> f64 {
    // Each of TIMELY's steps waits for a packet. From the least rate, two flows need 3,300 frames.
    let frames = bytes / mtu;
    match climbs_slowly(transport) {
        true => (0.9 * frames / (frames + 3300.0)).min(0.5),
        false => 0.9 * aim(transport, mtu),
    }
}

#[test]
fn every_transport_fills_its_frames_and_the_link_at_any_mtu() {
    for transport in transports() {
        for mtu in [576.0, 4096.0, 9000.0] {
            let case = format!("transport.kind={transport} topology.mtu={mtu}");
            let run = Run::text(PAIR, &case);
            let port = run.port("s0:h0");
            let mean = port.tx_bytes as f64 / port.tx_packets as f64;
            assert!(mean <= mtu + 38.0 && mean > mtu / 2.0, "{case}: {mean}");
            let most = (mtu - 52.0) / (mtu + 38.0);
            let reached = efficiency(&run, 1e7, 1e10) / most;
            let expected = least_efficiency(transport, mtu, 2e7)..=1.0;
            assert!(expected.contains(&reached), "{case}: {reached}");
        }
    }
}

/// 100 full frames from an open connection, and one ACK back, over two links.
#[test]
fn a_lone_flow_takes_exactly_its_frames_time() {
    for (mtu, rate, picos_a_byte) in [
        (576, "10G", 800),
        (9000, "10G", 800),
        (9000, "1.6T", 5),
        (1500, "1.6T", 5),
    ] {
        let bytes = 100 * (mtu - 52);
        let sets = format!(
            "topology.mtu={mtu} topology.rate={rate} traffic.0.from=h1 traffic.0.bytes={bytes} \
             transport.kind=reno transport.handshake=false transport.initial_window=100"
        );
        let run = Run::text(PAIR, &sets);
        let picos = (101 * (mtu + 38) + 2 * 90) * picos_a_byte + 4 * 5_000_000_u64;
        assert_near(&sets, run.ends()[0], picos as f64 / 1e9, 1e-9);
        let slowdown = run.summary.completion.slowdown.as_ref().unwrap().mean;
        assert_near(&sets, slowdown, 1.0, 1e-4);
    }
}

#[test]
fn every_transport_fills_a_link_of_1600_gigabits() {
    let fabric = "topology.kind=dumbbell topology.hosts=8 topology.rate=400G topology.core_rate=1.6T \
                  traffic.0.from=h0..h3 traffic.0.to=h4..h7";
    for transport in transports() {
        // D3's header limits the rate of one flow, so it takes four to fill the link.
        let (shape, flows) = match transport {
            "d3" => (fabric, 4.0),
            _ => ("topology.rate=1.6T", 2.0),
        };
        let sets = format!(
            "{shape} transport.kind={transport} topology.mtu=9000 topology.delay=1us traffic.0.bytes=200MB"
        );
        let run = Run::text(PAIR, &sets);
        let least = flows * 2e8 * 8.0 * 9038.0 / 8948.0 / 1.6e12 * 1e3;
        let reached = least / run.ends().last().unwrap();
        let expected = least_efficiency(transport, 9000.0, flows * 2e8)..=1.0;
        assert!(expected.contains(&reached), "{transport}: {reached}");
    }
}

#[test]
fn an_oversubscribed_rack_and_an_overridden_link_set_the_pace() {
    let fabric = r#"
        duration = "20ms"
        warmup = "10ms"
        traffic = [{ kind = "long", from = "h0..h3", to = "h4..h7" }]
        [topology]
        kind = "leaf-spine"
        leaves = 2
        hosts_per_leaf = 4
        spines = 1
        rate = "10Gbps"
        delay = "2us"
        oversubscription = "2:1"
    "#;
    let total = |text: &str| Run::text(text, "").wire_rates().iter().sum();
    assert_near("2:1", total(fabric), 20_000.0, 0.01);
    let narrowed = format!("{fabric}override = [{{ a = 's2', b = 's1', rate = '5G' }}]");
    assert_near("one link of 5G", total(&narrowed), 5_000.0, 0.01);
}
