//! Runs side by side: the cells of a sweep, or results that the user names.

use std::fmt::{self, Display, Formatter};
use std::path::{Path, PathBuf};

use crate::cell::{Cell, StoredRun, shown};
use crate::condition::Condition;
use crate::metric::Metric;
use crate::sheets::{self, text};
use crate::table::{BAD, DIM, DOUBTFUL, GOOD, grid};
use crate::unit::counted;
use crate::{Error, staging};

pub(crate) const CELLS_SHEET: &str = "cells.csv";
pub(crate) const RUNS_SHEET: &str = "runs.csv";
pub(crate) const SEARCH_SHEET: &str = "search.csv";

/// The key by which folders that the user names differ.
pub const FOLDER_KEY: &str = "folder";

/// The most problems, and the most warnings, that are spelt out.
const MAX_REMARKS: usize = 8;

/// Cells that differ in the values of some keys. It displays as a table, with ANSI styles.
#[derive(Clone, Debug)]
pub struct Comparison {
    pub(crate) keys: Vec<String>,
    pub(crate) cells: Vec<Cell>,
    pub(crate) metrics: Vec<Metric>,
    pub(crate) condition: Option<Condition>,
}

impl Comparison {
    /// Compares `cells`, each of which has a value for each of `keys`.
    pub fn new(keys: Vec<String>, cells: Vec<Cell>) -> Self {
        let runs = cells.iter().flat_map(|cell| &cell.runs);
        let metrics = Metric::headlines(runs.map(StoredRun::summary));
        Self {
            keys,
            cells,
            metrics,
            condition: None,
        }
    }

    /// The runs in `folders`, each called by its folder.
    pub fn of_folders(folders: &[PathBuf]) -> Result<Self, Error> {
        let cell = |folder: &PathBuf| {
            Ok(Cell {
                values: vec![name_of(folder)],
                runs: vec![StoredRun::open(folder)?],
            })
        };
        let cells = folders.iter().map(cell).collect::<Result<_, Error>>()?;
        Ok(Self::new(vec![FOLDER_KEY.to_owned()], cells))
    }

    /// Comparisons as one, with the folder of each as one more key, if their keys are the same,
    /// and any condition.
    pub fn join(comparisons: Vec<(&Path, Self)>) -> Option<Self> {
        let first = &comparisons.first()?.1;
        let (keys, condition) = (first.keys.clone(), first.condition.clone());
        let mut cells = Vec::new();
        for (folder, comparison) in comparisons {
            (comparison.keys == keys && comparison.condition == condition).then_some(())?;
            cells.extend(comparison.cells.into_iter().map(|mut cell| {
                cell.values.insert(0, name_of(folder));
                cell
            }));
        }
        let keys = [vec![FOLDER_KEY.to_owned()], keys].concat();
        Some(Self::new(keys, cells).searched_for(condition))
    }

    /// Chooses the figures to show and plot. With none, those that suit the traffic stay.
    pub fn showing(mut self, metrics: &[Metric]) -> Self {
        if !metrics.is_empty() {
            self.metrics = metrics.to_vec();
        }
        self
    }

    /// The keys in which the cells differ.
    pub fn keys(&self) -> &[String] {
        &self.keys
    }

    /// The cells, with the last key's values changing the fastest.
    pub fn cells(&self) -> &[Cell] {
        &self.cells
    }

    /// The figures that are shown and plotted.
    pub fn metrics(&self) -> &[Metric] {
        &self.metrics
    }

    /// Every run, cell by cell.
    pub fn runs(&self) -> impl Iterator<Item = &StoredRun> + Clone {
        self.cells.iter().flat_map(|cell| &cell.runs)
    }

    /// Why runs are invalid, each with its folder.
    pub fn problems(&self) -> Vec<String> {
        let named = self.runs().flat_map(|run| {
            let problems = run.summary.problems.iter();
            problems.map(|problem| format!("{}: {problem}", run.folder.display()))
        });
        first_few(named.collect())
    }

    /// The runs' warnings, once for each cell.
    pub fn warnings(&self) -> Vec<String> {
        let of_cell = |cell: &Cell| {
            let mut runs = cell.runs.iter();
            let warning = runs.find_map(|run| run.summary.warnings.first())?;
            let setting = |(key, value): (&String, &String)| match key == FOLDER_KEY {
                true => shown(value),
                false => format!("{key}={}", shown(value)),
            };
            let settings = Vec::from_iter(self.keys.iter().zip(&cell.values).map(setting));
            Some(match settings.is_empty() {
                true => warning.clone(),
                false => format!("{}: {warning}", settings.join(", ")),
            })
        };
        let is_absent = |metric: &&Metric| self.runs().all(|run| metric.of(&run.summary).is_none());
        let searched = self.condition.as_ref().map(Condition::metric);
        let is_searched = |metric: &Metric| searched.is_some_and(|one| one.name == metric.name);
        let chosen = (self.metrics.iter()).filter(|one| one.is_chosen() && !is_searched(one));
        let absent = chosen.chain(&searched).filter(is_absent).map(|metric| {
            let name = metric.name;
            format!("no run has {name}; it needs such traffic, and its percentile and class in [measure]")
        });
        first_few(
            absent
                .chain(self.cells.iter().filter_map(of_cell))
                .collect(),
        )
    }

    /// Such as "12 cells, 3 seeds each".
    #[doc(hidden)]
    pub fn shape(&self) -> String {
        let seeds = self.cells.first().map_or(0, |cell| cell.runs.len());
        let cells = counted(self.cells.len(), "cell");
        match seeds {
            1 => format!("{cells}, 1 seed"),
            _ => format!("{cells}, each the mean of {seeds} seeds"),
        }
    }

    /// Writes `cells.csv` and `runs.csv` into `folder`, and for a search `search.csv`.
    pub fn write_sheets(&self, folder: &Path) -> Result<(), Error> {
        let mut metrics = Metric::all_of(self.runs().map(StoredRun::summary));
        for shown in &self.metrics {
            if metrics.iter().all(|metric| metric.name != shown.name) {
                metrics.push(*shown);
            }
        }
        if let Some(condition) = &self.condition {
            staging::replace(&folder.join(SEARCH_SHEET), &self.search_sheet(condition))?;
        }
        staging::replace(&folder.join(CELLS_SHEET), &self.cells_sheet(&metrics))?;
        staging::replace(&folder.join(RUNS_SHEET), &self.runs_sheet(&metrics))
    }

    fn cells_sheet(&self, metrics: &[Metric]) -> Vec<u8> {
        let mut rows = vec![row(
            &self.keys,
            ["metric", "mean", "ci_low", "ci_high", "seeds"],
        )];
        for (cell, metric) in self
            .cells
            .iter()
            .flat_map(|c| metrics.iter().map(move |m| (c, m)))
        {
            rows.extend(cell.estimate(metric).map(|estimate| {
                let (low, high) = estimate.interval().unzip();
                let figures = [Some(estimate.mean), low, high, Some(estimate.count as f64)];
                let name = [metric.name.to_owned()].into_iter();
                row(&cell.values, name.chain(figures.map(sheets::number)))
            }));
        }
        sheets::to_bytes(rows)
    }

    fn runs_sheet(&self, metrics: &[Metric]) -> Vec<u8> {
        let names = metrics.iter().map(|metric| metric.name);
        // Where the seed is a key, it has its column already.
        let seed = (!self.keys.iter().any(|key| key == "seed")).then_some("seed");
        let about = [Some("run"), seed, Some("valid")].into_iter().flatten();
        let mut rows = vec![row(&self.keys, about.chain(names))];
        for cell in &self.cells {
            for StoredRun { folder, summary } in &cell.runs {
                let name = folder.file_name().unwrap_or_default().to_string_lossy();
                let about = [
                    Some(text(&name).into()),
                    seed.map(|_| summary.seed.to_string()),
                    Some(summary.valid.to_string()),
                ];
                let figures = metrics
                    .iter()
                    .map(|metric| sheets::number(metric.of(summary)));
                rows.push(row(
                    &cell.values,
                    about.into_iter().flatten().chain(figures),
                ));
            }
        }
        sheets::to_bytes(rows)
    }
}

/// The user's `names`, kept as text, and then our own fields.
pub(crate) fn row(
    names: &[String],
    rest: impl IntoIterator<Item = impl Into<String>>,
) -> Vec<String> {
    let names = names.iter().map(|name| text(name).into_owned());
    names.chain(rest.into_iter().map(Into::into)).collect()
}

fn name_of(folder: &Path) -> String {
    folder.components().as_path().display().to_string()
}

fn first_few(mut remarks: Vec<String>) -> Vec<String> {
    if remarks.len() > MAX_REMARKS {
        let rest = remarks.split_off(MAX_REMARKS).len();
        remarks.push(format!("and {rest} more"));
    }
    remarks
}

impl Comparison {
    #[doc(hidden)]
    pub fn verdict(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let runs = counted(self.runs().count(), "run");
        match self.runs().filter(|run| !run.summary.valid).count() {
            0 => write!(f, "{GOOD}Valid{GOOD:#}: {runs}")?,
            invalid => write!(
                f,
                "{BAD}INVALID{BAD:#}: {invalid} of {runs}, left out below"
            )?,
        }
        writeln!(f, " {DIM}({}){DIM:#}", self.shape())?;
        for problem in self.problems() {
            writeln!(f, "  {BAD}problem{BAD:#}: {problem}")?;
        }
        for warning in self.warnings() {
            writeln!(f, "  {DOUBTFUL}warning{DOUBTFUL:#}: {warning}")?;
        }
        Ok(())
    }
}

impl Display for Comparison {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.verdict(f)?;
        if let Some(condition) = &self.condition {
            return self.show_search(condition, f);
        }
        let mut header: Vec<&str> = self.keys.iter().map(String::as_str).collect();
        let values = |cell: &Cell| cell.values.iter().map(|value| shown(value)).collect();
        let mut rows: Vec<Vec<String>> = self.cells.iter().map(values).collect();
        for metric in &self.metrics {
            header.push(metric.label);
            let figures: Vec<_> = self.cells.iter().map(|cell| cell.show(metric)).collect();
            let margins = figures.iter().filter_map(|(_, margin)| margin.as_ref());
            let width = margins.map(|margin| margin.chars().count()).max();
            for (row, (mean, margin)) in rows.iter_mut().zip(figures) {
                row.push(match width {
                    Some(width) => format!("{mean} {:width$}", margin.unwrap_or_default()),
                    None => mean,
                });
            }
        }
        let margins = rows.iter().flatten().any(|field| field.contains('±'));
        grid(f, &header, self.keys.len(), rows)?;
        match margins {
            true => writeln!(f, "  {DIM}± gives the 95% confidence interval{DIM:#}"),
            false => Ok(()),
        }
    }
}
