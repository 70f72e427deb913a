//! Bit rates, and their conversion to time without a division per packet.

use std::fmt;

use crate::{Bytes, Span};

/// Picoseconds that one byte lasts at one bit a second.
const PICOS_PER_BYTE_AT_1BPS: u128 = 8_000_000_000_000;

/// A rate in bits a second.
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
pub struct Rate(u64);

impl Rate {
    /// Nothing is sent.
    pub const ZERO: Self = Self(0);
    /// The slowest link that Weir supports.
    pub const MIN_LINK: Self = Self::from_mbps(1);
    /// The fastest link that Weir supports.
    pub const MAX_LINK: Self = Self::from_gbps(1600);

    /// A rate in bits a second.
    pub const fn from_bps(bps: u64) -> Self {
        Self(bps)
    }

    /// A rate in megabits a second.
    pub const fn from_mbps(mbps: u64) -> Self {
        Self(mbps.saturating_mul(1_000_000))
    }

    /// A rate in gigabits a second.
    pub const fn from_gbps(gbps: u64) -> Self {
        Self(gbps.saturating_mul(1_000_000_000))
    }

    /// The rate that moves `amount` in `span`; zero for an empty span.
    pub fn of(amount: Bytes, span: Span) -> Self {
        let bps = (u128::from(amount.0) * PICOS_PER_BYTE_AT_1BPS)
            .checked_div(u128::from(span.as_picos()))
            .unwrap_or(0);
        Self(saturate(bps))
    }

    /// Bits a second.
    pub const fn as_bps(self) -> u64 {
        self.0
    }

    /// How long `amount` takes at this rate. This divides: per packet, use [`ByteTime`].
    pub fn time_for(self, amount: Bytes) -> Span {
        (u128::from(amount.0) * PICOS_PER_BYTE_AT_1BPS)
            .checked_div(u128::from(self.0))
            .map_or(Span::MAX, |picos| Span::from_picos(saturate(picos)))
    }

    /// How much this rate moves in `span`.
    pub fn bytes_in(self, span: Span) -> Bytes {
        let product = u128::from(self.0) * u128::from(span.as_picos());
        Bytes(saturate(product / PICOS_PER_BYTE_AT_1BPS))
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const UNITS: [(u64, &str); 5] = [
            (1_000_000_000_000, "Tbps"),
            (1_000_000_000, "Gbps"),
            (1_000_000, "Mbps"),
            (1_000, "Kbps"),
            (1, "bps"),
        ];
        crate::write_scaled(f, self.0, &UNITS)
    }
}

fn saturate(wide: u128) -> u64 {
    u64::try_from(wide).unwrap_or(u64::MAX)
}

/// Turns bytes into time at a fixed rate, carrying the fractions of a picosecond forward.
#[derive(Clone, Copy, Debug, Default)]
pub struct ByteTime {
    /// Picoseconds a byte, with 32 fractional bits.
    per_byte: u64,
    carry: u32,
}

impl ByteTime {
    /// Time at `rate`. Rates below 2 kb/s count as about that.
    pub fn new(rate: Rate) -> Self {
        let per_byte = (PICOS_PER_BYTE_AT_1BPS << 32) / u128::from(rate.0.max(1));
        Self {
            per_byte: saturate(per_byte),
            carry: 0,
        }
    }

    /// How long `amount` takes, counting what earlier calls rounded away.
    #[inline]
    pub fn charge(&mut self, amount: Bytes) -> Span {
        if amount.0 >> 32 != 0 {
            let (span, carry) = self.charge_wide(amount);
            self.carry = carry;
            return span;
        }
        // The whole and the fraction apart, since neither product can then overflow.
        let fraction = u64::from(self.per_byte as u32) * amount.0 + u64::from(self.carry);
        self.carry = fraction as u32;
        Span::from_picos((self.per_byte >> 32) * amount.0 + (fraction >> 32))
    }

    /// What [`ByteTime::charge`] would give for an `amount` under 4 GiB.
    #[inline(always)]
    pub(crate) fn peek(self, amount: u64) -> Span {
        let fraction = u64::from(self.per_byte as u32) * amount + u64::from(self.carry);
        Span::from_picos((self.per_byte >> 32) * amount + (fraction >> 32))
    }

    #[cold]
    fn charge_wide(self, amount: Bytes) -> (Span, u32) {
        let exact = u128::from(self.per_byte) * u128::from(amount.0) + u128::from(self.carry);
        (Span::from_picos(saturate(exact >> 32)), exact as u32)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_million_frames_do_not_drift() {
        for rate in [
            Rate::MAX_LINK,
            Rate::from_gbps(3),
            Rate::from_bps(1_234_567),
        ] {
            let mut clock = ByteTime::new(rate);
            let total = (0..1_000_000).fold(Span::ZERO, |sum, _| sum + clock.charge(Bytes(85)));
            let exact = rate.time_for(Bytes(85_000_000));
            assert!(exact.as_picos().abs_diff(total.as_picos()) <= 1, "{rate}");
        }
    }

    #[test]
    fn least_frames_fill_ten_gigabits_at_14_88_mpps() {
        let each = Rate::from_gbps(10).time_for(crate::wire_size(42));
        assert_eq!(each, Span::from_picos(67_200));
    }

    #[test]
    fn quantities_print_in_their_largest_unit() {
        assert_eq!(Rate::from_mbps(2_500).to_string(), "2.5Gbps");
        assert_eq!(Rate::MAX_LINK.to_string(), "1.6Tbps");
        assert_eq!(Span::from_micros(100).to_string(), "100us");
        assert_eq!(Bytes(0).to_string(), "0B");
    }
}
