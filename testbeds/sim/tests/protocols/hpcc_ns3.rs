//! HPCC, TIMELY and DCQCN beside the ns-3 of HPCC's authors (9f4be2a). To see the figures:
//!
//! ```sh
//! cargo test --workspace --test protocols hpcc_ns3 -- --nocapture
//! ```

use crate::{Run, assert_near};

/// The idle round trip is 20 us, for which the reference's constants of TIMELY are Weir's.
const STAR: &str = r#"
topology = { kind = "star", hosts = 33, rate = "100Gbps", delay = "5us", jitter = "0ns" }
transport = { handshake = false }
traffic = [{ kind = "long", from = "h1", to = "h0" }]
"#;

/// A transport, and the payload of its full frame.
type Kind = (&'static str, u64);
const HPCC: Kind = ("hpcc", 1392);
const TIMELY: Kind = ("timely", 1448);
const DCQCN: Kind = ("dcqcn", 1444);

/// A full frame's time on a link, in milliseconds.
const FRAME: f64 = 1538.0 * 8.0 / 1e8;

fn run(kind: &str, flows: u64, overrides: &str) -> Run {
    // What the reference's 32 MiB leave after each port's headroom and reserve. It also counts a
    // frame's 24 B outside the packet.
    let pool = ((32 << 20) - (flows + 1) * 191_596) * 1514 / 1538;
    let common = format!("transport.kind={kind} traffic.0.from=h1..h{flows} switch.pfc_pool={pool}");
    Run::text(STAR, &format!("{common} {overrides}"))
}

/// Holds flows of so many `frames` to the reference's mean and last completion time over the floor,
/// and to its longest queue.
#[track_caller]
fn incast((kind, mss): Kind, flows: u64, frames: u64, [mean, last, queue]: [f64; 3]) -> u64 {
    let sized = format!("traffic.0.kind=flow traffic.0.bytes={}", frames * mss);
    let run = run(kind, flows, &sized);
    let (ends, floor) = (run.ends(), (flows * frames) as f64 * FRAME);
    let ours = [ends.iter().sum::<f64>() / flows as f64, ends[ends.len() - 1]].map(|t| t / floor);
    let longest = run.port("s0:h0").queue_max_pkts as f64;
    let pauses = (run.summary.ports.iter().flat_map(|port| &port.pauses))
        .map(|pauses| pauses.count)
        .sum();
    let what = format!("{kind}, {flows} x {frames}");
    println!("{what}: mean and last {ours:.3?}, longest queue {longest}, {pauses} pauses");
    assert_near(&what, ours[0], mean, 0.05);
    assert_near(&what, ours[1], last, 0.05);
    // The reference counts HPCC's window in payload, which makes it 6% longer.
    assert!((longest - queue).abs() <= 0.07 * queue, "{what}: {longest}");
    pauses
}

/// Holds long flows to the reference's share of the link and mean queue, and gives Jain's index.
#[track_caller]
fn long((kind, _): Kind, flows: u64, [busy, queue]: [f64; 2]) -> f64 {
    let run = run(kind, flows, "warmup=10ms duration=30ms");
    let port = run.port("s0:h0");
    let (ours, mean) = (port.utilization, port.queue_mean_pkts);
    let jain = run.summary.long_flows.as_ref().unwrap().jain_index.unwrap();
    let what = format!("{kind}, {flows} long flows");
    println!("{what}: busy {ours:.3}, mean queue {mean:.1}, Jain index {jain:.3}");
    assert_near(&what, ours, busy, 0.03);
    // DCQCN marks at random, and both queues are of one run.
    assert!((mean - queue).abs() <= 0.25 * queue, "{what}: {mean}");
    jain
}

#[test]
fn hpcc_agrees() {
    incast(HPCC, 1, 1400, [1.166, 1.166, 0.0]);
    incast(HPCC, 8, 1400, [1.045, 1.086, 1226.0]);
    assert_eq!(incast(HPCC, 32, 1400, [1.007, 1.054, 5436.0]), 0);
    // A pacer that bursts after a wait for the window drives these two apart, to 0.85.
    assert!(long(HPCC, 2, [0.951, 0.28]) > 0.98);
    assert!(long(HPCC, 16, [0.952, 1.61]) > 0.98);
}

#[test]
fn timely_agrees() {
    incast(TIMELY, 1, 1400, [1.117, 1.117, 0.0]);
    incast(TIMELY, 8, 1400, [1.014, 1.014, 9800.0]);
    let pauses = incast(TIMELY, 32, 1400, [0.994, 1.003, 16_820.0]);
    assert_near("pauses", pauses as f64, 500.0, 0.25);
    assert!(long(TIMELY, 2, [0.894, 62.8]) > 0.98);
    assert!(long(TIMELY, 16, [0.681, 112.0]) > 0.98);
}

/// The queue of the incast is the reference's once that cuts at the first mark, as the paper does.
#[test]
fn dcqcn_agrees() {
    incast(DCQCN, 1, 1400, [1.117, 1.117, 0.0]);
    incast(DCQCN, 8, 1400, [1.130, 1.132, 3112.0]);
    assert!(long(DCQCN, 2, [0.988, 28.8]) > 0.95);
    assert!(long(DCQCN, 16, [0.989, 180.2]) > 0.95);
}
