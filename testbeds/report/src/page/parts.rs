//! The words and figures of a page. `html!` escapes every value that is not markup already.

use maud::{Markup, PreEscaped, html};
use serde::Serialize;
use weir_results::internal::{counted, measured};
use weir_results::{Comparison, Metric, Summary};

use super::{Section, terms};
use crate::draw::cells::{Arrangement, Featured};
use crate::plot::Pen;

const MAX_TILES: usize = 8;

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
        (self::warnings(warnings))
    }
}

pub(super) fn warnings(warnings: &[String]) -> Markup {
    html! { @for warning in warnings { p.warning { (warning) } } }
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
        i.key style={ "background:" (pen.colour()) } {}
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
    html! {
        (tiles(metrics.iter().copied().filter_map(tile)))
        (terms::of(&metrics, run))
    }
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
    let run = featured.first().and_then(|one| one.cell.runs.first());
    let run = run.map(|run| run.summary());
    html! {
        (subheading(first.label(), &common))
        (tiles(featured.into_iter().map(tile)))
        @if let Some(time) = run.and_then(measured) {
            p.note { "Measured for " (time) ". Charts of queues and goodput shade the rest." }
        }
    }
}

/// Data for the page's scripts.
pub(super) fn json(data: &impl Serialize) -> Markup {
    let json = serde_json::to_string(data).expect("every key is a string or a number");
    // Without a `<`, no name can end the element.
    html! { script type="application/json" { (PreEscaped(json.replace('<', "\\u003c"))) } }
}

pub(super) fn footer(run: &Summary) -> Markup {
    let (machine, cores) = (&run.machine, counted(run.machine.cores, "core"));
    html! {
        footer { "Weir " (run.version) " on " (machine.cpu) ", " (cores) ", " (machine.kernel) }
    }
}
