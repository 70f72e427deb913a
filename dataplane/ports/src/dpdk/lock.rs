//! The lock around DPDK's control calls, and the state that it guards.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A lock held during control calls, few of which are thread-safe.
pub(super) type Control = MutexGuard<'static, State>;

pub(super) struct State {
    pub(super) started: bool,
    /// The ports that are open, so that none is opened twice.
    pub(super) open_ports: Vec<u16>,
}

pub(super) fn control() -> Control {
    static STATE: Mutex<State> = Mutex::new(State {
        started: false,
        open_ports: Vec::new(),
    });
    STATE.lock().unwrap_or_else(PoisonError::into_inner)
}
