//! What a switch is made from.

use std::net::Ipv4Addr;

use weir_wire::{LinkConfig, PortId, Span};

use crate::{Allocation, Depth, Discipline};

/// The settings of one egress port.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PortConfig {
    /// The link that leaves by the port.
    pub link: LinkConfig,
    /// The most that may wait. A shared buffer can hold the port to less.
    pub buffer: Depth,
    /// K: an ECN-capable arrival that finds more than this waiting is marked.
    pub ecn_threshold: Option<Depth>,
    /// The queue.
    pub discipline: Discipline,
    /// The rate allocator. It needs a link with a rate.
    pub allocation: Option<Allocation>,
}

/// Memory that all ports draw on, under a dynamic threshold (Choudhury and Hahne, 1998).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SharedBuffer {
    /// The whole buffer.
    pub size: Depth,
    /// A port may hold up to this many times what is still free; 1/64 to 64.
    pub alpha: f64,
}

/// Where packets for a range of addresses go.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Route {
    /// The first address of the range.
    pub first: Ipv4Addr,
    /// The last address. Where ranges overlap, the narrowest wins.
    pub last: Ipv4Addr,
    /// The ports to choose among; a port may stand more than once.
    pub ports: Vec<PortId>,
}

/// How a packet picks among the ports of its route.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Balance {
    /// By a hash `h` in [0, 1) of the flow, which is the same in both directions and on every
    /// switch with the same seed: the packet takes `ports[floor(h * ports.len())]`.
    #[default]
    Ecmp,
    /// Each packet takes the next port in turn.
    Spray,
}

/// How a switch finds the egress port.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Forwarding {
    /// Learn source MAC addresses and flood the unknown.
    Learning,
    /// Look up the IPv4 destination, or the target of an ARP packet. MAC addresses pass unchanged.
    Routed {
        /// The routes, in any order.
        routes: Vec<Route>,
        /// How a route's ports share its packets.
        balance: Balance,
    },
}

/// The settings of a switch.
#[derive(Clone, Debug, PartialEq)]
pub struct SwitchConfig {
    /// Tells this switch from every other node of the network.
    pub id: u16,
    /// Seeds the flow hash and the links' faults.
    pub seed: u64,
    /// The network's round-trip time when idle, which sets the allocators' time scales.
    pub base_rtt: Span,
    /// How the egress port is found.
    pub forwarding: Forwarding,
    /// Memory shared by the ports, if any.
    pub shared_buffer: Option<SharedBuffer>,
    /// The ports, at most 65,535.
    pub ports: Vec<PortConfig>,
}
