//! Where the nodes of a topology go in its replay.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use weir_results::internal::Setup;
use weir_topology::NodeId;

use crate::draw::Detail;

/// A place for each of `nodes`, from 0 to 1 across and down.
///
/// Switches stand in tiers above their hosts. Where all have hosts, as in a star or a dumbbell,
/// senders go above them instead, so that traffic flows down the picture.
pub(super) fn place(run: &Detail, nodes: &BTreeSet<NodeId>) -> BTreeMap<NodeId, (f64, f64)> {
    let (setup, tiers) = (&run.setup, tiers(&run.setup));
    let top = nodes
        .iter()
        .map(|node| tiers[node.index()])
        .max()
        .unwrap_or(0);
    let mut balance = vec![0; setup.hosts];
    for (src, dst) in &run.flow_ends {
        balance[src.index()] += 1;
        balance[dst.index()] -= 1;
    }
    let mut rows: BTreeMap<usize, Vec<NodeId>> = BTreeMap::new();
    for &node in nodes {
        let row = match tiers[node.index()] {
            0 if top == 1 && balance[node.index()] > 0 => 2,
            tier => tier,
        };
        rows.entry(row).or_default().push(node);
    }
    let last = rows.len().saturating_sub(1).max(1) as f64;
    let mut places = BTreeMap::new();
    for (depth, mut row) in rows.into_values().rev().enumerate() {
        // Hosts keep together by their switch.
        row.sort_by_key(|&node| setup.is_host(node).then(|| setup.ports(node)[0].peer));
        for (position, &node) in row.iter().enumerate() {
            places.insert(
                node,
                (
                    (position as f64 + 0.5) / row.len() as f64,
                    depth as f64 / last,
                ),
            );
        }
    }
    places
}

/// How many links each node is from the nearest host.
fn tiers(setup: &Setup) -> Vec<usize> {
    let mut tiers = vec![usize::MAX; setup.nodes.len()];
    let mut reached: VecDeque<(NodeId, usize)> = (0..setup.hosts)
        .map(|host| (NodeId(host as u16), 0))
        .collect();
    while let Some((node, tier)) = reached.pop_front() {
        if tier < tiers[node.index()] {
            tiers[node.index()] = tier;
            reached.extend(setup.ports(node).iter().map(|link| (link.peer, tier + 1)));
        }
    }
    tiers
}
