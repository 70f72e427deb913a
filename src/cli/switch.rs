//! `weir switch`.

mod logic;
mod running;
mod summary;

use weir_controller::control::NamedRoute;
use weir_ports::PortSpec;
use weir_scenario::quantity;
use weir_switch::{Balance, Depth, Forwarding, PortConfig, SharedBuffer, SwitchConfig};
use weir_wire::{Impairments, LinkConfig, Rate, Span};

use self::logic::{Logic, LogicArgs};
use super::control::ServeArgs;
use super::cores::Cores;
use super::ports::PortArgs;
use super::terminal::print;
use crate::cli::failure::Failure;

/// Run a switch on existing interfaces
#[derive(clap::Args)]
pub(crate) struct Args {
    /// A port: xdp:INTERFACE, packet:INTERFACE or dpdk:DEVICE. Give one for each
    #[arg(long = "port", value_name = "PORT", required = true)]
    ports: Vec<PortSpec>,
    /// Each port's line rate [default: as fast as the device sends]
    #[arg(long, value_parser = quantity::rate)]
    rate: Option<Rate>,
    /// Each port's propagation delay, on the way out
    #[arg(long, value_name = "TIME", default_value = "0", value_parser = quantity::span)]
    delay: Span,
    /// Each port's buffer, in packets or bytes [default: 1000pkt, or the shared buffer]
    #[arg(long, value_name = "DEPTH", value_parser = quantity::depth)]
    buffer: Option<Depth>,
    /// A buffer that all ports share, under a dynamic threshold
    #[arg(long, value_name = "DEPTH", value_parser = quantity::depth)]
    shared_buffer: Option<Depth>,
    /// A port may hold this many times the shared buffer that is still free
    #[arg(long, default_value = "1", value_parser = alpha, requires = "shared_buffer")]
    alpha: f64,
    #[command(flatten)]
    logic: LogicArgs,
    /// The network's idle round-trip time, which sets the time scales of allocators and programs
    #[arg(long, value_name = "TIME", default_value = "100us", value_parser = quantity::span)]
    base_rtt: Span,
    /// Route instead of learning MAC addresses: 10.0.1.0/24=eth1, or default=eth1,eth2 for ECMP
    #[arg(long = "route", value_name = "PREFIX=INTERFACES")]
    routes: Vec<NamedRoute>,
    /// Spread a route's packets over its ports in turn, rather than by flow
    #[arg(long, requires = "routes")]
    spray: bool,
    /// Tells this switch from the others of its network, for allocators that name their ports
    #[arg(long, default_value_t = 0)]
    id: u16,
    /// Seeds the flow hash and the faults
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Keep memory for this many more frames, so that `weir ctl` can enlarge buffers
    #[arg(long, value_name = "N", default_value_t = 8192)]
    spare_frames: usize,
    /// Spread the ports and their receive queues over pinned workers: how many (2), or where (4-7)
    #[arg(long, value_name = "N|LIST")]
    cores: Option<Cores>,
    #[command(flatten)]
    faults: Faults,
    #[command(flatten)]
    running: PortArgs,
    #[command(flatten)]
    serving: ServeArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Faults, on every port")]
struct Faults {
    /// The share of frames lost: 0.02 or 2%
    #[arg(long, value_name = "SHARE", default_value = "0", value_parser = probability)]
    loss: f64,
    /// The share of frames sent twice
    #[arg(long, value_name = "SHARE", default_value = "0", value_parser = probability)]
    duplicate: f64,
    /// The share of frames held back, so that others overtake them
    #[arg(long, value_name = "SHARE", default_value = "0", value_parser = probability)]
    reorder: f64,
    /// The longest that a frame is held back
    #[arg(
        long,
        value_name = "TIME",
        default_value = "200us",
        requires = "reorder"
    )]
    #[arg(value_parser = quantity::span)]
    reorder_delay: Span,
}

fn probability(text: &str) -> Result<f64, String> {
    match quantity::ratio(text).map_err(|invalid| invalid.to_string())? {
        share @ ..=1.0 => Ok(share),
        _ => Err("a share is at most 1; write 0.02 or 2%".into()),
    }
}

fn alpha(text: &str) -> Result<f64, String> {
    match quantity::ratio(text).map_err(|invalid| invalid.to_string())? {
        alpha @ 0.015625..=64.0 => Ok(alpha),
        _ => Err("write a factor from 0.015625 (1/64) to 64".into()),
    }
}

impl Args {
    fn buffer(&self) -> Depth {
        let given = self.buffer.or(self.shared_buffer);
        given.unwrap_or(Depth::Packets(1000))
    }

    fn config(&self, logic: &Logic) -> Result<SwitchConfig, Failure> {
        let names = self.port_names();
        let routes = self.routes.iter().map(|route| route.resolve(&names));
        let routes: Vec<_> = routes.collect::<Result<_, _>>()?;
        let balance = match self.spray {
            true => Balance::Spray,
            false => Balance::Ecmp,
        };
        let alpha = self.alpha;
        Ok(SwitchConfig {
            id: self.id,
            seed: self.seed,
            base_rtt: self.base_rtt,
            forwarding: match routes.is_empty() {
                true => Forwarding::Learning,
                false => Forwarding::Routed { routes, balance },
            },
            shared_buffer: self.shared_buffer.map(|size| SharedBuffer { size, alpha }),
            ports: vec![self.port_config(logic); self.ports.len()],
        })
    }

    fn port_config(&self, logic: &Logic) -> PortConfig {
        PortConfig {
            link: LinkConfig {
                rate: self.rate,
                delay: self.delay,
                impairments: Impairments {
                    loss: self.faults.loss,
                    duplicate: self.faults.duplicate,
                    reorder: self.faults.reorder,
                    reorder_delay: self.faults.reorder_delay,
                },
            },
            buffer: self.buffer(),
            ecn_threshold: logic.ecn_threshold,
            discipline: logic.discipline,
            allocation: logic.allocation,
        }
    }

    fn port_names(&self) -> Vec<String> {
        self.ports.iter().map(|p| p.name().to_owned()).collect()
    }
}

pub(crate) fn execute(args: Args) -> Result<(), Failure> {
    let (mut finished, handover) = running::run(&args)?;
    let summary = summary::of(&mut finished, &handover);
    match args.running.json {
        true => print(format_args!("{summary:#}\n"))?,
        false => print(summary::table(&summary) + &finished.lateness_line())?,
    }
    if args.logic.ecn_threshold.is_some() {
        summary::warn_of_missing_ecn(&finished.node);
    }
    finished.outcome
}
