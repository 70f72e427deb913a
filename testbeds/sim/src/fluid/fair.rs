//! Max-min fairness among flows that are in no coflow, at a cost that a backlog does not raise.
//!
//! The flows between two hosts all have one rate, so a pair of hosts keeps one count of the bytes
//! served to each, and a heap of the counts at which they end. And a flow that comes or goes moves
//! only the rates in its component: the links that running flows connect to its own.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use weir_schedulers::coflow::{Demand, Membership};
use weir_wire::{Rate, Span, Time};

use super::{Network, whole_nanos};

/// A running flow, by the values of [`Pair::served`] at its end and its start. They are kept as
/// bits, since floats that are not negative are ordered as their bits are.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Flow {
    end: u64,
    id: u32,
    start: u64,
}

/// The flows from one host to another.
#[derive(Default)]
struct Pair {
    rate: f64,
    /// What a flow would have sent by [`Link::served_until`], had it always been present.
    served: f64,
    /// The `end` of the first of `flows`, copied to spare a cache miss.
    first_end: f64,
    flows: BinaryHeap<Reverse<Flow>>,
}

impl Pair {
    fn seconds_to_first_end(&self) -> f64 {
        (self.first_end - self.served) / self.rate
    }
}

/// One direction of a host's link, numbered as in [`Demand::links`].
#[derive(Default)]
struct Link {
    capacity: f64,
    /// Each link that it shares flows with, and how many.
    peers: Vec<(u16, u32)>,
    /// At a sender, the flows to each of `peers`.
    pairs: Vec<Pair>,
    served_until: Time,
}

impl Link {
    fn serve(&mut self, now: Time) {
        let seconds = (now - self.served_until).as_secs_f64();
        self.served_until = now;
        for pair in &mut self.pairs {
            pair.served += pair.rate * seconds;
        }
    }

    fn place_of(&self, peer: u16) -> Option<usize> {
        self.peers.iter().position(|known| known.0 == peer)
    }

    fn set_flows(&mut self, peer: u16, flows: u32) {
        match self.place_of(peer) {
            Some(place) if flows == 0 => drop(self.peers.swap_remove(place)),
            Some(place) => self.peers[place].1 = flows,
            None => self.peers.push((peer, flows)),
        }
    }
}

/// The state of one link during progressive filling.
#[derive(Clone, Copy, Default)]
struct Filling {
    /// The latest decision that took it in.
    decision: u64,
    free: f64,
    /// The flows whose rates are still rising.
    rising: u32,
    /// The rate at which it filled up.
    level: f64,
}

pub(super) struct FairShares {
    links: Vec<Link>,
    fillings: Vec<Filling>,
    /// The links whose flows have changed since the last decision.
    changed: Vec<u16>,
    decisions: u64,
    /// The links of the latest decision.
    component: Vec<u16>,
    /// The first ends in each component: when, at which sender, and by which decision. An entry
    /// lapses once a later decision takes that sender in.
    ends: BinaryHeap<Reverse<(Time, u16, u64)>>,
    /// How many rates have been worked out.
    #[cfg(test)]
    pub(super) rates_set: usize,
}

impl FairShares {
    pub(super) fn new(rates: impl Iterator<Item = Rate>) -> Self {
        let link = |rate: Rate| Link {
            capacity: rate.as_bps() as f64 / 8.0,
            ..Link::default()
        };
        let links = Vec::from_iter(rates.flat_map(|rate| [rate; 2]).map(link));
        Self {
            fillings: vec![Filling::default(); links.len()],
            links,
            changed: Vec::new(),
            decisions: 0,
            component: Vec::new(),
            ends: BinaryHeap::new(),
            #[cfg(test)]
            rates_set: 0,
        }
    }

    /// Edits the flows between two links. The sender must have been served until now.
    fn edit(&mut self, [up, down]: [u16; 2], change: impl FnOnce(&mut Pair)) {
        let sender = &mut self.links[usize::from(up)];
        let place = sender.place_of(down).unwrap_or_else(|| {
            sender.peers.push((down, 0));
            sender.pairs.push(Pair::default());
            sender.pairs.len() - 1
        });
        let pair = &mut sender.pairs[place];
        change(pair);
        let flows = pair.flows.len() as u32;
        match pair.flows.peek() {
            Some(first) => pair.first_end = f64::from_bits(first.0.end),
            None => drop(sender.pairs.swap_remove(place)),
        }
        sender.set_flows(down, flows);
        self.links[usize::from(down)].set_flows(up, flows);
        self.changed.extend([up, down]);
    }

    fn decide(&mut self, now: Time) {
        let earlier = self.decisions;
        while let Some(link) = self.changed.pop() {
            if self.fillings[usize::from(link)].decision <= earlier {
                self.decisions += 1;
                self.find_component(link);
                self.find_levels();
                self.set_rates(now);
            }
        }
    }

    fn find_component(&mut self, first: u16) {
        self.component.clear();
        self.component.push(first);
        self.fillings[usize::from(first)].decision = self.decisions;
        let mut visited = 0;
        while let Some(index) = self.component.get(visited).copied().map(usize::from) {
            visited += 1;
            let (link, mut rising) = (&self.links[index], 0);
            for &(peer, flows) in &link.peers {
                rising += flows;
                let decision = &mut self.fillings[usize::from(peer)].decision;
                if *decision != self.decisions {
                    *decision = self.decisions;
                    self.component.push(peer);
                }
            }
            self.fillings[index] = Filling {
                decision: self.decisions,
                free: link.capacity,
                rising,
                level: f64::INFINITY,
            };
        }
    }

    /// Progressive filling, which takes links in the order in which they saturate. A share only
    /// rises as other links fill, so stale heap entries are detected when they are popped.
    fn find_levels(&mut self) {
        let entry = |fillings: &[Filling], link: u16| {
            let Filling { free, rising, .. } = fillings[usize::from(link)];
            (rising > 0).then(|| Reverse(((free / f64::from(rising)).to_bits(), link)))
        };
        let links = self.component.iter();
        let mut heap = BinaryHeap::from_iter(links.filter_map(|&l| entry(&self.fillings, l)));
        while let Some(Reverse((_, link))) = heap.pop() {
            let Some(fresh) = entry(&self.fillings, link) else {
                continue;
            };
            if heap.peek().is_some_and(|next| *next > fresh) {
                heap.push(fresh);
                continue;
            }
            let level = f64::from_bits(fresh.0.0);
            self.fillings[usize::from(link)].level = level;
            for &(peer, flows) in &self.links[usize::from(link)].peers {
                let peer = &mut self.fillings[usize::from(peer)];
                peer.rising -= flows;
                peer.free -= f64::from(flows) * level;
            }
        }
    }

    fn set_rates(&mut self, now: Time) {
        let (mut soonest, mut senders) = (u64::MAX, Vec::new());
        for &up in self.component.iter().filter(|&link| link % 2 == 0) {
            let sender = &mut self.links[usize::from(up)];
            let (level, mut seconds) = (self.fillings[usize::from(up)].level, f64::INFINITY);
            sender.serve(now);
            for (pair, &(down, _)) in sender.pairs.iter_mut().zip(&sender.peers) {
                pair.rate = level.min(self.fillings[usize::from(down)].level);
                seconds = seconds.min(pair.seconds_to_first_end());
            }
            #[cfg(test)]
            {
                self.rates_set += sender.pairs.len();
            }
            let nanos = whole_nanos(seconds);
            if nanos < soonest {
                soonest = nanos;
                senders.clear();
            }
            senders.extend((nanos == soonest && nanos < u64::MAX).then_some(up));
        }
        let entry = |up| Reverse((now + Span::from_nanos(soonest), up, self.decisions));
        self.ends.extend(senders.into_iter().map(entry));
    }

    /// Takes out the flows of one sender that have less than a nanosecond to go.
    fn end_flows(&mut self, now: Time, up: u16, ended: &mut Vec<(Time, u32)>) {
        self.links[usize::from(up)].serve(now);
        // Even if rounding leaves no flow ended, the component needs its next entry in `ends`.
        self.changed.push(up);
        let mut place = 0;
        while let Some(pair) = self.links[usize::from(up)].pairs.get(place) {
            if whole_nanos(pair.seconds_to_first_end()) > 0 {
                place += 1;
                continue;
            }
            let (down, _) = self.links[usize::from(up)].peers[place];
            self.edit([up, down], |pair| {
                ended.extend(pair.flows.pop().map(|flow| (now, flow.0.id)));
            });
        }
    }
}

impl Network for FairShares {
    fn start(&mut self, now: Time, demand: Demand, _: Membership) {
        self.links[usize::from(demand.links[0])].serve(now);
        self.edit(demand.links, |pair| {
            pair.flows.push(Reverse(Flow {
                end: (pair.served + demand.size).to_bits(),
                id: demand.flow,
                start: pair.served.to_bits(),
            }));
        });
    }

    fn stop(&mut self, now: Time, demand: &Demand) -> Option<f64> {
        let [up, down] = demand.links;
        let sender = &mut self.links[usize::from(up)];
        sender.serve(now);
        let pair = &sender.pairs[sender.place_of(down)?];
        let flow = pair.flows.iter().find(|flow| flow.0.id == demand.flow)?;
        let sent = pair.served - f64::from_bits(flow.0.start);
        self.edit(demand.links, |pair| {
            pair.flows.retain(|flow| flow.0.id != demand.flow);
        });
        Some(sent)
    }

    fn advance(&mut self, now: Time, mut until: Time, ended: &mut Vec<(Time, u32)>) -> Time {
        self.decide(now);
        while let Some(&Reverse((at, up, decision))) = self.ends.peek()
            && at <= until
        {
            self.ends.pop();
            if self.fillings[usize::from(up)].decision == decision {
                until = at;
                self.end_flows(at, up, ended);
            }
        }
        until
    }

    fn progress(&self, now: Time) -> Vec<(u32, f64)> {
        let mut progress = Vec::new();
        for link in &self.links {
            for pair in &link.pairs {
                let served = pair.served + pair.rate * (now - link.served_until).as_secs_f64();
                let sent =
                    |flow: &Reverse<Flow>| (flow.0.id, served - f64::from_bits(flow.0.start));
                progress.extend(pair.flows.iter().map(sent));
            }
        }
        progress
    }
}
