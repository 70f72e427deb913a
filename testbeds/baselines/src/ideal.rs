//! The completion time of a flow that has an idle network to itself.

use weir_topology::Attachment;
use weir_wire::{Bytes, Rate, Span, wire_size};

/// The payload of a full TCP segment with timestamps.
const PAYLOAD: u64 = 1448;
/// Ethernet, IPv4 and TCP with timestamps. This is also the length of an ACK.
const HEADERS: usize = 66;

/// A message cut into plain TCP frames.
struct Frames {
    /// How many full frames come before the last.
    before_last: u64,
    /// The last frame's size on the wire.
    last: Bytes,
}

impl Frames {
    const FULL: Bytes = wire_size(HEADERS + PAYLOAD as usize);

    fn of(payload: Bytes) -> Self {
        let before_last = payload.0.saturating_sub(1) / PAYLOAD;
        let rest = payload.0 - before_last * PAYLOAD;
        let last = wire_size(HEADERS + rest as usize);
        Self { before_last, last }
    }

    fn full(count: u64) -> Bytes {
        Bytes(Self::FULL.0.saturating_mul(count))
    }
}

/// The link time, in bytes, that `payload` takes as plain TCP frames.
pub fn on_the_wire(payload: Bytes) -> Bytes {
    let frames = Frames::of(payload);
    Frames::full(frames.before_last) + frames.last
}

/// The link time of a sender's frames that carry no payload: its FIN and its last ACK, and with a
/// `handshake` its SYN.
pub fn control_frames(handshake: bool) -> Bytes {
    Bytes(wire_size(HEADERS).0 * (2 + u64::from(handshake)))
}

/// The time from the first bit sent until the last ACK is back, with frames sent back to back.
///
/// A frame leaves a hop once it has arrived and the frame before it has left. Unrolled, that makes
/// the last frame's arrival the longest of these chains, one for each hop: the full frames cross
/// all hops up to that one, paced by the slowest of them, and the last frame goes on from there.
pub fn completion_time(payload: Bytes, path: &[Attachment]) -> Span {
    let frames = Frames::of(payload);
    let across = |size| {
        let times = path.iter().map(|hop| hop.rate.time_for(size));
        times.fold(Span::ZERO, |sum, time| sum + time)
    };
    let mut last_onwards = across(frames.last);
    let mut longest = last_onwards;
    if let Some(after_first) = frames.before_last.checked_sub(1) {
        let mut first_so_far = Span::ZERO;
        let mut slowest = Rate::from_bps(u64::MAX);
        for hop in path {
            first_so_far += hop.rate.time_for(Frames::FULL);
            slowest = slowest.min(hop.rate);
            let others = slowest.time_for(Frames::full(after_first));
            longest = longest.max(first_so_far + others + last_onwards);
            last_onwards = last_onwards - hop.rate.time_for(frames.last);
        }
    }
    let propagation = path.iter().fold(Span::ZERO, |sum, hop| sum + hop.delay);
    longest + across(wire_size(HEADERS)) + propagation * 2
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use weir_topology::{Endpoint, NodeId};
    use weir_wire::{Impairments, PortId};

    use super::*;

    /// Moves every frame over every hop, and then the ACK back.
    fn frame_by_frame(mut payload: u64, path: &[Attachment]) -> Span {
        let mut free_at = vec![Span::ZERO; path.len()];
        let mut arrival = Span::ZERO;
        while payload > 0 {
            let carried = payload.min(1448);
            payload -= carried;
            arrival = Span::ZERO;
            for (hop, free_at) in path.iter().zip(&mut free_at) {
                *free_at = arrival.max(*free_at) + hop.rate.time_for(Bytes(carried + 66 + 24));
                arrival = *free_at + hop.delay;
            }
        }
        let back = |time, hop: &Attachment| time + hop.rate.time_for(Bytes(90)) + hop.delay;
        path.iter().fold(arrival, back)
    }

    fn hop() -> impl Strategy<Value = Attachment> {
        let gbps = prop::sample::select(vec![1, 10, 25, 40, 100, 400]);
        (gbps, 0..50_000u64).prop_map(|(gbps, nanos)| Attachment {
            peer: Endpoint {
                node: NodeId(0),
                port: PortId(0),
            },
            impairments: Impairments::default(),
            rate: Rate::from_gbps(gbps),
            delay: Span::from_nanos(nanos),
        })
    }

    proptest! {
        #[test]
        fn the_closed_form_equals_a_frame_by_frame_model(
            full in 0..40u64,
            rest in prop_oneof![Just(1), Just(1448), 1..=1448u64],
            path in prop::collection::vec(hop(), 1..7),
        ) {
            let payload = full * 1448 + rest;
            prop_assert_eq!(completion_time(Bytes(payload), &path), frame_by_frame(payload, &path));
        }
    }

    #[test]
    fn every_frame_pays_for_headers_preamble_and_gap() {
        assert_eq!(on_the_wire(Bytes(1448)), Bytes(1538));
        assert_eq!(on_the_wire(Bytes(1449)), Bytes(1538 + 91));
    }
}
