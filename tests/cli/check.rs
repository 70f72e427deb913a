//! `weir check`: expectations, points, seeds and the time limit.

use serde_json::{Value, json};

use crate::live::without_root;
use crate::namespace::skip;
use crate::support::{Ended, Folder, number};

pub(crate) const SCENARIO: &str = r#"
topology = { kind = "star", hosts = 4, rate = "1Gbps", delay = "25us" }
traffic = [{ kind = "poisson", sizes = "10KB..300KB", load = 0.5, flows = 30 }]
"#;

pub(crate) fn grade(ended: Ended, status: i32) -> Value {
    ended.with_status(status).json()
}

fn expecting(tables: &str) -> Folder {
    Folder::with_scenario(&format!("{SCENARIO}\n[[expect]]\n{tables}"))
}

#[test]
fn each_expectation_earns_its_points_or_gives_its_hint() {
    let folder = expecting(
        "metric = 'fct_mean_ns'\nmin = '0.1ms'\nmax = 1e9\npoints = 2.5\nhint = 'unseen'\n\
         [[expect]]\nmetric = 'goodput_bps'\nmin = '9Gbps'\nhint = \"Too \\u001b[2J slow\"\n\
         [[expect]]\nmetric = 'deadlines_met'\nmin = '1%'",
    );
    let summary = folder.run("");
    let result = grade(folder.weir("check scenario.toml --json"), 4);
    let totals = ["passed", "valid", "points", "max_points"].map(|key| result[key].clone());
    assert_eq!(totals, [json!(false), json!(true), json!(2.5), json!(4.5)]);
    assert_eq!(
        number(&result, "/checks/1/value"),
        number(&summary, "/goodput_bps")
    );
    assert_eq!(result["checks"][2]["value"], Value::Null);

    let before = folder.list(".");
    let printed = folder
        .weir("check scenario.toml")
        .failed(4, "2 of 3 checks failed");
    for words in [
        "pass  2.5/2.5  fct_mean_ns from 100us to 1.00s; found ",
        "FAIL      0/1  goodput_bps at least 9.00Gbps; found ",
        "Too \u{fffd}[2J slow",
        "no such figure",
        "2.5 of 4.5 points",
    ] {
        assert!(printed.stdout.contains(words), "{}", printed.stdout);
    }
    assert!(!printed.stdout.contains("unseen"));
    assert_eq!(folder.list("."), before);

    folder.weir("check scenario.toml --out kept").with_status(4);
    assert!(
        ["report.html", "runs/0000/flows.csv"]
            .iter()
            .all(|name| folder.path("kept").join(name).exists())
    );
}

#[test]
fn seeds_are_judged_by_their_mean_or_one_by_one() {
    let folder = Folder::with_scenario(SCENARIO);
    let times = [1, 2, 3].map(|seed| {
        number(
            &folder.run(&format!("--set seed={seed}")),
            "/completion/fct_ns/mean",
        )
    });
    let mean = times.iter().sum::<f64>() / 3.0;
    let worst = times.into_iter().fold(0.0, f64::max);
    let expect = format!(
        "[[expect]]\nmetric = 'fct_mean_ns'\nmax = {}\n",
        mean.midpoint(worst)
    );
    folder.write(
        "scenario.toml",
        &format!("{SCENARIO}{expect}{expect}every_seed = true"),
    );

    let result = grade(folder.weir("check scenario.toml --seeds 3 --json"), 4);
    assert_eq!(result["points"], 1.0);
    assert!((number(&result, "/checks/0/value") - mean).abs() < 1.0);
    assert_eq!(number(&result, "/checks/1/value"), worst);
    let seed = 1 + times.iter().position(|&time| time == worst).unwrap();
    let message = result["checks"][1]["message"].as_str().unwrap();
    assert!(message.ends_with(&format!("with seed {seed}")), "{message}");
}

#[test]
fn a_run_that_passes_its_time_limit_fails_its_checks() {
    let folder = expecting("metric = 'drops'\nmin = 0");
    let endless = "--set duration=3000s --set traffic.0={kind='long',from='h1',to='h0'}";
    let ended = folder.weir(&format!(
        "check scenario.toml --json --time-limit 200ms {endless}"
    ));
    let message = grade(ended, 4)["checks"][0]["message"].to_string();
    assert!(
        message.contains("passed its time limit of 200ms"),
        "{message}"
    );
}

#[test]
fn real_packets_are_checked_without_root() {
    let folder = expecting("metric = 'unfinished'\nmax = 0");
    let ended = without_root(&folder, "check scenario.toml --target packet --json");
    if ended.stderr.contains("user namespace") {
        return skip(&ended.stderr);
    }
    assert_eq!(grade(ended, 0)["points"], 1.0);
}

#[test]
fn an_expectation_that_cannot_be_judged_is_refused_at_its_line() {
    for (table, words) in [
        ("metric = 'goodput'\nmin = 1", "did you mean `goodput_bps`"),
        ("metric = 'drops'", "give `min`, `max` or both"),
        ("metric = 'drops'\nminimum = 1", "did you mean `min`"),
        ("metric = 'drops'\nmin = 2\nmax = 1", "swap its ends"),
        ("metric = 'drops'\nmax = nan", "scenario.toml:7"),
        ("metric = 'utilization'\nmin = 95", "write 95%"),
        ("metric = 'drops'\nmin = 0\npoints = -1", "negative"),
        (
            "metric = 'drops'\nmin = 0\npart = 'a'",
            "move this [[expect]] to lab.toml",
        ),
        ("metric = 'fct_p90_ns'\nmin = 0", "measure.percentiles"),
    ] {
        expecting(table)
            .weir("check scenario.toml")
            .failed(2, words);
    }
    let folder = Folder::with_scenario(SCENARIO);
    folder
        .weir("check scenario.toml")
        .failed(2, "add an [[expect]]");
    folder
        .weir("check scenari.toml")
        .failed(2, "did you mean `scenario.toml`");
    folder
        .weir("check incas")
        .failed(2, "did you mean `incast`");
    let ended = folder.weir("check scenario.toml --set expect.0.min=1 --json");
    assert!(
        grade(ended, 2)["error"]
            .to_string()
            .contains("edit its file")
    );
    folder.weir("check .").failed(2, "has no lab.toml");
    folder
        .weir("check incast --time-limit 5")
        .failed(2, "no unit");
}

#[test]
fn a_built_in_lab_is_held_to_its_handout() {
    let folder = Folder::with_scenario("");
    let check = "check dctcp --part queue --json";
    let result = grade(folder.weir(check), 0);
    assert!(number(&result, "/points") >= 2.0);
    grade(
        folder.weir(&format!("{check} --set switch.ecn_threshold=90pkt")),
        4,
    );
}
