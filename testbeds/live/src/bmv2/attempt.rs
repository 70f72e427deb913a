//! One pass through a plan at one dilation, with processes of its own.

use std::ops::ControlFlow;
use std::path::Path;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use weir_controller::bmv2::Environment;
use weir_ports::{Driver, Packet};
use weir_rig::{INTERRUPTED, Rig};
use weir_scenario::Plan;
use weir_scenario::records::{LiveConditions, Measurements};
use weir_wire::Time;

use super::bench::Bench;
use super::clock::Clock;
use super::fabric::{Fabric, Running};
use super::limits::Limits;
use super::priority::Priority;
use super::process::Process;
use super::relay::Relay;
use super::reroute::reroute;
use super::{Error, Watch};
use crate::loops::{Observed, WATCH_EVERY};
use crate::meter::Tally;
use crate::namespace::joined;
use crate::pace::rounded_up;
use crate::tolerance::Excess;
use crate::{Progress, RETRIES, verdict};

/// How long a frame may stay in BMv2, beyond the time of a full queue, before it counts as lost.
const PATIENCE: Duration = Duration::from_secs(5);
/// An attempt that is to be repeated is given up once this many frames have missed a limit, and
/// they are this share of all.
const HOPELESS: (f64, f64) = (500.0, 0.05);

/// Why the traffic ended.
#[derive(Clone, Copy, PartialEq)]
enum Ending {
    Planned,
    Interrupted,
    Hopeless,
    FramesLost,
}

pub(super) struct Attempt<'a> {
    pub(super) plan: &'a Plan,
    pub(super) captures: Option<&'a Path>,
    pub(super) watch: &'a Watch,
    pub(super) calibrated: bool,
    pub(super) dilation: f64,
    pub(super) abandoned_dilations: Vec<f64>,
}

impl Attempt<'_> {
    fn may_retry(&self) -> bool {
        self.calibrated && self.abandoned_dilations.len() < RETRIES
    }

    /// Runs the plan. If only timing made it invalid and another attempt is allowed, returns `None`
    /// and raises its own dilation.
    pub(super) fn make(
        &mut self,
        fabric: &mut Fabric<'_>,
        observer: &mut impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<Option<Measurements>, Error> {
        let (plan, dilation) = (self.plan, self.dilation);
        let configs: Vec<_> = plan.topology.switches().zip(&plan.switches).collect();
        let mut running = fabric.start(&configs, dilation)?;
        fabric.show(&mut running, self.watch)?;
        let rig = Rig::<Packet>::without_switches(plan, self.captures)?;
        let relay = |&(id, config)| (id, Relay::new(plan, id, config, dilation));
        let mut relays = weir_rig::tapped(plan, self.captures, configs.iter().map(relay))?;
        let readings = running.iter_mut().map(Running::read_clock);
        let readings = readings.collect::<Result<Vec<_>, _>>()?;
        let priority = match self.calibrated {
            true => Priority::real_time(running.iter().map(|running| &running.process)),
            // No real-time priority: at a dilation that the user chose, BMv2 might never yield the
            // cores.
            false => Priority::high(),
        };
        let origin = Instant::now();
        for (relay, (when, shown)) in relays.iter_mut().zip(readings) {
            relay.inner_mut().epoch = shown + (origin - when);
        }

        let clock = Clock { origin, dilation };
        let progress = rig.progress.clone();
        let mut bench = [Bench::new(plan, rig, relays)];
        let (mut processes, mut switches): (Vec<_>, Vec<_>) =
            running.into_iter().map(|r| (r.process, r.switch)).unzip();
        let driver = &mut fabric.driver;
        let failed_before = driver.failed_allocations();
        let (stop, stopped) = mpsc::channel();
        let (ending, rerouted) = thread::scope(|scope| {
            let rerouting = scope.spawn(|| reroute(plan, &mut switches, clock, stopped));
            let ending = self.drive(driver, &mut bench, &mut processes, clock, |now| {
                observer(Progress {
                    now,
                    flows_ended: progress.flows_ended(),
                    dilation,
                })
            });
            drop(stop);
            (ending, joined(rerouting))
        });
        drop(priority);
        let ending = ending?;
        rerouted?;

        let [
            Bench {
                rig,
                relays,
                links,
                end,
                ..
            },
        ] = &mut bench;
        let end = *end;
        let mut records = rig.measure(plan, end)?;
        let mut lag = Tally::default();
        let of_hosts = std::mem::take(&mut records.ports);
        for (relay, switch) in relays.iter_mut().zip(&mut switches) {
            relay.finish()?;
            let relay = relay.inner_mut();
            lag.add(&relay.lag);
            lag.lost += relay.unreturned().count() as u64;
            let first = records.ports.len();
            relay.report(plan, &mut records);
            let relayed = true;
            let now = Environment { dilation, relayed }.scaled(relay.epoch) + end.elapsed();
            for record in records.ports[first..].iter_mut().filter(|_| lag.lost == 0) {
                record.allocated = switch.allocated(record.port.port, now)?;
            }
        }
        records.ports.extend(of_hosts);
        drop(processes);

        let limits = Limits::of(plan);
        let mut live = LiveConditions {
            io_mode: format!(
                "{} on simple_switch {}",
                fabric.setup.program.name(),
                fabric.setup.installation.version()
            ),
            dilation,
            calibrated: self.calibrated,
            abandoned_dilations: self.abandoned_dilations.clone(),
            paused_share: 0.0,
            lateness_mean: links.lateness.mean_lateness(),
            lateness_p99: links.lateness.lateness_at(0.99),
            lateness_max: links.lateness.lateness_at(1.0),
            lateness_limit: limits.lateness.p99,
            frames_sent: lag.arrived() + lag.lost,
            frames_lost: lag.lost,
            ..LiveConditions::default()
        };
        driver.release(&mut bench);
        live.buffers_leaked = driver.buffers_held() as u64;

        let lag_p99 = lag.lateness_at(0.99);
        let observed = Observed {
            end,
            links: lag,
            failed_allocations: driver.failed_allocations() - failed_before,
        };
        let mut problems = verdict::other_problems(plan, &records, &live, &observed);
        if ending == Ending::Interrupted {
            problems.insert(0, INTERRUPTED.to_owned());
        }
        let late = limits.lateness.limits(&records).exceeded_in(&live);
        let remedy = verdict::slow_down(&live, &late);
        let mut timing = verdict::timing_problems(&live, &late, Duration::ZERO, &remedy);
        if lag_p99 > limits.lag {
            timing.push(format!(
                "1% of frames waited at least {lag_p99} for BMv2's ingress, and this scenario \
                 allows {}; {remedy}",
                limits.lag
            ));
        }
        if self.may_retry() && problems.is_empty() && !timing.is_empty() {
            self.abandoned_dilations.push(dilation);
            let excess = f64::max(
                lag_p99.as_secs_f64() / limits.lag.as_secs_f64(),
                Excess::factor(&late),
            );
            self.dilation = rounded_up(dilation * excess.clamp(2.0, 4.0));
            return Ok(None);
        }
        let problems = problems.into_iter().chain(timing);
        records.conditions.problems.extend(problems);
        records.conditions.live = Some(live);
        Ok(Some(records))
    }

    /// Runs the traffic to its end, and on until BMv2 has returned every frame. It sleeps between
    /// turns, since BMv2's threads need the cores.
    fn drive(
        &self,
        driver: &mut Driver,
        bench: &mut [Bench<'_, Packet>; 1],
        processes: &mut [Process],
        clock: Clock,
        mut observe: impl FnMut(Time) -> ControlFlow<()>,
    ) -> Result<Ending, Error> {
        let limits = Limits::of(self.plan);
        let patience = clock.wall_time(limits.queueing) + PATIENCE;
        let mut ending = Ending::Planned;
        let mut watched = Instant::now();
        loop {
            if driver.turn(|| clock.now(), bench) == 0 {
                driver.wait(clock.until(driver.deadline(bench)).min(WATCH_EVERY));
            }
            let [bench] = bench;
            let (reached, mut gives_up) = (bench.links.reached, false);
            if watched.elapsed() >= WATCH_EVERY {
                watched = Instant::now();
                processes.iter_mut().try_for_each(Process::check)?;
                let oldest = bench.unreturned().fold(Time::NEVER, Time::min);
                if observe(reached).is_break() {
                    ending = Ending::Interrupted;
                } else if clock.wall_time(clock.now() - oldest) > patience {
                    (ending, gives_up) = (Ending::FramesLost, true);
                } else if self.may_retry() && is_hopeless(bench, limits) {
                    ending = Ending::Hopeless;
                }
                if ending != Ending::Planned {
                    bench.end = bench.end.min(clock.now());
                }
            }
            if reached >= bench.end && (gives_up || bench.unreturned().next().is_none()) {
                return Ok(ending);
            }
        }
    }
}

fn is_hopeless(bench: &Bench<'_, Packet>, limits: Limits) -> bool {
    let misses = |tally: &Tally, limit| {
        let share = HOPELESS.1.max(HOPELESS.0 / tally.arrived() as f64);
        share < 1.0 && tally.lateness_at(1.0 - share) > limit
    };
    let mut lag = Tally::default();
    let relays = bench.relays.iter();
    relays.for_each(|relay| lag.add(&relay.inner().lag));
    misses(&bench.links.lateness, limits.lateness.p99) || misses(&lag, limits.lag)
}
