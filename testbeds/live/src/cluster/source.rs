//! The files from which each machine draws the plan for itself.

use std::fs;

use weir_scenario::{Plan, Scenario};

use super::channel::{Failure, Lost};

/// The plan of a resolved `scenario`, whose `inputs` are names of files with their contents.
pub(super) fn draw<'a>(
    scenario: &str,
    inputs: impl ExactSizeIterator<Item = (&'a str, &'a str)>,
) -> Result<Plan, Failure> {
    let draw = |folder| Scenario::parse(scenario, "scenario.toml", folder, &[])?.plan();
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

/// Refuses a plan that a program has changed since it was drawn, as the machines would not see that.
pub(super) fn require_unedited(plan: &Plan) -> Result<(), String> {
    let inputs = plan.source.inputs.iter();
    let inputs = inputs.map(|input| (input.name(), input.contents()));
    let drawn = draw(&plan.source.toml, inputs).map_err(|cause| {
        format!("the machines could not draw this plan from its source: {cause}")
    })?;
    let mut protocols = plan
        .transports
        .iter()
        .map(|planned| planned.transport.protocol);
    let built_in = weir_hoststack::PROTOCOLS;
    if let Some(own) = protocols.find(|&own| !built_in.iter().any(|known| std::ptr::eq(known, own)))
    {
        return Err(format!(
            "{} is this program's own protocol, and the machines of a cluster have only Weir's; \
             run it in the simulator, or live on this machine",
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
