//! Running another program that handles packets, and the priority of threads.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{self, Command};

use crate::sys::check;

/// Has the kernel kill the process of `command` when the thread that spawns it ends, even if that
/// is by SIGKILL.
pub fn end_with_thread(command: &mut Command) {
    let parent = process::id();
    let arrange = move || {
        // SAFETY: takes no pointer.
        check(unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong) })?;
        match std::os::unix::process::parent_id() == parent {
            true => Ok(()),
            false => Err(io::Error::from_raw_os_error(libc::ESRCH)),
        }
    };
    // SAFETY: between fork and exec the closure makes two system calls, and neither allocates nor
    // locks.
    unsafe { command.pre_exec(arrange) };
}

/// Lets the thread with this kernel id run ahead of all ordinary ones, or makes it ordinary again.
/// 0 is the calling thread. It takes `CAP_SYS_NICE`, and suits only a thread that mostly sleeps.
pub fn set_real_time(thread: i32, on: bool) -> io::Result<()> {
    let policy = match on {
        true => libc::SCHED_RR,
        false => libc::SCHED_OTHER,
    };
    // SAFETY: the parameters are plain numbers.
    let mut parameters: libc::sched_param = unsafe { std::mem::zeroed() };
    parameters.sched_priority = on.into();
    // SAFETY: the kernel only reads the parameters, which outlive the call.
    check(unsafe { libc::sched_setscheduler(thread, policy, &parameters) }).map(drop)
}

/// The niceness of the calling thread.
pub fn niceness() -> i32 {
    // SAFETY: takes no pointer, and cannot fail for the caller itself.
    unsafe { libc::getpriority(libc::PRIO_PROCESS, 0) }
}

/// Sets the niceness of the calling thread. Lowering it takes `CAP_SYS_NICE`.
pub fn set_niceness(niceness: i32) -> io::Result<()> {
    // SAFETY: takes no pointer.
    check(unsafe { libc::setpriority(libc::PRIO_PROCESS, 0, niceness) }).map(drop)
}
