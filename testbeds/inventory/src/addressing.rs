//! How a port appears on its network: the keys `address`, `mac`, `gateway`, `vlan` and `speed`.

use std::net::Ipv4Addr;

use serde::{Deserialize, Serialize};
use weir_input::document::{Form, Table, quote};
use weir_input::names::split_range;
use weir_input::{Error, Invalid};
use weir_wire::Rate;
use weir_wire::header::Mac;

use crate::MAX_NODES;

pub(crate) const KEYS: &[&str] = &["address", "mac", "gateway", "vlan", "speed"];

/// A value of the inventory, or the word `interface`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Setting<T> {
    /// Whatever the machine has on the port's interface.
    Interface,
    /// This value.
    Given(T),
}

/// What an inventory says of one port's place on its network.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Addressing {
    /// Its IPv4 address, and the length of its prefix if that is given.
    pub address: Option<Setting<(Ipv4Addr, Option<u8>)>>,
    /// Its MAC address.
    pub mac: Option<Setting<[u8; 6]>>,
    /// The router to addresses outside its prefix.
    pub gateway: Option<Setting<Ipv4Addr>>,
    /// The VLAN with which its frames are tagged.
    pub vlan: Option<u16>,
    /// What its interface can carry, in place of what the driver reports.
    pub speed: Option<Rate>,
}

/// Which of the nodes or ports that a table names is being read.
#[derive(Clone, Copy)]
pub(crate) struct Position {
    pub(crate) index: usize,
    pub(crate) count: usize,
}

impl Addressing {
    /// Reads the keys of `table`. Those that it lacks are as in `self`.
    pub(crate) fn with_keys_of(self, table: &Table, at: Position) -> Result<Self, Error> {
        let speeds = Rate::from_bps(1)..=Rate::MAX_LINK;
        Ok(Self {
            address: pick(table, "address", at, |item| settings(item, addresses))?.or(self.address),
            mac: pick(table, "mac", at, |item| settings(item, macs))?.or(self.mac),
            gateway: pick(table, "gateway", at, |item| settings(item, gateways))?.or(self.gateway),
            vlan: pick(table, "vlan", at, vlans)?.or(self.vlan),
            speed: table.peek("speed", &speeds)?.or(self.speed),
        })
    }

    /// Refuses settings that contradict each other, or that the kind of `port` cannot have.
    pub(crate) fn check(&self, port: &str, is_host: bool) -> Result<(), Invalid> {
        let asks_kernel =
            self.address == Some(Setting::Interface) || self.gateway == Some(Setting::Interface);
        if asks_kernel && port.starts_with("dpdk:") {
            return Err(Invalid::new(
                format!("{port} is not the kernel's, so it has no address or gateway to take"),
                "write them out; `mac` can still be \"interface\"",
            ));
        }
        match (self.address, self.gateway) {
            (None, Some(_)) if is_host => Err(Invalid::new(
                "a `gateway` needs an `address`",
                "give the host one on the gateway's network",
            )),
            (Some(Setting::Given((own, prefix))), Some(Setting::Given(gateway))) => {
                let shared = (own.to_bits() ^ gateway.to_bits()).leading_zeros();
                match prefix.filter(|&len| len < 32 && shared < len.into()) {
                    _ if own == gateway => Err(Invalid::new(
                        format!("{own} is its own gateway"),
                        "give the router's address as `gateway`",
                    )),
                    Some(len) => Err(Invalid::new(
                        format!("the gateway {gateway} is not on the network of {own}/{len}"),
                        "give each node the router of its own network, as a list if they differ",
                    )),
                    None => Ok(()),
                }
            }
            _ => Ok(()),
        }
    }
}

/// A value or a list, as its items with commas between them.
struct Items;

impl Form for Items {
    type Value = String;
    const LIST: bool = true;

    fn parse(&self, text: &str) -> Result<String, Invalid> {
        Ok(text.into())
    }

    fn write(&self, items: &String) -> String {
        quote(items)
    }

    fn expected(&self) -> String {
        "a value, a range or a list".into()
    }
}

/// The value of `key` for one position. A single value serves them all.
fn pick<T: Copy>(
    table: &Table,
    key: &str,
    at: Position,
    expand: impl Fn(&str) -> Result<Vec<T>, Invalid>,
) -> Result<Option<T>, Error> {
    let Some(items) = table.peek(key, &Items)? else {
        return Ok(None);
    };
    let mut values = Vec::new();
    for item in items
        .split(',')
        .map(str::trim)
        .filter(|item| !item.is_empty())
    {
        values.extend(expand(item).map_err(|bad| bad.at(table.place(key)))?);
        if values.len() > MAX_NODES {
            return Err(too_long().at(table.place(key)));
        }
    }
    match values[..] {
        [only] => Ok(Some(only)),
        _ if values.len() == at.count => Ok(Some(values[at.index])),
        _ => Err(table.place(key).error(
            format!("`{key}` lists {} for {} names", values.len(), at.count),
            "give one for each name",
        )),
    }
}

fn too_long() -> Invalid {
    Invalid::new("this list is too long", format!("give at most {MAX_NODES}"))
}

fn settings<T>(
    item: &str,
    expand: impl Fn(&str) -> Result<Vec<T>, Invalid>,
) -> Result<Vec<Setting<T>>, Invalid> {
    match item.eq_ignore_ascii_case("interface") {
        true => Ok(vec![Setting::Interface]),
        false => Ok(expand(item)?.into_iter().map(Setting::Given).collect()),
    }
}

/// The ends of the range `item`, or else `item` twice.
fn ends(item: &str) -> (&str, &str) {
    split_range(item).unwrap_or((item, item))
}

fn range(item: &str, first: u64, last: u64) -> Result<impl Iterator<Item = u64>, Invalid> {
    match last.checked_sub(first) {
        Some(span) if span < MAX_NODES as u64 => Ok(first..=last),
        Some(_) => Err(too_long()),
        None => Err(Invalid::new(
            format!("`{item}` is not a range"),
            "give the lower end first",
        )),
    }
}

/// Reads `10.1.0.1`, `10.1.0.1/24`, `10.1.0.1..10.1.0.3/24` or `10.1.0.1..3/24`.
fn addresses(item: &str) -> Result<Vec<(Ipv4Addr, Option<u8>)>, Invalid> {
    let odd = || {
        Invalid::new(
            format!("`{item}` is not an IPv4 address"),
            "write one such as 10.1.0.1 or 10.1.0.1/24, a range such as 10.1.0.1..3/24, or \
             \"interface\"",
        )
    };
    let mut prefix = None;
    let mut strip = |end: &str| match end.split_once('/') {
        None => Ok(end.to_owned()),
        Some((address, len)) => {
            let len = len.trim().parse().ok().filter(|&len: &u8| len <= 32);
            let agrees = prefix.is_none() || prefix == len;
            prefix = Some(len.filter(|_| agrees).ok_or_else(odd)?);
            Ok(address.trim().to_owned())
        }
    };
    let (first, last) = ends(item);
    let (first, last) = (strip(first)?, strip(last)?);
    let first: Ipv4Addr = first.parse().map_err(|_| odd())?;
    let [a, b, c, _] = first.octets();
    let last = match last.parse() {
        Ok(octet) => Ipv4Addr::new(a, b, c, octet),
        Err(_) => last.parse().map_err(|_| odd())?,
    };
    let all = range(item, first.to_bits().into(), last.to_bits().into())?;
    let all = all.map(|bits| Ok((of_a_host(bits as u32, prefix)?, prefix)));
    all.collect()
}

fn of_a_host(bits: u32, prefix: Option<u8>) -> Result<Ipv4Addr, Invalid> {
    let address = Ipv4Addr::from_bits(bits);
    // A /31 has no network or broadcast address (RFC 3021).
    let host_bits = prefix.filter(|&len| len < 31).map(|len| u32::MAX >> len);
    let is_an_end = host_bits.is_some_and(|mask| [0, mask].contains(&(bits & mask)));
    if is_an_end || matches!(address.octets()[0], 0 | 127 | 224..) {
        return Err(Invalid::new(
            format!("no host can have the address {address}"),
            "choose one that is not a network, broadcast, multicast or loopback address",
        ));
    }
    Ok(address)
}

fn gateways(item: &str) -> Result<Vec<Ipv4Addr>, Invalid> {
    let all = addresses(item)?.into_iter();
    Ok(all.map(|(address, _)| address).collect())
}

fn macs(item: &str) -> Result<Vec<[u8; 6]>, Invalid> {
    let number = |end: &str| {
        let groups: Vec<_> = end.split([':', '-', '.']).collect();
        let is_even = groups.iter().all(|group| group.len() * groups.len() == 12);
        let digits = groups.concat();
        let is_plain = is_even && digits.bytes().all(|digit| digit.is_ascii_hexdigit());
        let number = u64::from_str_radix(&digits, 16).ok().filter(|_| is_plain);
        number.ok_or_else(|| {
            Invalid::new(
                format!("`{end}` is not a MAC address"),
                "write six pairs of hex digits, such as 02:00:00:00:00:01, or \"interface\"",
            )
        })
    };
    let of_a_port = |number: u64| {
        let [_, _, octets @ ..] = number.to_be_bytes();
        match number == 0 || Mac(octets).is_multicast() {
            true => Err(Invalid::new(
                format!("no port can have the MAC address {}", Mac(octets)),
                "choose one whose first pair is even, such as 02:00:00:00:00:01",
            )),
            false => Ok(octets),
        }
    };
    let (first, last) = ends(item);
    range(item, number(first)?, number(last)?)?
        .map(of_a_port)
        .collect()
}

fn vlans(item: &str) -> Result<Vec<u16>, Invalid> {
    let id = |end: &str| {
        let id = end.parse().ok().filter(|id| (1..=4094).contains(id));
        id.ok_or_else(|| {
            Invalid::new(
                format!("`{end}` is not a VLAN"),
                "write a number from 1 to 4094, or a range such as \"101..103\"",
            )
        })
    };
    let (first, last) = ends(item);
    let all = range(item, id(first)?, id(last)?)?;
    Ok(all.map(|id| id as u16).collect())
}
