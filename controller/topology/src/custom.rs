//! Graphs given link by link.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::build::check_size;
use crate::{Cable, Topology, TopologyError};

const MAX_NAME: usize = 32;

/// The most routes, over all switches, before ranges are merged.
const MAX_ROUTES: usize = 1 << 22;

impl Topology {
    /// The graph of `links`. A node called `h` and a number is a host, and so is each of `hosts`;
    /// every other node is a switch. Nodes are ordered by name, and ports as their links are.
    pub fn custom(links: &[(&str, &str, Cable)], hosts: &[&str]) -> Result<Self, TopologyError> {
        let mut names = distinct_names(links)?;
        let listed: FxHashSet<&str> = hosts.iter().copied().collect();
        let is_host = |name: &str| {
            listed.contains(name) || matches!(stem_and_number(name), ("h" | "H", Some(_)))
        };
        let host_count = names.iter().filter(|name| is_host(name)).count();
        if host_count < 2 {
            return Err(TopologyError::new(
                "this graph has fewer than two hosts",
                "call the hosts h0, h1, ..., or list their names as `hosts`",
            ));
        }
        check_size(host_count, names.len() - host_count, links.len())?;
        if let Some(stray) = hosts.iter().find(|host| !names.contains(host)) {
            return Err(TopologyError::new(
                format!("the host `{stray}` has no link"),
                "link it to a switch, or take it off the list of hosts",
            ));
        }
        names.sort_by_key(|&name| (!is_host(name), stem_and_number(name), name));
        let names = names.into_iter().map(str::to_owned).collect();
        let mut topology = Self::unlinked(host_count, names);
        for (position, &(a, b, cable)) in links.iter().enumerate() {
            let joined = topology.join_named(a, b, cable);
            joined.map_err(|error| error.in_link(position))?;
        }
        topology.check_routable()?;
        Ok(topology)
    }

    fn join_named(&mut self, a: &str, b: &str, cable: Cable) -> Result<(), TopologyError> {
        let ends = [a, b].map(|name| self.ids[&name.to_ascii_lowercase()]);
        let linked_host = |&end: &_| self.is_host(end) && !self.ports(end).is_empty();
        let (cause, remedy) = if a == b {
            let cause = format!("this link joins `{a}` to itself");
            (cause, "name two different nodes")
        } else if self.port_to(ends[0], ends[1]).is_some() {
            let cause = format!("`{a}` and `{b}` are linked twice");
            (cause, "keep one of the links: it carries both directions")
        } else if ends.iter().all(|&end| self.is_host(end)) {
            let cause = format!("this link joins two hosts, `{a}` and `{b}`");
            (cause, "put a switch between them")
        } else if let Some(host) = ends.into_iter().find(linked_host) {
            let cause = format!("the host `{}` has a second link", self.name(host));
            (cause, "a host has one link; only switches forward")
        } else {
            self.join(ends[0], ends[1], cable);
            return Ok(());
        };
        Err(TopologyError::new(cause, remedy))
    }

    fn check_routable(&self) -> Result<(), TopologyError> {
        let mesh = self.mesh(&[]);
        let reached: FxHashSet<usize> = mesh.toward(0).nearest_first.into_iter().collect();
        if let Some(apart) = (0..mesh.len()).find(|switch| !reached.contains(switch)) {
            let [a, b] = [0, apart].map(|switch| &self.names[self.hosts + switch]);
            return Err(TopologyError::new(
                format!("no path leads from `{a}` to `{b}`"),
                "add a link that joins the two parts, or check how the names are spelt",
            ));
        }
        if self.host_runs().len() * mesh.len() > MAX_ROUTES {
            return Err(TopologyError::new(
                format!("this graph needs more than {MAX_ROUTES} routes"),
                "number the hosts switch by switch, so that one route serves them all",
            ));
        }
        Ok(())
    }
}

fn distinct_names<'a>(links: &[(&'a str, &'a str, Cable)]) -> Result<Vec<&'a str>, TopologyError> {
    let mut spellings = FxHashMap::default();
    for (position, &(a, b, _)) in links.iter().enumerate() {
        for name in [a, b] {
            check_name(name).map_err(|error| error.in_link(position))?;
            let first = *spellings.entry(name.to_ascii_lowercase()).or_insert(name);
            if first != name {
                let cause = format!("`{name}` and `{first}` differ only in case");
                let remedy = "spell one node one way, and give two nodes different names";
                return Err(TopologyError::new(cause, remedy).in_link(position));
            }
        }
    }
    Ok(spellings.into_values().collect())
}

/// Names end up in port names, file names and CSV cells.
fn check_name(name: &str) -> Result<(), TopologyError> {
    let plain = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    let starts_well = name.starts_with(|c: char| c.is_ascii_alphabetic());
    if starts_well && name.len() <= MAX_NAME && name.chars().all(plain) {
        return Ok(());
    }
    Err(TopologyError::new(
        format!("`{name}` cannot name a node"),
        format!("use up to {MAX_NAME} letters, digits, `_` and `-`, starting with a letter"),
    ))
}

/// Splits off a name's number, so that `s2` sorts before `s10`.
fn stem_and_number(name: &str) -> (&str, Option<u128>) {
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    (stem, name[stem.len()..].parse().ok())
}
