//! Short flows at a full port, whose times turn on which frames are dropped. No run repeats another,
//! so real packets are held to the simulator's spread over seeds.

use std::ops::RangeInclusive;

use serde_json::Value;

use crate::bmv2::have_bmv2;
use crate::live::{have_root, valid_run};
use crate::support::{Folder, number, port};

const SCENARIO: &str = include_str!("../../examples/short-among-long.toml");

/// The range of fifty runs reaches about 2.2 standard deviations each way, which is nearly four of
/// the mean of three.
const SIMULATED_SEEDS: u32 = 50;
const LIVE_SEEDS: u32 = 3;

const RENO: &str = "--set transport.kind=reno";
const DROP_TAIL: &str = "--set switch.queue=drop-tail";
/// Flows without a size all have one rank, so admission by rank lets them fill the FIFO.
const BY_RANK: &str = "--set switch.queue=aifo";
const BY_RANK_SIZED: &str =
    "--set switch.queue=aifo --set traffic.0.kind=flow --set traffic.0.bytes=40MB";

const FIGURES: [&str; 4] = ["mean FCT, us", "median FCT, us", "mean queue", "drops"];

/// Each of the [`FIGURES`], from a `run` with each seed up to `seeds`.
fn over_seeds(seeds: u32, options: &str, run: impl Fn(&str) -> Value) -> [Vec<f64>; 4] {
    let mut figures: [Vec<f64>; 4] = Default::default();
    for seed in 1..=seeds {
        let summary = run(&format!("{options} --set seed={seed}"));
        assert_eq!(summary["flows"]["completed"], 60);
        let (fct, port) = (&summary["completion"]["fct_ns"], port(&summary, "s0:h0"));
        figures[0].push(number(fct, "/mean") / 1e3);
        figures[1].push(number(fct, "/p50") / 1e3);
        figures[2].push(number(port, "/queue_mean_pkts"));
        figures[3].push(number(port, "/drops"));
    }
    figures
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

fn spread(values: &[f64]) -> RangeInclusive<f64> {
    let values = || values.iter().copied();
    values().fold(f64::MAX, f64::min)..=values().fold(f64::MIN, f64::max)
}

/// Holds each figure's mean on `target` to its range in the simulator.
fn assert_within_spread(target: &str, options: &str) {
    let folder = Folder::with_scenario(SCENARIO);
    let simulated = over_seeds(SIMULATED_SEEDS, options, |options| folder.run(options));
    let on_target = format!("{options} --target {target}");
    let live = over_seeds(LIVE_SEEDS, &on_target, |options| {
        valid_run(&folder, options)
    });
    for ((name, live), simulated) in FIGURES.into_iter().zip(live).zip(simulated) {
        let line = format!(
            "{on_target}: {name}: {:.1} of {live:.1?}; simulated, {:.1} of {:.1?}",
            mean(&live),
            mean(&simulated),
            spread(&simulated)
        );
        println!("{line}");
        assert!(spread(&simulated).contains(&mean(&live)), "{line}");
    }
}

#[test]
fn drop_tail_on_af_xdp_is_within_the_simulators_spread() {
    if have_root() {
        assert_within_spread("xdp", RENO);
        assert_within_spread("xdp", DROP_TAIL);
    }
}

#[test]
fn reno_on_bmv2_is_within_the_simulators_spread() {
    if have_bmv2() {
        assert_within_spread("bmv2", RENO);
    }
}

#[test]
fn pfabrics_senders_under_drop_tail_on_bmv2_are_within_the_simulators_spread() {
    if have_bmv2() {
        assert_within_spread("bmv2", DROP_TAIL);
    }
}

#[test]
fn admission_by_rank_on_bmv2_is_within_the_simulators_spread() {
    if have_bmv2() {
        assert_within_spread("bmv2", BY_RANK_SIZED);
    }
}

#[test]
fn each_queue_is_quicker_than_the_next_whatever_the_seeds() {
    let folder = Folder::with_scenario(SCENARIO);
    let spreads = ["", BY_RANK_SIZED, BY_RANK, DROP_TAIL].map(|options| {
        let [mean_fcts, ..] = over_seeds(10, options, |options| folder.run(options));
        spread(&mean_fcts)
    });
    for pair in spreads.windows(2) {
        assert!(pair[0].end() < pair[1].start(), "{spreads:?}");
    }
}
