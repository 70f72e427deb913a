//! Drain: switches write their queueing delay into each packet, the receiver reports the part of
//! it that lasts, and the sender cuts its window by just enough to drain that.

use weir::prelude::*;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

const TARGET: Parameter<Span> = Parameter::new(
    "drain_target",
    Span::from_micros(40),
    Span::from_micros(1)..=Span::from_secs(1),
    "The queueing delay that senders allow",
);
const GAIN: Parameter<f64> = Parameter::new(
    "drain_gain",
    0.5,
    0.01..=1.0,
    "The share of the excess that one cut removes",
);

static PROFILE: Profile = Profile::new(
    About::new("drain", "Holds the queueing delay that switches report")
        .with(&[&TARGET, &GAIN])
        .drawn_as("Drain", 0x882255),
)
.header::<Header>()
.switch_part("drain-meter")
.receiver(|_, path| {
    Box::new(Receiver {
        period: path.base_rtt,
        least: Span::MAX,
        report_at: Time::ZERO,
    })
});

pub(crate) static PROTOCOL: Protocol = Protocol::new(&PROFILE, |transport, path| {
    Box::new(Sender {
        window: Window::new(transport, path),
        target: transport.values.get(&TARGET),
        gain: transport.values.get(&GAIN),
        next_cut: Time::ZERO,
    })
});

pub(crate) static METER: ProgramType = ProgramType::new(
    About::new("drain-meter", "Writes queueing delay into Drain's header"),
    |_, _| Box::new(Meter),
);

#[derive(FromBytes, IntoBytes, KnownLayout, Immutable)]
#[repr(C)]
struct Header {
    head: Head,
    /// On the way out, the longest queue so far. On the way back, the receiver's report.
    delay: Nanos,
}

impl Shim for Header {
    const TAG: u8 = 0x80;
}

struct Meter;

impl Program for Meter {
    fn on_departure(&mut self, packet: &mut PacketView<'_>, ports: &mut Ports<'_>) {
        let port = ports.state(packet.egress());
        if packet.payload() > Bytes::ZERO
            && let Some(header) = packet.header::<Header>()
        {
            let here = port.rate.time_for(port.backlog);
            header.delay = here.max(header.delay.into()).into();
        }
    }
}

struct Receiver {
    period: Span,
    /// The shortest delay since the last report: the queue that did not go away.
    least: Span,
    report_at: Time,
}

impl ReceiverControl for Receiver {
    fn on_segment(&mut self, segment: &Segment<'_>, replies: &mut Replies<'_>) {
        let Some(header) = Header::view(segment.shim) else {
            return;
        };
        self.least = self.least.min(header.delay.into());
        if replies.now() >= self.report_at {
            let least = std::mem::replace(&mut self.least, Span::MAX);
            self.report_at = replies.now() + self.period;
            replies.send(segment.connection, |shim| {
                if let Some(report) = Header::view_mut(shim) {
                    report.delay = least.into();
                }
            });
        }
    }
}

struct Sender {
    window: Window,
    target: Span,
    gain: f64,
    /// A cut takes a round trip to show.
    next_cut: Time,
}

impl CongestionControl for Sender {
    fn command(&self) -> Command {
        self.window.command()
    }

    fn on_ack(&mut self, _: &Flow, ack: &Ack) {
        self.window.grow(ack, 1.0);
    }

    fn on_congestion(&mut self, _: &Flow, cause: Congestion) {
        self.window.back_off(cause);
    }

    fn on_feedback(&mut self, flow: &Flow, shim: &[u8]) {
        let delay = Header::view(shim).map_or(Span::ZERO, |report| report.delay.into());
        if delay > self.target && flow.now >= self.next_cut {
            let excess = (delay - self.target).as_secs_f64() / flow.rtt.as_secs_f64();
            self.window.cut(1.0 - self.gain * excess.min(1.0));
            self.next_cut = flow.now + flow.rtt;
        }
    }
}
