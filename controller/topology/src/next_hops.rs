//! Every switch's ports toward one destination, kept up to date as links fail and recover.
//!
//! A switch's ports depend only on its shortest paths. So after a change, only the switches whose
//! next hops differ choose again, and those whose paths lead through them.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use weir_wire::PortId;

use crate::ecmp::Buckets;
use crate::mesh::{Hop, Mesh, UNREACHABLE};

/// Names a list of ports in [`PortLists`]. The default names the empty list: no route.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct ListId(u32);

/// The lists of ports that routes have, each kept once.
pub(crate) struct PortLists {
    lists: Vec<Rc<[PortId]>>,
    ids: FxHashMap<Rc<[PortId]>, ListId>,
}

impl PortLists {
    pub(crate) fn new() -> Self {
        Self {
            lists: vec![Rc::default()],
            ids: FxHashMap::default(),
        }
    }

    /// The name of `ports`, which is not empty.
    pub(crate) fn id(&mut self, ports: &[PortId]) -> ListId {
        self.ids.get(ports).copied().unwrap_or_else(|| {
            let (id, ports) = (ListId(self.lists.len() as u32), Rc::from(ports));
            self.ids.insert(Rc::clone(&ports), id);
            self.lists.push(ports);
            id
        })
    }

    pub(crate) fn get(&self, id: ListId) -> &[PortId] {
        &self.lists[id.0 as usize]
    }
}

pub(crate) struct NextHops {
    /// Absent if a route lists every next hop once.
    buckets: Option<Buckets>,
    target: usize,
    distances: Vec<u16>,
    /// For each switch, the hops that lead closer, and the ports of its route.
    hops: Vec<Vec<Hop>>,
    ports: Vec<ListId>,
    /// The switches that must choose again, by distance; and whether each is among them.
    stale: Vec<Vec<usize>>,
    is_stale: Vec<bool>,
    pub(crate) lists: PortLists,
    /// How often a switch has weighed its next hops, and not copied a sibling's choice.
    #[cfg(test)]
    pub(crate) choices_made: usize,
}

impl NextHops {
    pub(crate) fn new(switches: usize, buckets: Option<Buckets>) -> Self {
        Self {
            buckets,
            target: 0,
            distances: Vec::new(),
            hops: vec![Vec::new(); switches],
            ports: vec![ListId::default(); switches],
            stale: Vec::new(),
            is_stale: vec![false; switches],
            lists: PortLists::new(),
            #[cfg(test)]
            choices_made: 0,
        }
    }

    /// Starts afresh toward `target`. `changed` hears of each switch that has a route.
    pub(crate) fn start(&mut self, mesh: &Mesh, target: usize, changed: impl FnMut(usize, ListId)) {
        self.target = target;
        self.distances = mesh.toward(target).distances;
        self.hops.iter_mut().for_each(Vec::clear);
        self.ports.fill(ListId::default());
        if let Some(buckets) = &mut self.buckets {
            buckets.end_at(target);
        }
        self.mend(mesh, 0..mesh.len(), changed);
    }

    /// Moves on to `mesh`, which differs from the last at the `touched` switches. `changed` hears
    /// of each switch whose ports change.
    pub(crate) fn follow(
        &mut self,
        mesh: &Mesh,
        touched: &[usize],
        changed: impl FnMut(usize, ListId),
    ) {
        // Distances are right if each is one more than the least among the neighbours.
        let keeps_distance = |&switch: &usize| {
            let around = mesh.hops(switch).iter().map(|hop| self.distances[hop.to()]);
            let least = around.min().unwrap_or(UNREACHABLE);
            switch == self.target || self.distances[switch] == least.saturating_add(1)
        };
        if touched.iter().all(keeps_distance) {
            self.mend(mesh, touched.iter().copied(), changed);
        } else {
            self.distances = mesh.toward(self.target).distances;
            self.mend(mesh, 0..mesh.len(), changed);
        }
    }

    /// Only the `suspects` may have other next hops than before.
    fn mend(
        &mut self,
        mesh: &Mesh,
        suspects: impl Iterator<Item = usize>,
        mut changed: impl FnMut(usize, ListId),
    ) {
        let mut hops = Vec::new();
        for switch in suspects {
            hops.clear();
            hops.extend(mesh.closer(switch, &self.distances));
            if hops == self.hops[switch] {
                continue;
            }
            self.hops[switch].clone_from(&hops);
            if hops.is_empty() {
                self.ports[switch] = ListId::default();
                changed(switch, ListId::default());
            } else {
                self.mark_stale(switch);
            }
        }
        // Switches with the same next hops, like the edge switches of a pod, choose alike.
        let mut siblings: FxHashMap<Vec<Hop>, usize> = FxHashMap::default();
        let mut distance = 1;
        while let Some(level) = self.stale.get_mut(distance) {
            let Some(switch) = level.pop() else {
                distance += 1;
                continue;
            };
            self.is_stale[switch] = false;
            let ports = match siblings.get(&self.hops[switch]) {
                Some(&sibling) => self.choose_as(sibling, switch),
                None => {
                    siblings.insert(self.hops[switch].clone(), switch);
                    self.choose(switch)
                }
            };
            if std::mem::replace(&mut self.ports[switch], ports) != ports {
                changed(switch, ports);
            }
            for hop in mesh.hops(switch) {
                if usize::from(self.distances[hop.to()]) > distance {
                    self.mark_stale(hop.to());
                }
            }
        }
    }

    fn mark_stale(&mut self, switch: usize) {
        if !std::mem::replace(&mut self.is_stale[switch], true) {
            let distance = usize::from(self.distances[switch]);
            if self.stale.len() <= distance {
                self.stale.resize(distance + 1, Vec::new());
            }
            self.stale[distance].push(switch);
        }
    }

    fn choose(&mut self, switch: usize) -> ListId {
        #[cfg(test)]
        {
            self.choices_made += 1;
        }
        let ports = match &mut self.buckets {
            Some(buckets) => {
                buckets.choose(&self.hops, switch);
                buckets.ports(&self.hops, switch)
            }
            None => self.hops[switch].iter().map(|hop| hop.port).collect(),
        };
        self.lists.id(&ports)
    }

    fn choose_as(&mut self, sibling: usize, switch: usize) -> ListId {
        if let Some(buckets) = &mut self.buckets {
            buckets.choose_as(sibling, switch);
        }
        self.ports[sibling]
    }
}
