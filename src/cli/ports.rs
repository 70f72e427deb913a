//! What the commands on existing ports share: opening ports, running on them, and reporting.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use serde_json::{Map, Value, json};
use weir_pktgen::Sizes;
use weir_ports::{
    Backend, Driver, Lateness, Notice, Packet, PortCounters, PortError, PortInfo, PortOptions,
    PortSpec, RealTime, Tapped, Trouble, Workers, XdpMode, mtu_of, start_dpdk, stop_on_signal,
};
use weir_scenario::quantity;
use weir_wire::{Mtu, Node, PortId, Span, Time};

use super::terminal::note;
use crate::cli::failure::Failure;

#[derive(clap::Args)]
#[command(next_help_heading = "Running")]
pub(super) struct PortArgs {
    /// Stop after this long [default: at SIGINT or SIGTERM]
    #[arg(long, global = true, value_name = "TIME", value_parser = quantity::span)]
    pub(super) duration: Option<Span>,
    /// Record every port, in both directions, as pcapng
    #[arg(long, global = true, value_name = "FILE")]
    pub(super) capture: Option<PathBuf>,
    /// Print the summary as JSON
    #[arg(long, global = true)]
    pub(super) json: bool,
    /// Never sleep: costs a core, and saves the time that waking takes
    #[arg(long, global = true)]
    spin: bool,
    #[command(flatten)]
    devices: DeviceArgs,
}

#[derive(clap::Args)]
pub(super) struct DeviceArgs {
    /// The longest IP packet, from 576 to 9000 bytes [default: the interfaces' own; 1500 for DPDK]
    #[arg(long, global = true, value_name = "BYTES")]
    mtu: Option<Mtu>,
    /// Fail unless AF_XDP ports get this mode [default: the fastest that works]
    #[arg(long, global = true, value_name = "MODE")]
    xdp_mode: Option<Mode>,
    /// Frames in each receive ring, from 64 to 32768 [default: 2048, or less with many queues]
    #[arg(long, global = true, value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u32).range(64..=32_768))]
    ring: Option<u32>,
    /// Receive queues to ask of a DPDK card, with RSS [default: one for each core]
    #[arg(long, global = true, value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=128))]
    queues: Option<u16>,
    /// Arguments for DPDK's EAL, as one word: --eal "--iova-mode va --log-level debug"
    #[arg(
        long,
        global = true,
        value_name = "ARGUMENTS",
        allow_hyphen_values = true
    )]
    eal: Option<String>,
    /// Take an interface that holds the default route, or an address that the kernel has
    #[arg(long, global = true)]
    force: bool,
    /// How long to wait for the links to come up; with 0, start without them [default: 10s]
    #[arg(long, global = true, value_name = "TIME", value_parser = quantity::span)]
    carrier_timeout: Option<Span>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Mode {
    ZeroCopy,
    Native,
    Generic,
}

impl From<PortError> for Failure {
    fn from(error: PortError) -> Self {
        match error.is_bad_input() {
            true => Self::input(error),
            false => Self::other(error),
        }
    }
}

/// The open ports of one node.
pub(super) struct Ports<'a> {
    args: &'a PortArgs,
    driver: Driver,
    pub(super) infos: Vec<PortInfo>,
}

impl DeviceArgs {
    /// Checks all the ports that the command will open, and starts DPDK if they need it.
    pub(super) fn prepare(&self, specs: &[PortSpec]) -> Result<(), Failure> {
        for (count, port) in specs.iter().enumerate() {
            let name = port.name();
            if specs[..count].iter().any(|p| p.name() == name) {
                let cause = format!("{name} is given twice; name each interface in one --port");
                return Err(Failure::input(cause));
            }
        }
        if specs.iter().any(|spec| spec.backend == Backend::Dpdk) {
            self.start_dpdk(specs)?;
        } else if self.eal.is_some() {
            return Err(Failure::input("--eal is for DPDK; add a dpdk: port"));
        } else if self.queues.is_some() {
            return Err(Failure::input(
                "--queues is for DPDK; set an interface's with `ethtool -L INTERFACE combined N`",
            ));
        }
        Ok(())
    }

    pub(super) fn start_dpdk(&self, specs: &[PortSpec]) -> Result<(), PortError> {
        let eal = self.eal.iter().flat_map(|words| words.split_whitespace());
        start_dpdk(specs, &eal.map(String::from).collect::<Vec<_>>())
    }

    /// The MTU to use on `specs`. Without --mtu, it is raised to fit a generator's `sizes`.
    pub(super) fn mtu(&self, specs: &[PortSpec], sizes: &[Sizes]) -> Result<Mtu, Failure> {
        let needed = sizes
            .iter()
            .map(|size| size.least_mtu())
            .fold(Mtu::MIN, Mtu::max);
        match self.mtu {
            Some(mtu) if mtu < needed => Err(Failure::input(format!(
                "--size needs an MTU of {needed}, and --mtu is {mtu}; raise it, or leave it out"
            ))),
            Some(mtu) => Ok(mtu),
            None => Ok(mtu_of(specs)?.max(needed)),
        }
    }

    /// Opens `specs` on a pool with room for `frames` more than the devices hold.
    pub(super) fn open(
        &self,
        specs: &[PortSpec],
        mut options: PortOptions,
        (frames, mtu): (usize, Mtu),
    ) -> Result<(Driver, Vec<PortInfo>), PortError> {
        options.force = self.force;
        options.xdp_mode = self.xdp_mode.map(|mode| match mode {
            Mode::ZeroCopy => XdpMode::ZeroCopy,
            Mode::Native => XdpMode::Native,
            Mode::Generic => XdpMode::Generic,
        });
        options.share_rings(specs);
        options.ring = self.ring.unwrap_or(options.ring);
        options.queues = self.queues.unwrap_or(options.queues);
        let rings = specs.iter().map(|spec| spec.buffers(&options));
        let buffers = frames.saturating_add(rings.sum::<Result<_, _>>()?);
        let mut driver = Driver::with_mtu(buffers, mtu)?;
        let infos = specs.iter().map(|spec| driver.open(0, spec, &options));
        let infos = infos.collect::<Result<_, _>>()?;
        Ok((driver, infos))
    }

    /// Waits until every port of `driver` has a carrier, or a signal comes.
    pub(super) fn await_carrier(&self, driver: &mut Driver) -> Result<(), Failure> {
        const WHILE: Duration = Duration::from_millis(500);
        let timeout = self
            .carrier_timeout
            .map(|span| Duration::from_nanos(span.as_nanos()));
        let timeout = timeout.unwrap_or(Driver::CARRIER_TIMEOUT);
        let (signalled, started) = (stop_on_signal().map_err(Failure::other)?, Instant::now());
        let mut awaited = None;
        while !timeout.is_zero() && !signalled.load(Ordering::Relaxed) {
            match driver.await_carrier(WHILE.min(timeout)) {
                Err(PortError::NoCarrier(port)) if started.elapsed() < timeout => {
                    if awaited.replace(port.clone()).as_ref() != Some(&port) {
                        note(format_args!("{port}: waiting for a carrier"));
                    }
                }
                outcome => return Ok(outcome?),
            }
        }
        Ok(())
    }
}

impl PortArgs {
    /// As [`DeviceArgs::open`], for the only node of a command.
    pub(super) fn open(
        &self,
        specs: &[PortSpec],
        options: PortOptions,
        frames: usize,
    ) -> Result<Ports<'_>, Failure> {
        self.open_to_send(specs, options, frames, &[])
    }

    /// The same for a generator of frames of these `sizes`.
    pub(super) fn open_to_send(
        &self,
        specs: &[PortSpec],
        options: PortOptions,
        frames: usize,
        sizes: &[Sizes],
    ) -> Result<Ports<'_>, Failure> {
        self.devices.prepare(specs)?;
        let mtu = self.devices.mtu(specs, sizes)?;
        let (mut driver, infos) = self.devices.open(specs, options, (frames, mtu))?;
        // A switch has other ports to serve, and warns of this one as soon as it runs.
        let waited = self.devices.await_carrier(&mut driver);
        if specs.len() == 1 {
            waited?;
        }
        Ok(Ports {
            args: self,
            driver,
            infos,
        })
    }

    pub(super) fn end(&self) -> Time {
        self.duration.map_or(Time::NEVER, Time::at)
    }
}

fn announce(infos: &[PortInfo]) {
    for info in infos {
        note(format_args!(
            "{}: mode {}, receive queues {}, MTU {}",
            info.spec, info.mode, info.queues, info.mtu_in_use
        ));
    }
    note("ready");
}

#[inline]
fn tell(notices: Vec<Notice>) {
    for notice in notices {
        match notice.trouble {
            Trouble::CarrierBack => note(notice),
            _ => note(format_args!("warning: {notice}")),
        }
    }
}

impl Ports<'_> {
    pub(super) fn mtu(&self) -> Mtu {
        self.driver.mtu()
    }

    /// Runs `node` until `application` breaks, the time is up, or a signal comes.
    pub(super) fn run<N: Node<Packet>>(
        self,
        node: N,
        mut application: impl FnMut(Time, &mut N, &mut Driver) -> ControlFlow<(), Time>,
    ) -> Result<Finished<N>, Failure> {
        let end = self.args.end();
        self.run_to_its_end(node, |now, node, driver, signalled| {
            if signalled || now >= end {
                return ControlFlow::Break(());
            }
            application(now, node, driver).map_continue(|wanted| wanted.min(end))
        })
    }

    /// Runs `node` until `application` breaks. That is told whether a signal has come.
    pub(super) fn run_to_its_end<N: Node<Packet>>(
        mut self,
        node: N,
        mut application: impl FnMut(Time, &mut N, &mut Driver, bool) -> ControlFlow<(), Time>,
    ) -> Result<Finished<N>, Failure> {
        let signalled = stop_on_signal().map_err(Failure::other)?;
        let clock = RealTime::start(self.args.spin);
        let ids = (0..self.infos.len() as u16).map(PortId);
        let mut nodes = [Tapped::new(node)];
        if let Some(path) = &self.args.capture {
            let names = self.infos.iter().map(|info| info.spec.name());
            let named: Vec<_> = ids.clone().zip(names).collect();
            let tapped = nodes[0].tap(path, &named, clock.epoch());
            tapped.map_err(Failure::input)?;
        }
        announce(&self.infos);

        let never = &AtomicBool::new(false);
        let ran =
            clock.run_with_driver(&mut self.driver, &mut nodes, never, |now, nodes, driver| {
                tell(driver.take_notices());
                let signalled = signalled.load(Ordering::Relaxed);
                application(now, nodes[0].inner_mut(), driver, signalled)
            });
        let ended = clock.now();
        self.driver.release(&mut nodes);
        let [mut node] = nodes;
        let captured = node.finish().map_err(Failure::other);
        let counters = ids.map(|port| self.driver.counters(0, port));
        let ports = self.infos.into_iter().zip(counters).collect();
        tell(self.driver.take_notices());
        Ok(Finished {
            node: node.into_inner(),
            ended,
            ports,
            lateness: self.driver.take_lateness(),
            buffers_leaked: self.driver.buffers_held(),
            outcome: ran.map_err(Failure::from).and(captured),
        })
    }

    /// Runs one of `team` on each of `cores`, until the time is up or a signal comes.
    pub(super) fn run_team<N: Node<Packet> + Send>(
        self,
        mut team: Vec<N>,
        cores: &[usize],
        attend: impl Fn(usize, Time, &mut N, &mut Driver) + Sync,
    ) -> Result<Finished<Vec<N>>, Failure> {
        let stop = stop_on_signal().map_err(Failure::other)?;
        let (mut workers, clock) = (Workers::new(self.driver, cores), RealTime::start(true));
        announce(&self.infos);
        let end = self.args.end();
        let ran = workers.run(&clock, &mut team, stop, end, |number, now, node, driver| {
            tell(driver.take_notices());
            attend(number, now, node, driver);
        });
        let counters = (0..self.infos.len() as u16).map(|port| workers.counters(PortId(port)));
        let ports = self.infos.into_iter().zip(counters).collect();
        tell(workers.take_notices());
        Ok(Finished {
            node: team,
            ended: clock.now(),
            ports,
            lateness: workers.take_lateness(),
            buffers_leaked: workers.buffers_held(),
            outcome: ran.map_err(Failure::from),
        })
    }
}

/// A run that has ended. Its counters are worth printing even if its `outcome` is a failure.
pub(super) struct Finished<N> {
    pub(super) node: N,
    pub(super) ended: Time,
    pub(super) ports: Vec<(PortInfo, PortCounters)>,
    lateness: Lateness,
    buffers_leaked: usize,
    pub(super) outcome: Result<(), Failure>,
}

impl<N> Finished<N> {
    pub(super) fn map<M>(self, convert: impl FnOnce(N) -> M) -> Finished<M> {
        Finished {
            node: convert(self.node),
            ended: self.ended,
            ports: self.ports,
            lateness: self.lateness,
            buffers_leaked: self.buffers_leaked,
            outcome: self.outcome,
        }
    }

    /// The part of the JSON summary that every node has.
    pub(super) fn summary(&self) -> Value {
        let ports = self.ports.iter().map(|(info, counters)| {
            json!({
                "name": info.spec.name(),
                "io_mode": info.mode.to_string(),
                "receive_queues": info.queues,
                "mtu": info.mtu_in_use,
                "offloads_checksums": info.offloads_checksums,
                "rx_packets": counters.rx_packets,
                "rx_bytes": counters.rx_bytes,
                "tx_packets": counters.tx_packets,
                "tx_bytes": counters.tx_bytes,
                "checksums_completed": counters.checksums_completed,
                "segmented": counters.segmented,
                "drops_by_cause": by_name(counters.drops.named()),
            })
        });
        json!({
            "format": 1,
            "duration_ns": self.ended.elapsed().as_nanos(),
            "ports": ports.collect::<Value>(),
            "lateness": {
                "mean_ns": self.lateness.mean().as_nanos(),
                "p99_ns": self.lateness.quantile(0.99).as_nanos(),
                "max_ns": self.lateness.max().as_nanos(),
            },
            "buffers_leaked": self.buffers_leaked,
        })
    }

    pub(super) fn lateness_line(&self) -> String {
        let (mean, max) = (self.lateness.mean(), self.lateness.max());
        let p99 = self.lateness.quantile(0.99);
        format!("frames left late by: mean {mean}, p99 {p99}, max {max}\n")
    }
}

pub(super) fn by_name(counts: impl IntoIterator<Item = (&'static str, u64)>) -> Value {
    let entries = counts.into_iter().map(|(name, n)| (name.into(), n.into()));
    entries.collect::<Map<_, _>>().into()
}

/// A line such as `label: queue_full 3, evicted 1`, or nothing if every count is zero.
pub(super) fn causes_line(label: &str, counts: &Value) -> String {
    let counts = counts.as_object().into_iter().flatten();
    let seen = counts.filter(|(_, count)| **count != 0);
    let parts: Vec<_> = seen
        .map(|(name, count)| format!("{name} {count}"))
        .collect();
    match parts.is_empty() {
        true => String::new(),
        false => format!("{label}: {}\n", parts.join(", ")),
    }
}
