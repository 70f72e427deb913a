//! PCI cards: which DPDK port a name means, and whether the card is being removed.

use std::ffi::{CStr, c_char};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

use weir_dpdk_sys as sys;

use super::lock::Control;
use crate::{Backend, PortError, PortSpec, pci};

/// A port of a card, written `ADDRESS[/NUMBER][,ARGUMENTS]`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Card<'a> {
    pub(super) address: &'a str,
    /// Which of the ports at that address, from 0.
    number: &'a str,
    /// With their leading comma.
    arguments: &'a str,
}

impl<'a> Card<'a> {
    /// `None` for a virtual device.
    pub(super) fn of(spec: &'a PortSpec) -> Option<Self> {
        let name = spec.name();
        let (address, number) = name.split_once('/').unwrap_or((name, "0"));
        (spec.backend == Backend::Dpdk && pci::is_address(address)).then(|| Self {
            address,
            number,
            arguments: &spec.interface[name.len()..],
        })
    }

    /// The card as DPDK's options take it.
    pub(super) fn device_arguments(&self) -> String {
        format!("{}{}", self.address, self.arguments)
    }

    /// Its port, or `None` if DPDK has none on this card.
    pub(super) fn find(&self, _: &Control) -> Result<Option<u16>, PortError> {
        let ports = (0..sys::RTE_MAX_ETHPORTS as u16).filter_map(|port| {
            // SAFETY: any number may be asked about. The answer is null, or a string that lasts
            // while no other thread has control.
            let name = unsafe {
                sys::weir_device_name(port)
                    .as_ref()
                    .map(|n| CStr::from_ptr(n))
            };
            Some((port, name?.to_str().ok()?))
        });
        self.choose(ports)
    }

    /// Chooses among ports, each given with the name of its device. The ports' own names are no
    /// help: mlx4 calls them `mlx4_0 port 1`, and mana `ADDRESS_port1`.
    fn choose<'n>(
        &self,
        ports: impl Iterator<Item = (u16, &'n str)>,
    ) -> Result<Option<u16>, PortError> {
        let ours = Vec::from_iter(ports.filter(|(_, device)| *device == self.address));
        let chosen = self.number.parse().ok().and_then(|n: usize| ours.get(n));
        if chosen.is_some() || ours.is_empty() {
            return Ok(chosen.map(|(port, _)| *port));
        }
        let names = (0..ours.len()).map(|number| format!("{}/{number}", self.address));
        Err(PortError::NoSuchPort {
            card: self.address.to_owned(),
            number: self.number.to_owned(),
            ports: Vec::from_iter(names).join(", "),
        })
    }

    /// Whether the card has been unplugged or unbound. vfio-pci blocks the removal until we release
    /// it.
    pub(super) fn is_recalled(&self) -> bool {
        recalled().iter().any(|address| address == self.address)
    }

    /// Starts to listen for removal events, and forgets any earlier card at this address.
    pub(super) fn watch(&self) {
        static LISTENING: Once = Once::new();
        // SAFETY: the handler never unwinds. Should this fail, a removal looks like a dead link.
        LISTENING.call_once(|| _ = unsafe { sys::weir_on_removal(Some(note_recall)) });
        recalled().retain(|address| address != self.address);
    }
}

fn recalled() -> MutexGuard<'static, Vec<String>> {
    static ADDRESSES: Mutex<Vec<String>> = Mutex::new(Vec::new());
    ADDRESSES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// # Safety
/// `name` must be a string.
unsafe extern "C" fn note_recall(name: *const c_char) {
    // SAFETY: the caller vouches for it.
    let name = unsafe { CStr::from_ptr(name) };
    recalled().push(name.to_string_lossy().into_owned());
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A ring, a ConnectX-3, whose probe makes a port for each of its two sockets (mlx4.c), and a
    /// card with one.
    const PORTS: [(u16, &str); 4] = [
        (0, "net_ring0"),
        (1, "0000:03:00.0"),
        (2, "0000:03:00.0"),
        (3, "0000:04:00.0"),
    ];

    fn port(name: &str) -> Result<Option<u16>, String> {
        let spec = format!("dpdk:{name}").parse().unwrap();
        let chosen = Card::of(&spec).unwrap().choose(PORTS.into_iter());
        chosen.map_err(|error| error.to_string())
    }

    #[test]
    fn a_port_is_found_by_its_card_and_its_place_there() {
        assert_eq!(port("0000:03:00.0"), Ok(Some(1)));
        assert_eq!(port("03:00.0/1,mr_ext_memseg_en=0"), Ok(Some(2)));
        assert_eq!(port("04:00.0/0"), Ok(Some(3)));
        assert_eq!(port("05:00.0"), Ok(None));
        let choices = "choose among 0000:03:00.0/0, 0000:03:00.0/1";
        for wrong in ["03:00.0/2", "03:00.0/b"] {
            assert!(port(wrong).unwrap_err().ends_with(choices));
        }
    }
}
