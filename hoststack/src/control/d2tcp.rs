//! D2TCP (Vamanan, Hasan and Vijaykumar, SIGCOMM 2012): DCTCP in which a flow near its deadline
//! backs off less, and one far from it more.

use weir_wire::Bytes;
use weir_wire::plugin::About;

use super::Flow;
use super::dctcp::{Dctcp, Weighting};
use crate::{EcnUse, Profile, Protocol, Signal};

const ABOUT: About =
    About::new("d2tcp", "DCTCP that cuts less when a deadline is near").drawn_as("D2TCP", 0xe69f00);

pub(crate) const PROFILE: Profile = Profile::new(ABOUT).ecn(EcnUse::Exact).lean();

pub(crate) const PROTOCOL: Protocol = Protocol {
    name: ABOUT.name,
    signal: Signal::Marks,
    build: |transport, path| Box::new(Dctcp::new(transport, path, ByDeadline)),
};

struct ByDeadline;

impl Weighting for ByDeadline {
    /// p = alpha^d, where d is the time that the flow needs over the time that it has.
    fn penalty(&self, alpha: f64, flow: &Flow, window: Bytes) -> f64 {
        // A flow that is already late has nothing more to gain than one without a deadline.
        let Some(deadline) = flow.deadline.filter(|&deadline| deadline > flow.now) else {
            return alpha;
        };
        // A sawtooth between W/2 and W averages 3/4 W.
        let needed = flow.rtt.as_secs_f64() * flow.unacked.0 as f64 / (0.75 * window.0 as f64);
        let imminence = needed / (deadline - flow.now).as_secs_f64();
        libm::pow(alpha, imminence.clamp(0.5, 2.0))
    }
}

#[cfg(test)]
mod tests {
    use weir_wire::{Span, Time};

    use super::*;

    #[test]
    fn the_penalty_falls_as_the_deadline_nears() {
        // The flow needs 10 ms.
        let penalty = |millis: Option<u64>| {
            let flow = Flow {
                rtt: Span::from_millis(1),
                unacked: Bytes(75_000),
                deadline: millis.map(|millis| Time::at(Span::from_millis(millis))),
                ..Flow::default()
            };
            (ByDeadline.penalty(0.25, &flow, Bytes(10_000)) * 1e6).round() / 1e6
        };
        let deadlines = [
            Some(100),
            Some(20),
            Some(10),
            Some(5),
            Some(1),
            Some(0),
            None,
        ];
        assert_eq!(
            deadlines.map(penalty),
            [0.5, 0.5, 0.25, 0.0625, 0.0625, 0.25, 0.25]
        );
    }
}
