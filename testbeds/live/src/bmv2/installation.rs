//! The `simple_switch` on PATH: its version, and the options that it was built with.

use std::process::{Command, Stdio};

use super::Error;
use super::last_words::last_words;

pub(super) const BINARY: &str = "simple_switch";
/// The option that only builds with nanomsg have.
pub(super) const NOTIFICATIONS: &str = "--notifications-addr";
pub(super) const PRIORITIES: &str = "--priority-queues";

/// The version that every build from February 2022 to April 2026 reports. In that time BMv2 gained
/// priority queues (adff022f), and later fixed which queue its control calls reach (005c6cf0).
const MIXED: [u32; 3] = [1, 15, 0];

/// A `simple_switch` that has the options that a run needs.
#[derive(Clone, Debug)]
pub struct Installation {
    version: String,
    pub(super) has_nanomsg: bool,
    /// Whether only a probe can tell if its queues are right.
    pub(super) needs_probe: bool,
}

impl Installation {
    /// Asks the `simple_switch` on PATH for its version and options. No switch is started.
    pub fn find() -> Result<Self, Error> {
        let said = ask("--version")?;
        let version = said.lines().next().unwrap_or_default().trim().to_owned();
        let numbers = numbers(&version);
        if numbers[..] < MIXED[..] {
            return Err(Error::Version(version));
        }
        let help = ask("--help")?;
        let needs_probe = numbers == MIXED;
        if needs_probe && !help.contains(PRIORITIES) {
            return Err(Error::Version(version));
        }
        Ok(Self {
            version,
            has_nanomsg: help.contains(NOTIFICATIONS),
            needs_probe,
        })
    }

    /// As `simple_switch --version` gives it.
    pub fn version(&self) -> &str {
        &self.version
    }
}

fn ask(option: &'static str) -> Result<String, Error> {
    let mut command = Command::new(BINARY);
    let output = command.arg(option).stdin(Stdio::null()).output();
    let output = output.map_err(Error::Missing)?;
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    match output.status.success() {
        true => Ok(said),
        false => Err(Error::Broken {
            option,
            status: output.status.to_string(),
            last_words: last_words(&said, &[]),
        }),
    }
}

/// The numbers that a version begins with. A build from Git adds its commit: `1.15.1-c6d2f6d9`.
fn numbers(version: &str) -> Vec<u32> {
    let parts = version.split(['.', '-', '+']).take(3);
    parts.map_while(|part| part.parse().ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_compared_by_number() {
        for new in ["1.15.1", "1.15.10-c6d2f6d9", "1.16.0", "2.0"] {
            assert!(numbers(new)[..] > MIXED[..], "{new}");
        }
        for mixed in ["1.15.0", "1.15.0-12345678", "1.15.0-unknown"] {
            assert_eq!(numbers(mixed), MIXED);
        }
        for old in ["1.14.0-e121539d", "1.9.9", "1.15", "", "unknown"] {
            assert!(numbers(old)[..] < MIXED[..], "{old}");
        }
    }
}
