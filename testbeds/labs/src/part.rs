//! A `[[part]]` of `lab.toml`.

use std::path::Path;

use serde::Deserialize;
use weir_input::source::locate;
use weir_report::Metric;
use weir_scenario::{Plan, Registry};
use weir_sweep::{Design, Sweep};

/// One sweep of a lab. Its keys are the options of `weir sweep`.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Part {
    /// The name of its folder.
    pub name: String,
    /// What it shows.
    pub heading: String,
    #[serde(default)]
    pub(crate) text: String,
    pub(crate) scenario: String,
    #[serde(default)]
    set: Vec<String>,
    #[serde(default)]
    vary: Vec<String>,
    search: Option<String>,
    #[serde(rename = "while")]
    condition: Option<String>,
    seeds: Option<usize>,
    #[serde(default)]
    metrics: Vec<String>,
    #[serde(default)]
    summary_only: bool,
    /// Whether its runs are shown one by one, instead of as curves.
    #[serde(default)]
    pub(crate) close_up: bool,
}

impl Part {
    /// Its [`Sweep`], of the scenario in `folder`, with `overrides` after its own.
    pub fn sweep<E: From<weir_sweep::Error>>(
        &self,
        folder: &Path,
        overrides: &[String],
        target: &str,
        admit: impl Fn(&Plan) -> Result<(), E>,
    ) -> Result<Sweep, E> {
        Sweep::of(
            &self.design(folder, overrides)?,
            &Registry::new(),
            target,
            admit,
        )
    }

    /// The same, not yet checked.
    pub fn design(&self, folder: &Path, overrides: &[String]) -> Result<Design, weir_sweep::Error> {
        let mut design = Design::new(locate(folder, &self.scenario));
        design.overrides = [&self.set, overrides].concat();
        design.seeds = self.seeds.unwrap_or(1);
        design.summary_only = self.summary_only;
        design.varying(
            &self.vary,
            self.search.as_deref(),
            self.condition.as_deref(),
        )
    }

    /// The figures that it shows. With none, those that suit the traffic are.
    pub fn metrics(&self) -> Result<Vec<Metric>, weir_report::Error> {
        self.metrics.iter().map(|name| name.parse()).collect()
    }
}
