//! One connection: a stream of bytes, which may be cut into messages.

use std::io::{self, ErrorKind, Read, Write};
use std::net::SocketAddrV4;
use std::sync::Arc;
use std::time::{Duration, Instant};

use weir_hoststack::{ConnectionId, ConnectionStats, Host};
use weir_wire::Time;

use crate::SocketId;
use crate::config::invalid;
use crate::engine::{Engine, Patience};
use crate::state::refusal;
use crate::state::{Connection, Key};

/// A message follows its length, as four bytes in network order.
const PREFIX: usize = 4;
/// The most bytes copied at once, so that a caller holds up the polling thread only briefly.
const CHUNK: usize = 64 << 10;

/// A connection. `&Stream` reads and writes too, so two threads can share one.
///
/// Dropping it closes the connection in order, and discards what arrives afterwards.
pub struct Stream {
    engine: Arc<Engine>,
    id: ConnectionId,
    peer: SocketAddrV4,
    patience: Patience,
}

impl Stream {
    /// The longest message, in bytes.
    pub const MAX_MESSAGE: usize = 256 << 20;

    pub(crate) fn new(engine: Arc<Engine>, id: ConnectionId, peer: SocketAddrV4) -> Self {
        Self {
            engine,
            id,
            peer,
            patience: Patience::default(),
        }
    }

    /// Sends `message` as one unit, whose size and `deadline` the transport is told.
    ///
    /// It returns once the message is in the send buffer, which takes all of it or none. If D3 or
    /// PDQ finds that the deadline cannot be met, the connection is reset and later calls give
    /// [`ErrorKind::ConnectionAborted`]; [`Transport::early_termination`](crate::Transport) turns that off.
    pub fn send_message(&self, message: &[u8], deadline: Option<Instant>) -> io::Result<()> {
        if message.len() > Self::MAX_MESSAGE {
            return Err(invalid("a message holds at most 256 MiB; split it"));
        }
        let framed = [&(message.len() as u32).to_be_bytes(), message].concat();
        let deadline = deadline.map(|instant| self.engine.time_of(instant));
        self.until(|host, connection, now| {
            let taken = host.write_message(now, self.id, &framed, deadline);
            let taken = taken.map_err(refusal)?.then_some(());
            Ok(taken.inspect(|()| connection.written += framed.len() as u64))
        })
    }

    /// The peer's next message, or `None` once it has closed.
    ///
    /// A call that would block or times out keeps what has come for the next call.
    pub fn receive_message(&self) -> io::Result<Option<Vec<u8>>> {
        self.until(|host, connection, now| {
            let incoming = &mut connection.incoming;
            loop {
                let length = incoming.first_chunk().map_or(0, |n| u32::from_be_bytes(*n)) as usize;
                if length > Self::MAX_MESSAGE {
                    let cause = "the peer sent something that is not a message";
                    return Err(io::Error::new(ErrorKind::InvalidData, cause));
                }
                let held = incoming.len();
                if held == PREFIX + length {
                    incoming.drain(..PREFIX);
                    return Ok(Some(Some(std::mem::take(incoming))));
                }
                // The buffer grows with the bytes that arrive, so a false length cannot exhaust
                // memory.
                incoming.resize((PREFIX + length).min(held + CHUNK), 0);
                let read = host.read(now, self.id, &mut incoming[held..]).unwrap_or(0);
                incoming.truncate(held + read);
                match (read, connection.peer_closed) {
                    (0, false) => return Ok(None),
                    (0, true) if held == 0 => return Ok(Some(None)),
                    (0, true) => return Err(ErrorKind::UnexpectedEof.into()),
                    _ => {}
                }
            }
        })
    }

    /// Tells the peer that nothing follows what was written. Reading goes on.
    pub fn shutdown(&self) -> io::Result<()> {
        // A connection that has finished has nothing left to close.
        self.until(|host, _, now| Ok(host.close(now, self.id).ok().or(Some(()))))
    }

    /// Resets the connection, and discards what it holds.
    pub fn abort(self) {
        let _ = self
            .engine
            .with(|state, now| state.host.abort(now, self.id));
    }

    /// Makes calls give [`ErrorKind::WouldBlock`] rather than wait.
    pub fn set_nonblocking(&mut self, nonblocking: bool) {
        self.patience.nonblocking = nonblocking;
    }

    /// Makes calls give [`ErrorKind::WouldBlock`] after waiting for so long, as Linux's do.
    pub fn set_timeout(&mut self, timeout: Option<Duration>) {
        self.patience.timeout = timeout;
    }

    /// The other end.
    pub fn peer_addr(&self) -> SocketAddrV4 {
        self.peer
    }

    /// Its id in the results of [`Stack::poll`](crate::Stack::poll).
    pub fn id(&self) -> SocketId {
        SocketId(Key::Stream(self.id))
    }

    /// The connection's window, rate, round-trip time, segment size and totals.
    pub fn stats(&self) -> ConnectionStats {
        self.engine.with(|state, _| {
            let last = state.connections[&self.id].closed.map(|closed| closed.1);
            last.or(state.host.stats(self.id).ok()).unwrap_or_default()
        })
    }

    pub(crate) fn wait_until_up(&self) -> io::Result<()> {
        self.until(|_, connection, _| Ok(connection.up.then_some(())))
    }

    fn until<T>(
        &self,
        mut attempt: impl FnMut(&mut Host, &mut Connection, Time) -> io::Result<Option<T>>,
    ) -> io::Result<T> {
        self.engine.until(self.id().0, self.patience, |state, now| {
            let connection = state.connections.get_mut(&self.id);
            let connection = connection.expect("a connection is kept while its stream lives");
            connection.check(&state.host, self.peer)?;
            attempt(&mut state.host, connection, now)
        })
    }
}

impl Read for &Stream {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let room = out.len().min(CHUNK);
        self.until(|host, connection, now| {
            let read = host.read(now, self.id, &mut out[..room]).unwrap_or(0);
            Ok((read > 0 || room == 0 || connection.peer_closed).then_some(read))
        })
    }
}

impl Write for &Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let bytes = &bytes[..bytes.len().min(CHUNK)];
        self.until(|host, connection, now| {
            let taken = host.write(now, self.id, bytes).map_err(refusal)?;
            connection.written += taken as u64;
            Ok((taken > 0 || bytes.is_empty()).then_some(taken))
        })
    }

    /// Waits until the peer has acknowledged all that was written.
    fn flush(&mut self) -> io::Result<()> {
        self.until(|host, connection, _| {
            let acked = host.stats(self.id).map_or(u64::MAX, |stats| stats.acked.0);
            Ok((acked >= connection.written).then_some(()))
        })
    }
}

impl Read for Stream {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        (&*self).read(out)
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        (&*self).write(bytes)
    }

    /// Waits until the peer has acknowledged all that was written.
    fn flush(&mut self) -> io::Result<()> {
        (&*self).flush()
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.engine.with(|state, now| {
            state.waiting.remove(&self.id().0);
            state.orphan(now, self.id);
        });
    }
}
