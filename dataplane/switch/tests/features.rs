//! RED, classes and programs, through the Node contract.

use etherparse::{Ipv4Header, PacketBuilder};
use proptest::prelude::*;
use weir_switch::*;
use weir_wire::plugin::{About, Configured, Values};
use weir_wire::{Class, Classes, LinkConfig, Node, PortId, Rate, Recorder, Span, Time};

/// Two ports at 1 Gb/s; everything leaves by port 1.
fn config(buffer: u32, ecn_threshold: Option<Depth>) -> SwitchConfig {
    let port = PortConfig {
        link: LinkConfig {
            rate: Some(Rate::from_gbps(1)),
            ..LinkConfig::default()
        },
        buffer: Depth::Packets(buffer),
        ecn_threshold,
        discipline: Discipline::DropTail,
        allocation: None,
    };
    let routes = vec![Route {
        first: [0; 4].into(),
        last: [255; 4].into(),
        ports: vec![PortId(1)],
    }];
    let balance = Balance::Ecmp;
    SwitchConfig {
        id: 0,
        seed: 1,
        base_rtt: Span::from_micros(100),
        forwarding: Forwarding::Routed { routes, balance },
        shared_buffer: None,
        ports: vec![port; 2],
    }
}

fn features(edit: impl Fn(&mut PortFeatures)) -> SwitchFeatures {
    let mut features = SwitchFeatures::default();
    features.ports = vec![PortFeatures::default(); 2];
    features.ports.iter_mut().for_each(edit);
    features
}

/// An ECN-capable TCP frame, whose class is in its DSCP.
fn frame(class: u8, payload: usize) -> Vec<u8> {
    let mut ip = Ipv4Header::new(0, 64, 6.into(), [10, 0, 0, 1], [10, 0, 0, 2]).unwrap();
    (ip.dscp, ip.ecn) = ((class << 3).try_into().unwrap(), 2.try_into().unwrap());
    let headers = etherparse::IpHeaders::Ipv4(ip, Default::default());
    let builder = PacketBuilder::ethernet2([2; 6], [4; 6]).ip(headers);
    let mut frame = Vec::new();
    let builder = builder.tcp(1, 2, 0, 100);
    builder.write(&mut frame, &vec![0; payload]).unwrap();
    frame
}

fn ip_of(frame: &[u8]) -> Ipv4Header {
    Ipv4Header::from_slice(&frame[14..]).unwrap().0
}

#[test]
fn red_marks_with_its_stated_probability() {
    const ARRIVALS: u64 = 20_000;
    let red = features(|port| port.red = Some(Red::new(Depth::Packets(50), 0.2)));
    for (found, expected) in [(10, 0.0), (20, 0.05), (30, 0.1), (50, 0.2), (51, 1.0)] {
        let mut switch = Switch::with_features(config(100, Some(Depth::Packets(10))), &red);
        let (mut io, mut now) = (Recorder::default(), Time::ZERO);
        for _ in 0..found + 2 {
            switch.receive(now, PortId(0), frame(0, 46), &mut io);
        }
        let before = switch.ports()[1].counters().marks;
        // One arrives as each leaves, so all find the same queue.
        for _ in 0..ARRIVALS {
            now += Span::from_nanos(124 * 8);
            switch.receive(now, PortId(0), frame(0, 46), &mut io);
            assert_eq!(switch.ports()[1].waiting(), found + 1);
        }
        let marks = switch.ports()[1].counters().marks;
        let share = (marks - before) as f64 / ARRIVALS as f64;
        let deviation = f64::sqrt(expected * (1.0 - expected) / ARRIVALS as f64);
        assert!(
            (share - expected).abs() <= 3.0 * deviation,
            "{found}: {share}"
        );
        switch.advance(Time::at(Span::from_secs(1)), &mut io);
        let marked = io
            .sent
            .iter()
            .filter(|sent| ip_of(&sent.2).ecn.value() == 3);
        assert_eq!(marked.count() as u64, marks);
    }
}

#[test]
fn a_class_that_fills_the_buffer_makes_way_for_another() {
    let classes = features(|port| port.classes = Classes::strict(2));
    let (mut switch, mut io) = (
        Switch::with_features(config(6, None), &classes),
        Recorder::default(),
    );
    // Class 7 is served as the last.
    for class in [7; 8].into_iter().chain([0; 5]) {
        switch.receive(Time::ZERO, PortId(0), frame(class, 100), &mut io);
    }
    switch.advance(Time::at(Span::from_secs(1)), &mut io);
    let order = Vec::from_iter(io.sent.iter().map(|sent| ip_of(&sent.2).dscp.value() >> 3));
    assert_eq!(order, [7, 0, 0, 0, 7, 7, 7]);
    let counters = switch.ports()[1].counters();
    assert_eq!((counters.evicted, counters.queue_full), (3, 3));
}

/// Does all that a program can, by the length of each packet.
struct Busy(i64);

impl Program for Busy {
    fn on_arrival(&mut self, packet: &mut PacketView<'_>, ports: &mut Ports<'_>) -> Verdict {
        self.0 += 1;
        let (kind, class) = (packet.payload().0 % 8, packet.class());
        match kind {
            0 => ports.send(packet.ingress(), &[2; 60]),
            1 => ports.pause(packet.egress(), class, ports.now() + Span::from_micros(30)),
            2 => packet.set_class(Class::new(1)),
            3 => return Verdict::Trim,
            4 => return Verdict::Drop,
            _ => {}
        }
        Verdict::Forward
    }

    fn on_departure(&mut self, packet: &mut PacketView<'_>, ports: &mut Ports<'_>) {
        self.0 -= 1;
        assert_eq!(i64::from(ports.state(packet.egress()).waiting), self.0);
    }

    fn on_drop(&mut self, _: &mut PacketView<'_>, _: &mut Ports<'_>) {
        self.0 -= 1;
    }
}

struct Idle;

impl Program for Idle {}

static BUSY: ProgramType = ProgramType::new(About::new("busy", ""), |_, _| Box::new(Busy(0)));
static IDLE: ProgramType = ProgramType::new(About::new("idle", ""), |_, _| Box::new(Idle));

fn arrivals() -> impl Strategy<Value = Vec<(u64, u8, usize)>> {
    prop::collection::vec((0..9000u64, 0..4u8, 0..1460usize), 1..150)
}

/// With `is_late`, the switch is called only for arrivals, and not at its deadlines.
fn drive(
    mut switch: Switch<Vec<u8>>,
    arrivals: &[(u64, u8, usize)],
    is_late: bool,
) -> (Switch<Vec<u8>>, Recorder) {
    let (mut io, mut now) = (Recorder::default(), Time::ZERO);
    for &(gap, class, payload) in arrivals {
        now += Span::from_nanos(gap);
        while !is_late && switch.deadline() < now {
            switch.advance(switch.deadline(), &mut io);
        }
        switch.receive(now, PortId(0), frame(class, payload), &mut io);
    }
    switch.advance(now + Span::from_secs(1), &mut io);
    (switch, io)
}

proptest! {
    #[test]
    fn a_program_that_does_nothing_changes_nothing(arrivals in arrivals(), queue in 0..QUEUES.len()) {
        let mut config = config(8, Some(Depth::Packets(3)));
        config.ports[1].discipline = QUEUES[queue].configure(Values::default());
        let mut idle = SwitchFeatures::default();
        idle.programs.push(Configured::new(&IDLE, Values::default()));
        let (mut plain, expected) = drive(Switch::new(config.clone()), &arrivals, true);
        let (mut programmed, found) = drive(Switch::with_features(config, &idle), &arrivals, false);
        prop_assert_eq!(found.sent, expected.sent);
        let end = Time::at(Span::from_secs(2));
        let [plain, programmed] = [&mut plain, &mut programmed].map(|switch| {
            let port = &mut switch.ports_mut()[1];
            (*port.counters(), port.meter(end).time_at_length().to_vec())
        });
        prop_assert_eq!(programmed, plain);
    }

    #[test]
    fn a_busy_program_loses_no_frame_uncounted_and_bears_late_calls(arrivals in arrivals()) {
        let mut busy = features(|port| port.classes = Classes::dwrr(&[3, 1, 2]));
        busy.programs.push(Configured::new(&BUSY, Values::default()));
        let run = |is_late| drive(Switch::with_features(config(8, None), &busy), &arrivals, is_late);
        let ((switch, io), (_, late)) = (run(false), run(true));
        prop_assert_eq!(&io.sent, &late.sent);
        let counters = switch.ports().iter().map(Port::counters);
        let made: u64 = counters.clone().map(|port| port.originated).sum();
        let dropped: u64 = counters.flat_map(PortCounters::drops).map(|cause| cause.1).sum();
        prop_assert_eq!(arrivals.len() as u64 + made, io.sent.len() as u64 + dropped);
        prop_assert_eq!(arrivals.len() as u64 + io.allocated, io.sent.len() as u64 + io.freed);
        for (_, _, frame) in io.sent.iter().filter(|sent| sent.0 == PortId(1)) {
            let ip = ip_of(frame);
            prop_assert_eq!(ip.header_checksum, ip.calc_header_checksum());
            prop_assert_eq!(usize::from(ip.total_len) + 14, frame.len());
            prop_assert!(ip.dscp.value() & 7 == 0 || frame.len() == 54);
        }
    }
}
