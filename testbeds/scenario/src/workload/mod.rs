//! Distributions of flow sizes.

mod built_in;
mod file;
mod heading;
mod rows;

use std::fmt;
use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;

use weir_wire::{Bytes, Mtu, Random};

use crate::document::{Choice, Form};
use crate::error::nearest;
use crate::source::Source;
use crate::{Error, Invalid, limits};

/// The payload of a packet in published distributions.
const PACKET: u64 = 1460;

/// What a frame of plain TCP takes on the wire besides its payload.
const OVERHEAD: u64 = Mtu::SEGMENT_OVERHEAD.0;

/// [`Mtu::wire_bytes`] at the standard MTU.
pub fn wire_bytes(payload: Bytes) -> Bytes {
    Mtu::STANDARD.wire_bytes(payload)
}

/// [`Mtu::payload_of`] at the standard MTU.
pub fn payload_of(wire: Bytes) -> Bytes {
    Mtu::STANDARD.payload_of(wire)
}

/// What the sizes of a distribution count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// Bytes of payload.
    Bytes,
    /// Packets with 1,460 B of payload.
    Packets,
}

impl Unit {
    fn bytes(self) -> u64 {
        match self {
            Self::Bytes => 1,
            Self::Packets => PACKET,
        }
    }
}

/// How sizes between two points of a distribution are drawn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sampling {
    /// Uniformly between them, rounded up to a whole unit.
    Linear,
    /// Always as the larger.
    Step,
}

pub(crate) const UNITS: Choice<'_, Unit> = Choice(
    "a unit of flow size",
    &[("bytes", Unit::Bytes), ("packets", Unit::Packets)],
);

pub(crate) const SAMPLINGS: Choice<'_, Sampling> = Choice(
    "a way to sample",
    &[("linear", Sampling::Linear), ("step", Sampling::Step)],
);

macro_rules! named_by {
    ($choice:ident: $type:ty) => {
        impl FromStr for $type {
            type Err = Invalid;
            fn from_str(text: &str) -> Result<Self, Invalid> {
                $choice.parse(text)
            }
        }

        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad($choice.name_of(self))
            }
        }
    };
}

named_by!(UNITS: Unit);
named_by!(SAMPLINGS: Sampling);

/// A size, and the probability of that size or less.
type Point = (f64, f64);

/// A cumulative distribution of flow sizes, and the way to draw from it.
#[derive(Clone, Debug)]
pub struct Distribution {
    /// Never falling, and ending at probability 1. The mass of the first lies at its size.
    points: Vec<Point>,
    unit: Unit,
    sampling: Sampling,
    origin: String,
}

pub(crate) enum Found {
    BuiltIn(&'static str),
    File(Arc<Source>),
}

impl Distribution {
    /// The built-in distribution called `name`, or else the file at that path, sampled linearly.
    /// `unit` is needed where the file does not tell it; built-in ones know their own.
    pub fn load(name: &Path, unit: Option<Unit>) -> Result<Self, Error> {
        let ask = "add --unit bytes or --unit packets";
        Ok(Self::find(&name.to_string_lossy(), name, unit, ask)?.0)
    }

    /// `ask` tells the user how to give the unit.
    pub(crate) fn find(
        name: &str,
        path: &Path,
        unit: Option<Unit>,
        ask: &str,
    ) -> Result<(Self, Found), Error> {
        let names: Vec<&str> = built_in::CURVES.names().collect();
        let misspelt = !name.contains(['.', '/']) && nearest(name, &names).is_some();
        match built_in::CURVES.find(name) {
            Ok((name, points)) => {
                let sizes = Self::new(points.to_vec(), Unit::Packets, built_in::CREDIT.into());
                Ok((sizes, Found::BuiltIn(name)))
            }
            Err(unknown) if misspelt && !path.exists() => Err(unknown.into()),
            Err(_) => {
                let source = Source::read(path, limits::DISTRIBUTION_FILE)?;
                Ok((file::parse(&source, unit, ask)?, Found::File(source)))
            }
        }
    }

    /// Every whole size from `min` to `max`, equally often.
    pub(crate) fn uniform(min: Bytes, max: Bytes) -> Self {
        let (min, max) = (min.0 as f64, max.0 as f64);
        let points = vec![(min, 0.0), (min, 1.0 / (max - min + 1.0)), (max, 1.0)];
        Self::new(points, Unit::Bytes, String::new())
    }

    fn new(points: Vec<Point>, unit: Unit, origin: String) -> Self {
        let sampling = Sampling::Linear;
        Self {
            points,
            unit,
            sampling,
            origin,
        }
    }

    /// The same points, drawn from by `sampling`.
    pub fn sampled(self, sampling: Sampling) -> Self {
        Self { sampling, ..self }
    }

    /// What the points' sizes count.
    pub fn unit(&self) -> Unit {
        self.unit
    }

    /// The number of points.
    pub fn points(&self) -> usize {
        self.points.len()
    }

    /// For people: how the file was understood, or where a built-in curve comes from.
    pub fn origin(&self) -> &str {
        &self.origin
    }

    /// The mean of the curve in bytes, before sizes are rounded up to whole units.
    pub fn mean_bytes(&self) -> f64 {
        self.mean_of(|low, high| (low + high) / 2.0) * self.unit.bytes() as f64
    }

    /// [`Distribution::mean_wire_bytes_at`] the standard MTU.
    pub fn mean_wire_bytes(&self) -> f64 {
        self.mean_wire_bytes_at(Mtu::STANDARD)
    }

    /// The mean link time of the flows drawn, as plain TCP frames. Load is reckoned from this.
    pub fn mean_wire_bytes_at(&self, mtu: Mtu) -> f64 {
        let segment = mtu.segment().0;
        self.mean_of(|low, high| {
            let groups_of = |size: f64| mean_ceiling(low / size, high / size);
            let units = groups_of(1.0);
            let frames = match self.unit {
                Unit::Bytes => groups_of(segment as f64),
                // Each packet fills some whole frames, and the remainders add up to more.
                Unit::Packets => {
                    let (whole, rest) = (PACKET / segment, PACKET % segment);
                    units * whole as f64 + groups_of(segment as f64 / rest as f64)
                }
            };
            units * self.unit.bytes() as f64 + frames * OVERHEAD as f64
        })
    }

    /// As [`Distribution::mean_wire_bytes_at`], if each size is split equally into `parts` flows.
    pub(crate) fn mean_wire_bytes_in_parts(&self, parts: usize, mtu: Mtu) -> f64 {
        let (unit, parts) = (self.unit.bytes() as f64, parts as f64);
        let row = parts * mtu.segment().0 as f64 / unit;
        self.mean_of(|low, high| {
            let frames = parts * mean_ceiling(low / row, high / row);
            (mean_ceiling(low, high) * unit).max(parts) + frames * OVERHEAD as f64
        })
    }

    /// The size of all flows, if they have the same.
    pub(crate) fn only_size(&self) -> Option<Bytes> {
        Some(self.quantile(0.0)).filter(|&least| least == self.quantile(1.0))
    }

    pub(crate) fn draw(&self, random: &mut Random) -> Bytes {
        self.quantile(random.fraction())
    }

    /// The size that is drawn for `probability`, from 0 to 1.
    pub fn quantile(&self, probability: f64) -> Bytes {
        let reached = |&(_, cumulative): &Point| cumulative >= probability && cumulative > 0.0;
        let position = self.points.partition_point(|point| !reached(point));
        let ((low, below), (high, upto)) = self.piece(position.min(self.points.len() - 1));
        let size = low + (high - low) * ((probability - below) / (upto - below));
        Bytes((size.min(high).ceil() as u64).max(1) * self.unit.bytes())
    }

    /// The mean of a quantity, given its mean over the sizes between two bounds.
    fn mean_of(&self, mean_between: impl Fn(f64, f64) -> f64) -> f64 {
        let pieces = (0..self.points.len()).map(|position| self.piece(position));
        pieces
            .map(|((low, below), (high, upto))| (upto - below) * mean_between(low, high))
            .sum()
    }

    /// The ends of the straight piece of the curve that leads to a point.
    fn piece(&self, position: usize) -> (Point, Point) {
        let end = self.points[position];
        let before = position
            .checked_sub(1)
            .map_or((end.0, 0.0), |n| self.points[n]);
        match self.sampling {
            Sampling::Linear => (before, end),
            Sampling::Step => ((end.0, before.1), end),
        }
    }
}

/// The mean of `x` rounded up, to at least 1, for `x` uniform from `low` to `high`.
fn mean_ceiling(low: f64, high: f64) -> f64 {
    let (first, last) = (low.floor() + 1.0, high.ceil());
    if first >= last {
        return last.max(1.0);
    }
    let ends = (first - low) * first + (high - last + 1.0) * last;
    let middle = (last - first - 1.0) * (first + last) / 2.0;
    (ends + middle) / (high - low)
}
