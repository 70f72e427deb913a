//! Tables on stdout, and progress on stderr.

use std::fmt::Display;
use std::io::{ErrorKind, Write};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::cli::failure::Failure;

/// Prints `text`, without its styles unless to a terminal. A reader that has left is no failure.
pub(crate) fn print(text: impl Display) -> Result<(), Failure> {
    match anstream::stdout().write_all(text.to_string().as_bytes()) {
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => {
            Err(Failure::other(format!("cannot write to stdout: {cause}")))
        }
        _ => Ok(()),
    }
}

/// Writes a line on stderr, which may be closed.
pub(crate) fn note(line: impl Display) {
    let _ = writeln!(std::io::stderr(), "{line}");
}

/// Warns in the middle of a run, over any progress bar, which is then drawn again below.
pub(crate) fn warn_now(warning: &str) {
    let _ = writeln!(anstream::stderr(), "\x1b[2K\x1b[Gwarning: {warning}");
}

/// A progress bar that shows only on a terminal, until it is dropped. It starts no thread, since a
/// live run can enter a user namespace only while single-threaded.
pub(crate) fn progress_bar(steps: u64, quiet: bool, figures: &str) -> ProgressBar {
    if quiet {
        return ProgressBar::hidden();
    }
    let template = format!("{{bar:24.cyan/dim}} {figures} {{wide_msg}}");
    let style = ProgressStyle::with_template(&template).expect("the template is valid");
    ProgressBar::new(steps)
        .with_style(style.progress_chars("━╸─"))
        .with_finish(ProgressFinish::AndClear)
}
