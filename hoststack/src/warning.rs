//! What a host finds wrong with its peers, or with the paths to them.

use std::fmt;
use std::net::Ipv4Addr;

use weir_wire::Mtu;

const MIN_MTU: u16 = Mtu::MIN.get() as u16;

/// A fault of the network. It displays as its cause and a remedy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Warning {
    /// The other end of the connection that met it.
    pub peer: Ipv4Addr,
    /// What is wrong.
    pub kind: WarningKind,
    /// The host's own MTU.
    pub mtu: Mtu,
}

/// What a [`Warning`] reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum WarningKind {
    /// This address, the peer's or the gateway's, has not answered ARP for half a second.
    ArpUnanswered(Ipv4Addr),
    /// A SYN drew an ICMP "destination unreachable". The connection goes on trying.
    Unreachable {
        /// Who sent it.
        reporter: Ipv4Addr,
        /// The ICMP code.
        code: u8,
    },
    /// The transport uses ECN, but the peer did not agree to it.
    EcnRefused,
    /// SYNs that asked for ECN had no answer, and a plain one had.
    EcnSynUnanswered,
    /// By its MSS the peer has this MTU, which is larger than the host's.
    LargerMtu(u32),
    /// A router has reported a narrow link (RFC 1191).
    PathMtu {
        /// The router.
        reporter: Ipv4Addr,
        /// The link's MTU.
        mtu: u16,
    },
    /// Long packets were lost without a report while short ones arrived (RFC 2923, 2.1), so the
    /// connection now keeps to this MTU.
    BlackHole(u16),
}

impl WarningKind {
    /// Whether it can keep a connection from opening.
    pub fn prevents_connecting(self) -> bool {
        matches!(self, Self::ArpUnanswered(_) | Self::Unreachable { .. })
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (peer, own) = (self.peer, self.mtu);
        match self.kind {
            WarningKind::ArpUnanswered(hop) if hop == peer => write!(
                f,
                "{peer} does not answer ARP; check the address, the cable and the VLAN"
            ),
            WarningKind::ArpUnanswered(hop) => write!(
                f,
                "{hop}, the gateway to {peer}, does not answer ARP; \
                 check its address, the cable and the VLAN"
            ),
            WarningKind::Unreachable { reporter, code } => {
                // RFC 792, and RFC 1812, 5.2.7.1.
                let cause = match code {
                    0 | 6 => "it has no route there",
                    1 | 7 => "that host does not answer",
                    2 => "it lacks the protocol; run Weir, with this transport, at both ends",
                    3 | 9 | 10 | 13 => "a firewall rejects the connection",
                    _ => "check the routes",
                };
                write!(
                    f,
                    "{reporter} reports that {peer} is unreachable (ICMP code {code}): {cause}"
                )
            }
            WarningKind::EcnRefused => write!(
                f,
                "{peer} did not agree to ECN, so ECN is off and only loss signals congestion; \
                 on Linux, run `sysctl net.ipv4.tcp_ecn=1` there"
            ),
            WarningKind::EcnSynUnanswered => write!(
                f,
                "{peer} answered only a SYN that did not ask for ECN, so ECN is off and only loss \
                 signals congestion; look for a filter that drops SYNs with ECE and CWR"
            ),
            WarningKind::LargerMtu(mtu) => write!(
                f,
                "{peer} has an MTU of {mtu}, and this host one of {own}; TCP keeps to the smaller, \
                 but other long frames are lost; run `ip link set dev INTERFACE mtu {own}` there"
            ),
            WarningKind::PathMtu { reporter, mtu } if mtu < MIN_MTU => write!(
                f,
                "{reporter} reports an MTU of {mtu} on the path to {peer}, and Weir needs \
                 {MIN_MTU}; raise that link's MTU"
            ),
            WarningKind::PathMtu { reporter, mtu } => write!(
                f,
                "{reporter} reports an MTU of {mtu} on the path to {peer}; segments are cut to fit"
            ),
            WarningKind::BlackHole(mtu) => write!(
                f,
                "the path to {peer} loses long packets without a report, so Weir tries an MTU of \
                 {mtu}; look for a link with a small MTU, or a filter that drops ICMP"
            ),
        }
    }
}
