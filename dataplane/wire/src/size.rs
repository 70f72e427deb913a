//! Amounts of data, and what a frame costs on an Ethernet link.

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Sub, SubAssign};

/// A full frame at the standard MTU of 1,500 B, without FCS. For any other, see
/// [`Mtu::frame`](crate::Mtu::frame).
pub const MAX_FRAME: usize = 1514;

/// Shorter frames are padded to this length.
const MIN_FRAME: usize = 60;

/// Preamble (8), frame check sequence (4) and the gap between frames (12).
const FRAME_OVERHEAD: usize = 24;

/// The bytes of link time that a frame of `len` bytes takes.
#[inline]
pub const fn wire_size(len: usize) -> Bytes {
    let padded = if len < MIN_FRAME { MIN_FRAME } else { len };
    Bytes((padded + FRAME_OVERHEAD) as u64)
}

/// An amount of data. Arithmetic saturates.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    serde::Serialize,
    serde::Deserialize,
)]
pub struct Bytes(pub u64);

impl Bytes {
    /// No data.
    pub const ZERO: Self = Self(0);
}

impl Add for Bytes {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl AddAssign for Bytes {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sub for Bytes {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl SubAssign for Bytes {
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

impl Sum for Bytes {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::ZERO, Add::add)
    }
}

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const UNITS: [(u64, &str); 5] = [
            (1_000_000_000_000, "TB"),
            (1_000_000_000, "GB"),
            (1_000_000, "MB"),
            (1_000, "KB"),
            (1, "B"),
        ];
        crate::write_scaled(f, self.0, &UNITS)
    }
}
