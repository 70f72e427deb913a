//! The lists that `[measure]` takes.

use std::ops::RangeInclusive;

use weir_topology::Endpoint;

use crate::document::{Form, Node, Table, quote};
use crate::names::{Ports, split_range};
use crate::number::Notation;
use crate::{Error, Invalid, Percentile, limits, quantity};

/// Reads a list of at most `most` values, and sorts it. `--set` gives one as text with commas.
pub(super) fn ascending<F: Form<Value: Ord + Copy>>(
    table: &mut Table,
    (key, most): (&'static str, usize),
    form: &F,
    default: &[F::Value],
) -> Result<Vec<F::Value>, Error> {
    let mut values = Vec::new();
    for item in table.node(key).map_or(&[][..], Node::items) {
        let text = item.as_scalar().ok_or_else(|| {
            let remedy = format!("give each as {}", form.expected());
            item.place.error(format!("`{key}` is a plain list"), remedy)
        })?;
        let parts = text.split(',').map(str::trim).filter(|p| !p.is_empty());
        let parts: Result<Vec<_>, _> = parts.map(|part| form.parse(part)).collect();
        let parts = parts.map_err(|bad| bad.at(&item.place))?;
        if !parts.is_sorted() || groups_thousands(text) {
            return Err(item.place.error(
                format!("`{text}` could be a list, or one number with a comma"),
                "write a list in brackets, and numbers without commas",
            ));
        }
        values.extend(parts);
    }
    if values.is_empty() {
        values.extend(default);
    }
    values.sort_unstable();
    values.dedup();
    if values.len() > most {
        let cause = format!("`{key}` has {} values", values.len());
        return Err(table
            .place(key)
            .error(cause, format!("give at most {most}")));
    }
    let written = Vec::from_iter(values.iter().map(|value| form.write(value)));
    (table.written).value(key, format!("[{}]", written.join(", ")));
    Ok(values)
}

/// Whether `text` has a comma as in `1,500B`.
fn groups_thousands(text: &str) -> bool {
    let digits = |part: &str| part.bytes().take_while(u8::is_ascii_digit).count();
    let parts: Vec<&str> = text.split(',').collect();
    let is_group = |[before, after]: &[&str; 2]| {
        digits(before) == before.len() && digits(after) == 3 && *after != "100"
    };
    parts.array_windows().any(is_group)
}

pub(super) struct AnyPercentile;

impl Form for AnyPercentile {
    type Value = Percentile;

    fn parse(&self, text: &str) -> Result<Percentile, Invalid> {
        text.parse()
    }

    fn write(&self, percentile: &Percentile) -> String {
        f64::from(*percentile).to_string()
    }

    fn expected(&self) -> String {
        "a percentile, such as 99.9".into()
    }
}

/// Ids of flows and inclusive ranges of them, `all` or `none`.
pub(super) struct FlowIds;

impl FlowIds {
    const ALL: RangeInclusive<usize> = 0..=limits::FLOWS;
}

impl Form for FlowIds {
    type Value = Vec<RangeInclusive<usize>>;
    const LIST: bool = true;

    fn parse(&self, text: &str) -> Result<Self::Value, Invalid> {
        match text.to_lowercase().as_str() {
            "all" => return Ok(vec![Self::ALL]),
            "none" => return Ok(Vec::new()),
            _ => {}
        }
        let mut ranges = Vec::new();
        for item in text.split(',').map(str::trim).filter(|i| !i.is_empty()) {
            let id = |text| {
                let id = quantity::whole(text, Notation::Typed).ok()?;
                Some(id.min(limits::FLOWS as u64) as usize)
            };
            let (first, last) = split_range(item).unwrap_or((item, item));
            let ends = id(first).zip(id(last)).filter(|ends| ends.0 <= ends.1);
            ranges.push(ends.ok_or_else(|| {
                let cause = format!("`{item}` is not a flow's id, or a range of them");
                Invalid::new(cause, format!("give {}", self.expected()))
            })?);
        }
        ranges.sort_unstable();
        let mut joined: Self::Value = Vec::new();
        for (first, last) in ranges {
            match joined.last_mut() {
                Some(ids) if first <= ids.end() + 1 => *ids = *ids.start()..=last.max(*ids.end()),
                _ => joined.push(first..=last),
            }
        }
        Ok(joined)
    }

    fn write(&self, ranges: &Self::Value) -> String {
        let range = |ids: &RangeInclusive<usize>| quote(&format!("{}..{}", ids.start(), ids.end()));
        match &ranges[..] {
            [] => quote("none"),
            [only] if *only == Self::ALL => quote("all"),
            _ => format!("[{}]", Vec::from_iter(ranges.iter().map(range)).join(", ")),
        }
    }

    fn expected(&self) -> String {
        "ids from flows.csv, as in [7, \"100..120\"], or \"all\" or \"none\"".into()
    }
}

/// Some ports, `none`, or `all`, which reads as no list.
pub(super) struct PortsOrAll<'a>(pub(super) Ports<'a>);

impl Form for PortsOrAll<'_> {
    type Value = Option<Vec<Endpoint>>;
    const LIST: bool = true;

    fn parse(&self, text: &str) -> Result<Self::Value, Invalid> {
        let mut ports = match text.to_lowercase().as_str() {
            "all" => return Ok(None),
            "none" => Vec::new(),
            _ => self.0.parse(text)?,
        };
        ports.sort_unstable();
        Ok(Some(ports))
    }

    fn write(&self, ports: &Self::Value) -> String {
        ports.as_ref().map_or(quote("all"), |p| self.0.write(p))
    }

    fn expected(&self) -> String {
        format!("{}, or \"all\" or \"none\"", self.0.expected())
    }
}
