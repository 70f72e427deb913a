//! The readers of files. Each gives a value that can be used, or a message.

use std::path::{Path, PathBuf};

use tempfile::TempDir;
use weir_controller::bmv2::{Kind, Program};
use weir_labs::Lab;
use weir_report::{Page, StoredRun, Table, digest};
use weir_scenario::workload::{Distribution, Unit};
use weir_scenario::{Error, Inventory, Plan, Scenario};
use weir_sweep::Gathered;

thread_local! {
    static FOLDER: TempDir = TempDir::new().unwrap();
}

fn folder() -> PathBuf {
    FOLDER.with(|folder| folder.path().to_owned())
}

fn saved(name: &str, input: &[u8]) -> PathBuf {
    let path = folder().join(name);
    std::fs::write(&path, input).unwrap();
    path
}

/// A scenario's paths, even escaped ones, could lead out of the folder.
fn could_name_a_path(scenario: &[u8]) -> bool {
    scenario.iter().any(|byte| b"/\\".contains(byte))
}

fn explained<T>(outcome: Result<T, Error>) -> Option<T> {
    let check = |error: &Error| assert!(error.to_string().contains("help: "), "{error}");
    outcome.inspect_err(check).ok()
}

/// A scenario, and after any NUL an override. One that is accepted reads back from its resolved form.
pub(super) fn scenario(input: &[u8]) {
    if could_name_a_path(input) {
        return;
    }
    let text = String::from_utf8_lossy(input);
    let mut parts = text.split('\0');
    let (text, overrides) = (
        parts.next().unwrap(),
        Vec::from_iter(parts.map(String::from)),
    );
    let Some(scenario) = explained(Scenario::parse(text, "fuzz", &folder(), &overrides)) else {
        return;
    };
    let resolved = scenario.resolved();
    if resolved.inputs.is_empty() {
        let again = Scenario::parse(&resolved.toml, "resolved", Path::new(""), &[]);
        assert_eq!(again.unwrap().resolved().toml, resolved.toml);
    }
    explained(scenario.plan());
}

/// A list of flows, in any of its formats.
pub(super) fn flows(input: &[u8]) {
    trace("flows", input);
}

/// A trace in the format of the coflow-benchmark.
pub(super) fn coflows(input: &[u8]) {
    trace("coflows", input);
}

/// The plan of 16 hosts whose traffic is `input`, a file of this `kind`.
pub(super) fn plan_of(kind: &str, input: &[u8]) -> Option<Plan> {
    saved("trace", input);
    let text = format!(
        r#"
        topology = {{ kind = "star", hosts = 16, rate = "1Gbps", delay = "1us" }}
        traffic = [{{ kind = "{kind}", file = "trace" }}]
        "#
    );
    let plan = Scenario::parse(&text, "fuzz", &folder(), &[]).and_then(|scenario| scenario.plan());
    explained(plan)
}

fn trace(kind: &str, input: &[u8]) {
    for flow in plan_of(kind, input).iter().flat_map(|plan| &plan.flows) {
        assert!(flow.src != flow.dst && flow.src.max(flow.dst).index() < 16);
        assert!(flow.bytes.is_some_and(|bytes| bytes.0 > 0));
    }
}

/// A distribution of sizes.
pub(super) fn workload(input: &[u8]) {
    let path = saved("sizes", input);
    for unit in [None, Some(Unit::Bytes), Some(Unit::Packets)] {
        if let Some(sizes) = explained(Distribution::load(&path, unit)) {
            let quantiles = [0.0, 0.1, 0.5, 0.9, 0.999_999].map(|share| sizes.quantile(share).0);
            assert!(quantiles.is_sorted() && quantiles[0] > 0, "{quantiles:?}");
            assert!(sizes.mean_bytes() > 0.0 && sizes.mean_wire_bytes().is_finite());
        }
    }
}

/// The machines of a cluster.
pub(super) fn inventory(input: &[u8]) {
    let topology = &super::messages::PLAN.topology;
    let inventory = explained(Inventory::load(&saved("inventory", input), topology));
    for placed in inventory.iter().flat_map(|inventory| &inventory.placements) {
        assert_eq!(placed.ports.len(), topology.ports(placed.node).len());
        assert!(!placed.ssh.is_empty() && !placed.ssh.starts_with('-'));
    }
}

/// The files of a stored run, parted by NULs. Their checksums are made to match, and they are drawn.
pub(super) fn results(input: &[u8]) {
    const FILES: [&str; 7] = [
        "summary.json",
        "scenario.toml",
        "flows.csv",
        "rounds.csv",
        "port-series.csv",
        "flow-series.csv",
        "setup.json",
    ];
    let mut parts = input.split(|&byte| byte == 0);
    let mut checksums = String::new();
    for name in FILES {
        let contents = parts.next().unwrap_or_default();
        if name == "scenario.toml" && could_name_a_path(contents) {
            return;
        }
        saved(name, contents);
        checksums += &format!("{}  {name}\n", digest(contents));
    }
    saved("SHA256SUMS", checksums.as_bytes());
    if let Ok(run) = StoredRun::open(&folder()) {
        assert!(!Table(run.summary()).to_string().is_empty());
        let _ = Page::of_run(&run);
    }
}

/// What a sweep or a lab says of itself. The folder has no runs, and both must notice that.
pub(super) fn manifest(input: &[u8]) {
    saved("sweep.json", input);
    assert!(Gathered::read(&folder(), &[]).is_err());
    saved("lab.toml", input);
    if let Ok(lab) = Lab::read(&folder()) {
        assert!(lab.findings(&folder()).is_err());
        if !could_name_a_path(input) {
            saved("a.toml", b"");
            let (keys, cells) = (["transport.kind".to_owned()], [vec!["reno".to_owned()]]);
            for (_, expectation) in lab.expectations(&folder()).unwrap_or_default() {
                explained(expectation.check(&keys, &cells));
            }
        }
    }
}

/// A compiled P4 program, as given to `--p4`.
pub(super) fn program(input: &[u8]) {
    saved("program.json", input);
    for kind in [Kind::Ecn, Kind::Rcp] {
        if let Ok((program, _)) = Program::load(&folder().join("program.json"), kind) {
            assert_eq!(program.json().as_bytes(), input);
        }
    }
}
