//! The protocols, queues and schedulers that a program knows by name.

mod check;
mod parameters;
mod switch_parts;

use std::fmt;

use weir_hoststack::{PROTOCOLS, Protocol};
use weir_jobs::cluster::{Choice, MODEL, POLICIES, PRESETS, PolicyType, Preset};
use weir_schedulers::coflow::{SCHEDULERS, SchedulerType};
use weir_switch::{ALLOCATORS, AllocatorType, BALANCERS, PROGRAMS, ProgramType, QUEUES, QueueType};
use weir_wire::plugin::About;

pub(crate) use self::parameters::choices_of;
pub use self::switch_parts::SwitchParts;
pub(crate) use self::switch_parts::is_pfc;
use crate::Invalid;

/// Everything that scenarios and commands can name: what is built in, and a program's own.
///
/// ```
/// use weir_scenario::Registry;
/// use weir_switch::{Program, ProgramType};
/// use weir_wire::plugin::About;
///
/// struct Idle;
/// impl Program for Idle {}
/// static IDLE: ProgramType =
///     ProgramType::new(About::new("idle", "Does nothing"), |_, _| Box::new(Idle));
///
/// assert!(Registry::new().with(&IDLE).check().is_ok());
/// assert!(Registry::new().with(&IDLE).with(&IDLE).check().is_err());
/// ```
#[derive(Clone, Default)]
pub struct Registry {
    own: Vec<Plugin>,
}

/// One entry of a [`Registry`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Plugin {
    /// A value of `transport.kind`.
    Protocol(&'static Protocol),
    /// A value of `switch.queue`.
    Queue(&'static QueueType),
    /// A protocol's part in each port.
    Allocator(&'static AllocatorType),
    /// A protocol's part in each switch, or an item of `switch.programs`.
    Program(&'static ProgramType),
    /// A program that chooses paths: a value of `switch.balance`.
    Balancer(&'static ProgramType),
    /// A value of `controller.scheduler`.
    Scheduler(&'static SchedulerType),
    /// A named system: a value of `jobs.scheduler`.
    JobScheduler(&'static Preset),
    /// A value of one choice in `[jobs]`, such as `jobs.order`.
    JobPolicy(&'static PolicyType),
    /// The parameters of `[machines]`.
    Machines(&'static About),
}

macro_rules! kinds {
    ($($variant:ident($type:ty): $list:ident,)*) => {$(
        impl From<&'static $type> for Plugin {
            fn from(item: &'static $type) -> Self {
                Self::$variant(item)
            }
        }

        impl Registry {
            #[doc = concat!("Its ", stringify!($list), ", the built-in ones first.")]
            pub fn $list(&self) -> impl Iterator<Item = &'static $type> {
                self.all().filter_map(|plugin| match plugin {
                    Plugin::$variant(item) => Some(item),
                    _ => None,
                })
            }
        }
    )*};
}

kinds! {
    Protocol(Protocol): protocols,
    Queue(QueueType): queues,
    Allocator(AllocatorType): allocators,
    Program(ProgramType): programs,
    Scheduler(SchedulerType): schedulers,
    JobScheduler(Preset): job_schedulers,
    JobPolicy(PolicyType): job_policies,
}

impl Plugin {
    /// Its name, help and parameters.
    pub fn about(&self) -> About {
        match self {
            // One that was written as a literal has the profile of a built-in protocol.
            Self::Protocol(protocol) => match protocol.profile().about {
                about if about.name == protocol.name => about,
                _ => About::new(protocol.name, ""),
            },
            Self::Queue(queue) => *queue.as_ref(),
            Self::Allocator(allocator) => *allocator.as_ref(),
            Self::Program(program) | Self::Balancer(program) => *program.as_ref(),
            Self::Scheduler(scheduler) => *scheduler.as_ref(),
            Self::JobScheduler(preset) => *preset.as_ref(),
            Self::JobPolicy(policy) => *policy.as_ref(),
            Self::Machines(about) => **about,
        }
    }

    /// What messages call its kind.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Protocol(_) => "transport",
            Self::Queue(_) => "queue",
            Self::Allocator(_) => "allocator",
            Self::Program(_) => "switch program",
            Self::Balancer(_) => "balancer",
            Self::Scheduler(_) => "scheduler",
            Self::JobScheduler(_) => "job scheduler",
            Self::JobPolicy(policy) => match policy.choice() {
                Choice::Order => "job order",
                Choice::Place => "job placement",
                Choice::Dispatch => "job dispatcher",
                Choice::Speculate => "job speculation rule",
                Choice::Plan => "job plan",
                Choice::Data => "job data rule",
                _ => "job policy",
            },
            Self::Machines(_) => "machine model",
        }
    }

    /// The table of a scenario that has its parameters.
    pub fn section(&self) -> &'static str {
        match self {
            Self::Protocol(_) => "transport",
            Self::Scheduler(_) => "controller",
            Self::JobScheduler(_) | Self::JobPolicy(_) => "jobs",
            Self::Machines(_) => "machines",
            _ => "switch",
        }
    }
}

impl Registry {
    /// What is built in.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a protocol, queue, allocator, program, scheduler or job policy. A mistake, such as a name that is
    /// taken, is reported by [`Registry::check`] and by whatever reads a scenario.
    #[must_use]
    pub fn with(mut self, plugin: impl Into<Plugin>) -> Self {
        self.own.push(plugin.into());
        self
    }

    /// Every entry, the built-in ones first.
    pub fn all(&self) -> impl Iterator<Item = Plugin> {
        built_in().chain(self.own())
    }

    /// The entries that were added.
    pub fn own(&self) -> impl Iterator<Item = Plugin> {
        self.own.iter().copied()
    }

    /// The protocol called `name`.
    pub fn protocol(&self, name: &str) -> Result<&'static Protocol, Invalid> {
        let names = self.protocols().map(|protocol| protocol.name);
        let found = self
            .protocols()
            .find(|known| known.name.eq_ignore_ascii_case(name));
        found.ok_or_else(|| Invalid::unknown("a transport", name, names))
    }

    /// The allocator or program that `protocol` needs in every switch.
    #[doc(hidden)]
    pub fn switch_part(&self, protocol: &Protocol) -> Option<Plugin> {
        let name = protocol.profile().switch_part?;
        self.all().find(|plugin| {
            matches!(plugin, Plugin::Allocator(_) | Plugin::Program(_))
                && plugin.about().name == name
        })
    }

    /// The queue that `protocol` expects.
    #[doc(hidden)]
    pub fn queue_for(&self, protocol: &Protocol) -> Option<&'static QueueType> {
        let name = protocol.profile().queue?;
        self.queues().find(|queue| queue.as_ref().name == name)
    }

    /// The keys that the entries add to a `section` of a scenario.
    pub(crate) fn keys(&self, section: &str) -> Vec<&'static str> {
        let there = self.all().filter(|plugin| plugin.section() == section);
        let parameters = there.flat_map(|plugin| plugin.about().parameters());
        parameters.map(|parameter| parameter.name).collect()
    }
}

fn built_in() -> impl Iterator<Item = Plugin> {
    (PROTOCOLS.iter().map(Plugin::from))
        .chain(QUEUES.iter().map(Plugin::from))
        .chain(ALLOCATORS.iter().copied().map(Plugin::from))
        .chain(PROGRAMS.iter().copied().map(Plugin::Program))
        .chain(BALANCERS.iter().copied().map(Plugin::Balancer))
        .chain(SCHEDULERS.iter().copied().map(Plugin::from))
        .chain(PRESETS.iter().copied().map(Plugin::from))
        .chain(POLICIES.iter().copied().map(Plugin::from))
        .chain([Plugin::Machines(&MODEL)])
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = self.own().map(|plugin| plugin.about().name);
        f.debug_list().entries(names).finish()
    }
}
