//! Reading and changing switches while they run. `docs/control.md` describes the protocol.
//!
//! [`Control`] is all that `weir ctl`, `weir top` and the metrics need of a switch. [`attach`]
//! implements it for switches in a packet loop, a [`Socket`] serves any implementation to other
//! processes, and a [`Client`] is that implementation as they see it.

mod agent;
mod change;
mod client;
mod error;
mod listener;
mod metrics;
mod protocol;
mod route;
mod runtime;
mod snapshot;
mod socket;
mod team;

use std::sync::{Arc, Mutex, PoisonError};

pub use agent::{Access, Agent, Attendant, attach};
pub use change::{Change, Described, Setting, frames_held};
pub use client::Client;
pub use error::Error;
pub use listener::Server;
pub use metrics::Metrics;
// For fuzzing.
#[doc(hidden)]
pub use protocol::{answer, outcome};
pub use route::NamedRoute;
pub use runtime::{Note, RuntimeFolder};
pub use snapshot::{Amount, Counts, PortState, Routing, Settings, Snapshot, SwitchState};
pub use socket::Socket;
pub use team::Team;
pub use weir_switch::{AllocatorKind, QueueKind};

/// One or more running switches.
pub trait Control {
    /// The counters and settings of every switch, as of one moment.
    fn snapshot(&mut self) -> Result<Snapshot, Error>;

    /// Makes the whole of `change`, or none of it. A lone switch need not be named.
    fn change(&mut self, switch: Option<&str>, change: &Change) -> Result<(), Error>;
}

/// Lets several servers take turns at the same switches.
impl<C: Control + ?Sized> Control for Arc<Mutex<C>> {
    fn snapshot(&mut self) -> Result<Snapshot, Error> {
        let mut control = self.lock().unwrap_or_else(PoisonError::into_inner);
        control.snapshot()
    }

    fn change(&mut self, switch: Option<&str>, change: &Change) -> Result<(), Error> {
        let mut control = self.lock().unwrap_or_else(PoisonError::into_inner);
        control.change(switch, change)
    }
}
