//! Max-min fairness among flows on their paths, at a cost that follows what each change disturbs.

use weir_schedulers::coflow::{Demand, Membership, Paths, whole_nanos};
use weir_wire::{Span, Time};

use super::ends::Ends;
use super::filling::{EXACT, Filling};
use super::model::Model;

/// With more running flows than this, a link counts as full within [`TOLERANCE`] of its capacity.
/// Rates are exact again once half as many run.
const EXACT_UP_TO: usize = 256;
const TOLERANCE: f64 = 0.02;

#[derive(Clone, Copy, Default)]
struct Flow {
    id: u32,
    size: f64,
    /// What it had left when it got its rate.
    left: f64,
    rate: f64,
    since: Time,
}

impl Flow {
    fn left(&self, now: Time) -> f64 {
        (self.left - self.rate * (now - self.since).as_secs_f64()).max(0.0)
    }
}

/// Each running flow has a *slot*, which is its number in the tables.
pub(super) struct Routed {
    paths: Paths,
    pub(super) filling: Filling,
    ends: Ends,
    flows: Vec<Flow>,
    free_slots: Vec<u32>,
    /// By the id of a flow.
    slots: Vec<Option<u32>>,
}

impl Routed {
    pub(super) fn new(paths: Paths) -> Self {
        Self {
            filling: Filling::new(paths.capacities()),
            paths,
            ends: Ends::new(),
            flows: Vec::new(),
            free_slots: Vec::new(),
            slots: Vec::new(),
        }
    }

    fn slot_of(&self, flow: u32) -> Option<u32> {
        *self.slots.get(flow as usize)?
    }

    fn remove(&mut self, slot: u32) {
        self.slots[self.flows[slot as usize].id as usize] = None;
        self.filling.remove(slot);
        self.ends.set(slot, Time::NEVER);
        self.free_slots.push(slot);
    }

    fn set_rates(&mut self, now: Time) {
        match self.flows.len() - self.free_slots.len() {
            running if running > EXACT_UP_TO => self.filling.set_tolerance(TOLERANCE),
            running if running <= EXACT_UP_TO / 2 => self.filling.set_tolerance(EXACT),
            _ => {}
        }
        self.filling.settle(|slot, rate| {
            let flow = &mut self.flows[slot as usize];
            (flow.left, flow.rate, flow.since) = (flow.left(now), rate, now);
            let to_go = Span::from_nanos(whole_nanos(flow.left / rate));
            self.ends.set(slot, now + to_go);
        });
    }
}

impl Model for Routed {
    fn start(&mut self, now: Time, demand: Demand, _: Membership) {
        let slot = self.free_slots.pop().unwrap_or_else(|| {
            self.flows.push(Flow::default());
            self.flows.len() as u32 - 1
        });
        self.flows[slot as usize] = Flow {
            id: demand.flow,
            size: demand.size,
            left: demand.size,
            rate: 0.0,
            since: now,
        };
        let id = demand.flow as usize;
        self.slots.resize(self.slots.len().max(id + 1), None);
        self.slots[id] = Some(slot);
        let of_hosts = demand.links.into_iter().map(|link| (link, 1.0));
        let between = self.paths.hops(demand.path).iter();
        let between = between.map(|hop| (hop.link, hop.share));
        self.filling.add(slot, of_hosts.chain(between));
    }

    fn stop(&mut self, now: Time, demand: &Demand) -> Option<f64> {
        let sent = self.sent(now, demand.flow);
        self.remove(self.slot_of(demand.flow)?);
        sent
    }

    fn advance(&mut self, now: Time, until: Time, ended: &mut Vec<(Time, u32)>) -> Time {
        self.set_rates(now);
        let until = until.min(self.ends.first().0);
        while self.ends.first().0 == until {
            let slot = self.ends.first().1;
            ended.push((until, self.flows[slot as usize].id));
            self.remove(slot);
        }
        until
    }

    fn progress(&self, now: Time) -> Vec<(u32, f64)> {
        let ids = 0..self.slots.len() as u32;
        Vec::from_iter(ids.filter_map(|flow| Some((flow, self.sent(now, flow)?))))
    }

    fn sent(&self, now: Time, flow: u32) -> Option<f64> {
        let flow = &self.flows[self.slot_of(flow)? as usize];
        Some(flow.size - flow.left(now))
    }

    fn tolerance(&self) -> f64 {
        self.filling.tolerance()
    }

    fn paths(&mut self) -> Option<&mut Paths> {
        Some(&mut self.paths)
    }
}
