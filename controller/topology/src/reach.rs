//! The lengths of all shortest paths, by a breadth-first search from 256 switches at a time.

use crate::mesh::Mesh;
use crate::{Endpoint, Topology};

/// A bit for each of the switches that a search starts from.
type Sources = [u64; 4];

const NONE: Sources = [0; _];

/// The part of a [`Survey`](crate::Survey) that does not depend on rates and delays.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reach {
    /// The most switches on a path.
    pub switches: usize,
    /// Whether two hosts have more than one shortest path.
    pub multipath: bool,
    /// Whether some host cannot reach another.
    pub partitioned: bool,
}

/// The sources that reach a switch in a given number of hops, and no fewer.
#[derive(Clone, Copy, Default)]
struct Front {
    any_path: Sources,
    several_paths: Sources,
}

impl Topology {
    /// As [`Topology::survey`] without the round trip, and much quicker.
    pub fn reach(&self, failed: &[Endpoint]) -> Reach {
        let mesh = self.mesh(failed);
        let mut racks = vec![0; mesh.len()];
        for host in self.hosts() {
            racks[self.edge_of(host)] += 1;
        }
        let edges = Vec::from_iter((0..mesh.len()).filter(|&switch| racks[switch] > 0));
        let mut reach = Reach {
            switches: racks.iter().any(|&hosts| hosts > 1).into(),
            multipath: false,
            partitioned: self.cuts_off_a_host(failed),
        };
        for sources in edges.chunks(64 * NONE.len()) {
            reach.search(&mesh, sources, &edges);
        }
        reach
    }
}

impl Reach {
    /// Takes in the paths from `sources` to `edges`.
    fn search(&mut self, mesh: &Mesh, sources: &[usize], edges: &[usize]) {
        let (mut fronts, mut all) = (vec![Front::default(); mesh.len()], NONE);
        for (bit, &source) in sources.iter().enumerate() {
            fronts[source].any_path[bit / 64] = 1 << (bit % 64);
            all[bit / 64] |= 1 << (bit % 64);
        }
        let mut seen = Vec::from_iter(fronts.iter().map(|front| front.any_path));
        for switches in 2.. {
            let mut next = vec![Front::default(); mesh.len()];
            for (switch, front) in fronts.iter().enumerate() {
                if front.any_path != NONE {
                    (mesh.hops(switch).iter()).for_each(|hop| next[hop.to()].join(front));
                }
            }
            for (front, seen) in next.iter_mut().zip(&mut seen) {
                front.keep_new(seen);
            }
            for front in edges.iter().map(|&edge| &next[edge]) {
                if front.any_path != NONE {
                    self.switches = self.switches.max(switches);
                    self.multipath |= front.several_paths != NONE;
                }
            }
            if edges.iter().all(|&edge| seen[edge] == all) {
                return;
            }
            if next.iter().all(|front| front.any_path == NONE) {
                self.partitioned = true;
                return;
            }
            fronts = next;
        }
    }
}

impl Front {
    fn join(&mut self, other: &Self) {
        for word in 0..NONE.len() {
            let by_both = self.any_path[word] & other.any_path[word];
            self.several_paths[word] |= by_both | other.several_paths[word];
            self.any_path[word] |= other.any_path[word];
        }
    }

    /// Drops the sources that have been `seen`, and adds the rest to them.
    fn keep_new(&mut self, seen: &mut Sources) {
        for (word, seen) in seen.iter_mut().enumerate() {
            self.any_path[word] &= !*seen;
            self.several_paths[word] &= !*seen;
            *seen |= self.any_path[word];
        }
    }
}
