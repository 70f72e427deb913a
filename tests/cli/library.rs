//! The `weir` library, as a program of someone else's uses it.

use std::fs;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;

use weir::report::digest;
use weir::{Event, Metric, Runner, Sweep, Target};

use crate::support::{Folder, number, share_cores};

const INCAST: &str = r#"
    topology = { kind = "star", hosts = 5, rate = "1Gbps", delay = "25us" }
    traffic = [{ kind = "incast", from = "h1..h4", to = "h0", bytes = "100KB", rounds = 2 }]
"#;

#[test]
fn a_run_gives_the_figures_and_files_of_the_command() {
    let folder = Folder::with_scenario(INCAST);
    let printed = folder.run("--set transport.kind=pdq --out command");
    let _shared = share_cores();
    let runner = Runner::new(Target::Sim);
    let plan = runner.load(folder.path("scenario.toml"), &["transport.kind=pdq"]);
    let plan = plan.unwrap();

    let run = runner.run(&plan).unwrap();
    let goodput = run.summary().goodput_bps as f64;
    assert_eq!(goodput, number(&printed, "/goodput_bps"));
    assert_eq!(run.measurements().flows.len(), 8);
    assert_eq!(run.report(), None);

    let run = runner.run_into(&plan, folder.path("library")).unwrap();
    assert_eq!(run.report(), Some(&*folder.path("library/report.html")));
    assert_eq!(folder.list("library"), folder.list("command"));
    let flows = |name| folder.read(&format!("{name}/flows.csv"));
    assert_eq!(flows("library"), flows("command"));

    let refusal = runner.run_into(&plan, folder.path("library")).unwrap_err();
    assert!(refusal.to_string().contains("holds earlier results"));
    let runner = runner.force(true);
    runner.run_into(&plan, folder.path("library")).unwrap();
}

#[test]
fn a_sweep_returns_its_cells_and_resumes() {
    let (folder, starts) = (Folder::with_scenario(INCAST), Mutex::new(Vec::new()));
    let _shared = share_cores();
    let runner = Runner::new(Target::Sim).on_event(|event| {
        if let Event::SweepStarted { kept, pending, .. } = event {
            starts.lock().unwrap().push((kept, pending));
        }
    });
    let sweep = Sweep::new(folder.path("scenario.toml"))
        .vary("topology.rate=1Gbps,100Mbps")
        .seeds(2);
    runner.sweep(&sweep, folder.path("out")).unwrap();
    let comparison = runner.sweep(&sweep, folder.path("out")).unwrap();
    assert_eq!(*starts.lock().unwrap(), [(0, 4), (4, 0)]);

    let goodput: Metric = "goodput_bps".parse().unwrap();
    let [fast, slow] = comparison.cells() else {
        panic!("{comparison}");
    };
    assert_eq!(slow.values, ["100Mbps"]);
    let [fast, slow] = [fast, slow].map(|cell| cell.estimate(&goodput).unwrap());
    assert_eq!((fast.count, slow.count), (2, 2));
    assert!(slow.mean < 100e6 && fast.mean > 100e6, "{fast:?} {slow:?}");
    assert!(folder.read("out/report.html").contains("<svg"));
}

#[test]
fn a_stopped_run_is_returned_as_invalid() {
    let _shared = share_cores();
    let stop = AtomicBool::new(true);
    let runner = Runner::new(Target::Sim).stop_on(&stop);
    let long = r#"traffic.0={ kind = "long", from = "h1", to = "h0" }"#;
    let plan = runner.parse(INCAST, &[long, "duration=1000s"]).unwrap();
    let summary = runner.run(&plan).unwrap().summary().clone();
    assert!(!summary.valid && summary.problems[0].contains("interrupted"));
}

#[test]
fn bad_input_is_refused_before_anything_runs() {
    let folder = Folder::with_scenario(INCAST);
    let sim = || Runner::new(Target::Sim);
    let plan = sim().parse(INCAST, &[]).unwrap();
    let sweep = Sweep::new(folder.path("scenario.toml")).vary("seed");
    for (refusal, words) in [
        (sim().parse(INCAST, &["transport=dctpc"]).err(), "`dctcp`"),
        (sim().dilation(10.0).run(&plan).err(), "a live run"),
        (Runner::new(Target::Cluster).run(&plan).err(), "inventory"),
        (sim().sweep(&sweep, folder.path("out")).err(), "its values"),
        ("ns3".parse::<Target>().err(), "one of sim, fluid, xdp"),
    ] {
        let refusal = refusal.expect(words);
        assert!(refusal.is_bad_input(), "{refusal}");
        assert!(refusal.to_string().contains(words), "{refusal}");
    }
    assert_eq!(folder.list("."), ["scenario.toml"]);
}

/// Rewrites the stored files of the run in `out`, and their checksums.
fn rewrite(folder: &Folder, edit: impl Fn(&str, String) -> String) {
    let mut checksums = String::new();
    for line in folder.read("out/SHA256SUMS").lines() {
        let name = line.split_once("  ").unwrap().1;
        let contents = edit(name, folder.read(&format!("out/{name}")));
        checksums += &format!("{}  {name}\n", digest(contents.as_bytes()));
        fs::write(folder.path("out").join(name), contents).unwrap();
    }
    folder.write("out/SHA256SUMS", &checksums);
}

#[test]
fn results_of_a_protocol_that_this_program_lacks_are_drawn() {
    let folder = Folder::with_scenario(INCAST);
    folder.run("--set transport.kind=dctcp --out out");
    let plots = folder.list("out/plots");
    rewrite(&folder, |_, text| text.replace("dctcp", "theirs"));
    folder.weir("run out/scenario.toml").failed(2, "`theirs`");
    folder.weir("report out").with_status(0);
    assert!(folder.read("out/report.html").contains("theirs on 5 hosts"));
    assert_eq!(folder.list("out/plots"), plots);

    rewrite(&folder, |name, text| match name {
        "setup.json" => text.replace(r#""peer":5"#, r#""peer":6"#),
        _ => text,
    });
    let ended = folder.weir("report out");
    ended.failed(2, "setup.json: it does not describe a network");
}
