//! One pass through a plan at one dilation.

use std::ops::ControlFlow;
use std::path::Path;
use std::time::{Duration, Instant};

use nix::time::{ClockId, clock_gettime};
use weir_controller::control::Attendant;
use weir_rig::INTERRUPTED;
use weir_scenario::Plan;
use weir_scenario::records::{LiveConditions, Measurements};
use weir_wire::Time;

use crate::clock::{Clock, LOOPS};
use crate::loops::Loops;
use crate::network::Network;
use crate::pace::{self, Needs};
use crate::{Error, Progress, RETRIES, linux, verdict};

/// The attempt is abandoned once the clock has paused this long, and for this share of its time,
/// although the loops had their cores. The dilation is then too small.
const OVERLOAD: (Duration, f64) = (Duration::from_secs(1), 0.5);
/// The loops count as undisturbed if they ran for this share of the time. If not, the pauses come
/// from other work, and more dilation would only prolong them.
const UNDISTURBED: f64 = 0.85;

pub(crate) struct Attempt<'a> {
    pub(crate) plan: &'a Plan,
    pub(crate) needs: Needs,
    pub(crate) captures: Option<&'a Path>,
    pub(crate) attendant: Attendant,
    pub(crate) calibrated: bool,
    pub(crate) dilation: f64,
    pub(crate) abandoned_dilations: Vec<f64>,
}

impl Attempt<'_> {
    /// Runs the plan. If only timing made it invalid and another attempt is allowed, returns `None`
    /// and raises its own dilation.
    pub(crate) fn make(
        &mut self,
        network: &mut Network,
        observer: &mut impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<Option<Measurements>, Error> {
        let (plan, dilation) = (self.plan, self.dilation);
        let may_retry = self.calibrated && self.abandoned_dilations.len() < RETRIES;
        // When other work takes the cores, frames are late by about one stride at any dilation. So
        // each new attempt halves the stride.
        let stride = self.needs.stride() / (1 << self.abandoned_dilations.len());
        let stride = self.calibrated.then_some(stride);
        let clock = Clock::new(
            dilation,
            stride,
            plan.duration.map_or(Time::NEVER, Time::at),
        );
        let (mut rig, _exec_access) = linux::rig(plan, self.captures, dilation, |_| true)?;
        let progress = &rig.progress;
        let loops = Loops {
            topology: &plan.topology,
            network,
            hosts: &mut rig.hosts,
            switches: &mut rig.switches,
            is_done: &|| {
                plan.duration.is_none() && progress.all_ended() || progress.is_deadlocked()
            },
            between_turns: &|now, nodes| {
                if self.attendant.is_asked() {
                    let switches = nodes.iter().map(|metered| metered.node.inner().switch());
                    self.attendant.report(now, dilation, switches);
                }
            },
        };
        let (started, used_before) = (Instant::now(), processor_time());
        let had_cores = || {
            let available = started.elapsed().as_secs_f64() * LOOPS as f64;
            processor_time() - used_before > available * UNDISTURBED
        };
        let (mut interrupted, mut overloaded) = (false, false);
        let observed = loops.run(&clock, || {
            let progress = Progress {
                now: clock.reached(),
                flows_ended: progress.flows_ended(),
                dilation,
            };
            interrupted |= observer(progress).is_break();
            overloaded |= may_retry
                && clock.paused() > OVERLOAD.0
                && clock.paused_share() > OVERLOAD.1
                && had_cores();
            if interrupted || overloaded {
                clock.stop();
            }
        });
        let mut records = rig.measure(plan, observed.end)?;
        let links = &observed.links;
        let live = LiveConditions {
            io_mode: network.io_mode.clone(),
            dilation,
            calibrated: self.calibrated,
            abandoned_dilations: self.abandoned_dilations.clone(),
            paused_share: clock.paused_share(),
            lateness_mean: links.mean_lateness(),
            lateness_p99: links.lateness_at(0.99),
            lateness_max: links.lateness_at(1.0),
            lateness_limit: self.needs.tolerance.p99,
            frames_sent: links.arrived() + links.lost,
            frames_lost: links.lost,
            buffers_leaked: network.release(&mut rig.hosts, &mut rig.switches),
            nodes: Vec::new(),
        };
        let late = self.needs.tolerance.limits(&records).exceeded_in(&live);
        let remedy: &str = match plan.linux.is_empty() {
            true => &verdict::slow_down(&live, &late),
            false => {
                "Linux hosts run in real time, so free two cores, or use slower or longer links"
            }
        };
        let timing = verdict::timing_problems(&live, &late, clock.paused(), remedy);
        let mut problems = verdict::other_problems(plan, &records, &live, &observed);
        if interrupted {
            problems.insert(0, INTERRUPTED.to_owned());
        }
        let late_or_lost = !late.is_empty() || live.frames_lost > 0;
        if may_retry && problems.is_empty() && (overloaded || late_or_lost) {
            self.abandoned_dilations.push(dilation);
            self.dilation = pace::slower(dilation, live.paused_share);
            return Ok(None);
        }
        records
            .conditions
            .problems
            .extend(problems.into_iter().chain(timing));
        records
            .conditions
            .warnings
            .extend(linux::warning(plan, dilation));
        records.conditions.live = Some(live);
        Ok(Some(records))
    }
}

/// The seconds for which the threads of this process have run.
fn processor_time() -> f64 {
    let used = clock_gettime(ClockId::CLOCK_PROCESS_CPUTIME_ID);
    used.map_or(0.0, |used| Duration::from(used).as_secs_f64())
}
