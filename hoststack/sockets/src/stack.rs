//! A host on a port.

use std::io::{self, ErrorKind};
use std::net::SocketAddrV4;
use std::sync::Arc;
use std::time::Duration;

use weir_hoststack::{HostCounters, Payload, Transport, Warning};
use weir_ports::{Driver, Notice};

use crate::engine::{Engine, Patience};
use crate::state::{Key, refusal};
use crate::{Config, Listener, SocketId, Stream};

/// The host builds frames only as its link can take them, so it needs few.
const FRAMES: usize = 1024;

/// A host on one port. Clones share it.
///
/// It runs until it and all its sockets have been dropped. The last drop waits up to five seconds
/// for connections to close in order.
#[derive(Clone)]
pub struct Stack {
    engine: Arc<Engine>,
    transport: Arc<Transport>,
}

impl Stack {
    /// Opens the port, in the calling thread's network namespace, waits up to ten seconds for its
    /// carrier, and starts to answer ARP and ping.
    pub fn open(config: Config) -> io::Result<Self> {
        config.check()?;
        let open = || {
            let of_interface = || weir_ports::mtu_of(std::slice::from_ref(&config.port));
            let mtu = config.mtu.map_or_else(of_interface, Ok)?;
            let mut driver = Driver::with_mtu(config.port.buffers(&config.options)? + FRAMES, mtu)?;
            let port = driver.open(0, &config.port, &config.options)?;
            driver.await_carrier(Driver::CARRIER_TIMEOUT)?;
            Ok::<_, weir_ports::PortError>((driver, port))
        };
        let (driver, port) = open().map_err(io::Error::other)?;
        Ok(Self {
            engine: Arc::new(Engine::start(driver, config.host(&port), config.spin)?),
            transport: Arc::new(config.transport),
        })
    }

    /// Accepts connections to `port`.
    pub fn listen(&self, port: u16) -> io::Result<Listener> {
        self.engine
            .with(|state, _| {
                let listening = state
                    .host
                    .listen(port, self.transport.clone(), Payload::Bytes);
                listening.map(|()| state.backlogs.insert(port, Default::default()))
            })
            .map_err(refusal)?;
        Ok(Listener::new(self.engine.clone(), port))
    }

    /// Connects to `peer`, and waits for the handshake: up to 30 s if nothing answers.
    pub fn connect(&self, peer: SocketAddrV4) -> io::Result<Stream> {
        let stream = self.begin_connect(peer)?;
        stream.wait_until_up().map(|()| stream)
    }

    /// Connects without waiting. The stream takes writes at once, and a later call tells of a failure.
    pub fn begin_connect(&self, peer: SocketAddrV4) -> io::Result<Stream> {
        let id = self.engine.with(|state, now| {
            let transport = self.transport.clone();
            let id = state
                .host
                .connect(now, 0, peer, transport, Payload::Bytes)?;
            state.connections.insert(id, Default::default());
            Ok(id)
        });
        Ok(Stream::new(self.engine.clone(), id.map_err(refusal)?, peer))
    }

    /// Waits until some sockets have changed since the last call, and names them; none after `timeout`.
    ///
    /// It reports edges: use each socket until it gives [`ErrorKind::WouldBlock`] before waiting
    /// again, and try a new socket once before waiting for it.
    pub fn poll(&self, timeout: Option<Duration>) -> io::Result<Vec<SocketId>> {
        let patience = Patience {
            nonblocking: false,
            timeout,
        };
        let changed = self.engine.until(Key::Any, patience, |state, _| {
            let changed: Vec<_> = state.changed.drain().map(SocketId).collect();
            Ok(Some(changed).filter(|changed| !changed.is_empty()))
        });
        match changed {
            Err(cause) if cause.kind() == ErrorKind::WouldBlock => Ok(Vec::new()),
            changed => changed,
        }
    }

    /// What the host has found wrong with its peers and the paths to them, oldest first.
    pub fn warnings(&self) -> Vec<Warning> {
        self.engine.with(|state, _| state.host.warnings().to_vec())
    }

    /// What the port has found wrong since the last call: a lost carrier, or frames that arrive
    /// cut or too long.
    pub fn take_notices(&self) -> Vec<Notice> {
        (self.engine).with(|state, _| std::mem::take(&mut state.notices))
    }

    /// What the host has received and discarded.
    pub fn counters(&self) -> HostCounters {
        self.engine.with(|state, _| *state.host.counters())
    }
}
