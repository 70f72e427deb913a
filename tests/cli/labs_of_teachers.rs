//! A lab in a teacher's own folder: running it, handing it out, and checking it.

use std::fs;
use std::os::unix::fs::symlink;

use crate::check::{SCENARIO, grade};
use crate::support::{Folder, number};

const LAB: &str = r#"
name = "load"
title = "Load <b>and</b> delay"

[[part]]
name = "load"
heading = "More load"
scenario = "files/poisson.toml"
vary = ["transport.kind=reno,dctcp", "traffic.0.load=0.1,0.9"]

[[part]]
name = "most"
heading = "The most load"
scenario = "files/poisson.toml"
search = "traffic.0.load=0.1..0.9"
while = "slowdown_mean<2"
summary_only = true

[[expect]]
part = "load"
where = { traffic.0.load = 0.1 }
metric = "slowdown_mean"
max = 2
"#;

const HIDDEN: &str = r#"
[[expect]]
part = "load"
where = { "transport.kind" = "dctcp" }
relative_to = { traffic.0.load = 0.1 }
metric = "fct_mean_ns"
min = 1.1
points = 4
"#;

fn course() -> Folder {
    let folder = Folder::with_scenario("");
    for inner in ["files", "answers", ".git"] {
        fs::create_dir_all(folder.path("own").join(inner)).unwrap();
    }
    folder.write("own/lab.toml", LAB);
    folder.write("own/handout.md", "# Load\n\nPredict the slowdown.");
    folder.write("own/files/poisson.toml", SCENARIO);
    folder.write("own/answers/expect.toml", HIDDEN);
    folder.write("own/.git/index", "answers");
    folder
}

#[test]
fn it_runs_in_place_and_students_get_neither_answers_nor_results() {
    let folder = course();
    symlink("../answers/expect.toml", folder.path("own/files/link.toml")).unwrap();
    let printed = folder.weir("lab own").with_status(0).stdout;
    assert!(printed.contains("The limit of traffic.0.load"), "{printed}");
    let page = folder.read("own/report.html");
    assert!(page.contains("Predict the slowdown") && !page.contains("<b>and"));
    let handout = folder.weir("lab own --handout").with_status(0).stdout;
    assert_eq!(handout, folder.read("own/handout.md"));

    let compare = "report own/load/runs/0000 own/load/runs/0001 --out own/compared";
    folder.weir(compare).with_status(0);
    folder.write("own/plots/figure.png", "the teacher's");
    folder.write("own/files/summary.json", "the teacher's");

    folder.weir("lab own --write").failed(2, "--out DIR");
    folder
        .weir("lab own --write --out ./own")
        .failed(2, "the lab itself");
    for out in ["copy", "own/copy", "again"] {
        folder
            .weir(&format!("lab own --write --out {out}"))
            .with_status(0);
        assert_eq!(
            folder.list(out),
            ["files", "handout.md", "lab.toml", "plots"]
        );
        assert_eq!(folder.list(&format!("{out}/plots")), ["figure.png"]);
        assert_eq!(
            folder.list(&format!("{out}/files")),
            ["poisson.toml", "summary.json"]
        );
    }
    folder.write("copy/handout.md", "mine");
    folder
        .weir("lab own --out copy")
        .failed(0, "using your copy/handout.md");
    assert_eq!(folder.read("copy/handout.md"), "mine");
    assert_eq!(
        folder.read("copy/load/cells.csv"),
        folder.read("own/load/cells.csv")
    );
}

#[test]
fn only_the_teachers_folder_has_the_hidden_checks() {
    let folder = course();
    folder.weir("lab own --write --out copy").with_status(0);
    assert_eq!(grade(folder.weir("check copy --json"), 0)["points"], 1.0);
    let result = grade(folder.weir("check own/lab.toml --json --out runs"), 0);
    assert_eq!(result["points"], 5.0);
    folder.weir("check own --out runs").failed(2, "add --force");

    let runs = folder.rows("runs/load/runs.csv");
    let of = |run: usize, metric: &str| runs[run][metric].parse::<f64>().unwrap();
    let worse = of(0, "slowdown_mean").max(of(2, "slowdown_mean"));
    assert!((number(&result, "/checks/0/value") - worse).abs() < 1e-4);
    let ratio = of(3, "fct_mean_ns") / of(2, "fct_mean_ns");
    assert!((number(&result, "/checks/1/value") - ratio).abs() < 1e-4);
}

#[test]
fn a_mistake_in_it_is_named_before_any_run() {
    let folder = course();
    for (good, bad, words) in [
        (
            "load = 0.1",
            "load = 0.2",
            "not a value that the part gives",
        ),
        (
            "{ traffic.0.load",
            "{ traffic.load",
            "did you mean `traffic.0.load`",
        ),
        (
            "{ traffic.0.load = 0.1 }",
            "'dctcp'",
            "does not name a cell",
        ),
        ("part = \"load\"", "", "needs `part`"),
        ("part = \"load\"", "part = 'lod'", "did you mean `load`"),
        (
            "part = \"load\"",
            "part = 'most'",
            "a search cannot be checked",
        ),
        (
            "while = \"slowdown_mean<2\"",
            "",
            "give `search` with `while`",
        ),
        ("title", "time_limit = 60\ntitle", "no unit"),
        ("title", "submission = 'ecn.p4'\ntitle", "--p4 ecn.p4"),
        ("\"More load\"", "“More load”", "curly quote"),
    ] {
        assert!(LAB.contains(good));
        folder.write("own/lab.toml", &LAB.replace(good, bad));
        folder.weir("check own --out runs").failed(2, words);
        assert!(!folder.path("runs").exists());
    }
    // As Notepad saves it.
    let units = format!("\u{feff}{LAB}").replace('\n', "\r\n");
    let bytes = units.encode_utf16().flat_map(u16::to_le_bytes);
    fs::write(folder.path("own/lab.toml"), Vec::from_iter(bytes)).unwrap();
    assert_eq!(grade(folder.weir("check own --json"), 0)["points"], 5.0);
    folder.write("own/answers/expect.toml", "");
    folder.weir("check own").failed(2, "no hidden checks");
}

#[test]
fn hidden_checks_add_to_those_of_a_handout() {
    let folder = course();
    folder.write("own/lab.toml", LAB.split("[[expect]]").next().unwrap());
    let table = "## Expected results\n\n| Part | Cell | Figure | Range |\n|-|-|-|-|\n\
                 | load | dctcp, 0.1 | `fct_mean_ns` | 0.1 to 1,000 ms |";
    folder.write("own/handout.md", table);
    let result = grade(folder.weir("check own --json"), 0);
    assert_eq!(
        [number(&result, "/points"), number(&result, "/checks/0/max")],
        [5.0, 1e9]
    );
}

#[test]
fn a_copy_that_would_lack_a_scenario_is_refused() {
    let folder = course();
    folder.write("own/answers/poisson.toml", SCENARIO);
    folder.write("own/lab.toml", &LAB.replace("files/", "answers/"));
    folder
        .weir("lab own --write --out copy")
        .failed(2, "students would not get");
}
