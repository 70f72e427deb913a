//! NDP's queue in the differential test.
//!
//! Weir's switch tosses a coin for which frame to trim, and sends in another order than BMv2 counts,
//! so one switch cannot follow a whole exchange. Each frame gets a new one, which holds what BMv2
//! had waiting, and whose coin falls on the arrival.

use std::collections::VecDeque;

use weir_controller::bmv2::Fate;
use weir_switch::{Switch, SwitchConfig};
use weir_wire::header::Ethernet;
use weir_wire::{Bytes, Span, Time, wire_size};

use super::case::{self, Case, PORTS};
use super::exchange::Passage;
use super::traffic;
use super::twin::{Gates, complaint, head, is_routed, receive};

/// A byte of the source MAC address, and the value that tells waiting frames from the arrival.
const LABEL: (usize, u8) = (11, 0xee);
const TTL: usize = Ethernet::LEN + 8;

/// What Weir's switch did with an arrival.
#[derive(Debug, PartialEq)]
struct Outcome {
    fate: Option<Fate>,
    trimmed: bool,
    overtook: bool,
    sent: Option<Vec<u8>>,
}

/// Takes all `passages`, or tells where the switches first differ.
pub(super) fn follow(case: Case, passages: &[Passage]) -> Result<(), String> {
    let mut queues: [VecDeque<&Passage>; PORTS as usize] = Default::default();
    for (index, passage) in passages.iter().enumerate() {
        let report = passage.report();
        let waiting = match is_routed(&report) {
            true => &mut queues[report.egress_port.index()],
            false => &mut VecDeque::new(),
        };
        waiting.drain(..waiting.len() - report.waiting_packets as usize);
        let bytes: Bytes = waiting.iter().map(|p| wire_size(p.output().len())).sum();
        let is_admitted = report.admitted.is_some();
        let theirs = Outcome {
            fate: Some(report.fate),
            trimmed: report.trimmed,
            overtook: is_admitted && report.urgent && waiting.iter().any(|p| !p.report().urgent),
            sent: is_admitted.then(|| passage.output().to_vec()),
        };
        // Each id gives the switch another coin.
        let config = |id| SwitchConfig {
            id,
            ..case::config(case)
        };
        let ours = (0..32).find_map(|id| offer(config(id), waiting, passage));
        if ours.as_ref() != Some(&theirs) || bytes != report.waiting_bytes {
            let ours = ours.map(|o| (o.fate, o.trimmed, o.overtook, o.sent.as_deref().map(head)));
            let what = format!("found {bytes} waiting, and came to {ours:?}");
            return Err(complaint(case, index, passage, what));
        }
        waiting.extend(is_admitted.then_some(passage));
    }
    Ok(())
}

/// `None` if the switch touched a waiting frame.
fn offer(config: SwitchConfig, waiting: &VecDeque<&Passage>, new: &Passage) -> Option<Outcome> {
    let (mut switch, report) = (Switch::new(config), new.report());
    let mut held = Vec::new();
    for passage in waiting {
        let mut frame = passage.input.clone();
        if passage.report().trimmed {
            frame = passage.output().to_vec();
            frame[TTL] += 1;
            traffic::sum_header(&mut frame);
        }
        frame[LABEL.0] = LABEL.1;
        held.push(frame.len());
        receive(&mut switch, Time::ZERO, &passage.report(), frame);
    }
    let fate = receive(&mut switch, Time::ZERO, &report, new.input.clone());

    let (port, mut now) = (report.egress_port, Time::ZERO);
    let mut sent = Vec::from_iter(std::iter::from_fn(|| {
        now += Span::from_millis(10);
        Gates::take_one(&mut switch, now, port)
    }));
    let place = sent.iter().position(|frame| frame[LABEL.0] != LABEL.1);
    let outcome = Outcome {
        fate,
        trimmed: switch.ports()[port.index()].counters().trimmed > 0,
        overtook: place.is_some_and(|place| place < held.len()),
        sent: place.map(|place| sent.remove(place)),
    };
    let bytes_sent: usize = sent.iter().map(Vec::len).sum();
    (bytes_sent == held.iter().sum::<usize>()).then_some(outcome)
}
