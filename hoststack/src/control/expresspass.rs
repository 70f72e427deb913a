//! ExpressPass's sender (Cho et al., SIGCOMM 2017): ask for credits, and send a packet for each.

mod credit_rate;
mod credits;

use std::collections::VecDeque;

use weir_wire::header::shim::{self, Shim};
use weir_wire::plugin::{About, Parameter};
use weir_wire::{Span, Time};

use self::credits::Credits;
use super::backoff::LONGEST;
use super::{Command, Congestion, CongestionControl, Flow, Path, Purpose};
use crate::{Profile, Protocol, Transport};

const FIRST_RATE: Parameter<f64> = Parameter::new(
    "expresspass_first_rate",
    0.5,
    0.001..=1.0,
    "The share of the greatest rate at which a long message's credits start",
);
const TARGET_LOSS: Parameter<f64> = Parameter::new(
    "expresspass_target_loss",
    0.125,
    0.0..=1.0,
    "The share of its credits that a slow connection may lose without slowing down",
);
const JITTER: Parameter<f64> = Parameter::new(
    "expresspass_jitter",
    0.1,
    0.0..=0.9,
    "The share by which the gaps between credits vary either way",
);

const ABOUT: About = About::new(
    "expresspass",
    "Sends a packet for each credit; switches drop credits, not data",
)
.with(&[&FIRST_RATE, &TARGET_LOSS, &JITTER])
.drawn_as("ExpressPass", 0xb35806);

pub(crate) const PROFILE: Profile = Profile::new(ABOUT)
    .header::<shim::ExpressPass>()
    .switch_part("expresspass")
    .classes(2)
    .explicit_rate()
    .acks_in_feedback()
    .keeps_one_path()
    .alone("its credits hand out each link's whole rate, which other senders would not keep to")
    .host_receiver(|transport, path| Box::new(Credits::new(transport, path)))
    .lean();

pub(crate) const PROTOCOL: Protocol = Protocol::new(&PROFILE, |transport, path| {
    Box::new(ExpressPass::new(transport, path))
});

/// The credits that may wait for the host's link. Any more are wasted.
const MAX_HELD: usize = 32;

/// How long a connection may go without a credit and yet be well, if so many share its receiver.
fn patience(path: &Path, min_rto: Span, sharing: u64) -> Span {
    min_rto.max(path.base_rtt * 4) + path.line_rate.time_for(path.frame) * (4 * sharing)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// A message has yet to ask.
    Starting,
    Asking,
    Receiving,
    /// The credits on their way should cover what is left.
    Stopping,
}

struct ExpressPass {
    path: Path,
    min_rto: Span,
    patience: Span,
    state: State,
    held: VecDeque<shim::ExpressPass>,
    latest_credit: u32,
    heard_at: Time,
    /// The requests repeated, less the credits that have come since. Each doubles the wait.
    vain_requests: u32,
    /// The start of this round trip, and the credits that have come in it.
    round: (Time, u64),
    /// Whether the last message had another behind it, so that this one's end may not be the end.
    is_streaming: bool,
}

impl ExpressPass {
    fn new(transport: &Transport, path: &Path) -> Self {
        Self {
            path: *path,
            min_rto: transport.min_rto,
            patience: patience(path, transport.min_rto, 1),
            state: State::Starting,
            held: VecDeque::new(),
            latest_credit: 0,
            heard_at: Time::ZERO,
            vain_requests: 0,
            round: (Time::ZERO, 0),
            is_streaming: false,
        }
    }

    fn packets_left(&self, flow: &Flow) -> u64 {
        flow.unsent.0.div_ceil(self.path.mss.0)
    }

    /// The silence after which to ask again.
    fn least_wait(&self, flow: &Flow) -> Span {
        match self.state {
            State::Receiving => self.patience,
            State::Starting | State::Asking | State::Stopping => flow.rtt * 2,
        }
    }

    /// Counts a credit, and stops the rest once a round trip's worth covers what is left.
    fn count_credit(&mut self, flow: &Flow) {
        if matches!(self.state, State::Starting | State::Asking) {
            (self.state, self.round) = (State::Receiving, (flow.now, 0));
        }
        self.round.1 += 1;
        if flow.now - self.round.0 >= flow.rtt {
            if self.round.1 >= self.packets_left(flow) && !self.is_streaming {
                self.state = State::Stopping;
            }
            self.round = (flow.now, 0);
        }
    }
}

impl CongestionControl for ExpressPass {
    fn command(&self) -> Command {
        match self.held.is_empty() {
            true => Command::Pause,
            false => Command::Rate(self.path.line_rate),
        }
    }

    fn on_start(&mut self, _: &Flow, _: Span) {
        (self.state, self.vain_requests) = (State::Starting, 0);
    }

    fn on_congestion(&mut self, _: &Flow, _: Congestion) {}

    fn stamp(&mut self, flow: &Flow, purpose: Purpose, shim: &mut [u8]) -> bool {
        let Some(shim) = shim::ExpressPass::view_mut(shim) else {
            return false;
        };
        if purpose == Purpose::Request {
            let is_silent = flow.now - self.heard_at >= self.least_wait(flow);
            if self.state != State::Starting {
                if !is_silent {
                    return false;
                }
                self.vain_requests += u32::from(self.request_interval(flow, 0) < LONGEST);
            }
            self.state = State::Asking;
        } else if let Some(credit) = self.held.pop_front() {
            (shim.credit, shim.time) = (credit.credit, credit.time);
            if flow.unsent <= self.path.mss {
                self.is_streaming = purpose == Purpose::Data;
            }
        }
        if purpose == Purpose::Release {
            self.held.clear();
        } else if self.state != State::Stopping {
            shim.backlog = (self.packets_left(flow).clamp(1, u16::MAX.into()) as u16).into();
        }
        purpose != Purpose::Data
    }

    fn on_echo(&mut self, flow: &Flow, shim: &[u8]) {
        let was_request = shim::ExpressPass::view(shim).is_some_and(|echo| echo.backlog.get() > 0);
        if was_request && self.state == State::Asking {
            (self.state, self.heard_at) = (State::Receiving, flow.now);
            self.round = (flow.now, 0);
        }
    }

    fn on_feedback(&mut self, flow: &Flow, shim: &[u8]) {
        let Some(credit) = shim::ExpressPass::view(shim) else {
            return;
        };
        // A duplicate must not send twice, and one that was overtaken has been counted as lost.
        let is_old = self.latest_credit.wrapping_sub(credit.credit.get()) < 1 << 16;
        if is_old || flow.unsent.0 == 0 {
            return;
        }
        (self.latest_credit, self.heard_at) = (credit.credit.get(), flow.now);
        self.patience = patience(&self.path, self.min_rto, credit.sharing.get().into());
        if self.held.len() < MAX_HELD {
            self.held.push_back(*credit);
        }
        self.vain_requests = self.vain_requests.saturating_sub(1);
        self.count_credit(flow);
    }

    /// No port limits requests. This keeps a crowd whose credits are lost to about one for each packet.
    fn request_interval(&self, flow: &Flow, _: u32) -> Span {
        let least = self.least_wait(flow);
        (least * (1 << self.vain_requests.min(30))).min(LONGEST.max(least))
    }
}
