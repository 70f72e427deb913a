//! pFabric's sender (Alizadeh et al., SIGCOMM 2013): start at line rate, rank every packet, and
//! slow down only after a timeout.

use weir_wire::Span;
use weir_wire::header::shim::{Ranked, Shim};
use weir_wire::plugin::About;

use super::{Ack, Command, Congestion, CongestionControl, Flow, Purpose, Window};
use crate::{EcnUse, Profile, Protocol, RankBy, Signal};

const ABOUT: About = About::new(
    "pfabric",
    "Starts at line rate, and has switches serve the most urgent packet",
)
.drawn_as("pFabric", 0x009e73);

pub(crate) const PROFILE: Profile = Profile::new(ABOUT)
    .header::<Ranked>()
    .queue("pfabric")
    .ecn(EcnUse::Never)
    .timeouts_only()
    .acks_each_segment()
    .starts_at_line_rate()
    .lean();

pub(crate) const PROTOCOL: Protocol = Protocol {
    name: ABOUT.name,
    signal: Signal::Rank,
    build: |transport, path| {
        Box::new(Pfabric {
            window: Window::new(transport, path),
            rank_by: transport.rank_by,
            timeouts: 0,
        })
    },
};

/// After this many timeouts in a row, full packets would only be dropped at the last hop.
const PROBE_AFTER_TIMEOUTS: u32 = 5;
/// One probe in this many competes with data of its own rank, and the others yield to it. The
/// probes of a thousand equal flows would otherwise take half of the link.
const PROBES_PER_TIE: u32 = 32;

struct Pfabric {
    window: Window,
    rank_by: RankBy,
    /// The timeouts since the last ACK of new data.
    timeouts: u32,
}

impl Pfabric {
    fn is_probing(&self) -> bool {
        self.timeouts >= PROBE_AFTER_TIMEOUTS
    }

    /// The rank, which lies behind ACKs (0) and ahead of best-effort traffic without a shim.
    fn rank(&self, flow: &Flow) -> u32 {
        let rank = match self.rank_by {
            RankBy::Remaining => flow.unacked.0,
            RankBy::Size => flow.size.0,
            RankBy::Sent => flow.sent.0,
            RankBy::Deadline => match flow.deadline {
                Some(deadline) if deadline > flow.now => (deadline - flow.now).as_micros(),
                _ => u64::MAX,
            },
        };
        rank.clamp(1, u64::from(u32::MAX - 1)) as u32
    }
}

impl CongestionControl for Pfabric {
    fn command(&self) -> Command {
        if self.is_probing() {
            Command::Probe
        } else {
            self.window.command()
        }
    }

    fn on_start(&mut self, _: &Flow, _: Span) {
        // What held the last message back says nothing about one with another rank.
        self.window.reset();
    }

    fn on_ack(&mut self, _: &Flow, ack: &Ack) {
        self.timeouts = 0;
        self.window.grow(ack, 1.0);
    }

    fn on_congestion(&mut self, _: &Flow, cause: Congestion) {
        self.window.back_off(cause);
        if let Congestion::Timeout(in_a_row) = cause {
            self.timeouts = in_a_row;
        }
    }

    fn priority(&self, flow: &Flow) -> u64 {
        match (self.rank_by, flow.deadline) {
            (RankBy::Deadline, Some(deadline)) if deadline > flow.now => {
                deadline.elapsed().as_nanos()
            }
            (RankBy::Deadline, _) => u64::MAX - 1,
            _ => self.rank(flow).into(),
        }
    }

    fn stamp(&mut self, flow: &Flow, _: Purpose, shim: &mut [u8]) -> bool {
        if let Some(shim) = Ranked::view_mut(shim) {
            let yields = self.is_probing() && !self.timeouts.is_multiple_of(PROBES_PER_TIE);
            shim.rank = (self.rank(flow) + u32::from(yields)).into();
        }
        false
    }
}
