//! A scenario's network without its traffic, left up in real time for other programs to use.
//!
//! One thread holds every node and link, and sleeps whenever none has work.

use std::net::Ipv4Addr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use weir_controller::control::{self, Access, Agent, Attendant};
use weir_controller::{Attachment, Endpoint};
use weir_hoststack::Host;
use weir_ports::Driver;
use weir_scenario::{LinuxHost, Plan};
use weir_switch::{Switch, SwitchConfig};
use weir_wire::{DelayLine, Io, Node, PortId, Span, Time, Transit};

use super::{ExecAccess, Machine};
use crate::network::MAX_QUEUE_BUFFERS;
use crate::{Error, Target, watch};

/// The longest sleep, and so how soon `weir ctl` is answered.
const NAP: Duration = Duration::from_millis(50);

enum AnyHost {
    Linux(Box<Machine>),
    /// With no application, it only answers ping.
    Weir(Box<Host>),
}

/// A network whose Linux hosts are open to [`exec`](super::exec). Dropping it ends their programs.
pub struct Testbed<'p> {
    _exec_access: ExecAccess,
    plan: &'p Plan,
    hosts: Vec<AnyHost>,
    switches: Vec<Switch<Vec<u8>>>,
    in_flight: DelayLine<(Endpoint, Vec<u8>)>,
    /// The frames that have reached each port of each switch.
    received: Vec<Vec<u64>>,
    /// The time up to which all work is done.
    reached: Time,
    attendant: Attendant,
    /// Has no ports, and only waits for the hosts' interfaces.
    waiter: Driver,
}

impl<'p> Testbed<'p> {
    /// Builds the network of `plan`. If that names no Linux hosts, all are.
    ///
    /// The agent reads and changes the switches. Without root, the process moves
    /// into a user namespace, which the kernel allows only while it has a single thread.
    pub fn build(plan: &'p Plan) -> Result<(Self, Agent), Error> {
        let topology = &plan.topology;
        if plan.linux.is_empty() && topology.hosts().len() > LinuxHost::MAX {
            let most = LinuxHost::MAX;
            let cause = format!("at most {most} hosts can be Linux; name them in linux.hosts");
            return Err(Error::Unfit(cause));
        }
        Target::Packet.admit()?;
        let (usual, mut waiter) = (LinuxHost::default(), Driver::new(1)?);
        let mut hosts = Vec::new();
        for host in topology.hosts() {
            let settings = plan.linux.get(&host);
            hosts.push(match settings.or(plan.linux.is_empty().then_some(&usual)) {
                Some(settings) => {
                    let machine = Machine::boot(plan, host, settings)?;
                    waiter.wake_on(machine.nic.descriptor());
                    AnyHost::Linux(Box::new(machine))
                }
                None => AnyHost::Weir(Box::new(Host::new(weir_rig::host_config(plan, host)))),
            });
        }
        let held = plan.switches.iter().map(control::frames_held);
        let frames = held.fold(MAX_QUEUE_BUFFERS, usize::max);
        let (agent, attendant) = watch::attach(plan, Access::Change { frames });
        let switch = |config: &SwitchConfig| {
            Switch::with_features(config.clone(), &plan.features_of(config))
        };
        let testbed = Self {
            _exec_access: ExecAccess::open(machines(&hosts))?,
            plan,
            hosts,
            switches: plan.switches.iter().map(switch).collect(),
            in_flight: DelayLine::default(),
            received: Vec::from_iter(plan.switches.iter().map(|s| vec![0; s.ports.len()])),
            reached: Time::ZERO,
            attendant,
            waiter,
        };
        Ok((testbed, agent))
    }

    /// The names and addresses of the Linux hosts.
    pub fn linux_hosts(&self) -> impl Iterator<Item = (&str, Ipv4Addr)> {
        machines(&self.hosts).map(|machine| (&*machine.name, machine.address))
    }

    /// Carries frames until `stop` is set, or for `duration`.
    pub fn run(mut self, duration: Option<Span>, stop: &AtomicBool) {
        // Without the right, we do without.
        let _ = nix::sys::prctl::set_timerslack(1);
        let (started, end) = (Instant::now(), duration.map_or(Time::NEVER, Time::at));
        let clock = || Time::at(Span::from_secs_f64(started.elapsed().as_secs_f64()));
        while !stop.load(Ordering::Relaxed) && self.reached < end {
            self.turn(clock());
            let idle = self.deadline().min(end) - clock();
            let idle = Duration::from_nanos(idle.as_nanos());
            self.waiter.wait(idle.min(NAP));
        }
    }

    fn deadline(&self) -> Time {
        let hosts = self.hosts.iter().map(|host| match host {
            AnyHost::Linux(machine) => machine.nic.departure(),
            AnyHost::Weir(host) => Node::<Vec<u8>>::deadline(&**host),
        });
        let nodes = hosts.chain(self.switches.iter().map(Node::deadline));
        nodes.fold(self.in_flight.deadline(), Time::min)
    }

    /// Does the overdue work, each piece as of the time that it was due, so that a late turn does
    /// not bunch frames at a queue. Then takes what the kernels have sent.
    fn turn(&mut self, now: Time) {
        while let due = self.deadline()
            && due <= now
        {
            self.reached = self.reached.max(due);
            while let Some((_, (to, frame))) = self.in_flight.pop(self.reached) {
                self.deliver(to, frame);
            }
            self.advance(false);
        }
        self.reached = self.reached.max(now);
        self.advance(true);
        if self.attendant.is_asked() {
            let received = self.received.concat();
            let device = |port: usize| (received[port], std::iter::empty());
            (self.attendant).attend_all(self.reached, &mut self.switches, device);
        }
    }

    fn deliver(&mut self, to: Endpoint, frame: Vec<u8>) {
        let (now, cables) = (self.reached, self.plan.topology.ports(to.node));
        let io = &mut Links(cables, &mut self.in_flight);
        match to.node.index().checked_sub(self.hosts.len()) {
            Some(switch) => {
                self.received[switch][to.port.index()] += 1;
                self.switches[switch].receive(now, to.port, frame, io);
            }
            None => match &mut self.hosts[to.node.index()] {
                AnyHost::Linux(machine) => machine.nic.deliver(&frame),
                AnyHost::Weir(host) => host.receive(now, to.port, frame, io),
            },
        }
    }

    fn advance(&mut self, collect: bool) {
        let (now, topology) = (self.reached, &self.plan.topology);
        for (node, host) in topology.hosts().zip(&mut self.hosts) {
            let io = &mut Links(topology.ports(node), &mut self.in_flight);
            match host {
                AnyHost::Linux(machine) if collect => machine.nic.collect(now, io),
                AnyHost::Linux(machine) => machine.nic.transmit(now, io),
                AnyHost::Weir(host) => host.advance(now, io),
            }
        }
        for (node, switch) in topology.switches().zip(&mut self.switches) {
            switch.advance(now, &mut Links(topology.ports(node), &mut self.in_flight));
        }
    }
}

fn machines(hosts: &[AnyHost]) -> impl Iterator<Item = &Machine> {
    hosts.iter().filter_map(|host| match host {
        AnyHost::Linux(machine) => Some(&**machine),
        AnyHost::Weir(_) => None,
    })
}

/// The links that leave one node, and the frames on all links.
struct Links<'a>(&'a [Attachment], &'a mut DelayLine<(Endpoint, Vec<u8>)>);

impl Io for Links<'_> {
    type Frame = Vec<u8>;

    fn alloc(&mut self, size: usize) -> Option<Vec<u8>> {
        Some(vec![0; size])
    }

    fn free(&mut self, _: Vec<u8>) {}

    fn has_room(&self, _: PortId) -> bool {
        true
    }

    fn send(&mut self, port: PortId, transit: Transit, frame: Vec<u8>) {
        self.1.push(transit.due, (self.0[port.index()].peer, frame));
    }
}
