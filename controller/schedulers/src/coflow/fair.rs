//! Max-min fairness among flows: what an ideal TCP would give, and the baseline of the papers.

use weir_wire::Time;

use super::{Active, Fabric, Scheduler};

pub(super) struct Fair;

impl Scheduler for Fair {
    fn schedule(&mut self, _: Time, coflows: &mut [Active], fabric: &mut Fabric) -> Time {
        fabric.fill_by_weight(coflows, |_, _| 1.0);
        Time::NEVER
    }
}
