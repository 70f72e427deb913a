//! The real part of a run: a namespace, a veth pair for each switch port, and the processes.

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use weir_controller::bmv2::{Client, Environment, Panel, Switch};
use weir_controller::control::{self, Change, Control, Snapshot};
use weir_controller::{Endpoint, NodeId};
use weir_ports::{Backend, Driver, PortOptions, PortSpec};
use weir_scenario::Plan;
use weir_switch::SwitchConfig;
use weir_wire::{Frame, Io, Node, PortId, Time};

use super::process::Process;
use super::{Error, Setup};
use crate::namespace::{Namespace, allow_descriptors};
use crate::network::{HOST_BUFFERS, affordable, ends, frames_in, queue_capacity};

/// What a veth carries beyond the scenario's MTU: room for a report in front of a full frame.
const REPORT_ROOM: u32 = 64;
const FIRST_THRIFT_PORT: u16 = 9090;
/// The slots of all receive rings together, of 2 KiB each.
const RING_SLOTS: usize = 1 << 15;
/// The descriptors needed beside one socket per port: a few files and connections per switch.
const OTHER_DESCRIPTORS: u64 = 1024;

/// Shows the switches of a run to `weir ctl` and `weir top`, which cannot change them.
#[derive(Clone, Default)]
pub struct Watch(Arc<Mutex<Option<Panel>>>);

impl Watch {
    fn panel(&self) -> MutexGuard<'_, Option<Panel>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn with<T>(
        &self,
        ask: impl FnOnce(&mut Panel) -> Result<T, control::Error>,
    ) -> Result<T, control::Error> {
        let starting =
            || control::Error::Unavailable("the switches are starting; try again".into());
        ask(self.panel().as_mut().ok_or_else(starting)?)
    }
}

impl Control for Watch {
    fn snapshot(&mut self) -> Result<Snapshot, control::Error> {
        self.with(Panel::snapshot)
    }

    fn change(&mut self, switch: Option<&str>, change: &Change) -> Result<(), control::Error> {
        self.with(|panel| panel.change(switch, change))
    }
}

/// A process that has been set up.
pub(super) struct Running {
    pub(super) process: Process,
    pub(super) switch: Switch,
}

impl Running {
    /// A moment at which the switch's clock is known, and what it showed.
    pub(super) fn read_clock(&mut self) -> Result<(Instant, Duration), Error> {
        let mut quickest = (Duration::MAX, Instant::now(), Duration::ZERO);
        for _ in 0..8 {
            let asked = Instant::now();
            let shown = self.switch.client().elapsed();
            let shown = shown.map_err(|cause| self.process.explain(cause))?;
            quickest = quickest.min((asked.elapsed(), asked, shown));
        }
        let (took, asked, shown) = quickest;
        Ok((asked + took / 2, shown))
    }
}

pub(super) struct Fabric<'a> {
    plan: &'a Plan,
    pub(super) setup: &'a Setup,
    /// Our end of every pair, as the ports of one node, switch by switch.
    pub(super) driver: Driver,
    namespace: Namespace,
}

/// The names of our end and of BMv2's.
fn interfaces(end: Endpoint) -> [String; 2] {
    ["relay", "p4"].map(|side| format!("{side}{}-{}", end.node.0, end.port.0))
}

fn within<T: Send>(
    namespace: &Namespace,
    work: impl FnOnce() -> Result<T, Error> + Send,
) -> Result<T, Error> {
    namespace.within(work).map_err(crate::Error::Namespace)?
}

fn switch_nodes(plan: &Plan) -> Range<usize> {
    plan.topology.hosts().len()..plan.topology.nodes().len()
}

/// The driver's port for port 0 of `switch`.
pub(super) fn first_port(plan: &Plan, switch: NodeId) -> PortId {
    let before = switch_nodes(plan).start..switch.index();
    PortId(ends(&plan.topology, before).count() as u16)
}

impl<'a> Fabric<'a> {
    pub(super) fn build(plan: &'a Plan, setup: &'a Setup) -> Result<Self, Error> {
        let topology = &plan.topology;
        let in_flight = ends(topology, 0..topology.nodes().len()).map(|(_, link)| {
            frames_in(link, link.delay + link.impairments.reorder_delay) + HOST_BUFFERS
        });
        let held = in_flight.fold(queue_capacity(&plan.switches), usize::saturating_add);
        let driver = Driver::with_mtu(affordable(held, plan.mtu()), plan.mtu())?;
        Self::around(plan, setup, switch_nodes(plan), driver)
    }

    /// Makes the pairs of a range of `switches`. Our ends follow any ports that `driver` has.
    pub(super) fn around(
        plan: &'a Plan,
        setup: &'a Setup,
        switches: Range<usize>,
        mut driver: Driver,
    ) -> Result<Self, Error> {
        let ports = ends(&plan.topology, switches).map(|(end, _)| interfaces(end));
        let ports: Vec<_> = ports.collect();
        allow_descriptors(ports.len() as u64 + OTHER_DESCRIPTORS)?;
        let namespace = Namespace::new().map_err(crate::Error::Namespace)?;
        namespace
            .raise("lo", None)
            .map_err(crate::Error::Namespace)?;
        for pair in &ports {
            let added = namespace.add_veth(&pair[0], &pair[1], plan.mtu().get() + REPORT_ROOM);
            added.map_err(crate::Error::Veth)?;
        }
        let mut options = PortOptions::default();
        options.ring = 1
            << (RING_SLOTS / Driver::buffer_scale(plan.mtu()) / ports.len())
                .max(1)
                .ilog2()
                .clamp(6, 10);
        let open = || {
            for [interface, _] in ports {
                let backend = Backend::Packet;
                driver.open(0, &PortSpec { backend, interface }, &options)?;
            }
            Ok(driver)
        };
        let driver = within(&namespace, open)?;
        Ok(Self {
            plan,
            setup,
            driver,
            namespace,
        })
    }

    /// Starts a process for each of `switches`, all at once, and sets them up.
    pub(super) fn start(
        &mut self,
        switches: &[(NodeId, &SwitchConfig)],
        dilation: f64,
    ) -> Result<Vec<Running>, Error> {
        // An attempt that was given up may have left frames in our rings.
        while self.driver.turn(|| Time::ZERO, &mut [Sink]) > 0 {}
        let topology = &self.plan.topology;
        let mut processes = Vec::new();
        for (&(node, _), thrift_port) in switches.iter().zip(FIRST_THRIFT_PORT..) {
            let ports = ends(topology, node.index()..node.index() + 1);
            let theirs: Vec<_> = ports.map(|(end, _)| interfaces(end)[1].clone()).collect();
            let (name, program) = (topology.name(node), &self.setup.program);
            let installation = &self.setup.installation;
            let start = || Process::start_from(installation, name, thrift_port, program, &theirs);
            processes.push(within(&self.namespace, start)?);
        }
        let environment = Environment {
            dilation,
            relayed: true,
        };
        let load = |(mut process, &(_, config)): (Process, &(_, _))| {
            let client = within(&self.namespace, || process.connect())?;
            let features = &self.plan.features_of(config);
            let switch = Switch::load_with_features(client, config, features, environment);
            let switch = switch.map_err(|cause| process.explain(cause))?;
            Ok(Running { process, switch })
        };
        processes.into_iter().zip(switches).map(load).collect()
    }

    /// Lets `watch` see all the plan's switches, over connections of its own.
    pub(super) fn show(&self, running: &mut [Running], watch: &Watch) -> Result<(), Error> {
        let topology = &self.plan.topology;
        let mut shown: Vec<(String, Vec<String>, Client)> = Vec::new();
        for (node, running) in topology.switches().zip(running) {
            let ports = ends(topology, node.index()..node.index() + 1);
            let ports = ports.map(|(end, _)| topology.port_name(end)).collect();
            let client = within(&self.namespace, || running.process.connect())?;
            shown.push((topology.name(node).to_owned(), ports, client));
        }
        *watch.panel() = Some(Panel::watching(shown)?);
        Ok(())
    }
}

/// Discards whatever arrives.
struct Sink;

impl<F: Frame> Node<F> for Sink {
    fn receive(&mut self, _: Time, _: PortId, frame: F, io: &mut impl Io<Frame = F>) {
        io.free(frame);
    }

    fn advance(&mut self, _: Time, _: &mut impl Io<Frame = F>) {}

    fn deadline(&self) -> Time {
        Time::NEVER
    }

    fn release(&mut self, _: &mut impl Io<Frame = F>) {}
}
