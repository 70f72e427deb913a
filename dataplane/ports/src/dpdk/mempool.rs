//! Packets in mbufs.

use std::ffi::CString;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use weir_dpdk_sys as sys;
use weir_wire::Frame;
use weir_wire::header::{Ethernet, Ipv4, Tcp};

use super::eal;
use super::lock::Control;
use crate::sys::Mapping;
use crate::{Packet, PortError};

/// Room for the mbufs that lie in threads' caches.
const CACHED: usize = 2048;

/// The room in an mbuf for frames of up to `capacity`. Cards round it down to whole KiB
/// (ixgbe_rxtx.c), and want space for the FCS and for VLAN tags.
pub(super) fn room_for(capacity: usize) -> u16 {
    (capacity + 128).next_multiple_of(1024) as u16
}

/// Pools that no driver is using. None is ever freed, since its mbufs may have gone anywhere.
static IDLE: Mutex<Vec<Made>> = Mutex::new(Vec::new());

#[derive(Clone, Copy, Debug)]
struct Made {
    raw: NonNull<sys::rte_mempool>,
    count: usize,
    /// The bytes that each mbuf holds, behind its headroom.
    room: u16,
}

// SAFETY: a mempool may be used by any number of threads.
unsafe impl Send for Made {}
// SAFETY: as for `Send`.
unsafe impl Sync for Made {}

#[derive(Debug)]
struct Lease(Made);

impl Drop for Lease {
    fn drop(&mut self) {
        let mut idle = IDLE.lock().unwrap_or_else(PoisonError::into_inner);
        idle.push(self.0);
    }
}

/// A pool of mbufs, shared by its clones.
#[derive(Clone, Debug)]
pub(crate) struct Mempool(Arc<Lease>);

impl Mempool {
    /// A pool with at least `buffers` mbufs of `room` bytes, near `socket` if it is new.
    pub(super) fn new(
        _: &Control,
        buffers: usize,
        room: u16,
        socket: i32,
    ) -> Result<Self, PortError> {
        let count = buffers + CACHED;
        let mut idle = IDLE.lock().unwrap_or_else(PoisonError::into_inner);
        let made = match idle
            .iter()
            .position(|made| made.count >= count && made.room == room)
        {
            Some(place) => idle.swap_remove(place),
            None => make(count, room, socket)?,
        };
        Ok(Self(Arc::new(Lease(made))))
    }

    pub(super) fn raw(&self) -> *mut sys::rte_mempool {
        self.0.0.raw.as_ptr()
    }

    #[inline]
    pub(crate) fn alloc(&self, length: usize) -> Option<Packet> {
        assert!(length <= self.0.0.room.into());
        // SAFETY: the pool lasts for ever, and its mbufs have room, as was just checked.
        let frame = unsafe { sys::weir_alloc(self.raw(), length as u16) };
        // SAFETY: the mbuf is ours alone, and its memory was zeroed when it was mapped.
        NonNull::new(frame.data).map(|data| unsafe { Packet::from_parts(data, frame.extent) })
    }

    /// Returns an mbuf to whichever pool it came from.
    #[inline]
    pub(crate) fn free(&self, packet: Packet) {
        let frame = in_mbuf(&packet).expect("a frame of another driver");
        // SAFETY: the packet was the mbuf's only owner.
        unsafe { sys::weir_free(frame) };
    }
}

fn make(count: usize, room: u16, socket: i32) -> Result<Made, PortError> {
    static SERIAL: AtomicU32 = AtomicU32::new(0);
    let name = format!("weir{}", SERIAL.fetch_add(1, Ordering::Relaxed));
    let name = CString::new(name).unwrap_or_default();
    // SAFETY: neither call takes a pointer.
    let (size, has_huge_pages) = unsafe {
        let size = sys::weir_pool_size(count as u32, room);
        (size, sys::rte_eal_has_hugepages() != 0)
    };
    // DPDK's own small pages are fixed in number at its start, and never become transparent huge ones.
    let own = (!has_huge_pages).then(|| Mapping::anonymous(size));
    let own = own.transpose().map_err(PortError::Memory)?;
    let memory = own.as_ref().map(|own| own.at::<u8>(0, size).as_ptr());
    let memory = memory.unwrap_or(ptr::null_mut()).cast();
    // SAFETY: the memory has the size asked for, and stays mapped if the pool is made.
    let raw = unsafe { sys::weir_pool_create(name.as_ptr(), count as u32, room, socket, memory) };
    let Some(raw) = NonNull::new(raw) else {
        return Err(match has_huge_pages {
            true => PortError::TooFewHugePages(size.div_ceil(2 << 20) + 64),
            false => PortError::Memory(std::io::Error::other(eal::last_error())),
        });
    };
    std::mem::forget(own);
    Ok(Made { raw, count, room })
}

#[inline]
fn in_mbuf(packet: &Packet) -> Option<sys::weir_frame> {
    let (data, extent) = packet.parts();
    let data = data.as_ptr();
    packet.is_mbuf().then_some(sys::weir_frame { data, extent })
}

/// Tells the mbuf of `packet` that its frame starts `by` bytes earlier; false if it has no room.
#[inline]
pub(crate) fn grow_front(packet: &mut Packet, by: i32) -> bool {
    // SAFETY: the packet owns its mbuf.
    in_mbuf(packet).is_some_and(|frame| unsafe { sys::weir_grow_front(frame, by) })
}

/// Whether the device that received `packet` found its TCP checksum right.
#[inline]
pub(crate) fn is_checked(packet: &Packet) -> bool {
    // SAFETY: the packet owns its mbuf.
    in_mbuf(packet).is_some_and(|frame| unsafe { sys::weir_is_checked(frame) })
}

/// Leaves a TCP checksum to the device, if the packet is in an mbuf.
#[inline]
pub(crate) fn offload_checksum(packet: &mut Packet) -> bool {
    let frame = in_mbuf(packet).filter(|_| packet.size() >= Ethernet::LEN + Ipv4::LEN + Tcp::LEN);
    // SAFETY: the packet owns its mbuf, and is long enough for the headers that are touched.
    frame.inspect(|&frame| unsafe { sys::weir_offload_checksum(frame) });
    frame.is_some()
}
