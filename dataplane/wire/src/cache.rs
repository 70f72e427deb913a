//! Asking the processor to fetch memory before it is needed. Nothing here changes a result.

use std::collections::VecDeque;

const LINE: usize = 64;

/// The steps in which [`Node::prefetch`](crate::Node::prefetch) follows a node's pointers.
pub const DEPTHS: u8 = 4;

/// Fetches the cache line at `address`, which need not be valid.
#[inline(always)]
pub fn prefetch_line<T>(address: *const T) {
    branches::prefetch_read_data::<T, 0>(address);
}

/// Fetches all of `value`.
#[inline(always)]
pub fn prefetch<T: ?Sized>(value: &T) {
    let (start, size) = (std::ptr::from_ref(value).cast::<u8>(), size_of_val(value));
    for line in 0..size.div_ceil(LINE) {
        prefetch_line(start.wrapping_add(line * LINE));
    }
    prefetch_line(start.wrapping_add(size.saturating_sub(1)));
}

/// Fetches the first item of `queue`, and the place of the next to be added.
#[inline(always)]
pub fn prefetch_ends<T>(queue: &VecDeque<T>) {
    let (front, back) = queue.as_slices();
    prefetch_line(front.as_ptr());
    prefetch_line(
        if back.is_empty() { front } else { back }
            .as_ptr_range()
            .end,
    );
}
