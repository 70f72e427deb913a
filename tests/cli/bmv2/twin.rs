//! Weir's own switch, following what BMv2 did.
//!
//! BMv2 reports when each frame arrived and how many it found waiting. Weir's switch gets the frame
//! at that time, and its ports are held back so that as many are waiting there.

use std::collections::VecDeque;
use std::ops::Range;

use weir_controller::bmv2::{Fate, Kind, Report};
use weir_switch::{Switch, SwitchConfig};
use weir_wire::header::shim::{self, Kbps, Shim};
use weir_wire::header::{self, Body, Ethernet};
use weir_wire::{Bytes, Io, Load, Node, Passing, PortId, Span, Time, Transit, wire_size};

use super::case::{self, Case, PORTS};
use super::exchange::Passage;
use super::{red, telemetry, to_hex};

/// By how many kilobits a second a rate may differ. All other bits must be equal.
pub(super) fn bound(kind: Kind) -> u32 {
    match kind {
        Kind::Rcp | Kind::D3 | Kind::Pdq => 10,
        _ => 0,
    }
}

/// Links that take one frame when they are opened, and none otherwise.
#[derive(Default)]
pub(super) struct Gates {
    open: Option<PortId>,
    sent: Option<Vec<u8>>,
}

impl Gates {
    /// The next frame of `port`.
    pub(super) fn take_one(
        switch: &mut Switch<Vec<u8>>,
        now: Time,
        port: PortId,
    ) -> Option<Vec<u8>> {
        let (open, sent) = (Some(port), None);
        let mut gates = Self { open, sent };
        switch.advance(now, &mut gates);
        gates.sent
    }
}

impl Io for Gates {
    type Frame = Vec<u8>;

    fn alloc(&mut self, size: usize) -> Option<Vec<u8>> {
        Some(vec![0; size])
    }

    fn free(&mut self, _: Vec<u8>) {}

    fn has_room(&self, port: PortId) -> bool {
        self.open == Some(port)
    }

    fn send(&mut self, _: PortId, _: Transit, frame: Vec<u8>) {
        (self.open, self.sent) = (None, Some(frame));
    }
}

/// Gives `frame` to the switch by the port of `report`, and tells its fate at the port of `report`.
pub(super) fn receive(
    switch: &mut Switch<Vec<u8>>,
    now: Time,
    report: &Report,
    frame: Vec<u8>,
) -> Option<Fate> {
    // A count that changes with each fate.
    let fates = |switch: &Switch<_>| {
        let port = &switch.ports()[report.egress_port.index()];
        let discards = switch.counters().discards();
        let discards = discards.map(|(cause, count)| (Fate::Discarded(cause), count));
        let drops = port.counters().drops();
        let drops = drops.map(|(cause, count)| (Fate::Dropped(cause), count));
        let admitted = [(Fate::Forwarded, port.waiting().into())];
        Vec::from_iter(discards.chain(drops).chain(admitted))
    };
    let before = fates(switch);
    switch.receive(now, report.ingress_port, frame, &mut Gates::default());
    let mut counts = fates(switch).into_iter().zip(before);
    let changed = counts.find(|(after, before)| after != before);
    changed.map(|((fate, _), _)| fate)
}

/// The frames in a queue, and their size on the wire.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Held {
    pub(super) packets: u64,
    pub(super) bytes: Bytes,
}

impl Held {
    pub(super) fn found(report: &Report) -> Self {
        let (packets, bytes) = (report.waiting_packets.into(), report.waiting_bytes);
        Self { packets, bytes }
    }
}

/// Weir's switch, kept in step with what BMv2 reported.
pub(super) struct Twin<'a> {
    case: Case,
    passages: &'a [Passage],
    switch: Switch<Vec<u8>>,
    /// The passages that wait at each port.
    queues: [VecDeque<usize>; PORTS as usize],
    /// Departures go by a clock that is far ahead, so that a link is never still busy.
    departures: Time,
    /// Under RCP, the rate of each passage's egress port once it had arrived.
    offers: Vec<u32>,
    /// The latest of those at each port, which is what Weir's switch stamps.
    offered: [u32; PORTS as usize],
    /// The greatest difference between two rates so far.
    pub(super) error: u32,
    /// Under HPCC, each passage as it would have left a link that was not held back.
    timely: Vec<Vec<u8>>,
    pub(super) draws: Vec<red::Draw>,
}

impl<'a> Twin<'a> {
    /// Takes all `passages`, or tells where the switches first differ.
    pub(super) fn follow(case: Case, passages: &'a [Passage]) -> Result<Self, String> {
        Self::follow_as(case::config(case).id, case, passages)
    }

    /// The same, by a switch with another `id`.
    pub(super) fn follow_as(id: u16, case: Case, passages: &'a [Passage]) -> Result<Self, String> {
        let config = SwitchConfig {
            id,
            ..case::config(case)
        };
        let mut twin = Self {
            case,
            passages,
            switch: Switch::with_features(config, &case::features(case)),
            queues: Default::default(),
            departures: Time::at(Span::from_millis(1_000_000)),
            offers: rcp_offers(case, passages),
            offered: Default::default(),
            error: 0,
            timely: telemetry::running_freely(case, passages),
            draws: Vec::new(),
        };
        (0..passages.len()).try_for_each(|index| twin.arrive(index))?;
        (0..PORTS).try_for_each(|port| twin.drain(PortId(port), 0))?;
        Ok(twin)
    }

    fn arrive(&mut self, index: usize) -> Result<(), String> {
        let (passage, report) = (&self.passages[index], self.passages[index].report());
        let port = report.egress_port;
        if is_routed(&report) {
            self.drain(port, report.waiting_packets)?;
            let waiting = self.queues[port.index()].iter();
            let bytes: Bytes = waiting.map(|&at| size(&self.passages[at])).sum();
            if bytes != report.waiting_bytes {
                return Err(self.complaint(index, format!("found {bytes} waiting")));
            }
        }
        let now = arrival(self.case, &report);
        let fate = receive(&mut self.switch, now, &report, passage.input.clone());
        if self.case.kind == Kind::Rcp && is_routed(&report) {
            self.offered[port.index()] = self.offers[index];
        }
        if fate != Some(report.fate) {
            return Err(self.complaint(index, format!("came to {fate:?} at that port")));
        }
        self.queues[port.index()].extend(report.admitted.map(|_| index));
        Ok(())
    }

    /// Lets frames go until no more than `left` wait.
    fn drain(&mut self, port: PortId, left: u32) -> Result<(), String> {
        while self.queues[port.index()].len() > left as usize {
            let index = self.queues[port.index()].pop_front().unwrap();
            self.departures += Span::from_millis(10);
            let sent = Gates::take_one(&mut self.switch, self.departures, port);
            self.compare(index, sent.unwrap())?;
        }
        Ok(())
    }

    fn compare(&mut self, index: usize, mut ours: Vec<u8>) -> Result<(), String> {
        let passage = &self.passages[index];
        let mut theirs = passage.output().to_vec();
        let (case, sent) = (self.case, ours.clone());
        let complain = |why| {
            complaint(
                case,
                index,
                passage,
                format!("became {}\n{why}", head(&sent)),
            )
        };
        let (behind, seen) = self.behind(&passage.report());
        let draw = red::settle(case, passage, (behind, &seen), [&mut ours, &mut theirs]);
        self.draws.extend(draw.map_err(complain)?);
        if let Some(timely) = self.timely.get(index) {
            let frames = [&mut ours, &mut theirs];
            telemetry::settle(case, (passage, timely), (behind, &seen), frames)
                .map_err(complain)?;
        }
        if let Some(at) = rate_field(self.case.kind, &passage.input) {
            let word = |frame: &[u8]| u32::from_be_bytes(frame[at.clone()].try_into().unwrap());
            let mut expected = vec![word(&ours)];
            if self.case.kind == Kind::Rcp {
                let offered = self.offered[passage.report().egress_port.index()];
                if word(&ours) != offered.min(word(&passage.input)) {
                    return Err(complain(format!("the port offered {offered}")));
                }
                let offers = self.offers_while_leaving(index);
                expected = offers.map(|rate| rate.min(word(&passage.input))).collect();
            }
            let errors = expected.iter().map(|rate| rate.abs_diff(word(&theirs)));
            self.error = self.error.max(errors.min().unwrap());
            ours[at.clone()].fill(0);
            theirs[at].fill(0);
        }
        match ours == theirs && self.error <= bound(self.case.kind) {
            true => Ok(()),
            false => Err(complain(format!("rates are {} apart", self.error))),
        }
    }

    /// What a frame that has just left leaves behind, and all that egress can have read for that.
    /// It may miss frames that ingress was still busy with. An express frame gets what it found.
    fn behind(&self, own: &Report) -> (Held, Vec<Held>) {
        let queue = self.queues[own.egress_port.index()].iter();
        let queue = Vec::from_iter(queue.map(|&at| &self.passages[at]));
        let first = |count: usize| Held {
            packets: count as u64,
            bytes: queue[..count].iter().copied().map(size).sum(),
        };
        let certain = queue.partition_point(|other| other.report().enqueued < own.departed);
        let seen = match own.express {
            true => vec![Held::found(own)],
            false => (certain..=queue.len()).map(first).collect(),
        };
        (first(queue.len()), seen)
    }

    /// RCP's stamp is made in egress, while ingress goes on in another thread. That happens after
    /// the frame's departure and before the next, so any rate of that time is right.
    fn offers_while_leaving(&self, index: usize) -> impl Iterator<Item = u32> {
        let own = self.passages[index].report();
        let reports = self.passages.iter().map(Passage::report).zip(&self.offers);
        let of_port = |(r, _): &(Report, _)| is_routed(r) && r.egress_port == own.egress_port;
        let reports: Vec<_> = reports.filter(of_port).collect();
        let departures = reports.iter().filter(|(r, _)| r.admitted.is_some());
        let departures = departures.map(|(r, _)| r.departed);
        let next = departures.filter(|&at| at > own.departed).min();
        let done = |r: &Report| r.enqueued < own.departed || r.arrived <= own.arrived;
        let first = reports.iter().rposition(|(r, _)| done(r)).unwrap();
        let since = reports.into_iter().skip(first);
        let until = since.take_while(move |(r, _)| next.is_none_or(|next| r.arrived <= next));
        until.map(|(_, &offer)| offer)
    }

    fn complaint(&self, index: usize, what: String) -> String {
        complaint(self.case, index, &self.passages[index], what)
    }
}

pub(super) fn complaint(case: Case, index: usize, passage: &Passage, what: String) -> String {
    format!(
        "{case:?}, frame {index}\n  was  {}\nin Weir's switch it\n{what}\non BMv2 it\nbecame {}\n{:?}",
        head(&passage.input),
        head(passage.output()),
        passage.report()
    )
}

pub(super) fn head(frame: &[u8]) -> String {
    to_hex(&frame[..frame.len().min(128)])
}

fn size(passage: &Passage) -> Bytes {
    wire_size(passage.input.len())
}

pub(super) fn arrival(case: Case, report: &Report) -> Time {
    Time::at(case.environment().scaled(report.arrived))
}

pub(super) fn is_routed(report: &Report) -> bool {
    !matches!(report.fate, Fate::Discarded(_))
}

/// Where a frame's shim is. It is empty if there is none.
pub(super) fn shim_in(frame: &[u8]) -> Range<usize> {
    let mut copy = frame.to_vec();
    let Ok((_, Body::Ipv4(mut datagram))) = header::parse(&mut copy, frame.len()) else {
        return 0..0;
    };
    let start = Ethernet::LEN + datagram.header_len();
    let shim = datagram.shim_and_segment();
    start..start + shim.map_or(0, |(shim, _)| shim.len())
}

/// Where the program of that `kind` writes a rate into `frame`.
pub(super) fn rate_field(kind: Kind, frame: &[u8]) -> Option<Range<usize>> {
    let place = shim_in(frame);
    let shim = &frame[place.clone()];
    let offset = match kind {
        Kind::Rcp => shim::Rcp::view(shim).map(|_| 4)?,
        Kind::Pdq => shim::Pdq::view(shim).map(|_| 4)?,
        Kind::D3 => 16 + 4 * usize::from(shim::D3::view(shim).filter(|s| s.hops < 8)?.hops),
        _ => return None,
    };
    let is_request = shim::Head::of(shim)?.flags.contains(shim::Flags::REQUEST);
    is_request.then_some(place.start + offset..place.start + offset + 4)
}

/// A switch does not show RCP's rate between departures, so this asks allocators like its own.
fn rcp_offers(case: Case, passages: &[Passage]) -> Vec<u32> {
    if case.kind != Kind::Rcp {
        return Vec::new();
    }
    let config = case::config(case);
    let ports = config.ports.iter().zip(0..).map(|(port, id)| {
        let (allocation, rate) = (port.allocation.unwrap(), port.link.rate.unwrap());
        let allocator = allocation.build(config.id, PortId(id), rate, config.base_rtt);
        (allocator, Load::default())
    });
    let mut ports: Vec<_> = ports.collect();
    let offer = |passage: &Passage| {
        let report = passage.report();
        let (allocator, load) = &mut ports[report.egress_port.index()];
        if is_routed(&report) {
            let shim = &mut passage.input[shim_in(&passage.input)].to_vec();
            load.backlog = report.waiting_bytes;
            let packet = Passing { flow: 0, shim };
            allocator.on_arrival(arrival(case, &report), packet, size(passage), *load);
            load.arrived += size(passage);
        }
        let mut probe = [0xff; size_of::<shim::Rcp>()];
        probe[0] = shim::Rcp::TAG;
        allocator.on_departure(&mut probe);
        let Kbps(rate) = shim::Rcp::view(&probe).unwrap().rate;
        rate.get()
    };
    passages.iter().map(offer).collect()
}
