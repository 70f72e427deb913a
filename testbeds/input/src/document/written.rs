//! The resolved scenario, collected as its keys are read.

use std::collections::BTreeSet;
use std::fmt::Write;

/// A table whose values are TOML already.
#[derive(Clone, Debug, Default)]
pub struct Written {
    values: Vec<(&'static str, String)>,
    sections: Vec<(&'static str, Self)>,
    lists: Vec<(&'static str, Self)>,
    /// The keys that the file has, each with whether its value is the default.
    given: Vec<(&'static str, bool)>,
}

/// Tables are equal if they mean the same, whichever defaults the file spelt out.
impl PartialEq for Written {
    fn eq(&self, other: &Self) -> bool {
        self.values == other.values && self.sections == other.sections && self.lists == other.lists
    }
}

impl Written {
    /// Sets `key` to a TOML literal.
    pub fn value(&mut self, key: &'static str, literal: String) {
        self.forget(key);
        self.values.push((key, literal));
    }

    /// Removes the value at `key`.
    pub fn forget(&mut self, key: &str) {
        self.values.retain(|(earlier, _)| *earlier != key);
    }

    /// Leaves out the values that `parent` has too.
    pub fn beyond(mut self, parent: &Self) -> Self {
        self.values.retain(|value| !parent.values.contains(value));
        self
    }

    /// Notes that the file has `key`.
    pub fn note_given(&mut self, key: &'static str, is_default: bool) {
        self.given.push((key, is_default));
    }

    /// The dotted names of the keys that the file has, with or without those at their default.
    pub fn given_keys(&self, with_defaults: bool) -> BTreeSet<String> {
        let own = self.given.iter().filter(|given| with_defaults || !given.1);
        let nested = self.sections.iter().chain(&self.lists);
        let nested = nested.flat_map(|(name, table)| {
            let keys = table.given_keys(with_defaults).into_iter();
            keys.map(move |key| format!("{name}.{key}"))
        });
        own.map(|given| given.0.to_owned()).chain(nested).collect()
    }

    /// Adds a `[key]`.
    pub fn section(&mut self, key: &'static str, table: Self) {
        self.sections.push((key, table));
    }

    /// Adds a `[[key]]`.
    pub fn entry(&mut self, key: &'static str, table: Self) {
        self.lists.push((key, table));
    }

    /// The table as a document.
    pub fn to_toml(&self) -> String {
        let mut toml = String::new();
        self.render("", &mut toml);
        toml
    }

    fn render(&self, prefix: &str, toml: &mut String) {
        for (key, literal) in &self.values {
            let _ = writeln!(toml, "{key} = {literal}");
        }
        for (open, close, tables) in [("[", "]", &self.sections), ("[[", "]]", &self.lists)] {
            for (key, table) in tables {
                let _ = writeln!(toml, "\n{open}{prefix}{key}{close}");
                table.render(&format!("{prefix}{key}."), toml);
            }
        }
    }
}

/// `text` as a TOML string.
pub fn quote(text: &str) -> String {
    toml::Value::from(text).to_string()
}
