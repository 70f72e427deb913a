//! The MTU, and the sizes of frames and segments that follow from it.

use std::fmt;
use std::str::FromStr;

use crate::header::{Ethernet, Ipv4, Tcp, TcpOptions};
use crate::{Bytes, wire_size};

/// The maximum transmission unit: the longest IP packet of a network, in bytes.
///
/// ```
/// use weir_wire::{Bytes, Mtu};
///
/// let jumbo: Mtu = "9000".parse()?;
/// assert_eq!((jumbo.frame(), jumbo.wire_size()), (9014, Bytes(9038)));
/// assert_eq!(Mtu::default().segment(), Bytes(1448));
/// # Ok::<(), weir_wire::MtuError>(())
/// ```
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize,
)]
#[serde(try_from = "u32", into = "u32")]
pub struct Mtu(u16);

impl Mtu {
    /// The packet that every IPv4 host must accept (RFC 791).
    pub const MIN: Self = Self(576);
    /// Ethernet's own MTU, and the default.
    pub const STANDARD: Self = Self(1500);
    /// Jumbo frames.
    pub const MAX: Self = Self(9000);

    /// The headers of a plain TCP frame with timestamps.
    const HEADERS: usize = Ethernet::LEN + Ipv4::LEN + Tcp::LEN + TcpOptions::TIMESTAMPS_LEN;
    /// The link time that such a frame takes besides its payload.
    pub const SEGMENT_OVERHEAD: Bytes = wire_size(Self::HEADERS);

    /// The bytes of IP.
    #[inline]
    pub const fn get(self) -> u32 {
        self.0 as u32
    }

    /// The length of a full frame: the packet and its Ethernet header, without FCS.
    #[inline]
    pub const fn frame(self) -> usize {
        self.0 as usize + Ethernet::LEN
    }

    /// The link time of a full frame.
    #[inline]
    pub const fn wire_size(self) -> Bytes {
        wire_size(self.frame())
    }

    /// The payload of a full frame of plain TCP with timestamps.
    #[inline]
    pub const fn segment(self) -> Bytes {
        Bytes((self.frame() - Self::HEADERS) as u64)
    }

    /// The link time of `payload` as plain TCP frames.
    #[inline]
    pub fn wire_bytes(self, payload: Bytes) -> Bytes {
        payload + Bytes(payload.0.div_ceil(self.segment().0) * Self::SEGMENT_OVERHEAD.0)
    }

    /// The payload that plain TCP frames carry in `wire` bytes of link time.
    #[inline]
    pub fn payload_of(self, wire: Bytes) -> Bytes {
        wire - Bytes(wire.0.div_ceil(self.wire_size().0) * Self::SEGMENT_OVERHEAD.0)
    }
}

impl Default for Mtu {
    fn default() -> Self {
        Self::STANDARD
    }
}

impl TryFrom<u32> for Mtu {
    type Error = MtuError;

    fn try_from(bytes: u32) -> Result<Self, MtuError> {
        let is_supported = (Self::MIN.get()..=Self::MAX.get()).contains(&bytes);
        is_supported.then_some(Self(bytes as u16)).ok_or(MtuError)
    }
}

impl From<Mtu> for u32 {
    fn from(mtu: Mtu) -> Self {
        mtu.get()
    }
}

impl FromStr for Mtu {
    type Err = MtuError;

    fn from_str(text: &str) -> Result<Self, MtuError> {
        text.parse::<u32>().map_err(|_| MtuError)?.try_into()
    }
}

impl fmt::Display for Mtu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// An MTU that Weir does not support. It displays as the remedy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MtuError;

impl fmt::Display for MtuError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (least, most) = (Mtu::MIN, Mtu::MAX);
        write!(f, "use an MTU from {least} to {most}, in bytes of IP")
    }
}

impl std::error::Error for MtuError {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_576_to_9000_is_an_mtu() {
        let read = |text: &str| text.parse().ok().map(Mtu::get);
        assert_eq!(["576", "9000"].map(read), [Some(576), Some(9000)]);
        assert_eq!(["575", "9001", "67036", "-1", ""].map(read), [None; 5]);
    }

    #[test]
    fn each_segment_costs_ninety_bytes_more_on_the_wire() {
        for (mtu, full) in [(Mtu::MIN, 524), (Mtu::STANDARD, 1448), (Mtu::MAX, 8948)] {
            for (payload, frames) in [(1, 1), (full, 1), (full + 1, 2), (10 * full, 10)] {
                let wire = Bytes(payload + 90 * frames);
                assert_eq!(mtu.wire_bytes(Bytes(payload)), wire);
                assert_eq!(mtu.payload_of(wire), Bytes(payload));
            }
        }
    }
}
