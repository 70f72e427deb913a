//! RED's marks in the differential test. The two switches draw different numbers, so on the ramp
//! they are compared by their odds, and elsewhere frame by frame.

use weir_controller::bmv2::Report;
use weir_switch::{Depth, Red};
use weir_wire::header::{self, Ecn};

use super::case::{self, Case};
use super::differential::recorded;
use super::exchange::Passage;
use super::twin::{Held, Twin};

/// A frame whose mark was left to chance.
#[derive(Clone, Copy)]
pub(super) struct Draw {
    /// How far along the ramp its queue was, in (0, 1].
    along: f64,
    at_departure: bool,
    ours: bool,
    theirs: bool,
}

/// Takes the mark out of the comparison of `frames`, ours and BMv2's, unless both had to decide
/// alike. `behind` is what ours left behind, and `seen` all that BMv2 can have taken for that.
pub(super) fn settle(
    case: Case,
    passage: &Passage,
    (behind, seen): (Held, &[Held]),
    mut frames: [&mut Vec<u8>; 2],
) -> Result<Option<Draw>, String> {
    let report = passage.report();
    let Some((min, red)) = ramp(case, &report).filter(|_| is_unmarked(&passage.input)) else {
        return Ok(None);
    };
    let along = |held: &Held| match (min, red.max) {
        (Depth::Packets(min), Depth::Packets(max)) => {
            (held.packets as f64 - f64::from(min)) / f64::from(max - min)
        }
        (Depth::Bytes(min), Depth::Bytes(max)) => {
            let bytes = held.bytes.0 - 24 * held.packets;
            (bytes as f64 - min.0 as f64) / (max - min).0 as f64
        }
        _ => unreachable!("a ramp has one unit"),
    };
    let found = [Held::found(&report)];
    let (own, seen) = match red.at_departure {
        true => (behind, seen),
        false => (found[0], &found[..]),
    };
    let is_same_queue = seen == [own];
    if is_same_queue && (along(&own) <= 0.0 || along(&own) > 1.0) {
        return Ok(None);
    }
    let [ours, theirs] = frames.each_ref().map(|frame| !is_unmarked(frame));
    let allows = |along: f64| if theirs { along > 0.0 } else { along <= 1.0 };
    if !seen.iter().map(along).any(allows) {
        return Err(format!("BMv2's mark suits none of {seen:?}"));
    }
    for frame in &mut frames {
        header::ipv4_past_tags(frame).unwrap().mark();
    }
    Ok(is_same_queue.then_some(Draw {
        along: along(&own),
        at_departure: red.at_departure,
        ours,
        theirs,
    }))
}

fn ramp(case: Case, report: &Report) -> Option<(Depth, Red)> {
    let port = report.egress_port.index();
    let red = case::features(case).ports.get(port)?.red?;
    Some((case::config(case).ports[port].ecn_threshold?, red))
}

fn is_unmarked(frame: &[u8]) -> bool {
    let ecn = header::ipv4_past_tags(&mut frame.to_vec()).map(|ip| ip.ecn());
    matches!(ecn, Some(Ecn::Capable0 | Ecn::Capable1))
}

#[test]
fn bmv2_was_recorded_to_mark_as_often_as_weirs_switch_on_each_half_of_the_ramp() {
    const TWINS: u16 = 16;
    let passages = recorded(Case::RED);
    // Each id gives Weir's switch other random numbers.
    let twins = (0..TWINS).map(|id| Twin::follow_as(id, Case::RED, &passages).unwrap());
    let draws = Vec::from_iter(twins.flat_map(|twin| twin.draws));
    for part in [(false, false), (false, true), (true, false), (true, true)] {
        let is_in_part = |draw: &&Draw| (draw.at_departure, draw.along > 0.5) == part;
        let count = |of: fn(&Draw) -> bool| {
            let counted = draws.iter().filter(is_in_part).filter(|draw| of(draw));
            counted.count() as f64 / f64::from(TWINS)
        };
        let [frames, ours, theirs] = [count(|_| true), count(|d| d.ours), count(|d| d.theirs)];
        let line = format!("{part:?}: of {frames} frames BMv2 marked {theirs}, and Weir {ours:.1}");
        println!("{line}");
        let deviation = (ours * (1.0 - ours / frames)).sqrt();
        // With fewer frames, a switch that never marked would pass.
        assert!(ours > 4.0 * deviation, "too few; record again. {line}");
        assert!((theirs - ours).abs() <= 3.0 * deviation, "{line}");
    }
}
