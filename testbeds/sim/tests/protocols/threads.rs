//! Any number of threads gives the same measurements.

use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::path::Path;
use std::time::Duration;

use weir_scenario::records::Measurements;
use weir_scenario::{Plan, Scenario};

use crate::split;

/// Without jitter, flows that start together have frames that arrive in the same picosecond.
const FABRIC: &str = r#"
topology = { kind = "fat-tree", k = 8, rate = "10Gbps", delay = "2us", jitter = "0ns" }
traffic = [
    { kind = "permutation", bytes = "100KB" },
    { kind = "flow", from = "h64..h95", to = "h0", bytes = "20KB" },
    { kind = "poisson", sizes = "1KB..30KB", load = 0.3, flows = 200 },
]
"#;

fn plan(toml: &str, overrides: &str) -> Plan {
    let scenario = Scenario::parse(toml, "test.toml", Path::new("."), &split(overrides));
    (scenario.and_then(|scenario| scenario.plan())).unwrap_or_else(|error| panic!("{error}"))
}

/// What one thread measures, once other numbers have measured the same.
fn the_same_on_any_threads(plan: &Plan) -> Measurements {
    let [one, others @ ..] = [1, 2, 5].map(|threads| {
        let threads = NonZeroUsize::new(threads).unwrap();
        let go_on = |_| ControlFlow::Continue(());
        let mut measured = weir_sim::measure_on(threads, plan, None, go_on).unwrap();
        measured.records.conditions.wall_time = Duration::ZERO;
        measured
    });
    let text = format!("{one:?}");
    assert!(others.iter().all(|other| format!("{other:?}") == text));
    one
}

#[test]
fn a_busy_fabric_gives_the_same_bytes() {
    for overrides in [
        "transport=dctcp switch.buffer=30pkt transport.min_rto=200us",
        "transport=ndp",
        "transport=pdq topology.jitter=50ns",
        "transport=dcqcn switch.pfc_pool=100KB",
    ] {
        let plan = plan(FABRIC, overrides);
        assert_eq!(weir_sim::useful_threads(&plan).get(), 3);
        let measured = the_same_on_any_threads(&plan);
        let ports = measured.ports.iter();
        assert!(ports.map(|port| port.tx_packets).sum::<u64>() > 50_000);
    }
}

/// Two rings of five switches deadlock at the same moment.
#[test]
fn of_two_deadlocks_the_same_is_named() {
    let next = |n: usize, by: usize| n / 5 * 5 + (n + by) % 5;
    let links = (0..10).map(|n| {
        format!(
            "{{ a = 'h{n}', b = 's{n}' }}, {{ a = 's{n}', b = 's{}' }}",
            next(n, 1)
        )
    });
    let flows = (0..10).map(|n| {
        format!(
            "{{ kind = 'flow', from = 'h{n}', to = 'h{}', bytes = '10MB' }}",
            next(n, 2)
        )
    });
    let toml = format!(
        "topology = {{ kind = 'custom', rate = '10Gbps', delay = '1us', jitter = '0ns', link = [{}, {{ a = 's0', b = 's5' }}] }}
         switch = {{ pfc_pool = '200KB' }}
         transport = {{ kind = 'line-rate' }}
         traffic = [{}]",
        Vec::from_iter(links).join(", "),
        Vec::from_iter(flows).join(", ")
    );
    let measured = the_same_on_any_threads(&plan(&toml, ""));
    assert_eq!(measured.details.deadlock.unwrap().ports.len(), 5);
}

#[test]
fn state_that_nodes_share_keeps_a_run_to_one_thread() {
    let plan = plan(FABRIC, "controller.scheduler=fair");
    assert_eq!(weir_sim::useful_threads(&plan).get(), 1);
    assert_eq!(weir_sim::possible_threads(&plan), 1);
}
