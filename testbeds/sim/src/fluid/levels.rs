//! Max-min fair rates, mended around each change.
//!
//! A full link has a *level*: the rate of the flows that it holds back. A flow's rate is the lower
//! level of its two links. After a change, progressive filling runs over a small region of links,
//! with the levels around it held fixed. The region grows until no link outside it is disturbed.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use weir_wire::Rate;

/// Rates that differ by less than this share are the same but for rounding.
const ROUNDING: f64 = 1e-12;

/// Where most links share flows, a region grows over many rounds. So once the rounds come to one
/// part in this many of all peers, one round over every connected link is cheaper.
const DENSE: usize = 8;

/// One direction of a host's link.
#[derive(Clone, Copy, Default)]
struct Link {
    capacity: f64,
    /// Infinite unless it holds flows back.
    level: f64,
    is_in_region: bool,
    /// In the region: its level before the change, what is free, and the flows still rising.
    old_level: f64,
    free: f64,
    rising: u32,
}

/// A step of progressive filling. It orders by rate, as floats that are not negative are ordered
/// as their bits are.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Step {
    rate: u64,
    link: u16,
    /// How many of its flows a link outside the region stops here. With 0, the link itself fills.
    stopped: u32,
}

/// Links are numbered as in [`Demand::links`](weir_schedulers::coflow::Demand::links).
pub(super) struct Levels {
    links: Vec<Link>,
    peers: Vec<Vec<(u16, u32)>>,
    /// The sum of the lengths of `peers`.
    all_peers: usize,
    region: Vec<u16>,
    steps: BinaryHeap<Reverse<Step>>,
}

impl Levels {
    pub(super) fn new(hosts: &[Rate]) -> Self {
        let link = |rate: &Rate| Link {
            capacity: rate.as_bps() as f64 / 8.0,
            level: f64::INFINITY,
            ..Link::default()
        };
        Self {
            links: hosts.iter().flat_map(|rate| [link(rate); 2]).collect(),
            peers: vec![Vec::new(); 2 * hosts.len()],
            all_peers: 0,
            region: Vec::new(),
            steps: BinaryHeap::new(),
        }
    }

    /// Each link that `link` shares flows with, and how many. A new one goes last, and the last
    /// takes the place of one that leaves.
    pub(super) fn peers(&self, link: u16) -> &[(u16, u32)] {
        &self.peers[usize::from(link)]
    }

    /// The place of the second link among the peers of the first.
    pub(super) fn place_of(&self, [link, peer]: [u16; 2]) -> Option<usize> {
        self.peers(link).iter().position(|known| known.0 == peer)
    }

    /// The rate of each flow between two links.
    pub(super) fn rate(&self, links: [u16; 2]) -> f64 {
        self.link(links[0]).level.min(self.link(links[1]).level)
    }

    pub(super) fn set_flows(&mut self, [up, down]: [u16; 2], flows: u32) {
        for [link, peer] in [[up, down], [down, up]] {
            let place = self.place_of([link, peer]);
            let peers = &mut self.peers[usize::from(link)];
            self.all_peers -= peers.len();
            match place {
                Some(place) if flows == 0 => _ = peers.swap_remove(place),
                Some(place) => peers[place].1 = flows,
                None => peers.push((peer, flows)),
            }
            self.all_peers += peers.len();
            self.reconsider(link);
        }
    }

    /// Takes `link` into the region of the next [`Levels::settle`].
    pub(super) fn reconsider(&mut self, link: u16) {
        let state = &mut self.links[usize::from(link)];
        if !state.is_in_region {
            (state.is_in_region, state.old_level) = (true, state.level);
            self.region.push(link);
        }
    }

    /// Makes the rates fair again. Gives the senders' links at which any may have changed.
    pub(super) fn settle(&mut self) -> Vec<u16> {
        let mut work = 0;
        let mut senders = loop {
            let peers = self.region.iter().map(|&link| self.peers(link).len());
            work += peers.sum::<usize>();
            if work * DENSE > self.all_peers {
                self.take_in_all_connected();
                self.fill_region();
                break Vec::new();
            }
            self.fill_region();
            let (size, border) = (self.region.len(), self.disturbed());
            for &link in &border {
                if self.link(link).level.is_finite() || self.is_overfull(link) {
                    self.reconsider(link);
                }
            }
            if self.region.len() == size {
                break border;
            }
        };
        for link in self.region.drain(..) {
            self.links[usize::from(link)].is_in_region = false;
            senders.push(link);
        }
        senders.retain(|link| link % 2 == 0);
        senders
    }

    fn link(&self, link: u16) -> &Link {
        &self.links[usize::from(link)]
    }

    fn take_in_all_connected(&mut self) {
        let mut visited = 0;
        while let Some(&link) = self.region.get(visited) {
            visited += 1;
            for &(peer, _) in &self.peers[usize::from(link)] {
                if !std::mem::replace(&mut self.links[usize::from(peer)].is_in_region, true) {
                    self.region.push(peer);
                }
            }
        }
    }

    /// The links outside the region that carry a flow whose rate has changed.
    fn disturbed(&self) -> Vec<u16> {
        let mut border = Vec::new();
        for &link in &self.region {
            let state = self.link(link);
            let lower = state.level.min(state.old_level) * (1.0 + ROUNDING);
            if lower < state.level.max(state.old_level) {
                let feels = |peer: &Link| !peer.is_in_region && lower < peer.level;
                let peers = self.peers(link).iter().map(|peer| peer.0);
                border.extend(peers.filter(|&peer| feels(self.link(peer))));
            }
        }
        border.sort_unstable();
        border.dedup();
        border
    }

    fn is_overfull(&self, link: u16) -> bool {
        let load = |&(peer, flows): &(u16, u32)| f64::from(flows) * self.link(peer).level;
        self.peers(link).iter().map(load).sum::<f64>() > self.link(link).capacity
    }

    /// Progressive filling, which takes links in the order in which they saturate. A share only
    /// rises as other links fill, so stale steps are put right when they come first.
    fn fill_region(&mut self) {
        for &link in &self.region {
            let mut rising = 0;
            for &(peer, stopped) in &self.peers[usize::from(link)] {
                let peer = &self.links[usize::from(peer)];
                rising += stopped;
                if !peer.is_in_region && peer.level.is_finite() {
                    let rate = peer.level.to_bits();
                    self.steps.push(Reverse(Step {
                        rate,
                        link,
                        stopped,
                    }));
                }
            }
            let state = &mut self.links[usize::from(link)];
            (state.level, state.free, state.rising) = (f64::INFINITY, state.capacity, rising);
            self.steps.extend(state.fills(link));
        }
        while let Some(Reverse(step)) = self.steps.peek().copied() {
            let state = &mut self.links[usize::from(step.link)];
            let fresh = state.fills(step.link).filter(|_| step.stopped == 0);
            let Some(Reverse(fresh)) = fresh else {
                self.steps.pop();
                state.stop(step.stopped, f64::from_bits(step.rate));
                continue;
            };
            if fresh.rate > step.rate {
                *self.steps.peek_mut().expect("it was just seen") = Reverse(fresh);
                continue;
            }
            self.steps.pop();
            let level = f64::from_bits(fresh.rate);
            state.level = level;
            for &(peer, flows) in &self.peers[usize::from(step.link)] {
                let peer = &mut self.links[usize::from(peer)];
                if peer.is_in_region {
                    peer.stop(flows, level);
                }
            }
        }
    }
}

impl Link {
    /// The step at which it would fill if no more of its flows were stopped.
    fn fills(&self, link: u16) -> Option<Reverse<Step>> {
        (self.rising > 0).then_some(Reverse(Step {
            rate: (self.free / f64::from(self.rising)).to_bits(),
            link,
            stopped: 0,
        }))
    }

    fn stop(&mut self, flows: u32, rate: f64) {
        self.rising -= flows;
        self.free -= f64::from(flows) * rate;
    }
}
