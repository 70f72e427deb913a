//! What the kernel knows of an interface, and whether it is fit to be a port.
//!
//! Everything is asked of the calling thread's network namespace, which sysfs does not follow.

mod ethtool;

use std::ffi::c_char;
use std::io;
use std::net::Ipv4Addr;
use std::os::unix::fs::MetadataExt;

pub(crate) use self::ethtool::TagsKept;
pub use self::ethtool::disable_segmentation;
use crate::sys::{Socket, check};
use crate::uplink::uplinks;
use crate::{PortError, PortOptions};

#[derive(Debug)]
pub(crate) struct Interface {
    pub(crate) name: String,
    pub(crate) index: u32,
    pub(crate) mtu: u32,
    pub(crate) mac: [u8; 6],
    ethernet: bool,
    up: bool,
    /// Keeps later questions in the interface's network namespace, whichever thread asks.
    control: Socket,
    namespace: Option<u64>,
}

/// The arrivals that an interface has thrown away itself, as `ip -s link` counts them.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Discards {
    pub(crate) errors: u64,
    pub(crate) dropped: u64,
}

impl Interface {
    pub(crate) fn find(name: &str) -> Result<Self, PortError> {
        Self::query(name).map_err(|cause| match cause.raw_os_error() {
            Some(libc::ENODEV) => PortError::NoInterface(name.to_owned()),
            _ => PortError::Inspect(name.to_owned(), cause),
        })
    }

    fn query(name: &str) -> io::Result<Self> {
        // The kernel would cut a longer name short, or at a colon, and find another interface.
        if name.len() >= libc::IFNAMSIZ || name.contains(['\0', ':']) {
            return Err(io::Error::from_raw_os_error(libc::ENODEV));
        }
        let control = Socket::open(libc::AF_INET, libc::SOCK_DGRAM)?;
        // SAFETY: these requests follow no pointer, and each fills the field that is read.
        let (index, mtu, flags, hardware) = unsafe {
            let ask = |request| ioctl(&control, name, request, std::ptr::null_mut());
            (
                ask(libc::SIOCGIFINDEX)?.ifr_ifru.ifru_ifindex,
                ask(libc::SIOCGIFMTU)?.ifr_ifru.ifru_mtu,
                ask(libc::SIOCGIFFLAGS)?.ifr_ifru.ifru_flags,
                ask(libc::SIOCGIFHWADDR)?.ifr_ifru.ifru_hwaddr,
            )
        };
        Ok(Self {
            name: name.to_owned(),
            index: index as u32,
            mtu: mtu as u32,
            mac: std::array::from_fn(|at| hardware.sa_data[at] as u8),
            ethernet: hardware.sa_family == libc::ARPHRD_ETHER,
            up: i32::from(flags) & libc::IFF_UP != 0,
            control,
            namespace: own_namespace(),
        })
    }

    /// Refuses an interface that cannot work, or that the machine needs.
    pub(crate) fn admit(&self, options: &PortOptions) -> Result<(), PortError> {
        let interface = self.name.clone();
        if !self.ethernet {
            return Err(PortError::NotEthernet(interface));
        }
        if !options.force {
            self.require_spare()?;
            if let Some(address) = options.only_address
                && let Some(interface) = holder_of(address)
            {
                return Err(PortError::AddressTaken { address, interface });
            }
        }
        if !self.up {
            return Err(PortError::Down(interface));
        }
        Ok(())
    }

    /// Fails if the default route needs this interface.
    pub(crate) fn require_spare(&self) -> Result<(), PortError> {
        match uplinks() {
            Ok(needed) if !needed.contains(&self.index) => Ok(()),
            Ok(_) => Err(PortError::DefaultRoute(self.name.clone())),
            Err(cause) => Err(PortError::Inspect(self.name.clone(), cause)),
        }
    }

    /// Whether the kernel would send by the interface. It learns of a change up to a second late,
    /// but answers without taking a lock.
    pub(crate) fn is_running(&self) -> bool {
        // SAFETY: the request follows no pointer, and fills the field that is read.
        let flags = unsafe {
            let request = libc::SIOCGIFFLAGS;
            let answer = ioctl(&self.control, &self.name, request, std::ptr::null_mut());
            answer.map(|answer| answer.ifr_ifru.ifru_flags)
        };
        flags.is_ok_and(|flags| i32::from(flags) & libc::IFF_RUNNING != 0)
    }

    /// `None` for a thread in another network namespace.
    pub(crate) fn discards(&self) -> Option<Discards> {
        let is_here = own_namespace() == self.namespace;
        let table = is_here.then(|| std::fs::read_to_string("/proc/thread-self/net/dev"));
        let table = table?.ok()?;
        let mut rows = table.lines().filter_map(|row| row.split_once(':'));
        let (_, counts) = rows.find(|(name, _)| name.trim() == self.name)?;
        let mut counts = counts.split_whitespace().skip(2).map(str::parse);
        Some(Discards {
            errors: counts.next()?.ok()?,
            dropped: counts.next()?.ok()?,
        })
    }
}

fn own_namespace() -> Option<u64> {
    let namespace = std::fs::metadata("/proc/thread-self/ns/net");
    namespace.ok().map(|namespace| namespace.ino())
}

/// # Safety
/// `data` must have room for whatever `request` writes through it.
unsafe fn ioctl(
    socket: &Socket,
    name: &str,
    request: libc::c_ulong,
    data: *mut c_char,
) -> io::Result<libc::ifreq> {
    // SAFETY: zeros make an empty name and a null pointer.
    let mut message: libc::ifreq = unsafe { std::mem::zeroed() };
    for (slot, byte) in message.ifr_name.iter_mut().zip(name.bytes()) {
        *slot = byte as c_char;
    }
    message.ifr_ifru.ifru_data = data;
    // SAFETY: the request takes an `ifreq`, and the caller vouches for `data`.
    check(unsafe { libc::ioctl(socket.fd(), request as _, &mut message) })?;
    Ok(message)
}

/// The interface on which the kernel has `address`.
fn holder_of(address: Ipv4Addr) -> Option<String> {
    let mut entries = nix::ifaddrs::getifaddrs().ok()?;
    let holder = entries.find(|entry| {
        let held = entry.address.as_ref().and_then(|a| a.as_sockaddr_in());
        held.is_some_and(|held| held.ip() == address)
    });
    holder.map(|entry| entry.interface_name)
}
