//! A live run that calls itself valid agrees with the simulator.

use std::process::Stdio;
use std::thread::sleep;
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;
use weir_hoststack::PROTOCOLS;
use weir_wire::Random;

use crate::live::valid_run;
use crate::namespace::Namespace;
use crate::support::{Ended, Folder, assert_near, cores_to_myself, number};

/// Each frame takes an eighth of a full one's time. Format 1 has no jitter to hide lateness in.
const TINY_FLOWS: &str = r#"
format = 1
topology = { kind = "star", hosts = 3, rate = "1Gbps", delay = "1us" }
traffic = [{ kind = "poisson", sizes = "100B", load = 0.01, flows = 100 }]
"#;

/// Twenty flows, 5 ms apart, none of which crosses the long and slow link.
fn beside_a_long_link() -> String {
    let senders = ["h1"; 20];
    format!(
        "format = 1
         traffic = [{{ kind = 'flow', from = {senders:?}, to = 'h0', bytes = '1KB', stagger = '5ms' }}]
         [topology]
         kind = 'dumbbell'
         hosts = 4
         rate = '1Gbps'
         delay = '5us'
         core_rate = '100Mbps'
         core_delay = '5ms'"
    )
}

fn fct(summary: &Value, figure: &str) -> f64 {
    number(summary, &format!("/completion/fct_ns/{figure}"))
}

#[test]
fn calibration_slows_down_for_tiny_flows_and_for_the_shortest_path() {
    let sooner = beside_a_long_link().replace("stagger = '5ms'", "stagger = '200us'");
    for scenario in [TINY_FLOWS, &sooner] {
        if Namespace::several::<1>().is_none() {
            return;
        }
        let folder = Folder::with_scenario(scenario);
        let (live, simulated) = (valid_run(&folder, "--target packet"), folder.run(""));
        assert_near("FCT", fct(&live, "mean"), fct(&simulated, "mean"), 0.1);
    }
}

#[test]
fn a_stall_that_few_frames_meet_makes_a_run_invalid() {
    if Namespace::several::<1>().is_none() {
        return;
    }
    let folder = Folder::with_scenario(&beside_a_long_link());
    let _alone = cores_to_myself();
    let mut command = folder.command("run scenario.toml --target packet --dilation 30 --json");
    let mut run = command.stdout(Stdio::piped()).spawn().unwrap();
    let id = Pid::from_raw(run.id() as i32);
    // A flow starts every 150 ms of the wall, so every stop within the run delays one.
    while run.try_wait().unwrap().is_none() {
        for (signal, millis) in [(Signal::SIGSTOP, 200), (Signal::SIGCONT, 1_000)] {
            kill(id, signal).unwrap();
            sleep(Duration::from_millis(millis));
        }
    }
    let ended = Ended::from(run.wait_with_output().unwrap()).with_status(3);
    let problems = ended.json()["problems"].to_string();
    assert!(problems.contains("the latest frame was"), "{problems}");
    assert!(problems.contains("raise --dilation to"), "{problems}");
}

fn pick<T: Copy>(random: &mut Random, choices: &[T]) -> T {
    choices[random.below(choices.len() as u64) as usize]
}

/// A small scenario, and a line about it. Its flows are listed, so that no seed changes them.
fn draw(random: &mut Random) -> (String, String) {
    let transport = pick(random, &Vec::from_iter(PROTOCOLS)).name;
    let (megabits, delay) = (
        pick(random, &[100, 1_000, 10_000]),
        pick(random, &[1, 5, 25]),
    );
    let (shape, keys) = pick(
        random,
        &[
            ("star", "kind = 'star', hosts = 6"),
            (
                "long core",
                "kind = 'dumbbell', hosts = 6, core_delay = '400us'",
            ),
            (
                "slow core",
                "kind = 'dumbbell', hosts = 6, core_rate = '100Mbps', core_delay = '50us'",
            ),
            (
                "leaf-spine",
                "kind = 'leaf-spine', leaves = 2, hosts_per_leaf = 3, spines = 2",
            ),
        ],
    );
    let (mix, sizes) = pick(
        random,
        &[
            ("tiny", &[1, 100, 300][..]),
            ("small", &[100, 1_448, 3_000, 10_000]),
            ("mixed", &[100, 1_000, 20_000, 60_000]),
            ("bulk", &[40_000, 100_000]),
        ],
    );
    // From all at once to one at a time, in the time that the largest takes.
    let gap = pick(random, &[0, 1, 4]) * sizes[sizes.len() - 1] * 8_000 / megabits;
    let count = 2 + random.below(if mix == "bulk" { 5 } else { 15 });
    let flows = (0..count).map(|nth| {
        let from = 1 + random.below(5);
        let to = pick(random, &[0, 0, (from + 1) % 6]);
        let (bytes, start) = (pick(random, sizes), nth * gap + random.below(20_000));
        format!(
            "{{ kind = 'flow', from = 'h{from}', to = 'h{to}', bytes = {bytes}, start = '{start}ns' }},\n"
        )
    });
    let scenario = format!(
        "transport = '{transport}'
         topology = {{ {keys}, rate = '{megabits}Mbps', delay = '{delay}us' }}
         traffic = [{}]",
        flows.collect::<String>()
    );
    let line =
        format!("{transport:<11} {shape:<10} {megabits:>5}M {delay:>2}us {count:>2} {mix:<5}");
    (scenario, line)
}

/// `WEIR_TARGET` replaces `packet`, and `WEIR_SEED` draws other scenarios.
#[test]
#[ignore = "takes minutes"]
fn of_fifty_varied_runs_none_is_both_valid_and_wrong() {
    let target = std::env::var("WEIR_TARGET").unwrap_or("packet".into());
    let seed = std::env::var("WEIR_SEED").map_or(1, |seed| seed.parse().unwrap());
    let (mut valid, mut wrong) = (0, Vec::new());
    for index in 0..50 {
        let random = &mut Random::new(seed, "verdict", index);
        let (scenario, mut line) = draw(random);
        let folder = Folder::with_scenario(&scenario);
        let seeds = (1..=10).map(|seed| folder.run(&format!("--set seed={seed}")));
        let simulated: Vec<_> = seeds.collect();
        // Every fifth has a dilation of its own, which may well be too small.
        let mut options = format!("run scenario.toml --json --target {target}");
        if index % 5 == 4 {
            options += &format!(" --dilation {}", pick(random, &[3, 30, 300]));
        }
        let ended = folder.weir(&options);
        assert!(!ended.stdout.is_empty(), "{scenario}\n{}", ended.stderr);
        let live = ended.json();

        let mut agrees = true;
        for figure in ["mean", "p99"] {
            let all = || simulated.iter().map(|summary| fct(summary, figure));
            let expected = fct(&simulated[0], figure);
            let spread = (all().fold(0.0, f64::max) - all().fold(f64::MAX, f64::min)) / expected;
            let error = fct(&live, figure) / expected - 1.0;
            agrees &= error.abs() <= spread.max(0.1);
            let [error, spread] = [error, spread].map(|share| share * 100.0);
            line += &format!("  {figure} {error:+6.1}% (seeds {spread:4.1}%)");
        }
        let verdict = match (live["valid"] == true, agrees) {
            (true, true) => "valid".to_owned(),
            (true, false) => "VALID AND WRONG".to_owned(),
            (false, _) => format!("invalid: {}", live["problems"][0]),
        };
        let how = if index % 5 == 4 { "fixed" } else { "" };
        let dilation = number(&live, "/dilation");
        println!("{index:>2} {line} {how:>5} {dilation:>5}x {verdict}");
        valid += u32::from(live["valid"] == true);
        wrong.extend((live["valid"] == true && !agrees).then_some(scenario));
    }
    println!(
        "{valid} of 50 were valid, and {} of those wrong",
        wrong.len()
    );
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}
