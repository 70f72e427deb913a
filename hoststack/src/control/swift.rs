//! Swift (Kumar et al., SIGCOMM 2020): AIMD on the round trip's excess over a target. The window may
//! fall below one segment, and is then kept by pacing.

use std::ops::RangeInclusive;

use weir_wire::header::shim::{Shim, Timed};
use weir_wire::plugin::{About, Parameter};
use weir_wire::{Bytes, Rate, Span, Time};

use super::backoff::LONGEST;
use super::{Ack, Command, Congestion, CongestionControl, Flow, Path, Purpose};
use crate::{EcnUse, Profile, Protocol, Transport};

const DELAYS: RangeInclusive<Span> = Span::ZERO..=Span::from_secs(60);

const BASE_TARGET: Parameter<Option<Span>> = Parameter::optional(
    "swift_base_target",
    Span::from_nanos(100)..=Span::from_secs(60),
    "The fixed part of the target delay, by default 1.5 idle RTTs",
);
const HOP_TARGET: Parameter<Option<Span>> = Parameter::optional(
    "swift_hop_target",
    DELAYS,
    "What each switch adds to the target, by default the fixed part over 6.55",
);
const FLOW_RANGE: Parameter<Option<Span>> = Parameter::optional(
    "swift_flow_range",
    DELAYS,
    "The most that a small window adds to the target, by default 5 times the fixed part",
);
const AI: Parameter<f64> = Parameter::new(
    "swift_ai",
    1.0,
    0.001..=1000.0,
    "The segments that the window gains in an RTT below the target",
);
const BETA: Parameter<f64> = Parameter::new(
    "swift_beta",
    0.8,
    0.01..=1.0,
    "The share of the excess delay that one cut removes",
);
const MAX_MDF: Parameter<f64> = Parameter::new(
    "swift_max_mdf",
    0.5,
    0.01..=0.99,
    "The largest share of the window that one cut removes",
);
const START_WINDOW: Parameter<Option<f64>> = Parameter::optional(
    "swift_start_window",
    MIN_CWND..=1e6,
    "The first window in segments, by default a bandwidth-delay product",
);

const ABOUT: About = About::new("swift", "Holds the round trip at a target delay")
    .with(&[
        &BASE_TARGET,
        &HOP_TARGET,
        &FLOW_RANGE,
        &AI,
        &BETA,
        &MAX_MDF,
        &START_WINDOW,
    ])
    .drawn_as("Swift", 0x17becf);

pub(crate) const PROFILE: Profile = Profile::new(ABOUT)
    .header::<Timed>()
    .ecn(EcnUse::Never)
    .rack()
    .acks_each_segment()
    .needs_line_rate()
    .lean();

pub(crate) const PROTOCOL: Protocol = Protocol::new(&PROFILE, |transport, path| {
    Box::new(Swift::new(transport, path))
});

const MIN_CWND: f64 = 0.001;
/// Between these windows, the target falls by the whole flow range.
const SCALED_CWNDS: [f64; 2] = [0.1, 100.0];
/// This many timeouts in a row set the least window.
const RESET_AFTER_TIMEOUTS: u32 = 5;

/// The parts of the target delay, in seconds.
struct Target {
    base: f64,
    per_hop: f64,
    range: f64,
}

impl Target {
    /// The queue of N flows grows as √N, and their windows shrink as 1/N. So a flow with a small
    /// window is allowed more delay.
    fn at(&self, cwnd: f64, hops: u8) -> f64 {
        let [most, least] = SCALED_CWNDS.map(|cwnd| 1.0 / cwnd.sqrt());
        let share = (1.0 / cwnd.sqrt() - least) / (most - least);
        self.base + self.per_hop * f64::from(hops) + self.range * share.clamp(0.0, 1.0)
    }
}

struct Swift {
    path: Path,
    target: Target,
    ai: f64,
    beta: f64,
    max_mdf: f64,
    /// In segments, as are the next two.
    cwnd: f64,
    max: f64,
    before_loss: f64,
    /// The latest sample.
    rtt: Span,
    cut_at: Option<Time>,
    /// What the latest ACK said, until its echo is heard.
    delivered: Bytes,
    hops: u8,
}

impl Swift {
    fn new(transport: &Transport, path: &Path) -> Self {
        let values = transport.values;
        let seconds = |parameter| values.get::<Option<Span>>(parameter).map(Span::as_secs_f64);
        let base = seconds(&BASE_TARGET).unwrap_or(1.5 * path.base_rtt.as_secs_f64());
        let bdp = path
            .line_rate
            .bytes_in(path.base_rtt)
            .0
            .div_ceil(path.frame.0);
        let max = transport.max_window.map_or(f64::MAX, f64::from).max(1.0);
        Self {
            path: *path,
            target: Target {
                base,
                per_hop: seconds(&HOP_TARGET).unwrap_or(base / 6.55),
                range: seconds(&FLOW_RANGE).unwrap_or(5.0 * base),
            },
            ai: values.get(&AI),
            beta: values.get(&BETA),
            max_mdf: values.get(&MAX_MDF),
            cwnd: (values.get(&START_WINDOW).unwrap_or(bdp as f64)).clamp(MIN_CWND, max),
            max,
            before_loss: 0.0,
            rtt: path.base_rtt,
            cut_at: None,
            delivered: Bytes::ZERO,
            hops: 0,
        }
    }

    /// Takes `share` off the window, at most once in an RTT.
    fn cut(&mut self, now: Time, share: f64) {
        if self.cut_at.is_none_or(|last| now - last >= self.rtt) {
            self.cwnd = (self.cwnd * (1.0 - share.min(self.max_mdf))).max(MIN_CWND);
            self.cut_at = Some(now);
        }
    }
}

impl CongestionControl for Swift {
    fn command(&self) -> Command {
        let window = Bytes((self.cwnd * self.path.mss.0 as f64) as u64);
        let rate = match self.cwnd < 1.0 {
            true => Rate::of(self.path.frame, self.rtt).as_bps() as f64 * self.cwnd,
            false => self.path.line_rate.as_bps() as f64,
        };
        // On a slow path the least window would pause for longer than TCP waits for progress.
        let least = Rate::of(self.path.frame, LONGEST);
        let rate = (Rate::from_bps(rate as u64).max(least)).min(self.path.line_rate);
        Command::Paced { window, rate }
    }

    fn on_ack(&mut self, _: &Flow, ack: &Ack) {
        (self.delivered, self.hops) = (ack.delivered, ack.hops);
    }

    fn on_sack(&mut self, flow: &Flow, ack: &Ack) {
        self.on_ack(flow, ack);
    }

    fn stamp(&mut self, flow: &Flow, _: Purpose, shim: &mut [u8]) -> bool {
        if let Some(shim) = Timed::view_mut(shim) {
            shim.stamp(flow.now);
        }
        true
    }

    fn on_echo(&mut self, flow: &Flow, shim: &[u8]) {
        let Some(rtt) = Timed::view(shim).and_then(|echo| echo.rtt(flow.now)) else {
            return;
        };
        self.rtt = rtt;
        let segments = |bytes: Bytes| bytes.0 as f64 / self.path.mss.0 as f64;
        let acked = segments(std::mem::take(&mut self.delivered));
        let is_in_use = segments(flow.in_flight) + acked + 1.0 > self.cwnd;
        let (delay, target) = (rtt.as_secs_f64(), self.target.at(self.cwnd, self.hops));
        if delay >= target {
            self.cut(flow.now, self.beta * (delay - target) / delay);
        } else if is_in_use {
            self.cwnd = (self.cwnd + self.ai * acked / self.cwnd.max(1.0)).min(self.max);
        }
    }

    fn on_congestion(&mut self, flow: &Flow, cause: Congestion) {
        if !matches!(cause, Congestion::Timeout(2..)) {
            self.before_loss = self.cwnd;
        }
        match cause {
            Congestion::Timeout(RESET_AFTER_TIMEOUTS..) => self.cwnd = MIN_CWND,
            _ => self.cut(flow.now, self.max_mdf),
        }
    }

    fn on_undo(&mut self, _: &Flow) {
        self.cwnd = self.cwnd.max(std::mem::take(&mut self.before_loss));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::control::testing::{at, echo_after, path};

    /// With a base of 20 us, and so a range of 100 us.
    fn swift(cwnd: f64) -> Swift {
        let mut transport = Transport::new(&PROTOCOL);
        transport.values = (transport.values.with(&START_WINDOW, Some(cwnd)))
            .with(&BASE_TARGET, Some(Span::from_micros(20)));
        Swift::new(&transport, &path())
    }

    #[test]
    fn the_target_grows_with_the_hops_and_as_the_window_shrinks() {
        let target = swift(1.0).target;
        let tenths = |cwnd, hops| (target.at(cwnd, hops) * 1e7).round() - 200.0;
        let by_cwnd = [0.01, 1.0, 25.0, 400.0].map(|cwnd| tenths(cwnd, 0));
        assert_eq!(by_cwnd, [1000.0, 294.0, 33.0, 0.0]);
        assert_eq!(tenths(400.0, 5), 153.0);
    }

    #[test]
    fn a_cut_follows_the_excess_delay_once_in_an_rtt() {
        let (mut swift, micros) = (swift(1000.0), Span::from_micros);
        for (now, rtt, cwnd) in [(40, 40, 600.0), (79, 40, 600.0), (300, 200, 300.0)] {
            echo_after(&mut swift, at(micros(now)), micros(rtt));
            assert!((swift.cwnd - cwnd).abs() < 1e-9, "{} at {now}", swift.cwnd);
        }
        let mut flow = at(micros(301));
        echo_after(&mut swift, flow, micros(19));
        assert!(
            (swift.cwnd - 300.0).abs() < 1e-9,
            "the window is not in use"
        );
        flow.in_flight = Bytes(299 * path().mss.0);
        echo_after(&mut swift, flow, micros(19));
        assert!((swift.cwnd - 300.0 - 1.0 / 300.0).abs() < 1e-9);
    }

    #[test]
    fn a_quarter_of_a_segment_is_one_in_four_rtts() {
        let (window, rate) = (Bytes(225), Rate::of(path().frame, path().base_rtt * 4));
        assert_eq!(swift(0.25).command(), Command::Paced { window, rate });
    }
}
