//! AF_XDP ports: a socket on every receive queue, all on the driver's pool.

mod multi_buffer;
mod open;
mod program;
mod queue;
mod ring;

use std::collections::VecDeque;
use std::os::fd::{OwnedFd, RawFd};
use std::time::Instant;

use weir_wire::{Bytes, Frame, Rate, wire_size};

use self::multi_buffer::{Arrival, MAX_CHUNK, Unsent, next_fragment};
pub(crate) use self::open::open;
pub(crate) use self::queue::Umem;
use self::queue::{Queue, Xsk};
use crate::backlog::Backlog;
use crate::device::{BATCH, Device};
use crate::interface::TagsKept;
use crate::pool::Pool;
use crate::sys::Socket;
use crate::{Packet, PortCounters, offload};

struct XdpDevice<S = Socket> {
    /// Dropped first, so that frames go back to the kernel before the sockets close.
    _link: Option<OwnedFd>,
    /// Frames leave by the first queue alone, which keeps them in order.
    queues: Vec<Queue<S>>,
    zero_copy: bool,
    /// Whether the sender can be a kernel that leaves its checksums to the device.
    is_virtual: bool,
    /// The lengths of the descriptors that the device has not completed, and their size on the wire.
    uncompleted: VecDeque<u16>,
    uncompleted_bytes: Bytes,
    unsent: Unsent,
    backlog: Backlog,
    /// Arrivals that the kernel delivered, but that are longer than any frame of ours.
    oversize: u64,
    _promiscuous: Option<Socket>,
    _tags: Option<TagsKept>,
}

impl<S: Xsk> XdpDevice<S> {
    fn new(queues: Vec<Queue<S>>, zero_copy: bool, backlog: Bytes) -> Self {
        Self {
            _link: None,
            uncompleted: VecDeque::with_capacity(queues[0].transmit.size() as usize),
            queues,
            zero_copy,
            is_virtual: false,
            uncompleted_bytes: Bytes::ZERO,
            unsent: Unsent::default(),
            backlog: Backlog::new(backlog),
            oversize: 0,
            _promiscuous: None,
            _tags: None,
        }
    }

    /// Has the kernel send what is in the transmit ring.
    fn kick(&mut self, counters: &mut PortCounters) {
        let queue = &self.queues[0];
        let mut waiting = queue.transmit.len();
        // When it copies, the kernel sends only within the call, and only so many at a time.
        while waiting > 0 && (!self.zero_copy || queue.transmit.needs_wakeup()) {
            let error = queue.socket.wake_transmit().err();
            let left = queue.transmit.len();
            if self.zero_copy || left == waiting {
                break;
            }
            // The call stops at a frame that the device dropped.
            let refused = error.and_then(|error| error.raw_os_error()) == Some(libc::EBUSY);
            counters.drops.tx_refused += u64::from(refused);
            waiting = left;
        }
    }

    fn reap(&mut self, pool: &mut Pool) {
        self.queues[0].completion.consume(u32::MAX, |offset| {
            if self.unsent.complete(offset, pool) {
                // SAFETY: the kernel completes each descriptor once, and this was the frame's last.
                let packet = unsafe { pool.take_back(offset, 0) };
                pool.free(packet);
            }
            if let Some(length) = self.uncompleted.pop_front() {
                self.uncompleted_bytes -= wire_size(length.into());
            }
        });
        self.backlog.at_most(self.uncompleted_bytes);
    }

    /// Lets the backlog drain, but for the frames that the driver has not even taken.
    fn drain(&mut self) {
        if self.backlog.drains() {
            self.backlog.drain(Instant::now);
            let untaken = self.queues[0].transmit.len() as usize;
            let lengths = self.uncompleted.iter().rev().take(untaken);
            let bytes = lengths.map(|&length| wire_size(length.into()).0);
            self.backlog.at_least(Bytes(bytes.sum()));
        }
    }
}

impl<S: Xsk> Device for XdpDevice<S> {
    fn receive(&mut self, pool: &mut Pool, counters: &mut PortCounters, into: &mut Vec<Packet>) {
        for queue in &mut self.queues {
            queue.credit += queue.receive.consume(BATCH as u32, |arrival| {
                // SAFETY: the descriptor has just left the receive ring.
                let mut packet = match unsafe { queue.reassembly.add(arrival, pool) } {
                    Arrival::Whole(packet) => packet,
                    Arrival::Partial => return,
                    Arrival::Oversize => return self.oversize += 1,
                };
                if self.is_virtual && offload::complete_if_partial(packet.bytes_mut()) {
                    counters.checksums_completed += 1;
                }
                into.push(packet);
            });
            queue.refill(pool);
            if self.zero_copy && queue.fill.needs_wakeup() && queue.fill.len() > 0 {
                let _ = queue.socket.wake_receive();
            }
        }
    }

    fn transmit(
        &mut self,
        pool: &mut Pool,
        counters: &mut PortCounters,
        frames: &mut VecDeque<Packet>,
        due: usize,
    ) -> bool {
        self.reap(pool);
        self.drain();
        let ring = &mut self.queues[0].transmit;
        // A frame is begun only if the ring has room for all its fragments.
        let most = ring.size() as usize - pool.buffer_size().div_ceil(MAX_CHUNK);
        let (mut left, mut rest) = (due.min(BATCH), 0..0);
        ring.produce(|| {
            if rest.is_empty() {
                left = left.checked_sub(1)?;
                if self.backlog.room() == Bytes::ZERO || self.uncompleted.len() > most {
                    return None;
                }
                let mut packet = frames.pop_front()?;
                if !pool.move_from_mbuf(&mut packet) {
                    counters.drops.tx_no_buffer += 1;
                    pool.free(packet);
                    return None;
                }
                let (size, start) = (packet.size() as u64, pool.lend(packet));
                rest = start..start + size;
            }
            let fragment = next_fragment(&mut rest);
            let length = fragment.len as usize;
            self.unsent.add(fragment.addr, pool);
            self.uncompleted.push_back(length as u16);
            self.uncompleted_bytes += wire_size(length);
            self.backlog.add(length);
            Some(fragment)
        });
        self.kick(counters);
        self.reap(pool);
        !self.backlog.is_empty()
    }

    fn read_statistics(&mut self, counters: &mut PortCounters) {
        let drops = &mut counters.drops;
        (drops.rx_overrun, drops.rx_oversize) = (0, self.oversize);
        for seen in self.queues.iter().flat_map(|q| q.socket.statistics()) {
            // `rx_dropped` counts frames that were too long, and those that found no buffer.
            let unbuffered = seen.rx_dropped.min(seen.rx_fill_ring_empty_descs);
            drops.rx_overrun += seen.rx_ring_full + unbuffered;
            drops.rx_oversize += seen.rx_dropped - unbuffered;
        }
    }

    fn is_removed(&mut self) -> bool {
        let error = self.queues[0].socket.wake_receive().err();
        error.and_then(|error| error.raw_os_error()) == Some(libc::ENXIO)
    }

    fn set_speed(&mut self, speed: Option<Rate>) {
        // In copy mode completions are prompt, and a veth's reported speed is meaningless.
        self.backlog.set_speed(speed.filter(|_| self.zero_copy));
    }

    fn descriptors(&self) -> Vec<RawFd> {
        Vec::from_iter(self.queues.iter().map(|queue| queue.socket.descriptor()))
    }

    fn share_queues(&mut self, given: &dyn Fn(u32) -> bool) -> Option<Box<dyn Device>> {
        let taken = self.queues.extract_if(1.., |queue| given(queue.number));
        let queues: Vec<_> = taken.collect();
        (!queues.is_empty()).then(|| {
            Box::new(Self {
                is_virtual: self.is_virtual,
                ..Self::new(queues, self.zero_copy, Bytes::ZERO)
            }) as _
        })
    }
}

#[cfg(test)]
mod tests;
