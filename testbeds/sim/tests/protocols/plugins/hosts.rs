//! Senders, receivers and headers.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::*;

#[test]
fn a_paced_window_keeps_to_whichever_is_less_and_a_timer_changes_it() {
    const WINDOW: Parameter<Bytes> =
        Parameter::new("window", Bytes(1), Bytes(1)..=Bytes(1 << 30), "");
    struct Steps(Bytes, u64);
    impl CongestionControl for Steps {
        fn command(&self) -> Command {
            let (window, rate) = (self.0, Rate::from_mbps(100 * self.1));
            Command::Paced { window, rate }
        }
        fn on_congestion(&mut self, _: &Flow, _: Congestion) {}
        fn timer(&self) -> Time {
            // The last time stays in the past, and must not fire again.
            Time::at(Span::from_millis(10 * self.1.min(4)))
        }
        fn on_timer(&mut self, flow: &Flow) {
            assert_eq!(flow.now, self.timer());
            self.1 += 1;
        }
    }
    static PROFILE: Profile = Profile::new(OWN.with(&[&WINDOW])).acks_each_segment();
    static PACED: Protocol = Protocol::new(&PROFILE, |transport, _| {
        Box::new(Steps(transport.values.get(&WINDOW), 1))
    });
    let registry = Registry::new().with(&PACED);
    let long = "duration=60ms traffic.0.kind=long traffic.0.bytes= topology.jitter=0ns";
    let ample = run(&registry, STAR, &format!("{long} transport.window=1MB"));
    assert_near("paced", ample.wire_rates()[0], 2000.0 / 6.0, 0.01);
    let tight = run(
        &registry,
        STAR,
        &format!("{long} warmup=20ms transport.window=1B"),
    );
    let scheduled = "traffic.0.from=h1..h2 traffic.0.bytes=200KB controller.scheduler=fifo";
    let overrides = format!("{scheduled} topology.rate=100M transport.window=1MB");
    let ends = run(&registry, STAR, &overrides).ends();
    assert_near("the first in a scheduler's order", ends[0], 17.0, 0.05);
    let one_a_trip = 1538.0 * 8.0 / tight.plan.base_rtt.as_secs_f64() / 1e6;
    assert_near("one segment", tight.wire_rates()[0], one_a_trip, 0.01);
}

#[test]
fn acks_tell_what_was_sacked_and_the_delivery_rate() {
    static ACKS: Mutex<Vec<Ack>> = Mutex::new(Vec::new());
    struct Listener;
    impl CongestionControl for Listener {
        fn command(&self) -> Command {
            Command::Window(Bytes(40_000))
        }
        fn on_congestion(&mut self, _: &Flow, _: Congestion) {}
        fn on_ack(&mut self, _: &Flow, ack: &Ack) {
            ACKS.lock().unwrap().push(*ack);
        }
        fn on_sack(&mut self, flow: &Flow, ack: &Ack) {
            assert_eq!((ack.acked, ack.delivered), (Bytes::ZERO, ack.sacked));
            self.on_ack(flow, ack);
        }
    }
    static PROFILE: Profile = Profile::new(OWN);
    static LISTENER: Protocol = Protocol::new(&PROFILE, |_, _| Box::new(Listener));
    let acks_with = |loss: &str| {
        let narrow = "topology.kind=dumbbell topology.hosts=2 topology.core_rate=200M";
        let overrides = format!("{narrow} topology.jitter=0ns topology.loss={loss}");
        run(&Registry::new().with(&LISTENER), STAR, &overrides);
        std::mem::take(&mut *ACKS.lock().unwrap())
    };
    let lossy = acks_with("0.3%");
    let total = |of: fn(&Ack) -> Bytes| lossy.iter().map(|ack| of(ack).0).sum::<u64>();
    assert_eq!([total(|a| a.acked), total(|a| a.delivered)], [2_000_000; 2]);
    assert!(total(|ack| ack.sacked) > 50_000);
    // The first window's samples include the time for which the path was still empty.
    for ack in &acks_with("0")[30..] {
        let rate = ack.delivery_rate.unwrap().as_bps() as f64;
        assert_near("the delivery rate", rate, 200e6 * 1448.0 / 1538.0, 0.01);
    }
}

#[test]
fn entropy_spreads_a_flow_and_each_packet_has_its_class() {
    static BY_CLASS: [AtomicU64; 2] = [const { AtomicU64::new(0) }; 2];
    struct Sprayer(u16);
    impl CongestionControl for Sprayer {
        fn command(&self) -> Command {
            Command::Window(Bytes(30_000))
        }
        fn on_congestion(&mut self, _: &Flow, _: Congestion) {}
        fn route(&mut self, flow: &Flow, route: &mut Route) {
            self.0 += 1;
            route.entropy = self.0;
            route.class = Class::new((flow.offset >= Bytes(100_000)).into());
        }
    }
    struct Counter;
    impl ReceiverControl for Counter {
        fn on_segment(&mut self, segment: &Segment<'_>, _: &mut Replies<'_>) {
            assert_ne!(segment.entropy, 0);
            BY_CLASS[segment.class.index()].fetch_add(segment.len.0, Relaxed);
        }
    }
    use weir_hoststack::control::Route;
    static PROFILE: Profile = (Profile::new(OWN).header::<Header>().classes(2))
        .timeouts_only()
        .receiver(|_, _| Box::new(Counter));
    static SPRAYER: Protocol = Protocol::new(&PROFILE, |_, _| Box::new(Sprayer(0)));
    let sprayed = run(&Registry::new().with(&SPRAYER), FABRIC, "transport=own");
    for frames in uplinks(&sprayed) {
        assert_near("an uplink", frames as f64, 2e6 / 1428.0 / 4.0, 0.15);
    }
    let by_class = BY_CLASS.each_ref().map(|bytes| bytes.load(Relaxed));
    assert_eq!(by_class, [71 * 1428, 2_000_000 - 71 * 1428]);
}

#[test]
fn a_header_varies_in_length_and_goes_with_ecn() {
    static BY_LENGTH: [AtomicU64; 33] = [const { AtomicU64::new(0) }; 33];
    static ECHOES: AtomicU64 = AtomicU64::new(0);
    struct Marked(Window, u32);
    impl CongestionControl for Marked {
        fn command(&self) -> Command {
            self.0.command()
        }
        fn on_ack(&mut self, _: &Flow, ack: &Ack) {
            self.0.grow(ack, 1.0);
        }
        fn on_congestion(&mut self, _: &Flow, cause: Congestion) {
            self.0.back_off(cause);
        }
        fn stamp(&mut self, _: &Flow, _: Purpose, shim: &mut [u8]) -> bool {
            let header = Header::view_mut(shim).unwrap();
            self.1 += 1;
            header.words[6] = 77.into();
            header
                .head
                .set_len(if self.1.is_multiple_of(2) { 32 } else { 9 });
            self.1.is_multiple_of(2)
        }
        fn on_echo(&mut self, _: &Flow, shim: &[u8]) {
            assert_eq!(Header::view(shim).unwrap().words[6], 77);
            ECHOES.fetch_add(1, Relaxed);
        }
    }
    struct Lengths;
    impl ReceiverControl for Lengths {
        fn on_segment(&mut self, segment: &Segment<'_>, _: &mut Replies<'_>) {
            BY_LENGTH[segment.shim.len()].fetch_add(1, Relaxed);
        }
    }
    static PROFILE: Profile = (Profile::new(OWN).header::<Header>().ecn(EcnUse::Exact))
        .receiver(|_, _| Box::new(Lengths));
    static MARKED: Protocol = Protocol::new(&PROFILE, |transport, path| {
        Box::new(Marked(Window::new(transport, path), 0))
    });
    let run = run(
        &Registry::new().with(&MARKED),
        STAR,
        "traffic.0.from=h1..h2",
    );
    let port = run.port("s0:h0");
    assert!(
        port.marks > 0 && port.drops == 0 && port.queue_max_pkts < 60,
        "{port:?}"
    );
    assert_eq!(
        [16, 32].map(|len| BY_LENGTH[len].load(Relaxed)),
        [1402, 1400]
    );
    assert_eq!(ECHOES.load(Relaxed), 1400);
}

#[test]
fn one_receiver_shares_a_window_among_a_hosts_connections() {
    #[derive(Default)]
    struct Sharer(Vec<ConnectionId>);
    impl ReceiverControl for Sharer {
        fn on_open(&mut self, opened: &Opened, replies: &mut Replies<'_>) {
            self.0.push(opened.connection);
            replies.limit_window(opened.connection, Some(Bytes(3000)));
        }
        fn on_close(&mut self, connection: ConnectionId) {
            self.0.retain(|&other| other != connection);
        }
        fn on_segment(&mut self, segment: &Segment<'_>, replies: &mut Replies<'_>) {
            let share = Bytes(64_000 / self.0.len() as u64);
            replies.limit_window(segment.connection, Some(share));
        }
    }
    static PROFILE: Profile = Profile::new(OWN)
        .acks_each_segment()
        .host_receiver(|_, _| Box::<Sharer>::default());
    static SHARED: Protocol = Protocol::new(&PROFILE, |_, _| {
        Box::new(Fixed(Command::Window(Bytes(1 << 20))))
    });
    let incast = "traffic.0.from=h1..h16 traffic.0.bytes=200KB switch.buffer=50pkt";
    let run = run(&Registry::new().with(&SHARED), STAR, incast);
    assert_eq!(run.port("s0:h0").drops, 0);
    assert_near(
        "the last",
        run.ends()[15],
        3.2e6 * 8.0 * 1538.0 / 1448.0 / 1e6,
        0.03,
    );
}

#[test]
fn a_window_reopens_at_once_and_a_sender_that_sampled_can_close() {
    static CLOSED: AtomicU64 = AtomicU64::new(0);
    struct Sampler(bool);
    impl CongestionControl for Sampler {
        fn command(&self) -> Command {
            Command::Window(Bytes(30_000))
        }
        fn on_congestion(&mut self, _: &Flow, _: Congestion) {}
        fn stamp(&mut self, _: &Flow, _: Purpose, _: &mut [u8]) -> bool {
            std::mem::take(&mut self.0)
        }
    }
    struct Gate(Option<ConnectionId>);
    impl ReceiverControl for Gate {
        fn on_open(&mut self, opened: &Opened, replies: &mut Replies<'_>) {
            self.0 = Some(opened.connection);
            replies.limit_window(opened.connection, Some(Bytes::ZERO));
        }
        fn on_segment(&mut self, _: &Segment<'_>, _: &mut Replies<'_>) {}
        fn timer(&self) -> Time {
            Time::at(Span::from_millis(2))
        }
        fn on_timer(&mut self, replies: &mut Replies<'_>) {
            replies.limit_window(self.0.unwrap(), None);
        }
        fn on_close(&mut self, _: ConnectionId) {
            CLOSED.fetch_add(1, Relaxed);
        }
    }
    static PROFILE: Profile =
        (Profile::new(OWN).header::<Header>()).receiver(|_, _| Box::new(Gate(None)));
    static GATED: Protocol = Protocol::new(&PROFILE, |_, _| Box::new(Sampler(true)));
    let run = run(
        &Registry::new().with(&GATED),
        STAR,
        "traffic.0.bytes=10KB duration=1s traffic.1.kind=flow traffic.1.from=h2 traffic.1.to=h3 traffic.1.bytes=1B traffic.1.start=500ms traffic.1.transport=reno",
    );
    assert_near("the end", run.ends()[0], 2.14, 0.03);
    assert_eq!(CLOSED.load(Relaxed), 2);
}
