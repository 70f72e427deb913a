//! Heat maps: rows over equal steps of time, shaded by a figure.

use weir_results::Unit;

use super::Detail;
use crate::plot::{Chart, Mark, Pen, Point};

pub(super) const COLUMNS: usize = 120;
const SHADES: usize = 4;

/// The mean of a figure in each column.
pub(super) type Means = [f64; COLUMNS];

/// Equal parts of a run, from its first start.
#[derive(Clone, Copy)]
pub(super) struct Columns {
    begin: f64,
    width: f64,
}

impl Columns {
    pub(super) fn of(run: &Detail) -> Self {
        let width = (run.end() - run.begin).max(1.0) / COLUMNS as f64;
        let begin = run.begin;
        Self { begin, width }
    }

    pub(super) fn start_of(self, column: usize) -> f64 {
        self.begin + self.width * column as f64
    }

    /// Adds a `level` that held between two `times`.
    pub(super) fn add(self, means: &mut Means, times: [f64; 2], level: f64) {
        let [from, to] = times.map(|time| (time - self.begin) / self.width);
        let touched = means.iter_mut().enumerate().take(to.ceil() as usize);
        for (column, mean) in touched.skip(from as usize) {
            *mean += level * (to.min(column as f64 + 1.0) - from.max(column as f64));
        }
    }

    /// Draws `rows`, each at its y, with a series for each shade from nothing up to `most`.
    /// A figure has no title, so their names say `what` is shaded.
    pub(super) fn shade(
        self,
        chart: &mut Chart,
        rows: impl IntoIterator<Item = (f64, Means)>,
        (what, most, unit): (&str, f64, Unit),
        pen: Pen,
    ) {
        let shade = |mean: f64| ((mean / most * SHADES as f64 - 1e-9).ceil() as usize).min(SHADES);
        let mut stretches = vec![Vec::new(); SHADES + 1];
        for (y, means) in rows {
            let mut column = 0;
            for alike in means.chunk_by(|&a, &b| shade(a) == shade(b)) {
                let [from, to] = [column, column + alike.len()].map(|n| self.start_of(n).round());
                stretches[shade(alike[0])].push(Point::stretch(from, to, y));
                column += alike.len();
            }
        }
        for (shade, stretches) in stretches.into_iter().enumerate().skip(1) {
            let share = shade as f64 / SHADES as f64;
            let limit = unit.show(most * share).replace(".0%", "%");
            let name = format!("≤ {limit} {what}");
            chart.add(
                &name,
                pen.faded(share * share.sqrt()),
                Mark::Stretch,
                stretches,
            );
        }
    }
}
