//! The library's one error type.

use std::fmt::{self, Display};

use weir_report::Summary;

/// Why something could not be run or stored. It displays as a message with a cause and a remedy.
pub struct Error {
    message: String,
    is_bad_input: bool,
    summary: Option<Box<Summary>>,
}

impl Error {
    pub(crate) fn input(cause: impl Display) -> Self {
        Self::new(true, cause)
    }

    pub(crate) fn other(cause: impl Display) -> Self {
        Self::new(false, cause)
    }

    fn new(is_bad_input: bool, cause: impl Display) -> Self {
        Self {
            message: cause.to_string(),
            is_bad_input,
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
