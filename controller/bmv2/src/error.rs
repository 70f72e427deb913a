//! The errors of P4 programs and BMv2 switches, each with its remedy.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

/// A failure to obtain a P4 program or to control a BMv2 switch.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the messages describe the variants")]
pub enum Error {
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error(
        "cannot run p4c-bm2-ss: {0}; install p4c (https://github.com/p4lang/p4c) and put it on \
         PATH, or give a program that is already compiled to JSON"
    )]
    NoCompiler(io::Error),
    #[error("p4c refused {}:\n{messages}", path.display())]
    Compile { path: PathBuf, messages: String },
    #[error(
        "{name} is not a program for BMv2: {cause}; give a .p4 file, or the JSON of p4c-bm2-ss"
    )]
    NotAProgram { name: String, cause: String },
    #[error(
        "{name} has no {missing}, which the controller needs; start from {model} and keep what it \
         includes"
    )]
    Lacks {
        name: String,
        missing: String,
        model: &'static str,
    },
    /// A setting that BMv2 or the programs cannot follow, with the remedy.
    #[error("{0}")]
    Unsupported(String),
    /// A queue, allocator, program or other part that only Weir's own switch has.
    #[error("the P4 programs have no counterpart of {part}: {reason}; {remedy}")]
    NoCounterpart {
        part: String,
        reason: &'static str,
        remedy: &'static str,
    },
    #[error(
        "cannot reach simple_switch at {address}: {cause}; check its --thrift-port, and that this \
         is its network namespace"
    )]
    Connect {
        address: SocketAddr,
        cause: io::Error,
    },
    #[error(
        "simple_switch did not answer {call} within {patience:?}; it may be stopped or starved"
    )]
    Timeout { call: String, patience: Duration },
    #[error("simple_switch hung up during {call}; it has probably ended")]
    Closed { call: String },
    #[error("the answer to {call} is not that of a simple_switch: {cause}")]
    Garbled { call: String, cause: String },
    #[error("simple_switch refused {call}: {reason}")]
    Refused { call: String, reason: String },
}

impl Error {
    /// Whether the mistake lies in what was asked for, rather than in the machine.
    pub fn is_bad_input(&self) -> bool {
        matches!(
            self,
            Self::Read { .. }
                | Self::Compile { .. }
                | Self::NotAProgram { .. }
                | Self::Lacks { .. }
                | Self::Unsupported(_)
                | Self::NoCounterpart { .. }
        )
    }
}
