//! `weir lab`.

use std::io::{Write, stderr};
use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use weir_labs::{KITS, Kit, Lab, Part};
use weir_sweep::Sweep;

use super::report;
use super::sweep::RunsArgs;
use super::terminal::print;
use crate::Runner;
use crate::cli::failure::Failure;

/// List the built-in labs, or run one
#[derive(clap::Args)]
#[command(after_help = "The lab's files in DIR can be edited. They are never overwritten.")]
pub(crate) struct Args {
    /// The lab
    #[arg(value_name = "NAME", value_parser = kits())]
    kit: Option<&'static Kit>,
    /// Keep its handout, scenarios and results in this folder [default: lab-NAME, or lab-NAME-TARGET]
    #[arg(long, value_name = "DIR", requires = "kit")]
    out: Option<PathBuf>,
    /// Print the handout, and run nothing
    #[arg(long, requires = "kit", conflicts_with = "out")]
    handout: bool,
    /// Write the handout and scenarios into the folder, and run nothing
    #[arg(long, requires = "kit", conflicts_with = "handout")]
    write: bool,
    /// Run only these parts [default: all, or on a live target the close-ups]
    #[arg(
        long = "part",
        value_name = "NAMES",
        value_delimiter = ',',
        requires = "kit"
    )]
    parts: Vec<String>,
    #[command(flatten)]
    runs: RunsArgs,
}

fn kits() -> impl TypedValueParser<Value = &'static Kit> {
    let names = PossibleValuesParser::new(KITS.iter().map(Kit::name));
    names.try_map(|name| {
        KITS.iter()
            .find(|kit| kit.name() == name)
            .ok_or("no such lab")
    })
}

pub(crate) fn execute(args: Args) -> Result<(), Failure> {
    let (Some(kit), runs) = (args.kit, &args.runs) else {
        let line = |kit: &Kit| format!("  {:<13}{}\n", kit.name(), kit.lab().title);
        let hint = "`weir lab NAME` runs a lab, and `weir lab NAME --handout` prints its handout.";
        return print(format_args!(
            "{}\n{hint}\n",
            String::from_iter(KITS.iter().map(line))
        ));
    };
    if args.handout {
        return print(kit.handout());
    }
    let runner = runs.target.runner()?;
    let target = runner.target().to_string();
    let out = &args.out.unwrap_or_else(|| match &*target {
        "sim" => format!("lab-{}", kit.name()).into(),
        _ => format!("lab-{}-{target}", kit.name()).into(),
    });
    // Only a folder created here may be removed. Testing for existence would not do:
    // `missing/../old` does not exist, yet leads to a folder once `missing` is made.
    let is_new = std::fs::create_dir(out).is_ok();
    for edited in kit.write(out)? {
        let path = out.join(edited);
        let _ = writeln!(
            stderr(),
            "note: using your {}, which is not the built-in one",
            path.display()
        );
    }
    if args.write {
        return print(format_args!(
            "The handout and scenarios are in {}\n",
            out.display()
        ));
    }
    let lab = Lab::read(out)?;
    let parts = prepare(&lab, &args.parts, &runner, &runs.overrides, out).inspect_err(|_| {
        if is_new {
            let _ = std::fs::remove_dir_all(out);
        }
    })?;
    for (number, (part, sweep)) in (1..).zip(&parts) {
        let label = format!("part {number} of {}: {}", parts.len(), part.name);
        let out = &out.join(&part.name);
        runs.with_progress(out, &label, |runner| runner.complete(sweep, out, None))?;
    }
    report::finish_lab(&lab, out, out, runs.quiet)
}

/// The parts to run, all checked, so that a fault in the last does not wait for the others.
fn prepare<'a>(
    lab: &'a Lab,
    names: &[String],
    runner: &Runner,
    overrides: &[String],
    out: &Path,
) -> Result<Vec<(&'a Part, Sweep)>, Failure> {
    let (target, admit) = (runner.target().to_string(), |plan: &_| runner.check(plan));
    let parts = lab.choose(names, runner.target().is_live())?.into_iter();
    parts
        .map(|part| {
            Ok((
                part,
                part.sweep_with(super::registry(), out, overrides, &target, admit)?,
            ))
        })
        .collect()
}
