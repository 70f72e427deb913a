//! The loop of a cluster's node, on a clock that never waits.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use weir_ports::{Driver, Packet, Trouble};
use weir_rig::Progress;
use weir_scenario::Plan;
use weir_wire::{Node, Span, Time};

use super::attached::Attached;
use super::channel::Failure;
use super::messages::State;

/// The longest sleep, and so how soon the order to stop is noticed.
const NAP: Duration = Duration::from_millis(10);
const CHECK_EVERY: Duration = Duration::from_millis(100);
/// After the end, the ports take frames for this long, since other nodes stop a moment later.
const DRAIN: Duration = Duration::from_millis(300);
/// Or for up to this long, while BMv2 empties its queues.
const LONG_DRAIN: Duration = Duration::from_secs(10);

/// What the agent's other thread sees of the node, and how it stops it.
pub(super) struct Watch {
    progress: Arc<Progress>,
    work: usize,
    stop: AtomicBool,
    ended: AtomicBool,
    log: Mutex<Log>,
}

/// What has gone wrong at a node, and the controller has yet to hear.
#[derive(Default)]
pub(super) struct Log {
    pub(super) notices: Vec<String>,
    /// Those notices that make the run invalid.
    pub(super) problems: Vec<String>,
    pub(super) failure: Option<String>,
}

impl Watch {
    pub(super) fn new(plan: &Plan, progress: Arc<Progress>) -> Self {
        Self {
            progress,
            work: Progress::work_in(plan),
            stop: AtomicBool::new(false),
            ended: AtomicBool::new(false),
            log: Mutex::default(),
        }
    }

    pub(super) fn log(&self) -> MutexGuard<'_, Log> {
        self.log.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn state(&self) -> State {
        let (ended, mut log) = (self.has_ended(), self.log());
        State {
            flows_ended: self.progress.flows_ended() as u32,
            settled: self.work as i32 - self.progress.work_left() as i32,
            ended,
            notices: std::mem::take(&mut log.notices),
            problems: std::mem::take(&mut log.problems),
            failure: log.failure.clone(),
        }
    }

    pub(super) fn has_ended(&self) -> bool {
        self.ended.load(Relaxed)
    }

    pub(super) fn stop(&self) {
        self.stop.store(true, Relaxed);
    }
}

/// A clock with a fixed dilation, and the loop that keeps to it.
pub(super) struct Pace<'a> {
    pub(super) start: Instant,
    pub(super) dilation: f64,
    pub(super) end: Time,
    pub(super) spin: bool,
    /// How long a port may be without its carrier.
    pub(super) carrier_timeout: Duration,
    pub(super) watch: &'a Watch,
}

impl Pace<'_> {
    pub(super) fn now(&self) -> Time {
        let picos = self.start.elapsed().as_nanos() as f64 * (1000.0 / self.dilation);
        Time::at(Span::from_picos(picos as u64)).min(self.end)
    }

    /// Returns the time at which the node stopped; after a failure, the watch has its cause.
    /// `is_busy` checks on the node now and then, and tells whether it has work under way that
    /// belongs to the run.
    pub(super) fn drive<N: Node<Packet>>(
        &self,
        driver: &mut Driver,
        node: Attached<'_, '_, N>,
        is_busy: impl Fn(&mut N) -> Result<bool, Failure>,
    ) -> Time {
        let nodes = &mut [node];
        let mut outcome = self.keep_time(driver, nodes, &is_busy);
        let end = self.now();
        if outcome.is_ok() {
            outcome = drain(driver, nodes, end, &is_busy);
        }
        self.watch.log().failure = outcome.err().map(|cause| cause.to_string());
        self.watch.ended.store(true, Relaxed);
        end
    }

    fn keep_time<N: Node<Packet>>(
        &self,
        driver: &mut Driver,
        nodes: &mut [Attached<'_, '_, N>; 1],
        is_busy: impl Fn(&mut N) -> Result<bool, Failure>,
    ) -> Result<(), Failure> {
        let (mut checked, mut down_since) = (Instant::now(), BTreeMap::new());
        while self.now() < self.end && !self.watch.stop.load(Relaxed) {
            // Frames that come before the start are taken at time zero, when none can be due yet.
            if driver.turn(|| self.now(), nodes) == 0 && !self.spin {
                let due =
                    driver.deadline(nodes).min(self.end).elapsed().as_secs_f64() * self.dilation;
                let due = self.start + Duration::from_secs_f64(due.min(1e9));
                driver.wait(due.saturating_duration_since(Instant::now()).min(NAP));
            }
            if checked.elapsed() > CHECK_EVERY {
                self.check_ports(driver, &mut down_since)?;
                nodes[0].border.check()?;
                is_busy(nodes[0].node)?;
                checked = Instant::now();
            }
        }
        Ok(())
    }

    /// Logs what the ports have noticed. Fails if one is gone, or has been down for too long.
    fn check_ports(
        &self,
        driver: &mut Driver,
        down_since: &mut BTreeMap<String, Instant>,
    ) -> Result<(), Failure> {
        driver.check()?;
        for notice in driver.take_notices() {
            let (mut log, port) = (self.watch.log(), notice.port.name());
            log.notices.push(notice.to_string());
            if notice.trouble == Trouble::NoCarrier {
                down_since.insert(port.to_owned(), Instant::now());
                let problem = "lost its carrier during the run; check the cable, and run again";
                log.problems.push(format!("{port} {problem}"));
            } else if notice.trouble == Trouble::CarrierBack {
                down_since.remove(port);
            }
        }
        let timeout = self.carrier_timeout;
        match down_since.iter().find(|down| down.1.elapsed() > timeout) {
            Some((port, _)) => Err(format!("{port} has had no carrier for {timeout:?}").into()),
            None => Ok(()),
        }
    }
}

/// Takes the frames that are still on their way, with the clock stopped at `end`.
fn drain<N: Node<Packet>>(
    driver: &mut Driver,
    nodes: &mut [Attached<'_, '_, N>; 1],
    end: Time,
    is_busy: impl Fn(&mut N) -> Result<bool, Failure>,
) -> Result<(), Failure> {
    let stopped = Instant::now();
    loop {
        let draining =
            stopped.elapsed() < DRAIN || stopped.elapsed() < LONG_DRAIN && is_busy(nodes[0].node)?;
        match driver.turn(|| end, nodes) {
            _ if !draining => return Ok(()),
            0 => driver.wait(NAP),
            _ => {}
        }
    }
}
