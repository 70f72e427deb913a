//! Arguments that name the registry's entries, and set their parameters.

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use weir_hoststack::Protocol;
use weir_pktgen::Policy;
use weir_scenario::Invalid;
use weir_switch::{AllocatorType, ProgramType, QueueType};
use weir_wire::plugin::Values;

use super::failure::Failure;
use super::registry;
use crate::{Plugin, Registry};

/// Accepts the names of the entries that `pick` takes.
fn parser<T: Clone + Send + Sync + 'static>(
    pick: fn(Plugin) -> Option<T>,
) -> impl TypedValueParser<Value = T> {
    let picked = move || {
        registry()
            .all()
            .filter(move |&plugin| pick(plugin).is_some())
    };
    let value = |plugin: Plugin| PossibleValue::new(plugin.about().name).help(plugin.about().help);
    PossibleValuesParser::new(picked().map(value)).try_map(move |name| {
        let found = picked().find(|plugin| plugin.about().name == name);
        found.and_then(pick).ok_or("there is none of that name")
    })
}

pub(super) fn protocol() -> impl TypedValueParser<Value = &'static Protocol> {
    parser(|plugin| match plugin {
        Plugin::Protocol(protocol) => Some(protocol),
        _ => None,
    })
}

pub(super) fn queue() -> impl TypedValueParser<Value = &'static QueueType> {
    parser(|plugin| match plugin {
        Plugin::Queue(queue) => Some(queue),
        _ => None,
    })
}

pub(super) fn allocator() -> impl TypedValueParser<Value = &'static AllocatorType> {
    parser(|plugin| match plugin {
        Plugin::Allocator(allocator) => Some(allocator),
        _ => None,
    })
}

pub(super) fn program() -> impl TypedValueParser<Value = &'static ProgramType> {
    parser(|plugin| match plugin {
        Plugin::Program(program) | Plugin::Balancer(program) => Some(program),
        _ => None,
    })
}

pub(super) fn policy(name: &str) -> Result<Policy, Invalid> {
    Policy::named(registry(), name)
}

#[derive(clap::Args)]
pub(super) struct Parameters {
    /// Set a parameter of the transport, queue, allocator or program; `weir list` shows them
    #[arg(long = "set", global = true, value_name = "KEY=VALUE")]
    assignments: Vec<String>,
}

impl Parameters {
    /// Gives each of `policies` its parameters.
    pub(super) fn apply(&self, policies: &mut [Policy]) -> Result<(), Failure> {
        let plugins = policies
            .iter()
            .flat_map(|policy| policy.plugins(registry()));
        let values = self.of(&Vec::from_iter(plugins))?;
        for policy in policies {
            *policy = policy.with(registry(), values);
        }
        Ok(())
    }

    pub(super) fn of(&self, plugins: &[Plugin]) -> Result<Values, Failure> {
        Registry::values(plugins, &self.assignments).map_err(Failure::input)
    }
}
