//! The words and figures of a page. `html!` escapes every value that is not markup already.

use maud::{Markup, html};
use weir_results::internal::counted;
use weir_results::{Comparison, Metric, Summary};

use super::Section;
use crate::draw::cells::{Arrangement, Featured};
use crate::draw::names;
use crate::plot::Pen;

const MAX_TILES: usize = 8;
/// A table with more rows than this starts folded.
const MAX_OPEN_ROWS: usize = 8;
/// Further rows are only in `cells.csv`.
const MAX_ROWS: usize = 500;

pub(super) fn verdict<'a>(
    runs: impl Iterator<Item = &'a Summary> + Clone,
    about: &str,
    problems: &[String],
    warnings: &[String],
) -> Markup {
    let (all, invalid) = (
        runs.clone().count(),
        runs.clone().filter(|run| !run.valid).count(),
    );
    let (class, verdict) = match (all, invalid) {
        (1, 0) => ("valid", "Valid run".to_owned()),
        (_, 0) => ("valid", format!("All {} valid", counted(all, "run"))),
        (1, _) => ("invalid", "Invalid run".to_owned()),
        _ => (
            "invalid",
            format!("{invalid} of {all} runs invalid, and left out of the means"),
        ),
    };
    let mut targets: Vec<&str> = runs.map(|run| run.target.as_str()).collect();
    targets.sort_unstable();
    targets.dedup();
    let place = |target: &str| match target {
        "sim" => "in the simulator".to_owned(),
        "fluid" => "in the fluid model".to_owned(),
        _ => format!("with real packets ({target})"),
    };
    let mut notes = Vec::from_iter(targets.into_iter().map(place)).join(" and ");
    if !about.is_empty() {
        notes += &format!(", {about}");
    }
    html! {
        p.verdict { strong class=(class) { (verdict) } " " (notes) }
        @for problem in problems { p.problem { (problem) } }
        @for warning in warnings { p.warning { (warning) } }
    }
}

/// Text in which blank lines end paragraphs, and backticks enclose code.
pub(super) fn paragraphs(text: &str) -> Markup {
    html! {
        @for paragraph in text.split_terminator("\n\n") {
            p {
                @for (n, piece) in paragraph.trim().split('`').enumerate() {
                    @if n % 2 == 0 { (piece) } @else { code { (piece) } }
                }
            }
        }
    }
}

/// A name after a dot of its colour.
pub(super) fn keyed(name: &str, pen: Pen) -> Markup {
    html! {
        i.key style={ "background:" (pen.colour()) ";opacity:" (pen.opacity.to_string()) } {}
        (name)
    }
}

/// A figure with a space before its unit.
pub(super) fn spaced(figure: &str) -> String {
    match figure.find(|c: char| c.is_ascii_alphabetic()) {
        Some(unit) => format!("{}\u{a0}{}", &figure[..unit], &figure[unit..]),
        None => figure.to_owned(),
    }
}

/// A small heading, with the `conditions` that hold beneath it.
pub(super) fn subheading(heading: &str, conditions: &str) -> Markup {
    html! { h3 { (heading) @if !conditions.is_empty() { " · " (conditions) } } }
}

/// Links to the sections, if there are several.
pub(super) fn contents(sections: &[Section]) -> Markup {
    html! {
        @if sections.len() > 1 {
            nav { ol {
                @for section in sections {
                    li { a href={ "#" (section.name) } { (section.heading) } }
                }
            } }
        }
    }
}

pub(super) fn folded(summary: &str, contents: Markup) -> Markup {
    html! { details { summary { (summary) } (contents) } }
}

/// Each tile has a name, a figure and notes.
fn tiles(tiles: impl Iterator<Item = (Markup, String, Markup)>) -> Markup {
    html! {
        div.tiles {
            @for (name, figure, notes) in tiles.take(MAX_TILES) {
                div { span { (name) } b { (spaced(&figure)) } (notes) }
            }
        }
    }
}

pub(super) fn tiles_of_run(run: &Summary) -> Markup {
    let tile = |metric: Metric| {
        let figure = metric.unit().show(metric.of(run)?);
        Some((html! { (metric.label()) }, figure, html! {}))
    };
    let metrics = Metric::headlines([run].into_iter());
    tiles(metrics.into_iter().filter_map(tile))
}

/// The first figure of each featured cell, with the next two beneath it.
pub(super) fn tiles_of_comparison(comparison: &Comparison) -> Markup {
    let (featured, common) = Arrangement::of(comparison).featured();
    let [first, others @ ..] = comparison.metrics() else {
        return html! {};
    };
    let tile = |Featured { label, pen, cell }| {
        let notes = html! {
            @for metric in others.iter().take(2) {
                small { (metric.label()) ": " (spaced(&cell.show(metric).0)) }
            }
        };
        (keyed(&label, pen), cell.show(first).0, notes)
    };
    html! {
        (subheading(first.label(), &common))
        (tiles(featured.into_iter().map(tile)))
    }
}

/// The cells' figures, and the command that gives them.
pub(super) fn table(comparison: &Comparison, command: &str, prominent: bool) -> Markup {
    let (cells, metrics) = (comparison.cells(), comparison.metrics());
    let table = html! {
        div.scroll { table {
            tr {
                @for key in comparison.keys() { th.name { (names::key(key)) } }
                @for metric in metrics { th { (metric.label()) } }
            }
            @for cell in cells.iter().take(MAX_ROWS) {
                tr {
                    @for value in &cell.values { td.name { (names::value(value)) } }
                    @for (mean, margin) in metrics.iter().map(|metric| cell.show(metric)) {
                        td {
                            (spaced(&mean))
                            @if let Some(margin) = margin { " " small { (spaced(&margin)) } }
                        }
                    }
                }
            }
        } }
        @if cells.len() > MAX_ROWS {
            p { "These are the first " (MAX_ROWS) "; " code { "cells.csv" } " has all." }
        }
    };
    html! {
        @if prominent && cells.len() <= MAX_OPEN_ROWS {
            (table)
        } @else {
            (folded(&format!("The figures: {}", comparison.shape()), table))
        }
        @if !command.is_empty() { (folded("The command", html! { pre { (command) } })) }
    }
}

pub(super) fn footer(run: &Summary) -> Markup {
    let (machine, cores) = (&run.machine, counted(run.machine.cores, "core"));
    html! {
        footer { "Weir " (run.version) " on " (machine.cpu) ", " (cores) ", " (machine.kernel) }
    }
}
