//! The frames that test a cable before a run, and who sends them to whom.
//!
//! A probe is IPv4 of the run's own protocols, so it passes just where the run's frames will.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use weir_controller::{Endpoint, NodeId, Topology};
use weir_scenario::Plan;
use weir_wire::header::{Datagram, Ecn, Ethernet, Ipv4, Mac, Tcp, TcpFlags, TcpOptions};
use weir_wire::{Mtu, PortId};
use zerocopy::network_endian::{U16, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

use super::station_table::{Crossing, StationTable};

/// How long the nodes listen after each round of probes.
pub(super) const ROUND: Duration = Duration::from_millis(50);
/// The TCP port to which probes are sent, that of the discard service.
const PORT: u8 = 9;
/// Across an unmanaged switch, each port exchanges probes with this many others each way round.
const NEIGHBOURS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Kind {
    /// A short TCP SYN.
    Small,
    /// A SYN that fills a frame.
    Full,
    /// A short packet with the protocol number of the shim.
    Shim,
}

const KINDS: [Kind; 3] = [Kind::Small, Kind::Full, Kind::Shim];

/// The kinds of probe that must pass for `plan` to run.
pub(super) fn kinds(plan: &Plan) -> &'static [Kind] {
    let mut profiles = plan
        .transports
        .iter()
        .map(|t| t.transport.protocol.profile());
    match profiles.all(|profile| profile.header.is_none()) {
        true => &KINDS[..2],
        false => &KINDS,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Probe {
    pub(super) from: Endpoint,
    pub(super) to: Endpoint,
    pub(super) kind: Kind,
}

/// A probe, and where it arrived.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct ReceivedProbe {
    pub(super) probe: Probe,
    pub(super) device: PortId,
    pub(super) vlan: Option<u16>,
    /// The port that would have taken a frame of the run with its addresses.
    pub(super) port: Option<PortId>,
}

/// What one node has learnt of its cables.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Findings {
    pub(super) sightings: BTreeSet<ReceivedProbe>,
    /// The ports whose gateway has yet to answer ARP.
    pub(super) unanswered: Vec<PortId>,
    /// What its ports have noticed in this round.
    pub(super) notices: Vec<String>,
}

#[derive(FromBytes, IntoBytes, KnownLayout, Immutable, Unaligned)]
#[repr(C)]
struct Payload {
    run: U64,
    /// The node and port of the sender, then those of the receiver.
    ends: [[U16; 2]; 2],
    kind: u8,
}

impl Probe {
    /// The frame of this probe in `run`, between the source and destination given.
    pub(super) fn frame(
        self,
        run: u64,
        mtu: Mtu,
        macs: [Mac; 2],
        [src, dst]: [Ipv4Addr; 2],
    ) -> Vec<u8> {
        const HEADERS: usize = Ethernet::LEN + Ipv4::LEN;
        let (size, protocol) = match self.kind {
            Kind::Small => (HEADERS + Tcp::LEN + size_of::<Payload>(), Ipv4::TCP),
            Kind::Full => (mtu.frame(), Ipv4::TCP),
            Kind::Shim => (HEADERS + Tcp::LEN + size_of::<Payload>(), Ipv4::SHIM),
        };
        let payload = Payload {
            run: run.into(),
            ends: [self.from, self.to].map(|end| [end.node.0.into(), end.port.0.into()]),
            kind: self.kind as u8,
        };
        let mut segment = [&[0; Tcp::LEN], payload.as_bytes()].concat();
        segment.resize(size - HEADERS, 0);
        let mut tcp = Tcp::default();
        // To a stateful firewall, each kind and direction is a connection of its own.
        let ports = [PORT + 1 + self.kind as u8, PORT];
        [tcp.src_port, tcp.dst_port] = ports.map(|port| u16::from(port).into());
        tcp.flags = TcpFlags::SYN;
        tcp.write(&TcpOptions::default(), &mut segment);
        Tcp::fill_checksum(src, dst, &mut segment);
        let ethernet = Ethernet {
            src: macs[0],
            dst: macs[1],
            ether_type: Ethernet::IPV4.into(),
        };
        let ip = Ipv4::new(src, dst, protocol, Ecn::NotCapable, segment.len());
        [ethernet.as_bytes(), ip.as_bytes(), &segment].concat()
    }

    /// Whether `datagram` is a probe of any run. No flow has such low ports, and no shim starts with 0.
    #[inline]
    pub(super) fn is_one(datagram: &Datagram<'_>) -> bool {
        matches!(datagram.payload, [0, _, 0, PORT, ..])
            && [Ipv4::TCP, Ipv4::SHIM].contains(&datagram.ip.protocol())
    }

    /// The probe in `datagram`, if it belongs to `run`.
    pub(super) fn read(datagram: &Datagram<'_>, run: u64) -> Option<Self> {
        let (payload, _) = Payload::ref_from_prefix(datagram.payload.get(Tcp::LEN..)?).ok()?;
        let [from, to] = payload.ends.map(|[node, port]| Endpoint {
            node: NodeId(node.get()),
            port: PortId(port.get()),
        });
        let kind = *KINDS.get(usize::from(payload.kind))?;
        (payload.run == run).then_some(Self { from, to, kind })
    }
}

/// Each sender and receiver of probes: the ends of every link between nodes of ours, and ports
/// that unmanaged switches join. Every pair comes both ways round.
pub(super) fn pairs(
    topology: &Topology,
    station_table: &StationTable,
) -> BTreeSet<(Endpoint, Endpoint)> {
    let islands = islands(topology, station_table);
    let (mut pairs, mut attached) = (BTreeSet::new(), BTreeMap::<_, Vec<_>>::new());
    for end in station_table.ends() {
        let peer = topology.link(end).peer;
        match station_table.crossing(topology, end) {
            Crossing::Unmanaged => attached.entry(islands[&peer.node]).or_default().push(end),
            _ => pairs.extend([(end, peer)]),
        }
    }
    for ends in attached.values() {
        for (index, &end) in ends.iter().enumerate() {
            let others = ends[index + 1..].iter().chain(&ends[..index]);
            for &other in others.filter(|o| o.node != end.node).take(NEIGHBOURS) {
                pairs.extend([(end, other), (other, end)]);
            }
        }
    }
    pairs
}

/// For each unmanaged switch, the first of those that it reaches without a node of ours.
fn islands(topology: &Topology, station_table: &StationTable) -> BTreeMap<NodeId, NodeId> {
    let is_unmanaged = |node: &NodeId| station_table.of_node(*node).is_empty();
    let mut islands = BTreeMap::new();
    for first in topology.switches().filter(is_unmanaged) {
        let mut found = vec![first];
        while let Some(switch) = found.pop() {
            if let std::collections::btree_map::Entry::Vacant(island) = islands.entry(switch) {
                island.insert(first);
                let peers = topology.ports(switch).iter().map(|link| link.peer.node);
                found.extend(peers.filter(is_unmanaged));
            }
        }
    }
    islands
}
