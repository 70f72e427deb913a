//! A kernel TCP connection that carries test payload, and gives the events that a Weir host would.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddrV4, TcpStream};

use weir_hoststack::{Closure, ConnectionStats, EventKind, Pattern};
use weir_ports::TcpInfo;
use weir_wire::{Bytes, Span};

/// The most payload in one system call.
const CHUNK: usize = 32 << 10;

/// The payload counters of a host's connections, and their scratch buffer.
pub(super) struct Payloads {
    pub(super) verified: Bytes,
    pub(super) corrupt_reads: u64,
    buffer: Vec<u8>,
}

impl Default for Payloads {
    fn default() -> Self {
        Self {
            verified: Bytes(0),
            corrupt_reads: 0,
            buffer: vec![0; CHUNK],
        }
    }
}

pub(super) struct Connection {
    pub(super) stream: TcpStream,
    pub(super) local: SocketAddrV4,
    pub(super) remote: SocketAddrV4,
    /// The bytes that Linux counted as acknowledged when the connection came up: the SYN.
    before_payload: Option<Bytes>,
    /// Where each message ends that is not yet acknowledged.
    message_ends: VecDeque<u64>,
    written: u64,
    received: u64,
    peer_closed: bool,
}

impl Connection {
    pub(super) fn new(stream: TcpStream, local: SocketAddrV4, remote: SocketAddrV4) -> Self {
        Self {
            stream,
            local,
            remote,
            before_payload: None,
            message_ends: VecDeque::new(),
            written: 0,
            received: 0,
            peer_closed: false,
        }
    }

    pub(super) fn send(&mut self, size: Bytes) {
        let start = *self.message_ends.back().unwrap_or(&self.written);
        self.message_ends.push_back(start + size.0);
    }

    pub(super) fn stats(&self) -> ConnectionStats {
        let info = TcpInfo::of(&self.stream).unwrap_or_default();
        let mut stats = ConnectionStats::default();
        stats.acked = info.acked - self.before_payload.unwrap_or(info.acked);
        stats.received = Bytes(self.received);
        (stats.timeouts, stats.retransmits) = (info.timeouts, info.retransmits);
        (stats.ecn_echoes, stats.window) = (info.marked, Some(info.window));
        stats.rtt = Some(info.rtt).filter(|&rtt| rtt > Span::ZERO);
        stats
    }

    /// Moves all that the socket will take or give. Returns how the connection failed, if it has.
    pub(super) fn serve(
        &mut self,
        payloads: &mut Payloads,
        mut tell: impl FnMut(EventKind),
    ) -> Option<Closure> {
        let served = self.exchange(payloads, &mut tell);
        served.err().map(|cause| match cause.kind() {
            ErrorKind::ConnectionRefused => Closure::Refused,
            ErrorKind::TimedOut => Closure::TimedOut,
            _ => Closure::Reset,
        })
    }

    fn exchange(
        &mut self,
        payloads: &mut Payloads,
        tell: &mut impl FnMut(EventKind),
    ) -> io::Result<()> {
        if self.before_payload.is_none() {
            if self.stream.peer_addr().is_err() {
                return self.stream.take_error()?.map_or(Ok(()), Err);
            }
            self.stream.set_nodelay(true)?;
            self.before_payload = Some(TcpInfo::of(&self.stream)?.acked);
            tell(EventKind::Connected);
        }
        // Report acknowledgements first, also when they came with the peer's next request or its
        // FIN.
        while (self.message_ends.front())
            .is_some_and(|&end| end <= self.written && end <= self.stats().acked.0)
        {
            self.message_ends.pop_front();
            tell(EventKind::MessageAcked);
        }
        self.write(&mut payloads.buffer)?;
        let (received, closed) = (self.received, self.peer_closed);
        self.read(payloads)?;
        // The kernel keeps no bounds of messages, so the listener must count bytes.
        if self.received > received {
            tell(EventKind::MessageReceived);
        }
        if self.peer_closed && !closed {
            tell(EventKind::PeerClosed);
        }
        Ok(())
    }

    fn write(&mut self, buffer: &mut [u8]) -> io::Result<()> {
        let end = *self.message_ends.back().unwrap_or(&self.written);
        while self.written < end {
            let chunk = &mut buffer[..(end - self.written).min(CHUNK as u64) as usize];
            Pattern::new(self.local, self.remote).fill(self.written, chunk);
            match self.stream.write(chunk) {
                Err(cause) if cause.kind() == ErrorKind::WouldBlock => break,
                taken => self.written += taken? as u64,
            }
        }
        Ok(())
    }

    fn read(&mut self, payloads: &mut Payloads) -> io::Result<()> {
        while !self.peer_closed {
            let size = match self.stream.read(&mut payloads.buffer) {
                Err(cause) if cause.kind() == ErrorKind::WouldBlock => break,
                size => size?,
            };
            let expected = Pattern::new(self.remote, self.local);
            let intact = expected.matches(self.received, &payloads.buffer[..size]);
            payloads.corrupt_reads += u64::from(!intact);
            payloads.verified += Bytes(size as u64);
            self.received += size as u64;
            self.peer_closed = size == 0;
        }
        Ok(())
    }
}
