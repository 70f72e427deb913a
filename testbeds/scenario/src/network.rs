//! `[topology]`, and the figures of it that defaults scale with.

mod file;
mod overrides;
mod oversubscription;

use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::Arc;

use weir_topology::{Cable, MAX_HOSTS, MAX_LINKS, Survey, Topology, TopologyError};
use weir_wire::{Impairments, Mtu, Rate, Span};

use self::file::TopologyFile;
use crate::document::{Choice, Form, Table, Text, quote};
use crate::error::Place;
use crate::jitter::Jitter;
use crate::linux::Linux;
use crate::names::Names;
use crate::source::{self, Source};
use crate::{Error, Input, Invalid, limits, quantity};

pub(crate) const RATE: RangeInclusive<Rate> = Rate::MIN_LINK..=Rate::MAX_LINK;
pub(crate) const DELAY: RangeInclusive<Span> = Span::ZERO..=Span::from_secs(1);
/// A link that loses everything is a failure, which the controller can route around.
pub(crate) const LOSS: RangeInclusive<f64> = 0.0..=0.99;
const CABLE_KEYS: &[&str] = &[
    "rate",
    "delay",
    "loss",
    "duplicate",
    "reorder",
    "reorder_delay",
];

const COMMON_KEYS: &[&str] = &["mtu", "jitter", "failure", "override"];

/// What builds a topology from its table. A file has none.
type Shape = Option<fn(&mut Table) -> Result<Topology, Error>>;

const SHAPES: Choice<'_, (&[&str], Shape)> = Choice(
    "a kind of topology",
    &[
        ("star", (&["hosts"], Some(star))),
        (
            "dumbbell",
            (
                &["hosts", "oversubscription", "core_rate", "core_delay"],
                Some(dumbbell),
            ),
        ),
        (
            "leaf-spine",
            (
                &[
                    "leaves",
                    "hosts_per_leaf",
                    "spines",
                    "oversubscription",
                    "core_rate",
                    "core_delay",
                ],
                Some(leaf_spine),
            ),
        ),
        (
            "fat-tree",
            (
                &[
                    "k",
                    "hosts_per_edge",
                    "oversubscription",
                    "core_rate",
                    "core_delay",
                ],
                Some(fat_tree),
            ),
        ),
        ("custom", (&["hosts", "link"], Some(custom))),
        ("file", (&["file"], None)),
    ],
);

#[derive(Clone, Debug)]
pub(crate) struct Network {
    pub(crate) topology: Topology,
    pub(crate) survey: Survey,
    /// The rate of the slowest link, where queues form.
    pub(crate) slowest: Rate,
    pub(crate) fastest_host: Rate,
    pub(crate) jitter: Jitter,
    pub(crate) linux: Linux,
    /// The file that the topology is read from, if any.
    pub(crate) input: Option<Input>,
    pub(crate) warning: Option<String>,
}

impl Network {
    pub(crate) fn read(table: &mut Table, base_dir: &Path, format: u64) -> Result<Self, Error> {
        let (_, shape) = table.kind(&SHAPES, &[CABLE_KEYS, COMMON_KEYS].concat())?;
        let (mut topology, input, warning) = match shape {
            Some(shape) => (shape(table)?, None, None),
            None => from_file(table, base_dir)?,
        };
        // Written only if given, so that a stored sweep resolves to the same text, and resumes.
        topology.set_mtu(table.optional("mtu", &AnyMtu)?.unwrap_or_default());
        overrides::apply(table, &mut topology)?;
        let links = topology.switches().flat_map(|node| topology.ports(node));
        let host_rates = topology.hosts().map(|host| topology.uplink(host).rate);
        Ok(Self {
            survey: topology.survey(&[]),
            slowest: links.map(|link| link.rate).min().unwrap_or(Rate::MIN_LINK),
            fastest_host: host_rates.max().unwrap_or(Rate::MIN_LINK),
            jitter: Jitter::read(table, &topology, format)?,
            topology,
            linux: Linux::default(),
            input,
            warning,
        })
    }

    /// The bandwidth-delay product of the slowest link, in full frames, rounded up.
    pub(crate) fn bdp(&self) -> u64 {
        self.bdp_at(self.slowest)
    }

    /// The same for a link of `rate`.
    pub(crate) fn bdp_at(&self, rate: Rate) -> u64 {
        let bytes = rate.bytes_in(self.survey.round_trip);
        bytes.0.div_ceil(self.mtu().wire_size().0)
    }

    pub(crate) fn mtu(&self) -> Mtu {
        self.topology.mtu()
    }
}

struct AnyMtu;

impl Form for AnyMtu {
    type Value = Mtu;

    fn parse(&self, text: &str) -> Result<Mtu, Invalid> {
        let bytes = u32::try_from(quantity::bytes(text)?.0).unwrap_or(u32::MAX);
        Mtu::try_from(bytes)
            .map_err(|remedy| Invalid::new(format!("`{text}` is out of range"), remedy.to_string()))
    }

    fn write(&self, mtu: &Mtu) -> String {
        mtu.to_string()
    }

    fn expected(&self) -> String {
        format!("bytes of IP, from {} to {}", Mtu::MIN, Mtu::MAX)
    }
}

fn star(table: &mut Table) -> Result<Topology, Error> {
    let hosts = count(table, "hosts", 2)?;
    let built = Topology::star(hosts, cable(table)?);
    built.map_err(|error| blame(error, table.place("hosts")))
}

fn dumbbell(table: &mut Table) -> Result<Topology, Error> {
    let hosts = count(table, "hosts", 2)?;
    let (edge, core) = edge_and_core(table, hosts.div_ceil(2), 1)?;
    Topology::dumbbell(hosts, edge, core).map_err(|error| blame(error, table.place("hosts")))
}

fn leaf_spine(table: &mut Table) -> Result<Topology, Error> {
    let leaves = count(table, "leaves", 1)?;
    let hosts_per_leaf = count(table, "hosts_per_leaf", 1)?;
    let spines = count(table, "spines", 1)?;
    let (edge, core) = edge_and_core(table, hosts_per_leaf, spines)?;
    let built = Topology::leaf_spine(leaves, hosts_per_leaf, spines, edge, core);
    built.map_err(|error| blame(error, table.heading()))
}

fn fat_tree(table: &mut Table) -> Result<Topology, Error> {
    let k = table.required("k", &(2..=32u64))? as u16;
    let rack = table.optional("hosts_per_edge", &(1..=MAX_HOSTS as u64))?;
    let rack = rack.map_or(k / 2, |hosts| hosts as u16);
    let (edge, core) = edge_and_core(table, rack, k / 2)?;
    let built = Topology::fat_tree_with_racks(k, rack, edge, core);
    built.map_err(|error| blame(error, table.place("k")))
}

fn custom(table: &mut Table) -> Result<Topology, Error> {
    let hosts = table.optional("hosts", &Names)?.unwrap_or_default();
    let mut entries = table.list("link", "[[topology.link]]", MAX_LINKS)?;
    if entries.is_empty() {
        let remedy = "add a [[topology.link]] with a, b, rate and delay for each";
        return Err(table
            .heading()
            .error("a custom topology needs links", remedy));
    }
    let mut links = Vec::new();
    for entry in &mut entries {
        entry.allow(&[&["a", "b"], CABLE_KEYS])?;
        entry.inherit(table, CABLE_KEYS);
        entry.inherit(table, &["mtu"]);
        let node = Text("the name of a node, such as \"h0\" or \"s0\"");
        let (a, b) = (entry.required("a", &node)?, entry.required("b", &node)?);
        links.push((a, b, cable(entry)?));
        table.written.entry("link", entry.written.clone());
    }
    let links: Vec<_> = links
        .iter()
        .map(|(a, b, cable)| (&**a, &**b, *cable))
        .collect();
    let hosts: Vec<&str> = hosts.iter().map(String::as_str).collect();
    Topology::custom(&links, &hosts).map_err(|error| {
        let place = error
            .link
            .map_or(table.heading(), |link| entries[link].heading());
        blame(error, place)
    })
}

/// The topology, its file as the resolved scenario keeps it, and any warning about that.
fn from_file(
    table: &mut Table,
    base_dir: &Path,
) -> Result<(Topology, Option<Input>, Option<String>), Error> {
    if let Some(key) = ["rate", "delay"].into_iter().find(|key| table.has(key)) {
        let cause = format!("the topology's file gives each link its `{key}`");
        return Err(table
            .place(key)
            .error(cause, "remove it, and edit the file"));
    }
    let name = table.required("file", &Text("the path of a topology file"))?;
    let source = Source::read(&source::locate(base_dir, &name), limits::TOPOLOGY_FILE);
    let source = source.map_err(|error| error.or_at(table.place("file")))?;
    let file = TopologyFile::read(&source)?;
    let topology = file.build(|rate, delay| impaired(table, rate, delay))?;
    // Its default differs from link to link.
    if !table.has("reorder_delay") {
        table.written.forget("reorder_delay");
    }
    let input = Input {
        name: "topology.txt".into(),
        source: Arc::clone(&source),
    };
    table.written.value("file", quote(&input.name));
    Ok((topology, Some(input), file.warning))
}

fn count(table: &mut Table, key: &'static str, least: u64) -> Result<u16, Error> {
    Ok(table.required(key, &(least..=MAX_HOSTS as u64))? as u16)
}

fn cable(table: &mut Table) -> Result<Cable, Error> {
    let rate = table.required("rate", &RATE)?;
    let delay = table.required("delay", &DELAY)?;
    impaired(table, rate, delay)
}

fn impaired(table: &mut Table, rate: Rate, delay: Span) -> Result<Cable, Error> {
    let mtu = table.peek("mtu", &AnyMtu)?.unwrap_or_default();
    let few_frames = rate.time_for(mtu.wire_size()) * 10;
    let impairments = Impairments {
        loss: table.or("loss", &LOSS, 0.0)?,
        duplicate: table.or("duplicate", &(0.0..=1.0), 0.0)?,
        reorder: table.or("reorder", &(0.0..=1.0), 0.0)?,
        reorder_delay: table.or("reorder_delay", &DELAY, few_frames)?,
    };
    Ok(Cable {
        rate,
        delay,
        impairments,
    })
}

/// The links of hosts and those between switches, where a rack has so many `hosts` and `uplinks`.
fn edge_and_core(table: &mut Table, hosts: u16, uplinks: u16) -> Result<(Cable, Cable), Error> {
    let edge = cable(table)?;
    let core = Cable {
        rate: oversubscription::core_rate(table, edge.rate, hosts, uplinks)?,
        delay: table.or("core_delay", &DELAY, edge.delay)?,
        ..edge
    };
    Ok((edge, core))
}

fn blame(error: TopologyError, place: &Place) -> Error {
    place.error(error.cause, error.remedy)
}
