//! Aalo's D-CLAS (Chowdhury and Stoica, SIGCOMM 2015): a coflow sinks through queues of strict
//! priority as it sends, and each queue is served in order of arrival. No size is ever read.

use weir_wire::plugin::{About, Parameter};
use weir_wire::{Bytes, Span, Time};

use super::{Active, Fabric, Scheduler, SchedulerType};

pub(super) const THRESHOLD: Parameter<Bytes> = Parameter::new(
    "aalo_threshold",
    Bytes(10_000_000),
    Bytes(1)..=Bytes(1_000_000_000_000),
    "What a coflow has sent when it leaves the first queue",
);
pub(super) const FACTOR: Parameter<f64> = Parameter::new(
    "aalo_factor",
    10.0,
    1.1..=1000.0,
    "Each queue's threshold is this many times that of the one before",
);
pub(super) const QUEUES: Parameter<u64> =
    Parameter::new("aalo_queues", 10, 1..=64, "The number of queues");

pub(super) static AALO: SchedulerType = SchedulerType::new(
    About::new(
        "aalo",
        "Queues by the bytes sent so far, with no knowledge of sizes",
    )
    .with(&[&THRESHOLD, &FACTOR, &QUEUES])
    .drawn_as("Aalo", 0x7766dd),
    |values| {
        let (threshold, factor) = (values.get(&THRESHOLD), values.get(&FACTOR));
        Box::new(Aalo::new(threshold, factor, values.get(&QUEUES) as u8))
    },
);

struct Aalo {
    /// What a coflow has sent when it leaves each queue but the last.
    thresholds: Vec<f64>,
}

impl Aalo {
    fn new(threshold: Bytes, factor: f64, queues: u8) -> Self {
        let thresholds = std::iter::successors(Some(threshold.0 as f64), |t| Some(t * factor));
        Self {
            thresholds: thresholds.take(queues.saturating_sub(1).into()).collect(),
        }
    }

    fn queue_of(&self, coflow: &Active) -> usize {
        // Half a byte of slack for rounding, so that a coflow is demoted at exactly the predicted
        // time.
        let passed = |&threshold: &f64| threshold <= coflow.sent + 0.5;
        self.thresholds.partition_point(passed)
    }
}

impl Scheduler for Aalo {
    fn schedule(&mut self, now: Time, coflows: &mut [Active], fabric: &mut Fabric) -> Time {
        let queues = coflows.iter().map(|coflow| self.queue_of(coflow));
        let mut order: Vec<(usize, usize)> = queues.zip(0..).collect();
        order.sort_unstable();
        let mut next_demotion = Time::NEVER;
        for (queue, position) in order {
            let coflow = &mut coflows[position];
            fabric.fill(coflow);
            if let Some(threshold) = self.thresholds.get(queue) {
                let nanos = ((threshold - coflow.sent) / coflow.rate().abs() * 1e9).round();
                next_demotion = next_demotion.min(now + Span::from_nanos(nanos.max(1.0) as u64));
            }
        }
        next_demotion
    }
}
