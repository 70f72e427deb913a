//! CoflowSim's FIFO: coflows in order of arrival, each with no more than it needs to end soonest.

use weir_wire::Time;
use weir_wire::plugin::About;

use super::{Active, Fabric, Scheduler, SchedulerType, varys};

pub(super) static FIFO_MADD: SchedulerType = SchedulerType::new(
    About::new(
        "fifo-madd",
        "In order of arrival, each at the least rates that end it soonest",
    )
    .drawn_as("FIFO-MADD", 0x44aa99),
    |_| Box::new(FifoMadd),
);

struct FifoMadd;

impl Scheduler for FifoMadd {
    fn schedule(&mut self, _: Time, coflows: &mut [Active], fabric: &mut Fabric) -> Time {
        varys::serve_in_order(0..coflows.len(), coflows, fabric);
        Time::NEVER
    }
}
