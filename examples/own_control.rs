//! A congestion control of one's own, which keeps the round trip near a target.
//!
//! `cargo run --example own_control -- examples/long-flows.toml [sim|xdp|packet]`
//!
//! It edits a plan, and needs no registry. `docs/extending.md` shows how to give a protocol a name
//! that scenarios and commands know.

use std::error::Error;
use std::ops::ControlFlow;

use weir_hoststack::control::{Ack, Command, Congestion, CongestionControl, Flow, Window};
use weir_hoststack::{Protocol, Signal};
use weir_report::{Report, Summary, Table};
use weir_scenario::Scenario;
use weir_wire::Span;

struct DelayTarget {
    window: Window,
    target: Span,
    /// The shortest round trip of this window of data: the queue that did not go away.
    least_rtt: Span,
}

impl CongestionControl for DelayTarget {
    fn command(&self) -> Command {
        self.window.command()
    }

    fn on_ack(&mut self, _: &Flow, ack: &Ack) {
        self.window.grow(ack, 1.0);
        self.least_rtt = self.least_rtt.min(ack.rtt.unwrap_or(Span::MAX));
        if ack.ends_window {
            let rtt = std::mem::replace(&mut self.least_rtt, Span::MAX);
            if self.target < rtt && rtt < Span::MAX {
                self.window
                    .cut(self.target.as_secs_f64() / rtt.as_secs_f64());
            }
        }
    }

    fn on_congestion(&mut self, _: &Flow, cause: Congestion) {
        self.window.back_off(cause);
    }
}

static DELAY_TARGET: Protocol = Protocol {
    name: "delay-target",
    signal: Signal::Loss,
    build: |transport, path| {
        Box::new(DelayTarget {
            window: Window::new(transport, path),
            target: path.base_rtt * 3 / 2,
            least_rtt: Span::MAX,
        })
    },
};

fn run(file: &str, overrides: &[String], target: &str) -> Result<Summary, Box<dyn Error>> {
    // Reno needs the same of the switches as this protocol does: nothing.
    let overrides = [overrides, &["transport.kind=reno".to_owned()]].concat();
    let mut plan = Scenario::load(file, &overrides)?.plan()?;
    for planned in &mut plan.transports {
        planned.transport.protocol = &DELAY_TARGET;
    }
    let live = |target| weir_live::run(&plan, target, None, None, |_| ControlFlow::Continue(()));
    let records = match target {
        "sim" => weir_sim::run(&plan, None, |_| ControlFlow::Continue(()))?,
        "xdp" => live(weir_live::Target::Xdp)?,
        "packet" => live(weir_live::Target::Packet)?,
        other => return Err(format!("{other} is no target; choose sim, xdp or packet").into()),
    };
    Ok(Report::new(&plan, &records).summary().clone())
}

fn main() -> std::process::ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let outcome = match &arguments[..] {
        [file] => run(file, &[], "sim"),
        [file, target, overrides @ ..] => run(file, overrides, target),
        [] => Err("usage: own_control SCENARIO [sim|xdp|packet [KEY=VALUE]...]".into()),
    };
    match outcome {
        Ok(summary) => print!("{}", Table(&summary)),
        Err(error) => {
            eprintln!("{error}");
            return std::process::ExitCode::FAILURE;
        }
    }
    std::process::ExitCode::SUCCESS
}

#[test]
fn it_fills_the_link_with_a_short_queue_in_the_simulator_and_live() {
    use std::io::Write;

    let small =
        "topology.hosts=5 topology.rate=1G traffic.0.from=h1..h4 duration=100ms warmup=20ms";
    let overrides: Vec<String> = small.split(' ').map(String::from).collect();
    for target in ["sim", "xdp"] {
        let in_ci = std::env::var("CI").is_ok_and(|ci| ci == "true");
        if target == "xdp" && !nix::unistd::geteuid().is_root() && !in_ci {
            return writeln!(
                std::io::stderr(),
                "skipped own_control on xdp: it needs root"
            )
            .unwrap();
        }
        let summary = run("examples/long-flows.toml", &overrides, target).unwrap();
        let port = summary
            .ports
            .iter()
            .find(|port| port.name == "s0:h0")
            .unwrap();
        assert!(
            port.utilization > 0.95 && port.queue_p99_pkts < 30,
            "{target}: {port:?}"
        );
        assert_eq!((port.drops, port.marks), (0, 0));
    }
}
