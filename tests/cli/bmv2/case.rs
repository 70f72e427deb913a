//! The switches of the differential test.

use weir_controller::bmv2::{Environment, Kind};
use weir_switch::{
    Allocation, Balance, Depth, Discipline, Forwarding, PROGRAMS, PortConfig, PortFeatures, QUEUES,
    Red, Route, SwitchConfig, SwitchFeatures,
};
use weir_wire::plugin::{Configured, Value, Values};
use weir_wire::{Bytes, LinkConfig, PortId, Rate, Span};

use super::Recording;

pub(super) const PORTS: u16 = 4;
pub(super) const ENVIRONMENT: Environment = Environment {
    dilation: 100.0,
    relayed: true,
};

/// A program, and the network that it is tried in.
#[derive(Clone, Copy, Debug)]
pub(super) struct Case {
    pub(super) kind: Kind,
    /// Links of 5 to 63 Mb/s and round trips of up to 130 ms, where RCP's interval meets its cap.
    is_slow: bool,
    pub(super) has_red: bool,
}

impl Case {
    /// By how many times a slow case's links are slower, and its round trips longer.
    const SLOWER: u64 = 40;
    pub(super) const LONGER: u64 = 1000;

    pub(super) const RED: Self = Self {
        has_red: true,
        ..Self::of(Kind::Ecn)
    };

    pub(super) const fn of(kind: Kind) -> Self {
        Self {
            kind,
            is_slow: false,
            has_red: false,
        }
    }

    pub(super) fn all() -> impl Iterator<Item = Self> {
        let slow = Self {
            is_slow: true,
            ..Self::of(Kind::Rcp)
        };
        Kind::all().map(Self::of).chain([slow, Self::RED])
    }

    /// A slow case's intervals span many pauses, so its links are slower on the wall too. Else they
    /// would never be overloaded, and would always offer their whole rate.
    pub(super) fn environment(self) -> Environment {
        // RED's queues must build up even when BMv2 is starved.
        let slower = if self.has_red { 3.0 } else { 1.0 };
        Environment {
            dilation: ENVIRONMENT.dilation * slower / self.if_slow(10) as f64,
            ..ENVIRONMENT
        }
    }

    /// Enough for many intervals and rates. Most of PDQ's frames are echoes, or are told to pause.
    pub(super) fn frames(self) -> usize {
        match self.kind {
            _ if self.is_slow => 2000,
            _ if self.has_red => 1500,
            Kind::Pdq => 1500,
            Kind::Ndp => 1000,
            Kind::Ecn => 800,
            _ => 500,
        }
    }

    /// Fewer different rates than this would prove little. A slow port offers one for each 64 frames.
    pub(super) fn fewest_rates(self) -> usize {
        if self.is_slow { 10 } else { 21 }
    }

    pub(super) fn recording(self) -> Recording {
        let extension = match (self.is_slow, self.has_red) {
            (true, _) => "slow.frames",
            (_, true) => "red.frames",
            _ => "frames",
        };
        Recording::of(self.kind, extension)
    }

    pub(super) fn if_slow(self, factor: u64) -> u64 {
        if self.is_slow { factor } else { 1 }
    }
}

/// Ports 0 and 1 each have a host, and ports 2 and 3 share the routes around those. They differ in
/// rate and in the unit of their depths.
pub(super) fn config(case: Case) -> SwitchConfig {
    let (kind, slower) = (case.kind, case.if_slow(Case::SLOWER));
    let port = |mbps: u64, buffer, ecn_threshold| PortConfig {
        link: LinkConfig {
            rate: Some(Rate::from_bps(mbps * 1_000_000 / slower)),
            ..LinkConfig::default()
        },
        buffer,
        ecn_threshold,
        discipline: match kind {
            Kind::Pfabric => Discipline::Aifo {
                window: 12,
                headroom: 0.25,
            },
            _ => Discipline::DropTail,
        },
        allocation: match kind {
            Kind::Rcp => Some(Allocation::RCP),
            Kind::D3 => Some(Allocation::D3),
            Kind::Pdq => Some(Allocation::Pdq { max_flows: 4 }),
            _ => None,
        },
    };
    let route = |first: u8, last: u8, ports: &[u16]| Route {
        first: [10, 0, 0, first].into(),
        last: [10, 0, 0, last].into(),
        ports: ports.iter().copied().map(PortId).collect(),
    };
    let (packets, bytes) = (Depth::Packets, |bytes| Depth::Bytes(Bytes(bytes)));
    let mut config = SwitchConfig {
        id: 7,
        seed: 0xfeed_5eed_0123_4567,
        base_rtt: Span::from_micros(40) * case.if_slow(Case::LONGER),
        forwarding: Forwarding::Routed {
            routes: vec![route(0, 200, &[2, 3]), route(1, 1, &[0]), route(2, 2, &[1])],
            balance: match kind {
                Kind::Pfabric => Balance::Spray,
                _ => Balance::Ecmp,
            },
        },
        shared_buffer: None,
        ports: vec![
            port(500, packets(10), Some(packets(3))),
            port(200, bytes(9000), Some(bytes(3000))),
            port(1000, packets(20), None),
            port(2500, packets(20), Some(packets(0))),
        ],
    };
    if kind == Kind::Ndp {
        // In bytes, headers cannot fill a buffer, which would make Weir's switch evict one.
        let sizes = [
            (Some(1), 30_000),
            (None, 9100),
            (None, 90_000),
            (Some(3), 30_000),
        ];
        for (port, (frames, buffer)) in config.ports.iter_mut().zip(sizes) {
            (port.discipline, port.buffer) = (trimming(frames), bytes(buffer));
        }
    }
    config
}

/// Weir's queue `ndp`, in which headers always go first.
fn trimming(frames: Option<u64>) -> Discipline {
    let queue = QUEUES.iter().find(|queue| queue.as_ref().name == "ndp");
    let turns = ("ndp_header_turns", Value::Count(1_000_000));
    let frames = frames.map(|frames| ("ndp_queue", Value::Count(frames)));
    queue
        .unwrap()
        .configure(frames.into_iter().chain([turns]).collect())
}

/// HPCC's program, or ramps from the thresholds of [`config`].
pub(super) fn features(case: Case) -> SwitchFeatures {
    let mut features = SwitchFeatures::default();
    if case.kind == Kind::Hpcc {
        let hpcc = PROGRAMS.iter().find(|one| one.as_ref().name == "hpcc");
        features.programs = vec![Configured::new(*hpcc.unwrap(), Values::default())];
    }
    if case.has_red {
        let port = |(max, at_departure)| {
            let (mut port, mut red) = (PortFeatures::default(), Red::new(max, 0.8));
            red.at_departure = at_departure;
            port.red = Some(red);
            port
        };
        let (packets, bytes) = (Depth::Packets(8), Depth::Bytes(Bytes(7000)));
        let ramps = [
            (packets, false),
            (bytes, true),
            (packets, false),
            (packets, true),
        ];
        features.ports = ramps.map(port).into();
    }
    features
}
