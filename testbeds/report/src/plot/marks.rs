//! The data of a figure: lines, bars and symbols.

use super::font;
use super::frame::{Frame, SMALL};
use super::pen::{Rgb, Shape};
use super::scene::{Anchor, Scene, Stroke, Xy, rectangle};
use super::style::{Style, styles};
use super::{Chart, Mark, Point, Series};

/// How many times a line's symbol is repeated across a figure.
const REPEATS: f64 = 6.0;

/// The whole figure of `chart`.
pub(super) fn figure(chart: &Chart) -> Scene {
    let (frame, mut scene) = Frame::draw(chart);
    let styles = styles(chart);
    for series in &chart.series {
        if let Some(&(_, style)) = styles.iter().find(|entry| entry.0.name == series.name) {
            frame.series(&mut scene, series, style);
        }
    }
    frame.spines(&mut scene);
    frame.rules(&mut scene);
    scene
}

impl Frame<'_> {
    fn series(&self, scene: &mut Scene, series: &Series, style: Style) {
        let (colour, points) = (series.pen.on_paper(), &series.points);
        let (top, bottom) = self.edges(series.lane);
        let at = |x: f64, y: f64| (self.across(x), self.down(y, series.lane));
        let corners = Vec::from_iter(points.iter().map(|point| at(point.x, point.y)));
        let stroke = Stroke {
            colour,
            width: if points.len() > 200 && self.chart.is_over_time {
                0.6
            } else {
                0.9
            },
            dashes: style.dashes,
        };
        match series.mark {
            Mark::Line | Mark::Area | Mark::Curve => {
                if series.mark == Mark::Area {
                    let floor = [corners[corners.len() - 1].0, corners[0].0].map(|x| (x, bottom));
                    scene.fill(vec![[&corners[..], &floor].concat()], colour.faded(0.2));
                }
                scene.stroke(vec![corners.clone()], stroke);
                let mut places = corners;
                if series.mark == Mark::Curve {
                    let bars = points.iter().zip(&places);
                    let bars = bars.flat_map(|(point, at)| self.error_bar(point, at.0));
                    scene.stroke(bars.collect(), Stroke::solid(colour, 0.5));
                } else {
                    places = self.now_and_then(&places, style.turn);
                }
                if let Some(shape) = style.shape {
                    scene.symbols(shape, colour, &places);
                }
            }
            Mark::Band => {
                let spans = (points.iter()).filter_map(|point| Some((point.x, point.span?)));
                let upper = spans.clone().map(|(x, (_, high))| at(x, high));
                let lower = spans.rev().map(|(x, (low, _))| at(x, low));
                scene.patch(upper.chain(lower).collect(), colour, style.hatch);
            }
            Mark::Bar => (points.iter()).for_each(|point| self.bar(scene, point, colour, style)),
            Mark::Stretch => {
                let row = (bottom - top) / (self.y.high - self.y.low).abs();
                let width = (self.chart.stretch_height * row).min(12.0);
                let stretch = |point: &Point| {
                    let (from, to) = point.span?;
                    let (x, y) = at(from, point.y);
                    Some(vec![(x, y), (self.across(to).max(x + 0.4), y)])
                };
                let lines = points.iter().filter_map(stretch).collect();
                scene.stroke(lines, Stroke { width, ..stroke });
            }
            Mark::Symbol | Mark::Above | Mark::Below => {
                let shown = points.iter().zip(corners);
                let shown = shown.filter(|(point, _)| self.x.holds(point.x));
                let places = shown.map(|(_, (x, y))| match series.mark {
                    Mark::Above => (x, top),
                    Mark::Below if series.pen.shape == Shape::Tick => (x, bottom - 1.8),
                    Mark::Below => (x, bottom - 2.5),
                    _ => (x, y),
                });
                scene.symbols(series.pen.shape, colour, &Vec::from_iter(places));
            }
        }
    }

    /// A few of a line's corners, evenly spread. Lines take turns, so that their symbols stay apart.
    fn now_and_then(&self, corners: &[Xy], (place, lines): (usize, usize)) -> Vec<Xy> {
        // A distribution may rise almost straight up, so its height counts as distance too.
        let rise = if self.chart.is_over_time { 0.0 } else { 1.0 };
        let gap = (self.right - self.left) / REPEATS;
        let mut due = gap * (place as f64 + 0.5) / lines as f64;
        let mut chosen = Vec::new();
        for &(x, y) in corners {
            let distance = x - corners[0].0 + rise * (corners[0].1 - y).abs();
            if distance >= due {
                chosen.push((x, y));
                due += gap * ((distance - due) / gap + 1.0).floor();
            }
        }
        chosen
    }

    fn bar(&self, scene: &mut Scene, point: &Point, colour: Rgb, style: Style) {
        let (place, bars) = match self.chart.has_grouped_bars() {
            true => (style.turn.0 as f64, style.turn.1 as f64),
            false => (0.0, 1.0),
        };
        let room = (self.right - self.left) / self.x.ticks.len().max(1) as f64;
        let width = (0.7 * room / bars).min(32.0);
        let left = self.across(point.x) + (place - bars / 2.0) * width;
        let (x, y) = (left + width / 2.0, self.down(point.y, 0));
        let outline = rectangle((left, y), (left + width, self.edges(0).1));
        scene.patch(outline, colour, style.hatch);
        scene.stroke(self.error_bar(point, x), Stroke::solid(Rgb::BLACK, 0.5));
        let value = self.chart.y.unit.show(point.y);
        if font::width(&value, SMALL) < room / bars - 2.0 {
            let top = point.span.map_or(y, |(_, high)| self.down(high, 0));
            scene.write(&value, (x, top - 2.0), SMALL, Anchor::Middle);
        }
    }

    /// An interval can pass what is possible, such as zero. It has no cap where the axis ends it.
    fn error_bar(&self, point: &Point, x: f64) -> Vec<Vec<Xy>> {
        let Some((low, high)) = point.span.filter(|(low, high)| low < high) else {
            return Vec::new();
        };
        let stem = [low, high].map(|end| (x, self.down(end, 0))).to_vec();
        let capped = [low, high].into_iter().filter(|&end| self.y.holds(end));
        let caps = capped.map(|end| [-1.8, 1.8].map(|dx| (x + dx, self.down(end, 0))).to_vec());
        caps.chain([stem]).collect()
    }
}
