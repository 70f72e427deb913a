//! Which nodes each shard has, and where every link leads.

use std::ops::Range;

use weir_topology::Topology;
use weir_wire::PortId;

/// The far end of a link.
#[derive(Clone, Copy)]
pub(crate) struct Peer {
    pub(crate) shard: u16,
    /// The node's place in its shard.
    pub(crate) node: u16,
    pub(crate) port: PortId,
}

pub(crate) struct Wiring {
    /// The ids of each shard's nodes. They follow on from each other.
    pub(crate) shards: Vec<Range<usize>>,
    /// The far end of every port, node by node.
    peers: Vec<Peer>,
    /// Where each node's ports start among them.
    first_port: Vec<u32>,
}

impl Wiring {
    /// Cuts the nodes into at most `shards` of about equal work.
    pub(crate) fn new(topology: &Topology, shards: usize) -> Self {
        // A packet costs a host about as much as it costs four switches.
        let work = |node| match topology.is_host(node) {
            true => 4,
            false => topology.ports(node).len(),
        };
        let total: usize = topology.nodes().map(work).sum();
        let (mut ranges, mut places, mut done) = (Vec::<Range<usize>>::new(), Vec::new(), 0);
        for node in topology.nodes() {
            if ranges.len() <= done * shards / total.max(1) && ranges.len() < shards {
                ranges.push(node.index()..node.index());
            }
            let shard = ranges.len() - 1;
            places.push((shard as u16, ranges[shard].len() as u16));
            ranges[shard].end += 1;
            done += work(node);
        }
        let (mut peers, mut first_port) = (Vec::new(), Vec::new());
        for node in topology.nodes() {
            first_port.push(peers.len() as u32);
            peers.extend(topology.ports(node).iter().map(|link| {
                let ((shard, node), port) = (places[link.peer.node.index()], link.peer.port);
                Peer { shard, node, port }
            }));
        }
        Self {
            shards: ranges,
            peers,
            first_port,
        }
    }

    /// The far ends of the ports of the node whose id is `node`, and of all later nodes.
    #[inline]
    pub(crate) fn peers_from(&self, node: usize) -> &[Peer] {
        &self.peers[self.first_port[node] as usize..]
    }
}
