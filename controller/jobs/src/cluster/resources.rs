//! What machines have and tasks hold.

use std::fmt;
use std::ops::{Add, AddAssign, Sub, SubAssign};

use weir_wire::Bytes;

/// An amount of each resource.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Resources {
    /// Slots, which stand for cores. Each task holds at least one.
    pub slots: u64,
    /// Memory.
    pub memory: Bytes,
}

impl Resources {
    /// Nothing.
    pub const ZERO: Self = Self::slots(0);

    /// Slots without memory.
    pub const fn slots(slots: u64) -> Self {
        Self {
            slots,
            memory: Bytes::ZERO,
        }
    }

    /// The same slots, with `memory`.
    #[must_use]
    pub const fn with_memory(self, memory: Bytes) -> Self {
        Self { memory, ..self }
    }

    /// Whether `free` has this much of each resource.
    pub fn fits(self, free: Self) -> bool {
        self.slots <= free.slots && self.memory <= free.memory
    }

    /// Each resource as a fraction of `whole`'s, or 0 where `whole` has none.
    pub(crate) fn fractions_of(self, whole: Self) -> [f64; 2] {
        [(self.slots, whole.slots), (self.memory.0, whole.memory.0)]
            .map(|(part, whole)| part as f64 / whole.max(1) as f64)
    }

    /// The greatest fraction of any of `whole`'s resources.
    pub fn dominant_share(self, whole: Self) -> f64 {
        let [slots, memory] = self.fractions_of(whole);
        slots.max(memory)
    }

    /// How many tasks of `demand` this has room for.
    pub fn room_for(self, demand: Self) -> u64 {
        let by_memory = self.memory.0.checked_div(demand.memory.0);
        (self.slots / demand.slots.max(1)).min(by_memory.unwrap_or(u64::MAX))
    }

    /// The lesser amount of each resource.
    #[must_use]
    pub fn least(self, other: Self) -> Self {
        Self::slots(self.slots.min(other.slots)).with_memory(self.memory.min(other.memory))
    }
}

impl Add for Resources {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::slots(self.slots + other.slots).with_memory(self.memory + other.memory)
    }
}

impl AddAssign for Resources {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sub for Resources {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self::slots(self.slots - other.slots).with_memory(self.memory - other.memory)
    }
}

impl SubAssign for Resources {
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

impl fmt::Display for Resources {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plural = if self.slots == 1 { "" } else { "s" };
        write!(f, "{} slot{plural}", self.slots)?;
        match self.memory {
            Bytes::ZERO => Ok(()),
            memory => write!(f, " and {memory} of memory"),
        }
    }
}
