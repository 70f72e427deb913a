//! Trials of a generator against a switch, Weir's or another.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{slice, thread};

use weir_ports::{Driver, PortError, RealTime, RingEnd, pin_to};
use weir_switch::{Depth, Switch};
use weir_wire::{Mtu, PortId, Rate, Span, Time};

use crate::search::{Trial, search};
use crate::{Ends, Generator, Limit, Load, Outcome, Pace, Policy, Sizes, Throughput};

const RECEIVER: PortId = PortId(1);
/// Latency is measured at this share of the zero-loss rate. At the full rate it would only show
/// full rings.
const LATENCY_LOAD: f64 = 0.5;

/// How to search.
#[derive(Clone, Copy, Debug)]
pub struct Method {
    /// The rate of the links, where the search starts.
    pub line_rate: Rate,
    /// The flows of each trial.
    pub flows: u32,
    /// How long each trial sends.
    pub trial: Span,
    /// The search ends when it knows the rate to within this share.
    pub resolution: f64,
    /// The share of its frames that a trial may lose and still pass.
    pub tolerance: f64,
    /// The addresses. Weir's own switch routes only those of [`Ends::default`].
    pub ends: Ends,
}

/// The result for one policy and frame size.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Measurement {
    /// The kind of frame.
    pub policy: Policy,
    /// The lengths asked for.
    pub sizes: Sizes,
    /// The fastest trial that passed, and a further one at half its rate, if any did.
    pub passed: Option<(Outcome, Outcome)>,
    /// Why no faster one did.
    pub limit: Limit,
    /// The trials made.
    pub trials: u32,
}

impl Measurement {
    /// The fastest rate that passed.
    pub fn rate(&self) -> Option<Throughput> {
        self.passed.as_ref().map(|(best, _)| best.sent_rate())
    }
}

/// A generator on two ports, and perhaps Weir's switch on two others.
pub struct Bench {
    tester: Driver,
    switch: Option<Driver>,
    /// The cores of the generator and of the switch.
    cores: [usize; 2],
}

impl Bench {
    /// The frames that each of the switch's ports may hold. A driver needs room for them.
    pub const BUFFER: u32 = 4096;

    /// Each driver has one node with two ports; frames leave the tester's first for the switch's
    /// first. Without a `switch`, whatever joins the tester's ports is measured.
    pub fn new(tester: Driver, switch: Option<Driver>, cores: [usize; 2]) -> Self {
        Self {
            tester,
            switch,
            cores,
        }
    }

    /// Weir's switch, joined to the generator by DPDK's rings.
    pub fn on_rings(cores: [usize; 2]) -> Result<Self, PortError> {
        Self::on_rings_with_mtu(cores, Mtu::STANDARD)
    }

    /// The same, for frames of up to `mtu`.
    pub fn on_rings_with_mtu(cores: [usize; 2], mtu: Mtu) -> Result<Self, PortError> {
        let in_flight = Self::BUFFER as usize + 4 * RingEnd::FRAMES;
        let (mut tester, mut switch) =
            (Driver::with_mtu(in_flight, mtu)?, Driver::with_mtu(0, mtu)?);
        for [near, far] in RingEnd::links(2)? {
            tester.attach(0, near)?;
            switch.attach(0, far)?;
        }
        Ok(Self::new(tester, Some(switch), cores))
    }

    /// Finds the zero-loss rate, telling `progress` each rate that it tries. Gives `None` if `stop`
    /// is set first.
    pub fn measure(
        &mut self,
        (policy, sizes): (Policy, Sizes),
        method: &Method,
        stop: &AtomicBool,
        mut progress: impl FnMut(f64),
    ) -> Result<Option<Measurement>, PortError> {
        let load = |pace| Load {
            policy,
            sizes,
            flows: method.flows,
            pace,
            line_rate: Some(method.line_rate),
            duration: method.trial,
            ends: method.ends,
        };
        let mut trials = 0;
        let mut attempt = |pps| {
            progress(pps);
            trials += 1;
            let ran = self.trial(&load(Pace::Frames(pps)), method.line_rate, stop);
            let ran = ran.map_err(Some)?;
            (!stop.load(Ordering::Relaxed)).then_some(ran).ok_or(None)
        };
        let ceiling = Throughput::filling(method.line_rate, sizes.mean(policy));
        let found = search(ceiling.pps, method.resolution, |pps| {
            attempt(pps).map(|(outcome, missed)| judge(outcome, missed, method.tolerance))
        });
        let found = found.and_then(|(best, limit)| {
            let lighter = |best: &Outcome| attempt(best.sent_rate().pps * LATENCY_LOAD);
            let lighter = best.as_ref().map(lighter).transpose()?;
            Ok((best.zip(lighter.map(|trial| trial.0)), limit))
        });
        match found {
            Ok((passed, limit)) => Ok(Some(Measurement {
                policy,
                sizes,
                passed,
                limit,
                trials,
            })),
            Err(failure) => failure.map_or(Ok(None), Err),
        }
    }

    /// One run, and the frames that the tester's own ports dropped in it.
    fn trial(
        &mut self,
        load: &Load,
        line_rate: Rate,
        stop: &AtomicBool,
    ) -> Result<(Outcome, u64), PortError> {
        let (tester, [own_core, switch_core]) = (&mut self.tester, self.cores);
        let missed = |tester: &mut Driver| {
            let drops = tester.counters(0, RECEIVER).drops;
            drops.rx_overrun + drops.rx_no_buffer
        };
        let missed_before = missed(tester);
        let (clock, ended) = (RealTime::start(true), AtomicBool::new(false));
        let forward = |driver: &mut Driver| {
            pin_to(switch_core)?;
            let config = load.policy.switch(line_rate, Depth::Packets(Self::BUFFER));
            let features = load.policy.features(driver.mtu());
            let mut nodes = [Switch::with_features(config, &features)];
            let for_ever = |_, _: &mut [_]| ControlFlow::Continue(Time::NEVER);
            let ran = clock.run(driver, &mut nodes, &ended, for_ever);
            driver.release(&mut nodes);
            ran
        };
        let generate = || {
            pin_to(own_core)?;
            let mut generator = Generator::new(load, RECEIVER);
            let nodes = slice::from_mut(&mut generator);
            let ran = clock.run(tester, nodes, stop, |now, nodes| nodes[0].proceed(now));
            tester.release(nodes);
            ran.map(|()| generator.into_outcome())
        };
        let outcome = thread::scope(|scope| {
            let switch = (self.switch.as_mut()).map(|driver| scope.spawn(|| forward(driver)));
            let generated = scope.spawn(generate).join();
            ended.store(true, Ordering::Relaxed);
            let resume = std::panic::resume_unwind;
            let forwarded = switch.map(|switch| switch.join().unwrap_or_else(|p| resume(p)));
            forwarded.transpose()?;
            generated.unwrap_or_else(|panic| resume(panic))
        })?;
        Ok((outcome, missed(&mut self.tester) - missed_before))
    }
}

fn judge(outcome: Outcome, missed: u64, tolerance: f64) -> Trial<Outcome> {
    let allowed = (outcome.sent as f64 * tolerance) as u64;
    let limit = match outcome.lost() {
        lost if lost > allowed + missed => Some(Limit::Loss),
        lost if lost > allowed => Some(Limit::Receiver),
        _ => outcome.shortfall(),
    };
    Trial {
        limit,
        carried: outcome.received_rate().pps,
        passed: (outcome.lost() <= allowed && outcome.received > 0).then_some(outcome),
    }
}
