//! `long` and `flow`: flows between the hosts that are named.

use std::sync::Arc;

use weir_topology::NodeId;
use weir_wire::{Span, Time};

use super::{Context, Pattern, Sink, Stream, flow, sends_to_itself, sizes};
use crate::document::Table;
use crate::workload::Distribution;
use crate::{Error, Invalid, PlannedFlow, limits};

pub(super) const SIZED_KEYS: &[&str] = with_size_keys!("from", "to", "start", "stagger");

/// When the flows of an entry start, and how they end.
#[derive(Debug)]
pub(super) struct Schedule {
    sizes: Option<Distribution>,
    start: Time,
    /// How much later each flow starts than the one before.
    stagger: Span,
    stop: Option<Time>,
}

impl Schedule {
    /// Flows without `sizes` are long.
    pub(super) fn read(
        table: &mut Table,
        context: &Context<'_>,
        sizes: Option<Distribution>,
    ) -> Result<Self, Error> {
        let start = context.start(table)?;
        let stagger = table.or("stagger", &limits::TIME, Span::ZERO)?;
        let stop = table
            .optional("stop", &limits::after(start.elapsed()))?
            .map(Time::at);
        let (key, cause, remedy) = match (&sizes, stop.is_some()) {
            (Some(_), true) => (
                "stop",
                "a flow of a given size ends with its last byte",
                "remove `stop`, or remove `bytes` for long flows",
            ),
            (None, false) if context.duration.is_none() => (
                "kind",
                "these flows never end, and neither would the run",
                "set `duration` at the top of the file, or give them a `stop`",
            ),
            (None, _) if table.has("deadline") => (
                "deadline",
                "a flow without a size cannot meet a deadline",
                "remove `deadline`, or use flows with `bytes`",
            ),
            _ => {
                return Ok(Self {
                    sizes,
                    start,
                    stagger,
                    stop,
                });
            }
        };
        Err(table.place(key).error(cause, remedy))
    }

    pub(super) fn draw(
        &self,
        pairs: impl Iterator<Item = (NodeId, NodeId)>,
        sink: &mut Sink<'_>,
    ) -> Result<(), Error> {
        let mut random = sink.random(Stream::Sizes);
        for ((src, dst), position) in pairs.zip(0..) {
            let start = self.start + self.stagger * position;
            if let Some(stop) = self.stop.filter(|&stop| stop <= start) {
                let cause = format!("a flow would start at {start} and stop at {stop}");
                return Err(Invalid::new(cause, "shorten `stagger`, or stop later").into());
            }
            let bytes = self.sizes.as_ref().map(|sizes| sizes.draw(&mut random));
            sink.push(PlannedFlow {
                stop: self.stop,
                ..flow(src, dst, bytes, Some(start))
            })?;
        }
        Ok(())
    }
}

#[derive(Debug)]
struct Fixed {
    pairs: Vec<(NodeId, NodeId)>,
    schedule: Schedule,
}

pub(super) fn long(
    table: &mut Table,
    context: &mut Context<'_>,
) -> Result<Arc<dyn Pattern>, Error> {
    let pairs = pairs(table, context)?;
    let schedule = Schedule::read(table, context, None)?;
    Ok(Arc::new(Fixed { pairs, schedule }))
}

pub(super) fn sized(
    table: &mut Table,
    context: &mut Context<'_>,
) -> Result<Arc<dyn Pattern>, Error> {
    let pairs = pairs(table, context)?;
    let sizes = sizes::read(table, context, 1)?;
    let schedule = Schedule::read(table, context, Some(sizes))?;
    Ok(Arc::new(Fixed { pairs, schedule }))
}

/// Many to one, one to many, or two lists side by side.
fn pairs(table: &mut Table, context: &Context<'_>) -> Result<Vec<(NodeId, NodeId)>, Error> {
    let from = table.required("from", &context.hosts(true))?;
    let to = table.required("to", &context.hosts(true))?;
    let (senders, receivers) = (from.hosts.len(), to.hosts.len());
    if senders.min(receivers) > 1 && (senders != receivers || from.everyone || to.everyone) {
        return Err(table.place("to").error(
            format!("{senders} senders cannot be paired with these {receivers} receivers"),
            "name one receiver, one sender, or as many of each; or use kind = \"all-to-all\"",
        ));
    }
    let pairs = from.hosts.iter().cycle().zip(to.hosts.iter().cycle());
    let pairs = pairs
        .take(senders.max(receivers))
        .map(|(&src, &dst)| (src, dst));
    let pairs: Vec<_> = pairs
        .filter(|(src, dst)| src != dst || !(from.everyone || to.everyone))
        .collect();
    match pairs.iter().find(|(src, dst)| src == dst) {
        Some(&(host, _)) => Err(sends_to_itself(context.topology, host).at(table.place("from"))),
        None => Ok(pairs),
    }
}

impl Pattern for Fixed {
    fn expected_flows(&self) -> u64 {
        self.pairs.len() as u64
    }

    fn draw(&self, sink: &mut Sink<'_>) -> Result<(), Error> {
        self.schedule.draw(self.pairs.iter().copied(), sink)
    }
}
