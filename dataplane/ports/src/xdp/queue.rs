//! One AF_XDP socket with its four rings, bound to one queue of an interface.

use std::io;
use std::os::fd::RawFd;
use std::sync::Arc;

use libc::{SOL_XDP, xdp_desc};

use super::multi_buffer::{MAX_CHUNK, Reassembly};
use super::ring::Ring;
use crate::device::BATCH;
use crate::nic::Rings;
use crate::pool::Pool;
use crate::sys::{Mapping, Plain, Socket};

/// From linux/if_xdp.h.
const MAX_TX_SKB_BUDGET: i32 = 9;

/// The pool's registration with the kernel, held by the first socket that was bound to it.
///
/// Sockets that share a UMEM share its mode, so a driver with ports of both kinds registers the
/// same memory twice. Frames still pass between them by address.
#[derive(Debug, Default)]
pub(crate) struct Umem {
    copying: Option<Socket>,
    zero_copy: Option<Socket>,
}

/// The system calls of an AF_XDP socket. Tests put a model of a driver behind them.
pub(super) trait Xsk: Send + 'static {
    /// Has the driver look at the transmit ring.
    fn wake_transmit(&self) -> io::Result<()>;
    /// Has the driver look at the fill ring. Needs Linux 5.11.
    fn wake_receive(&self) -> io::Result<()>;
    fn statistics(&self) -> io::Result<libc::xdp_statistics>;
    fn descriptor(&self) -> RawFd;
}

impl Xsk for Socket {
    fn wake_transmit(&self) -> io::Result<()> {
        self.kick()
    }

    fn wake_receive(&self) -> io::Result<()> {
        self.receive(&mut []).map(drop)
    }

    fn statistics(&self) -> io::Result<libc::xdp_statistics> {
        self.get(SOL_XDP, libc::XDP_STATISTICS)
    }

    fn descriptor(&self) -> RawFd {
        self.fd()
    }
}

pub(super) struct Queue<S = Socket> {
    pub(super) number: u32,
    pub(super) socket: S,
    pub(super) fill: Ring<u64>,
    pub(super) receive: Ring<xdp_desc>,
    pub(super) transmit: Ring<xdp_desc>,
    pub(super) completion: Ring<u64>,
    /// How many more buffers it may be lent. The room in the fill ring does not bound this, since
    /// the card moves buffers into its own ring.
    pub(super) credit: u32,
    pub(super) reassembly: Reassembly,
}

impl<S> Queue<S> {
    /// Lends the driver empty buffers.
    #[inline]
    pub(super) fn refill(&mut self, pool: &mut Pool) {
        // The receive ring is as large as the fill ring, so it too must have room.
        let room = self.fill.room().saturating_sub(self.receive.len());
        let mut wanted = room.min(self.credit);
        self.credit -= self.fill.produce(|| {
            wanted = wanted.checked_sub(1)?;
            pool.lend_empty()
        });
    }
}

/// Where a socket is bound, and how.
#[derive(Clone, Copy)]
pub(super) struct Binding {
    pub(super) interface: u32,
    pub(super) queue: u32,
    pub(super) rings: Rings,
    pub(super) zero_copy: bool,
}

impl Queue {
    pub(super) fn bind(binding: Binding, pool: &Pool, umem: &mut Umem) -> io::Result<Self> {
        let (owner, mode) = match binding.zero_copy {
            true => (&mut umem.zero_copy, libc::XDP_ZEROCOPY),
            false => (&mut umem.copying, libc::XDP_COPY),
        };
        let queue = Self::with_rings(binding.queue, binding.rings)?;
        let mut address = libc::sockaddr_xdp {
            sxdp_family: libc::AF_XDP as u16,
            sxdp_ifindex: binding.interface,
            sxdp_queue_id: binding.queue,
            ..Plain::zeroed()
        };
        if let Some(owner) = owner {
            address.sxdp_flags = libc::XDP_SHARED_UMEM;
            address.sxdp_shared_umem_fd = owner.fd() as u32;
            queue.socket.bind(address)?;
        } else {
            let region = libc::xdp_umem_reg {
                addr: pool.memory().address() as u64,
                len: pool.memory().length() as u64,
                chunk_size: pool.buffer_size().min(MAX_CHUNK) as u32,
                ..Plain::zeroed()
            };
            queue.socket.set(SOL_XDP, libc::XDP_UMEM_REG, region)?;
            address.sxdp_flags = mode | libc::XDP_USE_NEED_WAKEUP;
            // Sockets that share the UMEM inherit this (`xsk_bind`).
            if pool.is_jumbo() {
                address.sxdp_flags |= libc::XDP_USE_SG;
            }
            queue.socket.bind(address)?;
            *owner = Some(queue.socket.try_clone()?);
        }
        // One call can then send a whole batch. Older kernels lack the option, and send 32.
        let _ = queue.socket.set(SOL_XDP, MAX_TX_SKB_BUDGET, BATCH as u32);
        Ok(queue)
    }

    fn with_rings(number: u32, rings: Rings) -> io::Result<Self> {
        // Only the first queue sends.
        let sending = if number == 0 { rings.transmit } else { 64 };
        let socket = Socket::open(libc::AF_XDP, libc::SOCK_RAW)?;
        let at: libc::xdp_mmap_offsets = socket.get(SOL_XDP, libc::XDP_MMAP_OFFSETS)?;
        let fill = (libc::XDP_UMEM_FILL_RING, libc::XDP_UMEM_PGOFF_FILL_RING);
        let receive = (libc::XDP_RX_RING, libc::XDP_PGOFF_RX_RING as u64);
        let transmit = (libc::XDP_TX_RING, libc::XDP_PGOFF_TX_RING as u64);
        let completion = (
            libc::XDP_UMEM_COMPLETION_RING,
            libc::XDP_UMEM_PGOFF_COMPLETION_RING,
        );
        Ok(Self {
            number,
            fill: map_ring(&socket, fill, &at.fr, rings.fill)?,
            receive: map_ring(&socket, receive, &at.rx, rings.fill)?,
            transmit: map_ring(&socket, transmit, &at.tx, sending)?,
            completion: map_ring(&socket, completion, &at.cr, sending)?,
            credit: rings.quota,
            reassembly: Reassembly::default(),
            socket,
        })
    }
}

fn map_ring<T: Plain>(
    socket: &Socket,
    (option, page): (i32, u64),
    at: &libc::xdp_ring_offset,
    size: u32,
) -> io::Result<Ring<T>> {
    socket.set(SOL_XDP, option, size)?;
    let length = at.desc as usize + size as usize * size_of::<T>();
    let memory = Arc::new(Mapping::of(socket, page, length)?);
    // SAFETY: the kernel laid the ring out, and holds its other end.
    Ok(unsafe { Ring::new(memory, at, size) })
}
