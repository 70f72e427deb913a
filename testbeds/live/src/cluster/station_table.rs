//! The real addresses of a cluster's ports, and how frames are addressed on each link.

use std::collections::{BTreeMap, HashMap};
use std::net::Ipv4Addr;

use serde::{Deserialize, Serialize};
use weir_controller::{Endpoint, NodeId, Topology};
use weir_wire::header::Mac;
use weir_wire::{PortId, Rate};

/// One port of the topology, as its real network knows it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Station {
    /// The driver's port that carries it, and perhaps others of its node.
    pub(super) device: PortId,
    /// The name of that port's interface.
    pub(super) interface: String,
    pub(super) speed: Option<Rate>,
    pub(super) vlan: Option<u16>,
    pub(super) mac: [u8; 6],
    /// A host always has one.
    pub(super) address: Option<Ipv4Addr>,
    pub(super) prefix_len: u8,
    pub(super) gateway: Option<Ipv4Addr>,
}

impl Station {
    fn is_on_link(&self, other: Ipv4Addr) -> bool {
        let shared = |own: Ipv4Addr| (own.to_bits() ^ other.to_bits()).leading_zeros();
        (self.address).is_none_or(|own| shared(own) >= self.prefix_len.into())
    }

    /// The router by which it reaches `other`, if it needs and has one.
    pub(super) fn gateway_to(&self, other: &Self) -> Option<Ipv4Addr> {
        let is_remote = other.address.is_some_and(|other| !self.is_on_link(other));
        self.gateway.filter(|_| is_remote)
    }
}

/// How frames are addressed on a link.
#[derive(Clone, Copy)]
pub(super) enum Crossing<'r> {
    /// By the MAC addresses of its two ends, and the IP addresses of the hosts. A hardware switch
    /// on the way so sees each MAC address on one of its ports only.
    Switched(&'r Station),
    /// By the MAC and IP addresses of its two ends, as a router or a cloud demands.
    Routed(&'r Station),
    /// By the addresses of the hosts, since the far end is not ours.
    Unmanaged,
}

/// The addresses of each node's ports. An unmanaged switch has none.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct StationTable(pub(super) Vec<Vec<Station>>);

impl StationTable {
    /// Whether `stations` can be those of `node`.
    pub(super) fn fit(stations: &[Station], topology: &Topology, node: NodeId) -> bool {
        let is_sound = |station: &Station| {
            station.device.index() < stations.len()
                && (station.address.is_some() || !topology.is_host(node))
                && !station.interface.contains(char::is_control)
        };
        stations.len() == topology.ports(node).len() && stations.iter().all(is_sound)
    }

    /// Whether it has the nodes and ports of `topology`.
    pub(super) fn fits(&self, topology: &Topology) -> bool {
        let mut nodes = topology.nodes().zip(&self.0);
        self.0.len() == topology.nodes().len()
            && nodes.all(|(node, stations)| {
                stations.is_empty() && !topology.is_host(node)
                    || Self::fit(stations, topology, node)
            })
    }

    pub(super) fn of_node(&self, node: NodeId) -> &[Station] {
        &self.0[node.index()]
    }

    pub(super) fn at(&self, end: Endpoint) -> &Station {
        &self.of_node(end.node)[end.port.index()]
    }

    /// Every port that is ours.
    pub(super) fn ends(&self) -> impl Iterator<Item = Endpoint> {
        self.0.iter().zip(0..).flat_map(|(stations, node)| {
            (0..stations.len() as u16).map(move |port| Endpoint {
                node: NodeId(node),
                port: PortId(port),
            })
        })
    }

    pub(super) fn crossing(&self, topology: &Topology, end: Endpoint) -> Crossing<'_> {
        let peer = topology.link(end).peer;
        match self.of_node(peer.node).get(peer.port.index()) {
            None => Crossing::Unmanaged,
            Some(far) if far.address.and(self.at(end).address).is_some() => Crossing::Routed(far),
            Some(far) => Crossing::Switched(far),
        }
    }

    /// Such as `eth1 of h0`.
    pub(super) fn name(&self, topology: &Topology, end: Endpoint) -> String {
        format!("{} of {}", self.at(end).interface, topology.name(end.node))
    }

    /// Refuses addresses with which the run cannot work.
    pub(super) fn check(&self, topology: &Topology) -> Result<(), String> {
        let mut owners = HashMap::new();
        for end in self.ends() {
            let (own, name) = (self.at(end), self.name(topology, end));
            let mac = ("mac", Mac(own.mac).to_string());
            let address = own.address.map(|address| ("address", address.to_string()));
            for (key, value) in address.into_iter().chain([mac]) {
                let owner = owners.entry(value.clone()).or_insert_with(|| name.clone());
                if *owner != name {
                    return Err(format!(
                        "{owner} and {name} both have {value}; give one of them another `{key}`"
                    ));
                }
            }
            self.check_route(topology, end)?;
            self.check_sharing(topology, end)?;
        }
        Ok(())
    }

    fn check_route(&self, topology: &Topology, end: Endpoint) -> Result<(), String> {
        let (own, peer) = (self.at(end), topology.link(end).peer);
        let hosts = self.ends().take(topology.hosts().len());
        let partners: Vec<_> = match self.crossing(topology, end) {
            Crossing::Routed(_) => vec![peer],
            Crossing::Unmanaged if topology.is_host(end.node) => hosts.collect(),
            _ => return Ok(()),
        };
        let is_remote = |other| self.at(other).address.is_some_and(|a| !own.is_on_link(a));
        match partners.into_iter().find(|&other| is_remote(other)) {
            Some(other) if own.gateway.is_none() => Err(format!(
                "{} has no route to {}, whose address is outside its /{}; give it a `gateway`",
                self.name(topology, end),
                topology.name(other.node),
                own.prefix_len
            )),
            _ => Ok(()),
        }
    }

    /// Frames from an unmanaged switch have the addresses of any host, so only a VLAN can tell
    /// them from those of other ports.
    fn check_sharing(&self, topology: &Topology, end: Endpoint) -> Result<(), String> {
        let own = self.at(end);
        let alike = |other: &&Station| (other.device, other.vlan) == (own.device, own.vlan);
        let sharing = self.of_node(end.node).iter().filter(alike).count();
        match self.crossing(topology, end) {
            Crossing::Unmanaged if sharing > 1 => Err(format!(
                "{} leads to an unmanaged switch, and shares {} with other ports; give it a \
                 `vlan` or an interface of its own",
                topology.port_name(end),
                own.interface
            )),
            _ => Ok(()),
        }
    }

    /// A warning for each interface whose links can be faster than it is.
    pub(super) fn overbookings(&self, topology: &Topology, dilation: f64) -> Vec<String> {
        let mut devices = BTreeMap::new();
        for end in self.ends() {
            let device = devices.entry((end.node, self.at(end).device));
            device.or_insert((end, 0)).1 += topology.link(end).rate.as_bps();
        }
        let warn = |(end, bps): (Endpoint, u64)| {
            let speed = self.at(end).speed?;
            let needed = bps as f64 / speed.as_bps() as f64;
            (needed > dilation).then(|| {
                format!(
                    "{} carries {speed}, and its links can need {}, so frames may queue or be \
                     lost outside Weir; use slower links, or --dilation {}",
                    self.name(topology, end),
                    Rate::from_bps((bps as f64 / dilation) as u64),
                    needed.ceil()
                )
            })
        };
        devices.into_values().filter_map(warn).collect()
    }
}
