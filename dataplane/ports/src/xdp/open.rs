//! Opening an AF_XDP port in the fastest mode that its driver has.

use std::io::{self, ErrorKind::ResourceBusy};
use std::os::fd::OwnedFd;
use std::thread::sleep;
use std::time::{Duration, Instant};

use super::XdpDevice;
use super::multi_buffer::Unsent;
use super::program::Program;
use super::queue::{Binding, Queue, Umem, Xsk};
use crate::device::Device;
use crate::interface::{Interface, TagsKept};
use crate::nic::{Nic, Rings, queues_for_xdp};
use crate::pool::Pool;
use crate::sys::{Plain, Socket};
use crate::{IoMode, PortError, PortOptions, PortSpec, Trouble, XdpMode, af_packet};

/// How long a restart waits for its predecessor's program to go, as that process exits.
const ATTACH_PATIENCE: Duration = Duration::from_secs(1);

/// How long it waits for a closed socket's queue, which the kernel frees in the background.
const BIND_PATIENCE: Duration = Duration::from_secs(10);

/// Adds to `troubles` whatever the port will do less well than its card could.
pub(crate) fn open(
    spec: &PortSpec,
    interface: &Interface,
    options: &PortOptions,
    (pool, umem): (&mut Pool, &mut Umem),
    troubles: &mut Vec<Trouble>,
) -> Result<(Box<dyn Device>, IoMode), PortError> {
    let mut opener = Opener {
        spec,
        interface,
        options,
        nic: interface.nic(),
        troubles,
    };
    let failed = |action| move |cause| PortError::of(spec, action, cause);
    if pool.is_jumbo() && !has_multi_buffer() {
        let (interface, mtu) = (interface.name.clone(), pool.mtu());
        return Err(PortError::NoMultiBuffer { interface, mtu });
    }
    let program = Program::load(options.only_address, pool.is_jumbo());
    let program = program.map_err(failed("load the XDP program"))?;
    let best = opener.best_mode(pool)?;
    let tags = opener.keep_tags()?;
    let (link, mut mode) = opener.attach(&program, best)?;

    // Asked again, because some drivers add queues for XDP.
    let own_queues = std::mem::replace(&mut opener.nic, interface.nic()).queues;
    let mut first = opener.bind(0, mode, pool, umem);
    if first.is_err() && mode == XdpMode::ZeroCopy && options.xdp_mode.is_none() {
        mode = XdpMode::Native;
        first = opener.bind(0, mode, pool, umem);
    }
    let mut queues = vec![first?];
    for queue in 1..opener.nic.queues {
        // virtio_net takes an added queue away with the program, and then cannot end zero copy on
        // it: the kernel goes on using freed memory (`virtnet_xsk_pool_disable`, Linux 7.3).
        let is_added = queue >= own_queues && mode == XdpMode::ZeroCopy;
        let mode = if is_added { XdpMode::Native } else { mode };
        queues.push(opener.bind(queue, mode, pool, umem)?);
    }
    for queue in &mut queues {
        queue.refill(pool);
        let steered = program.steer(queue.number, &queue.socket);
        steered.map_err(failed("steer frames to the socket"))?;
    }
    let promiscuous = options.promiscuous.then(|| {
        let socket = af_packet::socket()?;
        af_packet::be_promiscuous(&socket, interface).map(|()| socket)
    });
    let device = XdpDevice {
        _link: Some(link),
        is_virtual: opener.nic.is_virtual(),
        _promiscuous: promiscuous
            .transpose()
            .map_err(failed("enter promiscuous mode"))?,
        _tags: tags,
        unsent: Unsent::for_pool(pool),
        ..XdpDevice::new(queues, mode == XdpMode::ZeroCopy, options.device_backlog)
    };
    Ok((Box::new(device), IoMode::Xdp(mode)))
}

struct Opener<'a> {
    spec: &'a PortSpec,
    interface: &'a Interface,
    options: &'a PortOptions,
    nic: Nic,
    troubles: &'a mut Vec<Trouble>,
}

impl Opener<'_> {
    /// The first mode to try. Gives the pool the buffers for it.
    fn best_mode(&self, pool: &mut Pool) -> Result<XdpMode, PortError> {
        let zero_copy = self.nic.tries_zero_copy(self.options);
        let needs_large = zero_copy && self.nic.needs_large_buffers();
        let is_large = (needs_large || self.options.large_buffers)
            && pool.enlarge().map_err(PortError::Memory)?;
        let obstacle = match zero_copy {
            true if needs_large && !is_large => Some(
                "it needs larger buffers than the ports before it; open it first, or call \
                 `PortOptions::share_rings`",
            ),
            true if !can_wake_receive() => Some("it needs Linux 5.11 or later"),
            _ => None,
        };
        match (self.options.xdp_mode, obstacle) {
            (Some(required), Some(cause)) => Err(self.explain(required, io::Error::other(cause))),
            (Some(required), None) => Ok(required),
            (None, None) if zero_copy => Ok(XdpMode::ZeroCopy),
            (None, _) => Ok(XdpMode::Native),
        }
    }

    /// A switch must see VLAN tags. A veth has no hardware to take them out.
    fn keep_tags(&mut self) -> Result<Option<TagsKept>, PortError> {
        if self.options.only_address.is_some() || self.nic.driver == "veth" {
            return Ok(None);
        }
        let kept = TagsKept::on(Interface::find(&self.interface.name)?);
        let kept = kept.inspect_err(|_| self.troubles.push(Trouble::StripsTags));
        Ok(kept.unwrap_or_default())
    }

    /// Attaches the program, and returns the best mode that may still work.
    fn attach(
        &mut self,
        program: &Program,
        best: XdpMode,
    ) -> Result<(OwnedFd, XdpMode), PortError> {
        let index = self.interface.index;
        let attach = |mode| match while_busy(ATTACH_PATIENCE, || program.attach(index, mode)) {
            Ok(link) => Ok((link, mode)),
            Err(cause) => Err(self.explain(mode, cause)),
        };
        match attach(best) {
            Err(PortError::Mode { cause, .. }) if self.options.xdp_mode.is_none() => {
                let generic = attach(XdpMode::Generic);
                // A driver without XDP support needs no warning.
                if cause.raw_os_error() != Some(libc::EOPNOTSUPP) {
                    let cause = cause.to_string();
                    self.troubles.push(Trouble::GenericXdp { cause });
                }
                generic
            }
            outcome => outcome,
        }
    }

    /// The rings of each queue. A pool that was not sized for the card gives it what it can spare.
    fn rings(&self, mode: XdpMode, pool: &Pool) -> Result<Rings, PortError> {
        let mut rings = self.nic.rings(self.options, mode == XdpMode::ZeroCopy);
        let each = |buffers: usize| (buffers / self.nic.queues as usize) as u32;
        if each(pool.available()) < rings.fill {
            return Err(PortError::PoolTooSmall(self.spec.clone()));
        }
        let spare = each(pool.available().saturating_sub(rings.transmit as usize));
        rings.quota = rings.quota.min(spare.max(rings.fill));
        Ok(rings)
    }

    fn bind(
        &self,
        queue: u32,
        mode: XdpMode,
        pool: &Pool,
        umem: &mut Umem,
    ) -> Result<Queue, PortError> {
        let binding = Binding {
            interface: self.interface.index,
            queue,
            rings: self.rings(mode, pool)?,
            zero_copy: mode == XdpMode::ZeroCopy,
        };
        let bound = while_busy(BIND_PATIENCE, || Queue::bind(binding, pool, umem));
        bound.map_err(|cause| match cause.raw_os_error() {
            Some(libc::ENOBUFS) => PortError::LockedMemory {
                port: self.spec.clone(),
                megabytes: pool.memory().length().div_ceil(1_000_000),
            },
            _ => self.explain(mode, cause),
        })
    }

    fn explain(&self, mode: XdpMode, cause: io::Error) -> PortError {
        let interface = self.interface.name.clone();
        let Nic {
            driver,
            queues,
            max_queues,
            ..
        } = &self.nic;
        match cause.raw_os_error() {
            Some(libc::EBUSY | libc::EEXIST) => PortError::Busy(interface),
            Some(libc::EPERM | libc::EACCES | libc::EMFILE | libc::EAFNOSUPPORT) => {
                PortError::of(self.spec, "open an AF_XDP socket", cause)
            }
            _ => PortError::Mode {
                driver: driver.clone(),
                mode: IoMode::Xdp(mode),
                cause: match queues_for_xdp(driver, *queues, *max_queues) {
                    Some(setting) if mode != XdpMode::Generic => io::Error::other(format!(
                        "it needs half of its queues unused (`ethtool -L {interface} {setting}`)"
                    )),
                    _ => cause,
                },
                interface,
            },
        }
    }
}

/// Before Linux 5.11 an AF_XDP socket has no `recv`, so a card that ran out of buffers cannot be
/// woken.
fn can_wake_receive() -> bool {
    let woken = Socket::open(libc::AF_XDP, libc::SOCK_RAW).and_then(|xsk| xsk.wake_receive());
    woken.err().and_then(|error| error.raw_os_error()) != Some(libc::EOPNOTSUPP)
}

/// Before Linux 6.6, `bind` refuses the flag as invalid before it looks for the interface.
fn has_multi_buffer() -> bool {
    let address = libc::sockaddr_xdp {
        sxdp_family: libc::AF_XDP as u16,
        sxdp_flags: libc::XDP_USE_SG,
        ..Plain::zeroed()
    };
    let bound = Socket::open(libc::AF_XDP, libc::SOCK_RAW).and_then(|xsk| xsk.bind(address));
    bound.err().and_then(|error| error.raw_os_error()) != Some(libc::EINVAL)
}

fn while_busy<T>(patience: Duration, mut attempt: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    let started = Instant::now();
    loop {
        match attempt() {
            Err(error) if error.kind() == ResourceBusy && started.elapsed() < patience => {
                sleep(Duration::from_millis(5));
            }
            outcome => return outcome,
        }
    }
}
