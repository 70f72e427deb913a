//! The table under a handout's heading "Expected results".

use std::sync::Arc;

use weir_input::Error;
use weir_input::error::Place;
use weir_input::number::{Decimal, Notation, split_unit};
use weir_input::source::Source;

use crate::Expectation;
use crate::cells::Settings;
use crate::expectation::{Bound, figure};

const HEADER: [&str; 4] = ["Part", "Cell", "Figure", "Range"];

/// An expectation for each row of that table in `handout`, if it has one.
pub fn expected_results(handout: &Arc<Source>) -> Result<Vec<Expectation>, Error> {
    let lines = handout.text().lines().map(str::trim);
    let section = lines.skip_while(|line| !line.ends_with("# Expected results"));
    let table = section.skip_while(|line| fields(line) != HEADER).skip(2);
    let rows = table.take_while(|line| line.starts_with('|'));
    rows.map(|row| read(row, handout.place_of(row))).collect()
}

fn fields(row: &str) -> Vec<&str> {
    let fields = row.trim_matches('|').split('|');
    fields.map(|one| one.trim().trim_matches('`')).collect()
}

/// Reads a row such as `| senders | reno, h1..h2 | goodput_bps | 900 to 930 Mb/s |`.
fn read(row: &str, place: Place) -> Result<Expectation, Error> {
    let [part, cell, name, range] = fields(row)[..] else {
        let remedy = format!("give it the fields {}", HEADER.join(", "));
        return Err(place.error("this row does not fit its table", remedy));
    };
    let metric = figure(name).map_err(|bad| bad.at(&place))?;
    let (low, high) = range.split_once(" to ").unwrap_or((range, range));
    let bound = |end| {
        let (number, own) = split_unit(end);
        let unit = if own.is_empty() {
            split_unit(high).1
        } else {
            own
        };
        let number = Decimal::parse(number, Notation::DecimalPoint)?.to_f64(0);
        Bound::parse(metric.unit(), &format!("{number}{unit}"))
    };
    let [min, max] = [low, high].map(|end| bound(end).map_err(|bad| bad.at(&place)));
    let expectation = Expectation {
        metric,
        min: Some(min?),
        max: Some(max?),
        points: 1.0,
        hint: None,
        every_seed: false,
        part: Some(part.to_owned()),
        cells: Settings::in_order(cell, &place),
        relative_to: Settings::default(),
        place,
    };
    expectation.with_a_range()
}
