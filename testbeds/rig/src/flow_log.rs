//! The records of the flows that one host sends.

use std::collections::BTreeMap;
use std::sync::Arc;

use weir_hoststack::{Closure, ConnectionId, ConnectionStats};
use weir_scenario::records::{Disconnection, FlowRecord, FlowSample, Measurements, Status};
use weir_wire::Time;

use crate::traces::{Sample, Traces, Tracing};
use crate::{Cadence, Progress, Stack};

struct Running {
    connection: ConnectionId,
    start: Time,
    /// The connection's totals when the flow began; an incast's carries many flows in turn.
    before: ConnectionStats,
}

impl Sample for FlowSample {
    fn take(flow: usize, at: Time, before: &ConnectionStats, totals: &ConnectionStats) -> Self {
        Self {
            flow,
            at,
            window: totals.window,
            rate: totals.rate,
            rtt: totals.rtt,
            acked: totals.acked - before.acked,
            timeouts: totals.timeouts - before.timeouts,
            retransmits: totals.retransmits - before.retransmits,
            ecn_echoes: totals.ecn_echoes - before.ecn_echoes,
        }
    }

    fn at(&self) -> Time {
        self.at
    }

    fn moved_to(self, at: Time) -> Self {
        Self { at, ..self }
    }
}

pub(crate) struct FlowLog<'p> {
    progress: Arc<Progress>,
    running: BTreeMap<usize, Running>,
    ended: Vec<(usize, FlowRecord)>,
    disconnections: Vec<(usize, Disconnection)>,
    cadence: Cadence,
    /// The next fixed wake-up, or [`Time::NEVER`] while no flow that has them is running.
    pub(crate) next_wake: Time,
    pub(crate) traces: Traces<'p, FlowSample>,
}

impl<'p> FlowLog<'p> {
    pub(crate) fn new(progress: Arc<Progress>, cadence: Cadence, tracing: Tracing<'p>) -> Self {
        Self {
            progress,
            running: BTreeMap::new(),
            ended: Vec::new(),
            disconnections: Vec::new(),
            cadence,
            next_wake: Time::NEVER,
            traces: Traces::new(tracing),
        }
    }

    pub(crate) fn progress(&self) -> &Progress {
        &self.progress
    }

    pub(crate) fn connection_of(&self, flow: usize) -> Option<ConnectionId> {
        self.running.get(&flow).map(|running| running.connection)
    }

    pub(crate) fn start(
        &mut self,
        now: Time,
        flow: usize,
        connection: ConnectionId,
        host: &impl Stack,
    ) {
        let before = host.stats(connection).unwrap_or_default();
        self.traces.start(now, flow, connection, before);
        if flow < Cadence::FLOWS {
            self.next_wake = self.next_wake.min(self.cadence.after(now));
        }
        let running = Running {
            connection,
            start: now,
            before,
        };
        self.running.insert(flow, running);
    }

    /// Records a flow whose connection could not even be made.
    pub(crate) fn fail(&mut self, now: Time, flow: usize) {
        let start = Some(now);
        self.ended.push((
            flow,
            FlowRecord {
                start,
                disconnected: true,
                ..FlowRecord::default()
            },
        ));
        self.disconnections.push((flow, Disconnection::NotOpened));
        self.progress.flow_ended();
    }

    /// Closes a flow's record, unless it has ended before.
    pub(crate) fn end(&mut self, now: Time, flow: usize, status: Status, stats: ConnectionStats) {
        if self.close(now, flow, status, stats) {
            self.progress.flow_ended();
        }
    }

    /// Notes that the connection of a flow that has just ended was lost.
    pub(crate) fn note_disconnection(&mut self, flow: usize, closure: Closure) {
        let Some((_, record)) = self.ended.last_mut().filter(|last| last.0 == flow) else {
            return;
        };
        record.disconnected = record.status == Status::Unfinished;
        let how = match closure {
            Closure::Refused => Disconnection::Refused,
            Closure::Reset => Disconnection::Reset,
            Closure::TimedOut => Disconnection::TimedOut,
            _ => Disconnection::Aborted,
        };
        (self.disconnections).extend(record.disconnected.then_some((flow, how)));
    }

    fn close(&mut self, now: Time, flow: usize, status: Status, stats: ConnectionStats) -> bool {
        let Some(running) = self.running.remove(&flow) else {
            return false;
        };
        self.traces.end(now, flow, &stats);
        let own = FlowSample::take(flow, now, &running.before, &stats);
        let record = FlowRecord {
            start: Some(running.start),
            status,
            acked: own.acked,
            timeouts: own.timeouts,
            retransmits: own.retransmits,
            ecn_echoes: own.ecn_echoes,
            // Goodput is credited once the receivers have reported.
            ..FlowRecord::default()
        };
        self.ended.push((flow, record));
        true
    }

    pub(crate) fn wake(&mut self, now: Time) {
        let mut waking = self.running.range(..Cadence::FLOWS);
        self.next_wake = (waking.next()).map_or(Time::NEVER, |_| self.cadence.after(now));
    }

    pub(crate) fn report(&mut self, host: &impl Stack, into: &mut Measurements) {
        while let Some((&flow, running)) = self.running.first_key_value() {
            let stats = host.stats(running.connection).unwrap_or(running.before);
            self.close(into.end, flow, Status::Unfinished, stats);
        }
        for (flow, record) in self.ended.drain(..) {
            into.flows[flow] = record;
        }
        into.flow_series.append(&mut self.traces.finished);
        (into.details.disconnections).append(&mut self.disconnections);
    }
}
