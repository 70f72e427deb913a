//! `weir ctl`.

mod show;

use std::net::SocketAddr;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use ipnet::Ipv4Net;
use serde_json::{Value, json};
use weir_controller::bmv2::{self, Panel};
use weir_controller::control::{
    AllocatorKind, Amount, Change, Client, Control, Error, NamedRoute, QueueKind, RuntimeFolder,
    Setting, Snapshot,
};
use weir_scenario::{Invalid, quantity};

pub(super) use self::show::headline;
use super::control::{ConnectArgs, address};
use super::terminal::print;
use crate::cli::failure::Failure;

const BMV2_PATIENCE: Duration = Duration::from_secs(5);

/// Read or change a running switch
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    connect: ConnectArgs,
    /// Not a socket, but the Thrift port of a simple_switch that runs one of Weir's P4 programs
    #[arg(long, global = true, value_name = "[ADDRESS:]PORT", value_parser = address)]
    #[arg(conflicts_with = "control")]
    bmv2: Option<SocketAddr>,
    /// Only this switch, where there are several
    #[arg(long, global = true, value_name = "NAME")]
    switch: Option<String>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print settings and counters (the default)
    Show,
    /// Change the settings of ports; no waiting packet is lost
    #[command(arg_required_else_help = true)]
    Set {
        /// Only this port; may be repeated [default: all]
        #[arg(long = "port", value_name = "NAME")]
        ports: Vec<String>,
        #[command(flatten)]
        settings: Settings,
    },
    /// Print or change the routes
    Route {
        #[command(subcommand)]
        edit: Option<RouteEdit>,
    },
    /// List your running switches and live runs
    List,
}

#[derive(clap::Args)]
#[group(required = true)]
struct Settings {
    /// The line rate, or none for that of the device
    #[arg(long, value_parser = rate)]
    rate: Option<Setting>,
    /// The buffer, in packets or bytes
    #[arg(long, value_name = "DEPTH", value_parser = buffer)]
    buffer: Option<Setting>,
    /// K, or none to stop marking
    #[arg(long, value_name = "DEPTH", value_parser = threshold)]
    ecn_threshold: Option<Setting>,
    /// The order of sending and dropping
    #[arg(long, value_parser = queue())]
    queue: Option<Setting>,
    /// The protocol to whose flows rates are allocated
    #[arg(long, value_parser = allocator())]
    allocator: Option<Setting>,
}

#[derive(clap::Subcommand)]
enum RouteEdit {
    /// Replace all routes at once, such as 10.0.1.0/24=eth1 default=eth2,eth3
    Set {
        #[arg(required = true, value_name = "PREFIX=PORTS")]
        routes: Vec<NamedRoute>,
    },
    /// Add routes, in place of any for the same prefixes
    Add {
        #[arg(required = true, value_name = "PREFIX=PORTS")]
        routes: Vec<NamedRoute>,
    },
    /// Remove the routes for these prefixes
    #[command(visible_alias = "del")]
    Remove {
        #[arg(required = true, value_name = "PREFIX", value_parser = NamedRoute::prefix)]
        prefixes: Vec<Ipv4Net>,
    },
    /// Forget all routes, and learn MAC addresses instead
    Learn,
}

fn or_none<T>(text: &str, parse: fn(&str) -> Result<T, Invalid>) -> Result<Option<T>, Invalid> {
    (text != "none").then(|| parse(text)).transpose()
}

fn rate(text: &str) -> Result<Setting, Invalid> {
    let rate = or_none(text, quantity::rate)?;
    Ok(Setting::RateBps(rate.map(|rate| rate.as_bps())))
}

fn buffer(text: &str) -> Result<Setting, Invalid> {
    Ok(Setting::Buffer(quantity::depth(text)?.into()))
}

fn threshold(text: &str) -> Result<Setting, Invalid> {
    let depth = or_none(text, quantity::depth)?;
    Ok(Setting::EcnThreshold(depth.map(Amount::from)))
}

fn allocator() -> impl TypedValueParser<Value = Setting> {
    let names = super::registry().allocators().map(|one| one.as_ref().name);
    let named = |name: String| (name != "none").then(|| AllocatorKind::named(&name));
    PossibleValuesParser::new(names.chain(["none"]))
        .map(move |name| Setting::Allocator(named(name)))
}

fn queue() -> impl TypedValueParser<Value = Setting> {
    super::names::queue().map(|queue| Setting::Queue(QueueKind::named(queue.as_ref().name)))
}

impl Action {
    fn change(&self) -> Option<Change> {
        match self {
            Self::Show | Self::List => None,
            Self::Set { ports, settings: s } => {
                let given = [s.rate, s.buffer, s.ecn_threshold, s.queue, s.allocator];
                Some(Change::Set {
                    ports: ports.clone(),
                    settings: given.into_iter().flatten().collect(),
                })
            }
            Self::Route { edit } => Some(match edit.as_ref()? {
                RouteEdit::Set { routes } => Change::SetRoutes(routes.clone()),
                RouteEdit::Add { routes } => Change::AddRoutes(routes.clone()),
                RouteEdit::Remove { prefixes } => Change::RemoveRoutes(prefixes.clone()),
                RouteEdit::Learn => Change::Learn,
            }),
        }
    }
}

pub(crate) fn execute(args: Args) -> Result<(), Failure> {
    match (&args.action, args.bmv2) {
        (Some(Action::List), _) => list(args.json),
        (_, Some(address)) => {
            let panel = bmv2::Client::connect(address, BMV2_PATIENCE).and_then(Panel::attach);
            act(&args, &mut panel.map_err(Error::from)?)
        }
        _ => act(&args, &mut args.connect.client()?),
    }
}

/// Makes the change, if any, and prints the state that follows.
fn act(args: &Args, control: &mut dyn Control) -> Result<(), Failure> {
    let action = args.action.as_ref().unwrap_or(&Action::Show);
    if let Some(change) = action.change() {
        control.change(args.switch.as_deref(), &change)?;
    }
    let mut snapshot = control.snapshot()?;
    if let Some(name) = &args.switch {
        keep_only(&mut snapshot, name)?;
    }
    print(match action {
        _ if args.json => format!("{:#}\n", json!(snapshot)),
        Action::Set { .. } => show::settings(&snapshot),
        Action::Route { .. } => show::routes(&snapshot),
        _ => show::everything(&snapshot),
    })
}

fn keep_only(snapshot: &mut Snapshot, name: &str) -> Result<(), Failure> {
    let names: Vec<_> = snapshot.switches.iter().map(|s| &*s.name).collect();
    if !names.contains(&name) {
        let names = names.join(", ");
        let cause = format!("there is no switch {name:?}; choose from {names}");
        return Err(Failure::input(cause));
    }
    snapshot.switches.retain(|switch| switch.name == name);
    Ok(())
}

fn list(as_json: bool) -> Result<(), Failure> {
    let (mut entries, mut text) = (Vec::new(), String::new());
    for path in RuntimeFolder::of_this_user().running()? {
        let about = match Client::new(&path).snapshot() {
            Ok(snapshot) => show::headline(&snapshot),
            Err(cause) => cause.to_string(),
        };
        text += &format!("{}  {about}\n", path.display());
        entries.push(json!({ "control": path.to_string_lossy(), "about": about }));
    }
    match as_json {
        true => print(format_args!("{:#}\n", Value::from(entries))),
        false => print(text),
    }
}
