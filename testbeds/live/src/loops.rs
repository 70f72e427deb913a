//! The two poll loops of a run, one for all hosts and one for all switches.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use weir_controller::Topology;
use weir_ports::{Driver, Packet};
use weir_wire::{Node, Span, Time};

use crate::clock::{Clock, LOOPS};
use crate::meter::{Meter, Metered, Tally};
use crate::namespace::joined;
use crate::network::Network;

/// How often the caller is asked whether to go on.
pub(crate) const WATCH_EVERY: Duration = Duration::from_millis(50);
/// How long a frame may stay in the kernel after the end before it counts as lost.
const PATIENCE: Duration = Duration::from_millis(500);
/// The loops' niceness, where they may have it: other work of the same session then rarely takes
/// their cores.
pub(crate) const NICENESS: i32 = -15;

/// What the loops saw.
pub(crate) struct Observed {
    /// The time to which every node has been advanced.
    pub(crate) end: Time,
    pub(crate) links: Tally,
    /// How often a node asked for a buffer and got none.
    pub(crate) failed_allocations: u64,
}

/// Nodes on a network, and when they are to stop.
pub(crate) struct Loops<'a, H, S> {
    pub(crate) topology: &'a Topology,
    pub(crate) network: &'a mut Network,
    pub(crate) hosts: &'a mut [H],
    pub(crate) switches: &'a mut [S],
    /// Asked at every turn; true ends the run.
    pub(crate) is_done: &'a (dyn Fn() -> bool + Sync),
    /// Shown the switches after each of their turns.
    pub(crate) between_turns: &'a Look<'a, S>,
}

type Look<'a, N> = dyn Fn(Time, &[Metered<'_, N>]) + Sync + 'a;

impl<H: Node<Packet> + Send, S: Node<Packet> + Send> Loops<'_, H, S> {
    /// Runs the nodes until `clock` ends, which `watch` may bring about. They keep their frames.
    pub(crate) fn run(self, clock: &Clock, mut watch: impl FnMut()) -> Observed {
        let mut meters = Meter::for_each_node(self.topology);
        let (host_meters, switch_meters) = meters.split_at_mut(self.hosts.len());
        let failures = |drivers: &[Driver]| drivers.iter().map(Driver::failed_allocations).sum();
        let failed_before: u64 = failures(&self.network.drivers);
        let [host_driver, switch_driver] = &mut self.network.drivers;
        let (hosts, switches) = (self.hosts, self.switches);
        let (is_done, look) = (self.is_done, self.between_turns);
        let shared = &Barriers::default();
        let (alive, ended) = mpsc::channel();
        let poll_loop = |own| PollLoop {
            own,
            clock,
            is_done,
            shared,
            _alive: alive.clone(),
        };
        let (first, second) = (poll_loop(0), poll_loop(1));
        drop(alive);
        thread::scope(|scope| {
            let hosts = scope.spawn(|| first.drive(host_driver, hosts, host_meters, &|_, _| ()));
            let switches =
                scope.spawn(|| second.drive(switch_driver, switches, switch_meters, look));
            while ended.recv_timeout(WATCH_EVERY) == Err(RecvTimeoutError::Timeout) {
                watch();
            }
            joined(hosts);
            joined(switches);
        });
        let end = shared.end();
        let mut links = Tally::default();
        for meter in meters {
            links.add(&meter.close(end));
        }
        Observed {
            end,
            links,
            failed_allocations: failures(&self.network.drivers) - failed_before,
        }
    }
}

/// How many loops have reached each barrier.
#[derive(Default)]
struct Barriers {
    ready: AtomicUsize,
    stopped: AtomicUsize,
    finished: AtomicUsize,
    /// The latest time that a stopped loop has seen, in picoseconds.
    last: AtomicU64,
    /// The core on which each loop last had nothing to do.
    cores: [AtomicUsize; LOOPS],
}

impl Barriers {
    fn end(&self) -> Time {
        Time::at(Span::from_picos(self.last.load(Ordering::Relaxed)))
    }
}

/// One loop's view of the run.
struct PollLoop<'a> {
    own: usize,
    clock: &'a Clock,
    is_done: &'a (dyn Fn() -> bool + Sync),
    shared: &'a Barriers,
    _alive: mpsc::Sender<()>,
}

impl PollLoop<'_> {
    fn shares_its_core(&self) -> bool {
        let Ok(core) = nix::sched::sched_getcpu() else {
            return false;
        };
        let cores = &self.shared.cores;
        if cores[self.own].load(Ordering::Relaxed) != core {
            cores[self.own].store(core, Ordering::Relaxed);
        }
        cores
            .iter()
            .all(|other| other.load(Ordering::Relaxed) == core)
    }

    fn drive<N: Node<Packet>>(
        self,
        driver: &mut Driver,
        nodes: &mut [N],
        meters: &mut [Meter],
        look: &Look<'_, N>,
    ) {
        // On Linux this affects only the calling thread. It is optional, so a refusal is ignored.
        let _ = weir_ports::set_niceness(NICENESS);
        let pairs = nodes.iter_mut().zip(meters);
        let mut nodes: Vec<_> = pairs.map(|(node, meter)| Metered { node, meter }).collect();
        let clock = self.clock;
        let latest = std::cell::Cell::new(Time::ZERO);
        let now = || {
            latest.set(latest.get().max(clock.now()));
            latest.get()
        };
        barrier(&self.shared.ready, || ());
        clock.start();
        while latest.get() < clock.end() {
            clock.begin_turn(self.own);
            // Yield only on a shared core. With a core each, yielding would hand it to other work
            // for milliseconds.
            if driver.turn(now, &mut nodes) == 0 && self.shares_its_core() {
                thread::yield_now();
            }
            look(latest.get(), &nodes);
            if (self.is_done)() {
                clock.stop();
            }
        }
        // A loop can read the clock just before the other stops it, so they agree on the end anew.
        clock.begin_turn(self.own);
        let picos = latest.get().elapsed().as_picos();
        self.shared.last.fetch_max(picos, Ordering::Relaxed);
        let mut turn_at = |time| {
            driver.turn(|| time, &mut nodes);
        };
        barrier(&self.shared.stopped, || turn_at(latest.get()));
        let end = self.shared.end();
        turn_at(end);
        barrier(&self.shared.finished, || turn_at(end));
        // Time stands still until every frame that was due has left and arrived.
        let ended = Instant::now();
        while ended.elapsed() < PATIENCE
            && (driver.turn(|| end, &mut nodes) > 0
                || driver.deadline(&nodes[..0]) <= end
                || nodes.iter_mut().any(|node| node.meter.is_waiting(end)))
        {
            thread::yield_now();
        }
    }
}

/// A spinning barrier: waits until every loop has arrived.
fn barrier(arrived: &AtomicUsize, mut meanwhile: impl FnMut()) {
    arrived.fetch_add(1, Ordering::Release);
    while arrived.load(Ordering::Acquire) < LOOPS {
        meanwhile();
        thread::yield_now();
    }
}

impl Drop for PollLoop<'_> {
    /// A loop that panics must not leave the other waiting for it.
    fn drop(&mut self) {
        if thread::panicking() {
            self.clock.stop();
            self.shared.stopped.store(LOOPS, Ordering::Release);
            self.shared.finished.store(LOOPS, Ordering::Release);
        }
    }
}
