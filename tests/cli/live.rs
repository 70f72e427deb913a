//! `weir run` with real packets.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use nix::unistd::geteuid;
use serde_json::Value;

use crate::namespace::skip;
use crate::support::{Ended, Folder, cores_to_myself, number, port};

/// The incast of the DCTCP paper (Alizadeh et al., SIGCOMM 2010).
pub(crate) const INCAST: &str = r#"
[topology]
kind = "star"
hosts = 21
rate = "1Gbps"
delay = "25us"

[switch]
buffer = "100pkt"
ecn_threshold = "20pkt"

[transport]
kind = "dctcp"
min_rto = "10ms"

[[traffic]]
kind = "incast"
from = "h1..h20"
to = "h0"
bytes = "1MB"
rounds = 40
"#;

const WEB_SEARCH: &str = r#"
[topology]
kind = "star"
hosts = 4
rate = "1Gbps"
delay = "25us"

[switch]
buffer = "250pkt"
ecn_threshold = "20pkt"

[transport]
kind = "dctcp"

[[traffic]]
kind = "poisson"
sizes = "web-search"
load = 0.6
flows = 100
"#;

pub(crate) const NOBODY: u32 = 65_534;

pub(crate) fn have_root() -> bool {
    if !geteuid().is_root() {
        skip("AF_XDP needs root");
    }
    geteuid().is_root()
}

fn run_alone(mut command: Command) -> Ended {
    let _alone = cores_to_myself();
    command.output().unwrap().into()
}

pub(crate) fn valid_run(folder: &Folder, options: &str) -> Value {
    let command = folder.command(&format!("run scenario.toml --json {options}"));
    run_alone(command).with_status(0).json()
}

/// `weir` as a user without privileges, from a copy that such a user can reach.
pub(crate) fn without_root(folder: &Folder, arguments: &str) -> Ended {
    let _alone = cores_to_myself();
    let mut command = folder.command(arguments);
    if geteuid().is_root() {
        fs::set_permissions(folder.path("."), Permissions::from_mode(0o777)).unwrap();
        let mut copy = Command::new("cp");
        assert!(
            copy.arg(command.get_program())
                .arg(folder.path("weir"))
                .status()
                .unwrap()
                .success()
        );
        command = Command::new(folder.path("weir"));
        command
            .args(arguments.split(' '))
            .current_dir(folder.path("."));
        command.uid(NOBODY).gid(NOBODY);
    }
    command.output().unwrap().into()
}

fn mean_queue(summary: &Value) -> f64 {
    let ports = summary["ports"].as_array().unwrap().iter();
    let of_switches = ports.filter(|port| port["name"].as_str().unwrap().starts_with('s'));
    of_switches
        .map(|port| number(port, "/queue_mean_pkts"))
        .sum()
}

#[track_caller]
pub(crate) fn assert_agrees(live: &Value, simulated: &Value) {
    assert_eq!(live["flows"]["completed"], simulated["flows"]["total"]);
    let mean_fct = |summary: &Value| number(summary, "/completion/fct_ns/mean");
    for (what, live, simulated) in [
        ("completion time", mean_fct(live), mean_fct(simulated)),
        ("queue", mean_queue(live), mean_queue(simulated)),
    ] {
        let error = (live / simulated - 1.0).abs();
        assert!(
            error <= 0.1,
            "mean {what}: {live} live, {simulated} simulated"
        );
    }
}

#[test]
fn an_incast_on_af_xdp_agrees_with_the_simulator() {
    if !have_root() {
        return;
    }
    let folder = Folder::with_scenario(INCAST);
    let live = valid_run(&folder, "--target xdp");
    assert_agrees(&live, &folder.run(""));
    assert!(live["io_mode"].as_str().unwrap().starts_with("xdp"));
    assert!(number(&live, "/live/verified_bytes") >= 40e6);
    assert!(number(&live, "/live/lateness_mean_ns") > 0.0);
    assert!(number(port(&live, "s0:h0"), "/marks") > 0.0);
}

#[test]
fn web_search_on_af_xdp_agrees_with_the_simulator() {
    if have_root() {
        let folder = Folder::with_scenario(WEB_SEARCH);
        assert_agrees(&valid_run(&folder, "--target xdp"), &folder.run(""));
    }
}

#[test]
fn a_fabric_with_lossy_links_loses_nothing_else() {
    if !have_root() {
        return;
    }
    let fabric = "kind = \"fat-tree\"\nk = 4\nloss = 0.01";
    let folder = Folder::with_scenario(&INCAST.replace("kind = \"star\"\nhosts = 21", fabric));
    let few = "--set traffic.0.from=h4..h7 --set traffic.0.rounds=2";
    let live = valid_run(
        &folder,
        &format!("--target xdp {few} --out out --capture h4:s2"),
    );
    assert_eq!(live["flows"]["completed"], 8);
    assert!(number(&live, "/flows/retransmits") > 0.0);
    let files = folder.list("out");
    let capture = files.iter().find(|name| name.ends_with(".pcapng")).unwrap();
    assert!(folder.path("out").join(capture).metadata().unwrap().len() > 500_000);
}

#[test]
fn af_packet_needs_no_root() {
    let folder = Folder::with_scenario(INCAST);
    let ended = without_root(
        &folder,
        "run scenario.toml --target packet --json --out out",
    );
    if ended.stderr.contains("user namespace") {
        return skip(&ended.stderr);
    }
    let live = ended.with_status(0).json();
    assert_eq!(live["io_mode"], "packet");
    assert_agrees(&live, &folder.run(""));
    assert_ne!(folder.path("out/flows.csv").metadata().unwrap().uid(), 0);
}

#[test]
fn af_xdp_without_root_names_the_way_out() {
    let folder = Folder::with_scenario(INCAST);
    without_root(&folder, "run scenario.toml --target xdp --out out").failed(1, "--target packet");
    assert!(!folder.path("out").exists());
}

#[test]
fn a_run_made_too_fast_is_invalid_in_every_output() {
    if !have_root() {
        return;
    }
    let folder = Folder::with_scenario(INCAST);
    let fast = "--set topology.rate=100Gbps --set duration=20ms --dilation 1";
    let ended =
        run_alone(folder.command(&format!("run scenario.toml --target xdp {fast} --out out")));
    assert!(ended.with_status(3).stdout.starts_with("INVALID RUN"));
    let summary: Value = serde_json::from_str(&folder.read("out/summary.json")).unwrap();
    assert_eq!(summary["valid"], false);
    assert_eq!(summary["live"]["paused_share"], 0.0);
    assert!(folder.read("out/INVALID.txt").contains("raise --dilation"));
}

#[test]
fn a_topology_past_the_limit_is_refused() {
    let folder = Folder::with_scenario(INCAST);
    let ended = folder.weir("run scenario.toml --target packet --set topology.hosts=1025");
    ended.failed(2, "1024");
    let ended = folder.weir("run scenario.toml --target xdp --set topology.hosts=321");
    ended.failed(2, "--target packet");
}

#[test]
fn a_killed_run_leaves_nothing_behind() {
    if !have_root() {
        return;
    }
    let _alone = cores_to_myself();
    let folder = Folder::with_scenario(INCAST);
    let mut command = folder.command("run scenario.toml --target xdp --dilation 100");
    let mut child = command.stdout(Stdio::null()).spawn().unwrap();
    let links_in = |folder: &str| {
        let targets = fs::read_dir(folder).into_iter().flatten().flatten();
        let targets = targets.filter_map(|entry| fs::read_link(entry.path()).ok());
        targets.map(|target| target.display().to_string())
    };
    // The program's links show that the interfaces exist and that ports are being opened.
    let descriptors = format!("/proc/{}/fd", child.id());
    let is_set_up = || links_in(&descriptors).any(|target| target.contains("bpf_link"));
    for _ in (0..3000).take_while(|_| !is_set_up()) {
        std::thread::sleep(Duration::from_millis(10));
    }
    let namespace = links_in(&descriptors).find(|target| target.starts_with("net:"));
    let interfaces = fs::read_to_string("/proc/self/net/dev").unwrap();
    child.kill().unwrap();
    child.wait().unwrap();

    // A namespace lives only while a mount, a process or a descriptor holds it.
    let namespace = namespace.expect("the run holds its namespace");
    assert!(!interfaces.contains("n0p0"), "{interfaces}");
    assert!(
        !fs::read_to_string("/proc/self/mountinfo")
            .unwrap()
            .contains(&namespace)
    );
    for process in fs::read_dir("/proc").unwrap().flatten() {
        let held = ["ns", "fd"].map(|part| format!("{}/{part}", process.path().display()));
        assert!(
            !held
                .iter()
                .flat_map(|part| links_in(part))
                .any(|target| target == namespace)
        );
    }
    assert_eq!(folder.list("."), ["scenario.toml"]);
}
