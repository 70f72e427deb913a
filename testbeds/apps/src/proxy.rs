//! A TCP proxy between the kernel's sockets and a host, for programs that know nothing of Weir.

mod relay;

use std::collections::{HashMap, VecDeque};
use std::io::{self, ErrorKind};
use std::net::{SocketAddr, SocketAddrV4};
use std::os::fd::{AsRawFd, RawFd};
use std::sync::Arc;
use std::time::Duration;

use mio::net::{TcpListener, TcpStream};
use mio::{Events, Interest, Poll, Token};
use nix::errno::Errno;
use nix::sys::socket::{Backlog, listen};
use weir_hoststack::{Closure, ConnectionId, Event, EventKind, Host, Payload, Transport};
use weir_wire::{Span, Time};

use self::relay::{Outcome, Relay, reset_on_close};
use crate::{Application, CHUNK, Error, Totals};

const LISTENER: Token = Token(0);
/// The most connections served in one step. Kept small, since the host is not polled meanwhile.
const BATCH: usize = 4;
/// The longest that a reset waits for the bytes before it to be delivered.
const RESET_GRACE: Span = Span::from_secs(1);
/// The wait after `accept` has failed, as it does when descriptors run out.
const ACCEPT_RETRY: Span = Span::from_millis(100);

enum Role {
    Forward {
        listener: TcpListener,
        to: SocketAddrV4,
        transport: Arc<Transport>,
    },
    Expose(SocketAddr),
}

/// Pairs each connection of the kernel's with one of the host's, and passes on bytes, half-closes
/// and resets both ways. It reads from each side only as fast as the other takes.
pub struct Proxy {
    role: Role,
    poll: Poll,
    events: Events,
    relays: HashMap<Token, Relay>,
    tokens: HashMap<ConnectionId, Token>,
    last_token: Token,
    /// The relays that may have work, in turn.
    ready: VecDeque<Token>,
    /// When each relay whose socket has failed is reset at the latest, earliest first.
    resets: VecDeque<(Time, Token)>,
    accept_at: Time,
    closed: Totals,
    warnings: Vec<String>,
    buffer: Vec<u8>,
}

impl Proxy {
    /// Accepts the kernel's connections at `local`, and carries each to `to` over `transport`.
    pub fn forward(
        host: &Host,
        local: SocketAddr,
        to: SocketAddrV4,
        transport: Arc<Transport>,
    ) -> Result<Self, Error> {
        host.next_hop(*to.ip())?;
        let refused = |cause| Error::Listen(local, cause);
        let mut listener = TcpListener::bind(local).map_err(refused)?;
        listen(&listener, Backlog::MAXCONN).map_err(|cause| refused(cause.into()))?;
        let poll = Poll::new().map_err(Error::Poll)?;
        (poll.registry())
            .register(&mut listener, LISTENER, Interest::READABLE)
            .map_err(Error::Poll)?;
        let role = Role::Forward {
            listener,
            to,
            transport,
        };
        Ok(Self::new(role, poll))
    }

    /// Accepts the host's connections on `port`, and hands each to the server at `to`.
    pub fn expose(
        host: &mut Host,
        port: u16,
        to: SocketAddr,
        transport: Arc<Transport>,
    ) -> Result<Self, Error> {
        let poll = Poll::new().map_err(Error::Poll)?;
        host.listen(port, transport, Payload::Bytes)?;
        Ok(Self::new(Role::Expose(to), poll))
    }

    fn new(role: Role, poll: Poll) -> Self {
        Self {
            role,
            poll,
            events: Events::with_capacity(256),
            relays: HashMap::new(),
            tokens: HashMap::new(),
            last_token: LISTENER,
            ready: VecDeque::new(),
            resets: VecDeque::new(),
            accept_at: Time::NEVER,
            closed: Totals::default(),
            warnings: Vec::new(),
            buffer: vec![0; CHUNK],
        }
    }

    /// Records why a connection could not be proxied. Each cause is kept once.
    fn warn(&mut self, cause: impl std::fmt::Display) {
        let warning = match self.role {
            Role::Forward { to, .. } => format!("cannot forward to {to}: {cause}"),
            Role::Expose(to) => format!("cannot connect to the server at {to}: {cause}"),
        };
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    fn warn_of_socket(&mut self, cause: &io::Error) {
        let remedy = match cause.raw_os_error().map(Errno::from_raw) {
            Some(Errno::EMFILE) => "; raise `ulimit -n`",
            Some(Errno::ECONNREFUSED) => "; start it, or correct --to",
            _ => "",
        };
        self.warn(format_args!("{cause}{remedy}"));
    }

    /// Joins a socket to the connection `id`, or else resets that.
    fn pair(&mut self, now: Time, host: &mut Host, id: ConnectionId, made: io::Result<TcpStream>) {
        self.last_token.0 += 1;
        let token = self.last_token;
        let relay = made.and_then(|mut socket| {
            let interest = Interest::READABLE | Interest::WRITABLE;
            self.poll
                .registry()
                .register(&mut socket, token, interest)?;
            Relay::new(socket, id)
        });
        match relay {
            Ok(relay) => drop(self.relays.insert(token, relay)),
            Err(cause) => {
                self.warn_of_socket(&cause);
                let _ = host.abort(now, id);
            }
        }
        self.tokens.insert(id, token);
    }

    fn accept(&mut self, now: Time, host: &mut Host) {
        let Role::Forward {
            listener,
            to,
            transport,
        } = &self.role
        else {
            return;
        };
        match listener.accept() {
            Ok((socket, _)) => match host.connect(now, 0, *to, transport.clone(), Payload::Bytes) {
                Ok(id) => self.pair(now, host, id, Ok(socket)),
                Err(cause) => {
                    let _ = reset_on_close(&socket, true);
                    self.warn(cause);
                }
            },
            Err(cause) if cause.kind() == ErrorKind::WouldBlock => self.accept_at = Time::NEVER,
            Err(cause) => {
                self.accept_at = now + ACCEPT_RETRY;
                self.warn_of_socket(&cause);
            }
        }
    }

    fn hear_kernel(&mut self) -> Result<(), Error> {
        match self.poll.poll(&mut self.events, Some(Duration::ZERO)) {
            Err(cause) if cause.kind() == ErrorKind::Interrupted => return Ok(()),
            polled => polled.map_err(Error::Poll)?,
        }
        for event in &self.events {
            if event.token() == LISTENER {
                self.accept_at = Time::ZERO;
            } else if let Some(relay) = self.relays.get_mut(&event.token()) {
                relay.on_readiness(event);
                relay.enqueue(event.token(), &mut self.ready);
            }
        }
        Ok(())
    }

    fn hear_host(&mut self, now: Time, host: &mut Host, event: Event) {
        let id = event.connection;
        if let (EventKind::Accepted { .. }, &Role::Expose(to)) = (event.kind, &self.role) {
            self.pair(now, host, id, TcpStream::connect(to));
        }
        let Some(&token) = self.tokens.get(&id) else {
            return;
        };
        if let EventKind::Closed(closure, stats) = event.kind {
            self.tokens.remove(&id);
            self.closed = std::mem::take(&mut self.closed).with([stats]);
            if closure != Closure::Finished {
                self.relays.remove(&token);
            }
            if let (Closure::Refused | Closure::TimedOut, Role::Forward { .. }) =
                (closure, &self.role)
            {
                self.warn(closure);
            }
        }
        if let Some(relay) = self.relays.get_mut(&token) {
            relay.on_event(event.kind);
            relay.enqueue(token, &mut self.ready);
        }
    }

    fn serve(&mut self, now: Time, host: &mut Host, token: Token) {
        let Some(relay) = self.relays.get_mut(&token) else {
            return;
        };
        match relay.pump(now, host, &mut self.buffer) {
            Outcome::Idle => {}
            Outcome::Busy => relay.enqueue(token, &mut self.ready),
            Outcome::Failed => {
                relay.enqueue(token, &mut self.ready);
                self.resets.push_back((now + RESET_GRACE, token));
            }
            Outcome::Unconnected(cause) => {
                self.end(now, host, token);
                if matches!(self.role, Role::Expose(_)) {
                    self.warn_of_socket(&cause);
                }
            }
            Outcome::Over => self.end(now, host, token),
        }
    }

    /// Forgets a relay, and resets whichever of its sides is still open.
    fn end(&mut self, now: Time, host: &mut Host, token: Token) {
        if let Some(relay) = self.relays.remove(&token) {
            let _ = host.abort(now, relay.id);
        }
    }
}

impl Application for Proxy {
    fn step(&mut self, now: Time, host: &mut Host) -> Result<bool, Error> {
        self.hear_kernel()?;
        while let Some((_, token)) = self.resets.pop_front_if(|reset| reset.0 <= now) {
            self.end(now, host, token);
        }
        for _ in 0..BATCH {
            if self.accept_at <= now {
                self.accept(now, host);
            }
            if let Some(token) = self.ready.pop_front() {
                self.serve(now, host, token);
            }
            while let Some(event) = host.next_event() {
                self.hear_host(now, host, event);
            }
        }
        Ok(false)
    }

    fn totals(&self, host: &Host) -> Totals {
        let open = self.tokens.keys().filter_map(|&id| host.stats(id).ok());
        self.closed.clone().with(open)
    }

    fn deadline(&self) -> Time {
        let reset_at = self.resets.front().map_or(Time::NEVER, |reset| reset.0);
        match self.ready.is_empty() {
            true => self.accept_at.min(reset_at),
            false => Time::ZERO,
        }
    }

    fn descriptor(&self) -> Option<RawFd> {
        Some(self.poll.as_raw_fd())
    }

    fn warnings(&self) -> &[String] {
        &self.warnings
    }
}
