//! Why a command failed, and the exit status that says so.

use std::fmt::Display;
use std::io::{Write, stderr};
use std::process::ExitCode;

/// A message for the user, with its exit status.
#[derive(Debug)]
pub(crate) struct Failure {
    status: u8,
    message: String,
}

impl Failure {
    /// Bad input or usage.
    pub(crate) fn input(cause: impl Display) -> Self {
        Self::new(2, cause)
    }

    /// The run finished, but its results cannot be trusted.
    pub(crate) fn invalid_run(cause: impl Display) -> Self {
        Self::new(3, cause)
    }

    /// A run did not do as expected.
    pub(crate) fn unmet(cause: impl Display) -> Self {
        Self::new(4, cause)
    }

    /// Anything else.
    pub(crate) fn other(cause: impl Display) -> Self {
        Self::new(1, cause)
    }

    /// Bad input, or else anything else.
    pub(crate) fn blame(bad_input: bool, cause: impl Display) -> Self {
        match bad_input {
            true => Self::input(cause),
            false => Self::other(cause),
        }
    }

    fn new(status: u8, cause: impl Display) -> Self {
        let message = cause.to_string();
        Self { status, message }
    }

    pub(crate) fn message(&self) -> &str {
        // Messages that quote a file's line bring their own heading.
        self.message.trim_start_matches("error: ")
    }

    /// Prints the message on stderr.
    pub(crate) fn report(self) -> ExitCode {
        let _ = writeln!(stderr(), "error: {}", self.message());
        ExitCode::from(self.status)
    }
}

impl<E: Into<crate::Error>> From<E> for Failure {
    fn from(cause: E) -> Self {
        let cause = cause.into();
        Self::blame(cause.is_bad_input(), cause)
    }
}
