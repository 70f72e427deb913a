//! `report.html`: one file that works offline.

mod assets;
mod figures;
mod handout;
mod layout;
mod parts;
mod replay;
mod tables;
mod terms;

use std::path::{Path, PathBuf};

use maud::{Markup, html};
use weir_results::Unit;
use weir_results::internal::{measured, save_drawings};
use weir_results::{Comparison, Error, StoredRun};

use self::figures::{Choice, Figures};
use crate::draw::cells::Arrangement;
use crate::draw::{Detail, coflows, completion, flows, is_stored, jobs, links, machines, queues};
use crate::looks::Looks;
use crate::markup::abridged;
use crate::plot::{Chart, Pen, SLICES};

/// The most runs of one section that are shown in detail.
const MAX_DETAILS: usize = 8;
/// The most characters of a scenario that a page quotes.
const MAX_SCENARIO: usize = 20_000;

/// One comparison on a page.
#[derive(Clone, Copy, Debug)]
pub struct Section<'a> {
    /// Begins the names of its plots' files, unless it is empty.
    pub name: &'a str,
    /// Its heading, if any.
    pub heading: &'a str,
    /// What to look at.
    pub text: &'a str,
    /// The command that gives its runs.
    pub command: &'a str,
    /// Its runs.
    pub comparison: &'a Comparison,
    /// Whether to plot its figures against its keys.
    pub figures: bool,
    /// Whether to show some of its runs in detail.
    pub details: bool,
}

impl<'a> Section<'a> {
    /// All there is to show of `comparison`, without words.
    pub fn of(comparison: &'a Comparison) -> Self {
        Self {
            name: "",
            heading: "",
            text: "",
            command: "",
            comparison,
            figures: true,
            details: true,
        }
    }
}

/// A report, and the plots that are in it.
pub struct Page {
    title: String,
    handout: Markup,
    body: Markup,
    figures: Figures,
}

impl Page {
    fn new(title: &str, body: Markup, figures: Figures) -> Self {
        Self {
            title: title.to_owned(),
            handout: html! {},
            body,
            figures,
        }
    }

    /// The report of one run.
    pub fn of_run(run: &StoredRun) -> Result<Self, Error> {
        let (summary, looks) = (run.summary(), Looks::of([run.summary()]));
        let transports = looks.titles(&summary.names());
        let mut title = format!("{transports} on {} hosts", summary.hosts);
        let job_scheduler = summary.jobs.iter().flat_map(|jobs| &jobs.scheduler);
        title.extend(job_scheduler.map(|name| format!(", with jobs under {name}")));
        let length = parts::spaced(&Unit::Nanos.show(summary.duration_ns as f64));
        let mut about = format!("{length} of scenario time, seed {}", summary.seed);
        about.extend(measured(summary).map(|time| format!("; measured for {time}")));
        let mut figures = Figures::default();
        let body = html! {
            (parts::verdict([summary].into_iter(), &about, &summary.problems, &summary.warnings))
            (parts::tiles_of_run(summary))
            @if has_details(run) {
                @let runs = [Detail::read(run, transports, Pen::of(&looks, summary.schemes()))?];
                (one_run(&mut figures, "", &runs[0], 1, overlays(&runs)))
            }
            (parts::footer(summary))
        };
        Ok(Self::new(&title, body, figures))
    }

    /// The report of one or more comparisons. The first gives the headline figures.
    pub fn of_sections(
        title: &str,
        introduction: &str,
        sections: &[Section],
    ) -> Result<Self, Error> {
        let comparisons = || sections.iter().map(|section| section.comparison);
        let runs = || {
            comparisons()
                .flat_map(Comparison::runs)
                .map(StoredRun::summary)
        };
        let problems: Vec<String> = comparisons().flat_map(Comparison::problems).collect();
        // A section with a heading shows its own, after the words that may explain them.
        let headless = sections.iter().filter(|one| one.heading.is_empty());
        let warnings = Vec::from_iter(headless.flat_map(|one| one.comparison.warnings()));
        let mut figures = Figures::default();
        let body = html! {
            (parts::verdict(runs(), "", &problems, &warnings))
            (parts::paragraphs(introduction))
            @if let Some(first) = comparisons().next().filter(|first| first.condition().is_none()) {
                (parts::tiles_of_comparison(first))
            }
            (parts::contents(sections))
            @for one in sections { (section(&mut figures, one)?) }
            @if let Some(first) = runs().next() { (parts::footer(first)) }
        };
        Ok(Self::new(title, body, figures))
    }

    /// A report of `charts` alone.
    pub fn of_charts(title: &str, introduction: &str, charts: Vec<Chart>) -> Self {
        let mut figures = Figures::default();
        let body = html! { (parts::paragraphs(introduction)) (figures.grid("", charts)) };
        Self::new(title, body, figures)
    }

    /// Shows a lab's handout under the title. Any HTML in its `markdown` stays text, and a section
    /// headed "Expected results" starts folded.
    #[must_use]
    pub fn with_handout(self, markdown: &str) -> Self {
        let handout = handout::of(markdown);
        Self { handout, ..self }
    }

    /// Writes `report.html` into `folder`, and each plot into `plots` as SVG, PDF and CSV. Earlier
    /// drawings are replaced. Returns the path of the page.
    pub fn save(&self, folder: &Path) -> Result<PathBuf, Error> {
        let html = assets::document(&self.title, html! { (self.handout) (self.body) });
        save_drawings(folder, &html, self.figures.drawings())
    }
}

/// Whether more than its summary was kept.
fn has_details(run: &StoredRun) -> bool {
    is_stored(run, "flows.csv")
}

fn section(figures: &mut Figures, section: &Section) -> Result<Markup, Error> {
    let (comparison, arrangement) = (section.comparison, Arrangement::of(section.comparison));
    Ok(html! {
        section {
            @if !section.heading.is_empty() { h2 id=(section.name) { (section.heading) } }
            (parts::paragraphs(section.text))
            @if !section.heading.is_empty() { (parts::warnings(&comparison.warnings())) }
            @if let Some(limits) = tables::limits(comparison, &arrangement.looks) { (limits) }
            @if section.figures { (figures.grid(section.name, arrangement.charts())) }
            (tables::cells(comparison, &arrangement.looks, !section.figures))
            @if let Some(run) = comparison.runs().next() {
                (terms::of(comparison.metrics(), run.summary()))
            }
            @if !section.command.is_empty() {
                (parts::folded("The command", html! { pre { (section.command) } }))
            }
            @if section.details { (details(figures, section, &arrangement)?) }
        }
    })
}

/// The first seed of the featured cells: all in the same charts, and then each under a tab.
fn details(
    figures: &mut Figures,
    section: &Section,
    arrangement: &Arrangement,
) -> Result<Markup, Error> {
    let (featured, common) = arrangement.featured();
    let runs = featured.into_iter().take(MAX_DETAILS).filter_map(|one| {
        let run = one.cell.runs.first().filter(|run| has_details(run))?;
        let note = if run.summary().valid {
            ""
        } else {
            " (invalid)"
        };
        Some(Detail::read(run, one.label + note, one.pen))
    });
    let runs: Vec<Detail> = runs.collect::<Result<_, _>>()?;
    Ok(html! {
        @if !runs.is_empty() {
            @if section.figures { (parts::subheading("The first seed in detail", &common)) }
            (figures.grid(section.name, overlays(&runs)))
            (parts::subheading("Each run by itself", ""))
            div.runs {
                div.tabs {
                    @for run in &runs {
                        button type="button" { (parts::keyed(&run.label, run.pen)) }
                    }
                }
                @for run in &runs {
                    @let prefix = figures::joined(section.name, &figures::slug(&run.label));
                    (one_run(figures, &prefix, run, runs.len(), Vec::new()))
                }
            }
        }
    })
}

/// One of so many `runs`: its replay, its charts and `more`, and its tables.
fn one_run(
    figures: &mut Figures,
    prefix: &str,
    run: &Detail,
    runs: usize,
    more: Vec<Chart>,
) -> Markup {
    let before = [
        machines::timeline(run),
        machines::occupancy(run),
        jobs::timeline(run),
        coflows::timeline(run),
    ];
    let queue = (run.busiest.first()).and_then(|&port| queues::queue(run, port, SLICES));
    let after = [
        flows::shares(run),
        links::pauses(run),
        links::utilization(run),
        flows::timeline(run),
    ];
    html! {
        div.run {
            (replay::figure(run))
            div.figures {
                @for chart in before.into_iter().flatten() { (figures.one(prefix, chart, None)) }
                @if let Some(chart) = queue {
                    (figures.one(prefix, chart, Some(Choice::of_ports(run, runs))))
                }
                @if let Some(chart) = flows::windows(run) {
                    (figures.one(prefix, chart, Some(Choice::of_flows(run, runs))))
                }
                @for chart in after.into_iter().flatten().chain(more) {
                    (figures.one(prefix, chart, None))
                }
            }
            (tables::of_run(run))
            (parts::folded(
                "The scenario, with every default",
                html! { pre { (abridged(&run.scenario, MAX_SCENARIO)) } },
            ))
        }
    }
}

/// The charts that overlay several runs. If flows arrive over time, completion times come first.
fn overlays(runs: &[Detail]) -> Vec<Chart> {
    let [mean, tail] = completion::slowdowns(runs);
    let arrivals = mean.is_some();
    let mut charts = [
        queues::queues(runs).filter(|_| runs.len() > 1),
        queues::round_trips(runs),
        queues::distribution(runs),
        queues::delays(runs),
        completion::against_sharing(runs),
        mean,
        tail,
        completion::distribution(runs),
    ];
    if arrivals {
        charts.rotate_left(4);
    }
    let of_groups = [
        jobs::distribution(runs),
        jobs::by_size(runs),
        coflows::distribution(runs),
        coflows::by_shape(runs),
    ];
    of_groups.into_iter().chain(charts).flatten().collect()
}
