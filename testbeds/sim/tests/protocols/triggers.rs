//! Flows that other simulators' files start by a trigger, or stop at a set time.

use weir_scenario::records::Status;
use weir_scenario::{Error, Scenario};
use weir_wire::{Span, Time};

use crate::{Run, split, transports};

/// In which the smallest frame crosses a link: 84 B at 10 Gb/s, and the delay.
const LAG: Span = Span::from_picos(2_067_200);

fn from_file(text: &str, overrides: &str) -> Result<Scenario, Error> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("in.txt"), text).unwrap();
    let toml = "topology = { kind = 'star', hosts = 8, rate = '10Gbps', delay = '2us' }\n\
                traffic = [{ kind = 'flows', file = 'in.txt' }]";
    Scenario::parse(toml, "test.toml", folder.path(), &split(overrides))
}

fn matrix(lines: &str, overrides: &str) -> Result<Scenario, Error> {
    let count = lines.matches("->").count();
    from_file(&format!("Nodes 8\nConnections {count}\n{lines}"), overrides)
}

impl Run {
    fn start(&self, flow: usize) -> Time {
        self.records.flows[flow].start.unwrap()
    }

    fn end(&self, flow: usize) -> Time {
        match self.records.flows[flow].status {
            Status::Completed(at) | Status::Terminated(at) => at,
            Status::Unfinished => panic!("flow {flow} did not end"),
        }
    }
}

const CHAIN: &str = "0->1 start 0 size 50000 send_done_trigger 1
    1->2 trigger 1 size 50000
    0->3 trigger 1 size 50000
    trigger id 1 oneshot";

#[test]
fn a_trigger_starts_its_flows_at_once_on_its_own_host_and_a_crossing_later_elsewhere() {
    let transports = Vec::from_iter(
        transports()
            .iter()
            .map(|name| format!("transport.kind={name}")),
    );
    let others = [
        "transport.handshake=true",
        "transport.handshake=false",
        "controller.scheduler=varys",
    ];
    for overrides in transports.iter().map(String::as_str).chain(others) {
        let run = Run::of(matrix(CHAIN, overrides));
        assert_eq!(
            [run.start(1), run.start(2)],
            [run.end(0) + LAG, run.end(0)],
            "{overrides}"
        );
        assert_eq!((run.ends().len(), run.summary.flows.completed), (3, 3));
        assert!(
            run.records.flows.iter().all(|flow| flow.timeouts == 0),
            "{overrides}"
        );
    }
    let fluid = Run::fluid(matrix(CHAIN, ""));
    assert_eq!([fluid.start(1), fluid.start(2)], [fluid.end(0); 2]);
}

#[test]
fn a_receiver_activates_its_trigger_while_the_last_ack_is_on_its_way() {
    for overrides in ["transport.handshake=true", "transport.handshake=false"] {
        let run = Run::of(matrix(&CHAIN.replace("send_", "recv_"), overrides));
        let early = run.end(0) - run.start(1);
        assert!((LAG * 2..LAG * 4).contains(&early), "{overrides}: {early}");
        assert_eq!(run.start(2), run.start(1) + LAG);
    }
}

#[test]
fn a_barrier_waits_for_the_last_of_its_flows() {
    let lines = "trigger id 7 barrier count 3
        0->4 start 0 size 9000 send_done_trigger 7
        1->5 start 0 size 90000 send_done_trigger 7
        2->6 start 0 size 9000 recv_done_trigger 7
        1->0 trigger 7 size 1
        2->0 trigger 7 size 1";
    for (run, lag) in [
        (Run::of(matrix(lines, "")), LAG),
        (Run::fluid(matrix(lines, "")), Span::ZERO),
    ] {
        assert_eq!([run.start(3), run.start(4)], [run.end(1), run.end(1) + lag]);
    }
}

#[test]
fn a_multishot_starts_one_flow_for_each_that_ends() {
    let lines = "0->1 start 0 size 20000 send_done_trigger 1
        0->2 start 0 size 900000 send_done_trigger 1
        0->3 trigger 1 size 20000 send_done_trigger 1
        0->4 trigger 1 size 20000
        0->5 trigger 1 size 20000
        trigger id 1 multishot";
    for run in [Run::of(matrix(lines, "")), Run::fluid(matrix(lines, ""))] {
        assert_eq!(
            [2, 3, 4].map(|n| run.start(n)),
            [0, 2, 1].map(|n| run.end(n))
        );
    }
}

#[test]
fn a_flow_that_is_given_up_still_activates_its_triggers() {
    let lines = CHAIN.replacen("50000 send_", "5000000 recv_", 1);
    let run = Run::of(matrix(&lines, "transport.kind=pdq traffic.0.deadline=1ms"));
    assert!(matches!(run.records.flows[0].status, Status::Terminated(_)));
    assert_eq!((run.start(2), run.summary.flows.completed), (run.end(0), 2));
}

#[test]
fn a_flow_of_ns3_rdma_ends_with_its_packets_or_at_its_stop() {
    let text = "3\n1 0 3 10 0 0.001\n2 3 3 100000 0 0.002\n4 5 3 5000 0 1";
    for run in [
        Run::of(from_file(text, "")),
        Run::fluid(from_file(text, "")),
    ] {
        let acked = Vec::from_iter(run.records.flows.iter().map(|flow| flow.acked.0));
        assert_eq!([acked[0], acked[2]], [10_000, 5_000_000]);
        // 2 ms at 10 Gb/s carry 2.35 MB of payload.
        assert!((2_200_000..2_360_000).contains(&acked[1]), "{acked:?}");
    }
}
