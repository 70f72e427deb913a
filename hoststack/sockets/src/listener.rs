//! A port that accepts connections.

use std::io;
use std::net::SocketAddrV4;
use std::sync::Arc;

use crate::engine::{Engine, Patience};
use crate::state::Key;
use crate::{SocketId, Stream};

/// A listening port. Dropping it resets the connections that it has not handed out.
pub struct Listener {
    engine: Arc<Engine>,
    port: u16,
    patience: Patience,
}

impl Listener {
    pub(crate) fn new(engine: Arc<Engine>, port: u16) -> Self {
        Self {
            engine,
            port,
            patience: Patience::default(),
        }
    }

    /// Waits for a connection, and gives it with its peer's address. The stream starts out blocking.
    pub fn accept(&self) -> io::Result<(Stream, SocketAddrV4)> {
        let (id, peer) = self.engine.until(self.id().0, self.patience, |state, _| {
            let backlog = state.backlogs.get_mut(&self.port);
            Ok(backlog.and_then(|backlog| backlog.pop_front()))
        })?;
        Ok((Stream::new(self.engine.clone(), id, peer), peer))
    }

    /// Makes [`Listener::accept`] give [`io::ErrorKind::WouldBlock`] rather than wait.
    pub fn set_nonblocking(&mut self, nonblocking: bool) {
        self.patience.nonblocking = nonblocking;
    }

    /// Its id in the results of [`Stack::poll`](crate::Stack::poll).
    pub fn id(&self) -> SocketId {
        SocketId(Key::Listener(self.port))
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.engine.with(|state, now| {
            state.host.stop_listening(self.port);
            state.changed.remove(&self.id().0);
            for (id, _) in state.backlogs.remove(&self.port).unwrap_or_default() {
                let _ = state.host.abort(now, id);
                state.orphan(now, id);
            }
        });
    }
}
