//! The MTU, overrides of single links, and oversubscription.

use weir_scenario::Plan;
use weir_switch::Depth;
use weir_wire::{Bytes, Rate, Span};

use crate::{LONG, load, plan, refused, star};

const LEAF_SPINE: &str = r#"
duration = "1s"
traffic = [{ kind = "long", from = "h0", to = "h15" }]

[topology]
kind = "leaf-spine"
leaves = 2
hosts_per_leaf = 8
spines = 2
rate = "100Gbps"
delay = "1us"
"#;

const FAT_TREE: &str = "topology.kind=fat-tree topology.k=4 topology.leaves= topology.hosts_per_leaf= topology.spines=";

fn overriding(entries: &str) -> String {
    format!("{LEAF_SPINE}override = [{entries}]")
}

fn link(plan: &Plan, port: &str) -> (Rate, Span) {
    let link = plan.topology.link(plan.topology.port(port).unwrap());
    (link.rate, link.delay)
}

#[test]
fn defaults_follow_the_mtu() {
    let jumbo = |sets: &str| plan(&star(&[LONG]), &format!("topology.mtu=9000 {sets}"));
    let plain = jumbo("");
    // A full frame and an ACK on each of two links, at 0.8 ns a byte.
    assert_eq!(
        plain.base_rtt.as_picos(),
        2 * (9038 + 90) * 800 + 100_000_000
    );
    let host = plain.topology.node("h0").unwrap();
    assert_eq!(plain.jitter(host).as_picos(), 9038 * 800);
    // 515 standard frames at 100 Gb/s are 88 of these.
    let port = jumbo("topology.rate=100G").switches[0].ports[0];
    assert_eq!(port.ecn_threshold, Some(Depth::Packets(88)));
    // The round trip holds 16 frames.
    let port = jumbo("transport.kind=pfabric").switches[0].ports[0];
    assert_eq!(port.buffer, Depth::Bytes(Bytes(32 * 9014)));
}

#[test]
fn an_override_changes_one_link_in_both_directions() {
    let text =
        overriding("{ a = 's2', b = 's0', rate = '25G' }, { a = 'h3', b = 's0', delay = '9us' }");
    let plan = plan(&text, "");
    let (micro, usual) = (Span::from_micros(1), Rate::from_gbps(100));
    for port in ["s0:s2", "s2:s0"] {
        assert_eq!(link(&plan, port), (Rate::from_gbps(25), micro));
    }
    assert_eq!(link(&plan, "s0:h3"), (usual, micro * 9));
    assert_eq!(link(&plan, "s0:s3"), (usual, micro));
    let port = plan.topology.port("s0:s2").unwrap().port.index();
    assert_eq!(
        plan.switches[0].ports[port].link.rate,
        Some(Rate::from_gbps(25))
    );
    // The quickest path now avoids the slow link, and the longest round trip has both.
    let [src, dst] = ["h0", "h15"].map(|name| plan.topology.node(name).unwrap());
    assert!(
        plan.topology
            .path(src, dst)
            .iter()
            .all(|hop| hop.rate == usual)
    );
    assert_eq!(plan.base_rtt.as_picos(), 1628 * (3 * 80 + 320) + 24_000_000);
}

#[test]
fn oversubscription_sets_the_rate_of_a_racks_uplinks() {
    let uplink = |sets: &str, port| link(&plan(LEAF_SPINE, sets), port).0.as_bps() / 1_000_000_000;
    assert_eq!(uplink("topology.oversubscription=1", "s0:s2"), 400);
    assert_eq!(uplink("topology.oversubscription=5:2", "s0:s2"), 160);
    let fat_tree = format!("{FAT_TREE} topology.oversubscription=4");
    assert_eq!(uplink(&fat_tree, "s0:s8"), 25);
    let crowded = format!("{fat_tree} topology.hosts_per_edge=8");
    assert_eq!(uplink(&crowded, "s0:s8"), 100);
    let topology = plan(LEAF_SPINE, &crowded).topology;
    assert_eq!(topology.hosts().len(), 64);
    assert!(topology.port("h7:s0").and(topology.port("h8:s1")).is_some());
}

#[test]
fn the_resolved_scenario_keeps_all_three() {
    let text = overriding("{ a = 's0', b = 's2', rate = '25G', loss = '1%' }");
    let original = load(
        &text,
        "topology.mtu=4KiB topology.oversubscription=3:1",
        &[],
    )
    .unwrap();
    let toml = &original.resolved().toml;
    for line in [
        "mtu = 4096",
        "oversubscription = 3.0",
        "[[topology.override]]",
    ] {
        assert!(toml.contains(line), "{toml}");
    }
    let again = load(toml, "", &[]).unwrap();
    assert_eq!(&again.resolved().toml, toml);
    let [first, second] = [original, again].map(|one| format!("{:?}", one.plan().unwrap()));
    assert!(first == second);
}

#[test]
fn what_no_fabric_can_have_is_refused() {
    for (sets, words) in [
        ("topology.mtu=9001", "from 576 to 9000"),
        ("topology.mtu=575", "from 576 to 9000"),
        ("topology.mtu=9000 switch.buffer=9000B", "1pkt or 9014B"),
        (
            "topology.mtu=9000 transport.receive_window=9KB",
            "from 18KB",
        ),
        ("topology.rate=1601G", "to 1.6Tbps"),
        ("topology.rate=800G transport.kind=d3", "at most 500Gbps"),
        ("topology.oversubscription=3:0", "such as 3"),
        ("topology.oversubscription=0.1", "uplinks of 4Tbps"),
        (
            "topology.oversubscription=2 topology.core_rate=1G",
            "remove one",
        ),
    ] {
        refused(LEAF_SPINE, sets, &[], &[words]);
    }
    for (entries, words) in [
        ("{ a = 's0', b = 's1', rate = '1G' }", "no link joins"),
        ("{ a = 's0', b = 's9', rate = '1G' }", "s9"),
        ("{ a = 's0', b = 's2' }", "changes nothing"),
        ("{ a = 's0', b = 's2', mtu = 9000 }", "mtu"),
        (
            "{ a = 's0', b = 's2', rate = '1G' }, { a = 's2', b = 's0', delay = '0' }",
            "twice",
        ),
    ] {
        refused(&overriding(entries), "", &[], &[words]);
    }
}
