//! The assignment "Write ECN marking in P4": its checks tell the solution from the usual mistakes.

use std::fs;

use super::{have_bmv2, in_repository, installed};
use crate::support::{Ended, Folder, cores_to_myself};

const FOR_STUDENTS: [&str; 4] = ["ecn.p4", "handout.md", "lab.toml", "two-flows.toml"];
const ANSWERS: [&str; 2] = ["answers/ecn.p4", "answers/expect.toml"];

fn source(name: &str) -> String {
    fs::read_to_string(in_repository("examples/assignments/ecn-p4").join(name)).unwrap()
}

/// A copy of those files, outside the repository.
fn copy(names: &[&str]) -> Folder {
    let folder = Folder::with_scenario("");
    for name in names {
        folder.write(name, &source(name));
    }
    folder
}

fn teachers_copy() -> Folder {
    copy(&[&FOR_STUDENTS[..], &ANSWERS].concat())
}

fn have_tools() -> bool {
    have_bmv2() && installed("p4c-bm2-ss")
}

fn check(folder: &Folder, options: &str) -> Ended {
    let _alone = cores_to_myself();
    let mut command = folder.command(&format!("check . --target bmv2 --json {options}"));
    command.output().unwrap().into()
}

/// The hints that a student gets for `program` in one `part`, in which it must fail.
#[track_caller]
fn hints(program: &str, part: &str) -> String {
    let folder = copy(&FOR_STUDENTS);
    folder.write("ecn.p4", program);
    let ended = check(&folder, &format!("--p4 ecn.p4 --part {part}"));
    let grade = ended.with_status(4).json();
    let checks = grade["checks"].as_array().unwrap().iter();
    let hints = checks.filter_map(|check| check["hint"].as_str());
    Vec::from_iter(hints).join("\n")
}

/// The solution, with `wrong` in place of `right`.
#[track_caller]
fn mistaken(right: &str, wrong: &str) -> String {
    let solution = source("answers/ecn.p4");
    assert_eq!(solution.matches(right).count(), 1, "{right}");
    solution.replace(right, wrong)
}

/// Needs no BMv2, so the ranges are held to Weir's own marking on every machine.
#[test]
fn the_simulators_switch_meets_every_check_but_cannot_be_handed_in() {
    let folder = teachers_copy();
    folder.weir("check .").failed(2, "--p4 ecn.p4");
    let lab = source("lab.toml").replace("submission = \"ecn.p4\"", "");
    folder.write("lab.toml", &lab);
    let grade = folder.weir("check . --json").with_status(0).json();
    assert_eq!(grade["points"], 20.0);
}

#[test]
fn the_solution_gets_every_point() {
    if !have_tools() {
        return;
    }
    let ended = check(&teachers_copy(), "--p4 answers/ecn.p4");
    assert_eq!(ended.with_status(0).json()["points"], 20.0);
}

#[test]
fn the_skeleton_forwards_without_loss_and_is_told_to_mark() {
    if !have_tools() {
        return;
    }
    let hints = hints(&source("ecn.p4"), "dctcp");
    assert!(hints.contains("left the switch marked"), "{hints}");
    assert!(!hints.contains("were lost"), "{hints}");
    assert!(!hints.contains("stood idle"), "{hints}");
}

#[test]
fn each_usual_mistake_gets_its_hint() {
    if !have_tools() {
        return;
    }
    let too_long = " && meta.waiting.packets > (bit<64>)threshold";
    let checksum = "adjusted(ipv4.checksum, rest ++ ipv4.ecn, rest ++ CONGESTED)";
    let register = "ecn_packets.read(threshold, meta.port)";
    for (right, wrong, part, hint) in [
        (too_long, "", "dctcp", "finds a short queue"),
        (checksum, "ipv4.checksum", "dctcp", "receiver verify"),
        (register, "threshold = 10", "dctcp", "your K come from"),
        ("ipv4.ecn != NOT_CAPABLE && ", "", "reno", "may be marked"),
    ] {
        let hints = hints(&mistaken(right, wrong), part);
        assert!(hints.contains(hint), "without {right:?}: {hints}");
    }
}
