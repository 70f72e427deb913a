//! `weir sweep`: paired keys, summaries alone, and searches.

use std::fs;

use crate::browser::Browser;
use crate::report::assert_sound;
use crate::support::{Folder, share_cores};

const QUERIES: &str = include_str!("../../examples/queries.toml");

/// An answer takes 0.85 ms of the link, and 0.91 ms with the headers and probes of PDQ.
const ANSWERS: &str = "sweep scenario.toml --set traffic.0.bytes=100KB --set topology.hosts=25 \
                       --vary transport.kind=pdq,d3 --vary traffic.0.deadline=500us,5ms,10ms,90ms";
const SEARCH: &str = "--search traffic.0.from=h1..h{1..24} --while deadlines_met>=99%";

fn column(folder: &Folder, file: &str, name: &str) -> Vec<String> {
    let rows = folder.rows(file).into_iter();
    rows.map(|row| row[name].clone()).collect()
}

#[test]
fn a_search_finds_what_trying_every_value_does_in_fewer_runs() {
    let folder = Folder::with_scenario(QUERIES);
    let ended = folder.weir(&format!("{ANSWERS} {SEARCH} --out found"));
    let printed = ended.with_status(0).stdout;
    assert!(printed.contains("h1..h24 or beyond") && printed.contains("none"));
    let all = "--vary traffic.0.from=h1..h{1..24} --summary-only --out all";
    folder.weir(&format!("{ANSWERS} {all}")).with_status(0);

    let runs = folder.rows("all/runs.csv");
    let largest = runs.chunks(24).map(|row| {
        let on_time = row.iter().rfind(|run| run["deadlines_met"] == "1");
        on_time.map_or("", |run| &run["traffic.0.from"])
    });
    let found = column(&folder, "found/search.csv", "traffic.0.from");
    assert_eq!(found, Vec::from_iter(largest));
    assert_eq!(found[..4], ["", "h1..h5", "h1..h10", "h1..h24"]);
    let next = column(&folder, "found/search.csv", "next");
    assert_eq!(next[..4], ["h1..h1", "h1..h6", "h1..h11", ""]);
    assert!(folder.list("found/runs").len() <= 8 * 5);

    let points = folder.rows("found/plots/search.csv");
    let of = |series: &str| {
        let points = points.iter().filter(|point| point["series"] == series);
        Vec::from_iter(points.map(|point| &*point["Senders"]))
    };
    assert_eq!(of("PDQ"), ["5", "10", "24"]);
    assert_eq!(of("or beyond"), ["24"; 2]);
    assert!(folder.read("found/report.html").contains("h1..h{1..24}"));
    if let Some(mut browser) = Browser::start() {
        let _shared = share_cores();
        assert_sound(&mut browser, &folder, "found");
    }
}

#[test]
fn a_search_resumes_and_is_sharded_as_any_sweep() {
    let folder = Folder::with_scenario(QUERIES);
    let search = |options: &str| folder.weir(&format!("{ANSWERS} {SEARCH} --seeds 2 {options}"));
    search("--out whole").with_status(0);
    let sheets = |out: &str| ["search", "runs"].map(|one| folder.read(&format!("{out}/{one}.csv")));
    let (whole, runs) = (sheets("whole"), folder.list("whole/runs"));

    for run in runs.iter().step_by(7) {
        fs::remove_dir_all(folder.path(format!("whole/runs/{run}"))).unwrap();
    }
    folder.weir("report whole").failed(2, "missing runs");
    search("--out whole").failed(0, "Resuming");
    assert_eq!(
        (sheets("whole"), folder.list("whole/runs")),
        (whole.clone(), runs)
    );

    for shard in 1..=3 {
        search(&format!("--shard {shard}/3 --out s{shard}")).with_status(0);
    }
    folder
        .weir("report s1 s3")
        .failed(2, "shard 2/3 is missing");
    folder.weir("report s1 s2 s3 --out merged").with_status(0);
    assert_eq!(sheets("merged"), whole);

    let other = format!(
        "{ANSWERS} {} --seeds 2 --out whole",
        SEARCH.replace("99", "50")
    );
    folder.weir(&other).failed(2, "differs in its --while");
    folder
        .weir(&format!("{ANSWERS} --out whole --force"))
        .with_status(0);
    assert!(!folder.path("whole/search.csv").exists());
}

#[test]
fn a_search_that_cannot_work_says_why_before_any_run() {
    let folder = Folder::with_scenario(QUERIES);
    for (options, words) in [
        ("--search traffic.0.bytes=1..9", "--while"),
        (
            "--search traffic.0.from=h1..h9 --while drops<1",
            "h1..h{1..40}",
        ),
        (
            "--search traffic.0.from=h1..h{1..99} --while drops<1",
            "h1..h99",
        ),
        (
            "--search traffic.0.bytes=1..99999 --while drops<1",
            "at most 10000",
        ),
        (
            "--search traffic.0.bytes=1..9 --while deadlines_met>=99",
            "99%",
        ),
        (
            "--search traffic.0.bytes=1..9 --while deadlines_met",
            "in quotes",
        ),
        (
            "--search traffic.0.bytes=1..9 --while fct_p90_ns<1ms",
            "measure.percentiles",
        ),
        ("--vary a+b=1+2,3", "join the values with +"),
    ] {
        let ended = folder.weir(&format!("sweep scenario.toml --out out {options}"));
        ended.failed(2, words);
        assert!(!folder.path("out").exists());
    }
    let absent = "sweep scenario.toml --out out --search traffic.0.bytes=1..9 --while locality>0";
    let printed = folder.weir(absent).with_status(0).stdout;
    assert!(printed.contains("no run has locality"), "{printed}");
}

#[test]
fn paired_keys_change_together_and_summaries_are_enough_to_compare() {
    let folder = Folder::with_scenario(QUERIES);
    let sweep = "sweep scenario.toml --seeds 2 --vary traffic.0.from=h1..h{4..8..4} \
                 --vary transport.kind+switch.balance=pfabric+spray,dctcp+ecmp";
    folder.weir(&format!("{sweep} --out full")).with_status(0);
    for run in folder.rows("full/runs.csv") {
        let pair = [&*run["transport.kind"], &*run["switch.balance"]];
        assert!([["pfabric", "spray"], ["dctcp", "ecmp"]].contains(&pair));
        let scenario = folder.read(&format!("full/runs/{}/scenario.toml", run["run"]));
        assert!(scenario.contains(&format!("balance = \"{}\"", pair[1])));
    }
    assert_eq!(folder.list("full/runs").len(), 8);

    let lean = format!("{sweep} --summary-only --out lean");
    folder.weir(&lean).with_status(0);
    assert_eq!(folder.read("lean/runs.csv"), folder.read("full/runs.csv"));
    let kept = ["SHA256SUMS", "cell.json", "scenario.toml", "summary.json"];
    assert_eq!(folder.list("lean/runs/0000"), kept);
    folder.weir(&lean).failed(0, "has 8 of 8 runs");
    folder
        .weir("report lean/runs/0000 --out one")
        .with_status(0);
    let more = format!("{sweep} --out lean");
    folder
        .weir(&more)
        .failed(2, "differs in its --summary-only");
}
