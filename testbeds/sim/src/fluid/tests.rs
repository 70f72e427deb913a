//! [`FairShares`], held to the `fair` scheduler.

use weir_scenario::Scenario;

use super::*;

fn plan(head: &str, hosts: u16, load: f64, flows: usize, more: &str) -> Plan {
    let text = format!(
        r#"{head}
        topology = {{ kind = "star", hosts = {hosts}, rate = "10Gbps", delay = "5us" }}
        traffic = [{{ kind = "poisson", sizes = "10KB..100KB", load = {load}, flows = {flows} }}, {more}]"#
    );
    let scenario = Scenario::parse(&text, "fluid", ".".as_ref(), &[]);
    scenario.unwrap().plan().unwrap()
}

fn records(plan: &Plan, network: &mut dyn Network) -> Records {
    run_with(plan, network, |_| ControlFlow::Continue(()))
}

#[test]
fn shares_by_pair_equal_shares_by_flow() {
    let long = r#"{ kind = "long", from = "h1..h3", to = "h0", stop = "2ms" },
        { kind = "flow", from = "h1..h3", to = "h4", bytes = "200KB" }"#;
    for seed in 1..=4 {
        for (head, hosts, load, more) in [
            ("", 4, 1.5, ""),
            ("", 16, 1.5, ""),
            ("", 64, 0.7, ""),
            ("", 256, 0.7, ""),
            ("duration = \"3ms\"\nwarmup = \"1ms\"", 8, 0.9, long),
        ] {
            let mut plan = plan(&format!("seed = {seed}\n{head}"), hosts, load, 600, more);
            let slow = plan.topology.port("s0:h1").unwrap();
            let cable = weir_topology::Cable::new(weir_wire::Rate::from_gbps(3), Span::ZERO);
            plan.topology.set_cables([(slow, cable)]);
            let rates = || plan.topology.host_rates();
            let quick = records(&plan, &mut FairShares::new(rates()));
            let plain = records(&plan, &mut Scheduled::new(Policy::Fair, rates()));
            // Both round each end down to a nanosecond, and that is passed on to the other flows.
            let figures = |flow: &FlowRecord| {
                let end = match flow.status {
                    Status::Completed(at) => at.elapsed().as_nanos(),
                    _ => 0,
                };
                [end, flow.acked.0, flow.acked_after_warmup.0]
            };
            for (quick, plain) in quick.flows.iter().zip(&plain.flows) {
                let (quick, plain) = (figures(quick), figures(plain));
                let is_close = quick.iter().zip(plain).all(|(a, b)| a.abs_diff(b) <= 20);
                assert!(is_close, "{hosts} hosts, seed {seed}: {quick:?} {plain:?}");
            }
        }
    }
}

#[test]
fn the_work_for_a_flow_is_bounded_by_the_pairs_that_it_meets() {
    let rates_a_flow = |hosts, load| {
        let plan = plan("", hosts, load, 16_000, "");
        let mut network = FairShares::new(plan.topology.host_rates());
        records(&plan, &mut network);
        network.rates_set / plan.flows.len()
    };
    // Over a thousand flows run at once in each case.
    assert!(rates_a_flow(8, 1.5) <= 2 * 8 * 7);
    assert!(rates_a_flow(1024, 0.6) <= 200);
}
