//! Resuming a sweep that an earlier Weir began.
//!
//! A sweep is known by a digest of its resolved scenarios, which changes whenever scenarios gain a
//! key or a format. So the runs that are stored are read again, and compared as they resolve today.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use crate::manifest::{Manifest, RUNS, folder_of};
use crate::{Sweep, fingerprint};

impl Sweep {
    /// This sweep in the scenario format of the runs in `folder`, if an earlier Weir made those
    /// from the same settings.
    pub(crate) fn as_begun_in(&self, folder: &Path) -> Option<Self> {
        let begun = Manifest::read(folder).ok()?;
        let mut earlier = self.clone();
        earlier.manifest.scenarios.clone_from(&begun.scenarios);
        if begun.scenarios == self.manifest.scenarios
            || begun.difference(&earlier.manifest).is_some()
        {
            return None;
        }
        let file = |run| folder_of(folder, run).join("scenario.toml");
        let is_whole = |&run: &usize| matches!(begun.find(folder, run), Ok(Some(_)));
        let entries = fs::read_dir(folder.join(RUNS)).ok()?.flatten();
        let runs = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        let runs = BTreeSet::from_iter(runs.filter(is_whole));

        let first = *runs.first()?;
        let written = fs::read_to_string(file(first)).ok()?;
        let format = written.lines().find(|line| line.starts_with("format "))?;
        let today = self.scenario_of_run(first).ok()?;
        if today.resolved().toml.lines().any(|line| line == format)
            && self.registry.load(file(first), &[]).ok()?.resolved().toml == written
        {
            // This version of Weir wrote the run, so the difference is a real change of the
            // scenario.
            return None;
        }

        earlier.manifest.overrides.push(format.replace(' ', ""));
        for &cell in self.cells.keys() {
            earlier.cells.get_mut(&cell)?.1 = fingerprint(&earlier.scenario(cell, None).ok()?);
        }
        for run in runs {
            let stored = self.registry.load(file(run), &[]).ok()?;
            let asked = earlier.scenario_of_run(run).ok()?;
            if stored.resolved().toml != asked.resolved().toml
                || fingerprint(&stored) != fingerprint(&asked)
            {
                return None;
            }
        }
        Some(earlier)
    }
}
