//! Opening DPDK ports: devices, and the rings that join two drivers.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use weir_dpdk_sys as sys;
use weir_wire::{Bytes, Mtu};

use super::card::Card;
use super::device::DpdkDevice;
use super::ethdev::Ethdev;
use super::mempool::{Mempool, room_for};
use super::{eal, lock};
use crate::device::Device;
use crate::interface::Interface;
use crate::pci::Sysfs;
use crate::pool::{CAPACITY, Pool};
use crate::{Backend, PortError, PortInfo, PortOptions, PortSpec, RingEnd, mtu};

/// The rings of one `net_ring` device (`RTE_PMD_RING_MAX_RX_RINGS`).
const RINGS: u16 = 16;

type Opened = Result<(Box<dyn Device>, PortInfo), PortError>;

pub(crate) fn open(
    spec: &PortSpec,
    options: &PortOptions,
    needed_mtu: Option<Mtu>,
    pool: &mut Pool,
) -> Opened {
    if let Some(interface) = guard_kernel_interfaces(spec, options)? {
        mtu::check(&interface, needed_mtu, pool)?;
    }
    eal::start(std::slice::from_ref(spec), &[])?;
    let mut ethdev = Ethdev::probe(&with_jumbo_slots(spec, pool))?;
    ethdev.mtu = pool.mtu();
    let mempool = mempool_of(pool, ethdev.port)?;
    let offered = ethdev.capabilities();
    // Without a hash to spread the flows, further queues would stay empty.
    let queues = match offered.flow_type_rss_offloads & sys::WEIR_RSS_FLOWS {
        0 => 1,
        _ => options.queues.clamp(1, offered.max_rx_queues.max(1)),
    };
    ethdev.start(queues, 1, options, mempool)?;
    let info = PortInfo {
        spec: spec.clone(),
        ..ethdev.info(queues, pool.mtu())
    };
    let (receive_queues, backlog) = ((0..queues).collect(), options.device_backlog);
    let device = DpdkDevice::new(Arc::new(ethdev), receive_queues, Some(0), backlog);
    Ok((Box::new(device), info))
}

/// `net_af_packet` drops a frame that is longer than a slot of its rings, which is 2 KiB unless
/// its arguments say otherwise (rte_eth_af_packet.c).
fn with_jumbo_slots(spec: &PortSpec, pool: &Pool) -> PortSpec {
    let mut spec = spec.clone();
    let is_sized = spec.interface.contains("framesz=") || spec.interface.contains("blocksz=");
    if pool.is_jumbo() && spec.name().starts_with("net_af_packet") && !is_sized {
        let slot = room_for(pool.capacity());
        // The driver takes its slots to lie end to end, so a block is whole slots and whole pages.
        spec.interface += &format!(",framesz={slot},blocksz={}", u32::from(slot) * 64);
    }
    spec
}

/// Some DPDK devices take over a kernel interface. Refuses one that the machine needs.
/// Returns the one that the device's arguments name.
fn guard_kernel_interfaces(
    spec: &PortSpec,
    options: &PortOptions,
) -> Result<Option<Interface>, PortError> {
    if let Some(card) = Card::of(spec).filter(|_| !options.force) {
        for name in Sysfs::at("/").interfaces(card.address) {
            if let Ok(found) = Interface::find(&name) {
                found.require_spare()?;
            }
        }
    }
    let key = match spec.name() {
        name if name.starts_with("net_af_") => "iface=",
        _ => "remote=",
    };
    let mut settings = spec.interface.split(',');
    let Some(name) = settings.find_map(|setting| setting.strip_prefix(key)) else {
        return Ok(None);
    };
    let interface = Interface::find(name)?;
    interface.admit(options)?;
    Ok(Some(interface))
}

/// The driver's pool of mbufs, which its first DPDK port makes.
fn mempool_of(pool: &mut Pool, port: u16) -> Result<Mempool, PortError> {
    if let Some(mempool) = &pool.mbufs {
        return Ok(mempool.clone());
    }
    let control = lock::control();
    // SAFETY: takes no pointer. An unknown socket is -1, which also stands for any.
    let socket = unsafe { sys::rte_eth_dev_socket_id(port) };
    let mempool = Mempool::new(&control, pool.buffers(), room_for(pool.capacity()), socket)?;
    Ok(pool.mbufs.insert(mempool).clone())
}

/// Two rings of a `net_ring` device, on which each queue receives what it sends.
#[derive(Debug)]
pub(crate) struct RingQueues {
    ethdev: Arc<Ethdev>,
    receive: u16,
    transmit: u16,
}

pub(crate) fn rings(links: usize) -> Result<Vec<[RingQueues; 2]>, PortError> {
    const _: () =
        assert!(RingEnd::MAX_LINKS <= sys::RTE_MAX_ETHPORTS as usize * RINGS as usize / 2);
    static SERIAL: AtomicU32 = AtomicU32::new(0);
    eal::start(&[], &[])?;
    // The ring driver requires a mempool, but never allocates from it.
    let unused = Mempool::new(&lock::control(), 0, room_for(CAPACITY), -1)?;
    let mut made = Vec::new();
    while made.len() < links {
        // The driver never frees its rings' names, and they must be short.
        let interface = format!("net_ring_w{}", SERIAL.fetch_add(1, Ordering::Relaxed));
        let backend = Backend::Dpdk;
        let mut ethdev = Ethdev::probe(&PortSpec { backend, interface })?;
        ethdev.start(RINGS, RINGS, &PortOptions::default(), unused.clone())?;
        let ethdev = Arc::new(ethdev);
        let end = |receive| RingQueues {
            ethdev: Arc::clone(&ethdev),
            receive,
            transmit: receive ^ 1,
        };
        made.extend((0..RINGS / 2).map(|link| [end(2 * link), end(2 * link + 1)]));
    }
    made.truncate(links);
    Ok(made)
}

pub(crate) fn open_ring(queues: RingQueues, pool: &mut Pool) -> Opened {
    mempool_of(pool, queues.ethdev.port)?;
    let info = queues.ethdev.info(1, pool.mtu());
    let (receive, transmit) = (vec![queues.receive], Some(queues.transmit));
    let device = DpdkDevice::new(queues.ethdev, receive, transmit, Bytes::ZERO);
    Ok((Box::new(device), info))
}
