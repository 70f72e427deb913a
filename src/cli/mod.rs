//! The `weir` command: arguments and printing only. Each command has a module.

mod agent;
mod bench;
mod check;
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

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::process::ExitCode;
use std::sync::OnceLock;

use clap::{CommandFactory, FromArgMatches, Parser};

use crate::{Registry, abort};

/// That of this process. The parsers of arguments take their names from its registry.
static EMBEDDING: OnceLock<Embedding> = OnceLock::new();

fn registry() -> &'static Registry {
    &EMBEDDING.get_or_init(Embedding::default).registry
}

fn cores() -> Option<NonZeroUsize> {
    EMBEDDING.get()?.cores
}

/// Datacenter transports and a programmable switch, simulated or with real packets.
#[derive(Parser)]
#[command(version)]
#[allow(clippy::large_enum_variant, reason = "a process has one")]
enum Command {
    Run(run::Args),
    Sweep(sweep::Args),
    Lab(lab::Args),
    Check(check::Args),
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
    Embedding::new(registry).main(std::env::args_os())
}

/// The `weir` command inside a program that has arguments of its own, such as an interpreter.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Embedding {
    registry: Registry,
    cores: Option<NonZeroUsize>,
    help: Option<&'static str>,
}

impl Embedding {
    /// Every command knows the entries of `registry` by name.
    pub fn new(registry: Registry) -> Self {
        Self {
            registry,
            ..Self::default()
        }
    }

    /// See [`Runner::cores`](crate::Runner::cores).
    pub fn cores(mut self, cores: impl Into<Option<NonZeroUsize>>) -> Self {
        self.cores = cores.into();
        self
    }

    /// Ends `weir --help` with `text`, which describes the program's own options.
    pub fn help(mut self, text: &'static str) -> Self {
        self.help = Some(text);
        self
    }

    /// Does what `arguments` ask, of which the first is the command's name. Call this once. As for
    /// [`main`], `--help` and mistakes of usage end the process.
    pub fn main(self, arguments: impl IntoIterator<Item = OsString>) -> ExitCode {
        let embedding = EMBEDDING.get_or_init(|| self);
        if let Err(mistake) = embedding.registry.check() {
            return failure::Failure::input(mistake).report();
        }
        let parser = Command::command().after_help(embedding.help);
        let command = Command::from_arg_matches(&parser.get_matches_from(arguments));
        let command = command.unwrap_or_else(|mistake| mistake.exit());
        let outcome = abort::catch(|| execute(command));
        outcome.map_or_else(failure::Failure::report, |()| ExitCode::SUCCESS)
    }
}

fn execute(command: Command) -> Result<(), failure::Failure> {
    match command {
        Command::Run(args) => run::execute(args),
        Command::Sweep(args) => sweep::execute(args),
        Command::Lab(args) => lab::execute(args),
        Command::Check(args) => check::execute(args),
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
    }
}
