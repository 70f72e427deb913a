//! Coflows in order of arrival. The flows of each share fairly what those before it leave.

use weir_wire::Time;
use weir_wire::plugin::About;

use super::{Active, Fabric, Scheduler, SchedulerType};

pub(super) static FIFO: SchedulerType = SchedulerType::new(
    About::new("fifo", "Coflows in order of arrival").drawn_as("FIFO", 0x999933),
    |_| Box::new(Fifo),
);

struct Fifo;

impl Scheduler for Fifo {
    fn schedule(&mut self, _: Time, coflows: &mut [Active], fabric: &mut Fabric) -> Time {
        for coflow in coflows {
            fabric.fill(coflow);
        }
        Time::NEVER
    }
}
