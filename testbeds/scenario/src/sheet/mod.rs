//! Tables of cells, as programs write them and as spreadsheets save them.

mod columns;
mod row;

use std::cmp::Reverse;
use std::sync::Arc;

use csv::{ReaderBuilder, StringRecord};

use self::columns::Found;
pub(crate) use self::columns::{Column, Holds, Schema};
pub(crate) use self::row::{Fault, Row};
use crate::counted::MAX_TITLES;
use crate::error::nearest;
use crate::number::{Decimal, Notation};
use crate::source::{Source, is_comment};
use crate::{Error, Invalid};

const DELIMITERS: [u8; 5] = *b",;\t| ";

/// A file whose delimiter and columns are known.
pub(crate) struct Sheet<'s> {
    source: &'s Arc<Source>,
    schema: &'static Schema,
    delimiter: u8,
    /// The line that has the header, which is empty if there is none.
    heading: &'s str,
    header: StringRecord,
    found: Vec<Option<Found>>,
}

impl<'s> Sheet<'s> {
    /// Its header is the first line that, with some delimiter, names the most columns.
    pub(crate) fn with_header(
        source: &'s Arc<Source>,
        schema: &'static Schema,
    ) -> Result<Self, Error> {
        let lines = with_each_delimiter(first_lines(source));
        let candidates = lines.map(|(line, delimiter, header)| Self {
            source,
            schema,
            delimiter,
            heading: line,
            found: schema.find(&header),
            header,
        });
        let named = |sheet: &Self| sheet.found.iter().flatten().count();
        let best =
            candidates.min_by_key(|sheet| (Reverse(named(sheet)), is_comment(sheet.heading)));
        best.filter(|sheet| named(sheet) >= 2).ok_or_else(|| {
            let first = source.lines().next();
            let place = first.map_or(source.whole(), |line| source.place_of(line));
            place.error(
                "this file has no header that names its columns",
                schema.hint,
            )
        })
    }

    /// Its columns stand in the order of `schema`, from the first line that is a row of numbers.
    pub(crate) fn without_header(source: &'s Arc<Source>, schema: &'static Schema) -> Option<Self> {
        let is_number = |cell: &&str| Decimal::parse(cell, Notation::DecimalPoint).is_ok();
        let is_row = |line: &str, cells: &StringRecord| {
            !is_comment(line.trim_start())
                && cells.iter().filter(is_number).count() >= schema.required / 2
        };
        let lines = first_lines(source).map(|line| with_quoted_breaks(source, line));
        let rows = with_each_delimiter(lines).filter(|(line, _, cells)| is_row(line, cells));
        let numbers = |cells: &StringRecord| Reverse(cells.iter().filter(is_number).count());
        let (line, delimiter, _) =
            rows.min_by_key(|(line, _, cells)| (source.offset_of(line), numbers(cells)))?;
        let header = schema.columns.iter().map(|column| column.name).collect();
        Some(Self {
            source,
            schema,
            delimiter,
            heading: &line[..0],
            found: schema.find(&header),
            header,
        })
    }

    pub(crate) fn has(&self, column: usize) -> bool {
        self.found[column].is_some()
    }

    /// An error in the header.
    pub(crate) fn blame(&self, invalid: Invalid) -> Error {
        invalid.at(&self.source.place_of(self.heading))
    }

    /// Refuses a header that repeats a column or lacks a required one. `other` judges each heading
    /// that names no column, and is told the absent column that it resembles.
    pub(crate) fn check(
        &self,
        mut other: impl FnMut(&str, Option<&str>) -> Result<(), Invalid>,
    ) -> Result<(), Error> {
        let Schema {
            things,
            columns,
            required,
            hint,
        } = *self.schema;
        let absent = (0..columns.len()).filter(|&column| !self.has(column));
        let absent = Vec::from_iter(absent.map(|column| columns[column].name));
        let missing = (0..required).find(|&column| !self.has(column));
        let missing = missing.map(|column| columns[column].name);
        let mut seen = vec![false; columns.len()];
        for heading in self.header.iter().map(str::trim) {
            let Some((column, _)) = self.schema.classify(heading) else {
                let near = nearest(heading, &absent);
                other(heading, near).map_err(|bad| self.blame(bad))?;
                if near.is_some() && near == missing {
                    let what = format!("a column of {things}");
                    return Err(self.blame(Invalid::unknown(&what, heading, near)));
                }
                continue;
            };
            if std::mem::replace(&mut seen[column], true) {
                let cause = format!("two columns give `{}`", columns[column].name);
                return Err(self.blame(Invalid::new(cause, "remove or rename one")));
            }
        }
        missing.map_or(Ok(()), |name| {
            Err(self.blame(Invalid::new(
                format!("the column `{name}` is missing"),
                hint,
            )))
        })
    }

    /// Calls `read` with each row and its text. Blank rows, comments and repeated headers are left out.
    pub(crate) fn rows(
        &self,
        mut read: impl for<'r> FnMut(Row<'r>, &'s str) -> Result<(), Fault<'r>>,
    ) -> Result<(), Error> {
        let body = &self.source.text()[self.source.offset_of(self.heading) + self.heading.len()..];
        let mut reader = reader(body, self.delimiter);
        let mut cells = StringRecord::new();
        loop {
            let start = reader.position().byte() as usize;
            // The text is valid, and rows may have any length: nothing can fail.
            if !reader.read_record(&mut cells).unwrap_or(false) {
                return Ok(());
            }
            let text = body[start..reader.position().byte() as usize].trim_matches('\n');
            if self.delimiter == b' ' {
                cells = without_blanks(&cells);
            }
            let blank = cells.iter().all(|cell| cell.trim().is_empty());
            if blank || is_comment(text.trim_start()) || cells == self.header {
                continue;
            }
            let row = Row {
                cells: &cells,
                schema: self.schema,
                found: &self.found,
                // Where commas do not part the cells, they may be the decimal mark.
                notation: match self.delimiter {
                    b',' => Notation::DecimalPoint,
                    _ => Notation::Unknown,
                },
            };
            let outcome = self.check_shape(&cells, text).map_err(Fault::from);
            outcome
                .and_then(|()| read(row, text))
                .map_err(|fault| fault.within(self.source, text))?;
        }
    }

    fn check_shape(&self, cells: &StringRecord, text: &str) -> Result<(), Invalid> {
        let width = self.header.len();
        if text.contains('\n') && text.matches('"').count() % 2 == 1 {
            Err(Invalid::new(
                "a quote in this row is never closed",
                "close or remove it",
            ))
        } else if cells.iter().skip(width).all(|cell| cell.trim().is_empty()) {
            Ok(())
        } else if self.heading.is_empty() {
            Err(Invalid::new(
                format!("this row has more than {width} cells"),
                self.schema.hint,
            ))
        } else {
            Err(Invalid::new(
                format!("this row has more cells than the header's {width}"),
                "write numbers without commas, and give every column a heading",
            ))
        }
    }
}

fn first_lines(source: &Source) -> impl Iterator<Item = &str> {
    let lines = source.text().lines().filter(|line| !line.trim().is_empty());
    lines.take(MAX_TITLES)
}

/// `line`, and the lines after it that a quoted cell runs on to. A quote that is never closed, as
/// in a title, leaves it alone.
fn with_quoted_breaks<'s>(source: &'s Source, line: &'s str) -> &'s str {
    let (start, mut quotes) = (source.offset_of(line), 0);
    let mut lines = source.text()[start..].lines().take(MAX_TITLES);
    let last = lines.find(|line| {
        quotes += line.matches('"').count();
        quotes % 2 == 0
    });
    last.map_or(line, |last| {
        &source.text()[start..source.offset_of(last) + last.len()]
    })
}

/// The cells of each of `lines`, with each delimiter.
fn with_each_delimiter<'s>(
    lines: impl Iterator<Item = &'s str>,
) -> impl Iterator<Item = (&'s str, u8, StringRecord)> {
    lines.flat_map(|line| DELIMITERS.map(|delimiter| (line, delimiter, split(line, delimiter))))
}

fn split(line: &str, delimiter: u8) -> StringRecord {
    let line = &line[..line.floor_char_boundary(10_000)];
    let cells = reader(line, delimiter)
        .into_records()
        .flatten()
        .next()
        .unwrap_or_default();
    match delimiter {
        b' ' => without_blanks(&cells)
            .iter()
            .filter(|&cell| cell != "#")
            .collect(),
        _ => cells,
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

fn without_blanks(cells: &StringRecord) -> StringRecord {
    cells.iter().filter(|cell| !cell.is_empty()).collect()
}
