//! The buffers that all the ports of a driver share.

use std::io;
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::sync::atomic::{AtomicIsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use weir_wire::{Frame, Mtu};

use crate::Packet;
use crate::dpdk::Mempool;
use crate::packet::BUFFER_SIZE;
use crate::sys::Mapping;

/// The size that some cards need. The frames in it are no longer.
const LARGE_BUFFER_SIZE: usize = 4096;

/// XDP keeps this much free in front of a frame (`XDP_PACKET_HEADROOM`).
const HEADROOM: usize = 256;

/// The longest frame that a buffer of the usual size holds.
pub(crate) const CAPACITY: usize = BUFFER_SIZE - HEADROOM;

/// What a buffer holds beyond a full frame: VLAN tags, or a header such as BMv2's report.
const SPARE: usize = 68;

/// The longest frame in a pool for `mtu`.
fn capacity_for(mtu: Mtu) -> usize {
    (mtu.frame() + SPARE).max(CAPACITY)
}

/// The size of a buffer in a pool for `mtu`. A frame always lies in one buffer.
pub(crate) fn buffer_size_for(mtu: Mtu) -> usize {
    (HEADROOM + capacity_for(mtu)).next_power_of_two()
}

/// The memory of a pool and of its shares.
#[derive(Debug)]
struct Store {
    memory: ManuallyDrop<Mapping>,
    /// A shared depot of free buffers, through which the threads' pools exchange them.
    depot: Mutex<Vec<u32>>,
    /// The packets left behind by the shares that have been dropped.
    outstanding: AtomicIsize,
}

impl Store {
    fn depot(&self) -> MutexGuard<'_, Vec<u32>> {
        self.depot.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        // A packet that outlives its pool must stay readable, so the memory is then leaked.
        if *self.outstanding.get_mut() == 0 {
            // SAFETY: not used again. The kernel has its own hold on pages lent to devices.
            unsafe { ManuallyDrop::drop(&mut self.memory) };
        }
    }
}

/// Each buffer is free, lent to a device, or owned by one [`Packet`]. Devices know a buffer by
/// its offset in the pool.
///
/// With a DPDK port the pool also has mbufs, and new frames are made in those.
#[derive(Debug)]
pub(crate) struct Pool {
    store: Arc<Store>,
    /// The size of a buffer, as a power of two.
    size_log2: u32,
    mtu: Mtu,
    /// The longest frame.
    capacity: usize,
    /// A stack, so that the buffer reused next is the one most likely to be in the cache.
    free: Vec<u32>,
    /// With more free buffers than this, a share leaves some in the depot.
    most_free: usize,
    /// Packets made here, less those that ended here; those of a share may end in another.
    own_held: isize,
    pub(crate) mbufs: Option<Mempool>,
    pub(crate) mbufs_held: isize,
}

impl Pool {
    /// The most buffers that a share keeps to itself.
    pub(crate) const CACHED: usize = 512;

    pub(crate) fn new(buffers: u32, mtu: Mtu) -> io::Result<Self> {
        Self::of(buffers, buffer_size_for(mtu), mtu)
    }

    fn of(buffers: u32, size: usize, mtu: Mtu) -> io::Result<Self> {
        let store = Store {
            memory: ManuallyDrop::new(Mapping::anonymous(buffers as usize * size)?),
            depot: Mutex::default(),
            outstanding: AtomicIsize::new(0),
        };
        Ok(Self {
            store: Arc::new(store),
            size_log2: size.ilog2(),
            mtu,
            capacity: capacity_for(mtu),
            free: (0..buffers).rev().collect(),
            most_free: usize::MAX,
            own_held: 0,
            mbufs: None,
            mbufs_held: 0,
        })
    }

    /// Makes the buffers large, unless some are in use. Returns whether they now are.
    pub(crate) fn enlarge(&mut self) -> io::Result<bool> {
        if self.buffer_size() < LARGE_BUFFER_SIZE && self.available() == self.buffers() {
            let larger = Self::of(self.buffers() as u32, LARGE_BUFFER_SIZE, self.mtu)?;
            self.store = Arc::clone(&larger.store);
            self.size_log2 = LARGE_BUFFER_SIZE.ilog2();
        }
        Ok(self.buffer_size() >= LARGE_BUFFER_SIZE)
    }

    /// A pool for another thread, with the same buffers. The two exchange them in batches.
    pub(crate) fn share(&mut self) -> Self {
        let mut depot = self.store.depot();
        let room = self.buffers() - depot.len();
        depot.reserve(room);
        depot.append(&mut self.free);
        self.most_free = Self::CACHED;
        Self {
            store: Arc::clone(&self.store),
            size_log2: self.size_log2,
            mtu: self.mtu,
            capacity: self.capacity,
            free: Vec::with_capacity(Self::CACHED + 1),
            most_free: Self::CACHED,
            own_held: 0,
            mbufs: self.mbufs.clone(),
            mbufs_held: 0,
        }
    }

    pub(crate) fn memory(&self) -> &Mapping {
        &self.store.memory
    }

    pub(crate) fn buffers(&self) -> usize {
        self.memory().length() >> self.size_log2
    }

    #[inline]
    pub(crate) fn buffer_size(&self) -> usize {
        1 << self.size_log2
    }

    pub(crate) fn mtu(&self) -> Mtu {
        self.mtu
    }

    /// The longest frame that it holds.
    #[inline]
    pub(crate) fn capacity(&self) -> usize {
        self.capacity
    }

    /// The number of the buffer that `offset` lies in.
    #[inline]
    pub(crate) fn buffer_at(&self, offset: u64) -> usize {
        (offset >> self.size_log2) as usize
    }

    /// Whether the bytes at these offsets are few enough for a frame, and lie in one buffer.
    #[inline]
    pub(crate) fn holds(&self, frame: &Range<u64>) -> bool {
        frame.end - frame.start <= self.capacity as u64
            && frame.end <= (frame.start | (self.buffer_size() as u64 - 1)) + 1
    }

    /// Whether its frames can outgrow a buffer of the usual size.
    pub(crate) fn is_jumbo(&self) -> bool {
        self.capacity > CAPACITY
    }

    /// The free buffers at hand, not counting mbufs.
    #[inline]
    pub(crate) fn available(&self) -> usize {
        self.free.len()
    }

    /// The number of packets that exist, or were dropped without being freed.
    pub(crate) fn held(&self) -> isize {
        self.own_held + self.mbufs_held
    }

    #[inline]
    pub(crate) fn alloc(&mut self, length: usize) -> Option<Packet> {
        match &self.mbufs {
            _ if length > self.capacity => None,
            Some(mbufs) => mbufs.alloc(length).inspect(|_| self.mbufs_held += 1),
            None => self.alloc_own(length),
        }
    }

    #[inline]
    fn alloc_own(&mut self, length: usize) -> Option<Packet> {
        let offset = self.lend_empty()? + HEADROOM as u64;
        // SAFETY: no device has heard of the loan, and no frame exceeds the capacity.
        Some(unsafe { self.take_back(offset, length) })
    }

    #[inline]
    pub(crate) fn free(&mut self, packet: Packet) {
        if let Some(mbufs) = self.mbufs.as_ref().filter(|_| packet.is_mbuf()) {
            self.mbufs_held -= 1;
            return mbufs.free(packet);
        }
        let offset = self.lend(packet);
        self.free.push((offset >> self.size_log2) as u32);
        if self.free.len() > self.most_free {
            self.spill();
        }
    }

    #[cold]
    fn spill(&mut self) {
        let coldest = self.free.drain(..Self::CACHED / 2);
        self.store.depot().extend(coldest);
    }

    #[cold]
    fn refill(&mut self) -> Option<u32> {
        let mut depot = self.store.depot();
        let kept = depot.len().saturating_sub(Self::CACHED / 2);
        self.free.extend(depot.drain(kept..));
        self.free.pop()
    }

    /// Copies a frame into an mbuf, unless it is in one; false if none is free.
    #[cfg(feature = "dpdk")]
    pub(crate) fn move_to_mbuf(&mut self, packet: &mut Packet) -> bool {
        packet.is_mbuf() || self.copy(packet, Self::alloc)
    }

    /// Copies a frame out of its mbuf, if it is in one; false if no buffer is free.
    #[inline]
    pub(crate) fn move_from_mbuf(&mut self, packet: &mut Packet) -> bool {
        !packet.is_mbuf() || self.copy(packet, Self::alloc_own)
    }

    fn copy(&mut self, packet: &mut Packet, alloc: fn(&mut Self, usize) -> Option<Packet>) -> bool {
        let Some(mut copy) = alloc(self, packet.size()) else {
            return false;
        };
        copy.bytes_mut().copy_from_slice(packet.bytes());
        self.free(std::mem::replace(packet, copy));
        true
    }

    /// Lends a device an empty buffer to receive into.
    #[inline]
    pub(crate) fn lend_empty(&mut self) -> Option<u64> {
        let buffer = self.free.pop().or_else(|| self.refill())?;
        Some(u64::from(buffer) << self.size_log2)
    }

    /// Lends a device a frame to send.
    #[inline]
    pub(crate) fn lend(&mut self, packet: Packet) -> u64 {
        let (address, memory) = (packet.parts().0.addr().get(), self.memory());
        let offset = address.wrapping_sub(memory.address());
        assert!(offset < memory.length(), "a frame of another driver");
        self.own_held -= 1;
        offset as u64
    }

    /// Takes back a lent buffer, with the frame that it holds at `offset`.
    ///
    /// # Safety
    /// The device must have finished with the buffer, each loan must end only once, and the
    /// frame must lie within the buffer.
    #[inline]
    pub(crate) unsafe fn take_back(&mut self, offset: u64, length: usize) -> Packet {
        self.own_held += 1;
        let data = self.memory().at(offset as usize, length);
        // SAFETY: the caller vouches for the buffer, and the store stays mapped while it is held.
        unsafe { Packet::from_parts(data, length as u64) }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        (self.store.outstanding).fetch_add(self.own_held, Ordering::Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn buffers_do_not_overlap_and_all_come_back() {
        fill_and_empty(Mtu::STANDARD, 1792);
        fill_and_empty(Mtu::MAX, 9082);
    }

    fn fill_and_empty(mtu: Mtu, capacity: usize) {
        let mut pool = Pool::new(8, mtu).unwrap();
        assert!(pool.alloc(capacity + 1).is_none());
        let mut packets: Vec<_> = std::iter::from_fn(|| pool.alloc(capacity)).collect();
        assert_eq!((packets.len(), pool.held()), (8, 8));
        for (packet, mark) in packets.iter_mut().zip(1..) {
            packet.bytes_mut().fill(mark);
        }
        for (packet, mark) in packets.into_iter().zip(1..) {
            assert_eq!(packet.bytes(), vec![mark; capacity]);
            pool.free(packet);
        }
        assert_eq!((pool.available(), pool.held()), (8, 0));
    }

    #[test]
    fn buffers_grow_only_while_none_is_in_use() {
        let mut pool = Pool::new(2, Mtu::STANDARD).unwrap();
        let packet = pool.alloc(60).unwrap();
        assert!(!pool.enlarge().unwrap());
        pool.free(packet);
        assert!(pool.enlarge().unwrap());
        let offsets = Vec::from_iter(std::iter::from_fn(|| pool.lend_empty()));
        assert_eq!(offsets, [0, 4096]);
    }

    #[test]
    fn buffers_freed_in_one_share_come_round_to_another() {
        let mut maker = Pool::new(1024, Mtu::STANDARD).unwrap();
        let mut taker = maker.share();
        for _ in 0..10_000 {
            taker.free(maker.alloc(60).unwrap());
        }
        assert_eq!((maker.held(), taker.held()), (10_000, -10_000));
    }

    #[test]
    fn a_packet_may_outlive_its_pool() {
        let mut packet = Pool::new(1, Mtu::STANDARD).unwrap().alloc(3).unwrap();
        packet.bytes_mut().fill(7);
        assert_eq!(packet.bytes(), [7; 3]);
    }

    #[test]
    #[should_panic = "another driver"]
    fn a_pool_takes_no_foreign_packet() {
        let packet = Pool::new(1, Mtu::STANDARD).unwrap().alloc(60).unwrap();
        Pool::new(1, Mtu::STANDARD).unwrap().free(packet);
    }
}
