//! The files of the labs, built into the binary.

use std::path::Path;

use crate::{Error, FILE, HANDOUT, Lab, copy};

/// A built-in lab, as the files that it writes out.
#[derive(Debug)]
pub struct Kit {
    name: &'static str,
    files: &'static [(&'static str, &'static str)],
}

macro_rules! kit {
    ($name:literal: $($file:literal),*) => {
        Kit {
            name: $name,
            files: &[
                (FILE, include_str!(concat!("../", $name, "/lab.toml"))),
                (HANDOUT, include_str!(concat!("../", $name, "/handout.md"))),
                $(($file, include_str!(concat!("../", $name, "/", $file)))),*
            ],
        }
    };
}

/// Every built-in lab, in the order in which a course would take them.
pub static KITS: &[Kit] = &[
    kit!("bufferbloat": "bufferbloat.toml"),
    kit!("dctcp": "dctcp.toml"),
    kit!("incast": "incast.toml"),
    kit!("rcp": "rcp.toml", "pareto.txt"),
    kit!("deadlines": "rounds.toml", "arrivals.toml", "four-flows.toml"),
    kit!("pfabric": "pfabric.toml"),
    kit!("coflows": "shuffles.toml", "two-jobs.toml"),
    kit!("lossless": "victim.toml", "ring.toml"),
    kit!("receivers": "incast.toml", "messages.toml", "sizes.txt"),
    kit!("jobs": "mix.toml", "blocks.toml", "two-jobs.toml"),
    kit!("all-reduce": "sum.toml", "steps.toml"),
];

impl Kit {
    /// The name on the command line.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The lab as it is built in.
    pub fn lab(&self) -> Lab {
        toml::from_str(self.files[0].1).expect("the built-in labs are valid")
    }

    /// The handout, in Markdown.
    pub fn handout(&self) -> &'static str {
        self.files[1].1
    }

    /// Writes the files that `folder` lacks, and returns the names of those that it has in another
    /// form. The folder must be new, empty, or this lab's. An empty file counts as lacking.
    pub fn write(&self, folder: &Path) -> Result<Vec<&'static str>, Error> {
        let files = self
            .files
            .iter()
            .map(|&(name, text)| (name, text.as_bytes()));
        copy::write(self.name, &Vec::from_iter(files), folder)
    }
}
