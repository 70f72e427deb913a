//! Diagnosing wrong cables from where the probes arrived.

use std::collections::{BTreeMap, BTreeSet};

use weir_controller::{Endpoint, NodeId, Topology};
use weir_scenario::Plan;
use weir_wire::{Mtu, Span};

use super::probe::{self, Findings, Kind, Probe, ReceivedProbe};
use super::station_table::{Crossing, StationTable};
use crate::Error;

/// An error names at most this many faults.
const MAX_FAULTS: usize = 8;

type Pair = (Endpoint, Endpoint);

/// Has the nodes exchange one `round` of probes after another, until all have arrived or the
/// `timeout` is over.
pub(super) fn check(
    plan: &Plan,
    station_table: &StationTable,
    timeout: Span,
    mut round: impl FnMut() -> Result<BTreeMap<NodeId, Findings>, Error>,
) -> Result<(), Error> {
    // Rounds are counted, and not the time, so that a slow machine gets as many tries.
    let rounds = (timeout.as_secs_f64() / probe::ROUND.as_secs_f64()) as u32;
    let mut findings = BTreeMap::new();
    for _ in 0..rounds.max(1) {
        findings = round()?;
        if Survey::new(plan, station_table, &findings)
            .failed
            .is_empty()
        {
            return Ok(());
        }
    }
    let mut faults = Survey::new(plan, station_table, &findings).faults();
    if let more @ 1.. = faults.len().saturating_sub(MAX_FAULTS) {
        faults.splice(MAX_FAULTS.., [format!("and {more} more")]);
    }
    let faults = faults.join("\n  ");
    Err(Error::Remote(format!(
        "the cables failed their check:\n  {faults}"
    )))
}

/// What the nodes have seen of each other's probes.
struct Survey<'a> {
    topology: &'a Topology,
    station_table: &'a StationTable,
    findings: &'a BTreeMap<NodeId, Findings>,
    pairs: BTreeSet<Pair>,
    /// For each pair that lacks a probe, the first kind that it lacks.
    failed: BTreeMap<Pair, Kind>,
}

impl<'a> Survey<'a> {
    fn new(
        plan: &'a Plan,
        station_table: &'a StationTable,
        findings: &'a BTreeMap<NodeId, Findings>,
    ) -> Self {
        let arrived: BTreeSet<Probe> = sightings(findings)
            .filter(|(node, seen)| {
                (*node, seen.port) == (seen.probe.to.node, Some(seen.probe.to.port))
            })
            .map(|(_, seen)| seen.probe)
            .collect();
        let pairs = probe::pairs(&plan.topology, station_table);
        let failed = pairs.iter().filter_map(|&(from, to)| {
            let mut kinds = probe::kinds(plan).iter().copied();
            let lacking = kinds.find(|&kind| !arrived.contains(&Probe { from, to, kind }))?;
            Some(((from, to), lacking))
        });
        Self {
            topology: &plan.topology,
            station_table,
            findings,
            failed: failed.collect(),
            pairs,
        }
    }

    /// A sentence for each fault, with its remedy.
    fn faults(&self) -> Vec<String> {
        let (mut faults, mut blamed) = (Vec::new(), BTreeSet::new());
        for end in self.station_table.ends() {
            if let Some(fault) = self.silent_gateway(end) {
                faults.push(fault);
                blamed.insert(end);
            }
        }
        for end in self.station_table.ends() {
            if let Some(fault) = self.cut_off(end, &blamed) {
                faults.push(fault);
                blamed.insert(end);
            }
        }
        let mut told = BTreeSet::new();
        for &(from, to) in self.failed.keys() {
            let is_explained = blamed.contains(&from) || blamed.contains(&to);
            if !is_explained && told.insert((from.min(to), from.max(to))) {
                faults.push(self.between(from, to));
            }
        }
        faults
    }

    fn name(&self, end: Endpoint) -> String {
        self.station_table.name(self.topology, end)
    }

    fn silent_gateway(&self, end: Endpoint) -> Option<String> {
        let unanswered = &self.findings.get(&end.node)?.unanswered;
        let mut partners = self.failed.keys().filter(|pair| pair.0 == end);
        let own = self.station_table.at(end);
        let gateway = partners.find_map(|pair| own.gateway_to(self.station_table.at(pair.1)))?;
        let is_switched = matches!(self.crossing(end), Crossing::Switched(_));
        (unanswered.contains(&end.port) && !is_switched).then(|| {
            format!(
                "the gateway {gateway} does not answer ARP from {}; check the cable, and its \
                 `gateway`, `address` and `mac`",
                self.name(end)
            )
        })
    }

    fn crossing(&self, end: Endpoint) -> Crossing<'_> {
        self.station_table.crossing(self.topology, end)
    }

    /// Across an unmanaged switch, the port at fault is the one that fails with all its partners.
    fn cut_off(&self, end: Endpoint, blamed: &BTreeSet<Endpoint>) -> Option<String> {
        let own = self.pairs.iter().filter(|pair| pair.0 == end);
        let partners: Vec<_> = own.filter(|pair| !blamed.contains(&pair.1)).collect();
        let worst = |&&(from, to): &&Pair| {
            let both = [(from, to), (to, from)].into_iter();
            both.filter_map(|pair| self.failed.get(&pair))
                .min()
                .copied()
        };
        let lacking = partners.iter().map(worst).collect::<Option<Vec<_>>>()?;
        let kind = lacking.into_iter().max()?;
        let far = self.topology.name(self.topology.link(end).peer.node);
        (partners.len() > 1 && !blamed.contains(&end)).then(|| {
            blocked(
                kind,
                self.topology.mtu(),
                &format!("between {} and {far}", self.name(end)),
            )
        })
    }

    /// What is wrong between two ports, of which `from` does not reach `to`.
    fn between(&self, from: Endpoint, to: Endpoint) -> String {
        let (out, back) = (self.failed[&(from, to)], self.failed.get(&(to, from)));
        let (near, far) = (self.name(from), self.name(to));
        let mut silent = [(from, to), (to, from)]
            .into_iter()
            .filter(|pair| self.failed.get(pair) == Some(&Kind::Small));
        let astray = silent.find_map(|pair| self.astray(pair));
        astray.unwrap_or_else(|| match back {
            Some(&back) if back == out => blocked(
                out,
                self.topology.mtu(),
                &format!("between {near} and {far}"),
            ),
            Some(&back) if back < out => {
                blocked(back, self.topology.mtu(), &format!("from {far} to {near}"))
            }
            _ => blocked(out, self.topology.mtu(), &format!("from {near} to {far}")),
        })
    }

    /// Where the probes of a pair went, if some node saw them.
    fn astray(&self, (from, to): Pair) -> Option<String> {
        let (near, far, expected) = (self.name(from), self.name(to), self.station_table.at(to));
        let seen = || {
            let all = sightings(self.findings);
            all.filter(|(_, seen)| (seen.probe.from, seen.probe.to) == (from, to))
        };
        if let Some((_, seen)) =
            seen().find(|(node, seen)| (*node, seen.device) == (to.node, expected.device))
        {
            let tagged = |vlan: Option<u16>| match vlan {
                Some(id) => format!("in VLAN {id}"),
                None => "untagged".to_owned(),
            };
            let remedy = match seen.vlan {
                _ if seen.vlan == expected.vlan => {
                    return Some(format!(
                        "frames from {near} reach {far} with other addresses; give both an \
                         `address`, on a network that does not translate them"
                    ));
                }
                Some(_) => "correct its `vlan`, or the hardware switch".to_owned(),
                None => format!(
                    "correct its `vlan`, or stop the card from stripping tags with \
                     `ethtool -K {} rxvlan off`",
                    expected.interface
                ),
            };
            return Some(format!(
                "frames from {near} reach {far} {}, and the inventory has them {}; {remedy}",
                tagged(seen.vlan),
                tagged(expected.vlan)
            ));
        }
        // A hardware switch floods what it cannot deliver, so a stray copy proves nothing if the
        // sender's interface reaches some other port as it should.
        let device = self.station_table.at(from).device;
        let works = |pair: &Pair| {
            (pair.0.node, self.station_table.at(pair.0).device) == (from.node, device)
                && self.failed.get(pair) != Some(&Kind::Small)
        };
        if self.pairs.iter().any(works) {
            return None;
        }
        let (node, seen) = seen().find(|(node, _)| *node != from.node)?;
        let mut ends = self.station_table.ends();
        let actual =
            ends.find(|&end| (end.node, self.station_table.at(end).device) == (node, seen.device))?;
        Some(format!(
            "{near} leads to {}, and the inventory says {far}; move the cable, or correct `ports`",
            self.name(actual)
        ))
    }
}

fn sightings(
    findings: &BTreeMap<NodeId, Findings>,
) -> impl Iterator<Item = (NodeId, &ReceivedProbe)> {
    let by_node = findings.iter();
    by_node.flat_map(|(&node, found)| found.sightings.iter().map(move |seen| (node, seen)))
}

/// Says that probes of this `kind` do not pass on a `path`.
fn blocked(kind: Kind, mtu: Mtu, path: &str) -> String {
    match kind {
        Kind::Small => format!(
            "no frame passes {path}; check the cable, its VLAN, and that the network admits the \
             nodes' `address` and `mac`, or raise `cable_timeout` if it is slow to forward"
        ),
        Kind::Full => format!(
            "only small frames pass {path}; raise the MTU to {mtu} all along the way, or lower topology.mtu"
        ),
        Kind::Shim => format!(
            "TCP passes {path}, but not IP protocol 253, which this scenario's transport uses; \
             allow it in the firewall"
        ),
    }
}
