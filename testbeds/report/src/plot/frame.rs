//! The frame of a figure: its legend, axes and rules. It has no title, as a paper gives a caption.

use super::axis::Ruler;
use super::font::{fitted, width};
use super::pen::Rgb;
use super::scene::{Anchor, Scene, Stroke, WIDTH, rectangle};
use super::style::{Style, styles};
use super::{Chart, Mark, NOT_MEASURED, Series};

/// The sizes of the axes' labels, and of all other text.
const LABEL: f64 = 8.0;
pub(super) const SMALL: f64 = 7.0;
/// The height of a line of small text.
const LINE: f64 = 9.0;
const MARGIN: f64 = 2.0;
/// The width of a series' sample in the legend.
const SWATCH: f64 = 17.0;
const AXIS: Stroke = Stroke::solid(Rgb::BLACK, 0.5);
const GRID: Stroke = Stroke::solid(Rgb(0xdddddd), 0.3);
const SHADE: Rgb = Rgb(0xeeeeee);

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

impl<'a> Frame<'a> {
    /// The frame of `chart`, with all of the scene that lies behind its data.
    pub(super) fn draw(chart: &'a Chart) -> (Self, Scene) {
        let mut scene = Scene {
            height: 0.0,
            items: Vec::new(),
        };
        // A rule at the top edge has its name above it.
        let headroom = if chart.rules.is_empty() { 6.0 } else { 11.0 };
        let ((x, y), top) = (chart.rulers(), legend(chart, &mut scene) + headroom);
        let height = match (chart.lanes.len(), chart.rows.len()) {
            (0, 0) => 112.0,
            (0, rows) => (LINE * rows as f64).clamp(60.0, 216.0),
            (lanes, _) => (28.0 * lanes as f64).max(112.0),
        };
        let mut frame = Self {
            chart,
            x,
            y,
            left: 0.0,
            right: WIDTH - MARGIN - 5.0,
            top,
            bottom: top + height,
        };
        let names = frame.side_names();
        let widest = names.iter().map(|name| width(&name.1, SMALL));
        frame.left = MARGIN + LABEL + 7.0 + widest.fold(0.0, f64::max);
        scene.height = frame.bottom + 24.0;
        frame.shade(&mut scene);
        frame.x_axis(&mut scene);
        frame.y_axis(&mut scene, &names);
        (frame, scene)
    }

    /// The top and bottom of a lane, or of the whole chart.
    pub(super) fn edges(&self, lane: usize) -> (f64, f64) {
        let lanes = self.chart.lanes.len().max(1);
        let height = (self.bottom - self.top) / lanes as f64;
        let gap = if lanes > 1 { 5.0 } else { 0.0 };
        let top = self.top + height * lane as f64;
        (top + gap, top + height)
    }

    pub(super) fn across(&self, x: f64) -> f64 {
        self.left + self.x.place(x) * (self.right - self.left)
    }

    pub(super) fn down(&self, y: f64, lane: usize) -> f64 {
        let (top, bottom) = self.edges(lane);
        bottom - self.y.place(y) * (bottom - top)
    }

    fn level(&self, scene: &mut Scene, y: f64, stroke: Stroke) {
        scene.line((self.left, y), (self.right, y), stroke);
    }

    fn x_axis(&self, scene: &mut Scene) {
        let (mut free_from, bottom) = (0.0, self.bottom);
        let room = (self.right - self.left) / self.x.ticks.len().max(1) as f64;
        for (value, name) in &self.x.ticks {
            let name = fitted(name, SMALL, (room - 2.0).max(32.0));
            let (x, half) = (self.across(*value), width(&name, SMALL) / 2.0);
            scene.line((x, bottom), (x, bottom + 2.5), AXIS);
            let x = x.min(WIDTH - MARGIN - half);
            if x - half >= free_from {
                free_from = x + half + 2.0;
                scene.write(&name, (x, bottom + 10.0), SMALL, Anchor::Middle);
            }
        }
        let label = fitted(&self.x.label, LABEL, self.right - self.left);
        let at = (f64::midpoint(self.left, self.right), bottom + 20.5);
        scene.write(&label, at, LABEL, Anchor::Middle);
    }

    /// The names of the lanes, of the rows or of the ticks, each with its height, as many as fit.
    fn side_names(&self) -> Vec<(f64, String)> {
        let middle = |lane| f64::midpoint(self.edges(lane).0, self.edges(lane).1);
        let lanes = self.chart.lanes.iter().enumerate();
        let names: Vec<(f64, &String)> = match self.chart.lanes.is_empty() {
            true => (self
                .y
                .ticks
                .iter()
                .map(|(y, name)| (self.down(*y, 0), name)))
            .collect(),
            false => lanes.map(|(lane, name)| (middle(lane), name)).collect(),
        };
        let every = (names.len() as f64 * SMALL / (self.bottom - self.top)).ceil();
        let shown = names.into_iter().step_by((every as usize).max(1));
        Vec::from_iter(shown.map(|(y, name)| (y, fitted(name, SMALL, 64.0))))
    }

    fn y_axis(&self, scene: &mut Scene, names: &[(f64, String)]) {
        let is_scale = self.chart.lanes.is_empty() && self.chart.rows.is_empty();
        for (y, name) in names {
            if is_scale {
                self.level(scene, *y, GRID);
                scene.line((self.left - 2.5, *y), (self.left, *y), AXIS);
            }
            scene.write(name, (self.left - 4.0, y + 2.5), SMALL, Anchor::End);
        }
        let label = fitted(&self.y.label, LABEL, self.bottom - self.top + 12.0);
        let at = (MARGIN + 6.5, f64::midpoint(self.top, self.bottom));
        scene.write_upwards(&label, at, LABEL);
    }

    /// Draws the lines of the axes, which filled shapes would cover if they came first.
    pub(super) fn spines(&self, scene: &mut Scene) {
        for lane in 0..self.chart.lanes.len().max(1) {
            let (top, bottom) = self.edges(lane);
            let corners = [(self.left, top), (self.left, bottom), (self.right, bottom)];
            scene.stroke(vec![corners.to_vec()], AXIS);
        }
    }

    /// Shades the time before and after the measured time.
    fn shade(&self, scene: &mut Scene) {
        if let Some((from, until)) = self.chart.measured {
            let sides = [
                (self.left, self.across(from)),
                (self.across(until), self.right),
            ];
            let sides = sides.into_iter().filter(|side| side.0 < side.1);
            let boxes = sides.map(|side| rectangle((side.0, self.top), (side.1, self.bottom)));
            scene.fill(boxes.collect(), SHADE);
        }
    }

    /// Draws the rules over the data. One that lies above the chart is only named, in its corner.
    pub(super) fn rules(&self, scene: &mut Scene) {
        let dashes = &[1.0, 1.5];
        // Filled shapes cover the shading.
        let is_filled = |one: &Series| matches!(one.mark, Mark::Band | Mark::Area);
        if self.chart.series.iter().any(is_filled) {
            let edges = self.chart.measured.into_iter().flat_map(<[f64; 2]>::from);
            let edges = edges.map(|x| self.across(x));
            for x in edges.filter(|&x| self.left < x && x < self.right) {
                scene.line((x, self.top), (x, self.bottom), Stroke { dashes, ..AXIS });
            }
        }
        let mut taken: Option<(f64, f64)> = None;
        for (name, level) in &self.chart.rules {
            let (y, mut name) = (self.down(*level, 0), fitted(name, SMALL, 100.0));
            match self.y.holds(*level) {
                true => self.level(scene, y, Stroke { dashes, ..AXIS }),
                false => name += " ↑",
            }
            let crowding = taken.filter(|other| (other.1 - y).abs() < LINE);
            let right = crowding.map_or(self.right, |other| other.0 - 6.0);
            let (left, base) = (right - width(&name, SMALL), y.max(self.top) - 4.0);
            let ground = rectangle((left - 1.0, base - 6.0), (right + 1.0, base + 1.5));
            scene.fill(vec![ground], Rgb::WHITE);
            scene.write(&name, (right, base), SMALL, Anchor::End);
            taken = Some((left, y));
        }
    }
}

/// What stands before a name in the legend.
enum Sample<'a> {
    Nothing,
    Of(&'a Series, Style),
    Shade,
}

/// Draws the legend along the top, and tells where it ends.
fn legend(chart: &Chart, scene: &mut Scene) -> f64 {
    let styles = styles(chart);
    let is_named = styles.iter().any(|entry| entry.0.name == chart.run);
    let run = (!chart.run.is_empty() && !is_named).then(|| format!("{}:", chart.run));
    let shown = styles.into_iter();
    let shown = shown.filter(|entry| entry.0.mark != Mark::Bar || chart.has_grouped_bars());
    let entries = (run.map(|run| (run, Sample::Nothing)).into_iter())
        .chain(shown.map(|(series, style)| (series.name.clone(), Sample::Of(series, style))))
        .chain(
            chart
                .measured
                .map(|_| (NOT_MEASURED.to_owned(), Sample::Shade)),
        );
    let (mut x, mut y) = (WIDTH, MARGIN);
    for (name, sample) in entries {
        let name = fitted(&name, SMALL, 200.0);
        let indent = match sample {
            Sample::Nothing => 0.0,
            Sample::Of(series, _) if series.mark.is_symbol() => 7.0,
            _ => SWATCH + 3.0,
        };
        if x + indent + width(&name, SMALL) > WIDTH - MARGIN {
            (x, y) = (MARGIN, y + LINE);
        }
        match sample {
            Sample::Nothing => {}
            Sample::Of(series, style) => scene.swatch(series, style, (x, y - 4.5)),
            Sample::Shade => {
                scene.fill(vec![rectangle((x, y - 7.5), (x + SWATCH, y - 1.5))], SHADE)
            }
        }
        scene.write(&name, (x + indent, y - 2.0), SMALL, Anchor::Start);
        x += indent + width(&name, SMALL) + 7.0;
    }
    y + 2.0
}

impl Scene {
    /// The sample of `series` in the legend.
    fn swatch(&mut self, series: &Series, style: Style, (x, y): (f64, f64)) {
        let (colour, dashes) = (series.pen.on_paper(), style.dashes);
        let mut level = |width| {
            let stroke = Stroke::solid(colour, width);
            self.line((x, y), (x + SWATCH, y), Stroke { dashes, ..stroke });
        };
        match series.mark {
            Mark::Line | Mark::Area | Mark::Curve => {
                level(0.9);
                if let Some(shape) = style.shape {
                    self.symbols(shape, colour, &[(x + SWATCH / 2.0, y)]);
                }
            }
            Mark::Stretch => level(5.0),
            Mark::Band | Mark::Bar => {
                let outline = rectangle((x, y - 3.0), (x + SWATCH, y + 3.0));
                self.patch(outline, colour, style.hatch);
            }
            Mark::Symbol | Mark::Above | Mark::Below => {
                self.symbols(series.pen.shape, colour, &[(x + 2.5, y)]);
            }
        }
    }
}
