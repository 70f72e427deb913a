//! `weir lab`.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use clap::builder::{PathBufValueParser, PossibleValue, TypedValueParser};
use clap::{Arg, Command};
use weir_labs::{KITS, Kit, Lab, Part, is_lab};
use weir_scenario::Invalid;
use weir_sweep::Sweep;

use super::report;
use super::sweep::RunsArgs;
use super::terminal::{note, print};
use crate::Runner;
use crate::cli::failure::Failure;

/// List the built-in labs, or run one, or a teacher's own
#[derive(clap::Args)]
#[command(after_help = "The lab's files in DIR can be edited. They are never overwritten.")]
pub(crate) struct Args {
    /// A built-in lab, or a folder with a lab.toml
    #[arg(value_name = "LAB", value_parser = Origins)]
    origin: Option<Origin>,
    /// Keep its handout, scenarios and results in this folder [default: the lab's own, or lab-NAME, or lab-NAME-TARGET]
    #[arg(long, value_name = "DIR", requires = "origin")]
    out: Option<PathBuf>,
    /// Print the handout, and run nothing
    #[arg(long, requires = "origin", conflicts_with = "out")]
    handout: bool,
    /// Write what students get into the folder, and run nothing
    #[arg(long, requires = "origin", conflicts_with = "handout")]
    write: bool,
    /// Run only these parts [default: all, or on a live target any close-ups]
    #[arg(
        long = "part",
        value_name = "NAMES",
        value_delimiter = ',',
        requires = "origin"
    )]
    parts: Vec<String>,
    #[command(flatten)]
    runs: RunsArgs,
}

/// Where a lab comes from.
#[derive(Clone)]
pub(super) enum Origin {
    BuiltIn(&'static Kit),
    Folder(PathBuf),
}

impl Origin {
    /// A built-in lab's name wins, so a folder of that name is written `./NAME`.
    pub(super) fn find(name: &Path) -> Result<Self, Invalid> {
        if let Some(kit) = KITS.iter().find(|kit| name.as_os_str() == kit.name()) {
            return Ok(Self::BuiltIn(kit));
        }
        let (shown, is_manifest) = (name.display(), name.ends_with("lab.toml"));
        match name.parent().filter(|_| is_manifest && name.is_file()) {
            Some(folder) => Ok(Self::Folder(Path::new(".").join(folder))),
            None if is_lab(name) => Ok(Self::Folder(name.to_owned())),
            None if name.is_dir() => Err(Invalid::new(
                format!("{shown} has no lab.toml"),
                "name the folder of a lab; `weir lab incast --write` writes one to start from",
            )),
            None => {
                let (what, names) = ("a built-in lab or a folder", KITS.iter().map(Kit::name));
                Err(Invalid::unknown(what, &shown.to_string(), names))
            }
        }
    }

    /// Whether the lab's own folder is `out`, by whatever path.
    fn lies_in(&self, out: &Path) -> bool {
        let Self::Folder(folder) = self else {
            return false;
        };
        matches!((folder.canonicalize(), out.canonicalize()), (Ok(a), Ok(b)) if a == b)
    }

    /// Writes what students get into `out`, and names the files there that the user has edited.
    pub(super) fn write(&self, out: &Path) -> Result<(), Failure> {
        let (edited, original) = match self {
            Self::BuiltIn(kit) => {
                let edited = kit.write(out)?.into_iter().map(PathBuf::from);
                (edited.collect(), "built-in one".to_owned())
            }
            Self::Folder(_) if self.lies_in(out) => return Ok(()),
            Self::Folder(folder) => {
                let edited = Lab::read(folder)?.hand_out(folder, out)?;
                (edited, format!("one in {}", folder.display()))
            }
        };
        for path in edited.iter().map(|name| out.join(name)) {
            let path = path.display();
            note(format_args!(
                "note: using your {path}, which is not the {original}"
            ));
        }
        Ok(())
    }
}

/// Reads an [`Origin`], and offers the built-in names to help and to completion.
#[derive(Clone)]
struct Origins;

impl TypedValueParser for Origins {
    type Value = Origin;

    fn parse_ref(
        &self,
        command: &Command,
        arg: Option<&Arg>,
        name: &OsStr,
    ) -> Result<Origin, clap::Error> {
        let parser = PathBufValueParser::new().try_map(|name| Origin::find(&name));
        parser.parse_ref(command, arg, name)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new(KITS.iter().map(|kit| kit.name().into())))
    }
}

pub(crate) fn execute(args: Args) -> Result<(), Failure> {
    let (Some(origin), runs) = (&args.origin, &args.runs) else {
        let line = |kit: &Kit| format!("  {:<13}{}\n", kit.name(), kit.lab().title);
        let hint = "`weir lab NAME` runs a lab, and `weir lab NAME --handout` prints its handout.";
        return print(format_args!(
            "{}\n{hint}\n",
            String::from_iter(KITS.iter().map(line))
        ));
    };
    if args.handout {
        return print_handout(origin);
    }
    let runner = runs.target.runner()?;
    let out = &match (args.out, origin, &*runner.target().to_string()) {
        (Some(out), ..) => out,
        (None, Origin::BuiltIn(kit), "sim") => format!("lab-{}", kit.name()).into(),
        (None, Origin::BuiltIn(kit), target) => format!("lab-{}-{target}", kit.name()).into(),
        (None, Origin::Folder(_), _) if args.write => {
            let message = "--write makes a copy of this lab for students; say where with --out DIR";
            return Err(Failure::input(message));
        }
        (None, Origin::Folder(folder), _) => folder.clone(),
    };
    if args.write && origin.lies_in(out) {
        return Err(Failure::input(
            "--out is the lab itself, with its answers; name a new folder",
        ));
    }
    // Only a folder created here may be removed. Testing for existence would not do:
    // `missing/../old` does not exist, yet leads to a folder once `missing` is made.
    let is_new = fs::create_dir(out).is_ok();
    origin.write(out)?;
    if args.write {
        return print(format_args!(
            "The handout and scenarios are in {}\n",
            out.display()
        ));
    }
    let lab = Lab::read(out)?;
    let parts = prepare(&lab, &args.parts, &runner, &runs.overrides, out).inspect_err(|_| {
        if is_new {
            let _ = fs::remove_dir_all(out);
        }
    })?;
    for (number, (part, sweep)) in (1..).zip(&parts) {
        let label = format!("part {number} of {}: {}", parts.len(), part.name);
        let out = &out.join(&part.name);
        runs.with_progress(out, &label, |runner| runner.complete(sweep, out, None))?;
    }
    report::finish_lab(&lab, out, out, runs.quiet)
}

fn print_handout(origin: &Origin) -> Result<(), Failure> {
    match origin {
        Origin::BuiltIn(kit) => print(kit.handout()),
        Origin::Folder(folder) => {
            let none = || Failure::input(format!("{} has no handout.md", folder.display()));
            print(Lab::read(folder)?.handout().ok_or_else(none)?)
        }
    }
}

/// The parts to run, all checked, so that a fault in the last does not wait for the others.
fn prepare<'a>(
    lab: &'a Lab,
    names: &[String],
    runner: &Runner,
    overrides: &[String],
    out: &Path,
) -> Result<Vec<(&'a Part, Sweep)>, Failure> {
    let parts = lab.choose(names, runner.target().is_live())?.into_iter();
    parts
        .map(|part| {
            Ok((
                part,
                runner.check_design(part.design(out, overrides)?, |_| Ok(()))?,
            ))
        })
        .collect()
}
