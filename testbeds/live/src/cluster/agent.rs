//! The agent on each machine of a cluster run. It takes orders on stdin, replies on stdout, and
//! exits if the controller is lost.

use std::{io, thread};

use weir_scenario::records::{Details, Measurements, Records};
use weir_scenario::{Plan, Registry};

use super::border::Border;
use super::channel::{Channel, Failure, Lost};
use super::messages::{Order, Reply, VERSION, WallClock, fingerprint};
use super::node::LocalNode;
use super::{gather, probe, source};
use crate::namespace::joined;

/// What a node had measured when it lost its controller.
#[non_exhaustive]
#[doc(alias("partial results"))]
pub struct Orphan {
    /// Names the run and the node, such as `1767225600-h3`.
    pub name: String,
    /// The plan.
    pub plan: Plan,
    /// This node's records alone, marked as invalid.
    pub records: Records,
    /// Their details.
    pub details: Details,
}

/// Runs one node for the controller. If that is lost in the middle of the run, returns what there
/// is to keep.
pub fn serve() -> Option<Orphan> {
    serve_with(&Registry::new())
}

/// As [`serve`], for runs that may use the entries of `registry`.
pub fn serve_with(registry: &Registry) -> Option<Orphan> {
    let mut channel = Channel::new(io::stdin(), io::stdout());
    channel.send(Reply::Version(VERSION.into()));
    obey(registry, &mut channel).unwrap_or_else(|cause| {
        channel.send(Reply::Failed(cause.to_string()));
        // The controller hangs up once it has read that.
        while !cause.is::<Lost>() && channel.receive(&mut || true).is_ok() {}
        None
    })
}

fn obey(
    registry: &Registry,
    channel: &mut Channel<Order, Reply>,
) -> Result<Option<Orphan>, Failure> {
    let Order::Prepare(assignment) = channel.receive(&mut || true)? else {
        return Err(Lost::Garbled.into());
    };
    let inputs = assignment
        .inputs
        .iter()
        .map(|(name, text)| (&**name, &**text));
    source::require_plugins(registry, &assignment.plugins)?;
    let plan = source::draw(registry, &assignment.scenario, inputs)?;
    let mut local_node = LocalNode::take(&plan, &assignment)?;
    channel.send(Reply::Ready {
        io_mode: local_node.io_mode.clone(),
        plan: fingerprint(&plan),
        stations: local_node.stations.clone(),
    });
    let Order::Attach {
        station_table,
        run,
        carrier_timeout,
    } = channel.receive(&mut || true)?
    else {
        return Err(Lost::Garbled.into());
    };
    if !station_table.fits(&plan.topology) || station_table.of_node(assignment.node).is_empty() {
        return Err(Lost::Garbled.into());
    }
    let mut border = Border::new(&plan, &station_table, assignment.node, run);
    let pairs = probe::pairs(&plan.topology, &station_table);
    local_node.await_carrier(carrier_timeout)?;
    // The first round has no probes, which would disturb a run that has the same addresses.
    channel.send(Reply::Probed(
        local_node.probe(&mut border, &Default::default())?,
    ));
    let clock = WallClock::new();
    let start = loop {
        match channel.receive(&mut || true)? {
            Order::Probe => channel.send(Reply::Probed(local_node.probe(&mut border, &pairs)?)),
            Order::ReadClock => channel.send(Reply::Clock(clock.nanos())),
            Order::Start(nanos) => break nanos,
            _ => return Err(Lost::Garbled.into()),
        }
    };
    let watch = local_node.watch.clone();
    let (ordered, part) = thread::scope(|scope| {
        let running = scope.spawn(|| local_node.run(border, clock.instant_at(start)));
        let ordered = loop {
            match channel.receive(&mut || true) {
                Ok(Order::Poll) if running.is_finished() && !watch.has_ended() => break Ok(()),
                Ok(Order::Poll) => channel.send(Reply::Progress(watch.state())),
                other => break other.map(drop),
            }
        };
        watch.stop();
        (ordered, joined(running))
    });
    let part = part?;
    let Err(lost) = ordered else {
        channel.send(Reply::Done(Box::new(part)));
        while channel.receive(&mut || true).is_ok() {}
        return Ok(None);
    };
    let node = plan.topology.name(assignment.node);
    let problem = format!(
        "{node} lost its controller: {lost}; the results are partial, and this node's alone"
    );
    let Measurements {
        records, details, ..
    } = gather::merge(&plan, vec![part], assignment.dilation, vec![problem]);
    Ok(Some(Orphan {
        name: format!("{}-{node}", start / 1_000_000_000),
        records,
        details,
        plan,
    }))
}
