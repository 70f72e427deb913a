//! Max-min fairness among flows: what an ideal TCP would give, and the baseline of the papers.

use weir_wire::Time;
use weir_wire::plugin::About;

use super::{Active, Fabric, Scheduler, SchedulerType};

pub(super) static FAIR: SchedulerType = SchedulerType::new(
    About::new("fair", "Max-min fairness among flows").drawn_as("fair", 0x6699cc),
    |_| Box::new(Fair),
);

struct Fair;

impl Scheduler for Fair {
    fn schedule(&mut self, _: Time, coflows: &mut [Active], fabric: &mut Fabric) -> Time {
        fabric.fill_by_weight(coflows, |_, _| 1.0);
        Time::NEVER
    }
}
