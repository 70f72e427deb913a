//! `weir up` and `weir exec`.

use std::env;
use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{self, Command};

use weir_live::linux::{self, Testbed};
use weir_scenario::quantity;
use weir_wire::Span;

use super::control::ServeArgs;
use super::terminal::{note, print};
use crate::cli::failure::Failure;

/// Leave a scenario's network up, without its traffic, for ping, iperf3 or tcpdump
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The scenario, a TOML file; it needs only a topology
    file: PathBuf,
    /// Override a key of the file, as in switch.buffer=20pkt
    #[arg(long = "set", value_name = "KEY=VALUE")]
    overrides: Vec<String>,
    /// Stop after this long [default: at SIGINT or SIGTERM]
    #[arg(long, value_name = "TIME", value_parser = quantity::span)]
    duration: Option<Span>,
    #[command(flatten)]
    serving: ServeArgs,
}

/// Run a program on a Linux host of `weir up` or of a live run
#[derive(clap::Args)]
#[command(after_help = "The exit status is the program's.")]
pub(crate) struct ExecArgs {
    /// The process of the testbed or run [default: the only one that you have]
    #[arg(long, value_name = "PID")]
    testbed: Option<u32>,
    /// The host, such as h1
    host: String,
    /// The program and its arguments [default: your shell]
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    command: Vec<OsString>,
}

pub(crate) fn execute(args: Args) -> Result<(), Failure> {
    let plan = super::registry()
        .load_network(&args.file, &args.overrides)
        .map_err(Failure::input)?;
    for warning in &plan.warnings {
        note(format_args!("warning: {warning}"));
    }
    let stop = weir_ports::stop_on_signal().map_err(Failure::other)?;
    let listeners = args.serving.bind("testbed")?;
    let (testbed, agent) = Testbed::build(&plan)?;
    listeners.addresses().for_each(note);
    let _servers = listeners.serve(agent);
    let hosts = Vec::from_iter(testbed.linux_hosts());
    let width = hosts.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
    for (name, address) in &hosts {
        print(format_args!("{name:width$}  {address}\n"))?;
    }
    if let [(name, _), .., (_, address)] = hosts[..] {
        note(format_args!("try: weir exec {name} ping {address}"));
    }
    note("ready");
    testbed.run(args.duration, stop);
    Ok(())
}

pub(crate) fn exec(args: ExecArgs) -> Result<(), Failure> {
    let mut words = args.command.into_iter();
    let program = words.next().or_else(|| env::var_os("SHELL"));
    let mut command = Command::new(program.unwrap_or_else(|| "sh".into()));
    let status = linux::exec(args.testbed, &args.host, command.args(words))?;
    // As a shell gives it.
    let by_signal = 128 + status.signal().unwrap_or(0);
    process::exit(status.code().unwrap_or(by_signal))
}
