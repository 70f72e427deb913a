//! What a host is made from, what it counts, and how its calls can fail.

use std::net::Ipv4Addr;

use weir_wire::header::Mac;
use weir_wire::{Allocator, Bytes, Classes, LinkConfig, Mtu, Rate, Span};

/// How a host finds the MAC address of its next hop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Neighbours {
    /// By ARP. Addresses outside the prefix are reached through the gateway, if there is one.
    Arp {
        /// The length of the local network's prefix, 0 to 32.
        prefix_len: u8,
        /// The router.
        gateway: Option<Ipv4Addr>,
    },
    /// Every host's is [`Mac::derived_from`] its address, as in a scenario.
    Derived,
}

/// The settings of a host. Start from [`HostConfig::new`].
#[non_exhaustive]
pub struct HostConfig {
    /// The host's IPv4 address.
    pub address: Ipv4Addr,
    /// The host's MAC address.
    pub mac: Mac,
    /// How it finds those of others.
    pub neighbours: Neighbours,
    /// The link that leaves its port.
    pub link: LinkConfig,
    /// The longest IP packet that it sends.
    pub mtu: Mtu,
    /// The most by which that link delays a frame at random. Frames keep their order. With any
    /// jitter, timeouts that have been doubled several times are not exact either.
    pub jitter: Span,
    /// Seeds ports, sequence numbers, jitter and faults. On a real network, make it random.
    pub seed: u64,
    /// The network's round-trip time when idle, assumed until a connection has measured its own.
    pub base_rtt: Span,
    /// The rate of the network's slowest link, if that is known.
    pub slowest_rate: Option<Rate>,
    /// Shares the host's own link among the flows of an explicit-rate protocol.
    pub allocator: Option<Box<dyn Allocator>>,
    /// How its connections' classes share that link. Without any, all connections take turns.
    pub classes: Option<Classes>,
    /// The most connections at one time.
    pub max_connections: usize,
    /// The most of the application's bytes that they hold together. Past it, each may still hold
    /// 64 KiB each way, or one message.
    pub max_buffered: Bytes,
}

impl HostConfig {
    /// A host at `address` on a link without a rate, that finds every other by ARP.
    pub fn new(address: Ipv4Addr) -> Self {
        Self {
            address,
            mac: Mac::derived_from(address),
            neighbours: Neighbours::Arp {
                prefix_len: 0,
                gateway: None,
            },
            link: LinkConfig::default(),
            mtu: Mtu::STANDARD,
            jitter: Span::ZERO,
            seed: 0,
            base_rtt: Span::from_micros(100),
            slowest_rate: None,
            allocator: None,
            classes: None,
            max_connections: 1 << 20,
            max_buffered: Bytes(1 << 30),
        }
    }
}

/// What a host has received, and what it has discarded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct HostCounters {
    /// Frames received.
    pub received: u64,
    /// Frames too short for their headers, or with impossible lengths or addresses.
    pub malformed: u64,
    /// Packets whose IPv4, ICMP or TCP checksum was wrong.
    pub bad_checksum: u64,
    /// Frames for another host.
    pub not_ours: u64,
    /// Fragments, and protocols that the host or the connection does not speak.
    pub unsupported: u64,
    /// Segments that belong to no connection. Stragglers of closed ones are among them.
    pub no_connection: u64,
    /// Those of them that were bare ACKs, as when a FIN has overtaken one. They cost no data.
    pub stray_acks: u64,
    /// ICMP errors that quote nothing outstanding, contradict themselves, or call for no action.
    pub icmp_ignored: u64,
    /// Handshakes dropped or turned away, because too many connections were open or opening.
    pub connections_shed: u64,
    /// ACKs and other replies not sent, because too many were waiting.
    pub replies_shed: u64,
    /// Frames not sent, because the pool was empty.
    pub no_buffer: u64,
    /// Segments discarded, because connections held [`HostConfig::max_buffered`] already.
    pub no_memory: u64,
    /// Test payload that was compared with what the peer should have sent.
    pub verified: Bytes,
    /// Segments in which it differed.
    pub corrupt_segments: u64,
}

impl HostCounters {
    /// The frames discarded, by cause.
    pub fn discards(&self) -> impl Iterator<Item = (&'static str, u64)> + use<> {
        [
            ("malformed", self.malformed),
            ("bad_checksum", self.bad_checksum),
            ("not_ours", self.not_ours),
            ("unsupported", self.unsupported),
            ("no_connection", self.no_connection),
            ("icmp_ignored", self.icmp_ignored),
            ("connections_shed", self.connections_shed),
            ("replies_shed", self.replies_shed),
            ("no_buffer", self.no_buffer),
            ("no_memory", self.no_memory),
        ]
        .into_iter()
    }
}

/// Why a call on a [`Host`](crate::Host) failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The connection has ended.
    #[error("the connection has ended")]
    Gone,
    /// This side has closed the connection for sending.
    #[error("the connection is closed for sending")]
    Closing,
    /// The call is for the other kind of [`Payload`](crate::Payload).
    #[error("use `write` on a connection of bytes, and `send` on one of test payload")]
    WrongPayload,
    /// The message is empty, or longer than [`Message::ENDLESS`](crate::Message::ENDLESS).
    #[error("a message holds from 1 to 2^60 bytes")]
    MessageSize,
    /// The local port is taken.
    #[error("port {0} is in use; choose another")]
    PortInUse(u16),
    /// No more connections can be opened.
    #[error("too many connections are open; close some first")]
    TooManyConnections,
    /// The address cannot be reached from this host.
    #[error("{0} is not another host on the local network; check the prefix, or give a gateway")]
    NoRoute(Ipv4Addr),
}
