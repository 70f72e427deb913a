//! The built-in shapes. Hosts are numbered rack by rack, and switches from the edge up.

use std::sync::OnceLock;

use weir_wire::{Impairments, Mtu, PortId, Rate, Span};

use crate::{Attachment, Endpoint, NodeId, Topology};

/// The most hosts in a topology.
pub const MAX_HOSTS: usize = 8_192;
/// The most switches in a topology.
pub const MAX_SWITCHES: usize = 2_048;
/// The most links in a topology, those of hosts included.
pub const MAX_LINKS: usize = 32_768;

/// The properties of a link, alike in both directions.
#[derive(Clone, Copy, Debug, PartialEq)]
#[doc(alias("link"))]
pub struct Cable {
    /// The line rate.
    pub rate: Rate,
    /// The one-way propagation delay.
    pub delay: Span,
    /// Injected faults.
    pub impairments: Impairments,
}

impl Cable {
    /// A link without faults.
    pub fn new(rate: Rate, delay: Span) -> Self {
        Self {
            rate,
            delay,
            impairments: Impairments::default(),
        }
    }
}

/// Why a topology cannot be built.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}; {remedy}")]
#[non_exhaustive]
pub struct TopologyError {
    /// What is wrong.
    pub cause: String,
    /// What to do about it.
    pub remedy: String,
    /// The position of the link at fault, in a custom graph.
    pub link: Option<usize>,
}

impl TopologyError {
    pub(crate) fn new(cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self {
            cause: cause.into(),
            remedy: remedy.into(),
            link: None,
        }
    }

    pub(crate) fn in_link(self, link: usize) -> Self {
        let link = Some(link);
        Self { link, ..self }
    }
}

pub(crate) fn check_size(hosts: usize, switches: usize, links: usize) -> Result<(), TopologyError> {
    for (what, count, allowed) in [
        ("hosts", hosts, 2..=MAX_HOSTS),
        ("switches", switches, 1..=MAX_SWITCHES),
        ("links", links, 2..=MAX_LINKS),
    ] {
        if !allowed.contains(&count) {
            return Err(TopologyError::new(
                format!("the number of {what} in this topology is {count}"),
                format!("it must be from {} to {}", allowed.start(), allowed.end()),
            ));
        }
    }
    Ok(())
}

impl Topology {
    /// Hosts around one switch.
    pub fn star(hosts: u16, cable: Cable) -> Result<Self, TopologyError> {
        Self::racks(hosts.into(), hosts.into(), 1, 0, cable)
    }

    /// Two switches joined by `core`, with the first half of the hosts (rounded up) on the first.
    pub fn dumbbell(hosts: u16, edge: Cable, core: Cable) -> Result<Self, TopologyError> {
        let hosts = usize::from(hosts);
        let mut topology = Self::racks(hosts, hosts.div_ceil(2), 2, 1, edge)?;
        topology.join(topology.switch(0), topology.switch(1), core);
        Ok(topology)
    }

    /// Leaves with hosts, each leaf joined to every spine by `core`.
    pub fn leaf_spine(
        leaves: u16,
        hosts_per_leaf: u16,
        spines: u16,
        edge: Cable,
        core: Cable,
    ) -> Result<Self, TopologyError> {
        let [leaves, rack, spines] = [leaves, hosts_per_leaf, spines].map(usize::from);
        if spines == 0 {
            let cause = "a leaf-spine without spines is not connected";
            return Err(TopologyError::new(cause, "give it at least one"));
        }
        let mut topology =
            Self::racks(leaves * rack, rack, leaves + spines, leaves * spines, edge)?;
        for spine in 0..spines {
            let spine = topology.switch(leaves + spine);
            topology.top_tier.push(spine);
            for leaf in 0..leaves {
                topology.join(topology.switch(leaf), spine, core);
            }
        }
        Ok(topology)
    }

    /// The three-tier fat-tree of `k`-port switches, with k³/4 hosts (Al-Fares et al., 2008).
    pub fn fat_tree(k: u16, edge: Cable, core: Cable) -> Result<Self, TopologyError> {
        Self::fat_tree_with_racks(k, k / 2, edge, core)
    }

    /// A fat-tree with `rack` hosts on each edge switch. More than k/2 oversubscribe its uplinks.
    pub fn fat_tree_with_racks(
        k: u16,
        rack: u16,
        edge: Cable,
        core: Cable,
    ) -> Result<Self, TopologyError> {
        if !k.is_multiple_of(2) {
            return Err(TopologyError::new(
                format!("a fat-tree needs an even k, and this is {k}"),
                "k is the number of ports of a switch: 4 gives 16 hosts, 8 gives 128",
            ));
        }
        let half = usize::from(k / 2);
        let (tier, cores) = (2 * half * half, half * half);
        let (rack, core_links) = (usize::from(rack), 2 * tier * half);
        let mut topology = Self::racks(tier * rack, rack, 2 * tier + cores, core_links, edge)?;
        for position in 0..tier {
            let (pod, plane) = (position / half, position % half);
            let aggregation = topology.switch(tier + position);
            for n in 0..half {
                topology.join(topology.switch(pod * half + n), aggregation, core);
            }
            for n in 0..half {
                let top = topology.switch(2 * tier + plane * half + n);
                topology.join(aggregation, top, core);
            }
        }
        topology.top_tier = topology.switches().skip(2 * tier).collect();
        Ok(topology)
    }

    /// Sets the MTU of every link.
    pub fn set_mtu(&mut self, mtu: Mtu) {
        self.mtu = mtu;
        self.forget_paths();
    }

    /// Replaces the link at each of these ports, in both directions.
    pub fn set_cables(&mut self, cables: impl IntoIterator<Item = (Endpoint, Cable)>) {
        for (port, cable) in cables {
            for end in [port, self.link(port).peer] {
                let link = &mut self.ports[end.node.index()][end.port.index()];
                (link.rate, link.delay) = (cable.rate, cable.delay);
                link.impairments = cable.impairments;
            }
        }
        self.forget_paths();
    }

    /// The quickest paths depend on how long a full frame takes on each link.
    fn forget_paths(&mut self) {
        self.ways_to.fill_with(OnceLock::new);
        self.intact.take();
    }

    /// Numbered nodes, with `rack` hosts on each of the first switches.
    fn racks(
        hosts: usize,
        rack: usize,
        switches: usize,
        core_links: usize,
        edge: Cable,
    ) -> Result<Self, TopologyError> {
        check_size(hosts, switches, hosts + core_links)?;
        let host_names = (0..hosts).map(|n| format!("h{n}"));
        let switch_names = (0..switches).map(|n| format!("s{n}"));
        let mut topology = Self::unlinked(hosts, host_names.chain(switch_names).collect());
        for host in topology.hosts() {
            topology.join(host, topology.switch(host.index() / rack), edge);
        }
        Ok(topology)
    }

    pub(crate) fn unlinked(hosts: usize, names: Vec<String>) -> Self {
        let folded = names.iter().map(|name| name.to_ascii_lowercase());
        Self {
            hosts,
            ids: folded.zip((0..).map(NodeId)).collect(),
            ports: vec![Vec::new(); names.len()],
            mtu: Mtu::STANDARD,
            top_tier: Vec::new(),
            ways_to: vec![OnceLock::new(); names.len() - hosts],
            intact: OnceLock::new(),
            names,
        }
    }

    pub(crate) fn switch(&self, number: usize) -> NodeId {
        NodeId((self.hosts + number) as u16)
    }

    pub(crate) fn join(&mut self, a: NodeId, b: NodeId, cable: Cable) {
        let [a, b] = [a, b].map(|node| Endpoint {
            node,
            port: PortId(self.ports(node).len() as u16),
        });
        for (near, peer) in [(a, b), (b, a)] {
            self.ports[near.node.index()].push(Attachment {
                peer,
                rate: cable.rate,
                delay: cable.delay,
                impairments: cable.impairments,
            });
        }
    }
}
