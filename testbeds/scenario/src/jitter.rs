//! `[topology] jitter`: the noise in a host's timing, which prevents phase effects.
//!
//! Without it, an ACK-clocked sender always reaches a queue at the same point between two
//! departures, and so always wins or always loses the last free slot. Noise of one frame time at
//! the bottleneck makes every such point equally likely.

use std::ops::RangeInclusive;

use weir_topology::Topology;
use weir_wire::{Mtu, Rate, Span};

use crate::document::{Form, Table, quote};
use crate::{Error, Invalid};

const RANGE: RangeInclusive<Span> = Span::ZERO..=Span::from_secs(1);

/// The most by which a host's frames are delayed at random.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Jitter {
    /// The same for every host.
    Fixed(Span),
    /// A full frame's time on the host's own link, or at this rate if it is lower. So a slow host
    /// adds no noise to the flows of others, while its ACKs add noise to the flows that end at it.
    Auto(Rate, Mtu),
}

impl Jitter {
    /// Reads the key from `[topology]`. A scenario of `format` 1 has none unless it asks.
    pub(crate) fn read(table: &mut Table, topology: &Topology, format: u64) -> Result<Self, Error> {
        let form = TimeOrAuto(Self::auto(topology));
        match format {
            1 => Ok(table
                .optional("jitter", &form)?
                .unwrap_or(Self::Fixed(Span::ZERO))),
            _ => table.or("jitter", &form, form.0),
        }
    }

    /// What `auto` means in `topology`: a plain time, if that is the same for all its hosts.
    fn auto(topology: &Topology) -> Self {
        let links = topology.switches().flat_map(|node| topology.ports(node));
        let core = links.filter(|link| !topology.is_host(link.peer.node));
        let slowest = core.map(|link| link.rate).min().unwrap_or(Rate::MAX_LINK);
        let auto = Self::Auto(slowest, topology.mtu());
        let mut times = (topology.hosts()).map(|host| auto.of(topology.uplink(host).rate));
        let common = times
            .next()
            .filter(|&first| times.all(|time| time == first));
        common.map_or(auto, Self::Fixed)
    }

    /// That of a host whose link has this `rate`.
    pub(crate) fn of(self, rate: Rate) -> Span {
        match self {
            Self::Fixed(time) => time,
            Self::Auto(core, mtu) => rate.min(core).time_for(mtu.wire_size()),
        }
    }
}

/// A time, or the word `auto`, which stands for the value held.
struct TimeOrAuto(Jitter);

impl Form for TimeOrAuto {
    type Value = Jitter;

    fn parse(&self, text: &str) -> Result<Jitter, Invalid> {
        if text.eq_ignore_ascii_case("auto") {
            return Ok(self.0);
        }
        let remedy = |bad: Invalid| bad.with_remedy(format!("use {}", self.expected()));
        RANGE.parse(text).map(Jitter::Fixed).map_err(remedy)
    }

    fn write(&self, jitter: &Jitter) -> String {
        match jitter {
            Jitter::Fixed(time) => RANGE.write(time),
            Jitter::Auto(..) => quote("auto"),
        }
    }

    fn expected(&self) -> String {
        "a time of up to 1s such as \"5us\", \"0ns\" for exact timing, or \"auto\"".into()
    }
}
