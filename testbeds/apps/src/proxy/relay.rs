//! One proxied connection: a socket of the kernel's, joined to a connection of the host's.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read, Write};
use std::net::Shutdown;

use mio::Token;
use mio::net::TcpStream;
use nix::libc::linger;
use nix::sys::socket::{setsockopt, sockopt};
use weir_hoststack::{ConnectionId, EventKind, Host};
use weir_wire::Time;

/// What a relay needs after a turn.
pub(super) enum Outcome {
    /// Nothing, until one of its sides changes.
    Idle,
    /// Another turn.
    Busy,
    /// Its socket has just failed. It passes on what it had received, and is then over.
    Failed,
    /// Its socket never connected.
    Unconnected(io::Error),
    /// To be dropped, with a reset of whichever side is still open.
    Over,
}

/// The bytes that travel one way. Both sides report only edges, so their state is kept here.
#[derive(Default)]
struct Direction {
    readable: bool,
    writable: bool,
    /// Read, but not yet taken by the other side: at most one buffer. Reading waits for it.
    held: Vec<u8>,
    /// Whether the end of the stream has been read.
    ended: bool,
}

impl Direction {
    fn can_move(&self) -> bool {
        self.writable && (!self.held.is_empty() || (self.readable && !self.ended))
    }

    /// Offers `write` what is held, or else `fresh`, and holds what it does not take.
    fn offer(
        &mut self,
        fresh: &[u8],
        write: impl FnOnce(&[u8]) -> io::Result<usize>,
    ) -> io::Result<()> {
        let held = std::mem::take(&mut self.held);
        let bytes = if held.is_empty() { fresh } else { &held };
        if !bytes.is_empty() {
            let taken = unless_blocked(write(bytes))?.unwrap_or(0);
            self.held = bytes[taken..].to_vec();
            self.writable = self.held.is_empty();
        }
        Ok(())
    }
}

fn unless_blocked(outcome: io::Result<usize>) -> io::Result<Option<usize>> {
    match outcome {
        Err(cause) if cause.kind() == ErrorKind::WouldBlock => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// Chooses whether closing `socket` sends a reset, or what it holds and then a FIN.
pub(super) fn reset_on_close(socket: &TcpStream, resets: bool) -> io::Result<()> {
    let linger = linger {
        l_onoff: resets.into(),
        l_linger: 0,
    };
    Ok(setsockopt(socket, sockopt::Linger, &linger)?)
}

pub(super) struct Relay {
    pub(super) id: ConnectionId,
    socket: TcpStream,
    /// From the socket to the host.
    outward: Direction,
    /// From the host to the socket.
    inward: Direction,
    /// Whether the socket has been seen to be connected, and whether it has failed since.
    connected: bool,
    failed: bool,
    /// Whether the kernel has flagged an error on the socket.
    has_error: bool,
    /// Whether the host's peer has sent its FIN, and whether the host's connection has finished.
    peer_closed: bool,
    finished: bool,
    /// All that the host has taken.
    written: u64,
    queued: bool,
}

impl Relay {
    pub(super) fn new(socket: TcpStream, id: ConnectionId) -> io::Result<Self> {
        // However the proxy ends, a stream that was cut short must not look complete.
        reset_on_close(&socket, true)?;
        socket.set_nodelay(true)?;
        let outward = Direction {
            writable: true,
            ..Direction::default()
        };
        Ok(Self {
            id,
            connected: socket.peer_addr().is_ok(),
            socket,
            outward,
            inward: Direction::default(),
            failed: false,
            has_error: false,
            peer_closed: false,
            finished: false,
            written: 0,
            queued: false,
        })
    }

    /// Joins the relays that wait for a turn, unless it is among them.
    pub(super) fn enqueue(&mut self, token: Token, ready: &mut VecDeque<Token>) {
        if !std::mem::replace(&mut self.queued, true) {
            ready.push_back(token);
        }
    }

    pub(super) fn on_readiness(&mut self, event: &mio::event::Event) {
        self.outward.readable |= event.is_readable();
        self.inward.writable |= event.is_writable();
        self.has_error |= event.is_error();
        self.connected |= event.is_writable() && !event.is_error();
    }

    pub(super) fn on_event(&mut self, kind: EventKind) {
        match kind {
            EventKind::Readable => self.inward.readable = true,
            EventKind::Writable => self.outward.writable = true,
            EventKind::PeerClosed => (self.peer_closed, self.inward.readable) = (true, true),
            EventKind::Closed(..) => (self.finished, self.inward.readable) = (true, true),
            _ => {}
        }
    }

    /// Moves up to a `buffer` of bytes each way.
    pub(super) fn pump(&mut self, now: Time, host: &mut Host, buffer: &mut [u8]) -> Outcome {
        self.queued = false;
        if self.failed {
            return self.drain(now, host, buffer);
        }
        match self.exchange(now, host, buffer) {
            Err(cause) if !self.connected && cause.kind() != ErrorKind::ConnectionReset => {
                Outcome::Unconnected(cause)
            }
            Err(_) => {
                (self.failed, self.outward.readable) = (true, true);
                Outcome::Failed
            }
            Ok(()) if self.finished && self.inward.ended => Outcome::Over,
            Ok(()) if self.outward.can_move() || self.inward.can_move() => Outcome::Busy,
            Ok(()) => Outcome::Idle,
        }
    }

    fn exchange(&mut self, now: Time, host: &mut Host, buffer: &mut [u8]) -> io::Result<()> {
        // A relay under back-pressure neither reads nor writes, so it must check for the error
        // itself.
        if self.has_error {
            let cause = self.socket.take_error()?;
            return Err(cause.unwrap_or(ErrorKind::ConnectionReset.into()));
        }
        let was_open = !(self.outward.ended && self.inward.ended);
        if self.outward.can_move() {
            self.move_outward(now, host, buffer)?;
            if self.outward.ended {
                let _ = host.close(now, self.id);
            }
        }
        if self.inward.can_move() {
            self.move_inward(now, host, buffer)?;
        }
        if was_open && self.outward.ended && self.inward.ended {
            reset_on_close(&self.socket, false)?;
        }
        Ok(())
    }

    /// Forwards what a socket received before it failed, such as a server's final reply.
    fn drain(&mut self, now: Time, host: &mut Host, buffer: &mut [u8]) -> Outcome {
        if self.outward.can_move() {
            self.outward.ended |= self.move_outward(now, host, buffer).is_err();
        }
        let acked = host.stats(self.id).map_or(u64::MAX, |stats| stats.acked.0);
        match self.outward.can_move() {
            true => Outcome::Busy,
            false if self.outward.ended && acked >= self.written => Outcome::Over,
            false => Outcome::Idle,
        }
    }

    fn move_outward(&mut self, now: Time, host: &mut Host, buffer: &mut [u8]) -> io::Result<()> {
        let mut len = 0;
        if self.outward.held.is_empty() {
            match unless_blocked(self.socket.read(buffer))? {
                None => self.outward.readable = false,
                Some(0) => self.outward.ended = true,
                Some(read) => len = read,
            }
        }
        self.outward.offer(&buffer[..len], |bytes| {
            // A connection that has ended takes nothing, and an event says how it ended.
            let taken = host.write(now, self.id, bytes).unwrap_or(0);
            self.written += taken as u64;
            Ok(taken)
        })
    }

    fn move_inward(&mut self, now: Time, host: &mut Host, buffer: &mut [u8]) -> io::Result<()> {
        let mut len = 0;
        if self.inward.held.is_empty() {
            match host.read(now, self.id, buffer) {
                Ok(read @ 1..) => len = read,
                // A connection that is gone may have been reset, and have lost what it held.
                Err(_) if !self.finished => self.inward.readable = false,
                _ if self.peer_closed => {
                    self.inward.ended = true;
                    return self.socket.shutdown(Shutdown::Write);
                }
                _ => self.inward.readable = false,
            }
        }
        (self.inward).offer(&buffer[..len], |bytes| self.socket.write(bytes))
    }
}
