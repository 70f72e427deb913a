//! The transports and balancers of `docs/modern-transports.md` and `docs/lossless.md`. The rules
//! that need no network are tested beside their code.

mod all;
mod balancers;
mod cubic;
mod hpcc;
mod ictcp;
mod pias;
mod swift;
mod timely;
mod xcp;

use crate::Run;

/// Long flows into `s0:h0`, over a path that holds 100 frames. The buffer never fills.
const STAR: &str = r#"
duration = "40ms"
warmup = "20ms"
topology = { kind = "star", hosts = 257, rate = "10Gbps", delay = "30us" }
switch = { buffer = "30000pkt" }
traffic = [{ kind = "long", from = "h1", to = "h0" }]
"#;

fn long_flows(kind: &str, flows: u32, overrides: &str) -> Run {
    let overrides = format!("transport.kind={kind} traffic.0.from=h1..h{flows} {overrides}");
    Run::text(STAR, &overrides)
}

/// The frames that the idle path of [`STAR`] holds.
fn bdp(run: &Run) -> f64 {
    run.plan.base_rtt.as_secs_f64() * 1e10 / 8.0 / 1538.0
}

fn jain(run: &Run) -> f64 {
    let long = run.summary.long_flows.as_ref();
    long.and_then(|long| long.jain_index).unwrap()
}
