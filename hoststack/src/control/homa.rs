//! Homa's sender (Montazeri et al., SIGCOMM 2018): the start of a message goes at once, in a class
//! that follows from its size. The rest goes as the receiver grants it, in the class that it names.

mod gaps;
mod grants;

use std::ops::Range;

use weir_wire::header::shim::{self, Shim};
use weir_wire::plugin::{About, Parameter};
use weir_wire::{Bytes, Class, Classes, Random, Span, Time};

use self::grants::Grants;
use super::backoff::backed_off;
use super::wrapping::{unwrap, wrap};
use super::{Ack, Command, Congestion, CongestionControl, Flow, Path, Purpose, Route};
use crate::{EcnUse, Profile, Protocol, Transport};

const RTT_BYTES: Parameter<Option<Bytes>> = Parameter::optional(
    "homa_rtt_bytes",
    Bytes(1)..=Bytes(FARTHEST / 4),
    "What a message may have on its way, and send without a grant; by default a BDP",
);
const OVERCOMMIT: Parameter<u64> = Parameter::new(
    "homa_overcommit",
    4,
    1..=64,
    "The messages to which a receiver grants at once",
);
const CUTOFFS: [Parameter<Bytes>; 3] = [
    cutoff(
        "homa_cutoff_0",
        200,
        "The longest message whose unscheduled packets have class 0",
    ),
    cutoff("homa_cutoff_1", 2_800, "The same for class 1"),
    cutoff(
        "homa_cutoff_2",
        15_000,
        "The same for class 2; longer ones have class 3",
    ),
];

const fn cutoff(name: &'static str, usual: u64, help: &'static str) -> Parameter<Bytes> {
    Parameter::new(name, Bytes(usual), Bytes(1)..=Bytes(1 << 30), help)
}

const ABOUT: About = About::new(
    "homa",
    "The receiver grants to its shortest messages, and sets their priorities",
)
.with(&[
    &RTT_BYTES,
    &OVERCOMMIT,
    &CUTOFFS[0],
    &CUTOFFS[1],
    &CUTOFFS[2],
])
.drawn_as("Homa", 0x01665e);

pub(crate) const PROFILE: Profile = Profile::new(ABOUT)
    .header::<shim::Homa>()
    .ecn(EcnUse::Never)
    .classes(Classes::MAX)
    .one_host_queue()
    .timeouts_only()
    .acks_each_segment()
    .needs_line_rate()
    .host_receiver(|transport, path| Box::new(Grants::new(transport, path)));

pub(crate) const PROTOCOL: Protocol = Protocol::new(&PROFILE, |transport, path| {
    Box::new(Homa::new(transport, path))
});

/// The classes of scheduled packets are these and those between.
const FIRST_SCHEDULED: u8 = 4;
const LAST_SCHEDULED: u8 = Classes::MAX - 1;
/// How far ahead a header can place the end of a message.
const FARTHEST: u64 = 1 << 30;

/// RTTbytes, in whole segments. The default has one to spare, since a grant is longer than a plain
/// ACK, and may wait behind a frame.
fn rtt_bytes(transport: &Transport, path: &Path) -> u64 {
    let bdp = (path.line_rate.bytes_in(path.base_rtt).0).div_ceil(path.frame.0);
    let usual = ((bdp + 1) * path.mss.0).min(FARTHEST / 4);
    let given = transport.values.get(&RTT_BYTES);
    given
        .map_or(usual, |bytes| bytes.0)
        .next_multiple_of(path.mss.0)
}

/// After a timeout, only probes are sent until one is answered.
#[derive(Clone, Copy)]
struct Stall {
    probes: u32,
    /// `None` if one may go now.
    next_probe: Option<Time>,
}

/// Offsets are in the stream.
struct Homa {
    mss: u64,
    rto: Span,
    rtt_bytes: u64,
    cutoffs: [Bytes; 3],
    /// The latest message that has begun.
    start: u64,
    end: u64,
    acked: u64,
    sent: u64,
    granted: u64,
    has_lost: bool,
    /// What the receiver has asked for again (RESEND), and TCP has yet to be told of.
    resend: Range<u64>,
    scheduled_class: Class,
    latest_class: Class,
    stall: Option<Stall>,
    random: Random,
}

/// What waits to be sent again.
fn lost(flow: &Flow) -> Bytes {
    flow.unsent - (flow.size - flow.sent)
}

impl Homa {
    fn new(transport: &Transport, path: &Path) -> Self {
        Self {
            mss: path.mss.0,
            rto: transport.rto,
            rtt_bytes: rtt_bytes(transport, path),
            cutoffs: CUTOFFS
                .each_ref()
                .map(|cutoff| transport.values.get(cutoff)),
            start: 0,
            end: 0,
            acked: 0,
            sent: 0,
            granted: 0,
            has_lost: false,
            resend: 0..0,
            scheduled_class: Class::new(LAST_SCHEDULED),
            latest_class: Class::default(),
            stall: None,
            random: Random::new(path.seed, "homa", 0),
        }
    }

    fn note_new_data(&mut self, flow: &Flow) {
        if flow.sent == Bytes::ZERO {
            self.start = self.end;
            self.granted = self
                .granted
                .max(self.start + flow.size.0.min(self.rtt_bytes));
        }
        self.end = self.start + flow.size.0;
        self.sent = self.end.min(self.start + flow.sent.0 + self.mss);
    }
}

impl CongestionControl for Homa {
    fn command(&self) -> Command {
        let may_send = match self.stall {
            Some(stall) => stall.next_probe.is_none(),
            None if self.has_lost => self.acked < self.granted,
            None => self.sent < self.granted || self.sent == self.end,
        };
        match may_send {
            true => Command::Window(Bytes(self.rtt_bytes)),
            false => Command::Pause,
        }
    }

    fn on_path_change(&mut self, path: &Path) -> bool {
        self.mss = path.mss.0;
        true
    }

    fn on_ack(&mut self, flow: &Flow, ack: &Ack) {
        self.acked += ack.acked.0;
        self.on_sack(flow, ack);
    }

    fn on_sack(&mut self, flow: &Flow, _: &Ack) {
        self.has_lost = lost(flow) > Bytes::ZERO;
        // It was only waiting behind more urgent packets.
        self.stall
            .take_if(|_| !self.has_lost && flow.in_flight == Bytes::ZERO);
    }

    fn on_congestion(&mut self, _: &Flow, _: Congestion) {
        self.has_lost = true;
        self.stall.get_or_insert(Stall {
            probes: 0,
            next_probe: None,
        });
    }

    fn priority(&self, flow: &Flow) -> u64 {
        flow.unsent.0
    }

    fn timer(&self) -> Time {
        self.stall
            .and_then(|stall| stall.next_probe)
            .unwrap_or(Time::NEVER)
    }

    fn on_timer(&mut self, _: &Flow) {
        if let Some(stall) = &mut self.stall {
            stall.next_probe = None;
        }
    }

    fn route(&mut self, flow: &Flow, route: &mut Route) {
        // A probe goes behind the data, so that what has not arrived before it is lost.
        if self.stall.is_none() {
            let is_unscheduled = flow.offset >= flow.sent && flow.offset.0 < self.rtt_bytes;
            let passed = self.cutoffs.iter().filter(|&&cutoff| flow.size > cutoff);
            self.latest_class = match is_unscheduled {
                true => Class::new(passed.count() as u8),
                false => self.scheduled_class,
            };
        }
        route.class = self.latest_class;
    }

    fn stamp(&mut self, flow: &Flow, _: Purpose, shim: &mut [u8]) -> bool {
        if flow.offset >= flow.sent {
            self.note_new_data(flow);
        }
        self.has_lost = lost(flow).0 > self.mss;
        if let Some(stall) = &mut self.stall {
            stall.next_probe =
                Some(flow.now + backed_off(self.rto, stall.probes, &mut self.random));
            stall.probes += 1;
        }
        if let Some(shim) = shim::Homa::view_mut(shim) {
            (shim.granted, shim.end) =
                (wrap(self.granted), wrap(self.end.min(self.sent + FARTHEST)));
            shim.probe = self.stall.is_some().into();
        }
        false
    }

    fn on_feedback(&mut self, flow: &Flow, shim: &[u8]) {
        let Some(grant) = shim::Homa::view(shim) else {
            return;
        };
        let granted = unwrap(grant.granted, self.acked);
        // The answer to a probe takes back all grants, so that repairs too wait for their turn.
        let ends_stall = self.stall.take_if(|_| grant.probe != 0).is_some();
        if ends_stall || granted >= self.granted {
            self.granted = granted;
            self.scheduled_class = Class::new(grant.class.clamp(FIRST_SCHEDULED, LAST_SCHEDULED));
        }
        let asked = unwrap(grant.end, self.acked).min(self.sent);
        if asked > self.resend.end.max(self.acked) {
            // A timeout has already counted everything as lost.
            let has_timed_out = ends_stall || self.stall.is_some();
            let from = self.resend.end.max(self.acked);
            self.resend = if has_timed_out { asked } else { from }..asked;
        }
        self.has_lost = lost(flow) > Bytes::ZERO || !self.resend.is_empty();
    }

    /// TCP skips those that it knows to have arrived.
    fn take_lost(&mut self) -> Option<u64> {
        self.resend.next().inspect(|offset| {
            self.resend.start = (offset + self.mss).min(self.resend.end);
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::control::testing::path;

    #[test]
    fn the_size_of_a_message_gives_the_class_of_its_first_rtt_bytes() {
        let class = |size: u64, sent: u64| {
            let mut flow = Flow::default();
            (flow.size.0, flow.sent.0, flow.offset.0) = (size, sent, sent);
            let mut route = Route::default();
            Homa::new(&Transport::new(&PROTOCOL), &path()).route(&flow, &mut route);
            route.class.number()
        };
        let classes = [200, 201, 2_800, 15_000, 15_001].map(|size| class(size, 0));
        assert_eq!(classes, [0, 1, 1, 2, 3]);
        assert_eq!(
            [250, 251].map(|packets| class(1 << 20, packets * 900)),
            [3, 7]
        );
    }
}
