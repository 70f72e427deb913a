//! A bulk sender.

use std::io::Read;
use std::net::SocketAddrV4;
use std::ops::Range;
use std::sync::Arc;

use weir_hoststack::{ConnectionId, ConnectionStats, EventKind, Host, Message, Payload, Transport};
use weir_wire::{Bytes, Time};

use crate::{Application, CHUNK, Error, Totals};

/// What a [`Sender`] sends.
#[non_exhaustive]
pub enum Source {
    /// Test payload, whose size and deadline the transport is told.
    Message(Message),
    /// Everything that this reader yields. The host is not polled during a read.
    File(Box<dyn Read>),
}

/// Sends on one connection and closes it. Whatever comes back is discarded.
pub struct Sender {
    id: ConnectionId,
    /// The file, until its end.
    file: Option<Box<dyn Read>>,
    buffer: Vec<u8>,
    unsent: Range<usize>,
    size: Bytes,
    connected: bool,
    completed: Option<Time>,
    last_stats: Option<ConnectionStats>,
}

impl Sender {
    /// Connects to `peer` at the start of the host's clock.
    pub fn connect(
        host: &mut Host,
        peer: SocketAddrV4,
        transport: Arc<Transport>,
        source: Source,
    ) -> Result<Self, Error> {
        let mut connect = |payload| host.connect(Time::ZERO, 0, peer, transport.clone(), payload);
        let (id, file, size) = match source {
            Source::File(file) => (connect(Payload::Bytes)?, Some(file), Bytes::ZERO),
            Source::Message(message) => {
                let id = connect(Payload::Pattern)?;
                host.send(Time::ZERO, id, message)?;
                host.close(Time::ZERO, id)?;
                (id, None, message.size)
            }
        };
        Ok(Self {
            id,
            file,
            buffer: vec![0; CHUNK],
            unsent: 0..0,
            size,
            connected: false,
            completed: None,
            last_stats: None,
        })
    }

    /// Offers the connection one chunk, so that a large send buffer does not hold up the loop.
    fn feed(&mut self, now: Time, host: &mut Host) -> Result<(), Error> {
        let Some(file) = &mut self.file else {
            return Ok(());
        };
        if self.unsent.is_empty() {
            self.unsent = 0..file.read(&mut self.buffer).map_err(Error::Read)?;
            self.size += Bytes(self.unsent.end as u64);
        }
        if self.unsent.is_empty() {
            self.file = None;
            return Ok(host.close(now, self.id)?);
        }
        self.unsent.start += host.write(now, self.id, &self.buffer[self.unsent.clone()])?;
        Ok(())
    }

    fn note_progress(&mut self, now: Time, stats: ConnectionStats) {
        if self.connected && self.file.is_none() && stats.acked >= self.size {
            self.completed.get_or_insert(now);
        }
    }
}

impl Application for Sender {
    fn step(&mut self, now: Time, host: &mut Host) -> Result<bool, Error> {
        while let Some(event) = host.next_event() {
            match event.kind {
                EventKind::Connected => self.connected = true,
                EventKind::Readable => {
                    let mut reply = [0; 4096];
                    while host.read(now, self.id, &mut reply).is_ok_and(|n| n > 0) {}
                }
                EventKind::MessageTerminated => return Err(Error::Terminated),
                EventKind::Closed(closure, stats) => {
                    self.last_stats = Some(stats);
                    self.note_progress(now, stats);
                    let done = self.completed.map(|_| true);
                    return done.ok_or(Error::Connection(closure));
                }
                _ => {}
            }
        }
        self.note_progress(now, host.stats(self.id)?);
        self.feed(now, host).map(|()| false)
    }

    fn totals(&self, host: &Host) -> Totals {
        let totals = Totals {
            completion: self.completed.map(Time::elapsed),
            ..Totals::default()
        };
        totals.with(self.last_stats.or(host.stats(self.id).ok()))
    }
}

#[cfg(test)]
mod tests {
    use weir_hoststack::{HostConfig, Neighbours, Protocol};
    use weir_wire::{Node, PortId, Recorder, Span};

    use super::*;
    use crate::{Server, Service};

    /// Karn's rule then leaves the sender without any measurement of the round trip.
    #[test]
    fn a_transfer_succeeds_though_its_syn_and_its_data_were_both_sent_twice() {
        let peer: SocketAddrV4 = "10.0.0.2:9".parse().unwrap();
        let [mut near, mut far] = [[10, 0, 0, 1].into(), *peer.ip()].map(|address| {
            let mut config = HostConfig::new(address);
            config.neighbours = Neighbours::Derived;
            Host::new(config)
        });
        let reno = Arc::new(Transport::new(Protocol::named("reno").unwrap()));
        let mut server = Server::listen(&mut far, 9, reno.clone(), Service::Discard, None).unwrap();
        let file = Source::File(Box::new(&b"hello"[..]));
        let mut sender = Sender::connect(&mut near, peer, reno, file).unwrap();
        let (mut now, mut number) = (Time::ZERO, 0);
        let (out, back) = (&mut Recorder::default(), &mut Recorder::default());
        while !sender.step(now, &mut near).unwrap() {
            now += Span::from_millis(1);
            near.advance(now, out);
            for (.., frame) in std::mem::take(&mut out.sent) {
                number += 1;
                // They are a SYN, a SYN, an ACK and the data.
                if ![1, 4].contains(&number) {
                    far.receive(now, PortId(0), frame, back);
                }
            }
            server.step(now, &mut far).unwrap();
            far.advance(now, back);
            for (.., frame) in back.sent.drain(..) {
                near.receive(now, PortId(0), frame, out);
            }
        }
        let totals = sender.totals(&near);
        assert_eq!((totals.sent, totals.retransmits), (Bytes(5), 2));
    }
}
