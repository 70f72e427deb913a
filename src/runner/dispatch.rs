//! Handing a plan to the crate of its target.

use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use weir_live::bmv2::{self, Setup};
use weir_live::cluster;
use weir_scenario::records::Measurements;
use weir_scenario::{Inventory, Plan};
use weir_sim::MAX_THREADS;

use super::Runner;
use crate::{Error, Event, Progress, Target, abort};

impl Runner<'_> {
    /// Refuses options that the target has no use for.
    pub(crate) fn check_options(&self) -> Result<(), Error> {
        match self.dilation {
            Some(_) if !self.target.is_live() => Err(Error::input(
                "--dilation slows the clock of a live run; add --target xdp or --target packet",
            )),
            _ if self.serving.is_asked_for() && !self.target.is_live() => Err(Error::input(
                "--control and --metrics show a live run; add --target xdp or --target packet",
            )),
            _ if self.serving.is_asked_for() && self.target == Target::Cluster => {
                Err(Error::input(
                    "--control and --metrics show the switches of this machine, and a cluster has none here",
                ))
            }
            _ if self.inventory.is_some() && self.target != Target::Cluster => Err(Error::input(
                "--inventory names the machines of a cluster; add --target cluster",
            )),
            _ if self.inventory.is_none() && self.target == Target::Cluster => Err(Error::input(
                "a cluster run needs its machines; add --inventory FILE",
            )),
            _ if self.p4.is_some() && self.target != Target::Bmv2 => Err(Error::input(
                "--p4 names a program for BMv2; add --target bmv2",
            )),
            _ if self.threads.is_some() && self.target != Target::Sim => Err(Error::input(
                "--threads shares a simulation among cores; leave it out, or use --target sim",
            )),
            _ if self
                .threads
                .is_some_and(|threads| threads.get() > MAX_THREADS) =>
            {
                Err(Error::input(format!(
                    "--threads is at most {MAX_THREADS}; leave it out for as many as help"
                )))
            }
            _ => Ok(()),
        }
    }

    /// Refuses a plan that needs what the target lacks, without running it. Every run does this first.
    pub fn check(&self, plan: &Plan) -> Result<(), Error> {
        self.check_options()?;
        if !plan.linux.is_empty()
            && matches!(self.target, Target::Sim | Target::Fluid | Target::Bmv2)
        {
            return Err(Error::input(format!(
                "--target {} has no Linux hosts; use --target packet, or --set linux= to make \
                 them Weir's",
                self.target
            )));
        }
        if let Some(scheduler) = plan.controller.scheduler
            && scheduler.compresses()
            && self.target != Target::Fluid
        {
            return Err(Error::input(format!(
                "{} compresses what it sends, which hosts with packets do not; use --target \
                 fluid, or set controller.scheduler to varys",
                scheduler.name()
            )));
        }
        let live = |target| Ok(weir_live::check(plan, target, self.dilation)?);
        match self.target {
            Target::Sim => Ok(()),
            Target::Fluid => weir_sim::fluid::check(plan).map_err(Error::input),
            Target::Xdp => live(weir_live::Target::Xdp),
            Target::Packet => live(weir_live::Target::Packet),
            Target::Dpdk => live(weir_live::Target::Dpdk),
            Target::Bmv2 => Ok(bmv2::check(plan, self.dilation)?),
            Target::Cluster => {
                let (inventory, dilation) = self.cluster(plan)?;
                Ok(cluster::check(plan, &inventory, dilation)?)
            }
        }
    }

    /// The machines of a cluster run, and its dilation.
    fn cluster(&self, plan: &Plan) -> Result<(Inventory, f64), Error> {
        let file = self.inventory.clone().unwrap_or_default();
        let inventory = Inventory::load(&file, &plan.topology)?;
        Ok((inventory, self.dilation.unwrap_or(1.0)))
    }

    /// The threads on which to simulate `plan`, which has so many `cores` to itself.
    fn threads_for(&self, plan: &Plan, cores: NonZeroUsize) -> NonZeroUsize {
        const USELESS: &str = "--threads has no effect: jobs, triggers, stages, coflow \
                               schedulers and Hedera are simulated on one thread";
        let Some(threads) = self.threads else {
            return weir_sim::default_threads(plan, cores);
        };
        if threads.get() > weir_sim::possible_threads(plan) {
            self.threads_warning.call_once(|| self.warn(USELESS));
        }
        threads
    }

    /// Runs `plan` until it ends or `stop` is set. It has so many `cores` to itself.
    pub(super) fn measure(
        &self,
        plan: &Plan,
        captures: Option<&Path>,
        stop: &AtomicBool,
        cores: NonZeroUsize,
    ) -> Result<Measurements, Error> {
        self.check(plan)?;
        let (began, overdue) = (Instant::now(), OnceLock::new());
        let report = |progress: Progress| {
            (self.observer)(Event::Progress(progress));
            if let Some(limit) = self.time_limit.filter(|&limit| began.elapsed() > limit) {
                overdue.get_or_init(|| Error::overdue(limit, Some(progress.now)));
            }
            match stop.load(Ordering::Relaxed) || overdue.get().is_some() {
                true => ControlFlow::Break(()),
                false => ControlFlow::Continue(()),
            }
        };
        let measured = abort::catch(|| self.measure_on_target(plan, captures, &report, cores));
        overdue.into_inner().map_or(measured, Err)
    }

    fn measure_on_target(
        &self,
        plan: &Plan,
        captures: Option<&Path>,
        report: &(dyn Fn(Progress) -> ControlFlow<()> + Sync),
        cores: NonZeroUsize,
    ) -> Result<Measurements, Error> {
        let warn = |warning: &str| self.warn(warning);
        let report = |now, flows_ended, dilation| {
            report(Progress {
                now,
                flows_ended,
                dilation,
            })
        };
        let simulated =
            |progress: weir_sim::Progress| report(progress.now, progress.flows_ended, None);
        let dilated = |progress: weir_live::Progress| {
            report(progress.now, progress.flows_ended, Some(progress.dilation))
        };
        let live = |target| {
            let (listeners, mut servers) = (self.serving.bind("run", &warn)?, Vec::new());
            let serve = |agent| servers.extend(listeners.serve(agent));
            Ok(weir_live::measure(
                plan,
                target,
                self.dilation,
                captures,
                serve,
                dilated,
            )?)
        };
        match self.target {
            Target::Sim => {
                let threads = self.threads_for(plan, cores);
                weir_sim::measure_on(threads, plan, captures, simulated).map_err(Error::other)
            }
            Target::Fluid => weir_sim::fluid::measure(plan, simulated).map_err(Error::input),
            Target::Xdp => live(weir_live::Target::Xdp),
            Target::Packet => live(weir_live::Target::Packet),
            Target::Dpdk => live(weir_live::Target::Dpdk),
            Target::Bmv2 => {
                let (listeners, mut servers) = (self.serving.bind("run", &warn)?, Vec::new());
                let serve = |watch| servers.extend(listeners.serve(watch));
                let setup = Setup::new(plan, self.p4.as_deref())?;
                Ok(bmv2::measure(
                    plan,
                    &setup,
                    self.dilation,
                    captures,
                    serve,
                    dilated,
                )?)
            }
            Target::Cluster => {
                let (inventory, dilation) = self.cluster(plan)?;
                Ok(cluster::measure(plan, &inventory, dilation, warn, dilated)?)
            }
        }
    }
}
