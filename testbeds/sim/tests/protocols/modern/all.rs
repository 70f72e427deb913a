//! The defaults, the balancers under faults, and refusals. `faults.rs`, `links.rs` and
//! `invariants.rs` have the rest of what holds for every transport.

use std::path::Path;

use weir_scenario::Scenario;
use weir_wire::{Bytes, Rate};

use crate::{Run, split, transports};

const BALANCERS: [&str; 2] = ["switch.balance=flowlet", "switch.balance=adaptive"];

const FABRIC: &str = r#"
topology = { kind = "leaf-spine", leaves = 2, hosts_per_leaf = 3, spines = 2, rate = "1Gbps", delay = "10us" }
traffic = [
  { kind = "poisson", sizes = "1B..60KB", load = 0.5, flows = 40 },
  { kind = "incast", from = "h1..h5", to = "h0", bytes = "50KB", rounds = 3 },
]
"#;

#[test]
fn a_seed_decides_every_result_of_a_balancer() {
    for choice in BALANCERS {
        let run = || Run::text(FABRIC, &format!("{choice} topology.loss=0.01")).records;
        let (first, again) = (run(), run());
        assert_eq!((first.flows, first.ports), (again.flows, again.ports));
    }
}

/// The least share of a link that one or two long flows fill.
fn least_utilization(kind: &str) -> f64 {
    match kind {
        "timely" | "ictcp" => 0.8,
        "hpcc" => 0.92,
        // It leaves room for credits, and loses some of those.
        "expresspass" => 0.8,
        // It regains only a thousandth of the link in each period.
        "dcqcn" => 0.9,
        _ => 0.97,
    }
}

#[test]
fn the_defaults_fill_a_link_of_any_rate_and_mtu() {
    let toml = r#"
        topology = { kind = "star", hosts = 3, rate = "1Gbps", delay = "1us" }
        # Only CUBIC and ICTCP heed this. Without it, a timeout would take up the whole run.
        transport = { ecn = true }
        traffic = [{ kind = "long", from = "h1..h2", to = "h0" }]"#;
    let links = [
        (1, 25, 576),
        (1, 25, 1500),
        (25, 10, 9000),
        (100, 3, 1500),
        (400, 2, 4096),
    ];
    // CUBIC is the first of the modern ones.
    for kind in transports().into_iter().skip_while(|&kind| kind != "cubic") {
        for (gbps, micros, mtu) in links {
            let warmup = Rate::from_gbps(gbps)
                .time_for(Bytes(20_000 * mtu))
                .as_nanos();
            let case = format!(
                "transport.kind={kind} topology.rate={gbps}G topology.delay={micros}us \
                 topology.mtu={mtu} warmup={warmup}ns duration={}ns",
                2 * warmup
            );
            let run = Run::text(toml, &case);
            let port = run.port("s0:h0");
            let is_good = port.utilization > least_utilization(kind) && port.drops == 0;
            assert!(is_good, "{case}: {port:?}");
        }
    }
}

#[test]
fn a_balancer_moves_flows_to_the_other_spine_when_a_link_fails() {
    let toml = r#"
        traffic = [{ kind = "flow", from = ["h0", "h1", "h2", "h0", "h1", "h2"], to = ["h3", "h4", "h5", "h4", "h5", "h3"], bytes = "1MB" }]
        [topology]
        kind = "leaf-spine"
        leaves = 2
        hosts_per_leaf = 3
        spines = 2
        rate = "1Gbps"
        delay = "10us"
        failure = [{ a = "s0", b = "s2", at = "3ms" }]"#;
    for choice in BALANCERS {
        let run = Run::text(toml, choice);
        // All six through one link need 51 ms.
        assert!(run.ends()[5] < 100.0, "{choice}: {:?}", run.ends());
        let sent = |port| run.port(port).tx_packets;
        assert!(sent("s0:s2") > 0 && sent("s0:s3") > 3500, "{choice}");
    }
}

#[test]
fn a_mix_that_cannot_work_is_refused_with_the_reason() {
    let chain = "topology.kind=custom topology.leaves= topology.hosts_per_leaf= topology.spines=";
    let nodes = ["h0", "a", "b", "c", "d", "e", "f", "h1"];
    let links = nodes.array_windows().enumerate();
    let links =
        links.map(|(n, [a, b])| format!(" topology.link.{n}.a={a} topology.link.{n}.b={b}"));
    let chain = format!("{chain}{} traffic.1.from=h1", String::from_iter(links));
    for (overrides, reason) in [
        (
            "transport=xcp traffic.1.transport=dctcp",
            "whatever other senders use",
        ),
        (
            "transport=hpcc switch.balance=spray",
            "each flow on one path",
        ),
        (
            "transport=hpcc switch.balance=flowlet",
            "each flow on one path",
        ),
        (&format!("transport=hpcc {chain}"), "room for 5 switches"),
        (
            "transport=pias switch.classes=8",
            "the queue cannot be pias",
        ),
        (
            "transport=pias traffic.1.transport=pfabric",
            "a port has one queue",
        ),
        (
            "transport=expresspass switch.balance=spray",
            "each flow on one path",
        ),
        (
            "transport=expresspass traffic.1.transport=homa",
            "its credits hand out",
        ),
        ("transport=ndp switch.pfc=true", "trims packets"),
        ("switch.queue=ndp switch.pfc=true", "trims packets"),
        (
            "transport=homa traffic.1.transport=dcqcn",
            "too late to obey",
        ),
        ("transport=expresspass switch.pfc=true", "too late to obey"),
        ("transport=homa switch.classes=4", "needs 8 classes"),
        (
            "transport=ndp traffic.1.transport=dctcp",
            "its switches trim",
        ),
        (
            "transport=nscc traffic.1.transport=ndp",
            "its switches trim",
        ),
    ] {
        let scenario = Scenario::parse(FABRIC, "test.toml", Path::new("."), &split(overrides));
        let error = scenario.and_then(|scenario| scenario.plan()).unwrap_err();
        assert!(error.to_string().contains(reason), "{overrides}: {error}");
    }
}
