//! The same frames through a P4 program and through Weir's own switch.

use std::collections::BTreeMap;

use weir_controller::bmv2::{Fate, Kind};
use weir_wire::PortId;
use weir_wire::header::Ethernet;
use weir_wire::header::shim::{self, Shim};

use super::case::Case;
use super::exchange::{Passage, exchange};
use super::twin::{Twin, bound, rate_field, shim_in};
use super::{have_bmv2, to_hex, trimming};
use crate::namespace::Namespace;
use crate::support::share_cores;

/// What must happen in a case beyond the fates that all have.
fn own_events(case: Case) -> Vec<String> {
    let tags = (0..=shim::FIRST_OPEN_TAG).filter(|&tag| shim::len(&[tag, 0x10]).is_some());
    let hashed = tags.flat_map(|tag| [2, 3].map(|port| format!("tag {tag} at port {port}")));
    let hops = (0..shim::Hpcc::MAX_HOPS).map(|hop| format!("given record {hop}"));
    let trims = [
        "trimmed",
        "trimmed and dropped",
        "urgent",
        "urgent in a slot",
    ];
    match case.kind {
        Kind::Ecn if !case.has_red => hashed.collect(),
        Kind::Hpcc => hops.collect(),
        Kind::Ndp => trims.map(String::from).into(),
        _ => Vec::new(),
    }
}

/// Which of those happened to a frame.
fn events(case: Case, passage: &Passage) -> Option<String> {
    let (report, shim) = (passage.report(), &passage.input[shim_in(&passage.input)]);
    let is_sent = report.admitted.is_some();
    Some(match case.kind {
        Kind::Ecn if is_sent => format!("tag {} at port {}", shim.first()?, report.egress_port.0),
        Kind::Hpcc if is_sent => format!("given record {}", shim::Hpcc::view(shim)?.hops),
        _ if report.trimmed && !is_sent => "trimmed and dropped".into(),
        _ if report.urgent && !report.express => "urgent in a slot".into(),
        _ if report.trimmed => "trimmed".into(),
        _ if report.urgent && is_sent => "urgent".into(),
        _ => return None,
    })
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
        let others = events(case, passage);
        for what in [Some(fate), marks, rates]
            .into_iter()
            .flatten()
            .chain(others)
        {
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
    for what in own_events(case) {
        assert!(
            seen.remove(&what).is_some(),
            "{case:?}: no frame was {what}"
        );
    }
    let is_varied = seen.len() >= case.fewest_rates();
    assert!(bound(kind) == 0 || is_varied, "{case:?}: {seen:?}");
}

/// The greatest difference between two rates, or where the switches first differ.
fn follow(case: Case, passages: &[Passage]) -> Result<u32, String> {
    match case.kind {
        Kind::Ndp => trimming::follow(case, passages).map(|()| 0),
        _ => Twin::follow(case, passages).map(|twin| twin.error),
    }
}

fn agrees_on_bmv2(case: Case, seed: u64, frames: usize) -> Option<Vec<Passage>> {
    let [namespace] = have_bmv2().then(Namespace::several)??;
    let _shared = share_cores();
    let (passages, totals) = exchange(&namespace, case, seed, frames);
    let error = follow(case, &passages).unwrap_or_else(|difference| panic!("{difference}"));
    println!("{case:?}, seed {seed}: rates within {error} kb/s");
    // Weir's switch has now agreed with each passage, so the counters must add those up.
    for (totals, port) in totals.iter().zip((0..).map(PortId)) {
        let (mut sent, mut bytes, mut marks, mut drops) = (0, 0, 0, 0);
        for passage in passages.iter().filter(|p| p.report().egress_port == port) {
            let (report, output) = (passage.report(), passage.output());
            if report.fate == Fate::Forwarded {
                (sent, bytes) = (sent + 1, bytes + output.len() as u64 + 24);
                let ecn = |frame: &[u8]| frame[Ethernet::LEN + 1] & 3;
                marks += u64::from(ecn(&passage.input) != ecn(output));
            }
            drops += u64::from(matches!(report.fate, Fate::Dropped(_)));
        }
        let dropped: u64 = totals.drops.iter().map(|drop| drop.1).sum();
        assert_eq!(
            (
                totals.sent,
                totals.sent_bytes.0,
                totals.marks,
                dropped,
                totals.waiting
            ),
            (sent, bytes, marks, drops, 0)
        );
    }
    Some(passages)
}

pub(super) fn recorded(case: Case) -> Vec<Passage> {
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
        if let Err(difference) = follow(case, &passages) {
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
        assert!(follow(case, &passages).is_err(), "{case:?}");
    }
}
