//! The switches, numbered from 0, and the working links between them.

use std::sync::Arc;

use weir_wire::PortId;

/// The distance of a switch that has no path.
pub(crate) const UNREACHABLE: u16 = u16::MAX;

/// A working link to a neighbouring switch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Hop {
    pub(crate) port: PortId,
    to: u16,
}

impl Hop {
    pub(crate) fn new(port: PortId, to: u16) -> Self {
        Self { port, to }
    }

    pub(crate) fn to(self) -> usize {
        self.to.into()
    }
}

/// Each switch's hops. A mesh with failures shares with the intact one all that they do not touch.
#[derive(Clone, Debug)]
pub(crate) struct Mesh(Vec<Arc<[Hop]>>);

/// The result of a search from one switch.
pub(crate) struct PathsTo {
    /// The switches that can reach it, starting with itself.
    pub(crate) nearest_first: Vec<usize>,
    /// For each switch, the links on a shortest path to it.
    pub(crate) distances: Vec<u16>,
}

impl FromIterator<Arc<[Hop]>> for Mesh {
    fn from_iter<I: IntoIterator<Item = Arc<[Hop]>>>(switches: I) -> Self {
        Self(switches.into_iter().collect())
    }
}

impl Mesh {
    /// Takes out the hop that leaves `switch` by `port`.
    pub(crate) fn cut(&mut self, switch: usize, port: PortId) {
        let others = self.0[switch].iter().filter(|hop| hop.port != port);
        self.0[switch] = others.copied().collect();
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn hops(&self, switch: usize) -> &[Hop] {
        &self.0[switch]
    }

    /// The hops of `switch` that lead closer to where `distances` are counted from.
    pub(crate) fn closer(&self, switch: usize, distances: &[u16]) -> impl Iterator<Item = Hop> {
        let (hops, own) = (self.hops(switch).iter().copied(), distances[switch]);
        hops.filter(move |hop| distances[hop.to()] < own)
    }

    /// The switches whose hops differ in `other`.
    pub(crate) fn differences(&self, other: &Self) -> Vec<usize> {
        let differs = |&switch: &usize| self.0[switch] != other.0[switch];
        (0..self.len()).filter(differs).collect()
    }

    /// Breadth-first search.
    pub(crate) fn toward(&self, target: usize) -> PathsTo {
        let mut distances = vec![UNREACHABLE; self.len()];
        let mut nearest_first = vec![target];
        distances[target] = 0;
        let mut visited = 0;
        while visited < nearest_first.len() && nearest_first.len() < self.len() {
            let switch = nearest_first[visited];
            visited += 1;
            for hop in self.hops(switch) {
                if distances[hop.to()] == UNREACHABLE {
                    distances[hop.to()] = distances[switch] + 1;
                    nearest_first.push(hop.to());
                }
            }
        }
        PathsTo {
            nearest_first,
            distances,
        }
    }
}
