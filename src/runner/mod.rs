//! A target with its options, and the reading of scenarios for it.

mod dispatch;
mod run;
mod sweep;

use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use weir_scenario::{Plan, Registry};

pub use self::run::Run;
pub use self::sweep::Sweep;
pub(crate) use self::sweep::{draw_comparison, draw_sweep};
use crate::serving::Serving;
use crate::{Error, Event, Target};

/// Runs scenarios and sweeps on one target.
///
/// Each option is the flag of `weir run` or `weir sweep` that has its name, and messages call it
/// so. A runner prints nothing, and installs no signal handler.
#[must_use]
pub struct Runner<'a> {
    target: Target,
    registry: Registry,
    dilation: Option<f64>,
    inventory: Option<PathBuf>,
    p4: Option<PathBuf>,
    serving: Serving,
    force: bool,
    cores: NonZeroUsize,
    jobs: Option<NonZeroUsize>,
    threads: Option<NonZeroUsize>,
    /// A sweep's runs share one warning that they cannot use them.
    threads_warning: Once,
    stop: Option<&'a AtomicBool>,
    time_limit: Option<Duration>,
    observer: Box<dyn Fn(Event<'_>) + Send + Sync + 'a>,
}

impl<'a> Runner<'a> {
    /// A runner for `target`, with every option at its default.
    pub fn new(target: Target) -> Self {
        Self {
            target,
            registry: Registry::new(),
            dilation: None,
            inventory: None,
            p4: None,
            serving: Serving::default(),
            force: false,
            cores: weir_sim::cores(),
            jobs: None,
            threads: None,
            threads_warning: Once::new(),
            stop: None,
            time_limit: None,
            observer: Box::new(|_| {}),
        }
    }

    /// Lets scenarios name the entries of `registry`, and not only what is built in.
    pub fn registry(self, registry: Registry) -> Self {
        Self { registry, ..self }
    }

    /// Slows a live run's clock by this factor, instead of calibrating it.
    pub fn dilation(mut self, factor: impl Into<Option<f64>>) -> Self {
        self.dilation = factor.into();
        self
    }

    /// The machines and ports of [`Target::Cluster`].
    pub fn inventory(mut self, file: impl Into<PathBuf>) -> Self {
        self.inventory = Some(file.into());
        self
    }

    /// A program for [`Target::Bmv2`] in place of the built-in one, as P4 or compiled JSON.
    pub fn p4(mut self, file: impl Into<PathBuf>) -> Self {
        self.p4 = Some(file.into());
        self
    }

    /// Puts a live run's control socket here, and not where `weir top` finds it by itself.
    pub fn control(mut self, socket: impl Into<PathBuf>) -> Self {
        self.serving.control = Some(socket.into());
        self
    }

    /// Makes no control socket for a live run.
    pub fn no_control(mut self) -> Self {
        (self.serving.control, self.serving.no_control) = (None, true);
        self
    }

    /// Serves a live run's Prometheus metrics at `address`.
    pub fn metrics(mut self, address: SocketAddr) -> Self {
        self.serving.metrics = Some(address);
        self
    }

    pub(crate) fn serving(self, serving: Serving) -> Self {
        Self { serving, ..self }
    }

    /// Whether to replace earlier results in a folder, instead of refusing it or resuming its sweep.
    pub fn force(self, force: bool) -> Self {
        Self { force, ..self }
    }

    /// How many cores the defaults of [`Runner::jobs`] and [`Runner::threads`] share out, in place
    /// of all that the process may use.
    pub fn cores(mut self, cores: impl Into<Option<NonZeroUsize>>) -> Self {
        self.cores = cores.into().unwrap_or_else(weir_sim::cores);
        self
    }

    /// How many runs of a sweep to simulate at once. The default is one for each core.
    pub fn jobs(mut self, jobs: impl Into<Option<NonZeroUsize>>) -> Self {
        self.jobs = jobs.into();
        self
    }

    /// How many threads one simulation takes. Its results are the same on any number. The default
    /// is as many as help, of the cores that a sweep's other runs leave free.
    pub fn threads(mut self, threads: impl Into<Option<NonZeroUsize>>) -> Self {
        self.threads = threads.into();
        self
    }

    /// Ends a run or a sweep early once `flag` is set. A sweep sets it too if one of its runs fails.
    pub fn stop_on(mut self, flag: &'a AtomicBool) -> Self {
        self.stop = Some(flag);
        self
    }

    /// Makes an error of each run that takes longer than this by the wall clock.
    pub(crate) fn time_limit(mut self, limit: Duration) -> Self {
        self.time_limit = Some(limit);
        self
    }

    /// Tells `observer` of progress and warnings. A sweep calls it from several threads.
    pub fn on_event(mut self, observer: impl Fn(Event<'_>) + Send + Sync + 'a) -> Self {
        self.observer = Box::new(observer);
        self
    }

    /// Where it runs.
    pub fn target(&self) -> Target {
        self.target
    }

    /// Reads a scenario file, and draws its traffic. Each of `overrides` is the `KEY=VALUE` of a
    /// `--set` flag.
    pub fn load(&self, file: impl AsRef<Path>, overrides: &[&str]) -> Result<Plan, Error> {
        Ok(self.registry.load(file, &owned(overrides))?.plan()?)
    }

    /// As [`Runner::load`], from the text of a scenario. Its paths start from the working directory.
    pub fn parse(&self, text: &str, overrides: &[&str]) -> Result<Plan, Error> {
        Ok(self
            .registry
            .parse(text, "scenario", Path::new(""), &owned(overrides))?
            .plan()?)
    }

    fn warn(&self, warning: &str) {
        (self.observer)(Event::Warning(warning));
    }
}

fn owned(overrides: &[&str]) -> Vec<String> {
    overrides.iter().map(|&one| one.to_owned()).collect()
}
