//! A run without packets, for traces too large for them.
//!
//! Each flow moves at exactly the rate that the plan's coflow scheduler gives it, through one switch
//! that never blocks. Nothing takes time but the bytes, which count as plain TCP frames.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::ControlFlow;
use std::time::Instant;

use weir_rig::INTERRUPTED;
use weir_scenario::records::{FLUID, FlowRecord, Records, Status};
use weir_scenario::{Plan, Stages, Triggers};
use weir_schedulers::coflow::{Coordinator, Demand, Policy};
use weir_wire::{Bytes, Mtu, Span, Time};

use crate::{LONGEST_RUN, Progress, REPORT_INTERVAL, TOO_LONG};

/// Up to this many running flows, the end of each brings a new decision.
const EXACT_UP_TO: usize = 1_000;
/// With more flows than that, decisions are batched: an ended flow's rate may go unused for this
/// share of its own duration. Otherwise a shuffle of 20,000 flows would cause 20,000 decisions over
/// all flows.
const OVERRUN: f64 = 0.02;

/// Something in a plan that needs packets.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("fluid mode has no packets, so it cannot run {0}; use --target sim")]
pub struct NeedsPackets(&'static str);

/// Runs a plan under its scheduler, or without one under per-flow fairness. Transports and switches
/// play no part. `observer` is as in [`run`](crate::run).
pub fn run(
    plan: &Plan,
    mut observer: impl FnMut(Progress) -> ControlFlow<()>,
) -> Result<Records, NeedsPackets> {
    check(plan)?;
    let started = Instant::now();
    let mut fluid = Fluid::new(plan);
    let last = Time::at(plan.duration.unwrap_or(LONGEST_RUN));
    let (mut next_report, mut problem) = (REPORT_INTERVAL, None);
    while plan.duration.is_some() || fluid.flows_ended < plan.flows.len() {
        if fluid.now == last {
            problem = plan.duration.is_none().then_some(TOO_LONG);
            break;
        }
        fluid.step(last);
        if started.elapsed() >= next_report {
            next_report = started.elapsed() + REPORT_INTERVAL;
            let (now, flows_ended) = (fluid.now, fluid.flows_ended);
            if observer(Progress { now, flows_ended }).is_break() {
                problem = Some(INTERRUPTED);
                break;
            }
        }
    }
    let mut records = fluid.into_records();
    let conditions = &mut records.conditions;
    (conditions.target, conditions.wall_time) = (FLUID, started.elapsed());
    conditions.problems.extend(problem.map(String::from));
    Ok(records)
}

/// Refuses a plan that [`run`] would refuse.
pub fn check(plan: &Plan) -> Result<(), NeedsPackets> {
    let features = [
        (!plan.incasts.is_empty(), "an incast's requests"),
        (!plan.events.is_empty(), "a link's failure"),
        (!plan.captures.is_empty(), "a capture"),
        (plan.controller.placement.is_some(), "Hedera"),
        (plan.controller.fails_at.is_some(), "the hosts' fallback"),
    ];
    match features.into_iter().find(|(used, _)| *used) {
        Some((_, feature)) => Err(NeedsPackets(feature)),
        None => Ok(()),
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Action {
    Start(u32),
    Stop(u32),
    /// The measured time begins; and it ends.
    Open,
    Close,
}

struct Fluid<'p> {
    plan: &'p Plan,
    now: Time,
    actions: BinaryHeap<Reverse<(Time, Action)>>,
    stages: Stages<'p>,
    triggers: Triggers<'p>,
    coordinator: Coordinator,
    flows: Vec<FlowRecord>,
    /// Whether the measured time is under way. If so, each flow's `acked_after_warmup` holds what
    /// was acknowledged before it.
    is_measuring: bool,
    flows_ended: usize,
}

/// Rounds down, but for a thousandth that allows for the rounding of floats.
fn whole_nanos(seconds: f64) -> u64 {
    (seconds * 1e9 + 1e-3) as u64
}

fn acked(flow: &Demand, mtu: Mtu) -> Bytes {
    mtu.payload_of(Bytes((flow.size - flow.left) as u64))
}

impl<'p> Fluid<'p> {
    fn new(plan: &'p Plan) -> Self {
        let measured = plan.measured_time();
        let edges = [
            (measured.start, Action::Open),
            (measured.end, Action::Close),
        ];
        let mut actions = Vec::from(edges.map(Reverse));
        for (flow, id) in plan.flows.iter().zip(0..) {
            actions.extend(flow.start.map(|at| Reverse((at, Action::Start(id)))));
            actions.extend(flow.stop.map(|at| Reverse((at, Action::Stop(id)))));
        }
        let policy = plan.controller.scheduler.unwrap_or(Policy::Fair);
        Self {
            plan,
            now: Time::ZERO,
            actions: actions.into(),
            stages: Stages::new(plan),
            triggers: Triggers::new(plan, Span::ZERO),
            coordinator: Coordinator::new(policy, plan.topology.host_rates()),
            flows: vec![FlowRecord::default(); plan.flows.len()],
            is_measuring: false,
            flows_ended: 0,
        }
    }

    /// Decides, moves on to the next thing that happens, and does what is due then.
    fn step(&mut self, last: Time) {
        let next_action = self.actions.peek().map_or(Time::NEVER, |action| action.0.0);
        let until = self
            .coordinator
            .schedule(self.now)
            .min(next_action)
            .min(last);
        self.flow_for(self.until_departures(until - self.now));
        while let Some(&Reverse((_, action))) = self.actions.peek().filter(|d| d.0.0 <= self.now) {
            self.actions.pop();
            self.perform(action);
        }
    }

    /// How long until the ends of flows call for a decision, if sooner than `longest`.
    fn until_departures(&self, longest: Span) -> Span {
        let coflows = || self.coordinator.coflows();
        let running: usize = coflows().map(<[Demand]>::len).sum();
        let overrun = if running > EXACT_UP_TO { OVERRUN } else { 0.0 };
        let mut soonest = f64::INFINITY;
        for flows in coflows().filter(|flows| !flows.is_empty()) {
            let mut coflow_end = 0f64;
            for flow in flows {
                if flow.rate == 0.0 {
                    coflow_end = f64::INFINITY;
                    continue;
                }
                coflow_end = coflow_end.max(flow.left / flow.rate);
                soonest = soonest.min((flow.left + overrun * flow.size) / flow.rate);
            }
            soonest = soonest.min(coflow_end);
        }
        Span::from_nanos(whole_nanos(soonest)).min(longest)
    }

    fn flow_for(&mut self, span: Span) {
        let (seconds, nanos, mut ended) = (span.as_secs_f64(), span.as_nanos(), Vec::new());
        self.coordinator.update(|flow| {
            if flow.rate == 0.0 {
                return Some(flow.left);
            }
            let end = whole_nanos(flow.left / flow.rate);
            if end <= nanos {
                ended.push((end, flow.flow));
            }
            (end > nanos).then_some(flow.left - flow.rate * seconds)
        });
        ended.sort_unstable();
        for (end, flow) in ended {
            let at = self.now + Span::from_nanos(end);
            let record = &mut self.flows[flow as usize];
            record.status = Status::Completed(at);
            record.acked = self.plan.flows[flow as usize].bytes.unwrap_or_default();
            self.flows_ended += 1;
            for (start, coflow) in self.stages.end(flow, at) {
                let starts = coflow
                    .flows
                    .iter()
                    .map(|&flow| (start, Action::Start(flow)));
                self.actions.extend(starts.map(Reverse));
            }
            for (start, flow) in self.triggers.ended(flow, at) {
                self.actions.push(Reverse((start, Action::Start(flow))));
            }
        }
        self.now += span;
    }

    fn perform(&mut self, action: Action) {
        match action {
            Action::Start(flow) => {
                self.flows[flow as usize].start = Some(self.now);
                let (demand, member) = self.stages.demand(flow, self.now);
                self.coordinator.add(demand, member);
            }
            Action::Stop(flow) if self.flows[flow as usize].status != Status::Unfinished => {}
            Action::Stop(stopped) => {
                self.note_progress();
                let left = |flow: &Demand| (flow.flow != stopped).then_some(flow.left);
                self.coordinator.update(left);
                self.flows_ended += 1;
            }
            Action::Open | Action::Close => {
                self.note_progress();
                self.is_measuring = action == Action::Open;
                for flow in &mut self.flows {
                    flow.acked_after_warmup = flow.acked - flow.acked_after_warmup;
                }
            }
        }
    }

    fn note_progress(&mut self) {
        for flow in self.coordinator.coflows().flatten() {
            self.flows[flow.flow as usize].acked = acked(flow, self.plan.mtu());
        }
    }

    fn into_records(mut self) -> Records {
        self.note_progress();
        if self.is_measuring {
            self.perform(Action::Close);
        }
        Records {
            end: self.now,
            admissions: self.coordinator.admissions().collect(),
            flows: self.flows,
            ..Records::default()
        }
    }
}
