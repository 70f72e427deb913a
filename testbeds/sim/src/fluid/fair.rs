//! Max-min fairness on a fabric that never blocks, at a cost that a backlog does not raise.
//!
//! The flows between two hosts all have one rate, so a pair of hosts keeps one count of the bytes
//! served to each, and a heap of the counts at which they end.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use weir_schedulers::coflow::{Demand, Membership, whole_nanos};
use weir_wire::{Rate, Span, Time};

use super::ends::Ends;
use super::levels::Levels;
use super::model::Model;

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
    /// What a flow would have sent by [`Sender::served_until`], had it always been present.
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

/// The flows that one host sends.
#[derive(Default)]
struct Sender {
    /// In the order of [`Levels::peers`].
    pairs: Vec<Pair>,
    served_until: Time,
}

impl Sender {
    fn serve(&mut self, now: Time) {
        let seconds = (now - self.served_until).as_secs_f64();
        self.served_until = now;
        for pair in &mut self.pairs {
            pair.served += pair.rate * seconds;
        }
    }
}

fn host(link: u16) -> usize {
    usize::from(link / 2)
}

pub(super) struct FairShares {
    levels: Levels,
    senders: Vec<Sender>,
    /// When the next flow of each sender's link ends.
    ends: Ends,
    /// How many rates have been worked out.
    #[cfg(test)]
    pub(super) rates_set: usize,
}

impl FairShares {
    pub(super) fn new(rates: impl Iterator<Item = Rate>) -> Self {
        let rates = Vec::from_iter(rates);
        Self {
            levels: Levels::new(&rates),
            senders: rates.iter().map(|_| Sender::default()).collect(),
            ends: Ends::new(),
            #[cfg(test)]
            rates_set: 0,
        }
    }

    /// Edits the flows between two links.
    fn edit(&mut self, now: Time, links: [u16; 2], change: impl FnOnce(&mut Pair)) {
        let sender = &mut self.senders[host(links[0])];
        if sender.served_until < now {
            sender.serve(now);
        }
        let place = self.levels.place_of(links).unwrap_or_else(|| {
            sender.pairs.push(Pair::default());
            sender.pairs.len() - 1
        });
        let pair = &mut sender.pairs[place];
        change(pair);
        self.levels.set_flows(links, pair.flows.len() as u32);
        match pair.flows.peek() {
            Some(first) => pair.first_end = f64::from_bits(first.0.end),
            None => drop(sender.pairs.swap_remove(place)),
        }
    }

    fn set_rates(&mut self, now: Time, up: u16) {
        let (sender, mut seconds) = (&mut self.senders[host(up)], f64::INFINITY);
        sender.serve(now);
        for (pair, &(down, _)) in sender.pairs.iter_mut().zip(self.levels.peers(up)) {
            pair.rate = self.levels.rate([up, down]);
            seconds = seconds.min(pair.seconds_to_first_end());
        }
        #[cfg(test)]
        {
            self.rates_set += sender.pairs.len();
        }
        let end = now + Span::from_nanos(whole_nanos(seconds));
        self.ends.set(up.into(), end);
    }

    /// Takes out the flows of one sender that have less than a nanosecond to go.
    fn end_flows(&mut self, now: Time, up: u16, ended: &mut Vec<(Time, u32)>) {
        self.senders[host(up)].serve(now);
        // Even if rounding leaves no flow ended, the next decision must set the sender's next end.
        self.ends.set(up.into(), Time::NEVER);
        self.levels.reconsider(up);
        let mut place = 0;
        while let Some(pair) = self.senders[host(up)].pairs.get(place) {
            if whole_nanos(pair.seconds_to_first_end()) > 0 {
                place += 1;
                continue;
            }
            let (down, _) = self.levels.peers(up)[place];
            self.edit(now, [up, down], |pair| {
                ended.extend(pair.flows.pop().map(|flow| (now, flow.0.id)));
            });
        }
    }
}

impl Model for FairShares {
    fn start(&mut self, now: Time, demand: Demand, _: Membership) {
        self.edit(now, demand.links, |pair| {
            pair.flows.push(Reverse(Flow {
                end: (pair.served + demand.size).to_bits(),
                id: demand.flow,
                start: pair.served.to_bits(),
            }));
        });
    }

    fn stop(&mut self, now: Time, demand: &Demand) -> Option<f64> {
        self.levels.place_of(demand.links)?;
        let mut sent = None;
        self.edit(now, demand.links, |pair| {
            let flow = pair.flows.iter().find(|flow| flow.0.id == demand.flow);
            sent = flow.map(|flow| pair.served - f64::from_bits(flow.0.start));
            pair.flows.retain(|flow| flow.0.id != demand.flow);
        });
        sent
    }

    fn advance(&mut self, now: Time, until: Time, ended: &mut Vec<(Time, u32)>) -> Time {
        for up in self.levels.settle() {
            self.set_rates(now, up);
        }
        let until = until.min(self.ends.first().0);
        while self.ends.first().0 == until {
            self.end_flows(until, self.ends.first().1 as u16, ended);
        }
        until
    }

    fn progress(&self, now: Time) -> Vec<(u32, f64)> {
        let mut progress = Vec::new();
        for sender in &self.senders {
            for pair in &sender.pairs {
                let served = pair.served + pair.rate * (now - sender.served_until).as_secs_f64();
                let sent =
                    |flow: &Reverse<Flow>| (flow.0.id, served - f64::from_bits(flow.0.start));
                progress.extend(pair.flows.iter().map(sent));
            }
        }
        progress
    }
}
