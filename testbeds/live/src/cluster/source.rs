//! The files from which each machine draws the plan for itself.

use std::fs;

use weir_scenario::{Plan, Plugin, Registry};

use super::channel::{Failure, Lost};

/// The plan of a resolved `scenario`, whose `inputs` are names of files with their contents.
pub(super) fn draw<'a>(
    registry: &Registry,
    scenario: &str,
    inputs: impl ExactSizeIterator<Item = (&'a str, &'a str)>,
) -> Result<Plan, Failure> {
    let draw = |folder| {
        registry
            .parse(scenario, "scenario.toml", folder, &[])?
            .plan()
    };
    if inputs.len() == 0 {
        return Ok(draw("".as_ref())?);
    }
    let folder = tempfile::tempdir()?;
    for (name, contents) in inputs {
        if name.contains('/') {
            return Err(Lost::Garbled.into());
        }
        fs::write(folder.path().join(name), contents)?;
    }
    Ok(draw(folder.path())?)
}

/// The plug-ins that `plan` uses, each as in "transport `xcp`".
pub(super) fn plugins(plan: &Plan) -> Vec<String> {
    plan.plugins().map(describe).collect()
}

fn describe(plugin: Plugin) -> String {
    format!("{} `{}`", plugin.kind(), plugin.about().name)
}

/// Refuses to take part in a run that `needs` what `registry` lacks.
pub(super) fn require_plugins(registry: &Registry, needs: &[String]) -> Result<(), Failure> {
    let known = Vec::from_iter(registry.all().map(describe));
    match needs.iter().find(|&needed| !known.contains(needed)) {
        Some(missing) => Err(format!(
            "its program lacks the {missing}; install the program that has it on that machine, and \
             name it with `program` in the inventory"
        )
        .into()),
        None => Ok(()),
    }
}

/// Refuses a plan that a program has changed since it was drawn, as the machines would not see that.
pub(super) fn require_unedited(plan: &Plan) -> Result<(), String> {
    let inputs = plan.source.inputs.iter();
    let inputs = inputs.map(|input| (input.name(), input.contents()));
    let drawn = draw(&plan.source.registry, &plan.source.toml, inputs).map_err(|cause| {
        format!("the machines could not draw this plan from its source: {cause}")
    })?;
    let mut protocols = plan
        .transports
        .iter()
        .map(|planned| planned.transport.protocol);
    let is_registered = |own| {
        plan.source
            .registry
            .protocols()
            .any(|known| std::ptr::eq(known, own))
    };
    if let Some(own) = protocols.find(|&own| !is_registered(own)) {
        return Err(format!(
            "{} is this program's own protocol, and the machines of a cluster know only what is in \
             a registry; add it to one, and name it in the scenario",
            own.name
        ));
    }
    first_difference(plan, drawn).map_or(Ok(()), |field| {
        Err(format!(
            "this plan's `{field}` is not what its scenario gives, and the machines of a cluster \
             draw their plans from the scenario; make the change there, or by an override"
        ))
    })
}

/// The first field in which two plans differ, other than their warnings.
fn first_difference(plan: &Plan, mut drawn: Plan) -> Option<String> {
    let [ours, theirs] = [&plan.topology, &drawn.topology].map(|topology| {
        let nodes = topology.nodes();
        nodes.map(|node| {
            (
                topology.name(node),
                topology.is_host(node),
                topology.ports(node),
            )
        })
    });
    if !ours.eq(theirs) {
        return Some("topology".to_owned());
    }
    if plan.flows != drawn.flows {
        return Some("flows".to_owned());
    }
    // The rest is compared as it prints, so that no field can be forgotten. A topology also prints
    // its caches, and the flows are too many.
    let mut plan = plan.clone();
    (drawn.topology, drawn.warnings) = (plan.topology.clone(), plan.warnings.clone());
    (plan.flows, drawn.flows) = (Vec::new(), Vec::new());
    let [ours, theirs] = [plan, drawn].map(|plan| format!("{plan:#?}"));
    let mut field = "";
    for (line, other) in ours.lines().zip(theirs.lines()) {
        let name = line
            .strip_prefix("    ")
            .and_then(|rest| rest.split_once(':'));
        field = (name
            .map(|(name, _)| name)
            .filter(|name| !name.starts_with(' ')))
        .unwrap_or(field);
        if line != other {
            return Some(field.to_owned());
        }
    }
    None
}
