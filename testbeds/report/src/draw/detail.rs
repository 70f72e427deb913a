//! The flows and time series of a stored run.

use std::collections::BTreeMap;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use weir_scenario::{Plan, Scenario};
use weir_switch::Depth;
use weir_topology::{Endpoint, NodeId};

use super::coflows::CoflowRow;
use crate::plot::{Axis, Pen};
use weir_results::internal::{QUEUE_DELAYS, QUEUE_LENGTHS};
use weir_results::{Error, StoredRun, Summary};

/// All that a run recorded. Times are in nanoseconds.
pub(crate) struct Detail<'a> {
    /// What tells it from the runs beside it.
    pub(crate) label: String,
    pub(crate) pen: Pen,
    pub(crate) summary: &'a Summary,
    pub(crate) plan: Plan,
    /// The resolved scenario.
    pub(crate) scenario: String,
    /// In order of id.
    pub(crate) flows: Vec<FlowRow>,
    pub(crate) coflows: Vec<CoflowRow>,
    pub(crate) ports: BTreeMap<Endpoint, Vec<PortSample>>,
    /// By id, for the flows that have a series.
    pub(crate) traces: BTreeMap<usize, Vec<FlowSample>>,
    /// When the traffic began.
    pub(crate) begin: f64,
    /// Of the most congested port: each length of its queue, with how long that lasted. Results
    /// of the first release have none.
    pub(crate) queue_lengths: Vec<(f64, f64)>,
    /// And each delay, with how many packets had it.
    pub(crate) queue_delays: Vec<(f64, f64)>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Fate {
    Completed,
    Unfinished,
    Terminated,
}

#[derive(Deserialize)]
pub(crate) struct FlowRow {
    pub(crate) id: usize,
    pub(crate) bytes: f64,
    pub(crate) start_ns: Option<f64>,
    pub(crate) end_ns: Option<f64>,
    pub(crate) fct_ns: Option<f64>,
    pub(crate) ideal_ns: Option<f64>,
    pub(crate) shared_ns: Option<f64>,
    pub(crate) deadline_ns: Option<f64>,
    pub(crate) status: Fate,
    pub(crate) timeouts: u32,
    measured: Option<bool>,
}

/// A port over the interval that ends at `time_ns`.
#[derive(Deserialize)]
pub(crate) struct PortSample {
    port: Box<str>,
    pub(crate) time_ns: f64,
    pub(crate) queue_mean_pkts: f64,
    pub(crate) queue_max_pkts: u32,
    pub(crate) rate_bps: f64,
    pub(crate) marks: u32,
    pub(crate) drops: u32,
}

/// A flow at `time_ns`, with its totals so far.
#[derive(Deserialize)]
pub(crate) struct FlowSample {
    id: usize,
    pub(crate) time_ns: f64,
    pub(crate) window_bytes: Option<f64>,
    pub(crate) rate_bps: Option<f64>,
    pub(crate) rtt_ns: Option<f64>,
    pub(crate) acked_bytes: f64,
    pub(crate) arrived_bytes: Option<f64>,
    pub(crate) timeouts: u32,
    pub(crate) retransmits: u32,
    pub(crate) ecn_echoes: u32,
}

/// The depths of a switch port, in packets.
#[derive(Clone, Copy, Serialize)]
pub(crate) struct Limits {
    pub(crate) buffer: f64,
    /// Absent too if no packet of the run could be marked.
    pub(crate) k: Option<f64>,
    /// Whether the buffer is really in bytes. It counts as full frames, and more small ones fit.
    pub(crate) in_bytes: bool,
}

impl<'a> Detail<'a> {
    pub(crate) fn read(run: &'a StoredRun, label: String, pen: Pen) -> Result<Self, Error> {
        let path = run.folder().join("scenario.toml");
        let scenario = Scenario::load(&path, &[]).map_err(Error::unreadable(&path))?;
        let mut detail = Self {
            label,
            pen,
            summary: run.summary(),
            plan: scenario.plan().map_err(Error::unreadable(&path))?,
            scenario: scenario.resolved().toml.clone(),
            flows: rows(&run.folder().join("flows.csv"))?,
            coflows: match run.summary().coflows {
                Some(_) => rows(&run.folder().join("coflows.csv"))?,
                None => Vec::new(),
            },
            ports: BTreeMap::new(),
            traces: BTreeMap::new(),
            begin: 0.0,
            queue_lengths: distribution(run, QUEUE_LENGTHS)?,
            queue_delays: distribution(run, QUEUE_DELAYS)?,
        };
        let first_start = detail.plan.first_start().elapsed().as_nanos() as f64;
        if first_start < detail.end() {
            detail.begin = first_start;
        }
        if !detail
            .flows
            .iter()
            .map(|flow| flow.id)
            .eq(0..detail.plan.flows.len())
        {
            return Err(Error::unreadable(&path)(
                "its flows are not those of flows.csv",
            ));
        }
        for sample in rows::<PortSample>(&run.folder().join("port-series.csv"))? {
            let port = detail.plan.topology.port(&sample.port);
            if let Some(port) = port.filter(|port| !detail.plan.topology.is_host(port.node)) {
                detail.ports.entry(port).or_default().push(sample);
            }
        }
        for sample in rows::<FlowSample>(&run.folder().join("flow-series.csv"))? {
            if sample.id < detail.flows.len() {
                detail.traces.entry(sample.id).or_default().push(sample);
            }
        }
        Ok(detail)
    }

    pub(crate) fn end(&self) -> f64 {
        self.summary.duration_ns as f64
    }

    /// The switch ports whose series show traffic, in the summary's order of congestion.
    pub(crate) fn busiest_ports(&self) -> Vec<Endpoint> {
        let ports = self.summary.most_congested().into_iter();
        let ports = ports.filter_map(|port| self.plan.topology.port(&port.name));
        let is_busy = |sample: &PortSample| sample.rate_bps > 0.0 || sample.drops > 0;
        let series = |port| self.ports.get(&port).into_iter().flatten();
        ports.filter(|&port| series(port).any(is_busy)).collect()
    }

    /// The time from the first start to the end.
    pub(crate) fn time_axis(&self) -> Axis {
        super::time_axis(self.begin, self.end())
    }

    /// The measured time, unless it is all the time with traffic.
    pub(crate) fn measured(&self) -> Option<(f64, f64)> {
        let (from, until) = self.summary.measured_time();
        (from > self.begin || until < self.end()).then_some((from, until))
    }

    pub(crate) fn limits(&self, port: Endpoint) -> Limits {
        let switch = port.node.index() - self.plan.topology.hosts().len();
        let config = &self.plan.switches[switch].ports[port.port.index()];
        let packets = |depth| match depth {
            Depth::Packets(packets) => f64::from(packets),
            Depth::Bytes(bytes) => (bytes.0 / self.plan.mtu().frame() as u64) as f64,
        };
        let markable = self.summary.ecn.capable > 0;
        Limits {
            buffer: packets(config.buffer).max(1.0),
            k: config.ecn_threshold.filter(|_| markable).map(packets),
            in_bytes: matches!(config.buffer, Depth::Bytes(_)),
        }
    }

    /// The sender and receiver of a flow.
    pub(crate) fn ends(&self, flow: usize) -> (NodeId, NodeId) {
        (self.plan.flows[flow].src, self.plan.flows[flow].dst)
    }

    /// The name and pen of a flow's own transport, or of the scheduler that sets its rate.
    pub(crate) fn transport(&self, flow: usize) -> (String, Pen) {
        let transport = &self.plan.transports[usize::from(self.plan.flows[flow].transport)];
        let scheduler = self.summary.scheduler.as_deref();
        let name = scheduler.unwrap_or(transport.transport.protocol.name);
        (super::names::value(name), Pen::of(&[name]))
    }

    /// Such as `h1→h0`.
    pub(crate) fn route(&self, flow: usize) -> String {
        let ((src, dst), topology) = (self.ends(flow), &self.plan.topology);
        format!("{}→{}", topology.name(src), topology.name(dst))
    }
}

impl FlowRow {
    pub(crate) fn is_measured(&self) -> bool {
        self.measured != Some(false)
    }

    /// From its start to its end, if it ran.
    pub(crate) fn life(&self) -> Option<(f64, f64)> {
        self.start_ns.zip(self.end_ns)
    }
}

/// The values and weights that the sheet `name` has for the run's most congested port.
fn distribution(run: &StoredRun, name: &str) -> Result<Vec<(f64, f64)>, Error> {
    let is_stored = run.summary().files.iter().any(|file| file == name);
    let ports = run.summary().most_congested();
    let Some(port) = ports.first().filter(|_| is_stored) else {
        return Ok(Vec::new());
    };
    let rows = rows::<(Box<str>, f64, f64)>(&run.folder().join(name))?.into_iter();
    let own = rows.filter(|row| *row.0 == *port.name);
    Ok(own.map(|(_, value, weight)| (value, weight)).collect())
}

fn rows<T: DeserializeOwned>(path: &Path) -> Result<Vec<T>, Error> {
    let read = || -> csv::Result<_> { csv::Reader::from_path(path)?.deserialize().collect() };
    read().map_err(Error::unreadable(path))
}
