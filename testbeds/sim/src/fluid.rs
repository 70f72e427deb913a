//! A run without packets, for traces too large for them.
//!
//! Each flow moves at exactly the rate that the plan's coflow scheduler gives it, through one switch
//! that never blocks. Nothing takes time but the bytes, which count as plain TCP frames.

mod fair;
mod levels;
mod scheduled;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::ControlFlow;
use std::time::Instant;

use weir_rig::INTERRUPTED;
use weir_scenario::records::{FLUID, FlowRecord, Records, Status};
use weir_scenario::{Plan, Stages, Triggers};
use weir_schedulers::coflow::{Demand, Membership, Policy};
use weir_wire::{Bytes, Span, Time};

use self::fair::FairShares;
use self::scheduled::Scheduled;
use crate::{LONGEST_RUN, Progress, REPORT_INTERVAL, TOO_LONG};

/// Something in a plan that needs packets.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("fluid mode has no packets, so it cannot run {0}; use --target sim")]
pub struct NeedsPackets(&'static str);

/// Runs a plan under its scheduler, or without one under per-flow fairness. Transports and switches
/// play no part. `observer` is as in [`run`](crate::run).
pub fn run(
    plan: &Plan,
    observer: impl FnMut(Progress) -> ControlFlow<()>,
) -> Result<Records, NeedsPackets> {
    check(plan)?;
    Ok(run_with(plan, &mut *network_for(plan), observer))
}

fn network_for(plan: &Plan) -> Box<dyn Network> {
    let policy = plan.controller.scheduler.unwrap_or(Policy::Fair);
    match policy.name() == Policy::Fair.name() && plan.coflows.is_empty() {
        true => Box::new(FairShares::new(plan.topology.host_rates())),
        false => Box::new(Scheduled::new(policy, plan.topology.host_rates())),
    }
}

fn run_with(
    plan: &Plan,
    network: &mut dyn Network,
    mut observer: impl FnMut(Progress) -> ControlFlow<()>,
) -> Records {
    let started = Instant::now();
    let mut fluid = Fluid::new(plan, network);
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
    records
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

/// The running flows and their rates. Sizes are bytes on the wire.
trait Network {
    fn start(&mut self, now: Time, demand: Demand, member: Membership);

    /// Takes a flow out, if it is running, and says how much it has sent.
    fn stop(&mut self, now: Time, demand: &Demand) -> Option<f64>;

    /// Moves on to the next decision, or to `until` if that is sooner, and gives the time reached.
    /// The flows that end on the way go into `ended`, each with its end.
    fn advance(&mut self, now: Time, until: Time, ended: &mut Vec<(Time, u32)>) -> Time;

    /// Each running flow, and how much it has sent.
    fn progress(&self, now: Time) -> Vec<(u32, f64)>;

    /// Each coflow whose deadline has been promised or refused, and which of the two.
    fn admissions(&self) -> Vec<(usize, bool)> {
        Vec::new()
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
    network: &'p mut dyn Network,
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

impl<'p> Fluid<'p> {
    fn new(plan: &'p Plan, network: &'p mut dyn Network) -> Self {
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
        Self {
            plan,
            now: Time::ZERO,
            actions: actions.into(),
            stages: Stages::new(plan),
            triggers: Triggers::new(plan, Span::ZERO),
            network,
            flows: vec![FlowRecord::default(); plan.flows.len()],
            is_measuring: false,
            flows_ended: 0,
        }
    }

    /// Decides, moves on to the next thing that happens, and does what is due then.
    fn step(&mut self, last: Time) {
        let next_action = self.actions.peek().map_or(Time::NEVER, |action| action.0.0);
        let mut ended = Vec::new();
        self.now = (self.network).advance(self.now, next_action.min(last), &mut ended);
        self.complete(ended);
        while let Some(&Reverse((_, action))) = self.actions.peek().filter(|d| d.0.0 <= self.now) {
            self.actions.pop();
            self.perform(action);
        }
    }

    fn complete(&mut self, mut ended: Vec<(Time, u32)>) {
        ended.sort_unstable();
        for (at, flow) in ended {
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
    }

    fn perform(&mut self, action: Action) {
        match action {
            Action::Start(flow) => {
                self.flows[flow as usize].start = Some(self.now);
                let (demand, member) = self.stages.demand(flow, self.now);
                self.network.start(self.now, demand, member);
            }
            Action::Stop(flow) if self.flows[flow as usize].status != Status::Unfinished => {}
            Action::Stop(flow) => {
                let (demand, _) = self.stages.demand(flow, self.now);
                if let Some(sent) = self.network.stop(self.now, &demand) {
                    self.note_sent(flow, sent);
                }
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
        for (flow, sent) in self.network.progress(self.now) {
            self.note_sent(flow, sent);
        }
    }

    fn note_sent(&mut self, flow: u32, sent: f64) {
        self.flows[flow as usize].acked = self.plan.mtu().payload_of(Bytes(sent as u64));
    }

    fn into_records(mut self) -> Records {
        self.note_progress();
        if self.is_measuring {
            self.perform(Action::Close);
        }
        Records {
            end: self.now,
            admissions: self.network.admissions(),
            flows: self.flows,
            ..Records::default()
        }
    }
}
