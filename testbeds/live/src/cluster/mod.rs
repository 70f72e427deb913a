//! Scenarios on other machines, over SSH.
//!
//! [`run`] starts `weir agent` for each node of an inventory, and talks to it through the pipes of
//! the system's `ssh`. The agent, [`serve`], runs that node's part of the plan.

mod agent;
mod attached;
mod border;
mod cables;
mod channel;
mod gather;
mod interfaces;
mod messages;
mod node;
mod pace;
mod probe;
mod remote;
mod rewrite;
mod source;
mod station_table;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use weir_controller::NodeId;
use weir_scenario::records::{Measurements, Records};
use weir_scenario::{Inventory, Plan};
use weir_wire::{Span, Time};

pub use self::agent::{Orphan, serve, serve_with};
use self::channel::Lost;
use self::messages::{Assignment, Order, Reply, WallClock};
use self::probe::Findings;
use self::remote::Remote;
use self::station_table::StationTable;
use crate::namespace::allow_descriptors;
use crate::{Error, Progress, check_dilation};

/// sshd begins to turn connections away when ten are waiting to log in.
const LOGINS_AT_ONCE: usize = 8;
/// The time that the order to start has to reach every node.
const HEAD_START: Duration = Duration::from_millis(400);
const POLL_EVERY: Duration = Duration::from_millis(20);

/// As [`measure`], without the details or the notices.
pub fn run(
    plan: &Plan,
    inventory: &Inventory,
    dilation: f64,
    observer: impl FnMut(Progress) -> ControlFlow<()>,
) -> Result<Records, Error> {
    Ok(measure(plan, inventory, dilation, |_| {}, observer)?.records)
}

/// Runs `plan` on the machines of `inventory`. They draw it from its scenario, so a plan that has
/// been edited since is refused.
///
/// `observer` hears of progress, and can end the run. A node that fails after the start ends the
/// run too: the records are then partial, and say so. `notify` hears at once of trouble at a port.
pub fn measure(
    plan: &Plan,
    inventory: &Inventory,
    dilation: f64,
    notify: impl FnMut(&str),
    mut observer: impl FnMut(Progress) -> ControlFlow<()>,
) -> Result<Measurements, Error> {
    let began = Instant::now();
    check(plan, inventory, dilation)?;
    allow_descriptors(3 * inventory.placements.len() as u64 + 256)?;
    let mut progress = Progress {
        now: Time::ZERO,
        flows_ended: 0,
        dilation,
    };
    let mut go_on = || observer(progress).is_continue();
    let mut remotes = Vec::new();
    for batch in inventory.placements.chunks(LOGINS_AT_ONCE) {
        let connecting = batch
            .iter()
            .map(|placement| Remote::connect(plan, placement));
        for mut remote in connecting.collect::<Result<Vec<_>, _>>()? {
            remote.greet(&mut go_on)?;
            remotes.push(remote);
        }
    }
    for remote in &remotes {
        let assignment = Assignment::new(plan, remote.placement, dilation);
        remote.send(Order::Prepare(assignment));
    }
    let clock = WallClock::new();
    let fingerprint = messages::fingerprint(plan);
    let mut station_table = StationTable(vec![Vec::new(); plan.topology.nodes().len()]);
    for remote in &mut remotes {
        let node = remote.placement.node;
        station_table.0[node.index()] = remote.await_ready(plan, fingerprint, &mut go_on)?;
    }
    station_table.check(&plan.topology).map_err(Error::Unfit)?;
    let mut notices = Notices::new(notify);
    notices.warn(station_table.overbookings(&plan.topology, dilation));
    let attach = Order::Attach {
        station_table: station_table.clone(),
        run: clock.nanos() as u64,
        carrier_timeout: Duration::from_secs_f64(inventory.cable_timeout.as_secs_f64()),
    };
    let mut ask = |order: &Order| probe_round(&mut remotes, order, &mut notices, &mut go_on);
    ask(&attach)?;
    cables::check(plan, &station_table, inventory.cable_timeout, || {
        ask(&Order::Probe)
    })?;
    for remote in &mut remotes {
        remote.compare_clocks(&clock, &mut go_on)?;
    }
    let start = clock.nanos() + HEAD_START.as_nanos() as i64;
    for remote in &remotes {
        remote.send(Order::Start(
            start.saturating_add(remote.conditions.clock_offset_ns),
        ));
    }

    let mut problems = Vec::new();
    // Nodes answer at different moments, so the run has ended only after two quiet polls in a row.
    let mut quiet_polls = 0;
    while quiet_polls < 2 && problems.is_empty() {
        std::thread::sleep(POLL_EVERY);
        let (flows_ended, over) = poll(plan, &mut remotes, &mut problems, &mut notices);
        quiet_polls = if over { quiet_polls + 1 } else { 0 };
        let elapsed = (clock.nanos() - start).max(0) as f64 * 1e-9 / dilation;
        (progress.now, progress.flows_ended) =
            (Time::at(Span::from_secs_f64(elapsed)), flows_ended);
        if observer(progress).is_break() {
            problems.push(weir_rig::INTERRUPTED.to_owned());
        }
    }
    let parts = ask_all(
        &mut remotes,
        &Order::Stop,
        &mut problems,
        |reply| match reply {
            Reply::Done(part) if part.fits(plan) => Some(*part),
            _ => None,
        },
    );
    let parts = parts.into_iter().map(|(_, part)| part).collect();
    let endings = problems.len();
    let mut records = gather::merge(plan, parts, dilation, problems);
    // A lost carrier explains the lost frames, so it is listed first.
    (records.conditions.problems).splice(endings..endings, notices.problems);
    let warnings = &mut records.conditions.warnings;
    warnings.splice(..0, notices.warnings);
    warnings.extend(caveats(plan, inventory, &remotes, dilation));
    if let Some(live) = &mut records.conditions.live {
        live.nodes = remotes
            .iter()
            .map(|remote| remote.conditions.clone())
            .collect();
    }
    remotes.iter_mut().for_each(Remote::hang_up);
    records.conditions.wall_time = began.elapsed();
    Ok(records)
}

/// What the nodes have noticed, each sentence once.
struct Notices<F> {
    notify: F,
    warnings: BTreeSet<String>,
    problems: BTreeSet<String>,
}

impl<F: FnMut(&str)> Notices<F> {
    fn new(notify: F) -> Self {
        Self {
            notify,
            warnings: BTreeSet::new(),
            problems: BTreeSet::new(),
        }
    }

    fn warn(&mut self, warnings: impl IntoIterator<Item = String>) {
        for warning in warnings {
            (self.notify)(&warning);
            self.warnings.insert(warning);
        }
    }
}

/// Gives every node an `order` that it answers with what it knows of its cables.
fn probe_round(
    remotes: &mut [Remote],
    order: &Order,
    notices: &mut Notices<impl FnMut(&str)>,
    go_on: &mut impl FnMut() -> bool,
) -> Result<BTreeMap<NodeId, Findings>, Error> {
    if !go_on() {
        return Err(Error::Remote(Lost::Interrupted.to_string()));
    }
    remotes.iter().for_each(|remote| remote.send(order.clone()));
    let answers = remotes.iter_mut().map(|remote| {
        let findings = remote.receive(go_on, |reply| match reply {
            Reply::Probed(findings) => Some(findings),
            _ => None,
        })?;
        notices.warn(remote.attribute(&findings.notices));
        Ok((remote.placement.node, findings))
    });
    answers.collect()
}

/// Refuses what [`run`] would, without reaching any machine.
pub fn check(plan: &Plan, inventory: &Inventory, dilation: f64) -> Result<(), Error> {
    check_dilation(Some(dilation))?;
    if let Some(feature) = plan.controller_feature() {
        return Err(Error::Unfit(format!(
            "a cluster cannot run {feature}, as no controller reaches its machines during a run; \
             use --target sim or --target xdp"
        )));
    }
    if !plan.captures.is_empty() {
        let cause =
            "a cluster run gathers no captures; run tcpdump on the machine, with packet: ports";
        return Err(Error::Unfit(cause.to_owned()));
    }
    if let Some(&switch) = inventory.unmanaged.first().filter(|_| dilation > 1.0) {
        let name = plan.topology.name(switch);
        return Err(Error::Unfit(format!(
            "{name} is unmanaged, so its clock cannot be slowed; leave out --dilation"
        )));
    }
    let on_bmv2 = inventory
        .placements
        .iter()
        .filter(|placement| placement.bmv2);
    for &switch in on_bmv2
        .map(|placement| &placement.node)
        .chain(&inventory.unmanaged)
    {
        let name = plan.topology.name(switch);
        if plan.events.iter().any(|event| event.node == switch) {
            return Err(Error::Unfit(format!(
                "{name} is not Weir's own switch, so on a cluster its links and routes cannot \
                 change; remove the failures from the scenario"
            )));
        }
    }
    source::require_unedited(plan).map_err(Error::Unfit)
}

/// Where the run may differ from its scenario without being invalid.
fn caveats(plan: &Plan, inventory: &Inventory, remotes: &[Remote], dilation: f64) -> Vec<String> {
    let unmanaged = inventory.unmanaged.iter().map(|&switch| {
        let name = plan.topology.name(switch);
        format!(
            "{name} is unmanaged: it had its own settings and no added delay, and is not measured"
        )
    });
    let errors = remotes
        .iter()
        .map(|remote| remote.conditions.clock_error_ns);
    // Two clocks can be wrong in opposite directions.
    let apart = Span::from_nanos((2.0 * errors.max().unwrap_or(0) as f64 / dilation) as u64);
    let skewed = (apart > plan.base_rtt).then(|| {
        format!(
            "the machines may have started up to {apart} apart, which is more than a round trip; \
             run Weir closer to the cluster, or raise --dilation"
        )
    });
    unmanaged.chain(skewed).collect()
}

/// The flows that have ended, and whether the run has.
fn poll(
    plan: &Plan,
    remotes: &mut [Remote],
    problems: &mut Vec<String>,
    notices: &mut Notices<impl FnMut(&str)>,
) -> (usize, bool) {
    let answers = ask_all(remotes, &Order::Poll, problems, |reply| match reply {
        Reply::Progress(state) => Some(state),
        _ => None,
    });
    let mut states = Vec::new();
    for (remote, state) in answers {
        notices.warn(remote.attribute(&state.notices));
        notices.problems.extend(remote.attribute(&state.problems));
        problems.extend(
            state
                .failure
                .iter()
                .map(|cause| partial(remote.blame(cause))),
        );
        states.push(state);
    }
    let flows_ended = states.iter().map(|state| state.flows_ended as usize).sum();
    let settled: i64 = states.iter().map(|state| i64::from(state.settled)).sum();
    let over = match plan.duration {
        Some(_) => states.iter().all(|state| state.ended),
        None => settled == weir_rig::Progress::work_in(plan) as i64,
    };
    (flows_ended, over)
}

fn partial(failure: impl std::fmt::Display) -> String {
    format!("{failure}; the results are partial")
}

/// Gives `order` to every node that is still there. One that fails to answer becomes a problem.
fn ask_all<'r, 'p, T>(
    remotes: &'r mut [Remote<'p>],
    order: &Order,
    problems: &mut Vec<String>,
    expected: impl Fn(Reply) -> Option<T>,
) -> Vec<(&'r Remote<'p>, T)> {
    let present = remotes.iter_mut().filter(|remote| !remote.is_lost());
    let asked: Vec<_> = present
        .inspect(|remote| remote.send(order.clone()))
        .collect();
    let mut answers = Vec::new();
    for remote in asked {
        match remote.receive(&mut || true, &expected) {
            Ok(answer) => answers.push((&*remote, answer)),
            Err(lost) => problems.push(partial(lost)),
        }
    }
    answers
}

/// Reads `line` as an agent's reply about `plan`, and merges any records in it. For fuzzing.
#[doc(hidden)]
pub fn digest_reply(plan: &Plan, line: &[u8]) -> Option<Records> {
    match serde_json::from_slice(line).ok()? {
        Reply::Done(part) if part.fits(plan) => {
            Some(gather::merge(plan, vec![*part], 1.0, vec![]).records)
        }
        _ => None,
    }
}
