//! One port at length: its queue against time, and its losses by reason.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Stylize;
use ratatui::symbols::Marker;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Axis, Block, Chart, Dataset, GraphType, Row, Table};
use weir_controller::control::{Amount, Counts, PortState, Snapshot};
use weir_wire::{MAX_FRAME, Rate};

use super::figures::count;
use crate::cli::top::history::{History, ports};

const LOSSES_WIDTH: u16 = 36;

pub(super) fn draw(frame: &mut Frame<'_>, area: Rect, history: &History, chosen: usize) {
    let (Some(before), Some(now)) = (
        Losses::at(&history.before, chosen),
        Losses::at(&history.latest, chosen),
    ) else {
        return;
    };
    let mut rows = vec![loss_row("marks", history, before.port.marks, now.port.marks).yellow()];
    for (old, new) in [
        (&before.port.drops, &now.port.drops),
        (before.discards, now.discards),
    ] {
        for (cause, &total) in new.iter().filter(|(_, total)| **total > 0) {
            let earlier = old.get(cause).copied().unwrap_or_default();
            rows.push(loss_row(cause, history, earlier, total).red());
        }
    }
    if rows.len() == 1 {
        rows.push(Row::new(["no drops"]).dim());
    }
    let [queue, losses] = match area.width {
        80.. => Layout::horizontal([Constraint::Fill(1), Constraint::Length(LOSSES_WIDTH)]),
        _ => Layout::vertical([Constraint::Fill(1), (rows.len() as u16 + 3).into()]),
    }
    .areas(area);
    if queue.height >= 5 {
        draw_queue(frame, queue, history, now.port, chosen);
    }
    let heading = cells("reason", "/s".into(), "total".into()).bold();
    let widths = [Constraint::Fill(1), 6.into(), 6.into()];
    let table = Table::new(rows, widths).header(heading);
    let title = format!(" {}: marks and drops ", now.port.name);
    frame.render_widget(table.block(framed(title)), losses);
}

/// A port, and what its switch lost before it found a port.
struct Losses<'a> {
    port: &'a PortState,
    discards: &'a Counts,
}

impl<'a> Losses<'a> {
    fn at(snapshot: &'a Snapshot, index: usize) -> Option<Self> {
        let switches = snapshot.switches.iter();
        let discards = switches.flat_map(|s| s.ports.iter().map(|_| &s.discards));
        let (port, discards) = ports(snapshot).zip(discards).nth(index)?;
        Some(Self { port, discards })
    }
}

fn framed(title: String) -> Block<'static> {
    let faint = ratatui::style::Style::new().dim();
    let title = title.bold().not_dim();
    Block::bordered().border_style(faint).title(title)
}

fn cells<'a>(name: &'a str, rate: Span<'a>, total: Span<'a>) -> Row<'a> {
    let [rate, total] = [rate, total].map(Span::into_right_aligned_line);
    Row::new([Line::from(name), rate, total])
}

fn loss_row<'a>(name: &'a str, history: &History, before: u64, now: u64) -> Row<'a> {
    let total = match now {
        ..100_000 => now.to_string().into(),
        _ => count(now as f64),
    };
    cells(name, count(history.rate(before, now)), total)
}

fn settings(port: &PortState) -> String {
    let settings = port.settings;
    let parts = [
        settings.rate_bps.map(|bps| Rate::from_bps(bps).to_string()),
        Some(format!("{} {}", settings.queue, settings.buffer)),
        settings.allocator.map(|allocator| allocator.to_string()),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

/// The least of 2, 4, 6, 8, 10, 20, 40 ... that is above `value`.
fn round_up(value: f64) -> f64 {
    let step = 2.0 * 10f64.powf((value.max(2.0) / 1.001).log10().floor());
    ((value / step).floor() + 1.0) * step
}

fn draw_queue(frame: &mut Frame<'_>, area: Rect, history: &History, port: &PortState, at: usize) {
    let series = &history.tracks[at].queue;
    // A cell has two dots across.
    let skipped = series.len().saturating_sub(usize::from(area.width) * 2);
    let shown = history.times.iter().zip(series).skip(skipped);
    let points: Vec<_> = shown.map(|(&time, &mean)| (time as f64, mean)).collect();
    let (Some(&(start, _)), Some(&(end, _))) = (points.first(), points.last()) else {
        return;
    };
    let threshold = port.settings.ecn_threshold.map(|amount| match amount {
        Amount::Packets(packets) => f64::from(packets),
        Amount::Bytes(bytes) => bytes as f64 / MAX_FRAME as f64,
    });
    let peak = points.iter().map(|point| point.1).fold(0.0, f64::max);
    let top = round_up(peak.max(threshold.unwrap_or_default()));
    let level = threshold.map_or(Vec::new(), |k| vec![(start, k), (end, k)]);
    let line = |points| {
        let dots = Dataset::default().marker(Marker::Braille);
        dots.graph_type(GraphType::Line).data(points)
    };

    let length = match (end - start) / 1e6 {
        millis @ ..999.5 => format!("-{}ms", count(millis)),
        millis => format!("-{}s", count(millis / 1e3)),
    };
    let time = Axis::default().bounds([start, end]).dim();
    let packets = Axis::default().bounds([0.0, top]).dim();
    let mut block = framed(format!(" {}: mean queue, packets ", port.name));
    let mut legend = Line::from(format!(" {} ", settings(port)).not_dim());
    if let Some(k) = port.settings.ecn_threshold {
        legend.push_span(format!("─ K {k} ").yellow().not_dim());
    }
    block = block.title_bottom(legend);
    let chart = Chart::new(vec![line(&level).yellow(), line(&points).cyan()])
        .block(block)
        .x_axis(time.labels([length, "now".into()]))
        .y_axis(packets.labels([0.0, top / 2.0, top].map(|value| format!("{value:>4}"))));
    frame.render_widget(chart, area);
}
