//! What a search asks for, and what it found.

use std::fmt::{self, Display, Formatter};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::bound::{amount, reaches};
use crate::comparison::{row, shown};
use crate::table::grid;
use crate::{Cell, Comparison, Error, Metric, sheets};

pub(crate) const SHEET: &str = "search.csv";

/// A bound on a figure's mean over the seeds, such as `deadlines_met>=99%`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Condition {
    metric: Metric,
    relation: Relation,
    bound: f64,
    /// The bound as it was typed.
    typed: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Relation {
    AtLeast,
    AtMost,
    Above,
    Below,
}

/// The first sign of each relation is the one that is written.
const SIGNS: [(&str, Relation); 6] = [
    (">=", Relation::AtLeast),
    ("<=", Relation::AtMost),
    ("≥", Relation::AtLeast),
    ("≤", Relation::AtMost),
    (">", Relation::Above),
    ("<", Relation::Below),
];

impl Condition {
    /// The figure that it bounds.
    pub fn metric(&self) -> Metric {
        self.metric
    }

    /// Whether `cell` meets it. One without the figure does not.
    pub fn holds(&self, cell: &Cell) -> bool {
        let mean = cell.estimate(&self.metric).map(|estimate| estimate.mean);
        mean.is_some_and(|mean| self.admits(mean))
    }

    fn admits(&self, figure: f64) -> bool {
        match self.relation {
            Relation::AtLeast => reaches(figure, self.bound),
            Relation::AtMost => reaches(self.bound, figure),
            Relation::Above => !reaches(self.bound, figure),
            Relation::Below => !reaches(figure, self.bound),
        }
    }

    /// Such as "Deadlines met ≥ 99%".
    #[doc(hidden)]
    pub fn in_words(&self) -> String {
        let sign = self.sign().replace(">=", "≥").replace("<=", "≤");
        format!("{} {sign} {}", self.metric.label, self.typed)
    }

    fn sign(&self) -> &'static str {
        let found = SIGNS.iter().find(|sign| sign.1 == self.relation);
        found.map_or("", |sign| sign.0)
    }
}

impl PartialEq for Condition {
    fn eq(&self, other: &Self) -> bool {
        let meaning = |one: &Self| (one.metric.name, one.relation, one.bound);
        meaning(self) == meaning(other)
    }
}

impl FromStr for Condition {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let split = |&(sign, relation)| Some((text.split_once::<&str>(sign)?, relation));
        let ((name, typed), relation) = SIGNS.iter().find_map(split).ok_or(Error::NotACondition)?;
        let (metric, typed) = (name.trim().parse::<Metric>()?, typed.trim().to_owned());
        Ok(Self {
            metric,
            relation,
            bound: amount(metric.unit, &typed).map_err(Error::NotABound)?,
            typed,
        })
    }
}

impl Display for Condition {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}{}", self.metric.name, self.sign(), self.typed)
    }
}

impl TryFrom<String> for Condition {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

impl From<Condition> for String {
    fn from(condition: Condition) -> Self {
        condition.to_string()
    }
}

/// What a search found for one combination of the other keys.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Limit<'a> {
    /// The values of those keys.
    pub values: &'a [String],
    /// The cell of the largest value that met the condition, if any did.
    pub largest: Option<&'a Cell>,
    /// That of the next value, which did not. There is none if the values ran out.
    pub next: Option<&'a Cell>,
}

impl Limit<'_> {
    /// The searched key's value in `largest` and in `next`.
    #[doc(hidden)]
    pub fn ends(&self) -> [Option<&str>; 2] {
        [self.largest, self.next].map(|cell| Some(cell?.values.last()?.as_str()))
    }
}

impl Comparison {
    /// Says that the cells are those that a search of the last key tried.
    #[doc(hidden)]
    pub fn searched_for(mut self, condition: Option<Condition>) -> Self {
        if let Some(condition) = &condition {
            self.metrics = vec![condition.metric];
        }
        Self { condition, ..self }
    }

    /// What its last key was searched for, if it is a search.
    pub fn condition(&self) -> Option<&Condition> {
        self.condition.as_ref()
    }

    /// What the search found, or nothing if it is none.
    pub fn limits(&self) -> Vec<Limit<'_>> {
        let Some(condition) = &self.condition else {
            return Vec::new();
        };
        let others = self.keys.len().saturating_sub(1);
        let rows = (self.cells).chunk_by(|a, b| a.values[..others] == b.values[..others]);
        rows.map(|tried| Limit {
            values: &tried[0].values[..others],
            largest: tried.iter().rfind(|cell| condition.holds(cell)),
            next: tried.iter().find(|cell| !condition.holds(cell)),
        })
        .collect()
    }

    pub(crate) fn search_sheet(&self, condition: &Condition) -> Vec<u8> {
        let mut rows = vec![row(&self.keys, ["metric", "mean", "next", "next_mean"])];
        for limit in self.limits() {
            let [largest, next] = limit.ends().map(Option::unwrap_or_default);
            let [mean, next_mean] = [limit.largest, limit.next].map(|cell| {
                sheets::number(cell.and_then(|cell| Some(cell.estimate(&condition.metric)?.mean)))
            });
            let (name, next) = (condition.metric.name.into(), sheets::text(next).into());
            let values = [limit.values, &[largest.to_owned()]].concat();
            rows.push(row(&values, [name, mean, next, next_mean]));
        }
        sheets::to_bytes(rows)
    }

    pub(crate) fn show_search(&self, condition: &Condition, f: &mut Formatter<'_>) -> fmt::Result {
        let (metric, key) = (&condition.metric, self.keys.last().map_or("", |key| key));
        write!(f, "\n  The largest {key} with {condition}:")?;
        let figure = |cell: Option<&Cell>| cell.map_or("-".into(), |cell| cell.show(metric).0);
        let line = |limit: Limit| {
            let found = match limit.ends() {
                [Some(largest), None] => format!("{} or more", shown(largest)),
                [largest, _] => largest.map_or("none".into(), shown),
            };
            let values = limit.values.iter().map(|value| shown(value));
            Vec::from_iter(values.chain([found, figure(limit.largest), figure(limit.next)]))
        };
        let keys = self.keys.iter().map(String::as_str);
        let header = Vec::from_iter(keys.chain([metric.label, "At the next value"]));
        let rows = self.limits().into_iter().map(line);
        grid(f, &header, self.keys.len(), rows.collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_sign_means_what_it_says() {
        let admitted = |text: &str| {
            let condition: Condition = text.parse().unwrap();
            assert_eq!(condition.to_string().parse().ok(), Some(condition.clone()));
            [0.9e6, 1e6, 1.1e6].map(|figure| condition.admits(figure))
        };
        assert_eq!(admitted("fct_p99_ns>=1ms"), [false, true, true]);
        assert_eq!(admitted("fct_p99_ns ≤ 1 ms"), [true, true, false]);
        assert_eq!(admitted("fct_p99_ns>1e6"), [false, false, true]);
        assert_eq!(admitted("fct_p99_ns<1ms"), [true, false, false]);
        for bad in [
            "drops",
            "drops=0",
            "drop<1",
            "drops<",
            "drops=>1",
            "deadlines_met>99",
        ] {
            assert!(bad.parse::<Condition>().is_err(), "{bad}");
        }
    }
}
