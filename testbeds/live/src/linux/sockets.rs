//! The kernel's TCP as the stack of a host.
//!
//! Linux deals with a frame before its delivery returns. So a socket is served right after each
//! frame that is meant for it, and flows are timed to the frame. The rest is found by polling.

use std::collections::{HashMap, VecDeque};
use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4, TcpListener, TcpStream};
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::Arc;

use nix::errno::Errno;
use nix::libc::linger;
use nix::sys::socket::{
    self, AddressFamily, Backlog, SockFlag, SockType, SockaddrIn, setsockopt, sockopt,
};
use weir_hoststack::{
    Closure, ConnectionId, ConnectionStats, Error, Event, EventKind, Message, Transport,
};
use weir_rig::{HostQueue, Stack};
use weir_scenario::records::{PortRecord, Records};
use weir_wire::header::{self, Body, Tcp};
use weir_wire::{Frame, Io, Link, Node, PortId, Rate, Span, Time};

use super::Machine;
use super::connection::{Connection, Payloads};
use super::nic::Nic;
use crate::namespace::Namespace;

/// Sockets are made this many at a time, since entering the namespace takes a thread.
const SPARE_SOCKETS: usize = 64;

pub(crate) struct Sockets {
    name: String,
    address: Ipv4Addr,
    namespace: Namespace,
    nic: Nic,
    poll_every: Span,
    next_poll: Time,
    /// The time given to the kernel's events: the present, and not the steps by which the host
    /// catches up.
    present: Time,
    spare: Vec<OwnedFd>,
    listeners: HashMap<u16, TcpListener>,
    connections: HashMap<ConnectionId, Connection>,
    by_ends: HashMap<(u16, SocketAddrV4), ConnectionId>,
    /// The connections in round-robin order. Each poll serves one, for events that no frame
    /// announces, such as a timeout.
    rota: VecDeque<ConnectionId>,
    opened: u64,
    payloads: Payloads,
    events: VecDeque<Event>,
    /// The first socket that could not be had.
    failure: Option<io::Error>,
}

impl Sockets {
    pub(super) fn new(machine: Machine, poll_every: Span) -> Self {
        let mut sockets = Self {
            name: machine.name,
            address: machine.address,
            namespace: machine.namespace,
            nic: machine.nic,
            poll_every,
            next_poll: Time::ZERO,
            present: Time::ZERO,
            spare: Vec::new(),
            listeners: HashMap::new(),
            connections: HashMap::new(),
            by_ends: HashMap::new(),
            rota: VecDeque::new(),
            opened: 0,
            payloads: Payloads::default(),
            events: VecDeque::new(),
            failure: None,
        };
        // An error is ignored here: it recurs when a socket is needed.
        let _ = sockets.restock();
        sockets
    }

    fn restock(&mut self) -> io::Result<()> {
        let flags = SockFlag::SOCK_CLOEXEC | SockFlag::SOCK_NONBLOCK;
        let open = |_| socket::socket(AddressFamily::Inet, SockType::Stream, flags, None);
        let open_all = || (0..SPARE_SOCKETS).map(open).collect::<Result<_, _>>();
        self.spare = self.namespace.within(open_all)??;
        Ok(())
    }

    fn bound_to(&mut self, port: u16) -> io::Result<OwnedFd> {
        if self.spare.is_empty() {
            self.restock()?;
        }
        let socket = self.spare.pop().expect("it has just been restocked");
        setsockopt(&socket, sockopt::ReuseAddr, &true)?;
        let local = SockaddrIn::from(SocketAddrV4::new(self.address, port));
        socket::bind(socket.as_raw_fd(), &local)?;
        Ok(socket)
    }

    fn noting<T>(&mut self, act: impl FnOnce(&mut Self) -> io::Result<T>) -> Option<T> {
        let outcome = act(self);
        outcome
            .map_err(|cause| self.failure.get_or_insert(cause))
            .ok()
    }

    fn add(&mut self, stream: TcpStream, port: u16, remote: SocketAddrV4) -> ConnectionId {
        self.opened += 1;
        let id = ConnectionId::foreign(self.opened);
        let local = SocketAddrV4::new(self.address, port);
        let connection = Connection::new(stream, local, remote);
        self.connections.insert(id, connection);
        self.by_ends.insert((port, remote), id);
        self.rota.push_back(id);
        self.next_poll = Time::ZERO;
        id
    }

    fn accept(&mut self, now: Time, port: u16) -> io::Result<()> {
        while let Some(listener) = self.listeners.get(&port) {
            let (stream, SocketAddr::V4(remote)) = (match listener.accept() {
                Err(cause) if cause.kind() == ErrorKind::WouldBlock => break,
                accepted => accepted?,
            }) else {
                continue;
            };
            stream.set_nonblocking(true)?;
            let id = self.add(stream, port, remote);
            let accepted = EventKind::Accepted { port, remote };
            self.events.push_back(Event::new(now, id, accepted));
            self.serve(now, id);
        }
        Ok(())
    }

    fn serve(&mut self, now: Time, id: ConnectionId) {
        let Some(connection) = self.connections.get_mut(&id) else {
            return;
        };
        let tell = |kind| self.events.push_back(Event::new(now, id, kind));
        if let Some(closure) = connection.serve(&mut self.payloads, tell) {
            let _ = self.remove(now, id, closure);
        }
    }

    /// Closes the socket. What is left of the closing is the kernel's business.
    fn remove(&mut self, now: Time, id: ConnectionId, closure: Closure) -> Result<(), Error> {
        let connection = self.connections.remove(&id).ok_or(Error::Gone)?;
        let closed = EventKind::Closed(closure, connection.stats());
        self.events.push_back(Event::new(now, id, closed));
        self.by_ends
            .remove(&(connection.local.port(), connection.remote));
        self.next_poll = Time::ZERO;
        Ok(())
    }

    fn poll(&mut self, now: Time, io: &mut impl Io) {
        if let Some(id) = self.rota.pop_front()
            && self.connections.contains_key(&id)
        {
            self.rota.push_back(id);
            self.serve(now, id);
        }
        self.nic.collect(now, io);
        self.next_poll = now + self.poll_every;
    }
}

/// The local port and the sender of a TCP segment.
fn ends_of(frame: &mut [u8]) -> Option<(u16, SocketAddrV4)> {
    let size = frame.len();
    let (_, Body::Ipv4(mut datagram)) = header::parse(frame, size).ok()? else {
        return None;
    };
    let sender = datagram.ip.src();
    let (tcp, ..) = Tcp::parse(datagram.shim_and_segment()?.1).ok()?;
    Some((
        tcp.dst_port.get(),
        SocketAddrV4::new(sender, tcp.src_port.get()),
    ))
}

impl Stack for Sockets {
    fn listen(&mut self, port: u16, _: Arc<Transport>) {
        if !self.listeners.contains_key(&port) {
            self.noting(|this| {
                let socket = this.bound_to(port)?;
                socket::listen(&socket, Backlog::MAXCONN)?;
                Ok(this.listeners.insert(port, socket.into()))
            });
        }
    }

    fn connect(
        &mut self,
        _: Time,
        (port, peer): (u16, SocketAddrV4),
        _: Arc<Transport>,
        _: bool,
    ) -> Result<ConnectionId, Error> {
        let opened = self.noting(|this| {
            let socket = this.bound_to(port)?;
            match socket::connect(socket.as_raw_fd(), &SockaddrIn::from(peer)) {
                Ok(()) | Err(Errno::EINPROGRESS) => Ok(this.add(socket.into(), port, peer)),
                Err(cause) => Err(cause.into()),
            }
        });
        opened.ok_or(Error::TooManyConnections)
    }

    fn send(&mut self, now: Time, id: ConnectionId, message: Message) -> Result<(), Error> {
        let connection = self.connections.get_mut(&id).ok_or(Error::Gone)?;
        connection.send(message.size);
        self.serve(now, id);
        self.next_poll = Time::ZERO;
        Ok(())
    }

    /// Resets the connection. Megabytes may wait in the socket, and nothing else discards them.
    fn cut_short(&mut self, now: Time, id: ConnectionId) -> Result<(), Error> {
        let connection = self.connections.get(&id).ok_or(Error::Gone)?;
        let at_once = linger {
            l_onoff: 1,
            l_linger: 0,
        };
        let _ = setsockopt(&connection.stream, sockopt::Linger, &at_once);
        self.remove(now, id, Closure::Aborted)
    }

    fn close(&mut self, now: Time, id: ConnectionId) -> Result<(), Error> {
        self.remove(now, id, Closure::Finished)
    }

    /// A scenario with Linux hosts can have no scheduler to ask for this.
    fn limit(&mut self, _: Time, _: ConnectionId, _: Option<Rate>) -> Result<(), Error> {
        Ok(())
    }

    /// Tasks travel in a shim, which Linux does not send.
    fn set_task(&mut self, _: Time, _: ConnectionId, _: u32) -> Result<(), Error> {
        Ok(())
    }

    fn stats(&self, id: ConnectionId) -> Result<ConnectionStats, Error> {
        let connection = self.connections.get(&id);
        connection.map(Connection::stats).ok_or(Error::Gone)
    }

    fn next_event(&mut self) -> Option<Event> {
        self.events.pop_front()
    }

    fn advance_to_event(&mut self, now: Time, io: &mut impl Io) -> Option<Event> {
        match self.next_poll.max(self.present) <= now {
            true => self.poll(now, io),
            false => self.nic.transmit(now, io),
        }
        self.next_event()
    }

    fn link(&self) -> &Link {
        &self.nic.link
    }

    fn set_link_up(&mut self, up: bool) {
        self.nic.link.set_up(up);
    }

    fn head_for(&mut self, now: Time) {
        self.present = now;
    }

    fn queue(&mut self, now: Time) -> Option<&mut HostQueue> {
        Some(self.nic.meters(now))
    }

    fn report(&mut self, _: &mut PortRecord, records: &mut Records) {
        records.verified_bytes += self.payloads.verified;
        records.corrupt_segments += self.payloads.corrupt_reads;
        if let Some(cause) = &self.failure {
            records.conditions.problems.push(format!(
                "{} could not open a socket: {cause}; raise `ulimit -Hn`, or run fewer flows at once",
                self.name
            ));
        }
    }
}

impl<F: Frame> Node<F> for Sockets {
    fn receive(&mut self, now: Time, _: PortId, mut frame: F, io: &mut impl Io<Frame = F>) {
        self.nic.deliver(frame.bytes());
        if let Some(ends) = ends_of(frame.bytes_mut()) {
            match self.by_ends.get(&ends) {
                Some(&id) => self.serve(now, id),
                None => _ = self.noting(|this| this.accept(now, ends.0)),
            }
        }
        io.free(frame);
        self.nic.collect(now, io);
    }

    fn advance(&mut self, now: Time, io: &mut impl Io<Frame = F>) {
        self.poll(now, io);
    }

    fn deadline(&self) -> Time {
        self.nic.departure().min(self.next_poll)
    }

    fn release(&mut self, _: &mut impl Io<Frame = F>) {}
}
