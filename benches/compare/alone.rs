//! One measurement in a process of its own, on one core. The first release builds this file too, so
//! it uses only what that has.

use std::ops::ControlFlow;
use std::path::Path;
use std::time::{Duration, Instant};

use weir_scenario::Scenario;
use weir_wire::PortId;

use crate::circuit::{Circuit, open, rings};

/// Prints the figures of the job that `arguments` name.
///
/// - `circuit NAME MILLISECONDS`: Mpps, and all frames received.
/// - `plan SCENARIO [KEY=VALUE...]`, where SCENARIO is a text: seconds.
/// - `simulate`, likewise: seconds with the planning.
pub(crate) fn run(arguments: &[String]) {
    let core = *weir_ports::allowed_cores().last().unwrap();
    let [job, subject, rest @ ..] = arguments else {
        panic!("{arguments:?} name no job");
    };
    if job == "circuit" {
        let mut circuits = Circuit::all().into_iter();
        let circuit = circuits.find(|one| one.name() == *subject).unwrap();
        let (window, driver) = (
            Duration::from_millis(rest[0].parse().unwrap()),
            &mut open(&rings()),
        );
        let mpps = circuit.run(driver, core, window);
        let [left, right] = [0, 1].map(|port| driver.counters(0, PortId(port)).rx_packets);
        return println!("{mpps} {}", left + right);
    }
    weir_ports::pin_to(core).unwrap();
    let started = Instant::now();
    let scenario = Scenario::parse(subject, "benchmark", Path::new("examples"), rest);
    let plan = scenario.unwrap().plan().unwrap();
    let simulate = || weir_sim::run(&plan, None, |_| ControlFlow::Continue(())).unwrap();
    let _records = (job == "simulate").then(simulate);
    println!("{}", started.elapsed().as_secs_f64());
}
