//! The cluster as it stands, which is all that a policy sees.
//!
//! Machines go by their positions, in which each rack's are together. Jobs go by their positions in
//! the order of arrival.

mod changes;
mod files;
mod job;
mod jobs;
mod machine;
mod room;
mod stage;
mod tasks;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use rustc_hash::FxHashMap;
use weir_wire::{Rate, Span, Time};

pub(crate) use self::changes::Changes;
pub use self::files::{Block, BlockId, Files};
pub(crate) use self::job::WantedCopy;
pub use self::job::{Grant, Group, Job, Usage};
pub use self::machine::Machine;
pub use self::room::Room;
pub use self::stage::{Attempt, AttemptId, Stage, Task, TaskId};
pub(crate) use self::stage::{Index, Status};
use super::model::Model;
use super::resources::Resources;
use super::spec::ClusterSpec;
use crate::log::{AttemptRecord, Locality};

/// A task that policies have killed this often is spared, so that no two can kill it for ever.
pub(crate) const MAX_KILLS: u8 = 3;

/// The machines, jobs and files of a run.
#[derive(Debug)]
#[non_exhaustive]
pub struct State {
    /// The time.
    pub now: Time,
    /// The machines.
    pub machines: Vec<Machine>,
    /// The machines of each rack.
    pub racks: Vec<Range<usize>>,
    /// What a rack can send to the others; `None` if its hosts' links are the limit.
    pub rack_uplink: Option<Rate>,
    /// The resources of all machines together.
    pub capacity: Resources,
    /// The least and the greatest speed.
    pub speeds: [f64; 2],
    /// The least that any task needs of each resource.
    pub least_demand: Resources,
    /// The machines that are up and have at least that free.
    pub room: Room,
    /// The time between two chances that the dispatcher gives a machine.
    pub heartbeat: Span,
    /// All jobs, including those to come.
    pub jobs: Vec<Job>,
    /// The jobs that are admitted and have not ended.
    pub active: BTreeSet<usize>,
    /// What all jobs hold and want.
    pub usage: Usage,
    /// The groups into which the order sorts jobs.
    pub groups: Vec<Group>,
    /// The sum of their weights.
    pub total_weight: f64,
    /// What each user holds and wants.
    pub users: Vec<Usage>,
    /// What each user holds and wants within each group.
    members: FxHashMap<(usize, usize), Usage>,
    /// The running attempts.
    pub attempts: BTreeMap<AttemptId, Attempt>,
    /// How many of them started as copies.
    pub copies: u64,
    /// The files.
    pub files: Files,
    /// How often a stage has become ready.
    pub(crate) releases: u64,
    /// Grows with every change that could let a task start.
    pub version: u64,
    /// The machine after that of the last claim. Searches begin here, to spread tasks.
    pub(crate) cursor: usize,
    pub(crate) model: Model,
    pub(crate) records: Vec<AttemptRecord>,
    pub(crate) changed_jobs: Changes,
    pub(crate) changed_machines: Changes,
    by_host: Vec<usize>,
}

impl State {
    /// An idle cluster without jobs.
    pub(crate) fn new(spec: &ClusterSpec, heartbeat: Span, seed: u64) -> Self {
        let (machines, racks) = machine::by_rack(&spec.machines);
        let hosts = machines.iter().map(|machine| machine.host.index() + 1);
        let mut by_host = vec![0; hosts.max().unwrap_or(0)];
        let (mut capacity, mut speeds) = (Resources::ZERO, [f64::INFINITY, 0.0]);
        for (position, machine) in machines.iter().enumerate() {
            by_host[machine.host.index()] = position;
            capacity += machine.capacity;
            speeds = [machine.speed.min(speeds[0]), machine.speed.max(speeds[1])];
        }
        Self {
            now: Time::ZERO,
            racks,
            rack_uplink: spec.rack_uplink,
            capacity,
            speeds,
            least_demand: Resources::ZERO,
            room: Room::default(),
            heartbeat,
            jobs: Vec::new(),
            active: BTreeSet::new(),
            usage: Usage::default(),
            groups: spec.queues.iter().cloned().map(Group::new).collect(),
            total_weight: 0.0,
            users: Vec::new(),
            members: FxHashMap::default(),
            attempts: BTreeMap::new(),
            copies: 0,
            files: Files::on(machines.len()),
            releases: 0,
            version: 0,
            cursor: 0,
            model: Model::new(&spec.values, seed),
            records: Vec::new(),
            changed_jobs: Changes::among(0),
            changed_machines: Changes::among(machines.len()),
            by_host,
            machines,
        }
    }

    /// The run's seed.
    pub fn seed(&self) -> u64 {
        self.model.seed
    }

    /// What a user holds and wants within a group.
    pub fn usage_in(&self, group: usize, user: usize) -> Usage {
        self.members
            .get(&(group, user))
            .copied()
            .unwrap_or_default()
    }

    /// The stage of a task.
    pub fn stage(&self, task: TaskId) -> &Stage {
        &self.jobs[task.job].stages[task.stage]
    }

    /// A task of a job that has arrived and not ended.
    pub fn task(&self, task: TaskId) -> &Task {
        &self.stage(task).tasks[task.index]
    }

    /// The machines of the rack that `machine` is in.
    pub fn rack_of(&self, machine: usize) -> &Range<usize> {
        &self.racks[self.machines[machine].rack]
    }

    /// How near `machine` is to the nearest of `holders`.
    pub fn locality(&self, machine: usize, holders: &[usize]) -> Locality {
        let rack = self.rack_of(machine);
        let distances = holders.iter().map(|holder| match *holder == machine {
            true => Locality::Machine,
            false if rack.contains(holder) => Locality::Rack,
            false => Locality::Remote,
        });
        distances.min().unwrap_or(Locality::Remote)
    }

    /// Whether a task of `stage` may run on `machine`, if nothing else does.
    pub fn could_run(&self, stage: &Stage, machine: usize) -> bool {
        let machine = &self.machines[machine];
        stage.demand.fits(machine.capacity) && self.jobs[stage.job].may_use(machine.rack)
    }

    /// Whether `machine` is up, and has `demand` free.
    pub fn has_room(&self, machine: usize, demand: Resources) -> bool {
        let machine = &self.machines[machine];
        machine.is_up && demand.fits(machine.free)
    }

    /// The attempts that a policy may kill, the youngest first.
    pub fn youngest(&self) -> impl Iterator<Item = (AttemptId, &Attempt)> {
        let attempts = self.attempts.iter().rev();
        let mortal = attempts.filter(|(_, attempt)| self.task(attempt.task).kills < MAX_KILLS);
        mortal.map(|(&id, attempt)| (id, attempt))
    }

    /// Makes a `change` to a machine, and keeps the room in step.
    pub(crate) fn update_machine(&mut self, index: usize, change: impl FnOnce(&mut Machine)) {
        change(&mut self.machines[index]);
        let free = match self.has_room(index, self.least_demand) {
            true => self.machines[index].free,
            false => Resources::ZERO,
        };
        self.room.set(index, free);
        self.changed_machines.add(index);
        self.version += 1;
    }
}
