//! `permutation` and `all-to-all`.

use std::sync::Arc;

use weir_topology::NodeId;

use super::fixed::Schedule;
use super::{Context, Pattern, Sink, Stream, sends_to_itself, shuffle, sizes};
use crate::Error;
use crate::document::Table;

pub(super) const KEYS: &[&str] = with_size_keys!("hosts", "start", "stop", "stagger");

/// Each host sends to one other, and receives from one other.
#[derive(Debug)]
struct Permutation(Vec<NodeId>, Schedule);

/// Each host sends to every other.
#[derive(Debug)]
struct AllToAll(Vec<NodeId>, Schedule);

pub(super) fn permutation(
    table: &mut Table,
    context: &mut Context<'_>,
) -> Result<Arc<dyn Pattern>, Error> {
    let (hosts, schedule) = read(table, context)?;
    Ok(Arc::new(Permutation(hosts, schedule)))
}

pub(super) fn all_to_all(
    table: &mut Table,
    context: &mut Context<'_>,
) -> Result<Arc<dyn Pattern>, Error> {
    let (hosts, schedule) = read(table, context)?;
    Ok(Arc::new(AllToAll(hosts, schedule)))
}

fn read(table: &mut Table, context: &mut Context<'_>) -> Result<(Vec<NodeId>, Schedule), Error> {
    let hosts = context.hosts_or_all(table, "hosts")?.hosts;
    if let [only] = hosts[..] {
        return Err(sends_to_itself(context.topology, only).at(table.place("hosts")));
    }
    let sizes = sizes::are_given(table).then(|| sizes::read(table, context, 1));
    Ok((hosts, Schedule::read(table, context, sizes.transpose()?)?))
}

impl Pattern for Permutation {
    fn expected_flows(&self) -> u64 {
        self.0.len() as u64
    }

    fn draw(&self, sink: &mut Sink<'_>) -> Result<(), Error> {
        let Self(senders, schedule) = self;
        let mut random = sink.random(Stream::Hosts);
        let mut receivers = senders.clone();
        // At least one shuffle in three leaves no host sending to itself.
        while senders.iter().zip(&receivers).any(|(src, dst)| src == dst) {
            shuffle(&mut receivers, senders.len(), &mut random);
        }
        schedule.draw(senders.iter().copied().zip(receivers), sink)
    }
}

impl Pattern for AllToAll {
    fn expected_flows(&self) -> u64 {
        (self.0.len() * (self.0.len() - 1)) as u64
    }

    fn draw(&self, sink: &mut Sink<'_>) -> Result<(), Error> {
        let Self(hosts, schedule) = self;
        // Shift by shift, so that the hosts do not all begin with the same receiver.
        let shifted = |shift| {
            hosts
                .iter()
                .copied()
                .zip(hosts.iter().copied().cycle().skip(shift))
        };
        schedule.draw((1..hosts.len()).flat_map(shifted), sink)
    }
}
