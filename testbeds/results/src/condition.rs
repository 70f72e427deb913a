//! `--while`: what a search must keep true.

use std::fmt::{self, Display, Formatter};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::bound::{amount, reaches};
use crate::{Cell, Error, Metric};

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
        self.figure_of(cell).is_some_and(|mean| self.admits(mean))
    }

    /// The mean that it judges in `cell`.
    #[doc(hidden)]
    pub fn figure_of(&self, cell: &Cell) -> Option<f64> {
        Some(cell.estimate(&self.metric)?.mean)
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
