//! The summary as people read it in a terminal.

use std::fmt::{self, Display, Formatter};

use anstyle::{AnsiColor, Style};
use weir_scenario::Percentile;
use weir_wire::Bytes;

use crate::summary::{Completion, PortSummary, Spread, Summary};
use crate::unit::{Unit, counted, grouped};

/// The style of headings.
pub const BOLD: Style = Style::new().bold();
/// The style of remarks.
pub const DIM: Style = Style::new().dimmed();
/// For what is as it should be.
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
/// For what is not.
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub(crate) const DOUBTFUL: Style = AnsiColor::Yellow.on_default().bold();

/// The most ports that are listed.
const MAX_PORTS: usize = 6;

/// A summary laid out for a terminal, with ANSI styles.
#[derive(Debug)]
pub struct Table<'a>(pub &'a Summary);

impl Display for Table<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.verdict(f)?;
        writeln!(f)?;
        self.headlines(f)?;
        self.live(f)?;
        self.completion(f)?;
        if let Some(coflows) = &self.0.coflows {
            coflows.table(f, self.0.percentiles())?;
        }
        if let Some(jobs) = &self.0.jobs {
            jobs.table(f, self.0.percentiles())?;
        }
        self.ports(f)
    }
}

impl Table<'_> {
    fn verdict(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let run = self.0;
        let (style, verdict) = match run.valid {
            true => (GOOD, "Valid run"),
            false => (BAD, "INVALID RUN"),
        };
        writeln!(
            f,
            "{style}{verdict}{style:#}: {BOLD}{}{BOLD:#} on {} hosts for {} \
             {DIM}(target {}, seed {}, took {}){DIM:#}",
            run.names().join(" + "),
            run.hosts,
            time(run.duration_ns as f64),
            run.target,
            run.seed,
            time(run.wall_seconds * 1e9),
        )?;
        for problem in &run.problems {
            writeln!(f, "  {BAD}problem{BAD:#}: {problem}")?;
        }
        for warning in &run.warnings {
            writeln!(f, "  {DOUBTFUL}warning{DOUBTFUL:#}: {warning}")?;
        }
        Ok(())
    }

    fn headlines(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (run, flows) = (self.0, &self.0.flows);
        let long = run.long_flows.as_ref();
        let long_count = long.map_or(0, |long| long.count);
        let outcomes = [
            (flows.completed, "completed"),
            (long_count, "long"),
            (flows.unfinished.saturating_sub(long_count), "unfinished"),
            (flows.terminated, "terminated"),
        ];
        if let Some(jobs) = &run.jobs {
            jobs.headlines(f)?;
        }
        if flows.total > 0 || run.jobs.is_none() {
            line(f, "Flows", counts(outcomes))?;
        }
        if let Some(measured) = measured(run) {
            line(f, "Measured", measured)?;
        }
        if let Some(coflows) = &run.coflows {
            coflows.headline(f)?;
        }
        let mut goodput = Unit::Bps.show(run.goodput_bps as f64);
        if let Some(index) = long.and_then(|long| long.jain_index.filter(|_| long.count > 1)) {
            goodput += &format!(", Jain index {index:.3}");
        }
        if flows.total > 0 || run.goodput_bps > 0 {
            line(f, "Goodput", goodput)?;
        }
        if let Some(load) = run.load {
            let mut text = format!("{:.2} offered", load.offered);
            let offers = run
                .ports
                .iter()
                .filter_map(|p| Some((p.offered_load?, &p.name)));
            if let Some((most, port)) = offers.max_by(|a, b| a.0.total_cmp(&b.0)) {
                text += &format!(", and at most {most:.2} to one port ({port})");
            }
            line(f, "Load", text)?;
        }
        let deadlines = flows.deadline_met + flows.deadline_missed;
        if deadlines > 0 {
            let share = percent(flows.deadline_met as f64 / deadlines as f64);
            let (met, all) = (grouped(flows.deadline_met), grouped(deadlines));
            line(f, "Deadlines", format!("{met} of {all} met ({share})"))?;
        }
        for incast in &run.incasts {
            let (senders, receiver) = (incast.senders, &incast.receiver);
            let (rounds, stalled) = (incast.rounds, incast.rounds_with_timeouts);
            let mut shape =
                format!("{senders} to {receiver}, {rounds} rounds, {stalled} with timeouts");
            if incast.rounds_cut_short > 0 {
                shape += &format!(", {} cut short and not timed", incast.rounds_cut_short);
            }
            line(f, "Incast", shape)?;
            if let Some(round) = incast.duration_ns {
                let needed = incast.needed_ns as f64;
                let (mean, p99, ratio) = (time(round.mean), time(round.p99), round.mean / needed);
                let beside = format!("{ratio:.2}x the {} that its bytes need", time(needed));
                line(f, "Round", format!("mean {mean} ({beside}), p99 {p99}"))?;
            }
        }
        let drops = run.drops.iter().map(|(cause, &n)| (n, cause.as_str()));
        line(f, "Drops", counts(drops))?;
        let recovery = [
            (flows.timeouts, "timed out"),
            (flows.retransmits, "retransmitted"),
        ];
        if flows.timeouts + flows.retransmits > 0 {
            line(f, "Recovery", counts(recovery))?;
        }
        let trimmed: u64 = run.ports.iter().filter_map(|port| port.trimmed).sum();
        if trimmed > 0 {
            line(f, "Trimmed", grouped(trimmed))?;
        }
        let pauses = run.ports.iter().flat_map(|port| &port.pauses);
        if let count @ 1.. = pauses.map(|class| class.count).sum::<u64>() {
            line(f, "Pauses", grouped(count))?;
        }
        if run.ecn.capable > 0 {
            let marks = [(run.ecn.marks, "marked"), (run.ecn.echoes, "echoed")];
            line(f, "ECN", counts(marks))?;
        }
        Ok(())
    }

    fn live(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let run = self.0;
        let (Some(live), Some(dilation), Some(mode)) = (&run.live, run.dilation, &run.io_mode)
        else {
            return Ok(());
        };
        let (sent, lost) = (grouped(live.frames_sent), grouped(live.frames_lost));
        let verified = Unit::Bytes.show(live.verified_bytes as f64);
        let io = format!("{mode}: {sent} frames, {lost} lost, {verified} of payload verified");
        line(f, "I/O", io)?;
        let mut clock = format!("dilated {dilation}x");
        if live.calibrated {
            clock += &format!(" by calibration, paused {}", percent(live.paused_share));
        }
        for earlier in &live.abandoned_dilations {
            clock += &format!(", {earlier}x given up");
        }
        let offsets = live
            .nodes
            .iter()
            .map(|node| node.clock_offset_ns.unsigned_abs());
        let errors = live.nodes.iter().map(|node| node.clock_error_ns);
        if let Some((offset, error)) = offsets.max().zip(errors.max()) {
            let [offset, error] = [offset, error].map(|nanos| time(nanos as f64));
            clock += &format!(", machines up to {offset} off, corrected to within {error}");
        }
        line(f, "Clock", clock)?;
        let [mean, p99, limit] = [
            live.lateness_mean_ns,
            live.lateness_p99_ns,
            live.lateness_limit_ns,
        ]
        .map(|nanos| time(nanos as f64));
        let lateness = format!("mean {mean} a hop, p99 {p99} (limit {limit})");
        line(f, "Lateness", lateness)
    }

    fn completion(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let chosen = self.0.percentiles();
        let row = |name: String, flows: &Completion| {
            let mut row = vec![name, grouped(flows.count as u64)];
            row.extend(flows.fct_ns?.row(chosen).map(time));
            row.extend(
                flows
                    .slowdown?
                    .row(chosen)
                    .map(|ratio| format!("{ratio:.2}")),
            );
            row.push(format!("{:.2}", flows.fluid_slowdown?.mean));
            Some(row)
        };
        let mut rows = Vec::new();
        let mut above = Bytes::ZERO;
        for class in &self.0.size_classes {
            let name = match class.max_bytes.map(Bytes) {
                Some(max) if above == Bytes::ZERO => format!("up to {max}"),
                Some(max) => format!("{above} to {max}"),
                None => format!("above {above}"),
            };
            above = Bytes(class.max_bytes.unwrap_or(0));
            rows.extend(row(name, &class.completion));
        }
        if rows.len() > 1 {
            rows.extend(row("all".to_owned(), &self.0.completion));
        }
        let tail = headings(chosen);
        let header = format!("Size,flows,FCT mean,{tail},slowdown,{tail},fluid");
        grid(f, &Vec::from_iter(header.split(',')), 1, rows)
    }

    /// The ports that lost, marked, queued or sent the most; failing those, the busiest one.
    fn ports(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut ports = Vec::from_iter(&self.0.ports);
        ports.sort_by(|a, b| a.most_congested_first(b));
        let congested = |port: &&&PortSummary| {
            port.drops + port.marks > 0 || port.queue_mean_pkts >= 0.1 || port.utilization >= 0.5
        };
        let mut shown: Vec<_> = ports.iter().filter(congested).take(MAX_PORTS).collect();
        if shown.is_empty() {
            shown.extend(ports.first());
        }
        let row = |port: &&&PortSummary| {
            let delay = |figure: fn(Spread) -> f64| {
                port.queue_delay_ns.map(figure).map_or("-".to_owned(), time)
            };
            vec![
                port.name.clone(),
                percent(port.utilization),
                format!("{:.1}", port.queue_mean_pkts),
                port.queue_p99_pkts.to_string(),
                port.queue_max_pkts.to_string(),
                delay(|spread| spread.mean),
                delay(|spread| spread.p99),
                grouped(port.tx_packets),
                grouped(port.marks),
                grouped(port.drops),
            ]
        };
        let header = "Port,busy,queue mean,p99,max,delay,p99,packets,marks,drops";
        grid(
            f,
            &Vec::from_iter(header.split(',')),
            1,
            shown.iter().map(row).collect(),
        )?;
        match ports.len() - shown.len() {
            0 => Ok(()),
            rest => writeln!(f, "  {DIM}and {} quieter{DIM:#}", grouped(rest as u64)),
        }
    }
}

/// What the statistics cover, if that is notably less than the whole run.
pub fn measured(run: &Summary) -> Option<String> {
    let ((from, until), end) = (run.measured_time(), run.duration_ns as f64);
    let left_out = run.measured.as_ref().map_or(0, |one| one.flows_left_out);
    let mut text = format!("{} from {}", time(until - from), time(from));
    if left_out > 0 {
        text += &format!(", leaving out {}", counted(left_out as usize, "flow"));
    }
    (left_out > 0 || until - from < 0.99 * end).then_some(text)
}

/// Such as `p50,p99`.
pub(crate) fn headings(percentiles: &[Percentile]) -> String {
    Vec::from_iter(percentiles.iter().map(Percentile::to_string)).join(",")
}

pub(crate) fn line(f: &mut Formatter<'_>, label: &str, text: String) -> fmt::Result {
    writeln!(f, "  {BOLD}{label:<10}{BOLD:#} {text}")
}

/// Columns under a header: the first `names` flush left, the others flush right.
pub(crate) fn grid(
    f: &mut Formatter<'_>,
    header: &[&str],
    names: usize,
    mut rows: Vec<Vec<String>>,
) -> fmt::Result {
    if rows.is_empty() {
        return Ok(());
    }
    rows.insert(0, header.iter().map(|&name| name.to_owned()).collect());
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths: Vec<usize> = (0..header.len()).filter_map(width).collect();
    writeln!(f)?;
    for (n, row) in rows.iter().enumerate() {
        let style = if n == 0 { BOLD } else { Style::new() };
        write!(f, "{style}")?;
        for (column, (cell, &width)) in row.iter().zip(&widths).enumerate() {
            match column < names {
                true => write!(f, "  {cell:<width$}")?,
                false => write!(f, "  {cell:>width$}")?,
            }
        }
        writeln!(f, "{style:#}")?;
    }
    Ok(())
}

/// The counts above zero, each with its label.
pub(crate) fn counts<'a>(counts: impl IntoIterator<Item = (u64, &'a str)>) -> String {
    let present = counts.into_iter().filter(|(count, _)| *count > 0);
    let parts = present.map(|(count, label)| format!("{} {label}", grouped(count)));
    let joined = parts.reduce(|all, part| format!("{all}, {part}"));
    joined.unwrap_or_else(|| "none".to_owned())
}

fn percent(share: f64) -> String {
    Unit::Share.show(share)
}

fn time(nanos: f64) -> String {
    Unit::Nanos.show(nanos)
}
