//! What no two nodes may share: interfaces, cores and addresses.

use std::collections::HashMap;

use weir_input::Error;
use weir_input::document::Table;
use weir_topology::Topology;
use weir_wire::header::Mac;

use crate::{Placement, Setting};

#[derive(Default)]
pub(crate) struct Claims {
    /// For each resource, as a message names it: the node that has it, and by which port.
    owners: HashMap<String, (String, String)>,
}

impl Claims {
    /// Claims all that `placement` uses. Several ports of a switch may share one interface.
    pub(crate) fn add(
        &mut self,
        entry: &Table,
        topology: &Topology,
        placement: &Placement,
    ) -> Result<(), Error> {
        let Placement { node, ssh, .. } = placement;
        let name = topology.name(*node);
        let mut claim = |key, resource: String, port: &str| {
            let owner = self.owners.entry(resource.clone());
            let (owner, by) = owner.or_insert_with(|| (name.to_owned(), port.to_owned()));
            let remedy = match owner == name {
                true if by == port => return Ok(()),
                true => format!("`{name}` has it as {by}; in `ports`, give {port} another"),
                false => format!("`{owner}` has it; give `{name}` another"),
            };
            let cause = format!("{resource} is taken already");
            Err(entry.place(key).error(cause, remedy))
        };
        for (port, addressing) in placement.ports.iter().zip(&placement.addressing) {
            let (_, interface) = port.split_once(':').unwrap_or_default();
            claim("name", format!("{interface} of {ssh}"), port)?;
            let address = match addressing.address {
                Some(Setting::Given((address, _))) => Some(address),
                Some(Setting::Interface) => None,
                None => topology.is_host(*node).then(|| node.address()),
            };
            if let Some(address) = address {
                claim("address", format!("the address {address}"), port)?;
            }
            if let Some(Setting::Given(mac)) = addressing.mac {
                claim("mac", format!("the MAC address {}", Mac(mac)), port)?;
            }
        }
        match placement.core {
            Some(core) => claim("name", format!("core {core} of {ssh}"), ""),
            None => Ok(()),
        }
    }
}
