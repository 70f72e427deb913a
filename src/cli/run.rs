//! `weir run`.

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;

use weir_report::{Page, Report, ResultFolder, StoredRun, Table};
use weir_scenario::records::Measurements;
use weir_scenario::{Plan, Scenario};
use weir_wire::Span;

use super::target::TargetArgs;
use super::terminal::{print, progress_bar};
use crate::cli::failure::Failure;

/// Run a scenario, in the simulator or with real packets
#[derive(clap::Args)]
#[command(after_help = "Exit status: 0 valid run, 2 bad input, 3 invalid run, 1 other failure.")]
pub(crate) struct Args {
    /// The scenario, a TOML file
    file: PathBuf,
    #[command(flatten)]
    target: TargetArgs,
    /// Override a key of the file, as in transport.kind=pdq or traffic.0.load=0.8
    #[arg(long = "set", value_name = "KEY=VALUE")]
    overrides: Vec<String>,
    /// Keep the result files in this folder, which must be new or empty
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Replace earlier results in that folder
    #[arg(long, requires = "out")]
    force: bool,
    /// Record this port, such as s0:h0, to a pcapng file there, instead of those the file names
    #[arg(long = "capture", value_name = "PORT", requires = "out")]
    captures: Vec<String>,
    /// Print the summary as JSON instead of a table
    #[arg(long)]
    json: bool,
    /// Show no progress and no table
    #[arg(long, short)]
    quiet: bool,
}

pub(crate) fn execute(mut args: Args) -> Result<(), Failure> {
    args.target.check()?;
    if !args.captures.is_empty() {
        // A JSON list of strings is a TOML one too.
        let ports = serde_json::Value::from(args.captures.clone());
        args.overrides.push(format!("capture={ports}"));
    }
    let scenario = Scenario::load(&args.file, &args.overrides).map_err(Failure::input)?;
    let mut plan = scenario.plan().map_err(Failure::input)?;
    if args.out.is_none() && !plan.captures.is_empty() {
        let warning = "nothing was captured, as there is no folder for it; add --out DIR";
        plan.warnings.push(warning.to_owned());
    }

    let stop = weir_ports::stop_on_signal().map_err(Failure::other)?;
    let reserve = |out| ResultFolder::reserve(out, args.force);
    let folder = args.out.as_deref().map(reserve).transpose();
    let folder = folder.map_err(Failure::input)?;
    let records = run(
        &args,
        &plan,
        folder.as_ref().map(ResultFolder::staging),
        stop,
    )?;

    let report = Report::with_details(&plan, &records, &records.details);
    let resolved = scenario.resolved();
    let inputs = resolved.inputs.iter().map(|i| (i.name(), i.contents()));
    let inputs = inputs.chain([("scenario.toml", resolved.toml.as_str())]);
    let saved = folder.map_or(Ok(()), |folder| report.save(folder, inputs));
    // The figures are worth seeing even if the disk would not take them.
    let summary = report.summary();
    let printed = match (args.json, args.quiet) {
        (true, _) => print(summary.to_json()),
        (false, true) => Ok(()),
        (false, false) => print(Table(summary)),
    };
    saved.map_err(Failure::other)?;
    printed?;
    if let Some(out) = &args.out {
        let page = StoredRun::open(out).and_then(|run| Page::of_run(&run)?.save(out));
        let (out, page) = (out.display(), page.map_err(Failure::other)?);
        if !args.json && !args.quiet {
            print(format_args!(
                "\nResults are in {out}, and the report is {}\n",
                page.display()
            ))?;
        }
    }
    match summary.problems.first() {
        Some(problem) => Err(Failure::invalid_run(format!(
            "the run is invalid: {problem}"
        ))),
        None => Ok(()),
    }
}

fn run(
    args: &Args,
    plan: &Plan,
    captures: Option<&Path>,
    stop: &AtomicBool,
) -> Result<Measurements, Failure> {
    const STEPS: u64 = 1000;
    let bar = progress_bar(STEPS, args.quiet, "{percent:>3}% {elapsed}");
    if args.target.is_live() {
        bar.set_message("setting up links");
    }
    args.target.run(plan, captures, stop, |progress| {
        let (now, ended, flows) = (
            progress.now.elapsed(),
            progress.flows_ended,
            plan.flows.len(),
        );
        let share = match plan.duration {
            Some(duration) => now.as_secs_f64() / duration.as_secs_f64(),
            None => ended as f64 / flows as f64,
        };
        let now = Span::from_micros(now.as_micros());
        let note = progress
            .dilation
            .map(|factor| format!(", dilated {factor}x"));
        let note = note.unwrap_or_default();
        bar.set_position((share * STEPS as f64) as u64);
        bar.set_message(format!("at {now}, {ended} of {flows} flows ended{note}"));
    })
}
