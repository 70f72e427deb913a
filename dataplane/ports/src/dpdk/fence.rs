//! Keeps DPDK's interrupt thread away from memif ports that are in use.
//!
//! When its peer leaves, the memif driver unmaps their rings from that thread, without waiting for
//! a burst that is under way. So we register one more event, which is always ready, and the thread
//! sleeps in its handler. Whenever the thread is outside that handler it holds a write lock, and
//! bursts take the read lock.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::{OnceLock, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::time::Duration;

use weir_dpdk_sys as sys;

/// Every other event may wait this long.
const REST: Duration = Duration::from_millis(5);
/// The shorter sleep, used while a port awaits the dozen messages that connect it.
const SHORT_REST: Duration = Duration::from_micros(100);

/// The memif ports that are open.
static PORTS: RwLock<Vec<u16>> = RwLock::new(Vec::new());

type Turn = RwLockWriteGuard<'static, Vec<u16>>;

fn take_turn() -> Turn {
    PORTS.write().unwrap_or_else(PoisonError::into_inner)
}

/// The fence around one port.
#[derive(Debug)]
pub(super) struct Fence(u16);

impl Fence {
    /// DPDK must have been started. The error is DPDK's code.
    pub(super) fn around(port: u16) -> Result<Self, c_int> {
        static RESULT: OnceLock<c_int> = OnceLock::new();
        // SAFETY: `rest` ignores its argument, and never unwinds.
        match *RESULT.get_or_init(|| unsafe { sys::weir_call_between_interrupts(Some(rest)) }) {
            0 => take_turn().push(port),
            code => return Err(code),
        }
        Ok(Self(port))
    }

    /// No interrupt is handled until the guard is dropped.
    #[inline]
    pub(super) fn enter(&self) -> RwLockReadGuard<'static, Vec<u16>> {
        PORTS.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// Forgets the port, which must be closed before the guard is dropped.
    pub(super) fn remove(self) -> Turn {
        let mut turn = take_turn();
        turn.retain(|&port| port != self.0);
        turn
    }
}

extern "C" fn rest(_: *mut c_void) {
    thread_local!(static TURN: Cell<Option<Turn>> = const { Cell::new(None) });
    // SAFETY: a port stays open for as long as it is listed.
    let is_up = |&port: &u16| unsafe { sys::weir_link_speed(port) } >= 0;
    let all_up = |ports: Turn| ports.iter().all(is_up);
    std::thread::sleep(match TURN.take().is_some_and(all_up) {
        true => REST,
        false => SHORT_REST,
    });
    TURN.set(Some(take_turn()));
}
