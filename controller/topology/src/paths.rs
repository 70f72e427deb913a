//! Shortest paths, counted in links.

use std::ops::Range;

use rustc_hash::FxHashSet;
use weir_wire::{Mtu, PortId, Span, wire_size};

use crate::{Attachment, Endpoint, NodeId, Topology};

/// Ethernet, IPv4 and TCP with timestamps.
const ACK_FRAME: usize = 66;

/// A working link to a neighbouring switch.
#[derive(Clone, Copy)]
pub(crate) struct Hop {
    pub(crate) port: PortId,
    pub(crate) to: usize,
    round_trip: Span,
}

/// The switches, numbered from 0, and the working links between them.
pub(crate) struct Mesh(Vec<Vec<Hop>>);

/// Every shortest path to one switch.
pub(crate) struct PathsTo {
    /// The switches that can reach it, starting with itself.
    pub(crate) nearest_first: Vec<usize>,
    /// For each switch, the hops that lead closer.
    pub(crate) hops: Vec<Vec<Hop>>,
}

impl Mesh {
    pub(crate) fn new(topology: &Topology, failed: &[Endpoint]) -> Self {
        let both_ends = |&end| [end, topology.link(end).peer];
        let failed: FxHashSet<Endpoint> = failed.iter().flat_map(both_ends).collect();
        let hops_of = |switch| {
            let links = topology.ports(switch).iter().zip(0..);
            links
                .filter(|(link, _)| !topology.is_host(link.peer.node))
                .filter(|(link, _)| !failed.contains(&link.peer))
                .map(|(link, port)| Hop {
                    port: PortId(port),
                    to: link.peer.node.index() - topology.hosts,
                    round_trip: round_trip(link, topology.mtu),
                })
                .collect()
        };
        Self(topology.switches().map(hops_of).collect())
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn toward(&self, target: usize) -> PathsTo {
        let mut distance = vec![usize::MAX; self.len()];
        let mut hops = vec![Vec::new(); self.len()];
        let mut nearest_first = vec![target];
        distance[target] = 0;
        let mut visited = 0;
        while let Some(&switch) = nearest_first.get(visited) {
            visited += 1;
            for &hop in &self.0[switch] {
                if distance[hop.to] == usize::MAX {
                    distance[hop.to] = distance[switch] + 1;
                    nearest_first.push(hop.to);
                } else if distance[hop.to] < distance[switch] {
                    hops[switch].push(hop);
                }
            }
        }
        PathsTo {
            nearest_first,
            hops,
        }
    }

    /// Retargets `paths_to` at `target`, if that is a twin of its present destination: a switch with
    /// the same neighbours, like the edge switches of one pod. Returns the switches whose next hops
    /// changed, the old destination first. All other switches reach both twins by the same hops.
    pub(crate) fn turn_to_twin(&self, paths_to: &mut PathsTo, target: usize) -> Option<Vec<usize>> {
        let old = paths_to.nearest_first[0];
        let neighbours = |switch: usize| self.0[switch].iter().map(|hop| hop.to);
        if old == target || !neighbours(old).eq(neighbours(target)) {
            return None;
        }
        let position = paths_to.nearest_first.iter().position(|&at| at == target)?;
        paths_to.nearest_first.swap(0, position);
        paths_to.hops[target].clear();
        paths_to.hops[old].clone_from(&self.0[old]);
        for neighbour in neighbours(target) {
            let last_hop = self.0[neighbour].iter().filter(|hop| hop.to == target);
            paths_to.hops[neighbour] = last_hop.copied().collect();
        }
        Some(std::iter::once(old).chain(neighbours(target)).collect())
    }
}

/// What a link adds to an idle round trip: a full frame out, an ACK back.
fn round_trip(link: &Attachment, mtu: Mtu) -> Span {
    let frames = mtu.wire_size() + wire_size(ACK_FRAME);
    link.rate.time_for(frames) + link.delay * 2
}

/// The extremes over all shortest paths between hosts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Survey {
    /// The longest round trip when idle: a full frame out, an ACK back.
    pub round_trip: Span,
    /// The most switches on a path.
    pub switches: usize,
    /// Whether two hosts have more than one shortest path.
    pub multipath: bool,
    /// Whether some host cannot reach another.
    pub partitioned: bool,
}

impl Topology {
    /// The links of a shortest path between two hosts, in order; of several, the quickest.
    /// The search runs once for each destination switch, so this is cheap to ask for every flow.
    pub fn path(&self, src: NodeId, dst: NodeId) -> Vec<Attachment> {
        let last = self.uplink(dst).peer;
        let target = self.edge_of(dst);
        let ways = self.ways_to[target].get_or_init(|| self.quickest_ways_to(target));
        let mut path = Vec::with_capacity(6);
        let mut link = self.uplink(src);
        while link.peer.node != last.node {
            path.push(*link);
            let switch = link.peer.node;
            link = &self.ports(switch)[ways[switch.index() - self.hosts].index()];
        }
        path.extend([*link, *self.link(last)]);
        path
    }

    fn quickest_ways_to(&self, target: usize) -> Vec<PortId> {
        let paths_to = Mesh::new(self, &[]).toward(target);
        let mut ways = vec![(Span::ZERO, PortId(0)); paths_to.hops.len()];
        for &switch in &paths_to.nearest_first {
            let choices = paths_to.hops[switch].iter();
            let timed = choices.map(|hop| (ways[hop.to].0 + hop.round_trip, hop.port));
            ways[switch] = timed.min().unwrap_or_default();
        }
        ways.into_iter().map(|(_, port)| port).collect()
    }

    /// Measures the paths between hosts while the links at the `failed` ports are down.
    pub fn survey(&self, failed: &[Endpoint]) -> Survey {
        let mesh = Mesh::new(self, failed);
        // For each switch, the round trips of its two slowest host links.
        let mut slowest = vec![[None; 2]; mesh.len()];
        for host in self.hosts() {
            let pair = &mut slowest[self.edge_of(host)];
            pair[0] = pair[0].max(Some(round_trip(self.uplink(host), self.mtu)));
            pair.sort();
        }
        let edges = || (0..mesh.len()).filter_map(|switch| Some((switch, slowest[switch][1]?)));
        let at_host =
            |&end: &Endpoint| self.is_host(end.node) || self.is_host(self.link(end).peer.node);
        let mut all = Survey {
            partitioned: failed.iter().any(at_host),
            ..Survey::default()
        };
        let mut paths_to = mesh.toward(0);
        for (target, last_link) in edges() {
            if mesh.turn_to_twin(&mut paths_to, target).is_none() {
                paths_to = mesh.toward(target);
            }
            let from = survey_paths_to(&paths_to);
            for (source, first_link) in edges() {
                let rack_mate = slowest[source][0];
                let first_link = (source != target).then_some(first_link).or(rack_mate);
                let (Some(first_link), way) = (first_link, from[source]) else {
                    continue;
                };
                all.round_trip = all.round_trip.max(first_link + way.round_trip + last_link);
                all.switches = all.switches.max(way.switches);
                all.multipath |= way.multipath;
                all.partitioned |= way.switches == 0;
            }
        }
        all
    }

    /// The number, among the switches, of a host's switch.
    pub(crate) fn edge_of(&self, host: NodeId) -> usize {
        self.uplink(host).peer.node.index() - self.hosts
    }

    /// The runs of consecutive hosts that share a switch.
    pub(crate) fn host_runs(&self) -> Vec<Range<u16>> {
        let hosts: Vec<NodeId> = self.hosts().collect();
        let runs = hosts.chunk_by(|&a, &b| self.edge_of(a) == self.edge_of(b));
        runs.map(|run| run[0].0..run[0].0 + run.len() as u16)
            .collect()
    }
}

/// The worst case over the paths from each switch to the destination. An unreachable switch counts
/// 0 switches.
fn survey_paths_to(paths_to: &PathsTo) -> Vec<Survey> {
    let mut from = vec![Survey::default(); paths_to.hops.len()];
    for &switch in &paths_to.nearest_first {
        let hops = &paths_to.hops[switch];
        let mut way = Survey {
            switches: 1,
            multipath: hops.len() > 1,
            ..Survey::default()
        };
        for hop in hops {
            let rest = from[hop.to];
            way.round_trip = way.round_trip.max(rest.round_trip + hop.round_trip);
            way.switches = rest.switches + 1;
            way.multipath |= rest.multipath;
        }
        from[switch] = way;
    }
    from
}
