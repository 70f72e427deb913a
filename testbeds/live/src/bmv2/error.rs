//! The errors of a run on BMv2, each with its remedy.

use std::io;

use weir_controller::bmv2;
use weir_ports::{CaptureError, PortError};

use super::MAX_SWITCHES;
use crate::MAX_LINKS;

const PACKAGES: &str = "https://github.com/p4lang/behavioral-model";

/// A failure to start BMv2, or to keep it running.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the messages describe the variants")]
pub enum Error {
    #[error(
        "the topology has {switches} switches with {ports} ports, and on BMv2 it can have \
         {MAX_SWITCHES} with {MAX_LINKS}; make it smaller, or use --target sim"
    )]
    TooLarge { switches: usize, ports: usize },
    #[error("the P4 programs have no table of flows, which Hedera needs; use --target packet")]
    Hedera,
    #[error(
        "cannot run simple_switch: {0}; install BMv2 1.15.1 or later ({PACKAGES}) and put it on \
         PATH, or use --target packet"
    )]
    Missing(io::Error),
    #[error(
        "simple_switch gives its version as {0:?}, and is too old to have priority queues; \
         install BMv2 1.15.1 or later ({PACKAGES})"
    )]
    Version(String),
    #[error(
        "`simple_switch {option}` failed ({status}); install BMv2 again ({PACKAGES}){last_words}"
    )]
    Broken {
        option: &'static str,
        status: String,
        last_words: String,
    },
    #[error(
        "simple_switch {version} sets rates and depths on the wrong priority queue, as builds did \
         before November 2024 (commit 005c6cf0); install BMv2 1.15.1 or later ({PACKAGES})"
    )]
    MirroredQueues { version: String },
    #[error(
        "simple_switch {version} returned no frame to a probe of its priority queues; install \
         BMv2 1.15.1 or later ({PACKAGES})"
    )]
    Unanswered { version: String },
    #[error(
        "the simple_switch of {switch} could not open {unopened} of its interfaces; it must run \
         in the network namespace that it is started in, and keep CAP_NET_RAW{last_words}"
    )]
    Interfaces {
        switch: String,
        unopened: usize,
        last_words: String,
    },
    #[error("the simple_switch of {switch} ended ({status}){last_words}")]
    Ended {
        switch: String,
        status: String,
        last_words: String,
    },
    #[error(
        "{program} returned no frame with a report; a changed program must still end its ingress \
         with Enqueue and its egress with Send"
    )]
    Mute { program: String },
    #[error(transparent)]
    Control(#[from] bmv2::Error),
    #[error(transparent)]
    Live(#[from] crate::Error),
}

impl From<PortError> for Error {
    fn from(cause: PortError) -> Self {
        Self::Live(cause.into())
    }
}

impl From<CaptureError> for Error {
    fn from(cause: CaptureError) -> Self {
        Self::Live(cause.into())
    }
}

impl Error {
    /// Whether the mistake lies in what was asked for, rather than in the machine.
    pub fn is_bad_input(&self) -> bool {
        match self {
            Self::TooLarge { .. } | Self::Hedera | Self::Mute { .. } => true,
            Self::Control(cause) => cause.is_bad_input(),
            Self::Live(cause) => cause.is_bad_input(),
            _ => false,
        }
    }
}
