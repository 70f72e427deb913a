//! `setup.json`: what a report needs of a run's plan.
//!
//! With it, results are drawn without reading their scenario, which may name a protocol that the
//! drawing program lacks.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use weir_scenario::{Plan, Scenario};
use weir_switch::{Depth, PortConfig};
use weir_topology::{Endpoint, NodeId};
use weir_wire::{Bytes, Mtu, Span, Time};

use crate::{Error, StoredRun};

pub(crate) const FILE: &str = "setup.json";

/// The network and the shape of the traffic.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    /// How many of the nodes are hosts. They come first.
    pub hosts: usize,
    /// Every node, in order of id.
    pub nodes: Vec<Node>,
    /// When the traffic begins.
    pub first_start_ns: u64,
    /// How many flows there are.
    pub flows: usize,
    /// The ids of the flows that have no size, in order.
    pub long_flows: Vec<usize>,
    /// For each incast, the ids of its flows and the number of its senders.
    pub incasts: Vec<(Range<usize>, usize)>,
    /// Equal for runs with the same flows.
    pub traffic_hash: u32,
    /// Whether the scenario chose the ports that have a series.
    pub chosen_port_series: bool,
}

/// A host or a switch.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Node {
    /// Such as `h0`.
    pub name: String,
    /// Its ports, in order of id.
    pub ports: Vec<Port>,
}

/// A port, and the link that leaves by it.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Port {
    /// The node at the far end.
    pub peer: NodeId,
    /// The line rate.
    pub rate_bps: u64,
    /// Absent at a host.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limits: Option<Limits>,
}

/// The depths of a switch port, in packets.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Limits {
    /// The most that may wait.
    pub buffer: f64,
    /// The marking threshold.
    pub k: Option<f64>,
    /// Whether the buffer is really in bytes. It counts as full frames, and more small ones fit.
    pub in_bytes: bool,
}

impl Limits {
    fn of(config: &PortConfig, mtu: Mtu) -> Self {
        let packets = |depth| match depth {
            Depth::Packets(packets) => f64::from(packets),
            Depth::Bytes(bytes) => (bytes.0 / mtu.frame() as u64) as f64,
        };
        Self {
            buffer: packets(config.buffer).max(1.0),
            k: config.ecn_threshold.map(packets),
            in_bytes: matches!(config.buffer, Depth::Bytes(_)),
        }
    }
}

impl Setup {
    pub(crate) fn of(plan: &Plan) -> Self {
        let (topology, hosts) = (&plan.topology, plan.topology.hosts().len());
        let node = |node: NodeId| {
            let switch = node.index().checked_sub(hosts).map(|n| &plan.switches[n]);
            let links = topology.ports(node).iter().enumerate();
            let ports = links.map(|(port, link)| Port {
                peer: link.peer.node,
                rate_bps: link.rate.as_bps(),
                limits: switch.map(|switch| Limits::of(&switch.ports[port], plan.mtu())),
            });
            Node {
                name: topology.name(node).to_owned(),
                ports: ports.collect(),
            }
        };
        let is_long = |id: &usize| plan.flows[*id].bytes.is_none();
        let incasts = plan.incasts.iter();
        Self {
            hosts,
            nodes: topology.nodes().map(node).collect(),
            first_start_ns: plan.first_start().elapsed().as_nanos(),
            flows: plan.flows.len(),
            long_flows: (0..plan.flows.len()).filter(is_long).collect(),
            incasts: Vec::from_iter(incasts.map(|one| (one.flows.clone(), one.senders.len()))),
            traffic_hash: traffic_hash(plan),
            chosen_port_series: plan.source.given_keys.contains("measure.port_series"),
        }
    }

    pub(crate) fn to_json(&self) -> String {
        serde_json::to_string(self).expect("every key is a string") + "\n"
    }

    /// The setup of a stored run.
    pub fn read(run: &StoredRun) -> Result<Self, Error> {
        if !run.summary.files.iter().any(|file| file == FILE) {
            // The first release stored none, and its scenarios name only built-in protocols.
            let path = run.folder.join("scenario.toml");
            let plan = Scenario::load(&path, &[]).and_then(|scenario| scenario.plan());
            return Ok(Self::of(&plan.map_err(Error::unreadable(&path))?));
        }
        let path = run.folder.join(FILE);
        let text = std::fs::read(&path).map_err(Error::unreadable(&path))?;
        let setup: Self = serde_json::from_slice(&text).map_err(Error::unreadable(&path))?;
        match setup.is_consistent() {
            true => Ok(setup),
            false => Err(Error::unreadable(&path)("it does not describe a network")),
        }
    }

    fn is_consistent(&self) -> bool {
        let count = self.nodes.len();
        let is_sound = |(id, node): (usize, &Node)| {
            let is_linked = |port: &Port| port.peer.index() < count && port.rate_bps > 0;
            let has_limits = |port: &Port| port.limits.is_some() == (id >= self.hosts);
            (1..=usize::from(u16::MAX)).contains(&node.ports.len())
                && (node.ports.iter()).all(|port| is_linked(port) && has_limits(port))
        };
        (self.hosts..=usize::from(u16::MAX)).contains(&count)
            && self.nodes.iter().enumerate().all(is_sound)
            && self.incasts.iter().all(|(_, senders)| *senders > 0)
    }

    /// The name of a node.
    pub fn name(&self, node: NodeId) -> &str {
        &self.nodes[node.index()].name
    }

    /// Whether a node is a host.
    pub fn is_host(&self, node: NodeId) -> bool {
        node.index() < self.hosts
    }

    /// The ports of a node.
    pub fn ports(&self, node: NodeId) -> &[Port] {
        &self.nodes[node.index()].ports
    }

    /// One port.
    pub fn port(&self, port: Endpoint) -> &Port {
        &self.ports(port.node)[port.port.index()]
    }

    /// Such as `s0:h1`.
    pub fn port_name(&self, port: Endpoint) -> String {
        let peer = self.port(port).peer;
        format!("{}:{}", self.name(port.node), self.name(peer))
    }

    /// Whether a flow has no size, and sends until the run ends.
    pub fn is_long(&self, flow: usize) -> bool {
        self.long_flows.binary_search(&flow).is_ok()
    }
}

/// FNV-1a, by words, over what decides each flow. The upper half is kept, which mixes best.
fn traffic_hash(plan: &Plan) -> u32 {
    let picos = |span: Option<Span>| span.map_or(u64::MAX, Span::as_picos);
    let words = plan.flows.iter().flat_map(|flow| {
        [
            u64::from(flow.src.0) << 16 | u64::from(flow.dst.0),
            flow.bytes.unwrap_or(Bytes(0)).0,
            picos(flow.start.map(Time::elapsed)),
            picos(flow.stop.map(Time::elapsed)),
        ]
    });
    let mix = |hash: u64, word: u64| (hash ^ word).wrapping_mul(0x100_0000_01b3);
    (words.fold(0xcbf2_9ce4_8422_2325, mix) >> 32) as u32
}
