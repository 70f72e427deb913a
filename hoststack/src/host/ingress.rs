//! From a received frame to its connection, or to an answer of the host's own.

use std::net::{Ipv4Addr, SocketAddrV4};

use weir_wire::header::shim::{Flags, Head};
use weir_wire::header::{
    self, Arp, Body, Datagram, Ecn, Ethernet, Ipv4, Mac, Tcp, TcpFlags, TcpOptions,
};
use weir_wire::{Frame, Passing, Time};
use zerocopy::IntoBytes;

use super::arp::is_unicast;
use super::{Host, table};
use crate::control::Route;
use crate::tcp::{Connection, Ends, Incoming, Opening};

/// With this many handshakes under way, the oldest is dropped. A flood of SYNs then takes bounded
/// memory, and an honest peer gets through if it answers before that many more arrive.
const MAX_HANDSHAKES: usize = 8192;
/// ARP and ICMP frames that may wait for the link.
pub(super) const MAX_REPLIES: usize = 256;

impl Host {
    #[inline]
    pub(super) fn take_frame<F: Frame>(&mut self, now: Time, frame: &mut F, more_follow: bool) {
        let counters = &mut self.outbox.counters;
        counters.received += 1;
        let (size, checked) = (frame.size(), !F::HAS_PAYLOAD || frame.is_checked());
        let Ok((ethernet, body)) = header::parse(frame.bytes_mut(), size) else {
            return counters.malformed += 1;
        };
        match body {
            _ if ethernet.dst != self.mac && ethernet.dst != Mac::BROADCAST => {
                self.take_foreign(now, frame.bytes())
            }
            _ if ethernet.src.is_multicast() => counters.malformed += 1,
            Body::Ipv4(datagram) if datagram.ip.dst() != self.address => counters.not_ours += 1,
            Body::Ipv4(datagram) if !datagram.is_intact() => counters.bad_checksum += 1,
            Body::Ipv4(datagram) if !is_unicast(datagram.ip.src()) => counters.malformed += 1,
            Body::Ipv4(datagram) if datagram.ip.protocol() == Ipv4::ICMP => {
                self.take_icmp(now, ethernet.src, datagram);
            }
            Body::Ipv4(datagram) => {
                self.take_tcp::<F>(now, ethernet.src, datagram, checked, more_follow)
            }
            Body::Arp(arp) if arp.target() == self.address => self.take_arp(now, arp),
            Body::Arp(_) => counters.not_ours += 1,
            Body::Other => counters.unsupported += 1,
        }
    }

    #[inline(always)]
    fn take_tcp<F: Frame>(
        &mut self,
        now: Time,
        mac: Mac,
        mut datagram: Datagram<'_>,
        checked: bool,
        more_follow: bool,
    ) {
        let counters = &mut self.outbox.counters;
        let ip = &*datagram.ip;
        let (src, marked, seems_trimmed) = (ip.src(), ip.ecn() == Ecn::Congested, ip.is_trimmed());
        let (class, entropy, hops) = (ip.class(), ip.entropy(), ip.hops());
        let missing = datagram.payload_len - datagram.payload.len();
        let Some((shim, segment)) = datagram.shim_and_segment() else {
            return counters.unsupported += 1;
        };
        let Ok((header, options, payload)) = Tcp::parse(segment) else {
            return counters.malformed += 1;
        };
        // Trimming leaves the checksum wrong, which tells it from a peer that just uses that DSCP.
        let trimmed = seems_trimmed
            && payload.len() + missing == 0
            && !(F::HAS_PAYLOAD && Tcp::is_intact(src, self.address, segment));
        if !checked && !trimmed && !Tcp::is_intact(src, self.address, segment) {
            return counters.bad_checksum += 1;
        }
        let remote = SocketAddrV4::new(src, header.src_port.get());
        if let Some(allocator) = &mut self.allocator
            && Head::of(shim).is_some_and(|head| head.flags.contains(Flags::ECHO))
        {
            let flow = table::key(header.dst_port.get(), remote);
            allocator.on_echo(now, Passing { flow, shim });
        }
        let segment = Incoming {
            header,
            options: &TcpOptions::parse(options),
            shim,
            payload: F::HAS_PAYLOAD.then_some(payload),
            len: (payload.len() + missing) as u64,
            marked,
            trimmed,
            route: Route { class, entropy },
            hops,
            more_follow,
        };
        if trimmed {
            return self.take_trimmed(now, remote, &segment);
        }
        let slot = match self.connections.find(header.dst_port.get(), remote) {
            Some(slot) if segment.is_opening() && self.connections.at(slot).is_lingering() => {
                self.connections.at(slot).stop_lingering();
                self.follow_up(now, slot);
                None
            }
            found => found,
        };
        let Some(slot) = slot.or_else(|| self.admit(now, mac, remote, &segment)) else {
            return;
        };
        let connection = self.connections.at(slot);
        if connection.shim_tag() != segment.shim.first().copied() {
            return self.outbox.counters.unsupported += 1;
        }
        let was_half_open = !connection.is_announced();
        connection.on_segment(now, &segment, &mut self.outbox);
        if was_half_open && connection.is_announced() {
            self.half_open.remove(&connection.id.serial);
        }
        if connection.receiver_control.is_some() {
            self.show_to_receiver(now, slot, &segment);
        }
        self.follow_up(now, slot);
    }

    /// A trimmed segment is for the protocol's own receiver alone; to TCP it is lost.
    #[cold]
    fn take_trimmed(&mut self, now: Time, remote: SocketAddrV4, segment: &Incoming<'_>) {
        match self.connections.find(segment.header.dst_port.get(), remote) {
            Some(slot) if self.connections.at(slot).receiver_control.is_some() => {
                self.show_to_receiver(now, slot, segment);
            }
            Some(_) => self.outbox.counters.unsupported += 1,
            None => self.outbox.counters.no_connection += 1,
        }
    }

    /// Makes a connection for a segment that has none, or refuses it.
    #[cold]
    fn admit(
        &mut self,
        now: Time,
        mac: Mac,
        remote: SocketAddrV4,
        segment: &Incoming<'_>,
    ) -> Option<u32> {
        let port = segment.header.dst_port.get();
        let listener = self.listeners.get(&port).filter(|(transport, _)| {
            let tag = transport.protocol.profile().header.map(|header| header.tag);
            segment.is_opening() && tag == segment.shim.first().copied()
        });
        let Some(carrying) = listener.cloned() else {
            self.outbox.counters.no_connection += 1;
            self.outbox.counters.stray_acks += u64::from(segment.is_bare_ack());
            if !segment.has(TcpFlags::RST) {
                self.outbox.send(segment.refusal((mac, *remote.ip())));
            }
            return None;
        };
        if self.half_open.len() >= MAX_HANDSHAKES
            && let Some((_, oldest)) = self.half_open.pop_first()
        {
            self.outbox.counters.connections_shed += 1;
            self.forget(oldest);
        }
        if self.connections.len() >= self.max_connections {
            self.outbox.counters.connections_shed += 1;
            return None;
        }
        let ends = Ends {
            local: SocketAddrV4::new(self.address, port),
            remote,
            remote_mac: Some(mac),
        };
        let opening = Opening::Passive(self.random.bits() as u32);
        let id = self.connections.insert(|id| {
            Connection::new(now, id, ends, carrying, self.local, &self.pages, opening)
        });
        self.half_open.insert(id.serial, id.slot);
        self.attach_receiver(now, id.slot);
        Some(id.slot)
    }

    #[cold]
    fn take_arp(&mut self, now: Time, arp: &Arp) {
        if arp.sender_mac.is_multicast() {
            return self.outbox.counters.malformed += 1;
        }
        if arp.operation.get() == Arp::REQUEST {
            self.send_arp(Arp::REPLY, arp.sender_mac, arp.sender());
        }
        for id in self.resolver.learn(now, arp.sender(), arp.sender_mac) {
            self.connections.at(id.slot).resolve(now, arp.sender_mac);
            self.follow_up(now, id.slot);
        }
    }

    pub(super) fn send_arp(&mut self, operation: u16, mac: Mac, address: Ipv4Addr) {
        let target = if operation == Arp::REPLY {
            mac
        } else {
            Mac::default()
        };
        let arp = Arp::new(operation, (self.mac, self.address), (target, address));
        self.reply(mac, Ethernet::ARP, &[arp.as_bytes()]);
    }

    pub(super) fn reply(&mut self, dst: Mac, ether_type: u16, parts: &[&[u8]]) {
        if self.replies.len() >= MAX_REPLIES {
            return self.outbox.counters.replies_shed += 1;
        }
        let ethernet = Ethernet {
            dst,
            src: self.mac,
            ether_type: ether_type.into(),
        };
        self.replies
            .push_back([ethernet.as_bytes(), &parts.concat()].concat());
    }
}
