//! Reads the keys of one table, and records each resolved value.

use super::{Choice, Entry, Form, Node, Value, Written, quote};
use crate::error::Place;
use crate::{Error, Invalid};

/// Says where a misplaced key belongs, as in "in \[switch\]".
pub type HomeOf = fn(&str) -> Option<&'static str>;

/// A table that is being read.
#[derive(Debug)]
pub struct Table {
    /// What messages call it, such as `[switch]`.
    title: String,
    place: Place,
    entries: Vec<Entry>,
    home_of: HomeOf,
    /// The values read so far, with the defaults that were taken.
    pub written: Written,
}

impl Table {
    /// Refuses a `node` that is no table. Messages call it by `title`.
    pub fn new(title: impl Into<String>, node: Node) -> Result<Self, Error> {
        let title = title.into();
        let Value::Table(entries) = node.value else {
            let remedy = format!("write {title} on a line of its own, and its keys below it");
            return Err(node.place.error(format!("{title} must be a table"), remedy));
        };
        Ok(Self {
            title,
            place: node.place,
            entries,
            home_of: |_| None,
            written: Written::default(),
        })
    }

    /// Lets this table, and those in it, say where a misplaced key belongs.
    pub fn with_homes(self, home_of: HomeOf) -> Self {
        Self { home_of, ..self }
    }

    /// The table at `key`, which is empty if the key is absent. A name stands for its `kind`.
    pub fn section(&self, key: &str, title: &str) -> Result<Self, Error> {
        let node = self.node(key).cloned();
        let mut node = node.unwrap_or_else(|| Node::empty(&self.place));
        node.expand_kind();
        Ok(Self::new(title, node)?.with_homes(self.home_of))
    }

    /// An empty table at the same place, which messages call `title`.
    pub fn sibling(&self, title: &str) -> Self {
        Self {
            title: title.into(),
            place: self.place.clone(),
            entries: Vec::new(),
            written: Written::default(),
            home_of: self.home_of,
        }
    }

    /// The tables of the list at `key`, of which there may be `limit`.
    pub fn list(&self, key: &str, title: &str, limit: usize) -> Result<Vec<Self>, Error> {
        let items = self.node(key).map_or(&[][..], Node::items);
        if let Some(extra) = items.get(limit) {
            let cause = format!("there are {} {title} entries", items.len());
            return Err(extra.place.error(cause, format!("use at most {limit}")));
        }
        items
            .iter()
            .map(|item| Ok(Self::new(title, item.clone())?.with_homes(self.home_of)))
            .collect()
    }

    /// Takes from `parent` those of `keys` that this table lacks.
    pub fn inherit(&mut self, parent: &Self, keys: &[&str]) {
        for entry in &parent.entries {
            if keys.contains(&&*entry.key) && !self.has(&entry.key) {
                self.entries.insert(0, entry.clone());
            }
        }
    }

    /// Refuses any key that is not in one of `groups`.
    pub fn allow(&self, groups: &[&[&str]]) -> Result<(), Error> {
        let known = groups.concat();
        let Some(entry) = self
            .entries
            .iter()
            .find(|entry| !known.contains(&&*entry.key))
        else {
            return Ok(());
        };
        let mut invalid = Invalid::unknown(&format!("a key of {}", self.title), &entry.key, known);
        if let Some(home) = (self.home_of)(&entry.key) {
            invalid = invalid.with_remedy(format!("it belongs {home}"));
        }
        Err(invalid.at(&entry.key_place))
    }

    /// Reads `kind`, which decides the keys that are allowed besides the `common` ones.
    pub fn kind<T: Copy>(
        &mut self,
        kinds: &Choice<'_, (&[&str], T)>,
        common: &[&str],
    ) -> Result<(&'static str, T), Error> {
        let Some(node) = self.node("kind") else {
            let mut any: Vec<&[&str]> = vec![&["kind"], common];
            any.extend(kinds.1.iter().map(|(_, (keys, _))| keys));
            self.allow(&any)?;
            return Err(self.missing("kind", &kinds.list()));
        };
        let text = flatten(node, false).ok_or_else(|| misshapen("kind", node, &kinds.list()))?;
        let (name, (keys, kind)) = kinds.find(&text).map_err(|bad| bad.at(&node.place))?;
        self.title = format!("{} of kind {name}", self.title);
        self.allow(&[&["kind"], keys, common])?;
        self.written.value("kind", quote(name));
        Ok((name, kind))
    }

    /// The value at `key`. A blank counts as absent.
    pub fn node(&self, key: &str) -> Option<&Node> {
        let entry = self.entries.iter().find(|entry| entry.key == key)?;
        Some(&entry.node).filter(|node| node.as_scalar() != Some(""))
    }

    /// The keys, in the order of the file.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().map(|entry| &*entry.key)
    }

    /// Whether `key` has a value.
    pub fn has(&self, key: &str) -> bool {
        self.node(key).is_some()
    }

    /// The place of the value at `key`, or else of the table.
    pub fn place(&self, key: &str) -> &Place {
        self.node(key).map_or(&self.place, |node| &node.place)
    }

    /// The place of the table itself.
    pub fn heading(&self) -> &Place {
        &self.place
    }

    /// Reads a key without writing it down.
    pub fn peek<F: Form>(&self, key: &str, form: &F) -> Result<Option<F::Value>, Error> {
        let read = |node| {
            let text = flatten(node, F::LIST);
            let text = text.ok_or_else(|| misshapen(key, node, &form.expected()))?;
            form.parse(text.trim()).map_err(|bad| bad.at(&node.place))
        };
        self.node(key).map(read).transpose()
    }

    /// Reads a key that may be absent.
    pub fn optional<F: Form>(
        &mut self,
        key: &'static str,
        form: &F,
    ) -> Result<Option<F::Value>, Error> {
        let value = self.peek(key, form)?;
        if let Some(value) = &value {
            self.written.note_given(key, false);
            self.written.value(key, form.write(value));
        }
        Ok(value)
    }

    /// Reads a key that has a default.
    pub fn or<F: Form>(
        &mut self,
        key: &'static str,
        form: &F,
        default: F::Value,
    ) -> Result<F::Value, Error> {
        let given = self.peek(key, form)?;
        if let Some(given) = &given {
            let is_default = form.write(given) == form.write(&default);
            self.written.note_given(key, is_default);
        }
        let value = given.unwrap_or(default);
        self.written.value(key, form.write(&value));
        Ok(value)
    }

    /// Reads a key that must be there.
    pub fn required<F: Form>(&mut self, key: &'static str, form: &F) -> Result<F::Value, Error> {
        let value = self.optional(key, form)?;
        value.ok_or_else(|| self.missing(key, &form.expected()))
    }

    fn missing(&self, key: &str, expected: &str) -> Error {
        let cause = format!("{} needs `{key}`", self.title);
        self.place.error(cause, format!("set it to {expected}"))
    }
}

fn flatten(node: &Node, list: bool) -> Option<String> {
    let items = if list {
        node.items()
    } else {
        std::slice::from_ref(node)
    };
    let texts: Option<Vec<&str>> = items.iter().map(Node::as_scalar).collect();
    Some(texts?.join(","))
}

fn misshapen(key: &str, node: &Node, expected: &str) -> Error {
    let shape = if matches!(node.value, Value::List(_)) {
        "list"
    } else {
        "table"
    };
    let cause = format!("`{key}` cannot be such a {shape}");
    node.place.error(cause, format!("set it to {expected}"))
}
