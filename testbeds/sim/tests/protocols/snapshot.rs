//! Every transport by workload, loss and buffer, as a table that is checked in. A change of
//! behaviour is thus a diff to read. To renew the table:
//!
//! ```sh
//! WEIR_RECORD=1 cargo test --workspace --test protocols snapshot
//! ```

use std::fmt::Write;
use std::path::Path;

use crate::Run;

const STAR: &str = r#"
seed = 1
topology = { kind = "star", hosts = 17, rate = "1Gbps", delay = "25us" }
"#;

const WORKLOADS: [(&str, &str); 3] = [
    (
        "long",
        r#"duration = "150ms"
        traffic = [{ kind = "long", from = "h1..h4", to = "h0", stagger = "5ms" }]"#,
    ),
    (
        "incast",
        r#"[[traffic]]
        kind = "incast"
        from = "h1..h16"
        to = "h0"
        bytes = "1MB"
        rounds = 10
        deadline = "5ms..30ms""#,
    ),
    (
        "poisson",
        r#"traffic = [{ kind = "poisson", to = "h0", sizes = "1KB..200KB", load = 0.6, flows = 150 }]"#,
    ),
];

const HEADING: &str = "\
transport workload  loss buffer |   Mb/s  jain   fct_us   p99_us on_time  queue  drops  marks resent timeouts
";

/// The figures of one run, with a dash for those that its workload lacks.
fn figures(run: &Run) -> String {
    let (summary, port) = (&run.summary, run.port("s0:h0"));
    let or_dash = |value: Option<f64>, decimals: usize| {
        value.map_or("-".into(), |value| format!("{value:.decimals$}"))
    };
    let acked: u64 = run.records.flows.iter().map(|flow| flow.acked.0).sum();
    let jain = summary.long_flows.as_ref().and_then(|long| long.jain_index);
    let fct = summary.completion.fct_ns;
    format!(
        "{:6.1} {:>5} {:>8} {:>8} {:7} {:6.1} {:6} {:6} {:6} {:8}",
        acked as f64 * 8e-6 / run.records.end.elapsed().as_secs_f64(),
        or_dash(jain, 3),
        or_dash(fct.map(|fct| fct.mean / 1e3), 0),
        or_dash(fct.map(|fct| fct.p99 / 1e3), 0),
        summary.flows.deadline_met,
        port.queue_mean_pkts,
        port.drops,
        port.marks,
        summary.flows.retransmits,
        summary.flows.timeouts,
    )
}

fn table() -> String {
    let mut table = String::from(HEADING);
    for kind in weir_hoststack::PROTOCOLS
        .iter()
        .map(|protocol| protocol.name)
    {
        for (workload, traffic) in WORKLOADS {
            for loss in ["0%", "1%"] {
                for buffer in ["32pkt", "256pkt"] {
                    let run = Run::text(
                        &format!("{STAR}{traffic}"),
                        &format!("transport={kind} topology.loss={loss} switch.buffer={buffer}"),
                    );
                    let row = figures(&run);
                    writeln!(table, "{kind:9} {workload:8} {loss:>5} {buffer:>6} | {row}").unwrap();
                }
            }
        }
    }
    table
}

#[test]
fn every_transport_behaves_as_the_table_says() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/protocols/snapshot.txt");
    let now = table();
    if std::env::var_os("WEIR_RECORD").is_some() {
        std::fs::write(&path, &now).unwrap();
    }
    let then = std::fs::read_to_string(&path).unwrap();
    let changed = then
        .lines()
        .zip(now.lines())
        .filter(|(old, new)| old != new);
    let diff = changed.fold(String::new(), |diff, (old, new)| {
        format!("{diff}-{old}\n+{new}\n")
    });
    assert!(
        then == now,
        "\n {HEADING}{diff}If that is meant, run this test with WEIR_RECORD=1, and say why in the commit."
    );
}
