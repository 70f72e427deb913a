//! Reading a sweep back, from one folder or from those of its shards.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use weir_results::{Cell, Comparison, Metric, ResultFolder, StoredRun};

use crate::bisection::Bisection;
use crate::error::at;
use crate::manifest::{self, Manifest, folder_of};
use crate::{Error, Shard};

/// The most runs, shards or damaged files that a message lists.
const MAX_NAMED: usize = 10;

/// Whether `folder` holds a sweep, or a part of one.
pub fn is_sweep(folder: &Path) -> bool {
    folder.join(manifest::FILE).exists()
}

/// Every run of a sweep, each checked to be whole.
#[derive(Debug)]
pub struct Gathered {
    manifest: Manifest,
    runs: BTreeMap<usize, StoredRun>,
}

impl Gathered {
    /// Reads the sweep in `first`, and takes the runs that it lacks from `others`.
    pub fn read(first: &Path, others: &[PathBuf]) -> Result<Self, Error> {
        let manifest = Manifest::read(first)?;
        for path in others {
            if let Some(difference) = manifest.difference(&Manifest::read(path)?) {
                return Err(Error::Unrelated {
                    first: first.to_owned(),
                    path: path.clone(),
                    difference,
                });
            }
        }
        let folders = || {
            [first]
                .into_iter()
                .chain(others.iter().map(PathBuf::as_path))
        };
        let (mut runs, mut missing, mut gaps) = (BTreeMap::new(), Vec::new(), Vec::new());
        // The search is retraced, so runs that it no longer leads to do not count.
        for mut row in manifest.rows().map(Bisection::of) {
            while let Some(cell) = row.trial() {
                let mut found = Vec::new();
                for run in manifest.runs_of(cell) {
                    match folders().find_map(|folder| manifest.find(folder, run).transpose()) {
                        Some(Ok(stored)) => found.push(stored),
                        Some(Err(damage)) => gaps.push(damage),
                        None => missing.push(run),
                    }
                }
                if found.len() < manifest.seeds {
                    break;
                }
                let tried = Cell {
                    values: manifest.values(cell),
                    runs: found,
                };
                row.record(manifest.holds(&tried));
                runs.extend(manifest.runs_of(cell).zip(tried.runs));
            }
        }
        let shard = folders().flat_map(Shard::signed_in).max();
        let shard_of = |run| shard.map(|shard| shard.sibling_for(manifest.lot_of(run)));
        gaps.extend(describe_missing(&missing, shard_of));
        if gaps.is_empty() {
            return Ok(Self { manifest, runs });
        }
        let gaps = format!("  {}\n", first_few(gaps, "\n  "));
        Err(Error::Incomplete { gaps })
    }

    /// The name of the scenario's file.
    pub fn name(&self) -> &str {
        &self.manifest.name
    }

    /// The command that gives this sweep, from the folder of its scenario.
    pub fn command(&self, metrics: &[Metric]) -> String {
        let manifest = &self.manifest;
        let mut options = Vec::from_iter(manifest.overrides.iter().map(|set| ("set", set.clone())));
        options.extend(manifest.axes.iter().map(|axis| ("vary", axis.to_string())));
        if let (Some(condition), Some(last)) = (&manifest.condition, options.last_mut()) {
            last.0 = "search";
            options.push(("while", condition.to_string()));
        }
        let metrics = Vec::from_iter(metrics.iter().map(Metric::name)).join(",");
        let others = [
            ("seeds", manifest.seeds.to_string(), "1"),
            ("target", manifest.target.clone(), "sim"),
            ("metric", metrics, ""),
        ];
        let given = others
            .into_iter()
            .filter(|(_, value, default)| value != default);
        options.extend(given.map(|(flag, value, _)| (flag, value)));
        let options = options
            .iter()
            .map(|(flag, value)| format!(" \\\n  --{flag} {}", quoted(value)));
        format!(
            "weir sweep {} --out sweep{}{}",
            quoted(&manifest.name),
            if manifest.summary_only {
                " --summary-only"
            } else {
                ""
            },
            String::from_iter(options)
        )
    }

    /// The sweeps in `folders` as one comparison, if each is whole and all vary the same keys.
    pub fn side_by_side(folders: &[PathBuf]) -> Option<Comparison> {
        let sweeps = folders
            .iter()
            .map(|folder| Some((&**folder, Self::read(folder, &[]).ok()?.compare())));
        Comparison::join(sweeps.collect::<Option<_>>()?)
    }

    /// Copies the runs into `folder`, which then holds the sweep as if it had all run there.
    pub fn merge_into(self, folder: &Path) -> Result<Self, Error> {
        self.manifest.claim(folder)?;
        let runs = folder.join(manifest::RUNS);
        fs::create_dir_all(&runs).map_err(at(&runs))?;
        for (&run, stored) in &self.runs {
            let copy = folder_of(folder, run);
            if !copy.exists() {
                ResultFolder::reserve(&copy, false)?.copy(stored)?;
            }
        }
        match self
            .runs
            .values()
            .all(|run| run.folder().starts_with(&runs))
        {
            true => Ok(self),
            false => Self::read(folder, &[]),
        }
    }

    /// The runs, by cell.
    pub fn compare(self) -> Comparison {
        let manifest = self.manifest;
        let firsts = self.runs.keys().step_by(manifest.seeds);
        let cells = Vec::from_iter(firsts.map(|run| run / manifest.seeds));
        let mut runs = self.runs.into_values();
        let cells = cells.into_iter().map(|cell| Cell {
            values: manifest.values(cell),
            runs: runs.by_ref().take(manifest.seeds).collect(),
        });
        Comparison::new(manifest.keys(), cells.collect()).searched_for(manifest.condition)
    }
}

/// A line for each shard that lacks runs, if `shard_of` knows how the sweep was divided.
fn describe_missing(runs: &[usize], shard_of: impl Fn(usize) -> Option<Shard>) -> Vec<String> {
    let mut by_shard: BTreeMap<Option<Shard>, Vec<String>> = BTreeMap::new();
    for &run in runs {
        let shard = shard_of(run);
        by_shard.entry(shard).or_default().push(format!("{run:04}"));
    }
    let line = |(shard, runs): (Option<Shard>, _)| match shard {
        Some(shard) => format!("shard {shard} is missing runs {}", first_few(runs, ", ")),
        None => format!("missing runs {}", first_few(runs, ", ")),
    };
    by_shard.into_iter().map(line).collect()
}

/// `word` as a shell must be given it.
fn quoted(word: &str) -> String {
    match word
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "_-.,=/%:+".contains(c))
    {
        true => word.to_owned(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}

fn first_few(mut names: Vec<String>, separator: &str) -> String {
    if names.len() > MAX_NAMED {
        let rest = names.split_off(MAX_NAMED).len();
        names.push(format!("and {rest} more"));
    }
    names.join(separator)
}
