//! Shortest paths, counted in links.

use std::ops::Range;

use rustc_hash::FxHashSet;
use weir_wire::{Mtu, PortId, Span, wire_size};

use crate::mesh::{Hop, Mesh};
use crate::{Attachment, Endpoint, NodeId, Topology};

/// Ethernet, IPv4 and TCP with timestamps.
const ACK_FRAME: usize = 66;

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
        let (mesh, round_trips) = self.intact();
        let paths_to = mesh.toward(target);
        let mut ways = vec![(Span::ZERO, PortId(0)); mesh.len()];
        for &switch in &paths_to.nearest_first {
            let time = |hop: Hop| ways[hop.to()].0 + round_trips[switch][hop.port.index()];
            let choices = mesh.closer(switch, &paths_to.distances);
            let quickest = choices.map(|hop| (time(hop), hop.port)).min();
            ways[switch] = quickest.unwrap_or_default();
        }
        ways.into_iter().map(|(_, port)| port).collect()
    }

    /// The mesh with every link up, and what each port of each switch adds to a round trip.
    pub(crate) fn intact(&self) -> &(Mesh, Vec<Vec<Span>>) {
        self.intact.get_or_init(|| {
            let of_link = |link| round_trip(link, self.mtu);
            let of_switch = |switch| self.ports(switch).iter().map(of_link).collect();
            let hop = |(link, port): (&Attachment, u16)| {
                let to = link.peer.node.0.checked_sub(self.hosts as u16)?;
                Some(Hop::new(PortId(port), to))
            };
            let hops = |switch| self.ports(switch).iter().zip(0..).filter_map(hop).collect();
            (
                self.switches().map(hops).collect(),
                self.switches().map(of_switch).collect(),
            )
        })
    }

    /// The mesh while the links at the `failed` ports are down.
    pub(crate) fn mesh(&self, failed: &[Endpoint]) -> Mesh {
        let mut mesh = self.intact().0.clone();
        for end in failed.iter().flat_map(|&end| [end, self.link(end).peer]) {
            if let Some(switch) = end.node.index().checked_sub(self.hosts) {
                mesh.cut(switch, end.port);
            }
        }
        mesh
    }

    /// Measures the paths between hosts while the links at the `failed` ports are down.
    pub fn survey(&self, failed: &[Endpoint]) -> Survey {
        let (mesh, round_trips) = (self.mesh(failed), &self.intact().1);
        // For each switch, the round trips of its two slowest host links.
        let mut slowest = vec![[None; 2]; mesh.len()];
        for host in self.hosts() {
            let pair = &mut slowest[self.edge_of(host)];
            pair[0] = pair[0].max(Some(round_trip(self.uplink(host), self.mtu)));
            pair.sort();
        }
        let edges = || (0..mesh.len()).filter_map(|switch| Some((switch, slowest[switch][1]?)));
        let mut all = Survey {
            partitioned: self.cuts_off_a_host(failed),
            ..Survey::default()
        };
        // Switches that are alike in all this have the same extremes, so one stands for the rest.
        let mut surveyed = FxHashSet::default();
        for (target, last_link) in edges() {
            let timed = |hop: &Hop| (hop.to(), round_trips[target][hop.port.index()]);
            let links = Vec::from_iter(mesh.hops(target).iter().map(timed));
            if !surveyed.insert((links, slowest[target])) {
                continue;
            }
            let from = survey_paths_to(&mesh, round_trips, target);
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

    /// Whether a host's own link is among the `failed`.
    pub(crate) fn cuts_off_a_host(&self, failed: &[Endpoint]) -> bool {
        let mut ends = failed.iter().flat_map(|&end| [end, self.link(end).peer]);
        ends.any(|end| self.is_host(end.node))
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
fn survey_paths_to(mesh: &Mesh, round_trips: &[Vec<Span>], target: usize) -> Vec<Survey> {
    let paths_to = mesh.toward(target);
    let mut from = vec![Survey::default(); mesh.len()];
    for &switch in &paths_to.nearest_first {
        let mut way = Survey {
            switches: usize::from(paths_to.distances[switch]) + 1,
            ..Survey::default()
        };
        for (n, hop) in mesh.closer(switch, &paths_to.distances).enumerate() {
            let (rest, link) = (from[hop.to()], round_trips[switch][hop.port.index()]);
            way.round_trip = way.round_trip.max(rest.round_trip + link);
            way.multipath |= rest.multipath || n > 0;
        }
        from[switch] = way;
    }
    from
}
