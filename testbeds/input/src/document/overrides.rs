//! `--set KEY=VALUE`.

use std::sync::Arc;

use toml::de::DeValue;

use super::{Entry, Node, Value};
use crate::Error;
use crate::error::Place;
use crate::source::Source;

const FLAG: &str = "--set ";

/// More than any key of a scenario has.
const MAX_PARTS: usize = 8;

impl Node {
    /// Sets the value at a dotted key. An empty value removes the key.
    pub fn apply(&mut self, assignment: &str) -> Result<(), Error> {
        let source = Source::new("command line", format!("{FLAG}{assignment}"));
        let assignment = &source.text()[FLAG.len()..];
        let malformed = || {
            let cause = format!("`{assignment}` is not KEY=VALUE");
            let remedy = "write, for example, --set transport.kind=dctcp";
            source.place_of(assignment).error(cause, remedy)
        };
        let (key, value) = assignment.split_once('=').ok_or_else(malformed)?;
        // `traffic[0].load` is `traffic.0.load`.
        let parts = key
            .split(['.', '['])
            .map(|part| part.trim().trim_end_matches(']'));
        let path: Vec<&str> = parts.collect();
        if path.len() > MAX_PARTS || path.contains(&"") {
            return Err(malformed());
        }
        self.set(&path, typed_value(value.trim(), &source)?, &source)
    }

    fn set(&mut self, path: &[&str], new: Option<Self>, source: &Arc<Source>) -> Result<(), Error> {
        let (key, rest) = (path[0], &path[1..]);
        let place = source.place_of(key);
        let position = key.parse::<usize>().ok();
        if position.is_none() {
            self.expand_kind();
        } else if !matches!(self.value, Value::List(_)) {
            let empty = matches!(&self.value, Value::Table(entries) if entries.is_empty());
            self.value = Value::List(if empty {
                Vec::new()
            } else {
                vec![self.clone()]
            });
        }
        let child = match (&mut self.value, position) {
            (Value::Table(entries), _) => {
                let found = entries.iter().position(|entry| entry.key == key);
                let position = found.unwrap_or(entries.len());
                if found.is_none() {
                    entries.push(Entry {
                        key: key.into(),
                        node: Self::empty(&place),
                        key_place: place,
                    });
                }
                if rest.is_empty() && new.is_none() && found.is_some() {
                    entries.remove(position);
                    return Ok(());
                }
                &mut entries[position].node
            }
            (Value::List(items), Some(position)) if position <= items.len() => {
                if position == items.len() {
                    items.push(Self::empty(&place));
                }
                if rest.is_empty() && new.is_none() {
                    items.remove(position);
                    return Ok(());
                }
                &mut items[position]
            }
            _ => return Err(self.no_such_item(key, &place)),
        };
        match (rest, new) {
            // Removing an absent key leaves a blank entry, so that a misspelt key is still
            // reported.
            ([], None) => child.value = Value::Scalar(String::new()),
            // Naming a transport changes its kind, and keeps its parameters.
            ([], Some(mut new)) if key == "transport" && new.as_scalar().is_some() => {
                new.expand_kind();
                if let (Value::Table(old), Value::Table(kind)) = (&child.value, &mut new.value) {
                    kind.extend(old.iter().filter(|entry| entry.key != "kind").cloned());
                }
                *child = new;
            }
            ([], Some(new)) => *child = new,
            (_, new) => child.set(rest, new, source)?,
        }
        Ok(())
    }

    fn no_such_item(&self, key: &str, place: &Place) -> Error {
        place.error(
            format!(
                "`{key}` is not a position in this list of {}",
                self.items().len()
            ),
            "count its entries from 0, as in traffic.0.load",
        )
    }

    pub(super) fn empty(place: &Place) -> Self {
        Self {
            value: Value::Table(Vec::new()),
            place: place.clone(),
        }
    }
}

/// Parses the value of a `--set`: as TOML if it starts as only TOML would, and otherwise as plain
/// text.
fn typed_value(text: &str, source: &Arc<Source>) -> Result<Option<Node>, Error> {
    let scalar = |text: &str| Node {
        value: Value::Scalar(text.into()),
        place: source.place_of(text),
    };
    if !text.starts_with(['"', '\'', '[', '{']) {
        return Ok((!text.is_empty()).then(|| scalar(text)));
    }
    let place = source.place_of(text);
    if let Ok(value) = DeValue::parse(text) {
        let mut node = Node::convert(&value, source);
        node.relocate(&place);
        return Ok(Some(node));
    }
    let list = text
        .strip_prefix('[')
        .and_then(|rest| rest.strip_suffix(']'));
    let items = list.ok_or_else(|| {
        let remedy = "set one key at a time, as in --set traffic.0.deadline.mean=20ms";
        place.error(format!("`{text}` is not a TOML value"), remedy)
    })?;
    let value = Value::List(items.split(',').map(str::trim).map(scalar).collect());
    Ok(Some(Node { value, place }))
}

impl Node {
    fn relocate(&mut self, place: &Place) {
        self.place = place.clone();
        match &mut self.value {
            Value::Scalar(_) => {}
            Value::List(items) => items.iter_mut().for_each(|item| item.relocate(place)),
            Value::Table(entries) => {
                for entry in entries {
                    entry.key_place = place.clone();
                    entry.node.relocate(place);
                }
            }
        }
    }
}
