//! Processor sharing: a link divided equally among its flows at every instant.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use weir_wire::{Span, Time};

use crate::fluid::Job;

/// When each job would end if its receiver's link were shared so, and no other link mattered.
pub fn finish_times(jobs: &[Job]) -> Vec<Time> {
    let keys = jobs
        .iter()
        .zip(0..)
        .map(|(job, n)| (job.ports[1], job.start, n));
    let mut order: Vec<(usize, Time, usize)> = keys.collect();
    order.sort_unstable();
    let mut ends = vec![Time::ZERO; jobs.len()];
    for arrivals in order.chunk_by(|a, b| a.0 == b.0) {
        let mut link = Link::default();
        for &(_, start, job) in arrivals {
            link.serve_until(start, &mut ends);
            link.jobs.push(Reverse((link.served + jobs[job].work, job)));
        }
        link.serve_until(Time::NEVER, &mut ends);
    }
    ends
}

#[derive(Default)]
struct Link {
    now: Time,
    /// The service that a job would have had by now, had it always been present.
    served: Span,
    /// Each job present, with the value of `served` at which it ends.
    jobs: BinaryHeap<Reverse<(Span, usize)>>,
}

impl Link {
    fn serve_until(&mut self, until: Time, ends: &mut [Time]) {
        while let Some(&Reverse((goal, job))) = self.jobs.peek() {
            let sharers = self.jobs.len() as u64;
            let each = (until - self.now) / sharers;
            if goal - self.served > each {
                self.served += each;
                break;
            }
            self.now += (goal - self.served) * sharers;
            self.served = goal;
            ends[job] = self.now;
            self.jobs.pop();
        }
        self.now = until;
    }
}

#[cfg(test)]
mod tests {
    use weir_wire::Rate;

    use super::*;

    #[test]
    fn flows_to_one_receiver_share_it_equally() {
        let job = |(start, work, receiver)| Job {
            start: Time::at(Span::from_millis(start)),
            ports: [0, receiver],
            rate: Rate::from_gbps(1),
            work: Span::from_millis(work),
        };
        let jobs = [(0, 1, 1), (0, 2, 1), (0, 3, 1), (0, 4, 3), (1, 1, 3)].map(job);
        let ends = [3, 5, 6, 5, 3].map(|end| Time::at(Span::from_millis(end)));
        assert_eq!(finish_times(&jobs), ends);
    }
}
