//! Several applications as one.

use std::collections::BTreeSet;

use weir_wire::{Bytes, Time};

use crate::application::{Application, Network, Transfer, TransferId};
use crate::log::{JobId, Log};

/// Applications that share a network. Each numbers its own jobs from 0.
#[derive(Default)]
#[doc(hidden)]
pub struct Combined {
    parts: Vec<Part>,
    /// The deadline and position of each part that has one.
    deadlines: BTreeSet<(Time, usize)>,
    /// By transfer, the position of the part that last started one of that name.
    owners: Vec<usize>,
    unfinished: usize,
}

struct Part {
    application: Box<dyn Application>,
    ids: Vec<JobId>,
}

impl Combined {
    /// Adds an application, whose job `n` is known to the network and the log as `ids[n]`.
    pub fn add(&mut self, application: Box<dyn Application>, ids: Vec<JobId>) {
        self.parts.push(Part { application, ids });
        self.track(self.parts.len() - 1);
    }

    fn track(&mut self, position: usize) {
        let application = &self.parts[position].application;
        self.unfinished += usize::from(!application.is_done());
        if application.deadline() != Time::NEVER {
            self.deadlines.insert((application.deadline(), position));
        }
    }

    fn call(
        &mut self,
        position: usize,
        network: &mut dyn Network,
        event: impl FnOnce(&mut dyn Application, &mut dyn Network),
    ) {
        let Part { application, ids } = &mut self.parts[position];
        self.deadlines.remove(&(application.deadline(), position));
        self.unfinished -= usize::from(!application.is_done());
        let mut renumbering = Renumbering {
            network,
            ids,
            position,
            owners: &mut self.owners,
        };
        event(application.as_mut(), &mut renumbering);
        self.track(position);
    }
}

impl Application for Combined {
    fn deadline(&self) -> Time {
        self.deadlines.first().map_or(Time::NEVER, |first| first.0)
    }

    fn advance(&mut self, now: Time, network: &mut dyn Network) {
        let due = self.deadlines.range(..=(now, usize::MAX));
        for position in Vec::from_iter(due.map(|due| due.1)) {
            self.call(position, network, |part, network| {
                part.advance(now, network)
            });
        }
    }

    fn delivered(&mut self, now: Time, transfer: TransferId, network: &mut dyn Network) {
        let owner = self.owners[transfer.0 as usize];
        self.call(owner, network, |part, network| {
            part.delivered(now, transfer, network)
        });
    }

    fn failed(&mut self, now: Time, transfer: TransferId, network: &mut dyn Network) {
        let owner = self.owners[transfer.0 as usize];
        self.call(owner, network, |part, network| {
            part.failed(now, transfer, network)
        });
    }

    fn is_done(&self) -> bool {
        self.unfinished == 0
    }

    fn report(self: Box<Self>, end: Time, log: &mut Log) {
        let first = log.jobs.len();
        for Part { application, ids } in self.parts {
            let (jobs, attempts) = (log.jobs.len(), log.attempts.len());
            application.report(end, log);
            for job in &mut log.jobs[jobs..] {
                job.id = ids[job.id.0 as usize];
            }
            for attempt in &mut log.attempts[attempts..] {
                attempt.job = ids[attempt.job.0 as usize];
            }
        }
        log.jobs[first..].sort_by_key(|job| job.id);
    }
}

/// The network as one part sees it.
struct Renumbering<'a> {
    network: &'a mut dyn Network,
    ids: &'a [JobId],
    position: usize,
    owners: &'a mut Vec<usize>,
}

impl Network for Renumbering<'_> {
    fn start(&mut self, transfer: Transfer) -> TransferId {
        let job = self.ids[transfer.job.0 as usize];
        let id = self.network.start(Transfer { job, ..transfer });
        let slot = id.0 as usize;
        self.owners.resize(self.owners.len().max(slot + 1), 0);
        self.owners[slot] = self.position;
        id
    }

    fn cancel(&mut self, transfer: TransferId) {
        self.network.cancel(transfer);
    }

    fn arrived(&self, transfer: TransferId) -> Bytes {
        self.network.arrived(transfer)
    }

    fn close_coflow(&mut self, job: JobId, coflow: u32) {
        self.network.close_coflow(self.ids[job.0 as usize], coflow);
    }

    fn close_job(&mut self, job: JobId) {
        self.network.close_job(self.ids[job.0 as usize]);
    }
}
