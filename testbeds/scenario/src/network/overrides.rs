//! `[[topology.override]]`: single links that differ from the rest of their fabric.

use std::collections::BTreeSet;

use weir_topology::{Cable, MAX_LINKS, Topology};

use super::{CABLE_KEYS, DELAY, LOSS, RATE};
use crate::document::{Table, Text};
use crate::{Error, names};

pub(super) fn apply(table: &mut Table, topology: &mut Topology) -> Result<(), Error> {
    let (mut seen, mut cables) = (BTreeSet::new(), Vec::new());
    for mut entry in table.list("override", "[[topology.override]]", MAX_LINKS)? {
        entry.allow(&[&["a", "b"], CABLE_KEYS])?;
        let node = Text("the node at one end of the link, such as \"s0\"");
        let (a, b) = (entry.required("a", &node)?, entry.required("b", &node)?);
        let port = names::link(topology, &a, &b).map_err(|bad| bad.at(entry.heading()))?;
        let link = topology.link(port);
        if !seen.insert(port.min(link.peer)) {
            let cause = format!("the link between {a} and {b} is overridden twice");
            let remedy = "give all its settings in one entry, which covers both directions";
            return Err(entry.heading().error(cause, remedy));
        }
        if !CABLE_KEYS.iter().any(|key| entry.has(key)) {
            let cause = "this override changes nothing";
            let remedy = "give the link's `rate` or `delay`, or a fault such as `loss`";
            return Err(entry.heading().error(cause, remedy));
        }
        let mut cable = Cable::new(link.rate, link.delay);
        cable.impairments = link.impairments;
        cables.push((port, change(cable, &mut entry)?));
        table.written.entry("override", entry.written);
    }
    topology.set_cables(cables);
    Ok(())
}

/// Only what the entry gives is written down, so the rest still follows the fabric.
fn change(mut cable: Cable, entry: &mut Table) -> Result<Cable, Error> {
    let faults = &mut cable.impairments;
    cable.rate = entry.optional("rate", &RATE)?.unwrap_or(cable.rate);
    for (key, time) in [
        ("delay", &mut cable.delay),
        ("reorder_delay", &mut faults.reorder_delay),
    ] {
        *time = entry.optional(key, &DELAY)?.unwrap_or(*time);
    }
    for (key, range, chance) in [
        ("loss", LOSS, &mut faults.loss),
        ("duplicate", 0.0..=1.0, &mut faults.duplicate),
        ("reorder", 0.0..=1.0, &mut faults.reorder),
    ] {
        *chance = entry.optional(key, &range)?.unwrap_or(*chance);
    }
    Ok(cable)
}
