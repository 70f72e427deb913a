//! Labs, built in or a teacher's own: scenarios, sweeps and handouts.
//!
//! A [`Kit`] writes a built-in lab's files into a folder, where they can be edited. The [`Lab`] that
//! is read from a folder is a list of [`Part`]s, each of which is one sweep.

mod copy;
mod expected;
mod kit;
mod part;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde::de::{self, IgnoredAny};
use weir_grading::MAX_FILE;
use weir_input::document::Node;
use weir_input::source::Source;
use weir_report::{Comparison, Page, Section};
use weir_sweep::{Gathered, is_sweep};

pub use kit::{KITS, Kit};
pub use part::Part;

const FILE: &str = "lab.toml";
const HANDOUT: &str = "handout.md";
/// The folder of a lab that students do not get.
const ANSWERS: &str = "answers";

/// Why a lab cannot be run or drawn.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the messages say what the fields are")]
pub enum Error {
    #[error("{path} holds files that are not this lab's; choose a new or empty folder with --out")]
    Occupied { path: PathBuf },
    #[error("cannot use {path}: {cause}")]
    Unusable { path: PathBuf, cause: io::Error },
    #[error("cannot read {path}: {cause}\nmend it, or start again in a new folder")]
    Unreadable { path: PathBuf, cause: String },
    #[error("this lab has no part `{name}`; use one of {known}")]
    NoSuchPart { name: String, known: String },
    #[error("{path} holds no results yet; `weir lab {path}` runs the lab {name}")]
    NotRun { path: PathBuf, name: String },
    #[error(
        "part {part} runs {scenario}, which students would not get; \
         put it in the lab's folder, outside `answers`"
    )]
    Withheld { part: String, scenario: String },
    #[error(transparent)]
    Input(#[from] weir_input::Error),
    #[error(transparent)]
    Sweep(#[from] weir_sweep::Error),
    #[error(transparent)]
    Results(#[from] weir_report::Error),
}

impl Error {
    /// Whether the user's input is at fault, and not the machine.
    pub fn is_bad_input(&self) -> bool {
        match self {
            Self::Sweep(cause) => cause.is_bad_input(),
            Self::Results(cause) => cause.is_bad_input(),
            _ => true,
        }
    }
}

/// Whether `folder` holds a lab.
pub fn is_lab(folder: &Path) -> bool {
    folder.join(FILE).exists()
}

/// The contents of `lab.toml`.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lab {
    name: String,
    /// What it is about.
    pub title: String,
    #[serde(default)]
    introduction: String,
    submission: Option<String>,
    #[serde(default, deserialize_with = "time_limit")]
    time_limit: Option<Duration>,
    #[serde(rename = "part")]
    parts: Vec<Part>,
    /// See [`Lab::expectations`].
    #[serde(default, rename = "expect")]
    _expect: IgnoredAny,
    /// `handout.md`, if the folder has one.
    #[serde(skip)]
    handout: Option<Arc<Source>>,
}

fn time_limit<'de, D: de::Deserializer<'de>>(from: D) -> Result<Option<Duration>, D::Error> {
    let text = match toml::Value::deserialize(from)? {
        toml::Value::String(text) => text,
        other => other.to_string(),
    };
    parse_time_limit(&text).map(Some).map_err(de::Error::custom)
}

/// Reads how long a run may take, such as `90s` or `2min`.
#[doc(hidden)]
pub fn parse_time_limit(text: &str) -> Result<Duration, weir_input::Invalid> {
    let limit = Duration::from_nanos(weir_input::quantity::span(text)?.as_picos() / 1000);
    let none = || weir_input::Invalid::new("a run needs some time", "use, for example, 2min");
    (!limit.is_zero()).then_some(limit).ok_or_else(none)
}

/// The results of a part.
pub struct Finding<'a> {
    /// The part.
    pub part: &'a Part,
    /// Its runs.
    pub comparison: Comparison,
    command: String,
}

impl Lab {
    /// The lab in `folder`.
    pub fn read(folder: &Path) -> Result<Self, Error> {
        let (path, handout) = (folder.join(FILE), folder.join(HANDOUT));
        let source = Source::read(&path, MAX_FILE)?;
        // This names the usual slips better.
        Node::parse(&source)?;
        let mut lab = Self::parse(source.text()).map_err(|cause| Error::Unreadable {
            cause: cause.to_string(),
            path,
        })?;
        if handout.is_file() {
            lab.handout = Some(Source::read(&handout, MAX_FILE)?);
        }
        Ok(lab)
    }

    fn parse(text: &str) -> Result<Self, Box<dyn std::error::Error>> {
        let lab: Self = toml::from_str(text)?;
        if lab.parts.is_empty() {
            return Err("a lab needs at least one [[part]]".into());
        }
        let plain = |c: char| c.is_ascii_alphanumeric() || c == '-';
        for (position, part) in lab.parts.iter().enumerate() {
            let mut earlier = lab.parts[..position].iter();
            let taken = earlier.any(|other| other.name == part.name);
            if taken || part.name.is_empty() || !part.name.chars().all(plain) {
                return Err("each part needs a name of its own, of letters, digits and `-`".into());
            }
            let in_part = |cause: &dyn std::error::Error| format!("in part {}: {cause}", part.name);
            part.design(Path::new(""), &[])
                .map_err(|cause| in_part(&cause))?;
            part.metrics().map_err(|cause| in_part(&cause))?;
        }
        Ok(lab)
    }

    /// The text of its handout, in Markdown, if it was read from a folder that has one.
    pub fn handout(&self) -> Option<&str> {
        self.handout.as_deref().map(Source::text)
    }

    /// The file that a student hands in, if it is an assignment.
    pub fn submission(&self) -> Option<&str> {
        self.submission.as_deref()
    }

    /// How long `weir check` lets each run take, if the lab says.
    pub fn time_limit(&self) -> Option<Duration> {
        self.time_limit
    }

    /// The parts called `names`. With no names, all; or on a `live` target, where each run takes
    /// far longer, any close-ups.
    pub fn choose(&self, names: &[String], live: bool) -> Result<Vec<&Part>, Error> {
        let known = || self.parts.iter().map(|part| part.name.as_str());
        if let Some(name) = names
            .iter()
            .find(|&name| known().all(|known| known != name))
        {
            let (name, known) = (name.clone(), Vec::from_iter(known()).join(", "));
            return Err(Error::NoSuchPart { name, known });
        }
        let has_close_ups = self.parts.iter().any(|part| part.close_up);
        let chosen = |part: &&Part| match names {
            [] => part.close_up || !(live && has_close_ups),
            _ => names.contains(&part.name),
        };
        Ok(self.parts.iter().filter(chosen).collect())
    }

    /// The results of the parts that have been run in `folder`.
    pub fn findings(&self, folder: &Path) -> Result<Vec<Finding<'_>>, Error> {
        let mut findings = Vec::new();
        for part in self
            .parts
            .iter()
            .filter(|part| is_sweep(&folder.join(&part.name)))
        {
            let (sweep, metrics) = (
                Gathered::read(&folder.join(&part.name), &[])?,
                part.metrics()?,
            );
            findings.push(Finding {
                part,
                command: sweep.command(&metrics),
                comparison: sweep.compare().showing(&metrics),
            });
        }
        if findings.is_empty() {
            let (path, name) = (folder.to_owned(), self.name.clone());
            return Err(Error::NotRun { path, name });
        }
        Ok(findings)
    }

    /// A sentence that names the parts without findings, if there are any.
    pub fn gaps(&self, findings: &[Finding]) -> Option<String> {
        let names = self.parts.iter().map(|part| part.name.as_str());
        let absent: Vec<&str> = names
            .filter(|&name| findings.iter().all(|f| f.part.name != name))
            .collect();
        let absent = absent.join(",");
        (!absent.is_empty())
            .then(|| format!("Some parts have not been run; `--part {absent}` runs them."))
    }

    /// The report of `findings`.
    pub fn page(&self, findings: &[Finding]) -> Result<Page, Error> {
        let sections = findings.iter().map(|finding| Section {
            name: &finding.part.name,
            heading: &finding.part.heading,
            text: &finding.part.text,
            command: &finding.command,
            comparison: &finding.comparison,
            figures: !finding.part.close_up,
            details: finding.part.close_up,
        });
        let gaps = self.gaps(findings).unwrap_or_default();
        let introduction = format!("{}\n\n{gaps}", self.introduction.trim());
        let page = Page::of_sections(&self.title, &introduction, &Vec::from_iter(sections))?;
        Ok(match self.handout() {
            Some(handout) => page.with_handout(handout),
            None => page,
        })
    }
}
