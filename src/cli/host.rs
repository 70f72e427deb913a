//! `weir host`.

mod job;
mod summary;

use std::fmt::Display;
use std::net::Ipv4Addr;
use std::ops::ControlFlow;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use ipnet::Ipv4Net;
use weir_hoststack::Protocol;
use weir_ports::PortSpec;
use weir_scenario::quantity;
use weir_sockets::Config;
use weir_wire::{Class, Rate, Span, Time};

use self::job::Job;
use super::names::{self, Parameters};
use super::ports::PortArgs;
use super::terminal::{note, print};
use crate::Plugin;
use crate::cli::failure::Failure;

/// The host builds frames only as its link can take them, so it needs few.
const FRAMES: usize = 1024;
/// The longest that a host which is stopping spends on resetting its connections.
const FAREWELL: Span = Span::from_millis(200);

/// Run a host, with Weir's own TCP, on an existing interface
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The port: xdp:INTERFACE, packet:INTERFACE or dpdk:DEVICE
    #[arg(long)]
    port: PortSpec,
    /// The host's address and prefix, such as 10.0.0.2/24
    #[arg(long, value_parser = address)]
    address: Ipv4Net,
    /// The router for addresses outside the prefix
    #[arg(long, value_name = "ADDRESS")]
    gateway: Option<Ipv4Addr>,
    /// The congestion control. One with a header needs Weir, with the same one, at both ends
    #[arg(long, global = true, value_name = "KIND", default_value = "reno")]
    #[arg(value_parser = names::protocol())]
    transport: &'static Protocol,
    #[command(flatten)]
    parameters: Parameters,
    /// The traffic class of its packets, which goes into their DSCP; by default 0, or 1 for dcqcn and line-rate
    #[arg(long, global = true, value_parser = clap::value_parser!(u8).range(0..8))]
    class: Option<u8>,
    /// Have Reno negotiate classic ECN
    #[arg(long, global = true)]
    ecn: bool,
    /// Find losses by time, probe for lost tails and undo needless cuts: for paths that reorder
    #[arg(long, global = true)]
    rack: bool,
    /// The port's line rate [default: as fast as the device sends]
    #[arg(long, global = true, value_parser = quantity::rate)]
    rate: Option<Rate>,
    /// The shortest retransmission timeout, and pFabric's fixed one [default: 10ms, and 1ms]
    #[arg(long, global = true, value_name = "TIME", value_parser = timeout)]
    min_rto: Option<Span>,
    /// The network's idle round-trip time, assumed until it is measured
    #[arg(long, global = true, value_name = "TIME", default_value = "100us")]
    #[arg(value_parser = quantity::span)]
    base_rtt: Span,
    #[command(subcommand)]
    job: Job,
    #[command(flatten)]
    running: PortArgs,
}

fn address(text: &str) -> Result<Ipv4Net, &'static str> {
    let form = "write an address and the length of its prefix, such as 10.0.0.2/24";
    let network: Ipv4Net = text.parse().map_err(|_| form)?;
    let (own, ends) = (network.addr(), [network.network(), network.broadcast()]);
    let is_an_end = network.prefix_len() < 31 && ends.contains(&own);
    if is_an_end || own.is_unspecified() || own.is_multicast() || own.is_broadcast() {
        return Err("no host can have that address; choose one such as 10.0.0.2/24");
    }
    Ok(network)
}

fn timeout(text: &str) -> Result<Span, String> {
    let span = quantity::span(text).map_err(|invalid| invalid.to_string())?;
    let allowed = Span::from_micros(1)..=Span::from_secs(60);
    let checked = allowed.contains(&span).then_some(span);
    checked.ok_or_else(|| "write a time from 1us to 60s".into())
}

impl Args {
    fn check(&self) -> Result<(), String> {
        let (network, name) = (self.address, self.transport.name);
        if let Some(gateway) = self.gateway.filter(|gateway| !network.contains(gateway)) {
            return Err(format!(
                "the gateway {gateway} is outside {network}; name a router on that network"
            ));
        }
        let profile = self.transport.profile();
        if self.rate.is_none() && profile.needs_line_rate {
            return Err(format!("{name} needs the link's rate; give it with --rate"));
        }
        if let Some(most) = profile.max_host_rate.filter(|&most| self.rate > Some(most)) {
            return Err(format!(
                "{}'s header holds a rate of at most {most}; lower --rate, or use another transport",
                profile.about.title
            ));
        }
        if let Some((file, capture)) = self.job.file().zip(self.running.capture.as_deref())
            && is_same_file(file, capture)
        {
            let file = file.display();
            return Err(format!(
                "the capture would replace {file}; give --capture another file"
            ));
        }
        Ok(())
    }

    fn config(&self) -> Result<Config, Failure> {
        let (address, prefix_len) = (self.address.addr(), self.address.prefix_len());
        let mut config = Config::new(self.port.clone(), address, prefix_len, self.transport);
        (config.gateway, config.rate, config.base_rtt) = (self.gateway, self.rate, self.base_rtt);
        let part = super::registry().switch_part(self.transport);
        let plugins = Vec::from_iter(part.into_iter().chain([self.transport.into()]));
        let values = self.parameters.of(&plugins)?;
        if let Some(Plugin::Allocator(allocator)) = part {
            config.allocation = Some(allocator.configure(values));
        }
        let transport = &mut config.transport;
        (transport.values, transport.class) =
            (values, self.class.map_or(transport.class, Class::new));
        (transport.ecn, transport.rack) = (self.ecn, self.rack || transport.rack);
        if let Some(timeout) = self.min_rto {
            (transport.min_rto, transport.rto) = (timeout, timeout);
            transport.initial_rto = transport.initial_rto.max(timeout);
        }
        Ok(config)
    }
}

/// Whether two paths lead to one file, or would once it is made.
fn is_same_file(a: &Path, b: &Path) -> bool {
    let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
    let place = |path: &Path| {
        let path = std::path::absolute(path).ok()?;
        Some((identity(path.parent()?)?, path.file_name()?.to_owned()))
    };
    match identity(a) {
        Some(file) => identity(b) == Some(file),
        None => place(a).is_some_and(|place_of_a| place(b) == Some(place_of_a)),
    }
}

/// Prints the `warnings` that follow those already `printed`.
fn warn(warnings: &[impl Display], printed: &mut usize) {
    for warning in &warnings[std::mem::replace(printed, warnings.len())..] {
        note(format_args!("warning: {warning}"));
    }
}

pub(crate) fn execute(args: Args) -> Result<(), Failure> {
    args.check().map_err(Failure::input)?;
    let config = args.config()?;
    let specs = std::slice::from_ref(&args.port);
    let ports = args.running.open(specs, config.options.clone(), FRAMES)?;
    let mut host = config.host(&ports.infos[0]);
    let mut application = args.job.start(&mut host, config.transport)?;

    let (mut done, mut stopping, mut lingers) = (Ok(false), None, false);
    let (mut unwatched, mut warned) = (application.descriptor(), [0; 2]);
    let end = args.running.end();
    let finished = ports.run_to_its_end(host, |now, host, driver, signalled| {
        if let Some((_, since)) = stopping {
            let has_sent_all = driver.deadline(std::slice::from_ref(host)) == Time::NEVER;
            return match (has_sent_all && !lingers) || now - since > FAREWELL {
                true => ControlFlow::Break(()),
                false => ControlFlow::Continue(now + Span::from_millis(1)),
            };
        }
        if let Some(descriptor) = unwatched.take() {
            driver.wake_on(descriptor);
        }
        done = application.step(now, host);
        warn(host.warnings(), &mut warned[0]);
        warn(application.warnings(), &mut warned[1]);
        if matches!(done, Ok(false)) && !signalled && now < end {
            return ControlFlow::Continue(end.min(application.deadline()));
        }
        stopping = Some((application.totals(host), now));
        // Wait for challenge ACKs: a peer with a hole rejects the first reset, and accepts only the
        // next (RFC 5961, 3.2).
        lingers = !matches!(done, Ok(true)) && host.connection_count() > 0;
        host.abort_all(now);
        ControlFlow::Continue(now)
    })?;
    let totals = stopping.map_or_else(|| application.totals(&finished.node), |last| last.0);
    match args.running.json {
        true => print(format_args!("{:#}\n", summary::json(&finished, &totals)))?,
        false => print(summary::text(&finished, &totals))?,
    }
    finished.outcome?;
    args.job.judge(done, &totals)
}
