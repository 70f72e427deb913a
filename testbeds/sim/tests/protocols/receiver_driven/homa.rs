//! Homa against what follows from its rules.

use weir_scenario::records::Status;

use crate::{Run, assert_near};

/// Each flow has its size and its start, and comes from a host of its own.
fn run(flows: &[(u64, &str)], overrides: &str) -> Run {
    let flows = flows.iter().zip(1..).map(|((bytes, start), n)| {
        format!("{{ kind = 'flow', from = 'h{n}', to = 'h0', bytes = {bytes}, start = '{start}' }}")
    });
    let toml = format!(
        "topology = {{ kind = 'star', hosts = 17, rate = '10Gbps', delay = '10us', jitter = '0ns' }}\n\
         switch = {{ buffer = '2000pkt' }}\n\
         transport = {{ kind = 'homa', handshake = false }}\n\
         traffic = [{}]",
        Vec::from_iter(flows).join(",")
    );
    Run::text(&toml, overrides)
}

/// The milliseconds that so much payload takes on the link.
fn link_time(bytes: u64) -> f64 {
    bytes as f64 * 1538.0 / 1444.0 * 8e-7
}

#[test]
fn a_lone_message_takes_the_ideal_time() {
    for bytes in [14_440, 144_400, 14_440_000] {
        let ideal = link_time(bytes + 1444) + 0.040;
        assert_near(
            "its time",
            run(&[(bytes, "0s")], "").ends()[0],
            ideal,
            0.005,
        );
    }
}

#[test]
fn n_senders_queue_n_minus_one_rtt_bytes() {
    for senders in [2, 8, 16] {
        let run = run(
            &vec![(1_000_000, "0s"); senders],
            "transport.homa_rtt_bytes=51984B",
        );
        let most = run.port("s0:h0").queue_max_pkts as f64;
        assert_near("the queue", most, (senders - 1) as f64 * 36.0, 0.1);
    }
}

#[test]
fn long_messages_end_in_order_of_size_each_with_the_whole_link() {
    let sizes = [5, 2, 7, 1, 8, 3, 6, 4].map(|megabytes| megabytes * 1_000_000);
    let run = run(&sizes.map(|bytes| (bytes, "0s")), "");
    for (bytes, flow) in sizes.into_iter().zip(&run.records.flows) {
        let Status::Completed(end) = flow.status else {
            panic!("{flow:?}");
        };
        let before = sizes.iter().filter(|&&other| other <= bytes).sum::<u64>();
        // Each longer one gets its unscheduled bytes in first.
        let unscheduled = 52_000 * sizes.iter().filter(|&&other| other > bytes).count() as u64;
        let millis = end.elapsed().as_secs_f64() * 1e3;
        assert_near(
            "its end",
            millis,
            link_time(before + unscheduled) + 0.041,
            0.05,
        );
    }
}

#[test]
fn a_short_message_overtakes_all_that_is_scheduled() {
    let long = (5_000_000, "0s");
    let run = run(&[long, long, long, long, (10_000, "1ms")], "");
    assert!(
        run.ends()[0] < 1.0 + link_time(10_000) + 0.044,
        "{:?}",
        run.ends()
    );
}

#[test]
fn the_receiver_asks_for_a_lost_packet_before_the_sender_times_out() {
    let run = run(
        &[(20_000_000, "0s")],
        "topology.loss=0.2% switch.buffer=70pkt",
    );
    let flows = &run.summary.flows;
    // Only a lost tail, or a retransmission that is lost too, is left to the timeout.
    assert!(flows.retransmits > 30 && flows.timeouts < 5, "{flows:?}");
    assert_near("its time", run.ends()[0], link_time(20_000_000), 0.05);
}

#[test]
fn reordering_of_less_than_a_round_trip_repeats_nothing() {
    let faults = "topology.reorder=5% topology.reorder_delay=10us switch.buffer=70pkt";
    let run = run(&[(5_000_000, "0s")], faults);
    assert_eq!(run.summary.flows.retransmits, 0);
}

/// The long message's receiver is busy, and so grants it a more urgent class than the short one gets.
#[test]
fn a_sender_serves_its_shortest_message_whatever_class_it_is_granted() {
    let toml = r#"
        topology = { kind = "star", hosts = 5, rate = "100Gbps", delay = "1us" }
        transport = { kind = "homa", handshake = false }
        traffic = [
            { kind = "flow", from = "h1", to = "h2", bytes = "10MB" },
            { kind = "flow", from = "h3", to = "h2", bytes = "20MB" },
            { kind = "flow", from = "h1", to = "h4", bytes = "300KB", start = "100us" },
        ]"#;
    // Its frames take 26 us, and a round trip 4.
    let micros = Run::text(toml, "").ends()[0] * 1e3;
    assert!((126.0..133.0).contains(&micros), "{micros}");
}
