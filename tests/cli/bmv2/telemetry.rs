//! HPCC's records in the differential test.
//!
//! The [`Twin`] holds its ports back, which gives the right queue and the wrong time. So times come
//! from a second switch, whose links run freely.

use std::collections::VecDeque;
use std::ops::Range;

use weir_controller::bmv2::Kind;
use weir_switch::{Depth, Switch};
use weir_wire::header::shim::{Flags, HopRecord, Hpcc, Shim};
use weir_wire::{Node, Recorder, Span, Time};
use zerocopy::FromBytes;

use super::case::{self, Case, PORTS};
use super::differential::recorded;
use super::exchange::Passage;
use super::twin::{Held, Twin, arrival, shim_in};

/// P4 multiplies by a rounded reciprocal where Weir's switch divides.
const BOUND_NS: u32 = 1;

/// Where a switch writes its record into `frame`.
pub(super) fn record_field(case: Case, frame: &[u8]) -> Option<Range<usize>> {
    let place = shim_in(frame);
    let shim = Hpcc::view(&frame[place.clone()]).filter(|_| case.kind == Kind::Hpcc)?;
    let free = Hpcc::MAX_HOPS.checked_sub(usize::from(shim.hops) + 1)?;
    let end = place.end - free * size_of::<HopRecord>();
    let is_request = shim.head.flags.contains(Flags::REQUEST);
    is_request.then_some(end - size_of::<HopRecord>()..end)
}

/// What each passage becomes in a switch that gets the frames which BMv2 admitted, at their times.
pub(super) fn running_freely(case: Case, passages: &[Passage]) -> Vec<Vec<u8>> {
    if case.kind != Kind::Hpcc {
        return Vec::new();
    }
    let mut config = case::config(case);
    for port in &mut config.ports {
        port.buffer = Depth::Packets(passages.len() as u32);
    }
    let mut switch = Switch::with_features(config, &case::features(case));
    let io = &mut Recorder::default();
    for passage in passages.iter().filter(|p| p.report().admitted.is_some()) {
        let (report, frame) = (passage.report(), passage.input.clone());
        switch.receive(arrival(case, &report), report.ingress_port, frame, io);
    }
    switch.advance(Time::at(Span::from_millis(1_000_000)), io);
    let mut sent: [VecDeque<_>; PORTS as usize] = Default::default();
    for (port, _, frame) in io.sent.drain(..) {
        sent[port.index()].push_back(frame);
    }
    let reports = passages.iter().map(Passage::report);
    let frames = reports.map(|r| {
        r.admitted
            .and_then(|_| sent[r.egress_port.index()].pop_front())
    });
    frames.map(Option::unwrap_or_default).collect()
}

/// Checks BMv2's record, and clears it in both `frames`, ours and BMv2's. `behind` is what ours left
/// behind, and `seen` all that BMv2 can have taken for that.
pub(super) fn settle(
    case: Case,
    (passage, timely): (&Passage, &[u8]),
    (behind, seen): (Held, &[Held]),
    frames: [&mut Vec<u8>; 2],
) -> Result<(), String> {
    let Some(at) = record_field(case, &passage.input) else {
        return Ok(());
    };
    let read = |frame: &[u8]| HopRecord::read_from_bytes(&frame[at.clone()]).unwrap();
    let (ours, theirs, timely) = (read(frames[0]), read(frames[1]), read(timely));
    let port = case::config(case).ports[passage.report().egress_port.index()];
    let nanos = |held: &Held| port.link.rate.unwrap().time_for(held.bytes).as_nanos() as u32;
    let is_near = |a: u32, b: u32| a.wrapping_sub(b).min(b.wrapping_sub(a)) <= BOUND_NS;
    let agrees = is_near(theirs.time.get(), timely.time.get())
        && is_near(theirs.sent.get(), ours.sent.get())
        && ours.queue.0.get() == nanos(&behind)
        && (seen.iter()).any(|held| is_near(theirs.queue.0.get(), nanos(held)));
    if !agrees {
        return Err(format!("{theirs:?} is not {ours:?} at {}", timely.time));
    }
    frames.into_iter().for_each(|f| f[at.clone()].fill(0));
    Ok(())
}

#[test]
fn a_record_that_is_a_few_nanoseconds_out_is_noticed() {
    let case = Case::of(Kind::Hpcc);
    for last_byte in [3, 7, 11] {
        let mut passages = recorded(case);
        let changeable = passages.iter_mut().find_map(|passage| {
            let at = record_field(case, &passage.input)?.start + last_byte;
            passage.report().admitted?;
            passage.output_mut().get_mut(at)
        });
        *changeable.unwrap() ^= 4;
        assert!(Twin::follow(case, &passages).is_err(), "byte {last_byte}");
    }
}
