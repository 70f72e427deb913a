//! `poisson` and `bursts`: flows, and incasts, that arrive at random.

use std::sync::Arc;

use weir_wire::Bytes;

use super::arrivals::{Arrivals, Sides, pick};
use super::{Context, Pattern, Sink, Stream, flow, share, shuffle, sizes};
use crate::document::Table;
use crate::workload::Distribution;
use crate::{Error, limits};

pub(super) const FLOW_KEYS: &[&str] = with_size_keys!("load", "flows", "from", "to", "start");
pub(super) const BURST_KEYS: &[&str] = with_size_keys!(
    "senders", "load", "interval", "bursts", "from", "to", "start"
);

#[derive(Debug)]
struct Flows {
    sizes: Distribution,
    sides: Sides,
    arrivals: Arrivals,
}

pub(super) fn flows(
    table: &mut Table,
    context: &mut Context<'_>,
) -> Result<Arc<dyn Pattern>, Error> {
    let sizes = match table.has("bytes") {
        true => sizes::read(table, context, 1)?,
        false => sizes::read_at(table, context, "sizes", 1)?,
    };
    let sides = Sides::read(table, context)?;
    let on_the_wire = sizes.mean_wire_bytes_at(context.topology.mtu());
    let interval = sides.interval_for_load(table, context, on_the_wire)?;
    let arrivals = Arrivals::read(table, context, "flows", interval)?;
    Ok(Arc::new(Flows {
        sizes,
        sides,
        arrivals,
    }))
}

impl Pattern for Flows {
    fn expected_flows(&self) -> u64 {
        self.arrivals.expected()
    }

    fn draw(&self, sink: &mut Sink<'_>) -> Result<(), Error> {
        let (mut hosts, mut sizes) = (sink.random(Stream::Hosts), sink.random(Stream::Sizes));
        self.arrivals.draw(sink, |start, sink| {
            let (src, dst) = loop {
                let src = pick(&self.sides.from, &mut hosts);
                let dst = pick(&self.sides.to, &mut hosts);
                if src != dst {
                    break (src, dst);
                }
            };
            let bytes = self.sizes.draw(&mut sizes);
            Ok(sink.push(flow(src, dst, Some(bytes), Some(start)))?)
        })
    }
}

#[derive(Debug)]
struct Bursts {
    senders: usize,
    /// Of a whole burst.
    sizes: Distribution,
    sides: Sides,
    arrivals: Arrivals,
}

pub(super) fn bursts(
    table: &mut Table,
    context: &mut Context<'_>,
) -> Result<Arc<dyn Pattern>, Error> {
    let sides = Sides::read(table, context)?;
    let overlap = sides.to.iter().any(|host| sides.from.contains(host));
    let available = sides.from.len() - usize::from(overlap);
    let senders = table.required("senders", &(1..=available as u64))? as usize;
    let sizes = sizes::read(table, context, senders)?;
    let interval = match (
        table.optional("interval", &limits::PERIOD)?,
        table.has("load"),
    ) {
        (Some(interval), false) => interval.as_secs_f64(),
        (None, true) => {
            let mtu = context.topology.mtu();
            let on_the_wire = match sizes.only_size() {
                Some(total) => {
                    let shares = (0..senders).map(|n| mtu.wire_bytes(share(total, senders, n)));
                    shares.sum::<Bytes>().0 as f64
                }
                None => sizes.mean_wire_bytes_in_parts(senders, mtu),
            };
            sides.interval_for_load(table, context, on_the_wire)?
        }
        _ => {
            let remedy = "give either their `load`, or the mean `interval` between them";
            return Err(table
                .place("interval")
                .error("bursts need one rate of arrival", remedy));
        }
    };
    let arrivals = Arrivals::read(table, context, "bursts", interval)?;
    Ok(Arc::new(Bursts {
        senders,
        sizes,
        sides,
        arrivals,
    }))
}

impl Pattern for Bursts {
    fn expected_flows(&self) -> u64 {
        self.arrivals.expected().saturating_mul(self.senders as u64)
    }

    fn draw(&self, sink: &mut Sink<'_>) -> Result<(), Error> {
        let (mut random, mut sizes) = (sink.random(Stream::Hosts), sink.random(Stream::Sizes));
        let mut pool = self.sides.from.clone();
        // One spare, in case the receiver is among those drawn.
        let drawn = pool.len().min(self.senders + 1);
        self.arrivals.draw(sink, |start, sink| {
            let dst = pick(&self.sides.to, &mut random);
            let total = self.sizes.draw(&mut sizes);
            shuffle(&mut pool, drawn, &mut random);
            let senders = pool.iter().filter(|&&src| src != dst).take(self.senders);
            for (n, &src) in senders.enumerate() {
                let bytes = share(total, self.senders, n);
                sink.push(flow(src, dst, Some(bytes), Some(start)))?;
            }
            Ok(())
        })
    }
}
