//! Reading one port: its series, and its record over the measured time.

use weir_scenario::Plan;
use weir_scenario::records::{Details, PortRecord, PortSample, QueueRecord};
use weir_switch::{PortCounters, QueueMeter};
use weir_topology::Endpoint;
use weir_wire::{Link, LinkCounters, Rate, Span, Time};

use crate::{DelayMeter, Stop};

/// A port's totals at one time.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Reading {
    at: Time,
    link: LinkCounters,
    /// The time spent sending, without the part of the last frame that is still to come.
    busy: Span,
    /// Whether a frame is on its way out.
    is_sending: bool,
    queue: PortCounters,
}

impl Reading {
    pub(crate) fn take(at: Time, link: &Link, queue: PortCounters) -> Self {
        let started = link
            .config()
            .rate
            .map(|rate| rate.time_for(link.counters().wire_bytes));
        Self {
            at,
            link: *link.counters(),
            busy: started.unwrap_or_default() - (link.free_at() - at),
            is_sending: link.free_at() > at,
            queue,
        }
    }

    /// The share of the time since an earlier reading that the port spent sending.
    fn utilization_since(&self, earlier: &Self) -> f64 {
        let span = (self.at - earlier.at).as_picos().max(1);
        ((self.busy - earlier.busy).as_picos() as f64 / span as f64).min(1.0)
    }

    fn drops_since(&self, earlier: &Self) -> impl Iterator<Item = (&'static str, u64)> {
        let drops = |reading: &Self| {
            let link = [
                ("link_loss", reading.link.lost),
                ("link_down", reading.link.lost_while_down),
            ];
            reading.queue.drops().chain(link)
        };
        drops(self)
            .zip(drops(earlier))
            .map(|(now, then)| (now.0, now.1 - then.1))
    }
}

/// A queue's meters, brought up to the time of a reading.
pub(crate) type Meters<'a> = (&'a mut QueueMeter, &'a mut DelayMeter);

/// What is remembered of one port between readings.
pub(crate) struct PortWatch {
    port: Endpoint,
    line_rate: Rate,
    /// The reading as the measured time began.
    opened: Reading,
    /// The records of the measured time, once it has ended.
    closed: Option<(PortRecord, Option<QueueRecord>)>,
    /// Absent for a port that has no series.
    series: Option<Series>,
}

#[derive(Default)]
struct Series {
    samples: Vec<PortSample>,
    reading: Reading,
    area: f64,
    /// The last sample, if it was the second or later of an idle stretch.
    held_back: Option<PortSample>,
    is_idle: bool,
}

impl PortWatch {
    pub(crate) fn new(plan: &Plan, port: Endpoint) -> Self {
        Self {
            port,
            line_rate: plan.topology.link(port).rate,
            opened: Reading::default(),
            closed: None,
            series: plan.measure.traces_port(port).then(Series::default),
        }
    }

    /// Takes the reading at `stop`. Returns whether the port's series is idle.
    pub(crate) fn read(&mut self, stop: Stop, now: Reading, mut queue: Option<Meters>) -> bool {
        let is_idle = self.sample(now, queue.as_mut().map(|meters| &mut *meters.0));
        if stop.opens {
            self.opened = now;
            if let Some((lengths, delays)) = &mut queue {
                lengths.restart();
                **delays = DelayMeter::default();
            }
        }
        if stop.closes {
            let record = self.record(now, queue.as_ref().map(|meters| &*meters.0));
            let mut queue = queue.map(|(lengths, delays)| delays.record(self.port, lengths));
            if let Some(queue) = &mut queue {
                queue.trimmed = now.queue.trimmed - self.opened.queue.trimmed;
            }
            self.closed = Some((record, queue));
        }
        is_idle
    }

    fn sample(&mut self, now: Reading, meter: Option<&mut QueueMeter>) -> bool {
        let Some(series) = &mut self.series else {
            return true;
        };
        let before = series.reading;
        if now.at <= before.at {
            return false;
        }
        let (area, peak) = meter.map_or((0.0, 0), |meter| (meter.area(), meter.take_peak()));
        let rate = self.line_rate.as_bps() as f64 * now.utilization_since(&before);
        let sample = PortSample {
            port: self.port,
            at: now.at,
            queue_mean: (area - series.area) / (now.at - before.at).as_secs_f64(),
            queue_max: peak,
            rate: Rate::from_bps(rate.round() as u64),
            marks: now.queue.marks - before.queue.marks,
            drops: now.drops_since(&before).map(|drop| drop.1).sum(),
        };
        (series.reading, series.area) = (now, area);
        // Of an idle stretch only the first and last samples are kept, which draw the same line.
        let is_idle = sample.rate == Rate::ZERO && sample.queue_max == 0 && sample.drops == 0;
        if std::mem::replace(&mut series.is_idle, is_idle) && is_idle {
            series.held_back = Some(sample);
        } else {
            let held_back = series.held_back.take();
            series.samples.extend(held_back.into_iter().chain([sample]));
        }
        is_idle && !now.is_sending
    }

    fn record(&self, now: Reading, meter: Option<&QueueMeter>) -> PortRecord {
        let then = &self.opened;
        PortRecord {
            port: self.port,
            tx_packets: now.link.packets - then.link.packets,
            tx_bytes: now.link.wire_bytes - then.link.wire_bytes,
            drops: now.drops_since(then).filter(|drop| drop.1 > 0).collect(),
            ecn_capable: now.queue.ecn_capable - then.queue.ecn_capable,
            marks: now.queue.marks - then.queue.marks,
            utilization: now.utilization_since(then),
            queue_mean: meter.map_or(0.0, QueueMeter::mean),
            queue_p99: meter.map_or(0, |meter| meter.quantile(0.99)),
            queue_max: meter.map_or(0, QueueMeter::max),
            allocated: None,
        }
    }

    /// Gives the port's record and series, and adds its queue to `details`. The schedule has made
    /// its last stop.
    pub(crate) fn report(&mut self, details: &mut Details) -> (PortRecord, Vec<PortSample>) {
        let (record, queue) = self.closed.clone().expect("the last stop closes");
        details.queues.extend(queue);
        let samples = self.series.as_mut().map(|s| std::mem::take(&mut s.samples));
        (record, samples.unwrap_or_default())
    }
}
