//! What to send, how fast, and the ways in which a rate is quoted.

use std::fmt;
use std::str::FromStr;

use weir_wire::header::Ethernet;
use weir_wire::{Mtu, Rate, Span, wire_size};

use crate::policy::FCS;
use crate::{Ends, Policy};

/// The simple IMIX, 7:4:1, with its long frames spread out.
const IMIX: [usize; 12] = [64, 594, 64, 594, 64, 1518, 64, 594, 64, 594, 64, 64];

/// The lengths of frames, with their FCS.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sizes(Option<u16>);

impl Sizes {
    /// Seven frames of 64 B, four of 594 B and one of 1,518 B.
    pub const IMIX: Self = Self(None);

    /// One length, from 64 to 9,018.
    pub fn fixed(bytes: usize) -> Option<Self> {
        (64..=Mtu::MAX.frame() + FCS)
            .contains(&bytes)
            .then_some(Self(Some(bytes as u16)))
    }

    /// The least MTU at which these frames pass.
    pub fn least_mtu(self) -> Mtu {
        let packet = |size: u16| u32::from(size) - (Ethernet::LEN + FCS) as u32;
        let fitting = |size| Mtu::try_from(packet(size)).unwrap_or(Mtu::MIN);
        self.0.map_or(Mtu::STANDARD, fitting)
    }

    /// The lengths that are sent in turn. Those too short for the headers grow to hold them.
    pub(crate) fn cycle(self, policy: Policy) -> Vec<usize> {
        let asked = self.0.map_or(IMIX.to_vec(), |size| vec![size.into()]);
        let least = policy.least_frame();
        asked.into_iter().map(|size| size.max(least)).collect()
    }

    /// The mean length of the frames sent under `policy`.
    pub fn mean(self, policy: Policy) -> f64 {
        let cycle = self.cycle(policy);
        cycle.iter().sum::<usize>() as f64 / cycle.len() as f64
    }
}

impl fmt::Display for Sizes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0.map_or("imix".into(), |size| size.to_string()))
    }
}

impl FromStr for Sizes {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.eq_ignore_ascii_case("imix") {
            return Ok(Self::IMIX);
        }
        let bytes = text.trim_end_matches('B').trim().parse().ok();
        let sizes = bytes.and_then(Self::fixed);
        sizes.ok_or("write a length from 64 to 9018, which counts the FCS, or imix")
    }
}

/// How fast to send.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Pace {
    /// Frames a second, from 1.
    Frames(f64),
    /// Bits a second on the wire, with preamble and gap.
    Wire(Rate),
    /// As fast as the port takes them.
    Unpaced,
}

/// What a [`Generator`](crate::Generator) sends.
#[derive(Clone, Debug)]
pub struct Load {
    /// The kind of frame.
    pub policy: Policy,
    /// The lengths.
    pub sizes: Sizes,
    /// The flows, which take turns and differ in their source ports. From 1 to [`Load::MAX_FLOWS`].
    pub flows: u32,
    /// The rate.
    pub pace: Pace,
    /// A generator that has fallen behind catches up no faster than this.
    pub line_rate: Option<Rate>,
    /// How long to send for.
    pub duration: Span,
    /// The addresses.
    pub ends: Ends,
}

impl Load {
    /// One for each source port from 1024 up.
    pub const MAX_FLOWS: u32 = 64_512;

    /// The rate asked for, if any.
    pub fn target(&self) -> Option<Throughput> {
        let frame_bytes = self.sizes.mean(self.policy);
        match self.pace {
            Pace::Frames(pps) => Some(Throughput { pps, frame_bytes }),
            Pace::Wire(rate) => Some(Throughput::filling(rate, frame_bytes)),
            Pace::Unpaced => None,
        }
    }
}

/// A rate of frames of some mean length.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Throughput {
    /// Frames a second.
    pub pps: f64,
    /// Their mean length, with the FCS.
    pub frame_bytes: f64,
}

impl Throughput {
    /// The frames that fill a link.
    pub fn filling(line_rate: Rate, frame_bytes: f64) -> Self {
        let one = Self {
            pps: 1.0,
            frame_bytes,
        };
        let pps = 1.0 / one.share_of(line_rate);
        Self { pps, frame_bytes }
    }

    /// Bits a second of frames, with their FCS.
    pub fn l2_bps(self) -> f64 {
        self.pps * self.frame_bytes * 8.0
    }

    /// Bits a second on the wire, with preamble and gap.
    pub fn l1_bps(self) -> f64 {
        let preamble_and_gap = wire_size(64 - FCS).0 - 64;
        self.l2_bps() + self.pps * preamble_and_gap as f64 * 8.0
    }

    /// How much of a link this would fill. It may exceed 1.
    pub fn share_of(self, line_rate: Rate) -> f64 {
        self.l1_bps() / line_rate.as_bps() as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rates_agree_with_the_published_arithmetic() {
        let least = Throughput::filling(Rate::from_gbps(10), 64.0);
        assert_eq!(least.pps.floor(), 14_880_952.0);
        assert_eq!((least.l2_bps() / 1e6).round(), 7619.0);
        let full = Throughput::filling(Rate::from_gbps(10), 1518.0);
        assert_eq!(full.pps.floor(), 812_743.0);
        assert_eq!((Sizes::IMIX.mean(Policy::Ecn) * 100.0).round(), 36_183.0);
        assert_eq!(
            Vec::from_iter(Policy::all().map(Policy::least_frame)),
            [64, 70, 70, 106, 86]
        );
    }
}
