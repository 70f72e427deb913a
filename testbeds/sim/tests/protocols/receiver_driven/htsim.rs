//! NDP beside htsim (841d9e7), and NSCC beside uet-htsim (40ccb05). To see the figures:
//!
//! ```sh
//! cargo test --workspace --test protocols htsim -- --nocapture --include-ignored
//! ```

use crate::{Run, assert_near};

/// Flows of one size that start together on a fat-tree.
struct Case {
    name: &'static str,
    k: u64,
    bytes: u64,
    /// The sender and receiver of each flow, by number.
    ends: fn(u64) -> (u64, u64),
    flows: u64,
    /// The flows on the busiest host's link.
    sharing: u64,
    /// That link's time for them in the references, whose frames carry 1,474 B, in microseconds.
    floor: f64,
}

const SHIFT_16: Case = Case {
    name: "shift 16",
    k: 4,
    bytes: 2_000_000,
    ends: |n| (n, (n + 8) % 16),
    flows: 16,
    sharing: 1,
    floor: 167.0,
};
const SHIFT_128: Case = Case {
    name: "shift 128",
    k: 8,
    ends: |n| (n, (n + 64) % 128),
    flows: 128,
    ..SHIFT_16
};
const INCAST_16: Case = Case {
    name: "incast 16",
    ends: |n| (8 + n, 0),
    flows: 8,
    sharing: 8,
    floor: 1335.7,
    ..SHIFT_16
};
const INCAST_128: Case = Case {
    name: "incast 128",
    k: 8,
    bytes: 500_000,
    ends: |n| (16 + 7 * n, 0),
    flows: 16,
    sharing: 16,
    floor: 669.3,
};

/// htsim's queue of 8 counts the packet being sent, and its headers all but always go first.
const NDP: (&str, u64) = (
    "transport=ndp transport.ndp_window=120 switch.ndp_queue=7 switch.ndp_header_turns=100000",
    1444,
);
const OBLIVIOUS: (&str, u64) = ("transport=nscc transport.nscc_reps=false", 1440);
const MANY_ENTROPIES: (&str, u64) = (
    "transport=nscc transport.nscc_reps=false transport.nscc_entropies=1024",
    1440,
);
const REPS: (&str, u64) = ("transport=nscc", 1440);

/// Means over the runs.
struct Outcome {
    what: String,
    /// The least, mean and greatest completion time over the floor, each beside the reference's.
    ratios: [(f64, f64); 3],
    resent: f64,
}

impl Case {
    /// A transport has its overrides and its MSS. The `reference` is in microseconds.
    fn run(&self, (overrides, mss): (&str, u64), reference: [f64; 3]) -> Outcome {
        let Self { k, bytes, .. } = *self;
        let flows = (0..self.flows).map(self.ends).map(|(from, to)| {
            format!("{{ kind = 'flow', from = 'h{from}', to = 'h{to}', bytes = {bytes} }}")
        });
        let toml = format!(
            "topology = {{ kind = 'fat-tree', k = {k}, rate = '100Gbps', delay = '1us', jitter = '0ns' }}\n\
             traffic = [{}]",
            Vec::from_iter(flows).join(",")
        );
        let on_the_wire = bytes + bytes.div_ceil(mss) * (1538 - mss);
        let floor = (self.sharing * on_the_wire) as f64 * 8.0 / 1e5;
        let runs = 3;
        let (mut times, mut resent) = ([0.0; 3], 0.0);
        for seed in 1..=runs {
            let run = Run::text(
                &toml,
                &format!("seed={seed} {overrides} transport.handshake=false"),
            );
            let ends = run.ends();
            let mean = ends.iter().sum::<f64>() / ends.len() as f64;
            for (sum, millis) in times.iter_mut().zip([ends[0], mean, ends[ends.len() - 1]]) {
                *sum += millis * 1e3 / f64::from(runs);
            }
            resent += run.summary.flows.retransmits as f64 / f64::from(runs);
        }
        let ratios = [0, 1, 2].map(|n| (times[n] / floor, reference[n] / self.floor));
        let what = format!("{}, {overrides}", self.name);
        println!("{what}: floor {floor:.1}, {times:.1?} us, {ratios:.3?}, {resent:.0} resent");
        Outcome {
            what,
            ratios,
            resent,
        }
    }
}

impl Outcome {
    #[track_caller]
    fn assert_all_within(&self, tolerance: f64) {
        for (ours, theirs) in self.ratios {
            assert_near(&self.what, ours, theirs, tolerance);
        }
    }
}

#[test]
fn ndps_permutations_are_within_5_percent() {
    SHIFT_16
        .run(NDP, [188.5, 188.9, 189.2])
        .assert_all_within(0.05);
    SHIFT_128
        .run(NDP, [191.1, 196.8, 204.9])
        .assert_all_within(0.05);
}

#[test]
fn ndps_incasts_are_within_5_percent_and_trim_little_but_the_first_windows() {
    let small = INCAST_16.run(NDP, [1360.4, 1365.0, 1369.2]);
    let large = INCAST_128.run(NDP, [689.4, 696.6, 702.6]);
    for (outcome, flows) in [(&small, 8.0), (&large, 16.0)] {
        outcome.assert_all_within(0.05);
        assert_near("resent", outcome.resent, 120.0 * flows, 0.15);
        let [(first, _), _, (last, _)] = outcome.ratios;
        assert_near("the last flow", last, first, 0.02);
    }
}

#[test]
fn nsccs_permutations_are_within_10_percent_with_1024_entropies() {
    SHIFT_16
        .run(MANY_ENTROPIES, [185.7, 188.4, 192.3])
        .assert_all_within(0.1);
    SHIFT_128
        .run(MANY_ENTROPIES, [186.7, 191.7, 200.1])
        .assert_all_within(0.1);
}

#[test]
fn few_entropies_load_paths_unevenly_and_reps_makes_up_for_it() {
    let oblivious = SHIFT_16.run(OBLIVIOUS, [189.9, 207.3, 249.0]);
    let reps = SHIFT_16.run(REPS, [188.3, 196.7, 216.3]);
    assert!(oblivious.ratios[2].0 > 1.1 * reps.ratios[2].0);
}

#[test]
#[ignore = "only prints figures for the manual"]
fn few_entropies_on_the_large_tree() {
    SHIFT_128.run(OBLIVIOUS, [189.3, 214.5, 291.2]);
    SHIFT_128.run(REPS, [187.2, 208.7, 256.1]);
}

#[test]
fn the_slowest_flow_of_nsccs_incasts_is_within_5_percent() {
    let outcomes = [
        INCAST_16.run(OBLIVIOUS, [1125.4, 1271.0, 1378.0]),
        INCAST_16.run(REPS, [1145.9, 1284.0, 1380.2]),
        INCAST_128.run(OBLIVIOUS, [510.6, 635.2, 728.1]),
        INCAST_128.run(REPS, [506.7, 632.2, 721.6]),
    ];
    for Outcome { what, ratios, .. } in outcomes {
        assert_near(&what, ratios[2].0, ratios[2].1, 0.05);
    }
}
