//! Coflows in order of arrival. The flows of each share fairly what those before it leave.

use weir_wire::Time;

use super::{Active, Fabric, Scheduler};

pub(super) struct Fifo;

impl Scheduler for Fifo {
    fn schedule(&mut self, _: Time, coflows: &mut [Active], fabric: &mut Fabric) -> Time {
        for coflow in coflows {
            fabric.fill(coflow);
        }
        Time::NEVER
    }
}
