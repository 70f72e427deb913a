//! What a machine can run, and how to mend what it cannot. Nothing here changes the machine.

mod cards;
mod interfaces;
mod machine;
mod targets;
mod timing;
mod verdicts;

use serde::Serialize;

pub use machine::Machine;
pub use targets::TARGETS;

/// How much a finding matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    /// As it should be.
    Fine,
    /// It will work, but less well.
    Warning,
    /// It will not work.
    Obstacle,
}

/// One fact. Unless it is fine, its text ends with the remedy.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// How much it matters.
    pub level: Level,
    /// What was found.
    pub text: String,
}

impl Finding {
    fn fine(text: impl Into<String>) -> Self {
        Self::new(Level::Fine, text)
    }

    fn warning(text: impl Into<String>) -> Self {
        Self::new(Level::Warning, text)
    }

    fn obstacle(text: impl Into<String>) -> Self {
        Self::new(Level::Obstacle, text)
    }

    fn new(level: Level, text: impl Into<String>) -> Self {
        let text = text.into();
        Self { level, text }
    }
}

/// The verdict on a target, an interface or a card.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Verdict {
    /// What was examined.
    pub name: String,
    /// Whether no finding is an obstacle.
    pub ready: bool,
    /// The reasons.
    pub findings: Vec<Finding>,
}

impl Verdict {
    fn new(name: impl Into<String>, findings: Vec<Finding>) -> Self {
        Self {
            name: name.into(),
            ready: findings.iter().all(|found| found.level < Level::Obstacle),
            findings,
        }
    }
}
