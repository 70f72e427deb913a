//! Many runs of one scenario, and their comparison.

use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use weir_report::{Comparison, Metric, Page, Section};
use weir_sweep::{Design, Gathered, Shard};

use super::Runner;
use crate::{Error, Event, Plan};

/// A scenario file, the keys to vary and the number of seeds. Nothing is checked until it is run.
#[derive(Clone, Debug)]
#[must_use]
pub struct Sweep {
    file: PathBuf,
    overrides: Vec<String>,
    axes: Vec<String>,
    /// The key with its values, and the condition.
    search: Option<(String, String)>,
    summary_only: bool,
    seeds: usize,
    metrics: Vec<Metric>,
}

impl Sweep {
    /// One run of the scenario in `file`, until more is asked for.
    pub fn new(file: impl Into<PathBuf>) -> Self {
        Self {
            file: file.into(),
            overrides: Vec::new(),
            axes: Vec::new(),
            search: None,
            summary_only: false,
            seeds: 1,
            metrics: Vec::new(),
        }
    }

    /// Overrides a key in every run, as in `switch.buffer=100pkt`.
    pub fn set(mut self, assignment: impl Into<String>) -> Self {
        self.overrides.push(assignment.into());
        self
    }

    /// Gives a key several values, as in `transport.kind=reno,dctcp`. Several keys give every
    /// combination, unless they are paired, as in `transport.kind+switch.balance=pfabric+spray,dctcp+ecmp`.
    pub fn vary(mut self, values: impl Into<String>) -> Self {
        self.axes.push(values.into());
        self
    }

    /// Finds, for each combination, the largest of a key's `values` at which `condition` holds, as
    /// with `traffic.0.flows=1..100` and `deadlines_met>=99%`. See [`Comparison::limits`].
    pub fn search(mut self, values: impl Into<String>, condition: impl Into<String>) -> Self {
        self.search = Some((values.into(), condition.into()));
        self
    }

    /// Whether each run keeps only its summary and its scenario, and no CSV file.
    pub fn summary_only(mut self, summary_only: bool) -> Self {
        self.summary_only = summary_only;
        self
    }

    /// Runs each combination with this many seeds, counting up from the scenario's.
    pub fn seeds(self, seeds: usize) -> Self {
        Self { seeds, ..self }
    }

    /// Shows and plots this figure, in place of those that suit the traffic.
    pub fn metric(mut self, metric: Metric) -> Self {
        self.metrics.push(metric);
        self
    }
}

impl Runner<'_> {
    /// Does the runs of `sweep` that `folder` lacks, and writes their tables and `report.html` there.
    pub fn sweep(&self, sweep: &Sweep, folder: impl AsRef<Path>) -> Result<Comparison, Error> {
        let folder = folder.as_ref();
        self.complete(&self.check_sweep(sweep)?, folder, None)?;
        draw_sweep(Gathered::read(folder, &[])?, &sweep.metrics, folder)
    }

    /// Does one shard's part of the runs. `weir report` merges the folders of all shards.
    pub fn sweep_shard(
        &self,
        sweep: &Sweep,
        shard: Shard,
        folder: impl AsRef<Path>,
    ) -> Result<(), Error> {
        if self.force {
            return Err(Error::input(
                "--force would discard the runs of the other shards; remove the folder instead",
            ));
        }
        self.complete(&self.check_sweep(sweep)?, folder.as_ref(), Some(shard))
    }

    fn check_sweep(&self, sweep: &Sweep) -> Result<weir_sweep::Sweep, Error> {
        let search = sweep.search.as_ref();
        let (search, condition) = search.map(|both| (&*both.0, &*both.1)).unzip();
        let mut design = Design::new(&sweep.file).varying(&sweep.axes, search, condition)?;
        design.overrides.clone_from(&sweep.overrides);
        (design.seeds, design.summary_only) = (sweep.seeds, sweep.summary_only);
        self.check_design(design, |plan| {
            Ok((sweep.metrics.iter()).try_for_each(|metric| metric.check(plan))?)
        })
    }

    /// Reads and checks the scenarios of the cells, whose plans `admit` may refuse too.
    pub(crate) fn check_design(
        &self,
        mut design: Design,
        admit: impl Fn(&Plan) -> Result<(), Error>,
    ) -> Result<weir_sweep::Sweep, Error> {
        // The first run says what is wrong with a program that cannot be read.
        let program = self.p4.as_ref().filter(|file| file.is_file());
        design.program = program
            .and_then(|file| fs::read(file).ok())
            .unwrap_or_default();
        weir_sweep::Sweep::of(&design, &self.registry, &self.target.to_string(), |plan| {
            if self.stop.is_some_and(|stop| stop.load(Ordering::Relaxed)) {
                return Err(weir_sweep::Error::Interrupted.into());
            }
            admit(plan)?;
            self.check(plan)
        })
    }

    /// Does the runs that `folder` lacks, of `shard` or of the whole.
    pub(crate) fn complete(
        &self,
        sweep: &weir_sweep::Sweep,
        folder: &Path,
        shard: Option<Shard>,
    ) -> Result<(), Error> {
        let work = sweep.open(folder, shard, self.force)?;
        for fault in work.faults() {
            self.warn(&format!("{fault}, and run again"));
        }
        if work.was_begun_earlier() {
            (self.observer)(Event::Note(&format!(
                "an earlier Weir began {}, so it keeps that one's defaults; --force does every \
                 run again with today's",
                folder.display()
            )));
        }
        let (kept, pending) = (work.kept(), work.pending());
        (self.observer)(Event::SweepStarted { kept, pending });
        let cores = self.cores;
        // Live runs keep time with the wall clock, so they must not compete.
        let jobs = match self.target.is_live() {
            true => NonZeroUsize::MIN,
            false => self.jobs.unwrap_or(cores),
        };
        // Runs share nothing, so cores go to them first.
        let each = NonZeroUsize::new(cores.get() / jobs.get().min(pending).max(1));
        let each = each.unwrap_or(NonZeroUsize::MIN);
        let own = AtomicBool::new(false);
        let stop = self.stop.unwrap_or(&own);
        work.measure(jobs, stop, |plan, captures| {
            let measurements = self.measure(plan, Some(captures), stop, each);
            (self.observer)(Event::RunEnded);
            measurements
        })
    }
}

/// Writes the tables and the report of a whole sweep into `folder`.
pub(crate) fn draw_sweep(
    sweep: Gathered,
    metrics: &[Metric],
    folder: &Path,
) -> Result<Comparison, Error> {
    let (title, command) = (format!("Sweep of {}", sweep.name()), sweep.command(metrics));
    let comparison = sweep.compare().showing(metrics);
    draw_comparison(&title, &command, &comparison, folder)?;
    Ok(comparison)
}

/// Writes the tables and the report of `comparison` into `folder`.
pub(crate) fn draw_comparison(
    title: &str,
    command: &str,
    comparison: &Comparison,
    folder: &Path,
) -> Result<(), Error> {
    comparison.write_sheets(folder)?;
    let section = Section {
        command,
        ..Section::of(comparison)
    };
    Page::of_sections(title, "", &[section])?.save(folder)?;
    Ok(())
}
