//! The hosts' links, and two ways to share them: MADD and max-min fairness.
//!
//! The cost of each call grows with the flows that it is given, not with the number of links.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use weir_wire::Rate;

use super::{Active, Demand};

/// A link with less than this share free counts as full: the remainder is rounding error.
const ROUNDING: f64 = 1e-9;

/// The state of one link during progressive filling.
#[derive(Clone, Copy, Default)]
struct Filling {
    /// The flows whose rates are still rising, and their weight.
    rising: u32,
    weight: f64,
    /// Its part of [`Fabric::claims`].
    first: u32,
    end: u32,
    is_full: bool,
}

/// The hosts' links, and what is still free of them. A scheduler hands it out with these methods.
pub struct Fabric {
    capacities: Vec<f64>,
    free: Vec<f64>,
    /// The links that the present call concerns. The fields below are blank for all others.
    touched: Vec<u16>,
    loads: Vec<f64>,
    fillings: Vec<Filling>,
    /// The rate for a weight of 1 at which each link filled up.
    levels: Vec<f64>,
    /// Link by link, each flow's other link and its weight.
    claims: Vec<(u16, f64)>,
    /// The flows that can rise at all: coflow, position in it, links and weight.
    risers: Vec<(u32, u32, [u16; 2], f64)>,
}

impl Fabric {
    pub(super) fn new(rates: impl IntoIterator<Item = Rate>) -> Self {
        let both_ways = |rate: Rate| [rate.as_bps() as f64 / 8.0; 2];
        let capacities: Vec<f64> = rates.into_iter().flat_map(both_ways).collect();
        Self {
            free: capacities.clone(),
            touched: Vec::new(),
            loads: vec![0.0; capacities.len()],
            fillings: vec![Filling::default(); capacities.len()],
            levels: vec![f64::INFINITY; capacities.len()],
            claims: Vec::new(),
            risers: Vec::new(),
            capacities,
        }
    }

    pub(super) fn capacities(&self) -> &[f64] {
        &self.capacities
    }

    pub(super) fn clear(&mut self) {
        self.free.copy_from_slice(&self.capacities);
    }

    /// The seconds that the `bytes` of `flows` need on their busiest link, were it idle.
    pub fn time_alone(&mut self, flows: &[Demand], bytes: impl Fn(&Demand) -> f64) -> f64 {
        self.weigh(flows, bytes);
        self.longest(|fabric, link| fabric.capacities[link])
    }

    /// Γ: the seconds in which what is free would end all `flows`. It is infinite if they need a
    /// link of which no more than the share `sliver` is free.
    pub fn time_needed(&mut self, flows: &[Demand], sliver: f64) -> f64 {
        let is_usable = |fabric: &Self, link: u16| {
            fabric.free[usize::from(link)] > sliver * fabric.capacities[usize::from(link)]
        };
        let mut links = flows.iter().flat_map(|flow| flow.links);
        if !links.all(|link| is_usable(self, link)) {
            return f64::INFINITY;
        }
        self.weigh(flows, |flow| flow.left);
        self.longest(|fabric, link| fabric.free[link])
    }

    /// MADD: gives each flow the rate that ends it in `seconds`, which is at least their Γ.
    pub fn pace(&mut self, flows: &mut [Demand], seconds: f64) {
        let per_second = seconds.recip();
        for flow in flows.iter_mut() {
            flow.rate += flow.left * per_second;
        }
        self.weigh(flows, |flow| flow.left);
        while let Some(link) = self.touched.pop() {
            let load = std::mem::take(&mut self.loads[usize::from(link)]);
            self.take(link.into(), load * per_second);
        }
    }

    fn weigh(&mut self, flows: &[Demand], bytes: impl Fn(&Demand) -> f64) {
        for flow in flows {
            for link in flow.links {
                let load = &mut self.loads[usize::from(link)];
                if *load == 0.0 {
                    self.touched.push(link);
                }
                *load += bytes(flow);
            }
        }
    }

    fn longest(&mut self, rate: impl Fn(&Self, usize) -> f64) -> f64 {
        let mut longest = 0f64;
        while let Some(link) = self.touched.pop().map(usize::from) {
            longest = longest.max(std::mem::take(&mut self.loads[link]) / rate(self, link));
        }
        longest
    }

    fn take(&mut self, link: usize, rate: f64) {
        let free = self.free[link] - rate;
        let is_left = free > ROUNDING * self.capacities[link];
        self.free[link] = if is_left { free } else { 0.0 };
    }

    /// Raises the rates of one coflow's flows alike, each until one of its links is full.
    pub fn fill(&mut self, coflow: &mut Active) {
        self.fill_by_weight(std::slice::from_mut(coflow), |_, _| 1.0);
    }

    /// Progressive filling: raises each flow's rate in proportion to its `weight` until one of its
    /// links is full. `weight` is also told the position of the flow's coflow, and may be 0.
    pub fn fill_by_weight(
        &mut self,
        coflows: &mut [Active],
        weight: impl Fn(usize, &Demand) -> f64,
    ) {
        self.risers.clear();
        for (index, coflow) in coflows.iter().enumerate() {
            for (flow, position) in coflow.flows.iter().zip(0..) {
                let [up, down] = flow.links.map(|link| self.free[usize::from(link)]);
                if up > 0.0 && down > 0.0 && weight(index, flow) > 0.0 {
                    let riser = (index as u32, position, flow.links, weight(index, flow));
                    self.risers.push(riser);
                }
            }
        }
        self.list_claims();
        self.find_levels();
        for &(coflow, position, links, weight) in &self.risers {
            let [up, down] = links.map(|link| self.levels[usize::from(link)]);
            coflows[coflow as usize].flows[position as usize].rate += weight * up.min(down);
        }
        while let Some(link) = self.touched.pop().map(usize::from) {
            (self.fillings[link], self.levels[link]) = (Filling::default(), f64::INFINITY);
            self.take(link, 0.0);
        }
    }

    fn list_claims(&mut self) {
        for &(_, _, links, weight) in &self.risers {
            for link in links {
                let filling = &mut self.fillings[usize::from(link)];
                if filling.rising == 0 {
                    self.touched.push(link);
                }
                filling.rising += 1;
                filling.weight += weight;
            }
        }
        let mut next = 0;
        for &link in &self.touched {
            let filling = &mut self.fillings[usize::from(link)];
            (filling.first, filling.end) = (next, next);
            next += filling.rising;
        }
        let room = self.claims.len().max(next as usize);
        self.claims.resize(room, (0, 0.0));
        for &(_, _, [up, down], weight) in &self.risers {
            for (link, other) in [(up, down), (down, up)] {
                let filling = &mut self.fillings[usize::from(link)];
                self.claims[filling.end as usize] = (other, weight);
                filling.end += 1;
            }
        }
    }

    /// Finds each link's fair share, taking links in the order in which they saturate. A share only
    /// rises as other links fill, so stale heap entries are detected when they are popped.
    fn find_levels(&mut self) {
        // Floats that are not negative are ordered as their bits are.
        let entry = |fabric: &Self, link: u16| {
            let index = usize::from(link);
            let level = fabric.free[index] / fabric.fillings[index].weight;
            Reverse((level.abs().to_bits(), link))
        };
        let mut heap: BinaryHeap<_> = self.touched.iter().map(|&l| entry(self, l)).collect();
        while let Some(Reverse((_, link))) = heap.pop() {
            let (index, fresh) = (usize::from(link), entry(self, link));
            let filling = self.fillings[index];
            if filling.rising == 0 {
                continue;
            }
            if heap.peek().is_some_and(|next| *next > fresh) {
                heap.push(fresh);
                continue;
            }
            let level = f64::from_bits(fresh.0.0);
            (self.levels[index], self.free[index]) = (level, 0.0);
            self.fillings[index].is_full = true;
            for &(other, weight) in &self.claims[filling.first as usize..filling.end as usize] {
                let (other, free) = (usize::from(other), &mut self.free);
                let filling = &mut self.fillings[other];
                if !filling.is_full {
                    filling.rising -= 1;
                    filling.weight -= weight;
                    free[other] = (free[other] - weight * level).max(0.0);
                }
            }
        }
    }
}
