//! Why a sweep cannot be run or read.

use std::io;
use std::path::{Path, PathBuf};

use crate::MAX_RUNS;

/// Why a sweep cannot be run or read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the messages say what the fields are")]
pub enum Error {
    #[error("write a key and its values, as in transport.kind=reno,dctcp")]
    NotAnAxis,
    #[error("`{0}` is given twice; give each key, and each of its values, once")]
    Repeated(String),
    #[error(
        "`{value}` does not give {keys} paired keys a value each; join the values with +, as in \
         transport.kind+switch.balance=pfabric+spray,dctcp+ecmp, and quote one that holds a +"
    )]
    Unpaired { value: String, keys: usize },
    #[error(
        "`{0}` stands for too many values; use one range in a value, and a step that leaves at \
         most {MAX_RUNS}, as in {{0..1000..10}}"
    )]
    Range(String),
    #[error(
        "search one key, not the seed, over several values in order, as in traffic.0.flows=1..100 \
         or 'traffic.0.from=h1..h{{1..40}}'"
    )]
    NotSearchable,
    #[error("write I/N, with I from 1 to N and N at most {MAX_RUNS}, as in 2/4")]
    NotAShard,
    #[error(
        "this sweep has {0} runs, and must have 1 to {MAX_RUNS}; \
         use fewer values or seeds, or split it into several sweeps"
    )]
    Size(String),
    #[error("{cause}{}", in_cell(cell))]
    Scenario {
        cell: String,
        cause: weir_scenario::Error,
    },
    #[error("fluid mode has no transports, so `{0}` changes nothing there; use --target sim")]
    NoTransports(String),
    #[error(
        "every traffic entry names its own transport, so `{0}` changes nothing; \
         vary traffic.0.transport, or remove it from the entry"
    )]
    Overridden(String),
    #[error("a search needs both the key to search and the condition; give `search` with `while`")]
    HalfASearch,
    #[error("the cells would share seeds; use either --seeds or --vary seed")]
    SeedsTwice,
    #[error("the scenario changed while the sweep ran; undo the change to resume it")]
    Edited,
    #[error("{path} holds files that are not a sweep's; choose a new or empty folder")]
    NotEmpty { path: PathBuf },
    #[error(
        "{path} holds another sweep, which differs in its {difference}; \
         choose another folder, or add --force to replace it"
    )]
    Occupied {
        path: PathBuf,
        difference: &'static str,
    },
    #[error("another sweep is running in {path}; wait for it, or choose another folder")]
    Busy { path: PathBuf },
    #[error("{path} is no shard of the sweep in {first}: they differ in their {difference}")]
    Unrelated {
        first: PathBuf,
        path: PathBuf,
        difference: &'static str,
    },
    #[error(
        "the sweep is not whole, so nothing was averaged:\n{gaps}\
         name the folder of every shard, or repeat the `weir sweep` command to run what is missing"
    )]
    Incomplete { gaps: String },
    #[error("cannot use {path}: {cause}")]
    Unusable { path: PathBuf, cause: io::Error },
    #[error("interrupted; finished runs are kept, and the same command resumes from them")]
    Interrupted,
    #[error(transparent)]
    Results(#[from] weir_results::Error),
}

impl Error {
    /// Whether the user's input is at fault, and not the machine.
    pub fn is_bad_input(&self) -> bool {
        match self {
            Self::Results(cause) => cause.is_bad_input(),
            _ => !matches!(self, Self::Interrupted),
        }
    }
}

fn in_cell(cell: &str) -> String {
    match cell {
        "" => String::new(),
        _ => format!(
            "\nin the cell {}",
            cell.replace(char::is_control, "\u{fffd}")
        ),
    }
}

/// Blames `path` for an I/O error.
pub(crate) fn at(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| Error::Unusable {
        path: path.to_owned(),
        cause,
    }
}
