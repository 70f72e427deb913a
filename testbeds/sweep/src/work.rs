//! Doing the runs that a folder still lacks.

use std::borrow::Cow;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::{mem, panic, thread};

use weir_results::{Cell, Report, ResultFolder, STAGING_PREFIX, remove_drawings};
use weir_scenario::Plan;
use weir_scenario::records::{Measurements, Records};

use crate::bisection::Bisection;
use crate::error::at;
use crate::manifest::{self, Manifest, folder_of};
use crate::{Error, Shard, Sweep, shard};

const SEARCH: &str = "search.csv";

/// What a sweep writes, apart from its report. The manifest is the last to go.
const PRODUCTS: [&str; 6] = [
    manifest::RUNS,
    shard::FOLDER,
    "cells.csv",
    "runs.csv",
    SEARCH,
    manifest::FILE,
];

/// The runs that are still to do in a folder.
#[derive(Debug)]
pub struct Work<'a> {
    /// Owned if it was adapted to runs that an earlier Weir made.
    sweep: Cow<'a, Sweep>,
    folder: PathBuf,
    /// In a search, those of the next round, which tries a cell of each row.
    pending: Vec<usize>,
    /// The rows of a search that wait for that round.
    rows: Vec<Bisection>,
    kept: usize,
    faults: Vec<String>,
    _lock: File,
}

impl Sweep {
    /// Finds what is left to do in `folder`, of `shard` or of the whole. With `replace`, whatever
    /// sweep is there is removed first.
    pub fn open(
        &self,
        folder: &Path,
        shard: Option<Shard>,
        replace: bool,
    ) -> Result<Work<'_>, Error> {
        if replace && let Ok(earlier) = Manifest::read(folder) {
            let _alone = lock(folder, None)?;
            remove_drawings(folder).map_err(at(folder))?;
            // Beside another sweep, a file of that name is the user's.
            let is_ours = |name: &&&str| **name != SEARCH || earlier.condition.is_some();
            let mut products = PRODUCTS
                .iter()
                .filter(is_ours)
                .map(|name| folder.join(name));
            products.try_for_each(|path| remove(&path).map_err(at(&path)))?;
            // Write the manifest now: the user's own files may remain, and a non-empty folder
            // without one is refused.
            self.manifest.write(folder)?;
        }
        let sweep = self
            .as_begun_in(folder)
            .map_or(Cow::Borrowed(self), Cow::Owned);
        sweep.manifest.claim(folder)?;
        let mut work = Work {
            sweep,
            folder: folder.to_owned(),
            pending: Vec::new(),
            rows: Vec::new(),
            kept: 0,
            faults: Vec::new(),
            _lock: lock(folder, shard)?,
        };
        let runs = folder.join(manifest::RUNS);
        fs::create_dir_all(&runs).map_err(at(&runs))?;
        match shard {
            Some(shard) => shard.sign_in(folder)?,
            None => remove_partial_runs(&runs).map_err(at(&runs))?,
        }
        let manifest = &self.manifest;
        let is_mine = |run| shard.is_none_or(|one| one.sibling_for(manifest.lot_of(run)) == one);
        if manifest.condition.is_some() {
            let rows = manifest.rows();
            let rows = rows.filter(|row| is_mine(manifest.runs_of(row.start).start));
            work.prepare_round(rows.map(Bisection::of).collect())?;
        } else {
            let runs = (0..manifest.cells()).flat_map(|cell| manifest.runs_of(cell));
            let mut mine = runs.filter(|&run| is_mine(run));
            mine.try_for_each(|run| work.examine(run))?;
        }
        Ok(work)
    }
}

impl Work<'_> {
    /// How many runs are to do. A search may need fewer.
    pub fn pending(&self) -> usize {
        let later: usize = self.rows.iter().map(|row| row.trials_left() - 1).sum();
        self.pending.len() + later * self.sweep.manifest.seeds
    }

    /// How many were done before.
    pub fn kept(&self) -> usize {
        self.kept
    }

    /// Whether an earlier Weir began the sweep, which then keeps the scenario format of that time.
    pub fn was_begun_earlier(&self) -> bool {
        matches!(self.sweep, Cow::Owned(_))
    }

    /// The damaged or invalid runs that were set aside, to be done again.
    pub fn faults(&self) -> &[String] {
        &self.faults
    }

    /// Takes each of `rows` as far as the stored runs lead, and finds the runs that it needs next.
    fn prepare_round(&mut self, rows: Vec<Bisection>) -> Result<(), Error> {
        self.pending.clear();
        for mut row in rows {
            while let Some(cell) = row.trial() {
                let before = self.pending.len();
                (self.sweep.manifest.runs_of(cell)).try_for_each(|run| self.examine(run))?;
                if self.pending.len() > before {
                    self.rows.push(row);
                    break;
                }
                self.judge(&mut row);
            }
        }
        Ok(())
    }

    /// Tells `row` the outcome of its trial, whose runs are stored.
    fn judge(&self, row: &mut Bisection) {
        if let Some(cell) = row.trial() {
            let manifest = &self.sweep.manifest;
            let runs = manifest.runs_of(cell);
            let runs = runs.filter_map(|run| manifest.find(&self.folder, run).ok()?);
            let (values, runs) = (manifest.values(cell), runs.collect());
            row.record(manifest.holds(&Cell { values, runs }));
        }
    }

    fn examine(&mut self, run: usize) -> Result<(), Error> {
        let folder = folder_of(&self.folder, run);
        let fault = match self.sweep.manifest.find(&self.folder, run) {
            Ok(Some(stored)) if stored.summary().valid => {
                self.kept += 1;
                return Ok(());
            }
            Ok(Some(_)) => Some(format!("{} is invalid", folder.display())),
            Ok(None) => None,
            Err(damage) => Some(damage),
        };
        if let Some(fault) = fault {
            let mut names = (1..).map(|n| folder.with_extension(format!("set-aside-{n}")));
            let aside = names.find(|name| !name.exists()).unwrap_or_default();
            fs::rename(&folder, &aside).map_err(at(&folder))?;
            self.faults
                .push(format!("{fault}; moved to {}", aside.display()));
        }
        self.pending.push(run);
        Ok(())
    }

    /// As [`Work::measure`], for a `target` that gives no details.
    pub fn run<E: From<Error> + Send>(
        self,
        jobs: NonZeroUsize,
        stop: &AtomicBool,
        target: impl Fn(&Plan, &Path) -> Result<Records, E> + Sync,
    ) -> Result<(), E> {
        self.measure(jobs, stop, |plan, captures| {
            target(plan, captures).map(Measurements::from)
        })
    }

    /// Does the runs, `jobs` at a time, and stores each as it ends. One job starts no thread.
    ///
    /// `target` runs a plan, with a folder for its captures. It should end early once `stop` is
    /// set, which a failure does too.
    pub fn measure<E: From<Error> + Send>(
        mut self,
        jobs: NonZeroUsize,
        stop: &AtomicBool,
        target: impl Fn(&Plan, &Path) -> Result<Measurements, E> + Sync,
    ) -> Result<(), E> {
        loop {
            self.run_pending(jobs, stop, &target)?;
            let mut rows = mem::take(&mut self.rows);
            rows.iter_mut().for_each(|row| self.judge(row));
            self.prepare_round(rows)?;
            if self.pending.is_empty() {
                return Ok(());
            }
        }
    }

    fn run_pending<E: From<Error> + Send>(
        &self,
        jobs: NonZeroUsize,
        stop: &AtomicBool,
        target: impl Fn(&Plan, &Path) -> Result<Measurements, E> + Sync,
    ) -> Result<(), E> {
        let next = AtomicUsize::new(0);
        let worker = || {
            while let Some(&run) = self.pending.get(next.fetch_add(1, Ordering::Relaxed))
                && !stop.load(Ordering::Relaxed)
            {
                self.run_one(run, stop, &target)
                    .inspect_err(|_| stop.store(true, Ordering::Relaxed))?;
            }
            Ok::<(), E>(())
        };
        thread::scope(|scope| {
            let others = 1..jobs.get().min(self.pending.len());
            let others: Vec<_> = others.map(|_| scope.spawn(worker)).collect();
            let joined = others.into_iter().map(|other| other.join());
            let joined =
                joined.map(|ended| ended.unwrap_or_else(|cause| panic::resume_unwind(cause)));
            joined.fold(worker(), Result::and)
        })?;
        match stop.load(Ordering::Relaxed) {
            true => Err(Error::Interrupted.into()),
            false => Ok(()),
        }
    }

    fn run_one<E: From<Error>>(
        &self,
        run: usize,
        stop: &AtomicBool,
        target: impl Fn(&Plan, &Path) -> Result<Measurements, E>,
    ) -> Result<(), E> {
        let manifest = &self.sweep.manifest;
        let scenario = self.sweep.scenario_of_run(run)?;
        let refusal = |cause| self.sweep.refusal(run / manifest.seeds, cause);
        let plan = scenario.plan().map_err(refusal)?;
        let folder = ResultFolder::reserve(&folder_of(&self.folder, run), false);
        let folder = folder.map_err(Error::from)?;
        let records = target(&plan, folder.staging())?;
        if stop.load(Ordering::Relaxed) && !records.conditions.problems.is_empty() {
            return Ok(());
        }
        let (resolved, tag) = (scenario.resolved(), manifest.tag(run));
        let inputs = resolved.files().chain([(manifest::TAG, &*tag)]);
        let report = Report::with_details(&plan, &records, &records.details);
        let saved = match manifest.summary_only {
            true => report.save_summary(folder, inputs),
            false => report.save(folder, inputs),
        };
        Ok(saved.map_err(Error::from)?)
    }
}

/// Locks the folder: shared for a shard, exclusive for a whole sweep.
fn lock(folder: &Path, shard: Option<Shard>) -> Result<File, Error> {
    let path = folder.join(manifest::FILE);
    let file = File::open(&path).map_err(at(&path))?;
    match shard.map_or_else(|| file.try_lock(), |_| file.try_lock_shared()) {
        Err(TryLockError::WouldBlock) => Err(Error::Busy {
            path: folder.to_owned(),
        }),
        // The file systems of some clusters have no locks.
        _ => Ok(file),
    }
}

/// Clears away what a killed sweep was writing.
fn remove_partial_runs(runs: &Path) -> io::Result<()> {
    for entry in fs::read_dir(runs)? {
        let entry = entry?;
        if entry
            .file_name()
            .to_string_lossy()
            .starts_with(STAGING_PREFIX)
        {
            remove(&entry.path())?;
        }
    }
    Ok(())
}

fn remove(path: &Path) -> io::Result<()> {
    let removed = match path.is_dir() {
        true => fs::remove_dir_all(path),
        false => fs::remove_file(path),
    };
    match removed {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(()),
        other => other,
    }
}
