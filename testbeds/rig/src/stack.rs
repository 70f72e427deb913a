//! What carries a host's traffic.

use std::net::SocketAddrV4;
use std::sync::Arc;

use weir_hoststack::{
    ConnectionId, ConnectionStats, Error, Event, Host, Message, Payload, Transport,
};
use weir_scenario::records::{PortRecord, Records};
use weir_switch::QueueMeter;
use weir_wire::{Io, Link, Rate, Time};

use crate::DelayMeter;

/// The meters of a queue in front of a host's link.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct HostQueue {
    /// How long it has been.
    pub lengths: QueueMeter,
    /// How long frames have waited in it.
    pub delays: DelayMeter,
    /// The frames that found it full, over the whole run.
    pub drops: u64,
}

/// The transport stack of a host, carrying test payload: Weir's [`Host`], or one that a target
/// brings. Each method is like the [`Host`] method of the same name.
#[expect(missing_docs, reason = "`Host` describes the methods")]
pub trait Stack {
    /// Many flows share a port, so it may be listening already.
    fn listen(&mut self, port: u16, transport: Arc<Transport>);
    /// Without a `handshake`, as [`Host::preconnect`].
    fn connect(
        &mut self,
        now: Time,
        ends: (u16, SocketAddrV4),
        transport: Arc<Transport>,
        handshake: bool,
    ) -> Result<ConnectionId, Error>;
    fn send(&mut self, now: Time, id: ConnectionId, message: Message) -> Result<(), Error>;
    fn cut_short(&mut self, now: Time, id: ConnectionId) -> Result<(), Error>;
    fn close(&mut self, now: Time, id: ConnectionId) -> Result<(), Error>;
    fn limit(&mut self, now: Time, id: ConnectionId, rate: Option<Rate>) -> Result<(), Error>;
    fn set_task(&mut self, now: Time, id: ConnectionId, task: u32) -> Result<(), Error>;
    fn stats(&self, id: ConnectionId) -> Result<ConnectionStats, Error>;
    fn next_event(&mut self) -> Option<Event>;
    fn advance_to_event(&mut self, now: Time, io: &mut impl Io) -> Option<Event>;
    fn link(&self) -> &Link;
    fn set_link_up(&mut self, up: bool);
    /// Tells it the present time, before it is advanced there in steps.
    #[inline]
    fn head_for(&mut self, _now: Time) {}
    /// The meters of its port's queue, brought up to `now`. Weir's own host has no queue.
    fn queue(&mut self, _now: Time) -> Option<&mut HostQueue> {
        None
    }
    /// Starts afresh whatever [`Stack::report`] says of its port.
    fn end_warmup(&mut self, _now: Time) {}
    /// Adds what only it knows to the record of its `port`, and to those of the run.
    fn report(&mut self, port: &mut PortRecord, records: &mut Records);
}

impl Stack for Host {
    fn listen(&mut self, port: u16, transport: Arc<Transport>) {
        let _ = self.listen(port, transport, Payload::Pattern);
    }

    fn connect(
        &mut self,
        now: Time,
        (port, peer): (u16, SocketAddrV4),
        transport: Arc<Transport>,
        handshake: bool,
    ) -> Result<ConnectionId, Error> {
        match handshake {
            true => self.connect(now, port, peer, transport, Payload::Pattern),
            false => self.preconnect(now, port, peer, transport, Payload::Pattern),
        }
    }

    fn send(&mut self, now: Time, id: ConnectionId, message: Message) -> Result<(), Error> {
        self.send(now, id, message)
    }

    fn cut_short(&mut self, now: Time, id: ConnectionId) -> Result<(), Error> {
        self.cut_short(now, id)
    }

    fn close(&mut self, now: Time, id: ConnectionId) -> Result<(), Error> {
        self.close(now, id)
    }

    fn limit(&mut self, now: Time, id: ConnectionId, rate: Option<Rate>) -> Result<(), Error> {
        self.limit(now, id, rate)
    }

    fn set_task(&mut self, now: Time, id: ConnectionId, task: u32) -> Result<(), Error> {
        self.set_task(now, id, task)
    }

    fn stats(&self, id: ConnectionId) -> Result<ConnectionStats, Error> {
        self.stats(id)
    }

    #[inline]
    fn next_event(&mut self) -> Option<Event> {
        self.next_event()
    }

    #[inline]
    fn advance_to_event(&mut self, now: Time, io: &mut impl Io) -> Option<Event> {
        self.advance_to_event(now, io)
    }

    fn link(&self) -> &Link {
        self.link()
    }

    fn set_link_up(&mut self, up: bool) {
        self.set_link_up(up);
    }

    fn report(&mut self, port: &mut PortRecord, records: &mut Records) {
        port.allocated = self.allocated(records.end);
        let mut counters = *self.counters();
        // An ACK that outlives its connection is no loss, and a lossless network has many.
        counters.no_connection -= counters.stray_acks;
        records.discards.extend(counters.discards());
        records.verified_bytes += counters.verified;
        records.corrupt_segments += counters.corrupt_segments;
    }
}
