//! The errors of ports, each with its remedy.

use std::io;
use std::net::Ipv4Addr;

use weir_wire::Mtu;

use crate::packet::MAX_BUFFERS;
use crate::{Backend, IoMode, PortSpec};

/// A failure of a port or of its driver. Each message names the remedy, where there is one.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages describe the variants")]
pub enum PortError {
    #[error("there is no interface called {0:?}; `ip link` lists those of this namespace")]
    NoInterface(String),
    #[error("cannot inspect {0}: {1}")]
    Inspect(String, io::Error),
    #[error("{0} is not an Ethernet interface; use a NIC or one end of a veth pair")]
    NotEthernet(String),
    #[error("{0} is down; bring it up with `ip link set dev {0} up`")]
    Down(String),
    #[error(
        "{0} holds the default route, or lies under what does, and taking it could cut this \
         machine off; use another interface, or pass --force"
    )]
    DefaultRoute(String),
    #[error(
        "the kernel has the address {address} on {interface}, and would answer for it too; \
         choose an unused address, or pass --force"
    )]
    AddressTaken {
        address: Ipv4Addr,
        interface: String,
    },
    #[error(
        "{interface} has an MTU of {mtu}, and the limit is {limit} without jumbo frames; raise \
         --mtu or topology.mtu, or lower it with `ip link set dev {interface} mtu 1500`"
    )]
    Mtu {
        interface: String,
        mtu: u32,
        limit: u32,
    },
    #[error(
        "{interface} has an MTU of {mtu}, so packets of {needed} B would be lost; raise it with \
         `ip link set dev {interface} mtu {needed}`, or lower --mtu or topology.mtu"
    )]
    SmallMtu {
        interface: String,
        mtu: u32,
        needed: Mtu,
    },
    #[error(
        "{} has an MTU of {}, and {} one of {}, so long frames would be lost between them; \
         make them equal with `ip link set dev INTERFACE mtu BYTES`",
        smaller.0, smaller.1, larger.0, larger.1
    )]
    MtusDiffer {
        smaller: (String, u32),
        larger: (String, u32),
    },
    #[error(
        "DPDK's driver of {name} takes an MTU of at most {limit}, not {needed}; lower --mtu or \
         topology.mtu, or use an xdp: or packet: port"
    )]
    DpdkMtu {
        name: String,
        limit: u32,
        needed: Mtu,
    },
    #[error(
        "an MTU of {mtu} needs AF_XDP's multi-buffer mode, which came in Linux 6.6; \
         use packet:{interface}, or an MTU of 1500"
    )]
    NoMultiBuffer { interface: String, mtu: Mtu },
    #[error(
        "{buffers} packet buffers are needed, and at an MTU of {mtu} the limit is {limit}; \
         use smaller queues, shorter delays or fewer ports"
    )]
    TooManyJumboBuffers {
        buffers: usize,
        mtu: Mtu,
        limit: usize,
    },
    #[error("not permitted to open {0}; {remedy}", remedy = privileges(.0.backend))]
    Privileges(PortSpec),
    #[error(
        "cannot lock the packet pool's {megabytes} MB in memory for {port}; \
         raise `ulimit -l`, or run as root"
    )]
    LockedMemory { port: PortSpec, megabytes: usize },
    #[error(
        "{0} is in use by another XDP program or socket (see `ip link show dev {0}`); \
         stop its owner, or use packet:{0}"
    )]
    Busy(String),
    #[error(
        "{interface} (driver {driver}) cannot work in mode {mode}: {cause}; \
         leave the mode to be chosen, or use packet:{interface}"
    )]
    Mode {
        interface: String,
        driver: String,
        mode: IoMode,
        cause: io::Error,
    },
    #[error("this kernel has no AF_XDP (CONFIG_XDP_SOCKETS); use packet:{0}")]
    NoXdp(String),
    #[error(
        "{0} packet buffers are needed, and the limit is {limit}; \
         use smaller queues, shorter delays or fewer ports",
        limit = MAX_BUFFERS
    )]
    TooManyBuffers(usize),
    #[error("the packet pool is too small for the rings of {0}; make it larger")]
    PoolTooSmall(PortSpec),
    #[error("cannot allocate the packet pool: {0}; use smaller queues or fewer ports")]
    Memory(io::Error),
    #[error("out of file descriptors at {0}; raise `ulimit -n`")]
    Descriptors(PortSpec),
    #[error("there is no core {core} to run on; choose among {allowed}")]
    NoCore { core: usize, allowed: String },
    #[error(
        "this build has no DPDK; install libdpdk-dev and libclang-dev, and build with \
         `--features dpdk`"
    )]
    NoDpdk,
    #[error(
        "DPDK did not start with `{arguments}`: {cause}; see its messages above, and mend --eal; \
         huge pages and cards need root"
    )]
    DpdkStart { arguments: String, cause: String },
    #[error(
        "no huge pages are free; reserve some with `sudo dpdk-hugepages.py -p 2M --setup 1G`. \
         Virtual devices need none unless --eal asks for them"
    )]
    NoHugePages,
    #[error(
        "the packet pool needs about {0} huge pages of 2 MiB; reserve more with \
         `sudo dpdk-hugepages.py -p 2M --setup SIZE`, or use smaller queues"
    )]
    TooFewHugePages(usize),
    #[error("there is no PCI device {0}; `dpdk-devbind.py --status` lists them")]
    NoCard(String),
    #[error(
        "{0} is behind no IOMMU, which vfio-pci needs; enable VT-d or AMD-Vi in the firmware and \
         boot with `intel_iommu=on iommu=pt`, or in a virtual machine run \
         `sudo modprobe vfio enable_unsafe_noiommu_mode=1`; then bind it to vfio-pci"
    )]
    NoIommu(String),
    #[error(
        "{card} is bound to {driver}; make sure that the machine can spare it, then run \
         `sudo modprobe vfio-pci; sudo dpdk-devbind.py --bind=vfio-pci {card}`"
    )]
    CardNotBound { card: String, driver: String },
    #[error(
        "{card} shares its IOMMU group with devices that the kernel holds; if the machine can \
         spare them, run `sudo dpdk-devbind.py --bind=vfio-pci {siblings}`"
    )]
    GroupNotViable { card: String, siblings: String },
    #[error(
        "not permitted to use {card}; run as root, or run `sudo chown $USER /dev/vfio/{group}` \
         and raise `ulimit -l`"
    )]
    VfioPermission { card: String, group: String },
    #[error(
        "no DPDK driver took {0}; see its messages above, and install the card's driver \
         (`apt search librte-net` lists them), or use an xdp: port"
    )]
    NoDriverForCard(String),
    #[error(
        "DPDK has no driver for {0}; name a PCI address or a device such as net_memif0, net_tap0 \
         or net_af_xdp0, and install its driver (`apt search librte-net` lists them)"
    )]
    NoDpdkDriver(String),
    #[error(
        "DPDK refused {0}; see its messages above, and check the arguments after the comma. \
         net_tap, net_af_xdp and net_af_packet need root"
    )]
    DpdkRefused(String),
    #[error("{0} is already open; give each port a device of its own")]
    DpdkBusy(String),
    #[error(
        "cannot {action} {name}: {cause}; see DPDK's messages above. A memif client needs its \
         server started first, and net_af_xdp needs root"
    )]
    DpdkDevice {
        name: String,
        action: &'static str,
        cause: String,
    },
    #[error(
        "{0} links are needed, and DPDK's rings can make {limit}; use fewer, or another target",
        limit = crate::RingEnd::MAX_LINKS
    )]
    TooManyRings(usize),
    #[error(
        "{name} has no carrier; check the cable, and that the far end is up",
        name = .0.name()
    )]
    NoCarrier(PortSpec),
    #[error("{card} has no port {number}; choose among {ports}")]
    NoSuchPort {
        card: String,
        number: String,
        ports: String,
    },
    #[error("{0} has been removed; put it back, and start again")]
    Removed(String),
    #[error("stopped after 213 days, which is as far as the clock counts; start again")]
    ClockEnded,
    #[error("cannot {action} for {port}: {cause}")]
    System {
        port: PortSpec,
        action: &'static str,
        cause: io::Error,
    },
}

fn privileges(backend: Backend) -> &'static str {
    match backend {
        Backend::Xdp => {
            "run as root (CAP_NET_ADMIN, CAP_NET_RAW, CAP_BPF and CAP_IPC_LOCK), or use a \
             packet: port inside `unshare --user --map-root-user --net`"
        }
        Backend::Dpdk => "run as root",
        Backend::Packet => {
            "run as root (CAP_NET_RAW), or make the interfaces inside \
             `unshare --user --map-root-user --net`"
        }
    }
}

impl PortError {
    /// Whether the mistake lies in what was asked for, rather than in the machine.
    pub fn is_bad_input(&self) -> bool {
        matches!(
            self,
            Self::NoInterface(_)
                | Self::NotEthernet(_)
                | Self::DefaultRoute(_)
                | Self::AddressTaken { .. }
                | Self::TooManyBuffers(_)
                | Self::TooManyJumboBuffers { .. }
                | Self::NoCore { .. }
                | Self::NoCard(_)
                | Self::NoSuchPort { .. }
                | Self::DpdkBusy(_)
                | Self::TooManyRings(_)
        )
    }

    /// Explains the failure of a system call.
    pub(crate) fn of(port: &PortSpec, action: &'static str, cause: io::Error) -> Self {
        let port = port.clone();
        match cause.raw_os_error() {
            Some(libc::EPERM | libc::EACCES) => Self::Privileges(port),
            Some(libc::EMFILE) => Self::Descriptors(port),
            Some(libc::EAFNOSUPPORT) if port.backend == Backend::Xdp => Self::NoXdp(port.interface),
            _ => Self::System {
                port,
                action,
                cause,
            },
        }
    }
}
