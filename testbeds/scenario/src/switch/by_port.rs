//! `[[switch.port]]`: settings for some ports, and the defaults that follow each port's rate.
//!
//! A port takes each key from the entry that names it, else from the entry for its rate, else from
//! `[switch]`.

use std::collections::{BTreeMap, BTreeSet};

use weir_topology::{Endpoint, NodeId, Topology};
use weir_wire::{PortId, Rate};

use super::port::{Context, PortSettings};
use crate::document::{Form, Table};
use crate::names::{Names, Ports};
use crate::{Error, Invalid, Plugin, keys};

const MAX_ENTRIES: usize = 4096;
const RATES: std::ops::RangeInclusive<Rate> = Rate::MIN_LINK..=Rate::MAX_LINK;

/// The ports whose settings are not those of `[switch]`.
#[derive(Clone, Debug, Default)]
pub(super) struct ByPort {
    by_rate: BTreeMap<Rate, PortSettings>,
    by_name: BTreeMap<(NodeId, PortId), (Rate, PortSettings)>,
}

/// Switches' ports, where `s0:*` stands for all of one switch's.
struct SwitchPorts<'a>(&'a Topology);

impl Form for SwitchPorts<'_> {
    type Value = Vec<Endpoint>;
    const LIST: bool = true;

    fn parse(&self, text: &str) -> Result<Vec<Endpoint>, Invalid> {
        let (topology, mut ports) = (self.0, Vec::new());
        for name in Names.parse(text)? {
            let Some(switch) = name.strip_suffix(":*") else {
                ports.extend(Ports(topology).parse(&name)?);
                continue;
            };
            let switches = topology.switches().map(|node| topology.name(node));
            let unknown = || Invalid::unknown("a switch of this topology", switch, switches);
            ports.extend(ports_of(
                topology,
                topology.node(switch).ok_or_else(unknown)?,
            ));
        }
        match ports.iter().find(|port| topology.is_host(port.node)) {
            Some(&port) => Err(Invalid::new(
                format!(
                    "`{}` is a host's port, which has no queue to set",
                    topology.port_name(port)
                ),
                "name the switch first, as in s0:h0",
            )),
            None => Ok(ports),
        }
    }

    fn write(&self, ports: &Vec<Endpoint>) -> String {
        Ports(self.0).write(ports)
    }

    fn expected(&self) -> String {
        "a port or a list of them, such as \"s0:h0\", or \"s0:*\" for all of one switch's".into()
    }
}

fn ports_of(topology: &Topology, node: NodeId) -> impl Iterator<Item = Endpoint> + use<> {
    let ids = (0..topology.ports(node).len() as u16).map(PortId);
    ids.map(move |port| Endpoint { node, port })
}

fn rate_of(topology: &Topology, port: Endpoint) -> Rate {
    topology.ports(port.node)[port.port.index()].rate
}

impl ByPort {
    /// Reads the entries of `switch`, whose own settings are `common`, and writes down where each differs.
    /// Unless defaults `follow_rates`, they are all those of the slowest link.
    pub(super) fn read(
        switch: &mut Table,
        common: PortSettings,
        follow_rates: bool,
        of: Context<'_>,
    ) -> Result<Self, Error> {
        let topology = &of.network.topology;
        let queues = of
            .registry
            .queues()
            .flat_map(|queue| Plugin::from(queue).about().parameters());
        let keys = Vec::from_iter(
            keys::PORT
                .iter()
                .copied()
                .chain(queues.map(|spec| spec.name)),
        );
        let ports = topology
            .switches()
            .flat_map(|node| ports_of(topology, node));
        let rates = BTreeSet::from_iter(ports.map(|port| rate_of(topology, port)));
        let read = |table: &mut Table, rate: Rate| {
            PortSettings::read(
                table,
                if follow_rates {
                    rate
                } else {
                    of.network.slowest
                },
                of,
            )
        };

        let (mut of_rates, mut named) = (BTreeMap::new(), Vec::new());
        for entry in switch.list("port", "[[switch.port]]", MAX_ENTRIES)? {
            entry.allow(&[&["name", "at_rate"], &keys])?;
            match (
                entry.peek("name", &SwitchPorts(topology))?,
                entry.peek("at_rate", &RATES)?,
            ) {
                (Some(ports), None) => named.push((entry, ports)),
                (None, Some(rate)) => {
                    check_rate(&entry, rate, &rates, of_rates.contains_key(&rate))?;
                    of_rates.insert(rate, entry);
                }
                _ => {
                    let cause = "[[switch.port]] needs either `name` or `at_rate`";
                    let remedy = "write, for example, name = \"s0:h0\", or at_rate = \"40Gbps\"";
                    return Err(entry.heading().error(cause, remedy));
                }
            }
        }
        let merged = |own: Option<&Table>, rate: Rate| {
            let mut table = switch.sibling("[[switch.port]]");
            for parent in own.into_iter().chain(of_rates.get(&rate)).chain([&*switch]) {
                table.inherit(parent, &keys);
            }
            table
        };

        let (mut by_port, mut written) = (Self::default(), Vec::new());
        let mut in_full = BTreeMap::new();
        for &rate in &rates {
            let mut table = merged(None, rate);
            table.written.value("at_rate", RATES.write(&rate));
            let settings = read(&mut table, rate)?;
            if settings != common {
                by_port.by_rate.insert(rate, settings);
                written.push(table.written.clone().beyond(&switch.written));
            }
            in_full.insert(rate, table.written);
        }
        for (entry, ports) in &named {
            for rate in BTreeSet::from_iter(ports.iter().map(|&port| rate_of(topology, port))) {
                let alike = ports
                    .iter()
                    .filter(|&&port| rate_of(topology, port) == rate);
                let alike = Vec::from_iter(alike.copied());
                let mut table = merged(Some(entry), rate);
                table.written.value("name", Ports(topology).write(&alike));
                let settings = read(&mut table, rate)?;
                for port in alike {
                    if by_port
                        .by_name
                        .insert((port.node, port.port), (rate, settings))
                        .is_some()
                    {
                        let cause = format!("the port {} is named twice", topology.port_name(port));
                        return Err((entry.place("name"))
                            .error(cause, "give all its settings in one entry"));
                    }
                }
                written.push(table.written.beyond(&in_full[&rate]));
            }
        }
        for entry in written {
            switch.written.entry("port", entry);
        }
        Ok(by_port)
    }

    pub(super) fn get(&self, node: NodeId, port: PortId, rate: Rate) -> Option<&PortSettings> {
        let named = self.by_name.get(&(node, port)).map(|named| &named.1);
        named.or(self.by_rate.get(&rate))
    }

    /// All the settings that some port has, each with its link's rate.
    pub(super) fn all(&self) -> impl Iterator<Item = (Rate, &PortSettings)> {
        let named = self.by_name.values().map(|(rate, port)| (*rate, port));
        named.chain(self.by_rate.iter().map(|(rate, port)| (*rate, port)))
    }
}

fn check_rate(
    entry: &Table,
    rate: Rate,
    rates: &BTreeSet<Rate>,
    is_repeated: bool,
) -> Result<(), Error> {
    let place = entry.place("at_rate");
    if is_repeated {
        let cause = format!("two entries are for the ports at {rate}");
        return Err(place.error(cause, "give all their settings in one"));
    }
    if !rates.contains(&rate) {
        let rates = Vec::from_iter(rates.iter().map(Rate::to_string)).join(", ");
        return Err(place.error(
            format!("no switch has a port at {rate}"),
            format!("use one of {rates}"),
        ));
    }
    Ok(())
}
