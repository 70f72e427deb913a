//! The P4 programs on BMv2. What needs `simple_switch` or p4c is skipped unless that is on PATH;
//! the rest works from exchanges in `recorded/`, which `WEIR_RECORD=1` renews.

mod assignment;
mod builds;
mod case;
mod control;
mod differential;
mod exchange;
mod process;
mod red;
mod registry;
mod scenarios;
mod tape;
mod telemetry;
mod traffic;
mod trimming;
mod twin;

use std::fs::Permissions;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, thread};

use serde_json::Value;
use weir_controller::bmv2::{Kind, Program};
use weir_live::bmv2::Process;

use crate::namespace::Namespace;
use crate::support::{Ended, Folder, cores_to_myself};

const THRIFT_PORT: u16 = 9090;

/// Whether `tool` is on PATH. If not, the test is skipped, even in CI.
fn installed(tool: &str) -> bool {
    let found = Command::new(tool).arg("--version").output().is_ok();
    if !found {
        let test = thread::current();
        let name = test.name().unwrap_or_default();
        // The harness captures `eprintln!`, but not the stream itself.
        let _ = writeln!(io::stderr(), "skipped {name}: {tool} is not on PATH");
    }
    found
}

pub(crate) fn have_bmv2() -> bool {
    installed("simple_switch")
}

/// Starts a built-in program in `namespace`, and waits until it listens.
fn start(namespace: &Namespace, kind: Kind, interfaces: &[&str]) -> Process {
    namespace.run("ip link set dev lo up");
    namespace.enter(|| {
        let program = Program::built_in(kind);
        let mut process = Process::start("s0", THRIFT_PORT, &program, interfaces).unwrap();
        process.connect().unwrap();
        process
    })
}

/// Runs `scenario.toml` on BMv2, with no other test on the cores.
fn attempt(folder: &Folder, options: &str) -> Ended {
    let _alone = cores_to_myself();
    let mut command = folder.command(&format!("run scenario.toml --target bmv2 {options}"));
    command.output().unwrap().into()
}

/// The summary of such a run, which must be valid.
#[track_caller]
fn run(folder: &Folder, options: &str) -> Value {
    let ended = attempt(folder, &format!("--json {options}"));
    ended.with_status(0).json()
}

/// Runs `weir` with nothing on PATH but, if there is a `script`, a `simple_switch` that does that.
fn stand_in(folder: &Folder, script: Option<&str>, arguments: &str) -> Ended {
    // A process that another test forks meanwhile would hold the script open for writing.
    let _alone = cores_to_myself();
    if let Some(script) = script {
        folder.write("bin/simple_switch", &format!("#!/bin/sh\n{script}\n"));
        let executable = Permissions::from_mode(0o755);
        fs::set_permissions(folder.path("bin/simple_switch"), executable).unwrap();
    }
    let mut command = folder.command(arguments);
    let output = command.env("PATH", folder.path("bin")).output();
    assert!(!folder.path("out").exists());
    output.unwrap().into()
}

fn in_repository(path: impl AsRef<Path>) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A file of `recorded/`. Its first line is the stamp of the program that BMv2 ran.
struct Recording {
    path: PathBuf,
    stamp: String,
}

impl Recording {
    fn of(kind: Kind, extension: &str) -> Self {
        let file = |folder, extension| {
            let source = in_repository(folder).join(kind.source());
            source.with_extension(extension)
        };
        Self {
            path: file("tests/cli/bmv2/recorded", extension),
            stamp: fs::read_to_string(file("p4/compiled", "stamp")).unwrap(),
        }
    }

    fn renew_if_asked(&self, lines: impl IntoIterator<Item = String>) {
        if env::var_os("WEIR_RECORD").is_some() {
            let lines: String = lines.into_iter().map(|line| line + "\n").collect();
            fs::write(&self.path, self.stamp.clone() + &lines).unwrap();
        }
    }

    fn lines(&self) -> Vec<String> {
        let text = fs::read_to_string(&self.path).unwrap();
        let lines = text.strip_prefix(&self.stamp).unwrap_or_else(|| {
            panic!(
                "{} is of an older program; run `WEIR_RECORD=1 cargo test --test cli bmv2::`",
                self.path.display()
            )
        });
        lines.lines().map(String::from).collect()
    }
}

fn to_hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn from_hex(text: &str) -> Vec<u8> {
    let byte = |at: usize| u8::from_str_radix(&text[at..at + 2], 16).unwrap();
    (0..text.len()).step_by(2).map(byte).collect()
}
