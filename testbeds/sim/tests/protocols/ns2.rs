//! XCP, ExpressPass and PIAS beside their authors' ns-2, and Swift beside htsim. To see the figures:
//!
//! ```sh
//! cargo test --workspace --test protocols ns2 -- --nocapture
//! ```

use crate::{Run, assert_near};

/// A scenario, the payload of its full frame, and that frame's time at the shared port.
struct Case {
    toml: &'static str,
    mss: u64,
    frame_millis: f64,
}

const XCP: Case = Case {
    toml: r#"
        warmup = "5s"
        duration = "10s"
        switch = { buffer = "100000pkt" }
        transport = { kind = "xcp", handshake = false, min_rto = "1s" }
        traffic = [{ kind = "long", from = "h1", to = "h0" }]
        [topology]
        kind = "star"
        rate = "1Gbps"
        delay = "10ms"
        jitter = "0ns"
        override = [{ a = "h0", b = "s0", rate = "100Mbps" }]"#,
    mss: 1444,
    frame_millis: 1538.0 * 8.0 / 1e5,
};

const EXPRESSPASS: Case = Case {
    toml: r#"
        warmup = "10ms"
        duration = "30ms"
        topology = { kind = "star", rate = "10Gbps", delay = "5us", jitter = "0ns" }
        switch = { buffer = "100000pkt" }
        transport = { kind = "expresspass", handshake = false }
        traffic = [{ kind = "long", from = "h1", to = "h0" }]"#,
    mss: 1444,
    frame_millis: 1538.0 * 8.0 / 1e7,
};

const PIAS: Case = Case {
    toml: r#"
        warmup = "100ms"
        duration = "200ms"
        topology = { kind = "star", rate = "10Gbps", delay = "25us", jitter = "0ns" }
        switch = { buffer = "100000pkt", ecn_threshold = "65pkt" }
        transport = { kind = "pias", ack_every = 1 }
        traffic = [{ kind = "long", from = "h1", to = "h0" }]"#,
    mss: 1448,
    frame_millis: 1538.0 * 8.0 / 1e7,
};

const SWIFT: Case = Case {
    toml: r#"
        warmup = "10ms"
        duration = "30ms"
        topology = { kind = "star", rate = "100Gbps", delay = "5us", jitter = "0ns" }
        switch = { buffer = "100000pkt" }
        transport = { kind = "swift", handshake = false, swift_base_target = "30us", swift_start_window = 165 }
        traffic = [{ kind = "long", from = "h1", to = "h0" }]"#,
    mss: 1448,
    frame_millis: 1538.0 * 8.0 / 1e8,
};

fn star(case: &Case, flows: u64, overrides: &str) -> Run {
    let hosts = format!("topology.hosts={} traffic.0.from=h1..h{flows}", flows + 1);
    Run::text(case.toml, &format!("{hosts} {overrides}"))
}

/// Holds long flows to the reference's share of the link, mean queue and Jain index.
#[track_caller]
fn assert_long(what: &str, run: &Run, port: &str, reference: [f64; 3]) {
    let port = run.port(port);
    let (busy, queue) = (port.utilization, port.queue_mean_pkts);
    let jain = run.summary.long_flows.as_ref().unwrap().jain_index.unwrap();
    println!("{what}: busy {busy:.3}, mean queue {queue:.1}, Jain index {jain:.3}");
    assert_near(what, busy, reference[0], 0.01);
    // Windows are whole packets, so a short queue may differ by one.
    assert!(
        (queue - reference[1]).abs() <= 1.0 + 0.05 * reference[1],
        "{what}: {queue}"
    );
    assert_near(what, jain, reference[2], 0.03);
}

#[track_caller]
fn long(case: &Case, flows: u64, reference: [f64; 3]) {
    let what = format!("{flows} long flows");
    assert_long(&what, &star(case, flows, ""), "s0:h0", reference);
}

/// Holds an incast to the reference's mean and last completion time over the floor.
#[track_caller]
fn incast(case: &Case, flows: u64, frames: u64, reference: [f64; 2], overrides: &str) {
    let bytes = frames * case.mss;
    let sized = format!("warmup=0ms traffic.0.kind=flow traffic.0.bytes={bytes} {overrides}");
    let ends = star(case, flows, &sized).ends();
    let floor = (flows * frames) as f64 * case.frame_millis;
    let mean = ends.iter().sum::<f64>() / flows as f64 / floor;
    let last = ends[ends.len() - 1] / floor;
    let what = format!("{flows} flows of {frames} frames");
    println!("{what}: mean {mean:.3}, last {last:.3}");
    assert_near(&what, mean, reference[0], 0.05);
    assert_near(&what, last, reference[1], 0.05);
}

#[test]
fn xcp_agrees() {
    long(&XCP, 1, [0.999, 0.3, 1.0]);
    long(&XCP, 4, [0.998, 1.2, 1.0]);
    long(&XCP, 32, [0.990, 7.1, 0.999]);
    // Without a handshake, the reference's first window states no RTT, and so gets no feedback.
    incast(&XCP, 1, 1400, [2.098, 2.098], "transport.handshake=true");
    incast(&XCP, 8, 1400, [1.104, 1.196], "transport.handshake=true");
}

#[test]
fn xcp_makes_room_for_a_latecomer_as_fast() {
    for (from, reference) in [(3400, 0.635), (3800, 0.544), (4600, 0.503)] {
        let until = from + 400;
        let sets = format!("traffic.0.stagger=3s warmup={from}ms duration={until}ms");
        let rates = star(&XCP, 2, &sets).wire_rates();
        let share = rates[0] / (rates[0] + rates[1]);
        println!("from {from} ms: the first flow has {share:.3}");
        assert_near("the first flow's share", share, reference, 0.05);
    }
}

#[test]
fn expresspass_agrees() {
    long(&EXPRESSPASS, 1, [0.943, 0.0, 1.0]);
    long(&EXPRESSPASS, 16, [0.942, 0.0, 0.993]);
    long(&EXPRESSPASS, 64, [0.942, 0.0, 0.994]);
    incast(&EXPRESSPASS, 1, 10, [7.127, 7.127], "");
    incast(&EXPRESSPASS, 1, 1400, [1.099, 1.099], "");
    incast(&EXPRESSPASS, 8, 1400, [1.016, 1.072], "");
    incast(&EXPRESSPASS, 32, 100, [0.989, 1.135], "");
}

/// In a star the receiver's own port drops the credits, and here a switch does.
#[test]
fn expresspass_agrees_in_a_dumbbell() {
    let mut toml = String::from(
        r#"
        warmup = "10ms"
        duration = "30ms"
        topology = { kind = "dumbbell", hosts = 32, rate = "10Gbps", delay = "5us", jitter = "0ns" }
        switch = { buffer = "100000pkt" }
        transport = { kind = "expresspass", handshake = false }"#,
    );
    for from in 0..16 {
        let to = from + 16;
        toml += &format!("\n[[traffic]]\nkind = 'long'\nfrom = 'h{from}'\nto = 'h{to}'");
    }
    let run = Run::text(&toml, "");
    assert_long("16 pairs", &run, "s0:s1", [0.941, 0.6, 0.991]);
}

#[test]
fn pias_agrees() {
    long(&PIAS, 2, [1.0, 61.2, 1.0]);
    long(&PIAS, 10, [1.0, 62.1, 0.998]);
    incast(&PIAS, 1, 1400, [1.248, 1.248], "");
}

const SHORT_AMONG_LONG: &str = r#"
duration = "36ms"
topology = { kind = "star", hosts = 4, rate = "10Gbps", delay = "25us", jitter = "0ns" }
switch = { buffer = "100000pkt", ecn_threshold = "65pkt" }
transport = { kind = "pias", ack_every = 1 }
traffic = [
  { kind = "long", from = "h1..h2", to = "h0" },
  { kind = "flow", from = "h3", to = "h0", bytes = 14480, start = "30ms" },
]
"#;

/// The mean completion time of the short flow in microseconds, over starts 100 us apart.
fn short_flow_micros(starts: u32, overrides: &str) -> f64 {
    let mut sum = 0.0;
    for n in 0..starts {
        let sets = format!("traffic.1.start={}us {overrides}", 30_000 + 100 * n);
        let run = Run::text(SHORT_AMONG_LONG, &sets);
        sum += run.summary.completion.fct_ns.unwrap().mean / 1e3;
    }
    let mean = sum / f64::from(starts);
    println!("a short flow among long ones: {mean:.0} us {overrides}");
    mean
}

#[test]
fn pias_speeds_a_short_flow_as_much() {
    assert_near("8 levels", short_flow_micros(1, ""), 215.4, 0.01);
    let dctcp = short_flow_micros(1, "transport.pias_levels=1");
    assert_near("1 level", dctcp, 375.3, 0.05);
    // The reference's once it has Weir's DCTCP, with a standard error of 5%. Unchanged, it is 989.
    let marked = short_flow_micros(30, "traffic.1.bytes=144800");
    assert_near("100 frames", marked, 1487.0, 0.1);
}

#[test]
fn swift_agrees() {
    long(&SWIFT, 2, [1.0, 116.8, 1.0]);
    long(&SWIFT, 16, [1.0, 168.3, 1.0]);
    long(&SWIFT, 128, [1.0, 314.0, 1.0]);
    incast(&SWIFT, 1, 1400, [1.117, 1.117], "");
    incast(&SWIFT, 8, 1400, [1.014, 1.015], "");
    incast(&SWIFT, 32, 1400, [0.998, 1.006], "");
}
