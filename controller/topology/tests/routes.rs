//! Routes, checked by following them as switches would.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use proptest::sample::Index;
use weir_switch::{Balance, Route};
use weir_topology::{Cable, Endpoint, NodeId, Topology};
use weir_wire::{PortId, Rate, Span};

fn cable() -> Cable {
    Cable::new(Rate::from_gbps(10), Span::from_micros(1))
}

fn custom(links: &[(impl AsRef<str>, impl AsRef<str>)]) -> Result<Topology, String> {
    let links: Vec<_> = links
        .iter()
        .map(|(a, b)| (a.as_ref(), b.as_ref(), cable()))
        .collect();
    Topology::custom(&links, &[]).map_err(|error| error.to_string())
}

fn route<'a>(
    net: &Topology,
    tables: &'a [Vec<Route>],
    at: NodeId,
    dst: NodeId,
) -> Option<&'a Route> {
    let table = &tables[at.index() - net.hosts().len()];
    table
        .iter()
        .find(|route| (route.first..=route.last).contains(&dst.address()))
}

/// The switches that a flow with `hash` crosses, if it arrives.
fn walk(
    net: &Topology,
    tables: &[Vec<Route>],
    [src, dst]: [NodeId; 2],
    hash: f64,
) -> Option<Vec<NodeId>> {
    let mut path = Vec::new();
    let mut at = net.uplink(src).peer.node;
    while at != dst {
        assert!(!path.contains(&at), "a loop: {path:?}");
        path.push(at);
        let ports = &route(net, tables, at, dst)?.ports;
        at = net.ports(at)[ports[(hash * ports.len() as f64) as usize].index()]
            .peer
            .node;
    }
    Some(path)
}

fn pairs(net: &Topology) -> impl Iterator<Item = [NodeId; 2]> {
    net.hosts()
        .flat_map(|a| net.hosts().filter(move |&b| a < b).map(move |b| [a, b]))
}

/// Hashes spread evenly over [0, 1).
fn hashes(count: u32) -> impl Iterator<Item = f64> {
    (0..count).map(move |n| (f64::from(n) + 0.5) / f64::from(count))
}

/// The links between two nodes, by flooding.
fn distance(net: &Topology, failed: &[Endpoint], [src, dst]: [NodeId; 2]) -> Option<usize> {
    let mut reached = BTreeSet::from([src]);
    (1..=net.nodes().len()).find(|_| {
        let links = reached.iter().flat_map(|&node| net.ports(node));
        let working = links.filter(|link| {
            !failed.contains(&link.peer) && !failed.contains(&net.link(link.peer).peer)
        });
        let next: Vec<NodeId> = working.map(|link| link.peer.node).collect();
        reached.extend(next);
        reached.contains(&dst)
    })
}

fn any_graph() -> impl Strategy<Value = Topology> {
    let picks = |sizes| prop::collection::vec(any::<Index>(), sizes);
    (picks(1..12), picks(0..40), picks(2..8)).prop_map(|(parents, extra, hosts)| {
        let switches = parents.len() + 1;
        let tree = parents
            .iter()
            .zip(1..)
            .map(|(parent, n)| (parent.index(n), n));
        let chords = extra
            .chunks_exact(2)
            .map(|ends| (ends[0].index(switches), ends[1].index(switches)));
        let core: BTreeSet<_> = tree.chain(chords).filter(|(a, b)| a < b).collect();
        let core = core.iter().map(|(a, b)| (format!("s{a}"), format!("s{b}")));
        let edge = hosts.iter().enumerate();
        let edge =
            edge.map(|(n, switch)| (format!("h{n}"), format!("s{}", switch.index(switches))));
        custom(&core.chain(edge).collect::<Vec<_>>()).unwrap()
    })
}

fn any_topology() -> impl Strategy<Value = Topology> {
    let leaf_spine = (2..6u16, 1..5u16).prop_map(|(leaves, spines)| {
        Topology::leaf_spine(leaves, 2, spines, cable(), cable()).unwrap()
    });
    let fat_tree = Just(Topology::fat_tree(4, cable(), cable()).unwrap());
    prop_oneof![4 => any_graph(), 1 => leaf_spine, 1 => fat_tree]
}

proptest! {
    #[test]
    fn ecmp_is_shortest_and_symmetric_whatever_fails(
        net in any_topology(),
        cuts in prop::collection::vec(any::<Index>(), 0..5),
    ) {
        let ends = net.switches().flat_map(|node| net.ports(node)).map(|link| link.peer);
        let core: Vec<Endpoint> = ends.filter(|end| !net.is_host(end.node)).collect();
        let failed: Vec<Endpoint> = cuts.iter().map(|cut| *cut.get(&core)).collect();
        let tables = net.routes(Balance::Ecmp, &failed);
        let mut lengths = Vec::new();
        for [a, b] in pairs(&net) {
            let shortest = distance(&net, &failed, [a, b]);
            for hash in hashes(37) {
                let there = walk(&net, &tables, [a, b], hash);
                let back = walk(&net, &tables, [b, a], hash).map(|path| path.into_iter().rev().collect());
                prop_assert_eq!(&there, &back);
                prop_assert_eq!(there.as_ref().map(|path| path.len() + 1), shortest);
                for hop in there.unwrap_or_default().windows(2) {
                    prop_assert!(!failed.contains(&net.port_to(hop[0], hop[1]).unwrap()));
                }
            }
            prop_assert_eq!(Some(net.path(a, b).len()), distance(&net, &[], [a, b]));
            lengths.push(shortest);
        }
        let survey = net.survey(&failed);
        prop_assert_eq!(survey.partitioned, lengths.contains(&None));
        prop_assert_eq!(survey.switches, lengths.iter().flatten().max().map_or(0, |links| links - 1));
    }
}

/// How many of `count` hashes take each path.
fn shares(net: &Topology, tables: &[Vec<Route>], ends: [NodeId; 2], count: u32) -> Vec<u32> {
    let mut paths = BTreeMap::new();
    for hash in hashes(count) {
        *paths.entry(walk(net, tables, ends, hash)).or_insert(0) += 1;
    }
    paths.into_values().collect()
}

#[test]
fn built_in_fabrics_use_all_their_paths_equally() {
    let leaf_spine = Topology::leaf_spine(4, 2, 9, cable(), cable()).unwrap();
    let fat_tree = Topology::fat_tree(6, cable(), cable()).unwrap();
    for (net, paths_by_links) in [(leaf_spine, [1, 9, 0]), (fat_tree, [1, 3, 9])] {
        let tables = net.routes(Balance::Ecmp, &[]);
        for [a, b] in pairs(&net) {
            let paths = paths_by_links[net.path(a, b).len() / 2 - 1];
            assert_eq!(
                shares(&net, &tables, [a, b], 90),
                vec![90 / paths; paths as usize]
            );
        }
    }
}

#[test]
fn a_custom_graph_splits_evenly_over_two_paths() {
    let links = [
        ("h0", "a"),
        ("a", "b"),
        ("a", "c"),
        ("b", "d"),
        ("c", "d"),
        ("d", "h1"),
    ];
    let net = custom(&links).unwrap();
    let tables = net.routes(Balance::Ecmp, &[]);
    assert_eq!(
        shares(&net, &tables, [NodeId(0), NodeId(1)], 1024),
        [512, 512]
    );
}

#[test]
fn a_failure_moves_only_the_flows_that_crossed_it_and_spreads_them() {
    let net = Topology::leaf_spine(3, 1, 4, cable(), cable()).unwrap();
    let cut = net.port("s0:s3").unwrap();
    let [before, after] = [&[][..], &[cut]].map(|failed| net.routes(Balance::Ecmp, failed));
    for (ends, hash) in pairs(&net).flat_map(|ends| hashes(256).map(move |hash| (ends, hash))) {
        let old = walk(&net, &before, ends, hash).unwrap();
        let crossed = old[..2] == [cut.node, net.link(cut).peer.node];
        assert_eq!(walk(&net, &after, ends, hash) != Some(old), crossed);
    }
    let spread = shares(&net, &after, [NodeId(0), NodeId(1)], 256);
    assert!(
        spread.len() == 3 && spread.iter().all(|&share| share > 64),
        "{spread:?}"
    );
}

#[test]
fn spraying_lists_each_equal_cost_port_once() {
    let net = Topology::leaf_spine(3, 2, 3, cable(), cable()).unwrap();
    let tables = net.routes(Balance::Spray, &[net.port("s4:s2").unwrap()]);
    let ports = |dst| {
        &route(&net, &tables, net.node("s0").unwrap(), NodeId(dst))
            .unwrap()
            .ports
    };
    assert_eq!(ports(2), &[2, 3, 4].map(PortId));
    assert_eq!(ports(4), &[2, 4].map(PortId));
}

#[test]
fn the_tables_of_a_large_fat_tree_stay_small() {
    let net = Topology::fat_tree(16, cable(), cable()).unwrap();
    assert_eq!((net.hosts().len(), net.switches().len()), (1024, 320));
    let tables = net.routes(Balance::Ecmp, &[]);
    assert_eq!(tables.iter().map(Vec::len).max(), Some(16));
}

#[test]
fn the_round_trip_is_a_full_frame_out_and_an_ack_back() {
    let slow = Cable::new(Rate::from_gbps(1), Span::from_micros(5));
    let net = Topology::dumbbell(4, cable(), slow).unwrap();
    let picos = 2 * (1628 * 800 + 2_000_000) + 1628 * 8_000 + 10_000_000;
    assert_eq!(net.survey(&[]).round_trip, Span::from_picos(picos));
    let rates: Vec<Rate> = net
        .path(NodeId(1), NodeId(2))
        .iter()
        .map(|link| link.rate)
        .collect();
    assert_eq!(rates, [10, 1, 10].map(Rate::from_gbps));
}

#[test]
fn custom_nodes_are_ordered_by_name_with_hosts_first() {
    let links = [("s10", "h10"), ("s2", "s10"), ("h2", "s2"), ("db", "s2")];
    let net = Topology::custom(&links.map(|(a, b)| (a, b, cable())), &["db"]).unwrap();
    let names: Vec<&str> = net.nodes().map(|node| net.name(node)).collect();
    assert_eq!(
        (net.hosts().len(), names),
        (3, vec!["db", "h2", "h10", "s2", "s10"])
    );
}

#[test]
fn graphs_that_cannot_work_are_refused() {
    for (extra, reason) in [
        (("s1", "s2"), "no path leads from `s0` to `s1`"),
        (("h0", "s1"), "`h0` has a second link"),
        (("s0", "h0"), "linked twice"),
        (("h2", "h3"), "joins two hosts"),
        (("s0", "s0"), "to itself"),
        (("S0", "h2"), "differ only in case"),
        (("s0", "a:b"), "cannot name a node"),
        (("s0", "../x"), "cannot name a node"),
        (("s0", "-1"), "cannot name a node"),
    ] {
        let error = custom(&[("h0", "s0"), ("h1", "s0"), extra]).unwrap_err();
        assert!(error.contains(reason), "{error}");
    }
    assert!(Topology::fat_tree(34, cable(), cable()).is_err());
}
