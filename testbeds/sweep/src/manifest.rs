//! `sweep.json`: which runs a sweep has, and where they lie.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use weir_results::{STAGING_PREFIX, StoredRun, digest};

use crate::axis::check_distinct;
use crate::error::at;
use crate::{Axis, Error, MAX_RUNS};

pub(crate) const FILE: &str = "sweep.json";
pub(crate) const RUNS: &str = "runs";
/// In the folder of a run, says which run of which sweep it is.
pub(crate) const TAG: &str = "cell.json";

const FORMAT: u32 = 1;

/// Runs are numbered cell by cell, and cells with the last key changing fastest.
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
}

impl Manifest {
    pub(crate) fn new(
        name: String,
        overrides: &[String],
        axes: &[Axis],
        seeds: usize,
        target: &str,
    ) -> Result<Self, Error> {
        check_distinct(axes.iter().map(|axis| &axis.key))?;
        let manifest = Self {
            format: FORMAT,
            version: env!("CARGO_PKG_VERSION").to_owned(),
            name,
            target: target.to_owned(),
            overrides: overrides.to_vec(),
            axes: axes.to_vec(),
            seeds,
            scenarios: String::new(),
        };
        manifest.check_size()
    }

    fn check_size(self) -> Result<Self, Error> {
        let sizes = self.axes.iter().map(|axis| axis.values.len() as f64);
        let runs = sizes.product::<f64>() * self.seeds as f64;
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
            manifest if manifest.format == FORMAT => Ok(manifest),
            _ => Err(io::Error::other("it was written by a newer Weir")),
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
        let aspects = [
            (self.axes == other.axes, "keys or values"),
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

    pub(crate) fn runs(&self) -> usize {
        self.cells() * self.seeds
    }

    /// The value of each key in `cell`.
    pub(crate) fn values(&self, cell: usize) -> Vec<String> {
        let mut stride = self.cells();
        let value = |axis: &Axis| {
            stride /= axis.values.len();
            axis.values[cell / stride % axis.values.len()].clone()
        };
        self.axes.iter().map(value).collect()
    }

    /// The same, each as `KEY=VALUE`.
    pub(crate) fn settings(&self, cell: usize) -> Vec<String> {
        let pairs = self.axes.iter().zip(self.values(cell));
        pairs
            .map(|(axis, value)| format!("{}={value}", axis.key))
            .collect()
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
