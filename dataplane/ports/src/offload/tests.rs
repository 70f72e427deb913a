use etherparse::{IpHeaders, Ipv4Header, PacketBuilder, PacketBuilderStep};
use proptest::prelude::*;

use super::*;

fn ip(ipv6: bool, id: u16) -> PacketBuilderStep<IpHeaders> {
    let ethernet = PacketBuilder::ethernet2([2; 6], [4; 6]);
    if ipv6 {
        return ethernet.ipv6([1; 16], [2; 16], 64);
    }
    let mut header = Ipv4Header::new(
        0,
        64,
        etherparse::IpNumber::TCP,
        [10, 0, 0, 1],
        [10, 0, 0, 2],
    )
    .unwrap();
    header.identification = id;
    ethernet.ip(IpHeaders::Ipv4(header, Default::default()))
}

/// The `number`th piece of a segment with CWR, PSH and FIN, whose numbers are about to wrap.
fn tcp(ipv6: bool, number: u16, last: bool, payload: &[u8]) -> Vec<u8> {
    let sequence = (u32::MAX - 1500).wrapping_add(u32::from(number) * 1000);
    let mut builder = ip(ipv6, u16::MAX.wrapping_add(number)).tcp(1, 2, sequence, 3);
    if number == 0 {
        builder = builder.cwr();
    }
    if last {
        builder = builder.psh().fin();
    }
    let mut frame = Vec::new();
    builder.write(&mut frame, payload).unwrap();
    frame
}

fn finished(frame: &[u8], offloads: Offloads) -> (Vec<Vec<u8>>, PortCounters) {
    let mut pool = Pool::new(8, weir_wire::Mtu::STANDARD).unwrap();
    let (mut counters, mut packets) = Default::default();
    finish(frame, offloads, &mut pool, &mut counters, &mut packets);
    let frames = packets.iter().map(|p| p.bytes().to_vec()).collect();
    packets.into_iter().for_each(|packet| pool.free(packet));
    (frames, counters)
}

const IN_THOUSANDS: Offloads = Offloads {
    checksum: None,
    segment_size: 1000,
    vlan_tag: None,
};

#[test]
fn a_long_segment_becomes_the_frames_that_etherparse_builds() {
    let payload: Vec<u8> = (0..3333).map(|at| (at % 251) as u8).collect();
    for ipv6 in [false, true] {
        let pieces = payload.chunks(1000).zip(0..);
        let expected = pieces.map(|(piece, number)| tcp(ipv6, number, number == 3, piece));
        let (frames, _) = finished(&tcp(ipv6, 0, true, &payload), IN_THOUSANDS);
        assert!(frames.into_iter().eq(expected));
    }
}

#[test]
fn what_cannot_be_finished_is_counted() {
    let long = tcp(false, 0, true, &[0; 10_000]);
    assert_eq!(finished(&long, IN_THOUSANDS).1.drops.rx_no_buffer, 2);
    assert_eq!(finished(&long, Offloads::default()).1.drops.rx_oversize, 1);
}

#[test]
fn only_a_partial_checksum_is_completed() {
    for ipv6 in [false, true] {
        let mut udp = Vec::new();
        ip(ipv6, 0).udp(1, 2).write(&mut udp, b"odd").unwrap();
        for good in [udp, tcp(ipv6, 0, true, b"odd")] {
            let mut frame = good.clone();
            *frame.last_mut().unwrap() ^= 1;
            assert!(!complete_if_partial(&mut frame), "corruption must show");

            let (mut frame, layout) = (good.clone(), Layout::of(&good).unwrap());
            let partial = layout.partial_checksum(&good);
            frame[layout.transport + layout.checksum..][..2].copy_from_slice(&partial);
            assert!(complete_if_partial(&mut frame));
            assert_eq!(frame, good);
        }
    }
}

proptest! {
    #[test]
    fn no_damage_causes_a_panic(
        ipv6: bool,
        edits in prop::collection::vec((12..74usize, any::<u8>()), 0..4),
        length in 0..140usize,
        checksum in prop::option::of((0..140usize, 0..20usize)),
        segment_size in 0..3usize,
        vlan_tag: Option<[u8; 4]>,
    ) {
        let mut frame = tcp(ipv6, 0, true, &[0; 20]);
        edits.into_iter().for_each(|(at, byte)| frame[at] = byte);
        frame.truncate(length);
        finished(&frame, Offloads { checksum, segment_size, vlan_tag });
        complete_if_partial(&mut frame);
    }
}
