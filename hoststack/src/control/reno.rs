//! Reno (RFC 5681). With classic ECN, a mark counts as a loss (RFC 3168, 6.1.2).

use weir_wire::Span;
use weir_wire::plugin::About;

use super::{Ack, Command, Congestion, CongestionControl, Flow, Window};
use crate::{Profile, Protocol, Signal};

const ABOUT: About = About::new("reno", "TCP's classic control: halve the window on a loss")
    .drawn_as("Reno", 0xd55e00);

pub(crate) const PROFILE: Profile = Profile::new(ABOUT).lean();

pub(crate) const PROTOCOL: Protocol = Protocol {
    name: ABOUT.name,
    signal: Signal::Loss,
    build: |transport, path| Box::new(Reno(Window::new(transport, path))),
};

struct Reno(Window);

impl CongestionControl for Reno {
    fn command(&self) -> Command {
        self.0.command()
    }

    fn on_start(&mut self, _: &Flow, idle: Span) {
        self.0.restart(idle);
    }

    fn on_ack(&mut self, _: &Flow, ack: &Ack) {
        self.0.grow(ack, 1.0);
    }

    fn on_congestion(&mut self, _: &Flow, cause: Congestion) {
        self.0.back_off(cause);
    }

    fn on_undo(&mut self, _: &Flow) {
        self.0.undo();
    }
}
