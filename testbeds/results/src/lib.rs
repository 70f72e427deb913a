//! The statistics of a run, and its result files.
//!
//! A [`Report`] turns the records of a run into a [`Summary`], which a [`Table`] shows in a
//! terminal. With the CSV files it goes into a [`ResultFolder`], reserved before the run.
//!
//! Read back, that folder is a [`StoredRun`], and several make a [`Comparison`].

mod bound;
mod cell;
mod checksums;
mod coflows;
mod comparison;
mod condition;
mod drawings;
mod estimate;
mod folder;
mod jobs;
mod leftovers;
mod metric;
mod offered;
mod outcome;
mod search;
mod setup;
mod sheets;
mod spread;
mod staging;
mod statistics;
pub mod summary;
mod table;
mod unit;
mod warnings;

use std::path::{Path, PathBuf};
use std::{fs, io};

use weir_scenario::Plan;
use weir_scenario::records::{Details, Records};

pub use cell::{Cell, StoredRun};
pub use checksums::digest;
pub use comparison::Comparison;
pub use condition::Condition;
pub use drawings::{remove_drawings, reserve_for_drawings};
pub use estimate::Estimate;
pub use folder::ResultFolder;
pub use leftovers::Leftover;
pub use metric::Metric;
use outcome::Outcome;
pub use search::Limit;
pub use staging::STAGING_PREFIX;
pub use summary::Summary;
pub use table::Table;
pub use unit::Unit;

/// What `weir-report` and `weir-grading` share with this crate. It may change.
#[doc(hidden)]
pub mod internal {
    pub use crate::bound::{amount, reaches};
    pub use crate::cell::shown;
    pub use crate::coflows::CLASSES;
    pub use crate::comparison::FOLDER_KEY;
    pub use crate::drawings::{
        CHART_SIGNATURE, Drawing, PAGE_SIGNATURE, is_drawing, save_drawings,
    };
    pub use crate::jobs::{JOB_CLASSES, JOBS, TASKS};
    pub use crate::setup::{Limits, Node, Port, Setup};
    pub use crate::sheets::{QUEUE_DELAYS, QUEUE_LENGTHS, SIGNALS, number, text, to_bytes};
    pub use crate::table::{BAD, BOLD, DIM, GOOD, measured};
    pub use crate::unit::{counted, grouped};
}

/// Why results could not be stored or read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the messages say what the fields are")]
pub enum Error {
    #[error("{path} holds earlier results; choose another folder, or add --force to replace them")]
    Occupied { path: PathBuf },
    #[error("{path} holds files that are not Weir's results; choose a new or empty folder")]
    NotEmpty { path: PathBuf },
    #[error(
        "{path} holds results, and also {file}, which Weir did not write and will not replace; \
         move it away, or choose another folder"
    )]
    Foreign { path: PathBuf, file: String },
    #[error("cannot put results in {path}: {cause}; choose a folder that you can write to")]
    Unusable { path: PathBuf, cause: io::Error },
    #[error("cannot write {path}: {cause}; no results were saved")]
    Write { path: PathBuf, cause: io::Error },
    #[error("the results were left in {path}, as they could not be moved into place: {cause}")]
    Stranded { path: PathBuf, cause: String },
    #[error("cannot read {path}: {cause}")]
    Unreadable { path: PathBuf, cause: String },
    #[error("{path} holds more than a report; choose a new or empty folder with --out")]
    NotVacant { path: PathBuf },
    #[error("{path} is damaged: {cause}")]
    Damaged { path: PathBuf, cause: String },
    #[error("cannot write {path}: {cause}; the runs are kept, and `weir report` draws them again")]
    Undrawn { path: PathBuf, cause: io::Error },
    #[error("there is no such figure; use one of {known}")]
    UnknownMetric { known: String },
    #[error("the runs would have no {metric}; {remedy}")]
    Unmeasured { metric: String, remedy: String },
    #[error("write a figure, >=, <=, > or <, and a bound, in quotes, as in 'deadlines_met>=99%'")]
    NotACondition,
    #[error(transparent)]
    NotABound(weir_scenario::Invalid),
}

impl Error {
    #[doc(hidden)]
    pub fn unreadable<E: ToString>(path: &Path) -> impl Fn(E) -> Self {
        move |cause| Self::Unreadable {
            path: path.to_owned(),
            cause: cause.to_string(),
        }
    }

    /// Whether the user's input is at fault, and not the machine.
    pub fn is_bad_input(&self) -> bool {
        !matches!(
            self,
            Self::Write { .. } | Self::Stranded { .. } | Self::Undrawn { .. }
        )
    }
}

/// The results of one run.
pub struct Report<'a> {
    plan: &'a Plan,
    records: &'a Records,
    details: &'a Details,
    flows: Vec<Outcome<'a>>,
    coflows: Vec<coflows::Outcome<'a>>,
    summary: Summary,
}

impl<'a> Report<'a> {
    /// As [`Report::with_details`], for records that have none. The results then lack the queues'
    /// distributions, the hosts' ports over time and the flows' throughput.
    pub fn new(plan: &'a Plan, records: &'a Records) -> Self {
        static NONE: Details = Details::NONE;
        Self::with_details(plan, records, &NONE)
    }

    /// Works out the statistics of what a run of `plan` measured.
    pub fn with_details(plan: &'a Plan, records: &'a Records, details: &'a Details) -> Self {
        let flows = Outcome::all(plan, records);
        let coflows = coflows::Outcome::all(plan, records);
        let mut summary = statistics::summarize(plan, records, details, &flows);
        summary.coflows = coflows::summarize(plan, &coflows);
        Self {
            plan,
            records,
            details,
            flows,
            coflows,
            summary,
        }
    }

    /// The figures of the run.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// Writes the result files and `inputs`, each a name with its contents, and only then makes
    /// the folder appear.
    pub fn save(
        &self,
        folder: ResultFolder,
        inputs: impl IntoIterator<Item = (impl AsRef<Path>, impl AsRef<[u8]>)>,
    ) -> Result<(), Error> {
        let setup = setup::Setup::of(self.plan).to_json();
        folder.add(setup::FILE, |path| fs::write(path, setup))?;
        folder.add("flows.csv", |path| self.write_flows(path))?;
        if !self.coflows.is_empty() {
            folder.add("coflows.csv", |path| self.write_coflows(path))?;
        }
        if self.summary.jobs.is_some() {
            folder.add(jobs::JOBS, |path| self.write_jobs(path))?;
            folder.add(jobs::TASKS, |path| self.write_tasks(path))?;
        }
        if !self.plan.incasts.is_empty() {
            folder.add("rounds.csv", |path| self.write_rounds(path))?;
        }
        folder.add("port-series.csv", |path| self.write_port_series(path))?;
        folder.add("flow-series.csv", |path| self.write_flow_series(path))?;
        if !self.details.signals.is_empty() {
            folder.add(sheets::SIGNALS, |path| self.write_signals(path))?;
        }
        if !self.details.queues.is_empty() {
            folder.add(sheets::QUEUE_LENGTHS, |path| self.write_queue_lengths(path))?;
            folder.add(sheets::QUEUE_DELAYS, |path| self.write_queue_delays(path))?;
        }
        self.save_summary(folder, inputs)
    }

    /// As [`Report::save`], without the CSV files.
    pub fn save_summary(
        &self,
        folder: ResultFolder,
        inputs: impl IntoIterator<Item = (impl AsRef<Path>, impl AsRef<[u8]>)>,
    ) -> Result<(), Error> {
        for (name, contents) in inputs {
            folder.add(name, |path| fs::write(path, contents))?;
        }
        if !self.summary.valid {
            let problems = self.summary.problems.join("\n") + "\n";
            folder.add("INVALID.txt", |path| fs::write(path, problems))?;
        }
        folder.publish(self.summary.clone())
    }
}
