//! What has arrived of the flows that one host receives.
//!
//! Goodput is counted here. A sender learns of a byte only when the holes before it are filled and
//! the ACK has come back, so its count over a stretch of time can exceed what the link carried.

use rustc_hash::FxHashMap;
use weir_hoststack::{Closure, ConnectionId, ConnectionStats, Event, EventKind};
use weir_scenario::Plan;
use weir_scenario::records::{Arrival, Details, Measurements, Status};
use weir_wire::{Bytes, Span, Time};

use crate::Stack;
use crate::traces::{Sample, Traces, Tracing};

impl Sample for Arrival {
    fn take(flow: usize, at: Time, before: &ConnectionStats, totals: &ConnectionStats) -> Self {
        let bytes = totals.received + totals.out_of_order - before.received;
        Self::new(flow, at, bytes)
    }

    fn at(&self) -> Time {
        self.at
    }

    fn moved_to(self, at: Time) -> Self {
        Self::new(self.flow, at, self.bytes)
    }
}

/// Whether some of the traffic may lie outside the measured time.
fn leaves_some_out(plan: &Plan) -> bool {
    plan.warmup > Span::ZERO || plan.measure.from.or(plan.measure.until).is_some()
}

pub(crate) struct Inbound<'p> {
    plan: &'p Plan,
    /// The flow that each connection brings, and the connection's totals before it.
    flows: FxHashMap<ConnectionId, (usize, ConnectionStats)>,
    pub(crate) traces: Traces<'p, Arrival>,
}

impl<'p> Inbound<'p> {
    pub(crate) fn new(tracing: Tracing<'p>) -> Self {
        Self {
            plan: tracing.plan,
            flows: FxHashMap::default(),
            traces: Traces::new(tracing),
        }
    }

    /// Notes that `connection`, whose totals are `before`, brings `flow` from now on.
    pub(crate) fn expect(
        &mut self,
        now: Time,
        flow: usize,
        connection: ConnectionId,
        before: ConnectionStats,
    ) {
        self.end(now, connection, &before);
        if leaves_some_out(self.plan) || self.plan.measure.traces_flow(flow) {
            self.flows.insert(connection, (flow, before));
            self.traces.start(now, flow, connection, before);
        }
    }

    fn end(&mut self, now: Time, connection: ConnectionId, totals: &ConnectionStats) {
        if let Some((flow, before)) = self.flows.remove(&connection) {
            self.traces.end(now, flow, totals);
            (self.traces.finished).push(Arrival::take(flow, now, &before, totals));
        }
    }

    #[inline]
    pub(crate) fn hear(&mut self, event: &Event, host: &impl Stack) {
        let Some((flow, before)) = self.flows.get(&event.connection) else {
            return;
        };
        match event.kind {
            // After an orderly close all bytes were acknowledged, so the sender's record is
            // complete.
            EventKind::Closed(Closure::Finished, totals) => {
                self.traces.end(event.at, *flow, &totals);
                self.flows.remove(&event.connection);
            }
            EventKind::Closed(_, totals) => self.end(event.at, event.connection, &totals),
            EventKind::MessageReceived if self.plan.measure.traces_flow(*flow) => {
                let size = self.plan.flows[*flow].bytes;
                if let Ok(totals) = host.stats(event.connection)
                    && size.is_some_and(|size| totals.received - before.received >= size)
                {
                    self.traces.end(event.at, *flow, &totals);
                }
            }
            _ => {}
        }
    }

    /// Records the bytes received of every flow, as the measured time begins or ends.
    pub(crate) fn take_stock(&mut self, now: Time, host: &impl Stack) {
        for (&connection, (flow, before)) in &self.flows {
            let totals = host.stats(connection);
            let arrival = totals.map(|totals| Arrival::take(*flow, now, before, &totals));
            self.traces.finished.extend(arrival);
        }
    }

    pub(crate) fn report(&mut self, end: Time, host: &impl Stack, details: &mut Details) {
        for (connection, (flow, before)) in self.flows.drain() {
            (self.traces).end(end, flow, &host.stats(connection).unwrap_or(before));
        }
        details.arrivals.append(&mut self.traces.finished);
    }
}

/// Credits each flow with the payload that first arrived in the measured time, but with no more
/// than was ever acknowledged. The arrivals are in order.
pub(crate) fn credit_goodput(plan: &Plan, measurements: &mut Measurements) {
    let Measurements {
        records, details, ..
    } = measurements;
    let measured = plan.measured_time();
    let (from, until) = (measured.start, measured.end.min(records.end));
    for (flow, (record, planned)) in records.flows.iter_mut().zip(&plan.flows).enumerate() {
        let arrived_by = |time| {
            let mut arrivals = details.arrivals_of(flow).iter();
            let latest = arrivals.rfind(|arrival| arrival.at <= time);
            latest.map_or(Bytes::ZERO, |arrival| arrival.bytes)
        };
        let end = match record.status {
            Status::Completed(at) | Status::Terminated(at) => at,
            Status::Unfinished => planned.stop.unwrap_or(Time::NEVER),
        };
        record.acked_after_warmup = if !leaves_some_out(plan) {
            record.acked
        } else if end <= from || until <= from {
            Bytes::ZERO
        } else if end <= until {
            record.acked - arrived_by(from)
        } else {
            record.acked.min(arrived_by(until) - arrived_by(from))
        };
    }
}
