//! Scenarios with real packets, in network namespaces.
//!
//! [`run`] builds a plan's topology from veth pairs, drives its hosts and switches from two threads
//! on a dilated clock, and judges whether the result can be trusted.

mod attempt;
pub mod bmv2;
mod calibration;
mod clock;
pub mod cluster;
mod error;
pub mod linux;
mod loops;
mod meter;
mod namespace;
mod network;
mod pace;
mod rings;
mod tolerance;
mod traffic;
mod verdict;
mod watch;

use std::ops::ControlFlow;
use std::path::Path;
use std::time::Instant;

use caps::Capability;
use weir_controller::control::{Access, Agent};
use weir_ports::Backend;
use weir_scenario::Plan;
use weir_scenario::records::{Measurements, Records};
use weir_wire::{Span, Time};

use attempt::Attempt;
pub use error::Error;
use network::Network;
use pace::Needs;

/// The most links in a live topology.
pub const MAX_LINKS: usize = 1024;
/// The most ports, over all switches, with [`Target::Xdp`]. Kernel memory grows with their square.
pub const MAX_XDP_PORTS: usize = 320;
/// The slowest clock.
pub const MAX_DILATION: f64 = 1e6;

/// How often a calibrated run may start again.
const RETRIES: usize = 2;
/// With a fixed dilation, the rings are sized to absorb a stall of this much wall time.
const LONG_STALL: Span = Span::from_millis(20);

/// What carries the frames.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Target {
    /// AF_XDP, which needs root.
    Xdp,
    /// AF_PACKET. Without root, the process moves into a user namespace, which the kernel allows
    /// only while it has a single thread.
    Packet,
    /// DPDK's ring ports, which need no privileges. Only with the `dpdk` feature of `weir-ports`.
    Dpdk,
}

impl Target {
    fn name(self) -> &'static str {
        match self {
            Self::Xdp => "xdp",
            Self::Packet => "packet",
            Self::Dpdk => "dpdk",
        }
    }

    /// Obtains the right to make links, and tells how to open their ends.
    fn admit(self) -> Result<Backend, Error> {
        let needed = [
            Capability::CAP_SYS_ADMIN,
            Capability::CAP_NET_ADMIN,
            Capability::CAP_NET_RAW,
        ];
        match (self, needed.into_iter().all(namespace::is_capable)) {
            (Self::Dpdk, _) => Ok(Backend::Dpdk),
            (Self::Xdp, true) => Ok(Backend::Xdp),
            (Self::Xdp, false) => Err(Error::NeedsRoot),
            (Self::Packet, true) => Ok(Backend::Packet),
            (Self::Packet, false) => namespace::enter_user_namespace()
                .map(|()| Backend::Packet)
                .map_err(Error::UserNamespace),
        }
    }
}

/// Obtains the right to make links now, as a run would. The kernel refuses once there is a second
/// thread.
#[doc(hidden)]
pub fn obtain_links() -> Result<(), Error> {
    Target::Packet.admit().map(drop)
}

/// How far a run has come. It goes back when the run starts again at a greater dilation.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// The scenario's time.
    pub now: Time,
    /// The flows that have ended.
    pub flows_ended: usize,
    /// The dilation of the present attempt.
    pub dilation: f64,
}

/// Refuses what [`run`] would on any machine, without touching this one.
pub fn check(plan: &Plan, target: Target, dilation: Option<f64>) -> Result<(), Error> {
    check_dilation(dilation)?;
    Network::check_size(&plan.topology, target)
}

fn check_dilation(dilation: Option<f64>) -> Result<(), Error> {
    match dilation {
        Some(given) if !(1.0..=MAX_DILATION).contains(&given) => Err(Error::Dilation(given)),
        _ => Ok(()),
    }
}

/// Runs `plan` with real packets, and writes its captures into the folder `captures`.
///
/// Without a `dilation`, calibration finds one and the clock waits for a loop that stalls.
/// `observer` hears of progress many times a second, and can end the run, which makes it invalid.
pub fn run(
    plan: &Plan,
    target: Target,
    dilation: Option<f64>,
    captures: Option<&Path>,
    observer: impl FnMut(Progress) -> ControlFlow<()>,
) -> Result<Records, Error> {
    run_watched(plan, target, dilation, captures, drop, observer)
}

/// As [`run`]. `serve` is given read-only control of the switches, once it may start threads.
pub fn run_watched(
    plan: &Plan,
    target: Target,
    dilation: Option<f64>,
    captures: Option<&Path>,
    serve: impl FnOnce(Agent),
    observer: impl FnMut(Progress) -> ControlFlow<()>,
) -> Result<Records, Error> {
    Ok(measure(plan, target, dilation, captures, serve, observer)?.records)
}

/// As [`run_watched`], with the details.
pub fn measure(
    plan: &Plan,
    target: Target,
    dilation: Option<f64>,
    captures: Option<&Path>,
    serve: impl FnOnce(Agent),
    mut observer: impl FnMut(Progress) -> ControlFlow<()>,
) -> Result<Measurements, Error> {
    let started = Instant::now();
    check(plan, target, dilation)?;
    let backend = target.admit()?;
    if !plan.linux.is_empty() {
        Target::Packet.admit()?;
    }
    // The kernel's clock can neither be calibrated nor wait.
    let dilation = dilation.or((!plan.linux.is_empty()).then_some(1.0));
    let (agent, attendant) = watch::attach(plan, Access::Watch);
    serve(agent);
    let needs = Needs::of(plan);
    let stall = dilation.map_or(Span::ZERO, |dilation| LONG_STALL / dilation as u64);
    let stall = stall.max(needs.tolerance.p99 * 2);
    let mut network = Network::build(&plan.topology, &plan.switches, backend, stall)?;
    let mut attempt = Attempt {
        plan,
        needs,
        captures,
        attendant,
        calibrated: dilation.is_none(),
        dilation: dilation
            .unwrap_or_else(|| needs.dilation(calibration::measure(&plan.topology, &mut network))),
        abandoned_dilations: Vec::new(),
    };
    loop {
        if let Some(mut records) = attempt.make(&mut network, &mut observer)? {
            records.conditions.target = target.name();
            records.conditions.wall_time = started.elapsed();
            return Ok(records);
        }
    }
}
