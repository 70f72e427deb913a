//! Inventories: the machines and ports on which the nodes of a scenario run.

mod addressing;
mod claims;
mod ports;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use weir_topology::{NodeId, Topology};
use weir_wire::{Bytes, Span};

use self::addressing::Position;
pub use self::addressing::{Addressing, Setting};
use self::claims::Claims;
use weir_input::Error;
use weir_input::document::{Boolean, Choice, Node, Table, Text};
use weir_input::names::Names;
use weir_input::source::Source;

const MAX_FILE: Bytes = Bytes(16_000_000);

/// The most entries, and the most nodes that they name.
const MAX_NODES: usize = 4096;

/// Most links forward within this long of their port being opened.
const CABLE_TIMEOUT: Span = Span::from_secs(10);

/// Keys of a node that may also stand at the top of the file, for every node.
const SHARED: &[&str] = &[
    "ssh_config",
    "program",
    "sudo",
    "force",
    "port",
    "core",
    "eal",
];
const OWN: &[&str] = &["name", "ssh", "ports", "kind"];

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Weir,
    Bmv2,
    Unmanaged,
}

const KINDS: Choice<'_, Kind> = Choice(
    "a kind of node",
    &[
        ("weir", Kind::Weir),
        ("bmv2", Kind::Bmv2),
        ("unmanaged", Kind::Unmanaged),
    ],
);

/// Where each node of one topology runs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Inventory {
    /// Every node but the unmanaged switches, in the order of their ids.
    pub placements: Vec<Placement>,
    /// The switches that Weir neither starts nor measures.
    pub unmanaged: Vec<NodeId>,
    /// How long a link may take to get its carrier, and then to pass frames.
    pub cable_timeout: Span,
}

/// Where one node runs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Placement {
    /// The node.
    pub node: NodeId,
    /// Its machine, as `ssh` takes it.
    pub ssh: String,
    /// A configuration file for `ssh`, in place of the user's.
    pub ssh_config: Option<PathBuf>,
    /// The `weir` command on that machine.
    pub program: String,
    /// Whether to start it through `sudo`.
    pub sudo: bool,
    /// Whether to take a port that the machine seems to need.
    pub force: bool,
    /// Whether it is a switch that BMv2 runs.
    pub bmv2: bool,
    /// The node's ports, in the order of their ids, each such as `xdp:eth1`. Those that are
    /// equal share an interface.
    pub ports: Vec<String>,
    /// The addresses of each of those ports.
    pub addressing: Vec<Addressing>,
    /// The core on which it polls without sleeping.
    pub core: Option<usize>,
    /// Arguments for DPDK's EAL.
    pub eal: Vec<String>,
}

impl Inventory {
    /// Reads the inventory at `path`, which must place every node of `topology` and may name more.
    pub fn load(path: &Path, topology: &Topology) -> Result<Self, Error> {
        let source = Source::read(path, MAX_FILE)?;
        let root = Table::new("an inventory", Node::parse(&source)?)?;
        root.allow(&[SHARED, addressing::KEYS, &["node", "cable_timeout"]])?;
        let timeouts = Span::from_millis(100)..=Span::from_secs(120);
        let cable_timeout = root.peek("cable_timeout", &timeouts)?;
        let mut entries = root.list("node", "[[node]]", MAX_NODES)?;
        for entry in &mut entries {
            entry.allow(&[OWN, SHARED, addressing::KEYS])?;
            if entry.peek("kind", &KINDS)? == Some(Kind::Unmanaged)
                && let Some(key) = addressing::KEYS.iter().find(|key| entry.has(key))
            {
                let cause = format!("Weir cannot set the `{key}` of an unmanaged switch");
                let remedy = "remove it; a router's address is the `gateway` of its hosts";
                return Err(entry.place(key).error(cause, remedy));
            }
            entry.inherit(&root, &[SHARED, addressing::KEYS].concat());
        }
        let mut listed = list(&mut entries)?;
        let (mut placements, mut unmanaged) = (Vec::new(), Vec::new());
        let mut claims = Claims::default();
        for node in topology.nodes() {
            let name = topology.name(node);
            let (entry, at, ssh) = listed.remove(&name.to_lowercase()).ok_or_else(|| {
                let remedy =
                    format!("add a [[node]] with name = \"{name}\", its ssh and its ports");
                source
                    .whole()
                    .error(format!("no machine is given for `{name}`"), remedy)
            })?;
            let entry = &mut entries[entry];
            if topology.is_host(node) && entry.or("kind", &KINDS, Kind::Weir)? != Kind::Weir {
                let cause = format!("`{name}` is a host, and only a switch can be of this kind");
                return Err(entry
                    .place("kind")
                    .error(cause, "remove `kind`, and give it `ssh` and `port`"));
            }
            let Some(ssh) = ssh else {
                unmanaged.push(node);
                continue;
            };
            let base_dir = path.parent().unwrap_or(path);
            let placement = place(entry, at, topology, node, ssh, base_dir)?;
            claims.add(entry, topology, &placement)?;
            placements.push(placement);
        }
        Ok(Self {
            placements,
            unmanaged,
            cable_timeout: cable_timeout.unwrap_or(CABLE_TIMEOUT),
        })
    }
}

/// A node's entry, its position among the names there, and its machine unless it is unmanaged.
type Listing = (usize, Position, Option<String>);

/// The listing of each name, in lower case.
fn list(entries: &mut [Table]) -> Result<HashMap<String, Listing>, Error> {
    let mut listed = HashMap::new();
    for (index, entry) in entries.iter_mut().enumerate() {
        let names = entry.required("name", &Names)?;
        let machines = match entry.or("kind", &KINDS, Kind::Weir)? {
            Kind::Unmanaged if entry.has("ssh") => {
                let cause = "Weir never connects to an unmanaged switch";
                return Err(entry
                    .place("ssh")
                    .error(cause, "remove `ssh`, or change `kind`"));
            }
            Kind::Unmanaged => Vec::new(),
            _ => machines(entry, names.len())?,
        };
        for (at, name) in names.iter().enumerate() {
            let position = Position {
                index: at,
                count: names.len(),
            };
            let listing = (index, position, machines.get(at).cloned());
            let earlier = listed.insert(name.to_lowercase(), listing);
            if earlier.is_some() {
                let cause = format!("`{name}` is named twice");
                return Err(entry.place("name").error(cause, "give it one entry"));
            }
        }
        if listed.len() > MAX_NODES {
            let remedy = format!("name at most {MAX_NODES}");
            return Err(entry
                .place("name")
                .error("there are too many nodes", remedy));
        }
    }
    Ok(listed)
}

fn machines(entry: &mut Table, count: usize) -> Result<Vec<String>, Error> {
    let machines = entry.required("ssh", &Names)?;
    // `ssh` would take a leading dash for an option.
    let is_odd = |machine: &&String| {
        machine.starts_with('-') || machine.contains(|c: char| c.is_whitespace() || c.is_control())
    };
    if let Some(odd) = machines.iter().find(is_odd) {
        return Err(entry.place("ssh").error(
            format!("`{odd}` is not a destination for ssh"),
            "write HOST, USER@HOST or ssh://USER@HOST:PORT; options belong in ssh's configuration",
        ));
    }
    if machines.len() != count {
        let cause = format!("`name` lists {count}, and `ssh` lists {}", machines.len());
        return Err(entry
            .place("ssh")
            .error(cause, "give one machine for each name"));
    }
    Ok(machines)
}

fn place(
    entry: &mut Table,
    at: Position,
    topology: &Topology,
    node: NodeId,
    ssh: String,
    base_dir: &Path,
) -> Result<Placement, Error> {
    let (ports, addressing) = ports::read(entry, at, topology, node)?.into_iter().unzip();
    let eal = entry.or("eal", &Text("arguments for DPDK"), String::new())?;
    let ssh_config = entry.optional("ssh_config", &Text("the path of a file"))?;
    Ok(Placement {
        node,
        ssh,
        ssh_config: ssh_config.map(|name| base_dir.join(name)),
        program: entry.or("program", &Text("the path of weir"), "weir".into())?,
        sudo: entry.or("sudo", &Boolean, false)?,
        force: entry.or("force", &Boolean, false)?,
        bmv2: entry.peek("kind", &KINDS)? == Some(Kind::Bmv2),
        ports,
        addressing,
        core: entry
            .optional("core", &(0..=1023u64))?
            .map(|core| core as usize),
        eal: eal.split_whitespace().map(String::from).collect(),
    })
}
