//! The controller of a packet run: it learns of flows, gives them rates and paths, and starts later
//! stages.
//!
//! It is not a node, and its messages cross no link: they only take the plan's delay, each way. It
//! runs when a host polls it, and then processes each message at the time that it arrived.

mod routes;
mod transfers;

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;
use weir_jobs::JobId;
use weir_scenario::{Plan, Stages};
use weir_schedulers::coflow::{Coordinator, Policy};
use weir_topology::NodeId;
use weir_wire::{Bytes, Rate, Span, Time};

use self::routes::{PinOrder, Routes};
use self::transfers::Transfers;
use crate::paths::paths_of;

/// What a host reports about a flow that it sends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum FlowUpdate {
    Started,
    Acked(Bytes),
    /// The rest of it will never be sent. Its end follows.
    Cancelled,
    Ended,
}

/// What a host is told of a flow.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Order {
    /// From when the order arrives, send no faster than this.
    Limit(Rate),
    /// The flow waits no longer for its stage. `since` is when its coflow began to wait.
    Release { since: Time },
}

/// A flow under the scheduler.
#[derive(Default)]
struct Followed {
    acked: Bytes,
    limit: Rate,
}

pub(crate) struct Controller<'p> {
    plan: &'p Plan,
    stages: Stages<'p>,
    pub(crate) transfers: Transfers<'p>,
    coordinator: Option<Coordinator>,
    routes: Routes<'p>,
    followed: FxHashMap<u32, Followed>,
    inbox: BinaryHeap<Reverse<(Time, u32, FlowUpdate)>>,
    /// For each host, its orders with the times at which they take effect.
    outboxes: Vec<Vec<(Time, u32, Order)>>,
    /// In a plan with stages, the flows whose start is settled, earliest first; and which of all
    /// flows have ended.
    starts: BinaryHeap<Reverse<(Time, u32)>>,
    has_ended: Vec<bool>,
    next_decision: Time,
    /// The earliest time of the next decision, so that a burst of reports causes only one.
    rests_until: Time,
}

impl<'p> Controller<'p> {
    pub(crate) fn new(plan: &'p Plan) -> Self {
        let coordinator = |policy: Policy| {
            Coordinator::with_paths(policy.without_compression(), paths_of(plan), plan.seed)
        };
        let flows = if plan.has_stages() {
            &plan.flows[..]
        } else {
            &[]
        };
        let starts = flows.iter().zip(0..);
        let starts = starts.filter_map(|(flow, id)| Some(Reverse((flow.start?, id))));
        Self {
            plan,
            starts: starts.collect(),
            has_ended: vec![false; flows.len()],
            stages: Stages::new(plan),
            transfers: Transfers::new(plan),
            coordinator: plan.controller.scheduler.map(coordinator),
            routes: Routes::new(plan),
            followed: FxHashMap::default(),
            inbox: BinaryHeap::new(),
            outboxes: vec![Vec::new(); plan.topology.hosts().len()],
            next_decision: Time::NEVER,
            rests_until: Time::ZERO,
        }
    }

    pub(crate) fn tell(&mut self, sent: Time, flow: u32, update: FlowUpdate) {
        let arrival = sent + self.plan.controller.delay;
        self.inbox.push(Reverse((arrival, flow, update)));
        // Hosts stop polling a controller that has failed, and their reports would pile up.
        if self.has_failed(sent) {
            self.run_until(sent);
        }
    }

    fn has_failed(&self, now: Time) -> bool {
        let fails_at = self.plan.controller.fails_at;
        fails_at.is_some_and(|at| now >= Time::at(at))
    }

    /// The orders sent to `host` up to `now`. They are based on reports that are one delay old,
    /// which every host has made by now, and take effect one delay later. So a host that polls once
    /// per delay gets every order in time, and needs no wake-up from the driver.
    pub(crate) fn orders(&mut self, now: Time, host: NodeId) -> Vec<(Time, u32, Order)> {
        self.run_until(now);
        std::mem::take(&mut self.outboxes[host.index()])
    }

    /// As [`Controller::orders`], for a switch, which takes out those that it has carried out.
    pub(crate) fn pin_orders(&mut self, now: Time, switch: NodeId) -> &mut VecDeque<PinOrder> {
        self.run_until(now);
        self.routes.outbox(switch)
    }

    fn run_until(&mut self, now: Time) {
        loop {
            match self.inbox.peek() {
                Some(&Reverse((at, flow, update))) if at <= now.min(self.next_decision) => {
                    self.inbox.pop();
                    self.hear(at, flow, update);
                }
                _ if self.next_decision <= now => self.decide(self.next_decision),
                _ => return,
            }
        }
    }

    /// Notes that some `coflows` of a job will gain no more transfers.
    pub(crate) fn close_coflows(&mut self, job: JobId, coflows: RangeInclusive<u32>) {
        if let Some(coordinator) = &mut self.coordinator {
            for over in self.transfers.close(job, coflows) {
                coordinator.close(over);
            }
        }
    }

    /// A time before which no flow runs, and so no stage is released. It may be long past.
    pub(crate) fn idle_until(&mut self) -> Time {
        // Triggers start flows without the controller's knowledge.
        while let Some(&Reverse((start, flow))) = self.starts.peek()
            && self.plan.triggers.is_empty()
        {
            if !self.has_ended[flow as usize] {
                return start;
            }
            self.starts.pop();
        }
        Time::ZERO
    }

    fn hear(&mut self, now: Time, flow: u32, update: FlowUpdate) {
        let (delay, has_failed) = (self.plan.controller.delay, self.has_failed(now));
        if let (FlowUpdate::Ended, Some(coordinator)) = (update, &self.coordinator) {
            self.routes.end(now + delay, coordinator.paths(), flow);
        }
        match (update, &mut self.coordinator) {
            (FlowUpdate::Acked(acked), _) => {
                self.followed.entry(flow).and_modify(|f| f.acked = acked);
                return;
            }
            (FlowUpdate::Started | FlowUpdate::Cancelled, None) => {}
            // Only a decision takes ended flows from the coordinator, and there will be no more.
            (FlowUpdate::Started, Some(_)) if has_failed => {}
            (FlowUpdate::Cancelled, Some(coordinator)) => _ = coordinator.remove(flow),
            (FlowUpdate::Started, Some(coordinator)) => {
                let (mut demand, mut member) = (self.transfers.demand(flow))
                    .unwrap_or_else(|| self.stages.demand(flow, now - delay));
                // The order has yet to reach the sender, and the last byte must be acknowledged.
                let [src, dst] = demand.hosts();
                let jitter = self.plan.jitter(src) + self.plan.jitter(dst);
                let lost = delay + self.plan.base_rtt + jitter;
                member.deadline = member.deadline.map(|deadline| deadline - lost);
                let (channel, transport) = match self.transfers.get(flow) {
                    Some(one) => (one.channel, self.plan.transport_of_job(one.transfer.job)),
                    None => (flow as usize, self.plan.flows[flow as usize].transport),
                };
                (self.routes).start(coordinator.paths_mut(), &mut demand, channel, transport);
                coordinator.add(demand, member);
                self.followed.insert(flow, Followed::default());
            }
            (FlowUpdate::Ended, Some(coordinator)) if self.transfers.get(flow).is_some() => {
                self.followed.remove(&flow);
                if let Some(over) = self.transfers.end(flow) {
                    coordinator.close(over);
                }
            }
            (FlowUpdate::Ended, _) => {
                self.followed.remove(&flow);
                if let Some(has_ended) = self.has_ended.get_mut(flow as usize) {
                    *has_ended = true;
                }
                self.release_after(now, flow);
            }
        }
        self.next_decision = self.next_decision.min(now.max(self.rests_until));
    }

    fn release_after(&mut self, now: Time, ended: u32) {
        for (start, coflow) in self.stages.end(ended, now + self.plan.controller.delay) {
            let since = coflow.start;
            for &flow in &coflow.flows {
                let planned = &self.plan.flows[flow as usize];
                self.starts.push(Reverse((start, flow)));
                for host in [planned.src, planned.dst] {
                    self.outboxes[host.index()].push((start, flow, Order::Release { since }));
                }
            }
        }
    }

    fn decide(&mut self, now: Time) {
        let settings = &self.plan.controller;
        self.next_decision = Time::NEVER;
        let is_alive = !self.has_failed(now);
        let Some(coordinator) = self.coordinator.as_mut().filter(|_| is_alive) else {
            return;
        };
        coordinator.update(|demand| {
            let sent = self
                .plan
                .mtu()
                .wire_bytes(self.followed.get(&demand.flow)?.acked);
            // Its end is a moment away.
            Some((demand.size - sent.0 as f64).max(1.0))
        });
        let rest = settings.delay.min(self.plan.base_rtt) / 2;
        self.rests_until = now + rest.max(Span::from_nanos(1));
        self.routes.follow_changes(now, coordinator);
        let next = coordinator.schedule(now).min(self.routes.next_change());
        self.next_decision = next.max(self.rests_until);
        for demand in coordinator.coflows().flatten() {
            (self.routes).steer(now + settings.delay, coordinator.paths(), demand);
            let limit = Rate::from_bps((demand.rate * 8.0).round() as u64);
            if let Some(followed) = self.followed.get_mut(&demand.flow)
                && std::mem::replace(&mut followed.limit, limit) != limit
            {
                let [sender, _] = demand.hosts();
                let order = (now + settings.delay, demand.flow, Order::Limit(limit));
                self.outboxes[sender.index()].push(order);
            }
        }
    }

    pub(crate) fn admissions(&self) -> Vec<(usize, bool)> {
        let admissions = self.coordinator.iter().flat_map(Coordinator::admissions);
        admissions.collect()
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use weir_jobs::Transfer;
    use weir_scenario::Scenario;

    use super::*;

    #[test]
    fn a_failed_controller_forgets_the_flows_that_end() {
        let text = r#"
            topology = { kind = "star", hosts = 2, rate = "1Gbps", delay = "10us" }
            controller = { scheduler = "varys", delay = "100us", fails_at = "1ms" }
            traffic = [{ kind = "all-reduce", bytes = "1MB" }]
        "#;
        let scenario = Scenario::parse(text, "test", Path::new("."), &[]).unwrap();
        let plan = scenario.plan().unwrap();
        let mut controller = Controller::new(&plan);
        let transfer = Transfer::new(JobId(0), NodeId(0), NodeId(1), Bytes(1000));
        let mut flows = Vec::new();
        for start in (2..100).map(|millis| Time::at(Span::from_millis(millis))) {
            let flow = controller.transfers.announce(transfer, 0);
            controller.tell(start, flow, FlowUpdate::Started);
            controller.tell(start + Span::from_micros(500), flow, FlowUpdate::Ended);
            flows.push(flow);
        }
        // Only the last one's end is still on its way.
        assert_eq!(controller.inbox.len(), 1);
        flows.retain(|&flow| controller.transfers.get(flow).is_some());
        assert_eq!(flows.len(), 1);
        assert_eq!(controller.coordinator.unwrap().coflows().count(), 0);
    }
}
