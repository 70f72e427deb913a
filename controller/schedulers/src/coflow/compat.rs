//! The enum that names the first schedulers one by one. Every other is its `Custom`.

use weir_wire::plugin::{Configured, Values};
use weir_wire::{Bytes, Span};

use super::swallow::{Compression, SWALLOW};
use super::{SchedulerType, aalo, fair, fifo, fifo_madd, omcoflow, rapier, varys, wss};

/// A scheduler and its parameters.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Policy {
    /// Max-min fairness among flows, whatever their coflows.
    Fair,
    /// Coflows in order of arrival.
    Fifo,
    /// Orchestra's weighted shuffle scheduling: rates in proportion to sizes.
    Wss,
    /// Smallest bottleneck first, with admission for deadlines.
    Varys {
        /// T: how long a coflow may go without any rate.
        patience: Span,
        /// δ: how long the starved then go first.
        relief: Span,
    },
    /// Queues by the bytes sent so far, with no knowledge of sizes.
    Aalo {
        /// A coflow leaves the first queue when it has sent this much on the wire.
        threshold: Bytes,
        /// Each queue's threshold is this many times that of the one before.
        factor: f64,
        /// The number of queues.
        queues: u8,
    },
    /// Coflows in order of arrival, each at the least rates that end it soonest: CoflowSim's FIFO.
    FifoMadd,
    /// Any other, from [`SchedulerType::configure`].
    Custom(Configured<SchedulerType>),
}

impl Policy {
    /// The name in scenario files.
    pub fn name(self) -> &'static str {
        self.configured().name()
    }

    /// Whether it gives flows paths other than those of their hashes.
    pub fn chooses_paths(self) -> bool {
        self.is(&rapier::RAPIER) || self.is(&omcoflow::OMCOFLOW)
    }

    /// Whether its senders compress. Its rates then count bytes before compression, so that they can
    /// exceed a link's, and only a fluid model can follow them.
    pub fn compresses(self) -> bool {
        self.is(&SWALLOW)
    }

    /// What it comes to where senders cannot compress.
    #[must_use]
    #[doc(hidden)]
    pub fn without_compression(self) -> Self {
        match self.compresses() {
            true => varys::VARYS.configure(self.configured().values()),
            false => self,
        }
    }

    pub(super) fn compression(self) -> Option<Compression> {
        let values = self.configured().values();
        self.compresses().then(|| Compression::new(&values))
    }

    fn is(self, kind: &SchedulerType) -> bool {
        std::ptr::eq(self.configured().kind(), kind)
    }

    /// Its type, and the values of its parameters.
    pub fn configured(self) -> Configured<SchedulerType> {
        let none = Values::default();
        let (kind, values) = match self {
            Self::Fair => (&fair::FAIR, none),
            Self::Fifo => (&fifo::FIFO, none),
            Self::FifoMadd => (&fifo_madd::FIFO_MADD, none),
            Self::Wss => (&wss::WSS, none),
            Self::Varys { patience, relief } => {
                let values = none.with(&varys::PATIENCE, patience);
                (&varys::VARYS, values.with(&varys::RELIEF, relief))
            }
            Self::Aalo {
                threshold,
                factor,
                queues,
            } => {
                let values = none.with(&aalo::THRESHOLD, threshold);
                let values = values.with(&aalo::FACTOR, factor);
                (&aalo::AALO, values.with(&aalo::QUEUES, queues.into()))
            }
            Self::Custom(scheduler) => return scheduler,
        };
        Configured::new(kind, values)
    }
}

impl SchedulerType {
    /// This scheduler with `values` for its parameters.
    pub fn configure(&'static self, values: Values) -> Policy {
        let varys = Policy::Varys {
            patience: values.get(&varys::PATIENCE),
            relief: values.get(&varys::RELIEF),
        };
        let aalo = Policy::Aalo {
            threshold: values.get(&aalo::THRESHOLD),
            factor: values.get(&aalo::FACTOR),
            queues: values.get(&aalo::QUEUES) as u8,
        };
        let plain = [Policy::Fair, Policy::Fifo, Policy::FifoMadd, Policy::Wss];
        let mut named = plain.into_iter().chain([varys, aalo]);
        let known = named.find(|policy| policy.name() == self.about.name);
        known.unwrap_or(Policy::Custom(Configured::new(self, values)))
    }
}
