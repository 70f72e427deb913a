//! `weir sweep`.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use weir_report::Metric;
use weir_sweep::{Axis, Gathered, Shard, Sweep};

use super::report;
use super::target::TargetArgs;
use super::terminal::{note, print, progress_bar};
use crate::cli::failure::Failure;

/// Run a scenario with many values and seeds, and compare them
#[derive(clap::Args)]
#[command(after_help = "The same command resumes a sweep that was interrupted.")]
pub(crate) struct Args {
    /// The scenario, a TOML file
    file: PathBuf,
    /// A key and its values, as in transport.kind=reno,dctcp; several give every combination
    #[arg(long = "vary", value_name = "KEY=A,B,C")]
    axes: Vec<Axis>,
    /// Run each combination with this many seeds, counting up from the scenario's
    #[arg(long, value_name = "N", default_value_t = 1)]
    seeds: usize,
    /// Do only every Nth run, from the Ith; `weir report` merges the shards
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Keep the results in this folder
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Show and plot these figures, as in slowdown_mean,timeouts
    #[arg(long = "metric", value_name = "NAMES", value_delimiter = ',')]
    metrics: Vec<Metric>,
    #[command(flatten)]
    runner: Runner,
}

/// How the runs of a sweep are done.
#[derive(clap::Args)]
pub(crate) struct Runner {
    #[command(flatten)]
    pub(crate) target: TargetArgs,
    /// Override a key in every run, as in switch.buffer=100pkt
    #[arg(long = "set", value_name = "KEY=VALUE")]
    pub(crate) overrides: Vec<String>,
    /// Simulate this many runs at once [default: one for each core]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Discard the runs that the folder holds, instead of resuming from them
    #[arg(long)]
    force: bool,
    /// Show no progress and no table
    #[arg(long, short)]
    pub(crate) quiet: bool,
}

pub(crate) fn execute(args: Args) -> Result<(), Failure> {
    let (runner, out) = (&args.runner, &args.out);
    runner.target.check()?;
    if args.shard.is_some() && runner.force {
        return Err(Failure::input(
            "--force would discard the runs of the other shards; remove the folder instead",
        ));
    }
    let target = runner.target.name();
    let sweep = Sweep::new(
        &args.file,
        &runner.overrides,
        &args.axes,
        args.seeds,
        &target,
        |plan| {
            for metric in &args.metrics {
                metric.check(plan)?;
            }
            runner.target.admit(plan)
        },
    )?;
    runner.run(&sweep, out, args.shard, "")?;
    match args.shard {
        Some(_) if runner.quiet => Ok(()),
        Some(shard) => print(format_args!(
            "Shard {shard} is in {}. When all are done, `weir report` merges their folders.\n",
            out.display()
        )),
        None => report::finish_sweep(Gathered::read(out, &[])?, &args.metrics, out, runner.quiet),
    }
}

impl Runner {
    /// Does the runs of `sweep` that `out` lacks.
    pub(crate) fn run(
        &self,
        sweep: &Sweep,
        out: &Path,
        shard: Option<Shard>,
        label: &str,
    ) -> Result<(), Failure> {
        let stop = weir_ports::stop_on_signal().map_err(Failure::other)?;
        let work = sweep.open(out, shard, self.force)?;
        for fault in work.faults() {
            note(format_args!("warning: {fault}, and run again"));
        }
        if work.was_begun_earlier() {
            note(format_args!(
                "note: an earlier Weir began {}, so it keeps that one's defaults; --force does \
                 every run again with today's",
                out.display()
            ));
        }
        if work.kept() > 0 && !self.quiet {
            let (kept, all) = (work.kept(), work.kept() + work.pending());
            let out = out.display();
            note(format_args!("Resuming: {out} has {kept} of {all} runs"));
        }
        let figures = "{pos}/{len} runs, {elapsed}, about {eta} left";
        let bar = progress_bar(work.pending() as u64, self.quiet, figures);
        bar.set_message(label.to_owned());
        let cores = std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
        // Live runs keep time with the wall clock, so they must not compete.
        let jobs = match self.target.is_live() {
            true => NonZeroUsize::MIN,
            false => self.jobs.unwrap_or(cores),
        };
        work.measure(jobs, stop, |plan, captures| {
            let records = self.target.run(plan, Some(captures), stop, |_| bar.tick());
            bar.inc(1);
            records
        })
    }
}
