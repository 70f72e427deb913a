//! The completion time of a flow that has an idle network to itself.

use weir_topology::Attachment;
use weir_wire::{Bytes, Mtu, Rate, Span, wire_size};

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
    fn of(payload: Bytes, mtu: Mtu) -> Self {
        let before_last = payload.0.saturating_sub(1) / mtu.segment().0;
        let rest = payload.0 - before_last * mtu.segment().0;
        let last = wire_size(HEADERS + rest as usize);
        Self { before_last, last }
    }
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
pub fn completion_time(payload: Bytes, path: &[Attachment], mtu: Mtu) -> Span {
    let (frames, full) = (Frames::of(payload, mtu), mtu.wire_size());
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
            first_so_far += hop.rate.time_for(full);
            slowest = slowest.min(hop.rate);
            let others = slowest.time_for(Bytes(full.0.saturating_mul(after_first)));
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
    fn frame_by_frame(mut payload: u64, path: &[Attachment], mtu: Mtu) -> Span {
        let mut free_at = vec![Span::ZERO; path.len()];
        let mut arrival = Span::ZERO;
        while payload > 0 {
            let carried = payload.min(u64::from(mtu.get()) - 52);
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
        let gbps = prop::sample::select(vec![1, 10, 25, 40, 100, 400, 1600]);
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
            rest in prop_oneof![Just(1), Just(9000), 1..=9000u64],
            mtu in prop_oneof![Just(1500), 576..=9000u32],
            path in prop::collection::vec(hop(), 1..7),
        ) {
            let (segment, mtu) = (u64::from(mtu) - 52, Mtu::try_from(mtu).unwrap());
            let payload = full * segment + rest.min(segment);
            let modelled = frame_by_frame(payload, &path, mtu);
            prop_assert_eq!(completion_time(Bytes(payload), &path, mtu), modelled);
        }
    }
}
