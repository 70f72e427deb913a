//! The connections that may send, and whose turn it is.

use weir_wire::{Bytes, Class, ClassScheduler, Classes, Time};

use super::table::Table;
use crate::heap::SlotHeap;

/// A connection's priority, and then since which turn it has waited. The least goes first.
type Place = (u64, u64);

pub(super) struct Ready {
    /// The connections that wait.
    count: u32,
    /// Mostly one waits alone. It then needs neither a priority nor a place in a heap.
    lone: Option<u32>,
    turns: u64,
    /// One for each class.
    heaps: Box<[SlotHeap<Place>]>,
    scheduler: Option<Box<ClassScheduler>>,
}

impl Ready {
    pub(super) fn new(classes: Option<Classes>) -> Self {
        let count = classes.map_or(1, |classes| classes.count());
        Self {
            count: 0,
            lone: None,
            turns: 0,
            heaps: (0..count).map(|_| SlotHeap::default()).collect(),
            scheduler: classes.map(|classes| Box::new(ClassScheduler::new(classes))),
        }
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// The only connection, if there is just one. It is known without reading a heap.
    #[inline]
    pub(super) fn lone(&self) -> Option<u32> {
        self.lone
    }

    /// The connections of the class that serves `class`.
    #[inline]
    fn of(&mut self, class: Class) -> &mut SlotHeap<Place> {
        &mut self.heaps[class.index().min(self.heaps.len() - 1)]
    }

    /// Has the connection in `slot` wait. One that waits already keeps its turn.
    #[inline(always)]
    pub(super) fn join(&mut self, now: Time, slot: u32, connections: &mut Table) {
        if self.count == 0 && self.scheduler.is_none() {
            (self.count, self.lone) = (1, Some(slot));
        } else if self.lone != Some(slot) {
            if let Some(lone) = self.lone.take() {
                self.count = 0;
                self.rank(now, lone, connections);
            }
            self.rank(now, slot, connections);
        }
    }

    fn rank(&mut self, now: Time, slot: u32, connections: &mut Table) {
        let connection = connections.at(slot);
        match self.of(connection.queue()).key_of(slot) {
            None => {
                (self.count, self.turns) = (self.count + 1, self.turns + 1);
                let place = (connection.priority(now), self.turns);
                self.of(connection.queue()).add(slot, place);
            }
            // An ACK or a loss can change the priority of one that waits. Plain TCP has none.
            Some((u64::MAX, _)) if connection.shim_tag().is_none() => {}
            Some((_, turn)) => {
                (self.of(connection.queue())).set(slot, (connection.priority(now), turn))
            }
        }
    }

    /// Takes out the connection in `slot`, if it waits.
    #[inline(always)]
    pub(super) fn leave(&mut self, class: Class, slot: u32) {
        let waited = match self.lone {
            _ if self.count == 0 => false,
            Some(_) => self.lone.take_if(|lone| *lone == slot).is_some(),
            None => self.of(class).remove(slot),
        };
        self.count -= u32::from(waited);
    }

    /// Takes out the connection that sends next.
    #[inline(always)]
    pub(super) fn pop(&mut self) -> Option<u32> {
        let slot = match (self.lone.take(), &mut self.scheduler) {
            (Some(lone), _) => lone,
            (None, None) => self.heaps[0].pop()?,
            (None, Some(scheduler)) => {
                let class = scheduler.pick(|class| self.heaps[class.index()].first().is_some())?;
                self.of(class).pop()?
            }
        };
        self.count -= 1;
        Some(slot)
    }

    /// Takes out the first connection of any class that `is_wanted`.
    pub(super) fn pop_of(
        &mut self,
        is_wanted: impl Fn(Class) -> bool,
        connections: &mut Table,
    ) -> Option<u32> {
        let lone = (self.lone).take_if(|slot| is_wanted(connections.at(*slot).queue()));
        let heaps = self.heaps.iter_mut().zip((0..).map(Class::new));
        let mut wanted = heaps.filter(|(_, class)| is_wanted(*class));
        let slot = lone.or_else(|| wanted.find_map(|(heap, _)| heap.pop()))?;
        self.count -= 1;
        Some(slot)
    }

    /// How many classes wait apart.
    pub(super) fn classes(&self) -> usize {
        self.heaps.len()
    }

    /// Notes that a connection of `class` has sent `size` on the wire.
    #[inline]
    pub(super) fn charge(&mut self, class: Class, size: Bytes) {
        if let Some(scheduler) = &mut self.scheduler {
            scheduler.charge(scheduler.classes().serving(class), size);
        }
    }
}
