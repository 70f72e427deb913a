//! What a switch must run for its protocols, and the rules of adding PFC to that. Scenarios and
//! `weir switch` both follow these.

use weir_hoststack::Protocol;
use weir_switch::{Allocation, AllocatorType, PFC, PFC_FIRST_CLASS, ProgramType, QueueType};
use weir_wire::plugin::{About, Configured, Values};

use super::{Plugin, Registry};

/// The queue, allocator and programs of a switch. [`Registry::switch_parts`] chooses them.
#[derive(Clone, Debug, Default)]
#[doc(hidden)]
pub struct SwitchParts {
    queue: Option<&'static QueueType>,
    allocator: Option<&'static AllocatorType>,
    programs: Vec<&'static ProgramType>,
    has_control_class: bool,
}

pub(crate) fn is_pfc(name: &str) -> bool {
    name == PFC.as_ref().name
}

impl Registry {
    /// What `protocols` need of a switch, and then what was `asked` for. A queue or an allocator
    /// that was asked for replaces theirs.
    #[doc(hidden)]
    pub fn switch_parts(
        &self,
        protocols: &[&Protocol],
        asked: impl IntoIterator<Item = Plugin>,
    ) -> SwitchParts {
        let mut parts = SwitchParts {
            queue: protocols.iter().find_map(|one| self.queue_for(one)),
            has_control_class: protocols.iter().any(|one| one.profile().control_class),
            ..SwitchParts::default()
        };
        let needed = protocols.iter().filter_map(|one| self.switch_part(one));
        for plugin in needed.chain(asked) {
            let is_same = |known: &&ProgramType| known.as_ref().name == plugin.about().name;
            match plugin {
                Plugin::Queue(queue) => parts.queue = Some(queue),
                Plugin::Allocator(allocator) => parts.allocator = Some(allocator),
                Plugin::Program(program) | Plugin::Balancer(program)
                    if !parts.programs.iter().any(is_same) =>
                {
                    parts.programs.push(program);
                }
                _ => {}
            }
        }
        // PFC comes last, so that it charges each packet as the others have left it.
        (parts.programs).sort_by_key(|program| is_pfc(program.as_ref().name));
        parts
    }

    /// Why PFC cannot serve these `protocols` on ports with the `queues` of these names, if it cannot.
    #[doc(hidden)]
    pub fn pfc_conflict(&self, protocols: &[&Protocol], queues: &[&str]) -> Option<String> {
        let has_its_queue =
            |one: &&Protocol| (one.profile().queue).is_some_and(|queue| queues.contains(&queue));
        let owners = self
            .protocols()
            .filter(has_its_queue)
            .map(Protocol::profile);
        let mut concerned = protocols.iter().map(|one| one.profile()).chain(owners);
        concerned.find_map(|profile| {
            let (name, because) = (profile.about.name, profile.pfc_conflict()?);
            Some(format!("{name} cannot run under PFC: {because}"))
        })
    }
}

impl SwitchParts {
    /// The queue, if one is needed or was asked for.
    pub fn queue(&self) -> Option<&'static QueueType> {
        self.queue
    }

    /// The allocator, and then the programs in the order in which they run.
    pub fn plugins(&self) -> impl Iterator<Item = Plugin> {
        let programs = self.programs.iter().copied().map(Plugin::from);
        self.allocator.map(Plugin::from).into_iter().chain(programs)
    }

    /// Whether PFC is among the programs.
    pub fn has_pfc(&self) -> bool {
        (self.programs.iter()).any(|program| is_pfc(program.as_ref().name))
    }

    /// The allocator and the programs, each with its `values`. PFC leaves a control class unpaused,
    /// unless those say otherwise.
    pub fn configure(
        &self,
        values: impl Fn(&About) -> Values,
    ) -> (Option<Allocation>, Vec<Configured<ProgramType>>) {
        let programs = self.programs.iter().map(|&program| {
            let mut values = values(program.as_ref());
            if is_pfc(program.as_ref().name) && values.get(&PFC_FIRST_CLASS).is_none() {
                values = values.with(&PFC_FIRST_CLASS, Some(self.has_control_class.into()));
            }
            Configured::new(program, values)
        });
        let allocation = (self.allocator).map(|one| one.configure(values(one.as_ref())));
        (allocation, programs.collect())
    }
}
