//! What `ethtool` reads and sets. The numbers and layouts are those of linux/ethtool.h.

use std::ffi::CStr;
use std::io;

use weir_wire::Rate;

use super::{Interface, ioctl};
use crate::PortError;
use crate::nic::Nic;

const GSET: u32 = 0x01;
const GDRVINFO: u32 = 0x03;
const GLINK: u32 = 0x0a;
const GRINGPARAM: u32 = 0x10;
const STSO: u32 = 0x1f;
const SGSO: u32 = 0x24;
const GFLAGS: u32 = 0x25;
const SFLAGS: u32 = 0x26;
const SGRO: u32 = 0x2c;
const GCHANNELS: u32 = 0x3c;
const FLAG_RXVLAN: u32 = 1 << 8;

/// More than the longest answer to these commands, `ethtool_drvinfo`, with its 196 B.
type Words = [u32; 64];

impl Interface {
    fn ethtool(&self, command: u32, value: u32) -> io::Result<Words> {
        let mut words = [0; _];
        (words[0], words[1]) = (command, value);
        let data = words.as_mut_ptr().cast();
        // SAFETY: each command of this file reads and writes no more than these words.
        unsafe { ioctl(&self.control, &self.name, libc::SIOCETHTOOL, data) }?;
        Ok(words)
    }

    /// The answer to a question; zeros from a driver that gives none.
    fn ask(&self, command: u32) -> Words {
        self.ethtool(command, 0).unwrap_or([0; _])
    }

    /// The driver, and its queues and rings now. Attaching an XDP program can change them.
    pub(crate) fn nic(&self) -> Nic {
        let name = self.ask(GDRVINFO).map(u32::to_ne_bytes);
        let driver = match CStr::from_bytes_until_nul(name[1..9].as_flattened()) {
            Ok(name) if !name.is_empty() => name.to_string_lossy().into_owned(),
            _ => "unknown".to_owned(),
        };
        let [
            _,
            max_receive,
            _,
            _,
            max_combined,
            receive,
            _,
            _,
            combined,
            ..,
        ] = self.ask(GCHANNELS);
        let [_, _, _, _, _, receive_ring, _, _, transmit_ring, ..] = self.ask(GRINGPARAM);
        Nic {
            driver,
            queues: (receive + combined).max(1),
            max_queues: max_receive.max(max_combined),
            receive_ring,
            transmit_ring,
        }
    }

    /// Whether the driver has a carrier now, and the kernel knows it.
    pub(crate) fn has_carrier(&self) -> bool {
        let link = self.ethtool(GLINK, 0).map(|answer| answer[1]);
        !matches!(link, Ok(0)) && self.is_running()
    }

    /// The speed of the link, if the driver knows it.
    pub(crate) fn speed(&self) -> Option<Rate> {
        let settings = self.ask(GSET).map(u32::to_ne_bytes);
        let half = |[first, second, ..]: [u8; 4]| u32::from(u16::from_ne_bytes([first, second]));
        let mbps = half(settings[7]) << 16 | half(settings[3]);
        (!matches!(mbps, 0 | 0xffff | u32::MAX)).then(|| Rate::from_mbps(mbps.into()))
    }
}

/// Turns off the card's VLAN stripping until this is dropped. XDP cannot see a stripped tag.
#[derive(Debug)]
pub(crate) struct TagsKept {
    interface: Interface,
    flags: u32,
}

impl TagsKept {
    /// `None` if the card leaves tags alone as it is.
    pub(crate) fn on(interface: Interface) -> io::Result<Option<Self>> {
        let flags = interface.ask(GFLAGS)[1];
        if flags & FLAG_RXVLAN == 0 {
            return Ok(None);
        }
        interface.ethtool(SFLAGS, flags & !FLAG_RXVLAN)?;
        let kept = Self { interface, flags };
        match kept.interface.ask(GFLAGS)[1] & FLAG_RXVLAN {
            0 => Ok(Some(kept)),
            _ => Err(io::ErrorKind::Unsupported.into()),
        }
    }
}

impl Drop for TagsKept {
    fn drop(&mut self) {
        // The card may be gone.
        let _ = self.interface.ethtool(SFLAGS, self.flags);
    }
}

/// Turns off TSO, GSO and GRO on an interface of the calling thread's network namespace.
pub fn disable_segmentation(interface: &str) -> Result<(), PortError> {
    let found = Interface::find(interface)?;
    for command in [STSO, SGSO, SGRO] {
        let set = found.ethtool(command, 0);
        set.map_err(|cause| PortError::Inspect(interface.to_owned(), cause))?;
    }
    Ok(())
}
