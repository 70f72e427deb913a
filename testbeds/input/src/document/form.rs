//! The forms that a value can take: how each is read, and how it is written back exactly.

use std::ops::RangeInclusive;

use weir_switch::Depth;
use weir_wire::{Bytes, Rate, Span};

use super::quote;
use crate::number::Notation;
use crate::{Invalid, quantity};

/// A kind of value that a key can have.
pub trait Form {
    /// What it is read as.
    type Value;

    /// Whether a list is accepted; it is read as its items with commas between them.
    const LIST: bool = false;

    /// Reads a value from its text.
    fn parse(&self, text: &str) -> Result<Self::Value, Invalid>;

    /// The value as TOML that reads back the same.
    fn write(&self, value: &Self::Value) -> String;

    /// What a message says that the key takes.
    fn expected(&self) -> String;
}

/// An ordered amount. A range of them is a [`Form`].
pub trait Quantity: Copy + PartialOrd {
    /// Whether TOML needs it in quotes.
    const QUOTED: bool;
    /// Reads an amount from its text.
    fn parse(text: &str) -> Result<Self, Invalid>;
    /// Text that reads back as the same amount.
    fn exact(self) -> String;
}

impl<T: Quantity> Form for RangeInclusive<T> {
    type Value = T;

    fn parse(&self, text: &str) -> Result<T, Invalid> {
        let value = T::parse(text)?;
        let cause = || format!("`{text}` is out of range");
        let outside = || Invalid::new(cause(), format!("use {}", self.expected()));
        self.contains(&value).then_some(value).ok_or_else(outside)
    }

    fn write(&self, value: &T) -> String {
        let text = value.exact();
        if T::QUOTED { quote(&text) } else { text }
    }

    fn expected(&self) -> String {
        format!(
            "a value from {} to {}",
            self.start().exact(),
            self.end().exact()
        )
    }
}

impl Quantity for u64 {
    const QUOTED: bool = false;
    fn parse(text: &str) -> Result<Self, Invalid> {
        quantity::whole(text, Notation::Typed)
    }
    fn exact(self) -> String {
        self.to_string()
    }
}

impl Quantity for f64 {
    const QUOTED: bool = false;
    fn parse(text: &str) -> Result<Self, Invalid> {
        quantity::ratio(text)
    }
    fn exact(self) -> String {
        format!("{self:?}")
    }
}

impl Quantity for Span {
    const QUOTED: bool = true;
    fn parse(text: &str) -> Result<Self, Invalid> {
        quantity::span(text)
    }
    fn exact(self) -> String {
        in_whole_units(self.as_picos(), &["ps", "ns", "us", "ms", "s"])
    }
}

impl Quantity for Rate {
    const QUOTED: bool = true;
    fn parse(text: &str) -> Result<Self, Invalid> {
        quantity::rate(text)
    }
    fn exact(self) -> String {
        in_whole_units(self.as_bps(), &["bps", "Kbps", "Mbps", "Gbps"])
    }
}

impl Quantity for Bytes {
    const QUOTED: bool = true;
    fn parse(text: &str) -> Result<Self, Invalid> {
        quantity::bytes(text)
    }
    fn exact(self) -> String {
        in_whole_units(self.0, &["B", "KB", "MB", "GB", "TB"])
    }
}

/// `amount` in the largest of `units`, each a thousand of the one before, that divides it.
fn in_whole_units(mut amount: u64, units: &[&str]) -> String {
    let mut unit = 0;
    while amount.is_multiple_of(1000) && unit + 1 < units.len() {
        amount /= 1000;
        unit += 1;
    }
    format!("{amount}{}", units[unit])
}

/// The depth of a queue, in packets or bytes.
pub struct AnyDepth;

impl Form for AnyDepth {
    type Value = Depth;

    fn parse(&self, text: &str) -> Result<Depth, Invalid> {
        quantity::depth(text)
    }

    fn write(&self, depth: &Depth) -> String {
        match depth {
            Depth::Packets(_) => quote(&depth.to_string()),
            Depth::Bytes(bytes) => quote(&bytes.exact()),
        }
    }

    fn expected(&self) -> String {
        "packets or bytes, such as \"100pkt\" or \"150KB\"".into()
    }
}

/// Any text; the field says what it stands for.
pub struct Text(pub &'static str);

impl Form for Text {
    type Value = String;

    fn parse(&self, text: &str) -> Result<String, Invalid> {
        Ok(text.into())
    }

    fn write(&self, text: &String) -> String {
        quote(text)
    }

    fn expected(&self) -> String {
        self.0.into()
    }
}

/// One of some names, whatever its case and with or without `-` and `_`. The first field says
/// what they name, as in "a queue".
pub struct Choice<'a, T>(pub &'static str, pub &'a [(&'static str, T)]);

impl<T: Copy> Choice<'_, T> {
    /// The names, in order.
    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.1.iter().map(|choice| choice.0)
    }

    /// The choice that `text` names.
    pub fn find(&self, text: &str) -> Result<(&'static str, T), Invalid> {
        let plain = |name: &str| name.replace(['-', '_', ' '], "").to_lowercase();
        let found = self.1.iter().find(|(name, _)| plain(name) == plain(text));
        found
            .copied()
            .ok_or_else(|| Invalid::unknown(self.0, text, self.names()))
    }

    /// The name of `value`.
    pub fn name_of(&self, value: &T) -> &'static str
    where
        T: PartialEq,
    {
        let found = self.1.iter().find(|choice| choice.1 == *value);
        found.map_or("", |choice| choice.0)
    }

    /// Such as "one of a, b".
    pub fn list(&self) -> String {
        format!("one of {}", self.names().collect::<Vec<_>>().join(", "))
    }
}

impl<T: Copy + PartialEq> Form for Choice<'_, T> {
    type Value = T;

    fn parse(&self, text: &str) -> Result<T, Invalid> {
        self.find(text).map(|(_, value)| value)
    }

    fn write(&self, value: &T) -> String {
        quote(self.name_of(value))
    }

    fn expected(&self) -> String {
        self.list()
    }
}

/// True or false, in any of the usual spellings.
pub struct Boolean;

impl Form for Boolean {
    type Value = bool;

    fn parse(&self, text: &str) -> Result<bool, Invalid> {
        match text.to_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Ok(true),
            "false" | "no" | "off" | "0" => Ok(false),
            _ => Err(Invalid::unknown("true or false", text, ["true", "false"])),
        }
    }

    fn write(&self, flag: &bool) -> String {
        flag.to_string()
    }

    fn expected(&self) -> String {
        "true or false".into()
    }
}

/// Another form, or `"none"`.
pub struct OrNone<F>(pub F);

impl<F: Form> Form for OrNone<F> {
    type Value = Option<F::Value>;

    fn parse(&self, text: &str) -> Result<Self::Value, Invalid> {
        match text.to_lowercase().as_str() {
            "none" | "off" | "never" | "false" => Ok(None),
            _ => self.0.parse(text).map(Some),
        }
    }

    fn write(&self, value: &Self::Value) -> String {
        value
            .as_ref()
            .map_or(quote("none"), |value| self.0.write(value))
    }

    fn expected(&self) -> String {
        format!("{}, or \"none\"", self.0.expected())
    }
}
