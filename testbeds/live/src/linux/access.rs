//! `weir exec`: running other programs on the Linux hosts of a run or a testbed.
//!
//! They start in a PID namespace, whose init process only waits for our end of a pipe to close.
//! However we exit, the init process does too, and the kernel then kills all the others.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};

use caps::Capability;
use nix::libc::SI_KERNEL;
use nix::sched::{CloneFlags, setns, unshare};
use nix::sys::signal::{SigSet, Signal, kill};
use nix::sys::signalfd::SignalFd;
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};
use weir_controller::control::{Note, RuntimeFolder};

use super::Machine;
use crate::Error;
use crate::namespace::{make_ambient, on_own_thread};

const KIND: &str = "hosts";

/// The contents of the lock file in the runtime folder.
#[derive(Serialize, Deserialize)]
struct Directory {
    /// The first process of the PID namespace.
    init: u32,
    /// For each host, the owner's descriptor of its network namespace.
    hosts: BTreeMap<String, i32>,
}

/// Makes the hosts available to [`exec`], until it is dropped.
pub(crate) struct ExecAccess {
    _note: Note,
    _init: InitProcess,
}

struct InitProcess(Child);

impl Drop for InitProcess {
    /// The wait is bounded, since init lingers until every `exec` has reaped its command.
    fn drop(&mut self) {
        let _ = self.0.kill();
        let mut tries = 0..100;
        while tries.next().is_some() && matches!(self.0.try_wait(), Ok(None)) {
            std::thread::sleep(std::time::Duration::from_millis(2));
        }
    }
}

impl ExecAccess {
    pub(super) fn open<'a>(machines: impl Iterator<Item = &'a Machine>) -> Result<Self, Error> {
        let init = on_own_thread(|| {
            unshare(CloneFlags::CLONE_NEWPID)?;
            let mut init = Command::new("cat");
            init.stdin(Stdio::piped()).process_group(0);
            init.stdout(Stdio::null()).stderr(Stdio::null()).spawn()
        });
        let init = InitProcess(init.map_err(Error::Namespace)?);
        let host = |machine: &Machine| (machine.name.clone(), machine.namespace.descriptor());
        let directory = Directory {
            init: init.0.id(),
            hosts: machines.map(host).collect(),
        };
        let text = serde_json::to_vec(&directory).expect("the keys are text");
        Ok(Self {
            _note: RuntimeFolder::of_this_user().leave_note(KIND, &text)?,
            _init: init,
        })
    }
}

/// Runs `command` on the Linux host `host` of this user's only run or testbed, or of the one in the
/// process `owner`. The calling process must have a single thread, and ends up on that host too.
pub fn exec(owner: Option<u32>, host: &str, command: &mut Command) -> Result<ExitStatus, Error> {
    let (owner, directory) = find(owner)?;
    let descriptor = directory.hosts.get(host).ok_or_else(|| {
        let names = Vec::from_iter(directory.hosts.keys().map(String::as_str));
        let names = names.join(", ");
        Error::Unfit(format!("{host} is not a Linux host; those are {names}"))
    })?;
    enter(owner, *descriptor, directory.init).map_err(Error::Enter)?;
    let program = command.get_program().display().to_string();
    let waited = command.spawn().and_then(wait);
    waited.map_err(|cause| Error::Unfit(format!("cannot run {program}: {cause}")))
}

fn find(owner: Option<u32>) -> Result<(u32, Directory), Error> {
    let notes = RuntimeFolder::of_this_user().notes(KIND)?.into_iter();
    let notes = notes.filter(|(pid, _)| owner.is_none_or(|owner| owner == *pid));
    let read = |(pid, text): (u32, Vec<u8>)| Some((pid, serde_json::from_slice(&text).ok()?));
    let mut found: Vec<_> = notes.filter_map(read).collect();
    if found.len() > 1 {
        let options = found.iter().map(|(pid, _)| format!("\n  --testbed {pid}"));
        let options: String = options.collect();
        return Err(Error::Unfit(format!(
            "several are up; choose one:{options}"
        )));
    }
    found.pop().ok_or(Error::NoTestbed)
}

fn enter(owner: u32, network: i32, init: u32) -> io::Result<()> {
    let users = File::open(format!("/proc/{owner}/ns/user"))?;
    let network = File::open(format!("/proc/{owner}/fd/{network}"))?;
    let processes = File::open(format!("/proc/{init}/ns/pid"))?;
    if users.metadata()?.ino() != fs::metadata("/proc/self/ns/user")?.ino() {
        setns(users, CloneFlags::CLONE_NEWUSER)?;
    }
    setns(network, CloneFlags::CLONE_NEWNET)?;
    setns(processes, CloneFlags::CLONE_NEWPID)?;
    make_ambient(Capability::CAP_NET_RAW)?;
    make_ambient(Capability::CAP_NET_ADMIN)
}

/// Waits for `child`, and passes it the signals that would have ended us.
fn wait(mut child: Child) -> io::Result<ExitStatus> {
    use Signal::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    let awaited = SigSet::from_iter([SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM]);
    awaited.thread_block()?;
    let signals = SignalFd::new(&awaited)?;
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        // What the terminal sends has reached the child too.
        if let Some(heard) = signals.read_signal()?
            && let Ok(signal) = Signal::try_from(heard.ssi_signo as i32)
            && signal != SIGCHLD
            && heard.ssi_code != SI_KERNEL
        {
            kill(Pid::from_raw(child.id() as i32), signal)?;
        }
    }
}
