//! What the searches found, as a table, as JSON and as plots.

use std::fmt::{self, Display, Formatter};
use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use weir_pktgen::{Measurement, Method, Sizes};
use weir_report::Page;
use weir_wire::Rate;

use super::Args;
use super::plots::{self, ETHERNETS};
use crate::cli::failure::Failure;
use crate::cli::pktgen::{latencies, rates};

const COLUMNS: &str =
    "policy    size    Mpps L2 Gb/s L1 Gb/s  10GbE  25GbE 100GbE   p50 us   p99 us p99.9 us  limit";

pub(super) struct Results {
    pub(super) method: Method,
    ports: Vec<String>,
    switch_ports: Vec<String>,
    runs_the_switch: bool,
    pub(super) rows: Vec<Measurement>,
}

/// Makes sure, before the first trial, that the results will have a place.
pub(super) fn reserve(folder: &Path) -> Result<(), Failure> {
    let listed = fs::create_dir_all(folder).and_then(|()| fs::read_dir(folder));
    let cause = match listed.map(|mut entries| entries.next()) {
        Ok(None) => return Ok(()),
        Ok(Some(_)) => "it holds files".to_owned(),
        Err(cause) => cause.to_string(),
    };
    Err(Failure::input(format_args!(
        "cannot put results in {}: {cause}; choose a new or empty folder",
        folder.display()
    )))
}

impl Results {
    pub(super) fn new(args: &Args) -> Self {
        let names = |ports: &[_]| ports.iter().map(ToString::to_string).collect();
        Self {
            method: args.into(),
            ports: names(&args.ports),
            switch_ports: names(&args.switch_ports),
            runs_the_switch: args.runs_the_switch(),
            rows: Vec::new(),
        }
    }

    pub(super) fn json(&self) -> Value {
        let row = |row: &Measurement| {
            let rate = row.rate();
            let shares = rate.map(|rate| {
                let share = |gbps| (format!("{gbps}GbE"), rate.share_of(Rate::from_gbps(gbps)));
                Value::from_iter(ETHERNETS.map(share))
            });
            json!({
                "policy": row.policy.name(),
                "size": row.sizes.to_string(),
                "mean_frame_bytes": row.sizes.mean(row.policy),
                "rate": rate.map(rates),
                "share_of": shares,
                "latency_ns": row.passed.as_ref().map(|(_, lighter)| latencies(lighter)),
                "limit": row.limit.to_string(),
                "trials": row.trials,
            })
        };
        json!({
            "format": 1,
            "version": env!("CARGO_PKG_VERSION"),
            "switch": if self.runs_the_switch { "weir" } else { "external" },
            "ports": self.ports,
            "switch_ports": self.switch_ports,
            "line_rate_bps": self.method.line_rate.as_bps(),
            "flows": self.method.flows,
            "trial_ns": self.method.trial.as_nanos(),
            "resolution": self.method.resolution,
            "tolerance": self.method.tolerance,
            "results": self.rows.iter().map(row).collect::<Value>(),
        })
    }

    pub(super) fn store(&self, folder: &Path) -> Result<(), Failure> {
        let path = folder.join("bench.json");
        fs::write(&path, format!("{:#}\n", self.json())).map_err(|cause| {
            Failure::other(format_args!("cannot write {}: {cause}", path.display()))
        })?;
        let page = Page::of_charts("Zero-loss rate", &self.heading(), plots::of(&self.rows));
        Ok(page.save(folder).map(drop)?)
    }

    fn heading(&self) -> String {
        let Method { flows, trial, .. } = self.method;
        let subject = match (&self.ports[..], &self.switch_ports[..]) {
            ([], _) => "Weir's switch on DPDK rings".to_owned(),
            (ports, []) => format!("From {}", ports.join(" to ")),
            (_, ports) => format!("Weir's switch on {}", ports.join(" and ")),
        };
        let loss = self.method.tolerance * 100.0;
        format!("{subject}: {flows} flows, trials of {trial}, {loss}% loss allowed")
    }
}

impl Display for Results {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}\n\n{COLUMNS}", self.heading())?;
        let mut limits = Vec::new();
        for row in &self.rows {
            // A frame grows to hold its shim, so a fixed size is shown as it was sent.
            let size = match row.sizes == Sizes::IMIX {
                true => row.sizes.to_string(),
                false => row.sizes.mean(row.policy).to_string(),
            };
            write!(f, "{:8}{size:>6}", row.policy)?;
            if let Some((rate, (_, lighter))) = row.rate().zip(row.passed.as_ref()) {
                let (mpps, l2, l1) = (rate.pps / 1e6, rate.l2_bps() / 1e9, rate.l1_bps() / 1e9);
                write!(f, "{mpps:8.3}{l2:8.3}{l1:8.3}")?;
                for gbps in ETHERNETS {
                    write!(f, "{:6.1}%", rate.share_of(Rate::from_gbps(gbps)) * 100.0)?;
                }
                for share in [0.5, 0.99, 0.999] {
                    let latency = lighter.latency(share).unwrap_or_default();
                    write!(f, "{:9.1}", latency.as_secs_f64() * 1e6)?;
                }
            } else {
                write!(f, "    {:68}", "no rate passed")?;
            }
            writeln!(f, "  {}", row.limit)?;
            if !limits.contains(&row.limit) {
                limits.push(row.limit);
            }
        }
        writeln!(f, "\nLatency is measured at half the rate found.")?;
        let mut limits = limits.into_iter();
        limits.try_for_each(|limit| writeln!(f, "{limit}: {}.", limit.explanation()))
    }
}
