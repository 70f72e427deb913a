//! What a sweep is to do, before anything is checked.

use std::path::PathBuf;

use weir_results::Condition;

use crate::{Axis, Error};

/// The options of `weir sweep` that decide which runs there are, and what they keep.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Design {
    /// The scenario.
    pub file: PathBuf,
    /// `KEY=VALUE`, for every run.
    pub overrides: Vec<String>,
    /// The keys to vary.
    pub axes: Vec<Axis>,
    /// The runs of each cell.
    pub seeds: usize,
    /// Whether runs keep no CSV files.
    pub summary_only: bool,
    /// The source of the switches' program, if it is the user's own. Editing it makes another sweep.
    pub program: Vec<u8>,
    pub(crate) search: Option<(Axis, Condition)>,
}

impl Design {
    /// One run of the scenario in `file`.
    pub fn new(file: impl Into<PathBuf>) -> Self {
        Self {
            file: file.into(),
            overrides: Vec::new(),
            axes: Vec::new(),
            seeds: 1,
            summary_only: false,
            program: Vec::new(),
            search: None,
        }
    }

    /// Takes the texts of `--vary`, `--search` and `--while`.
    pub fn varying(
        mut self,
        axes: &[String],
        search: Option<&str>,
        condition: Option<&str>,
    ) -> Result<Self, Error> {
        self.axes = (axes.iter().map(|axis| axis.parse())).collect::<Result<_, _>>()?;
        self.search = match (search, condition) {
            (Some(axis), Some(condition)) => Some((Axis::searched(axis)?, condition.parse()?)),
            (None, None) => None,
            _ => return Err(Error::HalfASearch),
        };
        Ok(self)
    }

    /// Whether it searches a key.
    pub fn is_search(&self) -> bool {
        self.search.is_some()
    }
}
