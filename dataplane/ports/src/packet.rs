//! The handle of a frame.

use std::ptr::NonNull;
use std::slice;

use weir_wire::Frame;
use weir_wire::header::Ethernet;

use crate::dpdk;

/// The usual size of a buffer: the least that AF_XDP allows.
pub(crate) const BUFFER_SIZE: usize = 2048;
/// The most such buffers in a pool, whose offsets are 32 bits.
pub(crate) const MAX_BUFFERS: usize = 1 << 21;

/// The two MAC addresses, after which a VLAN tag stands.
pub(crate) const ADDRESSES: usize = 12;
const TAG: usize = 4;

/// A frame in a buffer of a [`Driver`](crate::Driver), and the sole owner of that buffer.
#[derive(Debug)]
#[repr(C)]
pub struct Packet {
    data: NonNull<u8>,
    /// The length in the low half. The high half is how far behind `data` its mbuf starts, or 0
    /// for a buffer of the driver's own. Two words travel in registers.
    extent: u64,
}

// SAFETY: nothing else refers to a packet's bytes, and they stay mapped while it exists.
unsafe impl Send for Packet {}

impl Packet {
    /// # Safety
    /// The bytes must be initialised, and stay mapped and the packet's alone while it exists.
    #[inline]
    pub(crate) unsafe fn from_parts(data: NonNull<u8>, extent: u64) -> Self {
        Self { data, extent }
    }

    #[inline]
    pub(crate) fn parts(&self) -> (NonNull<u8>, u64) {
        (self.data, self.extent)
    }

    #[inline]
    pub(crate) fn is_mbuf(&self) -> bool {
        cfg!(feature = "dpdk") && self.extent >> 32 != 0
    }

    /// Puts a VLAN tag (its EtherType, then its priority and id) behind the MAC addresses. Only
    /// the addresses move.
    ///
    /// # Panics
    /// If the frame is shorter than its addresses, or has used up the room in front of it, which
    /// holds at least 16 tags.
    pub fn insert_tag(&mut self, tag: [u8; TAG]) {
        self.grow_front(TAG as i32);
        let bytes = self.bytes_mut();
        bytes.copy_within(TAG..TAG + ADDRESSES, 0);
        bytes[ADDRESSES..][..TAG].copy_from_slice(&tag);
    }

    /// Takes out the outer VLAN tag (802.1Q or 802.1ad), if there is one.
    pub fn remove_tag(&mut self) -> Option<[u8; TAG]> {
        let [tag @ .., _, _] = *self
            .bytes()
            .get(ADDRESSES..)?
            .first_chunk::<{ TAG + 2 }>()?;
        let ether_type = u16::from_be_bytes([tag[0], tag[1]]);
        matches!(ether_type, Ethernet::VLAN | Ethernet::SERVICE_VLAN).then(|| {
            self.bytes_mut().copy_within(..ADDRESSES, TAG);
            self.grow_front(-(TAG as i32));
            tag
        })
    }

    /// Makes the frame start `by` bytes earlier. It must not lose more than it has.
    fn grow_front(&mut self, by: i32) {
        let (has_room, mbuf_distance) = match self.is_mbuf() {
            true => (dpdk::grow_front(self, by), -i64::from(by) << 32),
            false => ((self.data.addr().get() % BUFFER_SIZE) as i32 >= by, 0),
        };
        assert!(has_room, "no room in front of the frame");
        // SAFETY: the new start is in the same buffer, as was just checked.
        self.data = unsafe { self.data.offset(-by as isize) };
        self.extent = (self.extent).wrapping_add_signed(mbuf_distance + i64::from(by));
    }
}

impl Frame for Packet {
    #[inline]
    fn bytes(&self) -> &[u8] {
        // SAFETY: the bytes are initialised and ours alone; no pool unmaps a held buffer.
        unsafe { slice::from_raw_parts(self.data.as_ptr(), self.extent as u32 as usize) }
    }

    #[inline]
    fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `bytes`.
        unsafe { slice::from_raw_parts_mut(self.data.as_ptr(), self.extent as u32 as usize) }
    }

    #[inline]
    fn size(&self) -> usize {
        self.extent as u32 as usize
    }

    #[inline]
    fn is_checked(&self) -> bool {
        dpdk::is_checked(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pool::Pool;

    #[test]
    fn a_tag_goes_in_behind_the_addresses_and_comes_out_again() {
        let mut pool = Pool::new(1, weir_wire::Mtu::STANDARD).unwrap();
        let (plain, tag) = (Vec::from_iter(0..60), [0x81, 0, 0x20, 5]);
        let mut packet = pool.alloc(60).unwrap();
        packet.bytes_mut().copy_from_slice(&plain);
        assert_eq!(packet.remove_tag(), None);
        packet.insert_tag(tag);
        assert_eq!(packet.bytes(), [&plain[..12], &tag, &plain[12..]].concat());
        assert_eq!(packet.remove_tag(), Some(tag));
        assert_eq!(packet.bytes(), plain);
        pool.free(packet);
    }
}
