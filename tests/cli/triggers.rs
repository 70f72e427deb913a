//! Flows that wait for htsim's triggers, with real packets.

use crate::bmv2::have_bmv2;
use crate::cluster::whole;
use crate::linux_hosts::Lab;
use crate::live::{have_root, valid_run};
use crate::support::{Folder, cores_to_myself};

const SCENARIO: &str = "topology = { kind = 'star', hosts = 3, rate = '50Mbps', delay = '1ms' }
transport = { kind = 'reno' }
traffic = [{ kind = 'flows', file = 'chain.cm' }]
";

const CHAIN: &str = "Nodes 3
Connections 3
Triggers 2
0->1 id 1 start 0 size 50000 send_done_trigger 1
1->2 id 2 trigger 1 size 50000 recv_done_trigger 2
2->0 id 3 trigger 2 size 50000
trigger id 1 oneshot
trigger id 2 oneshot
";

/// In which 50,000 B cross a link.
const SERIALISATION_NS: u64 = 8_000_000;

/// Checks what holds however late the machine is: each flow waits for the one before.
#[track_caller]
fn assert_chained(folder: &Folder) {
    let flows = folder.rows("out/flows.csv");
    assert!(
        flows.iter().all(|flow| flow["status"] == "completed"),
        "{flows:?}"
    );
    let nanos = |flow: usize, column: &str| flows[flow][column].parse::<u64>().unwrap();
    assert!(nanos(1, "start_ns") >= nanos(0, "fct_ns"), "{flows:?}");
    assert!(
        nanos(2, "start_ns") >= nanos(1, "start_ns") + SERIALISATION_NS,
        "{flows:?}"
    );
}

#[test]
fn triggers_run_with_real_packets() {
    if !have_root() {
        return;
    }
    let folder = Folder::with_scenario(SCENARIO);
    folder.write("chain.cm", CHAIN);
    for target in ["packet", "xdp --set transport.handshake=false"] {
        let options = format!("--json --out out --force --dilation 10 --target {target}");
        let _alone = cores_to_myself();
        let output = folder
            .command(&format!("run scenario.toml {options}"))
            .output();
        whole(output.unwrap().into());
        assert_chained(&folder);
    }
}

#[test]
fn triggers_run_on_bmv2() {
    if have_bmv2() {
        let folder = Folder::with_scenario(SCENARIO);
        folder.write("chain.cm", CHAIN);
        valid_run(&folder, "--target bmv2 --out out");
        assert_chained(&folder);
    }
}

#[test]
fn triggers_run_between_linux_hosts() {
    let Some(lab) = Lab::new(&format!("{SCENARIO}linux = {{ hosts = 'h1..h2' }}\n")) else {
        return;
    };
    lab.folder.write("chain.cm", CHAIN);
    let _alone = cores_to_myself();
    whole(lab.weir("run scenario.toml --json --out out --target packet"));
    assert_chained(&lab.folder);
}

#[test]
fn a_cluster_says_that_it_cannot_run_triggers() {
    let folder = Folder::with_scenario(SCENARIO);
    folder.write("chain.cm", CHAIN);
    folder.write(
        "inventory.toml",
        include_str!("../../examples/cluster/inventory.toml"),
    );
    let ended = folder.weir("run scenario.toml --target cluster --inventory inventory.toml");
    ended.failed(2, "cannot run a flow that waits for a trigger");
}
