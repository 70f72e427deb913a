//! What a search found.

use std::fmt::{self, Formatter};

use crate::cell::shown;
use crate::comparison::row;
use crate::table::grid;
use crate::{Cell, Comparison, Condition, sheets};

/// What a search found for one combination of the other keys.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Limit<'a> {
    /// The values of those keys.
    pub values: &'a [String],
    /// The cell of the last value that met the condition, if any did. Of rising values, that is the
    /// largest.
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

    /// The answer for a table, with its value as `name` gives it.
    #[doc(hidden)]
    pub fn in_words(&self, name: impl Fn(&str) -> String) -> String {
        match self.ends() {
            [Some(largest), Some(_)] => name(largest),
            [Some(largest), None] => format!("{} or beyond", name(largest)),
            [None, _] => "none".to_owned(),
        }
    }
}

impl Comparison {
    /// Says that the cells are those that a search of the last key tried.
    #[doc(hidden)]
    pub fn searched_for(mut self, condition: Option<Condition>) -> Self {
        if let Some(condition) = &condition {
            self.metrics = vec![condition.metric()];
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
            let [mean, next_mean] = [limit.largest, limit.next]
                .map(|cell| sheets::number(cell.and_then(|cell| condition.figure_of(cell))));
            let (name, next) = (condition.metric().name.into(), sheets::text(next).into());
            let values = [limit.values, &[largest.to_owned()]].concat();
            rows.push(row(&values, [name, mean, next, next_mean]));
        }
        sheets::to_bytes(rows)
    }

    pub(crate) fn show_search(&self, condition: &Condition, f: &mut Formatter<'_>) -> fmt::Result {
        let (metric, key) = (&condition.metric(), self.keys.last().map_or("", |key| key));
        write!(f, "\n  The limit of {key} with {condition}:")?;
        let figure = |cell: Option<&Cell>| cell.map_or("-".into(), |cell| cell.show(metric).0);
        let line = |limit: Limit| {
            let found = limit.in_words(shown);
            let values = limit.values.iter().map(|value| shown(value));
            Vec::from_iter(values.chain([found, figure(limit.largest), figure(limit.next)]))
        };
        let keys = self.keys.iter().map(String::as_str);
        let header = Vec::from_iter(keys.chain([metric.label, "At the next value"]));
        let rows = self.limits().into_iter().map(line);
        grid(f, &header, self.keys.len(), rows.collect())
    }
}
