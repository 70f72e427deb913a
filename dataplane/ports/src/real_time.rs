//! A poll loop on the wall clock.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant, SystemTime};

use weir_wire::{Node, Span, Time};

use crate::{Driver, Packet, PortError};

/// [`Time`] counts picoseconds in 64 bits, which last half a day longer than this.
const CLOCK_END: Time = Time::at(Span::from_secs(213 * 24 * 60 * 60));

/// The loop spins for this long after a frame, and before a deadline: waking takes about as long.
const SPIN: Span = Span::from_micros(200);

/// How often the interfaces are checked, and the longest sleep.
const CHECK_EVERY: Span = Span::from_millis(100);

/// Runs a [`Driver`] in real time. It sleeps when there is nothing to do, unless told to spin.
#[derive(Debug)]
pub struct RealTime {
    started: Instant,
    epoch: Duration,
    spin: bool,
}

impl RealTime {
    /// Starts the clock. With `spin`, the loop never sleeps.
    pub fn start(spin: bool) -> Self {
        Self {
            started: Instant::now(),
            epoch: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(),
            spin,
        }
    }

    /// The same clock, for a loop that never sleeps.
    pub(crate) fn spinning(&self) -> Self {
        Self {
            spin: true,
            ..*self
        }
    }

    /// The time since the start.
    #[inline]
    pub fn now(&self) -> Time {
        Time::at(Span::from_nanos(self.started.elapsed().as_nanos() as u64))
    }

    /// The Unix time of the start, for captures.
    pub fn epoch(&self) -> Duration {
        self.epoch
    }

    /// Turns the driver until `stop` is set or `application` breaks.
    ///
    /// `application` runs before every turn. It continues with the time by which it wants to run
    /// again even if nothing happens, or [`Time::NEVER`].
    pub fn run<N: Node<Packet>>(
        &self,
        driver: &mut Driver,
        nodes: &mut [N],
        stop: &AtomicBool,
        mut application: impl FnMut(Time, &mut [N]) -> ControlFlow<(), Time>,
    ) -> Result<(), PortError> {
        self.run_with_driver(driver, nodes, stop, |now, nodes, _| application(now, nodes))
    }

    /// As [`RealTime::run`], for an application that reads the driver's counters.
    pub fn run_with_driver<N: Node<Packet>>(
        &self,
        driver: &mut Driver,
        nodes: &mut [N],
        stop: &AtomicBool,
        mut application: impl FnMut(Time, &mut [N], &mut Driver) -> ControlFlow<(), Time>,
    ) -> Result<(), PortError> {
        let (mut last_frame, mut next_check) = (Time::ZERO, Time::ZERO);
        while !stop.load(Ordering::Relaxed) {
            let now = self.now();
            if now >= next_check {
                if now >= CLOCK_END {
                    return Err(PortError::ClockEnded);
                }
                driver.check()?;
                next_check = now + CHECK_EVERY;
            }
            let ControlFlow::Continue(wanted) = application(now, nodes, driver) else {
                break;
            };
            // A timer that fires in this turn may leave the application something to see.
            let timer = nodes.iter().map(N::deadline).min().unwrap_or(Time::NEVER);
            if driver.turn(|| self.now(), nodes) > 0 {
                last_frame = now;
            } else if !self.spin && now - last_frame > SPIN {
                let deadline = driver.deadline(nodes).min(timer).min(wanted);
                let pause = if deadline <= now {
                    // Work is overdue but no frame moved, so a device is full. Back off.
                    ((now - last_frame) / 64).min(SPIN)
                } else {
                    (deadline - self.now() - SPIN).min(CHECK_EVERY)
                };
                if pause > Span::ZERO {
                    driver.wait(Duration::from_nanos(pause.as_nanos()));
                }
            }
        }
        Ok(())
    }
}
