//! The ideal schedule of pFabric's paper (Alizadeh et al., SIGCOMM 2013, Algorithm 1).
//!
//! The fabric is one big switch. Flows are taken in order of remaining size, and each runs at full
//! rate if both its end ports are still free. That greedy choice is the only one in which every
//! waiting flow shares a port with a smaller running flow, so instead of sorting all flows at each
//! arrival and departure, we mend that property at the few ports that the event touched.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap, VecDeque};

use rustc_hash::FxHashMap;
use weir_wire::{Rate, Span, Time};

/// A flow as a fluid.
#[derive(Clone, Copy, Debug)]
pub struct Job {
    /// When it arrives.
    pub start: Time,
    /// The port that it enters by and the one that it leaves by, from one numbering.
    pub ports: [usize; 2],
    /// The rate of the slower of them.
    pub rate: Rate,
    /// How long it must run.
    pub work: Span,
}

/// A job's remaining size (time by rate, so that nothing is rounded) and its index.
type Rank = (u128, usize);

fn size(work: Span, rate: Rate) -> u128 {
    u128::from(work.as_picos()) * u128::from(rate.as_bps())
}

/// A waiting job, with the port at its other end.
#[derive(Clone, Copy)]
struct Candidate {
    size: u128,
    job: usize,
    peer: usize,
}

impl Candidate {
    fn rank(&self) -> Rank {
        (self.size, self.job)
    }
}

/// A running job. It holds all that its rank needs, so that a search reads only the ports.
#[derive(Clone, Copy)]
struct Running {
    job: usize,
    end: Time,
    rate: Rate,
}

#[derive(Clone, Default)]
struct Port {
    running: Option<Running>,
    /// The smallest waiting job towards each peer, in order of rank. Only these can run next, so a
    /// search is bounded by the number of hosts, even under overload.
    candidates: Vec<Candidate>,
}

struct Schedule<'a> {
    jobs: &'a [Job],
    now: Time,
    /// The work that each job had left when it last stopped.
    left: Vec<Span>,
    /// When each running or finished job ends.
    ends: Vec<Time>,
    running: BTreeSet<(Time, usize)>,
    waiting: FxHashMap<[usize; 2], BinaryHeap<Reverse<Rank>>>,
    ports: Vec<Port>,
    /// Ports at which a waiting job may have become able to run.
    unsettled: VecDeque<usize>,
}

/// When each of `jobs` ends.
pub fn finish_times(jobs: &[Job]) -> Vec<Time> {
    let last_port = jobs.iter().flat_map(|job| job.ports).max().unwrap_or(0);
    let mut schedule = Schedule {
        jobs,
        now: Time::ZERO,
        left: jobs.iter().map(|job| job.work).collect(),
        ends: vec![Time::NEVER; jobs.len()],
        running: BTreeSet::new(),
        waiting: FxHashMap::default(),
        ports: vec![Port::default(); last_port + 1],
        unsettled: VecDeque::new(),
    };
    let mut arrivals: Vec<usize> = (0..jobs.len()).collect();
    arrivals.sort_by_key(|&job| jobs[job].start);
    for job in arrivals {
        schedule.run_until(jobs[job].start);
        schedule.admit(job);
    }
    schedule.run_until(Time::NEVER);
    schedule.ends
}

impl Schedule<'_> {
    fn admit(&mut self, job: usize) {
        let ports = self.jobs[job].ports;
        // Every job that waits is held back by a smaller one, which a job at free ports leaves be.
        if ports.iter().all(|&port| self.ports[port].running.is_none()) {
            return self.run(job);
        }
        self.park(job);
        self.unsettled.push_back(ports[0]);
        self.settle();
    }

    fn run_until(&mut self, time: Time) {
        while let Some(&(end, job)) = self.running.first().filter(|first| first.0 <= time) {
            self.now = end;
            self.stop(job);
            self.settle();
        }
        self.now = time;
    }

    fn settle(&mut self) {
        while let Some(port) = self.unsettled.pop_front() {
            let to_beat = self.rank_running_at(port);
            let candidates = self.ports[port].candidates.iter();
            let mut better = candidates.take_while(|one| one.rank() < to_beat);
            if let Some(winner) = better.find(|one| one.rank() < self.rank_running_at(one.peer)) {
                self.start(winner.job);
            }
        }
    }

    fn rank_running_at(&self, port: usize) -> Rank {
        let rank = |one: Running| (size(one.end - self.now, one.rate), one.job);
        self.ports[port].running.map_or((u128::MAX, 0), rank)
    }

    fn start(&mut self, job: usize) {
        self.change_waiting(self.jobs[job].ports, |waiting| {
            waiting.pop();
        });
        self.run(job);
    }

    fn run(&mut self, job: usize) {
        let (end, rate) = (self.now + self.left[job], self.jobs[job].rate);
        for port in self.jobs[job].ports {
            if let Some(loser) = self.ports[port].running {
                self.stop(loser.job);
                self.park(loser.job);
            }
            self.ports[port].running = Some(Running { job, end, rate });
        }
        self.ends[job] = end;
        self.running.insert((end, job));
    }

    fn stop(&mut self, job: usize) {
        self.running.remove(&(self.ends[job], job));
        self.left[job] = self.ends[job] - self.now;
        for port in self.jobs[job].ports {
            self.ports[port].running = None;
            self.unsettled.push_back(port);
        }
    }

    fn park(&mut self, job: usize) {
        let rank = (size(self.left[job], self.jobs[job].rate), job);
        self.change_waiting(self.jobs[job].ports, |waiting| waiting.push(Reverse(rank)));
    }

    /// Edits the jobs that wait between two ports, and keeps those ports' candidates in step.
    fn change_waiting(
        &mut self,
        ports: [usize; 2],
        change: impl FnOnce(&mut BinaryHeap<Reverse<Rank>>),
    ) {
        let waiting = self.waiting.entry(ports).or_default();
        let before = waiting.peek().copied();
        change(waiting);
        let after = waiting.peek().copied();
        if after.is_none() {
            // Or else every pair of hosts that ever had a flow would keep a heap.
            self.waiting.remove(&ports);
        }
        if after == before {
            return;
        }
        for [port, peer] in [ports, [ports[1], ports[0]]] {
            let candidates = &mut self.ports[port].candidates;
            let place = |all: &[Candidate], rank| all.partition_point(|one| one.rank() < rank);
            if let Some(Reverse(rank)) = before {
                candidates.remove(place(candidates, rank));
            }
            if let Some(Reverse((size, job))) = after {
                let place = place(candidates, (size, job));
                candidates.insert(place, Candidate { size, job, peer });
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// The paper's algorithm as written, run afresh for every picosecond.
    fn tick_by_tick(jobs: &[Job]) -> Vec<Time> {
        let tick = Span::from_picos(1);
        let mut left: Vec<Span> = jobs.iter().map(|job| job.work).collect();
        let mut ends = vec![Time::NEVER; jobs.len()];
        let mut now = Time::ZERO;
        while left.iter().any(|&work| work > Span::ZERO) {
            let is_active = |&job: &usize| jobs[job].start <= now && left[job] > Span::ZERO;
            let mut active: Vec<usize> = (0..jobs.len()).filter(is_active).collect();
            active.sort_by_key(|&job| size(left[job], jobs[job].rate));
            now += tick;
            let mut busy = Vec::new();
            for job in active {
                if !jobs[job].ports.iter().any(|port| busy.contains(port)) {
                    busy.extend(jobs[job].ports);
                    left[job] = left[job] - tick;
                    ends[job] = now;
                }
            }
        }
        ends
    }

    fn job((start, src, dst, gbps, work): (u64, usize, usize, u64, u64)) -> Job {
        Job {
            start: Time::at(Span::from_picos(start)),
            ports: [2 * src, 2 * dst + 1],
            rate: Rate::from_gbps(gbps),
            work: Span::from_picos(work),
        }
    }

    proptest! {
        #[test]
        fn mending_equals_scheduling_from_scratch(jobs in prop::collection::vec(
            (0..100u64, 0..5usize, 0..5usize, 1..3u64, 1..40u64).prop_map(job),
            0..50,
        )) {
            prop_assert_eq!(finish_times(&jobs), tick_by_tick(&jobs));
        }
    }

    #[test]
    fn an_overloaded_port_never_idles() {
        let jobs: Vec<Job> = (0..200_000)
            .map(|n| job((n, n as usize % 143, 0, 10, 100 + n * 7919 % 1000)))
            .collect();
        let work = jobs.iter().fold(Time::ZERO, |sum, job| sum + job.work);
        assert_eq!(finish_times(&jobs).into_iter().max(), Some(work));
    }
}
