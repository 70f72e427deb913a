//! The registers that only one program has, and RED's, with their values.

use weir_switch::{Allocation, Depth, Discipline, PortConfig, Red, SwitchConfig};
use weir_wire::plugin::Parameter;
use weir_wire::{Mtu, Rate, Span};

use crate::Kind;

pub(crate) type Registers = Vec<(&'static str, u64)>;

/// The window and headroom with which AIFO stands in for pFabric's queue: those of its paper.
pub(crate) const USUAL_AIFO: (u16, f64) = (20, 0.1);

/// The parameter of the queue `ndp`, and its default where the buffer is at least three times that.
const NDP_QUEUE: Parameter<Option<u64>> = Parameter::optional("ndp_queue", 1..=u64::MAX, "");
const USUAL_NDP_QUEUE: u64 = 8;

/// With 32 bits after the point.
fn fixed(value: f64) -> u64 {
    (value * (1u64 << 32) as f64).round() as u64
}

/// Those for the whole switch, all of whose ports are like `port`.
pub(crate) fn of_switch(kind: Kind, config: &SwitchConfig, port: &PortConfig) -> Registers {
    let rtt = config.base_rtt.max(Span::from_nanos(100));
    let rtt = ("base_rtt", rtt.as_picos());
    let id = ("switch_id", config.id.into());
    let aifo = |(window, headroom): (u16, f64)| {
        let millionths = (headroom * 1e6).round() as u64;
        vec![
            ("aifo_window", window.into()),
            ("aifo_headroom", millionths),
        ]
    };
    match (port.allocation, port.discipline) {
        (Some(Allocation::Rcp { alpha, beta }), _) => {
            vec![rtt, ("rcp_alpha", fixed(alpha)), ("rcp_beta", fixed(beta))]
        }
        (Some(Allocation::Pdq { max_flows }), _) => {
            vec![rtt, ("pdq_max_flows", max_flows.into()), id]
        }
        (Some(_), _) => vec![rtt],
        (None, Discipline::Aifo { window, headroom }) => aifo((window, headroom)),
        (None, _) if kind == Kind::Pfabric => aifo(USUAL_AIFO),
        (None, _) if kind == Kind::Hpcc => vec![id],
        (None, _) => Vec::new(),
    }
}

/// Those for one port.
pub(crate) fn of_port(kind: Kind, port: &PortConfig, mtu: Mtu) -> Registers {
    match (kind, port.discipline) {
        (Kind::Hpcc, _) => {
            let bps = port.link.rate.unwrap_or(Rate::MAX_LINK).as_bps().max(1);
            let nanos = (8_000_000_000u128 << 32).div_ceil(bps.into());
            vec![("nanos_per_byte", nanos.min(i64::MAX as u128) as u64)]
        }
        (Kind::Ndp, Discipline::Custom(queue)) => {
            let buffer = match port.buffer {
                Depth::Packets(count) => count.into(),
                Depth::Bytes(bytes) => bytes.0 / mtu.frame() as u64,
            };
            let usual = (buffer / 3).clamp(1, USUAL_NDP_QUEUE);
            let frames = queue.values().get(&NDP_QUEUE).unwrap_or(usual);
            vec![("data_limit", frames * mtu.wire_size().0)]
        }
        _ => Vec::new(),
    }
}

/// Those that turn a port's step into a ramp. Every program has them.
pub(crate) fn of_red(red: Red) -> Registers {
    let max = match red.max {
        Depth::Packets(packets) => packets.into(),
        Depth::Bytes(bytes) => bytes.0.min(u32::MAX.into()),
    };
    vec![
        ("red_max", max),
        ("red_probability", fixed(red.probability)),
        ("red_at_departure", red.at_departure.into()),
    ]
}
