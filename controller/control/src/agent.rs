//! [`Control`] of switches that belong to a packet loop.
//!
//! The [`Agent`] does the slow work on its caller's thread, and leaves a job in a shared slot.
//! Between turns, the loop's [`Attendant`] reads one flag; if it is set, it copies counters into
//! the job. The loop never blocks on the slot and wakes no thread: the agent polls.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use weir_switch::{
    AllocatorType, Forwarding, PortCounters, QueueType, Switch, SwitchConfig, SwitchCounters,
    SwitchFeatures,
};
use weir_wire::{Frame, LinkCounters, PortId, Time};

use crate::change::{Plugins, check_features};
use crate::{Change, Control, Counts, Described, Error, NamedRoute, frames_held};
use crate::{PortState, Routing, Snapshot, SwitchState};

/// How long to wait for the packet loop to take a job. An idle loop sleeps 100 ms at a time.
const PATIENCE: Duration = Duration::from_secs(1);
const POLL_EVERY: Duration = Duration::from_millis(2);
/// The least interval between two jobs, however many clients ask.
const REST: Duration = Duration::from_millis(20);

/// What clients may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Access {
    /// Read the switches of a scenario.
    Watch,
    /// Also change them.
    Change {
        /// The limit on [`frames_held`] for any one switch.
        frames: usize,
    },
}

#[derive(Default)]
struct Slot {
    asked: AtomicBool,
    job: Mutex<Job>,
}

#[derive(Default)]
struct Job {
    changes: Vec<Reconfiguration>,
    now: Time,
    dilation: f64,
    switches: Vec<SwitchCounters>,
    ports: Vec<Reading>,
    /// With [`Access::Change`], for each port: frames received, and those lost outside it.
    received: Vec<u64>,
    device_drops: Vec<(usize, &'static str, u64)>,
}

/// The settings that one switch has, and those wanted.
struct Reconfiguration {
    switch: usize,
    old: SwitchConfig,
    new: SwitchConfig,
}

struct Reading {
    queue: PortCounters,
    link: LinkCounters,
    waiting: u32,
    area: f64,
}

/// The two ends of control over `switches`: one for a server, one for their loop.
pub fn attach(switches: Vec<Described>, access: Access) -> (Agent, Attendant) {
    let job = Job {
        switches: Vec::with_capacity(switches.len()),
        ports: Vec::with_capacity(switches.iter().map(|switch| switch.ports.len()).sum()),
        ..Job::default()
    };
    let slot = Arc::new(Slot {
        job: job.into(),
        ..Slot::default()
    });
    let agent = Agent {
        slot: slot.clone(),
        switches,
        access,
        answered: None,
        plugins: Plugins::default(),
        features: Vec::new(),
    };
    (agent, Attendant(slot))
}

/// The packet loop's end.
pub struct Attendant(Arc<Slot>);

impl Attendant {
    /// Whether a job waits. This is cheap enough for every turn.
    #[inline]
    pub fn is_asked(&self) -> bool {
        self.0.asked.load(Ordering::Relaxed)
    }

    /// Does the job for [`Access::Watch`].
    pub fn report<'a, F: Frame + 'a>(
        &self,
        now: Time,
        dilation: f64,
        switches: impl Iterator<Item = &'a Switch<F>>,
    ) {
        self.work(|job| job.read(now, dilation, switches));
    }

    /// Does the job for [`Access::Change`]. `device` tells what a port has received, and what it
    /// has lost outside the switch.
    pub fn attend<F: Frame, D: Iterator<Item = (&'static str, u64)>>(
        &self,
        now: Time,
        switch: &mut Switch<F>,
        mut device: impl FnMut(PortId) -> (u64, D),
    ) {
        let switches = std::slice::from_mut(switch);
        self.attend_all(now, switches, |port| device(PortId(port as u16)));
    }

    /// As [`Attendant::attend`], for several switches. Their ports are numbered through, in order.
    pub fn attend_all<F: Frame, D: Iterator<Item = (&'static str, u64)>>(
        &self,
        now: Time,
        switches: &mut [Switch<F>],
        mut device: impl FnMut(usize) -> (u64, D),
    ) {
        self.work(|job| {
            for Reconfiguration { switch, old, new } in &job.changes {
                switches[*switch].reconfigure(old, new);
            }
            job.read(now, 1.0, switches.iter());
            for port in 0..job.ports.len() {
                let (received, drops) = device(port);
                job.received.push(received);
                let drops = drops.map(|(cause, count)| (port, cause, count));
                job.device_drops.extend(drops);
            }
        });
    }

    #[cold]
    fn work(&self, work: impl FnOnce(&mut Job)) {
        // The flag is read again under the lock, as the agent may just have given up.
        if let Ok(mut job) = self.0.job.try_lock()
            && self.is_asked()
        {
            work(&mut job);
            self.0.asked.store(false, Ordering::Relaxed);
        }
    }
}

impl Job {
    fn read<'a, F: Frame + 'a>(
        &mut self,
        now: Time,
        dilation: f64,
        switches: impl Iterator<Item = &'a Switch<F>>,
    ) {
        (self.now, self.dilation) = (now, dilation);
        self.switches.clear();
        self.ports.clear();
        self.received.clear();
        self.device_drops.clear();
        for switch in switches {
            self.switches.push(*switch.counters());
            self.ports.extend(switch.ports().iter().map(|port| Reading {
                queue: *port.counters(),
                link: *port.link().counters(),
                waiting: port.waiting(),
                area: port.queue_area(now),
            }));
        }
    }
}

/// The server's end.
pub struct Agent {
    slot: Arc<Slot>,
    switches: Vec<Described>,
    access: Access,
    answered: Option<Instant>,
    plugins: Plugins,
    features: Vec<SwitchFeatures>,
}

impl Agent {
    /// Lets changes name these queues and allocators, besides the built-in ones.
    pub fn knowing(
        mut self,
        queues: impl IntoIterator<Item = &'static QueueType>,
        allocators: impl IntoIterator<Item = &'static AllocatorType>,
    ) -> Self {
        self.plugins.queues.extend(queues);
        self.plugins.allocators.extend(allocators);
        self
    }

    /// Refuses changes that do not go with `features`, which has an entry for each switch.
    pub fn keeping(self, features: Vec<SwitchFeatures>) -> Self {
        Self { features, ..self }
    }

    fn job(&self) -> MutexGuard<'_, Job> {
        self.slot.job.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Has the loop make `changes` and read its counters. On failure it has done neither.
    fn ask(&mut self, changes: Vec<Reconfiguration>) -> Result<(), Error> {
        if let Some(answered) = self.answered {
            thread::sleep(REST.saturating_sub(answered.elapsed()));
        }
        self.job().changes = changes;
        let (asked, started) = (&self.slot.asked, Instant::now());
        asked.store(true, Ordering::Release);
        while asked.load(Ordering::Relaxed) && started.elapsed() < PATIENCE {
            thread::sleep(POLL_EVERY);
        }
        let held = self.job();
        let ignored = asked.swap(false, Ordering::Relaxed);
        drop(held);
        if ignored {
            let why = "the switch is starting or stopping, and not forwarding; try again";
            return Err(Error::Unavailable(why.into()));
        }
        self.answered = Some(Instant::now());
        Ok(())
    }

    fn routing(&self, switch: &Described) -> Option<Routing> {
        (self.access != Access::Watch).then(|| match &switch.config.forwarding {
            Forwarding::Learning => Routing::Learning,
            Forwarding::Routed { routes, .. } => {
                let named = |route| NamedRoute::of(route, &switch.ports);
                Routing::Routes(routes.iter().map(named).collect())
            }
        })
    }
}

fn counts(named: impl IntoIterator<Item = (&'static str, u64)>) -> Counts {
    let owned = |(cause, count): (&str, u64)| (cause.to_owned(), count);
    named.into_iter().map(owned).collect()
}

impl Control for Agent {
    fn snapshot(&mut self) -> Result<Snapshot, Error> {
        self.ask(Vec::new())?;
        let job = self.job();
        let mut readings = job.ports.iter().enumerate();
        let mut ports_of = |switch: &Described| {
            let described = switch.ports.iter().zip(&switch.config.ports);
            let ports = described.zip(readings.by_ref());
            let states = ports.map(|((name, config), (index, reading))| {
                let (queue, link) = (reading.queue, reading.link);
                let lost = [
                    ("injected_loss", link.lost),
                    ("link_down", link.lost_while_down),
                ];
                let outside = job.device_drops.iter().filter(|drop| drop.0 == index);
                let outside = outside.map(|&(_, cause, count)| (cause, count));
                PortState {
                    name: name.clone(),
                    settings: config.into(),
                    rx_packets: job.received.get(index).copied(),
                    tx_packets: link.packets,
                    tx_wire_bytes: link.wire_bytes.0,
                    queue_pkts: reading.waiting,
                    queue_pkt_seconds: Some(reading.area),
                    marks: queue.marks,
                    drops: counts(queue.drops().chain(lost).chain(outside)),
                }
            });
            states.collect()
        };
        let switches = self.switches.iter().zip(&job.switches);
        let switches = switches.map(|(switch, counters)| SwitchState {
            name: switch.name.clone(),
            discards: counts(counters.discards()),
            routing: self.routing(switch),
            ports: ports_of(switch),
        });
        Ok(Snapshot {
            time_ns: job.now.elapsed().as_nanos(),
            dilation: job.dilation,
            read_only: self.access == Access::Watch,
            switches: switches.collect(),
        })
    }

    fn change(&mut self, switch: Option<&str>, change: &Change) -> Result<(), Error> {
        let Access::Change { frames } = self.access else {
            return Err(Error::Refused(
                "the results of a run must follow from its scenario, so it can only be watched; \
                 run it again with --set"
                    .into(),
            ));
        };
        let mut changes = Vec::new();
        for (switch, change) in change.by_switch(&self.switches, switch)? {
            let new = change.applied_with(&self.switches[switch], &self.plugins)?;
            (self.features.get(switch))
                .map_or(Ok(()), |features| check_features(&new, features))?;
            let needed = frames_held(&new);
            if needed > frames {
                return Err(Error::Refused(format!(
                    "queues and links would hold {needed} frames, and the switch has memory for \
                     {frames}; ask for less, or start it with a greater --spare-frames"
                )));
            }
            let old = self.switches[switch].config.clone();
            changes.push(Reconfiguration { switch, old, new });
        }
        self.ask(changes)?;
        let made = std::mem::take(&mut self.job().changes);
        for Reconfiguration { switch, new, .. } in made {
            self.switches[switch].config = new;
        }
        Ok(())
    }
}
