//! Keeps other work on the machine from delaying a run, where it has the right to.
//!
//! A frame passes five threads, and each may have to wait out another program's time slice. Niceness
//! does not prevent that, but real-time scheduling does.

use std::fs;

use weir_ports::{niceness, set_niceness, set_real_time};

use super::Process;
use crate::loops::NICENESS;

/// The calling thread's priority, which falls back when this is dropped.
pub(super) struct Priority {
    niceness: i32,
    real_time: bool,
}

impl Priority {
    /// As urgent as the processes are when they start.
    pub(super) fn high() -> Self {
        let niceness = niceness();
        let _ = set_niceness(NICENESS);
        Self {
            niceness,
            real_time: false,
        }
    }

    /// Ahead of all ordinary work, along with `processes`. They must be known to leave time for it.
    pub(super) fn real_time<'a>(processes: impl IntoIterator<Item = &'a Process>) -> Self {
        let folders = processes
            .into_iter()
            .map(|p| format!("/proc/{}/task", p.id()));
        for thread in folders.flat_map(fs::read_dir).flatten().flatten() {
            if let Ok(id) = thread.file_name().to_string_lossy().parse() {
                let _ = set_real_time(id, true);
            }
        }
        let mut priority = Self::high();
        priority.real_time = set_real_time(0, true).is_ok();
        priority
    }
}

impl Drop for Priority {
    fn drop(&mut self) {
        if self.real_time {
            let _ = set_real_time(0, false);
        }
        let _ = set_niceness(self.niceness);
    }
}
