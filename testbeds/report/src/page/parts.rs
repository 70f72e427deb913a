//! The words and figures of a page, as HTML.

use super::Section;
use crate::draw::cells::{Arrangement, Featured};
use crate::draw::names;
use crate::markup::Text;
use crate::plot::Pen;
use weir_results::internal::counted;
use weir_results::{Comparison, Metric, Summary};

const MAX_TILES: usize = 8;
/// A table with more rows than this starts folded. `cells.csv` has those past the second limit.
const MAX_OPEN_ROWS: usize = 8;
const MAX_ROWS: usize = 500;

pub(super) fn verdict<'a>(
    runs: impl Iterator<Item = &'a Summary> + Clone,
    about: &str,
    problems: &[String],
    warnings: &[String],
) -> String {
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
    let mut html = format!(
        "<p class=\"verdict\"><strong class=\"{class}\">{verdict}</strong> {}</p>\n",
        Text(&notes)
    );
    for (class, remarks) in [("problem", problems), ("warning", warnings)] {
        html.extend(
            remarks
                .iter()
                .map(|remark| format!("<p class=\"{class}\">{}</p>\n", Text(remark))),
        );
    }
    html
}

/// Text in which blank lines end paragraphs, and backticks enclose code.
pub(super) fn paragraphs(text: &str) -> String {
    let paragraph = |paragraph: &str| {
        let pieces = paragraph
            .trim()
            .split('`')
            .enumerate()
            .map(|(n, piece)| match n % 2 {
                0 => Text(piece).to_string(),
                _ => format!("<code>{}</code>", Text(piece)),
            });
        format!("<p>{}</p>\n", String::from_iter(pieces))
    };
    text.split_terminator("\n\n").map(paragraph).collect()
}

/// A name after a dot of its colour.
pub(super) fn keyed(name: &str, pen: Pen) -> String {
    format!(
        "<i class=\"key\" style=\"background:{};opacity:{}\"></i>{}",
        pen.colour(),
        pen.opacity,
        Text(name)
    )
}

/// A figure with a space before its unit.
pub(super) fn spaced(figure: &str) -> String {
    match figure.find(|c: char| c.is_ascii_alphabetic()) {
        Some(unit) => format!("{}\u{a0}{}", &figure[..unit], &figure[unit..]),
        None => figure.to_owned(),
    }
}

/// A small heading, with the `conditions` that hold beneath it.
pub(super) fn subheading(heading: &str, conditions: &str) -> String {
    match conditions {
        "" => format!("<h3>{heading}</h3>\n"),
        _ => format!("<h3>{heading} · {}</h3>\n", Text(conditions)),
    }
}

/// Links to the sections, if there are several.
pub(super) fn contents(sections: &[Section]) -> String {
    let link = |section: &Section| {
        let (name, heading) = (Text(section.name), Text(section.heading));
        format!("<li><a href=\"#{name}\">{heading}</a>")
    };
    let links = String::from_iter(sections.iter().map(link));
    match sections.len() {
        ..2 => String::new(),
        _ => format!("<nav><ol>{links}</ol></nav>\n"),
    }
}

pub(super) fn folded(summary: &str, html: &str) -> String {
    format!(
        "<details><summary>{}</summary>{html}</details>\n",
        Text(summary)
    )
}

fn tiles(tiles: impl Iterator<Item = [String; 3]>) -> String {
    let tile = |[name, figure, notes]: [String; 3]| {
        let figure = spaced(&figure);
        format!("<div><span>{name}</span><b>{figure}</b>{notes}</div>")
    };
    format!(
        "<div class=\"tiles\">{}</div>\n",
        String::from_iter(tiles.take(MAX_TILES).map(tile))
    )
}

pub(super) fn tiles_of_run(run: &Summary) -> String {
    let tile = |metric: Metric| {
        Some([
            metric.label().to_owned(),
            metric.unit().show(metric.of(run)?),
            String::new(),
        ])
    };
    tiles(
        Metric::headlines([run].into_iter())
            .into_iter()
            .filter_map(tile),
    )
}

/// The first figure of each featured cell, with the next two beneath it.
pub(super) fn tiles_of_comparison(comparison: &Comparison) -> String {
    let (featured, common) = Arrangement::of(comparison).featured();
    let [first, others @ ..] = &comparison.metrics()[..] else {
        return String::new();
    };
    let tile = |Featured { label, pen, cell }| {
        let note = |metric: &Metric| {
            format!(
                "<small>{}: {}</small>",
                metric.label(),
                spaced(&cell.show(metric).0)
            )
        };
        [
            keyed(&label, pen),
            cell.show(first).0,
            others.iter().take(2).map(note).collect(),
        ]
    };
    subheading(first.label(), &common) + &tiles(featured.into_iter().map(tile))
}

/// The cells' figures, and the command that gives them.
pub(super) fn table(comparison: &Comparison, command: &str, prominent: bool) -> String {
    let mut html = String::from("<div class=\"scroll\"><table><tr>");
    html.extend(
        comparison
            .keys()
            .iter()
            .map(|key| format!("<th class=\"name\">{}", Text(names::key(key)))),
    );
    html.extend(
        comparison
            .metrics()
            .iter()
            .map(|metric| format!("<th>{}", metric.label())),
    );
    for cell in comparison.cells().iter().take(MAX_ROWS) {
        html += "\n<tr>";
        html.extend(
            cell.values
                .iter()
                .map(|value| format!("<td class=\"name\">{}", Text(&names::value(value)))),
        );
        for (mean, margin) in comparison.metrics().iter().map(|metric| cell.show(metric)) {
            html += &format!("<td>{}", spaced(&mean));
            html.extend(margin.map(|margin| format!(" <small>{}</small>", spaced(&margin))));
        }
    }
    html += "</table></div>";
    if comparison.cells().len() > MAX_ROWS {
        html += &format!("<p>These are the first {MAX_ROWS}; <code>cells.csv</code> has all.</p>");
    }
    let mut html = match prominent && comparison.cells().len() <= MAX_OPEN_ROWS {
        true => html,
        false => folded(&format!("The figures: {}", comparison.shape()), &html),
    };
    if !command.is_empty() {
        html += &folded("The command", &format!("<pre>{}</pre>", Text(command)));
    }
    html
}

pub(super) fn footer(run: &Summary) -> String {
    let (version, machine) = (&run.version, &run.machine);
    let cores = counted(machine.cores, "core");
    let about = format!(
        "Weir {version} on {}, {cores}, {}",
        machine.cpu, machine.kernel
    );
    format!("<footer>{}</footer>\n", Text(&about))
}
