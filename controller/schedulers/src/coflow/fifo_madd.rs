//! CoflowSim's FIFO: coflows in order of arrival, each with no more than it needs to end soonest.

use weir_wire::Time;

use super::{Active, Fabric, Scheduler, varys};

pub(super) struct FifoMadd;

impl Scheduler for FifoMadd {
    fn schedule(&mut self, _: Time, coflows: &mut [Active], fabric: &mut Fabric) -> Time {
        varys::serve_in_order(0..coflows.len(), coflows, fabric);
        Time::NEVER
    }
}
