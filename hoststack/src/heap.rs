//! A priority queue of connections, in which each stands at most once and can be moved.

use weir_wire::cache::prefetch_line;

const ABSENT: u32 = u32::MAX;

/// A binary heap of slots, least key first.
#[derive(Debug, Default)]
pub(crate) struct SlotHeap<K> {
    entries: Vec<(K, u32)>,
    position_of_slot: Vec<u32>,
}

impl<K: Ord + Copy> SlotHeap<K> {
    #[inline]
    pub(crate) fn first(&self) -> Option<(K, u32)> {
        self.entries.first().copied()
    }

    #[inline]
    pub(crate) fn key_of(&self, slot: u32) -> Option<K> {
        self.position(slot).map(|position| self.entries[position].0)
    }

    /// Adds the slot, or changes its key.
    #[inline]
    pub(crate) fn set(&mut self, slot: u32, key: K) {
        match self.position(slot) {
            Some(position) => self.sift(position, (key, slot)),
            None => self.add(slot, key),
        }
    }

    /// Adds a slot that is absent.
    #[inline(always)]
    pub(crate) fn add(&mut self, slot: u32, key: K) {
        if self.position_of_slot.len() <= slot as usize {
            self.position_of_slot.resize(slot as usize + 1, ABSENT);
        }
        let last = self.entries.len();
        self.position_of_slot[slot as usize] = last as u32;
        self.entries.push((key, slot));
        // A newcomer mostly belongs at the end.
        if last > 0 && key <= self.entries[(last - 1) / 2].0 {
            self.sift(last, (key, slot));
        }
    }

    /// Takes out the first slot.
    #[inline(always)]
    pub(crate) fn pop(&mut self) -> Option<u32> {
        let slot = self.entries.first()?.1;
        self.remove_at(0, slot);
        Some(slot)
    }

    /// Says whether the slot was there.
    #[inline]
    pub(crate) fn remove(&mut self, slot: u32) -> bool {
        let position = self.position(slot);
        position
            .inspect(|&position| self.remove_at(position, slot))
            .is_some()
    }

    #[inline(always)]
    fn remove_at(&mut self, position: usize, slot: u32) {
        self.position_of_slot[slot as usize] = ABSENT;
        let last = self.entries.len() - 1;
        if position == last {
            self.entries.truncate(last);
        } else if let Some(last) = self.entries.pop() {
            self.sift(position, last);
        }
    }

    /// Fetches the first entry.
    #[inline]
    pub(crate) fn prefetch(&self) {
        prefetch_line(self.entries.as_ptr());
    }

    /// Fetches the position of `slot`, at `depth` 0, and then its entry.
    #[inline]
    pub(crate) fn prefetch_slot(&self, slot: u32, depth: u8) {
        match depth {
            0 => prefetch_line(self.position_of_slot.as_ptr().wrapping_add(slot as usize)),
            1 => prefetch_line(
                self.entries
                    .as_ptr()
                    .wrapping_add(self.position(slot).unwrap_or(0)),
            ),
            _ => {}
        }
    }

    #[inline]
    fn position(&self, slot: u32) -> Option<usize> {
        let position = *self.position_of_slot.get(slot as usize)?;
        (position != ABSENT).then_some(position as usize)
    }

    /// Moves the hole at `position` up or down until `entry` fits it.
    fn sift(&mut self, mut position: usize, entry: (K, u32)) {
        while position > 0 && entry < self.entries[(position - 1) / 2] {
            self.put(position, self.entries[(position - 1) / 2]);
            position = (position - 1) / 2;
        }
        loop {
            let left = 2 * position + 1;
            let child = match self.entries.get(left..) {
                Some([a, b, ..]) => left + usize::from(b < a),
                Some([_]) => left,
                _ => break,
            };
            if entry <= self.entries[child] {
                break;
            }
            self.put(position, self.entries[child]);
            position = child;
        }
        self.put(position, entry);
    }

    #[inline]
    fn put(&mut self, position: usize, entry: (K, u32)) {
        self.entries[position] = entry;
        self.position_of_slot[entry.1 as usize] = position as u32;
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn the_first_is_the_least(steps in prop::collection::vec((0..40u32, any::<Option<u8>>()), 0..300)) {
            let (mut heap, mut model) = (SlotHeap::default(), BTreeMap::new());
            for (slot, key) in steps {
                match key {
                    Some(key) => _ = (heap.set(slot, key), model.insert(slot, key)),
                    None if slot == 0 => {
                        let first = heap.first().map(|(_, slot)| slot);
                        prop_assert_eq!(heap.pop(), first);
                        first.map(|slot| model.remove(&slot));
                    }
                    None => prop_assert_eq!(heap.remove(slot), model.remove(&slot).is_some()),
                }
                prop_assert_eq!(heap.first(), model.iter().map(|(&slot, &key)| (key, slot)).min());
            }
        }
    }
}
