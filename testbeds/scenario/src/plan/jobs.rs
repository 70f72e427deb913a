//! The jobs of a plan, and the application that runs them.

use std::ops::Range;
use std::sync::Arc;

use weir_jobs::cluster::{Cluster, JobSpec, MachineSpec};
use weir_jobs::collective::Collective;
use weir_jobs::{Application, Combined, JobId};
use weir_topology::NodeId;
use weir_wire::{Span, Time};

use crate::Plan;

/// The jobs of one traffic entry.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PlannedJobs {
    /// Their ids, which count through all entries.
    pub ids: Range<u32>,
    /// The entry's kind, such as `all-reduce`.
    pub kind: &'static str,
    /// The position in [`Plan::transports`] of what carries their transfers.
    pub transport: u8,
    /// The hosts that they may use. A collective has one for each rank.
    pub hosts: Vec<NodeId>,
    /// When the first arrives.
    pub start: Time,
    /// A low estimate of how long they use the network.
    pub(crate) least_time: Span,
    /// Those that they run on machines.
    pub(crate) tasks: u64,
    pub(crate) work: Work,
}

#[derive(Clone, Debug)]
pub(crate) enum Work {
    Collective(Arc<Collective>),
    /// The jobs of all such entries share one cluster.
    Cluster(Arc<[JobSpec]>),
}

impl Plan {
    /// Whether it has collectives or jobs of a cluster. Their transfers are not among its flows.
    pub fn has_jobs(&self) -> bool {
        !self.jobs.is_empty()
    }

    /// How many jobs it has.
    pub fn job_count(&self) -> usize {
        self.jobs.last().map_or(0, |last| last.ids.end as usize)
    }

    /// The entry that has `job`.
    pub fn jobs_of(&self, job: JobId) -> &PlannedJobs {
        &self.jobs[self.jobs.partition_point(|entry| entry.ids.end <= job.0)]
    }

    /// The position in [`Plan::transports`] of what carries the transfers of `job`.
    #[doc(hidden)]
    pub fn transport_of_job(&self, job: JobId) -> u8 {
        self.jobs_of(job).transport
    }

    /// Whether it has jobs whose tasks run on machines.
    pub(crate) fn has_cluster(&self) -> bool {
        self.jobs
            .iter()
            .any(|entry| matches!(entry.work, Work::Cluster(_)))
    }

    /// The machines that such jobs would have.
    pub fn machines(&self) -> &[MachineSpec] {
        &self.cluster.spec.machines
    }

    /// What schedules them, if it has any, such as `fair` or `fair, place = delay`.
    pub fn job_scheduler(&self) -> Option<String> {
        self.has_cluster().then(|| self.cluster.name.clone())
    }

    /// The description of `job`, unless it is a collective.
    pub fn job_spec(&self, job: JobId) -> Option<&JobSpec> {
        let entry = self.jobs_of(job);
        match &entry.work {
            Work::Cluster(jobs) => jobs.get((job.0 - entry.ids.start) as usize),
            Work::Collective(_) => None,
        }
    }

    /// All its jobs, ready to run from the start, if it has any.
    pub fn application(&self) -> Option<Box<dyn Application>> {
        let (mut combined, mut specs, mut ids) = (Combined::default(), Vec::new(), Vec::new());
        for entry in &self.jobs {
            let own = entry.ids.clone().map(JobId);
            match &entry.work {
                Work::Collective(one) => {
                    combined.add(one.application(&self.topology), own.collect())
                }
                Work::Cluster(jobs) => {
                    specs.extend_from_slice(jobs);
                    ids.extend(own);
                }
            }
        }
        if !specs.is_empty() {
            let cluster =
                Cluster::new(&self.cluster.spec, specs, &self.cluster.policies, self.seed);
            combined.add(
                Box::new(cluster.expect("its jobs were checked as they were planned")),
                ids,
            );
        }
        self.has_jobs().then(|| Box::new(combined) as _)
    }
}
