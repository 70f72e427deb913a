//! The process behind a run: refused, dying, watched, or with a program of the user's own.

use std::fs;
use std::path::Path;
use std::process::{Child, Stdio};
use std::thread::sleep;
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::scenarios::INCAST;
use super::{attempt, have_bmv2, in_repository, installed, run, stand_in};
use crate::support::{Ended, Folder, cores_to_myself, number};

const RUN: &str = "run scenario.toml --target bmv2 --out out";

fn with_stand_in(folder: &Folder, script: Option<&str>, options: &str) -> Ended {
    stand_in(folder, script, &format!("{RUN} {options}"))
}

#[test]
fn what_bmv2_cannot_do_is_refused_before_it_starts() {
    let folder = Folder::with_scenario(INCAST);
    folder.write("empty.json", "{}");
    folder.write("bare.json", r#"{ "register_arrays": [] }"#);
    let ecn = fs::read_to_string(in_repository("p4/compiled/ecn.json")).unwrap();
    folder.write("ecn.json", &ecn);
    for (options, words) in [
        ("--set switch.queue=sp-pifo", "use the queue aifo"),
        ("--set switch.shared_buffer=1MB", "no shared buffer"),
        ("--set topology.hosts=257", "it can have 256"),
        (
            "--set switch.classes=2",
            "no counterpart of traffic classes",
        ),
        ("--set transport.kind=timely", "pfc, which timely needs"),
        ("--set transport.kind=hpcc", "set switch.pfc=false"),
        (
            "--set transport.kind=hpcc --set switch.pfc=false --set switch.queue=aifo",
            "both hpcc.p4 and pfabric.p4",
        ),
        ("--set controller.placement=hedera", "which Hedera needs"),
        ("--p4 absent.p4", "cannot read absent.p4"),
        ("--p4 empty.json", "not a program for BMv2"),
        ("--p4 bare.json", "start from ecn.p4"),
        (
            "--p4 ecn.json --set transport.kind=rcp",
            "start from rcp.p4",
        ),
    ] {
        with_stand_in(&folder, Some("echo 1.15.5"), options).failed(2, words);
    }
    folder.write("mine.p4", "");
    with_stand_in(&folder, Some("echo 1.15.5"), "--p4 mine.p4").failed(1, "install p4c");
    let ended = folder.weir("run scenario.toml --p4 mine.p4");
    ended.failed(2, "add --target bmv2");
}

#[test]
fn a_changed_program_runs_in_place_of_the_built_in_one() {
    if !have_bmv2() || !installed("p4c-bm2-ss") {
        return;
    }
    let folder = Folder::with_scenario(INCAST);
    let ecn = fs::read_to_string(in_repository("p4/ecn.p4")).unwrap();
    let changed = |to| folder.write("mine.p4", &ecn.replace("Mark.apply(hdr, meta);", to));
    changed("if (meta.waiting.packets >= 10) { mark_to_drop(std); }");
    let summary = run(&folder, "--p4 mine.p4 --set transport.min_rto=1ms");
    assert!(summary["io_mode"].as_str().unwrap().starts_with("mine.p4"));
    assert!(number(&summary, "/drops/program_drop") > 0.0);
    assert_eq!(summary["ecn"]["marks"], 0);
    assert_eq!(summary["flows"]["completed"], 24);

    changed("Mrak.apply(hdr, meta);");
    attempt(&folder, "--p4 mine.p4").failed(2, "mine.p4(12)");
}

/// Starts a run that would take minutes, and gives its switch once frames are passing.
fn running(folder: &Folder) -> (Child, Pid) {
    let mut command = folder.command(&format!("{RUN} --dilation 20000 --control ctl.sock"));
    let child = command.stderr(Stdio::piped()).spawn().unwrap();
    for _ in 0..2000 {
        let threads = fs::read_dir(format!("/proc/{}/task", child.id())).unwrap();
        let children = threads.flatten().map(|t| t.path().join("children"));
        for pid in children.flat_map(fs::read_to_string) {
            let interfaces = fs::read_to_string(format!("/proc/{}/net/dev", pid.trim()));
            let has_received = |line: &str| line.split_whitespace().nth(1) != Some("0");
            let interfaces = interfaces.unwrap_or_default();
            if interfaces
                .lines()
                .any(|l| l.contains("p4") && has_received(l))
            {
                return (child, Pid::from_raw(pid.trim().parse().unwrap()));
            }
        }
        sleep(Duration::from_millis(10));
    }
    panic!("no frame passed: {:?}", child.wait_with_output());
}

#[test]
fn ctl_reads_the_switches_of_a_run_and_cannot_change_them() {
    if !have_bmv2() {
        return;
    }
    // Taken before the run starts: waiting for the cores later could outlast it.
    let _alone = cores_to_myself();
    let folder = Folder::with_scenario(INCAST);
    let (mut run, _) = running(&folder);
    let [shown, changed] = ["--json", "set --buffer 5pkt"].map(|action| {
        let mut command = folder.command(&format!("ctl --control ctl.sock {action}"));
        Ended::from(command.output().unwrap())
    });
    run.kill().unwrap();
    run.wait().unwrap();
    let snapshot = shown.with_status(0).json();
    let port = &snapshot["switches"][0]["ports"][0];
    assert_eq!(snapshot["dilation"], 20_000.0);
    assert_eq!(port["name"], "s0:h0");
    assert_eq!(port["settings"]["rate_bps"], 1_000_000_000);
    changed.failed(2, "--set");
}

fn is_gone(pid: Pid) -> bool {
    // A zombie has no executable, and holds nothing.
    !Path::new(&format!("/proc/{pid}/exe")).exists()
}

#[test]
fn a_switch_that_dies_ends_the_run_and_a_run_that_dies_ends_the_switch() {
    if !have_bmv2() {
        return;
    }
    let _alone = cores_to_myself();
    let folder = Folder::with_scenario(INCAST);
    let (run, switch) = running(&folder);
    kill(switch, Signal::SIGKILL).unwrap();
    Ended::from(run.wait_with_output().unwrap()).failed(1, "s0 ended (signal: 9");
    assert_eq!(folder.list("."), ["scenario.toml"]);

    let (mut run, switch) = running(&folder);
    run.kill().unwrap();
    run.wait().unwrap();
    for _ in (0..500).take_while(|_| !is_gone(switch)) {
        sleep(Duration::from_millis(10));
    }
    assert!(is_gone(switch));
}
