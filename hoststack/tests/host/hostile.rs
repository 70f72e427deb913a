//! Floods, forgeries and lies beside an honest flow. `docs/limits.md` states what these hold.
//!
//! Memory is what the whole network gains on the heap, as the allocator counts it.

use std::cell::RefCell;
use std::net::{Ipv4Addr, SocketAddrV4};
use std::rc::Rc;

use etherparse::{PacketBuilder, TcpHeader};
use weir_hoststack::{Closure, ConnectionId, EventKind, Message, Payload};
use weir_wire::header::shim::{self, Flags, Kbps, Nanos, Shim};
use weir_wire::header::{self, Body, Mac};
use weir_wire::{Bytes, Random, Span};

use crate::star::{Star, address, service};
use crate::{events, transport};

const HONEST: usize = 0;
const SERVER: usize = 1;
const OTHER: usize = 2;
/// Frames in queues and on links come and go by less than this.
const NOISE: i64 = 400_000;
/// Where the IPv4 header ends.
const TRANSPORT: usize = 34;

fn millis(millis: u64) -> Span {
    Span::from_millis(millis)
}

fn heap_gained(work: impl FnOnce()) -> i64 {
    allocation_counter::measure(work).bytes_current
}

/// A segment for the server, from a station on the spare port.
fn forged(station: u32, from: Ipv4Addr, tcp: TcpHeader, payload: &[u8]) -> Vec<u8> {
    let [a, b, c, d] = station.to_be_bytes();
    let (to, mut frame) = (address(SERVER), Vec::new());
    PacketBuilder::ethernet2([6, 0, a, b, c, d], Mac::derived_from(to).0)
        .ipv4(from.octets(), to.octets(), 64)
        .tcp_header(tcp)
        .write(&mut frame, payload)
        .unwrap();
    frame
}

/// Injects `count` frames, 200,000 a second: 13% of the link if they are of the least size.
fn flood(star: &mut Star, count: u32, mut frame: impl FnMut() -> Vec<u8>) {
    for _ in 0..count {
        star.inject(frame());
        star.run(Span::from_micros(5));
    }
}

/// Floods twice beside an honest flow to the server. The first may fill tables up to `bound`; the
/// second must add nothing, and leave the honest flow most of the link.
#[track_caller]
fn withstands(star: &mut Star, bound: i64, mut frame: impl FnMut() -> Vec<u8>) {
    let honest = (HONEST, star.flow(HONEST, SERVER, Message::ENDLESS));
    star.run(millis(10));
    let first = heap_gained(|| flood(star, 40_000, &mut frame));
    let mut second = 0;
    let share = star.share_during(honest, |star| {
        second = heap_gained(|| flood(star, 40_000, &mut frame));
    });
    println!("heap {first} B, then {second} B more; share {share:.2}");
    assert!(first < bound && second < NOISE && share > 0.75);

    star.flow(OTHER, SERVER, Bytes(100_000));
    flood(star, 4_000, &mut frame);
    let news = events(&mut star.hosts[OTHER]);
    assert_eq!(news, [EventKind::Connected, EventKind::MessageAcked]);
    assert_eq!(star.hosts[SERVER].counters().corrupt_segments, 0);
}

#[test]
fn a_flood_of_syns_fills_one_table_and_stops_nobody() {
    let (mut star, mut random) = (Star::new("dctcp"), Random::new(1, "flood", 0));
    withstands(&mut star, 12_000_000, || {
        let mut syn = TcpHeader::new(random.bits() as u16, 80, random.bits() as u32, 1000);
        syn.syn = true;
        let from = Ipv4Addr::from_bits(0x0b00_0000 + random.below(1 << 24) as u32);
        forged(0, from, syn, &[])
    });
    let server = &mut star.hosts[SERVER];
    assert!(server.counters().connections_shed > 70_000);
    let accepted = |news: &&EventKind| matches!(news, EventKind::Accepted { .. });
    assert_eq!(events(server).iter().filter(accepted).count(), 2);
}

#[test]
fn a_flood_of_mac_addresses_fills_one_table_and_stops_nobody() {
    let (mut star, mut station) = (Star::new("dctcp"), 0);
    withstands(&mut star, 1_500_000, || {
        station += 1;
        let mut reset = TcpHeader::new(9, 9, 0, 0);
        reset.rst = true;
        forged(station, Ipv4Addr::new(11, 0, 0, 1), reset, &[])
    });
    // The hosts that were known stay known, so their frames are not copied to a third.
    let strays = star.hosts[OTHER].counters().not_ours;
    assert!(strays < 5, "{strays}");
}

/// The header of the latest segment that host `from` has sent.
fn watch(star: &mut Star, from: usize) -> Rc<RefCell<TcpHeader>> {
    let latest = Rc::new(RefCell::new(TcpHeader::default()));
    let seen = latest.clone();
    star.meddle = Box::new(move |host, frame| {
        if host == from && frame[12..14] == [8, 0] {
            seen.replace(TcpHeader::from_slice(&frame[TRANSPORT..]).unwrap().0);
        }
        true
    });
    latest
}

/// RFC 5961. The forger knows the ports, and always hits the window; RFC 793 would obey each reset.
#[test]
fn forged_resets_and_syns_within_the_window_end_nothing() {
    let (mut star, mut random) = (Star::new("dctcp"), Random::new(1, "forger", 0));
    let latest = watch(&mut star, HONEST);
    withstands(&mut star, NOISE, || {
        let real = latest.borrow();
        let seq = (real.sequence_number).wrapping_add(10_000 + random.below(8 << 20) as u32);
        let mut tcp = TcpHeader::new(real.source_port, 80, seq, 0);
        *[&mut tcp.rst, &mut tcp.syn][random.below(2) as usize] = true;
        forged(0, address(HONEST), tcp, &[])
    });
    assert_eq!(star.hosts[SERVER].counters().no_connection, 0);
}

/// The flow runs through all 2^32 sequence numbers, so it wraps wherever it began.
#[test]
fn a_lossy_flow_outlasts_its_sequence_numbers() {
    const SIZE: Bytes = Bytes((1 << 32) + 10_000_000);
    let (mut star, mut random) = (Star::new("reno"), Random::new(1, "loss", 0));
    star.meddle = Box::new(move |_, _| !random.chance(0.001));
    let id = star.flow(HONEST, SERVER, SIZE);
    let gained = heap_gained(|| star.run(Span::from_secs(60)));
    let stats = star.hosts[HONEST].stats(id).unwrap();
    let counters = *star.hosts[SERVER].counters();
    assert_eq!((stats.acked, counters.verified), (SIZE, SIZE));
    assert!(counters.corrupt_segments == 0 && stats.retransmits > 1000);
    assert!(gained < NOISE, "{gained}");
}

#[test]
fn peers_that_never_read_cost_their_buffers_and_no_more() {
    const PEERS: usize = 50;
    const WINDOW: usize = 1 << 16;
    let mut star = Star::new("dctcp");
    let small = transport("dctcp", |t| t.receive_window = Bytes(WINDOW as u64));
    let deaf = SocketAddrV4::new(address(OTHER), 81);
    let listening = star.hosts[OTHER].listen(81, small.clone(), Payload::Bytes);
    listening.unwrap();
    let mut connect =
        || star.hosts[SERVER].connect(star.now, 0, deaf, small.clone(), Payload::Bytes);
    let stalled = [(); PEERS].map(|()| connect().unwrap());
    let mut taken = 0;
    let mut push = |star: &mut Star, pause| {
        for _ in 0..100 {
            for id in stalled {
                let written = star.hosts[SERVER].write(star.now, id, &[7; WINDOW]);
                taken += written.unwrap();
            }
            star.run(pause);
        }
    };
    let filling = heap_gained(|| push(&mut star, millis(10)));
    // Long past the time that a silent peer is given.
    let waiting = heap_gained(|| push(&mut star, millis(3_000)));
    assert_eq!(taken, PEERS * 2 * WINDOW);
    assert!(filling < taken as i64 + 2 * NOISE, "{filling}");
    assert!(waiting < NOISE, "{waiting}");

    let honest = (SERVER, star.flow(SERVER, OTHER, Message::ENDLESS));
    assert!(star.share_during(honest, |star| star.run(millis(100))) > 0.9);
}

#[test]
fn peers_that_never_read_share_one_budget_and_a_reader_goes_on() {
    const BUDGET: i64 = 2 << 20;
    const PEERS: i64 = 20;
    let mut star = Star::configured("dctcp", |host| host.max_buffered = Bytes(BUDGET as u64));
    let (dctcp, to) = (
        transport("dctcp", |_| {}),
        SocketAddrV4::new(address(SERVER), 81),
    );
    let listening = star.hosts[SERVER].listen(81, dctcp.clone(), Payload::Bytes);
    listening.unwrap();
    let connect = |star: &mut Star| {
        let id = star.hosts[OTHER].connect(star.now, 0, to, dctcp.clone(), Payload::Bytes);
        star.run(millis(1));
        (
            id.unwrap(),
            star.hosts[SERVER].next_event().unwrap().connection,
        )
    };
    let (writer, reader) = connect(&mut star);
    let deaf = Vec::from_iter((0..PEERS).map(|_| connect(&mut star).0));
    let chunk = Vec::from_iter((0..251 << 8).map(|at| (at % 251) as u8));
    let gained = heap_gained(|| {
        for _ in 0..500 {
            for &id in &deaf {
                star.hosts[OTHER].write(star.now, id, &chunk).unwrap();
            }
            star.run(millis(2));
        }
    });
    // Their windows alone would let each end hold 16 MiB for each peer.
    assert!(
        gained < 2 * (BUDGET + PEERS * (64 << 10) + NOISE),
        "{gained}"
    );
    assert!(star.hosts[SERVER].counters().no_memory > 0);

    let (mut written, mut read, mut out) = (0, 0, vec![0; chunk.len() - 251]);
    for _ in 0..1000 {
        let next = &chunk[written % 251..];
        written += star.hosts[OTHER].write(star.now, writer, next).unwrap();
        star.run(Span::from_micros(100));
        let len = star.hosts[SERVER].read(star.now, reader, &mut out).unwrap();
        assert!(out[..len] == chunk[read % 251..][..len]);
        read += len;
    }
    let share = read as f64 * 8.0 / 1e8;
    println!("heap {gained} B; share {share:.2}");
    assert!(share > 0.85);
}

#[test]
fn a_receiver_over_its_budget_shuts_its_window_and_opens_it_at_a_read() {
    const SIZE: usize = 3 << 20;
    let bytes = Vec::from_iter((0..SIZE).map(|at| (at % 251) as u8));
    for name in ["reno", "dctcp", "pfabric", "rcp", "d3", "pdq"] {
        let mut star = Star::configured(name, |host| {
            if host.address == address(SERVER) {
                host.max_buffered = Bytes(1 << 20);
            }
        });
        let (usual, to) = (
            transport(name, |_| {}),
            SocketAddrV4::new(address(SERVER), 81),
        );
        let listening = star.hosts[SERVER].listen(81, usual.clone(), Payload::Bytes);
        listening.unwrap();
        // Both are offered all of the memory, so that each has its window shut on data in flight.
        let readers = [HONEST, OTHER].map(|host| {
            let id = star.hosts[host].connect(star.now, 0, to, usual.clone(), Payload::Bytes);
            star.run(millis(1));
            assert_eq!(
                star.hosts[host].write(star.now, id.unwrap(), &bytes),
                Ok(SIZE)
            );
            let mut news = std::iter::from_fn(|| star.hosts[SERVER].next_event());
            let accepted = news.find(|event| matches!(event.kind, EventKind::Accepted { .. }));
            accepted.unwrap().connection
        });
        star.run(millis(500));
        let before = star.hosts[SERVER].counters().received;
        star.run(Span::from_secs(45));
        let probes = star.hosts[SERVER].counters().received - before;
        assert!(probes < 100, "{name}: {probes}");

        let mut read = [Vec::<u8>::new(), Vec::new()];
        for _ in 0..1000 {
            for (&id, read) in readers.iter().zip(&mut read) {
                let mut out = [0; 100_000];
                let len = star.hosts[SERVER].read(star.now, id, &mut out).unwrap();
                read.extend(&out[..len]);
            }
            star.run(Span::from_micros(500));
        }
        assert!(read.iter().all(|read| *read == bytes), "{name}");
    }
}

#[test]
fn a_path_that_carries_only_small_frames_ends_in_a_timeout() {
    let mut star = Star::new("reno");
    star.meddle = Box::new(|_, frame| frame.len() < 1400);
    star.flow(HONEST, SERVER, Bytes(100_000));
    star.run(Span::from_secs(45));
    let last = events(&mut star.hosts[HONEST]).pop();
    assert!(
        matches!(last, Some(EventKind::Closed(Closure::TimedOut, _))),
        "{last:?}"
    );
}

/// Claims all that a shim can: no bytes left, no time left, and the longest intervals.
fn lie(frame: &mut [u8]) {
    let Ok((_, Body::Ipv4(mut datagram))) = header::parse(frame, frame.len()) else {
        return;
    };
    let Some((bytes, _)) = datagram.shim_and_segment() else {
        return;
    };
    let most = u32::MAX.into();
    if let Some(shim) = shim::Ranked::view_mut(bytes) {
        shim.rank = 1.into();
    } else if let Some(shim) = shim::Rcp::view_mut(bytes) {
        shim.rtt = Nanos(most);
    } else if let Some(shim) = shim::D3::view_mut(bytes) {
        shim.desired = Kbps(990_000.into());
        shim.previous_desired = shim.desired;
    } else if let Some(shim) = shim::Pdq::view_mut(bytes) {
        (shim.deadline, shim.remaining) = (0.into(), most);
        (shim.rtt, shim.probe_interval) = (Nanos(most), u16::MAX.into());
    }
}

/// An honest flow to the server, and a longer one that has lied for 50 ms.
fn beside_a_liar(protocol: &'static str) -> (Star, (usize, ConnectionId)) {
    let mut star = Star::new(protocol);
    star.meddle = Box::new(|host, frame| {
        if host == OTHER {
            lie(frame);
        }
        true
    });
    let honest = (HONEST, star.flow(HONEST, SERVER, Bytes(500_000_000)));
    star.run(millis(10));
    star.flow(OTHER, SERVER, Bytes(900_000_000));
    star.run(millis(50));
    (star, honest)
}

#[test]
fn a_liar_wins_the_link_and_loses_it_when_it_vanishes() {
    for protocol in ["pfabric", "d3", "pdq"] {
        let (mut star, honest) = beside_a_liar(protocol);
        let during = star.share_during(honest, |star| star.run(millis(200)));
        star.hosts[OTHER].set_link_up(false);
        star.run(millis(200));
        let after = star.share_during(honest, |star| star.run(millis(50)));
        println!("{protocol}: a share of {during:.2} beside the liar, then {after:.2}");
        assert!(during < 0.2 && after > 0.85, "{protocol}");
    }
}

#[test]
fn a_false_round_trip_time_stalls_rcp_only_for_a_while() {
    let (mut star, honest) = beside_a_liar("rcp");
    let lost = |star: &Star| star.switch.ports()[SERVER].counters().queue_full;
    star.run(millis(200));
    star.meddle = Box::new(|_, _| true);
    star.run(millis(1000));
    // Only a law that answers within a few round trips makes room for two more flows.
    star.flow(OTHER, SERVER, Bytes(900_000_000));
    star.flow(HONEST, SERVER, Bytes(900_000_000));
    star.run(millis(20));
    let before = lost(&star);
    let share = star.share_during(honest, |star| star.run(millis(50)));
    let waiting = star.switch.ports()[SERVER].waiting();
    println!("rcp: a share of {share:.2}, with {waiting} waiting");
    assert!((0.2..0.27).contains(&share) && waiting < 20 && lost(&star) == before);
}

#[test]
fn requests_for_countless_flows_leave_no_state_behind() {
    for (protocol, tag) in [
        ("pfabric", shim::Ranked::TAG),
        ("rcp", shim::Rcp::TAG),
        ("d3", shim::D3::TAG),
        ("pdq", shim::Pdq::TAG),
    ] {
        let (mut star, mut random) = (Star::new(protocol), Random::new(1, protocol, 0));
        let honest = (HONEST, star.flow(HONEST, SERVER, Message::ENDLESS));
        star.run(millis(10));
        let request = || {
            let length = shim::len_of(tag).unwrap() + TcpHeader::MIN_LEN;
            let mut body: Vec<_> = (0..length).map(|_| random.bits() as u8).collect();
            body[..2].copy_from_slice(&[tag, Flags::REQUEST.bits()]);
            if let Some(shim) = shim::D3::view_mut(&mut body) {
                shim.hops = 0;
            } else if let Some(shim) = shim::Pdq::view_mut(&mut body) {
                shim.paused_by = 0.into();
            }
            let (to, mut frame) = (*service(SERVER).ip(), Vec::new());
            PacketBuilder::ethernet2([6; 6], Mac::derived_from(to).0)
                .ipv4([11, 0, 0, 1], to.octets(), 64)
                .write(&mut frame, header::Ipv4::SHIM.into(), &body)
                .unwrap();
            frame
        };
        let gained = heap_gained(|| flood(&mut star, 40_000, request));
        star.run(millis(1000));
        let after = star.share_during(honest, |star| star.run(millis(50)));
        println!("{protocol}: heap {gained} B, then a share of {after:.2}");
        assert!(gained < NOISE && after > 0.85, "{protocol}");
    }
}

#[test]
fn a_forged_syn_draws_no_pulls_from_ndp() {
    let mut ndp = shim::Ndp::default();
    (ndp.head.tag, ndp.head.flags, ndp.count) = (shim::Ndp::TAG, Flags::REQUEST, 100_000.into());
    assert_draws_only_syn_acks("ndp", zerocopy::IntoBytes::as_bytes(&ndp));
}

#[test]
fn a_forged_syn_draws_no_credits_from_expresspass() {
    let mut request = shim::ExpressPass::default();
    (request.head.tag, request.head.flags) = (shim::ExpressPass::TAG, Flags::REQUEST);
    request.backlog = 1000.into();
    assert_draws_only_syn_acks("expresspass", zerocopy::IntoBytes::as_bytes(&request));
}

#[track_caller]
fn assert_draws_only_syn_acks(protocol: &'static str, shim: &[u8]) {
    let mut star = Star::new(protocol);
    let mut syn = TcpHeader::new(7, service(SERVER).port(), 0, 1000);
    let (from, to, mut frame) = ([11, 0, 0, 1], address(SERVER), Vec::new());
    syn.syn = true;
    syn.checksum = syn.calc_checksum_ipv4_raw(from, to.octets(), &[]).unwrap();
    let body = [shim, &syn.to_bytes()].concat();
    PacketBuilder::ethernet2([6; 6], Mac::derived_from(to).0)
        .ipv4(from, to.octets(), 64)
        .write(&mut frame, header::Ipv4::SHIM.into(), &body)
        .unwrap();
    star.inject(frame);
    star.run(millis(5));
    let server = &star.hosts[SERVER];
    assert_eq!(server.connection_count(), 1);
    // Only the SYN-ACK, each millisecond.
    assert!(server.link().counters().packets <= 6);
}
