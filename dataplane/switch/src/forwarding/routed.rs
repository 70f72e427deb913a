//! Forwarding by IPv4 destination, over one path or several.

use std::cmp::Reverse;
use std::net::Ipv4Addr;

use rustc_hash::FxHashMap;
use weir_wire::header::Body;
use weir_wire::{PortId, cache};

use super::Egress;
use crate::{Balance, Route, SwitchCounters};

/// The ports of one or more routes.
#[derive(Default)]
struct Group {
    ports: Box<[PortId]>,
    /// The next to get a sprayed packet.
    turn: usize,
}

/// So few ranges are compared all at once, which touches less memory than an index would.
const FEW_RANGES: usize = 24;

/// What a search found for an address.
#[derive(Clone, Copy)]
struct Found {
    address: Ipv4Addr,
    group: u32,
    /// The group's port, if it has just one.
    only: Option<PortId>,
}

/// The address space cut into disjoint ranges, each with its group.
pub(crate) struct Routes {
    /// The first address of each range, ascending from 0.
    starts: Vec<u32>,
    /// What a search finds in each range.
    found: Vec<Found>,
    /// The first is empty, for addresses without a route.
    groups: Vec<Group>,
    index: Index,
    /// The latest result. Packets come in trains, for which this saves the search.
    last: Found,
    pub(super) balance: Balance,
}

/// What spares a lookup the binary search, which is a chain of dependent loads.
enum Index {
    /// The last address of each range, and then the greatest address.
    Few([u32; FEW_RANGES]),
    /// The addresses from `first` on, cut into blocks of `1 << shift`: the range in which each
    /// block starts. The last two are the last range.
    Blocks {
        first: u32,
        shift: u32,
        ranges: Box<[u32]>,
    },
}

impl Index {
    /// There are about as many blocks as ranges, so most blocks have one or two.
    fn new(starts: &[u32]) -> Self {
        let (&[_, first, .., last], true) = (starts, starts.len() > FEW_RANGES) else {
            let end = |range: usize| starts.get(range + 1).map_or(u32::MAX, |next| next - 1);
            return Self::Few(std::array::from_fn(end));
        };
        let shift = ((last - first) / starts.len() as u32 + 1).ilog2();
        let range = |block: u32| {
            let address = u64::from(first) + (u64::from(block) << shift);
            starts.partition_point(|&start| u64::from(start) <= address) as u32 - 1
        };
        let ranges = (0..((last - first) >> shift) + 3).map(range).collect();
        Self::Blocks {
            first,
            shift,
            ranges,
        }
    }

    /// The range that holds `address`.
    #[inline(always)]
    fn find(&self, starts: &[u32], address: u32) -> usize {
        match self {
            Self::Few(ends) => ends
                .iter()
                .map(|&end| u32::from(end < address))
                .sum::<u32>() as usize,
            Self::Blocks { first, .. } if address < *first => 0,
            Self::Blocks {
                first,
                shift,
                ranges,
            } => {
                let block = (((address - first) >> shift) as usize).min(ranges.len() - 2);
                let (low, high) = (ranges[block] as usize, ranges[block + 1] as usize);
                match &starts[low + 1..=high] {
                    [] => low,
                    [next] => low + usize::from(*next <= address),
                    later => low + later.partition_point(|&start| start <= address),
                }
            }
        }
    }
}

impl Found {
    fn new(address: Ipv4Addr, group: u32, groups: &[Group]) -> Self {
        let ports = &groups[group as usize].ports;
        Self {
            address,
            group,
            only: ports.first().copied().filter(|_| ports.len() == 1),
        }
    }
}

impl Routes {
    pub(super) fn new(routes: &[Route], balance: Balance, port_count: usize) -> Self {
        let edges = routes
            .iter()
            .flat_map(|route| [route.first.to_bits(), route.last.to_bits().wrapping_add(1)]);
        let mut starts: Vec<u32> = edges.chain([0]).collect();
        starts.sort_unstable();
        starts.dedup();

        let mut widest_first: Vec<&Route> = routes.iter().filter(|r| r.first <= r.last).collect();
        widest_first.sort_by_key(|route| Reverse(route.last.to_bits() - route.first.to_bits()));
        let mut group_of_range = vec![0; starts.len()];
        let mut groups = vec![Group::default()];
        let mut group_of_ports = FxHashMap::default();
        for route in widest_first {
            let group = *group_of_ports.entry(&route.ports).or_insert_with(|| {
                let existing = route.ports.iter().filter(|port| port.index() < port_count);
                groups.push(Group {
                    ports: existing.copied().collect(),
                    turn: 0,
                });
                groups.len() as u32 - 1
            });
            let first = starts.partition_point(|&start| start < route.first.to_bits());
            let end = starts.partition_point(|&start| start <= route.last.to_bits());
            group_of_range[first..end].fill(group);
        }
        let found = starts.iter().zip(group_of_range);
        let found = Vec::from_iter(found.map(|(&at, group)| Found::new(at.into(), group, &groups)));
        Self {
            index: Index::new(&starts),
            last: found[0],
            starts,
            found,
            groups,
            balance,
        }
    }

    pub(super) fn last_paths(&self) -> &[PortId] {
        &self.groups[self.last.group as usize].ports
    }

    #[inline]
    pub(super) fn prefetch(&self) {
        if let Index::Few(_) = self.index {
            cache::prefetch(&self.found[..]);
            cache::prefetch(&self.groups[..]);
        }
    }

    pub(super) fn hashes(&self) -> bool {
        self.balance == Balance::Ecmp && self.groups.iter().any(|group| group.ports.len() > 1)
    }

    #[inline(always)]
    pub(crate) fn forward(
        &mut self,
        body: Body<'_>,
        flow: u64,
        counters: &mut SwitchCounters,
    ) -> Egress {
        let destination = match body {
            // RFC 1812, 5.2.2 and 5.3.1.
            Body::Ipv4(datagram) if !datagram.is_intact() => {
                return Egress::discard(&mut counters.bad_checksum);
            }
            Body::Ipv4(datagram) => {
                if !datagram.ip.count_hop() {
                    return Egress::discard(&mut counters.ttl_expired);
                }
                datagram.ip.dst()
            }
            Body::Arp(arp) => arp.target(),
            Body::Other => return Egress::discard(&mut counters.no_route),
        };
        match self.next_hop(destination, || flow) {
            Some(port) => Egress::Port(port),
            None => Egress::discard(&mut counters.no_route),
        }
    }

    #[inline(never)]
    fn look_up(&mut self, address: Ipv4Addr) {
        let found = self.found[self.index.find(&self.starts, address.to_bits())];
        self.last = Found { address, ..found };
    }

    /// The port for `destination`, if there is just one.
    #[inline(always)]
    pub(crate) fn only_hop(&mut self, destination: Ipv4Addr) -> Option<PortId> {
        if self.last.address != destination {
            self.look_up(destination);
        }
        self.last.only
    }

    /// `flow` gives the packet's hash, should there be a choice.
    #[inline(always)]
    pub(crate) fn next_hop(
        &mut self,
        destination: Ipv4Addr,
        flow: impl FnOnce() -> u64,
    ) -> Option<PortId> {
        if let only @ Some(_) = self.only_hop(destination) {
            return only;
        }
        let group = &mut self.groups[self.last.group as usize];
        let count = group.ports.len();
        let choice = match self.balance {
            Balance::Ecmp => (((flow() >> 32) * count as u64) >> 32) as usize,
            Balance::Spray => {
                let next = group.turn + 1;
                std::mem::replace(&mut group.turn, if next < count { next } else { 0 })
            }
        };
        group.ports.get(choice).copied()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn route(first: u32, last: u32, ports: &[u16]) -> Route {
        Route {
            first: first.into(),
            last: last.into(),
            ports: ports.iter().copied().map(PortId).collect(),
        }
    }

    #[test]
    fn spraying_takes_turns_and_ecmp_does_not() {
        let default = [route(0, u32::MAX, &[1, 2, 3])];
        let hops = |balance| {
            let mut routes = Routes::new(&default, balance, 4);
            [(); 4].map(|()| routes.next_hop(Ipv4Addr::BROADCAST, || 1 << 63).unwrap().0)
        };
        assert_eq!(hops(Balance::Spray), [1, 2, 3, 1]);
        assert_eq!(hops(Balance::Ecmp), [2; 4]);
    }

    proptest! {
        #[test]
        fn the_index_agrees_with_a_binary_search(
            edges in prop::collection::btree_set((any::<u32>(), 0..32u32).prop_map(|(at, by)| at >> by), 0..80),
            base in prop_oneof![Just(0), any::<u32>()],
        ) {
            let mut starts = Vec::from_iter(edges.iter().map(|at| at.saturating_add(base)).chain([0]));
            starts.sort_unstable();
            starts.dedup();
            let index = Index::new(&starts);
            for address in starts.iter().flat_map(|&at| [at.wrapping_sub(1), at, at.wrapping_add(1)]) {
                let expected = starts.partition_point(|&start| start <= address) - 1;
                prop_assert_eq!(index.find(&starts, address), expected);
            }
        }

        #[test]
        fn the_narrowest_route_wins(ranges in prop::collection::vec((0..60u32, 0..20u32), 0..30)) {
            let routes = ranges.iter().zip(0..).map(|(&(at, len), n)| route(at, at + len, &[n]));
            let routes: Vec<_> = routes.collect();
            let mut table = Routes::new(&routes, Balance::Ecmp, 30);
            for address in (0..90).map(Ipv4Addr::from_bits) {
                let covering = routes.iter().rev().filter(|r| (r.first..=r.last).contains(&address));
                let expected = covering.min_by_key(|r| r.last.to_bits() - r.first.to_bits());
                prop_assert_eq!(table.next_hop(address, || 0), expected.map(|r| r.ports[0]));
            }
        }
    }
}
