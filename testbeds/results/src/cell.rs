//! Stored runs, and the mean over those that differ in their seed alone.

use std::path::{Path, PathBuf};

use crate::estimate::Estimate;
use crate::metric::Metric;
use crate::{Error, Summary, checksums};

/// A folder of results, checked to be whole.
#[derive(Clone, Debug)]
pub struct StoredRun {
    pub(crate) folder: PathBuf,
    pub(crate) summary: Summary,
}

impl StoredRun {
    /// Reads the summary in `folder`, and checks every result file against its checksum.
    pub fn open(folder: &Path) -> Result<Self, Error> {
        let summary = Summary::read(folder)?;
        checksums::verify(folder, checksums::checked_files(&summary))?;
        let folder = folder.to_owned();
        Ok(Self { folder, summary })
    }

    /// Where it is.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Its figures.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }
}

/// Runs that differ in their seed alone.
#[derive(Clone, Debug)]
pub struct Cell {
    /// The value of each of the comparison's keys.
    pub values: Vec<String>,
    /// One run for each seed.
    pub runs: Vec<StoredRun>,
}

impl Cell {
    /// The mean of `metric` over the valid runs, if any has it.
    pub fn estimate(&self, metric: &Metric) -> Option<Estimate> {
        let valid = self.runs.iter().filter(|run| run.summary.valid);
        Estimate::of(&Vec::from_iter(
            valid.filter_map(|run| metric.of(&run.summary)),
        ))
    }

    /// The mean and its margin, as a table shows them.
    #[doc(hidden)]
    pub fn show(&self, metric: &Metric) -> (String, Option<String>) {
        let Some(Estimate { mean, margin, .. }) = self.estimate(metric) else {
            return ("-".to_owned(), None);
        };
        let margin = margin.filter(|&margin| margin > 0.0);
        let margin = margin.map(|margin| format!("±{}", metric.unit.show(margin)));
        (metric.unit.show(mean), margin)
    }

    #[doc(hidden)]
    pub fn label(&self) -> String {
        Vec::from_iter(self.values.iter().map(|value| shown(value))).join(", ")
    }
}

/// A value for display. An empty value means that the key was left at its default.
pub fn shown(value: &str) -> String {
    match value {
        "" => "default".to_owned(),
        _ => value.replace(char::is_control, "\u{fffd}"),
    }
}
