//! Programs and queues.

use std::collections::VecDeque;
use std::ops::ControlFlow;

use super::*;

/// After NDP: a full port trims, and the receiver asks for each packet at its link's rate.
#[test]
fn trimming_and_pulls_carry_an_incast_without_a_drop_or_a_timeout() {
    const MSS: u64 = 1428;
    struct Trimmer;
    impl Program for Trimmer {
        fn on_arrival(&mut self, packet: &mut PacketView<'_>, ports: &mut Ports<'_>) -> Verdict {
            if ports.class_backlog(packet.egress(), Class::new(1)) < Bytes(8 * 1538) {
                return Verdict::Forward;
            }
            packet.set_class(Class::new(0));
            Verdict::Trim
        }
    }
    struct Puller {
        pulls: VecDeque<(ConnectionId, Option<u64>)>,
        next: Time,
        gap: Span,
    }
    impl ReceiverControl for Puller {
        fn on_segment(&mut self, segment: &Segment<'_>, replies: &mut Replies<'_>) {
            let lost = segment.trimmed.then_some(segment.offset);
            self.pulls.push_back((segment.connection, lost));
            self.next = self.next.max(replies.now());
        }
        fn timer(&self) -> Time {
            self.pulls.front().map_or(Time::NEVER, |_| self.next)
        }
        fn on_timer(&mut self, replies: &mut Replies<'_>) {
            let (connection, lost) = self.pulls.pop_front().unwrap();
            self.next += self.gap;
            replies.send(connection, |shim| {
                Header::view_mut(shim).unwrap().words[0] =
                    lost.map_or(0, |at| at as u32 + 1).into();
            });
        }
    }
    struct Pulled {
        credit: u32,
        lost: Option<u64>,
    }
    impl CongestionControl for Pulled {
        fn command(&self) -> Command {
            match self.credit {
                0 => Command::Pause,
                _ => Command::Window(Bytes(1000 * MSS)),
            }
        }
        fn on_congestion(&mut self, _: &Flow, _: Congestion) {}
        fn route(&mut self, _: &Flow, route: &mut weir_hoststack::control::Route) {
            (route.class, self.credit) = (Class::new(1), self.credit - 1);
        }
        fn on_feedback(&mut self, _: &Flow, shim: &[u8]) {
            let word = Header::view(shim).unwrap().words[0].get();
            (self.credit, self.lost) = (self.credit + 1, u64::from(word).checked_sub(1));
        }
        fn take_lost(&mut self) -> Option<u64> {
            self.lost.take()
        }
    }
    static TRIMMER: ProgramType =
        ProgramType::new(About::new("trimmer", ""), |_, _| Box::new(Trimmer));
    static PROFILE: Profile = (Profile::new(OWN).header::<Header>().classes(2))
        .switch_part("trimmer")
        .timeouts_only()
        .host_receiver(|_, path| {
            Box::new(Puller {
                pulls: VecDeque::new(),
                next: Time::ZERO,
                gap: path.line_rate.time_for(path.frame),
            })
        });
    static PULLED: Protocol = Protocol::new(&PROFILE, |_, _| {
        let (credit, lost) = (10, None);
        Box::new(Pulled { credit, lost })
    });
    let incast = "traffic.0.from=h1..h16 traffic.0.bytes=200KB transport.rto=10ms";
    let run = run(&Registry::new().with(&PULLED).with(&TRIMMER), STAR, incast);
    let flows = &run.records.flows;
    let resent: u64 = flows.iter().map(|flow| u64::from(flow.retransmits)).sum();
    assert!(resent > 100);
    let measured = weir_sim::measure(&run.plan, None, |_| ControlFlow::Continue(())).unwrap();
    let report = weir_report::Report::with_details(&run.plan, &measured.records, &measured.details);
    let trimmed = report
        .summary()
        .ports
        .iter()
        .filter_map(|port| port.trimmed);
    assert_eq!(Vec::from_iter(trimmed), [resent]);
    assert!(flows.iter().all(|flow| flow.timeouts == 0));
    assert_eq!(run.port("s0:h0").drops, 0);
    let floor = 3.2e6 * 8.0 * 1538.0 / MSS as f64 / 1e6;
    assert_near("the last", run.ends()[15], floor, 0.04);
}

/// After PFC: a switch that holds too much from one port pauses the switch at its far end.
#[test]
fn pauses_move_a_queue_upstream() {
    struct Pauser {
        held: Vec<u64>,
        is_paused: Vec<bool>,
    }
    impl Pauser {
        fn review(&mut self, port: PortId, ports: &mut Ports<'_>) {
            let pause = self.held[port.index()] > 10;
            // The faster links are those of hosts, which would not obey.
            let is_core = ports.state(port).rate == Rate::from_gbps(2);
            if std::mem::replace(&mut self.is_paused[port.index()], pause) != pause && is_core {
                let mut frame = [2; 60];
                frame[12..15].copy_from_slice(&[0x88, 0x08, pause.into()]);
                ports.send(port, &frame);
            }
        }
    }
    impl Program for Pauser {
        fn on_control_frame(&mut self, port: PortId, frame: &[u8], ports: &mut Ports<'_>) -> bool {
            let until = [ports.now(), Time::NEVER][usize::from(frame[14])];
            ports.pause(port, Class::new(0), until);
            true
        }
        fn on_arrival(&mut self, packet: &mut PacketView<'_>, ports: &mut Ports<'_>) -> Verdict {
            self.held[packet.ingress().index()] += 1;
            self.review(packet.ingress(), ports);
            Verdict::Forward
        }
        fn on_departure(&mut self, packet: &mut PacketView<'_>, ports: &mut Ports<'_>) {
            self.held[packet.ingress().index()] -= 1;
            self.review(packet.ingress(), ports);
        }
        fn on_drop(&mut self, packet: &mut PacketView<'_>, ports: &mut Ports<'_>) {
            self.on_departure(packet, ports);
        }
    }
    static PAUSER: ProgramType = ProgramType::new(About::new("pauser", ""), |_, switch| {
        let (held, is_paused) = (vec![0; switch.ports.len()], vec![false; switch.ports.len()]);
        Box::new(Pauser { held, is_paused })
    });
    let scenario = r#"
        duration = "40ms"
        topology = { kind = "dumbbell", hosts = 4, rate = "1Gbps", core_rate = "2Gbps", delay = "10us" }
        switch = { buffer = "60pkt" }
        transport = { kind = "reno" }
        traffic = [{ kind = "long", from = "h0..h1", to = "h2" }]"#;
    let registry = Registry::new().with(&PAUSER);
    let lossy = run(&registry, scenario, "");
    assert!(lossy.port("s1:h2").drops > 0 && lossy.port("s0:s1").drops == 0);
    let paused = run(&registry, scenario, "switch.programs=pauser");
    let (last, upstream) = (paused.port("s1:h2"), paused.port("s0:s1"));
    assert!(last.drops == 0 && last.queue_max_pkts < 16, "{last:?}");
    assert!(
        last.utilization > 0.99 && upstream.queue_max_pkts == 60,
        "{upstream:?}"
    );
}

#[test]
fn a_balancer_picks_among_equal_paths_and_a_timer_moves_it() {
    struct Rotation(u64);
    impl Program for Rotation {
        fn choose_path(
            &mut self,
            _: &mut PacketView<'_>,
            paths: &[PortId],
            _: &mut Ports<'_>,
        ) -> Option<PortId> {
            assert_eq!(paths.len(), 4);
            Some(paths[self.0 as usize % 2])
        }
        fn timer(&self) -> Time {
            Time::at(Span::from_millis(self.0 + 1))
        }
        fn on_timer(&mut self, ports: &mut Ports<'_>) {
            assert_eq!(ports.now(), self.timer());
            self.0 += 1;
        }
    }
    static ROTATION: ProgramType =
        ProgramType::new(About::new("rotation", ""), |_, _| Box::new(Rotation(0)));
    let registry = Registry::new().with(Plugin::Balancer(&ROTATION));
    let [a, b, c, d] = uplinks(&run(&registry, FABRIC, "switch.balance=rotation"));
    assert_near("two uplinks", a as f64, b as f64, 0.15);
    assert_eq!([c, d], [0, 0]);
}

/// After TCN and CoDel: what has waited too long is marked, or dropped, as it leaves.
#[test]
fn a_queue_marks_or_drops_by_the_time_waited() {
    const DROPS: Parameter<bool> = Parameter::new("sojourn_drops", false, false..=true, "");
    struct Sojourn(VecDeque<Ticket>, bool);
    impl Queue for Sojourn {
        fn push(&mut self, _: Time, _: &mut PacketView<'_>, ticket: Ticket) {
            self.0.push_back(ticket);
        }
        fn pop(&mut self, now: Time) -> Option<Ticket> {
            let ticket = self.0.pop_front()?;
            Some(
                match (now - ticket.arrived() > Span::from_micros(250), self.1) {
                    (false, _) => ticket,
                    (true, false) => ticket.marked(),
                    (true, true) => ticket.dropped(),
                },
            )
        }
    }
    static SOJOURN: QueueType =
        QueueType::new(About::new("sojourn", "").with(&[&DROPS]), |values, _| {
            Box::new(Sojourn(VecDeque::new(), values.get(&DROPS)))
        });
    let registry = Registry::new().with(&SOJOURN);
    let two =
        "transport=dctcp traffic.0.from=h1..h2 switch.queue=sojourn switch.ecn_threshold=none";
    let marking = run(&registry, STAR, two);
    let port = marking.port("s0:h0");
    assert!(
        port.marks > 0 && port.drops == 0 && port.queue_mean_pkts < 24.0,
        "{port:?}"
    );
    let dropping = run(&registry, STAR, &format!("{two} switch.sojourn_drops=true"));
    let port = dropping.port("s0:h0");
    assert!(
        port.marks == 0 && port.drops_by_cause["evicted"] > 0,
        "{port:?}"
    );
    assert_eq!(dropping.ends().len(), 2);
}
