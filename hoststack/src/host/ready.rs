//! The connections that may send, and whose turn it is.

use weir_wire::{Bytes, Class, ClassScheduler, Classes};

use crate::heap::SlotHeap;

/// A connection's priority, and then since which turn it has waited. The least goes first.
type Place = (u64, u64);

pub(super) struct Ready {
    /// Class 0, which without classes is all that there is.
    first: SlotHeap<Place>,
    others: Vec<SlotHeap<Place>>,
    scheduler: Option<Box<ClassScheduler>>,
}

impl Ready {
    pub(super) fn new(classes: Option<Classes>) -> Self {
        let count = classes.map_or(1, |classes| classes.count());
        Self {
            first: SlotHeap::default(),
            others: (1..count).map(|_| SlotHeap::default()).collect(),
            scheduler: classes.map(|classes| Box::new(ClassScheduler::new(classes))),
        }
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.first.first().is_none() && self.others.iter().all(|heap| heap.first().is_none())
    }

    /// The connections of the class that serves `class`.
    #[inline]
    pub(super) fn of(&mut self, class: Class) -> &mut SlotHeap<Place> {
        match class.index().min(self.others.len()) {
            0 => &mut self.first,
            index => &mut self.others[index - 1],
        }
    }

    /// Takes out the connection that sends next.
    #[inline]
    pub(super) fn pop(&mut self) -> Option<u32> {
        let class = match &mut self.scheduler {
            None => Class::default(),
            Some(scheduler) => scheduler.pick(|class| match class.index() {
                0 => self.first.first().is_some(),
                index => self.others[index - 1].first().is_some(),
            })?,
        };
        let (_, slot) = self.of(class).first()?;
        self.of(class).remove(slot);
        Some(slot)
    }

    /// Notes that a connection of `class` has sent `size` on the wire.
    #[inline]
    pub(super) fn charge(&mut self, class: Class, size: Bytes) {
        if let Some(scheduler) = &mut self.scheduler {
            scheduler.charge(scheduler.classes().serving(class), size);
        }
    }
}
