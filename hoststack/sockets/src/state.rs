//! The host and its sockets, which callers and the polling thread take turns to hold.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::net::SocketAddrV4;
use std::thread::Thread;

use rustc_hash::{FxHashMap, FxHashSet};
use weir_hoststack::{Closure, ConnectionId, ConnectionStats, Error, EventKind, Host};
use weir_ports::Notice;
use weir_wire::Time;

/// Connections that may wait for `accept`. More are reset.
const BACKLOG: usize = 4096;

/// Names a socket in what [`Stack::poll`](crate::Stack::poll) returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SocketId(pub(crate) Key);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Key {
    Listener(u16),
    Stream(ConnectionId),
    /// What a caller of `poll` waits on.
    Any,
}

/// What is known of a connection beyond what the host keeps.
#[derive(Default)]
pub(crate) struct Connection {
    pub(crate) up: bool,
    pub(crate) peer_closed: bool,
    pub(crate) terminated: bool,
    pub(crate) closed: Option<(Closure, ConnectionStats)>,
    pub(crate) written: u64,
    /// As much of the next message as has been read, with its length in front.
    pub(crate) incoming: Vec<u8>,
    /// Its stream has been dropped, so what arrives is discarded.
    orphaned: bool,
}

impl Connection {
    /// Returns the error if the connection to `peer` has failed.
    pub(crate) fn check(&self, host: &Host, peer: SocketAddrV4) -> io::Result<()> {
        let closure = self.closed.map_or(Closure::Finished, |closed| closed.0);
        let kind = match closure {
            Closure::Finished => return Ok(()),
            _ if self.terminated => {
                let cause = "the transport gave up, because the deadline could not be met";
                return Err(io::Error::new(ErrorKind::ConnectionAborted, cause));
            }
            Closure::TimedOut if !self.up => {
                let mut about_peer = host.warnings().iter().filter(|w| w.peer == *peer.ip());
                let cause = about_peer.rfind(|warning| warning.kind.prevents_connecting());
                let cause = cause.map_or(closure.to_string(), ToString::to_string);
                return Err(io::Error::new(ErrorKind::TimedOut, cause));
            }
            Closure::Refused => ErrorKind::ConnectionRefused,
            Closure::Reset => ErrorKind::ConnectionReset,
            Closure::TimedOut => ErrorKind::TimedOut,
            _ => ErrorKind::ConnectionAborted,
        };
        Err(io::Error::new(kind, closure.to_string()))
    }
}

pub(crate) struct State {
    pub(crate) host: Host,
    pub(crate) backlogs: FxHashMap<u16, VecDeque<(ConnectionId, SocketAddrV4)>>,
    pub(crate) connections: FxHashMap<ConnectionId, Connection>,
    /// The sockets that have changed since the last `poll`.
    pub(crate) changed: FxHashSet<Key>,
    pub(crate) waiting: FxHashMap<Key, Vec<Thread>>,
    /// Whether the polling thread sleeps, and so must be woken to send.
    pub(crate) asleep: bool,
    /// When the last socket was dropped.
    pub(crate) abandoned: Option<Time>,
    /// Notices from the port that the application has not yet taken.
    pub(crate) notices: Vec<Notice>,
    /// Why the polling thread has ended.
    pub(crate) failure: Option<String>,
}

impl State {
    pub(crate) fn new(host: Host) -> Self {
        Self {
            host,
            backlogs: FxHashMap::default(),
            connections: FxHashMap::default(),
            changed: FxHashSet::default(),
            waiting: FxHashMap::default(),
            asleep: false,
            abandoned: None,
            notices: Vec::new(),
            failure: None,
        }
    }

    /// Passes the host's events on to the sockets.
    pub(crate) fn dispatch(&mut self, now: Time) {
        while let Some(event) = self.host.next_event() {
            let id = event.connection;
            if let EventKind::Accepted { port, remote } = event.kind {
                self.admit(now, port, id, remote);
            }
            let Some(connection) = self.connections.get_mut(&id) else {
                continue;
            };
            match event.kind {
                EventKind::Connected | EventKind::Accepted { .. } => connection.up = true,
                EventKind::PeerClosed => connection.peer_closed = true,
                EventKind::MessageTerminated => connection.terminated = true,
                EventKind::Closed(closure, stats) => connection.closed = Some((closure, stats)),
                _ => {}
            }
            match connection.orphaned {
                true => self.orphan(now, id),
                false => self.wake(Key::Stream(id)),
            }
        }
    }

    fn admit(&mut self, now: Time, port: u16, id: ConnectionId, remote: SocketAddrV4) {
        match self.backlogs.get_mut(&port) {
            Some(backlog) if backlog.len() < BACKLOG => {
                backlog.push_back((id, remote));
                self.connections.insert(id, Connection::default());
                self.wake(Key::Listener(port));
            }
            _ => _ = self.host.abort(now, id),
        }
    }

    /// Closes a connection that nobody holds, and forgets it once it has ended.
    pub(crate) fn orphan(&mut self, now: Time, id: ConnectionId) {
        self.changed.remove(&Key::Stream(id));
        match self.connections.get_mut(&id) {
            Some(connection) if connection.closed.is_none() => connection.orphaned = true,
            _ => return drop(self.connections.remove(&id)),
        }
        let _ = self.host.close(now, id);
        while self.host.read(now, id, &mut [0; 4096]).is_ok_and(|n| n > 0) {}
    }

    fn wake(&mut self, key: Key) {
        self.changed.insert(key);
        for key in [key, Key::Any] {
            let threads = self.waiting.remove(&key).into_iter().flatten();
            threads.for_each(|thread| thread.unpark());
        }
    }

    /// Fails every call, waiting or still to come.
    pub(crate) fn fail(&mut self, cause: String) {
        self.failure.get_or_insert(cause);
        let threads = self.waiting.drain().flat_map(|(_, threads)| threads);
        threads.for_each(|thread| thread.unpark());
    }
}

/// The host's refusal, as `std::net` would give it.
pub(crate) fn refusal(error: Error) -> io::Error {
    let kind = match error {
        Error::Gone | Error::Closing => ErrorKind::BrokenPipe,
        Error::PortInUse(_) => ErrorKind::AddrInUse,
        Error::NoRoute(_) => ErrorKind::NetworkUnreachable,
        _ => ErrorKind::Other,
    };
    io::Error::new(kind, error)
}
