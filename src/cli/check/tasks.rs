//! What there is to run and to judge, all checked before the first run.

use std::cell::Cell;
use std::path::Path;
use std::time::Duration;

use weir_grading::{Expectation, Home};
use weir_labs::Lab;
use weir_sweep::{Design, Sweep};

use super::Args;
use crate::cli::failure::Failure;
use crate::cli::lab::Origin;
use crate::cli::registry;
use crate::{Metric, Plugin};

/// A scenario or a part of a lab, with what is expected of it.
pub(super) struct Task {
    pub(super) part: Option<String>,
    pub(super) sweep: Sweep,
    pub(super) expectations: Vec<Expectation>,
    /// Their figures, each once.
    pub(super) metrics: Vec<Metric>,
    /// Whether some cell names a plug-in.
    runs_plugin: bool,
}

/// The tasks that `args` ask for, and a lab's time limit. A built-in lab is written into `scratch`.
pub(super) fn of(args: &Args, scratch: &Path) -> Result<(Vec<Task>, Option<Duration>), Failure> {
    if (args.runs.overrides.iter()).any(|set| set.trim_start().starts_with("expect")) {
        return Err(Failure::input(
            "--set cannot change an [[expect]]; edit its file",
        ));
    }
    let subject = &args.subject;
    let is_scenario = subject.extension().is_some() || subject.exists();
    let folder = match Origin::find(subject) {
        Ok(Origin::Folder(folder)) => folder,
        Ok(built_in) => built_in.write(scratch).map(|()| scratch.to_owned())?,
        Err(_) if is_scenario && !subject.is_dir() => return Ok((vec![of_scenario(args)?], None)),
        Err(mistake) => return Err(Failure::input(mistake)),
    };
    let lab = Lab::read(&folder)?;
    check_submission(&lab, args)?;
    let (all, mut tasks) = (lab.expectations(&folder)?, Vec::new());
    for part in lab.choose(&args.parts, false)? {
        let own = all.iter().filter(|(name, _)| *name == part.name);
        let own = Vec::from_iter(own.map(|(_, expectation)| expectation.clone()));
        if !own.is_empty() {
            let design = part.design(&folder, &args.runs.overrides)?;
            tasks.push(task(args, Some(&part.name), design, own)?);
        }
    }
    if tasks.is_empty() {
        return Err(nothing_expected(subject));
    }
    let needs_plugin = lab.submission().is_some_and(|file| !file.ends_with(".p4"));
    if needs_plugin && args.parts.is_empty() && !tasks.iter().any(|task| task.runs_plugin) {
        return Err(Failure::input(
            "no part runs the submission; name its sender in a scenario, or in `vary`",
        ));
    }
    Ok((tasks, lab.time_limit()))
}

fn of_scenario(args: &Args) -> Result<Task, Failure> {
    if !args.parts.is_empty() {
        return Err(Failure::input(
            "--part chooses among the parts of a lab; leave it out",
        ));
    }
    let expectations = Expectation::all_in(&args.subject, Home::Scenario)?;
    if expectations.is_empty() {
        return Err(nothing_expected(&args.subject));
    }
    let mut design = Design::new(&args.subject);
    design.overrides.clone_from(&args.runs.overrides);
    task(args, None, design, expectations)
}

fn task(
    args: &Args,
    part: Option<&str>,
    mut design: Design,
    expectations: Vec<Expectation>,
) -> Result<Task, Failure> {
    if design.is_search() {
        let remedy = "expect its figure in a part that lists the values with `vary`";
        return Err(expectations[0]
            .error("a search cannot be checked", remedy)
            .into());
    }
    let mut metrics: Vec<Metric> = Vec::new();
    for metric in expectations.iter().map(Expectation::metric) {
        if metrics.iter().all(|known| known.name() != metric.name()) {
            metrics.push(metric);
        }
    }
    design.seeds = args.seeds.unwrap_or(design.seeds);
    design.summary_only |= args.out.is_none();
    let runs_plugin = Cell::new(false);
    let sweep = args.runs.runner()?.check_design(design, |plan| {
        let is_named = |own: Plugin| {
            plan.source
                .toml
                .contains(&format!("\"{}\"", own.about().name))
        };
        runs_plugin.set(runs_plugin.get() || registry().own().any(is_named));
        Ok(metrics.iter().try_for_each(|metric| metric.check(plan))?)
    })?;
    let (keys, cells) = (sweep.keys(), Vec::from_iter(sweep.cells()));
    for expectation in &expectations {
        expectation.check(&keys, &cells)?;
    }
    Ok(Task {
        part: part.map(str::to_owned),
        sweep,
        expectations,
        metrics,
        runs_plugin: runs_plugin.get(),
    })
}

/// Without the student's file, Weir's own switch or sender would earn the points.
fn check_submission(lab: &Lab, args: &Args) -> Result<(), Failure> {
    let has_plugin = registry().own().next().is_some();
    let remedy = match lab.submission() {
        Some(file) if file.ends_with(".p4") && args.runs.target.p4.is_none() => {
            format!("add --target bmv2 --p4 {file}")
        }
        Some(file) if file.ends_with(".py") && !has_plugin => {
            format!("use the `weir` of the Python package, and add --plugin {file}")
        }
        Some(file) if !file.ends_with(".p4") && !has_plugin => {
            format!("run the program that {file} is built into")
        }
        _ => return Ok(()),
    };
    Err(Failure::input(format!(
        "this lab checks a file of yours; {remedy}"
    )))
}

fn nothing_expected(subject: &Path) -> Failure {
    Failure::input(format!(
        "nothing is expected of {}; add an [[expect]], with a metric and a min or a max",
        subject.display()
    ))
}
