//! Task ids, which count the coflows of a plan in order of arrival.

use std::sync::Arc;

use weir_scenario::Plan;
use weir_wire::Time;

use crate::incast::flows_of_round;

/// The task of each flow; empty unless a protocol of the plan uses tasks. The round of an incast is a task, and
/// so is a flow that belongs to nothing else.
pub(crate) fn of(plan: &Plan) -> Arc<[u32]> {
    let mut profiles = plan
        .transports
        .iter()
        .map(|t| t.transport.protocol.profile());
    if !profiles.any(|profile| profile.uses_tasks) {
        return Arc::default();
    }
    // For each flow, when its task arrives and the first flow of that task.
    let starts = plan
        .flows
        .iter()
        .map(|flow| flow.start.unwrap_or(Time::ZERO));
    let mut arrivals: Vec<(Time, usize)> = starts.zip(0..).collect();
    for coflow in &plan.coflows {
        for &flow in &coflow.flows {
            arrivals[flow as usize] = (coflow.start, coflow.flows[0] as usize);
        }
    }
    for incast in &plan.incasts {
        for round in 0..incast.flows.len() / incast.senders.len() {
            let flows = flows_of_round(incast, round);
            arrivals[flows.clone()].fill((incast.start, flows.start));
        }
    }
    let mut tasks = arrivals.clone();
    tasks.sort_unstable();
    tasks.dedup();
    let id = |arrival| tasks.partition_point(|task| task < arrival) as u32;
    arrivals.iter().map(id).collect()
}
