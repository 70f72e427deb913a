//! `weir clean`.

use std::path::{Path, PathBuf};
use std::{fs, io};

use weir_controller::control::RuntimeFolder;
use weir_report::Leftover;

use super::terminal::print;
use crate::cli::failure::Failure;

/// Remove what killed runs have left, and nothing else
///
/// Namespaces, links, XDP programs and processes end with their run, however it ends. What can
/// remain is its control socket, and the hidden folder in which it was building its results.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Where to look for unfinished results, down to four levels
    #[arg(value_name = "DIR", default_value = ".")]
    folders: Vec<PathBuf>,
    /// Only list what would be removed
    #[arg(long, short = 'n')]
    dry_run: bool,
}

pub(crate) fn execute(args: Args) -> Result<(), Failure> {
    let mut unfinished = Vec::new();
    for folder in &args.folders {
        unfinished.extend(Leftover::find(folder).map_err(|cause| {
            Failure::input(format!("cannot look in {}: {cause}", folder.display()))
        })?);
    }
    let sockets = RuntimeFolder::of_this_user().leftovers()?;
    if sockets.is_empty() && unfinished.is_empty() {
        return print("nothing to clean\n");
    }
    let mut failures = Vec::new();
    let mut remove = |path: &Path, removal: &dyn Fn() -> io::Result<()>| {
        let shown = path.display();
        match (!args.dry_run).then(removal) {
            None => return print(format_args!("would remove {shown}\n")),
            Some(Ok(())) => return print(format_args!("removed {shown}\n")),
            Some(Err(cause)) if cause.kind() == io::ErrorKind::NotFound => {}
            Some(Err(cause)) => failures.push(format!("cannot remove {shown}: {cause}")),
        }
        Ok(())
    };
    for path in &sockets {
        remove(path, &|| fs::remove_file(path))?;
    }
    for leftover in &unfinished {
        match leftover.whole_results() {
            Some(results) => print(format_args!(
                "kept {}, which holds whole results; move them away, and clean again\n",
                results.display()
            ))?,
            None => remove(leftover.path(), &|| fs::remove_dir_all(leftover.path()))?,
        }
    }
    match failures.is_empty() {
        true => Ok(()),
        false => Err(Failure::other(
            failures.join("\n") + "\nclean as the user who ran Weir",
        )),
    }
}
