//! A scenario file, read and checked.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::Arc;

use weir_switch::{Balance, Forwarding, SwitchConfig};
use weir_topology::Endpoint;
use weir_wire::{Class, Classes, Span};

use crate::cluster::{self, ClusterSettings};
use crate::document::{Node, Table, Written};
use crate::failures::Failures;
use crate::linux::Linux;
use crate::measure::{self, MeasureSettings};
use crate::mix::Mix;
use crate::names::Ports;
use crate::network::Network;
use crate::source::Source;
use crate::switch::SwitchSettings;
use crate::traffic::{self, Context, Traffic};
use crate::transport::ProtocolName;
use crate::{
    Controller, Error, Plan, PlannedTransport, Registry, Resolved, controller, keys, limits,
    transport,
};

/// The latest version of the file format. Version 1 differs only in some defaults.
const FORMAT: u64 = 2;

const CLASSES: RangeInclusive<u64> = 0..=Classes::MAX as u64 - 1;

const SETTINGS: &[&str] = &["format", "seed", "duration", "warmup", "capture"];
const SECTIONS: &[&str] = &[
    "topology",
    "switch",
    "transport",
    "linux",
    "controller",
    "measure",
    "machines",
    "jobs",
    "traffic",
    // Only `weir check` reads it.
    "expect",
];

/// An experiment: a network, its transports and its traffic, with every default filled in.
///
/// ```
/// use weir_scenario::Scenario;
///
/// let text = r#"
///     topology = { kind = "star", hosts = 5, rate = "1Gbps", delay = "25us" }
///     traffic = [{ kind = "incast", from = "h1..h4", to = "h0", bytes = "1MB", rounds = 10 }]
/// "#;
/// let overrides = ["transport.kind=pdq".to_owned()];
/// let plan = Scenario::parse(text, "incast", ".".as_ref(), &overrides)?.plan()?;
/// assert_eq!(plan.flows.len(), 40);
/// # Ok::<(), weir_scenario::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Scenario {
    seed: u64,
    duration: Option<Span>,
    warmup: Span,
    measure: MeasureSettings,
    network: Network,
    failures: Failures,
    switch: SwitchSettings,
    controller: Controller,
    cluster: ClusterSettings,
    transports: Vec<PlannedTransport>,
    traffic: Vec<Traffic>,
    captures: Vec<Endpoint>,
    warnings: Vec<String>,
    resolved: Resolved,
}

impl Registry {
    /// As [`Scenario::load`], for a scenario that may name this registry's entries.
    pub fn load(&self, path: impl AsRef<Path>, overrides: &[String]) -> Result<Scenario, Error> {
        let path = path.as_ref();
        let source = Source::read(path, limits::SCENARIO_FILE)?;
        let base_dir = path.parent().unwrap_or(Path::new(""));
        Scenario::read(open(&source, overrides, Needs::Traffic)?, base_dir, self)
    }

    /// As [`Scenario::load_network`], likewise.
    pub fn load_network(
        &self,
        path: impl AsRef<Path>,
        overrides: &[String],
    ) -> Result<Plan, Error> {
        let path = path.as_ref();
        let source = Source::read(path, limits::SCENARIO_FILE)?;
        let base_dir = path.parent().unwrap_or(Path::new(""));
        let root = open(&source, overrides, Needs::Network)?;
        let requests = crate::testbed::Requests::read(&root, self)?;
        let mut scenario = Scenario::read(root, base_dir, self)?;
        scenario.traffic.clear();
        let mut plan = scenario.plan()?;
        requests.warn(&mut plan);
        Ok(plan)
    }

    /// As [`Scenario::parse`], likewise.
    pub fn parse(
        &self,
        text: &str,
        name: &str,
        base_dir: &Path,
        overrides: &[String],
    ) -> Result<Scenario, Error> {
        let source = Source::new(name, text.into());
        Scenario::read(open(&source, overrides, Needs::Traffic)?, base_dir, self)
    }
}

impl Scenario {
    /// Reads the scenario at `path`. Each of `overrides` is the `KEY=VALUE` of a `--set` flag.
    pub fn load(path: impl AsRef<Path>, overrides: &[String]) -> Result<Self, Error> {
        Registry::new().load(path, overrides)
    }

    /// As [`Scenario::load`] and [`Scenario::plan`], for the network alone. The file needs no
    /// traffic, and the plan has none. Its warnings name what such a network cannot heed.
    pub fn load_network(path: impl AsRef<Path>, overrides: &[String]) -> Result<Plan, Error> {
        Registry::new().load_network(path, overrides)
    }

    /// Reads a scenario that messages call `name`, and whose paths start from `base_dir`.
    pub fn parse(
        text: &str,
        name: &str,
        base_dir: &Path,
        overrides: &[String],
    ) -> Result<Self, Error> {
        Registry::new().parse(text, name, base_dir, overrides)
    }

    /// The scenario with every default written out, and the files that it needs.
    pub fn resolved(&self) -> &Resolved {
        &self.resolved
    }

    /// Draws the traffic and computes the routes.
    pub fn plan(&self) -> Result<Plan, Error> {
        let topology = &self.network.topology;
        let mut plan = Plan {
            seed: self.seed,
            duration: self.duration,
            warmup: self.warmup,
            measure: self.measure.measure.clone(),
            topology: topology.clone(),
            base_rtt: self.network.survey.round_trip,
            slowest_rate: self.network.slowest,
            jitter: self.network.jitter,
            switches: Vec::new(),
            features: Vec::new(),
            host_classes: self.switch.host_classes(),
            linux: BTreeMap::new(),
            transports: self.transports.clone(),
            flows: Vec::new(),
            incasts: Vec::new(),
            coflows: Vec::new(),
            triggers: Vec::new(),
            jobs: Vec::new(),
            cluster: self.cluster.clone(),
            controller: self.controller,
            events: Vec::new(),
            captures: self.captures.clone(),
            warnings: self.warnings.clone(),
            source: self.resolved.clone(),
        };
        traffic::draw(&self.traffic, &mut plan)?;
        self.measure.check(&mut plan)?;
        self.network.linux.join(&mut plan)?;
        let balance = self.switch.balance;
        let (routes, events) = self.failures.routes_and_events(topology, balance);
        plan.events = events;
        for (node, routes) in topology.switches().zip(routes) {
            let (ports, features) = self.switch.of(topology, node);
            plan.features.push(features);
            plan.switches.push(SwitchConfig {
                id: node.0,
                seed: self.seed,
                base_rtt: plan.base_rtt,
                forwarding: Forwarding::Routed { routes, balance },
                shared_buffer: self.switch.shared,
                ports,
            });
        }
        self.switch.complete_pfc(&self.network, &mut plan);
        Ok(plan)
    }

    fn read(mut root: Table, base_dir: &Path, registry: &Registry) -> Result<Self, Error> {
        registry.check()?;
        let seed = root.or("seed", &(0..=i64::MAX as u64), 1)?;
        let duration = root.optional("duration", &limits::PERIOD)?;
        let warmup = root.or("warmup", &limits::TIME, Span::ZERO)?;
        if let Some(duration) = duration.filter(|&duration| warmup >= duration) {
            return Err(root.place("warmup").error(
                format!("a warm-up of {warmup} leaves nothing of a run of {duration}"),
                "make `warmup` less than `duration`, which includes it",
            ));
        }

        let mut table = root.section("topology", "[topology]")?;
        let format = root.peek("format", &(1..=FORMAT))?.unwrap_or(FORMAT);
        let mut network = Network::read(&mut table, base_dir, format)?;
        network.linux = Linux::read(&mut root, &network.topology)?;
        let topology = &network.topology;
        let failures = Failures::read(&mut table, topology)?;
        if duration.is_none() {
            failures.check_run_ends(topology)?;
        }
        let surveys = failures.surveys(&network, table.heading())?;
        root.written.section("topology", table.written);
        let captures = read_captures(&mut root, &network)?;

        let mut entries = root.list("traffic", "[[traffic]]", limits::TRAFFIC_ENTRIES)?;
        let mut senders = Senders::gather(&root, &entries, registry)?;
        let mut table = root.section("switch", "[switch]")?;
        let switch = SwitchSettings::read(&mut table, registry, (&network, &senders.mix), format)?;
        senders.mix.check_rate(network.fastest_host)?;
        for survey in surveys {
            senders.mix.check_path(survey.switches)?;
            if survey.multipath && switch.balance == Balance::Spray {
                senders.mix.check_spraying(table.place("balance"))?;
            }
        }
        root.written.section("switch", table.written);
        let buffers = switch.buffers(&network);
        // Spraying reorders, which only RACK tells from loss. Format 1 had no RACK.
        let is_sprayed = network.survey.multipath && switch.balance == Balance::Spray;
        let setting = (format, is_sprayed);
        let common = transport::read(&mut senders.common, registry, &network, buffers, setting)?;
        root.written
            .section("transport", senders.common.written.clone());

        let mut table = root.section("controller", "[controller]")?;
        let controller =
            controller::read(&mut table, registry, &network, &senders.mix, switch.balance)?;
        if root.has("controller") {
            root.written.section("controller", table.written);
        }

        let mut table = root.section("measure", "[measure]")?;
        let measure = MeasureSettings::read(&mut table, topology, (warmup, duration), &entries)?;
        if root.has("measure") {
            root.written.section("measure", table.written);
        }

        let (cluster, tables) = ClusterSettings::read(&root, registry, topology, seed)?;
        let mut context = Context::new(topology, &cluster.spec.machines, duration, base_dir);
        context.inputs.extend(network.input.clone());
        let mut transports = Transports::default();
        let mut traffic = Vec::new();
        for (entry, own) in entries.iter_mut().zip(&mut senders.own) {
            let class = entry.peek("class", &CLASSES)?;
            let class = class.map_or(senders.mix.data_class(), |class| Class::new(class as u8));
            let position = match own {
                Some(own) => {
                    let planned = transport::read(own, registry, &network, buffers, setting)?;
                    entry.written.section("transport", own.written.clone());
                    transports.position(own, &planned, class)?
                }
                None => transports.position(&senders.common, &common, class)?,
            };
            traffic.push(Traffic::read(entry, position, &mut context)?);
            entry.optional("class", &CLASSES)?;
            root.written.entry("traffic", entry.written.clone());
        }
        let unused = cluster::record(
            tables,
            &mut root,
            traffic.iter().any(Traffic::needs_machines),
        );
        let resolved = Resolved {
            toml: root.written.to_toml(),
            given_keys: root.written.given_keys(!root.has("format")),
            inputs: context.inputs,
            registry: registry.clone(),
        };
        let mut warnings = switch.warnings(&senders.mix);
        warnings.extend(network.warning.clone());
        warnings.extend(unused);
        warnings.extend(transport::slow_host_warning(&common.transport, &network));
        Ok(Self {
            seed,
            duration,
            warmup,
            measure,
            warnings,
            network,
            failures,
            switch,
            controller,
            cluster,
            transports: transports.planned,
            traffic,
            captures,
            resolved,
        })
    }
}

/// What a file must describe.
#[derive(PartialEq)]
enum Needs {
    Network,
    Traffic,
}

/// The top-level table, with the overrides applied.
fn open(source: &Arc<Source>, overrides: &[String], needs: Needs) -> Result<Table, Error> {
    let mut document = Node::parse(source)?;
    for assignment in overrides {
        document.apply(assignment)?;
    }
    let mut root = Table::new("a scenario", document)?.with_homes(home_of);
    if root.or("format", &(1..=u64::MAX), FORMAT)? > FORMAT {
        let cause = format!("this version of Weir reads scenarios up to format {FORMAT}");
        return Err(root
            .place("format")
            .error(cause, "use a newer Weir for this file"));
    }
    root.allow(&[SETTINGS, SECTIONS])?;
    for (key, example) in [
        (
            "topology",
            "[topology] with kind = \"star\", hosts, rate and delay",
        ),
        (
            "traffic",
            "[[traffic]] with kind = \"flow\", from, to and bytes",
        ),
    ] {
        let is_needed = key != "traffic" || needs == Needs::Traffic;
        if is_needed && root.node(key).is_none_or(|node| node.items().is_empty()) {
            let cause = format!("this scenario has no {key}");
            return Err(root
                .heading()
                .error(cause, format!("add, for example, {example}")));
        }
    }
    Ok(root)
}

fn read_captures(root: &mut Table, network: &Network) -> Result<Vec<Endpoint>, Error> {
    let ports = root.or("capture", &Ports(&network.topology), Vec::new())?;
    if ports.len() > limits::CAPTURES {
        let cause = format!("this captures {} ports", ports.len());
        let remedy = format!("capture at most {}", limits::CAPTURES);
        return Err(root.place("capture").error(cause, remedy));
    }
    Ok(ports)
}

/// Where a key that is out of place belongs.
fn home_of(key: &str) -> Option<&'static str> {
    let of = |section| [keys::of(section), Registry::new().keys(section)].concat();
    let homes = [
        (SETTINGS, "at the top of the file, above the first [table]"),
        (&of("switch"), "in [switch]"),
        (&of("transport"), "in [transport]"),
        (&["scheduler", "placement"], "in [controller]"),
        (measure::OWN_KEYS, "in [measure]"),
        (&of("machines"), "in [machines]"),
        (&of("jobs"), "in [jobs]"),
    ];
    let home = homes.iter().find(|(keys, _)| {
        keys.contains(&key) && !["kind", "port", "hosts", "override"].contains(&key)
    });
    home.map(|(_, home)| *home)
}

/// The tables that describe transports. The switches' defaults depend on which protocols they
/// name, and their own defaults depend on the switches.
struct Senders {
    common: Table,
    /// For each traffic entry, its own table, if it has one.
    own: Vec<Option<Table>>,
    mix: Mix,
}

impl Senders {
    fn gather(root: &Table, entries: &[Table], registry: &Registry) -> Result<Self, Error> {
        let keys = [keys::TRANSPORT, &registry.keys("transport")].concat();
        let (common, kind) = (
            root.section("transport", "[transport]")?,
            ProtocolName(registry),
        );
        // An unknown transport's parameters are unknown too, and it is the better one to name.
        let protocol = kind.of(&common)?;
        common.allow(&[&keys])?;
        let (mut own, mut mix) = (Vec::new(), Mix::default());
        for entry in entries {
            let mut table = entry.section("transport", "[traffic.transport]")?;
            table.inherit(&common, &keys);
            let protocol = kind.of(&table)?;
            table.allow(&[&keys])?;
            let class = entry.peek("class", &CLASSES)?;
            let class = class.map(|class| (Class::new(class as u8), entry.place("class").clone()));
            mix.add(registry, (protocol, &table), class)?;
            own.push(entry.has("transport").then_some(table));
        }
        if entries.is_empty() {
            mix.add(registry, (protocol, &common), None)?;
        }
        Ok(Self { common, own, mix })
    }
}

/// The distinct transports in use.
#[derive(Default)]
struct Transports {
    planned: Vec<PlannedTransport>,
    written: Vec<(Written, Class)>,
}

impl Transports {
    fn position(
        &mut self,
        table: &Table,
        planned: &PlannedTransport,
        class: Class,
    ) -> Result<u8, Error> {
        if let Some(known) = self
            .written
            .iter()
            .position(|known| known.0 == table.written && known.1 == class)
        {
            return Ok(known as u8);
        }
        if self.planned.len() == limits::TRANSPORTS {
            let remedy = format!("use at most {} in one run", limits::TRANSPORTS);
            return Err(table
                .heading()
                .error("there are too many different transports", remedy));
        }
        let mut planned = planned.clone();
        planned.transport.class = class;
        self.written.push((table.written.clone(), class));
        self.planned.push(planned);
        Ok(self.planned.len() as u8 - 1)
    }
}
