//! Hosts that are Linux: each is a network namespace, whose interface leads to a modelled link.
//!
//! They take part in runs. A [`Testbed`] has them without traffic, and [`exec`] runs a program on
//! one. See `docs/linux.md`.

mod access;
mod connection;
mod either;
mod kernel;
mod nic;
mod sockets;
mod testbed;

use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::path::Path;

use weir_controller::NodeId;
use weir_hoststack::Host;
use weir_ports::Packet;
use weir_rig::Rig;
use weir_scenario::{LinuxHost, Plan};
use weir_wire::Span;

pub(crate) use self::access::ExecAccess;
pub use self::access::exec;
pub(crate) use self::either::Either;
use self::nic::Nic;
use self::sockets::Sockets;
pub use self::testbed::Testbed;
use crate::Error;
use crate::namespace::{Namespace, allow_all_descriptors};

/// How often, by the wall clock, a host is asked for frames that no arrival prompted.
const POLL_EVERY: Span = Span::from_micros(50);

/// A Linux host with its port.
struct Machine {
    name: String,
    address: Ipv4Addr,
    namespace: Namespace,
    nic: Nic,
}

impl Machine {
    fn boot(plan: &Plan, host: NodeId, settings: &LinuxHost) -> Result<Self, Error> {
        allow_all_descriptors();
        let (name, address) = (plan.topology.name(host).to_owned(), host.address());
        let (namespace, tap) = kernel::boot(&name, address, plan.mtu(), settings)?;
        Ok(Self {
            name,
            address,
            namespace,
            nic: Nic::new(plan, host, tap),
        })
    }
}

/// The nodes of `plan`, with a kernel for each Linux host that runs `here`, and `weir exec`'s
/// access to those.
pub(crate) fn rig<'p>(
    plan: &'p Plan,
    captures: Option<&Path>,
    dilation: f64,
    here: impl Fn(NodeId) -> bool,
) -> Result<(Rig<'p, Packet, Either>, Option<ExecAccess>), Error> {
    let hosts = plan.linux.iter().filter(|(host, _)| here(**host));
    let machines = hosts.map(|(&host, settings)| Ok((host, Machine::boot(plan, host, settings)?)));
    let mut machines = machines.collect::<Result<HashMap<_, _>, Error>>()?;
    // A run works without `weir exec`, so a failure here is ignored.
    let exec_access = (!machines.is_empty()).then(|| ExecAccess::open(machines.values()).ok());
    let stack = |host, config| match machines.remove(&host) {
        Some(machine) => {
            let sockets = Sockets::new(machine, POLL_EVERY / dilation as u64);
            Either::Linux(Box::new(sockets))
        }
        None => Either::Weir(Host::new(config)),
    };
    Ok((
        Rig::with_stacks(plan, captures, stack)?,
        exec_access.flatten(),
    ))
}

/// What a dilated clock means for Linux hosts, if there are any.
pub(crate) fn warning(plan: &Plan, dilation: f64) -> Option<String> {
    (dilation > 1.0 && !plan.linux.is_empty()).then(|| {
        format!(
            "Linux keeps the wall's time, so in scenario time its timers run {dilation} times too fast"
        )
    })
}
