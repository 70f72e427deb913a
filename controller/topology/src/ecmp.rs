//! Symmetric ECMP on any graph.
//!
//! All switches share one flow hash, so the hash picks a *bucket*. Each bucket gives every switch
//! a weight, and its flows take the lightest of the shortest paths. A path weighs the same from
//! either end, so an ACK retraces its data; and each part of a lightest path is itself lightest,
//! so switches can follow it hop by hop knowing only the destination.
//!
//! In a leaf-spine or fat-tree each top-tier switch owns an equal share of the buckets, in which
//! it and its neighbours are light and all else is heavy: the balance is exact. Noise settles
//! the rest, which is every choice in a custom graph and the detours around a failure.

use std::ops::Range;

use weir_wire::{PortId, Random};

use crate::Topology;
use crate::mesh::Hop;

/// The largest noise. With [`HEAVY`], the weight of the longest path still fits 32 bits.
const NOISE: u32 = (1 << 16) - 1;

/// Outweighs the noise of the three switches that a path through a fat-tree can choose.
const HEAVY: u32 = 4 * NOISE;

/// The budget of steps for route computation. More buckets balance better, so a small graph gets as
/// many as the budget allows.
const WORK: usize = 1 << 24;

/// The buckets of a topology. They do not change when links fail, so flows that a failure does
/// not touch keep their paths.
pub(crate) struct Buckets {
    count: usize,
    /// These three hold a row for each switch, and in it a cell for each bucket.
    pub(crate) weights: Vec<u32>,
    path_weights: Vec<u32>,
    /// Positions among the switch's hops.
    choices: Vec<u16>,
}

impl Buckets {
    pub(crate) fn new(topology: &Topology) -> Self {
        let links = topology.ports.iter().map(Vec::len).sum::<usize>() / 2;
        let affordable = WORK / (topology.host_runs().len() * links);
        let tops = topology.top_tier.len();
        let count = match affordable.checked_div(tops) {
            Some(each) => tops * each.clamp(1, 64),
            None => affordable.clamp(16, 1024) & !1,
        };
        let mut weights = Vec::with_capacity(topology.switches().len() * count);
        for switch in topology.switches() {
            let mut random = Random::new(0, "ecmp weights", switch.0.into());
            let mut noise = 0;
            for bucket in 0..count {
                // Mirrored pairs of buckets split a choice between two paths exactly.
                noise = match bucket % 2 {
                    0 => random.bits() as u32 & NOISE,
                    _ => NOISE - noise,
                };
                weights.push(noise + HEAVY);
            }
        }
        for (position, &top) in topology.top_tier.iter().enumerate() {
            let share = count / tops;
            let neighbours = topology.ports(top).iter().map(|link| link.peer.node);
            for switch in neighbours.chain([top]) {
                let first = (switch.index() - topology.hosts) * count + position * share;
                for weight in &mut weights[first..first + share] {
                    *weight -= HEAVY;
                }
            }
        }
        Self {
            count,
            path_weights: vec![0; weights.len()],
            choices: vec![0; weights.len()],
            weights,
        }
    }

    /// Makes `switch` the end of every path.
    pub(crate) fn end_at(&mut self, switch: usize) {
        let row = self.row(switch);
        self.path_weights[row].fill(0);
    }

    /// Finds, in every bucket, the lightest path from `switch`. `hops` holds each switch's next
    /// hops, and those further on must have been chosen already.
    pub(crate) fn choose(&mut self, hops: &[Vec<Hop>], switch: usize) {
        let (own, first) = (self.row(switch), self.row(hops[switch][0].to()));
        let mut lightest = self.path_weights[first].to_vec();
        self.choices[own.clone()].fill(0);
        for (hop, position) in hops[switch].iter().zip(0..).skip(1) {
            // Without a branch, so that it is vectorised. Ties are rare, and settled after.
            let weights = &self.path_weights[self.row(hop.to())];
            let mut has_tie = false;
            let held = lightest.iter_mut().zip(&mut self.choices[own.clone()]);
            for ((lightest, choice), &weight) in held.zip(weights) {
                has_tie |= weight == *lightest;
                *choice = if weight < *lightest {
                    position
                } else {
                    *choice
                };
                *lightest = weight.min(*lightest);
            }
            if !has_tie {
                continue;
            }
            for bucket in 0..self.count {
                let held = || self.hop(hops, switch, bucket).to();
                if weights[bucket] == lightest[bucket]
                    && self.wins_tie(hops, bucket, hop.to(), held())
                {
                    self.choices[own.start + bucket] = position;
                }
            }
        }
        let cells = self.path_weights[own.clone()].iter_mut();
        for ((cell, weight), rest) in cells.zip(&self.weights[own]).zip(&lightest) {
            *cell = weight + rest;
        }
    }

    /// As [`Buckets::choose`], given a `sibling` that has chosen among the same next hops.
    pub(crate) fn choose_as(&mut self, sibling: usize, switch: usize) {
        let (own, other) = (self.row(switch), self.row(sibling));
        self.choices.copy_within(other.clone(), own.start);
        self.path_weights.copy_within(other.clone(), own.start);
        let weights = self.weights[own.clone()].iter().zip(&self.weights[other]);
        for (cell, (own, other)) in self.path_weights[own].iter_mut().zip(weights) {
            *cell = cell.wrapping_sub(*other).wrapping_add(*own);
        }
    }

    fn row(&self, switch: usize) -> Range<usize> {
        switch * self.count..(switch + 1) * self.count
    }

    /// Of two paths of equal weight, the winner is the one with the lowest-numbered switch that
    /// the other lacks, which is again the same from either end.
    #[cold]
    fn wins_tie(&self, hops: &[Vec<Hop>], bucket: usize, challenger: usize, holder: usize) -> bool {
        let mut at = [challenger, holder];
        let mut lowest = at;
        while at[0] != at[1] {
            lowest = [lowest[0].min(at[0]), lowest[1].min(at[1])];
            at = at.map(|switch| self.hop(hops, switch, bucket).to());
        }
        lowest[0] < lowest[1]
    }

    fn hop(&self, hops: &[Vec<Hop>], switch: usize, bucket: usize) -> Hop {
        hops[switch][usize::from(self.choices[switch * self.count + bucket])]
    }

    /// The ports that [`Buckets::choose`] gave a switch, in the shortest list that maps every
    /// hash the same way.
    pub(crate) fn ports(&self, hops: &[Vec<Hop>], switch: usize) -> Vec<PortId> {
        if let [only] = hops[switch][..] {
            return vec![only.port];
        }
        let choices = &self.choices[self.row(switch)];
        let runs = choices.chunk_by(|a, b| a == b).map(<[u16]>::len);
        let buckets = (0..self.count).step_by(runs.fold(0, gcd));
        buckets
            .map(|bucket| self.hop(hops, switch, bucket).port)
            .collect()
    }
}

fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}

#[cfg(test)]
mod tests {
    use weir_wire::{Rate, Span};

    use super::*;
    use crate::Cable;

    #[test]
    fn paths_are_symmetric_even_when_all_weights_tie() {
        let cable = Cable::new(Rate::from_gbps(1), Span::ZERO);
        // A ring of six, on which preferring the first or the lowest next hop is not symmetric.
        let ring = ["s0", "s2", "s5", "s1", "s3", "s4"];
        let mut links = vec![("h0", "s0", cable), ("h1", "s1", cable)];
        links.extend((0..6).map(|n| (ring[n], ring[(n + 1) % 6], cable)));
        let topology = Topology::custom(&links, &[]).unwrap();
        let mut buckets = Buckets::new(&topology);
        buckets.weights.fill(1);
        let mut path = |from, to| {
            let mesh = topology.mesh(&[]);
            let paths_to = mesh.toward(to);
            let closer = |switch| mesh.closer(switch, &paths_to.distances).collect();
            let hops = Vec::from_iter((0..mesh.len()).map(closer));
            buckets.end_at(to);
            for &switch in &paths_to.nearest_first[1..] {
                buckets.choose(&hops, switch);
            }
            let next = |&at: &usize| (at != to).then(|| buckets.hop(&hops, at, 0).to());
            std::iter::successors(Some(from), next).collect::<Vec<_>>()
        };
        assert_eq!(path(0, 1), [0, 2, 5, 1]);
        assert_eq!(path(1, 0), [1, 5, 2, 0]);
    }
}
