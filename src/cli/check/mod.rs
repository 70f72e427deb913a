//! `weir check`.

mod attempt;
mod tasks;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use weir_grading::Grade;
use weir_labs::parse_time_limit;
use weir_sweep::Gathered;

use self::attempt::Attempt;
use super::failure::Failure;
use super::sweep::RunsArgs;
use super::terminal::print;

const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(600);

/// Run a scenario or a lab, and judge each of its expectations
#[derive(clap::Args)]
#[command(after_help = "The exit status is 4 if a check fails, and 3 if a run is invalid.")]
pub(crate) struct Args {
    /// A scenario, a folder with a lab.toml, or a built-in lab
    #[arg(value_name = "FILE|LAB")]
    subject: PathBuf,
    /// Run with this many seeds [default: as the lab says, or 1]
    #[arg(long, value_name = "N")]
    seeds: Option<usize>,
    /// Fail a run that takes longer, as in 30s [default: as the lab says, or 10min]
    #[arg(long, value_name = "TIME", value_parser = parse_time_limit)]
    time_limit: Option<Duration>,
    /// Check only these parts of a lab
    #[arg(long = "part", value_name = "NAMES", value_delimiter = ',')]
    parts: Vec<String>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    /// Keep the runs and their reports in this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    runs: RunsArgs,
}

pub(crate) fn execute(args: Args) -> Result<(), Failure> {
    let scratch = tempfile::Builder::new().prefix("weir-check-").tempdir();
    let scratch = scratch.map_err(|cause| Failure::other(format!("{cause}; set TMPDIR")))?;
    let (tasks, lab_limit) = tasks::of(&args, &scratch.path().join("lab"))?;
    let limit = args.time_limit.or(lab_limit).unwrap_or(DEFAULT_TIME_LIMIT);
    let out = args
        .out
        .clone()
        .unwrap_or_else(|| scratch.path().join("runs"));
    let (runs, mut checks, mut problems) = (Arc::new(args.runs), Vec::new(), Vec::new());
    for task in tasks {
        let part = task.part.as_deref();
        let folder = part.map_or(out.clone(), |part| out.join(part));
        let attempt = Attempt {
            runs: Arc::clone(&runs),
            sweep: task.sweep,
            folder: folder.clone(),
            label: part.unwrap_or_default().to_owned(),
            limit,
        };
        let expectations = task.expectations.iter();
        match attempt.make()? {
            Ok(()) => {
                let sweep = Gathered::read(&folder, &[])?;
                let comparison = match args.out {
                    Some(_) => crate::runner::draw_sweep(sweep, &task.metrics, &folder)?,
                    None => sweep.compare(),
                };
                problems.extend(
                    comparison
                        .runs()
                        .flat_map(|run| run.summary().problems.clone()),
                );
                checks.extend(expectations.map(|one| one.judge(part, &comparison)));
            }
            Err(cause) => checks.extend(expectations.map(|one| one.unmet(part, cause.to_string()))),
        }
    }
    let grade = Grade::new(checks, problems.is_empty());
    if args.json {
        let json = serde_json::to_string_pretty(&grade).map_err(Failure::other)?;
        print(format_args!("{json}\n"))?;
    } else if !runs.quiet {
        print(&grade)?;
    }
    match (problems.first(), grade.failures()) {
        (Some(problem), _) => Err(Failure::invalid_run(format!("a run is invalid: {problem}"))),
        (None, Some(failures)) => Err(Failure::unmet(failures)),
        (None, None) => Ok(()),
    }
}
