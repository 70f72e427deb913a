//! HPCC, TIMELY and DCQCN beside the ns-3 of HPCC's authors (9f4be2a). To see the figures:
//!
//! ```sh
//! cargo test --workspace --test protocols hpcc_ns3 -- --nocapture
//! ```

use crate::{Run, assert_near};

/// The idle round trip is 20 us, for which the reference's constants of TIMELY are Weir's.
const STAR: &str = r#"
topology = { kind = "star", rate = "100Gbps", delay = "5us", jitter = "0ns" }
transport = { handshake = false }
traffic = [{ kind = "long", from = "h1", to = "h0" }]
"#;

/// A transport, and the payload of its full frame.
type Kind = (&'static str, u64);
const HPCC: Kind = ("hpcc", 1392);
const TIMELY: Kind = ("timely", 1448);
const DCQCN: Kind = ("dcqcn", 1444);

/// The length of each flow of an incast.
const FRAMES: u64 = 1400;
/// A full frame's time on a link.
const FRAME_MILLIS: f64 = 1538.0 * 8.0 / 1e8;

fn run(kind: &str, flows: u64, overrides: &str) -> Run {
    // What the reference's 32 MiB leave after each port's headroom and reserve. It also counts a
    // frame's 24 B outside the packet.
    let pool = ((32 << 20) - (flows + 1) * 191_596) * 1514 / 1538;
    let hosts = format!("topology.hosts={} traffic.0.from=h1..h{flows}", flows + 1);
    let all = format!("transport.kind={kind} switch.pfc_pool={pool} {hosts} {overrides}");
    Run::text(STAR, &all)
}

/// Holds an incast to the reference's mean and last completion time over the floor, and to its
/// longest queue. Gives the pauses.
#[track_caller]
fn incast((kind, mss): Kind, flows: u64, reference: [f64; 3]) -> f64 {
    let sized = format!("traffic.0.kind=flow traffic.0.bytes={}", FRAMES * mss);
    let floor = (flows * FRAMES) as f64 * FRAME_MILLIS;
    // Only DCQCN's marks are random.
    let seeds = if kind == DCQCN.0 { 5 } else { 1 };
    let mut sums = [0.0; 4];
    for seed in 1..=seeds {
        let run = run(kind, flows, &format!("{sized} seed={seed}"));
        let ends = run.ends();
        let pauses = run.details.pauses.iter();
        sums[0] += ends.iter().sum::<f64>() / flows as f64 / floor;
        sums[1] += ends[ends.len() - 1] / floor;
        sums[2] += run.port("s0:h0").queue_max_pkts as f64;
        sums[3] += pauses.map(|class| class.count).sum::<u64>() as f64;
    }
    let [mean, last, queue, pauses] = sums.map(|sum| sum / f64::from(seeds));
    let what = format!("{kind}, incast of {flows}");
    println!("{what}: mean {mean:.3}, last {last:.3}, longest queue {queue:.0}, {pauses} pauses");
    assert_near(&what, mean, reference[0], 0.05);
    assert_near(&what, last, reference[1], 0.05);
    // The reference counts HPCC's window in payload, which makes it 6% longer.
    assert!((queue - reference[2]).abs() <= 0.07 * reference[2]);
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
    incast(HPCC, 1, [1.166, 1.166, 0.0]);
    incast(HPCC, 8, [1.045, 1.086, 1226.0]);
    assert_eq!(incast(HPCC, 32, [1.007, 1.054, 5436.0]), 0.0);
    // A pacer that bursts after a wait for the window drives these two apart, to 0.85.
    assert!(long(HPCC, 2, [0.951, 0.28]) > 0.98);
    assert!(long(HPCC, 16, [0.952, 1.61]) > 0.98);
}

#[test]
fn timely_agrees() {
    incast(TIMELY, 1, [1.117, 1.117, 0.0]);
    incast(TIMELY, 8, [1.014, 1.014, 9800.0]);
    let pauses = incast(TIMELY, 32, [0.994, 1.003, 16_820.0]);
    assert_near("pauses", pauses, 500.0, 0.25);
    assert!(long(TIMELY, 2, [0.894, 62.8]) > 0.98);
    // The reference's, once a new rate applies at once there too. Unchanged, it is 0.681 busy.
    assert!(long(TIMELY, 16, [0.705, 113.0]) > 0.98);
}

/// The queue of the incast is the reference's once that cuts at the first mark, as the paper does.
#[test]
fn dcqcn_agrees() {
    incast(DCQCN, 1, [1.117, 1.117, 0.0]);
    incast(DCQCN, 8, [1.130, 1.132, 3112.0]);
    assert!(long(DCQCN, 2, [0.988, 28.8]) > 0.95);
    assert!(long(DCQCN, 16, [0.989, 180.2]) > 0.95);
}
