//! `report.html`: one file that works offline.

mod layout;
mod parts;
mod replay;

use std::path::{Path, PathBuf};

use weir_results::internal::{PAGE_SIGNATURE, save_drawings};

use crate::draw::cells::Arrangement;
use crate::draw::{Detail, coflows, completion, flows, names, queues};
use crate::markup::{Text, abridged};
use crate::plot::{Chart, Pen};
use weir_results::Unit;
use weir_results::{Comparison, Error, StoredRun};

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
    body: String,
    charts: Vec<Chart>,
}

impl Page {
    /// The report of one run.
    pub fn of_run(run: &StoredRun) -> Result<Self, Error> {
        let (summary, transports) = (run.summary(), names::transports(&run.summary().names()));
        let mut page = Self::new(&format!("{transports} on {} hosts", summary.hosts));
        let length = parts::spaced(&Unit::Nanos.show(summary.duration_ns as f64));
        let mut about = format!("{length} of scenario time, seed {}", summary.seed);
        about.extend(
            weir_results::internal::measured(summary).map(|time| format!("; measured for {time}")),
        );
        page.body += &parts::verdict(
            [summary].into_iter(),
            &about,
            &summary.problems,
            &summary.warnings,
        );
        page.body += &parts::tiles_of_run(summary);
        let detail = [Detail::read(run, transports, Pen::of(summary.schemes()))?];
        page.run("", &detail[0], overlays(&detail));
        page.body += &parts::footer(summary);
        Ok(page)
    }

    /// The report of one or more comparisons. The first gives the headline figures.
    pub fn of_sections(
        title: &str,
        introduction: &str,
        sections: &[Section],
    ) -> Result<Self, Error> {
        let mut page = Self::new(title);
        let comparisons = || sections.iter().map(|section| section.comparison);
        let runs = comparisons()
            .flat_map(Comparison::runs)
            .map(StoredRun::summary);
        let problems: Vec<String> = comparisons().flat_map(Comparison::problems).collect();
        let warnings: Vec<String> = comparisons().flat_map(Comparison::warnings).collect();
        page.body += &parts::verdict(runs.clone(), "", &problems, &warnings);
        page.body += &parts::paragraphs(introduction);
        page.body
            .extend(comparisons().next().map(parts::tiles_of_comparison));
        page.body += &parts::contents(sections);
        for section in sections {
            page.section(section)?;
        }
        page.body.extend(runs.take(1).map(parts::footer));
        Ok(page)
    }

    /// A report of `charts` alone.
    pub fn of_charts(title: &str, introduction: &str, charts: Vec<Chart>) -> Self {
        let mut page = Self::new(title);
        page.body += &parts::paragraphs(introduction);
        page.figures("", charts);
        page
    }

    /// Writes `report.html` into `folder`, and each plot into `plots` as SVG and CSV. Earlier
    /// drawings are replaced. Returns the path of the page.
    pub fn save(&self, folder: &Path) -> Result<PathBuf, Error> {
        let html = format!(
            include_str!("page.html"),
            signature = PAGE_SIGNATURE,
            title = Text(&self.title),
            style = include_str!("page.css"),
            body = self.body,
            tabs = include_str!("tabs.js"),
            replay = include_str!("replay.js"),
        );
        let charts = self.charts.iter();
        let charts = charts.map(|chart| (&*chart.name, chart.to_string(), chart.to_csv()));
        save_drawings(folder, &html, charts.collect())
    }

    fn new(title: &str) -> Self {
        Self {
            title: title.to_owned(),
            body: String::new(),
            charts: Vec::new(),
        }
    }

    fn section(&mut self, section: &Section) -> Result<(), Error> {
        let arrangement = Arrangement::of(section.comparison);
        self.body += "<section>\n";
        if !section.heading.is_empty() {
            let (name, heading) = (Text(section.name), Text(section.heading));
            self.body += &format!("<h2 id=\"{name}\">{heading}</h2>\n");
        }
        self.body += &parts::paragraphs(section.text);
        if section.figures {
            self.figures(section.name, arrangement.charts());
        }
        self.body += &parts::table(section.comparison, section.command, !section.figures);
        if section.details {
            self.details(section, &arrangement)?;
        }
        self.body += "</section>\n";
        Ok(())
    }

    /// The first seed of the featured cells: all in the same charts, and then each under a tab.
    fn details(&mut self, section: &Section, arrangement: &Arrangement) -> Result<(), Error> {
        let (featured, common) = arrangement.featured();
        let runs = featured.into_iter().take(MAX_DETAILS);
        let runs = runs.filter_map(|one| {
            let run = one.cell.runs.first()?;
            let note = if run.summary().valid {
                ""
            } else {
                " (invalid)"
            };
            Some(Detail::read(run, one.label + note, one.pen))
        });
        let runs: Vec<Detail> = runs.collect::<Result<_, _>>()?;
        if section.figures {
            self.body += &parts::subheading("The first seed in detail", &common);
        }
        self.figures(section.name, overlays(&runs));
        self.body += &parts::subheading("Each run by itself", "");
        self.body += "<div class=\"runs\">\n<div class=\"tabs\">";
        for run in &runs {
            self.body += &format!(
                "<button type=\"button\">{}</button>",
                parts::keyed(&run.label, run.pen)
            );
        }
        self.body += "</div>\n";
        for (number, run) in (1..).zip(&runs) {
            self.body += "<div class=\"run\">\n";
            self.run(
                &joined(section.name, &format!("run{number}")),
                run,
                Vec::new(),
            );
            self.body += "</div>\n";
        }
        self.body += "</div>\n";
        Ok(())
    }

    fn run(&mut self, prefix: &str, run: &Detail, more: Vec<Chart>) {
        let own = [
            coflows::timeline(run),
            queues::queue(run),
            flows::windows(run),
            flows::shares(run),
            flows::timeline(run),
        ];
        self.body += &replay::figure(run);
        self.figures(prefix, own.into_iter().flatten().chain(more).collect());
        let scenario = format!(
            "<pre>{}</pre>",
            Text(&abridged(&run.scenario, MAX_SCENARIO))
        );
        self.body += &parts::folded("The scenario, with every default", &scenario);
    }

    fn figures(&mut self, prefix: &str, charts: Vec<Chart>) {
        self.body += "<div class=\"figures\">\n";
        for mut chart in charts {
            chart.name = joined(prefix, &chart.name);
            let (name, caption) = (Text(&chart.name), Text(&chart.caption));
            self.body += &format!(
                "<figure>{chart}<figcaption>{caption} <a href=\"plots/{name}.svg\">SVG</a>&nbsp;\
                 <a href=\"plots/{name}.csv\">CSV</a></figcaption></figure>\n"
            );
            self.charts.push(chart);
        }
        self.body += "</div>\n";
    }
}

/// The charts that hold any number of runs. Where flows come and go, their times matter the most.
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
    let of_coflows = [coflows::distribution(runs), coflows::by_shape(runs)];
    of_coflows.into_iter().chain(charts).flatten().collect()
}

fn joined(prefix: &str, name: &str) -> String {
    match prefix {
        "" => name.to_owned(),
        _ => format!("{prefix}-{name}"),
    }
}
