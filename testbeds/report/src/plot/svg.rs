//! The frame of a chart: title, legend, axes and rules.

use std::fmt::{self, Display, Formatter};

use weir_results::internal::CHART_SIGNATURE;

use super::axis::Ruler;
use super::{Chart, Mark, NOT_MEASURED, Series};
use crate::markup::{Text, abridged};

const WIDTH: f64 = 480.0;
const HEIGHT: f64 = 320.0;
const MARGIN: f64 = 14.0;
/// The mean width of a character, with some to spare.
const CHARACTER: f64 = 7.9;
const LINE: f64 = 18.0;
const MAX_LEGEND: usize = 12;

/// Where the data goes.
pub(super) struct Frame<'a> {
    pub(super) chart: &'a Chart,
    pub(super) x: Ruler,
    pub(super) y: Ruler,
    pub(super) left: f64,
    pub(super) right: f64,
    top: f64,
    bottom: f64,
}

fn width_of(text: &str) -> f64 {
    text.chars().count() as f64 * CHARACTER
}

impl Display for Chart {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let title = Text(&self.title);
        write!(
            f,
            r##"{CHART_SIGNATURE} xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{HEIGHT}" viewBox="0 0 {WIDTH} {HEIGHT}" role="img" aria-label="{title}" color="#1f2630" font-family="system-ui, Helvetica, Arial, sans-serif" font-size="13">
<rect class="paper" width="{WIDTH}" height="{HEIGHT}" rx="10" fill="#fff"/><g fill="currentColor">
<text x="{MARGIN}" y="24" font-size="16" font-weight="600">{}</text>"##,
            Text(&abridged(&self.title, 46))
        )?;
        let below_legend = self.legend(f)?;
        let frame = Frame::new(self, below_legend + 14.0);
        frame.shade(f)?;
        frame.x_axis(f)?;
        frame.y_axis(f)?;
        self.series
            .iter()
            .try_for_each(|series| frame.series(f, series))?;
        frame.rules(f)?;
        writeln!(f, "</g></svg>")
    }
}

impl Chart {
    /// Draws the legend under the title, and tells where it ends.
    fn legend(&self, f: &mut Formatter<'_>) -> Result<f64, fmt::Error> {
        let mut entries: Vec<&Series> = Vec::new();
        for series in self.series.iter().filter(|series| series.mark != Mark::Bar) {
            if entries.len() < MAX_LEGEND && entries.iter().all(|seen| seen.name != series.name) {
                entries.push(series);
            }
        }
        let (mut x, mut y) = (MARGIN, 26.0 + LINE);
        for series in &entries {
            let name = abridged(&series.name, 24);
            let width = 26.0 + width_of(&name) + 14.0;
            if x + width > WIDTH {
                (x, y) = (MARGIN, y + LINE);
            }
            series.swatch(f, x, y - 4.0)?;
            write!(
                f,
                r#"<text x="{:.1}" y="{y}">{}</text>"#,
                x + 26.0,
                Text(&name)
            )?;
            x += width;
        }
        Ok(if entries.is_empty() {
            y - LINE + 4.0
        } else {
            y + 4.0
        })
    }

    fn xs(&self) -> impl Iterator<Item = f64> {
        self.series
            .iter()
            .flat_map(|series| &series.points)
            .map(|point| point.x)
    }

    /// An error bar may stretch the axis, but not so far as to flatten the rest.
    fn ys(&self) -> impl Iterator<Item = f64> {
        let placed = |series: &&Series| !matches!(series.mark, Mark::Above | Mark::Below);
        let heights = self.series.iter().filter(placed).flat_map(|series| {
            series
                .points
                .iter()
                .flat_map(|point| match (series.mark, point.span) {
                    (Mark::Stretch, _) | (_, None) => [point.y; 2],
                    (Mark::Band, Some((_, high))) => [high; 2],
                    (_, Some((_, high))) => [point.y, high.min(1.25 * point.y)],
                })
        });
        let heights: Vec<f64> = heights.collect();
        let reach = 4.0 * heights.iter().copied().fold(0.0, f64::max);
        let rules = self.rules.iter().map(|rule| rule.1);
        heights
            .into_iter()
            .chain(rules.filter(move |&level| level <= reach))
    }
}

impl<'a> Frame<'a> {
    fn new(chart: &'a Chart, top: f64) -> Self {
        let (x, y) = (chart.x.fit(chart.xs()), chart.y.fit(chart.ys()));
        let ticks = y.ticks.iter().map(|tick| &tick.1);
        let names: Vec<&String> = match chart.lanes.is_empty() {
            true => ticks.collect(),
            false => chart.lanes.iter().collect(),
        };
        let widest = names.iter().map(|name| width_of(name)).fold(0.0, f64::max);
        Self {
            chart,
            x,
            y,
            left: MARGIN + LINE + 12.0 + (1.1 * widest).min(104.0),
            right: WIDTH - MARGIN - 8.0,
            top,
            bottom: HEIGHT - 48.0,
        }
    }

    /// The top and bottom of a lane, or of the whole chart.
    pub(super) fn edges(&self, lane: usize) -> (f64, f64) {
        let lanes = self.chart.lanes.len().max(1);
        let height = (self.bottom - self.top) / lanes as f64;
        let gap = if lanes > 1 { 11.0 } else { 0.0 };
        let top = self.top + height * lane as f64;
        (top + gap, top + height)
    }

    pub(super) fn across(&self, x: f64) -> f64 {
        self.left + self.x.place(x).clamp(0.0, 1.0) * (self.right - self.left)
    }

    pub(super) fn down(&self, y: f64, lane: usize) -> f64 {
        let (top, bottom) = self.edges(lane);
        bottom - self.y.place(y).clamp(0.0, 1.0) * (bottom - top)
    }

    fn level(&self, f: &mut Formatter<'_>, y: f64, style: &str) -> fmt::Result {
        let (left, right) = (self.left, self.right);
        write!(
            f,
            r#"<path d="M{left:.1} {y:.1}H{right}" stroke="currentColor" {style}/>"#
        )
    }

    fn x_axis(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let room = (self.right - self.left) / self.x.ticks.len().max(1) as f64;
        let (mut free_from, bottom) = (0.0, self.bottom);
        for (value, name) in &self.x.ticks {
            let name = abridged(name, ((room / CHARACTER) as usize).max(9));
            let (x, half) = (self.across(*value), width_of(&name) / 2.0);
            write!(
                f,
                r#"<path d="M{x:.1} {bottom}v4" stroke="currentColor" opacity=".5"/>"#
            )?;
            if x - half >= free_from {
                free_from = x + half + 10.0;
                let x = x.min(WIDTH - 1.2 * half - 6.0);
                faint(f, x, bottom + LINE, "middle", &name)?;
            }
        }
        let (middle, label) = ((self.left + self.right) / 2.0, abridged(&self.x.label, 50));
        let y = HEIGHT - 11.0;
        writeln!(
            f,
            r#"<text x="{middle:.1}" y="{y}" text-anchor="middle">{}</text>"#,
            Text(&label)
        )
    }

    fn y_axis(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut label = self.y.label.clone();
        if self.chart.lanes.is_empty() {
            for (value, name) in &self.y.ticks {
                let y = self.down(*value, 0);
                self.level(f, y, r#"opacity=".1""#)?;
                faint(f, self.left - 7.0, y + 4.0, "end", name)?;
            }
        } else if let Some((_, most)) = self.y.ticks.last() {
            label += &format!(", 0 to {most}");
        }
        for lane in 0..self.chart.lanes.len().max(1) {
            let (top, bottom) = self.edges(lane);
            self.level(f, bottom, r#"opacity=".45""#)?;
            if let Some(name) = self.chart.lanes.get(lane) {
                faint(
                    f,
                    self.left - 7.0,
                    (top + bottom) / 2.0 + 4.0,
                    "end",
                    &abridged(name, 12),
                )?;
            }
        }
        let (x, y) = (MARGIN + 9.0, (self.top + self.bottom) / 2.0);
        let place = format!("translate({x} {y:.1}) rotate(-90)");
        writeln!(
            f,
            r#"<text transform="{place}" text-anchor="middle">{}</text>"#,
            Text(&label)
        )
    }

    /// Shades the time before and after the measured time.
    fn shade(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Some((from, until)) = self.chart.measured else {
            return Ok(());
        };
        let (top, height) = (self.top, self.bottom - self.top);
        let sides = [
            (self.left, self.across(from)),
            (self.across(until), self.right),
        ];
        for (left, right) in sides.into_iter().filter(|side| side.1 - side.0 > 0.5) {
            let width = right - left;
            write!(
                f,
                r#"<rect x="{left:.1}" y="{top:.1}" width="{width:.1}" height="{height:.1}" opacity=".09"><title>{NOT_MEASURED}</title></rect>"#
            )?;
        }
        Ok(())
    }

    /// A rule that lies above the chart is named in its corner.
    fn rules(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut taken: Option<f64> = None;
        for (name, level) in &self.chart.rules {
            let (y, mut name) = (self.down(*level, 0), name.clone());
            match self.y.holds(*level) {
                true => self.level(f, y, r#"stroke-dasharray="5 4" opacity=".7""#)?,
                false => name += " ↑",
            }
            let crowded = taken
                .replace(y)
                .is_some_and(|other| (other - y).abs() < LINE);
            let x = self.right - width_of(&name) - if crowded { 120.0 } else { 0.0 };
            write!(
                f,
                r##"<rect class="paper" x="{x:.1}" y="{:.1}" width="{:.1}" height="14" rx="3" fill="#fff" opacity=".85"/>"##,
                y - 19.0,
                width_of(&name)
            )?;
            faint(f, x + width_of(&name) / 2.0, y - 7.0, "middle", &name)?;
        }
        Ok(())
    }
}

fn faint(f: &mut Formatter<'_>, x: f64, y: f64, anchor: &str, text: &str) -> fmt::Result {
    let text = Text(text);
    write!(
        f,
        r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}" opacity=".75">{text}</text>"#
    )
}
