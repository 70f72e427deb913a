//! The enums that name the first queues and allocators one by one. Every other is their `Custom`.

use std::fmt;

use serde::{Deserialize, Serialize};
use weir_wire::plugin::{About, Configured, Values};
use weir_wire::{Allocator, Bytes, Load, Passing, PortId, Rate, Span, Time};

use crate::allocator::{Built, baraat, d3, pdq, rcp};
use crate::{AllocatorType, Discipline, LinkInfo, Name, QUEUES};

/// The explicit-rate protocol that a port takes part in.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Allocation {
    /// One fair rate for all flows.
    Rcp {
        /// The weight of spare capacity in the control law.
        alpha: f64,
        /// The weight of the queue in the control law.
        beta: f64,
    },
    /// Reservations for deadlines, first come first served, and a fair share of the rest.
    D3,
    /// The most critical flows get the link; the others pause.
    Pdq {
        /// The most flows that the port lists, 1 to 1,024.
        max_flows: u16,
    },
    /// Tasks in the order of their ids; a heavy one shares the link with the next.
    Baraat {
        /// A task that has sent more than this through the port is heavy. Without it, the port
        /// learns a threshold from its latest tasks.
        heavy: Option<Bytes>,
    },
    /// Any other, from [`AllocatorType::configure`].
    Custom(Configured<AllocatorType>),
}

impl Allocation {
    /// RCP with the gains of its authors' simulator.
    pub const RCP: Self = Self::Rcp {
        alpha: 0.4,
        beta: 0.4,
    };
    /// PDQ with a list of 64 flows.
    pub const PDQ: Self = Self::Pdq { max_flows: 64 };
    /// Baraat with a threshold that each port learns.
    pub const BARAAT: Self = Self::Baraat { heavy: None };

    /// The allocator for a link of `rate` that leaves by `port` of `node`.
    pub fn build(self, node: u16, port: PortId, rate: Rate, base_rtt: Span) -> Box<dyn Allocator> {
        self.build_for(&LinkInfo::new(node, port, rate, base_rtt))
    }

    /// The allocator for `link`.
    fn build_for(self, link: &LinkInfo) -> Box<dyn Allocator> {
        self.built_for(link).into_box()
    }

    pub(crate) fn built_for(self, link: &LinkInfo) -> Built {
        let configured = self.configured();
        Built::new(configured.kind(), &configured.values(), link)
    }

    /// Whether it [shares out hosts' links too](AllocatorType::also_on_hosts).
    pub fn is_on_hosts(self) -> bool {
        self.configured().kind().is_on_hosts
    }

    fn configured(self) -> Configured<AllocatorType> {
        let none = Values::default();
        let (kind, values) = match self {
            Self::Rcp { alpha, beta } => {
                let values = none.with(&rcp::ALPHA, alpha).with(&rcp::BETA, beta);
                (&rcp::RCP, values)
            }
            Self::D3 => (&d3::D3_TYPE, none),
            Self::Pdq { max_flows } => (&pdq::PDQ, none.with(&pdq::LIST_SIZE, max_flows.into())),
            Self::Baraat { heavy } => (&baraat::BARAAT, none.with(&baraat::THRESHOLD, heavy)),
            Self::Custom(allocator) => return allocator,
        };
        Configured::new(kind, values)
    }
}

impl AllocatorType {
    /// This allocator with `values` for its parameters.
    pub fn configure(&'static self, values: Values) -> Allocation {
        match AllocatorKind::named(self.as_ref().name) {
            AllocatorKind::Rcp => Allocation::Rcp {
                alpha: values.get(&rcp::ALPHA),
                beta: values.get(&rcp::BETA),
            },
            AllocatorKind::D3 => Allocation::D3,
            AllocatorKind::Pdq => Allocation::Pdq {
                max_flows: values.get(&pdq::LIST_SIZE) as u16,
            },
            AllocatorKind::Baraat => Allocation::Baraat {
                heavy: values.get(&baraat::THRESHOLD),
            },
            AllocatorKind::Custom(_) => Allocation::Custom(Configured::new(self, values)),
        }
    }
}

/// A [`Discipline`] without its parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum QueueKind {
    /// [`Discipline::DropTail`].
    DropTail,
    /// [`Discipline::Pfabric`].
    Pfabric,
    /// [`Discipline::SpPifo`].
    SpPifo,
    /// [`Discipline::Aifo`].
    Aifo,
    /// [`Discipline::Custom`].
    #[serde(untagged)]
    Custom(Name),
}

impl QueueKind {
    /// The queue called `name`, whether or not this program has it.
    pub fn named(name: &str) -> Self {
        let mut known = [Self::DropTail, Self::Pfabric, Self::SpPifo, Self::Aifo].into_iter();
        (known.find(|kind| kind.to_string() == name)).unwrap_or(Self::Custom(Name::new(name)))
    }
}

impl From<Discipline> for QueueKind {
    fn from(discipline: Discipline) -> Self {
        match discipline {
            Discipline::DropTail => Self::DropTail,
            Discipline::Pfabric => Self::Pfabric,
            Discipline::SpPifo { .. } => Self::SpPifo,
            Discipline::Aifo { .. } => Self::Aifo,
            Discipline::Custom(queue) => Self::named(queue.name()),
        }
    }
}

/// With the usual parameters. A name that is not built in gives drop-tail.
impl From<QueueKind> for Discipline {
    fn from(kind: QueueKind) -> Self {
        let name = kind.to_string();
        let known = QUEUES.iter().find(|queue| queue.as_ref().name == name);
        known.map_or(Self::DropTail, |queue| queue.configure(Values::default()))
    }
}

/// An [`Allocation`] without its parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum AllocatorKind {
    /// [`Allocation::Rcp`].
    Rcp,
    /// [`Allocation::D3`].
    D3,
    /// [`Allocation::Pdq`].
    Pdq,
    /// [`Allocation::Baraat`].
    Baraat,
    /// [`Allocation::Custom`].
    #[serde(untagged)]
    Custom(Name),
}

impl AllocatorKind {
    /// The allocator called `name`, whether or not this program has it.
    pub fn named(name: &str) -> Self {
        let mut known = [Self::Rcp, Self::D3, Self::Pdq, Self::Baraat].into_iter();
        (known.find(|kind| kind.to_string() == name)).unwrap_or(Self::Custom(Name::new(name)))
    }
}

impl From<Allocation> for AllocatorKind {
    fn from(allocation: Allocation) -> Self {
        match allocation {
            Allocation::Rcp { .. } => Self::Rcp,
            Allocation::D3 => Self::D3,
            Allocation::Pdq { .. } => Self::Pdq,
            Allocation::Baraat { .. } => Self::Baraat,
            Allocation::Custom(allocator) => Self::named(allocator.name()),
        }
    }
}

/// With the usual parameters. A name that is not built in gives an allocator that does nothing.
impl From<AllocatorKind> for Allocation {
    fn from(kind: AllocatorKind) -> Self {
        static ABSENT: AllocatorType =
            AllocatorType::new(About::new("absent", "Does nothing"), |_, _| {
                Box::new(Absent)
            });
        let (name, mut all) = (kind.to_string(), crate::ALLOCATORS.iter().copied());
        let known = all.find(|allocator| allocator.as_ref().name == name);
        known.unwrap_or(&ABSENT).configure(Values::default())
    }
}

struct Absent;

impl Allocator for Absent {
    fn on_arrival(&mut self, _: Time, _: Passing<'_>, _: Bytes, _: Load) {}
}

impl fmt::Display for QueueKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for AllocatorKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
