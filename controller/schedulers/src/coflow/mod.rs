//! Coflow scheduling: rates for the flows of whole shuffles. `docs/coflows.md` has the rules.
//!
//! As in the papers, the fabric is one switch that never blocks, so only the hosts' links count. A
//! [`Coordinator`] knows nothing of packets or clocks: the fluid model and the controller of a
//! packet run drive the same one. Sizes are bytes on the wire, and rates are such bytes a second.

mod aalo;
mod fabric;
mod fair;
mod fifo;
mod fifo_madd;
#[cfg(test)]
mod tests;
mod varys;
mod wss;

use weir_wire::{Bytes, Rate, Span, Time};

use self::fabric::Fabric;
use weir_topology::NodeId;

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
}

impl Policy {
    /// The name in scenario files.
    pub fn name(self) -> &'static str {
        match self {
            Self::Fair => "fair",
            Self::Fifo => "fifo",
            Self::FifoMadd => "fifo-madd",
            Self::Wss => "wss",
            Self::Varys { .. } => "varys",
            Self::Aalo { .. } => "aalo",
        }
    }

    fn build(self) -> Box<dyn Scheduler> {
        match self {
            Self::Fair => Box::new(fair::Fair),
            Self::Fifo => Box::new(fifo::Fifo),
            Self::FifoMadd => Box::new(fifo_madd::FifoMadd),
            Self::Wss => Box::new(wss::Wss),
            Self::Varys { patience, relief } => Box::new(varys::Varys::new(patience, relief)),
            Self::Aalo {
                threshold,
                factor,
                queues,
            } => Box::new(aalo::Aalo::new(threshold, factor, queues)),
        }
    }
}

/// What differs between policies.
trait Scheduler: Send {
    /// Shares out an idle `fabric` among `coflows`, which are in order of arrival and have no
    /// rates. Gives the time at which to decide again even if no flow has come or gone.
    fn schedule(&mut self, now: Time, coflows: &mut [Active], fabric: &mut Fabric) -> Time;
}

/// A running flow.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Demand {
    /// The caller's name for it.
    pub flow: u32,
    /// The links that it needs: host `n` sends by link `2n`, and receives by `2n + 1`.
    pub links: [u16; 2],
    /// All that it has to send.
    pub size: f64,
    /// What it has yet to send.
    pub left: f64,
    /// The rate that it was last given.
    pub rate: f64,
}

impl Demand {
    /// A flow that is about to send `size` on the wire.
    pub fn new(flow: u32, src: NodeId, dst: NodeId, size: Bytes) -> Self {
        Self {
            flow,
            links: [2 * src.0, 2 * dst.0 + 1],
            size: size.0 as f64,
            left: size.0 as f64,
            rate: 0.0,
        }
    }
}

/// The coflow that a flow belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Membership {
    /// The caller's name for the coflow.
    pub coflow: usize,
    /// How many flows it has, started or not.
    pub width: usize,
    /// When it should end. Its first flow's word counts.
    pub deadline: Option<Time>,
}

/// A coflow that has begun and not ended.
#[derive(Clone, Debug)]
struct Active {
    name: usize,
    flows: Vec<Demand>,
    /// How many of its flows have yet to start.
    to_come: usize,
    /// By all its flows, ended or not.
    sent: f64,
    deadline: Option<Time>,
    /// Whether it was promised its deadline, once that is decided.
    admitted: Option<bool>,
    /// Since when it has had no rate; [`Time::NEVER`] while it has one.
    waiting_since: Time,
}

impl Active {
    fn rate(&self) -> f64 {
        self.flows.iter().map(|flow| flow.rate).sum()
    }
}

/// The running coflows, and the scheduler that gives them rates.
pub struct Coordinator {
    scheduler: Box<dyn Scheduler>,
    fabric: Fabric,
    coflows: Vec<Active>,
    /// Of the coflows that have ended.
    admissions: Vec<(usize, bool)>,
}

impl Coordinator {
    /// A coordinator for hosts whose links have `rates`.
    pub fn new(policy: Policy, rates: impl IntoIterator<Item = Rate>) -> Self {
        Self {
            scheduler: policy.build(),
            fabric: Fabric::new(rates),
            coflows: Vec::new(),
            admissions: Vec::new(),
        }
    }

    /// Adds a flow, which has no rate until the next [`Coordinator::schedule`].
    pub fn add(&mut self, demand: Demand, member: Membership) {
        let mut open = self.coflows.iter().map(|active| active.name);
        let known = (member.width > 1).then(|| open.rposition(|name| name == member.coflow));
        let position = known.flatten().unwrap_or_else(|| {
            self.coflows.push(Active {
                name: member.coflow,
                flows: Vec::with_capacity(member.width),
                to_come: member.width,
                sent: 0.0,
                deadline: member.deadline,
                admitted: None,
                waiting_since: Time::NEVER,
            });
            self.coflows.len() - 1
        });
        let coflow = &mut self.coflows[position];
        coflow.flows.push(demand);
        coflow.to_come = coflow.to_come.saturating_sub(1);
    }

    /// Asks `left` what each flow has yet to send. A flow for which it says `None` has ended.
    pub fn update(&mut self, mut left: impl FnMut(&Demand) -> Option<f64>) {
        self.coflows.retain_mut(|coflow| {
            let mut sent = 0.0;
            coflow.flows.retain_mut(|flow| {
                let now_left = left(flow);
                sent += flow.left - now_left.unwrap_or(0.0);
                flow.left = now_left.unwrap_or(0.0);
                now_left.is_some()
            });
            coflow.sent += sent;
            let goes_on = !coflow.flows.is_empty() || coflow.to_come > 0;
            if let Some(admitted) = coflow.admitted.filter(|_| !goes_on) {
                self.admissions.push((coflow.name, admitted));
            }
            goes_on
        });
    }

    /// Gives every flow a rate. Tells when to do so again even if no flow has come or gone.
    pub fn schedule(&mut self, now: Time) -> Time {
        self.fabric.clear();
        for flow in self.coflows.iter_mut().flat_map(|coflow| &mut coflow.flows) {
            flow.rate = 0.0;
        }
        self.scheduler
            .schedule(now, &mut self.coflows, &mut self.fabric)
    }

    /// The running flows, coflow by coflow.
    pub fn coflows(&self) -> impl Iterator<Item = &[Demand]> {
        self.coflows.iter().map(|coflow| &coflow.flows[..])
    }

    /// What each link carries when full.
    pub fn capacities(&self) -> &[f64] {
        self.fabric.capacities()
    }

    /// Each coflow whose deadline has been promised or refused, and which of the two.
    pub fn admissions(&self) -> impl Iterator<Item = (usize, bool)> {
        let running = self.coflows.iter();
        let running = running.filter_map(|coflow| Some((coflow.name, coflow.admitted?)));
        self.admissions.iter().copied().chain(running)
    }
}
