//! `weir bench`.

mod plots;
mod results;

use std::path::PathBuf;

use weir_pktgen::{Bench, Ends, Method, Policy, Sizes};
use weir_ports::{PortError, PortOptions, PortSpec, allowed_cores, stop_on_signal};
use weir_scenario::quantity;
use weir_wire::{Rate, Span};

use self::results::Results;
use super::cores::Cores;
use super::names::{self, Parameters};
use super::pktgen::FlowArgs;
use super::ports::DeviceArgs;
use super::terminal::{print, progress_bar};
use crate::cli::failure::Failure;

/// Find the fastest rate that a switch carries without loss, in the style of RFC 2544
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The generator's ports, sender then receiver [default: DPDK rings to Weir's switch]
    #[arg(long = "port", value_name = "PORT")]
    ports: Vec<PortSpec>,
    /// Run Weir's switch on these two, at their far ends [default: measure whatever is there]
    #[arg(long = "switch-port", value_name = "PORT", requires = "ports")]
    switch_ports: Vec<PortSpec>,
    /// The lengths of frames with their FCS, from 64 to 9018, or imix
    #[arg(long = "size", value_name = "SIZES", value_delimiter = ',')]
    #[arg(default_value = "64,128,256,512,1024,1280,1518,imix")]
    sizes: Vec<Sizes>,
    /// The work of the switch: ecn, or a transport or queue that `weir list` shows
    #[arg(long = "policy", value_name = "POLICIES", value_delimiter = ',')]
    #[arg(default_value = "ecn", value_parser = names::policy)]
    policies: Vec<Policy>,
    #[command(flatten)]
    parameters: Parameters,
    /// The rate of the links, where the search starts
    #[arg(long, value_name = "RATE", default_value = "100G", value_parser = quantity::rate)]
    line_rate: Rate,
    /// How long each trial sends. RFC 2544 asks for 60s
    #[arg(long, value_name = "TIME", default_value = "1s", value_parser = trial)]
    trial: Span,
    /// Stop when the rate is known to within this share
    #[arg(long, value_name = "SHARE", default_value = "1%", value_parser = resolution)]
    resolution: f64,
    /// The share of its frames that a trial may lose and still pass
    #[arg(long, value_name = "SHARE", default_value = "0", value_parser = tolerance)]
    tolerance: f64,
    /// The cores of the generator and of the switch, such as 2,3 [default: the last two]
    #[arg(long, value_name = "LIST")]
    cores: Option<Cores>,
    /// Write bench.json, report.html and its plots into this folder, which must be new or empty
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    devices: DeviceArgs,
    #[command(flatten)]
    flows: FlowArgs,
}

fn trial(text: &str) -> Result<Span, String> {
    let span = quantity::span(text).map_err(|invalid| invalid.to_string())?;
    let allowed = Span::from_millis(10)..=Span::from_secs(3600);
    let checked = allowed.contains(&span).then_some(span);
    checked.ok_or_else(|| "write a time from 10ms to 1h".into())
}

fn resolution(text: &str) -> Result<f64, &'static str> {
    match quantity::ratio(text) {
        Ok(share @ 0.0001..=0.5) => Ok(share),
        _ => Err("write a share from 0.01% to 50%"),
    }
}

fn tolerance(text: &str) -> Result<f64, &'static str> {
    match quantity::ratio(text) {
        Ok(share @ ..=0.5) => Ok(share),
        _ => Err("write a share from 0 to 50%, such as 0.001%"),
    }
}

impl Args {
    fn runs_the_switch(&self) -> bool {
        self.ports.is_empty() || !self.switch_ports.is_empty()
    }

    fn cores(&self) -> Result<[usize; 2], &'static str> {
        let given = self.cores.as_ref().map(|cores| cores.0.clone());
        if given.as_ref().is_some_and(|cores| cores.len() > 2) {
            return Err("--cores takes at most two: the generator's and the switch's");
        }
        match given.unwrap_or_else(allowed_cores)[..] {
            [.., generator, switch] => Ok([generator, switch]),
            [only] if !self.runs_the_switch() => Ok([only; 2]),
            _ => Err("the generator and the switch need a core each; allow two"),
        }
    }

    fn open(&self) -> Result<Bench, Failure> {
        let is_a_pair = |ports: &Vec<_>| matches!(ports.len(), 0 | 2);
        if !is_a_pair(&self.ports) || !is_a_pair(&self.switch_ports) {
            return Err(Failure::input(
                "ports come in pairs; give --port twice, and --switch-port twice or not at all",
            ));
        }
        let (ends, usual) = (self.flows.ends(), Ends::default());
        if self.runs_the_switch() && (ends.src, ends.dst) != (usual.src, usual.dst) {
            return Err(Failure::input(
                "--src and --dst are for another switch than this command's own; leave them out",
            ));
        }
        let cores = self.cores().map_err(Failure::input)?;
        let all = [&self.ports[..], &self.switch_ports].concat();
        let mtu = self.devices.mtu(&all, &self.sizes)?;
        if self.ports.is_empty() {
            return match self.devices.start_dpdk(&[]) {
                Err(cause @ PortError::NoDpdk) => Err(Failure::other(format_args!(
                    "without --port the bench uses DPDK's rings, and {cause}"
                ))),
                started => Ok(started.and_then(|()| Bench::on_rings_with_mtu(cores, mtu))?),
            };
        }
        self.devices.prepare(&all)?;
        let mut options = PortOptions::default();
        options.promiscuous = true;
        let open = |specs| {
            let frames = 2 * Bench::BUFFER as usize;
            let opened = self.devices.open(specs, options.clone(), (frames, mtu));
            opened.map(|(driver, _)| driver)
        };
        // A memif server must be there before its client, and the switch is the likelier server.
        let switch = self.runs_the_switch().then(|| open(&self.switch_ports));
        let (mut switch, mut tester) = (switch.transpose()?, open(&self.ports)?);
        for driver in switch.iter_mut().chain([&mut tester]) {
            self.devices.await_carrier(driver)?;
        }
        Ok(Bench::new(tester, switch, cores))
    }
}

pub(crate) fn execute(mut args: Args) -> Result<(), Failure> {
    args.parameters.apply(&mut args.policies)?;
    let mut bench = args.open()?;
    args.out.as_deref().map(results::reserve).transpose()?;
    let stop = stop_on_signal().map_err(Failure::other)?;
    let mut results = Results::new(&args);
    let wanted = args.policies.len() * args.sizes.len();
    let bar = progress_bar(wanted as u64, args.json, "{pos}/{len}");
    let mut outcome = Ok(());
    let by_size = |&policy| args.sizes.iter().map(move |&sizes| (policy, sizes));
    for (policy, sizes) in args.policies.iter().flat_map(by_size) {
        let progress =
            |pps: f64| bar.set_message(format!("{policy}, {sizes}: {:.3} Mpps", pps / 1e6));
        match bench.measure((policy, sizes), &results.method, stop, progress) {
            Ok(Some(row)) => results.rows.push(row),
            Ok(None) => outcome = Err(Failure::other("stopped before every search had ended")),
            Err(cause) => outcome = Err(cause.into()),
        }
        if outcome.is_err() {
            break;
        }
        bar.inc(1);
    }
    drop(bar);
    match args.json {
        true => print(format_args!("{:#}\n", results.json()))?,
        false => print(&results)?,
    }
    if let Some(folder) = &args.out {
        results.store(folder)?;
    }
    outcome?;
    match results.rows.iter().all(|row| row.passed.is_some()) {
        true => Ok(()),
        false => Err(Failure::invalid_run(
            "some searches found no rate that passes; check with `weir pktgen` that frames from \
             the first --port reach the second, or allow some loss with --tolerance",
        )),
    }
}

impl From<&Args> for Method {
    fn from(args: &Args) -> Self {
        Self {
            line_rate: args.line_rate,
            flows: args.flows.count,
            trial: args.trial,
            resolution: args.resolution,
            tolerance: args.tolerance,
            ends: args.flows.ends(),
        }
    }
}
