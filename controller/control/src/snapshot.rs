//! What a switch tells of itself. The names of the fields are those of the JSON.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use weir_switch::{AllocatorKind, Depth, PortConfig, QueueKind};
use weir_wire::{Bytes, Rate};

use crate::NamedRoute;

/// Frames, by the reason that they were lost.
pub type Counts = BTreeMap<String, u64>;

/// Counters and settings at one moment. Counters run from the start, so any number of readers can
/// take their differences.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    /// The switches' clock.
    pub time_ns: u64,
    /// How many times slower than the wall that clock is meant to run.
    pub dilation: f64,
    /// Whether every change would be refused.
    pub read_only: bool,
    /// The switches.
    pub switches: Vec<SwitchState>,
}

/// One switch of a [`Snapshot`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SwitchState {
    /// Its name.
    pub name: String,
    /// Frames lost before they had an egress port.
    pub discards: Counts,
    /// How it forwards, unless a scenario decides that.
    pub routing: Option<Routing>,
    /// Its ports.
    pub ports: Vec<PortState>,
}

/// How a switch finds a frame's port.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Routing {
    /// By the MAC addresses that it has seen.
    Learning,
    /// By the longest matching prefix.
    Routes(Vec<NamedRoute>),
}

/// One port of a [`Snapshot`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PortState {
    /// Its name, which no other port of the snapshot has.
    pub name: String,
    /// What can be changed.
    pub settings: Settings,
    /// Frames received, where those are counted by port.
    pub rx_packets: Option<u64>,
    /// Frames sent.
    pub tx_packets: u64,
    /// Their size with preamble, gap and FCS, which is what the rate counts.
    pub tx_wire_bytes: u64,
    /// Frames waiting now.
    pub queue_pkts: u32,
    /// The integral of that over time, where it is kept. Its slope is the mean queue.
    pub queue_pkt_seconds: Option<f64>,
    /// Frames marked CE.
    pub marks: u64,
    /// Frames lost at this port.
    pub drops: Counts,
}

/// The settings of a port.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settings {
    /// The line rate; without one, the device's.
    pub rate_bps: Option<u64>,
    /// The most that may wait.
    pub buffer: Amount,
    /// K.
    pub ecn_threshold: Option<Amount>,
    /// The order of sending and dropping.
    pub queue: QueueKind,
    /// The explicit-rate protocol.
    pub allocator: Option<AllocatorKind>,
}

impl From<&PortConfig> for Settings {
    fn from(port: &PortConfig) -> Self {
        Self {
            rate_bps: port.link.rate.map(Rate::as_bps),
            buffer: port.buffer.into(),
            ecn_threshold: port.ecn_threshold.map(Amount::from),
            queue: port.discipline.into(),
            allocator: port.allocation.map(AllocatorKind::from),
        }
    }
}

/// A [`Depth`] in a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Amount {
    /// Frames of any size.
    Packets(u32),
    /// Their bytes.
    Bytes(u64),
}

impl From<Depth> for Amount {
    fn from(depth: Depth) -> Self {
        match depth {
            Depth::Packets(packets) => Self::Packets(packets),
            Depth::Bytes(bytes) => Self::Bytes(bytes.0),
        }
    }
}

impl From<Amount> for Depth {
    fn from(amount: Amount) -> Self {
        match amount {
            Amount::Packets(packets) => Self::Packets(packets),
            Amount::Bytes(bytes) => Self::Bytes(Bytes(bytes)),
        }
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Depth::from(*self).fmt(f)
    }
}
