//! Weir's own format: `src,dst,bytes,start_ns`, and optionally `deadline_ns` and `coflow`.

use std::cmp::Reverse;
use std::sync::Arc;

use csv::{ReaderBuilder, StringRecord};
use weir_topology::Topology;
use weir_wire::{Bytes, Span};

use super::{Sink, sized_flow, time};
use crate::error::nearest;
use crate::number::{Notation, split_unit};
use crate::source::{Source, is_comment};
use crate::{Error, Invalid, PlannedFlow, names, quantity};

/// The lines within which the header must be.
pub(super) const MAX_TITLES: usize = 100;

const DELIMITERS: [u8; 5] = *b",;\t| ";
const HEADER_HINT: &str = "start the file with the header src,dst,bytes,start_ns";

/// The columns, of which the first four are required, and what else each may be called.
const COLUMNS: [(&str, &[&str]); 6] = [
    ("src", &["src", "source", "from"]),
    ("dst", &["dst", "dest", "destination", "to"]),
    ("bytes", &["bytes", "size", "sizebytes"]),
    ("start_ns", &["start", "starttime"]),
    ("deadline_ns", &["deadline"]),
    ("coflow", &["coflow"]),
];
const SRC: usize = 0;
const DST: usize = 1;
const BYTES: usize = 2;
const START: usize = 3;
const DEADLINE: usize = 4;
const COFLOW: usize = 5;

#[derive(Clone, Copy)]
struct Column {
    position: usize,
    /// For a time, the picoseconds in the unit that the header names.
    unit: Option<u64>,
}

struct Layout {
    delimiter: u8,
    header: StringRecord,
    columns: [Option<Column>; COLUMNS.len()],
}

/// What is wrong with a row, and in which cell.
struct Fault<'a>(Invalid, &'a str);

/// With `is_vouched_for`, the scenario named the format, so a deadline in an unknown unit is
/// ignored and not refused.
pub(super) fn read(
    source: &Arc<Source>,
    is_vouched_for: bool,
    sink: &mut Sink<'_>,
) -> Result<(), Error> {
    let (header, layout) = find_header(source)?;
    layout
        .check(is_vouched_for, &mut sink.plan.warnings)
        .map_err(|bad| bad.at(&source.place_of(header)))?;
    let body = &source.text()[source.offset_of(header) + header.len()..];
    let mut reader = reader(body, layout.delimiter);
    let mut record = StringRecord::new();
    loop {
        let start = reader.position().byte() as usize;
        // The text is valid, and rows may have any length: nothing can fail.
        if !reader.read_record(&mut record).unwrap_or(false) {
            return Ok(());
        }
        let row = body[start..reader.position().byte() as usize].trim_matches('\n');
        let located = |Fault(invalid, cell)| {
            let found = row
                .find(cell)
                .filter(|_| !cell.is_empty() && row.matches(cell).count() == 1);
            invalid.at(&source.place_of(found.map_or(row, |at| &row[at..at + cell.len()])))
        };
        if layout.delimiter == b' ' {
            record = without_blanks(&record);
        }
        let blank = record.iter().all(|cell| cell.trim().is_empty());
        if blank || is_comment(row.trim_start()) || record == layout.header {
            continue;
        }
        if row.contains('\n') && row.matches('"').count() % 2 == 1 {
            let unclosed =
                Invalid::new("a quote in this row is never closed", "close or remove it");
            return Err(located(Fault(unclosed, "")));
        }
        let flow = layout.flow(&record, &sink.plan.topology).map_err(located)?;
        sink.push(flow)
            .map_err(|invalid| located(Fault(invalid, "")))?;
    }
}

fn reader(text: &str, delimiter: u8) -> csv::Reader<&[u8]> {
    let mut builder = ReaderBuilder::new();
    builder
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true);
    builder.from_reader(text.as_bytes())
}

fn without_blanks(record: &StringRecord) -> StringRecord {
    record.iter().filter(|cell| !cell.is_empty()).collect()
}

/// The first line, and the delimiter, that name the most columns.
fn find_header(source: &Arc<Source>) -> Result<(&str, Layout), Error> {
    let lines = source.text().lines().filter(|line| !line.trim().is_empty());
    let candidates = lines
        .take(MAX_TITLES)
        .flat_map(|line| DELIMITERS.map(|delimiter| (line, Layout::new(line, delimiter))));
    let named = |layout: &Layout| layout.columns.iter().flatten().count();
    let best = candidates.min_by_key(|(line, layout)| (Reverse(named(layout)), is_comment(line)));
    best.filter(|(_, layout)| named(layout) >= 2)
        .ok_or_else(|| {
            let place = source
                .lines()
                .next()
                .map_or(source.whole(), |line| source.place_of(line));
            place.error(
                "this file has no header that names its columns",
                HEADER_HINT,
            )
        })
}

/// Which column a heading such as `Start (ns)` names, and its unit of time.
fn classify(heading: &str) -> Option<(usize, Option<u64>)> {
    let plain = heading
        .to_lowercase()
        .replace(|c: char| !c.is_alphanumeric(), "");
    COLUMNS.iter().enumerate().find_map(|(column, (_, names))| {
        let mut suffixes = names.iter().filter_map(|name| plain.strip_prefix(name));
        suffixes.find_map(|suffix| match (suffix, column) {
            ("", _) => Some((column, None)),
            (unit, START | DEADLINE) => Some((column, Some(quantity::time_unit(unit)?))),
            _ => None,
        })
    })
}

fn unknown_unit(heading: &str, column: usize) -> Invalid {
    let (name, aliases) = COLUMNS[column];
    let (bare, example) = match column {
        BYTES => ("size", "64KB"),
        _ => (aliases[0], "25us"),
    };
    Invalid::new(
        format!("the unit of the column `{heading}` is unknown"),
        format!("convert it to `{name}`, or call it `{bare}` and write cells such as {example}"),
    )
}

impl Layout {
    fn new(line: &str, delimiter: u8) -> Self {
        let line = &line[..line.floor_char_boundary(10_000)];
        let mut header = reader(line, delimiter)
            .into_records()
            .flatten()
            .next()
            .unwrap_or_default();
        if delimiter == b' ' {
            header = without_blanks(&header)
                .iter()
                .filter(|&cell| cell != "#")
                .collect();
        }
        let mut columns = [None; COLUMNS.len()];
        for (position, heading) in header.iter().enumerate() {
            if let Some((column, unit)) = classify(heading) {
                columns[column].get_or_insert(Column { position, unit });
            }
        }
        Self {
            delimiter,
            header,
            columns,
        }
    }

    fn check(&self, is_vouched_for: bool, warnings: &mut Vec<String>) -> Result<(), Invalid> {
        let absent = COLUMNS
            .iter()
            .zip(self.columns)
            .filter(|(_, found)| found.is_none());
        let absent: Vec<&str> = absent.map(|((name, _), _)| *name).collect();
        let required = COLUMNS[..=START].iter().map(|(name, _)| *name);
        let missing = required.into_iter().find(|name| absent.contains(name));
        let mut seen = [false; COLUMNS.len()];
        for heading in self.header.iter().map(str::trim) {
            match (classify(heading), nearest(heading, &absent)) {
                (Some((column, _)), _) if std::mem::replace(&mut seen[column], true) => {
                    let cause = format!("two columns give `{}`", COLUMNS[column].0);
                    return Err(Invalid::new(cause, "remove or rename one"));
                }
                (None, _) if let Some(column) = self.in_unknown_unit(heading) => {
                    let unknown = unknown_unit(heading, column);
                    if column != DEADLINE || !is_vouched_for {
                        return Err(unknown);
                    }
                    warnings.push(format!("deadlines are ignored, as {unknown}"));
                }
                (None, Some(near)) if missing == Some(near) => {
                    return Err(Invalid::unknown("a column of flows", heading, [near]));
                }
                (None, Some(near)) => warnings.push(format!(
                    "the column {heading:?} of a flows file is ignored: did you mean `{near}`?"
                )),
                _ => {}
            }
        }
        match missing {
            Some(name) => Err(Invalid::new(
                format!("the column `{name}` is missing"),
                HEADER_HINT,
            )),
            None => Ok(()),
        }
    }

    /// The absent column, if any, that a heading such as `size_kbit` or `start_ticks` is meant as.
    fn in_unknown_unit(&self, heading: &str) -> Option<usize> {
        let heading = heading.to_lowercase();
        let is_meant = |&column: &usize| match column {
            BYTES => heading.starts_with("size") || heading.ends_with("bytes"),
            _ => heading.starts_with(COLUMNS[column].1[0]) && !heading.ends_with("_met"),
        };
        let columns = [BYTES, START, DEADLINE].into_iter();
        columns
            .filter(|&column| self.columns[column].is_none())
            .find(is_meant)
    }

    fn flow<'a>(
        &self,
        row: &'a StringRecord,
        topology: &Topology,
    ) -> Result<PlannedFlow, Fault<'a>> {
        if row
            .iter()
            .skip(self.header.len())
            .any(|cell| !cell.trim().is_empty())
        {
            let cause = format!(
                "this row has more cells than the header's {}",
                self.header.len()
            );
            let remedy = "write numbers without commas, and give every column a heading";
            return Err(Fault(Invalid::new(cause, remedy), ""));
        }
        // Where commas do not part the cells, they may be the decimal mark.
        let notation = match self.delimiter {
            b',' => Notation::DecimalPoint,
            _ => Notation::Unknown,
        };
        let span = |column: usize| {
            let unit = self.columns[column].and_then(|column| column.unit);
            move |cell: &str| match (unit, split_unit(cell).1) {
                (Some(unit), "") => time(cell, unit, notation),
                _ => quantity::span(cell),
            }
        };
        let host = |cell: &str| names::host(topology, cell);
        let size = |cell: &str| match split_unit(cell).1 {
            "" => quantity::whole(cell, notation).map(Bytes),
            _ => quantity::bytes(cell),
        };
        let coflow = |cell: &str| {
            let too_large = |_| Invalid::new("this coflow's number is too large", "count from 0");
            u32::try_from(quantity::whole(cell, notation)?).map_err(too_large)
        };
        let hosts = [
            self.required(row, SRC, host)?,
            self.required(row, DST, host)?,
        ];
        let bytes = self.required(row, BYTES, size)?;
        let start = self.required(row, START, span(START))?;
        let deadline = self.optional(row, DEADLINE, span(DEADLINE))?;
        Ok(PlannedFlow {
            // Generators write 0 for a flow without a deadline.
            deadline: deadline.filter(|&deadline| deadline > Span::ZERO),
            coflow: self.optional(row, COFLOW, coflow)?,
            ..sized_flow(topology, hosts, bytes, start).map_err(|bad| Fault(bad, ""))?
        })
    }

    fn optional<'a, T>(
        &self,
        row: &'a StringRecord,
        column: usize,
        parse: impl Fn(&str) -> Result<T, Invalid>,
    ) -> Result<Option<T>, Fault<'a>> {
        let cell = self.columns[column].and_then(|column| row.get(column.position));
        let cell = cell.unwrap_or("").trim().trim_matches('"');
        let blanks = ["", "-", "na", "n/a", "#n/a", "nan", "null", "none"];
        if blanks.iter().any(|blank| blank.eq_ignore_ascii_case(cell)) {
            return Ok(None);
        }
        parse(cell)
            .map(Some)
            .map_err(|invalid| Fault(invalid, cell))
    }

    fn required<'a, T>(
        &self,
        row: &'a StringRecord,
        column: usize,
        parse: impl Fn(&str) -> Result<T, Invalid>,
    ) -> Result<T, Fault<'a>> {
        self.optional(row, column, parse)?.ok_or_else(|| {
            let cause = format!("this row has no `{}`", COLUMNS[column].0);
            Fault(Invalid::new(cause, "fill it in, or remove the row"), "")
        })
    }
}
