//! A topology as DPDK rings, which need no namespace, NIC, huge pages or privileges.

use std::collections::HashMap;
use std::ops::Range;

use weir_controller::Topology;
use weir_ports::{Driver, IoMode, RingEnd};
use weir_switch::SwitchConfig;

use crate::Error;
use crate::network::{HOST_BUFFERS, Network, affordable, ends, frames_in, queue_capacity};

impl Network {
    pub(crate) fn of_rings(topology: &Topology, switches: &[SwitchConfig]) -> Result<Self, Error> {
        let (hosts, nodes) = (topology.hosts().len(), topology.nodes().len());
        let links = ends(topology, 0..nodes).filter(|(end, link)| *end < link.peer);
        let links: Vec<_> = links.map(|(end, link)| [end, link.peer]).collect();
        let made = RingEnd::links(links.len())?.into_iter().flatten();
        let mut rings: HashMap<_, _> = links.into_iter().flatten().zip(made).collect();

        // A frame stays in the buffer that its host gave it, wherever it waits.
        let in_flight = ends(topology, 0..nodes).map(|(_, link)| {
            frames_in(link, link.delay + link.impairments.reorder_delay) + HOST_BUFFERS
        });
        let held = in_flight.fold(queue_capacity(switches), usize::saturating_add);
        let mut open = |nodes: Range<usize>| {
            let mut driver = Driver::with_mtu(affordable(held, topology.mtu()), topology.mtu())?;
            for (end, _) in ends(topology, nodes.clone()) {
                let ring = rings.remove(&end).expect("every port has a link");
                driver.attach(end.node.index() - nodes.start, ring)?;
            }
            Ok::<_, Error>(driver)
        };
        Ok(Self {
            drivers: [open(0..hosts)?, open(hosts..nodes)?],
            io_mode: IoMode::Dpdk.to_string(),
            _namespace: None,
        })
    }
}
