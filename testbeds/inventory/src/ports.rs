//! The keys `port` and `ports`: the interface behind each port of a node.

use std::collections::HashMap;

use weir_input::Error;
use weir_input::document::{Form, Table, Text, Value};
use weir_input::names::Names;
use weir_topology::{NodeId, Topology};

use crate::addressing::{self, Addressing, Position};

/// The ports of `node`, which is the one `at` this position of its `entry`, in the order of their ids.
pub(crate) fn read(
    entry: &Table,
    at: Position,
    topology: &Topology,
    node: NodeId,
) -> Result<Vec<(String, Addressing)>, Error> {
    let (name, links) = (topology.name(node), topology.ports(node));
    let common = Addressing::default().with_keys_of(entry, at)?;
    let ports = match topology.is_host(node) {
        true => vec![(
            port(entry, "port", "[[node]] of a host needs `port`")?,
            common,
        )],
        false if entry.has("port") && !entry.has("ports") => {
            vec![(port(entry, "port", "")?, common); links.len()]
        }
        false => {
            let table = entry.section("ports", "[node.ports]")?;
            let keys = keys_by_peer(&table)?;
            let peers = links.iter().map(|link| topology.name(link.peer.node));
            let ports = peers.map(|peer| {
                let missing = format!("`ports` of {name} needs `{peer}`");
                let alone = (peer, Position { index: 0, count: 1 });
                let (key, at) = *keys.get(&peer.to_lowercase()).unwrap_or(&alone);
                match table.node(key).map(|node| &node.value) {
                    Some(Value::Table(_)) => detailed(&table, key, at, common),
                    _ => Ok((port(&table, key, &missing)?, common)),
                }
            });
            ports.collect::<Result<_, _>>()?
        }
    };
    for (port, addressing) in &ports {
        let checked = addressing.check(port, topology.is_host(node));
        let key = if entry.has("gateway") {
            "gateway"
        } else {
            "address"
        };
        checked.map_err(|bad| bad.at(entry.place(key)))?;
    }
    Ok(ports)
}

/// For each node that `ports` names, in lower case: its key, which may be a range or a list.
fn keys_by_peer(ports: &Table) -> Result<HashMap<String, (&str, Position)>, Error> {
    let mut keys = HashMap::new();
    for key in ports.keys() {
        let peers = Names.parse(key).map_err(|bad| bad.at(ports.place(key)))?;
        for (index, peer) in peers.iter().enumerate() {
            let count = peers.len();
            let earlier = keys.insert(peer.to_lowercase(), (key, Position { index, count }));
            if earlier.is_some() {
                let cause = format!("`ports` names `{peer}` twice");
                return Err(ports.place(key).error(cause, "give it one port"));
            }
        }
        if keys.len() > crate::MAX_NODES {
            let remedy = format!("name at most {}", crate::MAX_NODES);
            return Err(ports.place(key).error("there are too many ports", remedy));
        }
    }
    Ok(keys)
}

/// Reads a port of the form `{ port = "xdp:eth1", vlan = 101 }`.
fn detailed(
    ports: &Table,
    key: &str,
    at: Position,
    common: Addressing,
) -> Result<(String, Addressing), Error> {
    let table = ports.section(key, "a port")?;
    table.allow(&[&["port"], addressing::KEYS])?;
    let port = port(&table, "port", &format!("`{key}` needs `port`"))?;
    Ok((port, common.with_keys_of(&table, at)?))
}

fn port(table: &Table, key: &str, missing: &str) -> Result<String, Error> {
    const FORM: &str = "write xdp:INTERFACE, packet:INTERFACE or dpdk:DEVICE, as in \"xdp:eth1\"";
    let place = table.place(key);
    let text = table.peek(key, &Text("a port, such as \"xdp:eth1\""))?;
    let text = text.ok_or_else(|| place.error(missing, FORM))?;
    let parts = text.split_once(':');
    match parts.map(|(kind, name)| (kind.trim().to_lowercase(), name.trim())) {
        Some((kind, name)) if ["xdp", "packet", "dpdk"].contains(&&*kind) && !name.is_empty() => {
            Ok(format!("{kind}:{name}"))
        }
        _ => Err(place.error(format!("`{text}` is not a port"), FORM)),
    }
}
