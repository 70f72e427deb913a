//! Baraat's sender (Dogar et al., SIGCOMM 2014): name the task, and send at the rate that comes back.

use weir_wire::header::shim::{self, Flags, Shim};
use weir_wire::plugin::About;
use weir_wire::{Rate, Span};

use super::{Command, Congestion, CongestionControl, Flow, Path, Purpose};
use crate::{Profile, Protocol, Signal};

const ABOUT: About = About::new(
    "baraat",
    "Serves tasks in order of arrival, with limited multiplexing",
)
.drawn_as("Baraat", 0xa6761d);

pub(crate) const PROFILE: Profile = Profile::new(ABOUT)
    .header::<shim::Baraat>()
    .switch_part("baraat")
    .explicit_rate()
    .keeps_one_path()
    .uses_tasks()
    .lean();

pub(crate) const PROTOCOL: Protocol = Protocol {
    name: ABOUT.name,
    signal: Signal::Baraat,
    build: |_, &path| {
        Box::new(Baraat {
            path,
            task: 0,
            rate: Rate::ZERO,
            wait: Span::ZERO,
        })
    },
};

struct Baraat {
    path: Path,
    task: u32,
    rate: Rate,
    /// The longest wait between requests that a port has asked for.
    wait: Span,
}

impl Baraat {
    /// The most that the flow can use of the answer to a request: what it will still have to send
    /// by then, over the time for which a port holds it. A flow near its end thus lets the next one
    /// start early.
    fn demand(&self, flow: &Flow) -> Rate {
        let rtt = flow.rtt.min(self.path.base_rtt);
        let left = self.path.on_the_wire(flow.unsent) - self.rate.bytes_in(rtt);
        // A waiting flow hears of its turn half an RTT late, and its data follows an RTT after that.
        Rate::of(left, rtt * 3 / 2).min(self.path.line_rate)
    }
}

impl CongestionControl for Baraat {
    fn command(&self) -> Command {
        match self.rate {
            Rate::ZERO => Command::Pause,
            rate => Command::Rate(rate),
        }
    }

    fn on_task(&mut self, task: u32) {
        self.task = task;
    }

    fn on_start(&mut self, _: &Flow, _: Span) {
        (self.rate, self.wait) = (Rate::ZERO, Span::ZERO);
    }

    fn on_congestion(&mut self, _: &Flow, cause: Congestion) {
        if let Congestion::Timeout(_) = cause {
            self.rate = Rate::ZERO;
        }
    }

    fn stamp(&mut self, flow: &Flow, _: Purpose, shim: &mut [u8]) -> bool {
        if let Some(shim) = shim::Baraat::view_mut(shim) {
            shim.task = self.task.into();
            (shim.rate, shim.next_rate) = (self.path.line_rate.into(), self.demand(flow).into());
        }
        true
    }

    fn on_echo(&mut self, _: &Flow, shim: &[u8]) {
        if let Some(echo) = shim::Baraat::view(shim)
            && !echo.head.flags.contains(Flags::RELEASE)
        {
            (self.rate, self.wait) = (echo.rate.into(), echo.wait.into());
        }
    }

    fn request_interval(&self, flow: &Flow, _: u32) -> Span {
        flow.rtt.max(self.wait)
    }
}
