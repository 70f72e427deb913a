//! A TOML document that remembers where each part came from: the file, or a `--set` flag.

mod form;
mod overrides;
mod table;
mod written;

use std::sync::Arc;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

pub use form::{AnyDepth, Boolean, Choice, Form, OrNone, Quantity, Text};
pub use table::{HomeOf, Table};
pub use written::{Written, quote};

use crate::Error;
use crate::error::Place;
use crate::source::Source;

/// A value, and where it was written.
#[derive(Clone, Debug)]
pub struct Node {
    /// The value.
    pub value: Value,
    /// Where it was written.
    pub place: Place,
}

/// A TOML value.
#[derive(Clone, Debug)]
pub enum Value {
    /// Numbers and booleans are kept as text too, so that quotes never matter.
    Scalar(String),
    /// An array.
    List(Vec<Node>),
    /// A table, in the order of the file.
    Table(Vec<Entry>),
}

/// A key of a table, and its value.
#[derive(Clone, Debug)]
pub struct Entry {
    key: String,
    key_place: Place,
    node: Node,
}

impl Node {
    /// Parses a whole document.
    pub fn parse(source: &Arc<Source>) -> Result<Self, Error> {
        let root = DeTable::parse(source.text()).map_err(|error| syntax_error(source, &error))?;
        Ok(Self {
            value: Value::Table(entries(root.get_ref(), source)),
            place: source.whole(),
        })
    }

    /// The items of a list; anything else is a list of one.
    pub fn items(&self) -> &[Self] {
        match &self.value {
            Value::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    /// The text of anything but a list or a table.
    pub fn as_scalar(&self) -> Option<&str> {
        match &self.value {
            Value::Scalar(text) => Some(text),
            _ => None,
        }
    }

    /// Spells out a shorthand: `"dctcp"` stands for `{ kind = "dctcp" }`.
    pub fn expand_kind(&mut self) {
        if self.as_scalar().is_some() {
            self.value = Value::Table(vec![Entry {
                key: "kind".into(),
                key_place: self.place.clone(),
                node: self.clone(),
            }]);
        }
    }

    fn convert(value: &Spanned<DeValue<'_>>, source: &Arc<Source>) -> Self {
        let place = source.place(value.span());
        let value = match value.get_ref() {
            DeValue::String(text) => Value::Scalar(text.to_string()),
            DeValue::Integer(whole) => {
                let decimal = i128::from_str_radix(whole.as_str(), whole.radix());
                Value::Scalar(decimal.map_or_else(|_| whole.to_string(), |n| n.to_string()))
            }
            DeValue::Float(float) => Value::Scalar(float.as_str().into()),
            DeValue::Boolean(flag) => Value::Scalar(flag.to_string()),
            DeValue::Datetime(date) => Value::Scalar(date.to_string()),
            DeValue::Array(items) => Value::List(
                items
                    .iter()
                    .map(|item| Self::convert(item, source))
                    .collect(),
            ),
            DeValue::Table(table) => Value::Table(entries(table, source)),
        };
        Self { value, place }
    }
}

/// The entries of a table, in the order of the file.
fn entries(table: &DeTable<'_>, source: &Arc<Source>) -> Vec<Entry> {
    let mut pairs: Vec<_> = table.iter().collect();
    pairs.sort_by_key(|(key, _)| key.span().start);
    let entries = pairs.into_iter().map(|(key, value)| Entry {
        key: key.get_ref().to_string(),
        key_place: source.place(key.span()),
        node: Node::convert(value, source),
    });
    entries.collect()
}

/// Names the usual slips, which the parser describes only in terms of its grammar.
fn syntax_error(source: &Arc<Source>, error: &toml::de::Error) -> Error {
    let text = source.text();
    let span = error.span().unwrap_or_default();
    let before = &text[..text.floor_char_boundary(span.start)];
    let line = text[before.rfind('\n').map_or(0, |at| at + 1)..]
        .lines()
        .next();
    let code = line.unwrap_or("").split('#').next().unwrap_or("");
    let at = |position: usize| {
        let width = code[position..].chars().next().map_or(0, char::len_utf8);
        source.place_of(&code[position..position + width])
    };
    if let Some(position) = code.find(['“', '”', '„', '‘', '’', '«', '»']) {
        let cause = "this is a curly quote, as word processors and slides write them";
        return at(position).error(cause, "retype it as a straight quote: \"");
    }
    if let Some(position) = code.find(|c: char| c.is_whitespace() && !c.is_ascii()) {
        let cause = "this is a special space, as web pages write them";
        return at(position).error(cause, "retype it as a plain space");
    }
    let place = source.place(span);
    let message = error.message();
    let remedy = match code
        .split_once('=')
        .map(|(key, value)| (key.trim(), value.trim()))
    {
        _ if message.contains("duplicate") => {
            "give each key and [table] once; entries of a list take two brackets, as in [[traffic]]"
                .into()
        }
        Some((_, value)) if value.contains('\\') => "write paths with / between folders".into(),
        Some((key, value)) if !value.is_empty() && !value.contains(['"', '\'', '[', '{']) => {
            let cause = format!("`{value}` is not a plain number, so it needs quotes");
            return place.error(cause, format!("write {key} = \"{value}\""));
        }
        _ => String::from("the file must be TOML: [tables], and lines such as key = \"value\""),
    };
    place.error(message, remedy)
}
