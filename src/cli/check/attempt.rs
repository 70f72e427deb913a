//! Running code that may never return.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{panic, thread};

use weir_sweep::Sweep;

use crate::cli::failure::Failure;
use crate::cli::sweep::RunsArgs;
use crate::{Error, Event, Target};

/// How long a run that has passed its limit is given to end by itself, and to say where it was.
const GRACE: Duration = Duration::from_secs(2);

/// The error is what the code under test did wrong.
type Outcome = Result<(), Error>;

/// One sweep, with a time limit for each run.
pub(super) struct Attempt {
    pub(super) runs: Arc<RunsArgs>,
    pub(super) sweep: Sweep,
    pub(super) folder: PathBuf,
    pub(super) label: String,
    pub(super) limit: Duration,
}

impl Attempt {
    /// Does the runs. It fails if something other than the code under test does.
    pub(super) fn make(self) -> Result<Outcome, Failure> {
        if matches!(self.runs.runner()?.target(), Target::Packet | Target::Bmv2) {
            weir_live::obtain_links()?;
        }
        // A run cannot leave a hook that is stuck, so it gets a thread that can be left behind.
        let (limit, (heart, beats)) = (self.limit, mpsc::sync_channel(1));
        let worker = thread::Builder::new().stack_size(8 << 20);
        let worker = worker.spawn(move || self.run(|| _ = heart.try_send(())));
        let worker = worker.map_err(Failure::other)?;
        loop {
            match beats.recv_timeout(limit.saturating_add(GRACE)) {
                Ok(()) => {}
                Err(RecvTimeoutError::Timeout) => return Ok(Err(Error::overdue(limit, None))),
                Err(RecvTimeoutError::Disconnected) => {
                    return worker
                        .join()
                        .unwrap_or_else(|cause| panic::resume_unwind(cause));
                }
            }
        }
    }

    /// Calls `beat` as runs begin and end. Progress says nothing: a live run reports it while stuck.
    fn run(&self, beat: impl Fn() + Send + Sync) -> Result<Outcome, Failure> {
        // A sweep that fails sets its flag, and the next must still run. So each has its own.
        let (stop, bar) = (AtomicBool::new(false), self.runs.bar());
        let signal = weir_ports::stop_on_signal().map_err(Failure::other)?;
        let runner = self.runs.runner()?.time_limit(self.limit).stop_on(&stop);
        let runner = runner.on_event(|event| {
            if matches!(event, Event::SweepStarted { .. } | Event::RunEnded) {
                beat();
            }
            stop.fetch_or(signal.load(Relaxed), Relaxed);
            self.runs.show(event, &bar, &self.folder, &self.label);
        });
        match runner.complete(&self.sweep, &self.folder, None) {
            _ if signal.load(Relaxed) => Err(Failure::other("interrupted; nothing was graded")),
            Ok(()) => Ok(Ok(())),
            Err(cause) if cause.is_of_run() => Ok(Err(cause)),
            Err(cause) => Err(cause.into()),
        }
    }
}
