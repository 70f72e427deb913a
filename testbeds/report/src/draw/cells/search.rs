//! What a search found, against the other keys, as the papers on D3 and PDQ plot it.

use weir_results::{Cell, Comparison, Limit};

use super::{Arrangement, distinct};
use crate::draw::keys::{axis_for, numbers};
use crate::draw::names;
use crate::plot::{Axis, Chart, Mark, Pen, Scale, Shape};

const CAPTION: &str = "The last value at which the mean of the seeds met the condition. Where \
    none did, there is no point. With few seeds, one flow can move it.";

/// A chart for each facet, if `comparison` is a search of numbers and varies more.
pub(super) fn charts(comparison: &Comparison) -> Option<Vec<Chart>> {
    let (condition, limits) = (comparison.condition()?, comparison.limits());
    let (searched, others) = comparison.keys().split_last()?;
    let tried = distinct(comparison.cells().iter(), others.len());
    let (unit, amounts) = numbers(&tried)?;
    // Each row as one cell, so that the other keys are arranged as in any sweep.
    let as_cell = |limit: &Limit| {
        let runs = limit.largest.or(limit.next)?.runs.get(..1)?.to_vec();
        let values = limit.values.to_vec();
        Some(Cell { values, runs })
    };
    let rows = Comparison::new(others.to_vec(), limits.iter().filter_map(as_cell).collect());
    let arrangement = Arrangement::of(&rows);
    let across = arrangement.across?;

    let title = format!("{} ({})", names::key(searched), condition.in_words());
    let chart = |cells: &[&Cell]| {
        let values = distinct(cells.iter().copied(), across);
        let (x, places) = axis_for(&arrangement.looks, &others[across], &values);
        let bars = arrangement.lines.is_none() && matches!(x.scale, Scale::Named(_));
        let mut chart = Chart::new(
            "search",
            &title,
            x,
            Axis::linear(names::key(searched), unit),
        );
        let mut unbounded = Vec::new();
        for (label, pen, group) in arrangement.curves(across, cells, bars) {
            let mut point = |cell: &&Cell| {
                let limit = limits.iter().find(|limit| limit.values == cell.values)?;
                let [largest, next] = limit.ends();
                let x = places[values.iter().position(|&one| one == cell.values[across])?];
                let y = amounts[tried.iter().position(|&one| Some(one) == largest)?];
                unbounded.extend(next.is_none().then_some((x, y)));
                Some((x, y))
            };
            let mut points = Vec::from_iter(group.iter().filter_map(&mut point));
            points.sort_by(|a, b| a.0.total_cmp(&b.0));
            let mark = if bars { Mark::Bar } else { Mark::Curve };
            chart.add(&label, pen, mark, points);
        }
        chart.add("or beyond", Pen::ink(Shape::Cross), Mark::Symbol, unbounded);
        chart
    };
    let facets = arrangement.facets().into_iter().enumerate();
    let charts = facets.filter_map(|(number, (facet, cells))| {
        super::of_facet(chart(&cells), number, &facet).captioned(CAPTION)
    });
    Some(charts.collect())
}
