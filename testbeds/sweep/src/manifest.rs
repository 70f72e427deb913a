//! `sweep.json`: which runs a sweep has, and where they lie.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::ops::Range;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use weir_results::{Cell, Condition, STAGING_PREFIX, StoredRun, digest};

use crate::axis::check_distinct;
use crate::bisection::Bisection;
use crate::error::at;
use crate::{Axis, Design, Error, MAX_RUNS};

pub(crate) const FILE: &str = "sweep.json";
pub(crate) const RUNS: &str = "runs";
/// In the folder of a run, says which run of which sweep it is.
pub(crate) const TAG: &str = "cell.json";

const FORMAT: u32 = 1;

/// Runs are numbered cell by cell, and cells with the last key changing fastest.
///
/// In a search that key is the searched one. Cells that differ in it alone are a *row*, and only
/// some of each row are run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Manifest {
    format: u32,
    version: String,
    pub(crate) name: String,
    pub(crate) target: String,
    pub(crate) overrides: Vec<String>,
    pub(crate) axes: Vec<Axis>,
    pub(crate) seeds: usize,
    /// A digest of the resolved scenarios of all cells.
    pub(crate) scenarios: String,
    #[serde(default, rename = "while", skip_serializing_if = "Option::is_none")]
    pub(crate) condition: Option<Condition>,
    #[serde(default)]
    pub(crate) summary_only: bool,
    /// A digest of the user's P4 program. The first release did not note it.
    #[serde(default)]
    program: Option<String>,
}

impl Manifest {
    pub(crate) fn new(design: &Design, target: &str) -> Result<Self, Error> {
        let (searched, condition) = design.search.clone().unzip();
        let name = design.file.file_name().unwrap_or_default();
        let manifest = Self {
            format: FORMAT,
            version: env!("CARGO_PKG_VERSION").to_owned(),
            name: name.display().to_string(),
            target: target.to_owned(),
            overrides: design.overrides.clone(),
            axes: design.axes.iter().cloned().chain(searched).collect(),
            seeds: design.seeds,
            scenarios: String::new(),
            condition,
            summary_only: design.summary_only,
            program: Some(digest(&design.program)),
        };
        check_distinct(manifest.keys().iter())?;
        manifest.check_size()
    }

    fn check_size(self) -> Result<Self, Error> {
        let mut sizes = Vec::from_iter(self.axes.iter().map(|axis| axis.values.len()));
        if let (Some(_), Some(searched)) = (&self.condition, sizes.last_mut()) {
            *searched = Bisection::of(0..*searched).trials_left();
        }
        let cells: f64 = sizes.iter().map(|&size| size as f64).product();
        let runs = cells * self.seeds as f64;
        match (1.0..=MAX_RUNS as f64).contains(&runs) {
            true => Ok(self),
            false => Err(Error::Size(runs.to_string())),
        }
    }

    pub(crate) fn read(folder: &Path) -> Result<Self, Error> {
        let path = folder.join(FILE);
        let damaged = |cause| {
            let remedy = "restore it, or choose another folder";
            io::Error::other(format!("it is damaged ({cause}); {remedy}"))
        };
        let parse = || match serde_json::from_slice::<Self>(&fs::read(&path)?).map_err(damaged)? {
            manifest if manifest.format != FORMAT => {
                Err(io::Error::other("it was written by a newer Weir"))
            }
            manifest if manifest.axes.iter().all(Axis::is_whole) => Ok(manifest),
            _ => Err(damaged(serde::de::Error::custom(
                "a paired key lacks a value",
            ))),
        };
        parse().map_err(at(&path))?.check_size()
    }

    /// Makes sure that `folder` is this sweep's.
    pub(crate) fn claim(&self, folder: &Path) -> Result<(), Error> {
        self.write_first(folder)?;
        let path = folder.to_owned();
        match self.difference(&Self::read(folder)?) {
            Some(difference) => Err(Error::Occupied { path, difference }),
            None => Ok(()),
        }
    }

    /// Writes this into `folder`, which must be new or empty, unless a manifest is there already.
    /// Shards that start together may all try.
    fn write_first(&self, folder: &Path) -> Result<(), Error> {
        fs::create_dir_all(folder).map_err(at(folder))?;
        let mut entries = fs::read_dir(folder).map_err(at(folder))?.flatten();
        let used = entries.any(|e| !e.file_name().to_string_lossy().starts_with(STAGING_PREFIX));
        match (folder.join(FILE).exists(), used) {
            (true, _) => Ok(()),
            (false, true) => Err(Error::NotEmpty {
                path: folder.to_owned(),
            }),
            (false, false) => self.write(folder),
        }
    }

    /// Writes this into `folder`, unless a manifest is there.
    pub(crate) fn write(&self, folder: &Path) -> Result<(), Error> {
        let path = folder.join(FILE);
        let write = || {
            let mut file = tempfile::Builder::new()
                .prefix(STAGING_PREFIX)
                .permissions(fs::Permissions::from_mode(0o666))
                .tempfile_in(folder)?;
            writeln!(file, "{}", serde_json::to_string_pretty(self)?)?;
            file.as_file().sync_all()?;
            match file.persist_noclobber(&path) {
                Err(failure) if failure.error.kind() != ErrorKind::AlreadyExists => {
                    Err(failure.error)
                }
                _ => Ok(()),
            }
        };
        write().map_err(at(folder))
    }

    /// What keeps `other` from being the same sweep.
    pub(crate) fn difference(&self, other: &Self) -> Option<&'static str> {
        let programs = self.program.as_ref().zip(other.program.as_ref());
        let aspects = [
            (self.axes == other.axes, "keys or values"),
            (self.condition == other.condition, "--while"),
            (self.summary_only == other.summary_only, "--summary-only"),
            (programs.is_none_or(|(a, b)| a == b), "P4 program"),
            (self.seeds == other.seeds, "number of seeds"),
            (self.target == other.target, "target"),
            (self.version == other.version, "version of Weir"),
            (self.scenarios == other.scenarios, "scenario"),
        ];
        let different = aspects.into_iter().find(|(same, _)| !same);
        different.map(|(_, aspect)| aspect)
    }

    pub(crate) fn cells(&self) -> usize {
        self.axes.iter().map(|axis| axis.values.len()).product()
    }

    pub(crate) fn runs_of(&self, cell: usize) -> Range<usize> {
        cell * self.seeds..(cell + 1) * self.seeds
    }

    /// The cells of each row. Without a search, each cell is one.
    pub(crate) fn rows(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let length = self.row_length();
        let firsts = (0..self.cells()).step_by(length);
        firsts.map(move |first| first..first + length)
    }

    fn row_length(&self) -> usize {
        let searched = self.axes.last().filter(|_| self.condition.is_some());
        searched.map_or(1, |axis| axis.values.len())
    }

    /// The cells whose scenarios are checked before any run: the ends of each row.
    pub(crate) fn checked_cells(&self) -> Vec<usize> {
        let mut cells = Vec::from_iter(self.rows().flat_map(|row| [row.start, row.end - 1]));
        cells.dedup();
        cells
    }

    /// The number by which `run` is dealt to a shard. A search keeps each row together.
    pub(crate) fn lot_of(&self, run: usize) -> usize {
        match self.condition {
            Some(_) => run / self.seeds / self.row_length(),
            None => run,
        }
    }

    pub(crate) fn keys(&self) -> Vec<String> {
        let keys = self.axes.iter().flat_map(Axis::keys);
        keys.map(str::to_owned).collect()
    }

    /// The value of each key in `cell`.
    pub(crate) fn values(&self, cell: usize) -> Vec<String> {
        let mut stride = self.cells();
        let values = self.axes.iter().flat_map(|axis| {
            stride /= axis.values.len();
            axis.values_at(cell / stride % axis.values.len())
        });
        values.map(str::to_owned).collect()
    }

    /// The same, each as `KEY=VALUE`.
    pub(crate) fn settings(&self, cell: usize) -> Vec<String> {
        let pairs = self.keys().into_iter().zip(self.values(cell));
        pairs.map(|(key, value)| format!("{key}={value}")).collect()
    }

    /// Whether `cell` meets the condition of the search, if there is one.
    pub(crate) fn holds(&self, cell: &Cell) -> bool {
        (self.condition.as_ref()).is_none_or(|condition| condition.holds(cell))
    }

    /// What [`TAG`] holds for `run`.
    pub(crate) fn tag(&self, run: usize) -> String {
        let identity = format!(
            "{} {} {} {}",
            self.scenarios, self.seeds, self.target, self.version
        );
        let tag = serde_json::json!({
            "run": run,
            "settings": self.settings(run / self.seeds),
            "sweep": digest(identity.as_bytes()),
        });
        format!("{tag:#}\n")
    }

    /// Run number `run` in the folder `sweep`: none if it is absent, an error if it is damaged.
    pub(crate) fn find(&self, sweep: &Path, run: usize) -> Result<Option<StoredRun>, String> {
        let folder = folder_of(sweep, run);
        if !folder.exists() {
            return Ok(None);
        }
        let stored = StoredRun::open(&folder).map_err(|cause| cause.to_string())?;
        match fs::read_to_string(folder.join(TAG)).is_ok_and(|tag| tag == self.tag(run)) {
            true => Ok(Some(stored)),
            false => Err(format!("{} holds some other run", folder.display())),
        }
    }
}

pub(crate) fn folder_of(sweep: &Path, run: usize) -> PathBuf {
    sweep.join(RUNS).join(format!("{run:04}"))
}
