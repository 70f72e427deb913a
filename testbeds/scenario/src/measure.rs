//! `[measure]`: what part of a run counts, and how finely it is recorded.

mod forms;

use std::ops::{Range, RangeInclusive};

use weir_topology::{Endpoint, Topology};
use weir_wire::{Bytes, Span, Time};

use self::forms::{AnyPercentile, FlowIds, PortsOrAll, ascending};
use crate::document::Table;
use crate::error::Place;
use crate::names::Ports;
use crate::{Error, Percentile, Plan, PlannedFlow, limits};

/// The keys that no other table has.
pub(crate) const OWN_KEYS: &[&str] = &["percentiles", "size_classes", "flow_series", "port_series"];

/// The bounds of pFabric's paper.
const SIZE_CLASSES: [Bytes; 2] = [Bytes(100_000), Bytes(10_000_000)];
const MAX_SIZE_CLASSES: usize = 20;
const TRACED_BY_DEFAULT: RangeInclusive<usize> = 0..=63;
const MAX_TRACED: usize = 100_000;
/// The most samples that a given interval may call for, over all series.
const MAX_SAMPLES: u64 = 20_000_000;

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
    flow_series: Vec<RangeInclusive<usize>>,
    /// The ports that have a series, in order, unless all do.
    port_series: Option<Vec<Endpoint>>,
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
    /// When the first flow starts, or the first incast opens its connections.
    pub fn first_start(&self) -> Time {
        let flows = self.flows.iter().filter_map(|flow| flow.start);
        let starts = flows.chain(self.incasts.iter().map(|incast| incast.start));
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
    pub fn least_busy_time(&self) -> Span {
        let mut lives = Vec::new();
        let mut receiving = vec![Span::ZERO; self.topology.hosts().len()];
        for flow in &self.flows {
            lives.extend(flow.start.map(|at| (at, at + self.least_time_of(flow))));
            let rate = self.topology.uplink(flow.dst).rate;
            receiving[flow.dst.index()] += rate.time_for(flow.bytes.unwrap_or_default());
        }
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

/// `[measure]` as it was read, with the places to blame once the traffic is drawn.
#[derive(Clone, Debug)]
pub(crate) struct MeasureSettings {
    pub(crate) measure: Measure,
    interval: Place,
    flow_series: Place,
}

impl MeasureSettings {
    pub(crate) fn read(
        table: &mut Table,
        topology: &Topology,
        (warmup, duration): (Span, Option<Span>),
        traffic: &[Table],
    ) -> Result<Self, Error> {
        table.allow(&[&["from", "until", "interval"], OWN_KEYS])?;
        let from = table.optional("from", &limits::TIME)?;
        let until = table.optional("until", &limits::PERIOD)?;
        for (key, (first, start), (last, end)) in [
            ("from", ("measure.from", from), ("measure.until", until)),
            ("from", ("measure.from", from), ("duration", duration)),
            ("until", ("warmup", Some(warmup)), ("measure.until", until)),
        ] {
            if let Some((start, end)) = start.zip(end).filter(|(start, end)| start >= end) {
                return Err(table.place(key).error(
                    format!("from {start} until {end} there is nothing to measure"),
                    format!("make `{first}` less than `{last}`"),
                ));
            }
        }
        let percentiles = [Percentile::P50, Percentile::P99];
        let measure = Measure {
            from,
            until,
            interval: table.optional("interval", &limits::PERIOD)?,
            percentiles: ascending(
                table,
                ("percentiles", Percentile::MAX_CHOSEN),
                &AnyPercentile,
                &percentiles,
            )?,
            size_classes: ascending(
                table,
                ("size_classes", MAX_SIZE_CLASSES),
                &limits::FLOW_SIZE,
                &SIZE_CLASSES,
            )?,
            offers_load: traffic.iter().any(|entry| entry.has("load")),
            flow_series: table.or("flow_series", &FlowIds, vec![TRACED_BY_DEFAULT])?,
            port_series: table.or("port_series", &PortsOrAll(Ports(topology)), None)?,
        };
        Ok(Self {
            measure,
            interval: table.place("interval").clone(),
            flow_series: table.place("flow_series").clone(),
        })
    }

    /// Refuses series that would not fit in memory, and warns of flows that do not exist.
    pub(crate) fn check(&self, plan: &mut Plan) -> Result<(), Error> {
        let (measure, flows) = (&self.measure, plan.flows.len());
        let traced = measure.traced_among(flows);
        if traced > MAX_TRACED {
            let cause = format!("this asks for the series of {traced} flows");
            let remedy = format!("choose at most {MAX_TRACED}, as in \"0..999\"");
            return Err(self.flow_series.error(cause, remedy));
        }
        let mut firsts = measure.flow_series.iter().map(|ids| *ids.start());
        if let Some(absent) = firsts.find(|&id| id >= flows && flows > 0) {
            plan.warnings.push(format!(
                "measure.flow_series names flow {absent}, but the last flow is {}",
                flows - 1
            ));
        }
        let Some(interval) = measure.interval else {
            return Ok(());
        };
        let topology = &plan.topology;
        let all_ports = topology.nodes().map(|node| topology.ports(node).len());
        let ports = measure.port_series.as_ref();
        let ports = ports.map_or_else(|| all_ports.sum(), Vec::len);
        let samples_in = |time: Span| u128::from(time.as_picos() / interval.as_picos());
        let traced = (0..flows).filter(|&flow| measure.traces_flow(flow));
        let of_flows = traced.map(|flow| samples_in(plan.least_time_of(&plan.flows[flow])));
        let samples = of_flows.sum::<u128>() + samples_in(plan.least_busy_time()) * ports as u128;
        if samples > MAX_SAMPLES.into() {
            return Err(self.interval.error(
                format!("this asks for {samples} samples, and a run holds {MAX_SAMPLES}"),
                "lengthen the interval, or name fewer in `port_series` and `flow_series`",
            ));
        }
        Ok(())
    }
}
