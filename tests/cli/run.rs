//! `weir run`: its statistics, its files, and its care for what is already there.

use std::process::Stdio;
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::support::{Ended, Folder, number, port};

const NETWORK: &str = r#"
[topology]
kind = "star"
hosts = 4
rate = "10Gbps"
delay = "5us"

[transport]
kind = "dctcp"
"#;

const LONG_FLOWS: &str = r#"
[[traffic]]
kind = "long"
from = "h1..h2"
to = "h0"
"#;

fn listed_flows(rows: &str) -> Folder {
    let traffic = "[[traffic]]\nkind = \"flows\"\nfile = \"flows.csv\"";
    let folder = Folder::with_scenario(&format!("{NETWORK}{traffic}"));
    folder.write(
        "flows.csv",
        &format!("src,dst,bytes,start_ns,deadline_ns\n{rows}"),
    );
    folder
}

fn one_flow() -> Folder {
    listed_flows("h1,h0,10000,0,\n")
}

#[test]
fn lone_flows_have_a_slowdown_of_one_in_every_size_class() {
    let folder = listed_flows(
        "h1,h0,1,0,\nh1,h0,1449,1000000,\nh2,h3,100000,2000000,\n\
         h2,h0,100001,3000000,\nh3,h1,10000001,4000000,\n",
    );
    let summary = folder.run(
        "--set transport.handshake=false --set transport.initial_window=100 \
         --set topology.jitter=0ns --out out",
    );
    for flow in folder.rows("out/flows.csv") {
        assert_eq!(flow["slowdown"], "1.0000", "{flow:?}");
    }
    let counts = [0, 1, 2].map(|n| number(&summary, &format!("/size_classes/{n}/count")));
    assert_eq!(counts, [3.0, 1.0, 1.0]);
}

#[test]
fn the_fluid_schedule_lets_the_shorter_flow_go_first() {
    let folder = listed_flows("h1,h0,1448000,0,\nh2,h0,144800,0,\n");
    folder.run("--out out");
    let waits = folder.rows("out/flows.csv").into_iter().map(|flow| {
        flow["fluid_ns"].parse::<u64>().unwrap() - flow["ideal_ns"].parse::<u64>().unwrap()
    });
    // A hundred frames of 1,538 B at 10 Gb/s.
    assert_eq!(waits.collect::<Vec<_>>(), [123_040, 0]);
}

#[test]
fn late_and_unfinished_flows_miss_their_deadlines() {
    let folder =
        listed_flows("h1,h0,1000,0,900000\nh2,h0,1000,0,1000\nh3,h2,90000000,0,5000000000\n");
    let summary = folder.run("--set duration=1ms --out out");
    let counts = ["completed", "unfinished", "deadline_met", "deadline_missed"];
    let counts = counts.map(|key| number(&summary["flows"], &format!("/{key}")));
    assert_eq!(counts, [2.0, 1.0, 1.0, 2.0]);
    let cut_short = &folder.rows("out/flows.csv")[2];
    assert_eq!(
        [&cut_short["status"], &cut_short["fct_ns"]],
        ["unfinished", ""]
    );
}

#[test]
fn goodput_leaves_out_the_warm_up_and_the_table_shows_the_bottleneck() {
    let times = "duration = \"20ms\"\nwarmup = \"10ms\"";
    let folder = Folder::with_scenario(&format!("{times}{NETWORK}{LONG_FLOWS}"));
    let table = folder
        .weir("run scenario.toml --out out")
        .with_status(0)
        .stdout;
    assert!(table.starts_with("Valid run"), "{table}");
    assert!(
        table.contains("s0:h0") && !table.contains("s0:h3"),
        "{table}"
    );

    let summary = serde_json::from_str(&folder.read("out/summary.json")).unwrap();
    let payload_rate = 1e10 * 1448.0 / 1538.0;
    assert!((number(&summary, "/goodput_bps") / payload_rate - 1.0).abs() < 0.02);
    assert!(number(port(&summary, "s0:h0"), "/marks") > 0.0);
    let flows = folder.rows("out/flows.csv");
    let acked: f64 = flows
        .iter()
        .map(|f| f["bytes"].parse::<f64>().unwrap())
        .sum();
    assert!((acked * 8.0 / 0.02 / payload_rate - 1.0).abs() < 0.02);
    assert!(flows.iter().all(|flow| flow["status"] == "unfinished"));
    assert!(!folder.rows("out/port-series.csv").is_empty());
    assert!(!folder.rows("out/flow-series.csv").is_empty());
}

#[test]
fn dctcp_that_drops_without_marking_gets_a_warning() {
    let folder = Folder::with_scenario(&format!("duration = \"5ms\"{NETWORK}{LONG_FLOWS}"));
    let summary = folder.run("--set switch.buffer=20pkt --set switch.ecn_threshold=20pkt");
    assert!(summary["warnings"].to_string().contains("none was marked"));
}

#[test]
fn a_folder_of_results_repeats_its_run_byte_for_byte() {
    let traffic = "[[traffic]]\nkind = \"poisson\"\nsizes = \"web-search\"\nload = 0.5\nflows = 40";
    let folder = listed_flows("h1,h0,10000,0,\n");
    folder.write(
        "scenario.toml",
        &format!("{}\n{traffic}", folder.read("scenario.toml")),
    );
    folder.run("--set seed=7 --out first");
    folder.run("--set seed=8 --out other");
    std::fs::remove_file(folder.path("flows.csv")).unwrap();
    folder
        .weir("run first/scenario.toml --out again")
        .with_status(0);
    assert_eq!(
        folder.read("first/flows.csv"),
        folder.read("again/flows.csv")
    );
    assert_ne!(
        folder.read("first/flows.csv"),
        folder.read("other/flows.csv")
    );
    let header = "id,src,dst,bytes,start_ns,fct_ns,slowdown,deadline_ns,status,timeouts,\
                  retransmits,goodput_bps";
    assert!(folder.read("first/flows.csv").starts_with(header));
}

#[test]
fn results_are_replaced_only_when_asked_and_other_files_never() {
    let folder = one_flow();
    let forced = "run scenario.toml --out a/out --force";
    folder.run("--out a/out --capture s0:h0");
    assert!(
        folder
            .list("a/out")
            .iter()
            .any(|name| name.ends_with(".pcapng"))
    );
    folder
        .weir("run scenario.toml --out a/out")
        .failed(2, "--force");

    folder.write("a/out/notes.txt", "mine");
    folder.weir(forced).failed(2, "notes.txt");
    std::fs::remove_file(folder.path("a/out/notes.txt")).unwrap();
    folder.weir(forced).with_status(0);
    assert!(
        !folder
            .list("a/out")
            .iter()
            .any(|name| name.ends_with(".pcapng"))
    );
    assert_eq!(folder.list("a"), ["out"]);

    folder.write("theirs/summary.json", "{}");
    folder
        .weir("run scenario.toml --out theirs --force")
        .failed(2, "not Weir's");
    folder
        .weir("run scenario.toml --out flows.csv --force")
        .failed(2, "flows.csv");
    assert_eq!(folder.read("theirs/summary.json"), "{}");
}

#[test]
fn an_empty_folder_takes_results_even_while_the_user_stands_in_it() {
    let folder = one_flow();
    for name in ["beside", "here"] {
        std::fs::create_dir(folder.path(name)).unwrap();
    }
    folder.run("--out beside");
    for _ in 0..2 {
        let mut command = folder.command("run ../scenario.toml --out . --force");
        Ended::from(command.current_dir(folder.path("here")).output().unwrap()).with_status(0);
        assert_eq!(folder.list("here"), folder.list("beside"));
    }
}

#[test]
fn bad_input_leaves_no_output() {
    let folder = one_flow();
    for (options, words) in [
        ("--set transport.kind=dctpc", "dctcp"),
        ("--capture s0:h9", "s0:h9"),
        ("--dilation 10", "--target"),
        ("--target xdp --dilation nan", "dilation"),
    ] {
        folder
            .weir(&format!("run scenario.toml --out new/out {options}"))
            .failed(2, words);
        assert_eq!(folder.list("."), ["flows.csv", "scenario.toml"]);
    }
}

#[test]
fn an_interrupted_run_keeps_its_results_and_marks_them() {
    let folder = Folder::with_scenario(&format!("duration = \"100s\"{NETWORK}{LONG_FLOWS}"));
    let mut command = folder.command("run scenario.toml --out out");
    let child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    // The results are staged only once the signal is being caught.
    for _ in (0..3000).take_while(|_| folder.list(".").len() == 1) {
        std::thread::sleep(Duration::from_millis(10));
    }
    kill(Pid::from_raw(child.id() as i32), Signal::SIGINT).unwrap();
    let ended = Ended::from(child.wait_with_output().unwrap()).with_status(3);
    assert!(ended.stdout.starts_with("INVALID RUN"), "{}", ended.stdout);
    assert!(folder.read("out/INVALID.txt").contains("interrupted"));
    assert_eq!(folder.rows("out/flows.csv").len(), 2);
}

#[test]
fn a_closed_stdout_does_not_cost_the_results() {
    let folder = one_flow();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = folder.command("run scenario.toml --out out");
    Ended::from(command.stdout(writer).output().unwrap()).with_status(0);
    assert_eq!(folder.rows("out/flows.csv").len(), 1);
}

#[test]
fn threads_change_no_result_file() {
    let folder = Folder::with_scenario(
        "topology = { kind = 'fat-tree', k = 8, rate = '10Gbps', delay = '2us' }
         traffic = [{ kind = 'permutation', bytes = '50KB' }]",
    );
    for threads in [1, 3] {
        folder.run(&format!(
            "--threads {threads} --capture s0:h0 --out {threads}"
        ));
    }
    let mut tables = folder.list("1");
    tables.retain(|name| name.ends_with(".csv") || name.ends_with(".pcapng"));
    assert!(tables.len() >= 4 && tables.contains(&"s0-h0.pcapng".into()));
    for name in tables {
        let [one, three] =
            [1, 3].map(|threads| std::fs::read(folder.path(format!("{threads}/{name}"))).unwrap());
        assert!(one == three, "{name}");
    }
    for (arguments, status, words) in [
        ("--threads 65", 2, "--threads is at most 64"),
        ("--threads 0", 2, "--threads"),
        ("--threads 2 --target fluid", 2, "use --target sim"),
        (
            "--threads 2 --set controller.scheduler=fair",
            0,
            "--threads has no effect",
        ),
    ] {
        (folder.weir(&format!("run scenario.toml {arguments}"))).failed(status, words);
    }
}
