//! Coflow scheduling: rates for the flows of whole shuffles. `docs/coflows.md` has the rules.
//!
//! A flow needs its two hosts' links, and the links between switches on its path. A [`Coordinator`]
//! knows nothing of packets or clocks: the fluid model and the controller of a packet run drive the
//! same one. Sizes are bytes on the wire, and rates are such bytes a second.

mod aalo;
mod adia;
mod bound;
mod chronos;
mod clusters;
mod coda;
mod compat;
mod coordinator;
mod fabric;
mod fair;
mod fifo;
mod fifo_madd;
mod filling;
mod omcoflow;
mod optas;
mod paths;
mod rapier;
mod routing;
mod sincronia;
mod swallow;
#[cfg(test)]
mod tests;
mod utility;
mod varys;
mod wss;

use weir_topology::NodeId;
use weir_wire::plugin::{About, Values};
use weir_wire::{Bytes, Time};

pub use self::bound::LowerBound;
pub use self::compat::Policy;
pub use self::coordinator::{Coordinator, whole_nanos};
pub use self::fabric::Fabric;
pub use self::paths::{Hop, PathId, Paths};

/// The built-in schedulers.
pub static SCHEDULERS: &[&SchedulerType] = &[
    &fair::FAIR,
    &fifo::FIFO,
    &fifo_madd::FIFO_MADD,
    &wss::WSS,
    &varys::VARYS,
    &aalo::AALO,
    &sincronia::SINCRONIA,
    &rapier::RAPIER,
    &omcoflow::OMCOFLOW,
    &coda::CODA,
    &adia::ADIA,
    &chronos::CHRONOS,
    &swallow::SWALLOW,
    &optas::OPTAS,
    &utility::UTILITY,
];

/// A [`Scheduler`] by name.
#[derive(Debug)]
pub struct SchedulerType {
    about: About,
    build: fn(&Values) -> Box<dyn Scheduler>,
}

impl SchedulerType {
    /// `build` makes the scheduler of one run. Users give sizes as payload, and it is told them as
    /// bytes on the wire.
    pub const fn new(about: About, build: fn(&Values) -> Box<dyn Scheduler>) -> Self {
        Self { about, build }
    }
}

impl AsRef<About> for SchedulerType {
    fn as_ref(&self) -> &About {
        &self.about
    }
}

/// A coflow scheduler: it gives each running flow a rate.
pub trait Scheduler: Send {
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
    /// Its hosts' links: host `n` sends by link `2n`, and receives by `2n + 1`.
    pub links: [u16; 2],
    /// Its way between their switches, from the coordinator's [`Paths`]. A scheduler may change it.
    #[doc(hidden)]
    pub path: PathId,
    /// All that it has to send.
    pub size: f64,
    /// What it has yet to send.
    pub left: f64,
    /// The rate that it was last given.
    pub rate: f64,
    /// A scheduler's own note. It is 0 until [`Active::take_new`] has given the flow.
    tag: u32,
}

impl Demand {
    /// A flow that is about to send `size` on the wire.
    pub fn new(flow: u32, src: NodeId, dst: NodeId, size: Bytes) -> Self {
        Self {
            flow,
            links: [2 * src.0, 2 * dst.0 + 1],
            path: PathId::DIRECT,
            size: size.0 as f64,
            left: size.0 as f64,
            rate: 0.0,
            tag: 0,
        }
    }

    /// Its sender and its receiver.
    pub fn hosts(&self) -> [NodeId; 2] {
        self.links.map(|link| NodeId(link / 2))
    }
}

/// The coflow that a flow belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Membership {
    /// The caller's name for the coflow.
    pub coflow: usize,
    /// How many flows it has, started or not.
    pub width: usize,
    /// The coflow's deadline. The value given with its first flow is the one used.
    pub deadline: Option<Time>,
}

/// The width of a coflow that may gain any number of flows.
const OPEN: usize = usize::MAX;

impl Membership {
    /// Of a coflow whose width is not known. It lasts, even while it has no flows, until
    /// [`Coordinator::close`].
    pub fn open(coflow: usize) -> Self {
        Self {
            coflow,
            width: OPEN,
            deadline: None,
        }
    }
}

/// A coflow that has begun and not ended.
#[derive(Clone, Debug)]
pub struct Active {
    /// The caller's name for it.
    pub name: usize,
    /// Its running flows, oldest first. There may be none.
    pub flows: Vec<Demand>,
    /// How many of its flows have yet to start; `usize::MAX` while that is not known.
    pub to_come: usize,
    /// The bytes sent by all its flows, ended or not.
    pub sent: f64,
    /// When it should end.
    pub deadline: Option<Time>,
    /// Whether it was promised its deadline, once a scheduler has decided that.
    pub admitted: Option<bool>,
    /// Since when it has had no rate; [`Time::NEVER`] while it has one.
    waiting_since: Time,
    /// The positions of the flows that have rates, if the scheduler has listed them.
    rated: Option<Vec<usize>>,
}

impl Active {
    /// The coflow of `member`, before its first flow.
    fn new(member: Membership) -> Self {
        Self {
            name: member.coflow,
            flows: Vec::with_capacity(if member.width == OPEN {
                0
            } else {
                member.width
            }),
            to_come: member.width,
            sent: 0.0,
            deadline: member.deadline,
            admitted: None,
            waiting_since: Time::NEVER,
            rated: None,
        }
    }

    /// The sum of its flows' rates.
    pub fn rate(&self) -> f64 {
        self.flows.iter().map(|flow| flow.rate).sum()
    }

    /// The bytes of all the flows that it has had.
    fn size(&self) -> f64 {
        (self.sent + self.flows.iter().map(|flow| flow.left).sum::<f64>()).round()
    }

    /// The flows that it has gained since the last call.
    fn take_new(&mut self) -> &mut [Demand] {
        let old = self.flows.partition_point(|flow| flow.tag != 0);
        let new = &mut self.flows[old..];
        new.iter_mut().for_each(|flow| flow.tag = 1);
        new
    }

    /// Visits the flows that have rates, in order, each with its position.
    #[inline(always)]
    fn each_rated(&mut self, mut visit: impl FnMut(usize, &mut Demand)) {
        match &self.rated {
            Some(rated) => rated.iter().for_each(|&at| visit(at, &mut self.flows[at])),
            None => (self.flows.iter_mut().enumerate())
                .filter(|(_, flow)| flow.rate != 0.0)
                .for_each(|(at, flow)| visit(at, flow)),
        }
    }

    /// Keeps `waiting_since`, once a decision has been made.
    fn note_wait(&mut self, now: Time) {
        let waits = !self.flows.is_empty() && self.flows.iter().all(|flow| flow.rate == 0.0);
        self.waiting_since = match waits {
            true => self.waiting_since.min(now),
            false => Time::NEVER,
        };
    }
}

/// In whole nanoseconds, so that ties are broken by arrival and not by floating-point error.
fn rounded(seconds: f64) -> u64 {
    (seconds * 1e9).round() as u64
}
