//! DCQCN (Zhu et al., SIGCOMM 2015): a rate that each congestion notification packet (CNP) cuts,
//! and that a timer and a byte counter raise again.

use std::ops::RangeInclusive;

use weir_wire::header::shim::{Roce, Shim};
use weir_wire::plugin::{About, Parameter};
use weir_wire::{Bytes, Mtu, Rate, Span, Time};

use super::roce::{self, Nacker, Sender};
use super::{
    Command, Congestion, CongestionControl, Flow, Path, Purpose, ReceiverControl, Replies, Segment,
};
use crate::{ConnectionId, EcnUse, Profile, Protocol, Ramp, Transport};

const TIMES: RangeInclusive<Span> = Span::from_nanos(100)..=Span::from_secs(60);
const STEPS: RangeInclusive<Rate> = Rate::from_bps(100)..=Rate::MAX_LINK;

const G: Parameter<f64> = Parameter::new(
    "dcqcn_g",
    1.0 / 256.0,
    0.0001..=1.0,
    "The weight of the newest period in alpha",
);
const CNP_INTERVAL: Parameter<Option<Span>> = Parameter::optional(
    "dcqcn_cnp_interval",
    TIMES,
    "The least gap between a flow's CNPs; by default 50 us, an idle RTT or 40 frames, whichever is longest",
);
const ALPHA_TIMER: Parameter<Option<Span>> = Parameter::optional(
    "dcqcn_alpha_timer",
    TIMES,
    "Alpha decays after each such time without a CNP; by default 1.1 CNP intervals",
);
const RISE_TIMER: Parameter<Option<Span>> = Parameter::optional(
    "dcqcn_rise_timer",
    TIMES,
    "The rate rises after each such time without a CNP; by default 1.1 CNP intervals",
);
const BYTE_COUNTER: Parameter<Option<Bytes>> = Parameter::optional(
    "dcqcn_byte_counter",
    Bytes(1000)..=Bytes(1 << 40),
    "The rate rises after each such amount without a CNP; by default 40 CNP intervals at line rate",
);
const FAST_RECOVERY: Parameter<u64> = Parameter::new(
    "dcqcn_fast_recovery",
    5,
    0..=1000,
    "F, the stage at which the target starts to rise",
);
const STEP: Parameter<Option<Rate>> = Parameter::optional(
    "dcqcn_step",
    STEPS,
    "Rai, the additive step and the least rate; by default a thousandth of the line rate",
);
const HYPER_STEP: Parameter<Option<Rate>> = Parameter::optional(
    "dcqcn_hyper_step",
    STEPS,
    "Rhai, the step of hyper increase; by default five additive steps",
);
const CLAMP_TARGET: Parameter<bool> = Parameter::new(
    "dcqcn_clamp_target",
    false,
    false..=true,
    "Whether every CNP lowers the target to the rate, or only the first after a rise",
);
const GO_BACK_N: Parameter<bool> = Parameter::new(
    "dcqcn_go_back_n",
    true,
    false..=true,
    "Whether all that follows a lost packet is sent again, or only that packet",
);

const ABOUT: About = About::new(
    "dcqcn",
    "Paces at a rate that notifications of ECN marks cut, over PFC",
)
.with(&[
    &G,
    &CNP_INTERVAL,
    &ALPHA_TIMER,
    &RISE_TIMER,
    &BYTE_COUNTER,
    &FAST_RECOVERY,
    &STEP,
    &HYPER_STEP,
    &CLAMP_TARGET,
    &GO_BACK_N,
])
.drawn_as("DCQCN", 0x1b9e77);

pub(crate) const PROFILE: Profile = Profile::new(ABOUT)
    .header::<Roce>()
    .receiver(|transport, path| Box::new(Notifier::new(transport, path)))
    .ecn(EcnUse::Exact)
    .ramp(ramp)
    .lossless()
    .control_class()
    .go_back_n(&GO_BACK_N)
    .acks_each_segment()
    .needs_line_rate()
    .lean();

pub(crate) const PROTOCOL: Protocol = Protocol::new(&PROFILE, |transport, path| {
    Box::new(Dcqcn::new(transport, path))
});

/// The paper's 5 kB, 200 kB and 1% at 40 Gb/s. Kmax keeps its share of a CNP interval.
fn ramp(rate: Rate, base_rtt: Span, mtu: Mtu) -> Ramp {
    let interval = rate.bytes_in(roce::interval(rate, base_rtt, mtu.wire_size()));
    let min = (interval.0 / 50).max(3 * mtu.wire_size().0);
    Ramp::new(Bytes(min), Bytes(interval.0 / 5 * 4), 0.01)
}

fn cnp_interval(transport: &Transport, path: &Path) -> Span {
    (transport.values.get(&CNP_INTERVAL)).unwrap_or_else(|| roce::interval_on(path))
}

/// The paper's notification point.
struct Notifier {
    nacker: Nacker,
    interval: Span,
    /// No CNP is sent before this.
    quiet_until: Time,
    /// The connection, while a mark waits for that time.
    marked: Option<ConnectionId>,
}

impl Notifier {
    fn new(transport: &Transport, path: &Path) -> Self {
        Self {
            nacker: Nacker::new(transport, path),
            interval: cnp_interval(transport, path),
            quiet_until: Time::ZERO,
            marked: None,
        }
    }
}

impl ReceiverControl for Notifier {
    fn on_segment(&mut self, segment: &Segment<'_>, replies: &mut Replies<'_>) {
        self.nacker.on_segment(segment, replies);
        if segment.marked {
            self.marked = Some(segment.connection);
            self.on_timer(replies);
        }
    }

    fn timer(&self) -> Time {
        self.marked.map_or(Time::NEVER, |_| self.quiet_until)
    }

    fn on_timer(&mut self, replies: &mut Replies<'_>) {
        if let Some(connection) = self.marked.take_if(|_| replies.now() >= self.quiet_until) {
            self.quiet_until = replies.now() + self.interval;
            roce::send(replies, connection, Roce::CNP, Bytes::ZERO);
        }
    }
}

/// The paper's reaction point. Rates are in bits a second.
struct Dcqcn {
    sender: Sender,
    path: Path,
    g: f64,
    alpha_timer: Span,
    rise_timer: Span,
    byte_counter: Bytes,
    fast_recovery: u64,
    step: f64,
    hyper_step: f64,
    clamps_target: bool,
    rate: f64,
    target: f64,
    /// Alpha just after the latest CNP, and when that came. Its decay is worked out at the next.
    latest_cnp: Option<(f64, Time)>,
    rise_at: Time,
    /// What has been sent towards the byte counter's next stage.
    counted: Bytes,
    timer_stage: u64,
    byte_stage: u64,
}

impl Dcqcn {
    fn new(transport: &Transport, path: &Path) -> Self {
        let (values, line_rate) = (transport.values, path.line_rate.as_bps());
        let interval = cnp_interval(transport, path);
        let step = values.get(&STEP).map_or(line_rate / 1000, Rate::as_bps);
        let counter = path.line_rate.bytes_in(interval * 40).max(path.frame);
        Self {
            sender: Sender::new(transport, path),
            path: *path,
            g: values.get(&G),
            alpha_timer: values.get(&ALPHA_TIMER).unwrap_or(interval * 11 / 10),
            rise_timer: values.get(&RISE_TIMER).unwrap_or(interval * 11 / 10),
            byte_counter: values.get(&BYTE_COUNTER).unwrap_or(counter),
            fast_recovery: values.get(&FAST_RECOVERY),
            step: step.max(1) as f64,
            hyper_step: values.get(&HYPER_STEP).map_or(5 * step, Rate::as_bps) as f64,
            clamps_target: values.get(&CLAMP_TARGET),
            rate: line_rate as f64,
            target: line_rate as f64,
            latest_cnp: None,
            rise_at: Time::NEVER,
            counted: Bytes::ZERO,
            timer_stage: 0,
            byte_stage: 0,
        }
    }

    fn alpha(&self, now: Time) -> f64 {
        self.latest_cnp.map_or(1.0, |(alpha, at)| {
            let periods = (now - at).as_picos() / self.alpha_timer.as_picos();
            alpha * (1.0 - self.g).powi(periods.try_into().unwrap_or(i32::MAX))
        })
    }

    fn cut(&mut self, now: Time) {
        if self.clamps_target || self.timer_stage + self.byte_stage > 0 {
            self.target = self.rate;
        }
        let alpha = self.alpha(now);
        self.rate = (self.rate * (1.0 - alpha / 2.0)).max(self.step.min(self.rate));
        self.latest_cnp = Some(((1.0 - self.g) * alpha + self.g, now));
        (self.timer_stage, self.byte_stage, self.counted) = (0, 0, Bytes::ZERO);
        self.rise_at = now + self.rise_timer;
    }

    fn rise(&mut self) {
        let stages = [self.timer_stage, self.byte_stage];
        self.target += match stages.map(|stage| stage.checked_sub(self.fast_recovery)) {
            [None, None] => 0.0,
            [Some(one), Some(other)] => (one.min(other) + 1) as f64 * self.hyper_step,
            _ => self.step,
        };
        let line_rate = self.path.line_rate.as_bps() as f64;
        self.rate = self.rate.midpoint(self.target).min(line_rate);
        if self.rate == line_rate {
            self.rise_at = Time::NEVER;
        }
    }
}

impl CongestionControl for Dcqcn {
    fn command(&self) -> Command {
        self.sender.at(Rate::from_bps(self.rate as u64))
    }

    fn on_congestion(&mut self, _: &Flow, _: Congestion) {}

    fn on_feedback(&mut self, flow: &Flow, shim: &[u8]) {
        self.sender.on_feedback(shim);
        if Roce::view(shim).is_some_and(|shim| shim.opcode == Roce::CNP) {
            self.cut(flow.now);
        }
    }

    fn take_lost(&mut self) -> Option<u64> {
        self.sender.lost.take()
    }

    fn timer(&self) -> Time {
        self.rise_at
    }

    fn on_timer(&mut self, flow: &Flow) {
        (self.timer_stage, self.rise_at) = (self.timer_stage + 1, flow.now + self.rise_timer);
        self.rise();
    }

    fn stamp(&mut self, flow: &Flow, _: Purpose, _: &mut [u8]) -> bool {
        if self.rise_at != Time::NEVER {
            self.counted += (flow.size - flow.offset).min(self.path.mss);
            if self.counted >= self.byte_counter {
                (self.byte_stage, self.counted) = (self.byte_stage + 1, Bytes::ZERO);
                self.rise();
            }
        }
        roce::ASKS_FOR_ECHO
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::control::testing::{at, path};

    fn path_at_40g() -> Path {
        let line_rate = Rate::from_gbps(40);
        Path {
            line_rate,
            ..path()
        }
    }

    fn after_cnps(count: u32, clamps: bool) -> Dcqcn {
        let mut transport = Transport::new(&PROTOCOL);
        transport.values = transport.values.with(&CLAMP_TARGET, clamps);
        let mut dcqcn = Dcqcn::new(&transport, &path_at_40g());
        (0..count).for_each(|_| dcqcn.cut(Time::ZERO));
        dcqcn
    }

    fn fire(dcqcn: &mut Dcqcn) -> f64 {
        dcqcn.on_timer(&at(dcqcn.timer().elapsed()));
        dcqcn.rate / 1e9
    }

    #[test]
    fn one_cnp_halves_the_rate_and_each_timer_halves_the_gap() {
        let dcqcn = &mut after_cnps(1, true);
        assert_eq!(dcqcn.command(), Command::Rate(Rate::from_gbps(20)));
        assert_eq!(dcqcn.timer(), Time::at(Span::from_micros(55)));
        assert_eq!([(); 4].map(|()| fire(dcqcn)), [30.0, 35.0, 37.5, 38.75]);
        assert!((0..10).any(|_| fire(dcqcn) == 40.0));
        assert_eq!(dcqcn.timer(), Time::NEVER);
    }

    #[test]
    fn alpha_halves_in_177_quiet_periods() {
        let dcqcn = after_cnps(1, true);
        let after = |periods: u64| dcqcn.alpha(Time::at(Span::from_micros(55 * periods)));
        assert!(after(177) > 0.5 && after(178) < 0.5);
    }

    #[test]
    fn the_target_rises_by_a_step_after_one_count_reaches_f_and_faster_after_both() {
        let dcqcn = &mut after_cnps(3, true);
        let targets = [(); 6].map(|()| (fire(dcqcn), dcqcn.target / 1e6).1);
        assert_eq!(targets[3..], [10_000.0, 10_040.0, 10_080.0]);
        let mut flow = at(Span::ZERO);
        flow.size = Bytes(1 << 30);
        let targets = [(); 6].map(|()| {
            (0..10_000_000u64.div_ceil(900)).for_each(|_| {
                dcqcn.stamp(&flow, Purpose::Data, &mut []);
            });
            dcqcn.target / 1e6
        });
        assert_eq!(targets[3..], [10_240.0, 10_440.0, 10_840.0]);
    }

    #[test]
    fn without_the_clamp_cuts_in_a_row_keep_the_target() {
        assert_eq!(fire(&mut after_cnps(3, false)), 22.5);
    }

    #[test]
    fn a_mark_inside_the_interval_is_answered_at_its_end() {
        let mut notifier = Notifier::new(&Transport::new(&PROTOCOL), &path_at_40g());
        let (mut list, mut sent_at) = (Vec::new(), Vec::new());
        for now in (0..300).map(|micros| Time::at(Span::from_micros(micros))) {
            let (header, list) = (PROFILE.header, &mut list);
            let replies = &mut Replies { now, header, list };
            if notifier.timer() == now {
                notifier.on_timer(replies);
            }
            let segment = Segment {
                connection: ConnectionId::foreign(0),
                offset: 0,
                len: Bytes(1),
                received: Bytes(1),
                arrived: Bytes(1),
                ends_message: false,
                marked: [10, 20, 30, 200].contains(&now.elapsed().as_micros()),
                trimmed: false,
                class: Default::default(),
                entropy: 0,
                shim: &[],
            };
            notifier.on_segment(&segment, replies);
            sent_at.extend(list.drain(..).map(|_| now.elapsed().as_micros()));
        }
        assert_eq!(sent_at, [10, 60, 200]);
    }
}
