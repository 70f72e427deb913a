//! `[measure]`: what part of a run counts, and how finely it is recorded.

mod forms;

use std::ops::RangeInclusive;

use weir_topology::Topology;
use weir_wire::{Bytes, Span};

use self::forms::{AnyPercentile, FlowIds, PortsOrAll, ascending};
use crate::document::Table;
use crate::error::Place;
use crate::names::Ports;
use crate::{Error, Measure, Percentile, Plan, limits};

/// The keys that no other table has.
pub(crate) const OWN_KEYS: &[&str] = &["percentiles", "size_classes", "flow_series", "port_series"];

/// The bounds of pFabric's paper.
const SIZE_CLASSES: [Bytes; 2] = [Bytes(100_000), Bytes(10_000_000)];
const MAX_SIZE_CLASSES: usize = 20;
const TRACED_BY_DEFAULT: RangeInclusive<usize> = 0..=63;
const MAX_TRACED: usize = 100_000;
/// The most samples that a given interval may call for, over all series.
const MAX_SAMPLES: u64 = 20_000_000;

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
