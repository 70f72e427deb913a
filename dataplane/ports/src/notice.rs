//! Warnings of a running port, each with its remedy.

use std::fmt;
use std::net::Ipv4Addr;

use crate::{Backend, PortSpec};

/// Something that costs a port frames or speed, but does not stop it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[doc(alias("warning"))]
pub struct Notice {
    /// The port.
    pub port: PortSpec,
    /// What is the matter.
    pub trouble: Trouble,
}

/// The subject of a [`Notice`]. A port tells each kind once, and every change of its carrier.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the variants describe their fields")]
pub enum Trouble {
    /// The link is down.
    NoCarrier,
    /// The link is up again.
    CarrierBack,
    /// A frame of `whole` bytes arrived with only `length` of them.
    Truncated { length: usize, whole: usize },
    /// A TCP segment arrived with its checksum left to an offload.
    UnfinishedChecksum { from: Ipv4Addr },
    /// A TCP segment arrived with a wrong checksum.
    WrongChecksum { from: Ipv4Addr },
    /// A host's SYN shows that its `mtu` is larger than the port's `own`.
    PeerMtu { host: Ipv4Addr, mtu: u32, own: u32 },
    /// Frames were longer than a buffer. `peer_mtu` is the largest that a SYN has shown.
    Oversize { own: u32, peer_mtu: Option<u32> },
    /// The device itself threw arrivals away, as damaged or as longer than its `mtu`.
    Discarded { mtu: u32 },
    /// Frames came faster than they were taken.
    Overrun,
    /// The device would not send frames.
    Refused,
    /// The card takes VLAN tags out of frames, and cannot be told not to.
    StripsTags,
    /// The driver has XDP but refused it, for this `cause`.
    GenericXdp { cause: String },
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.port.name();
        let lower = |mtu| format!("run `ip link set dev ITS-INTERFACE mtu {mtu}` on the sender");
        let in_kernel = |advice: String| match self.port.backend {
            Backend::Dpdk => String::new(),
            _ => advice,
        };
        write!(f, "{name}: ")?;
        match self.trouble {
            Trouble::NoCarrier => write!(
                f,
                "no carrier, so no frame passes; check the cable, and that the far end is up{}",
                in_kernel(format!(" (`ip link show dev {name}`)"))
            ),
            Trouble::CarrierBack => write!(f, "the carrier is back"),
            Trouble::Truncated { length, whole } => write!(
                f,
                "frames arrive cut, {length} B of {whole}; {}",
                match self.port.backend {
                    _ if whole > 1518 => format!(
                        "raise --mtu here, or {}, and turn off LRO here",
                        lower(1500)
                    ),
                    Backend::Xdp => format!(
                        "unless the sender cuts them, the driver's buffers are too small, so try \
                         `--xdp-mode native`, or packet:{name}"
                    ),
                    _ => "check the sender, and each device on the way".to_owned(),
                }
            ),
            Trouble::UnfinishedChecksum { from } => write!(
                f,
                "TCP from {from} arrives with its checksum left to an offload, and will be \
                 discarded; run `ethtool -K ITS-INTERFACE tx off` there"
            ),
            Trouble::WrongChecksum { from } => write!(
                f,
                "TCP from {from} arrives with a wrong checksum; check the cable, and run \
                 `ethtool -K ITS-INTERFACE tx off` there"
            ),
            Trouble::PeerMtu { host, mtu, own } => write!(
                f,
                "{host} has an MTU of {mtu} and this port of {own}, so its full frames are lost \
                 if its peer has one too; run `ip link set dev ITS-INTERFACE mtu {own}` there"
            ),
            Trouble::Oversize {
                own,
                peer_mtu: Some(mtu),
            } => write!(
                f,
                "frames were too long, from a host with an MTU of {mtu}; {}",
                lower(own)
            ),
            Trouble::Oversize { own, .. } => write!(
                f,
                "frames were too long; if the sender's MTU is over {own}, {}{}",
                lower(own),
                in_kernel(format!(
                    "; if not, run `ethtool -K {name} gro off lro off`, and at the far end of a \
                     veth pair, `ethtool -K PEER tx off`"
                ))
            ),
            Trouble::Discarded { mtu } => write!(
                f,
                "the device threw arrivals away as too long or damaged; if the sender's MTU is \
                 over {mtu}, {}; if not, check the cable{}",
                lower(mtu),
                in_kernel(format!(" (`ethtool -S {name}`)"))
            ),
            Trouble::Overrun => write!(
                f,
                "frames came faster than they were taken; lower the load, or give weir a core of \
                 its own and --spin"
            ),
            Trouble::Refused => write!(
                f,
                "frames were not sent; check the carrier and MTU with `ip link show dev {name}`"
            ),
            Trouble::StripsTags => write!(
                f,
                "the card strips VLAN tags, so tagged frames pass untagged; run \
                 `ethtool -K {name} rxvlan off`, or use packet:{name}"
            ),
            Trouble::GenericXdp { ref cause } => write!(
                f,
                "the driver refused XDP, so the port is slow: {cause}; `dmesg` may say more, and \
                 `ethtool -K {name} lro off rx-gro-hw off`, or a smaller MTU, often mends it"
            ),
        }
    }
}
