//! The same frames through a P4 program and through Weir's own switch.
//!
//! BMv2 reports when each frame arrived and how many it found waiting. Weir's switch gets the frame
//! at that time, and its ports are held back so that as many are waiting there.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use weir_controller::bmv2::{Fate, Kind, Report};
use weir_switch::Switch;
use weir_wire::header::shim::{self, Kbps, Shim};
use weir_wire::header::{self, Body, Ethernet};
use weir_wire::{Bytes, Io, Load, Node, Passing, PortId, Span, Time, Transit, wire_size};

use super::exchange::{Passage, exchange};
use super::traffic::{self, Case, PORTS};
use super::{have_bmv2, to_hex};
use crate::namespace::Namespace;
use crate::support::share_cores;

/// By how many kilobits a second a rate may differ. All other bits must be equal.
fn bound(kind: Kind) -> u32 {
    match kind {
        Kind::Rcp | Kind::D3 | Kind::Pdq => 10,
        _ => 0,
    }
}

/// Links that take one frame when they are opened, and none otherwise.
#[derive(Default)]
struct Gates {
    open: Option<PortId>,
    sent: Option<Vec<u8>>,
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

/// Weir's switch, kept in step with what BMv2 reported.
struct Twin<'a> {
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
    error: u32,
}

impl<'a> Twin<'a> {
    /// Takes all `passages`, or tells where the switches first differ.
    fn follow(case: Case, passages: &'a [Passage]) -> Result<Self, String> {
        let mut twin = Self {
            case,
            passages,
            switch: Switch::new(traffic::config(case)),
            queues: Default::default(),
            departures: Time::at(Span::from_millis(1_000_000)),
            offers: rcp_offers(case, passages),
            offered: Default::default(),
            error: 0,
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
        let (before, frame) = (self.fates(port), passage.input.clone());
        let (now, from) = (arrival(self.case, &report), report.ingress_port);
        self.switch.receive(now, from, frame, &mut Gates::default());
        if self.case.kind == Kind::Rcp && is_routed(&report) {
            self.offered[port.index()] = self.offers[index];
        }
        let changed = self.fates(port).into_iter().zip(before);
        let mut changed = changed.filter(|(after, before)| after != before);
        let fate = changed.next().map(|((fate, _), _)| fate);
        if fate != Some(report.fate) {
            return Err(self.complaint(index, format!("came to {fate:?} at that port")));
        }
        self.queues[port.index()].extend(report.admitted.map(|_| index));
        Ok(())
    }

    /// A count that changes with each fate.
    fn fates(&self, port: PortId) -> Vec<(Fate, u64)> {
        let port = &self.switch.ports()[port.index()];
        let discards = self.switch.counters().discards();
        let discards = discards.map(|(cause, count)| (Fate::Discarded(cause), count));
        let drops = port.counters().drops();
        let drops = drops.map(|(cause, count)| (Fate::Dropped(cause), count));
        let admitted = [(Fate::Forwarded, port.waiting().into())];
        discards.chain(drops).chain(admitted).collect()
    }

    /// Lets frames go until no more than `left` wait.
    fn drain(&mut self, port: PortId, left: u32) -> Result<(), String> {
        while self.queues[port.index()].len() > left as usize {
            let index = self.queues[port.index()].pop_front().unwrap();
            let (open, sent) = (Some(port), None);
            let mut gates = Gates { open, sent };
            self.departures += Span::from_millis(10);
            self.switch.advance(self.departures, &mut gates);
            self.compare(index, gates.sent.unwrap())?;
        }
        Ok(())
    }

    fn compare(&mut self, index: usize, mut ours: Vec<u8>) -> Result<(), String> {
        let passage = &self.passages[index];
        let mut theirs = passage.output().to_vec();
        let complaint = self.complaint(index, format!("became {}", head(&ours)));
        if let Some(at) = rate_field(self.case.kind, &passage.input) {
            let word = |frame: &[u8]| u32::from_be_bytes(frame[at.clone()].try_into().unwrap());
            let mut expected = vec![word(&ours)];
            if self.case.kind == Kind::Rcp {
                let offered = self.offered[passage.report().egress_port.index()];
                if word(&ours) != offered.min(word(&passage.input)) {
                    return Err(format!("{complaint}\nthe port offered {offered}"));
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
            false => Err(format!("{complaint}\nrates are {} apart", self.error)),
        }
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
        let passage = &self.passages[index];
        format!(
            "{:?}, frame {index}\n  was  {}\nin Weir's switch it\n{what}\non BMv2 it\nbecame {}\n{:?}",
            self.case,
            head(&passage.input),
            head(passage.output()),
            passage.report()
        )
    }
}

fn head(frame: &[u8]) -> String {
    to_hex(&frame[..frame.len().min(128)])
}

fn size(passage: &Passage) -> Bytes {
    wire_size(passage.input.len())
}

fn arrival(case: Case, report: &Report) -> Time {
    Time::at(case.environment().scaled(report.arrived))
}

fn is_routed(report: &Report) -> bool {
    !matches!(report.fate, Fate::Discarded(_))
}

/// Where a frame's shim is. It is empty if there is none.
fn shim_in(frame: &[u8]) -> Range<usize> {
    let mut copy = frame.to_vec();
    let Ok((_, Body::Ipv4(mut datagram))) = header::parse(&mut copy, frame.len()) else {
        return 0..0;
    };
    let start = Ethernet::LEN + datagram.header_len();
    let shim = datagram.shim_and_segment();
    start..start + shim.map_or(0, |(shim, _)| shim.len())
}

/// Where the program of that `kind` writes a rate into `frame`.
fn rate_field(kind: Kind, frame: &[u8]) -> Option<Range<usize>> {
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
    let config = traffic::config(case);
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

/// Agreement means little unless the frames met every fate, and got many different rates. That
/// depends on their timing, so a new recording that falls short is simply made again.
fn assert_varied(case: Case, passages: &[Passage]) {
    let kind = case.kind;
    let mut seen = BTreeMap::<String, usize>::new();
    for passage in passages {
        let report = passage.report();
        let rate = rate_field(kind, &passage.input).map(|at| (&passage.input[at.clone()], at));
        let rate = rate.filter(|(asked, at)| *asked != &passage.output()[at.clone()]);
        let marks = report.marked.then(|| "marked".to_owned());
        let rates = rate.map(|(_, at)| to_hex(&passage.output()[at]));
        let fate = match report.fate {
            Fate::Discarded(cause) | Fate::Dropped(cause) => cause.to_owned(),
            _ => format!("port {}", report.egress_port.0),
        };
        for what in [Some(fate), marks, rates].into_iter().flatten() {
            *seen.entry(what).or_default() += 1;
        }
    }
    let drop = match kind {
        Kind::Pfabric => "rank_refused",
        _ => "queue_full",
    };
    let discards = ["malformed", "bad_checksum", "ttl_expired", "no_route"];
    let sent = ["port 0", "port 1", "port 2", "port 3", "marked"];
    for what in [&discards[..], &sent, &[drop]].concat() {
        assert!(seen.remove(what).is_some(), "{case:?}: no frame was {what}");
    }
    let is_varied = seen.len() >= case.fewest_rates();
    assert!(bound(kind) == 0 || is_varied, "{case:?}: {seen:?}");
}

fn agrees_on_bmv2(case: Case, seed: u64, frames: usize) -> Option<Vec<Passage>> {
    let [namespace] = have_bmv2().then(Namespace::several)??;
    let _shared = share_cores();
    let (passages, totals) = exchange(&namespace, case, seed, frames);
    let twin = Twin::follow(case, &passages).unwrap_or_else(|difference| panic!("{difference}"));
    println!("{case:?}, seed {seed}: rates within {} kb/s", twin.error);
    for (theirs, ours) in totals.iter().zip(twin.switch.ports()) {
        let (sent, counters) = (ours.link().counters().packets, ours.counters());
        let drops = |drops: &[(_, u64)]| drops.iter().map(|drop| drop.1).sum::<u64>();
        assert_eq!(
            (theirs.sent, theirs.marks, theirs.waiting),
            (sent, counters.marks, 0)
        );
        assert_eq!(
            drops(&theirs.drops),
            drops(&Vec::from_iter(counters.drops()))
        );
    }
    Some(passages)
}

fn recorded(case: Case) -> Vec<Passage> {
    let lines = case.recording().lines();
    lines.iter().map(|line| Passage::from_line(line)).collect()
}

#[test]
fn every_program_does_on_bmv2_what_weirs_switch_does() {
    for case in Case::all() {
        let Some(passages) = agrees_on_bmv2(case, 1, case.frames()) else {
            return;
        };
        case.recording()
            .renew_if_asked(passages.iter().map(Passage::to_line));
    }
}

#[test]
#[ignore = "takes some minutes"]
fn they_agree_over_many_seeds() {
    for case in Case::all() {
        let runs = (2..6).map(|seed| agrees_on_bmv2(case, seed, 4000));
        let Some(runs) = runs.collect::<Option<Vec<_>>>() else {
            return;
        };
        assert_varied(case, &runs.concat());
    }
}

#[test]
fn weirs_switch_does_what_bmv2_was_recorded_to_do() {
    for case in Case::all() {
        let passages = recorded(case);
        assert_varied(case, &passages);
        if let Err(difference) = Twin::follow(case, &passages) {
            panic!("{difference}");
        }
    }
}

#[test]
fn a_changed_mark_or_rate_is_noticed() {
    for case in Case::all() {
        let mut passages = recorded(case);
        let changeable = passages.iter_mut().find_map(|passage| {
            let at = match bound(case.kind) {
                0 => Ethernet::LEN + 1,
                _ => rate_field(case.kind, &passage.input)?.end - 2,
            };
            passage.report().admitted?;
            passage.output_mut().get_mut(at)
        });
        *changeable.unwrap() ^= 1;
        assert!(Twin::follow(case, &passages).is_err(), "{case:?}");
    }
}
