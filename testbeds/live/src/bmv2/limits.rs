//! How slow BMv2 may be before it changes a result.

use weir_scenario::Plan;
use weir_switch::Depth;
use weir_wire::{Rate, Span};

use crate::tolerance::{BUNCH, Tolerance};

/// How late frames may be at a switch.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    /// In reaching the far end of the link.
    pub(super) lateness: Tolerance,
    /// The limit on the 99th percentile of the delay through ingress. A delayed frame meets other
    /// traffic in the program than it should.
    pub(super) lag: Span,
    /// No frame should take longer than this, which is the time of the longest queue.
    pub(super) queueing: Span,
}

impl Limits {
    pub(super) fn of(plan: &Plan) -> Self {
        let (mut lag, mut queueing) = (Span::ZERO, Span::ZERO);
        for port in plan.switches.iter().flat_map(|switch| &switch.ports) {
            let rate = port.link.rate.unwrap_or(Rate::MAX_LINK);
            let frame_time = rate.time_for(plan.mtu().wire_size());
            lag = lag.max(frame_time * BUNCH);
            queueing = queueing.max(match port.buffer {
                Depth::Packets(packets) => frame_time * packets.into(),
                Depth::Bytes(bytes) => rate.time_for(bytes) * 2,
            });
        }
        Self {
            lateness: Tolerance::of(plan),
            lag,
            queueing,
        }
    }
}
