//! One node of a plan on this machine's own ports.

use std::collections::BTreeSet;
use std::os::unix::net::UnixDatagram;
use std::sync::Arc;
use std::time::{Duration, Instant};

use nix::sys::prctl::set_timerslack;
use weir_controller::Endpoint;
use weir_ports::{Driver, Packet, allowed_cores, pin_to};
use weir_rig::Rig;
use weir_scenario::Plan;
use weir_scenario::records::FlowRecord;
use weir_wire::{PortId, Time};

use super::attached::{Attached, Idle};
use super::border::Border;
use super::channel::{Failure, Lost};
use super::interfaces::{self, Interfaces};
use super::messages::{Assignment, Part, Traffic};
use super::pace::{Pace, Watch};
use super::probe::{self, Findings};
use super::station_table::Station;
use crate::MAX_DILATION;
use crate::bmv2::Lone;
use crate::linux::{self, Either, ExecAccess};
use crate::loops::NICENESS;
use crate::network::{HOST_BUFFERS, affordable, frames_in, queue_capacity};

/// A node with its ports open.
pub(super) struct LocalNode<'p> {
    pub(super) watch: Arc<Watch>,
    pub(super) io_mode: String,
    pub(super) stations: Vec<Station>,
    plan: &'p Plan,
    assignment: &'p Assignment,
    /// Holds this node alone.
    rig: Rig<'p, Packet, Either>,
    /// Or else this does.
    bmv2: Option<Lone>,
    _exec_access: Option<ExecAccess>,
    driver: Driver,
    carrier_timeout: Duration,
    _claims: Vec<UnixDatagram>,
}

impl<'p> LocalNode<'p> {
    pub(super) fn take(plan: &'p Plan, assignment: &'p Assignment) -> Result<Self, Failure> {
        let (topology, node) = (&plan.topology, assignment.node);
        if node.index() >= topology.nodes().len()
            || assignment.ports.len() != topology.ports(node).len()
            || assignment.addressing.len() != assignment.ports.len()
            || assignment.bmv2 && topology.is_host(node)
            || !(1.0..=MAX_DILATION).contains(&assignment.dilation)
        {
            return Err(Lost::Garbled.into());
        }
        if let Some(core) = assignment.core
            && !allowed_cores().contains(&core)
        {
            return Err(
                format!("it cannot use core {core}; give another `core` in the inventory").into(),
            );
        }
        let (mut rig, exec_access) =
            linux::rig(plan, None, assignment.dilation, |host| host == node)?;
        let queued = match node.index().checked_sub(topology.hosts().len()) {
            None => {
                (rig.hosts, rig.switches) = (vec![rig.hosts.swap_remove(node.index())], vec![]);
                HOST_BUFFERS
            }
            Some(index) => {
                (rig.hosts, rig.switches) = (vec![], vec![rig.switches.swap_remove(index)]);
                queue_capacity(&plan.switches[index..=index])
            }
        };
        let links = topology.ports(node).iter();
        let in_flight =
            links.map(|link| frames_in(link, link.delay + link.impairments.reorder_delay));
        let buffers = affordable(in_flight.fold(queued, usize::saturating_add), plan.mtu());
        let Interfaces {
            mut driver,
            stations,
            mut modes,
            claims,
        } = interfaces::open(topology, assignment, buffers)?;
        let mut bmv2 = None;
        if assignment.bmv2 {
            let lone;
            (lone, driver) = Lone::start(plan, node, assignment.dilation, driver)?;
            modes.push(bmv2.insert(lone).description());
            rig.switches.clear();
        }
        Ok(Self {
            watch: Arc::new(Watch::new(plan, rig.progress.clone())),
            stations,
            io_mode: super::gather::distinct(modes),
            plan,
            assignment,
            rig,
            bmv2,
            _exec_access: exec_access,
            driver,
            carrier_timeout: Driver::CARRIER_TIMEOUT,
            _claims: claims,
        })
    }

    /// Waits until every port has a carrier.
    pub(super) fn await_carrier(&mut self, timeout: Duration) -> Result<(), Failure> {
        self.carrier_timeout = timeout;
        Ok(self.driver.await_carrier(timeout)?)
    }

    /// Sends a round of ARP and of the probes of `pairs`, and listens for those of other nodes.
    pub(super) fn probe(
        &mut self,
        border: &mut Border<'_>,
        pairs: &BTreeSet<(Endpoint, Endpoint)>,
    ) -> Result<Findings, Failure> {
        border.send_arp();
        border.send_probes(pairs);
        let (began, mut idle) = (Instant::now(), Idle);
        let nodes = &mut [Attached::new(border, &mut idle)];
        loop {
            let left = probe::ROUND.saturating_sub(began.elapsed());
            match self.driver.turn(|| Time::ZERO, nodes) {
                _ if left.is_zero() => break,
                0 => self.driver.wait(left.min(probe::ROUND / 10)),
                _ => {}
            }
        }
        self.driver.check()?;
        border.check()?;
        let notices = self.driver.take_notices();
        Ok(Findings {
            notices: notices.iter().map(ToString::to_string).collect(),
            ..border.findings()
        })
    }

    /// The frames that each port's device has dropped. Those of a shared device count for its first.
    fn drops(&mut self) -> Vec<u64> {
        let mut counted = BTreeSet::new();
        let devices = self.stations.iter().map(|station| station.device);
        let drops = devices.map(|device| match counted.insert(device) {
            true => self.driver.counters(0, device).drops.total(),
            false => 0,
        });
        drops.collect()
    }

    /// Runs the node, on the calling thread, from `start` until its duration or until it is stopped.
    pub(super) fn run(mut self, mut border: Border<'_>, start: Instant) -> Result<Part, Failure> {
        let Assignment {
            node,
            core,
            dilation,
            ..
        } = *self.assignment;
        core.map_or(Ok(()), pin_to)?;
        // Both are optional, so a refusal is ignored.
        let _ = weir_ports::set_niceness(NICENESS);
        let _ = set_timerslack(1);
        // Reset the counters: drops and lateness of probes are no part of the run.
        let dropped_before = self.drops();
        self.driver.take_lateness();
        border.not_ours = 0;
        let pace = Pace {
            start,
            dilation,
            end: self.plan.duration.map_or(Time::NEVER, Time::at),
            spin: core.is_some(),
            carrier_timeout: self.carrier_timeout,
            watch: &self.watch,
        };
        if let Some(lone) = &mut self.bmv2 {
            lone.set_start(start)?;
        }
        let late_start = pace.now().elapsed();
        let (driver, rig) = (&mut self.driver, &mut self.rig);
        let end = match (&mut self.bmv2, &mut rig.hosts[..]) {
            (Some(lone), _) => {
                let lone = Attached::new(&mut border, lone);
                pace.drive(driver, lone, |lone| Ok(lone.holds_frames()?))
            }
            (None, [host]) => pace.drive(driver, Attached::new(&mut border, host), |_| Ok(false)),
            (None, _) => {
                let switch = Attached::new(&mut border, &mut rig.switches[0]);
                pace.drive(driver, switch, |_| Ok(false))
            }
        };
        let mut records = rig.measure(self.plan, end)?;
        let discards = [("not_ours", border.not_ours), ("no_route", border.no_route)];
        (records.discards).extend(discards.into_iter().filter(|(_, count)| *count > 0));
        if let Some(lone) = &mut self.bmv2 {
            lone.report(self.plan, &mut records);
        }
        let flows = std::mem::take(&mut records.flows).into_iter().enumerate();
        let drops = self.drops().into_iter().zip(dropped_before);
        let ports = drops.zip((0..).map(PortId)).map(|((after, before), port)| {
            let (sent, received) = border.traffic(port, end);
            Traffic {
                sent,
                received,
                dropped: after.saturating_sub(before),
            }
        });
        let (driver, rig) = (&mut self.driver, &mut self.rig);
        let (ports, lateness) = (ports.collect(), driver.take_lateness());
        let (mut log, name) = (self.watch.log(), self.plan.topology.name(node));
        (log.notices).extend(driver.take_notices().iter().map(ToString::to_string));
        let named = |words: &String| format!("{name}: {words}");
        let faults = log.failure.iter().chain(&log.problems);
        records.conditions.problems.extend(faults.map(named));
        (records.conditions.warnings).extend(log.notices.drain(..).map(|words| named(&words)));
        driver.release(self.bmv2.as_mut_slice());
        driver.release(&mut rig.hosts);
        driver.release(&mut rig.switches);
        Ok(Part {
            node,
            io_mode: self.io_mode,
            problems: std::mem::take(&mut records.conditions.problems),
            warnings: std::mem::take(&mut records.conditions.warnings),
            records: records.records,
            details: records.details,
            flows: flows
                .filter(|(_, record)| *record != FlowRecord::default())
                .collect(),
            ports,
            lateness: [lateness.mean(), lateness.quantile(0.99), lateness.max()],
            late_start,
            failed_allocations: driver.failed_allocations(),
            buffers_leaked: driver.buffers_held() as u64,
        })
    }
}
