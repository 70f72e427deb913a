//! The links that flows cross, and the paths that the switches' routes give them.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::ops::RangeInclusive;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use weir_switch::Route;
use weir_topology::{Endpoint, NodeId, Topology};
use weir_wire::{PortId, Rate};

/// The most paths among which a scheduler chooses for one flow: all those of a fat-tree of k = 32.
const MAX_CHOICES: usize = 256;

/// Names a path in its [`Paths`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[doc(hidden)]
pub struct PathId(u32);

impl PathId {
    /// The path between two hosts of one switch. It has no hops.
    pub const DIRECT: Self = Self(0);

    /// Paths are numbered from 0, in the order in which they were first asked for.
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

/// A link between two switches, as a flow uses it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
#[doc(hidden)]
pub struct Hop {
    /// Its position in [`Paths::capacities`].
    pub link: u16,
    /// The part of the flow that crosses it: 1, unless the flow is spread over several paths.
    pub share: f64,
}

/// A route that leads to other switches.
#[derive(Clone, Debug)]
struct NextLinks {
    destinations: RangeInclusive<Ipv4Addr>,
    /// The link of each of the route's ports.
    links: Vec<u16>,
}

/// The directed links of a network, and the paths over them.
///
/// Host `n` sends by link `2n` and receives by `2n + 1`. The links between switches follow, and a
/// path lists only those.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct Paths {
    capacities: Vec<f64>,
    /// Each host's switch.
    edges: Vec<NodeId>,
    /// For each link between switches, the port that it leaves by and the switch that it reaches.
    /// They are in the order of the ports.
    trunks: Vec<(Endpoint, NodeId)>,
    /// Each switch's routes, in order of address.
    tables: Vec<Vec<NextLinks>>,
    hops: Vec<Box<[Hop]>>,
    ids: FxHashMap<Box<[u16]>, PathId>,
    /// These two are keyed by the first and last switch, and hold until the routes change.
    spreads: FxHashMap<[NodeId; 2], PathId>,
    choices: FxHashMap<[NodeId; 2], Arc<[PathId]>>,
    /// The links of the path being followed.
    trail: Vec<u16>,
}

fn bytes_a_second(rate: Rate) -> f64 {
    rate.as_bps() as f64 / 8.0
}

impl Paths {
    /// One switch that never blocks, for hosts whose links have `rates`.
    pub fn star(rates: impl IntoIterator<Item = Rate>) -> Self {
        let both_ways = |rate| [bytes_a_second(rate); 2];
        let capacities = Vec::from_iter(rates.into_iter().flat_map(both_ways));
        let hosts = capacities.len() / 2;
        Self {
            capacities,
            edges: vec![NodeId(hosts as u16); hosts],
            trunks: Vec::new(),
            tables: vec![Vec::new()],
            hops: vec![Box::default()],
            ids: FxHashMap::from_iter([(Box::default(), PathId::DIRECT)]),
            spreads: FxHashMap::default(),
            choices: FxHashMap::default(),
            trail: Vec::new(),
        }
    }

    /// The links of `topology`. `routes` has each switch's, in the order of
    /// [`Topology::switches`].
    pub fn new<'r>(topology: &Topology, routes: impl IntoIterator<Item = &'r [Route]>) -> Self {
        let mut paths = Self::star(topology.host_rates());
        let edge = |host| topology.uplink(host).peer.node;
        paths.edges = topology.hosts().map(edge).collect();
        paths.tables = vec![Vec::new(); topology.switches().len()];
        for node in topology.switches() {
            for (link, port) in topology.ports(node).iter().zip((0..).map(PortId)) {
                if !topology.is_host(link.peer.node) {
                    paths.capacities.push(bytes_a_second(link.rate));
                    paths.trunks.push((Endpoint { node, port }, link.peer.node));
                }
            }
        }
        for (switch, routes) in topology.switches().zip(routes) {
            paths.set_routes(switch, routes);
        }
        paths
    }

    /// Replaces the routes of `switch`, whose ranges must not overlap. Paths that have been named
    /// keep their hops.
    pub fn set_routes(&mut self, switch: NodeId, routes: &[Route]) {
        let link = |&port: &PortId| {
            let port = Endpoint { node: switch, port };
            let trunk = self.trunks.binary_search_by_key(&port, |trunk| trunk.0);
            Some((self.host_links() + trunk.ok()?) as u16)
        };
        let next_links = |route: &Route| NextLinks {
            destinations: route.first..=route.last,
            links: route.ports.iter().filter_map(link).collect(),
        };
        let mut table = Vec::from_iter(routes.iter().map(next_links));
        table.retain(|next| !next.links.is_empty());
        table.sort_by_key(|next| *next.destinations.start());
        self.tables[switch.index() - self.edges.len()] = table;
        self.spreads.clear();
        self.choices.clear();
    }

    /// The bytes a second that each link carries when full.
    pub fn capacities(&self) -> &[f64] {
        &self.capacities
    }

    /// Whether there are links between switches. If not, every path is [`PathId::DIRECT`].
    pub fn can_block(&self) -> bool {
        !self.trunks.is_empty()
    }

    /// The links between switches that a path has, from the sender's side.
    #[inline]
    pub fn hops(&self, path: PathId) -> &[Hop] {
        match path {
            PathId::DIRECT => &[],
            _ => &self.hops[path.index()],
        }
    }

    /// The ports by which a path leaves each switch but its last.
    pub fn ports(&self, path: PathId) -> impl Iterator<Item = Endpoint> {
        self.hops(path).iter().map(|hop| self.trunk(hop.link).0)
    }

    /// The path that ECMP gives a flow with this `hash`. It stops short where there is no route.
    pub fn hashed(&mut self, [src, dst]: [NodeId; 2], hash: u64) -> PathId {
        self.trail.clear();
        let mut switch = self.edges[src.index()];
        while self.trail.len() < self.tables.len() {
            let links = self.next_links(switch, dst);
            let choice = ((hash >> 32) * links.len() as u64) >> 32;
            let Some(&link) = links.get(choice as usize) else {
                break;
            };
            self.trail.push(link);
            switch = self.trunk(link).1;
        }
        self.name_trail()
    }

    /// The path of a flow that each switch splits evenly among the ports of its route.
    pub fn spread(&mut self, [src, dst]: [NodeId; 2]) -> PathId {
        let ends = [src, dst].map(|host| self.edges[host.index()]);
        if let Some(&path) = self.spreads.get(&ends) {
            return path;
        }
        let (mut hops, mut reached) = (Vec::new(), BTreeMap::from([(ends[0], 1.0)]));
        for _ in 0..self.tables.len() {
            for (switch, arriving) in std::mem::take(&mut reached) {
                let mut links = self.next_links(switch, dst).to_vec();
                links.sort_unstable();
                for alike in links.chunk_by(|a, b| a == b) {
                    let share = arriving * alike.len() as f64 / links.len() as f64;
                    let link = alike[0];
                    hops.push(Hop { link, share });
                    *reached.entry(self.trunk(link).1).or_default() += share;
                }
            }
            if reached.is_empty() {
                break;
            }
        }
        let path = match hops.is_empty() {
            true => PathId::DIRECT,
            false => self.add(hops.into()),
        };
        self.spreads.insert(ends, path);
        path
    }

    /// The single paths that the routes allow between two hosts; of very many, the first 256.
    pub fn choices(&mut self, [src, dst]: [NodeId; 2]) -> Arc<[PathId]> {
        let ends = [src, dst].map(|host| self.edges[host.index()]);
        if !self.choices.contains_key(&ends) {
            let mut found = Vec::new();
            self.trail.clear();
            self.search(ends[0], dst, &mut found);
            self.choices.insert(ends, found.into());
        }
        self.choices[&ends].clone()
    }

    fn search(&mut self, switch: NodeId, dst: NodeId, found: &mut Vec<PathId>) {
        let mut links = self.next_links(switch, dst).to_vec();
        if links.is_empty() || self.trail.len() == self.tables.len() {
            return found.push(self.name_trail());
        }
        links.sort_unstable();
        links.dedup();
        for link in links {
            if found.len() < MAX_CHOICES {
                self.trail.push(link);
                self.search(self.trunk(link).1, dst, found);
                self.trail.pop();
            }
        }
    }

    /// How many of the links are hosts' own.
    pub(super) fn host_links(&self) -> usize {
        2 * self.edges.len()
    }

    fn trunk(&self, link: u16) -> (Endpoint, NodeId) {
        self.trunks[usize::from(link) - self.host_links()]
    }

    /// There are none at the switch of `dst`.
    fn next_links(&self, switch: NodeId, dst: NodeId) -> &[u16] {
        let (table, dst) = (
            &self.tables[switch.index() - self.edges.len()],
            dst.address(),
        );
        let next = table.get(table.partition_point(|next| *next.destinations.end() < dst));
        let next = next.filter(|next| next.destinations.contains(&dst));
        next.map_or(&[], |next| &next.links)
    }

    fn name_trail(&mut self) -> PathId {
        if let Some(&path) = self.ids.get(&self.trail[..]) {
            return path;
        }
        let hops = self.trail.iter().map(|&link| Hop { link, share: 1.0 });
        let path = self.add(hops.collect());
        self.ids.insert(self.trail[..].into(), path);
        path
    }

    fn add(&mut self, hops: Box<[Hop]>) -> PathId {
        self.hops.push(hops);
        PathId(self.hops.len() as u32 - 1)
    }

    /// Visits the hosts' `links` and then those of `path`, each with the flow's share on it.
    #[inline(always)]
    pub(super) fn each_link(
        &self,
        links: [u16; 2],
        path: PathId,
        mut visit: impl FnMut(usize, f64),
    ) {
        visit(links[0].into(), 1.0);
        visit(links[1].into(), 1.0);
        for hop in self.hops(path) {
            visit(hop.link.into(), hop.share);
        }
    }
}
