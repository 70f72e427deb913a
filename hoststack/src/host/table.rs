//! A host's connections, by id and by address.

use std::net::SocketAddrV4;

use rustc_hash::FxHashMap;
use weir_wire::cache;

use crate::ConnectionId;
use crate::tcp::Connection;

#[derive(Default)]
pub(super) struct Table {
    slots: Vec<Option<Box<Connection>>>,
    vacant: Vec<u32>,
    by_ends: FxHashMap<u64, u32>,
    opened: u64,
}

/// Tells a connection from all others of its host.
#[inline]
pub(super) fn key(local_port: u16, remote: SocketAddrV4) -> u64 {
    u64::from(remote.ip().to_bits()) << 32 | u64::from(remote.port()) << 16 | u64::from(local_port)
}

impl Table {
    pub(super) fn len(&self) -> usize {
        self.by_ends.len()
    }

    #[inline]
    pub(super) fn find(&self, local_port: u16, remote: SocketAddrV4) -> Option<u32> {
        self.by_ends.get(&key(local_port, remote)).copied()
    }

    /// Fetches the entry of `slot`, at `depth` 0, then its connection, and then that one's parts.
    #[inline]
    pub(super) fn prefetch(&self, slot: u32, depth: u8) {
        let entry = &self.slots[slot as usize];
        if depth == 0 {
            return cache::prefetch_line(entry);
        }
        match entry {
            Some(connection) if depth == 1 => cache::prefetch(&**connection),
            Some(connection) => connection.prefetch_parts(),
            None => {}
        }
    }

    pub(super) fn get(&self, id: ConnectionId) -> Option<&Connection> {
        let connection = self.slots.get(id.slot as usize)?.as_deref();
        connection.filter(|connection| connection.id == id)
    }

    pub(super) fn ids(&self) -> Vec<ConnectionId> {
        let connections = self.slots.iter().flatten();
        connections.map(|connection| connection.id).collect()
    }

    /// The connection in a slot that is known to hold one.
    #[inline]
    pub(super) fn at(&mut self, slot: u32) -> &mut Connection {
        let connection = self.slots[slot as usize].as_deref_mut();
        connection.expect("a closed connection is removed from every index")
    }

    pub(super) fn insert(&mut self, make: impl FnOnce(ConnectionId) -> Connection) -> ConnectionId {
        let slot = self.vacant.pop().unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() as u32 - 1
        });
        self.opened += 1;
        let id = ConnectionId {
            slot,
            serial: self.opened,
        };
        let connection = make(id);
        self.by_ends.insert(
            key(connection.ends.local.port(), connection.ends.remote),
            slot,
        );
        self.slots[slot as usize] = Some(Box::new(connection));
        id
    }

    pub(super) fn remove(&mut self, slot: u32) {
        if let Some(connection) = self.slots[slot as usize].take() {
            self.by_ends
                .remove(&key(connection.ends.local.port(), connection.ends.remote));
            self.vacant.push(slot);
        }
    }
}
