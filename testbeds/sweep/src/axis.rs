//! `--vary KEY=A,B,C`.

use std::collections::HashSet;
use std::fmt::{self, Display, Formatter};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Error, range};

/// Joins keys that change together, and their values.
const PAIR: char = '+';

/// A key of the scenario, and the values that it takes in turn. Keys that are paired, as in
/// `a+b=1+x,2+y`, are one axis.
#[derive(Clone, Debug, Eq, Serialize, Deserialize)]
pub struct Axis {
    pub(crate) key: String,
    pub(crate) values: Vec<String>,
    /// The list as it was typed, if it has ranges.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    ranges: Option<String>,
}

impl Axis {
    /// As [`str::parse`], for a key to search. There `1..100` needs no braces.
    pub fn searched(text: &str) -> Result<Self, Error> {
        let (key, list) = text.split_once('=').ok_or(Error::NotAnAxis)?;
        let braced = format!("{{{}}}", list.trim());
        let axis: Self = match range::is_one(&braced) {
            true => format!("{key}={braced}").parse()?,
            false => text.parse()?,
        };
        match axis.keys().count() == 1 && axis.values.len() > 1 && axis.key != "seed" {
            true => Ok(axis),
            false => Err(Error::NotSearchable),
        }
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = &str> {
        self.key.split(PAIR).map(str::trim)
    }

    /// Whether each key has a value each time, as one that was read from a file may not.
    pub(crate) fn is_whole(&self) -> bool {
        (0..self.values.len()).all(|turn| self.values_at(turn).len() == self.keys().count())
    }

    /// The value of each key, the `turn`th time.
    pub(crate) fn values_at(&self, turn: usize) -> Vec<&str> {
        match self.key.contains(PAIR) {
            true => split(&self.values[turn], PAIR),
            false => vec![&self.values[turn]],
        }
    }
}

impl PartialEq for Axis {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key && self.values == other.values
    }
}

impl FromStr for Axis {
    type Err = Error;

    /// Commas inside brackets, braces or quotes belong to their value.
    fn from_str(text: &str) -> Result<Self, Error> {
        let (key, list) = text.split_once('=').ok_or(Error::NotAnAxis)?;
        let keys = Vec::from_iter(key.split(PAIR).map(str::trim));
        if keys.contains(&"") || list.trim().is_empty() {
            return Err(Error::NotAnAxis);
        }
        let typed = split(list, ',');
        let mut values = range::expand(&typed)?;
        let ranges = (values != typed).then(|| typed.join(","));
        for value in values.iter_mut().filter(|_| keys.len() > 1) {
            let parts = split(value, PAIR);
            if parts.len() != keys.len() {
                let (value, keys) = (value.clone(), keys.len());
                return Err(Error::Unpaired { value, keys });
            }
            *value = parts.join("+");
        }
        check_distinct(values.iter())?;
        let key = keys.join("+");
        Ok(Self {
            key,
            values,
            ranges,
        })
    }
}

impl Display for Axis {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let list = self.ranges.clone();
        let list = list.unwrap_or_else(|| self.values.join(","));
        write!(f, "{}={list}", self.key)
    }
}

/// Splits at each `mark` outside brackets, braces and quotes, and trims the parts.
fn split(list: &str, mark: char) -> Vec<&str> {
    let (mut depth, mut quote) = (0, None);
    let separates = |c: char| {
        match (quote, c) {
            (Some(open), _) if c == open => quote = None,
            (None, '"' | '\'') => quote = Some(c),
            (None, '[' | '{') => depth += 1,
            (None, ']' | '}') => depth -= 1,
            _ => {}
        }
        c == mark && depth == 0 && quote.is_none()
    };
    list.split(separates).map(str::trim).collect()
}

pub(crate) fn check_distinct<'a>(mut names: impl Iterator<Item = &'a String>) -> Result<(), Error> {
    let mut seen = HashSet::new();
    let repeated = names.find(|&name| !seen.insert(name));
    repeated.map_or(Ok(()), |name| Err(Error::Repeated(name.clone())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_may_hold_commas_and_equals_signs() {
        let axis: Axis = r#"k = h1..h5, [h1,h2],{a="x,}",b=1},"#.parse().unwrap();
        assert_eq!(axis.key, "k");
        assert_eq!(axis.values, ["h1..h5", "[h1,h2]", r#"{a="x,}",b=1}"#, ""]);
        for bad in ["k", "k=", "=1,2", "k=1,2,1"] {
            assert!(bad.parse::<Axis>().is_err(), "{bad}");
        }
    }

    #[test]
    fn paired_keys_take_a_value_each() {
        let axis: Axis = r#"a + b=x + "1e+9",y+"#.parse().unwrap();
        assert_eq!(Vec::from_iter(axis.keys()), ["a", "b"]);
        let values = [0, 1].map(|turn| axis.values_at(turn));
        assert_eq!(values, [["x", r#""1e+9""#], ["y", ""]]);
        assert_eq!("a=1e+9".parse::<Axis>().unwrap().values_at(0), ["1e+9"]);
        for bad in ["a+b=x", "a+b=x+y+z", "a+=x+y", "a+b=x+y,x + y"] {
            assert!(bad.parse::<Axis>().is_err(), "{bad}");
        }
    }

    #[test]
    fn only_a_search_takes_a_range_without_braces() {
        assert_eq!("k=1..3".parse::<Axis>().unwrap().values, ["1..3"]);
        let searched = Axis::searched("k=1..3").unwrap();
        assert_eq!(searched.values, ["1", "2", "3"]);
        assert_eq!(searched.to_string(), "k={1..3}");
        for bad in ["k=h1..h40", "a+b=1+2,3+4", "seed=1..9"] {
            assert!(Axis::searched(bad).is_err(), "{bad}");
        }
    }
}
