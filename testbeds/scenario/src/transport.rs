//! `[transport]`, and the `transport` of a traffic entry.

use std::ops::RangeInclusive;

use weir_hoststack::{Protocol, RankBy, Transport};
use weir_wire::{Bytes, Span};

use crate::document::{Boolean, Choice, Form, OrNone, Table, quote};
use crate::network::Network;
use crate::switch::Buffers;
use crate::{Error, Invalid, PlannedTransport, Plugin, Registry};

const TIMEOUT: RangeInclusive<Span> = Span::from_micros(1)..=Span::from_secs(60);
const SEGMENTS: RangeInclusive<u64> = 1..=1_000_000;
/// The top is what TCP's window scale reaches.
const RECEIVE_WINDOW: RangeInclusive<Bytes> = Bytes(3_000)..=Bytes(1 << 30);

const RANKS: Choice<'_, RankBy> = Choice(
    "a rank",
    &[
        ("remaining", RankBy::Remaining),
        ("size", RankBy::Size),
        ("sent", RankBy::Sent),
        ("deadline", RankBy::Deadline),
    ],
);

pub(crate) struct ProtocolName<'a>(pub(crate) &'a Registry);

impl ProtocolName<'_> {
    /// The protocol that a transport's `table` names.
    pub(crate) fn of(&self, table: &Table) -> Result<&'static Protocol, Error> {
        Ok(table.peek("kind", self)?.unwrap_or(Self::usual()))
    }

    /// The protocol of a scenario that names none.
    fn usual() -> &'static Protocol {
        Protocol::named("dctcp").expect("DCTCP is built in")
    }
}

impl Form for ProtocolName<'_> {
    type Value = &'static Protocol;

    fn parse(&self, text: &str) -> Result<Self::Value, Invalid> {
        self.0.protocol(text)
    }

    fn write(&self, protocol: &Self::Value) -> String {
        quote(protocol.name)
    }

    fn expected(&self) -> String {
        "the name of a transport, such as \"dctcp\"".into()
    }
}

/// Reads a transport for a network with these `buffers`. Every key is read for
/// every protocol, so that changing `kind` alone is always enough.
pub(crate) fn read(
    table: &mut Table,
    registry: &Registry,
    network: &Network,
    buffers: Buffers,
    (format, is_sprayed): (u64, bool),
) -> Result<PlannedTransport, Error> {
    let mut transport =
        Transport::new(table.or("kind", &ProtocolName(registry), ProtocolName::usual())?);
    // Linux may decline ECN to a SYN that is itself ECN-capable (RFC 3168, 6.1.1).
    transport.ect_on_control &= network.linux.is_empty();
    let handshake = table.or("handshake", &Boolean, true)?;
    read_timers(&mut transport, table, network, buffers)?;
    read_windows(&mut transport, table, network, buffers.usual)?;
    transport.ack_every = table.or("ack_every", &(1..=64u64), transport.ack_every.into())? as u32;
    transport.gain = table.or("gain", &(0.0001..=1.0), transport.gain)?;
    transport.rank_by = table.or("rank", &RANKS, transport.rank_by)?;
    transport.rack = match transport.rack || (is_sprayed && format > 1) {
        true => table.or("rack", &Boolean, true)?,
        // Left out of the resolved scenario, which then reads as it did before there was this key.
        false => table.optional("rack", &Boolean)?.unwrap_or(false),
    };
    transport.piggyback = table.optional("piggyback", &Boolean)?.unwrap_or(format > 1);
    for (key, flag) in [
        ("ecn", &mut transport.ecn),
        ("ect_on_control", &mut transport.ect_on_control),
        ("early_termination", &mut transport.early_termination),
    ] {
        *flag = table.or(key, &Boolean, *flag)?;
    }
    let about = Plugin::from(transport.protocol).about();
    let is_protocol = |plugin| matches!(plugin, Plugin::Protocol(_));
    transport.values = registry.read(table, is_protocol, &[about.name])?.of(&about);
    Ok(PlannedTransport {
        transport,
        handshake,
    })
}

/// Warns if a transport that should start at line rate has the windows of a slower host.
pub(crate) fn slow_host_warning(transport: &Transport, network: &Network) -> Option<String> {
    let (topology, slowest, fastest) = (&network.topology, network.slowest, network.fastest_host);
    let mut hosts = topology.hosts().map(|host| topology.uplink(host).rate);
    let is_mixed = fastest > slowest && hosts.any(|rate| rate == slowest);
    let (profile, needed) = (transport.protocol.profile(), network.bdp_at(fastest));
    let window = transport
        .max_window
        .filter(|&most| u64::from(most) < needed)?;
    (profile.starts_at_line_rate && is_mixed).then(|| {
        format!(
            "{}'s windows, which by default follow the slowest link, hold back the hosts at \
             {fastest}: raise transport.max_window from {window} to {needed}",
            profile.about.title
        )
    })
}

fn read_timers(
    transport: &mut Transport,
    table: &mut Table,
    network: &Network,
    buffers: Buffers,
) -> Result<(), Error> {
    let timeout =
        |span: Span| Span::from_nanos(span.as_nanos()).clamp(*TIMEOUT.start(), *TIMEOUT.end());
    let three_trips = network.survey.round_trip * 3 + network.jitter.of(network.slowest) * 2;
    // A pause is no loss, and the round trips before it give no warning of its length.
    let paused = buffers
        .pfc_wait
        .map_or(Span::ZERO, |wait| timeout(timeout(wait) * 2));
    transport.min_rto = table.or("min_rto", &TIMEOUT, transport.min_rto.max(paused))?;
    let initial = timeout(three_trips).max(transport.min_rto);
    transport.initial_rto = table.or("initial_rto", &TIMEOUT, initial)?;
    // pFabric's three round trips allow for a buffer of two; a deeper one takes longer to drain.
    let frame_time = network.slowest.time_for(network.mtu().wire_size());
    let drain = frame_time * buffers.longest.saturating_sub(2 * network.bdp());
    // NSCC allows for a full queue, which takes a round trip, at each of six hops.
    let wait = match transport.protocol.profile().expects_trimming {
        true => drain.max(network.survey.round_trip * 4),
        false => drain,
    };
    transport.rto = table.or("rto", &TIMEOUT, timeout(three_trips + wait))?;
    let delays = Span::ZERO..=Span::from_millis(500);
    transport.delayed_ack = table.or("delayed_ack", &delays, transport.delayed_ack)?;
    Ok(())
}

fn read_windows(
    transport: &mut Transport,
    table: &mut Table,
    network: &Network,
    buffer: u64,
) -> Result<(), Error> {
    let (initial, max) = if transport.protocol.profile().starts_at_line_rate {
        let asked = table.peek("initial_window", &SEGMENTS)?.unwrap_or(1);
        (network.bdp().max(4), Some((buffer - 1).max(asked)))
    } else {
        (transport.initial_window.into(), None)
    };
    let max = table.or("max_window", &OrNone(SEGMENTS), max)?;
    let initial = initial.min(max.unwrap_or(*SEGMENTS.end()));
    transport.initial_window = table.or("initial_window", &SEGMENTS, initial)? as u32;
    transport.max_window = max.map(|segments| segments as u32);

    let in_flight = network.fastest_host.bytes_in(network.survey.round_trip);
    let ample = Bytes(4 * (in_flight.0 + buffer * network.mtu().frame() as u64));
    let window = ample
        .max(transport.receive_window)
        .min(*RECEIVE_WINDOW.end());
    // With room for fewer than two segments, each would wait for a delayed ACK.
    let least = Bytes(2 * u64::from(network.mtu().get())).max(*RECEIVE_WINDOW.start());
    let allowed = least..=*RECEIVE_WINDOW.end();
    transport.receive_window = table.or("receive_window", &allowed, window)?;
    Ok(())
}
