//! What holds in any scenario. Each case is drawn from its number, over all transports, rates,
//! buffers and 1 to 1,000 flows. For more than the first few:
//!
//! ```sh
//! WEIR_CASES=0..1000 cargo test --workspace --test protocols invariants
//! WEIR_CASES=0..100 WEIR_TRANSPORTS=homa cargo test --workspace --test protocols invariants
//! ```
//!
//! `tests/cli/measure/agreement.rs` holds plots to the summary over the same range.

use std::collections::BTreeSet;
use std::ops::Range;

use weir_hoststack::Protocol;
use weir_switch::Depth;
use weir_wire::{Bytes, Random, Rate, Span};

use crate::{Run, transports, wire_bits};

/// The transports form groups of nine, whose members take the cases in turn.
const GROUP: usize = 9;
const USUAL_CASES: Range<u64> = 0..45;
const USUAL_CASES_OF_LATER_GROUPS: Range<u64> = 0..21;
/// Cases that have shown a fault, or that reach a rare floor.
const TELLING_CASES: [(u64, &str); 5] = [
    (31, "swift"),
    (313, "swift"),
    (36, "homa"),
    (81, "homa"),
    (81, "nscc"),
];
const MBPS: [u64; 8] = [1, 10, 100, 1_000, 10_000, 40_000, 100_000, 400_000];

/// Flows through one bottleneck.
struct Case {
    seed: u64,
    kind: &'static str,
    /// That of the bottleneck.
    rate: Rate,
    shape: Shape,
    /// In full frames at the bottleneck, as is `buffer`, whose default is `None`.
    delay: f64,
    buffer: Option<u64>,
    flows: u64,
    senders: u64,
    handshake: bool,
    random: Random,
}

#[derive(Clone, Copy)]
enum Shape {
    /// All send to one host.
    Star,
    /// Each sender has its own receiver, on links of this rate, and the core is the bottleneck.
    Dumbbell(Rate),
}

/// From `least` to `most`, with equal odds for each order of magnitude.
pub(crate) fn log_uniform(random: &mut Random, least: f64, most: f64) -> f64 {
    least * (most / least).powf(random.fraction())
}

impl Case {
    fn draw(seed: u64, kind: &'static str) -> Self {
        let mut random = Random::new(seed, "invariants", 0);
        let flows = log_uniform(&mut random, 1.0, 2000.0).min(1000.0) as u64;
        let mbps = MBPS[random.below(8) as usize];
        Self {
            seed,
            kind,
            rate: Rate::from_mbps(mbps),
            shape: match random.below(4) {
                0 => Shape::Dumbbell(Rate::from_mbps(mbps)),
                1 => Shape::Dumbbell(Rate::from_mbps((10 * mbps).min(400_000))),
                _ => Shape::Star,
            },
            // A link's delay is at most a second, which is 81 frames at 1 Mb/s.
            delay: log_uniform(&mut random, 0.05, if mbps > 1 { 250.0 } else { 50.0 }),
            buffer: (random.chance(0.5)).then(|| log_uniform(&mut random, 16.0, 2000.0) as u64),
            flows,
            senders: if random.chance(0.7) {
                flows
            } else {
                flows.min(8)
            },
            handshake: random.chance(0.7),
            random,
        }
    }

    /// The time of so many full frames.
    fn time(&self, frames: f64) -> Span {
        self.rate.time_for(Bytes((frames * 1538.0) as u64))
    }

    /// The delay of the links there and back, in frames.
    fn round_delay(&self) -> f64 {
        match self.shape {
            Shape::Star => 4.0 * self.delay,
            Shape::Dumbbell(_) => 6.0 * self.delay,
        }
    }

    /// The frames that the idle path holds.
    fn bdp(&self) -> f64 {
        match self.shape {
            Shape::Star => self.round_delay() + 3.0,
            Shape::Dumbbell(_) => self.round_delay() + 4.0,
        }
    }

    fn overloads_the_core(&self) -> bool {
        matches!(self.shape, Shape::Dumbbell(edge) if self.senders > 1 || edge > self.rate)
    }

    /// The rate of the hosts' links over the bottleneck's.
    fn speedup(&self) -> f64 {
        match self.shape {
            Shape::Star => 1.0,
            Shape::Dumbbell(edge) => edge.as_bps() as f64 / self.rate.as_bps() as f64,
        }
    }

    /// The frames that all flows send in a round trip at the rate of their hosts' links.
    fn first_windows(&self) -> f64 {
        self.flows as f64 * self.speedup() * self.bdp()
    }

    /// No less than the buffer, in frames.
    fn most_queued(&self) -> f64 {
        let usual = (60 + self.rate.as_bps() / 50_000_000).max(4 * self.bdp() as u64);
        self.buffer.unwrap_or(usual).max(1000) as f64
    }

    /// In frames: long enough for every flow to have had its turns, and for a few timeouts to pass.
    fn warmup(&self) -> f64 {
        10.0 * self.most_queued() + 100.0 * self.bdp() + 30.0 * self.flows as f64
    }

    /// Runs with the top-level `settings`, and the keys of `traffic` for every flow.
    fn run(&self, settings: &str, traffic: &str) -> (Run, String) {
        let (rate, flows, senders) = (self.rate, self.flows, self.senders);
        let shape = match self.shape {
            Shape::Star => format!("kind = 'star', hosts = {}, rate = '{rate}'", senders + 1),
            Shape::Dumbbell(edge) => format!(
                "kind = 'dumbbell', hosts = {}, rate = '{edge}', core_rate = '{rate}'",
                2 * senders
            ),
        };
        let entries = (0..flows).map(|flow| flow % senders).map(|from| {
            let to = match self.shape {
                Shape::Star => senders,
                Shape::Dumbbell(_) => senders + from,
            };
            format!("{{ from = 'h{from}', to = 'h{to}', {traffic} }}")
        });
        let entries = Vec::from_iter(entries);
        let buffer = self.buffer.map(|frames| format!("buffer = '{frames}pkt'"));
        // Above 1 Gb/s the default of 10 ms shrinks with a frame's time, so that runs can be short.
        let min_rto = self
            .time(3.0 * self.most_queued())
            .min(Span::from_millis(10));
        // Under PFC no buffer bounds the queue, and the default allows for that.
        let min_rto = match Protocol::named(self.kind).unwrap().profile().lossless {
            true => String::new(),
            false => format!(", min_rto = '{}ps'", min_rto.as_picos()),
        };
        let toml = format!(
            "seed = {}\n{settings}\n\
             topology = {{ {shape}, delay = '{}ps' }}\n\
             switch = {{ {} }}\n\
             transport = {{ kind = '{}', handshake = {}{min_rto} }}\n",
            self.seed,
            self.time(self.delay).as_picos(),
            buffer.unwrap_or_default(),
            self.kind,
            self.handshake,
        );
        let run = Run::text(&format!("{toml}traffic = [{}]", entries.join(",")), "");
        let case = format!("{toml}# {flows} flows from {senders} hosts: {traffic}");
        self.assert_within_the_link(&run, &case);
        (run, case)
    }

    /// Over the whole run by what was acknowledged, and after the warm-up by what the summary says.
    fn assert_within_the_link(&self, run: &Run, case: &str) {
        let delivered = wire_bits(run.records.flows.iter().map(|flow| flow.acked).sum());
        let most = self.rate.as_bps() as f64 * run.records.end.elapsed().as_secs_f64();
        assert!(delivered <= most, "{case}");
        assert!(run.summary.goodput_bps <= self.rate.as_bps(), "{case}");
    }

    /// The share of the link that long flows have filled after the warm-up.
    fn fill(&self, run: &Run) -> f64 {
        // Such a core passes random packets of each of their windows, and goodput counts no more
        // than is in order. That lags by the windows, which here is not negligible.
        if matches!(self.kind, "ndp" | "homa")
            && self.overloads_the_core()
            && self.first_windows() > 0.1 * self.warmup()
        {
            return self.arrived_share(run);
        }
        run.wire_rates().iter().sum::<f64>() * 1e6 / self.rate.as_bps() as f64
    }

    /// The share of the link that went to payload which arrived for the first time, in order or not.
    fn arrived_share(&self, run: &Run) -> f64 {
        let gained = (0..run.plan.flows.len()).map(|flow| {
            let arrivals = run.details.arrivals_of(flow);
            let by = |time| {
                arrivals
                    .iter()
                    .rfind(|arrival| arrival.at.elapsed() <= time)
            };
            let [before, after] = [run.plan.warmup, run.records.end.elapsed()]
                .map(|time| by(time).map_or(Bytes::ZERO, |arrival| arrival.bytes));
            after - before
        });
        let seconds = (run.records.end.elapsed() - run.plan.warmup).as_secs_f64();
        wire_bits(gained.sum()) / seconds / self.rate.as_bps() as f64
    }

    /// The mean share of the link while TIMELY's flows climb back from a cut.
    ///
    /// Together they rise by s of the link in a round, so the queue reaches Tlow, 1.5 RTTs, with a
    /// gradient of √(3s). Two rounds cut by that. A round lasts an RTT, or until a flow's next packet.
    fn timelys_climb(&self) -> f64 {
        let (flows, step) = (self.flows as f64, self.speedup() / 1000.0);
        let gradient = (3.0 * 5.0 * step * flows).sqrt();
        let left = (1.0 - 0.8 * gradient).max(0.0).powi(2) * (1.0 + gradient);
        let (mut rate, mut rises) = ((left / flows).max(step), 0);
        let (mut sent, mut time) = (0.0, 0.0);
        while flows * rate < 1.0 {
            let round = self.bdp().max(1.0 / rate);
            (sent, time) = (sent + flows * rate * round, time + round);
            rate += if rises < 5 { step } else { 5.0 * step };
            rises += 1;
        }
        if rises == 0 { 1.0 } else { sent / time }
    }

    /// The share of the link that long flows fill. `docs/protocols.md`,
    /// `docs/modern-transports.md` and `docs/receiver-driven.md` have the exceptions.
    fn least_fill(&self) -> f64 {
        let is_shallow = self
            .buffer
            .is_some_and(|frames| (frames as f64) < self.bdp());
        match self.kind {
            // Its window is capped at the buffer.
            "pfabric" if is_shallow => 0.8 * (self.buffer.unwrap() - 1) as f64 / self.bdp(),
            // A halved window no longer fills the path. If slow start ended early, the windows have
            // only what they gain in the warm-up.
            "reno" | "dctcp" | "d2tcp" | "l2dct" | "cubic" | "pias" | "ictcp" if is_shallow => {
                let step = if self.kind == "l2dct" { 0.05 } else { 1.0 };
                let gained = step * self.flows as f64 * self.warmup() / self.bdp();
                (gained / self.bdp()).min(0.5)
            }
            // Even the slowest flow sends a request of 126 B in 8 RTTs, and a small buffer keeps
            // the RTT short.
            "d3" if self.buffer.is_some_and(|frames| frames < self.flows) => {
                let rtt = self.bdp() + self.buffer.unwrap() as f64;
                0.8 * (1.0 - self.flows as f64 * 126.0 / (8.0 * rtt * 1538.0))
            }
            // Each paused flow sends a probe of 110 B at least every 50 RTTs.
            "pdq" if self.flows as f64 > 50.0 * self.bdp() => {
                0.8 * (1.0 - self.flows as f64 * 110.0 / (50.0 * self.bdp() * 1538.0))
            }
            "timely" => 0.8 * self.timelys_climb(),
            // It aims at 95%, and its header takes 4% more than TCP's.
            "hpcc" => 0.75,
            // Its window is 1.5 BDP of the faster link, and such a buffer drops the headers of that
            // burst. So each flow uses the link for 1.5 RTTs, and then waits 7 for its timeout.
            "nscc" if is_shallow && self.speedup() > 1.0 => {
                let busy = self.flows as f64 * 1.5 / (1.5 + 7.0);
                0.95 * trimmed_share(98.0, f64::MAX) * busy.min(1.0)
            }
            // No window is under a packet, and a trimmed one is back after the links' delay.
            "nscc" => (0.95 * trimmed_share(98.0, self.flows as f64 / self.round_delay())).min(0.8),
            // Each receiver pulls what its own link carries, and knows nothing of the core.
            "ndp" if self.overloads_the_core() => {
                (0.95 * trimmed_share(94.0, self.senders as f64 * self.speedup())).min(0.8)
            }
            // Nor do Homa's. A window from the faster link keeps this one busy for an RTT, and
            // overflows such a buffer. So do its repairs, which then wait 3 RTTs for the timeout.
            "homa" if is_shallow && self.speedup() > 1.0 => {
                (0.95 * self.flows as f64 / (1.0 + 3.0)).min(0.8)
            }
            _ => 0.8,
        }
    }
}

/// Data's share of a trimming port that is offered `load` times its rate. Each packet that does not
/// fit takes a `header` of so many bytes, but at most ten of those go with each frame.
fn trimmed_share(header: f64, load: f64) -> f64 {
    let share = (1538.0 - load * header) / (1538.0 - header);
    share.max(1538.0 / (1538.0 + 10.0 * header))
}

pub(crate) fn asked_cases() -> Option<Range<u64>> {
    let range = |text: String| -> Option<Range<u64>> {
        let (first, end) = text.split_once("..").unwrap_or(("0", &text));
        Some(first.parse().ok()?..end.parse().ok()?)
    };
    let asked = std::env::var("WEIR_CASES").ok();
    asked.map(|text| range(text).expect("WEIR_CASES is a count, or a range as 5..9"))
}

fn cases_among(asked: Option<Range<u64>>) -> Vec<Case> {
    let (kinds, mut cases) = (transports(), Vec::new());
    let mut usual = USUAL_CASES;
    for group in kinds.chunks(GROUP) {
        let seeds = std::mem::replace(&mut usual, USUAL_CASES_OF_LATER_GROUPS);
        let draw = |seed| Case::draw(seed, group[seed as usize % group.len()]);
        cases.extend(asked.clone().unwrap_or(seeds).map(draw));
    }
    let telling = TELLING_CASES
        .into_iter()
        .filter(|case| asked.is_none() && kinds.contains(&case.1));
    cases.extend(telling.map(|(seed, kind)| Case::draw(seed, kind)));
    cases
}

fn cases() -> Vec<Case> {
    cases_among(asked_cases())
}

#[test]
fn the_usual_cases_reach_every_transport_and_rate_and_both_ends_of_the_counts() {
    let cases = cases_among(None);
    let drawn = |of: fn(&Case) -> u64| BTreeSet::from_iter(cases.iter().map(of));
    let kinds = BTreeSet::from_iter(cases.iter().map(|case| case.kind));
    assert_eq!(kinds, BTreeSet::from_iter(transports()));
    assert_eq!(drawn(|case| case.rate.as_bps() / 1_000_000), MBPS.into());
    assert!(drawn(|case| case.flows).is_superset(&[1, 1000].into()));
    let buffers = drawn(|case| case.buffer.map_or(0, |frames| frames.ilog10().into()));
    assert_eq!(buffers, [0, 1, 2, 3].into());
}

#[test]
fn every_sized_flow_ends() {
    let mut faults = Vec::new();
    for mut case in cases() {
        let most = 1e7 / case.flows as f64;
        let bytes = log_uniform(&mut case.random, 100.0, most) as u64;
        let (run, text) = case.run("", &format!("kind = 'flow', bytes = {bytes}"));
        // TCP gives up on a peer after 30 s, which a crowd can take at a link of 1 Mb/s.
        let gave_up = run.records.end.elapsed() >= Span::from_secs(30)
            && case.rate == Rate::MIN_LINK
            && run.plan.switches[0].ports.iter().all(|port| matches!(port.buffer, Depth::Packets(frames) if u64::from(frames) < 2 * case.flows));
        if run.summary.flows.completed < case.flows && !gave_up {
            faults.push(format!("{text}\n# {:?}", run.summary.warnings));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}

#[test]
fn long_flows_fill_their_bottleneck() {
    let mut faults = Vec::new();
    for case in cases() {
        let warmup = case.time(case.warmup());
        let (warmup, duration) = (warmup.as_picos(), (warmup * 2).as_picos());
        let settings = format!("warmup = '{warmup}ps'\nduration = '{duration}ps'");
        let (run, text) = case.run(&settings, "kind = 'long'");
        let filled = case.fill(&run);
        if filled < case.least_fill() {
            faults.push(format!(
                "{text}\n# filled {filled:.2}, with a BDP of {:.0}",
                case.bdp()
            ));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}
