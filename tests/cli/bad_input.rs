//! Bad input gets one message, exit status 2, and no output.

use crate::support::Folder;

const SCENARIO: &str = r#"[topology]
kind = "star"
hosts = 3
rate = "10Gbps"
delay = "25us"

[[traffic]]
kind = "flows"
file = "flows.csv"
"#;

/// Runs with `--out`, expects a refusal that writes nothing, and gives the message.
#[track_caller]
fn refusal(folder: &Folder, options: &str) -> String {
    let before = folder.list(".");
    let ended = folder.weir(&format!("run scenario.toml --json --out results {options}"));
    let ended = ended.with_status(2);
    assert_eq!((&*ended.stdout, folder.list(".")), ("", before));
    ended.stderr
}

#[test]
fn a_misspelt_key_is_shown_in_its_line() {
    let folder = Folder::with_scenario(&SCENARIO.replace("delay", "dealy"));
    let expected = r#"error: `dealy` is not a key of [topology] of kind star
 --> scenario.toml:5:1
  |
5 | dealy = "25us"
  | ^^^^^
  |
  = help: did you mean `delay`? The choices are kind, hosts, rate, delay, loss, duplicate, reorder, reorder_delay, mtu, jitter, failure, override
"#;
    assert_eq!(refusal(&folder, ""), expected);
}

#[test]
fn a_fault_in_a_file_that_the_scenario_names_is_shown_in_that_file() {
    let folder = Folder::with_scenario(SCENARIO);
    assert!(refusal(&folder, "").contains("there is no file `flows.csv`"));
    folder.write(
        "flows.csv",
        "src,dst,bytes,start_ns\nh1,h0,5,0\nh1,h9,5,0\n",
    );
    assert!(refusal(&folder, "").contains("flows.csv:3:4"));

    folder.write("sizes.txt", "1 0.2\n15 0.47\n");
    let poisson = r#"--set traffic.0={kind="poisson",sizes="sizes.txt",load=0.5,flows=9}"#;
    assert!(refusal(&folder, poisson).contains("sizes.txt:2:1"));
}

#[test]
fn a_fault_in_an_override_names_the_flag() {
    let message = refusal(&Folder::with_scenario(SCENARIO), "--set topology.rate=10");
    assert!(
        message.contains("--set topology.rate=10") && message.contains("no unit"),
        "{message}"
    );
}

#[test]
fn a_file_past_the_limit_is_refused_unread() {
    let folder = Folder::with_scenario(SCENARIO);
    let sparse = std::fs::File::create(folder.path("flows.csv")).unwrap();
    sparse.set_len(1_000_000_001).unwrap();
    assert!(refusal(&folder, "").contains("larger than 1GB"));
}

#[test]
fn a_file_cannot_steer_the_terminal() {
    let folder = Folder::with_scenario(SCENARIO);
    folder.write("flows.csv", "src,dst,bytes,start_ns\n\u{1b}[2J,h0,5,0\n");
    assert!(!refusal(&folder, "").contains('\u{1b}'));
}
