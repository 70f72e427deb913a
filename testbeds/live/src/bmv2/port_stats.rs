//! A port's statistics. BMv2 reports a frame as it leaves, so what happened is learnt out of order,
//! and the figures are worked out at the end.

use std::collections::BTreeMap;

use weir_controller::Endpoint;
use weir_rig::{DelayMeter, Schedule};
use weir_scenario::Plan;
use weir_scenario::records::{Measurements, PortRecord, PortSample};
use weir_switch::QueueMeter;
use weir_wire::{Bytes, Rate, Span, Time};

#[derive(Clone, Copy)]
pub(super) enum PortEvent {
    Admitted {
        ecn_capable: bool,
        marked: bool,
    },
    /// A frame of this size on the wire has left the queue for the link, after so long.
    Started(Bytes, Span),
    Trimmed,
    Lost(&'static str),
}

#[derive(Default)]
pub(super) struct PortStats(Vec<(Time, PortEvent)>);

/// A port's totals at one time.
#[derive(Clone, Default)]
struct Totals {
    at: Time,
    admitted: u64,
    ecn_capable: u64,
    marks: u64,
    trimmed: u64,
    sent: u64,
    sent_bytes: Bytes,
    /// When the last frame started will have been sent.
    free_at: Time,
    drops: BTreeMap<&'static str, u64>,
}

impl Totals {
    fn add(&mut self, at: Time, event: PortEvent, rate: Rate) {
        match event {
            PortEvent::Admitted {
                ecn_capable,
                marked,
            } => {
                self.admitted += 1;
                self.ecn_capable += u64::from(ecn_capable);
                self.marks += u64::from(marked);
            }
            PortEvent::Started(size, _) => {
                self.sent += 1;
                self.sent_bytes += size;
                self.free_at = at + rate.time_for(size);
            }
            PortEvent::Trimmed => self.trimmed += 1,
            PortEvent::Lost(cause) => *self.drops.entry(cause).or_default() += 1,
        }
    }

    fn utilization_since(&self, earlier: &Self, rate: Rate) -> f64 {
        let busy = |then: &Self| rate.time_for(then.sent_bytes) - (then.free_at - then.at);
        let span = (self.at - earlier.at).max(Span::from_picos(1));
        ((busy(self) - busy(earlier)).as_secs_f64() / span.as_secs_f64()).min(1.0)
    }

    fn drops_since(&self, earlier: &Self) -> impl Iterator<Item = (&'static str, u64)> {
        let drops = self.drops.iter();
        let drops =
            drops.map(|(&cause, now)| (cause, now - earlier.drops.get(cause).unwrap_or(&0)));
        drops.filter(|drop| drop.1 > 0)
    }

    fn record_since(
        &self,
        earlier: &Self,
        port: Endpoint,
        rate: Rate,
        meter: &QueueMeter,
    ) -> PortRecord {
        PortRecord {
            port,
            tx_packets: self.sent - earlier.sent,
            tx_bytes: self.sent_bytes - earlier.sent_bytes,
            drops: self.drops_since(earlier).collect(),
            ecn_capable: self.ecn_capable - earlier.ecn_capable,
            marks: self.marks - earlier.marks,
            utilization: self.utilization_since(earlier, rate),
            queue_mean: meter.mean(),
            queue_p99: meter.quantile(0.99),
            queue_max: meter.max(),
            allocated: None,
        }
    }
}

impl PortStats {
    pub(super) fn note(&mut self, at: Time, event: PortEvent) {
        self.0.push((at, event));
    }

    /// Adds the port's records and series up to `records.end`.
    pub(super) fn report(
        mut self,
        plan: &Plan,
        port: Endpoint,
        mut schedule: Schedule,
        records: &mut Measurements,
    ) {
        let rate = plan.topology.link(port).rate;
        self.0.sort_by_key(|event| event.0);
        let mut events = self.0.into_iter().peekable();
        let (mut meter, mut delays, mut area) = (QueueMeter::default(), DelayMeter::default(), 0.0);
        let [mut now, mut sampled, mut opened] = [(); 3].map(|()| Totals::default());
        let mut series = Vec::new();
        schedule.end_at(records.end);
        while schedule.due() != Time::NEVER {
            schedule.make_stop(|stop| {
                while let Some((at, event)) = events.next_if(|next| next.0 <= stop.at) {
                    now.add(at, event, rate);
                    meter.set(at, (now.admitted - now.sent) as u32);
                    if let PortEvent::Started(_, delay) = event {
                        delays.note(delay);
                    }
                }
                now.at = stop.at;
                meter.set(stop.at, (now.admitted - now.sent) as u32);
                if stop.at > sampled.at {
                    let bps = rate.as_bps() as f64 * now.utilization_since(&sampled, rate);
                    series.push(PortSample {
                        port,
                        at: stop.at,
                        queue_mean: (meter.area() - area) / (stop.at - sampled.at).as_secs_f64(),
                        queue_max: meter.take_peak(),
                        rate: Rate::from_bps(bps.round() as u64),
                        marks: now.marks - sampled.marks,
                        drops: now.drops_since(&sampled).map(|drop| drop.1).sum(),
                    });
                    (sampled, area) = (now.clone(), meter.area());
                }
                if stop.opens {
                    (opened, delays) = (now.clone(), DelayMeter::default());
                    meter.restart();
                }
                if stop.closes {
                    let record = now.record_since(&opened, port, rate, &meter);
                    records.ports.push(record);
                    let queues = &mut records.details.queues;
                    let place = queues.partition_point(|queue| queue.port < port);
                    let mut queue = delays.record(port, &meter);
                    queue.trimmed = now.trimmed - opened.trimmed;
                    queues.insert(place, queue);
                }
                let is_quiet = series.last().is_some_and(is_idle) && now.free_at <= stop.at;
                let next = events.peek().map_or(records.end, |next| next.0);
                is_quiet.then(|| next - Span::from_picos(1))
            });
        }
        if plan.measure.traces_port(port) {
            records.port_series.extend(without_idle_stretches(&series));
        }
    }
}

fn is_idle(sample: &PortSample) -> bool {
    sample.rate == Rate::ZERO && sample.queue_max == 0 && sample.drops == 0
}

/// Of an idle stretch only the first and last samples are kept, which draw the same line.
fn without_idle_stretches(series: &[PortSample]) -> impl Iterator<Item = PortSample> {
    let is_idle = |at: usize| series.get(at).is_some_and(is_idle);
    let is_within = move |at: usize| at > 0 && (at - 1..=at + 1).all(is_idle);
    let kept = (0..series.len()).filter(move |&at| !is_within(at));
    kept.map(|at| series[at])
}

#[cfg(test)]
mod tests {
    use weir_scenario::Scenario;

    use super::*;

    #[test]
    fn events_count_by_their_time_whenever_they_were_noted() {
        let text = r#"
            duration = "100us"
            warmup = "20us"
            topology = { kind = "star", hosts = 2, rate = "1Gbps", delay = "1us" }
            traffic = [{ kind = "long", from = "h1", to = "h0" }]
        "#;
        let scenario = Scenario::parse(text, "test", ".".as_ref(), &[]).unwrap();
        let plan = scenario.plan().unwrap();
        let at = |micros| Time::at(Span::from_micros(micros));
        let mut port_stats = PortStats::default();
        port_stats.note(at(60), PortEvent::Lost("queue_full"));
        port_stats.note(at(5), PortEvent::Lost("queue_full"));
        // Frames of 10 us: one in the warm-up, three together, and one that the end cuts in half.
        for (arrival, start) in [(0, 0), (40, 40), (40, 50), (40, 60), (95, 95)] {
            let (ecn_capable, marked) = (true, start == 60);
            let admitted = PortEvent::Admitted {
                ecn_capable,
                marked,
            };
            port_stats.note(at(arrival), admitted);
            port_stats.note(
                at(start),
                PortEvent::Started(Bytes(1250), at(start) - at(arrival)),
            );
        }
        let mut records = Measurements::default();
        records.end = at(100);
        let port = plan.topology.port("s0:h0").unwrap();
        port_stats.report(&plan, port, Schedule::of(&plan), &mut records);
        let mean_delay = records.details.queues[0].mean_delay;
        assert_eq!(mean_delay, Span::from_micros(30) / 4);
        let port = &records.ports[0];
        assert_eq!((port.tx_packets, port.marks, port.queue_max), (4, 1, 2));
        assert_eq!(port.drops, [("queue_full", 1)]);
        assert!((port.utilization - 35.0 / 80.0).abs() < 1e-9);
        assert!((port.queue_mean - 30.0 / 80.0).abs() < 1e-9);
        let series = records.port_series.iter();
        assert_eq!(series.map(|sample| sample.drops).sum::<u64>(), 2);
    }
}
