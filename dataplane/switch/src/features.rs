//! The settings of a switch beyond its [`SwitchConfig`](crate::SwitchConfig).

use weir_wire::plugin::Configured;
use weir_wire::{Classes, Mtu, Span};

use crate::{Depth, Discipline, ProgramType};

/// Classes, RED, programs and the MTU. The default is a plain switch for standard frames.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct SwitchFeatures {
    /// Those of each port, in the order of their ids. Ports past the end have none.
    pub ports: Vec<PortFeatures>,
    /// The programs that see every packet, in this order.
    pub programs: Vec<Configured<ProgramType>>,
    /// What queues, allocators and programs are told of a full frame. Any length is forwarded.
    pub mtu: Mtu,
}

/// What a port has beyond its [`PortConfig`](crate::PortConfig).
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct PortFeatures {
    /// Splits a drop-tail queue into one FIFO for each class.
    ///
    /// Each class is marked by its own length. They share the port's buffer: when that is full,
    /// the longest loses its newest packet.
    pub classes: Option<Classes>,
    /// Turns the step at the ECN threshold into a ramp.
    pub red: Option<Red>,
    /// The most by which a round trip over the link can take longer than its delays.
    pub jitter: Span,
}

impl PortFeatures {
    /// Whether its classes, each of which is a FIFO, can go with `discipline`.
    #[doc(hidden)]
    pub fn suits_queue(&self, discipline: Discipline) -> bool {
        self.classes.is_none() || discipline == Discipline::DropTail
    }

    /// Whether RED's ramp can start at `threshold`, which must be in its unit and not past its end.
    #[doc(hidden)]
    pub fn suits_threshold(&self, threshold: Option<Depth>) -> bool {
        match threshold.zip(self.red.map(|red| red.max)) {
            None => true,
            Some((Depth::Packets(min), Depth::Packets(max))) => min <= max,
            Some((Depth::Bytes(min), Depth::Bytes(max))) => min <= max,
            Some(_) => false,
        }
    }
}

/// RED marking on the instantaneous queue, as in DCQCN (Zhu et al., SIGCOMM 2015).
///
/// The port's ECN threshold is Kmin. The probability of a mark rises in a line from 0 there to
/// Pmax at Kmax, and is 1 beyond.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Red {
    /// Kmax, in the same unit as the threshold.
    pub max: Depth,
    /// Pmax.
    pub probability: f64,
    /// Whether a packet is marked by the queue that it leaves behind, and not by the one it finds.
    pub at_departure: bool,
}

impl Red {
    /// A ramp that reaches `probability` at `max`.
    pub fn new(max: Depth, probability: f64) -> Self {
        Self {
            max,
            probability,
            at_departure: false,
        }
    }
}
