//! A node wrapped in its [`Border`], as a node for the driver.

use weir_ports::Packet;
use weir_wire::{Frame, Io, Node, PortId, Time, Transit};

use super::border::Border;

pub(super) struct Attached<'a, 'r, N> {
    pub(super) border: &'a mut Border<'r>,
    pub(super) node: &'a mut N,
    /// Whether the device may fill in checksums, for which frames must leave as they were built.
    offloads: bool,
    /// Arrivals for one port, which the node takes as a burst.
    admitted: Vec<Packet>,
}

impl<'a, 'r, N: Node<Packet>> Attached<'a, 'r, N> {
    pub(super) fn new(border: &'a mut Border<'r>, node: &'a mut N) -> Self {
        Self {
            offloads: border.is_transparent(),
            border,
            node,
            admitted: Vec::new(),
        }
    }

    #[inline]
    fn deliver(&mut self, now: Time, port: PortId, io: &mut impl Io<Frame = Packet>) {
        if !self.admitted.is_empty() {
            let io = &mut BorderIo::new(self.border, self.offloads, now, io);
            (self.node).receive_burst(now, port, self.admitted.drain(..), io);
        }
    }

    /// Sends the border's own frames at once. They take no time on the modelled link.
    #[cold]
    fn send_outbox(&mut self, now: Time, io: &mut impl Io<Frame = Packet>) {
        for (port, bytes) in std::mem::take(&mut self.border.outbox) {
            if let Some(mut frame) = io.alloc(bytes.len()) {
                frame.bytes_mut().copy_from_slice(&bytes);
                self.border.tag(port, &mut frame);
                let (start, due) = (now, now);
                io.send(self.border.device_of(port), Transit { start, due }, frame);
            }
        }
    }
}

impl<N: Node<Packet>> Node<Packet> for Attached<'_, '_, N> {
    fn receive(
        &mut self,
        now: Time,
        device: PortId,
        frame: Packet,
        io: &mut impl Io<Frame = Packet>,
    ) {
        self.receive_burst(now, device, std::iter::once(frame), io);
    }

    #[inline]
    fn receive_burst(
        &mut self,
        now: Time,
        device: PortId,
        frames: impl Iterator<Item = Packet>,
        io: &mut impl Io<Frame = Packet>,
    ) {
        let mut current = PortId(0);
        for mut frame in frames {
            let Some(port) = self.border.admit(device, &mut frame) else {
                io.free(frame);
                continue;
            };
            if port != current {
                self.deliver(now, std::mem::replace(&mut current, port), io);
            }
            self.admitted.push(frame);
        }
        self.deliver(now, current, io);
    }

    #[inline]
    fn advance(&mut self, now: Time, io: &mut impl Io<Frame = Packet>) {
        if !self.border.outbox.is_empty() {
            self.send_outbox(now, io);
        }
        let io = &mut BorderIo::new(self.border, self.offloads, now, io);
        self.node.advance(now, io);
    }

    #[inline]
    fn deadline(&self) -> Time {
        match self.border.outbox.is_empty() {
            true => self.node.deadline(),
            false => Time::ZERO,
        }
    }

    fn release(&mut self, io: &mut impl Io<Frame = Packet>) {
        self.node.release(io);
    }
}

/// An empty node for the time before the run, when only ARP and probes are sent.
pub(super) struct Idle;

impl Node<Packet> for Idle {
    fn receive(&mut self, _: Time, _: PortId, frame: Packet, io: &mut impl Io<Frame = Packet>) {
        io.free(frame);
    }

    fn advance(&mut self, _: Time, _: &mut impl Io<Frame = Packet>) {}

    fn deadline(&self) -> Time {
        Time::NEVER
    }

    fn release(&mut self, _: &mut impl Io<Frame = Packet>) {}
}

/// The [`Io`] that the inner node sees: the driver's pool, and the topology's ports.
struct BorderIo<'a, 'r, I> {
    border: &'a mut Border<'r>,
    offloads: bool,
    now: Time,
    io: &'a mut I,
}

impl<'a, 'r, I> BorderIo<'a, 'r, I> {
    #[inline]
    fn new(border: &'a mut Border<'r>, offloads: bool, now: Time, io: &'a mut I) -> Self {
        Self {
            border,
            offloads,
            now,
            io,
        }
    }
}

impl<I: Io<Frame = Packet>> Io for BorderIo<'_, '_, I> {
    type Frame = Packet;

    #[inline]
    fn alloc(&mut self, size: usize) -> Option<Packet> {
        self.io.alloc(size)
    }

    #[inline]
    fn free(&mut self, frame: Packet) {
        self.io.free(frame);
    }

    #[inline]
    fn has_room(&self, port: PortId) -> bool {
        self.io.has_room(self.border.device_of(port))
    }

    #[inline]
    fn send(&mut self, port: PortId, transit: Transit, mut frame: Packet) {
        match self
            .border
            .dispatch(self.now, port, transit.due, &mut frame)
        {
            true => self.io.send(self.border.device_of(port), transit, frame),
            false => self.io.free(frame),
        }
    }

    #[inline]
    fn offload_checksum(&mut self, port: PortId, frame: &mut Packet) -> bool {
        self.offloads && self.io.offload_checksum(self.border.device_of(port), frame)
    }
}
