//! A host's part in triggers: it reports the flows that end, and starts those that wait for them.
//!
//! A trigger's notification crosses no link. It is put in the mailbox of each host that must act,
//! and so becomes that host's deadline.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashSet;
use weir_hoststack::ConnectionId;
use weir_scenario::{Plan, Triggers};
use weir_wire::{Span, Time, wire_size};

use super::HostNode;
use crate::Stack;
use crate::agent::lock;

/// The released flows from or to one host, each with its start.
struct Mailbox {
    released: Mutex<Vec<(Time, u32)>>,
    /// The earliest of those starts, in picoseconds. It changes only under the lock.
    earliest: AtomicU64,
}

const EMPTY: u64 = u64::MAX;

/// What all hosts of a run share.
struct SharedTriggers<'p> {
    triggers: Mutex<Triggers<'p>>,
    /// The flows whose arrival activates a trigger.
    watched: FxHashSet<u32>,
    mailboxes: Vec<Mailbox>,
}

/// One host's access to the triggers.
#[derive(Clone)]
pub(super) struct Subscriber<'p> {
    shared: Arc<SharedTriggers<'p>>,
    /// The time to which the host has been advanced. A late notification cannot start a flow before
    /// it.
    reached: Time,
}

impl<'p> Subscriber<'p> {
    /// One to clone for each host, if the plan has triggers.
    pub(super) fn of(plan: &'p Plan) -> Option<Self> {
        if plan.triggers.is_empty() {
            return None;
        }
        // The simulator advances hosts independently for one lookahead, the quickest crossing of a
        // link, so a notification must take at least that long.
        let topology = &plan.topology;
        let links = topology.nodes().flat_map(|node| topology.ports(node));
        let lag = links.map(|link| link.rate.time_for(wire_size(0)) + link.delay);
        let mailbox = |_| Mailbox {
            released: Mutex::default(),
            earliest: AtomicU64::new(EMPTY),
        };
        let watched = plan.triggers.iter().flat_map(|t| &t.on_received);
        let shared = Arc::new(SharedTriggers {
            triggers: Mutex::new(Triggers::new(plan, lag.min()?)),
            watched: watched.copied().collect(),
            mailboxes: topology.hosts().map(mailbox).collect(),
        });
        let reached = Time::ZERO;
        Some(Self { shared, reached })
    }
}

impl<S: Stack> HostNode<'_, S> {
    /// When the earliest flow in the mailbox starts.
    #[inline]
    pub(super) fn next_release(&self) -> Time {
        let Some(subscriber) = &self.subscriber else {
            return Time::NEVER;
        };
        let mailbox = &subscriber.shared.mailboxes[self.id.index()];
        match mailbox.earliest.load(Ordering::Acquire) {
            EMPTY => Time::NEVER,
            picos => Time::at(Span::from_picos(picos)),
        }
    }

    /// Empties the mailbox, before the host is advanced to `now`.
    #[inline]
    pub(super) fn check_mailbox(&mut self, now: Time) {
        if let Some(subscriber) = &mut self.subscriber {
            let reached = std::mem::replace(&mut subscriber.reached, now);
            self.take_released(reached);
        }
    }

    fn take_released(&mut self, not_before: Time) {
        let has_mail = self.next_release() != Time::NEVER;
        let Some(subscriber) = self.subscriber.as_ref().filter(|_| has_mail) else {
            return;
        };
        let mailbox = &subscriber.shared.mailboxes[self.id.index()];
        let released = {
            let mut released = lock(&mailbox.released);
            mailbox.earliest.store(EMPTY, Ordering::Release);
            std::mem::take(&mut *released)
        };
        for (start, flow) in released {
            self.start_or_expect(start.max(not_before), flow);
        }
    }

    /// Whether a trigger waits for `flow` to arrive.
    pub(super) fn is_watched(&self, flow: usize) -> bool {
        let shared = self
            .subscriber
            .as_ref()
            .map(|subscriber| &subscriber.shared);
        shared.is_some_and(|shared| shared.watched.contains(&(flow as u32)))
    }

    /// A message of a watched flow has ended. Linux reports false message ends, so the byte count
    /// decides.
    pub(super) fn trigger_on_arrival(&mut self, now: Time, flow: usize, connection: ConnectionId) {
        let received = self.host.stats(connection).ok().map(|stats| stats.received);
        if let Some((received, size)) = received.zip(self.plan.flows[flow].bytes)
            && received >= size
        {
            self.activate(now, |triggers| triggers.received(flow as u32, now));
        }
    }

    /// A flow that this host sends has ended, well or not.
    pub(super) fn trigger_on_end(&mut self, now: Time, flow: usize) {
        self.activate(now, |triggers| triggers.ended(flow as u32, now));
    }

    fn activate(&mut self, now: Time, tell: impl FnOnce(&mut Triggers<'_>) -> Vec<(Time, u32)>) {
        let Some(Subscriber { shared, .. }) = &self.subscriber else {
            return;
        };
        for (start, flow) in tell(&mut lock(&shared.triggers)) {
            let planned = &self.plan.flows[flow as usize];
            // The receiver first: on another thread, the sender may act at once.
            for host in [planned.dst, planned.src] {
                let mailbox = &shared.mailboxes[host.index()];
                let mut released = lock(&mailbox.released);
                released.push((start, flow));
                let picos = start.elapsed().as_picos();
                mailbox.earliest.fetch_min(picos, Ordering::Release);
            }
            self.flow_log.progress().flow_triggered();
        }
        self.take_released(now);
    }
}
