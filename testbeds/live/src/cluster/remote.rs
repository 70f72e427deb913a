//! One node's agent, as the controller sees it: an `ssh` process.

use std::fmt::Display;
use std::io::Read;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use weir_scenario::records::NodeConditions;
use weir_scenario::{Placement, Plan};

use super::channel::{Channel, Lost};
use super::messages::{Order, Reply, VERSION, WallClock};
use super::station_table::{Station, StationTable};
use crate::Error;

/// All else, host-key checks included, is left to the user's configuration.
const OPTIONS: [&str; 6] = [
    // Many logins at once cannot share a terminal to ask questions on.
    "BatchMode=yes",
    "ClearAllForwardings=yes",
    "RemoteCommand=none",
    "ConnectTimeout=20",
    // These end an `ssh` whose controller and connection have both died.
    "ServerAliveInterval=5",
    "ServerAliveCountMax=3",
];
/// The clocks are compared this often, and the quickest exchange counts.
const CLOCK_SAMPLES: usize = 16;
/// How long `ssh` has to end by itself, as it does once its agent has closed the ports.
const GRACE: Duration = Duration::from_secs(3);
/// The longest wait for one reply from an agent that still sends heartbeats.
const MAX_WAIT: Duration = Duration::from_secs(300);
/// How much of the end of its stderr explains a failure.
const LAST_WORDS: usize = 600;

pub(super) struct Remote<'a> {
    pub(super) placement: &'a Placement,
    pub(super) conditions: NodeConditions,
    ssh: Child,
    channel: Channel<Reply, Order>,
    stderr: Receiver<Vec<u8>>,
    lost: bool,
}

/// The line that the remote shell runs.
fn command_line(placement: &Placement) -> String {
    // The shell starts in the home folder, and does not expand a quoted tilde.
    let in_home = placement
        .program
        .strip_prefix("~/")
        .map(|path| format!("./{path}"));
    let program = in_home.as_ref().unwrap_or(&placement.program);
    let sudo = if placement.sudo { "sudo -n -- " } else { "" };
    format!("exec {sudo}'{}' agent", program.replace('\'', r"'\''"))
}

fn tail(mut from: impl Read) -> Vec<u8> {
    let (mut kept, mut chunk) = (Vec::new(), [0; 4096]);
    while let Ok(read @ 1..) = from.read(&mut chunk) {
        kept.extend(&chunk[..read]);
        kept.drain(..kept.len().saturating_sub(LAST_WORDS));
    }
    kept
}

impl<'a> Remote<'a> {
    pub(super) fn connect(plan: &Plan, placement: &'a Placement) -> Result<Self, Error> {
        let mut command = Command::new("ssh");
        if let Some(file) = &placement.ssh_config {
            command.arg("-F").arg(file);
        }
        command.args(OPTIONS.iter().flat_map(|option| ["-o", option]));
        command.args(["-T", "--", &placement.ssh, &command_line(placement)]);
        // Ctrl-C must not cut the connections, over which the partial results are to come.
        command.process_group(0);
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut ssh = command.spawn().map_err(Error::Ssh)?;
        let (Some(to), Some(from), Some(errors)) =
            (ssh.stdin.take(), ssh.stdout.take(), ssh.stderr.take())
        else {
            unreachable!("all three are piped");
        };
        let (said, stderr) = mpsc::channel();
        thread::spawn(move || said.send(tail(errors)));
        Ok(Self {
            placement,
            conditions: NodeConditions {
                name: plan.topology.name(placement.node).to_owned(),
                machine: placement.ssh.clone(),
                ..NodeConditions::default()
            },
            ssh,
            channel: Channel::new(from, to),
            stderr,
            lost: false,
        })
    }

    /// Waits for the agent to start, and checks its version.
    pub(super) fn greet(&mut self, go_on: &mut impl FnMut() -> bool) -> Result<(), Error> {
        match self.channel.receive(go_on) {
            Ok(Reply::Version(theirs)) if theirs == VERSION => Ok(()),
            Ok(Reply::Version(theirs)) => Err(self.fail(format_args!(
                "it has Weir {theirs}, and this is {VERSION}; install the same on every machine"
            ))),
            Ok(_) => Err(self.fail(Lost::Garbled)),
            Err(Lost::Interrupted) => Err(self.fail(Lost::Interrupted)),
            Err(lost) => {
                let (cause, Placement { ssh, program, .. }) = (self.explain(lost), self.placement);
                Err(self.fail(format_args!(
                    "{cause}; `ssh {ssh} {program} --version` must work without a question, \
                     and the inventory's `program` can give the whole path"
                )))
            }
        }
    }

    /// Waits until the agent has its ports open, for a `plan` with this `fingerprint`.
    pub(super) fn await_ready(
        &mut self,
        plan: &Plan,
        fingerprint: u64,
        go_on: &mut impl FnMut() -> bool,
    ) -> Result<Vec<Station>, Error> {
        let node = self.placement.node;
        let stations;
        (self.conditions.io_mode, stations) = self.receive(go_on, |reply| match reply {
            Reply::Ready {
                io_mode,
                plan: drawn,
                stations,
            } if drawn == fingerprint && StationTable::fit(&stations, &plan.topology, node) => {
                Some((io_mode, stations))
            }
            _ => None,
        })?;
        Ok(stations)
    }

    /// Finds the offset of the agent's clock from `ours`, to within half a round trip (Cristian, 1989).
    pub(super) fn compare_clocks(
        &mut self,
        ours: &WallClock,
        go_on: &mut impl FnMut() -> bool,
    ) -> Result<(), Error> {
        let mut best = (i64::MAX, 0);
        for _ in 0..CLOCK_SAMPLES {
            let asked = ours.nanos();
            self.send(Order::ReadClock);
            let theirs = self.receive(go_on, |reply| match reply {
                Reply::Clock(nanos) => Some(nanos),
                _ => None,
            })?;
            let half_trip = (ours.nanos() - asked + 1) / 2;
            best = best.min((half_trip, theirs.saturating_sub(asked + half_trip)));
        }
        self.conditions.clock_error_ns = best.0.unsigned_abs();
        self.conditions.clock_offset_ns = best.1;
        Ok(())
    }

    pub(super) fn is_lost(&self) -> bool {
        self.lost
    }

    pub(super) fn send(&self, order: Order) {
        self.channel.send(order);
    }

    /// The next reply, if it is the `expected` one. After a failure the node is lost.
    pub(super) fn receive<T>(
        &mut self,
        go_on: &mut impl FnMut() -> bool,
        expected: impl FnOnce(Reply) -> Option<T>,
    ) -> Result<T, Error> {
        let asked = Instant::now();
        let cause = match self
            .channel
            .receive(&mut || asked.elapsed() < MAX_WAIT && go_on())
        {
            Ok(Reply::Failed(cause)) => cause,
            Ok(reply) => return expected(reply).ok_or_else(|| self.fail(Lost::Garbled)),
            Err(_) if asked.elapsed() >= MAX_WAIT => format!("it gave no answer in {MAX_WAIT:?}"),
            Err(lost) => self.explain(lost),
        };
        Err(self.fail(cause))
    }

    /// Ends `ssh`, and adds what it or the agent said.
    fn explain(&mut self, lost: Lost) -> String {
        let said = (lost == Lost::Closed).then(|| self.stderr.recv_timeout(GRACE).ok());
        let _ = self.ssh.kill();
        let said = String::from_utf8_lossy(&said.flatten().unwrap_or_default()).into_owned();
        match Vec::from_iter(said.split_whitespace()).join(" ") {
            said if said.is_empty() => lost.to_string(),
            said => format!("{lost} ({said})"),
        }
    }

    fn fail(&mut self, cause: impl Display) -> Error {
        self.lost = true;
        self.channel.hang_up();
        Error::Remote(self.blame(cause))
    }

    /// Says that this node has failed.
    pub(super) fn blame(&self, cause: impl Display) -> String {
        self.quote(format_args!(" failed: {cause}"))
    }

    /// What this node has `said`, each sentence with its name.
    pub(super) fn attribute(&self, said: &[String]) -> impl Iterator<Item = String> {
        said.iter()
            .map(|words| self.quote(format_args!(": {words}")))
    }

    /// `words` with this node's name in front, and without control characters.
    fn quote(&self, words: impl Display) -> String {
        let NodeConditions { name, machine, .. } = &self.conditions;
        format!("{name} on {machine}{words}").replace(char::is_control, " ")
    }

    /// Tells the agent to end, so that many can do so together before each is waited for.
    pub(super) fn hang_up(&mut self) {
        self.channel.hang_up();
    }
}

impl Drop for Remote<'_> {
    fn drop(&mut self) {
        self.hang_up();
        let since = Instant::now();
        while since.elapsed() < GRACE && matches!(self.ssh.try_wait(), Ok(None)) {
            thread::sleep(Duration::from_millis(5));
        }
        let _ = self.ssh.kill();
        let _ = self.ssh.wait();
    }
}
