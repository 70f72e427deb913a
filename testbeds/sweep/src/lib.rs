//! Many runs of one scenario: in parallel, resumable, and spread over machines.
//!
//! A [`Sweep`] is checked as a whole before anything runs. Opened on a folder, it gives the
//! [`Work`] that is still to do there. [`Gathered`] reads the runs back, from one folder or from
//! those of several shards.

mod axis;
mod bisection;
mod design;
mod earlier;
mod error;
mod gather;
mod manifest;
mod range;
mod shard;
mod work;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use weir_results::digest;
use weir_scenario::{Plan, Registry, Scenario};

pub use axis::Axis;
pub use design::Design;
pub use error::Error;
pub use gather::{Gathered, is_sweep};
use manifest::Manifest;
pub use shard::Shard;
pub use work::Work;

/// The most runs in a sweep: its cells times its seeds. In a search, the cells that it may try count.
pub const MAX_RUNS: usize = 10_000;

/// A scenario, the keys to vary and the number of seeds.
#[derive(Clone, Debug)]
pub struct Sweep {
    registry: Registry,
    file: PathBuf,
    manifest: Manifest,
    /// For each cell that was checked, the seed of its first run, and a digest of all else that
    /// decides its results.
    cells: BTreeMap<usize, (u64, String)>,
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
        let mut design = Design::new(file);
        (design.overrides, design.axes) = (overrides.to_vec(), axes.to_vec());
        design.seeds = seeds;
        Self::of(&design, &Registry::new(), target, admit)
    }

    /// As [`Sweep::new`], for any design, which may name the entries of `registry`. Of the values
    /// to search, only the first and the last are checked.
    pub fn of<E: From<Error>>(
        design: &Design,
        registry: &Registry,
        target: &str,
        admit: impl Fn(&Plan) -> Result<(), E>,
    ) -> Result<Self, E> {
        let manifest = Manifest::new(design, target)?;
        let keys = manifest.keys();
        // Every cell would give the same figures, under different names.
        let names_transport = |key: &&String| key.split('.').any(|part| part == "transport");
        if let Some(key) = keys.iter().find(names_transport)
            && target == "fluid"
        {
            return Err(Error::NoTransports(key.clone()).into());
        }
        if design.seeds > 1 && keys.iter().any(|key| key == "seed") {
            return Err(Error::SeedsTwice.into());
        }
        let mut sweep = Self {
            registry: registry.clone(),
            file: design.file.clone(),
            manifest,
            cells: BTreeMap::new(),
        };
        for cell in sweep.manifest.checked_cells() {
            let scenario = sweep.scenario(cell, None)?;
            let plan = scenario
                .plan()
                .map_err(|cause| sweep.refusal(cell, cause))?;
            admit(&plan)?;
            if let Some(condition) = &sweep.manifest.condition {
                condition.metric().check(&plan).map_err(Error::from)?;
            }
            sweep.check_transport_is_used(cell, &plan)?;
            let identity = (plan.seed, fingerprint(&scenario));
            sweep.cells.insert(cell, identity);
        }
        let identities = Vec::from_iter(sweep.cells.values());
        sweep.manifest.scenarios = digest(format!("{identities:?}").as_bytes());
        Ok(sweep)
    }

    /// The keys in which the cells differ.
    pub fn keys(&self) -> Vec<String> {
        self.manifest.keys()
    }

    /// For each cell, the value of each key.
    pub fn cells(&self) -> impl Iterator<Item = Vec<String>> {
        (0..self.manifest.cells()).map(|cell| self.manifest.values(cell))
    }

    /// Refuses a cell that would bear the name of a transport that none of its flows has.
    fn check_transport_is_used(&self, cell: usize, plan: &Plan) -> Result<(), Error> {
        for (key, value) in self.keys().iter().zip(self.manifest.values(cell)) {
            let mut used = plan.transports.iter().map(|t| t.transport.protocol.name);
            if matches!(&**key, "transport" | "transport.kind")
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
        let checked = self.cells.range(..=cell).next_back();
        let (&checked, (first_seed, expected)) = checked.expect("the first cell is checked");
        let seed = Some(first_seed + replica as u64);
        let scenario = self.scenario(checked, seed)?;
        match fingerprint(&scenario) == *expected {
            true if checked == cell => Ok(scenario),
            true => self.scenario(cell, seed),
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
