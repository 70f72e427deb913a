//! The applications of `weir host`: echo, sink, bulk sender, RPC client and TCP proxy.
//!
//! Each is stepped between the turns of whatever drives its [`Host`], and never waits for a peer.

mod latencies;
mod proxy;
mod rpc;
mod send;
mod server;

use std::io;
use std::net::SocketAddr;
use std::os::fd::RawFd;

use weir_hoststack::{Closure, ConnectionStats, Host};
use weir_wire::{Bytes, Span, Time};

pub use latencies::Latencies;
pub use proxy::Proxy;
pub use rpc::Rpc;
pub use send::{Sender, Source};
pub use server::{Server, Service};

/// The most bytes moved by one call on a host.
const CHUNK: usize = 64 << 10;

/// Why an application gave up.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The host refused a call.
    #[error(transparent)]
    Host(#[from] weir_hoststack::Error),
    /// The connection ended before its work was done.
    #[error("{0}")]
    Connection(Closure),
    /// The file being sent failed.
    #[error("cannot read the file: {0}")]
    Read(io::Error),
    /// The file being received failed.
    #[error("cannot write the file: {0}")]
    Write(io::Error),
    /// A reply was not the request.
    #[error("the reply differs from the request; the peer must be an echo server")]
    WrongReply,
    /// The protocol abandoned the message.
    #[error("the transport gave up, because the deadline could not be met")]
    Terminated,
    /// The kernel refused a listening socket.
    #[error("cannot listen on {0}: {1}; choose a free port, on an address that the kernel has")]
    Listen(SocketAddr, io::Error),
    /// The kernel's sockets cannot be watched.
    #[error("cannot watch the kernel's sockets: {0}")]
    Poll(io::Error),
}

/// Something that runs on a host.
pub trait Application {
    /// Handles the host's events. Returns whether all the work is done.
    fn step(&mut self, now: Time, host: &mut Host) -> Result<bool, Error>;

    /// What has been done so far.
    fn totals(&self, host: &Host) -> Totals;

    /// When it wants a step even if the host has no event.
    fn deadline(&self) -> Time {
        Time::NEVER
    }

    /// A descriptor that is readable while it wants a step.
    fn descriptor(&self) -> Option<RawFd> {
        None
    }

    /// Errors that did not end its work, oldest first, without repeats.
    fn warnings(&self) -> &[String] {
        &[]
    }
}

/// Sums over an application's connections, open and closed.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Totals {
    /// The number of connections.
    pub connections: u64,
    /// Payload that peers have acknowledged.
    pub sent: Bytes,
    /// Payload received in order.
    pub received: Bytes,
    /// Retransmission timeouts.
    pub timeouts: u64,
    /// Segments sent again.
    pub retransmits: u64,
    /// ACKs that echoed a congestion mark.
    pub ecn_echoes: u64,
    /// How long a sender took, from its start until the last byte was acknowledged.
    pub completion: Option<Span>,
    /// The time of each remote call.
    pub latencies: Latencies,
}

impl Totals {
    fn with(mut self, connections: impl IntoIterator<Item = ConnectionStats>) -> Self {
        for stats in connections {
            self.connections += 1;
            self.sent += stats.acked;
            self.received += stats.received;
            self.timeouts += u64::from(stats.timeouts);
            self.retransmits += u64::from(stats.retransmits);
            self.ecn_echoes += u64::from(stats.ecn_echoes);
        }
        self
    }
}
