//! `weir sweep`.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use super::failure::Failure;
use super::report;
use super::target::TargetArgs;
use super::terminal::{note, print, progress_bar, warn_now};
use crate::{Error, Event, Metric, Runner, Shard, Sweep};

/// Run a scenario with many values and seeds, and compare them
#[derive(clap::Args)]
#[command(after_help = "The same command resumes a sweep that was interrupted.")]
pub(crate) struct Args {
    /// The scenario, a TOML file
    file: PathBuf,
    /// A key and its values, as in transport.kind=reno,dctcp; several give every combination
    #[arg(long = "vary", value_name = "KEY=A,B,C", value_parser = axis)]
    axes: Vec<String>,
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
    runs: RunsArgs,
}

/// How the runs of a sweep are done.
#[derive(clap::Args)]
pub(crate) struct RunsArgs {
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

/// Checks `--vary` with the other arguments, so that the message names the flag.
fn axis(text: &str) -> Result<String, weir_sweep::Error> {
    text.parse::<weir_sweep::Axis>().map(|_| text.to_owned())
}

pub(crate) fn execute(args: Args) -> Result<(), Failure> {
    let (runs, out) = (&args.runs, &args.out);
    let sweep = Sweep::new(&args.file).seeds(args.seeds);
    let sweep = runs.overrides.iter().fold(sweep, Sweep::set);
    let sweep = args.axes.iter().fold(sweep, Sweep::vary);
    let sweep = args.metrics.iter().copied().fold(sweep, Sweep::metric);
    let Some(shard) = args.shard else {
        let comparison = runs.with_progress(out, "", |runner| runner.sweep(&sweep, out))?;
        return report::show_comparison(&comparison, out, runs.quiet);
    };
    runs.with_progress(out, "", |runner| runner.sweep_shard(&sweep, shard, out))?;
    match runs.quiet {
        true => Ok(()),
        false => print(format_args!(
            "Shard {shard} is in {}. When all are done, `weir report` merges their folders.\n",
            out.display()
        )),
    }
}

impl RunsArgs {
    /// Lets `work` sweep into `out`, under a progress bar with a `label`.
    pub(crate) fn with_progress<T>(
        &self,
        out: &Path,
        label: &str,
        work: impl FnOnce(&Runner) -> Result<T, Error>,
    ) -> Result<T, Failure> {
        let runner = self.target.runner()?.force(self.force).jobs(self.jobs);
        let stop = weir_ports::stop_on_signal().map_err(Failure::other)?;
        let figures = "{pos}/{len} runs, {elapsed}, about {eta} left";
        let bar = progress_bar(0, self.quiet, figures);
        let runner = runner.stop_on(stop).on_event(|event| match event {
            Event::Progress(_) => bar.tick(),
            Event::Warning(warning) => warn_now(warning),
            Event::Note(text) => note(format_args!("note: {text}")),
            Event::SweepStarted { kept, pending } => {
                if kept > 0 && !self.quiet {
                    let (out, all) = (out.display(), kept + pending);
                    note(format_args!("Resuming: {out} has {kept} of {all} runs"));
                }
                bar.reset_elapsed();
                bar.set_length(pending as u64);
                bar.set_message(label.to_owned());
            }
            Event::RunEnded => bar.inc(1),
        });
        Ok(work(&runner)?)
    }
}
