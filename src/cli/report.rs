//! `weir report`.

use std::path::{Path, PathBuf};

use weir_labs::{Lab, is_lab};
use weir_report::{Comparison, Metric, Page, Pivot, StoredRun, Table, reserve_for_drawings};
use weir_sweep::{Gathered, is_sweep};

use super::terminal::print;
use crate::cli::failure::Failure;
use crate::runner::{draw_comparison, draw_sweep};

const NAME_RESULTS: &str = "name the --out folder of a run, a sweep or a lab";

/// Draw stored results again, compare them, or merge the shards of a sweep
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Folders of runs, of sweeps or of a sweep's shards, or the folder of a lab
    #[arg(required = true, value_name = "DIR")]
    folders: Vec<PathBuf>,
    /// Put the report here [default: the folder itself, or `report` if there are several]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Compare by these figures, as in slowdown_mean,timeouts
    #[arg(long = "metric", value_name = "NAMES", value_delimiter = ',')]
    metrics: Vec<Metric>,
    /// Show no table
    #[arg(long, short)]
    quiet: bool,
}

pub(crate) fn execute(args: Args) -> Result<(), Failure> {
    let folders = &args.folders[..];
    let out = match (&args.out, folders) {
        (Some(out), _) | (None, [out]) => out,
        (None, _) => Path::new("report"),
    };
    if let Some(absent) = folders.iter().find(|folder| !folder.is_dir()) {
        return Err(Failure::input(format!(
            "there is no folder {}; {NAME_RESULTS}",
            absent.display()
        )));
    }
    let comparison = match folders {
        _ if folders.iter().all(|folder| is_sweep(folder)) => {
            match Gathered::read(&folders[0], &folders[1..]) {
                Ok(sweep) => {
                    let comparison = draw_sweep(sweep.merge_into(out)?, &args.metrics, out)?;
                    return show_comparison(&comparison, out, args.quiet);
                }
                Err(cause) => Gathered::side_by_side(folders).ok_or(cause)?,
            }
        }
        [_] if !args.metrics.is_empty() => {
            return Err(Failure::input(
                "--metric chooses what to compare; name a sweep, a lab's part, or several runs",
            ));
        }
        [folder] => return redraw(folder, out, args.quiet),
        _ if folders
            .iter()
            .any(|folder| is_sweep(folder) || is_lab(folder)) =>
        {
            return Err(Failure::input(
                "these folders are of different kinds; name runs alone, sweeps alone, or one lab",
            ));
        }
        _ => Comparison::of_folders(folders)?,
    };
    reserve_for_drawings(out)?;
    let comparison = comparison.showing(&args.metrics);
    draw_comparison("Side by side", "", &comparison, out)?;
    show_comparison(&comparison, out, args.quiet)
}

/// Draws one run or lab.
fn redraw(folder: &Path, out: &Path, quiet: bool) -> Result<(), Failure> {
    if out != folder {
        reserve_for_drawings(out)?;
    }
    if is_lab(folder) {
        return finish_lab(&Lab::read(folder)?, folder, out, quiet);
    }
    if !folder.join("summary.json").exists() {
        let folder = folder.display();
        return Err(Failure::input(format!(
            "{folder} has no summary.json; {NAME_RESULTS}"
        )));
    }
    let run = StoredRun::open(folder)?;
    conclude(
        Table(run.summary()),
        Page::of_run(&run)?.save(out),
        quiet,
        &run.summary().problems,
    )
}

/// Prints a comparison whose report is in `out` already.
pub(crate) fn show_comparison(
    comparison: &Comparison,
    out: &Path,
    quiet: bool,
) -> Result<(), Failure> {
    let page = Ok(out.join("report.html"));
    conclude(comparison, page, quiet, &comparison.problems())
}

/// Prints `table`, names the page that was `saved`, and fails if there are `problems`.
fn conclude(
    table: impl std::fmt::Display,
    saved: Result<PathBuf, weir_report::Error>,
    quiet: bool,
    problems: &[String],
) -> Result<(), Failure> {
    if !quiet {
        print(table)?;
    }
    let path = saved?;
    if !quiet {
        print(format_args!("\nThe report is {}\n", path.display()))?;
    }
    match problems.first() {
        Some(problem) => Err(Failure::invalid_run(format!("a run is invalid: {problem}"))),
        None => Ok(()),
    }
}

/// Draws the results of a lab in `folder` into `out`.
pub(crate) fn finish_lab(lab: &Lab, folder: &Path, out: &Path, quiet: bool) -> Result<(), Failure> {
    let findings = lab.findings(folder)?;
    let (mut tables, mut problems) = (format!("{}\n", lab.title), Vec::new());
    for finding in &findings {
        let (part, comparison) = (finding.part, &finding.comparison);
        if out == folder {
            comparison.write_sheets(&folder.join(&part.name))?;
        }
        tables += &format!("\n[{}] {}\n{}", part.name, part.heading, Pivot(comparison));
        problems.extend(comparison.problems());
    }
    tables.extend(lab.gaps(&findings).map(|gaps| format!("\n{gaps}\n")));
    if lab.handout().is_some() {
        tables += &format!("\nThe handout is {}", folder.join("handout.md").display());
    }
    conclude(tables, lab.page(&findings)?.save(out), quiet, &problems)
}
