//! Address translation between a node's scenario and its real network.
//!
//! Inside, hosts have the scenario's addresses and each link has a port to itself, so routes and
//! flow hashes are the simulator's. Outside, frames have the inventory's addresses and VLAN tags,
//! and ports may share an interface. ARP, probes and foreign frames are handled here.

use std::collections::{BTreeSet, VecDeque};
use std::net::Ipv4Addr;

use weir_controller::{Endpoint, NodeId};
use weir_ports::Packet;
use weir_scenario::Plan;
use weir_wire::header::{self, Arp, Body, Datagram, Ethernet, Mac};
use weir_wire::{Frame, PortId, Time};
use zerocopy::IntoBytes;

use super::probe::{self, Findings, Probe, ReceivedProbe};
use super::rewrite::{readdress, tcp_ports};
use super::station_table::{Crossing, Station, StationTable};

/// The bits of an IEEE 802.1Q tag that name the VLAN.
const VLAN_ID: u16 = 0x0fff;
/// The frames of our own that may wait for the next turn. Only a flood of ARP makes more.
const MAX_REPLIES: usize = 256;

/// One port of the topology.
struct Port<'r> {
    own: &'r Station,
    crossing: Crossing<'r>,
    gateway_mac: Option<Mac>,
    sent: u64,
    received: u64,
    /// When the frames sent lately are due to leave the delay line.
    dues: VecDeque<Time>,
}

pub(super) struct Border<'r> {
    plan: &'r Plan,
    station_table: &'r StationTable,
    node: NodeId,
    /// Tells this run's probes from those of others.
    run: u64,
    ports: Vec<Port<'r>>,
    /// The ports that each device carries.
    carried: Vec<Vec<PortId>>,
    /// Each host, in the order of its address outside.
    hosts: Vec<(Ipv4Addr, NodeId)>,
    sightings: BTreeSet<ReceivedProbe>,
    /// ARP and probes that are yet to be sent, each with its port.
    pub(super) outbox: Vec<(PortId, Vec<u8>)>,
    /// An address of ours that another run has answered for.
    conflict: Option<Ipv4Addr>,
    /// Arrivals that were for no port, and departures that were for no host.
    pub(super) not_ours: u64,
    pub(super) no_route: u64,
}

impl<'r> Border<'r> {
    /// The border of `node`. The `station_table` must fit the plan.
    pub(super) fn new(
        plan: &'r Plan,
        station_table: &'r StationTable,
        node: NodeId,
        run: u64,
    ) -> Self {
        let (mut ports, mut carried) = (Vec::new(), Vec::new());
        for (own, port) in station_table.of_node(node).iter().zip((0..).map(PortId)) {
            carried.resize(carried.len().max(own.device.index() + 1), Vec::new());
            carried[own.device.index()].push(port);
            ports.push(Port {
                own,
                crossing: station_table.crossing(&plan.topology, Endpoint { node, port }),
                gateway_mac: None,
                sent: 0,
                received: 0,
                dues: VecDeque::new(),
            });
        }
        let hosts = plan.topology.hosts();
        let mut hosts: Vec<_> = hosts
            .filter_map(|host| Some((station_table.of_node(host)[0].address?, host)))
            .collect();
        hosts.sort_unstable();
        Self {
            plan,
            station_table,
            node,
            run,
            ports,
            carried,
            hosts,
            sightings: BTreeSet::new(),
            outbox: Vec::new(),
            conflict: None,
            not_ours: 0,
            no_route: 0,
        }
    }

    /// The driver's port for the node's `port`. Those past the topology's lead to BMv2.
    #[inline]
    pub(super) fn device_of(&self, port: PortId) -> PortId {
        match self.ports.get(port.index()) {
            Some(port) => port.own.device,
            None => PortId(port.0 - (self.ports.len() - self.carried.len()) as u16),
        }
    }

    /// Turns an arrival into a frame of the scenario, and gives its port; or `None`, to drop it.
    #[inline]
    pub(super) fn admit(&mut self, device: PortId, frame: &mut Packet) -> Option<PortId> {
        if device.index() >= self.carried.len() {
            return Some(PortId(
                device.0 + (self.ports.len() - self.carried.len()) as u16,
            ));
        }
        // VLAN 0 marks a frame that has only a priority.
        let vlan = frame
            .remove_tag()
            .map(|[_, _, a, b]| u16::from_be_bytes([a, b]) & VLAN_ID);
        let (vlan, size) = (vlan.filter(|&id| id != 0), frame.size());
        let admitted = match header::parse(frame.bytes_mut(), size) {
            Ok((ethernet, Body::Ipv4(mut datagram))) => {
                let port = self.port_for(device, vlan, ethernet, &datagram);
                if Probe::is_one(&datagram) {
                    self.note_probe(&datagram, device, vlan, port);
                    return None;
                }
                port.filter(|&port| self.restore(port, ethernet, &mut datagram).is_some())
            }
            Ok((ethernet, Body::Arp(arp))) => {
                self.take_arp(device, vlan, ethernet, arp);
                return None;
            }
            _ => None,
        };
        match admitted {
            Some(port) => self.ports[port.index()].received += 1,
            None => self.not_ours += 1,
        }
        admitted
    }

    #[inline]
    fn port_for(
        &self,
        device: PortId,
        vlan: Option<u16>,
        ethernet: &Ethernet,
        Datagram { ip, .. }: &Datagram<'_>,
    ) -> Option<PortId> {
        self.carried[device.index()].iter().copied().find(|port| {
            let Port { own, crossing, .. } = &self.ports[port.index()];
            let is_to_us = ethernet.dst.0 == own.mac;
            own.vlan == vlan
                && match crossing {
                    Crossing::Switched(far) => is_to_us && ethernet.src.0 == far.mac,
                    Crossing::Routed(far) => {
                        is_to_us && (far.address, own.address) == (Some(ip.src()), Some(ip.dst()))
                    }
                    Crossing::Unmanaged => is_to_us || !self.plan.topology.is_host(self.node),
                }
        })
    }

    /// Gives a frame the scenario's addresses, if it is between two of its hosts.
    #[inline]
    fn restore(
        &self,
        port: PortId,
        ethernet: &mut Ethernet,
        datagram: &mut Datagram<'_>,
    ) -> Option<()> {
        let host_at = |address| {
            let found = self.hosts.binary_search_by_key(&address, |host| host.0);
            found.ok().map(|index| self.hosts[index].1)
        };
        let hosts = match self.ports[port.index()].crossing {
            // The addresses are those of the link, and the ports tell the flow.
            Crossing::Routed(_) => {
                let [src_port, dst_port] = tcp_ports(datagram)?;
                weir_rig::hosts_of_segment(self.plan, src_port, dst_port)?
            }
            _ => [host_at(datagram.ip.src())?, host_at(datagram.ip.dst())?],
        };
        let ends = hosts.map(NodeId::address);
        [ethernet.src, ethernet.dst] = ends.map(Mac::derived_from);
        readdress(datagram, ends);
        Some(())
    }

    /// Turns a frame of the scenario into one for the real link of `port`, which it leaves when it
    /// is `due`. False if it is to be dropped.
    #[inline]
    pub(super) fn dispatch(
        &mut self,
        now: Time,
        port: PortId,
        due: Time,
        frame: &mut Packet,
    ) -> bool {
        if port.index() >= self.ports.len() {
            return true;
        }
        if self.address(port, frame).is_none() {
            self.no_route += 1;
            return false;
        }
        self.tag(port, frame);
        let Port { sent, dues, .. } = &mut self.ports[port.index()];
        while dues.pop_front_if(|due| *due <= now).is_some() {}
        dues.push_back(due);
        *sent += 1;
        true
    }

    #[inline]
    fn address(&self, port: PortId, frame: &mut Packet) -> Option<()> {
        let size = frame.size();
        let Ok((ethernet, Body::Ipv4(mut datagram))) = header::parse(frame.bytes_mut(), size)
        else {
            return None;
        };
        let station_of = |address: Ipv4Addr| {
            let index = address
                .to_bits()
                .wrapping_sub(NodeId(0).address().to_bits()) as usize;
            (index < self.hosts.len()).then(|| &self.station_table.of_node(NodeId(index as u16))[0])
        };
        let (src, dst) = (
            station_of(datagram.ip.src())?,
            station_of(datagram.ip.dst())?,
        );
        let port = &self.ports[port.index()];
        let (macs, [src, dst]) = match port.crossing {
            Crossing::Switched(far) => ([port.own.mac, far.mac].map(Mac), [src, dst]),
            Crossing::Routed(far) => (port.macs(port.own, far)?, [port.own, far]),
            Crossing::Unmanaged => (port.macs(src, dst)?, [src, dst]),
        };
        [ethernet.src, ethernet.dst] = macs;
        readdress(&mut datagram, [src.address?, dst.address?]);
        Some(())
    }

    /// Adds the VLAN tag of `port`, if it has one.
    #[inline]
    pub(super) fn tag(&self, port: PortId, frame: &mut Packet) {
        if let Some(id) = self.ports[port.index()].own.vlan {
            frame.insert_tag((u32::from(Ethernet::VLAN) << 16 | u32::from(id)).to_be_bytes());
        }
    }

    /// Whether the frames of a host's port keep the IP addresses and layout that it gave them.
    pub(super) fn is_transparent(&self) -> bool {
        let is_plain =
            |port: &Port| port.own.vlan.is_none() && !matches!(port.crossing, Crossing::Routed(_));
        self.ports.iter().all(is_plain)
            && (self.hosts.iter()).all(|(address, host)| *address == host.address())
    }

    #[cold]
    fn note_probe(
        &mut self,
        datagram: &Datagram<'_>,
        device: PortId,
        vlan: Option<u16>,
        port: Option<PortId>,
    ) {
        let received_probe = Probe::read(datagram, self.run).map(|probe| ReceivedProbe {
            probe,
            device,
            vlan,
            port,
        });
        self.sightings.extend(received_probe);
    }

    /// Learns the gateway and answers for our address (RFC 826), and defends it (RFC 5227).
    #[cold]
    fn take_arp(&mut self, device: PortId, vlan: Option<u16>, ethernet: &Ethernet, arp: &Arp) {
        let mut answer = None;
        for &id in &self.carried[device.index()] {
            let port = &mut self.ports[id.index()];
            let Some(address) = port.own.address.filter(|_| port.own.vlan == vlan) else {
                continue;
            };
            if port.own.gateway == Some(arp.sender()) {
                port.gateway_mac = Some(arp.sender_mac);
            }
            match arp.operation.get() {
                _ if arp.target() != address => {}
                // Only another run broadcasts its answer, so a proxy is not mistaken for one.
                Arp::REPLY if arp.sender() == address && ethernet.dst == Mac::BROADCAST => {
                    self.conflict = Some(address);
                }
                Arp::REQUEST => {
                    let own = (Mac(port.own.mac), address);
                    let asker = match arp.sender().is_unspecified() {
                        true => (Mac::BROADCAST, address),
                        false => (arp.sender_mac, arp.sender()),
                    };
                    answer = Some((id, arp_frame(Arp::REPLY, own, asker)));
                }
                _ => {}
            }
        }
        if self.outbox.len() < MAX_REPLIES {
            self.outbox.extend(answer);
        }
    }

    /// Asks for each gateway, and whether another run has one of our addresses.
    pub(super) fn send_arp(&mut self) {
        let mut asked = BTreeSet::new();
        for (Port { own, .. }, id) in self.ports.iter().zip((0..).map(PortId)) {
            let Some(address) = own.address else { continue };
            let of_gateway = own.gateway.map(|gateway| (address, gateway));
            for (sender, target) in of_gateway
                .into_iter()
                .chain([(Ipv4Addr::UNSPECIFIED, address)])
            {
                if asked.insert((own.device, own.vlan, sender, target)) {
                    let ends = ((Mac(own.mac), sender), (Mac::BROADCAST, target));
                    self.outbox
                        .push((id, arp_frame(Arp::REQUEST, ends.0, ends.1)));
                }
            }
        }
    }

    /// Sends each kind of probe between those of `pairs` that begin here.
    pub(super) fn send_probes(&mut self, pairs: &BTreeSet<(Endpoint, Endpoint)>) {
        for &(from, to) in pairs.iter().filter(|pair| pair.0.node == self.node) {
            let (port, far) = (&self.ports[from.port.index()], self.station_table.at(to));
            let macs = match port.crossing {
                Crossing::Switched(_) => Some([port.own.mac, far.mac].map(Mac)),
                _ => port.macs(port.own, far),
            };
            // A switch port may have no address, so it borrows a host's, as the frames that it
            // forwards will have.
            let other_than = |taken| {
                let mut addresses = self.hosts.iter().map(|host| host.0);
                let other = addresses.find(|&address| Some(address) != taken);
                other.unwrap_or(Ipv4Addr::UNSPECIFIED)
            };
            let src = port.own.address.unwrap_or_else(|| other_than(far.address));
            let dst = far.address.unwrap_or_else(|| other_than(Some(src)));
            for &kind in probe::kinds(self.plan) {
                let frame = macs.map(|macs| {
                    Probe { from, to, kind }.frame(self.run, self.plan.mtu(), macs, [src, dst])
                });
                self.outbox.extend(frame.map(|frame| (from.port, frame)));
            }
        }
    }

    pub(super) fn findings(&self) -> Findings {
        let ports = self.ports.iter().zip((0..).map(PortId));
        let unanswered = ports.filter(|(port, _)| port.gateway_mac.is_none());
        Findings {
            sightings: self.sightings.clone(),
            unanswered: unanswered.map(|(_, id)| id).collect(),
            notices: Vec::new(),
        }
    }

    /// Fails if another run has one of our addresses.
    pub(super) fn check(&self) -> Result<(), String> {
        self.conflict.map_or(Ok(()), |address| {
            Err(format!(
                "another run on this network has the address {address}; give each run's nodes an \
                 `address` of their own"
            ))
        })
    }

    /// The frames of the scenario that `port` has sent by `end`, and those that it has received.
    pub(super) fn traffic(&self, port: PortId, end: Time) -> (u64, u64) {
        let port = &self.ports[port.index()];
        let unsent = port.dues.iter().filter(|&&due| due > end).count();
        (port.sent - unsent as u64, port.received)
    }
}

impl Port<'_> {
    /// The source and destination of a frame from `src` to `dst`; none while a gateway is unknown.
    #[inline]
    fn macs(&self, src: &Station, dst: &Station) -> Option<[Mac; 2]> {
        match self.own.gateway_to(dst) {
            Some(_) => Some([Mac(self.own.mac), self.gateway_mac?]),
            None => Some([src.mac, dst.mac].map(Mac)),
        }
    }
}

fn arp_frame(operation: u16, sender: (Mac, Ipv4Addr), (dst, target): (Mac, Ipv4Addr)) -> Vec<u8> {
    let ethernet = Ethernet {
        dst,
        src: sender.0,
        ether_type: Ethernet::ARP.into(),
    };
    let known = if dst.is_multicast() {
        Mac::default()
    } else {
        dst
    };
    let arp = Arp::new(operation, sender, (known, target));
    [ethernet.as_bytes(), arp.as_bytes()].concat()
}
