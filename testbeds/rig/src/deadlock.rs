//! Finding a deadlock: pauses that wait only for each other.
//!
//! Switches report their stalls at the same moments of the scenario, so the reports of one moment
//! fit together whichever threads make them.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use weir_scenario::Plan;
use weir_scenario::records::Deadlock;
use weir_switch::Stall;
use weir_topology::{Endpoint, NodeId, Topology};
use weir_wire::header::PauseFrame;
use weir_wire::{Class, Rate, Span, Time};

use crate::Progress;
use crate::agent::lock;

/// Switches report this many times within the longest pause.
const LOOKS_IN_A_PAUSE: u64 = 16;

/// A port's queue for one class.
type Queue = (Endpoint, Class);

/// The queues that were paused at one moment, each with those that its pause waited for.
#[derive(Default)]
struct Waits {
    queues: BTreeMap<Queue, Vec<Queue>>,
}

impl Waits {
    /// A cycle of queues that nothing outside can set moving.
    fn cycle(&self) -> Option<Vec<Queue>> {
        let mut stuck = BTreeMap::from_iter(&self.queues);
        loop {
            let can_move = |next: &[Queue]| next.iter().any(|queue| !stuck.contains_key(queue));
            let free = stuck.iter().filter(|(_, next)| can_move(next));
            let free = Vec::from_iter(free.map(|(&queue, _)| queue));
            if free.is_empty() {
                break;
            }
            stuck.retain(|queue, _| free.binary_search(queue).is_err());
        }
        let mut path = vec![**stuck.keys().next()?];
        loop {
            let next = *stuck[path.last()?].iter().min()?;
            if let Some(start) = path.iter().position(|&queue| queue == next) {
                let mut cycle = path.split_off(start);
                let first = (0..cycle.len()).min_by_key(|&place| cycle[place])?;
                cycle.rotate_left(first);
                return Some(cycle);
            }
            path.push(next);
        }
    }
}

/// One switch's part in the search.
#[derive(Clone)]
pub(crate) struct DeadlockWatch<'p> {
    topology: &'p Topology,
    /// Those of the recent moments.
    waits: Arc<Mutex<BTreeMap<Time, Waits>>>,
    /// How long a moment is kept. A switch with a stall reports it before renewing its pause, and
    /// is less than a link's delay and a frame behind any other.
    kept_for: Span,
    progress: Arc<Progress>,
    period: Span,
    /// When to report next.
    pub(crate) due: Time,
    /// Whether the latest report had a stall. The switch must then wake for the next.
    pub(crate) is_stalled: bool,
}

impl<'p> DeadlockWatch<'p> {
    /// `None` if nothing in the plan could deadlock.
    pub(crate) fn of(plan: &'p Plan, progress: &Arc<Progress>) -> Option<Self> {
        let topology = &plan.topology;
        let has_programs = plan.features.iter().any(|one| !one.programs.is_empty());
        let links = || topology.switches().flat_map(|node| topology.ports(node));
        let core = links().filter(|link| !topology.is_host(link.peer.node));
        let slowest: Rate = core.map(|link| link.rate).min().filter(|_| has_programs)?;
        let longest_pause = PauseFrame::time_of(u16::MAX, slowest);
        // A link that fails breaks any cycle through it, once its last pause has run out.
        let settled = plan.events.last().map(|event| event.at + longest_pause);
        let mut watch = Self {
            topology,
            waits: Arc::default(),
            kept_for: longest_pause * 2 + links().map(|link| link.delay).min()?,
            progress: progress.clone(),
            period: longest_pause / LOOKS_IN_A_PAUSE,
            due: Time::ZERO,
            is_stalled: false,
        };
        watch.skip_past(settled.unwrap_or(Time::ZERO));
        Some(watch)
    }

    pub(crate) fn skip_past(&mut self, time: Time) {
        let periods = time.elapsed().as_picos() / self.period.as_picos();
        self.due = Time::at(self.period * (periods + 1));
    }

    /// Adds the `stalls` that the switch `node` has `now`.
    pub(crate) fn report(&mut self, now: Time, node: NodeId, stalls: Vec<Stall>) {
        self.is_stalled = !stalls.is_empty();
        if stalls.is_empty() {
            return;
        }
        let mut moments = lock(&self.waits);
        moments.retain(|&at, _| at + self.kept_for >= now);
        let waits = moments.entry(now).or_default();
        let own = |port| Endpoint { node, port };
        for stall in stalls
            .into_iter()
            .filter(|stall| !stall.waits_for.is_empty())
        {
            let paused = self.topology.link(own(stall.port)).peer;
            let next = stall.waits_for.iter();
            let next = Vec::from_iter(next.map(|&(port, class)| (own(port), class)));
            for class in stall.classes.start().number()..=stall.classes.end().number() {
                (waits.queues).insert((paused, Class::new(class)), next.clone());
            }
        }
        if let Some(cycle) = waits.cycle() {
            let ports = cycle.iter().map(|queue| queue.0).collect();
            (self.progress).deadlocked(Deadlock::new(now, cycle[0].1.number(), ports));
        }
    }
}
