//! Forwarding tables.
//!
//! The work goes destination by destination, each through the whole series of failures, so that
//! only one destination's paths are held at a time. The tables are then put together in order.

#[cfg(test)]
mod tests;

use std::ops::Range;

use rustc_hash::FxHashMap;
use weir_switch::{Balance, Route};

use crate::ecmp::Buckets;
use crate::mesh::Mesh;
use crate::next_hops::{ListId, NextHops, PortLists};
use crate::{Endpoint, NodeId, Topology};

/// New ports at a switch, toward a group of twins.
struct Update {
    switch: u16,
    twins: u16,
    ports: ListId,
}

/// Each switch's ports toward each other.
struct Tables<'t> {
    topology: &'t Topology,
    lists: PortLists,
    /// The runs of consecutive hosts that share a switch, each with that switch.
    racks: Vec<(Range<u16>, usize)>,
    cells: Vec<Vec<ListId>>,
}

impl Topology {
    /// The routes of each switch, in the order of [`Topology::switches`], along shortest paths
    /// that avoid the links at the `failed` ports. A switch has no route to a rack that it cannot
    /// reach. Under [`Balance::Ecmp`] a flow takes the same links in both directions.
    pub fn routes(&self, balance: Balance, failed: &[Endpoint]) -> Vec<Vec<Route>> {
        let tables = self.reroutes(balance, &[failed]).flatten();
        tables.map(|(_, routes)| routes).collect()
    }

    /// [`Topology::routes`] for each of a series of sets of `failed` ports: first every switch's
    /// table, and then only those that change. It costs little more than the changes themselves.
    #[doc(hidden)]
    pub fn reroutes<'t>(
        &'t self,
        balance: Balance,
        failed: &[&[Endpoint]],
    ) -> impl Iterator<Item = Vec<(NodeId, Vec<Route>)>> + use<'t> {
        let buckets = (balance == Balance::Ecmp).then(|| Buckets::new(self));
        self.reroutes_by(&mut NextHops::new(self.switches().len(), buckets), failed)
    }

    fn reroutes_by<'t>(
        &'t self,
        next_hops: &mut NextHops,
        failed: &[&[Endpoint]],
    ) -> impl Iterator<Item = Vec<(NodeId, Vec<Route>)>> + use<'t> {
        let meshes = Vec::from_iter(failed.iter().map(|failed| self.mesh(failed)));
        let pairs = meshes.windows(2);
        let touched = Vec::from_iter(pairs.map(|pair| pair[0].differences(&pair[1])));
        let groups = (meshes.first()).map_or(Vec::new(), |mesh| self.twins(mesh, &touched));
        let mut steps = Vec::from_iter(meshes.iter().map(|_| Vec::new()));
        for (group, twins) in groups.iter().zip(0..) {
            for (step, (mesh, updates)) in meshes.iter().zip(&mut steps).enumerate() {
                let note = |switch, ports| {
                    updates.push(Update {
                        switch: switch as u16,
                        twins,
                        ports,
                    });
                };
                match step {
                    0 => next_hops.start(mesh, group[0], note),
                    _ => next_hops.follow(mesh, &touched[step - 1], note),
                }
            }
        }
        let lists = std::mem::replace(&mut next_hops.lists, PortLists::new());
        let mut tables = Tables::new(self, lists);
        steps.into_iter().enumerate().map(move |(step, updates)| {
            let mut has_changed = vec![step == 0; tables.cells.len()];
            for update in updates {
                tables.apply(
                    &update,
                    &groups[usize::from(update.twins)],
                    &mut has_changed,
                );
            }
            if step == 0 {
                tables.set_last_hops(&meshes[0], &groups);
            }
            let switches = self.switches().enumerate();
            let changed = switches.filter(|&(switch, _)| has_changed[switch]);
            Vec::from_iter(changed.map(|(switch, node)| (node, tables.routes(switch))))
        })
    }

    /// The switches that have hosts, in groups of twins. Twins have the same neighbours at the same
    /// ports throughout, like the edge switches of a pod, so all but those neighbours reach them
    /// alike.
    fn twins(&self, mesh: &Mesh, touched: &[Vec<usize>]) -> Vec<Vec<usize>> {
        let mut edges = Vec::from_iter(self.hosts().map(|host| self.edge_of(host)));
        edges.sort_unstable();
        edges.dedup();
        let mut is_touched = vec![false; mesh.len()];
        for &switch in touched.iter().flatten() {
            is_touched[switch] = true;
        }
        let (mut groups, mut places) = (Vec::<Vec<usize>>::new(), FxHashMap::default());
        for edge in edges {
            let key = (mesh.hops(edge), is_touched[edge].then_some(edge));
            let place = *places.entry(key).or_insert(groups.len());
            groups.resize(groups.len().max(place + 1), Vec::new());
            groups[place].push(edge);
        }
        groups
    }
}

impl<'t> Tables<'t> {
    fn new(topology: &'t Topology, lists: PortLists) -> Self {
        let rack = |hosts: Range<u16>| (hosts.clone(), topology.edge_of(NodeId(hosts.start)));
        let switches = topology.switches().len();
        Self {
            topology,
            lists,
            racks: topology.host_runs().into_iter().map(rack).collect(),
            cells: vec![vec![ListId::default(); switches]; switches],
        }
    }

    /// Applies to all `twins` what was worked out for the first.
    fn apply(&mut self, update: &Update, twins: &[usize], has_changed: &mut [bool]) {
        let switch = usize::from(update.switch);
        has_changed[switch] = true;
        for &twin in twins {
            // The first reaches a twin as that twin reaches the first.
            let from = if twin == switch { twins[0] } else { switch };
            self.cells[from][twin] = update.ports;
            has_changed[from] = true;
        }
    }

    /// Gives the neighbours of twins their own port to each. No failure changes these.
    fn set_last_hops(&mut self, mesh: &Mesh, groups: &[Vec<usize>]) {
        for &twin in groups.iter().flat_map(|group| &group[1..]) {
            let links = self.topology.ports(self.topology.switch(twin));
            for hop in mesh.hops(twin) {
                self.cells[hop.to()][twin] = self.lists.id(&[links[hop.port.index()].peer.port]);
            }
        }
    }

    /// A route for each host of the switch, and one for each run of racks with the same ports.
    fn routes(&self, switch: usize) -> Vec<Route> {
        let route = |hosts: Range<u16>, ports| Route {
            first: NodeId(hosts.start).address(),
            last: NodeId(hosts.end - 1).address(),
            ports,
        };
        let (cells, mut routes) = (&self.cells[switch][..], Vec::new());
        let mut racks = &self.racks[..];
        while let [(hosts, edge), rest @ ..] = racks {
            let id = cells[*edge];
            racks = rest;
            if *edge == switch {
                let port = |host| vec![self.topology.uplink(NodeId(host)).peer.port];
                routes.extend(hosts.clone().map(|host| route(host..host + 1, port(host))));
            } else if id != ListId::default() {
                let alike = rest.iter().take_while(|(_, edge)| cells[*edge] == id);
                let (alike, rest) = rest.split_at(alike.count());
                let end = alike.last().map_or(hosts.end, |(hosts, _)| hosts.end);
                routes.push(route(hosts.start..end, self.lists.get(id).to_vec()));
                racks = rest;
            }
        }
        routes.shrink_to_fit();
        routes
    }
}
