//! The way out of a hook that cannot go on.

use std::fmt::Display;
use std::panic::{self, AssertUnwindSafe};

use crate::Error;

/// What unwinds from the hook to the runner. So hooks return no `Result`, and cost nothing more.
struct Aborted(String);

/// Ends the run from within a protocol, queue or scheduler of your own. The run keeps no results,
/// and its [`Runner`](crate::Runner) returns `message` as an error of bad input.
///
/// It unwinds, so the program must not be built with `panic = "abort"`.
pub fn abort_run(message: impl Display) -> ! {
    panic::resume_unwind(Box::new(Aborted(message.to_string())))
}

/// Makes an error of any [`abort_run`] during `work`. A panic stays one.
pub(crate) fn catch<T, E: From<Error>>(work: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| {
        match payload.downcast::<Aborted>() {
            Ok(aborted) => Err(Error::of_run(aborted.0).into()),
            Err(other) => panic::resume_unwind(other),
        }
    })
}
