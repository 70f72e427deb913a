//! D3's sender (Wilson et al., SIGCOMM 2011): once an RTT, hand back the old grants and ask for the
//! rate that would just meet the deadline.

use weir_wire::header::shim::{self, Flags, Kbps, Shim};
use weir_wire::plugin::About;
use weir_wire::{Rate, Span, Time};

use super::{Command, Congestion, CongestionControl, Flow, Path, Purpose};
use crate::{Profile, Protocol, Signal};

const ABOUT: About = About::new(
    "d3",
    "Reserves the rate that meets a deadline, first come first served",
)
.drawn_as("D3", 0xcc79a7);

pub(crate) const PROFILE: Profile = Profile::new(ABOUT)
    .header::<shim::D3>()
    .switch_part("d3")
    .explicit_rate()
    .keeps_one_path()
    // One of the eight grants is for the host's own link.
    .max_switches(7)
    .max_host_rate(shim::Grant::MAX_LINK)
    .lean();

pub(crate) const PROTOCOL: Protocol = Protocol {
    name: ABOUT.name,
    signal: Signal::D3,
    build: |transport, &path| {
        Box::new(D3 {
            path,
            quenching: transport.early_termination,
            command: Command::Pause,
            held: shim::D3::default(),
            asked_at: Time::ZERO,
            awaiting_echo: false,
            wants_more: false,
        })
    },
};

/// A request that has not come back after this many RTTs was lost.
const LOST_AFTER_RTTS: u64 = 4;
/// A flow without packets to carry its requests sends one at least this often, which is well within
/// the switches' epoch.
const MAX_REFRESH_RTTS: u64 = 8;

struct D3 {
    path: Path,
    quenching: bool,
    command: Command,
    /// The last echo, whose grants the next request hands back.
    held: shim::D3,
    asked_at: Time,
    awaiting_echo: bool,
    /// Whether asking again soon could help: the flow is new, or got less than it needs.
    wants_more: bool,
}

impl D3 {
    /// r = bytes left / time left, allowing an RTT for the request and one for the last ACK.
    fn desired(&self, flow: &Flow) -> Rate {
        match flow.deadline {
            Some(deadline) if deadline > flow.now => {
                let time = (deadline - flow.now - flow.rtt * 2).max(flow.rtt / 2);
                Rate::of(self.path.on_the_wire(flow.unsent), time).min(self.path.line_rate)
            }
            _ => Rate::ZERO,
        }
    }

    /// Quenching: a flow that even the whole link could not save makes way for those it can.
    fn quench_if_hopeless(&mut self, flow: &Flow) {
        if let Some(deadline) = flow.deadline.filter(|_| self.quenching)
            && flow.now
                + self
                    .path
                    .line_rate
                    .time_for(self.path.on_the_wire(flow.unsent))
                > deadline
        {
            self.command = Command::Terminate;
        }
    }
}

impl CongestionControl for D3 {
    fn command(&self) -> Command {
        self.command
    }

    fn on_start(&mut self, flow: &Flow, _: Span) {
        (self.command, self.wants_more) = (Command::Pause, true);
        self.quench_if_hopeless(flow);
    }

    fn on_congestion(&mut self, _: &Flow, cause: Congestion) {
        if let Congestion::Timeout(_) = cause {
            self.command = Command::Pause;
        }
    }

    /// What a deadline has reserved is not shared with flows that have none.
    fn priority(&self, flow: &Flow) -> u64 {
        u64::from(flow.deadline.is_none_or(|deadline| deadline <= flow.now))
    }

    fn stamp(&mut self, flow: &Flow, purpose: Purpose, shim: &mut [u8]) -> bool {
        // Each request hands back the grants of the one before, so only one can be under way.
        let wait = match purpose {
            _ if self.awaiting_echo => flow.rtt * LOST_AFTER_RTTS,
            Purpose::Data => flow.rtt,
            Purpose::Request | Purpose::Release => Span::ZERO,
        };
        let Some(shim) = shim::D3::view_mut(shim).filter(|_| flow.now >= self.asked_at + wait)
        else {
            return false;
        };
        shim.desired = self.desired(flow).into();
        shim.previous_desired = self.held.desired;
        shim.grants = self.held.grants;
        (self.asked_at, self.awaiting_echo) = (flow.now, true);
        true
    }

    fn on_echo(&mut self, flow: &Flow, shim: &[u8]) {
        let Some(&echo) = shim::D3::view(shim) else {
            return;
        };
        let was_new = self.held.grants[0].epoch() == 0;
        (self.held, self.awaiting_echo) = (echo, false);
        if !echo.head.flags.contains(Flags::RELEASE) {
            let line_rate = Kbps::from(self.path.line_rate).0.get();
            let granted = echo.least_grant().unwrap_or(line_rate);
            self.command = Command::Rate(Kbps(granted.into()).into());
            self.wants_more = was_new || granted < echo.desired.0.get();
            self.quench_if_hopeless(flow);
        }
    }

    fn request_interval(&self, flow: &Flow, bare: u32) -> Span {
        let first = if self.wants_more { 1 } else { LOST_AFTER_RTTS };
        let rtts = match self.awaiting_echo {
            true => LOST_AFTER_RTTS,
            false => (first << bare.saturating_sub(2).min(3)).min(MAX_REFRESH_RTTS),
        };
        flow.rtt * rtts
    }
}
