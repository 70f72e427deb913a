//! Where a plan runs, for the commands that run plans.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use clap::ValueEnum;
use weir_live::bmv2::{self, Setup};
use weir_live::cluster;
use weir_scenario::records::Measurements;
use weir_scenario::{Inventory, Plan};
use weir_wire::Time;

use super::control::ServeArgs;
use super::terminal::warn_now;
use crate::cli::failure::Failure;

#[derive(clap::Args)]
pub(crate) struct TargetArgs {
    /// Where to run it
    #[arg(long, value_enum, default_value_t = Target::Sim, ignore_case = true)]
    target: Target,
    /// Slow a live run's clock by this factor, instead of calibrating it
    #[arg(long, value_name = "N")]
    dilation: Option<f64>,
    #[command(flatten)]
    serving: ServeArgs,
    /// The machines and ports of a cluster run, a TOML file
    #[arg(long, value_name = "FILE", required_if_eq("target", "cluster"))]
    inventory: Option<PathBuf>,
    /// With --target bmv2: your own program in place of the built-in one, as P4 or compiled JSON
    #[arg(long, value_name = "FILE")]
    p4: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Target {
    /// The deterministic simulator
    Sim,
    /// Rates without packets, for coflow traces too large for them
    Fluid,
    /// Real packets over AF_XDP, as root
    Xdp,
    /// Real packets over AF_PACKET, as any user
    Packet,
    /// Real packets over DPDK's rings; needs no root, NIC or huge pages
    Dpdk,
    /// Real packets through BMv2's simple_switch, running P4
    Bmv2,
    /// Real packets between the machines of --inventory, over SSH
    Cluster,
}

/// How far a run has come.
pub(crate) struct Progress {
    pub(crate) now: Time,
    pub(crate) flows_ended: usize,
    pub(crate) dilation: Option<f64>,
}

impl TargetArgs {
    pub(crate) fn check(&self) -> Result<(), Failure> {
        match self.dilation {
            Some(_) if !self.is_live() => Err(Failure::input(
                "--dilation slows the clock of a live run; add --target xdp or --target packet",
            )),
            _ if self.serving.is_asked_for() && !self.is_live() => Err(Failure::input(
                "--control and --metrics show a live run; add --target xdp or --target packet",
            )),
            _ if self.serving.is_asked_for() && self.target == Target::Cluster => {
                Err(Failure::input(
                    "--control and --metrics show the switches of this machine, and a cluster has none here",
                ))
            }
            _ if self.inventory.is_some() && self.target != Target::Cluster => Err(Failure::input(
                "--inventory names the machines of a cluster; add --target cluster",
            )),
            _ if self.p4.is_some() && self.target != Target::Bmv2 => Err(Failure::input(
                "--p4 names a program for BMv2; add --target bmv2",
            )),
            _ => Ok(()),
        }
    }

    pub(crate) fn is_live(&self) -> bool {
        !matches!(self.target, Target::Sim | Target::Fluid)
    }

    pub(crate) fn name(&self) -> String {
        let value = self.target.to_possible_value();
        value.expect("no target is hidden").get_name().to_owned()
    }

    /// Refuses a plan that needs what the target lacks.
    pub(crate) fn admit(&self, plan: &Plan) -> Result<(), Failure> {
        if !plan.linux.is_empty()
            && matches!(self.target, Target::Sim | Target::Fluid | Target::Bmv2)
        {
            return Err(Failure::input(format!(
                "--target {} has no Linux hosts; use --target packet, or --set linux= to make \
                 them Weir's",
                self.name()
            )));
        }
        let live = |target| Ok(weir_live::check(plan, target, self.dilation)?);
        match self.target {
            Target::Sim => Ok(()),
            Target::Fluid => weir_sim::fluid::check(plan).map_err(Failure::input),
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
    fn cluster(&self, plan: &Plan) -> Result<(Inventory, f64), Failure> {
        let file = self.inventory.clone().unwrap_or_default();
        let inventory = Inventory::load(&file, &plan.topology).map_err(Failure::input)?;
        Ok((inventory, self.dilation.unwrap_or(1.0)))
    }

    /// Runs `plan` until it ends or `stop` is set.
    pub(crate) fn run(
        &self,
        plan: &Plan,
        captures: Option<&Path>,
        stop: &AtomicBool,
        observer: impl Fn(Progress),
    ) -> Result<Measurements, Failure> {
        self.admit(plan)?;
        let report = |now, flows_ended, dilation| {
            observer(Progress {
                now,
                flows_ended,
                dilation,
            });
            match stop.load(Ordering::Relaxed) {
                true => ControlFlow::Break(()),
                false => ControlFlow::Continue(()),
            }
        };
        let simulated =
            |progress: weir_sim::Progress| report(progress.now, progress.flows_ended, None);
        let dilated = |progress: weir_live::Progress| {
            report(progress.now, progress.flows_ended, Some(progress.dilation))
        };
        let live = |target| {
            let (listeners, mut servers) = (self.serving.bind("run")?, Vec::new());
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
            Target::Sim => weir_sim::measure(plan, captures, simulated).map_err(Failure::other),
            Target::Fluid => {
                let records = weir_sim::fluid::run(plan, simulated);
                Ok(records.map_err(Failure::input)?.into())
            }
            Target::Xdp => live(weir_live::Target::Xdp),
            Target::Packet => live(weir_live::Target::Packet),
            Target::Dpdk => live(weir_live::Target::Dpdk),
            Target::Bmv2 => {
                let (listeners, mut servers) = (self.serving.bind("run")?, Vec::new());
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
                Ok(cluster::measure(
                    plan, &inventory, dilation, warn_now, dilated,
                )?)
            }
        }
    }
}
