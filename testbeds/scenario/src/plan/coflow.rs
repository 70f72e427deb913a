//! The coflows of a plan, and which of them wait for which.

use std::sync::Arc;

use weir_schedulers::coflow::{Demand, Membership};
use weir_wire::{Bytes, Span, Time};

use crate::Plan;

/// More than the fastest link carries in the longest run, and still exact as a float.
const ENDLESS: Bytes = Bytes(1 << 52);

/// A group of flows that completes only when all of them have, such as a shuffle.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Coflow {
    /// Its number in the results, which is the `coflow` of its flows.
    pub id: u32,
    /// The `name` of its traffic entry.
    pub stage: Option<Arc<str>>,
    /// The ids of its flows, ascending. There are none if all its data stays within hosts.
    pub flows: Vec<u32>,
    /// When it starts, or if it waits for others, the earliest that any of those could have.
    pub start: Time,
    /// The positions in [`Plan::coflows`] of those that it waits for. Each of them has flows.
    pub after: Vec<usize>,
    /// The pause between the end of the last of those and its start.
    pub gap: Span,
    /// The deadline, from its start.
    pub deadline: Option<Span>,
    /// The time that its bytes need on its busiest host link, as plain TCP frames.
    pub bottleneck: Span,
}

/// Follows the coflows of a plan through a run.
#[derive(Debug)]
pub struct Stages<'p> {
    plan: &'p Plan,
    /// For each flow, the position of its coflow.
    coflow_of: Vec<Option<u32>>,
    /// For each coflow, its flows that have yet to end.
    open: Vec<usize>,
    /// For each coflow, how many it still waits for.
    awaited: Vec<usize>,
    followers: Vec<Vec<usize>>,
}

impl<'p> Stages<'p> {
    /// Before any flow has ended.
    pub fn new(plan: &'p Plan) -> Self {
        let mut coflow_of = vec![None; plan.flows.len()];
        let mut followers = vec![Vec::new(); plan.coflows.len()];
        for (position, coflow) in plan.coflows.iter().enumerate() {
            for &flow in &coflow.flows {
                coflow_of[flow as usize] = Some(position as u32);
            }
            for &earlier in &coflow.after {
                followers[earlier].push(position);
            }
        }
        Self {
            plan,
            coflow_of,
            open: plan.coflows.iter().map(|c| c.flows.len()).collect(),
            awaited: plan.coflows.iter().map(|c| c.after.len()).collect(),
            followers,
        }
    }

    /// A flow that starts at `now`, as a scheduler sees it. One without a coflow is a coflow of its
    /// own, named by a number past the plan's coflows.
    pub fn demand(&self, flow: u32, now: Time) -> (Demand, Membership) {
        let planned = &self.plan.flows[flow as usize];
        let (coflow, width, deadline) = match self.coflow_of[flow as usize] {
            Some(position) => {
                let coflow = &self.plan.coflows[position as usize];
                (position as usize, coflow.flows.len(), coflow.deadline)
            }
            None => (self.plan.coflows.len() + flow as usize, 1, planned.deadline),
        };
        let size = planned
            .bytes
            .map_or(ENDLESS, |bytes| self.plan.mtu().wire_bytes(bytes));
        let member = Membership {
            coflow,
            width,
            deadline: deadline.map(|deadline| now + deadline),
        };
        let demand = Demand::new(flow, planned.src, planned.dst, size);
        (demand, member)
    }

    /// Notes that a flow has ended, well or not. Gives the coflows that wait no longer, and when
    /// each starts.
    pub fn end(&mut self, flow: u32, now: Time) -> Vec<(Time, &'p Coflow)> {
        let Some(position) = self.coflow_of[flow as usize].map(|at| at as usize) else {
            return Vec::new();
        };
        self.open[position] -= 1;
        let mut released = Vec::new();
        if self.open[position] == 0 {
            for &follower in &self.followers[position] {
                self.awaited[follower] -= 1;
                if self.awaited[follower] == 0 {
                    let coflow = &self.plan.coflows[follower];
                    released.push((coflow.start.max(now + coflow.gap), coflow));
                }
            }
        }
        released
    }
}
