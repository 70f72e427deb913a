//! `[switch]`: the settings that every switch port gets.

use weir_hoststack::Signal;
use weir_switch::{Allocation, Balance, Depth, Discipline, PortConfig, SharedBuffer};
use weir_topology::{NodeId, Topology};
use weir_wire::{Bytes, LinkConfig, Mtu};

use crate::document::{AnyDepth, Choice, OrNone, Table};
use crate::mix::Mix;
use crate::network::Network;
use crate::quantity::{MAX_DEPTH, MAX_PACKETS};
use crate::{Error, limits};

pub(crate) const KEYS: &[&str] = &[
    "queue",
    "buffer",
    "ecn_threshold",
    "shared_buffer",
    "shared_alpha",
    "balance",
    "sp_pifo_queues",
    "aifo_window",
    "aifo_headroom",
    "rcp_alpha",
    "rcp_beta",
    "pdq_max_flows",
    "baraat_threshold",
];

#[derive(Clone, Copy, PartialEq)]
enum Queue {
    DropTail,
    Pfabric,
    SpPifo,
    Aifo,
}

const QUEUES: Choice<'_, Queue> = Choice(
    "a queue",
    &[
        ("drop-tail", Queue::DropTail),
        ("pfabric", Queue::Pfabric),
        ("sp-pifo", Queue::SpPifo),
        ("aifo", Queue::Aifo),
    ],
);

const BALANCES: Choice<'_, Balance> = Choice(
    "a way to balance paths",
    &[("ecmp", Balance::Ecmp), ("spray", Balance::Spray)],
);

#[derive(Clone, Debug)]
pub(crate) struct SwitchSettings {
    mtu: Mtu,
    buffer: Depth,
    ecn_threshold: Option<Depth>,
    discipline: Discipline,
    allocation: Option<Allocation>,
    pub(crate) shared: Option<SharedBuffer>,
    pub(crate) balance: Balance,
}

impl SwitchSettings {
    pub(crate) fn read(table: &mut Table, network: &Network, mix: &Mix) -> Result<Self, Error> {
        table.allow(&[KEYS])?;
        let (discipline, mtu) = (discipline(table, mix)?, network.mtu());
        let usual_threshold = packets(usual_threshold(network));
        let heeded = mix.reacts_to_marks() || network.linux.reacts_to_marks();
        let marking = heeded.then_some(usual_threshold);
        let ecn_threshold = table.or("ecn_threshold", &OrNone(AnyDepth), marking)?;
        let shared_size = table.or("shared_buffer", &OrNone(AnyDepth), None)?;
        let alpha = table.or("shared_alpha", &(1.0 / 64.0..=64.0), 1.0)?;
        let own = usual_buffer(network, mix, ecn_threshold.unwrap_or(usual_threshold));
        let buffer = table.or("buffer", &AnyDepth, shared_size.unwrap_or(own))?;
        for (key, depth) in [("shared_buffer", shared_size), ("buffer", Some(buffer))] {
            if let Some(depth) = depth.filter(|&depth| full_frames(depth, mtu) == 0) {
                let cause = format!("a buffer of {depth} cannot hold a full frame");
                let remedy = format!("use at least 1pkt or {}B", mtu.frame());
                return Err(table.place(key).error(cause, remedy));
            }
        }
        Ok(Self {
            mtu,
            buffer,
            ecn_threshold,
            discipline,
            shared: shared_size.map(|size| SharedBuffer { size, alpha }),
            balance: table.or("balance", &BALANCES, Balance::Ecmp)?,
            allocation: allocation(table, mix)?,
        })
    }

    /// The most full frames that one port can hold.
    pub(crate) fn capacity(&self) -> u64 {
        // A lone queue q stops growing where q = alpha (size - q).
        let share = |shared: SharedBuffer| {
            (full_frames(shared.size, self.mtu) as f64 * shared.alpha / (1.0 + shared.alpha)).ceil()
                as u64
        };
        full_frames(self.buffer, self.mtu).min(self.shared.map_or(u64::MAX, share))
    }

    pub(crate) fn warnings(&self, mix: &Mix) -> Vec<String> {
        let mut warnings = Vec::new();
        let capacity = self.capacity();
        match self.ecn_threshold {
            // The arrival that is marked has to fit behind more than K others.
            Some(k) if mix.reacts_to_marks() && full_frames(k, self.mtu) + 1 >= capacity => {
                warnings.push(format!(
                    "a port holds {capacity} full frames, so they are dropped before the ECN \
                     threshold of {k} marks any: lower switch.ecn_threshold or raise the buffer"
                ));
            }
            None if mix.reacts_to_marks() => warnings.push(
                "switch.ecn_threshold is none, so senders that expect ECN marks see only loss"
                    .into(),
            ),
            _ => {}
        }
        let ranked = self.discipline != Discipline::DropTail;
        if mix.has(Signal::Rank) && !ranked {
            warnings.push("a drop-tail queue ignores pFabric's ranks: remove switch.queue".into());
        } else if mix.has(Signal::Rank) && !mix.only(Signal::Rank) {
            warnings.push(
                "only pFabric's frames carry a rank; those of the other transports are ranked by \
                 DSCP, which puts them last"
                    .into(),
            );
        }
        warnings
    }

    pub(crate) fn ports(&self, topology: &Topology, switch: NodeId) -> Vec<PortConfig> {
        let ports = topology.ports(switch).iter().map(|link| PortConfig {
            link: LinkConfig {
                rate: Some(link.rate),
                delay: link.delay,
                impairments: link.impairments,
            },
            buffer: self.buffer,
            ecn_threshold: self.ecn_threshold,
            discipline: self.discipline,
            allocation: self.allocation,
        });
        ports.collect()
    }
}

fn discipline(table: &mut Table, mix: &Mix) -> Result<Discipline, Error> {
    let needed = if mix.has(Signal::Rank) {
        Queue::Pfabric
    } else {
        Queue::DropTail
    };
    let queue = table.or("queue", &QUEUES, needed)?;
    let queues = table.or("sp_pifo_queues", &(1..=32u64), 8)? as u8;
    let window = table.or("aifo_window", &(1..=1024u64), 20)? as u16;
    let headroom = table.or("aifo_headroom", &(0.0..=0.99), 0.1)?;
    Ok(match queue {
        Queue::DropTail => Discipline::DropTail,
        Queue::Pfabric => Discipline::Pfabric,
        Queue::SpPifo => Discipline::SpPifo { queues },
        Queue::Aifo => Discipline::Aifo { window, headroom },
    })
}

fn allocation(table: &mut Table, mix: &Mix) -> Result<Option<Allocation>, Error> {
    let (mut rcp, mut pdq) = (Allocation::RCP, Allocation::PDQ);
    if let Allocation::Rcp { alpha, beta } = &mut rcp {
        *alpha = table.or("rcp_alpha", &(0.001..=2.0), *alpha)?;
        *beta = table.or("rcp_beta", &(0.0..=2.0), *beta)?;
    }
    if let Allocation::Pdq { max_flows } = &mut pdq {
        *max_flows = table.or("pdq_max_flows", &(1..=1024u64), (*max_flows).into())? as u16;
    }
    let heavy = table.optional("baraat_threshold", &limits::FLOW_SIZE)?;
    let allocators = [
        (Signal::Rcp, rcp),
        (Signal::D3, Allocation::D3),
        (Signal::Pdq, pdq),
        (Signal::Baraat, Allocation::Baraat { heavy }),
    ];
    let needed = allocators.into_iter().find(|&(signal, _)| mix.has(signal));
    Ok(needed.map(|(_, allocation)| allocation))
}

/// The line through the DCTCP paper's 20 packets at 1 Gb/s and 65 at 10 Gb/s, but never under
/// its bound of a seventh of the bandwidth-delay product. At another MTU, the line keeps its bytes.
fn usual_threshold(network: &Network) -> u64 {
    let by_rate = 15 + network.slowest.as_bps() / 200_000_000;
    let by_rate = (by_rate * Mtu::STANDARD.wire_size().0).div_ceil(network.mtu().wire_size().0);
    by_rate.max(20).max(network.bdp().div_ceil(7))
}

fn usual_buffer(network: &Network, mix: &Mix, threshold: Depth) -> Depth {
    let (bdp, mtu) = (network.bdp(), network.mtu());
    if mix.only(Signal::Rank) {
        // In bytes, so that ACKs and probes do not take the room of full frames.
        let frames = (2 * bdp).clamp(24, MAX_PACKETS.into());
        Depth::Bytes(Bytes(frames * mtu.frame() as u64).min(MAX_DEPTH))
    } else if mix.sets_rates() {
        packets((4 * bdp).max(1000))
    } else {
        packets((2 * bdp).max(4 * full_frames(threshold, mtu)).max(250))
    }
}

fn packets(count: u64) -> Depth {
    Depth::Packets(count.min(MAX_PACKETS.into()) as u32)
}

fn full_frames(depth: Depth, mtu: Mtu) -> u64 {
    match depth {
        Depth::Packets(count) => count.into(),
        Depth::Bytes(bytes) => bytes.0 / mtu.frame() as u64,
    }
}
