//! The packet path of a DPDK port.

use std::collections::VecDeque;
use std::os::fd::RawFd;
use std::sync::Arc;
use std::time::Instant;

use weir_dpdk_sys as sys;
use weir_wire::{Bytes, Frame, Rate, wire_size};

use super::ethdev::Ethdev;
use super::fence::Fence;
use crate::backlog::Backlog;
use crate::device::{BATCH, Device, Link};
use crate::pool::Pool;
use crate::{Packet, PortCounters};

const _: () = assert!(BATCH == sys::WEIR_BURST as usize);
const _: () = assert!(size_of::<Packet>() == size_of::<sys::weir_frame>());

/// Some queues of a device. No other value uses them, so DPDK's rule of one thread a queue holds.
pub(super) struct DpdkDevice {
    ethdev: Arc<Ethdev>,
    receive_queues: Vec<u16>,
    /// `None` for a share that only receives.
    transmit_queue: Option<u16>,
    /// DPDK reports no completions, so the backlog is estimated only on a link with a known speed.
    backlog: Backlog,
}

impl DpdkDevice {
    pub(super) fn new(
        ethdev: Arc<Ethdev>,
        receive_queues: Vec<u16>,
        transmit_queue: Option<u16>,
        backlog: Bytes,
    ) -> Self {
        Self {
            ethdev,
            receive_queues,
            transmit_queue,
            backlog: Backlog::new(backlog),
        }
    }

    /// How many of `frames` the backlog has room for.
    fn admit(&mut self, frames: &[Packet]) -> usize {
        self.backlog.drain(Instant::now);
        let mut room = self.backlog.room().0 as i64;
        let fitting = frames.iter().take_while(|frame| {
            let fits = room > 0;
            room -= wire_size(frame.size()).0 as i64;
            fits
        });
        fitting.count()
    }
}

impl Device for DpdkDevice {
    fn receive(&mut self, pool: &mut Pool, counters: &mut PortCounters, into: &mut Vec<Packet>) {
        let (port, oversize) = (self.ethdev.port, &mut counters.drops.rx_oversize);
        let longest = pool.capacity() as u16;
        let _fenced = self.ethdev.fence.as_ref().map(Fence::enter);
        for &queue in &self.receive_queues {
            into.reserve(BATCH);
            let spare = into.spare_capacity_mut().as_mut_ptr().cast();
            // SAFETY: the queue is started and ours. There is room for a burst, and the shim
            // writes frames that own their mbufs, in the layout of `Packet`.
            unsafe {
                let count = sys::weir_receive(port, queue, spare, longest, oversize);
                into.set_len(into.len() + count as usize);
                pool.mbufs_held += count as isize;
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
        let Some(queue) = self.transmit_queue else {
            return false;
        };
        let (front, _) = frames.as_mut_slices();
        let mut count = due.min(front.len()).min(BATCH);
        if self.backlog.drains() {
            count = self.admit(&front[..count]);
        }
        // Folding lets the common case, in which all are mbufs, be tested without branches.
        if !(front[..count].iter()).fold(true, |all, frame| all & frame.is_mbuf()) {
            let offered = front[..count].iter_mut();
            count = offered
                .map_while(|f| pool.move_to_mbuf(f).then_some(()))
                .count();
            if count == 0 {
                counters.drops.tx_no_buffer += 1;
                frames.drain(..1).for_each(|frame| pool.free(frame));
                return false;
            }
        }
        let (port, offered) = (self.ethdev.port, front.as_ptr().cast());
        let _fenced = self.ethdev.fence.as_ref().map(Fence::enter);
        // SAFETY: the queue is started and ours, and these frames are mbufs. The packets of those
        // that the device takes end here.
        let taken = unsafe { sys::weir_transmit(port, queue, offered, count as u32) };
        if self.backlog.drains() {
            // A packet's length is in its handle, which the device does not touch.
            (front[..taken as usize].iter()).for_each(|frame| self.backlog.add(frame.size()));
        }
        frames.drain(..taken as usize);
        pool.mbufs_held -= taken as isize;
        false
    }

    fn read_statistics(&mut self, counters: &mut PortCounters) {
        let mut seen = sys::rte_eth_stats::default();
        // The counts are the whole device's, so only one share reports them.
        if self.transmit_queue.is_some()
            // SAFETY: the port is open, and the call only fills `seen`.
            && unsafe { sys::rte_eth_stats_get(self.ethdev.port, &mut seen) } == 0
        {
            counters.drops.rx_overrun = seen.imissed;
            counters.drops.rx_errors = seen.ierrors;
        }
    }

    fn is_removed(&mut self) -> bool {
        self.transmit_queue.is_some() && self.ethdev.is_removed()
    }

    fn link(&mut self) -> Option<Link> {
        self.transmit_queue.and_then(|_| self.ethdev.link())
    }

    fn set_speed(&mut self, speed: Option<Rate>) {
        self.backlog.set_speed(speed);
    }

    fn descriptors(&self) -> Vec<RawFd> {
        Vec::new()
    }

    fn share_queues(&mut self, given: &dyn Fn(u32) -> bool) -> Option<Box<dyn Device>> {
        let taken = (self.receive_queues).extract_if(1.., |queue| given(u32::from(*queue)));
        let receive_queues: Vec<_> = taken.collect();
        (!receive_queues.is_empty()).then(|| {
            let ethdev = Arc::clone(&self.ethdev);
            Box::new(Self::new(ethdev, receive_queues, None, Bytes::ZERO)) as _
        })
    }
}
