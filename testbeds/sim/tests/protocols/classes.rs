//! Traffic classes, in switches and on hosts' links.

use weir_wire::{Rate, Span};

use crate::{Run, assert_near};

const TWO_CLASSES: &str = r#"
duration = "150ms"
warmup = "50ms"
topology = { kind = "star", hosts = 8, rate = "1Gbps", delay = "20us" }
switch = { class_scheduler = "dwrr", class_weights = [3, 1] }
traffic = [
    { kind = "long", from = "h1..h2", to = "h0", class = 0 },
    { kind = "long", from = "h3..h7", to = "h0", class = 1 },
]
"#;

#[test]
fn dwrr_gives_three_to_one_however_many_flows_each_class_has() {
    for kind in ["dctcp", "reno"] {
        let rates = Run::text(TWO_CLASSES, &format!("transport.kind={kind}")).wire_rates();
        let [first, second] = [&rates[..2], &rates[2..]].map(|class| class.iter().sum::<f64>());
        assert_near(kind, first / second, 3.0, 0.03);
        assert_near("the link", first + second, 1000.0, 0.02);
    }
}

#[test]
fn classes_share_a_hosts_own_link_in_the_same_way() {
    let one_sender = "traffic.0.from=h1 traffic.1.from=h1 traffic.1.to=h2";
    let rates = Run::text(TWO_CLASSES, one_sender).wire_rates();
    assert_near("DWRR", rates[0] / rates[1], 3.0, 0.03);
    let strict = format!("{one_sender} switch.class_scheduler=strict");
    let rates = Run::text(TWO_CLASSES, &strict).wire_rates();
    assert!(rates[0] > 995.0 && rates[1] == 0.0, "{rates:?}");
}

#[test]
fn an_urgent_class_waits_at_most_one_frame_a_hop() {
    // The urgent flows share their host's link, the bottleneck and the last link with bulk ones.
    let urgent = (0..40).map(|n| {
        let start = 20_000 + 1_003 * n;
        format!(r#"{{ kind = "flow", from = "h0", to = "h3", bytes = "100B", start = "{start}us", class = 0 }},"#)
    });
    let scenario = |bulk: &str| {
        format!(
            r#"duration = "70ms"
            topology = {{ kind = "dumbbell", hosts = 6, rate = "1Gbps", delay = "10us", jitter = "0ns" }}
            transport = {{ kind = "reno", handshake = false }}
            traffic = [{} {bulk}]"#,
            String::from_iter(urgent.clone())
        )
    };
    let slowest = |run: &Run| {
        let times = run.records.flows[..40]
            .iter()
            .map(|flow| match flow.status {
                weir_scenario::records::Status::Completed(at) => at - flow.start.unwrap(),
                _ => Span::from_secs(1),
            });
        times.max().unwrap()
    };
    let bulk = r#"{ kind = "long", from = "h0..h2", to = "h3", class = 1 },
        { kind = "long", from = "h4", to = "h3", class = 1 }"#;
    let alone = slowest(&Run::text(&scenario(""), ""));
    let among = Run::text(&scenario(bulk), "");
    assert!(among.port("s1:h3").queue_max_pkts >= 250);
    // Three hops out behind full frames, and three back behind ACKs.
    let time = |bytes| Rate::from_gbps(1).time_for(weir_wire::Bytes(bytes));
    let (waited, allowed) = (slowest(&among) - alone, (time(1538) + time(118)) * 3);
    assert!(waited > Span::ZERO && waited <= allowed, "{waited}");
    let as_equals = Run::text(&scenario(&bulk.replace("class = 1", "class = 0")), "");
    assert!(slowest(&as_equals) - alone > allowed * 20);
}

#[test]
fn a_starved_class_waits_for_as_long_as_it_takes() {
    let scenario = r#"
        topology = { kind = "star", hosts = 4, rate = "2Mbps", delay = "20us" }
        traffic = [
            { kind = "flow", from = "h1..h2", to = "h0", bytes = "10MB" },
            { kind = "flow", from = "h3", to = "h0", bytes = "100KB", start = "1s", class = 1 },
        ]"#;
    let ends = Run::text(scenario, "").ends();
    assert!(ends[0] > 75_000.0 && ends[2] < 100_000.0, "{ends:?}");
}
