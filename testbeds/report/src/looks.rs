//! The titles and colours of transports and schedulers, which come from the registry.

use std::sync::{Mutex, PoisonError};

use weir_scenario::{Plugin, Registry};
use weir_wire::plugin::About;

/// Results hold only names, so what a program has added is remembered here.
static ADDED: Mutex<Vec<Plugin>> = Mutex::new(Vec::new());

/// Draws the entries of `registry` with their own titles and colours in all later reports.
pub fn adopt_looks(registry: &Registry) {
    let mut added = ADDED.lock().unwrap_or_else(PoisonError::into_inner);
    for plugin in registry.own() {
        let is_same = |other: &Plugin| {
            (other.kind(), other.about().name) == (plugin.kind(), plugin.about().name)
        };
        if !added.iter().any(is_same) {
            added.push(plugin);
        }
    }
}

/// The transport or scheduler called `name`, and its position among both.
pub(crate) fn find(name: &str) -> Option<(usize, About)> {
    let (added, built_in) = (
        ADDED.lock().unwrap_or_else(PoisonError::into_inner),
        Registry::new(),
    );
    let all = built_in.all().chain(added.iter().copied());
    let drawn = all.filter(|plugin| matches!(plugin, Plugin::Protocol(_) | Plugin::Scheduler(_)));
    drawn
        .map(|plugin| plugin.about())
        .enumerate()
        .find(|(_, about)| about.name == name)
}
