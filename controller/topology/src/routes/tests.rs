//! The quick ways, held to plain ones that share nothing between switches, racks or failures.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::sample::Index;
use weir_wire::{PortId, Rate, Span};

use super::*;
use crate::Cable;

fn cable() -> Cable {
    Cable::new(Rate::from_gbps(10), Span::from_micros(1))
}

/// With `ties`, weights are so coarse that most paths tie.
fn buckets(net: &Topology, balance: Balance, ties: bool) -> Option<Buckets> {
    let mut buckets = (balance == Balance::Ecmp).then(|| Buckets::new(net))?;
    if ties {
        buckets.weights.iter_mut().for_each(|weight| *weight %= 2);
    }
    Some(buckets)
}

fn plain_routes(
    net: &Topology,
    mut buckets: Option<Buckets>,
    down: &[Endpoint],
) -> Vec<Vec<Route>> {
    let mesh = net.mesh(down);
    let mut tables: Vec<Vec<Route>> = vec![Vec::new(); mesh.len()];
    for host in net.hosts() {
        let (target, address) = (net.edge_of(host), host.address());
        let paths_to = mesh.toward(target);
        let closer = |switch| mesh.closer(switch, &paths_to.distances).collect();
        let hops: Vec<Vec<_>> = (0..mesh.len()).map(closer).collect();
        buckets.iter_mut().for_each(|all| all.end_at(target));
        for &switch in &paths_to.nearest_first {
            let ports: Vec<PortId> = match &mut buckets {
                _ if switch == target => vec![net.uplink(host).peer.port],
                Some(buckets) => {
                    buckets.choose(&hops, switch);
                    buckets.ports(&hops, switch)
                }
                None => hops[switch].iter().map(|hop| hop.port).collect(),
            };
            let adjoins = |route: &Route| route.last.to_bits() + 1 == address.to_bits();
            match tables[switch].last_mut() {
                Some(route) if adjoins(route) && route.ports == ports => route.last = address,
                _ => tables[switch].push(Route {
                    first: address,
                    last: address,
                    ports,
                }),
            }
        }
    }
    tables
}

fn any_graph() -> impl Strategy<Value = Topology> {
    let picks = |sizes| prop::collection::vec(any::<Index>(), sizes);
    (picks(1..12), picks(0..30), picks(2..9)).prop_map(|(parents, extra, hosts)| {
        let switches = parents.len() + 1;
        let tree = (parents.iter().zip(1..)).map(|(parent, n)| (parent.index(n), n));
        let chords = extra.chunks_exact(2);
        let chords = chords.map(|ends| (ends[0].index(switches), ends[1].index(switches)));
        let core: BTreeSet<_> = tree.chain(chords).filter(|(a, b)| a < b).collect();
        let core = core.iter().map(|(a, b)| (format!("s{a}"), format!("s{b}")));
        let edge = hosts.iter().enumerate();
        let edge = edge.map(|(n, at)| (format!("h{n}"), format!("s{}", at.index(switches))));
        let names = Vec::from_iter(core.chain(edge));
        let links = Vec::from_iter(names.iter().map(|(a, b)| (&**a, &**b, cable())));
        Topology::custom(&links, &[]).unwrap()
    })
}

fn any_topology() -> impl Strategy<Value = Topology> {
    let leaf_spine = (2..7u16, 1..3u16, 1..5u16).prop_map(|(leaves, rack, spines)| {
        Topology::leaf_spine(leaves, rack, spines, cable(), cable()).unwrap()
    });
    let fat_tree = |k| Just(Topology::fat_tree_with_racks(k, 1, cable(), cable()).unwrap());
    prop_oneof![8 => any_graph(), 4 => leaf_spine, 3 => fat_tree(4), 1 => fat_tree(6)]
}

proptest! {
    #[test]
    fn rerouting_equals_routing_from_scratch(
        net in any_topology(),
        toggles in prop::collection::vec(prop::collection::vec(0..8usize, 0..4), 1..7),
        links in any::<[Index; 8]>(),
        balance in prop::sample::select(vec![Balance::Ecmp, Balance::Ecmp, Balance::Spray]),
        ties: bool,
    ) {
        let ends = net.switches().flat_map(|node| net.ports(node));
        let ends = Vec::from_iter(ends.map(|link| link.peer));
        let mut down = BTreeSet::new();
        let series = Vec::from_iter(toggles.iter().map(|toggles| {
            down = &down ^ &toggles.iter().map(|&link| *links[link].get(&ends)).collect();
            Vec::from_iter(down.iter().copied())
        }));
        let series = Vec::from_iter(series.iter().map(Vec::as_slice));
        let mut next_hops = NextHops::new(net.switches().len(), buckets(&net, balance, ties));
        let steps = Vec::from_iter(net.reroutes_by(&mut next_hops, &series));
        prop_assert_eq!(steps.len(), series.len());
        let mut before = Vec::new();
        for (changes, down) in steps.into_iter().zip(series) {
            let plain = plain_routes(&net, buckets(&net, balance, ties), down);
            let plain = Vec::from_iter(net.switches().zip(plain));
            let changed = plain.iter().filter(|table| !before.contains(*table));
            prop_assert_eq!(changes, Vec::from_iter(changed.cloned()));
            before = plain;

            let (reach, survey) = (net.reach(down), net.survey(down));
            prop_assert_eq!(
                (reach.switches, reach.multipath, reach.partitioned),
                (survey.switches, survey.multipath, survey.partitioned)
            );
        }
    }
}

#[test]
fn reach_covers_more_racks_than_one_search_holds() {
    let net = Topology::leaf_spine(300, 1, 2, cable(), cable()).unwrap();
    let reach = |cuts: &[&str]| {
        let reach = net.reach(&Vec::from_iter(cuts.iter().flat_map(|cut| net.port(cut))));
        (reach.switches, reach.partitioned)
    };
    assert_eq!(reach(&["s298:s300", "s299:s301"]), (5, false));
    assert_eq!(reach(&["s299:s300", "s299:s301"]), (3, true));
}

#[test]
fn many_failures_take_fewer_choices_than_one_plain_routing() {
    let net = Topology::fat_tree(16, cable(), cable()).unwrap();
    let uplink = |n: usize| net.ports(net.switch(4 * n))[8 + n % 8].peer;
    let down = Vec::from_iter((0..32).map(uplink));
    let series = Vec::from_iter((0..=32).map(|count| &down[..count]));
    let mut next_hops = NextHops::new(320, Some(Buckets::new(&net)));
    assert_eq!(net.reroutes_by(&mut next_hops, &series).count(), 33);
    let made = next_hops.choices_made;
    assert!(made < 128 * 320 / 2, "{made}");
}
