//! The receiver of an incast: it asks every sender for a round, and for the next when all is in.

use std::ops::Range;

use weir_hoststack::{ConnectionId, Message};
use weir_scenario::Incast;
use weir_scenario::records::RoundRecord;
use weir_wire::{Bytes, Time};

use crate::Stack;

/// The size of a request.
pub(crate) const REQUEST: Bytes = Bytes(64);

pub(crate) fn flows_of_round(incast: &Incast, round: usize) -> Range<usize> {
    let first = incast.flows.start + round * incast.senders.len();
    first..first + incast.senders.len()
}

/// What the receiver does next.
pub(crate) enum Next {
    Wait,
    Request(Time),
    Finish,
}

pub(crate) struct Collector<'p> {
    index: usize,
    pub(crate) incast: &'p Incast,
    pub(crate) connections: Vec<ConnectionId>,
    /// Connections still to come up, or answers still to arrive.
    awaited: usize,
    /// When the round under way was requested.
    requested: Option<Time>,
    /// The timeouts of all requests before that round.
    timeouts_before: u32,
    pub(crate) rounds: Vec<RoundRecord>,
    pub(crate) finished: bool,
}

impl<'p> Collector<'p> {
    pub(crate) fn new(index: usize, incast: &'p Incast) -> Self {
        Self {
            index,
            incast,
            connections: Vec::new(),
            awaited: incast.senders.len(),
            requested: None,
            timeouts_before: 0,
            rounds: Vec::new(),
            finished: false,
        }
    }

    pub(crate) fn request(&mut self, now: Time, host: &mut impl Stack) {
        (self.requested, self.awaited) = (Some(now), self.connections.len());
        self.timeouts_before = self.timeouts(host);
        for &connection in &self.connections {
            // A failed connection is reported by its own event, so the error is ignored here.
            let _ = host.send(now, connection, Message::new(REQUEST));
        }
    }

    /// Counts one connection as established, or one answer as arrived.
    pub(crate) fn count_off(&mut self, now: Time, host: &impl Stack) -> Next {
        self.awaited = self.awaited.saturating_sub(1);
        if self.awaited > 0 {
            return Next::Wait;
        }
        let Some(start) = self.requested else {
            return Next::Request(now);
        };
        self.rounds.push(RoundRecord {
            incast: self.index,
            round: self.rounds.len(),
            start,
            duration: now - start,
            timeouts: self.timeouts(host).saturating_sub(self.timeouts_before),
            terminated: 0,
        });
        if flows_of_round(self.incast, self.rounds.len()).start < self.incast.flows.end {
            Next::Request(now + self.incast.gap)
        } else {
            Next::Finish
        }
    }

    fn timeouts(&self, host: &impl Stack) -> u32 {
        let stats = self
            .connections
            .iter()
            .filter_map(|&id| host.stats(id).ok());
        stats.map(|stats| stats.timeouts).sum()
    }
}
