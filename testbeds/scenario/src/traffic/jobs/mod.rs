//! `jobs`: DAGs of tasks for the machines, from a file or drawn at random.

mod csv;
mod generated;
mod listed;
mod swim;
mod trace;

use std::fmt::Debug;
use std::sync::Arc;

use weir_jobs::cluster::{JobSpec, MAX_TASKS, check};
use weir_wire::{Span, Time};

use super::{Context, Pattern, Sink, Stream};
use crate::document::{Table, Text};
use crate::error::Place;
use crate::names::Names;
use crate::plan::Work;
use crate::{Error, Invalid, PlannedJobs, limits};

/// Those of every entry, then those of files, of SWIM's files alone, and of generated jobs.
const KEY_GROUPS: [&[&str]; 4] = [
    &["start", "name", "user", "queue", "file"],
    trace::KEYS,
    swim::KEYS,
    generated::KEYS,
];

pub(super) const KEYS: &[&str] = &{
    const COUNT: usize = {
        let [all, files, swim, generated] = KEY_GROUPS;
        all.len() + files.len() + swim.len() + generated.len()
    };
    let mut keys = [""; COUNT];
    let (mut rest, mut group) = (keys.as_mut_slice(), 0);
    while group < KEY_GROUPS.len() {
        let (these, later) = rest.split_at_mut(KEY_GROUPS[group].len());
        these.copy_from_slice(KEY_GROUPS[group]);
        (rest, group) = (later, group + 1);
    }
    keys
};

/// Where an entry's jobs come from.
trait Origin: Debug + Send + Sync {
    fn jobs(&self, sink: &mut Sink<'_>) -> Result<Vec<JobSpec>, Error>;

    /// Where a stage of a job is written, if not in the entry itself.
    fn place(&self, _job: usize, _stage: usize) -> Option<Place> {
        None
    }
}

#[derive(Debug)]
struct Entry {
    origin: Box<dyn Origin>,
    /// A job without a user gets one of these at random.
    users: Vec<String>,
    queue: String,
}

pub(super) fn read(
    table: &mut Table,
    context: &mut Context<'_>,
) -> Result<Arc<dyn Pattern>, Error> {
    let origin: Box<dyn Origin> = match table.has("file") {
        true => {
            refuse_keys(
                table,
                generated::KEYS,
                "generated jobs, and these come from a file",
            )?;
            Box::new(trace::read(table, context)?)
        }
        false if !table.has("tasks") && !table.has("task_time") => {
            let remedy = "name a `file`, or give `tasks` and `task_time`";
            return Err(table
                .heading()
                .error("this entry does not say which jobs to run", remedy));
        }
        false => {
            refuse_keys(
                table,
                &[trace::KEYS, swim::KEYS].concat(),
                "jobs from a `file`",
            )?;
            Box::new(generated::read(table, context)?)
        }
    };
    Ok(Arc::new(Entry {
        origin,
        users: table.optional("user", &Names)?.unwrap_or_default(),
        queue: table
            .optional("queue", &Text("the name of a queue"))?
            .unwrap_or_default(),
    }))
}

fn refuse_keys(table: &Table, keys: &[&str], purpose: &str) -> Result<(), Error> {
    match keys.iter().find(|key| table.has(key)) {
        Some(key) => Err(table
            .place(key)
            .error(format!("`{key}` is for {purpose}"), "remove it")),
        None => Ok(()),
    }
}

fn too_many_jobs() -> Invalid {
    let cause = format!("this makes more than {} jobs", limits::JOBS);
    Invalid::new(cause, "split them into shorter runs")
}

impl Entry {
    /// Gives each job what it lacks and the entry has.
    fn complete(&self, jobs: &mut [JobSpec], sink: &mut Sink<'_>) {
        let mut random = sink.random(Stream::Hosts);
        let stem = sink.entry.stage.name.as_deref().unwrap_or("job");
        for (position, job) in jobs.iter_mut().enumerate() {
            let user = self
                .users
                .get(random.below(self.users.len() as u64) as usize);
            for (own, default) in [
                (&mut job.name, &format!("{stem}{position}")),
                (&mut job.user, user.unwrap_or(&String::new())),
                (&mut job.queue, &self.queue),
            ] {
                if own.is_empty() {
                    own.clone_from(default);
                }
            }
            let drawn = sink.draw_deadline().map(|deadline| job.arrival + deadline);
            job.deadline = job.deadline.or(drawn);
        }
    }
}

impl Pattern for Entry {
    fn expected_flows(&self) -> u64 {
        0
    }

    fn draw(&self, sink: &mut Sink<'_>) -> Result<(), Error> {
        let mut jobs = self.origin.jobs(sink)?;
        self.complete(&mut jobs, sink);
        let (entry, plan) = (sink.entry, &mut *sink.plan);
        check(&plan.cluster.spec, &jobs).map_err(|bad| {
            let place = bad
                .job
                .and_then(|job| self.origin.place(job, bad.stage.unwrap_or(0)));
            place
                .as_ref()
                .unwrap_or(&entry.place)
                .error(bad.cause, bad.remedy)
        })?;
        let Some(start) = jobs.iter().map(|job| job.arrival).min() else {
            return Ok(());
        };
        let end = plan.duration.map_or(Time::NEVER, Time::at);
        if let late @ 1.. = jobs.iter().filter(|job| job.arrival >= end).count() {
            plan.warnings.push(format!(
                "the run ends at {end}, before {late} of its jobs arrive"
            ));
        }
        let first = plan.job_count();
        if first + jobs.len() > limits::JOBS {
            return Err(too_many_jobs().into());
        }
        let tasks = jobs.iter().map(JobSpec::tasks).sum();
        if plan.jobs.iter().map(|earlier| earlier.tasks).sum::<u64>() + tasks > MAX_TASKS {
            let cause = format!("this brings the scenario past {MAX_TASKS} tasks");
            return Err(Invalid::new(cause, "run fewer jobs, or cut them into fewer tasks").into());
        }
        plan.jobs.push(PlannedJobs {
            ids: first as u32..(first + jobs.len()) as u32,
            kind: entry.kind,
            transport: entry.transport,
            hosts: plan.machines().iter().map(|machine| machine.host).collect(),
            start,
            least_time: Span::ZERO,
            tasks,
            work: Work::Cluster(jobs.into()),
        });
        Ok(())
    }
}
