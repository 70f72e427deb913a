//! The polling thread, and how application threads share the host with it.

use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use weir_hoststack::Host;
use weir_ports::{Driver, PortError};
use weir_wire::{Span, Time};

use crate::state::{Key, State};

/// The thread spins for this long after a frame, and before a deadline: waking takes about as long.
const SPIN: Span = Span::from_micros(200);
/// How often the interface is checked, and the longest sleep.
const CHECK_EVERY: Span = Span::from_millis(100);
/// How long connections have to close in order after the last socket is dropped.
const LINGER: Span = Span::from_secs(5);

struct Shared {
    state: Mutex<State>,
    /// How many application threads wait for the state. The lock is not fair, so the polling thread
    /// yields to them.
    callers: AtomicUsize,
    started: Instant,
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn time_of(&self, instant: Instant) -> Time {
        let nanos = instant.saturating_duration_since(self.started).as_nanos();
        Time::at(Span::from_nanos(nanos.try_into().unwrap_or(u64::MAX)))
    }

    fn now(&self) -> Time {
        self.time_of(Instant::now())
    }

    fn poll(
        &self,
        driver: &mut Driver,
        mut bell: &UnixStream,
        spin: bool,
    ) -> Result<(), PortError> {
        let (mut last_frame, mut next_check) = (Time::ZERO, Time::ZERO);
        loop {
            while self.callers.load(Relaxed) > 0 {
                thread::yield_now();
            }
            let mut state = self.lock();
            let moved = driver.turn(|| self.now(), std::slice::from_mut(&mut state.host));
            let now = self.now();
            state.dispatch(now);
            if moved > 0 {
                last_frame = now;
            }
            let has_lingered = |since| state.connections.is_empty() || now - since > LINGER;
            if moved == 0 && state.abandoned.is_some_and(has_lingered) {
                return Ok(());
            }
            let deadline = driver.deadline(std::slice::from_ref(&state.host));
            let pause = match spin || now - last_frame <= SPIN {
                true => Span::ZERO,
                // Work is overdue but no frame moved, so a device is full. Back off.
                false if deadline <= now => ((now - last_frame) / 64).min(SPIN),
                false => (deadline - now - SPIN).min(CHECK_EVERY),
            };
            state.asleep = pause > Span::ZERO;
            drop(state);
            if now >= next_check {
                driver.check()?;
                // Notices stay in the driver, which bounds them, until the application has taken
                // the earlier ones.
                let mut state = self.lock();
                if state.notices.is_empty() {
                    state.notices = driver.take_notices();
                }
                next_check = now + CHECK_EVERY;
            }
            if pause > Span::ZERO {
                driver.wait(Duration::from_nanos(pause.as_nanos()));
                let _ = bell.read(&mut [0; 64]);
            }
        }
    }
}

/// Tells callers that the thread is gone, however it ends.
struct Running(Arc<Shared>);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.lock().fail("the stack has stopped".into());
    }
}

/// How long a call may block.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Patience {
    pub(crate) nonblocking: bool,
    pub(crate) timeout: Option<Duration>,
}

/// A host that is being polled. Dropping it lets connections close, and then closes the port.
pub(crate) struct Engine {
    shared: Arc<Shared>,
    bell: UnixStream,
    thread: Option<JoinHandle<()>>,
}

impl Engine {
    pub(crate) fn start(mut driver: Driver, host: Host, spin: bool) -> io::Result<Self> {
        let (bell, heard) = UnixStream::pair()?;
        bell.set_nonblocking(true)?;
        heard.set_nonblocking(true)?;
        driver.wake_on(heard.as_raw_fd());
        let shared = Arc::new(Shared {
            state: Mutex::new(State::new(host)),
            callers: AtomicUsize::new(0),
            started: Instant::now(),
        });
        let running = Running(shared.clone());
        let thread = thread::Builder::new().name("weir".into()).spawn(move || {
            if let Err(cause) = running.0.poll(&mut driver, &heard, spin) {
                running.0.lock().fail(cause.to_string());
            }
        })?;
        Ok(Self {
            shared,
            bell,
            thread: Some(thread),
        })
    }

    pub(crate) fn time_of(&self, instant: Instant) -> Time {
        self.shared.time_of(instant)
    }

    /// Acts on the state at once.
    pub(crate) fn with<T>(&self, act: impl FnOnce(&mut State, Time) -> T) -> T {
        self.shared.callers.fetch_add(1, Relaxed);
        let mut state = self.shared.lock();
        self.shared.callers.fetch_sub(1, Relaxed);
        let now = self.shared.now();
        let outcome = act(&mut state, now);
        state.dispatch(now);
        if std::mem::take(&mut state.asleep) {
            let _ = (&self.bell).write(&[0]);
        }
        outcome
    }

    /// Repeats `attempt` whenever `key` changes, until it gives something or `patience` ends.
    pub(crate) fn until<T>(
        &self,
        key: Key,
        patience: Patience,
        mut attempt: impl FnMut(&mut State, Time) -> io::Result<Option<T>>,
    ) -> io::Result<T> {
        let started = Instant::now();
        loop {
            let left = patience
                .timeout
                .map(|all| all.saturating_sub(started.elapsed()));
            let gives_up = patience.nonblocking || left == Some(Duration::ZERO);
            let outcome = self.with(|state, now| {
                if let Some(cause) = &state.failure {
                    return Err(io::Error::new(ErrorKind::NetworkDown, cause.clone()));
                }
                let outcome = attempt(state, now)?;
                if outcome.is_none() && !gives_up {
                    let (waiting, me) = (state.waiting.entry(key).or_default(), thread::current());
                    waiting.retain(|other| other.id() != me.id());
                    waiting.push(me);
                }
                Ok(outcome)
            })?;
            match (outcome, left) {
                (Some(outcome), _) => return Ok(outcome),
                _ if gives_up => return Err(ErrorKind::WouldBlock.into()),
                (None, Some(left)) => thread::park_timeout(left),
                (None, None) => thread::park(),
            }
        }
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.with(|state, now| state.abandoned = Some(now));
        let _ = self.thread.take().map(JoinHandle::join);
    }
}
