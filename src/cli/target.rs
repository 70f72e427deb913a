//! The arguments that say where a plan runs.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use super::control::ServeArgs;
use super::failure::Failure;
use crate::{Runner, Target};

#[derive(clap::Args)]
pub(crate) struct TargetArgs {
    /// Where to run it
    #[arg(long, value_enum, default_value_t = Target::Sim, ignore_case = true)]
    target: Target,
    /// Slow a live run's clock by this factor, instead of calibrating it
    #[arg(long, value_name = "N")]
    dilation: Option<f64>,
    /// Simulate on this many threads, with the same results; by default, as many as help
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    #[command(flatten)]
    serving: ServeArgs,
    /// The machines and ports of a cluster run, a TOML file
    #[arg(long, value_name = "FILE", required_if_eq("target", "cluster"))]
    inventory: Option<PathBuf>,
    /// With --target bmv2: your own program in place of the built-in one, as P4 or compiled JSON
    #[arg(long, value_name = "FILE")]
    pub(crate) p4: Option<PathBuf>,
}

impl TargetArgs {
    /// The runner that these arguments ask for, unless they contradict each other.
    pub(crate) fn runner<'a>(&self) -> Result<Runner<'a>, Failure> {
        let mut runner = Runner::new(self.target)
            .registry(super::registry().clone())
            .cores(super::cores())
            .dilation(self.dilation)
            .threads(self.threads)
            .serving(self.serving.options());
        if let Some(file) = &self.inventory {
            runner = runner.inventory(file);
        }
        if let Some(file) = &self.p4 {
            runner = runner.p4(file);
        }
        runner.check_options()?;
        Ok(runner)
    }
}
