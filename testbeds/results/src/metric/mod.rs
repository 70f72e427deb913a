//! The figures by which runs are compared.

mod spreads;

use std::str::FromStr;

use weir_scenario::Plan;

use crate::Error;
use crate::statistics::class_names;
use crate::summary::{Completion, JobTimes, PortSummary, Spread, Summary, TaskSummary};
use crate::unit::Unit::{self, Bps, Bytes, Count, Nanos, Packets, Ratio, Share};

/// One figure of a run, such as `slowdown_p99`.
#[derive(Clone, Copy, Debug)]
pub struct Metric {
    pub(crate) name: &'static str,
    pub(crate) label: &'static str,
    pub(crate) unit: Unit,
    source: Source,
}

#[derive(Clone, Copy, Debug)]
enum Source {
    Listed(fn(&Summary) -> Option<f64>),
    Spread(spreads::OfSpread),
}

const fn metric(
    name: &'static str,
    label: &'static str,
    unit: Unit,
    read: fn(&Summary) -> Option<f64>,
) -> Metric {
    Metric {
        name,
        label,
        unit,
        source: Source::Listed(read),
    }
}

/// `docs/sweeps.md` defines these. They are the columns of `runs.csv`, so new ones go last.
#[rustfmt::skip]
const METRICS: &[Metric] = &[
    metric("goodput_bps", "Goodput", Bps, |run| Some(run.goodput_bps as f64)),
    metric("deadlines_met", "Deadlines met", Share, deadlines_met),
    metric("fct_mean_ns", "Mean FCT", Nanos, |run| Some(run.completion.fct_ns?.mean)),
    metric("fct_p50_ns", "Median FCT", Nanos, |run| Some(run.completion.fct_ns?.p50)),
    metric("fct_p99_ns", "p99 FCT", Nanos, |run| Some(run.completion.fct_ns?.p99)),
    metric("slowdown_mean", "Mean slowdown", Ratio, |run| Some(run.completion.slowdown?.mean)),
    metric("slowdown_p50", "Median slowdown", Ratio, |run| Some(run.completion.slowdown?.p50)),
    metric("slowdown_p99", "p99 slowdown", Ratio, |run| Some(run.completion.slowdown?.p99)),
    metric("small_slowdown_mean", "Mean slowdown, small", Ratio, |run| Some(class(run, "small")?.slowdown?.mean)),
    metric("small_slowdown_p99", "p99 slowdown, small", Ratio, |run| Some(class(run, "small")?.slowdown?.p99)),
    metric("medium_slowdown_mean", "Mean slowdown, medium", Ratio, |run| Some(class(run, "medium")?.slowdown?.mean)),
    metric("medium_slowdown_p99", "p99 slowdown, medium", Ratio, |run| Some(class(run, "medium")?.slowdown?.p99)),
    metric("large_slowdown_mean", "Mean slowdown, large", Ratio, |run| Some(class(run, "large")?.slowdown?.mean)),
    metric("large_slowdown_p99", "p99 slowdown, large", Ratio, |run| Some(class(run, "large")?.slowdown?.p99)),
    metric("small_fct_mean_ns", "Mean FCT, small", Nanos, |run| Some(class(run, "small")?.fct_ns?.mean)),
    metric("small_fct_p99_ns", "p99 FCT, small", Nanos, |run| Some(class(run, "small")?.fct_ns?.p99)),
    metric("medium_fct_mean_ns", "Mean FCT, medium", Nanos, |run| Some(class(run, "medium")?.fct_ns?.mean)),
    metric("large_fct_mean_ns", "Mean FCT, large", Nanos, |run| Some(class(run, "large")?.fct_ns?.mean)),
    metric("fluid_slowdown_mean", "Fluid schedule", Ratio, |run| Some(run.completion.fluid_slowdown?.mean)),
    metric("shared_slowdown_mean", "Processor sharing", Ratio, |run| Some(run.completion.shared_slowdown?.mean)),
    metric("cct_mean_ns", "Mean CCT", Nanos, |run| Some(run.coflows.as_ref()?.cct_ns?.mean)),
    metric("cct_p50_ns", "Median CCT", Nanos, |run| Some(run.coflows.as_ref()?.cct_ns?.p50)),
    metric("cct_p99_ns", "p99 CCT", Nanos, |run| Some(run.coflows.as_ref()?.cct_ns?.p99)),
    metric("coflow_slowdown_mean", "Mean coflow slowdown", Ratio, |run| Some(run.coflows.as_ref()?.slowdown?.mean)),
    metric("coflow_deadlines_met", "Coflow deadlines met", Share, |run| run.coflows.as_ref()?.deadlines_met()),
    metric("round_mean_ns", "Mean round", Nanos, |run| Some(round(run)?.mean)),
    metric("round_p99_ns", "p99 round", Nanos, |run| Some(round(run)?.p99)),
    metric("rounds_with_timeouts", "Rounds with timeouts", Share, rounds_with_timeouts),
    metric("jain_index", "Jain index", Ratio, |run| run.long_flows.as_ref()?.jain_index),
    metric("utilization", "Utilization", Share, |run| worst_port(run, |port| port.utilization)),
    metric("queue_mean_pkts", "Mean queue", Packets, |run| worst_port(run, |port| port.queue_mean_pkts)),
    metric("queue_p99_pkts", "p99 queue", Packets, |run| worst_port(run, |port| port.queue_p99_pkts.into())),
    metric("queue_max_pkts", "Longest queue", Packets, |run| worst_port(run, |port| port.queue_max_pkts.into())),
    metric("timeouts", "Timeouts", Count, |run| Some(run.flows.timeouts as f64)),
    metric("retransmits", "Retransmissions", Count, |run| Some(run.flows.retransmits as f64)),
    metric("drops", "Drops", Count, |run| Some(run.drops.values().sum::<u64>() as f64)),
    metric("marks", "Marks", Count, |run| Some(run.ecn.marks as f64)),
    metric("unfinished", "Unfinished flows", Count, |run| Some(unfinished(run) as f64)),
    metric("terminated", "Terminated flows", Count, |run| Some(run.flows.terminated as f64)),
    metric("pauses", "Pauses", Count, |run| Some(run.ports.iter().flat_map(|port| &port.pauses).map(|class| class.count).sum::<u64>() as f64)),
    metric("cct_bound_ns", "Lower bound on mean CCT", Nanos, |run| run.coflows.as_ref()?.cct_bound_ns),
    metric("jct_mean_ns", "Mean JCT", Nanos, |run| Some(job_times(run, None)?.jct_ns?.mean)),
    metric("jct_p50_ns", "Median JCT", Nanos, |run| Some(job_times(run, None)?.jct_ns?.p50)),
    metric("jct_p99_ns", "p99 JCT", Nanos, |run| Some(job_times(run, None)?.jct_ns?.p99)),
    metric("small_jct_mean_ns", "Mean JCT, small", Nanos, |run| Some(job_times(run, Some("small"))?.jct_ns?.mean)),
    metric("medium_jct_mean_ns", "Mean JCT, medium", Nanos, |run| Some(job_times(run, Some("medium"))?.jct_ns?.mean)),
    metric("large_jct_mean_ns", "Mean JCT, large", Nanos, |run| Some(job_times(run, Some("large"))?.jct_ns?.mean)),
    metric("job_slowdown_mean", "Job slowdown", Ratio, |run| Some(job_times(run, None)?.slowdown?.mean)),
    metric("job_wait_mean_ns", "Mean job wait", Nanos, |run| Some(job_times(run, None)?.wait_ns?.mean)),
    metric("makespan_ns", "Makespan", Nanos, |run| Some(run.jobs.as_ref()?.makespan_ns? as f64)),
    metric("job_deadlines_met", "Job deadlines met", Share, |run| run.jobs.as_ref()?.deadlines_met()),
    metric("job_fairness", "Job fairness", Ratio, |run| run.jobs.as_ref()?.fairness),
    metric("user_fairness", "User fairness", Ratio, |run| run.jobs.as_ref()?.user_fairness),
    metric("locality", "Locality", Share, |run| tasks(run)?.locality()),
    metric("rack_locality", "Rack locality", Share, |run| tasks(run)?.rack_locality()),
    metric("wasted_work", "Wasted work", Share, |run| tasks(run)?.wasted_work()),
    metric("job_network_bytes", "Bytes of jobs", Bytes, |run| Some(run.jobs.as_ref()?.network_bytes as f64)),
    metric("unfinished_jobs", "Unfinished jobs", Count, |run| Some(unfinished_jobs(run)? as f64)),
];

impl Metric {
    /// The figure for `run`, if it applies.
    pub fn of(&self, run: &Summary) -> Option<f64> {
        match self.source {
            Source::Listed(read) => read(run),
            Source::Spread(statistic) => statistic.of(run),
        }
    }

    /// Refuses a figure that needs a percentile or a class of sizes which `plan` does not choose.
    pub fn check(&self, plan: &Plan) -> Result<(), Error> {
        let (Source::Spread(needs), measure) = (self.source, &plan.measure) else {
            return Ok(());
        };
        let classes = Vec::from_iter(class_names(measure));
        let remedy = match (needs.percentile(), needs.class()) {
            (Some(percentile), _) if !measure.percentiles.contains(&percentile) => {
                let mut all = [&measure.percentiles[..], &[percentile]].concat();
                all.sort_unstable();
                let all = Vec::from_iter(all.into_iter().map(|one| f64::from(one).to_string()));
                format!("add --set measure.percentiles={}", all.join(","))
            }
            (_, Some(class)) if !classes.iter().any(|name| name == class) => {
                format!("measure.size_classes gives {}", classes.join(", "))
            }
            _ => return Ok(()),
        };
        let metric = self.name.to_owned();
        Err(Error::Unmeasured { metric, remedy })
    }

    /// Whether a scenario has to choose this figure's percentile or class.
    pub(crate) fn is_chosen(&self) -> bool {
        matches!(self.source, Source::Spread(_))
    }

    /// The listed figures, and then every further one that some of `runs` measured.
    pub(crate) fn all_of<'a>(runs: impl Iterator<Item = &'a Summary>) -> Vec<Self> {
        let mut all = METRICS.to_vec();
        for run in runs.filter(|run| run.measured.is_some()) {
            for name in spreads::names_in(run) {
                if all.iter().all(|known| known.name != name) {
                    all.extend(spreads::named(&name).filter(|new| new.of(run).is_some()));
                }
            }
        }
        all
    }

    /// The names of the figures that need no choice in `[measure]`.
    #[doc(hidden)]
    pub fn names() -> impl Iterator<Item = &'static str> {
        METRICS.iter().map(|metric| metric.name)
    }

    /// Its name on the command line and in CSV files.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Its name in tables and plots.
    pub fn label(&self) -> &'static str {
        self.label
    }

    /// What it counts.
    pub fn unit(&self) -> Unit {
        self.unit
    }

    /// Whether it is a yardstick for the mean slowdown, and the same for every transport.
    #[doc(hidden)]
    pub fn is_baseline(&self) -> bool {
        matches!(self.name, "fluid_slowdown_mean" | "shared_slowdown_mean")
    }

    /// The few figures that say the most about runs like these.
    #[doc(hidden)]
    pub fn headlines<'a>(runs: impl Iterator<Item = &'a Summary> + Clone) -> Vec<Self> {
        let any = |test: fn(&Summary) -> bool| runs.clone().any(test);
        let mut names = vec!["deadlines_met"];
        names.extend(suited_to_traffic(any).split(' '));
        if any(|run| run.long_flows.as_ref().is_some_and(|long| long.count > 1)) {
            names.push("jain_index");
        }
        if any(|run| unfinished(run) > 0) {
            names.push("unfinished");
        }
        if any(|run| tasks(run).is_some_and(|tasks| tasks.wasted_ns > 0.0)) {
            names.push("wasted_work");
        }
        if any(|run| unfinished_jobs(run) > Some(0)) {
            names.push("unfinished_jobs");
        }
        let metrics = names
            .into_iter()
            .filter_map(|name| name.parse::<Self>().ok());
        let applies = |metric: &Self| runs.clone().any(|run| metric.of(run).is_some());
        metrics.filter(applies).collect()
    }
}

impl FromStr for Metric {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let found = METRICS.iter().find(|metric| metric.name == name);
        let found = found.copied().or_else(|| spreads::named(name));
        found.ok_or_else(|| Error::UnknownMetric {
            known: Vec::from_iter(Self::names()).join(", ")
                + ", queue_delay_mean_ns, or the like for another percentile, as in fct_p99.9_ns",
        })
    }
}

/// The names of the main figures, with spaces between, for runs of which `any` passes a test.
fn suited_to_traffic(any: impl Fn(fn(&Summary) -> bool) -> bool) -> &'static str {
    let has_many_sizes = |run: &Summary| {
        let classes = run.size_classes.iter();
        classes.filter(|class| class.completion.count > 0).count() > 1
    };
    if any(|run| run.jobs.as_ref().is_some_and(|jobs| jobs.total > 1)) {
        "job_deadlines_met jct_mean_ns jct_p99_ns job_slowdown_mean locality job_fairness fct_mean_ns"
    } else if any(|run| run.jobs.is_some()) {
        "jct_mean_ns job_slowdown_mean locality fct_mean_ns drops"
    } else if any(|run| run.coflows.is_some()) {
        "coflow_deadlines_met cct_mean_ns cct_p99_ns fct_mean_ns fct_p99_ns"
    } else if any(|run| !run.incasts.is_empty()) {
        "goodput_bps round_mean_ns timeouts drops"
    } else if any(|run| run.long_flows.is_some()) {
        "goodput_bps queue_mean_pkts fct_mean_ns drops"
    } else if any(has_many_sizes) {
        "slowdown_mean small_slowdown_mean small_slowdown_p99 large_slowdown_mean"
    } else {
        "fct_mean_ns slowdown_mean slowdown_p99 drops"
    }
}

fn class<'a>(run: &'a Summary, name: &str) -> Option<&'a Completion> {
    let class = run.size_classes.iter().find(|class| class.name == name);
    Some(&class?.completion)
}

fn job_times<'a>(run: &'a Summary, class: Option<&str>) -> Option<&'a JobTimes> {
    run.jobs.as_ref()?.times_of(class)
}

fn tasks(run: &Summary) -> Option<&TaskSummary> {
    run.jobs.as_ref()?.tasks.as_ref()
}

/// With those that failed.
fn unfinished_jobs(run: &Summary) -> Option<u64> {
    run.jobs.as_ref().map(|jobs| jobs.unfinished + jobs.failed)
}

fn round(run: &Summary) -> Option<Spread> {
    run.incasts.first()?.duration_ns
}

fn deadlines_met(run: &Summary) -> Option<f64> {
    let all = run.flows.deadline_met + run.flows.deadline_missed;
    (all > 0).then(|| run.flows.deadline_met as f64 / all as f64)
}

fn rounds_with_timeouts(run: &Summary) -> Option<f64> {
    let incast = run.incasts.first().filter(|incast| incast.rounds > 0)?;
    Some(incast.rounds_with_timeouts as f64 / incast.rounds as f64)
}

/// Long flows never finish, so they do not count.
fn unfinished(run: &Summary) -> u64 {
    let long = run.long_flows.as_ref().map_or(0, |long| long.count);
    run.flows.unfinished.saturating_sub(long)
}

fn worst_port(run: &Summary, figure: fn(&PortSummary) -> f64) -> Option<f64> {
    run.switch_ports().iter().map(figure).reduce(f64::max)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_figure_is_listed_twice() {
        let names = std::collections::HashSet::<_>::from_iter(METRICS.iter().map(Metric::name));
        assert_eq!(names.len(), METRICS.len());
    }
}
