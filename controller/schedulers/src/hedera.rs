//! Hedera (Al-Fares et al., NSDI 2010): find the large flows in the switches' counters, estimate
//! what each would send if only the hosts' links held it back, and give it a path with that room.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use weir_switch::{FlowKey, Route};
use weir_wire::{Bytes, PortId, Rate, Span};

use weir_topology::{Endpoint, NodeId, Topology};

/// Sums of shares that differ by less than this are equal.
const ROUNDING: f64 = 1e-9;

/// Places large flows by Global First Fit.
pub struct Hedera<'t> {
    topology: &'t Topology,
    /// A flow is large above this share of its sender's link.
    threshold: f64,
    /// The ports by which each placed flow leaves its switches.
    placed: BTreeMap<FlowKey, Vec<Endpoint>>,
}

impl<'t> Hedera<'t> {
    /// A controller for which a flow is large above the share `threshold` of its sender's link.
    pub fn new(topology: &'t Topology, threshold: f64) -> Self {
        Self {
            topology,
            threshold,
            placed: BTreeMap::new(),
        }
    }

    /// Runs one round. `counters` has what each flow sent in the last `period`, and `routes` the
    /// table of each switch, whose ports are the choices. A placed flow keeps its path until it
    /// falls silent or the routes no longer have that path.
    pub fn place(&mut self, counters: &[(FlowKey, Bytes)], period: Span, routes: &[&[Route]]) {
        let mut before = std::mem::take(&mut self.placed);
        let mut large = Vec::new();
        for &(key, bytes) in counters {
            let Some(ends) = self.host(key.src).zip(self.host(key.dst)) else {
                continue;
            };
            let share = Rate::of(bytes, period).as_bps() as f64 / self.link_rate(ends.0);
            if share > self.threshold || before.contains_key(&key) {
                large.push((key, ends));
            }
        }
        large.sort_unstable();
        let pairs: Vec<_> = large.iter().map(|&(_, ends)| ends).collect();
        let demands = estimate_demands(&pairs, |host| self.link_rate(host));

        let mut search = Search {
            topology: self.topology,
            routes,
            reserved: FxHashMap::default(),
        };
        let mut unplaced = Vec::new();
        for ((key, ends), demand) in large.into_iter().zip(demands) {
            let is_routed = |hop: &Endpoint| search.choices(hop.node, ends.1).contains(&hop.port);
            match before.remove(&key).filter(|p| p.iter().all(is_routed)) {
                Some(path) => _ = self.placed.insert(key, search.reserve(path, demand)),
                None => unplaced.push((key, ends, demand)),
            }
        }
        for (key, (src, dst), demand) in unplaced {
            let edge = self.topology.uplink(src).peer.node;
            // Without room on any path, the flow keeps the one that its hash gives it.
            if let Some(path) = search.first_fit(edge, dst, demand, &mut FxHashSet::default()) {
                self.placed.insert(key, search.reserve(path, demand));
            }
        }
    }

    /// The placed flows that cross `switch`, each with the port by which it leaves.
    pub fn pins(&self, switch: NodeId) -> impl Iterator<Item = (FlowKey, PortId)> {
        self.placed.iter().filter_map(move |(&key, path)| {
            Some((key, path.iter().find(|hop| hop.node == switch)?.port))
        })
    }

    fn host(&self, address: std::net::Ipv4Addr) -> Option<NodeId> {
        let index = address.to_bits().checked_sub(NodeId(0).address().to_bits());
        let node = NodeId(index?.try_into().ok()?);
        self.topology.is_host(node).then_some(node)
    }

    fn link_rate(&self, host: NodeId) -> f64 {
        self.topology.uplink(host).rate.as_bps() as f64
    }
}

struct Search<'a> {
    topology: &'a Topology,
    routes: &'a [&'a [Route]],
    /// Bits a second.
    reserved: FxHashMap<Endpoint, f64>,
}

impl Search<'_> {
    /// The ports that lead from `switch` towards `dst`, in order.
    fn choices(&self, switch: NodeId, dst: NodeId) -> Vec<PortId> {
        let mut table = self.routes[switch.index() - self.topology.hosts().len()].iter();
        let route = table.find(|route| (route.first..=route.last).contains(&dst.address()));
        let mut ports = route.map_or(Vec::new(), |route| route.ports.clone());
        ports.sort_unstable();
        ports.dedup();
        ports
    }

    /// The first path on from `node` with room for `demand`, last hop first. No switch is `tried`
    /// twice, so the search is bounded by the links and not by the paths.
    fn first_fit(
        &self,
        node: NodeId,
        dst: NodeId,
        demand: f64,
        tried: &mut FxHashSet<NodeId>,
    ) -> Option<Vec<Endpoint>> {
        if node == dst {
            return Some(Vec::new());
        }
        if !tried.insert(node) {
            return None;
        }
        self.choices(node, dst).into_iter().find_map(|port| {
            let hop = Endpoint { node, port };
            let link = self.topology.link(hop);
            let load = self.reserved.get(&hop).unwrap_or(&0.0) + demand;
            if load > link.rate.as_bps() as f64 * (1.0 + ROUNDING) {
                return None;
            }
            let mut path = self.first_fit(link.peer.node, dst, demand, tried)?;
            path.push(hop);
            Some(path)
        })
    }

    fn reserve(&mut self, path: Vec<Endpoint>, demand: f64) -> Vec<Endpoint> {
        for &hop in &path {
            *self.reserved.entry(hop).or_default() += demand;
        }
        path
    }
}

/// What each flow from one host to another would get if only the hosts' links, of `capacity`, held
/// it back. Senders and receivers take turns until nothing changes.
fn estimate_demands(flows: &[(NodeId, NodeId)], capacity: impl Fn(NodeId) -> f64) -> Vec<f64> {
    let (mut senders, mut receivers) = (BTreeMap::new(), BTreeMap::new());
    for (flow, &(src, dst)) in flows.iter().enumerate() {
        senders.entry(src).or_insert_with(Vec::new).push(flow);
        receivers.entry(dst).or_insert_with(Vec::new).push(flow);
    }
    let (mut demands, mut converged) = (vec![0.0; flows.len()], vec![false; flows.len()]);
    // Each round fixes at least one host's demands, so this bound only guards against rounding.
    for _ in 0..=senders.len() + receivers.len() {
        let before = demands.clone();
        for (&host, sent) in &senders {
            let (fixed, open): (Vec<usize>, Vec<usize>) = sent.iter().partition(|&&f| converged[f]);
            let left = capacity(host) - fixed.iter().map(|&flow| demands[flow]).sum::<f64>();
            for &flow in &open {
                demands[flow] = left / open.len() as f64;
            }
        }
        for (&host, received) in &mut receivers {
            let mut left = capacity(host);
            if received.iter().map(|&flow| demands[flow]).sum::<f64>() <= left * (1.0 + ROUNDING) {
                continue;
            }
            // Taking the smallest first reaches the fixed point of the paper's inner loop.
            received.sort_by(|&a, &b| demands[a].total_cmp(&demands[b]));
            for (position, &flow) in received.iter().enumerate() {
                let share = left / (received.len() - position) as f64;
                if demands[flow] >= share {
                    (demands[flow], converged[flow]) = (share, true);
                }
                left -= demands[flow];
            }
        }
        let is_steady = |(old, new): (&f64, &f64)| (old - new).abs() <= new * ROUNDING;
        if before.iter().zip(&demands).all(is_steady) {
            break;
        }
    }
    demands
}

#[cfg(test)]
mod tests {
    use weir_switch::Balance;

    use super::*;
    use weir_topology::Cable;

    /// The demands of flows between hosts with links of 1, in `parts` of a link.
    fn demands(flows: &[(u16, u16)], parts: f64) -> Vec<f64> {
        let flows = flows.iter().map(|&(src, dst)| (NodeId(src), NodeId(dst)));
        let demands = estimate_demands(&Vec::from_iter(flows), |_| 1.0);
        let in_parts = |demand: f64| (demand * parts * 1e6).round() / 1e6;
        demands.into_iter().map(in_parts).collect()
    }

    #[test]
    fn the_papers_example_gives_thirds() {
        #[rustfmt::skip]
        let flows = [(0, 1), (0, 2), (0, 3), (1, 0), (1, 0), (1, 2), (2, 0), (2, 3), (3, 1), (3, 1)];
        let thirds = [1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 2.0, 1.0, 1.0];
        assert_eq!(demands(&flows, 3.0), thirds);
    }

    /// Host 9 is offered 1/8, 1/4, 1 and 1. The quarter is under the equal share only once the
    /// eighth is set aside, and the last two then share 5/8.
    #[test]
    fn a_receiver_sets_small_flows_aside_until_none_is_left() {
        let mut flows = vec![(0, 9), (1, 9), (2, 9), (3, 9)];
        flows.extend([(0, 4); 7].into_iter().chain([(1, 5); 3]));
        assert_eq!(demands(&flows, 16.0)[..4], [2.0, 4.0, 5.0, 5.0]);
    }

    #[test]
    fn large_flows_take_the_first_path_with_room_and_keep_it() {
        let cable = Cable::new(Rate::from_gbps(1), Span::ZERO);
        let topology = Topology::leaf_spine(2, 4, 2, cable, cable).unwrap();
        let tables = topology.routes(Balance::Ecmp, &[]);
        let routes: Vec<&[Route]> = tables.iter().map(Vec::as_slice).collect();
        let mut hedera = Hedera::new(&topology, 0.1);
        // Host n sends so many percent of its link to host n + 4; gives the spine of each placed.
        let mut round = |percents: [u64; 4]| {
            let counter = |(percent, n): (u64, u16)| {
                let (src, dst) = (NodeId(n).address(), NodeId(n + 4).address());
                let hash = n.into();
                (FlowKey { hash, src, dst }, Bytes(percent * 1_250))
            };
            let counters = percents.into_iter().zip(0..).filter(|sent| sent.0 > 0);
            let counters: Vec<_> = counters.map(counter).collect();
            hedera.place(&counters, Span::from_millis(1), &routes);
            let node = topology.node("s0").unwrap();
            let name = |port| topology.port_name(Endpoint { node, port });
            let pins = hedera.pins(node);
            Vec::from_iter(pins.map(|(key, port)| format!("{} {}", key.hash, name(port))))
        };
        assert_eq!(round([9, 30, 30, 30]), ["1 s0:s2", "2 s0:s3"]);
        assert_eq!(round([50, 5, 30, 30]), ["1 s0:s2", "2 s0:s3"]);
        assert_eq!(round([9, 0, 30, 30]), ["2 s0:s3", "3 s0:s2"]);
    }
}
