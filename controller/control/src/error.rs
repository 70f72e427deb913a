//! Why a switch could not be read or changed.

use serde::{Deserialize, Serialize};

/// A failure of control, by whether the request or the switch is at fault.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Error {
    /// The request is at fault, and nothing was changed.
    #[error("{0}")]
    Refused(String),
    /// The switch is not there, or not ready. A later request may succeed.
    #[error("{0}")]
    Unavailable(String),
}
