//! Sincronia's order, and the lower bound on completion times that comes with it.
//!
//! The order is a primal-dual algorithm for the LP in which every set of coflows on a link has
//! Σ p·CCT ≥ (Σp² + (Σp)²)/2, where p is a coflow's time on that link. Every schedule meets those
//! constraints, so the value of the dual solution is a bound.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use weir_wire::{Rate, Time};

use super::fabric::{Load, Visit, by_link};
use super::{Demand, Fabric, Paths, Policy};

/// Bottleneck-Select-Scale-Iterate. Gives the positions of the coflows that have `loads`, first to
/// last, and seconds that the sum of their completion times cannot beat if all start at once.
pub(super) fn bssi(loads: &[Vec<Load>], capacities: &[f64]) -> (Vec<usize>, f64) {
    let visits = by_link(loads);
    let links = Vec::from_iter(visits.chunk_by(|a, b| a.link == b.link));
    let (mut weights, mut is_placed) = (vec![1.0; loads.len()], vec![false; loads.len()]);
    // Of links that tie, the authors' code takes the lowest sender, or else the lowest receiver.
    let entry = |position: usize, is_placed: &[bool]| {
        let waiting = links[position].iter().filter(|v| !is_placed[v.coflow]);
        let link = links[position][0].link;
        let time = waiting.fold(0.0, |sum, v| sum + v.bytes) / capacities[usize::from(link)];
        (time.to_bits(), Reverse((link % 2, position)))
    };
    let mut busiest = BinaryHeap::from_iter((0..links.len()).map(|link| entry(link, &is_placed)));
    let (mut order, mut bound) = (Vec::new(), 0.0);
    while let Some((_, Reverse((_, position)))) = busiest.pop() {
        // A link's load only falls, so it is brought up to date when it comes to the top.
        let fresh = entry(position, &is_placed);
        if fresh.0 == 0 {
            continue;
        }
        busiest.push(fresh);
        if busiest.peek() != Some(&fresh) {
            continue;
        }
        let waiting = links[position].iter().filter(|v| !is_placed[v.coflow]);
        let times = waiting.map(|v| (v.coflow, v.bytes / capacities[usize::from(v.link)]));
        let ratios = times
            .clone()
            .map(|(coflow, p)| (weights[coflow] / p, coflow));
        let (y, last) = ratios
            .min_by(|a, b| a.0.total_cmp(&b.0))
            .unwrap_or_default();
        let (mut sum, mut squares) = (0.0, 0.0);
        for (coflow, p) in times {
            weights[coflow] = f64::max(weights[coflow] - y * p, 0.0);
            (sum, squares) = (sum + p, squares + p * p);
        }
        bound += y * (squares + sum * sum) / 2.0;
        is_placed[last] = true;
        order.push(last);
    }
    order.reverse();
    (order, bound)
}

/// A sum of completion times that no schedule can beat. Only the hosts' links count, so it holds
/// for any network and any choice of paths.
#[doc(hidden)]
pub struct LowerBound {
    fabric: Fabric,
    policy: Option<Policy>,
    coflows: Vec<(Time, Vec<Load>)>,
}

impl LowerBound {
    /// For hosts whose links have `rates`. If `policy` compresses, the bound is for what is left.
    pub fn new(policy: Option<Policy>, rates: impl IntoIterator<Item = Rate>) -> Self {
        Self {
            fabric: Fabric::new(Paths::star(rates), 0),
            policy,
            coflows: Vec::new(),
        }
    }

    /// Adds a coflow whose flows, as [`Demand::new`] makes them, start at `start` or later.
    pub fn add(&mut self, start: Time, flows: impl IntoIterator<Item = Demand>) {
        let mut flows = Vec::from_iter(flows);
        if let Some(compression) = self.policy.and_then(Policy::compression) {
            for flow in &mut flows {
                flow.left *= compression.cost(flow, self.fabric.capacities());
            }
        }
        self.coflows.push((start, self.fabric.loads(&flows)));
    }

    /// The bound, in seconds. It is the better of two: Sincronia's for each set of coflows that
    /// start together, and what the best order on one link alone would give.
    pub fn total_seconds(mut self) -> f64 {
        self.coflows.sort_by_key(|coflow| coflow.0);
        let (starts, loads): (Vec<Time>, Vec<Vec<Load>>) = self.coflows.into_iter().unzip();
        let capacities = self.fabric.capacities();
        let time = |link: u16, bytes: f64| bytes / capacities[usize::from(link)];
        let alone = |loads: &Vec<Load>| {
            let times = loads.iter().map(|load| time(load.link, load.bytes));
            times.fold(0.0, f64::max)
        };
        let alone = Vec::from_iter(loads.iter().map(alone));

        let (mut by_start, mut first) = (0.0, 0);
        for together in starts.chunk_by(|a, b| a == b) {
            let set = first..first + together.len();
            first = set.end;
            let dual = bssi(&loads[set.clone()], capacities).1;
            by_start += dual.max(alone[set].iter().sum());
        }

        let all_alone: f64 = alone.iter().sum();
        let of_link = |visits: &[Visit]| {
            let job = |v: &Visit| (starts[v.coflow], time(v.link, v.bytes));
            let others = all_alone - visits.iter().map(|v| alone[v.coflow]).sum::<f64>();
            srpt(visits.iter().map(job)) + others
        };
        let visits = by_link(&loads);
        let links = visits.chunk_by(|a, b| a.link == b.link);
        links.map(of_link).fold(by_start, f64::max)
    }
}

/// The sum of completion times on one link under SRPT, which is the least. `jobs` are starts and
/// seconds of work, in order of start.
fn srpt(jobs: impl Iterator<Item = (Time, f64)>) -> f64 {
    // Floats that are not negative are ordered as their bits are.
    let mut waiting: BinaryHeap<Reverse<u64>> = BinaryHeap::new();
    let (mut total, mut now) = (0.0, Time::ZERO);
    for job in jobs.map(Some).chain([None]) {
        let mut spare = job.map_or(f64::INFINITY, |(start, _)| (start - now).as_secs_f64());
        while spare > 0.0
            && let Some(work) = waiting.pop().map(|bits| f64::from_bits(bits.0))
        {
            let served = work.min(spare);
            total += served * (waiting.len() + 1) as f64;
            spare -= served;
            if served < work {
                waiting.push(Reverse((work - served).to_bits()));
            }
        }
        if let Some((start, work)) = job {
            now = start;
            waiting.push(Reverse(work.to_bits()));
        }
    }
    total
}
