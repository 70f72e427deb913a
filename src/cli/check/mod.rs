//! `weir check`.

mod attempt;
mod tasks;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use weir_grading::Grade;
use weir_labs::parse_time_limit;
use weir_sweep::{Gathered, is_sweep};

use self::attempt::Attempt;
use self::tasks::Task;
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
    let (json, quiet) = (args.json, args.runs.quiet);
    let graded = grade(args);
    if json {
        let result = match &graded {
            Ok((grade, _)) => serde_json::to_string_pretty(grade).map_err(Failure::other)?,
            Err(failure) => json!({ "passed": false, "error": failure.message() }).to_string(),
        };
        print(format_args!("{result}\n"))?;
    }
    let (grade, problem) = graded?;
    if !json && !quiet {
        print(&grade)?;
    }
    match (problem, grade.failures()) {
        (Some(problem), _) => Err(Failure::invalid_run(format!("a run is invalid: {problem}"))),
        (None, Some(failures)) => Err(Failure::unmet(failures)),
        (None, None) => Ok(()),
    }
}

/// The grade, and why a run is invalid, if one is.
fn grade(args: Args) -> Result<(Grade, Option<String>), Failure> {
    let scratch = tempfile::Builder::new().prefix("weir-check-").tempdir();
    let scratch = scratch.map_err(|cause| Failure::other(format!("{cause}; set TMPDIR")))?;
    let (tasks, lab_limit) = tasks::of(&args, &scratch.path().join("lab"))?;
    let limit = args.time_limit.or(lab_limit).unwrap_or(DEFAULT_TIME_LIMIT);
    let out = args
        .out
        .clone()
        .unwrap_or_else(|| scratch.path().join("runs"));
    let folder_of = |task: &Task| {
        task.part
            .as_ref()
            .map_or(out.clone(), |part| out.join(part))
    };
    // A sweep would resume, though it cannot tell whether what a submission imports has changed.
    if let Some(used) = tasks.iter().map(folder_of).find(|folder| is_sweep(folder))
        && !args.runs.force
    {
        return Err(Failure::input(format!(
            "{} holds earlier runs; choose another folder, or add --force to replace them",
            used.display()
        )));
    }
    let (runs, mut checks, mut problem) = (Arc::new(args.runs), Vec::new(), None);
    for task in tasks {
        let (folder, part) = (folder_of(&task), task.part.as_deref());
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
                let mut problems = comparison.runs().flat_map(|run| &run.summary().problems);
                problem = problem.or(problems.next().cloned());
                checks.extend(expectations.map(|one| one.judge(part, &comparison)));
            }
            Err(cause) => checks.extend(expectations.map(|one| one.unmet(part, cause.to_string()))),
        }
    }
    Ok((Grade::new(checks, problem.is_none()), problem))
}
