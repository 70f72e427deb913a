//! Routes as the entries of the two tables of `p4/include/forwarding.p4`.

use std::cmp::Reverse;
use std::net::Ipv4Addr;

use rustc_hash::FxHashMap;
use weir_switch::Route;
use weir_wire::PortId;

use crate::client::{Field, Match};
use crate::{Client, Error};

const TABLES: [&str; 2] = ["routes", "next_hops"];

fn word(value: impl Into<u64>) -> Field {
    let value = value.into();
    Field { value, bytes: 4 }
}

/// Writes routes into the inactive one of the two generations.
pub(crate) fn stage(client: &mut Client, routes: &[Route]) -> Result<(), Error> {
    let spare = client.register("generation", 0)? ^ 1;
    for table in TABLES {
        for entry in client.entries(table)? {
            if entry.key.first() == Some(&spare) {
                client.delete_entry(table, entry.handle)?;
            }
        }
    }
    let generation = Match::Exact(Field {
        value: spare,
        bytes: 1,
    });
    // As in Weir's own switch, the narrowest route wins, and of equals the last.
    let mut routes: Vec<&Route> = routes.iter().filter(|r| r.first <= r.last).collect();
    routes.sort_by_key(|route| Reverse(route.last.to_bits() - route.first.to_bits()));
    let mut groups = FxHashMap::default();
    for (priority, route) in routes.into_iter().rev().enumerate() {
        let unused = groups.len() as u32;
        let group = *groups.entry(&route.ports).or_insert(unused);
        for (port, choice) in route.ports.iter().zip(0u32..).filter(|_| group == unused) {
            let [group, choice] = [group, choice].map(|number| Match::Exact(word(number)));
            let port = Field {
                value: port.0.into(),
                bytes: 2,
            };
            let key = [generation, group, choice];
            client.add_entry("next_hops", &key, None, "send_to", &[port])?;
        }
        let range = Match::Range(word(route.first.to_bits()), word(route.last.to_bits()));
        let (key, group) = ([generation, range], [group, route.ports.len() as u32]);
        client.add_entry(
            "routes",
            &key,
            Some(priority),
            "use_group",
            &group.map(word),
        )?;
    }
    Ok(())
}

/// Puts the staged routes in force.
pub(crate) fn commit(client: &mut Client) -> Result<(), Error> {
    let in_force = client.register("generation", 0)?;
    client.set_register("generation", 0, in_force ^ 1)
}

/// The routes in force, in order of address.
pub(crate) fn read(client: &mut Client) -> Result<Vec<Route>, Error> {
    let in_force = client.register("generation", 0)?;
    let mut hops = client.entries("next_hops")?;
    hops.sort_by(|a, b| a.key.cmp(&b.key));
    let mut groups = FxHashMap::<u64, Vec<PortId>>::default();
    for hop in hops {
        if let (&[generation, group, _], &[port]) = (&hop.key[..], &hop.parameters[..])
            && generation == in_force
        {
            groups.entry(group).or_default().push(PortId(port as u16));
        }
    }
    let mut routes = Vec::new();
    for entry in client.entries("routes")? {
        if let (&[generation, first, last], [group, _]) = (&entry.key[..], &entry.parameters[..])
            && generation == in_force
        {
            routes.push(Route {
                first: Ipv4Addr::from_bits(first as u32),
                last: Ipv4Addr::from_bits(last as u32),
                ports: groups.get(group).cloned().unwrap_or_default(),
            });
        }
    }
    routes.sort_by_key(|route| (route.first, route.last));
    Ok(routes)
}
