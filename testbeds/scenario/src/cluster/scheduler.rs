//! `[jobs]`: a named system, any of its choices set alone, and the queues.

use weir_jobs::cluster::{self, MAX_SLOTS, Policies, PolicyType, Preset, QueueSpec};

use crate::document::{Choice, Form, Table, Text, quote};
use crate::error::nearest;
use crate::registry::choices_of;
use crate::{Error, Invalid, Plugin, Registry, keys, limits};

/// The scheduler's name, and its policies.
pub(super) fn read(table: &mut Table, registry: &Registry) -> Result<(String, Policies), Error> {
    if table.has("kind") {
        let remedy = "write, for example, scheduler = \"fair\" under [jobs]";
        return Err(table.place("kind").error("[jobs] has no kind", remedy));
    }
    table.allow(&[keys::JOBS, &registry.keys("jobs")])?;
    let preset = preset(table, registry)?;
    let (mut name, mut policies) = (preset.as_ref().name.to_owned(), preset.policies());
    for &choice in cluster::Choice::ALL {
        let Some(policy) = policy(table, registry, choice)? else {
            continue;
        };
        if policy != policies.get(choice) {
            name += &format!(", {} = {}", choice.key(), policy.map_or("none", name_of));
        }
        policies = policy.map_or(policies.without(choice), |policy| policies.with(policy));
    }
    // Every policy's keys are read, so that changing a name alone is always enough.
    let in_use = Vec::from_iter(policies.iter().map(name_of));
    let given = registry.read(
        table,
        |plugin| matches!(plugin, Plugin::JobPolicy(_)),
        &in_use,
    )?;
    policies.values = given.of_all(policies.iter().map(|policy| *policy.as_ref()));
    Ok((name, policies))
}

fn name_of(policy: &PolicyType) -> &'static str {
    policy.as_ref().name
}

fn preset(table: &mut Table, registry: &Registry) -> Result<&'static Preset, Error> {
    let presets = Vec::from_iter(registry.job_schedulers());
    let names = Vec::from_iter(presets.iter().map(|preset| preset.as_ref().name).zip(0..));
    let form = Choice("a scheduler of jobs", &names);
    if let Some(given) = table.peek("scheduler", &Text("the name of a scheduler"))?
        && let Err(unknown) = form.find(&given)
    {
        let remedy = elsewhere(registry, &given.to_lowercase());
        let near = || {
            nearest(&given, &Vec::from_iter(form.names()))
                .map(|near| format!("did you mean `{near}`?"))
        };
        let remedy = remedy
            .or_else(near)
            .unwrap_or(format!("use {}", form.list()));
        return Err(unknown.with_remedy(remedy).at(table.place("scheduler")));
    }
    let preset = presets[table.or("scheduler", &form, form.parse("fifo")?)?];
    // As keys, its choices would outlive a later `--set jobs.scheduler=...`.
    let (name, choices) = (quote(preset.as_ref().name), choices_of(preset));
    table
        .written
        .value("scheduler", format!("{name}  # {choices}"));
    Ok(preset)
}

/// Where to set `name`, if it is something other than a scheduler of jobs.
fn elsewhere(registry: &Registry, name: &str) -> Option<String> {
    let mut named = registry.all().filter(|plugin| plugin.about().name == name);
    named.find_map(|plugin| match plugin {
        Plugin::JobPolicy(policy) => Some(format!(
            "it is one choice: set jobs.{}",
            policy.choice().key()
        )),
        Plugin::Scheduler(_) => Some("it schedules coflows: set controller.scheduler".into()),
        _ => None,
    })
}

/// What the table sets `choice` to, if anything.
fn policy(
    table: &mut Table,
    registry: &Registry,
    choice: cluster::Choice,
) -> Result<Option<Option<&'static PolicyType>>, Error> {
    let policies = registry
        .job_policies()
        .filter(|policy| policy.choice() == choice);
    let mut names = Vec::from_iter(choice.is_optional().then_some(("none", None)));
    names.extend(policies.map(|policy| (name_of(policy), Some(policy))));
    table.optional(choice.key(), &Choice("a policy for this choice", &names))
}

pub(super) fn queues(table: &mut Table) -> Result<Vec<QueueSpec>, Error> {
    let mut queues: Vec<QueueSpec> = Vec::new();
    for mut own in table.list("queue", "[[jobs.queue]]", limits::QUEUES)? {
        own.allow(&[&["name", "weight", "guarantee", "budget"]])?;
        let mut queue = QueueSpec::new(own.required("name", &Text("the name of a queue or user"))?);
        if queues.iter().any(|earlier| earlier.name == queue.name) {
            let cause = format!("two queues are called `{}`", queue.name);
            return Err(Invalid::new(cause, "remove or rename one").at(own.place("name")));
        }
        queue.weight = own.or("weight", &(1e-6..=1e6), queue.weight)?;
        queue.guarantee = own.or("guarantee", &(0..=MAX_SLOTS), queue.guarantee)?;
        queue.budget = own.optional("budget", &(0.0..=1e15))?;
        table.written.entry("queue", own.written);
        queues.push(queue);
    }
    Ok(queues)
}
