//! `--shard I/N`.

use std::fmt::{self, Display, Formatter};
use std::fs;
use std::path::Path;
use std::str::FromStr;

use crate::error::at;
use crate::{Error, MAX_RUNS};

/// Holds an empty file, such as `2-of-4`, for each shard that has started in a sweep's folder.
pub(crate) const FOLDER: &str = "shards";

/// Every Nth run of a sweep, or row of a search, from the Ith. Both count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Shard {
    index: usize,
    count: usize,
}

impl Shard {
    /// The shard that `lot` belongs to, among as many shards as this one has.
    pub(crate) fn sibling_for(self, lot: usize) -> Self {
        let index = lot % self.count + 1;
        Self { index, ..self }
    }

    /// Notes that this shard has started, so that a merge can name those that are missing.
    pub(crate) fn sign_in(self, sweep: &Path) -> Result<(), Error> {
        let folder = sweep.join(FOLDER);
        let name = format!("{}-of-{}", self.index, self.count);
        let made = fs::create_dir_all(&folder).and_then(|()| fs::write(folder.join(name), ""));
        made.map_err(at(&folder))
    }

    /// The shards that have started in the folder `sweep`.
    pub(crate) fn signed_in(sweep: &Path) -> impl Iterator<Item = Self> {
        let entries = fs::read_dir(sweep.join(FOLDER))
            .into_iter()
            .flatten()
            .flatten();
        entries.filter_map(|entry| {
            entry
                .file_name()
                .to_str()?
                .replace("-of-", "/")
                .parse()
                .ok()
        })
    }
}

impl FromStr for Shard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let (index, count) = text.split_once('/').ok_or(Error::NotAShard)?;
        match (index.parse(), count.parse()) {
            (Ok(index @ 1..), Ok(count @ ..=MAX_RUNS)) if index <= count => {
                Ok(Self { index, count })
            }
            _ => Err(Error::NotAShard),
        }
    }
}

impl Display for Shard {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}
