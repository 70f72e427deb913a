//! Which port to open, how, and what was obtained.

use std::fmt;
use std::net::Ipv4Addr;
use std::str::FromStr;

use weir_wire::header::Mac;
use weir_wire::{Bytes, Mtu};

/// A way to reach an interface.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Backend {
    /// AF_XDP, which takes frames away from the kernel.
    Xdp,
    /// AF_PACKET, which copies them, and works in a user namespace.
    Packet,
    /// A DPDK device. It needs the `dpdk` feature.
    Dpdk,
}

/// A port as users name it: `xdp:eth1`, `packet:eth1`, `dpdk:0000:03:00.0` or `dpdk:net_tap0,iface=t`.
///
/// Of a card with several ports at one address, the second is `dpdk:0000:03:00.0/1`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PortSpec {
    /// How the interface is reached.
    pub backend: Backend,
    /// The interface, in the network namespace of the thread that opens the port; or a DPDK
    /// device with its arguments.
    pub interface: String,
}

impl PortSpec {
    /// The interface, or the DPDK device without its arguments.
    pub fn name(&self) -> &str {
        match self.interface.split_once(',') {
            Some((device, _)) if self.backend == Backend::Dpdk => device,
            _ => &self.interface,
        }
    }
}

impl FromStr for PortSpec {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (backend, interface) = match text.split_once(':') {
            Some(("xdp", name)) if !name.is_empty() => (Backend::Xdp, name),
            Some(("packet", name)) if !name.is_empty() => (Backend::Packet, name),
            Some(("dpdk", name)) if !name.is_empty() => (Backend::Dpdk, name),
            _ => {
                let form = "write xdp:INTERFACE, packet:INTERFACE or dpdk:DEVICE, as in xdp:eth1";
                return Err(form.into());
            }
        };
        let interface = interface.to_owned();
        let mut spec = Self { backend, interface };
        // DPDK knows a card only by its whole address, in lower case.
        let name = spec.name().split('/').next().unwrap_or_default();
        if backend == Backend::Dpdk && name.contains(':') && name.contains('.') {
            let domain = if name.len() == 7 { "0000:" } else { "" };
            let whole = format!("{domain}{}", name.to_ascii_lowercase());
            spec.interface.replace_range(..name.len(), &whole);
        }
        Ok(spec)
    }
}

impl fmt::Display for PortSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let backend = match self.backend {
            Backend::Xdp => "xdp",
            Backend::Packet => "packet",
            Backend::Dpdk => "dpdk",
        };
        f.pad(&format!("{backend}:{}", self.name()))
    }
}

/// How an AF_XDP port meets its driver, from slowest to fastest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum XdpMode {
    /// The program runs in the kernel's network stack. Every driver allows this.
    Generic,
    /// The program runs in the driver, and frames are copied.
    Native,
    /// The device reads and writes the pool itself.
    ZeroCopy,
}

/// The kind of I/O that a port obtained.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum IoMode {
    /// AF_XDP.
    Xdp(XdpMode),
    /// AF_PACKET.
    Packet,
    /// DPDK.
    Dpdk,
}

impl fmt::Display for IoMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Xdp(XdpMode::Generic) => "xdp-generic",
            Self::Xdp(XdpMode::Native) => "xdp-native",
            Self::Xdp(XdpMode::ZeroCopy) => "xdp-zero-copy",
            Self::Packet => "packet",
            Self::Dpdk => "dpdk",
        })
    }
}

/// The settings of a port. Start from the default.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PortOptions {
    /// Takes only IPv4 and ARP for this address, and leaves the rest to the kernel.
    pub only_address: Option<Ipv4Addr>,
    /// Asks the device for frames to any MAC address, for as long as the port is open.
    pub promiscuous: bool,
    /// Fails unless AF_XDP works in this mode. Without it, the fastest that works is taken.
    pub xdp_mode: Option<XdpMode>,
    /// Frames in each ring; rounded up to a power of two between 64 and 32,768.
    pub ring: u32,
    /// The receive queues to ask of a DPDK device that can spread flows over them.
    pub queues: u16,
    /// The most that the device may hold unsent. Its queue is a FIFO that no node sees.
    pub device_backlog: Bytes,
    /// Opens the interface even if it holds the default route, or the kernel has the address.
    pub force: bool,
    /// The most buffers that a receive queue is lent, however large the card's ring is.
    pub(crate) queue_quota: u32,
    /// Whether a port that is yet to be opened needs buffers of 4 KiB.
    pub(crate) large_buffers: bool,
}

impl Default for PortOptions {
    fn default() -> Self {
        Self {
            only_address: None,
            promiscuous: false,
            xdp_mode: None,
            ring: 2048,
            queues: 1,
            device_backlog: Bytes(128 << 10),
            force: false,
            queue_quota: u32::MAX,
            large_buffers: false,
        }
    }
}

impl PortOptions {
    /// Each AF_XDP socket costs the kernel about 140 B for every buffer of the whole pool, so the
    /// cost of the receive queues goes by the square of their number.
    pub(crate) fn share_among(&mut self, sockets: u32) {
        const IN_FILL_RINGS: u32 = 16_384;
        /// Buffers times sockets: a gigabyte.
        const BOOKKEEPING: u32 = 7_500_000;
        /// mlx5 takes up to 128 buffers at a time, or none.
        const LEAST: u32 = 256;
        self.ring = self.ring.min((IN_FILL_RINGS / sockets).max(LEAST));
        self.queue_quota = (BOOKKEEPING / sockets / sockets).max(LEAST);
    }

    pub(crate) fn ring_size(&self) -> u32 {
        self.ring.clamp(64, 32_768).next_power_of_two()
    }
}

/// What an open port turned out to be.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PortInfo {
    /// The port that was asked for.
    pub spec: PortSpec,
    /// The kind of I/O obtained.
    pub mode: IoMode,
    /// The interface's receive queues, all of which are served.
    pub queues: u32,
    /// The interface's MAC address.
    pub mac: Mac,
    /// The interface's MTU.
    pub mtu: u32,
    /// The MTU of the driver that opened the port, which its nodes keep to.
    pub mtu_in_use: Mtu,
    /// Whether the device fills in TCP checksums. Only a host's DPDK port asks it to.
    pub offloads_checksums: bool,
}
