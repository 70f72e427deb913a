//! A node's real interfaces: whether they may be taken, and the addresses that they give its ports.

use std::fs;
use std::io::ErrorKind;
use std::net::{IpAddr, Ipv4Addr};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};

use weir_controller::Topology;
use weir_ports::{Backend, Driver, InterfaceSettings, PortOptions, PortSpec, start_dpdk};
use weir_scenario::{Addressing, Setting};
use weir_wire::header::Mac;
use weir_wire::{Mtu, PortId};

use super::channel::Failure;
use super::messages::Assignment;
use super::station_table::Station;

/// The interfaces of a node, open.
pub(super) struct Interfaces {
    pub(super) driver: Driver,
    /// One for each port of the topology.
    pub(super) stations: Vec<Station>,
    /// The kind of I/O that each interface obtained.
    pub(super) modes: Vec<String>,
    pub(super) claims: Vec<UnixDatagram>,
}

/// Opens the interfaces of `assignment`, with a pool that has `buffers` to spare.
pub(super) fn open(
    topology: &Topology,
    assignment: &Assignment,
    mut buffers: usize,
) -> Result<Interfaces, Failure> {
    let (mut specs, mut ports) = (Vec::<PortSpec>::new(), Vec::new());
    for port in &assignment.ports {
        let spec = port.parse()?;
        let known = specs.iter().position(|known| *known == spec);
        ports.push(PortId(known.unwrap_or(specs.len()) as u16));
        specs.extend(known.is_none().then_some(spec));
    }
    let claims = specs.iter().map(claim).collect::<Result<_, _>>()?;
    let settings = specs.iter().map(|spec| match spec.backend {
        Backend::Dpdk => Ok(InterfaceSettings::default()),
        _ => InterfaceSettings::of(spec.name()),
    });
    let settings: Vec<_> = settings.collect::<Result<_, _>>()?;
    let is_host = topology.is_host(assignment.node);
    let mut stations = Vec::new();
    for (device, asked) in ports.into_iter().zip(&assignment.addressing) {
        let (spec, settings) = (&specs[device.index()], &settings[device.index()]);
        let mut station = station(device, spec, settings, asked)?;
        if is_host && station.address.is_none() {
            station.address = Some(assignment.node.address());
        }
        if !assignment.force {
            require_silent_kernel(spec, settings, asked, station.address)?;
        }
        stations.push(station);
    }

    let mut common = PortOptions::default();
    // A node need not have the MAC address of its interface.
    (common.promiscuous, common.force) = (true, assignment.force);
    common.share_rings(&specs);
    let (login, mut options) = (login_address(), Vec::new());
    for (device, (spec, settings)) in specs.iter().zip(&settings).enumerate() {
        let mut own = common.clone();
        own.only_address = sole_address(topology, assignment, &stations, device);
        spare_login(spec, settings, own.only_address, login)?;
        // The inventory asks for the kernel's address, and the default route has been checked.
        own.force |= (own.only_address).is_some_and(|address| holds(settings, address.into()));
        options.push(own);
    }
    if specs.iter().any(|spec| spec.backend == Backend::Dpdk) {
        start_dpdk(&specs, &assignment.eal)?;
    }
    for spec in &specs {
        // A loop that wakes late can find a whole ring of frames waiting.
        buffers += spec.buffers(&common)? + common.ring as usize;
    }
    let mut driver = match topology.mtu() {
        // A smaller MTU is then named by the check of the cables, along with any other fault.
        Mtu::STANDARD => Driver::new(buffers)?,
        mtu => Driver::with_mtu(buffers, mtu)?,
    };
    let opened = specs.iter().zip(&options);
    let opened = opened.map(|(spec, options)| driver.open(0, spec, options));
    let opened: Vec<_> = opened.collect::<Result<_, _>>()?;
    for (station, asked) in stations.iter_mut().zip(&assignment.addressing) {
        let of_interface = opened[station.device.index()].mac;
        station.mac = match (asked.mac, station.address) {
            (Some(Setting::Given(mac)), _) => mac,
            _ if takes_mac(asked) => of_interface.0,
            (_, Some(address)) if is_host => Mac::derived_from(address).0,
            _ => variant_of(
                of_interface,
                assignment.node.index(),
                station.device.index(),
            ),
        };
    }
    Ok(Interfaces {
        driver,
        stations,
        modes: opened.iter().map(|port| port.mode.to_string()).collect(),
        claims,
    })
}

/// Locks `port` against other runs, since AF_PACKET would share it silently. The lock is an
/// abstract socket name, which is scoped to the network namespace and ends with the process.
fn claim(port: &PortSpec) -> Result<UnixDatagram, Failure> {
    let name = port.name();
    let address = SocketAddr::from_abstract_name(format!("weir/port/{name}"))?;
    UnixDatagram::bind_addr(&address).map_err(|cause| match cause.kind() {
        ErrorKind::AddrInUse => format!("another run is using {name}; wait for it to end").into(),
        _ => cause.into(),
    })
}

/// A port's addresses, without its MAC address, which a DPDK device gives only once it is open.
fn station(
    device: PortId,
    spec: &PortSpec,
    settings: &InterfaceSettings,
    asked: &Addressing,
) -> Result<Station, String> {
    let name = spec.name();
    let lacks = |key| format!("{name} has no IPv4 {key} to take; write it out in the inventory");
    let of_kernel = settings.addresses.iter().find_map(|entry| match *entry {
        (IpAddr::V4(address), prefix_len) => Some((address, Some(prefix_len))),
        _ => None,
    });
    let address = match asked.address {
        Some(Setting::Interface) => Some(of_kernel.ok_or_else(|| lacks("address"))?),
        Some(Setting::Given(address)) => Some(address),
        None => None,
    };
    let gateway = match asked.gateway {
        Some(Setting::Interface) => Some(settings.gateway.ok_or_else(|| lacks("gateway"))?),
        Some(Setting::Given(gateway)) => Some(gateway),
        None => (settings.gateway).filter(|_| asked.address == Some(Setting::Interface)),
    };
    // Without a prefix, every address is behind the gateway if there is one, and else none is.
    let usual_prefix = if gateway.is_some() { 32 } else { 0 };
    Ok(Station {
        device,
        interface: name.to_owned(),
        speed: asked.speed.or(settings.speed),
        vlan: asked.vlan,
        mac: [0; 6],
        address: address.map(|(address, _)| address),
        prefix_len: address.and_then(|(_, len)| len).unwrap_or(usual_prefix),
        gateway,
    })
}

fn takes_mac(asked: &Addressing) -> bool {
    match asked.mac {
        None => asked.address == Some(Setting::Interface),
        Some(setting) => setting == Setting::Interface,
    }
}

/// A locally administered address that is as unique as `mac`, and that the kernel does not take
/// for its own. The VLAN interfaces of one card share a `mac`, so their users are mixed in.
fn variant_of(Mac(mut mac): Mac, node: usize, device: usize) -> [u8; 6] {
    mac[0] = (mac[0] ^ 0x40) & !0x01 | 0x02;
    mac[1] ^= node as u8;
    mac[2] ^= device as u8;
    mac
}

fn holds(settings: &InterfaceSettings, address: IpAddr) -> bool {
    settings.addresses.iter().any(|(held, _)| *held == address)
}

/// The one address for which an interface takes frames, leaving the rest to the kernel.
fn sole_address(
    topology: &Topology,
    assignment: &Assignment,
    stations: &[Station],
    device: usize,
) -> Option<Ipv4Addr> {
    let links = stations.iter().zip(topology.ports(assignment.node));
    let mut needed = links
        .filter(|(station, _)| station.device.index() == device)
        .map(|(station, link)| {
            let ends_here = topology.is_host(assignment.node) || topology.is_host(link.peer.node);
            // The filter does not look behind a tag.
            station
                .address
                .filter(|_| ends_here && station.vlan.is_none())
        });
    let first = needed.next()?;
    first.filter(|_| needed.all(|address| address == first))
}

/// Refuses a port on which the kernel would act on the run's frames too, or which it needs.
fn require_silent_kernel(
    spec: &PortSpec,
    settings: &InterfaceSettings,
    asked: &Addressing,
    address: Option<Ipv4Addr>,
) -> Result<(), String> {
    let (name, is_copied) = (spec.name(), spec.backend == Backend::Packet);
    match address.filter(|&address| holds(settings, address.into())) {
        _ if settings.is_uplink => Err(format!(
            "{name} holds the default route, or lies under what does, and taking it could cut \
             this machine off; use another interface, or set `force = true`"
        )),
        Some(address) if asked.address.is_none() => Err(format!(
            "the kernel has the address {address} on {name}, and would answer for it too; give \
             the host another `address`, or take the kernel's with `address = \"interface\"`"
        )),
        Some(address) if is_copied => Err(format!(
            "the kernel has the address {address}, and on a packet: port it would reset every \
             connection; use xdp:{name}, or remove the address from {name} and write it out"
        )),
        _ if is_copied && settings.forwards && takes_mac(asked) => Err(format!(
            "the kernel would route a copy of each frame that reaches {name}; use xdp:{name}, or \
             run `sysctl net.ipv4.conf.{name}.forwarding=0`"
        )),
        _ => Ok(()),
    }
}

/// Refuses a port that carries our own SSH connection, even with `force`.
fn spare_login(
    spec: &PortSpec,
    settings: &InterfaceSettings,
    only_address: Option<Ipv4Addr>,
    login: Option<IpAddr>,
) -> Result<(), String> {
    let is_taken = |&login: &IpAddr| {
        spec.backend == Backend::Xdp
            && holds(settings, login)
            && only_address.is_none_or(|only| login == only)
    };
    login.filter(is_taken).map_or(Ok(()), |login| {
        Err(format!(
            "SSH reaches this machine at {login}, and {spec} would take those frames from the \
             kernel; use a second interface, or give the node an `address` of its own"
        ))
    })
}

/// The address at which sshd was reached. `sudo` hides it from us, so our parents are asked too.
fn login_address() -> Option<IpAddr> {
    let parent = |process: &String| {
        let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
        let parent = status.lines().find_map(|line| line.strip_prefix("PPid:"))?;
        Some(parent.trim().to_owned())
    };
    std::iter::successors(Some("self".to_owned()), parent).find_map(|process| {
        let environment = fs::read(format!("/proc/{process}/environ")).ok()?;
        let environment = String::from_utf8_lossy(&environment);
        let mut variables = environment.split('\0');
        // The client's address and port, then the server's; an IPv6 address may name its zone.
        let ends = variables.find_map(|variable| variable.strip_prefix("SSH_CONNECTION="))?;
        let server: IpAddr = ends.split(' ').nth(2)?.split('%').next()?.parse().ok()?;
        Some(server.to_canonical())
    })
}
