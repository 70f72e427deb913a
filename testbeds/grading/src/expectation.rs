//! `[[expect]]`.

use std::path::Path;

use weir_input::document::{Boolean, Node, Table, Text};
use weir_input::error::Place;
use weir_input::source::Source;
use weir_input::{Error, Invalid};
use weir_results::internal::amount;
use weir_results::{Metric, Unit};
use weir_wire::Bytes;

use crate::cells::Settings;

/// The largest file that is read for its expectations.
pub const MAX_FILE: Bytes = Bytes(16_000_000);
const MAX_EXPECTATIONS: usize = 1000;
const MAX_POINTS: f64 = 1e6;

const KEYS: &[&str] = &["metric", "min", "max", "points", "hint", "every_seed"];
/// Those that only a lab has a use for.
const LAB_KEYS: &[&str] = &["part", "where", "relative_to"];

/// The kind of file that holds `[[expect]]` tables.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    /// A scenario.
    Scenario,
    /// A lab's `lab.toml`.
    Lab,
    /// A file among a lab's answers, which holds nothing else.
    Answers,
}

/// A range for one figure, and what it is worth.
#[derive(Clone, Debug)]
pub struct Expectation {
    pub(crate) metric: Metric,
    pub(crate) min: Option<Bound>,
    pub(crate) max: Option<Bound>,
    pub(crate) points: f64,
    pub(crate) hint: Option<String>,
    /// Whether each seed is held to the range, and not their mean.
    pub(crate) every_seed: bool,
    pub(crate) part: Option<String>,
    pub(crate) cells: Settings,
    /// If not empty, the range is for the ratio to the cell that differs in these.
    pub(crate) relative_to: Settings,
    pub(crate) place: Place,
}

/// One end of a range.
#[derive(Clone, Debug)]
pub(crate) struct Bound {
    pub(crate) value: f64,
    pub(crate) shown: String,
}

impl Bound {
    pub(crate) fn parse(unit: Unit, text: &str) -> Result<Self, Invalid> {
        let value = amount(unit, text)?;
        // Three digits, unless they would misstate it.
        let rounded = match unit {
            Unit::Ratio => value.to_string(),
            _ => unit.show(value),
        };
        let is_exact = amount(unit, &rounded).is_ok_and(|back| back == value);
        let shown = if is_exact { rounded } else { text.to_owned() };
        Ok(Self { value, shown })
    }
}

impl Expectation {
    /// Those of the file at `path`.
    pub fn all_in(path: &Path, home: Home) -> Result<Vec<Self>, Error> {
        let root = Table::new("this file", Node::parse(&Source::read(path, MAX_FILE)?)?)?;
        if home == Home::Answers {
            root.allow(&[&["expect"]])?;
            if !root.has("expect") {
                let remedy = "add an [[expect]], or remove the file";
                return Err(root
                    .heading()
                    .error("this file has no hidden checks", remedy));
            }
        }
        let tables = root.list("expect", "[[expect]]", MAX_EXPECTATIONS)?;
        let read = |table| Self::read(table, home);
        tables.into_iter().map(read).collect()
    }

    fn read(mut table: Table, home: Home) -> Result<Self, Error> {
        table.allow(&[KEYS, LAB_KEYS])?;
        if let Some(key) = LAB_KEYS.iter().find(|key| table.has(key))
            && home == Home::Scenario
        {
            let cause = format!("`{key}` chooses among the runs of a lab");
            return Err(table
                .place(key)
                .error(cause, "move this [[expect]] to lab.toml"));
        }
        let name = table.required("metric", &Text("a figure, such as \"goodput_bps\""))?;
        let metric = figure(&name).map_err(|bad| bad.at(table.place("metric")))?;
        let relative_to = Settings::read(&table, "relative_to")?;
        let unit = unit_of(metric, &relative_to);
        let bound = |key| {
            let text = table.peek(key, &Text("a number, with or without its unit"))?;
            let bound = text.map(|text| Bound::parse(unit, &text)).transpose();
            bound.map_err(|bad| bad.at(table.place(key)))
        };
        let expectation = Self {
            metric,
            min: bound("min")?,
            max: bound("max")?,
            points: table.peek("points", &(0.0..=MAX_POINTS))?.unwrap_or(1.0),
            hint: table.peek("hint", &Text("a sentence"))?,
            every_seed: table.peek("every_seed", &Boolean)?.unwrap_or(false),
            part: table.peek("part", &Text("the name of a part"))?,
            cells: Settings::read(&table, "where")?,
            relative_to,
            place: table.heading().clone(),
        };
        expectation.with_a_range()
    }

    pub(crate) fn with_a_range(self) -> Result<Self, Error> {
        let (cause, remedy) = match (&self.min, &self.max) {
            (None, None) => ("this expects nothing", "give `min`, `max` or both"),
            (Some(min), Some(max)) if min.value > max.value => {
                ("this range ends before it begins", "swap its ends")
            }
            _ => return Ok(self),
        };
        Err(self.place.error(cause, remedy))
    }

    /// The figure.
    pub fn metric(&self) -> Metric {
        self.metric
    }

    pub(crate) fn unit(&self) -> Unit {
        unit_of(self.metric, &self.relative_to)
    }

    /// Which of a lab's `parts` it is about. With only one, it need not say.
    pub fn part_among<'a>(&self, parts: &[&'a str]) -> Result<&'a str, Error> {
        let refusal = match (self.part.as_deref(), parts) {
            (None, [only]) => return Ok(only),
            (None, _) => Invalid::new(
                "this [[expect]] needs `part`",
                format!("set it to one of {}", parts.join(", ")),
            ),
            (Some(name), _) => match parts.iter().find(|&&part| part == name) {
                Some(part) => return Ok(part),
                None => Invalid::unknown("a part of this lab", name, parts.iter().copied()),
            },
        };
        Err(refusal.at(&self.place))
    }

    /// Refuses it unless a sweep of these `keys` and `cells` has what it compares.
    pub fn check(&self, keys: &[String], cells: &[Vec<String>]) -> Result<(), Error> {
        self.cells.check(keys, cells)?;
        self.relative_to.check(keys, cells)?;
        let mut judged = cells
            .iter()
            .filter(|cell| self.judges(keys, cell))
            .peekable();
        let has_reference =
            |cell: &Vec<_>| cells.contains(&self.relative_to.applied_to(keys, cell));
        let cause = match judged.peek().is_some() {
            false => "no cell is left for this to judge",
            true if judged.all(has_reference) => return Ok(()),
            true => "a cell has none to be compared with",
        };
        let remedy = "check `where` and `relative_to` against the part's `vary`";
        Err(self.place.error(cause, remedy))
    }

    /// Whether it is about `cell`. One that serves for comparison is not judged itself.
    pub(crate) fn judges(&self, keys: &[String], cell: &[String]) -> bool {
        let is_reference = !self.relative_to.is_empty() && self.relative_to.matches(keys, cell);
        self.cells.matches(keys, cell) && !is_reference
    }

    /// An error that shows its line.
    pub fn error(&self, cause: &str, remedy: &str) -> Error {
        self.place.error(cause, remedy)
    }
}

fn unit_of(metric: Metric, relative_to: &Settings) -> Unit {
    match relative_to.is_empty() {
        true => metric.unit(),
        false => Unit::Ratio,
    }
}

pub(crate) fn figure(name: &str) -> Result<Metric, Invalid> {
    name.parse().map_err(|_| {
        let unknown = Invalid::unknown("a figure", name, Metric::names());
        match weir_input::error::nearest(name, &Vec::from_iter(Metric::names())) {
            Some(_) => unknown,
            None => unknown.with_remedy("use one that `weir sweep --metric` takes, such as drops"),
        }
    })
}
