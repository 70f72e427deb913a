//! One node's ports, divided among poll loops on several cores.

use std::ops::ControlFlow;
use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, Ordering};

use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::unistd::Pid;
use weir_wire::{Node, PortId, Time};

use crate::pool::Pool;
use crate::{Driver, Lateness, Notice, Packet, PortCounters, PortError, RealTime};

/// Confines the calling thread to `core`.
pub fn pin_to(core: usize) -> Result<(), PortError> {
    let mut only = CpuSet::new();
    let pinned = only.set(core);
    let pinned = pinned.and_then(|()| sched_setaffinity(Pid::from_raw(0), &only));
    pinned.map_err(|_| no_such_core(core))
}

/// The cores on which the calling thread may run.
pub fn allowed_cores() -> Vec<usize> {
    let allowed = sched_getaffinity(Pid::from_raw(0)).unwrap_or_default();
    let cores = (0..CpuSet::count()).filter(|&core| allowed.is_set(core) == Ok(true));
    cores.collect()
}

fn no_such_core(core: usize) -> PortError {
    let allowed: Vec<_> = allowed_cores().iter().map(usize::to_string).collect();
    let allowed = allowed.join(",");
    PortError::NoCore { core, allowed }
}

/// Drivers that share one node's ports and one pool, each for a thread of its own.
///
/// Of `n` workers, number `p % n` sends on port `p`. Each receives on some of the queues, and all
/// know the ports by the same ids. A frame may be handed from one worker to another.
pub struct Workers {
    drivers: Vec<Driver>,
    cores: Vec<usize>,
}

impl Workers {
    /// The buffers that each worker may keep to itself, for which the pool needs room.
    pub const CACHED: usize = Pool::CACHED;

    /// Deals out the ports of `driver`'s first node, with a worker for each of `cores`.
    ///
    /// Receive queue `q` of port `p` goes to worker `(p + q) % n`.
    pub fn new(driver: Driver, cores: &[usize]) -> Self {
        Self {
            drivers: driver.deal(cores.len()),
            cores: cores.to_vec(),
        }
    }

    /// Runs each of `nodes` on its worker until `end`, or until `stop` is set, and then takes
    /// back their frames. The loops never sleep. Before each turn, a worker calls `attend` with
    /// its number.
    ///
    /// # Panics
    /// Unless there is one node for each worker.
    pub fn run<N: Node<Packet> + Send>(
        &mut self,
        clock: &RealTime,
        nodes: &mut [N],
        stop: &AtomicBool,
        end: Time,
        attend: impl Fn(usize, Time, &mut N, &mut Driver) + Sync,
    ) -> Result<(), PortError> {
        assert_eq!(nodes.len(), self.drivers.len());
        let (clock, ended) = (&clock.spinning(), &AtomicBool::new(false));
        let pinned = &Barrier::new(nodes.len());
        let work = &|number: usize, driver: &mut Driver, node: &mut N| {
            let _ends_the_others = SetOnDrop(ended);
            let placed = pin_to(self.cores[number]);
            pinned.wait();
            placed?;
            let nodes = std::slice::from_mut(node);
            clock.run_with_driver(driver, nodes, stop, |now, nodes, driver| {
                attend(number, now, &mut nodes[0], driver);
                match now >= end || ended.load(Ordering::Relaxed) {
                    true => ControlFlow::Break(()),
                    false => ControlFlow::Continue(end),
                }
            })
        };
        let outcome = std::thread::scope(|scope| {
            let seats = self.drivers.iter_mut().zip(&mut *nodes).enumerate();
            let threads: Vec<_> = seats
                .map(|(number, (driver, node))| scope.spawn(move || work(number, driver, node)))
                .collect();
            let mut ends = threads.into_iter().map(|thread| thread.join());
            ends.try_for_each(|end| end.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        });
        for (driver, node) in self.drivers.iter_mut().zip(nodes) {
            driver.release(std::slice::from_mut(node));
        }
        outcome
    }

    /// What has passed through a port, over all workers.
    pub fn counters(&mut self, port: PortId) -> PortCounters {
        let shares = self.drivers.iter_mut().map(|d| d.counters(0, port));
        shares.fold(PortCounters::default(), PortCounters::plus)
    }

    /// As [`Driver::take_notices`], over all workers.
    pub fn take_notices(&mut self) -> Vec<Notice> {
        Vec::from_iter(self.drivers.iter_mut().flat_map(Driver::take_notices))
    }

    /// The lateness of the frames sent since the last call.
    pub fn take_lateness(&mut self) -> Lateness {
        let mut all = Lateness::default();
        for driver in &mut self.drivers {
            all.merge(&driver.take_lateness());
        }
        all
    }

    /// As [`Driver::buffers_held`].
    pub fn buffers_held(&self) -> usize {
        let balances = self.drivers.iter().map(Driver::balance);
        balances.sum::<isize>().unsigned_abs()
    }
}

struct SetOnDrop<'a>(&'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}
