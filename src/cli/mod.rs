//! The `weir` command: arguments and printing only. Each command has a module.

mod agent;
mod bench;
mod clean;
mod completions;
mod control;
mod cores;
mod ctl;
mod doctor;
mod failure;
mod host;
mod lab;
mod list;
mod names;
mod pktgen;
mod ports;
mod report;
mod run;
mod sweep;
mod switch;
mod target;
mod terminal;
mod top;
mod up;
mod workload;

use std::process::ExitCode;
use std::sync::OnceLock;

use clap::Parser;

use crate::Registry;

/// That of this process. The parsers of arguments take their names from it.
static REGISTRY: OnceLock<Registry> = OnceLock::new();

fn registry() -> &'static Registry {
    REGISTRY.get_or_init(Registry::new)
}

/// Datacenter transports and a programmable switch, simulated or with real packets.
#[derive(Parser)]
#[command(version)]
#[allow(clippy::large_enum_variant, reason = "a process has one")]
enum Command {
    Run(run::Args),
    Sweep(sweep::Args),
    Lab(lab::Args),
    Report(report::Args),
    List(list::Args),
    Workload(workload::Args),
    Up(up::Args),
    Exec(up::ExecArgs),
    Switch(switch::Args),
    Host(host::Args),
    Pktgen(pktgen::Args),
    Bench(bench::Args),
    Ctl(ctl::Args),
    Top(top::Args),
    Doctor(doctor::Args),
    Completions(completions::Args),
    Clean(clean::Args),
    /// Run one node of a cluster run; `weir run` starts this over SSH
    #[command(hide = true)]
    Agent,
}

/// The `weir` command: parses the arguments of this process, and does what they ask.
///
/// Every command knows the entries of `registry` by name. Call this once.
pub fn main(registry: Registry) -> ExitCode {
    if let Err(mistake) = REGISTRY.get_or_init(|| registry).check() {
        return failure::Failure::input(mistake).report();
    }
    weir_report::adopt_looks(self::registry());
    let outcome = match Command::parse() {
        Command::Run(args) => run::execute(args),
        Command::Sweep(args) => sweep::execute(args),
        Command::Lab(args) => lab::execute(args),
        Command::Report(args) => report::execute(args),
        Command::List(args) => list::execute(args),
        Command::Workload(args) => workload::execute(args),
        Command::Up(args) => up::execute(args),
        Command::Exec(args) => up::exec(args),
        Command::Switch(args) => switch::execute(args),
        Command::Host(args) => host::execute(args),
        Command::Pktgen(args) => pktgen::execute(args),
        Command::Bench(args) => bench::execute(args),
        Command::Ctl(args) => ctl::execute(args),
        Command::Top(args) => top::execute(args),
        Command::Doctor(args) => doctor::execute(args),
        Command::Completions(args) => completions::execute(args),
        Command::Clean(args) => clean::execute(args),
        Command::Agent => agent::execute(),
    };
    outcome.map_or_else(failure::Failure::report, |()| ExitCode::SUCCESS)
}
