//! Frames that are longer than one chunk of the UMEM.
//!
//! A chunk is at most a page, so the kernel passes a jumbo frame as several descriptors, all but
//! the last marked `XDP_PKT_CONTD` (Documentation/networking/af_xdp.rst, Linux 6.6). A node needs
//! its frame in one piece. So a jumbo pool's buffer is several chunks in a row: a frame is sent
//! from where it lies, and the later fragments of an arrival are copied in behind its first.

use std::ops::Range;

use libc::{XDP_PKT_CONTD, xdp_desc};
use weir_wire::Frame;

use crate::Packet;
use crate::pool::Pool;

/// The largest chunk that every kernel allows (`xdp_umem_reg`).
pub(super) const MAX_CHUNK: usize = 4096;

/// Takes the descriptor of the next fragment off the `rest` of a frame.
#[inline]
pub(super) fn next_fragment(rest: &mut Range<u64>) -> xdp_desc {
    let addr = rest.start;
    rest.start = rest.end.min((addr + 1).next_multiple_of(MAX_CHUNK as u64));
    xdp_desc {
        addr,
        len: (rest.start - addr) as u32,
        options: if rest.is_empty() { 0 } else { XDP_PKT_CONTD },
    }
}

/// For each buffer, the fragments that the device has yet to complete. A standard pool needs none.
#[derive(Default)]
pub(super) struct Unsent(Vec<u8>);

impl Unsent {
    pub(super) fn for_pool(pool: &Pool) -> Self {
        Self(vec![0; if pool.is_jumbo() { pool.buffers() } else { 0 }])
    }

    #[inline]
    fn of(&mut self, offset: u64, pool: &Pool) -> Option<&mut u8> {
        self.0.get_mut(pool.buffer_at(offset))
    }

    /// Notes that the fragment at `offset` is with the device.
    #[inline]
    pub(super) fn add(&mut self, offset: u64, pool: &Pool) {
        if let Some(count) = self.of(offset, pool) {
            *count += 1;
        }
    }

    /// Notes that it has been sent, and returns whether its whole frame has.
    #[inline]
    pub(super) fn complete(&mut self, offset: u64, pool: &Pool) -> bool {
        self.of(offset, pool).is_none_or(|count| {
            *count -= 1;
            *count == 0
        })
    }
}

/// What a received descriptor came to.
pub(super) enum Arrival {
    Whole(Packet),
    /// More fragments follow.
    Partial,
    /// The frame was too long for the pool, and has been freed.
    Oversize,
}

/// The frame whose fragments are arriving on one queue. Its buffer stays on loan until the last.
#[derive(Default)]
pub(super) struct Reassembly(Option<Range<u64>>);

impl Reassembly {
    /// # Safety
    /// `fragment` must be fresh from the receive ring of a queue that draws on `pool`.
    #[inline]
    pub(super) unsafe fn add(&mut self, fragment: xdp_desc, pool: &mut Pool) -> Arrival {
        let frame = match self.0.take() {
            None => fragment.addr..fragment.addr + u64::from(fragment.len),
            // SAFETY: the caller vouches for the fragment, as an earlier one did for `so_far`.
            Some(so_far) => unsafe { append(so_far, fragment, pool) },
        };
        if fragment.options & XDP_PKT_CONTD != 0 {
            self.0 = Some(frame);
            return Arrival::Partial;
        }
        let fits = pool.holds(&frame);
        let length = if fits { frame.end - frame.start } else { 0 };
        // SAFETY: the kernel returns each buffer of the fill ring once, and this much lies in it.
        let packet = unsafe { pool.take_back(frame.start, length as usize) };
        if fits {
            return Arrival::Whole(packet);
        }
        pool.free(packet);
        Arrival::Oversize
    }
}

/// Moves `fragment` to the end of `frame`, if it fits there, and frees its buffer.
///
/// # Safety
/// The device must have finished with both buffers, which must still be on loan.
unsafe fn append(frame: Range<u64>, fragment: xdp_desc, pool: &mut Pool) -> Range<u64> {
    let longer = frame.start..frame.end + u64::from(fragment.len);
    // SAFETY: the fragment's loan ends here, and only here.
    let source = unsafe { pool.take_back(fragment.addr, fragment.len as usize) };
    if pool.holds(&longer) {
        // SAFETY: these bytes lie in the frame's buffer, which is at once lent again.
        let mut tail = unsafe { pool.take_back(frame.end, source.size()) };
        tail.bytes_mut().copy_from_slice(source.bytes());
        pool.lend(tail);
    }
    pool.free(source);
    longer
}

#[cfg(test)]
mod tests {
    use weir_wire::Mtu;

    use super::*;

    /// Delivers `bytes` as the kernel does, each fragment in a buffer of its own.
    fn deliver(bytes: &[u8], fragment_size: usize, pool: &mut Pool) -> Arrival {
        let (mut reassembly, mut last) = (Reassembly::default(), Arrival::Partial);
        let mut parts = bytes.chunks(fragment_size).peekable();
        while let Some(part) = parts.next() {
            assert!(matches!(last, Arrival::Partial));
            let mut buffer = pool.alloc(part.len()).unwrap();
            buffer.bytes_mut().copy_from_slice(part);
            let fragment = xdp_desc {
                addr: pool.lend(buffer),
                len: part.len() as u32,
                options: parts.peek().map_or(0, |_| XDP_PKT_CONTD),
            };
            // SAFETY: the buffer has just been lent.
            last = unsafe { reassembly.add(fragment, pool) };
        }
        last
    }

    #[test]
    fn fragments_are_joined_and_every_buffer_comes_back() {
        let mut pool = Pool::new(2, Mtu::MAX).unwrap();
        for fragment_size in [2048, 3072, 3840] {
            for length in [60, 3840, 3841, 9014, 9082, 9083, 65_000] {
                let bytes = Vec::from_iter((0..length).map(|n| (n % 251) as u8));
                match deliver(&bytes, fragment_size, &mut pool) {
                    Arrival::Whole(packet) if length <= 9082 => {
                        assert_eq!(packet.bytes(), bytes);
                        pool.free(packet);
                    }
                    Arrival::Oversize if length > 9082 => {}
                    _ => panic!("{length} B in fragments of {fragment_size}"),
                }
                assert_eq!((pool.available(), pool.held()), (2, 0));
            }
        }
    }

    #[test]
    fn a_buffer_is_free_only_when_its_last_fragment_has_left() {
        let pool = Pool::new(2, Mtu::MAX).unwrap();
        let (mut unsent, mut rest) = (Unsent::for_pool(&pool), 16_640..16_640 + 9014);
        let fragments = [(); 3].map(|()| next_fragment(&mut rest));
        let shapes = fragments.map(|fragment| (fragment.len, fragment.options));
        assert_eq!(shapes, [(3840, 1), (4096, 1), (1078, 0)]);
        fragments.iter().for_each(|one| unsent.add(one.addr, &pool));
        let ends = fragments.map(|one| unsent.complete(one.addr, &pool));
        assert_eq!(ends, [false, false, true]);
    }
}
