//! What a plan measures, and over which time.

use std::ops::{Range, RangeInclusive};

use weir_topology::Endpoint;
use weir_wire::{Bytes, Span, Time};

use crate::{Percentile, Plan, PlannedFlow};

/// What a run measures.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Measure {
    /// Nothing before this time counts.
    pub from: Option<Span>,
    /// Nor from this time on.
    pub until: Option<Span>,
    /// The interval of the time series. Without it, the interval follows the traffic.
    pub interval: Option<Span>,
    /// The percentiles to report, in ascending order.
    pub percentiles: Vec<Percentile>,
    /// The largest size of each class of flows but the last, in ascending order.
    pub size_classes: Vec<Bytes>,
    /// Whether some traffic arrives at random to offer a load, and so is meant to become steady.
    pub offers_load: bool,
    /// The ids of the flows that have a series, ascending and disjoint.
    pub(crate) flow_series: Vec<RangeInclusive<usize>>,
    /// The ports that have a series, in order, unless all do.
    pub(crate) port_series: Option<Vec<Endpoint>>,
}

impl Measure {
    /// Whether a flow, coflow or round with this start is in the statistics. One that never
    /// started counts as starting last.
    pub fn counts(&self, start: Option<Time>) -> bool {
        let start = start.map_or(Span::MAX, Time::elapsed);
        self.from.is_none_or(|from| from <= start) && self.until.is_none_or(|until| start < until)
    }

    /// Whether the flow with this id has a time series.
    pub fn traces_flow(&self, flow: usize) -> bool {
        let place = self.flow_series.partition_point(|ids| *ids.end() < flow);
        (self.flow_series.get(place)).is_some_and(|ids| ids.contains(&flow))
    }

    /// How many of a plan's `flows` have one.
    #[doc(hidden)]
    pub fn traced_among(&self, flows: usize) -> usize {
        let present = |ids: &RangeInclusive<usize>| (*ids.start()..flows.min(ids.end() + 1)).len();
        self.flow_series.iter().map(present).sum()
    }

    /// Whether `port` has a time series.
    pub fn traces_port(&self, port: Endpoint) -> bool {
        (self.port_series.as_ref()).is_none_or(|ports| ports.binary_search(&port).is_ok())
    }
}

impl Plan {
    /// When the first flow or job starts, or the first incast opens its connections.
    pub fn first_start(&self) -> Time {
        let flows = self.flows.iter().filter_map(|flow| flow.start);
        let starts = flows.chain(self.incasts.iter().map(|incast| incast.start));
        let starts = starts.chain(self.jobs.iter().map(|jobs| jobs.start));
        let end = self.duration.map_or(Time::NEVER, Time::at);
        let first = starts.min().filter(|&first| first < end);
        first.unwrap_or(Time::ZERO)
    }

    /// The time over which goodput and ports are measured, unless the run ends first. It begins
    /// at the latest of the first start, the end of the warm-up and [`Measure::from`].
    pub fn measured_time(&self) -> Range<Time> {
        let from = self.warmup.max(self.measure.from.unwrap_or_default());
        let from = self.first_start().max(Time::at(from));
        from..self.measure.until.map_or(Time::NEVER, Time::at).max(from)
    }

    /// How long `flow` runs at least: until it stops, or for its bytes at its hosts' rate.
    #[doc(hidden)]
    pub fn least_time_of(&self, flow: &PlannedFlow) -> Span {
        let rate = |host| self.topology.uplink(host).rate;
        let end = self.duration.map_or(Time::NEVER, Time::at);
        let end = flow.stop.map_or(end, |stop| stop.min(end));
        let left = end - flow.start.unwrap_or(Time::ZERO);
        flow.bytes.map_or(left, |bytes| {
            left.min(rate(flow.src).min(rate(flow.dst)).time_for(bytes) + self.base_rtt)
        })
    }

    /// A low estimate of the time for which the network has traffic.
    #[doc(hidden)]
    pub fn least_busy_time(&self) -> Span {
        let mut lives = Vec::new();
        let mut receiving = vec![Span::ZERO; self.topology.hosts().len()];
        for flow in &self.flows {
            lives.extend(flow.start.map(|at| (at, at + self.least_time_of(flow))));
            let rate = self.topology.uplink(flow.dst).rate;
            receiving[flow.dst.index()] += rate.time_for(flow.bytes.unwrap_or_default());
        }
        lives.extend(
            self.jobs
                .iter()
                .map(|jobs| (jobs.start, jobs.start + jobs.least_time)),
        );
        lives.sort_unstable();
        let (mut busy, mut covered) = (Span::ZERO, Time::ZERO);
        for (start, end) in lives {
            busy += end - start.max(covered);
            covered = covered.max(end);
        }
        let busy = receiving.into_iter().fold(busy, Span::max);
        busy.min(self.duration.unwrap_or(Span::MAX))
    }
}
