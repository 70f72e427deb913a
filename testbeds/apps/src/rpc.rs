//! A client that times requests to echo servers.

use std::collections::HashMap;
use std::net::SocketAddrV4;
use std::sync::Arc;

use weir_hoststack::{Closure, ConnectionId, ConnectionStats, EventKind, Host, Payload, Transport};
use weir_wire::{Random, Time};

use crate::{Application, CHUNK, Error, Latencies, Totals};

/// Makes calls one after another, each to every server at once, and checks every reply.
pub struct Rpc {
    servers: HashMap<ConnectionId, Exchange>,
    request: Vec<u8>,
    calls: u64,
    /// When the call under way began.
    started: Option<Time>,
    /// Connections still to come up, or replies still to arrive.
    awaited: usize,
    buffer: Vec<u8>,
    latencies: Latencies,
    closed: Vec<ConnectionStats>,
}

/// One server's part of a call.
#[derive(Default)]
struct Exchange {
    written: usize,
    answered: usize,
}

impl Rpc {
    /// Connects to `peers` at the start of the host's clock, for `calls` calls of `size` bytes.
    pub fn connect(
        host: &mut Host,
        peers: &[SocketAddrV4],
        transport: &Arc<Transport>,
        size: usize,
        calls: u64,
    ) -> Result<Self, Error> {
        let mut random = Random::new(0, "request", 0);
        let mut servers = HashMap::new();
        for &peer in peers {
            let id = host.connect(Time::ZERO, 0, peer, transport.clone(), Payload::Bytes)?;
            servers.insert(id, Exchange::default());
        }
        Ok(Self {
            servers,
            request: (0..size.max(1)).map(|_| random.bits() as u8).collect(),
            calls,
            started: None,
            awaited: peers.len(),
            buffer: vec![0; CHUNK],
            latencies: Latencies::default(),
            closed: Vec::new(),
        })
    }

    fn is_done(&self) -> bool {
        self.latencies.count() == self.calls
    }

    /// Counts one server as connected, or as having replied. After the last, the next call begins.
    fn count_off(&mut self, now: Time, host: &mut Host) -> Result<(), Error> {
        self.awaited -= 1;
        if self.awaited > 0 {
            return Ok(());
        }
        if let Some(started) = self.started.take() {
            self.latencies.record(now - started);
        }
        if self.is_done() {
            return Ok(self
                .servers
                .keys()
                .try_for_each(|&id| host.close(now, id))?);
        }
        // The request changes each call, so that a stale reply fails the check.
        self.request[0] = self.latencies.count() as u8;
        (self.started, self.awaited) = (Some(now), self.servers.len());
        for (&id, exchange) in &mut self.servers {
            (exchange.written, exchange.answered) = (host.write(now, id, &self.request)?, 0);
        }
        Ok(())
    }

    fn proceed(&mut self, now: Time, host: &mut Host, id: ConnectionId) -> Result<(), Error> {
        while let Some(exchange) = self.started.and(self.servers.get_mut(&id)) {
            if exchange.written < self.request.len() {
                exchange.written += host.write(now, id, &self.request[exchange.written..])?;
            }
            let length = host.read(now, id, &mut self.buffer)?;
            if length == 0 {
                break;
            }
            if !self.request[exchange.answered..].starts_with(&self.buffer[..length]) {
                return Err(Error::WrongReply);
            }
            exchange.answered += length;
            if exchange.answered == self.request.len() {
                self.count_off(now, host)?;
            }
        }
        Ok(())
    }
}

impl Application for Rpc {
    fn step(&mut self, now: Time, host: &mut Host) -> Result<bool, Error> {
        while let Some(event) = host.next_event() {
            let acted = match event.kind {
                EventKind::Connected => self.count_off(now, host),
                _ => Ok(()),
            };
            match acted.and_then(|()| self.proceed(now, host, event.connection)) {
                // The connection has ended, and its last event says how.
                Err(Error::Host(_)) => {}
                outcome => outcome?,
            }
            match event.kind {
                EventKind::PeerClosed if !self.is_done() => {
                    return Err(Error::Connection(Closure::Finished));
                }
                EventKind::Closed(closure, stats) => {
                    self.closed.push(stats);
                    if !self.is_done() {
                        return Err(Error::Connection(closure));
                    }
                }
                _ => {}
            }
        }
        Ok(self.closed.len() == self.servers.len())
    }

    fn totals(&self, host: &Host) -> Totals {
        let open = self.servers.keys().filter_map(|&id| host.stats(id).ok());
        let mut totals = Totals::default().with(open.chain(self.closed.iter().copied()));
        totals.latencies.clone_from(&self.latencies);
        totals
    }
}
