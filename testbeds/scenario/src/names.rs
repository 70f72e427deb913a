//! Names of nodes and ports, alone or in lists and ranges.

use weir_input::names::numbered;
pub(crate) use weir_input::names::{Names, split_range};
use weir_topology::{Endpoint, NodeId, Topology};

use crate::Invalid;
use crate::document::{Form, quote};

/// The host called `name`. A bare number `n` stands for `hn`.
pub(crate) fn host(topology: &Topology, name: &str) -> Result<NodeId, Invalid> {
    let by_number = || topology.node(&format!("h{}", name.parse::<u32>().ok()?));
    if let Some(node) = topology.node(name).or_else(by_number) {
        let cause = || format!("`{name}` is a switch");
        let switch = || Invalid::new(cause(), "flows run between hosts; name a host");
        return topology.is_host(node).then_some(node).ok_or_else(switch);
    }
    let hosts: Vec<&str> = topology.hosts().map(|host| topology.name(host)).collect();
    let unknown = Invalid::unknown("a host of this topology", name, hosts.iter().copied());
    // For a wrong number, give the range: the nearest name would not help.
    let (first, last) = (hosts[0], hosts[hosts.len() - 1]);
    Err(match numbered(name) {
        Some(("" | "h", _)) => unknown.with_remedy(format!("its hosts run from {first} to {last}")),
        _ if name.split('-').all(|end| hosts.contains(&end)) => {
            unknown.with_remedy(format!("write a range as {}", name.replace('-', "..")))
        }
        _ => unknown,
    })
}

/// The port by which the node called `a` sends to the one called `b`.
pub(crate) fn link(topology: &Topology, a: &str, b: &str) -> Result<Endpoint, Invalid> {
    let node = |name: &str| {
        let names = topology.nodes().map(|node| topology.name(node));
        let unknown = || Invalid::unknown("a node of this topology", name, names);
        topology.node(name.trim()).ok_or_else(unknown)
    };
    let near = node(a)?;
    topology.port_to(near, node(b)?).ok_or_else(|| {
        let peers = topology.ports(near).iter();
        let peers = peers
            .map(|link| topology.name(link.peer.node).to_owned())
            .collect();
        let remedy = format!("`{a}` is linked to {}", Names.write(&peers));
        Invalid::new(format!("no link joins `{a}` and `{b}`"), remedy)
    })
}

/// Hosts, in the order given.
#[derive(Clone, Debug)]
pub(crate) struct HostSet {
    pub(crate) hosts: Vec<NodeId>,
    /// Whether it was given as `all`, which leaves out a host that cannot be meant.
    pub(crate) everyone: bool,
}

/// Names of hosts, or `all`.
pub(crate) struct Hosts<'a> {
    pub(crate) topology: &'a Topology,
    /// Whether a host may be named twice.
    pub(crate) repeats: bool,
}

impl Hosts<'_> {
    pub(crate) fn all(&self) -> HostSet {
        HostSet {
            hosts: self.topology.hosts().collect(),
            everyone: true,
        }
    }
}

impl Form for Hosts<'_> {
    type Value = HostSet;
    const LIST: bool = true;

    fn parse(&self, text: &str) -> Result<HostSet, Invalid> {
        if text.eq_ignore_ascii_case("all") {
            return Ok(self.all());
        }
        let mut named = vec![false; self.topology.hosts().len()];
        let mut hosts = Vec::new();
        for name in Names.parse(text)? {
            let host = host(self.topology, &name)?;
            if std::mem::replace(&mut named[host.index()], true) && !self.repeats {
                return Err(Invalid::new(
                    format!("`{name}` is named twice"),
                    "name it once",
                ));
            }
            hosts.push(host);
        }
        if hosts.is_empty() {
            return Err(Invalid::new(
                "this names no host",
                format!("give {}", self.expected()),
            ));
        }
        Ok(HostSet {
            hosts,
            everyone: false,
        })
    }

    fn write(&self, set: &HostSet) -> String {
        if set.everyone {
            return quote("all");
        }
        let names = set
            .hosts
            .iter()
            .map(|&host| self.topology.name(host).into());
        Names.write(&names.collect())
    }

    fn expected(&self) -> String {
        "a host, a range such as \"h1..h10\", a list of them, or \"all\"".into()
    }
}

/// The name of one host.
pub(crate) struct Host<'a>(pub(crate) &'a Topology);

impl Form for Host<'_> {
    type Value = NodeId;
    const LIST: bool = true;

    fn parse(&self, text: &str) -> Result<NodeId, Invalid> {
        match &Names.parse(text)?[..] {
            [name] => host(self.0, name),
            _ => Err(Invalid::new(
                format!("`{text}` is not one host"),
                "name one, and add a [[traffic]] entry for each other",
            )),
        }
    }

    fn write(&self, host: &NodeId) -> String {
        quote(self.0.name(*host))
    }

    fn expected(&self) -> String {
        "the name of a host, such as \"h0\"".into()
    }
}

/// A list of ports, such as `s0:h0`.
pub(crate) struct Ports<'a>(pub(crate) &'a Topology);

impl Form for Ports<'_> {
    type Value = Vec<Endpoint>;
    const LIST: bool = true;

    fn parse(&self, text: &str) -> Result<Vec<Endpoint>, Invalid> {
        let mut ports = Vec::new();
        for name in Names.parse(text)? {
            let (node, peer) = name.split_once(':').ok_or_else(|| {
                let remedy = "name a node and the node that it sends to, as in s0:h0";
                Invalid::new(format!("`{name}` is not a port"), remedy)
            })?;
            let port = link(self.0, node, peer)?;
            if !ports.contains(&port) {
                ports.push(port);
            }
        }
        Ok(ports)
    }

    fn write(&self, ports: &Vec<Endpoint>) -> String {
        let names: Vec<String> = ports
            .iter()
            .map(|&port| quote(&self.0.port_name(port)))
            .collect();
        format!("[{}]", names.join(", "))
    }

    fn expected(&self) -> String {
        "a list of ports, such as [\"s0:h0\"]".into()
    }
}
