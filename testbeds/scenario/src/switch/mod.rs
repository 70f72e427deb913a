//! `[switch]`: what every switch does, and the settings of its ports.

mod by_port;
mod pfc;
mod port;

use weir_switch::{
    Allocation, Balance, Discipline, PortConfig, ProgramType, SharedBuffer, SwitchFeatures,
};
use weir_topology::{NodeId, Topology};
use weir_wire::plugin::Configured;
use weir_wire::{Classes, LinkConfig, Mtu, PortId, Span};

use self::by_port::ByPort;
use self::port::{Context, PortSettings, check_holds_a_frame, full_frames};
use crate::document::{AnyDepth, Choice, Form, OrNone, Table, quote};
use crate::mix::Mix;
use crate::network::Network;
use crate::{Error, Invalid, Plugin, Registry, keys};

#[derive(Clone, Debug)]
pub(crate) struct SwitchSettings {
    mtu: Mtu,
    /// Those of a port on the slowest link that no `[[switch.port]]` is for.
    common: PortSettings,
    by_port: ByPort,
    allocation: Option<Allocation>,
    programs: Vec<Configured<ProgramType>>,
    pub(crate) shared: Option<SharedBuffer>,
    /// With a balancer, this is spraying: routes then list each equal path once.
    pub(crate) balance: Balance,
}

/// The sizes of buffers, in full frames on the slowest link.
#[derive(Clone, Copy)]
pub(crate) struct Buffers {
    /// That of `[switch]`.
    pub(crate) usual: u64,
    /// What takes as long to send as the buffer that is slowest to drain.
    pub(crate) longest: u64,
    /// Under PFC, about the longest that a packet waits.
    pub(crate) pfc_wait: Option<Span>,
}

impl SwitchSettings {
    pub(crate) fn read(
        table: &mut Table,
        registry: &Registry,
        (network, mix): (&Network, &Mix),
        format: u64,
    ) -> Result<Self, Error> {
        table.allow(&[&keys::of("switch"), &registry.keys("switch")])?;
        let shared_buffer = table.peek("shared_buffer", &OrNone(AnyDepth))?.flatten();
        if let Some(size) = shared_buffer {
            check_holds_a_frame(table, "shared_buffer", size, network.mtu())?;
        }
        let context = Context {
            registry,
            network,
            mix,
            shared_buffer,
        };
        let common = PortSettings::read(table, network.slowest, context)?;
        mix.check_classes(common.features.classes.map_or(1, |classes| classes.count()))?;
        table.or("shared_buffer", &OrNone(AnyDepth), None)?;
        let alpha = table.or("shared_alpha", &(1.0 / 64.0..=64.0), 1.0)?;
        let (balance, balancer) = balance(table, registry)?;

        let mut asked = (table.optional("programs", &Programs(registry))?).unwrap_or_default();
        asked.extend(balancer);
        pfc::add(table, mix, &mut asked)?;
        let parts = registry.switch_parts(&mix.protocols(), asked);
        let names = Vec::from_iter(parts.plugins().map(|part| part.about().name));
        let is_part =
            |plugin: Plugin| plugin.section() == "switch" && !matches!(plugin, Plugin::Queue(_));
        let given = registry.read(table, is_part, &names)?;
        let (allocation, programs) = parts.configure(|about| given.of(about));
        let settings = Self {
            mtu: network.mtu(),
            // In format 1, every port had the defaults of the slowest.
            by_port: ByPort::read(table, common, format > 1, context)?,
            common,
            allocation,
            programs,
            shared: shared_buffer.map(|size| SharedBuffer { size, alpha }),
            balance,
        };
        settings.check_pfc(table, registry, mix)?;
        Ok(settings)
    }

    /// What the transports' defaults allow for.
    pub(crate) fn buffers(&self, network: &Network) -> Buffers {
        let (usual, slowest) = (self.capacity_of(&self.common), network.slowest);
        let others = self.by_port.all().map(|(rate, port)| {
            u128::from(self.capacity_of(port)) * u128::from(slowest.as_bps())
                / u128::from(rate.as_bps())
        });
        let longest = usual.max(others.max().unwrap_or(0) as u64);
        Buffers {
            usual,
            longest,
            pfc_wait: self.pfc_wait(network),
        }
    }

    fn capacity_of(&self, port: &PortSettings) -> u64 {
        // A lone queue q stops growing where q = alpha (size - q).
        let share = |shared: SharedBuffer| {
            let size = full_frames(shared.size, self.mtu) as f64;
            (size * shared.alpha / (1.0 + shared.alpha)).ceil() as u64
        };
        full_frames(port.buffer, self.mtu).min(self.shared.map_or(u64::MAX, share))
    }

    /// How classes share a host's link.
    pub(crate) fn host_classes(&self) -> Option<Classes> {
        self.common.features.classes
    }

    fn ports(&self) -> impl Iterator<Item = &PortSettings> {
        std::iter::once(&self.common).chain(self.by_port.all().map(|port| port.1))
    }

    pub(crate) fn warnings(&self, mix: &Mix) -> Vec<String> {
        let (ports, has_pfc) = (|| self.ports(), self.pfc().is_some());
        // The arrival that is marked has to fit behind more than K others.
        let unreachable = ports().find_map(|port| {
            let (k, capacity) = (port.ecn_threshold?, self.capacity_of(port));
            (full_frames(k, self.mtu) + 1 >= capacity && !has_pfc).then(|| {
                format!(
                    "a port holds {capacity} full frames, so they are dropped before the ECN \
                     threshold of {k} marks any: lower switch.ecn_threshold or raise the buffer"
                )
            })
        });
        let never_marks = self.programs.len() == usize::from(has_pfc)
            && ports().all(|port| {
                port.ecn_threshold.is_none() && !matches!(port.discipline, Discipline::Custom(_))
            });
        let unmarked = never_marks.then(|| {
            "switch.ecn_threshold is none, so senders that expect ECN marks see only loss".into()
        });
        let marking = unreachable.or(unmarked).filter(|_| mix.reacts_to_marks());
        let is_fifo = ports().all(|port| port.discipline == Discipline::DropTail);
        let unweighted = ports().any(|port| port.ignores_weights).then(|| {
            "class_weights is ignored under strict priority: set class_scheduler to dwrr".into()
        });
        [marking, unweighted, mix.queue_warning(is_fifo)]
            .into_iter()
            .flatten()
            .collect()
    }

    /// The ports of `switch`, and its features.
    pub(crate) fn of(
        &self,
        topology: &Topology,
        switch: NodeId,
    ) -> (Vec<PortConfig>, SwitchFeatures) {
        let (mut ports, mut features) = (Vec::new(), SwitchFeatures::default());
        (features.programs, features.mtu) = (self.programs.clone(), self.mtu);
        for (link, id) in topology.ports(switch).iter().zip((0..).map(PortId)) {
            let own = self
                .by_port
                .get(switch, id, link.rate)
                .unwrap_or(&self.common);
            features.ports.push(own.features);
            ports.push(PortConfig {
                link: LinkConfig {
                    rate: Some(link.rate),
                    delay: link.delay,
                    impairments: link.impairments,
                },
                buffer: own.buffer,
                ecn_threshold: own.ecn_threshold,
                discipline: own.discipline,
                allocation: self.allocation,
            });
        }
        (ports, features)
    }
}

fn balance(table: &mut Table, registry: &Registry) -> Result<(Balance, Option<Plugin>), Error> {
    let balancers = registry
        .all()
        .filter(|plugin| matches!(plugin, Plugin::Balancer(_)));
    let balancers = Vec::from_iter(balancers);
    let own = balancers.iter().map(|balancer| balancer.about().name);
    let choices = Vec::from_iter(["ecmp", "spray"].into_iter().chain(own).zip(0usize..));
    Ok(
        match table.or("balance", &Choice("a way to balance paths", &choices), 0)? {
            0 => (Balance::Ecmp, None),
            1 => (Balance::Spray, None),
            position => (Balance::Spray, Some(balancers[position - 2])),
        },
    )
}

/// The names of programs, or `"none"`.
struct Programs<'a>(&'a Registry);

impl Form for Programs<'_> {
    type Value = Vec<Plugin>;
    const LIST: bool = true;

    fn parse(&self, text: &str) -> Result<Vec<Plugin>, Invalid> {
        let known = self.0.programs().map(Plugin::from);
        let known = Vec::from_iter(known.map(|program| (program.about().name, program)));
        let names = text.split(',').map(str::trim);
        let find = |name: &str| Ok(Choice("a switch program", &known).find(name)?.1);
        names
            .filter(|name| !["", "none"].contains(name))
            .map(find)
            .collect()
    }

    fn write(&self, programs: &Vec<Plugin>) -> String {
        let names = programs.iter().map(|program| quote(program.about().name));
        format!("[{}]", Vec::from_iter(names).join(", "))
    }

    fn expected(&self) -> String {
        "a list of switch programs".into()
    }
}
