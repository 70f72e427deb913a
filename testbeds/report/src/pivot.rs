//! A comparison of two keys, with one of them across the terminal.

use std::fmt::{self, Display, Formatter};

use weir_results::internal::shown;
use weir_results::internal::{BOLD, DIM};
use weir_results::{Cell, Comparison, StoredRun};

use crate::draw::names;
use crate::looks::Looks;

/// Columns of all the figures shown together; more would not fit a terminal.
const MAX_COLUMNS: usize = 8;

/// The means of a comparison's first figures, with a column for each value of its first key and a
/// row for each of its second. Any other comparison displays as it does by itself.
#[derive(Debug)]
pub struct Pivot<'a>(pub &'a Comparison);

impl Display for Pivot<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (keys, cells, metrics) = (self.0.keys(), self.0.cells(), self.0.metrics());
        let columns: Vec<_> = cells
            .chunk_by(|a, b| a.values.first() == b.values.first())
            .collect();
        let ([across, down], [rows, _, ..]) = (keys, &columns[..]) else {
            return self.0.fmt(f);
        };
        // Paired keys and a search leave gaps in the grid.
        let seconds = |cells: &[Cell]| Vec::from_iter(cells.iter().map(|c| c.values[1].clone()));
        let has_gaps = columns.iter().any(|cells| seconds(cells) != seconds(rows));
        if has_gaps || self.0.condition().is_some() {
            return self.0.fmt(f);
        }
        self.0.verdict(f)?;
        let looks = Looks::of(self.0.runs().map(StoredRun::summary));
        let names = rows.iter().map(|cell| shown(&cell.values[1]));
        let names: Vec<String> = [String::new(), down.clone()]
            .into_iter()
            .chain(names)
            .collect();
        let width = names
            .iter()
            .map(|name| name.chars().count())
            .max()
            .unwrap_or(0);
        let mut lines: Vec<String> = names
            .iter()
            .map(|name| format!("  {name:<width$}"))
            .collect();
        for metric in metrics
            .iter()
            .take((MAX_COLUMNS / columns.len()).clamp(1, 2))
        {
            let column = |cells: &&[Cell]| {
                let means = cells.iter().map(|cell| cell.show(metric).0);
                let name = names::setting(&looks, across, &cells[0].values[0]);
                Vec::from_iter([name].into_iter().chain(means))
            };
            let texts: Vec<Vec<String>> = columns.iter().map(column).collect();
            let width = texts
                .iter()
                .flatten()
                .map(|text| text.chars().count() + 2)
                .max()
                .unwrap_or(0);
            let title = format!(" {} ", metric.label());
            let span = (width * columns.len() - 2).max(title.len());
            lines[0] += &format!("    {title:─^span$}");
            for (row, line) in lines.iter_mut().skip(1).enumerate() {
                let texts = texts.iter().filter_map(|column| column.get(row));
                let group: String = texts.map(|text| format!("{text:>width$}")).collect();
                *line += &format!("{group:>0$}", span + 4);
            }
        }
        writeln!(f, "\n{DIM}{}{DIM:#}\n{BOLD}{}{BOLD:#}", lines[0], lines[1])?;
        lines[2..].iter().try_for_each(|line| writeln!(f, "{line}"))
    }
}
