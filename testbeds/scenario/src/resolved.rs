//! A scenario with every default written out, and the files that it names.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::source::Source;

/// A scenario that depends on no default. Saved in one folder, its files give the same plan.
#[derive(Clone)]
#[non_exhaustive]
pub struct Resolved {
    /// The scenario file.
    pub toml: String,
    /// The files that it names.
    pub inputs: Vec<Input>,
    /// The keys that its author set, such as `switch.buffer`, without their positions in lists. A
    /// file that has a `format`, as a resolved one does, sets only those that are not at their default.
    pub given_keys: BTreeSet<String>,
    /// What its names were looked up in.
    pub registry: crate::Registry,
}

impl Resolved {
    /// The name and text of each file, with `scenario.toml` last.
    pub fn files(&self) -> impl Iterator<Item = (&str, &str)> {
        let inputs = self.inputs.iter();
        let inputs = inputs.map(|input| (input.name(), input.contents()));
        inputs.chain([("scenario.toml", &*self.toml)])
    }
}

/// Omits the files, so that a plan's debug output does not depend on how they were written.
impl std::fmt::Debug for Resolved {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Resolved").finish_non_exhaustive()
    }
}

/// A file that a resolved scenario needs beside it.
#[derive(Clone, Debug)]
pub struct Input {
    pub(crate) name: String,
    pub(crate) source: Arc<Source>,
}

impl Input {
    /// A plain file name, such as `traffic-0.csv` or `topology.txt`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The text of the file, as it was when the scenario was read.
    pub fn contents(&self) -> &str {
        self.source.text()
    }
}
