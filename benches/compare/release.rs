//! Today's Weir beside the first release, which is built from this repository's history.

use std::path::{Path, PathBuf};
use std::process::Command;

use weir_pktgen::Policy;

use crate::circuit::Circuit;
use crate::namespace::have;
use crate::pairs::{Rounds, verdict};
use crate::simulator::{FAT_TREE, STAR};

const RELEASE: &str = "055f4ec";

/// The `main` of the release's program for [`alone`](crate::alone).
const MAIN: &str = r#"#![allow(dead_code, missing_docs)]
#[path = "../benches/compare/alone.rs"]
mod alone;
#[path = "../benches/compare/circuit.rs"]
mod circuit;
fn main() {
    alone::run(&Vec::from_iter(std::env::args().skip(2)));
}
"#;

pub(crate) struct Release(PathBuf);

impl Release {
    /// The first build takes about a quarter of an hour of CPU.
    pub(crate) fn build() -> Self {
        let tree = Path::new(env!("CARGO_TARGET_TMPDIR")).join(RELEASE);
        let succeed = |command: &mut Command| assert!(command.status().unwrap().success());
        if !tree.join("Cargo.toml").exists() {
            let archive = tree.with_extension("tar");
            std::fs::create_dir_all(&tree).unwrap();
            succeed(
                Command::new("git")
                    .args(["archive", RELEASE, "-o"])
                    .arg(&archive),
            );
            succeed(
                Command::new("tar")
                    .arg("-xf")
                    .arg(archive)
                    .current_dir(&tree),
            );
        }
        for (name, text) in [
            ("examples/alone.rs", MAIN),
            ("benches/compare/alone.rs", include_str!("alone.rs")),
        ] {
            // An unchanged file is not built again.
            if std::fs::read(tree.join(name)).ok().as_deref() != Some(text.as_bytes()) {
                std::fs::write(tree.join(name), text).unwrap();
            }
        }
        let build = "build --release --locked --features dpdk --bin weir --example alone --target-dir target";
        succeed(
            Command::new(env!("CARGO"))
                .args(build.split(' '))
                .current_dir(&tree),
        );
        Self(tree)
    }

    /// Its `weir`.
    pub(crate) fn command(&self) -> PathBuf {
        self.0.join("target/release/weir")
    }

    /// Today's program for [`alone`](crate::alone), and the release's.
    fn programs(&self) -> [PathBuf; 2] {
        let theirs = self.0.join("target/release/examples/alone");
        [std::env::current_exe().unwrap(), theirs]
    }

    /// The first figure of today's job and of the release's, in turn.
    fn in_turn(&self, jobs: [&[&str]; 2]) -> Rounds<f64> {
        let [ours, theirs] = self.programs();
        let first = |program, job| figures(&mut Command::new(program), job)[0];
        Rounds::take(&[&|| first(&ours, jobs[0]), &|| first(&theirs, jobs[1])])
    }
}

fn figures(program: &mut Command, job: &[&str]) -> Vec<f64> {
    let output = program.arg("--alone").args(job).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let output = String::from_utf8(output.stdout).unwrap();
    (output.split_whitespace().map(|word| word.parse().unwrap())).collect()
}

pub(crate) fn circuits() -> bool {
    let (release, mut met) = (Release::build(), true);
    for circuit in Circuit::all() {
        let name = circuit.name();
        let rounds = release.in_turn([&["circuit", &name, "100"]; 2]);
        let ratio = rounds.ratio([&format!("{name}, Mpps"), "the release's"]);
        let floor = if circuit.policy == Policy::Ecn {
            2.0
        } else {
            1.7
        };
        met &= verdict(&format!("at least {floor}"), ratio >= floor);
    }
    met
}

/// The instructions that `program` spends on a frame of `circuit`. It is the difference between a
/// long run and a short one, so starting up does not count.
fn instructions_a_frame(program: &Path, circuit: &str) -> f64 {
    let [short, long] = ["100", "600"].map(|window| {
        let profile = tempfile::NamedTempFile::new().unwrap();
        let mut valgrind = Command::new("valgrind");
        let out = format!("--callgrind-out-file={}", profile.path().display());
        valgrind.args(["--tool=callgrind", &out]).arg(program);
        let frames = figures(&mut valgrind, &["circuit", circuit, window])[1];
        let profile = std::fs::read_to_string(profile.path()).unwrap();
        let total = profile
            .lines()
            .find_map(|line| line.strip_prefix("totals: "));
        (total.unwrap().parse::<f64>().unwrap(), frames)
    });
    (long.0 - short.0) / (long.1 - short.1)
}

pub(crate) fn instructions() -> bool {
    if !have(&["valgrind"]) {
        return false;
    }
    let (programs, mut met) = (Release::build().programs(), true);
    for name in Circuit::all().into_iter().map(Circuit::name) {
        let [ours, theirs] = programs
            .each_ref()
            .map(|program| instructions_a_frame(program, &name));
        println!(
            "  {name:20} {ours:6.0} a frame; the release {theirs:6.0}; ratio {:.2}",
            ours / theirs
        );
        if name == "ecn-empty" {
            met = verdict("at most half", 2.0 * ours <= theirs);
        }
    }
    met
}

pub(crate) fn simulator() -> bool {
    let (release, mut met) = (Release::build(), true);
    let fabric = include_str!("../../examples/pfabric-websearch.toml");
    // The release has no jitter, and no key for it.
    let old_fabric = Vec::from_iter(fabric.lines().filter(|line| !line.starts_with("jitter")));
    let (fabric, old_fabric) = (["simulate", fabric], ["simulate", &old_fabric.join("\n")]);
    let cases: [(&str, [&[&str]; 2]); 4] = [
        ("star", [&["simulate", STAR]; 2]),
        ("144 hosts", [&fabric, &old_fabric]),
        (
            "10,000 flows",
            [&["simulate", FAT_TREE, "traffic.0.flows=10000"]; 2],
        ),
        (
            "100,000 flows",
            [&["simulate", FAT_TREE, "traffic.0.flows=100000"]; 2],
        ),
    ];
    for (name, jobs) in cases {
        let ratio = release
            .in_turn(jobs)
            .ratio([&format!("{name}, seconds"), "the release's"]);
        met &= verdict("at most 1.05", ratio <= 1.05);
    }
    met
}

/// Links between the first edge switch of a pod and the first switch above it fail, one each
/// millisecond; then those of the second edge switches.
pub(crate) fn planning() -> bool {
    let intact = r#"
        traffic = [{ kind = "flow", from = "h1", to = "h0", bytes = 1000 }]
        [topology]
        kind = "fat-tree"
        k = 32
        rate = "10Gbps"
        delay = "1us"
    "#;
    let failures = (0..64).map(|n| {
        let (first, at) = (n % 32 * 16, n + 1);
        let (edge, above) = (first + n / 32, 512 + first);
        format!("[[topology.failure]]\na = 's{edge}'\nb = 's{above}'\nat = '{at}ms'\n")
    });
    let failing = format!("{intact}\n{}", String::from_iter(failures));
    let rounds = Release::build().in_turn([&["plan", &failing], &["plan", intact]]);
    let ratio = rounds.ratio(["64 failures, seconds", "the release with none"]);
    verdict("at most 1", ratio <= 1.0)
}
