//! The load that flows offer to each link, whether or not it is carried.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use weir_baselines::ideal::control_frames;
use weir_scenario::records::Records;
use weir_scenario::{Plan, PlannedFlow};
use weir_switch::Forwarding;
use weir_topology::{Endpoint, NodeId};
use weir_wire::{Bytes, PortId, Span, Time};

use crate::outcome::Outcome;

/// The arrivals are cut into this many equal periods, whose loads show how sure their mean is.
const PERIODS: usize = 16;

/// The bytes on the wire that arrive in each period.
type Demand = [f64; PERIODS];

fn add(total: &mut Demand, part: &Demand, share: f64) {
    for (total, part) in total.iter_mut().zip(part) {
        *total += part * share;
    }
}

/// What one port is offered, as a share of its rate.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Offer {
    pub(crate) load: f64,
    /// The standard error of that, by the method of batch means.
    error: f64,
}

impl Offer {
    /// Whether the offered load exceeds the port's rate throughout, and not only in a burst or
    /// through a few large flows.
    pub(crate) fn overloads(self) -> bool {
        self.load - 2.0 * self.error > 1.0
    }
}

/// The measured flows that have a size and a start time.
#[derive(Default)]
pub(crate) struct Arrivals {
    /// From the first start to the last.
    pub(crate) period: Span,
    /// At how many different times they start.
    pub(crate) moments: usize,
    /// The mean of the least time that each takes.
    pub(crate) mean_time: Span,
    /// Flows take equal shares of the paths that their routes allow at the start of the run.
    pub(crate) offers: BTreeMap<Endpoint, Offer>,
}

impl Arrivals {
    pub(crate) fn of(plan: &Plan, records: &Records, flows: &[Outcome]) -> Self {
        let due = flows.iter().filter(|flow| flow.is_measured);
        let due = due.filter_map(|Outcome { planned, .. }| {
            let start = planned.start.filter(|&start| start < records.end)?;
            Some((*planned, start, planned.bytes?))
        });
        let mut starts: Vec<Time> = due.clone().map(|flow| flow.1).collect();
        let count = starts.len() as u64;
        starts.sort_unstable();
        starts.dedup();
        // A later stage or a triggered flow starts when the network lets it, and offers no load.
        let waits = plan.has_stages() || !plan.triggers.is_empty();
        let (&[first, .., last], false) = (&starts[..], waits) else {
            return Self::default();
        };
        let period = last - first;
        let mut demands = Demands::default();
        let mut total_time = Span::ZERO;
        for (flow, start, bytes) in due {
            let place = (start - first).as_secs_f64() / period.as_secs_f64() * PERIODS as f64;
            let handshake = plan.transports[usize::from(flow.transport)].handshake;
            let control = (!records.is_fluid()).then(|| control_frames(handshake));
            let bytes = plan.mtu().wire_bytes(bytes) + control.unwrap_or_default();
            demands.note(plan, flow, (place as usize).min(PERIODS - 1), bytes);
            total_time += plan.least_time_of(flow);
        }
        if !records.is_fluid() {
            demands.cross_the_fabric(plan);
        }
        let offer = |(port, demand): (Endpoint, Demand)| {
            let rate = plan.topology.link(port).rate.as_bps() as f64;
            let capacity = rate / 8.0 * period.as_secs_f64() / PERIODS as f64;
            let (loads, n) = (demand.map(|bytes| bytes / capacity), PERIODS as f64);
            let load = loads.iter().sum::<f64>() / n;
            let squares: f64 = loads.iter().map(|one| (one - load).powi(2)).sum();
            let error = (squares / (n - 1.0) / n).sqrt();
            (port, Offer { load, error })
        };
        Self {
            period,
            moments: starts.len(),
            mean_time: total_time / count,
            offers: demands.of_ports.into_iter().map(offer).collect(),
        }
    }
}

#[derive(Default)]
struct Demands {
    of_ports: FxHashMap<Endpoint, Demand>,
    /// For each destination's edge switch: one of its hosts, and the demand for it at each source's
    /// edge switch.
    bound_for: FxHashMap<NodeId, (NodeId, FxHashMap<NodeId, Demand>)>,
}

impl Demands {
    fn note(&mut self, plan: &Plan, flow: &PlannedFlow, period: usize, bytes: Bytes) {
        let [entry, exit] = [flow.src, flow.dst].map(|host| plan.topology.uplink(host).peer);
        for port in [plan.topology.link(entry).peer, exit] {
            self.of_ports.entry(port).or_default()[period] += bytes.0 as f64;
        }
        let bound = self.bound_for.entry(exit.node);
        let (_, sources) = bound.or_insert_with(|| (flow.dst, FxHashMap::default()));
        sources.entry(entry.node).or_default()[period] += bytes.0 as f64;
    }

    /// Follows the routes hop by hop, for all that is bound for one switch at a time.
    fn cross_the_fabric(&mut self, plan: &Plan) {
        for (last, (host, mut waiting)) in take_in_order(&mut self.bound_for) {
            // The bound stops a routing loop in user-given routes. No loop-free path is longer.
            for _ in plan.topology.switches() {
                waiting.remove(&last);
                if waiting.is_empty() {
                    break;
                }
                for (node, demand) in take_in_order(&mut waiting) {
                    let ways = ways_to(plan, node, host);
                    for way in ways.chunk_by(|a, b| a == b) {
                        let (port, share) = (way[0], way.len() as f64 / ways.len() as f64);
                        let port = Endpoint { node, port };
                        add(self.of_ports.entry(port).or_default(), &demand, share);
                        let next = plan.topology.link(port).peer.node;
                        add(waiting.entry(next).or_default(), &demand, share);
                    }
                }
            }
        }
    }
}

/// Empties `map` in order of node, which fixes how sums are rounded.
fn take_in_order<T>(map: &mut FxHashMap<NodeId, T>) -> Vec<(NodeId, T)> {
    let mut entries = Vec::from_iter(map.drain());
    entries.sort_unstable_by_key(|entry| entry.0);
    entries
}

/// The ports among which `switch` divides the flows to `host`, in order.
fn ways_to(plan: &Plan, switch: NodeId, host: NodeId) -> Vec<PortId> {
    let place = switch.index().checked_sub(plan.topology.hosts().len());
    let forwarding = place.map(|place| &plan.switches[place].forwarding);
    let Some(Forwarding::Routed { routes, .. }) = forwarding else {
        return Vec::new();
    };
    let mut routes = routes.iter();
    let route = routes.find(|route| (route.first..=route.last).contains(&host.address()));
    let mut ports = route.map_or_else(Vec::new, |route| route.ports.clone());
    ports.sort_unstable();
    ports
}
