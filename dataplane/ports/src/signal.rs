//! Graceful shutdown on the first signal, and immediate exit on the second.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};

use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};

/// Signals within this many milliseconds are one request: `timeout`, for one, signals both the
/// process and its group.
const ONE_REQUEST: i64 = 500;

static STOP: AtomicBool = AtomicBool::new(false);
/// When the first signal came, in milliseconds.
static FIRST: AtomicI64 = AtomicI64::new(i64::MAX);

/// A flag that SIGINT or SIGTERM sets. Another, over half a second later, ends the process.
pub fn stop_on_signal() -> io::Result<&'static AtomicBool> {
    let handler = SigHandler::Handler(on_signal);
    let action = SigAction::new(handler, SaFlags::SA_RESTART, SigSet::empty());
    for signal in [Signal::SIGINT, Signal::SIGTERM] {
        // SAFETY: the handler uses only atomics and the calls that signal-safety(7) allows.
        unsafe { sigaction(signal, &action)? };
    }
    Ok(&STOP)
}

extern "C" fn on_signal(signal: libc::c_int) {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: the call only fills `time`.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    let now = time.tv_sec * 1000 + time.tv_nsec / 1_000_000;
    STOP.store(true, Ordering::Relaxed);
    if now - FIRST.fetch_min(now, Ordering::Relaxed) > ONE_REQUEST {
        // SAFETY: the default action runs none of our code.
        unsafe {
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
}
