//! Showing a run's switches to `weir top` and `weir ctl`.

use weir_controller::control::{self, Access, Agent, Attendant, Described};
use weir_controller::{Endpoint, NodeId};
use weir_scenario::Plan;
use weir_wire::PortId;

/// Control of the plan's switches, whose ports are named as in the results.
pub(crate) fn attach(plan: &Plan, access: Access) -> (Agent, Attendant) {
    let topology = &plan.topology;
    let port_names = |node: NodeId| {
        let ports = (0..topology.ports(node).len() as u16).map(PortId);
        ports.map(move |port| topology.port_name(Endpoint { node, port }))
    };
    let switches = topology.switches().zip(&plan.switches);
    let described = switches.map(|(node, config)| Described {
        name: topology.name(node).to_owned(),
        ports: port_names(node).collect(),
        config: config.clone(),
    });
    let (agent, attendant) = control::attach(described.collect(), access);
    let agent = agent.keeping(plan.features.clone());
    let registry = &plan.source.registry;
    (
        agent.knowing(registry.queues(), registry.allocators()),
        attendant,
    )
}
