//! PFC, `line-rate` and DCQCN, as `docs/lossless.md` has them. The rules that need no network are
//! tested beside their code.

mod dcqcn;
mod deadlock;
mod headroom;
mod pfc;
mod recovery;

use std::ops::ControlFlow;
use std::path::Path;

use weir_report::Report;
use weir_scenario::Scenario;

use crate::{Run, split};

/// Eight senders of 2 MB into `s0:h0`.
const INCAST: &str = r#"
topology = { kind = "star", hosts = 9, rate = "100Gbps", delay = "1us" }
transport = { kind = "line-rate", handshake = false }
traffic = [{ kind = "flow", from = "h1..h8", to = "h0", bytes = "2MB" }]
"#;

/// As [`Run::text`], with the pauses and any deadlock in the summary.
fn run(toml: &str, overrides: &str) -> Run {
    let scenario = Scenario::parse(toml, "test.toml", Path::new("."), &split(overrides));
    let plan = scenario.and_then(|scenario| scenario.plan());
    let plan = plan.unwrap_or_else(|error| panic!("{error}\n{toml}"));
    let measured = weir_sim::measure(&plan, None, |_| ControlFlow::Continue(())).unwrap();
    let report = Report::with_details(&plan, &measured.records, &measured.details);
    let (summary, records) = (report.summary().clone(), measured.records.clone());
    assert!(summary.valid);
    Run {
        details: measured.details,
        plan,
        records,
        summary,
    }
}

fn drops(run: &Run) -> u64 {
    run.summary.ports.iter().map(|port| port.drops).sum()
}

fn pauses(run: &Run) -> u64 {
    let classes = run.summary.ports.iter().flat_map(|port| &port.pauses);
    classes.map(|class| class.count).sum()
}

fn warns(run: &Run, words: &str) -> bool {
    let mut warnings = run.summary.warnings.iter();
    warnings.any(|warning| warning.contains(words))
}
