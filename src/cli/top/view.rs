//! The screen: a row for each port, and below them the chosen port's queue and drops.

mod detail;
mod figures;

use std::path::PathBuf;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::termion::event::Key;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Paragraph, Row, Table, TableState, Wrap};
use weir_controller::control::{PortState, Snapshot};

use self::figures::{count, sparkline};
use super::history::{History, Track, ports};
use crate::cli::ctl::headline;

/// The least rows that the lower part is worth drawing in.
const DETAIL_HEIGHT: u16 = 9;

struct Column {
    title: &'static str,
    width: u16,
    /// It is left out on a screen narrower than this.
    needs: u16,
    cell: fn(&PortState, &Track) -> Span<'static>,
}

/// The columns between a port's name and its sparkline.
#[rustfmt::skip]
const COLUMNS: [Column; 7] = [
    Column { title: "bit/s", width: 6, needs: 0, cell: |_, track| count(track.rates.bits) },
    Column { title: "load", width: 5, needs: 62, cell: load },
    Column { title: "pkt/s", width: 6, needs: 76, cell: |_, track| count(track.rates.packets) },
    Column { title: "marks/s", width: 7, needs: 44, cell: |_, track| count(track.rates.marks).yellow() },
    Column { title: "drops/s", width: 7, needs: 0, cell: |_, track| count(track.rates.drops).red() },
    Column { title: "buffer", width: 9, needs: 100, cell: |port, _| port.settings.buffer.to_string().into() },
    Column { title: "queue", width: 6, needs: 0, cell: |_, track| count(queue(track)) },
];

fn queue(track: &Track) -> f64 {
    track.queue.back().copied().unwrap_or_default()
}

fn load(port: &PortState, track: &Track) -> Span<'static> {
    match port.settings.rate_bps {
        Some(rate) => format!("{:.0}%", 100.0 * track.rates.bits / rate as f64).into(),
        None => "-".dim(),
    }
}

#[derive(Default)]
pub(super) struct View {
    history: History,
    socket: PathBuf,
    /// Why the figures are not fresh.
    pub(super) trouble: Option<String>,
    /// The port that the user chose; until then, the busiest.
    chosen: Option<usize>,
    busiest_first: bool,
    frozen: bool,
    table: TableState,
}

impl View {
    pub(super) fn record(&mut self, socket: PathBuf, snapshot: Snapshot) {
        self.trouble = None;
        if self.frozen {
            return;
        }
        if socket != self.socket {
            (self.socket, self.history, self.chosen) = (socket, History::default(), None);
        }
        self.history.record(snapshot);
    }

    pub(super) fn press(&mut self, key: Key) {
        let step = match key {
            Key::Up | Key::Char('k') => -1,
            Key::Down | Key::Char('j') => 1,
            Key::PageUp => -10,
            Key::PageDown => 10,
            Key::Home => isize::MIN,
            Key::End => isize::MAX,
            Key::Char('s') => return self.busiest_first ^= true,
            Key::Char(' ') => return self.frozen ^= true,
            _ => return,
        };
        let order = self.order(self.busiest_first);
        let row = self
            .table
            .selected()
            .unwrap_or(0)
            .saturating_add_signed(step);
        self.chosen = order.get(row).or(order.last()).copied();
    }

    fn order(&self, busiest_first: bool) -> Vec<usize> {
        let tracks = &self.history.tracks;
        let mut order: Vec<_> = (0..tracks.len()).collect();
        if busiest_first {
            // Over several samples, so that rows do not jump about.
            let recent = |track: &Track| track.queue.iter().rev().take(20).sum::<f64>() as u64;
            let busy = |track: &Track| (recent(track), track.rates.bits as u64);
            order.sort_by_cached_key(|&port| std::cmp::Reverse(busy(&tracks[port])));
        }
        order
    }

    pub(super) fn draw(&mut self, frame: &mut Frame<'_>) {
        let one = Constraint::Length(1);
        let parts = [one, one, Constraint::Fill(1), one];
        let [title, status, body, keys] = Layout::vertical(parts).areas(frame.area());
        frame.render_widget(self.title(title.width), title);
        frame.render_widget(self.keys(keys.width), keys);
        let known = |port: &usize| *port < self.history.tracks.len();
        let busiest = || self.order(true).first().copied();
        let Some(chosen) = self.chosen.filter(known).or_else(busiest) else {
            let trouble = self.trouble.as_deref().unwrap_or("connecting");
            let hint = "One that runs as root needs sudo; --control names a socket.";
            let lines = vec![trouble.yellow().into(), hint.dim().into()];
            let text = Paragraph::new(lines).wrap(Wrap { trim: true });
            return frame.render_widget(text, body);
        };

        let rows = self.history.tracks.len().min(1000) as u16 + 1;
        let below = match body
            .height
            .saturating_sub(rows + 1)
            .max(body.height * 2 / 5)
        {
            ..DETAIL_HEIGHT => 0,
            height => height,
        };
        let parts = [Constraint::Fill(1), Constraint::Length(below)];
        let [upper, lower] = Layout::vertical(parts).areas(body);
        self.draw_table(frame, upper, chosen);
        if below > 0 {
            detail::draw(frame, lower, &self.history, chosen);
        }
        if let Some(trouble) = &self.trouble {
            frame.render_widget(format!("Last figures; {trouble}").yellow().bold(), status);
            frame.buffer_mut().set_style(body, Style::new().dim());
        } else if self.frozen {
            frame.render_widget("Frozen; space goes on".yellow().bold(), status);
        }
    }

    /// As many whole parts as fit.
    fn title(&self, width: u16) -> Line<'static> {
        let mut line = Line::from("weir top ".bold());
        if let Some(name) = self.socket.file_name() {
            let headline = format!(" {}", headline(&self.history.latest));
            let parts = headline
                .split_inclusive(',')
                .map(|part| part.to_owned().into());
            line.extend(parts.chain([format!("  {}", name.display()).dim()]));
        }
        while line.width() > width.into() && line.spans.len() > 1 {
            line.spans.pop();
        }
        let last = line.spans.last_mut().map(|span| span.content.to_mut());
        if let Some(text) = last.filter(|text| text.ends_with(',')) {
            text.pop();
        }
        line
    }

    fn keys(&self, width: u16) -> Line<'static> {
        let sort = match (self.busiest_first, width < 60) {
            (_, true) => " sort  ",
            (true, _) => " in port order  ",
            (false, _) => " busiest first  ",
        };
        let keys = [
            ("q", " quit  "),
            ("↑↓", " port  "),
            ("s", sort),
            ("space", " freeze"),
        ];
        let spans = keys.map(|(key, meaning)| [key.bold(), meaning.dim()]);
        spans.into_iter().flatten().collect()
    }

    fn draw_table(&mut self, frame: &mut Frame<'_>, area: Rect, chosen: usize) {
        let ports: Vec<_> = ports(&self.history.latest).collect();
        let longest = ports.iter().map(|port| Span::raw(&port.name).width()).max();
        let name_width = longest.unwrap_or(0).clamp(4, 20) as u16;
        let fits = |column: &&Column| column.needs + name_width.saturating_sub(6) <= area.width;
        let always = |column: &&Column| column.needs == 0;
        let columns: Vec<_> = COLUMNS.iter().filter(|c| always(c) || fits(c)).collect();
        let mut widths = vec![name_width];
        widths.extend(columns.iter().map(|column| column.width));
        let taken = 2 + widths.iter().map(|width| width + 1).sum::<u16>();
        let spark_width = area.width.saturating_sub(taken);
        widths.push(spark_width);

        let row = |name: Span<'static>, cells: Vec<Span<'static>>, last: Span<'static>| {
            let cells = cells.into_iter().map(Span::into_right_aligned_line);
            Row::new([name.into()].into_iter().chain(cells).chain([last.into()]))
        };
        let order = self.order(self.busiest_first);
        let rows = order.iter().map(|&index| {
            let (port, track) = (ports[index], &self.history.tracks[index]);
            let cells = columns.iter().map(|column| (column.cell)(port, track));
            let spark = sparkline(&track.queue, spark_width.into()).cyan();
            row(port.name.clone().into(), cells.collect(), spark)
        });
        let titles = columns.iter().map(|column| column.title.into()).collect();
        let heading = if spark_width >= 7 { "history" } else { "" };
        let table = Table::new(rows, widths)
            .header(row("port".into(), titles, heading.into()).reversed())
            .row_highlight_style(Style::new().bold())
            .highlight_symbol("> ");
        let selected = order.iter().position(|&port| port == chosen);
        self.table.select(selected);
        frame.render_stateful_widget(table, area, &mut self.table);
    }
}

#[cfg(test)]
mod tests;
