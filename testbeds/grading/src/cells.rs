//! The cells of a sweep that an expectation is about.

use weir_input::document::{Node, Table, Value};
use weir_input::error::Place;
use weir_input::{Error, Invalid};

/// Values of some of a sweep's keys.
#[derive(Clone, Debug, Default)]
pub(crate) struct Settings(Vec<Setting>);

#[derive(Clone, Debug)]
struct Setting {
    key: Key,
    value: String,
    place: Place,
}

#[derive(Clone, Debug)]
enum Key {
    Named(String),
    /// A handout gives the values alone, in the order of the keys.
    At(usize),
}

impl Setting {
    fn position(&self, keys: &[String]) -> Option<usize> {
        match &self.key {
            Key::Named(name) => keys.iter().position(|key| key == name),
            Key::At(position) => Some(*position).filter(|&position| position < keys.len()),
        }
    }
}

impl Settings {
    /// Reads the table at `key`, such as `{ transport.kind = "dctcp" }`.
    pub(crate) fn read(table: &Table, key: &str) -> Result<Self, Error> {
        let mut settings = Self::default();
        if let Some(node) = table.node(key) {
            settings.add("", node)?;
        }
        Ok(settings)
    }

    fn add(&mut self, key: &str, node: &Node) -> Result<(), Error> {
        match &node.value {
            Value::Scalar(value) if !key.is_empty() => self.0.push(Setting {
                key: Key::Named(key[1..].to_owned()),
                value: value.trim().to_owned(),
                place: node.place.clone(),
            }),
            Value::Table(_) => {
                let table = Table::new(key, node.clone())?;
                // A blank stands for a key that the cell removes.
                let blank = Node {
                    value: Value::Scalar(String::new()),
                    place: node.place.clone(),
                };
                for inner in table.keys() {
                    self.add(
                        &format!("{key}.{inner}"),
                        table.node(inner).unwrap_or(&blank),
                    )?;
                }
            }
            _ => {
                let remedy = r#"write, for example, { transport.kind = "dctcp" }"#;
                return Err(node.place.error("this does not name a cell", remedy));
            }
        }
        Ok(())
    }

    /// Reads values in the order of the keys, such as `reno, 20pkt`.
    pub(crate) fn in_order(values: &str, place: &Place) -> Self {
        let setting = |(position, value): (usize, &str)| Setting {
            key: Key::At(position),
            value: value.trim().to_owned(),
            place: place.clone(),
        };
        Self(
            values
                .split_terminator(',')
                .enumerate()
                .map(setting)
                .collect(),
        )
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Refuses a key or a value that none of `cells` has.
    pub(crate) fn check(&self, keys: &[String], cells: &[Vec<String>]) -> Result<(), Error> {
        for setting in &self.0 {
            let refusal = match (setting.position(keys), &setting.key) {
                (Some(at), _) if cells.iter().any(|cell| cell[at] == setting.value) => continue,
                (Some(at), _) => {
                    let mut values = Vec::from_iter(cells.iter().map(|cell| &*cell[at]));
                    values.sort_unstable();
                    values.dedup();
                    let what = format!("a value that the part gives {}", keys[at]);
                    Invalid::unknown(&what, &setting.value, values)
                }
                (None, Key::Named(name)) if !keys.is_empty() => {
                    let keys = keys.iter().map(String::as_str);
                    Invalid::unknown("a key that the part varies", name, keys)
                }
                (None, _) => Invalid::new(
                    format!("no key is varied that could be `{}`", setting.value),
                    "add one to the part's `vary`, or leave this out",
                ),
            };
            return Err(refusal.at(&setting.place));
        }
        Ok(())
    }

    /// `cell`, with these values in place of its own.
    pub(crate) fn applied_to(&self, keys: &[String], cell: &[String]) -> Vec<String> {
        let mut cell = cell.to_vec();
        for setting in &self.0 {
            if let Some(position) = setting.position(keys) {
                cell[position].clone_from(&setting.value);
            }
        }
        cell
    }

    pub(crate) fn matches(&self, keys: &[String], cell: &[String]) -> bool {
        self.applied_to(keys, cell) == cell
    }

    /// The values, as in `reno, 20pkt`.
    pub(crate) fn label(&self) -> String {
        let values = self.0.iter().map(|setting| &setting.value);
        Vec::from_iter(values.map(|value| weir_results::internal::shown(value))).join(", ")
    }
}
