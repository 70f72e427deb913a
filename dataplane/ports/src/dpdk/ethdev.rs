//! One Ethernet device of DPDK's: finding, configuring and closing it.

use std::ffi::{CString, c_int};

use weir_dpdk_sys as sys;
use weir_wire::header::Mac;
use weir_wire::{Bytes, Mtu, Rate};

use super::card::Card;
use super::fence::Fence;
use super::mempool::Mempool;
use super::{eal, lock};
use crate::device::Link;
use crate::{IoMode, PortError, PortInfo, PortOptions, PortSpec};

/// A transmit ring that keeps a fast card busy with small frames.
const TRANSMIT_DESCRIPTORS: u16 = 256;

/// The shortest that drivers take, as they free descriptors 32 at a time (ixgbe_rxtx.c).
const FEWEST_DESCRIPTORS: u16 = 64;

/// A device that is ours until this is dropped.
#[derive(Debug)]
pub(super) struct Ethdev {
    pub(super) port: u16,
    spec: PortSpec,
    /// The pool that the receive queues draw on.
    mempool: Option<Mempool>,
    pub(super) mtu: Mtu,
    offloads_checksums: bool,
    /// Only memif needs it.
    pub(super) fence: Option<Fence>,
}

impl Ethdev {
    pub(super) fn probe(spec: &PortSpec) -> Result<Self, PortError> {
        let mut control = lock::control();
        let text = |text: &str| CString::new(text).unwrap_or_default();
        let card = Card::of(spec).inspect(Card::watch);
        let whole = card.map_or_else(|| spec.interface.clone(), |card| card.device_arguments());
        let (name, whole) = (text(spec.name()), text(&whole));
        let find = || match card {
            Some(card) => card.find(&control),
            None => {
                let mut port = 0;
                // SAFETY: the name is a string, and the call only fills `port`.
                let found = unsafe { sys::rte_eth_dev_get_port_by_name(name.as_ptr(), &mut port) };
                Ok((found == 0).then_some(port))
            }
        };
        let mut port = find()?;
        if port.is_none() {
            // SAFETY: DPDK copies the string.
            unsafe { sys::rte_dev_probe(whole.as_ptr()) };
            port = find()?;
        }
        let port = port.ok_or_else(|| explain_absence(spec))?;
        if control.open_ports.contains(&port) {
            return Err(PortError::DpdkBusy(spec.name().to_owned()));
        }
        control.open_ports.push(port);
        Ok(Self {
            port,
            spec: spec.clone(),
            mempool: None,
            mtu: Mtu::STANDARD,
            offloads_checksums: false,
            fence: None,
        })
    }

    pub(super) fn capabilities(&self) -> sys::rte_eth_dev_info {
        let mut offered = sys::rte_eth_dev_info::default();
        // SAFETY: the call only fills `offered`.
        unsafe { sys::rte_eth_dev_info_get(self.port, &mut offered) };
        offered
    }

    /// Refuses an MTU that `rte_eth_dev_configure` would, by the same sum.
    pub(super) fn check_mtu(&self, offered: &sys::rte_eth_dev_info) -> Result<(), PortError> {
        /// The Ethernet header and the FCS.
        const FRAMING: u32 = 18;
        let by_length = offered.max_rx_pktlen.saturating_sub(FRAMING);
        let limit = by_length.min(offered.max_mtu.into());
        match self.mtu.get() <= limit {
            true => Ok(()),
            false => Err(PortError::DpdkMtu {
                name: self.spec.name().to_owned(),
                limit,
                needed: self.mtu,
            }),
        }
    }

    /// Whether the driver carries long frames without being told. These claim a limit of 1,518 B
    /// or none, and never read their MTU.
    fn ignores_mtu(&self) -> bool {
        let kinds = ["net_memif", "net_af_packet", "net_ring"];
        kinds.iter().any(|kind| self.spec.name().starts_with(kind))
    }

    pub(super) fn start(
        &mut self,
        receive_queues: u16,
        transmit_queues: u16,
        options: &PortOptions,
        mempool: Mempool,
    ) -> Result<(), PortError> {
        let _control = lock::control();
        let (port, offered) = (self.port, self.capabilities());
        let mut config = sys::rte_eth_conf::default();
        if self.mtu > Mtu::STANDARD && !self.ignores_mtu() {
            self.check_mtu(&offered)?;
            config.rxmode.mtu = self.mtu.get();
        }
        // A switch has no use for offloads, and they cost some drivers their vector paths.
        if options.only_address.is_some() {
            config.rxmode.offloads = offered.rx_offload_capa & sys::WEIR_RX_TCP_CHECKSUM;
            config.txmode.offloads = offered.tx_offload_capa & sys::WEIR_TX_TCP_CHECKSUM;
        }
        let hashed = offered.flow_type_rss_offloads & sys::WEIR_RSS_FLOWS;
        if receive_queues > 1 && hashed != 0 {
            config.rxmode.mq_mode = sys::rte_eth_rx_mq_mode_RTE_ETH_MQ_RX_RSS;
            config.rx_adv_conf.rss_conf.rss_hf = hashed;
        }
        // A tap device sends and receives on the same descriptors, so it wants equal numbers.
        let transmit_queues = transmit_queues.max(receive_queues.min(offered.max_tx_queues));
        self.offloads_checksums = config.txmode.offloads != 0;
        let raw_pool = self.mempool.insert(mempool).raw();
        let check = |action, result: c_int| match result {
            0.. => Ok(()),
            _ => Err(PortError::DpdkDevice {
                name: self.spec.name().to_owned(),
                action,
                cause: eal::describe(result),
            }),
        };
        if self.spec.name().starts_with("net_memif") {
            match Fence::around(port) {
                Ok(fence) => self.fence = Some(fence),
                Err(code) => check("guard the rings of", code)?,
            }
        }
        let mut rx = options.ring_size() as u16;
        // On a card without a link speed, such as virtio, only the size of the ring limits the
        // backlog.
        let mut tx = match Card::of(&self.spec).is_some() && offered.speed_capa == 0 {
            true => descriptors_for(options.device_backlog, self.mtu),
            false => TRANSMIT_DESCRIPTORS,
        };
        // SAFETY: the port is ours and stopped, the pool lasts for ever, and null asks for the
        // driver's own settings.
        unsafe {
            let configured =
                sys::rte_eth_dev_configure(port, receive_queues, transmit_queues, &config);
            check("configure", configured)?;
            if config.rxmode.mtu != 0 {
                // Some drivers, such as mlx5, tell the device only in this call.
                match sys::rte_eth_dev_set_mtu(port, config.rxmode.mtu as u16) {
                    result if result == -libc::ENOTSUP => {}
                    result => check("set the MTU of", result)?,
                }
            }
            let adjusted = sys::rte_eth_dev_adjust_nb_rx_tx_desc(port, &mut rx, &mut tx);
            check("size the rings of", adjusted)?;
            let socket = sys::rte_eth_dev_socket_id(port) as u32;
            for queue in 0..receive_queues {
                let usual = std::ptr::null();
                let made = sys::rte_eth_rx_queue_setup(port, queue, rx, socket, usual, raw_pool);
                check("make a receive queue on", made)?;
            }
            for queue in 0..transmit_queues {
                let made = sys::rte_eth_tx_queue_setup(port, queue, tx, socket, std::ptr::null());
                check("make a transmit queue on", made)?;
            }
            check("start", sys::rte_eth_dev_start(port))?;
            if options.promiscuous {
                // A device without filters has no such mode either.
                match sys::rte_eth_promiscuous_enable(port) {
                    result if result == -libc::ENOTSUP => {}
                    result => check("enter promiscuous mode on", result)?,
                }
            }
        }
        Ok(())
    }

    /// The state of the link, or `None` for a virtual device, whose reported speed is meaningless.
    pub(super) fn link(&self) -> Option<Link> {
        Card::of(&self.spec)?;
        // SAFETY: the port is open.
        Some(
            match u64::try_from(unsafe { sys::weir_link_speed(self.port) }) {
                Ok(mbps) => Link::Up((mbps > 0).then(|| Rate::from_mbps(mbps))),
                Err(_) => Link::Down,
            },
        )
    }

    pub(super) fn is_removed(&self) -> bool {
        Card::of(&self.spec).is_some_and(|card| {
            // SAFETY: the port is open.
            card.is_recalled() || unsafe { sys::rte_eth_dev_is_removed(self.port) } != 0
        })
    }

    pub(super) fn info(&self, queues: u16, mtu_in_use: Mtu) -> PortInfo {
        let (mut mac, mut mtu) = (sys::rte_ether_addr::default(), 1500);
        // SAFETY: each call only fills its second argument.
        unsafe {
            sys::rte_eth_macaddr_get(self.port, &mut mac);
            sys::rte_eth_dev_get_mtu(self.port, &mut mtu);
        }
        PortInfo {
            spec: self.spec.clone(),
            mode: IoMode::Dpdk,
            queues: queues.into(),
            mac: Mac(mac.addr_bytes),
            mtu: u32::from(mtu).max(mtu_in_use.get()),
            mtu_in_use,
            offloads_checksums: self.offloads_checksums,
        }
    }
}

/// The longest ring whose full frames fit `backlog`.
fn descriptors_for(backlog: Bytes, mtu: Mtu) -> u16 {
    let frames = backlog.0 / mtu.frame() as u64;
    1 << (frames.clamp(FEWEST_DESCRIPTORS.into(), TRANSMIT_DESCRIPTORS.into())).ilog2()
}

fn explain_absence(spec: &PortSpec) -> PortError {
    if let Some(card) = Card::of(spec) {
        return PortError::NoDriverForCard(card.address.to_owned());
    }
    let name = spec.name().to_owned();
    let kind = name.trim_end_matches(|c: char| c.is_ascii_digit());
    let is_loaded = |maps: String| maps.contains(&format!("librte_{kind}.so"));
    match std::fs::read_to_string("/proc/self/maps").is_ok_and(is_loaded) {
        true => PortError::DpdkRefused(spec.interface.clone()),
        false => PortError::NoDpdkDriver(name),
    }
}

impl Drop for Ethdev {
    fn drop(&mut self) {
        let mut control = lock::control();
        let _fenced = self.fence.take().map(Fence::remove);
        // A card may have other ports. A virtual device must go, so that its name is free.
        let must_go = Card::of(&self.spec).is_none_or(|card| card.is_recalled());
        // SAFETY: no queue of the port is left in use, and the device outlives its port.
        unsafe {
            let device = sys::weir_device(self.port);
            sys::rte_eth_dev_stop(self.port);
            sys::rte_eth_dev_close(self.port);
            if !device.is_null() && must_go {
                sys::rte_dev_remove(device);
            }
        }
        control.open_ports.retain(|&port| port != self.port);
    }
}
