//! Matching a driver's MTU with those of its interfaces.

use weir_wire::Mtu;

use crate::interface::Interface;
use crate::pool::{CAPACITY, Pool};
use crate::{Backend, PortError, PortSpec};

/// A frame is its packet, an Ethernet header and perhaps a VLAN tag.
const FRAMING: usize = 18;

/// The greatest MTU that an interface may have under a driver of standard frames. For more, see
/// [`Driver::with_mtu`](crate::Driver::with_mtu).
pub const MAX_MTU: u32 = (CAPACITY - FRAMING) as u32;

/// The MTU to use on `ports` when the user names none: that of the kernel's interfaces among them.
///
/// One from 1,501 to [`MAX_MTU`] counts as 1,500, since such a margin is usually kept for tags and
/// tunnels. One over 9,000 counts as 9,000. DPDK's devices take the MTU that they are given.
pub fn mtu_of(ports: &[PortSpec]) -> Result<Mtu, PortError> {
    let mut found = Vec::new();
    for port in ports.iter().filter(|port| port.backend != Backend::Dpdk) {
        found.push((Interface::find(&port.interface)?.mtu, port.name()));
    }
    found.sort_unstable();
    let (Some(least), Some(most)) = (found.first(), found.last()) else {
        return Ok(Mtu::STANDARD);
    };
    if most.0 > MAX_MTU && usable(least.0) != usable(most.0) {
        let [smaller, larger] = [least, most].map(|&(mtu, name)| (name.to_owned(), mtu));
        return Err(PortError::MtusDiffer { smaller, larger });
    }
    Ok(usable(least.0))
}

fn usable(of_interface: u32) -> Mtu {
    match Mtu::try_from(of_interface) {
        _ if (Mtu::STANDARD.get()..=MAX_MTU).contains(&of_interface) => Mtu::STANDARD,
        Ok(mtu) => mtu,
        Err(_) if of_interface > MAX_MTU => Mtu::MAX,
        // Opening the port refuses it.
        Err(_) => Mtu::MIN,
    }
}

/// The longest IP packet that reaches a node of `pool` by a device with this `mtu`.
pub(crate) fn longest_arrival(mtu: u32, pool: &Pool) -> u32 {
    mtu.min((pool.capacity() - FRAMING) as u32)
}

/// Refuses an interface whose MTU is under the `needed` one, or too large for `pool`.
pub(crate) fn check(found: &Interface, needed: Option<Mtu>, pool: &Pool) -> Result<(), PortError> {
    let (interface, mtu) = (found.name.clone(), found.mtu);
    match needed {
        Some(needed) if mtu < needed.get() => Err(PortError::SmallMtu {
            interface,
            mtu,
            needed,
        }),
        // A jumbo pool takes longer frames in pieces, so it can count them and drop them.
        _ if mtu > MAX_MTU && !pool.is_jumbo() => Err(PortError::Mtu {
            interface,
            mtu,
            limit: MAX_MTU,
        }),
        _ => Ok(()),
    }
}
