//! Many runs of one scenario: in parallel, resumable, and spread over machines.
//!
//! A [`Sweep`] is checked as a whole before anything runs. Opened on a folder, it gives the
//! [`Work`] that is still to do there. [`Gathered`] reads the runs back, from one folder or from
//! those of several shards.

mod axis;
mod earlier;
mod error;
mod gather;
mod manifest;
mod shard;
mod work;

use std::path::{Path, PathBuf};

use weir_results::digest;
use weir_scenario::{Plan, Registry, Scenario};

pub use axis::Axis;
pub use error::Error;
pub use gather::{Gathered, is_sweep};
use manifest::Manifest;
pub use shard::Shard;
pub use work::Work;

/// The most runs in a sweep: its cells times its seeds.
pub const MAX_RUNS: usize = 10_000;

/// A scenario, the keys to vary and the number of seeds.
#[derive(Clone, Debug)]
pub struct Sweep {
    registry: Registry,
    file: PathBuf,
    manifest: Manifest,
    /// For each cell, the seed of its first run, and a digest of all else that decides its results.
    cells: Vec<(u64, String)>,
}

impl Sweep {
    /// Checks the scenario of every cell. `overrides` apply to all, and `target` names where they
    /// run. `admit` is shown each cell's plan, so that the target can refuse before any run.
    pub fn new<E: From<Error>>(
        file: &Path,
        overrides: &[String],
        axes: &[Axis],
        seeds: usize,
        target: &str,
        admit: impl Fn(&Plan) -> Result<(), E>,
    ) -> Result<Self, E> {
        let scenario = (&Registry::new(), file);
        Self::with_registry(scenario, overrides, axes, seeds, target, admit)
    }

    /// As [`Sweep::new`], for a scenario and axes that may name the entries of a registry.
    pub fn with_registry<E: From<Error>>(
        (registry, file): (&Registry, &Path),
        overrides: &[String],
        axes: &[Axis],
        seeds: usize,
        target: &str,
        admit: impl Fn(&Plan) -> Result<(), E>,
    ) -> Result<Self, E> {
        let name = file.file_name().unwrap_or_default().display().to_string();
        let manifest = Manifest::new(name, overrides, axes, seeds, target)?;
        // Every cell would give the same figures, under different names.
        let names_transport = |axis: &&Axis| axis.key.split('.').any(|part| part == "transport");
        if let Some(axis) = axes
            .iter()
            .find(names_transport)
            .filter(|_| target == "fluid")
        {
            return Err(Error::NoTransports(axis.key.clone()).into());
        }
        if seeds > 1 && axes.iter().any(|axis| axis.key == "seed") {
            return Err(Error::SeedsTwice.into());
        }
        let mut sweep = Self {
            registry: registry.clone(),
            file: file.to_owned(),
            manifest,
            cells: Vec::new(),
        };
        for cell in 0..sweep.manifest.cells() {
            let scenario = sweep.scenario(cell, None)?;
            let plan = scenario
                .plan()
                .map_err(|cause| sweep.refusal(cell, cause))?;
            admit(&plan)?;
            sweep.check_transport_is_used(cell, &plan)?;
            sweep.cells.push((plan.seed, fingerprint(&scenario)));
        }
        sweep.manifest.scenarios = digest(format!("{:?}", sweep.cells).as_bytes());
        Ok(sweep)
    }

    /// Refuses a cell that would bear the name of a transport that none of its flows has.
    fn check_transport_is_used(&self, cell: usize, plan: &Plan) -> Result<(), Error> {
        let keys = self.manifest.axes.iter().map(|axis| &*axis.key);
        for (key, value) in keys.zip(self.manifest.values(cell)) {
            let mut used = plan.transports.iter().map(|t| t.transport.protocol.name);
            if matches!(key, "transport" | "transport.kind")
                && self
                    .registry
                    .protocol(&value)
                    .is_ok_and(|p| !used.any(|name| name == p.name))
            {
                return Err(Error::Overridden(key.to_owned()));
            }
        }
        Ok(())
    }

    /// The scenario of run number `run`, unless its files have changed since the sweep began.
    fn scenario_of_run(&self, run: usize) -> Result<Scenario, Error> {
        let (cell, replica) = (run / self.manifest.seeds, run % self.manifest.seeds);
        let (first_seed, expected) = &self.cells[cell];
        let scenario = self.scenario(cell, Some(first_seed + replica as u64))?;
        match fingerprint(&scenario) == *expected {
            true => Ok(scenario),
            false => Err(Error::Edited),
        }
    }

    fn scenario(&self, cell: usize, seed: Option<u64>) -> Result<Scenario, Error> {
        let mut overrides = self.manifest.overrides.clone();
        overrides.extend(self.manifest.settings(cell));
        overrides.extend(seed.map(|seed| format!("seed={seed}")));
        self.registry
            .load(&self.file, &overrides)
            .map_err(|cause| self.refusal(cell, cause))
    }

    fn refusal(&self, cell: usize, cause: weir_scenario::Error) -> Error {
        let cell = self.manifest.settings(cell).join(" ");
        Error::Scenario { cell, cause }
    }
}

/// A digest of a scenario and its input files, without its seed.
fn fingerprint(scenario: &Scenario) -> String {
    let resolved = scenario.resolved();
    let settings = resolved.toml.lines();
    let settings = settings.filter(|line| !line.starts_with("seed "));
    let inputs = resolved.inputs.iter().map(|input| input.contents());
    digest(Vec::from_iter(settings.chain(inputs)).join("\n").as_bytes())
}
