//! `weir pktgen`.

mod summary;

use std::net::Ipv4Addr;
use std::ops::ControlFlow;

use clap::value_parser;
use weir_pktgen::{Ends, Generator, Load, Pace, Policy, Sizes};
use weir_ports::{PortOptions, PortSpec};
use weir_scenario::quantity;
use weir_wire::header::Mac;
use weir_wire::{PortId, Rate, Span};

pub(super) use self::summary::{latencies, rates};
use super::ports::PortArgs;
use super::terminal::print;
use crate::cli::failure::Failure;

/// The generator builds frames only as its port takes them, but a ring to itself holds some.
const FRAMES: usize = 2048;

/// Send test frames, and count their loss, reordering and latency
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The port to send from: xdp:INTERFACE, packet:INTERFACE or dpdk:DEVICE. A second receives
    #[arg(long = "port", value_name = "PORT", required = true)]
    ports: Vec<PortSpec>,
    /// Frames a second (1.5Mpps) or bits on the wire (10G) [default: as fast as the port sends]
    #[arg(long, value_parser = pace)]
    rate: Option<Pace>,
    /// After a stall, catch up no faster than this [default: as fast as the port sends]
    #[arg(long, value_name = "RATE", value_parser = quantity::rate)]
    line_rate: Option<Rate>,
    /// The length of each frame with its FCS, from 64 to 9018, or imix
    #[arg(long, default_value = "64")]
    size: Sizes,
    /// The shim that frames carry: ecn (none), or that of a transport
    #[arg(long, default_value = "ecn", value_parser = super::names::policy)]
    policy: Policy,
    /// Send nothing, and count the frames of a generator elsewhere
    #[arg(long, conflicts_with_all = ["rate", "line_rate", "size", "policy", "FlowArgs"])]
    listen: bool,
    #[command(flatten)]
    flows: FlowArgs,
    #[command(flatten)]
    running: PortArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Flows")]
pub(super) struct FlowArgs {
    /// The number of flows, which take turns and differ in their source ports
    #[arg(long = "flows", value_name = "N", default_value_t = 1000)]
    #[arg(value_parser = value_parser!(u32).range(1..=i64::from(Load::MAX_FLOWS)))]
    pub(super) count: u32,
    /// Their source address
    #[arg(long, value_name = "ADDRESS", default_value_t = Ends::default().src)]
    src: Ipv4Addr,
    /// Their destination address
    #[arg(long, value_name = "ADDRESS", default_value_t = Ends::default().dst)]
    dst: Ipv4Addr,
    /// Their source MAC address [default: one made from --src]
    #[arg(long, value_name = "MAC", value_parser = mac)]
    src_mac: Option<Mac>,
    /// That of the receiver, or of the router on the way [default: one made from --dst]
    #[arg(long, value_name = "MAC", value_parser = mac)]
    dst_mac: Option<Mac>,
}

impl FlowArgs {
    pub(super) fn ends(&self) -> Ends {
        Ends {
            src: self.src,
            dst: self.dst,
            src_mac: self.src_mac.unwrap_or(Mac::derived_from(self.src)),
            dst_mac: self.dst_mac.unwrap_or(Mac::derived_from(self.dst)),
        }
    }
}

fn mac(text: &str) -> Result<Mac, &'static str> {
    let octet = |part: &str| {
        let is_plain = part.len() == 2 && !part.starts_with('+');
        u8::from_str_radix(part, 16).ok().filter(|_| is_plain)
    };
    let octets: Option<Vec<_>> = text.split([':', '-']).map(octet).collect();
    let address = octets.and_then(|octets| octets.try_into().ok()).map(Mac);
    address.ok_or("write six pairs of hex digits, such as 02:00:00:00:00:01")
}

fn pace(text: &str) -> Result<Pace, String> {
    let lower = text.trim().to_lowercase();
    let Some(count) = lower.strip_suffix("pps") else {
        let rate = quantity::rate(text).map(Pace::Wire);
        return rate.map_err(|invalid| format!("{invalid}; or frames a second, such as 1.5Mpps"));
    };
    let scaled = |(prefix, scale)| Some((count.strip_suffix(prefix)?, scale));
    let prefixed = [('k', 1e3), ('m', 1e6)].into_iter().find_map(scaled);
    let (number, scale) = prefixed.unwrap_or((count, 1.0));
    match quantity::ratio(number).map(|number| number * scale) {
        Ok(pps @ 1.0..=600e6) => Ok(Pace::Frames(pps)),
        _ => Err("write from 1pps to 600Mpps, such as 500Kpps".into()),
    }
}

impl Args {
    fn generator(&self) -> Result<Generator, Failure> {
        if let Some((target, line_rate)) = self.load().target().zip(self.line_rate)
            && target.l1_bps() > line_rate.as_bps() as f64 * 1.001
        {
            return Err(Failure::input(format!(
                "--rate needs more than the line rate of {line_rate}; lower it, or raise --line-rate"
            )));
        }
        match (self.ports.len(), self.listen) {
            (1, true) => Ok(Generator::listening()),
            (_, true) => Err(Failure::input("--listen takes one --port")),
            (count @ ..=2, false) => Ok(Generator::new(&self.load(), PortId(count as u16 - 1))),
            _ => Err(Failure::input(
                "give one --port to send from, and at most one more to receive on",
            )),
        }
    }

    fn load(&self) -> Load {
        Load {
            policy: self.policy,
            sizes: self.size,
            flows: self.flows.count,
            pace: self.rate.unwrap_or(Pace::Unpaced),
            line_rate: self.line_rate,
            duration: self.running.duration.unwrap_or(Span::MAX),
            ends: self.flows.ends(),
        }
    }
}

pub(crate) fn execute(args: Args) -> Result<(), Failure> {
    let generator = args.generator()?;
    let mut options = PortOptions::default();
    options.promiscuous = true;
    let ports = args
        .running
        .open_to_send(&args.ports, options, FRAMES, &[args.size])?;
    let finished = match args.listen {
        true => ports.run(generator, |_, listener, _| {
            ControlFlow::Continue(listener.ends_at())
        }),
        false => ports.run_to_its_end(generator, |now, generator, _, signalled| {
            if signalled {
                generator.stop(now);
            }
            generator.proceed(now)
        }),
    };
    let finished = finished?.map(Generator::into_outcome);
    match args.running.json {
        true => print(format_args!("{:#}\n", summary::json(&finished)))?,
        false => print(summary::text(&finished, args.listen))?,
    }
    summary::warn(&finished, args.listen);
    finished.outcome
}
