//! Traffic made of coflows, and the coflows that a file of flows names.

pub(super) mod patterns;
pub(super) mod stage;
pub(super) mod trace;

use std::collections::{BTreeMap, HashMap, HashSet};

use weir_topology::NodeId;
use weir_wire::{Bytes, Span, Time};

use super::{Sink, flow};
use crate::{Coflow, Invalid, Plan};

impl Sink<'_> {
    /// Adds a coflow of `flows`, each a sender, a receiver and a size. Its `id` is settled when the
    /// entry is done.
    fn push_coflow(
        &mut self,
        id: u32,
        start: Time,
        flows: impl Iterator<Item = (NodeId, NodeId, Bytes)>,
    ) -> Result<&mut Coflow, Invalid> {
        let first = self.plan.flows.len() as u32;
        for (src, dst, bytes) in flows {
            self.append(flow(src, dst, Some(bytes), Some(start)))?;
        }
        let flows = (first..self.plan.flows.len() as u32).collect();
        let coflow = self.coflow(id, start, flows);
        self.plan.coflows.push(coflow);
        Ok(self.plan.coflows.last_mut().expect("one was just added"))
    }

    /// Gives the latest coflow, and so each of its flows, the entry's deadline.
    fn draw_coflow_deadline(&mut self) {
        let Some(coflow) = self.plan.coflows.last_mut() else {
            return;
        };
        let by_factor = self.entry.stage.deadline_factor.map(|(min, max)| {
            let factor = min + (max - min) * self.deadlines.fraction();
            Span::from_nanos((coflow.bottleneck.as_secs_f64() * factor * 1e9) as u64 + 1)
        });
        let drawn = || Some(self.entry.deadline?.draw(&mut self.deadlines));
        coflow.deadline = by_factor.or_else(drawn);
        for &flow in &coflow.flows {
            self.plan.flows[flow as usize].deadline = coflow.deadline;
        }
    }

    /// Makes coflows of the flows from `first` on that name one. A coflow starts with its first
    /// flow, and is due when its last is, if all have deadlines.
    pub(super) fn gather_coflows(&mut self, first: usize) {
        let mut members: BTreeMap<u32, Vec<u32>> = BTreeMap::new();
        for (flow, id) in self.plan.flows[first..].iter().zip(first as u32..) {
            if let Some(coflow) = flow.coflow {
                members.entry(coflow).or_default().push(id);
            }
        }
        for (id, flows) in members {
            let planned = flows.iter().map(|&flow| &self.plan.flows[flow as usize]);
            let start = planned.clone().filter_map(|flow| flow.start).min();
            let start = start.unwrap_or(Time::ZERO);
            let mut dues = planned.map(|flow| Some(flow.start? + flow.deadline?));
            let due = dues.try_fold(start, |latest, due| Some(latest.max(due?)));
            let coflow = Coflow {
                deadline: due.map(|due| due - start),
                ..self.coflow(id, start, flows)
            };
            self.plan.coflows.push(coflow);
        }
    }

    fn coflow(&self, id: u32, start: Time, flows: Vec<u32>) -> Coflow {
        Coflow {
            id,
            stage: self.entry.stage.name.clone(),
            bottleneck: bottleneck(self.plan, &flows),
            flows,
            start,
            after: Vec::new(),
            gap: Span::ZERO,
            deadline: None,
        }
    }
}

fn bottleneck(plan: &Plan, flows: &[u32]) -> Span {
    let mut loads: HashMap<(NodeId, bool), Bytes> = HashMap::new();
    for flow in flows.iter().map(|&flow| &plan.flows[flow as usize]) {
        for link in [(flow.src, true), (flow.dst, false)] {
            *loads.entry(link).or_default() +=
                plan.mtu().wire_bytes(flow.bytes.unwrap_or_default());
        }
    }
    let time = |((host, _), load)| plan.topology.uplink(host).rate.time_for(load);
    loads.into_iter().map(time).max().unwrap_or_default()
}

/// The ids that earlier entries have taken.
#[derive(Default)]
pub(super) struct Numbering {
    taken: HashSet<u32>,
    next: u64,
}

impl Numbering {
    /// Settles the ids of an entry's coflows, which lie from `first` on. They keep their own
    /// numbers unless one is taken; then all move past the highest so far.
    pub(super) fn settle(&mut self, plan: &mut Plan, first: usize) -> Result<(), Invalid> {
        let coflows = &mut plan.coflows[first..];
        let clashes = coflows.iter().any(|c| self.taken.contains(&c.id));
        let shift = if clashes { self.next } else { 0 };
        for coflow in coflows {
            coflow.id = u32::try_from(u64::from(coflow.id) + shift).map_err(|_| {
                let cause = "these coflows cannot be numbered after those of the entries before";
                Invalid::new(cause, "count each file's coflows from 0")
            })?;
            self.taken.insert(coflow.id);
            self.next = self.next.max(u64::from(coflow.id) + 1);
            for &flow in &coflow.flows {
                plan.flows[flow as usize].coflow = Some(coflow.id);
            }
        }
        Ok(())
    }
}
