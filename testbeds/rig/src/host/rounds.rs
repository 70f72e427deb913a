//! A host's part in incasts: it collects the answers of each round, or gives one.

use weir_hoststack::ConnectionId;
use weir_wire::Time;

use super::actions::Action;
use super::{HostNode, Role};
use crate::Stack;
use crate::incast::{Next, REQUEST, flows_of_round};

impl<S: Stack> HostNode<'_, S> {
    pub(super) fn open_incast(&mut self, now: Time, collector: usize) {
        for flow in flows_of_round(self.collectors[collector].incast, 0) {
            let Ok(connection) = self.connect(
                now,
                flow,
                Role::Collects {
                    collector,
                    first: flow,
                },
            ) else {
                return self.finish_incast(now, collector);
            };
            self.collectors[collector].connections.push(connection);
            if !self.terms(flow).2 {
                self.count_off(now, collector);
            }
        }
    }

    pub(super) fn request_round(&mut self, now: Time, collector: usize) {
        let collector = &mut self.collectors[collector];
        let answers = flows_of_round(collector.incast, collector.rounds.len());
        for (flow, &connection) in answers.zip(&collector.connections) {
            if let Ok(before) = self.host.stats(connection) {
                self.inbound.expect(now, flow, connection, before);
            }
        }
        collector.request(now, &mut self.host);
    }

    pub(super) fn count_off(&mut self, now: Time, collector: usize) {
        match self.collectors[collector].count_off(now, &self.host) {
            Next::Wait => {}
            Next::Request(at) => self.schedule(at, Action::RequestRound(collector as u32)),
            Next::Finish => self.finish_incast(now, collector),
        }
    }

    pub(super) fn finish_incast(&mut self, now: Time, collector: usize) {
        if !std::mem::replace(&mut self.collectors[collector].finished, true) {
            for connection in std::mem::take(&mut self.collectors[collector].connections) {
                self.roles.remove(&connection);
                self.close(now, connection);
            }
            self.flow_log.progress().incast_ended();
        }
    }

    /// Whether this round's answer has arrived in full. Linux reports false message ends, so the
    /// byte count decides.
    pub(super) fn has_answer(
        &self,
        connection: ConnectionId,
        collector: usize,
        first: usize,
    ) -> bool {
        let (flow, linux) = (&self.plan.flows[first], &self.plan.linux);
        if !linux.contains_key(&flow.src) && !linux.contains_key(&flow.dst) {
            return true;
        }
        let collector = &self.collectors[collector];
        let answers = self.plan.flows[first..].iter();
        let answers = answers.step_by(collector.incast.senders.len());
        let answers = answers.take(collector.rounds.len() + 1);
        let due = answers.filter_map(|flow| flow.bytes).sum();
        self.host
            .stats(connection)
            .is_ok_and(|stats| stats.received >= due)
    }

    /// Sends the answer that the latest request on a connection asks for.
    pub(super) fn answer(&mut self, now: Time, connection: ConnectionId, first: usize) {
        let incasts = &self.plan.incasts;
        let incast = incasts.iter().find(|incast| incast.flows.contains(&first));
        let (Some(incast), Ok(stats)) = (incast, self.host.stats(connection)) else {
            return;
        };
        let round = (stats.received.0 / REQUEST.0).saturating_sub(1) as usize;
        let flow = first + round * incast.senders.len();
        if incast.flows.contains(&flow) {
            self.roles.insert(connection, Role::Answers { first, flow });
            self.flow_log.progress().answer_started();
            self.send(now, flow, connection);
        }
    }
}
