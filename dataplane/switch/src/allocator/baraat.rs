//! Baraat's FIFO-LM (Dogar et al., SIGCOMM 2014): tasks are served in the order of their ids, but a
//! heavy task shares the link with those behind it, up to the first light one.

use std::collections::VecDeque;

use weir_wire::header::shim::{self, Flags, Kbps, Nanos, Shim};
use weir_wire::plugin::{About, Parameter};
use weir_wire::{Allocator, Bytes, Load, Mtu, Passing, Rate, Span, Time, wire_size};

use super::{Interval, Measured};
use crate::AllocatorType;

pub(crate) const THRESHOLD: Parameter<Option<Bytes>> = Parameter::optional(
    "baraat_threshold",
    Bytes(1)..=Bytes(1_000_000_000_000),
    "A task is heavy above this size. Without it, each port learns one from its latest tasks",
);

pub(crate) static BARAAT: AllocatorType = AllocatorType::new(
    About::new(
        "baraat",
        "Tasks in order of arrival; a heavy one shares with the next",
    )
    .with(&[&THRESHOLD]),
    |values, link| {
        let heavy = values.get(&THRESHOLD);
        Box::new(Baraat::new(link.name, link.rate, link.base_rtt, heavy))
    },
)
.also_on_hosts();

/// The most flows that a port lists. Others are paused until there is room.
const MAX_FLOWS: usize = 4_096;
/// A flow that has missed several requests and then this many RTTs is forgotten.
const EXPIRY_RTTS: u64 = 16;
/// No sender is asked, or believed, to wait more RTTs than this between requests.
const MAX_WAIT_RTTS: u64 = 1_024;
/// The requests of the first task that waits take at most one part in this many of the link.
const REQUEST_PARTS: u64 = 24;
/// The most that a request without payload takes on the wire, which it does in a SYN.
const REQUEST: Bytes = wire_size(90);

/// A task is heavy once it is larger than this percentage of the port's latest tasks.
const HEAVY_PERCENTILE: usize = 80;
/// How many of those are kept, and how many it takes to judge by them.
const HISTORY: usize = 64;
const MIN_HISTORY: usize = 8;
/// Until then, a task is heavy once it has had the link for this long.
const FIRST_THRESHOLD: Span = Span::from_millis(10);

struct Entry {
    flow: u64,
    /// The least that the other ports of its path offer it. All rates are kilobits a second.
    elsewhere: u32,
    /// What it asks for, if it is so near its end that this is less than it could have.
    last_demand: Option<u32>,
    expires: Time,
}

impl Entry {
    /// The most that it can use of this port.
    fn demand(&self) -> u32 {
        self.elsewhere.min(self.last_demand.unwrap_or(u32::MAX))
    }
}

#[derive(Default)]
struct Task {
    id: u32,
    /// What it has sent through this port.
    seen: Bytes,
    flows: Vec<Entry>,
    /// What each of its flows is offered, and how long it should wait between requests.
    offer: u32,
    wait: Span,
}

impl Task {
    fn demands(&self) -> impl Iterator<Item = u64> {
        self.flows.iter().map(|entry| entry.demand().into())
    }

    fn demand(&self) -> u64 {
        self.demands().sum()
    }

    fn is_ending(&self) -> bool {
        self.flows.iter().all(|entry| entry.last_demand.is_some())
    }
}

/// The size above which a task is heavy.
struct Threshold {
    size: Bytes,
    /// The sizes of the latest tasks; `None` if the threshold is fixed.
    history: Option<VecDeque<Bytes>>,
}

impl Threshold {
    fn learn(&mut self, ended: Bytes) {
        let Some(history) = &mut self.history else {
            return;
        };
        history.truncate(HISTORY - 1);
        history.push_front(ended);
        if history.len() >= MIN_HISTORY {
            let mut sizes = Vec::from_iter(history.iter().copied());
            let rank = (sizes.len() * HEAVY_PERCENTILE).div_ceil(100) - 1;
            self.size = *sizes.select_nth_unstable(rank).1;
        }
    }
}

struct Baraat {
    /// What `limited_by` holds when this port's offer is the least.
    name: u32,
    line_rate: Rate,
    mtu: Mtu,
    base_rtt: Span,
    /// The idle RTT, plus the delay of this port's queue.
    rtt: Span,
    /// The line rate, less what drains the queue.
    capacity: u32,
    interval: Interval,
    /// In the order of their ids.
    tasks: Vec<Task>,
    listed: usize,
    threshold: Threshold,
    /// When the offers are next worked out. A flow that comes or goes makes that now.
    next_offers: Time,
    demands: Vec<u64>,
}

/// Max-min fairness: the most that any one of `demands` may have of `capacity`, and what they leave.
fn fair_level(demands: &mut [u64], mut capacity: u64) -> (u64, u64) {
    demands.sort_unstable();
    let mut level = capacity;
    for (sharers, &demand) in (1..=demands.len() as u64).rev().zip(&*demands) {
        level = capacity / sharers;
        if demand >= level {
            return (level, 0);
        }
        capacity -= demand;
    }
    (level, capacity)
}

impl Baraat {
    fn new(name: u32, line_rate: Rate, base_rtt: Span, heavy: Option<Bytes>) -> Self {
        Self {
            name,
            line_rate,
            mtu: Mtu::STANDARD,
            base_rtt,
            rtt: base_rtt,
            capacity: Kbps::from(line_rate).0.get(),
            interval: Interval::default(),
            tasks: Vec::new(),
            listed: 0,
            threshold: Threshold {
                size: heavy.unwrap_or(line_rate.bytes_in(FIRST_THRESHOLD)),
                history: heavy.is_none().then(VecDeque::new),
            },
            next_offers: Time::ZERO,
            demands: Vec::new(),
        }
    }

    /// Sets C = line rate - q / (2 RTT), as PDQ does, and forgets the silent.
    #[cold]
    fn end_interval(&mut self, now: Time, measured: Measured, load: Load) {
        let line = self.line_rate.as_bps() as f64;
        self.rtt = self.base_rtt + Span::from_secs_f64(measured.standing_queue / line);
        // A flow follows a new rate with its next frame. In less time than all need for that, their
        // bursts would look like a standing queue, and pause whoever asked just then.
        let served = self.tasks.iter().filter(|task| task.offer > 0);
        let flows: usize = served.map(|task| task.flows.len()).sum();
        let round = self.line_rate.time_for(self.mtu.wire_size()) * flows as u64;
        let period = (self.rtt * 2).max(round);
        self.capacity = ((line - measured.standing_queue / period.as_secs_f64()) / 1e3) as u32;
        for position in (0..self.tasks.len()).rev() {
            self.forget(position, |entry| entry.expires <= now);
        }
        self.interval.restart(now, period, load);
    }

    fn forget(&mut self, position: usize, is_over: impl Fn(&Entry) -> bool) {
        let flows = &mut self.tasks[position].flows;
        let forgotten = flows.extract_if(.., |entry| is_over(entry)).count();
        if forgotten > 0 {
            (self.listed, self.next_offers) = (self.listed - forgotten, Time::ZERO);
        }
        if flows.is_empty() {
            self.threshold.learn(self.tasks.remove(position).seen);
        }
    }

    /// The positions of a flow's task and of the flow in it. A new flow is listed if there is room.
    fn place(&mut self, flow: u64, shim: &shim::Baraat) -> Option<(usize, usize)> {
        let id = shim.task.get();
        let found = self.tasks.binary_search_by_key(&id, |task| task.id);
        if let Ok(task) = found
            && let Some(entry) = self.tasks[task].flows.iter().position(|e| e.flow == flow)
        {
            return Some((task, entry));
        }
        if self.listed == MAX_FLOWS {
            return None;
        }
        let task = found.unwrap_or_else(|position| {
            let new = Task {
                id,
                ..Task::default()
            };
            self.tasks.insert(position, new);
            position
        });
        self.tasks[task].flows.push(Entry {
            flow,
            elsewhere: shim.rate.0.get(),
            last_demand: None,
            expires: Time::NEVER,
        });
        (self.listed, self.next_offers) = (self.listed + 1, Time::ZERO);
        Some((task, self.tasks[task].flows.len() - 1))
    }

    /// Each group is some heavy tasks and the light one behind them. Its tasks share equally what
    /// the groups before cannot use, and each task's flows share its part. A light task that is
    /// about to end hands the rest of its part to the next light one, which thus joins the group.
    #[cold]
    fn make_offers(&mut self, now: Time) {
        self.next_offers = now + self.base_rtt / 4;
        let request_gap = self.line_rate.time_for(REQUEST) * REQUEST_PARTS;
        let longest_wait = self.base_rtt * MAX_WAIT_RTTS;
        let is_light = |task: &Task| task.seen <= self.threshold.size;
        let (mut left, mut paused) = (u64::from(self.capacity), 0);
        for group in (self.tasks).split_inclusive_mut(|task| is_light(task) && !task.is_ending()) {
            let (mut light_demand, mut heavy_flows) = (0, 0);
            self.demands.clear();
            for task in &*group {
                if is_light(task) {
                    light_demand += task.demand();
                } else {
                    self.demands.push(task.demand());
                    heavy_flows += task.flows.len();
                }
            }
            self.demands
                .extend(group.iter().any(is_light).then_some(light_demand));
            let share;
            (share, left) = fair_level(&mut self.demands, left);
            // The light tasks so far ask for this much of their one share.
            let mut ahead = 0;
            for task in group {
                let part = if is_light(task) {
                    share.saturating_sub(ahead)
                } else {
                    share
                };
                self.demands.clear();
                self.demands.extend(task.demands());
                task.offer = fair_level(&mut self.demands, part).0 as u32;

                // The further back, the rarer the requests, so that their sum stays small.
                paused += u64::from(part == 0);
                let flows = heavy_flows + if is_light(task) { task.flows.len() } else { 0 };
                let least_wait = request_gap * flows as u64;
                task.wait = least_wait;
                if part == 0 {
                    task.wait = least_wait * (paused * paused.min(3));
                    // Behind tasks that are all ending, this one's turn is known to come no sooner.
                    if share > 0 {
                        let turn = self.base_rtt * (ahead - share) / share;
                        task.wait = turn.clamp(least_wait, task.wait);
                    }
                }
                task.wait = task.wait.min(longest_wait);
                ahead += if is_light(task) { task.demand() } else { 0 };
            }
        }
    }

    fn entry(&mut self, flow: u64, shim: &shim::Baraat) -> Option<&mut Entry> {
        let task = self.position_of(shim)?;
        let mut flows = self.tasks[task].flows.iter_mut();
        flows.find(|entry| entry.flow == flow)
    }

    fn position_of(&self, shim: &shim::Baraat) -> Option<usize> {
        let id = shim.task.get();
        self.tasks.binary_search_by_key(&id, |task| task.id).ok()
    }
}

impl Allocator for Baraat {
    fn set_mtu(&mut self, mtu: Mtu) {
        self.mtu = mtu;
    }

    fn on_arrival(&mut self, now: Time, packet: Passing<'_>, size: Bytes, load: Load) {
        if let Some(measured) = self.interval.observe(now, load) {
            self.end_interval(now, measured, load);
        }
        let Some(shim) = shim::Baraat::view_mut(packet.shim) else {
            return;
        };
        if !shim.head.flags.contains(Flags::REQUEST) {
            return;
        }
        // Waiting must not make a task heavy.
        let size = if size > REQUEST { size } else { Bytes::ZERO };
        if shim.head.flags.contains(Flags::RELEASE) {
            if let Some(position) = self.position_of(shim) {
                self.tasks[position].seen += size;
                self.forget(position, |entry| entry.flow == packet.flow);
            }
            return;
        }
        let (mut offer, mut wait) = (0, self.rtt * EXPIRY_RTTS);
        if let Some((task, entry)) = self.place(packet.flow, shim) {
            // The hops before leave `next_rate` at or above `rate`, so only a sender puts it below.
            let demand = shim.next_rate.0.get();
            self.tasks[task].flows[entry].last_demand =
                (demand < shim.rate.0.get()).then_some(demand);
            if self.next_offers <= now {
                self.make_offers(now);
            }
            let task = &mut self.tasks[task];
            task.seen += size;
            (offer, wait) = (task.offer, task.wait);
            task.flows[entry].expires = now + self.rtt * EXPIRY_RTTS + wait * 4;
        }
        let least = shim.rate.0.get();
        shim.next_rate = Kbps(shim.next_rate.0.get().min(offer.max(least)).into());
        if offer < least {
            (shim.rate, shim.limited_by) = (Kbps(offer.into()), self.name.into());
        }
        shim.wait = Nanos::from(wait.max(shim.wait.into()));
    }

    fn on_echo(&mut self, now: Time, packet: Passing<'_>) {
        let Some(echo) = shim::Baraat::view(packet.shim) else {
            return;
        };
        let elsewhere = match echo.limited_by.get() == self.name {
            true => echo.next_rate,
            false => echo.rate,
        };
        let wait = Span::from(echo.wait).min(self.base_rtt * MAX_WAIT_RTTS);
        let expires = now + self.rtt * EXPIRY_RTTS + wait * 4;
        if !echo.head.flags.contains(Flags::RELEASE)
            && let Some(entry) = self.entry(packet.flow, echo)
        {
            (entry.elsewhere, entry.expires) = (elsewhere.0.get(), expires);
        }
    }

    fn allocated(&self, now: Time) -> Option<Rate> {
        let held = |task: &Task| -> u64 {
            let alive = task.flows.iter().filter(|entry| entry.expires > now);
            alive.map(|e| u64::from(e.demand().min(task.offer))).sum()
        };
        let kbps: u64 = self.tasks.iter().map(held).sum();
        Some(Rate::from_bps(kbps * 1_000))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_demands_are_met_and_the_rest_share_equally() {
        assert_eq!(fair_level(&mut [90, 10, 70], 100), (45, 0));
        assert_eq!(fair_level(&mut [30, 10], 100), (90, 60));
    }

    #[test]
    fn the_threshold_follows_the_latest_tasks() {
        let mut threshold = Baraat::new(1, Rate::from_gbps(1), Span::ZERO, None).threshold;
        (1..8).for_each(|size| threshold.learn(Bytes(size)));
        assert_eq!(threshold.size, Bytes(1_250_000));
        (8..=100).for_each(|size| threshold.learn(Bytes(size)));
        assert_eq!(threshold.size, Bytes(36 + 52));
    }
}
