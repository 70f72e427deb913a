//! Orchestra's weighted shuffle scheduling (Chowdhury et al., SIGCOMM 2011): within a coflow, a
//! flow's weight is its size.

use weir_wire::Time;
use weir_wire::plugin::About;

use super::{Active, Fabric, Scheduler, SchedulerType};

pub(super) static WSS: SchedulerType = SchedulerType::new(
    About::new("wss", "Rates in proportion to sizes").drawn_as("WSS", 0xcc6677),
    |_| Box::new(Wss),
);

struct Wss;

impl Scheduler for Wss {
    fn schedule(&mut self, _: Time, coflows: &mut [Active], fabric: &mut Fabric) -> Time {
        // Weights are scaled so that every coflow has the same weight on its own busiest link.
        let scale = |coflow: &Active| fabric.time_alone(&coflow.flows, |flow| flow.size).recip();
        let scales: Vec<f64> = coflows.iter().map(scale).collect();
        fabric.fill_by_weight(coflows, |coflow, flow| flow.size * scales[coflow]);
        Time::NEVER
    }
}
