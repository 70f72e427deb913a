//! A topology as real links: a veth pair for each, with a port open at both ends.

use std::ops::Range;

use weir_controller::{Attachment, Endpoint, Topology};
use weir_ports::{Backend, Driver, Packet, PortOptions, PortSpec};
use weir_switch::{Depth, SwitchConfig};
use weir_wire::{Bytes, Mtu, Node, PortId, Span, wire_size};

use crate::clock::LOOPS;
use crate::namespace::{Namespace, allow_descriptors};
use crate::{Error, MAX_LINKS, MAX_XDP_PORTS, Target};

/// A port's socket and XDP link, and what it takes to open them.
const DESCRIPTORS_PER_PORT: u64 = 5;
const OTHER_DESCRIPTORS: u64 = 256;

/// The most buffers of 2 KiB that one loop sets aside for rings, and for queues and delay lines.
/// Few runs fill every queue at once, and one that empties its pool is invalid.
const MAX_RING_BUFFERS: usize = 1 << 16;
pub(crate) const MAX_QUEUE_BUFFERS: usize = 1 << 18;
/// AF_XDP costs the kernel about 140 B per socket for every buffer of the pool. So ports times
/// queue buffers is capped at this, but each port keeps at least 64 buffers.
const XDP_BOOKKEEPING: usize = 1 << 22;
/// The buffers that a host needs beside its delay line. They are few, since its port applies
/// back-pressure.
pub(crate) const HOST_BUFFERS: usize = 256;

/// The open ports of every node. Dropping it removes the links.
pub(crate) struct Network {
    /// The hosts' driver, then the switches'.
    pub(crate) drivers: [Driver; LOOPS],
    /// The kinds of I/O that the ports obtained.
    pub(crate) io_mode: String,
    pub(crate) _namespace: Option<Namespace>,
}

impl Network {
    /// Refuses a topology that is too large to build.
    pub(crate) fn check_size(topology: &Topology, target: Target) -> Result<(), Error> {
        let (hosts, nodes) = (topology.hosts().len(), topology.nodes().len());
        let ports = ends(topology, hosts..nodes).count();
        let links = (hosts + ports) / 2;
        if links > MAX_LINKS {
            return Err(Error::TooLarge { links });
        }
        if target == Target::Xdp && ports > MAX_XDP_PORTS {
            return Err(Error::TooLargeForXdp { ports });
        }
        Ok(())
    }

    /// Builds the links, with rings that absorb a `stall` of a loop.
    pub(crate) fn build(
        topology: &Topology,
        switches: &[SwitchConfig],
        backend: Backend,
        stall: Span,
    ) -> Result<Self, Error> {
        if backend == Backend::Dpdk {
            return Self::of_rings(topology, switches);
        }
        let (hosts, nodes) = (topology.hosts().len(), topology.nodes().len());
        let ports = ends(topology, 0..nodes).count() as u64;
        allow_descriptors(ports * DESCRIPTORS_PER_PORT + OTHER_DESCRIPTORS)?;
        let namespace = Namespace::new().map_err(Error::Namespace)?;
        let (mtu, scale) = (topology.mtu(), Driver::buffer_scale(topology.mtu()));
        for (end, link) in ends(topology, 0..nodes).filter(|(end, link)| *end < link.peer) {
            let added = namespace.add_veth(&interface(end), &interface(link.peer), mtu.get());
            added.map_err(Error::Veth)?;
        }
        let mut modes = Vec::new();
        let mut open = |nodes: Range<usize>, queued: usize| {
            let links: Vec<_> = ends(topology, nodes.clone()).collect();
            let largest_ring = 1
                << (MAX_RING_BUFFERS / scale / 2 / links.len())
                    .max(1)
                    .ilog2()
                    .clamp(6, 11);
            let ring = |link| {
                frames_in(link, stall)
                    .clamp(64, largest_ring)
                    .next_power_of_two()
            };
            let in_flight = links.iter().map(|(_, link)| {
                frames_in(link, link.delay + link.impairments.reorder_delay) + ring(link)
            });
            let held = in_flight.fold(queued, usize::saturating_add);
            let in_rings: usize = links.iter().map(|(_, link)| 2 * ring(link)).sum();
            let most = match backend {
                Backend::Xdp => {
                    (XDP_BOOKKEEPING / scale.div_ceil(2) / links.len()).max(64 * links.len())
                }
                _ => usize::MAX,
            };
            let mut driver = Driver::with_mtu(in_rings + affordable(held.min(most), mtu), mtu)?;
            for &(end, link) in &links {
                let interface = interface(end);
                let mut options = PortOptions::default();
                options.ring = ring(link) as u32;
                let node = end.node.index() - nodes.start;
                let info = driver.open(node, &PortSpec { backend, interface }, &options)?;
                modes.push(info.mode.to_string());
            }
            Ok::<_, Error>(driver)
        };
        let open_all = || {
            let for_hosts = open(0..hosts, hosts * HOST_BUFFERS)?;
            Ok::<_, Error>([for_hosts, open(hosts..nodes, queue_capacity(switches))?])
        };
        let drivers = namespace.within(open_all).map_err(Error::Namespace)??;
        modes.sort();
        modes.dedup();
        Ok(Self {
            drivers,
            io_mode: modes.join(" and "),
            _namespace: Some(namespace),
        })
    }

    /// Takes back every frame from the nodes, and returns how many buffers are still missing.
    pub(crate) fn release(
        &mut self,
        hosts: &mut [impl Node<Packet>],
        switches: &mut [impl Node<Packet>],
    ) -> u64 {
        let [host_driver, switch_driver] = &mut self.drivers;
        host_driver.release(hosts);
        switch_driver.release(switches);
        (host_driver.buffers_held() + switch_driver.buffers_held()) as u64
    }
}

/// As many of the `wanted` buffers as fit the memory of [`MAX_QUEUE_BUFFERS`] usual ones.
pub(crate) fn affordable(wanted: usize, mtu: Mtu) -> usize {
    wanted.min(MAX_QUEUE_BUFFERS / Driver::buffer_scale(mtu))
}

/// The ports of a range of nodes, with their links.
pub(crate) fn ends(
    topology: &Topology,
    nodes: Range<usize>,
) -> impl Iterator<Item = (Endpoint, &Attachment)> {
    let nodes = topology.nodes().take(nodes.end).skip(nodes.start);
    nodes.flat_map(|node| {
        let ports = (0..=u16::MAX).map(PortId);
        let ends = ports.map(move |port| Endpoint { node, port });
        ends.zip(topology.ports(node))
    })
}

/// By number, because users' names may be too long for an interface.
fn interface(end: Endpoint) -> String {
    format!("n{}p{}", end.node.0, end.port.0)
}

/// The most frames that `link` carries in `span`.
pub(crate) fn frames_in(link: &Attachment, span: Span) -> usize {
    least_frames(link.rate.bytes_in(span))
}

fn least_frames(amount: Bytes) -> usize {
    (amount.0 / wire_size(0).0) as usize + 1
}

/// The frames that the switches' queues can hold together.
pub(crate) fn queue_capacity(switches: &[SwitchConfig]) -> usize {
    let frames = |depth| match depth {
        Depth::Packets(packets) => packets as usize + 1,
        Depth::Bytes(bytes) => least_frames(bytes),
    };
    let each = switches.iter().map(|switch| {
        let ports = switch.ports.iter().map(|port| frames(port.buffer));
        let shared = switch.shared_buffer.map(|shared| frames(shared.size));
        let own = ports.fold(0, usize::saturating_add);
        own.min(shared.unwrap_or(usize::MAX))
    });
    each.fold(0, usize::saturating_add)
}
