//! A Linux host's port: a FIFO and the modelled link, behind a TAP device.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{Read, Write};
use std::net::Ipv4Addr;
use std::os::fd::{AsRawFd, RawFd};

use weir_controller::NodeId;
use weir_rig::HostQueue;
use weir_scenario::Plan;
use weir_wire::header::{Ethernet, Mac};
use weir_wire::{Frame, Io, Link, LinkConfig, Mtu, PortId, Random, Time};

/// The frames that may wait for the link: Linux's usual `txqueuelen`.
const QUEUE: usize = 1000;
/// The most frames taken at once, so that a flood cannot hold up the loop.
const BATCH: usize = 256;

pub(super) struct Nic {
    tap: File,
    mtu: Mtu,
    /// Takes each frame from the kernel. Its one byte to spare shows a frame that is too long.
    buffer: Vec<u8>,
    pub(super) link: Link,
    /// The frames that wait, each with when it came.
    queue: VecDeque<(Time, Vec<u8>)>,
    meters: HostQueue,
    /// The time up to which all work is done.
    clock: Time,
}

impl Nic {
    pub(super) fn new(plan: &Plan, host: NodeId, tap: File) -> Self {
        let uplink = plan.topology.uplink(host);
        let config = LinkConfig {
            rate: Some(uplink.rate),
            delay: uplink.delay,
            impairments: uplink.impairments,
        };
        let random = |purpose| Random::new(plan.seed, purpose, host.address().to_bits().into());
        Self {
            tap,
            mtu: plan.mtu(),
            buffer: vec![0; plan.mtu().frame() + 1],
            link: Link::new(PortId(0), config, random("host link"))
                .with_jitter(plan.jitter(host), random("jitter")),
            queue: VecDeque::new(),
            meters: HostQueue::default(),
            clock: Time::ZERO,
        }
    }

    /// Is readable while the kernel has frames to send.
    pub(super) fn descriptor(&self) -> RawFd {
        self.tap.as_raw_fd()
    }

    /// Hands a frame to the kernel, which refuses it only if the user has taken the link down.
    pub(super) fn deliver(&mut self, frame: &[u8]) {
        let _ = self.tap.write(frame);
    }

    /// Queues what the kernel has sent.
    pub(super) fn collect(&mut self, now: Time, io: &mut impl Io) {
        self.transmit(now, io);
        for _ in 0..BATCH {
            let Ok(size @ 1..) = self.tap.read(&mut self.buffer) else {
                return;
            };
            if size > self.mtu.frame() || self.queue.len() == QUEUE {
                self.meters.drops += 1;
                continue;
            }
            if self.queue.is_empty() {
                self.link.idle_until(self.clock);
            }
            self.queue
                .push_back((self.clock, addressed(&self.buffer[..size])));
            self.transmit(now, io);
        }
    }

    /// Sends the frames whose turn has come by `now`.
    pub(super) fn transmit(&mut self, now: Time, io: &mut impl Io) {
        while self.link.free_at() <= now
            && let Some((since, bytes)) = self.queue.front()
        {
            let room = io.has_room(self.link.port());
            let Some(mut frame) = room.then(|| io.alloc(bytes.len())).flatten() else {
                self.link.idle_until(now);
                break;
            };
            frame.bytes_mut().copy_from_slice(bytes);
            self.meters.delays.note(self.link.free_at() - *since);
            self.queue.pop_front();
            self.note_queue(self.link.free_at());
            self.link.transmit(frame, io);
        }
        self.note_queue(now);
    }

    fn note_queue(&mut self, at: Time) {
        self.clock = self.clock.max(at);
        self.meters.lengths.set(self.clock, self.queue.len() as u32);
    }

    /// When the next frame can leave.
    pub(super) fn departure(&self) -> Time {
        match self.queue.is_empty() {
            true => Time::NEVER,
            false => self.link.free_at(),
        }
    }

    /// The queue's meters, brought up to `now`.
    pub(super) fn meters(&mut self, now: Time) -> &mut HostQueue {
        self.note_queue(now);
        &mut self.meters
    }
}

/// `frame` with the MAC address that follows from its destination. So no flow waits for ARP, as
/// none does on Weir's hosts.
fn addressed(frame: &[u8]) -> Vec<u8> {
    const TYPE: usize = 12;
    const DESTINATION: usize = Ethernet::LEN + 16;
    let mut frame = frame.to_vec();
    if let Some(&address) = frame.get(DESTINATION..).and_then(<[u8]>::first_chunk::<4>)
        && frame[TYPE..Ethernet::LEN] == Ethernet::IPV4.to_be_bytes()
    {
        frame[..6].copy_from_slice(&Mac::derived_from(Ipv4Addr::from(address)).0);
    }
    frame
}
