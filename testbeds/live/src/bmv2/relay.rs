//! The model of a BMv2 switch's outgoing links.
//!
//! A relay with n ports has n more, which lead to the same ports of the process. It passes each
//! arrival to BMv2, and puts each frame that comes back on its link as of the time at which it
//! arrived. So BMv2's processing time is no part of the result, unless the frame comes back after
//! it should have reached the far end.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::time::Duration;

use weir_controller::bmv2::{Fate, Report};
use weir_controller::{Endpoint, NodeId};
use weir_scenario::records::Measurements;
use weir_scenario::{Change, Plan};
use weir_switch::SwitchConfig;
use weir_wire::{Frame, Io, Link, Node, PortId, Random, Rate, Span, Time, Transit, wire_size};

use super::port_stats::{PortEvent, PortStats};
use crate::meter::Tally;

/// BMv2 may lag behind a burst by this share of the time that the frame then has to wait anyway.
const QUEUEING_PARTS: u64 = 4;

/// A frame that has come back, with when it had arrived. A dropped one leaves only its report.
struct Returned<F> {
    report: Report,
    arrival: Time,
    frame: Option<F>,
}

struct Port<F> {
    link: Link,
    rate: Rate,
    /// When the link is yet to fail or recover, and whether it is up from then.
    changes: VecDeque<(Time, bool)>,
    received: u32,
    /// The number in the queue of the next frame to send, and those that have overtaken it.
    next: u32,
    early: HashMap<u32, Returned<F>>,
    port_stats: PortStats,
}

pub(super) struct Relay<F> {
    id: NodeId,
    ports: Vec<Port<F>>,
    /// When each frame that BMv2 holds arrived, by its port and number there.
    inside: HashMap<(PortId, u32), Time>,
    discards: BTreeMap<&'static str, u64>,
    /// What BMv2's clock showed at the scenario's start.
    pub(super) epoch: Duration,
    dilation: f64,
    /// The delay of frames through ingress, less the share of it that their queueing time allows.
    pub(super) lag: Tally,
}

impl<F: Frame> Relay<F> {
    pub(super) fn new(plan: &Plan, id: NodeId, config: &SwitchConfig, dilation: f64) -> Self {
        let port = |(settings, port): (&weir_switch::PortConfig, PortId)| {
            let events = plan.events.iter().filter(|event| event.node == id);
            let changes = events.filter_map(|event| match event.change {
                Change::Link { port: changed, up } if changed == port => Some((event.at, up)),
                _ => None,
            });
            // The stream that Weir's own switch would draw this link's faults from.
            let stream = u64::from(config.id) << 16 | u64::from(port.0);
            Port {
                link: Link::new(
                    port,
                    settings.link,
                    Random::new(config.seed, "link", stream),
                ),
                rate: settings.link.rate.unwrap_or(Rate::MAX_LINK),
                changes: changes.collect(),
                received: 0,
                next: 1,
                early: HashMap::new(),
                port_stats: PortStats::default(),
            }
        };
        Self {
            id,
            ports: config
                .ports
                .iter()
                .zip((0..).map(PortId))
                .map(port)
                .collect(),
            inside: HashMap::new(),
            discards: BTreeMap::new(),
            epoch: Duration::ZERO,
            dilation,
            lag: Tally::default(),
        }
    }

    /// The port that leads to `port` of the process.
    pub(super) fn inner(&self, port: PortId) -> PortId {
        PortId(self.ports.len() as u16 + port.0)
    }

    /// The arrival times of the frames that BMv2 has yet to return.
    pub(super) fn unreturned(&self) -> impl Iterator<Item = Time> {
        self.inside.values().copied()
    }

    fn take_back(&mut self, reported: &[u8], io: &mut impl Io<Frame = F>) -> Option<()> {
        let (report, bytes) = Report::split(reported)?;
        let port = self.ports.get_mut(report.egress_port.index())?;
        let arrival = self
            .inside
            .remove(&(report.ingress_port, report.received))?;
        let passed = report.enqueued.saturating_sub(self.epoch).as_secs_f64() / self.dilation;
        let excused = port.rate.time_for(report.waiting_bytes) / QUEUEING_PARTS;
        let lag = Time::at(Span::from_secs_f64(passed)) - arrival;
        self.lag.note(lag - excused);

        if report.trimmed {
            port.port_stats.note(arrival, PortEvent::Trimmed);
        }
        let mut frame = None;
        match report.fate {
            Fate::Forwarded => frame = io.alloc(bytes.len()),
            Fate::Dropped(cause) => port.port_stats.note(arrival, PortEvent::Lost(cause)),
            Fate::Discarded(cause) => *self.discards.entry(cause).or_default() += 1,
            _ => {}
        }
        if let Some(frame) = &mut frame {
            frame.bytes_mut().copy_from_slice(bytes);
        }
        let returned = Returned {
            report,
            arrival,
            frame,
        };
        match report.admitted {
            Some(number) => port.send_in_turn(number, returned, io),
            None => returned.frame.into_iter().for_each(|frame| io.free(frame)),
        }
        Some(())
    }

    /// Adds the ports and discards up to `records.end`.
    pub(super) fn report(&mut self, plan: &Plan, records: &mut Measurements) {
        for (cause, count) in std::mem::take(&mut self.discards) {
            match records.discards.iter_mut().find(|known| known.0 == cause) {
                Some(known) => known.1 += count,
                None => records.discards.push((cause, count)),
            }
        }
        let schedule = weir_rig::Schedule::of(plan);
        for port in &mut self.ports {
            let endpoint = Endpoint {
                node: self.id,
                port: port.link.port(),
            };
            std::mem::take(&mut port.port_stats).report(plan, endpoint, schedule.clone(), records);
        }
    }
}

impl<F: Frame> Port<F> {
    /// Short frames overtake in BMv2, so each waits here for those admitted before it, unless the
    /// program meant it to overtake.
    fn send_in_turn(
        &mut self,
        number: u32,
        mut returned: Returned<F>,
        io: &mut impl Io<Frame = F>,
    ) {
        let overtakes = returned.report.urgent && returned.report.express;
        if let Some(frame) = returned.frame.take_if(|_| overtakes) {
            self.transmit(&returned.report, returned.arrival, frame, io);
        }
        self.early.insert(number, returned);
        while let Some(returned) = self.early.remove(&self.next) {
            self.next = self.next.wrapping_add(1);
            if let Some(frame) = returned.frame {
                self.transmit(&returned.report, returned.arrival, frame, io);
            }
        }
    }

    fn transmit(&mut self, report: &Report, arrival: Time, frame: F, io: &mut impl Io<Frame = F>) {
        self.link.idle_until(arrival);
        let start = self.link.free_at();
        while let Some((_, up)) = self.changes.pop_front_if(|change| change.0 <= start) {
            self.link.set_up(up);
        }
        let (before, size) = (*self.link.counters(), wire_size(frame.size()));
        self.link.transmit(frame, io);
        let admitted = PortEvent::Admitted {
            ecn_capable: report.ecn_capable,
            marked: report.marked,
        };
        self.port_stats.note(arrival, admitted);
        self.port_stats
            .note(start, PortEvent::Started(size, start - arrival));
        let after = self.link.counters();
        if after.lost > before.lost {
            self.port_stats.note(start, PortEvent::Lost("link_loss"));
        } else if after.lost_while_down > before.lost_while_down {
            self.port_stats.note(start, PortEvent::Lost("link_down"));
        }
    }
}

impl<F: Frame> Node<F> for Relay<F> {
    fn receive(&mut self, now: Time, from: PortId, frame: F, io: &mut impl Io<Frame = F>) {
        if let Some(port) = self.ports.get_mut(from.index()) {
            port.received = port.received.wrapping_add(1);
            self.inside.insert((from, port.received), now);
            let at_once = Transit {
                start: now,
                due: now,
            };
            io.send(self.inner(from), at_once, frame);
        } else {
            self.lag.strays += u64::from(self.take_back(frame.bytes(), io).is_none());
            io.free(frame);
        }
    }

    fn advance(&mut self, _: Time, _: &mut impl Io<Frame = F>) {}

    fn deadline(&self) -> Time {
        Time::NEVER
    }

    fn release(&mut self, io: &mut impl Io<Frame = F>) {
        let early = self.ports.iter_mut().flat_map(|port| port.early.drain());
        let frames = early.filter_map(|(_, returned)| returned.frame);
        frames.for_each(|frame| io.free(frame));
    }
}

#[cfg(test)]
mod tests {
    use weir_scenario::Scenario;
    use weir_wire::Recorder;

    use super::*;

    /// `frame` as BMv2 returns it, when it was the `number`th of port 1 and of port 0's queue.
    fn reported(number: u8, frame: &[u8]) -> Vec<u8> {
        let mut report = [0; Report::LEN];
        report[12..14].copy_from_slice(&[0x88, 0xb5]);
        (report[19], report[23], report[29]) = (1, number, number);
        [&report, frame].concat()
    }

    fn relay() -> Relay<Vec<u8>> {
        let text = r#"
            topology = { kind = "star", hosts = 2, rate = "1Gbps", delay = "25us" }
            traffic = [{ kind = "flow", from = "h1", to = "h0", bytes = "1KB" }]
        "#;
        let scenario = Scenario::parse(text, "test", ".".as_ref(), &[]).unwrap();
        let plan = scenario.plan().unwrap();
        Relay::new(&plan, NodeId(2), &plan.switches[0], 1.0)
    }

    fn at(micros: u64) -> Time {
        Time::at(Span::from_micros(micros))
    }

    #[test]
    fn an_urgent_frame_that_took_no_slot_goes_ahead_of_those_still_queued() {
        const URGENT_AND_EXPRESS: u8 = 0x18;
        let (mut relay, io) = (relay(), &mut Recorder::default());
        let frames = [vec![1; 1226], vec![2; 1226], vec![3; 101], vec![4; 1226]];
        for frame in &frames {
            relay.receive(at(100), PortId(1), frame.clone(), io);
        }
        io.sent.clear();
        for number in [1, 3, 2, 4] {
            let mut returned = reported(number, &frames[usize::from(number) - 1]);
            returned[Report::LEN - 1] = if number == 3 { URGENT_AND_EXPRESS } else { 0 };
            relay.receive(at(120), PortId(2), returned, io);
        }
        let sent = io.sent.iter().map(|sent| (sent.2[0], sent.1.due));
        assert!(sent.eq([(1, at(135)), (3, at(136)), (2, at(146)), (4, at(156))]));
    }

    #[test]
    fn frames_leave_in_the_order_and_as_of_the_time_of_their_arrival() {
        let (mut relay, io) = (relay(), &mut Recorder::default());
        // On the link, these take 10 us and 1 us.
        let (long, short) = (vec![1; 1226], vec![2; 101]);
        relay.receive(at(100), PortId(1), long.clone(), io);
        relay.receive(at(101), PortId(1), short.clone(), io);
        assert!(io.sent.drain(..).all(|sent| sent.0 == PortId(3)));

        relay.receive(at(120), PortId(2), reported(2, &short), io);
        assert!(io.sent.is_empty());
        assert!(relay.unreturned().eq([at(100)]));
        relay.receive(at(125), PortId(2), reported(1, &long), io);
        let sent = io
            .sent
            .drain(..)
            .map(|(port, transit, frame)| (port.0, transit.due, frame));
        assert!(sent.eq([(0, at(135), long), (0, at(136), short.clone())]));

        relay.receive(at(130), PortId(2), reported(2, &short), io);
        assert_eq!((io.sent.len(), relay.lag.strays), (0, 1));
    }
}
