//! The outcome of each flow, with its baseline completion times.

use std::ops::Range;

use weir_scenario::records::{FlowRecord, Records, Status};
use weir_scenario::{Plan, PlannedFlow};
use weir_wire::{Bytes, Rate, Span, Time};

use weir_baselines::fluid::{self, Job};
use weir_baselines::{ideal, sharing};

/// One flow, from plan to result.
pub(crate) struct Outcome<'a> {
    pub(crate) planned: &'a PlannedFlow,
    pub(crate) record: &'a FlowRecord,
    /// Present if the flow completed.
    pub(crate) times: Option<Times>,
    /// Over the part of its life that lay in the measured time, if any did.
    pub(crate) goodput: Option<Rate>,
    /// Whether the statistics include it: by its start time, or for a long flow by overlapping the
    /// measured time.
    pub(crate) is_measured: bool,
}

/// A flow's completion time, and its baselines.
#[derive(Clone, Copy)]
pub(crate) struct Times {
    pub(crate) actual: Span,
    /// Alone in the network.
    pub(crate) ideal: Span,
    /// `ideal`, plus the time that it waits in the fluid schedule.
    pub(crate) fluid: Span,
    /// `ideal`, plus a handshake and the time that it loses under processor sharing.
    pub(crate) shared: Span,
}

impl Times {
    pub(crate) fn slowdown(&self, time: Span) -> f64 {
        time.as_picos() as f64 / self.ideal.as_picos() as f64
    }
}

impl<'a> Outcome<'a> {
    /// Every flow of a run, in the order of their ids.
    pub(crate) fn all(plan: &'a Plan, records: &'a Records) -> Vec<Self> {
        let flows = plan.flows.iter().zip(&records.flows);
        let measured = measured_time(plan, records);
        let outcome = |(planned, record): (&'a PlannedFlow, &'a FlowRecord)| {
            let goodput = goodput(planned, record, &measured);
            let is_long = planned.bytes.is_none();
            Self {
                planned,
                record,
                times: None,
                goodput,
                is_measured: plan.measure.counts(planned.start.or(record.start))
                    || is_long && goodput.is_some(),
            }
        };
        let mut outcomes: Vec<Self> = flows.map(outcome).collect();
        let jobs = outcomes.iter().enumerate();
        let jobs = jobs.filter_map(|(id, flow)| Some((id, flow.job(plan)?)));
        let (ids, jobs): (Vec<usize>, Vec<Job>) = jobs.unzip();
        let ends = fluid::finish_times(&jobs).into_iter();
        let ends = ends.zip(sharing::finish_times(&jobs));
        for ((id, job), (fluid_end, shared_end)) in ids.into_iter().zip(jobs).zip(ends) {
            let flow = &mut outcomes[id];
            if let Status::Completed(end) = flow.record.status {
                let path = plan.topology.path(flow.planned.src, flow.planned.dst);
                let ideal = match records.is_fluid() {
                    true => job.work,
                    false => ideal::completion_time(flow.bytes(), &path, plan.mtu()),
                };
                // An incast's connections are open before its flows start.
                let opens = plan.transports[usize::from(flow.planned.transport)].handshake
                    && !plan.incasts.iter().any(|incast| incast.flows.contains(&id))
                    && !records.is_fluid();
                let handshake =
                    ideal::completion_time(Bytes(1), &path, plan.mtu()) * u64::from(opens);
                flow.times = Some(Times {
                    actual: end - job.start,
                    ideal,
                    fluid: ideal + (fluid_end - job.start - job.work),
                    shared: ideal + handshake + (shared_end - job.start - job.work),
                });
            }
        }
        outcomes
    }

    /// The flow's size, or for a long flow what was acknowledged.
    pub(crate) fn bytes(&self) -> Bytes {
        self.planned.bytes.unwrap_or(self.record.acked)
    }

    /// A long flow never completes, even if it is stopped.
    pub(crate) fn status(&self) -> Status {
        match self.planned.bytes {
            Some(_) => self.record.status,
            None => Status::Unfinished,
        }
    }

    /// When it completed, was given up or stopped, in a run that lasted until `run_end`.
    pub(crate) fn end(&self, run_end: Time) -> Time {
        end_of(self.planned, self.record, run_end)
    }

    /// Whether it has a size, and neither completed nor was given up.
    pub(crate) fn is_cut_short(&self) -> bool {
        self.planned.bytes.is_some() && self.record.status == Status::Unfinished
    }

    /// Whether it met its deadline, if it had one.
    pub(crate) fn met_deadline(&self) -> Option<bool> {
        let deadline = self.planned.deadline?;
        Some(self.times.is_some_and(|times| times.actual <= deadline))
    }

    /// Whether a run that lasted until `run_end` ended before its deadline could be missed.
    pub(crate) fn had_time_left(&self, run_end: Time) -> bool {
        let is_ahead = |deadline| (self.record.start).is_none_or(|at| at + deadline > run_end);
        let could_go_on = self.status() == Status::Unfinished && !self.record.disconnected;
        could_go_on && self.planned.deadline.is_some_and(is_ahead)
    }

    fn job(&self, plan: &Plan) -> Option<Job> {
        let PlannedFlow { src, dst, .. } = *self.planned;
        let rate = plan
            .topology
            .uplink(src)
            .rate
            .min(plan.topology.uplink(dst).rate);
        // A terminated flow counts only what it sent, since later flows may have used the time that
        // it freed.
        let bytes = match self.record.status {
            Status::Terminated(_) => self.record.acked,
            _ => self.planned.bytes?,
        };
        (bytes > Bytes::ZERO).then_some(Job {
            start: self.record.start?,
            ports: [2 * src.index(), 2 * dst.index() + 1],
            rate,
            work: rate.time_for(plan.mtu().wire_bytes(bytes)),
        })
    }
}

fn end_of(planned: &PlannedFlow, record: &FlowRecord, run_end: Time) -> Time {
    match record.status {
        Status::Completed(at) | Status::Terminated(at) => at,
        Status::Unfinished => planned.stop.map_or(run_end, |stop| stop.min(run_end)),
    }
}

/// The plan's measured time, cut off at the end of the run.
pub(crate) fn measured_time(plan: &Plan, records: &Records) -> Range<Time> {
    let planned = plan.measured_time();
    planned.start.min(records.end)..planned.end.min(records.end)
}

fn goodput(planned: &PlannedFlow, record: &FlowRecord, measured: &Range<Time>) -> Option<Rate> {
    let from = record.start?.max(measured.start);
    let until = end_of(planned, record, measured.end).min(measured.end);
    (until > from).then(|| Rate::of(record.acked_after_warmup, until - from))
}
