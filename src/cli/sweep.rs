//! `weir sweep`.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use indicatif::ProgressBar;
use weir_report::Condition;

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
    ///
    /// A+B=1+x,2+y pairs keys. A range within a value, as in 'h1..h{1..40}' or '{0.1..0.9..0.2}',
    /// stands for a value with each of its numbers.
    #[arg(long = "vary", value_name = "KEY=A,B,C", value_parser = axis)]
    axes: Vec<String>,
    /// Find the largest of a key's values that meets --while, as in traffic.0.flows=1..100
    #[arg(long, value_name = "KEY=VALUES", value_parser = searched, requires = "condition")]
    search: Option<String>,
    /// What --search must keep true, as in 'deadlines_met>=99%'
    #[arg(long = "while", value_name = "CONDITION", requires = "search")]
    condition: Option<Condition>,
    /// Keep only each run's summary and scenario, and none of its CSV files
    #[arg(long)]
    summary_only: bool,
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
    pub(crate) force: bool,
    /// Show no progress and no table
    #[arg(long, short)]
    pub(crate) quiet: bool,
}

/// Checks `--vary` with the other arguments, so that the message names the flag.
fn axis(text: &str) -> Result<String, weir_sweep::Error> {
    text.parse::<weir_sweep::Axis>().map(|_| text.to_owned())
}

fn searched(text: &str) -> Result<String, weir_sweep::Error> {
    weir_sweep::Axis::searched(text).map(|_| text.to_owned())
}

pub(crate) fn execute(args: Args) -> Result<(), Failure> {
    let (runs, out) = (&args.runs, &args.out);
    let mut sweep = Sweep::new(&args.file).seeds(args.seeds);
    if let (Some(values), Some(condition)) = (&args.search, &args.condition) {
        sweep = sweep.search(values, condition.to_string());
    }
    let sweep = sweep.summary_only(args.summary_only);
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
        let stop = weir_ports::stop_on_signal().map_err(Failure::other)?;
        let runner = self.runner()?.stop_on(stop);
        let bar = self.bar();
        let runner = runner.on_event(|event| self.show(event, &bar, out, label));
        Ok(work(&runner)?)
    }

    pub(crate) fn runner<'a>(&self) -> Result<Runner<'a>, Failure> {
        Ok(self.target.runner()?.force(self.force).jobs(self.jobs))
    }

    pub(crate) fn bar(&self) -> ProgressBar {
        progress_bar(
            0,
            self.quiet,
            "{pos}/{len} runs, {elapsed}, about {eta} left",
        )
    }

    /// Shows an `event` of the sweep into `out`.
    pub(crate) fn show(&self, event: Event<'_>, bar: &ProgressBar, out: &Path, label: &str) {
        match event {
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
        }
    }
}
