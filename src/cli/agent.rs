//! `weir agent`, the far end of a cluster run.

use std::env;
use std::path::PathBuf;

use weir_report::{Report, ResultFolder};

use crate::cli::failure::Failure;

pub(crate) fn execute() -> Result<(), Failure> {
    let Some(orphan) = weir_live::cluster::serve_with(super::registry()) else {
        return Ok(());
    };
    let state = env::var_os("XDG_STATE_HOME").filter(|path| !path.is_empty());
    let in_home = || env::home_dir().unwrap_or_default().join(".local/state");
    let state = state.map_or_else(in_home, PathBuf::from);
    let destination = state.join("weir/partial").join(&orphan.name);
    let folder = ResultFolder::reserve(&destination, false).map_err(Failure::other)?;
    let report = Report::with_details(&orphan.plan, &orphan.records, &orphan.details);
    report
        .save(folder, orphan.plan.source.files())
        .map_err(Failure::other)?;
    Err(Failure::invalid_run(format_args!(
        "the controller was lost; partial results are in {}",
        destination.display()
    )))
}
