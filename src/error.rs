//! The library's one error type.

use std::fmt::{self, Display};
use std::time::Duration;

use weir_report::{Summary, Unit};
use weir_wire::Time;

/// Why something could not be run or stored. It displays as a message with a cause and a remedy.
pub struct Error {
    message: String,
    is_bad_input: bool,
    is_of_run: bool,
    summary: Option<Box<Summary>>,
}

impl Error {
    pub(crate) fn input(cause: impl Display) -> Self {
        Self::new(true, cause)
    }

    pub(crate) fn other(cause: impl Display) -> Self {
        Self::new(false, cause)
    }

    /// A run began, and what it ran went wrong.
    pub(crate) fn of_run(cause: impl Display) -> Self {
        Self {
            is_of_run: true,
            ..Self::input(cause)
        }
    }

    /// A run passed its time `limit`, having `reached` some time of its scenario, or got stuck.
    pub(crate) fn overdue(limit: Duration, reached: Option<Time>) -> Self {
        let limit = Unit::Nanos.show(limit.as_nanos() as f64);
        let state = match reached {
            Some(now) => {
                let now = Unit::Nanos.show(now.elapsed().as_nanos() as f64);
                format!("at {now} of the scenario; look for slow code, or flows that never end")
            }
            None => {
                "and could not be stopped; look for code that waits or never returns".to_owned()
            }
        };
        Self::of_run(format!("a run passed its time limit of {limit}, {state}"))
    }

    pub(crate) fn is_of_run(&self) -> bool {
        self.is_of_run
    }

    fn new(is_bad_input: bool, cause: impl Display) -> Self {
        Self {
            message: cause.to_string(),
            is_bad_input,
            is_of_run: false,
            summary: None,
        }
    }

    pub(crate) fn with_summary(self, summary: &Summary) -> Self {
        let summary = Some(Box::new(summary.clone()));
        Self { summary, ..self }
    }

    /// Whether the scenario or an option is at fault, and not the machine.
    pub fn is_bad_input(&self) -> bool {
        self.is_bad_input
    }

    /// The figures of a run that ended, but whose files could not be written.
    pub fn summary(&self) -> Option<&Summary> {
        self.summary.as_deref()
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// The message too, since this is what `unwrap` and a failing `main` print.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<weir_scenario::Error> for Error {
    fn from(cause: weir_scenario::Error) -> Self {
        Self::input(cause)
    }
}

impl From<weir_control::Error> for Error {
    fn from(cause: weir_control::Error) -> Self {
        Self::new(matches!(cause, weir_control::Error::Refused(_)), cause)
    }
}

/// For the errors that know whether input is at fault.
macro_rules! convert {
    ($($cause:ty),*) => {$(
        impl From<$cause> for Error {
            fn from(cause: $cause) -> Self {
                Self::new(cause.is_bad_input(), cause)
            }
        }
    )*};
}

convert!(
    weir_labs::Error,
    weir_live::Error,
    weir_live::bmv2::Error,
    weir_report::Error,
    weir_sweep::Error
);
