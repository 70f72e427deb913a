//! The compiled programs.

use std::borrow::Cow;
use std::fs;
use std::path::Path;

use serde::Deserialize;

use crate::{Error, compile};

/// One of the programs in `p4/`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// Drop-tail with marks.
    Ecn,
    /// Admission by rank, which approximates pFabric.
    Pfabric,
    /// RCP.
    Rcp,
    /// D3.
    D3,
    /// PDQ.
    Pdq,
    /// Drop-tail with marks and HPCC's telemetry.
    Hpcc,
    /// NDP's trimming queue, approximately.
    Ndp,
}

macro_rules! files {
    ($name:literal) => {
        (
            concat!($name, ".p4"),
            include_str!(concat!("../../../p4/compiled/", $name, ".json")),
        )
    };
}

impl Kind {
    /// Every program.
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        [
            Self::Ecn,
            Self::Pfabric,
            Self::Rcp,
            Self::D3,
            Self::Pdq,
            Self::Hpcc,
            Self::Ndp,
        ]
        .into_iter()
    }

    /// The name of its source, such as `rcp.p4`.
    pub fn source(self) -> &'static str {
        self.files().0
    }

    fn files(self) -> (&'static str, &'static str) {
        match self {
            Self::Ecn => files!("ecn"),
            Self::Pfabric => files!("pfabric"),
            Self::Rcp => files!("rcp"),
            Self::D3 => files!("d3"),
            Self::Pdq => files!("pdq"),
            Self::Hpcc => files!("hpcc"),
            Self::Ndp => files!("ndp"),
        }
    }

    /// A register that this program has and the others lack.
    pub(crate) fn own_register(self) -> Option<&'static str> {
        match self {
            Self::Ecn => None,
            Self::Pfabric => Some("aifo_window"),
            Self::Rcp => Some("rcp_alpha"),
            Self::D3 => Some("granted"),
            Self::Pdq => Some("pdq_max_flows"),
            Self::Hpcc => Some("nanos_per_byte"),
            Self::Ndp => Some("data_limit"),
        }
    }
}

/// A program that `simple_switch` can run.
#[derive(Clone, Debug)]
pub struct Program {
    name: String,
    json: Cow<'static, str>,
}

/// The parts of BMv2's JSON that show whether the controller can drive the program.
#[derive(Deserialize)]
struct Outline {
    register_arrays: Vec<Named>,
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

impl Program {
    /// The built-in program of that kind.
    pub fn built_in(kind: Kind) -> Self {
        let (name, json) = kind.files();
        Self {
            name: name.to_owned(),
            json: json.into(),
        }
    }

    /// A user's program to stand in for the built-in `kind`: JSON if `path` ends in `.json`, and
    /// otherwise P4, which is compiled. Gives p4c's warnings too.
    pub fn load(path: &Path, kind: Kind) -> Result<(Self, String), Error> {
        let ending = path.extension().unwrap_or_default();
        let (json, warnings) = if ending.eq_ignore_ascii_case("json") {
            let json = fs::read_to_string(path).map_err(|cause| Error::Read {
                path: path.to_owned(),
                cause,
            });
            (json?, String::new())
        } else {
            compile(path).map(|compiled| (compiled.json, compiled.warnings))?
        };
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let name = name.into_owned();
        let outline: Outline = serde_json::from_str(&json).map_err(|cause| Error::NotAProgram {
            name: name.clone(),
            cause: cause.to_string(),
        })?;
        let has = |needed| outline.register_arrays.iter().any(|r| r.name == needed);
        let mut needed = ["relayed"].into_iter().chain(kind.own_register());
        if let Some(missing) = needed.find(|needed| !has(*needed)) {
            return Err(Error::Lacks {
                name,
                missing: format!("register {missing}"),
                model: kind.source(),
            });
        }
        let json = json.into();
        Ok((Self { name, json }, warnings))
    }

    /// The name of its file.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What `simple_switch` loads.
    pub fn json(&self) -> &str {
        &self.json
    }
}
