//! A host's own network namespace, set up as its scenario says.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::net::Ipv4Addr;

use netlink_packet_core::{DefaultNla, NLM_F_CREATE, NLM_F_EXCL};
use netlink_packet_route::address::{AddressAttribute, AddressMessage};
use netlink_packet_route::link::{LinkAttribute, LinkFlags};
use netlink_packet_route::route::{
    RouteAddress, RouteAttribute, RouteFlags, RouteHeader, RouteMessage, RouteMetric,
    RouteProtocol, RouteType,
};
use netlink_packet_route::{AddressFamily, RouteNetlinkMessage};
use weir_scenario::LinuxHost;
use weir_wire::Mtu;
use weir_wire::header::Mac;

use crate::Error;
use crate::namespace::{Namespace, link_named};

const INTERFACE: &str = "eth0";
/// No node has this address. All traffic is routed to it, so that a host has a single neighbour:
/// the kernel's table of those is small, and shared by every namespace.
const GATEWAY: Ipv4Addr = Ipv4Addr::new(10, 255, 255, 254);
/// From linux/rtnetlink.h.
const RTAX_CC_ALGO: u16 = 16;

/// A namespace for the host `name` at `address`, and the far end of its interface.
pub(super) fn boot(
    name: &str,
    address: Ipv4Addr,
    mtu: Mtu,
    settings: &LinuxHost,
) -> Result<(Namespace, File), Error> {
    let namespace = Namespace::new().map_err(Error::Namespace)?;
    let made = namespace.within(|| {
        let tap = weir_ports::open_tap(INTERFACE).map_err(Error::Tap)?;
        let index = nix::net::if_::if_nametoindex(INTERFACE);
        let index = index.map_err(|cause| Error::Tap(cause.into()))?;
        Ok::<_, Error>((tap, index, tune(name, settings)?))
    });
    let (tap, index, by_route) = made.map_err(Error::Namespace)??;
    connect(&namespace, index, address, mtu, by_route).map_err(Error::Namespace)?;
    Ok((namespace, tap))
}

fn set(name: &str, value: &str) -> io::Result<()> {
    let path = format!("/proc/sys/net/ipv4/{name}");
    let mut file = File::options().write(true).open(path)?;
    io::Write::write_all(&mut file, value.as_bytes())
}

/// Sets the calling thread's sysctls. Returns the congestion control if the route must give it.
fn tune<'a>(host: &str, settings: &'a LinuxHost) -> Result<Option<&'a str>, Error> {
    let control = settings.congestion_control.as_str();
    let by_route = match set("tcp_congestion_control", control) {
        Ok(()) => None,
        // Only those in tcp_allowed_congestion_control can be the default of a namespace.
        Err(cause) if cause.kind() == ErrorKind::PermissionDenied => Some(control),
        Err(cause) if cause.kind() == ErrorKind::NotFound => {
            let known = fs::read_to_string("/proc/sys/net/ipv4/tcp_available_congestion_control");
            return Err(Error::CongestionControl {
                name: control.to_owned(),
                known: known.unwrap_or_default().trim().replace(' ', ", "),
            });
        }
        Err(cause) => return Err(Error::Namespace(cause)),
    };
    let group = nix::unistd::getegid().as_raw();
    let usual = [
        ("tcp_ecn", if settings.ecn { "1" } else { "2" }.to_owned()),
        // Each flow starts from nothing, as Weir's do.
        ("tcp_no_metrics_save", "1".to_owned()),
        ("ping_group_range", format!("{group} {group}")),
    ];
    let usual = usual.iter().map(|(name, value)| (*name, value));
    let asked = settings.sysctl.iter().map(|(name, value)| (&**name, value));
    for (name, value) in usual.chain(asked) {
        set(name, value).map_err(|cause| {
            Error::Unfit(format!(
                "cannot set {name} to {value} on {host}: {cause}; check linux.sysctl against \
                 this kernel's /proc/sys/net/ipv4"
            ))
        })?;
    }
    Ok(by_route)
}

fn connect(
    namespace: &Namespace,
    index: u32,
    address: Ipv4Addr,
    mtu: Mtu,
    congestion_control: Option<&str>,
) -> io::Result<()> {
    namespace.raise("lo", None)?;
    let mut link = link_named(INTERFACE);
    link.header.flags = LinkFlags::Up | LinkFlags::Noarp;
    link.header.change_mask = link.header.flags;
    let mac = Mac::derived_from(address).0.to_vec();
    link.attributes.push(LinkAttribute::Address(mac));
    link.attributes.push(LinkAttribute::Mtu(mtu.get()));
    namespace.ask(RouteNetlinkMessage::NewLink(link), 0)?;

    let mut own = AddressMessage::default();
    (own.header.family, own.header.index) = (AddressFamily::Inet, index);
    own.header.prefix_len = 32;
    own.attributes.push(AddressAttribute::Local(address.into()));
    let create = NLM_F_CREATE | NLM_F_EXCL;
    namespace.ask(RouteNetlinkMessage::NewAddress(own), create)?;

    let mut route = RouteMessage::default();
    route.header.address_family = AddressFamily::Inet;
    route.header.destination_prefix_length = 8;
    route.header.table = RouteHeader::RT_TABLE_MAIN;
    (route.header.protocol, route.header.kind) = (RouteProtocol::Static, RouteType::Unicast);
    route.header.flags = RouteFlags::Onlink;
    route.attributes = vec![
        RouteAttribute::Destination(RouteAddress::Inet(Ipv4Addr::new(10, 0, 0, 0))),
        RouteAttribute::Gateway(RouteAddress::Inet(GATEWAY)),
        RouteAttribute::Oif(index),
    ];
    if let Some(name) = congestion_control {
        let metric = DefaultNla::new(RTAX_CC_ALGO, format!("{name}\0").into_bytes());
        let metrics = RouteAttribute::Metrics(vec![RouteMetric::Other(metric)]);
        route.attributes.push(metrics);
    }
    namespace.ask(RouteNetlinkMessage::NewRoute(route), create)
}
