//! Forwarding tables.

use std::ops::Range;

use weir_switch::{Balance, Route};
use weir_wire::PortId;

use crate::ecmp::Buckets;
use crate::paths::{Mesh, PathsTo};
use crate::{Endpoint, NodeId, Topology};

impl Topology {
    /// The routes of each switch, in the order of [`Topology::switches`], along shortest paths
    /// that avoid the links at the `failed` ports. A switch has no route to a rack that it cannot
    /// reach. Under [`Balance::Ecmp`] a flow takes the same links in both directions.
    pub fn routes(&self, balance: Balance, failed: &[Endpoint]) -> Vec<Vec<Route>> {
        let mesh = Mesh::new(self, failed);
        let mut buckets = (balance == Balance::Ecmp).then(|| Buckets::new(self));
        let mut tables = vec![Vec::new(); mesh.len()];
        let mut paths_to: Option<PathsTo> = None;
        // Each switch's ports toward the destination.
        let mut ports = vec![Vec::new(); mesh.len()];
        for hosts in self.host_runs() {
            let edge = self.edge_of(NodeId(hosts.start));
            for host in hosts.clone() {
                let port = self.uplink(NodeId(host)).peer.port;
                append(&mut tables[edge], host..host + 1, &[port]);
            }
            let turned = paths_to.as_mut().and_then(|f| mesh.turn_to_twin(f, edge));
            let paths_to = match (&mut paths_to, &turned) {
                (Some(paths_to), Some(_)) => paths_to,
                (paths_to, _) => paths_to.insert(mesh.toward(edge)),
            };
            match (&mut buckets, &turned) {
                // Only the old destination needs new choices: its neighbours still have a single
                // next hop.
                (Some(buckets), Some(changed)) => buckets.choose_for(paths_to, &changed[..1]),
                (Some(buckets), None) => buckets.choose(paths_to),
                (None, _) => {}
            }
            for &switch in turned.as_deref().unwrap_or(&paths_to.nearest_first[1..]) {
                ports[switch] = match &buckets {
                    Some(buckets) => buckets.ports(paths_to, switch),
                    None => paths_to.hops[switch].iter().map(|hop| hop.port).collect(),
                };
            }
            for &switch in &paths_to.nearest_first[1..] {
                append(&mut tables[switch], hosts.clone(), &ports[switch]);
            }
        }
        tables
    }
}

/// Adds a route, or widens the last one if that adjoins it and has the same ports.
fn append(table: &mut Vec<Route>, hosts: Range<u16>, ports: &[PortId]) {
    let [first, last] = [hosts.start, hosts.end - 1].map(|host| NodeId(host).address());
    match table.last_mut() {
        Some(route) if route.last.to_bits() + 1 == first.to_bits() && route.ports == ports => {
            route.last = last;
        }
        _ => table.push(Route {
            first,
            last,
            ports: ports.to_vec(),
        }),
    }
}
