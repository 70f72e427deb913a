//! Charts of a comparison: each figure against one key, with a line for each value of another.

mod search;

use rustc_hash::{FxHashMap, FxHashSet};
use weir_results::Metric;
use weir_results::Unit;
use weir_results::internal::FOLDER_KEY;
use weir_results::{Cell, Comparison, StoredRun};

use super::keys::{axis_for, numbers, spans_widely};
use super::names;
use crate::looks::Looks;
use crate::plot::{Axis, Chart, Mark, Pen, Point, Scale};

/// Further keys give a chart for each of their values, up to this many.
const MAX_FACETS: usize = 6;

/// How the keys of a comparison are laid out, each by its position.
pub(crate) struct Arrangement<'a> {
    comparison: &'a Comparison,
    pub(crate) looks: Looks,
    /// For each key, the other whose value decides its own, as when a sweep pairs them.
    leaders: Vec<Option<usize>>,
    across: Option<usize>,
    lines: Option<usize>,
}

/// A cell that stands for others.
pub(crate) struct Featured<'a> {
    pub(crate) label: String,
    pub(crate) pen: Pen,
    pub(crate) cell: &'a Cell,
}

impl<'a> Arrangement<'a> {
    /// A searched key or the longest list of numbers goes across, and transports become lines.
    pub(crate) fn of(comparison: &'a Comparison) -> Self {
        let leaders = leaders(comparison);
        let keys = (0..leaders.len()).filter(|&key| leaders[key].is_none());
        let is_transport = |key: usize| {
            let names_it =
                |cell: &Cell| transports(cell).contains(&cell.values[key].to_lowercase());
            comparison.cells().iter().any(names_it)
        };
        let across = keys.clone().max_by_key(|&key| {
            let values = distinct(comparison.cells().iter(), key);
            (
                comparison.condition().is_some() && key + 1 == leaders.len(),
                values.len() > 1,
                numbers(&values).is_some(),
                !is_transport(key),
                values.len(),
            )
        });
        let others = keys.filter(|&key| Some(key) != across);
        let lines = others.min_by_key(|&key| !is_transport(key));
        Self {
            comparison,
            looks: Looks::of(comparison.runs().map(StoredRun::summary)),
            leaders,
            across,
            lines,
        }
    }

    /// The cells, in groups that agree on every key but those two.
    fn facets(&self) -> Vec<(String, Vec<&'a Cell>)> {
        let mut facets: Vec<(String, Vec<&Cell>)> = Vec::new();
        for cell in self.comparison.cells() {
            let rest = (0..cell.values.len())
                .filter(|&key| ![self.across, self.lines].contains(&Some(key)))
                .filter(|&key| self.leaders[key].is_none());
            let name = Vec::from_iter(rest.map(|key| self.setting(key, cell))).join(", ");
            let room = facets.len() < MAX_FACETS;
            match facets.iter_mut().find(|facet| facet.0 == name) {
                Some(facet) => facet.1.push(cell),
                None if room => facets.push((name, vec![cell])),
                None => {}
            }
        }
        facets
    }

    /// The value of `key`, and of the keys that follow it.
    fn setting(&self, key: usize, cell: &Cell) -> String {
        let followers = (0..self.leaders.len()).filter(|&other| self.leaders[other] == Some(key));
        let keys = self.comparison.keys();
        let setting = |key: usize| names::setting(&self.looks, &keys[key], &cell.values[key]);
        Vec::from_iter([key].into_iter().chain(followers).map(setting)).join(", ")
    }

    /// The end of each line, or every cell if there are no lines, and what they have in common. In
    /// a search, a line ends at its largest value.
    pub(crate) fn featured(&self) -> (Vec<Featured<'a>>, String) {
        let (facet, mut cells) = self.facets().into_iter().next().unwrap_or_default();
        let mut common = Vec::from_iter((!facet.is_empty()).then_some(facet));
        let limits = self.comparison.limits();
        if !limits.is_empty() {
            let ends = || {
                limits
                    .iter()
                    .filter_map(|limit| limit.largest.or(limit.next))
            };
            cells.retain(|&cell| ends().any(|end| std::ptr::eq(end, cell)));
        } else if let (Some(across), Some(_), Some(&last)) = (self.across, self.lines, cells.last())
        {
            cells.retain(|cell| cell.values[across] == last.values[across]);
            common.insert(0, self.setting(across, last));
        }
        let feature = |(&cell, pen)| {
            let mut label = self.label(self.lines.or(self.across), cell);
            if let (Some(across), Some(_), false) = (self.across, self.lines, limits.is_empty()) {
                label += &format!(", {}", self.setting(across, cell));
            }
            Featured { label, pen, cell }
        };
        let featured = cells
            .iter()
            .zip(self.pens(cells.iter().copied()))
            .map(feature);
        (featured.collect(), common.join(", "))
    }

    fn pens<'c>(&self, cells: impl Iterator<Item = &'c Cell>) -> Vec<Pen> {
        let pens = cells.map(|cell| Pen::of(&self.looks, transports(cell)));
        Pen::distinguish(&Vec::from_iter(pens))
    }

    fn label(&self, key: Option<usize>, cell: &Cell) -> String {
        let scheme = self.looks.titles(transports(cell));
        let Some(key) = key else { return scheme };
        let setting = self.setting(key, cell);
        // A folder's name may not say which transport ran there.
        let mixed =
            (self.comparison.cells().iter()).any(|other| transports(other) != transports(cell));
        let is_told = setting.to_lowercase().contains(&scheme.to_lowercase());
        match self.comparison.keys() == [FOLDER_KEY] && mixed && !is_told {
            true => format!("{scheme}: {setting}"),
            false => setting,
        }
    }

    /// A chart of each figure, for each facet.
    pub(crate) fn charts(&self) -> Vec<Chart> {
        let (Some(across), 2..) = (self.across, self.comparison.cells().len()) else {
            return Vec::new();
        };
        let caption = match self.comparison.cells()[0].runs.len() {
            1 => String::new(),
            seeds => format!("The mean of {seeds} seeds, with its 95% confidence interval."),
        };
        let mut charts = search::charts(self.comparison).unwrap_or_default();
        for (number, (facet, cells)) in self.facets().into_iter().enumerate() {
            for metric in self
                .comparison
                .metrics()
                .iter()
                .filter(|metric| !metric.is_baseline())
            {
                let chart = of_facet(self.chart(across, &cells, metric), number, &facet);
                charts.extend(chart.captioned(&caption));
            }
        }
        charts
    }

    fn chart(&self, across: usize, cells: &[&Cell], metric: &Metric) -> Chart {
        let values = distinct(cells.iter().copied(), across);
        let key = &self.comparison.keys()[across];
        let (mut x, places) = axis_for(&self.looks, key, &values);
        // A search's values crowd around its limit, and so would their ticks.
        if let Some((unit, _)) = self.comparison.condition().and(numbers(&values)) {
            x = Axis::linear(names::key(key), unit);
        }
        let curve = |cells: &[&Cell], metric: &Metric| {
            let point = |cell: &&Cell| {
                let estimate = cell.estimate(metric)?;
                let x = places[values
                    .iter()
                    .position(|value| *value == cell.values[across])?];
                Some(Point {
                    x,
                    y: estimate.mean,
                    span: estimate.interval(),
                })
            };
            let mut points: Vec<Point> = cells.iter().filter_map(point).collect();
            points.sort_by(|a, b| a.x.total_cmp(&b.x));
            points
        };
        let means = curve(cells, metric).into_iter().map(|point| point.y);
        let bars = self.lines.is_none() && matches!(x.scale, Scale::Named(_));
        let scale = match metric.unit() {
            _ if bars => Scale::Linear,
            Unit::Nanos | Unit::Ratio if spans_widely(means.clone()) => Scale::Log,
            // A logarithmic axis, or the few timeouts of one curve would vanish beside the
            // thousands of another.
            Unit::Count if spans_widely(means.filter(|&mean| mean > 0.0).map(f64::sqrt)) => {
                Scale::LogFromZero
            }
            _ => Scale::Linear,
        };
        let y = Axis::new(metric.label(), metric.unit(), scale);
        let mut chart = Chart::new(metric.name(), metric.label(), x, y);

        let curves = self.curves(across, cells, bars);
        for (label, pen, group) in &curves {
            let mark = if bars { Mark::Bar } else { Mark::Curve };
            chart.add(label, *pen, mark, curve(group, metric));
        }
        let baselines = self
            .comparison
            .metrics()
            .iter()
            .filter(|other| other.is_baseline());
        for baseline in baselines.filter(|_| metric.name() == "slowdown_mean") {
            let points = curve(if bars { cells } else { &curves[0].2 }, baseline);
            chart.add(
                &baseline.label().to_lowercase(),
                Pen::REFERENCE,
                Mark::Line,
                points,
            );
        }
        chart
    }

    /// The label, pen and cells of each line or bar.
    fn curves<'c>(
        &self,
        across: usize,
        cells: &[&'c Cell],
        bars: bool,
    ) -> Vec<(String, Pen, Vec<&'c Cell>)> {
        let groups: Vec<Vec<&Cell>> = match self.lines.or(bars.then_some(across)) {
            Some(key) => {
                let all = || cells.iter().copied();
                let with = |value| all().filter(|cell| cell.values[key] == value).collect();
                distinct(all(), key).into_iter().map(with).collect()
            }
            None => vec![cells.to_vec()],
        };
        let pens = self.pens(groups.iter().map(|group| group[0]));
        let curve = |(group, pen): (Vec<&'c Cell>, Pen)| {
            let is_mixed = (group.iter()).any(|cell| transports(cell) != transports(group[0]));
            let pen = if is_mixed { pen.neutral() } else { pen };
            (self.label(self.lines, group[0]), pen, group)
        };
        groups.into_iter().zip(pens).map(curve).collect()
    }
}

/// Names `chart` for its `facet`, which is the `number`th from 0.
fn of_facet(mut chart: Chart, number: usize, facet: &str) -> Chart {
    if !facet.is_empty() {
        chart.name += &format!("-{}", number + 1);
        facet.clone_into(&mut chart.run);
        chart.title += &format!(" ({facet})");
    }
    chart
}

fn transports(cell: &Cell) -> &[String] {
    cell.runs.first().map_or(&[], |run| run.summary().schemes())
}

/// For each key that varies, the first other one that decides it. Of two that decide each other,
/// the earlier leads.
fn leaders(comparison: &Comparison) -> Vec<Option<usize>> {
    let (cells, keys) = (comparison.cells(), 0..comparison.keys().len());
    let decides = |leader: usize, key: usize| {
        let mut seen = FxHashMap::default();
        (cells.iter().map(|cell| &cell.values))
            .all(|values| *seen.entry(&values[leader]).or_insert(&values[key]) == &values[key])
    };
    let leads =
        |leader: usize, key: usize| decides(leader, key) && (leader < key || !decides(key, leader));
    let is_free = |key: usize| !keys.clone().any(|other| leads(other, key));
    let leader = |key: usize| {
        let varies = distinct(cells.iter(), key).len() > 1;
        (keys.clone()).find(|&other| varies && leads(other, key) && is_free(other))
    };
    keys.clone().map(leader).collect()
}

/// The values of `key`, in the order in which they first appear.
fn distinct<'a>(cells: impl Iterator<Item = &'a Cell>, key: usize) -> Vec<&'a str> {
    let mut seen = FxHashSet::default();
    let values = cells.map(|cell| cell.values[key].as_str());
    values.filter(|&value| seen.insert(value)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paired_keys_are_one_line_and_crossed_keys_are_not() {
        let of = |cells: &[[&str; 3]]| {
            let cell = |values: &[&str; 3]| Cell {
                values: values.map(String::from).to_vec(),
                runs: Vec::new(),
            };
            let keys = ["transport.kind", "switch.balance", "traffic.0.load"];
            Comparison::new(
                keys.map(String::from).to_vec(),
                cells.iter().map(cell).collect(),
            )
        };
        let pairs = [("pfabric", "spray"), ("dctcp", "ecmp"), ("reno", "ecmp")];
        let cells = pairs.map(|(kind, balance)| ["0.2", "0.8"].map(|load| [kind, balance, load]));
        let paired = of(cells.as_flattened());
        let (featured, common) = Arrangement::of(&paired).featured();
        assert_eq!((featured.len(), &*common), (3, "Load 0.8"));
        assert_eq!(featured[0].label, "pFabric, Balancing spray");
        let cells = ["reno", "dctcp"].map(|kind| ["spray", "ecmp"].map(|way| [kind, way, "0.2"]));
        assert_eq!(leaders(&of(cells.as_flattened())), [None; 3]);
    }
}
