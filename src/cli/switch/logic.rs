//! The arguments that say what a switch does with its packets: queues, classes, marks and programs.

use weir_hoststack::{EcnUse, Protocol};
use weir_scenario::quantity;
use weir_switch::{
    Allocation, AllocatorType, Depth, Discipline, PortFeatures, ProgramType, QUEUES, QueueType,
    Red, SwitchFeatures,
};
use weir_wire::plugin::Configured;
use weir_wire::{Classes, Mtu, Rate};

use crate::Plugin;
use crate::cli::failure::Failure;
use crate::cli::names::{self, Parameters};
use crate::cli::registry;

#[derive(clap::Args)]
pub(super) struct LogicArgs {
    /// Give the switch the queue, classes and allocator or program that this transport needs
    #[arg(long, value_name = "KIND", value_parser = names::protocol(), hide_possible_values = true)]
    transport: Option<&'static Protocol>,
    /// K: mark ECN-capable arrivals that find more than this waiting
    #[arg(long, value_name = "DEPTH", value_parser = quantity::depth)]
    pub(super) ecn_threshold: Option<Depth>,
    /// RED: mark with a probability that rises from K up to this depth, and all beyond it
    #[arg(long, value_name = "DEPTH", value_parser = quantity::depth, requires = "ecn_threshold")]
    ecn_max: Option<Depth>,
    /// RED's probability at --ecn-max
    #[arg(long, value_name = "SHARE", default_value = "1", requires = "ecn_max")]
    #[arg(value_parser = super::probability)]
    ecn_probability: f64,
    /// The order of sending and dropping [default: drop-tail]
    #[arg(long, value_parser = names::queue())]
    queue: Option<&'static QueueType>,
    /// Strict priority among this many classes, by the high three bits of the DSCP; 0 goes first
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=8))]
    classes: Option<u8>,
    /// DWRR among classes with these weights, such as 3,1
    #[arg(
        long,
        value_name = "LIST",
        value_delimiter = ',',
        conflicts_with = "classes"
    )]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=1000))]
    class_weights: Vec<u16>,
    /// Allocate rates to the flows of this protocol
    #[arg(long, requires = "rate", value_parser = names::allocator())]
    allocator: Option<&'static AllocatorType>,
    /// Run this switch program; may be repeated
    #[arg(long = "program", value_name = "NAME", value_parser = names::program())]
    programs: Vec<&'static ProgramType>,
    #[command(flatten)]
    parameters: Parameters,
}

/// What the arguments come to.
pub(super) struct Logic {
    pub(super) ecn_threshold: Option<Depth>,
    pub(super) discipline: Discipline,
    pub(super) allocation: Option<Allocation>,
    pub(super) programs: Vec<Configured<ProgramType>>,
    port: PortFeatures,
}

impl LogicArgs {
    /// The logic of ports with a line `rate`.
    pub(super) fn resolve(&self, rate: Option<Rate>) -> Result<Logic, Failure> {
        let protocols = self.transport.as_slice();
        let asked = (self.programs.iter().copied().map(Plugin::from))
            .chain(self.allocator.map(Plugin::from))
            .chain(self.queue.map(Plugin::from));
        let parts = registry().switch_parts(protocols, asked);
        let queue = parts.queue().unwrap_or(&QUEUES[0]);
        if parts.has_pfc()
            && let Some(cause) = registry().pfc_conflict(protocols, &[queue.as_ref().name])
        {
            return Err(Failure::input(format!("{cause}; leave out --program pfc")));
        }
        let plugins = Vec::from_iter([Plugin::from(queue)].into_iter().chain(parts.plugins()));
        let values = self.parameters.of(&plugins)?;
        let (allocation, programs) = parts.configure(|_| values);
        if let Some(protocol) = self.transport {
            let needs = |what| Failure::input(format!("{} needs {what}", protocol.name));
            if rate.is_none() && (allocation.is_some() || !programs.is_empty()) {
                return Err(needs("the links' rate; give it with --rate"));
            }
            let profile = protocol.profile();
            let may_mark = self.ecn_threshold.is_some()
                || self.queue.is_some()
                || programs.len() > usize::from(parts.has_pfc());
            if profile.ecn == EcnUse::Exact && !profile.expects_trimming && !may_mark {
                return Err(needs("marks; give K with --ecn-threshold, such as 20pkt"));
            }
        }
        let discipline = queue.configure(values);
        Ok(Logic {
            ecn_threshold: self.ecn_threshold,
            discipline,
            allocation,
            programs,
            port: self.port(discipline)?,
        })
    }

    fn port(&self, discipline: Discipline) -> Result<PortFeatures, Failure> {
        let usual = self
            .transport
            .map_or(1, |protocol| protocol.profile().classes);
        let classes = match &self.class_weights[..] {
            [] => Classes::strict(self.classes.unwrap_or(usual)),
            weights => Classes::dwrr(weights),
        };
        let too_many =
            || Failure::input("a port has at most 8 classes; give fewer --class-weights");
        let mut port = PortFeatures::default();
        port.classes = Some(classes.ok_or_else(too_many)?).filter(|classes| classes.count() > 1);
        port.red = self.ecn_max.map(|max| Red::new(max, self.ecn_probability));
        if !port.suits_queue(discipline) {
            return Err(Failure::input(
                "each class is a FIFO, so classes go only with --queue drop-tail",
            ));
        }
        if !port.suits_threshold(self.ecn_threshold) {
            return Err(Failure::input(
                "RED's ramp runs from --ecn-threshold up to --ecn-max; give both in packets or both in bytes, the smaller first",
            ));
        }
        Ok(port)
    }
}

impl Logic {
    /// The features of a switch with so many `ports`.
    pub(super) fn features(&self, ports: usize, mtu: Mtu) -> SwitchFeatures {
        let mut features = SwitchFeatures::default();
        (features.ports, features.mtu) = (vec![self.port; ports], mtu);
        features.programs.clone_from(&self.programs);
        features
    }
}
