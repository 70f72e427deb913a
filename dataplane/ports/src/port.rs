//! One open port: its device, and the delay line in front of it.

use std::collections::VecDeque;

use weir_wire::{Bytes, Frame, Room, Time, Train};

use crate::device::{BATCH, Device};
use crate::health::Health;
use crate::pool::Pool;
use crate::{IoMode, Lateness, Packet, PortCounters, PortInfo};

/// A node sends at most this many bytes before the device is asked whether it can keep up.
const BURST: u64 = 32 << 10;
/// The burst for DPDK, where asking takes no system call. Frames then leave while they are still in
/// the L1 cache.
const DPDK_BURST: u64 = 8 << 10;

pub(crate) struct Port {
    pub(crate) device: Box<dyn Device>,
    pub(crate) info: PortInfo,
    pub(crate) counters: PortCounters,
    pub(crate) health: Health,
    /// The delay line, in order of time. The times are in a separate list, so that a device can
    /// take the frames as one slice.
    frames: VecDeque<Packet>,
    dues: VecDeque<Time>,
    /// No earlier than any of `dues`.
    latest: Time,
    /// The bytes that have entered the delay line, and their number at the next flush.
    pushed_bytes: u64,
    flush_at: u64,
    burst: u64,
    /// Whether the last flush found no room for a frame that was due.
    blocked: bool,
    device_busy: bool,
}

impl Port {
    pub(crate) fn new(device: Box<dyn Device>, info: PortInfo, health: Health) -> Self {
        let burst = match info.mode {
            IoMode::Dpdk => DPDK_BURST,
            _ => BURST,
        };
        Self {
            device,
            info,
            counters: PortCounters::default(),
            health,
            frames: VecDeque::with_capacity(4 * BATCH),
            dues: VecDeque::with_capacity(4 * BATCH),
            latest: Time::ZERO,
            pushed_bytes: 0,
            flush_at: burst,
            burst,
            blocked: false,
            device_busy: false,
        }
    }

    #[inline]
    pub(crate) fn has_room(&self) -> bool {
        !self.blocked
    }

    /// When a flush next has something to do.
    #[inline]
    pub(crate) fn deadline(&self) -> Time {
        if self.device_busy || self.blocked {
            return Time::ZERO;
        }
        self.dues.front().copied().unwrap_or(Time::NEVER)
    }

    /// Holds a frame until it is due, and returns whether it is time to flush.
    #[inline(always)]
    pub(crate) fn push(&mut self, due: Time, packet: Packet) -> bool {
        self.pushed_bytes += packet.size() as u64;
        if due >= self.latest {
            self.latest = due;
            self.dues.push_back(due);
            self.frames.push_back(packet);
        } else {
            self.overtake(due, packet);
        }
        self.pushed_bytes >= self.flush_at
    }

    /// What it takes before the next flush.
    #[inline]
    pub(crate) fn room(&self) -> Room {
        Room {
            frames: if self.blocked { 0 } else { usize::MAX },
            bytes: Bytes(self.flush_at.saturating_sub(self.pushed_bytes)),
        }
    }

    /// As [`Port::push`], for each of `frames`.
    #[inline(always)]
    pub(crate) fn push_train(
        &mut self,
        train: &Train,
        frames: impl Iterator<Item = Packet>,
    ) -> bool {
        let dues = train.dues();
        if dues.first().is_some_and(|&first| first >= self.latest) {
            self.dues.extend(dues);
            self.frames.extend(frames);
        } else {
            (dues.iter().zip(frames)).for_each(|(&due, packet)| self.overtake(due, packet));
        }
        self.latest = dues
            .last()
            .map_or(self.latest, |&last| self.latest.max(last));
        self.pushed_bytes += train.bytes().0;
        self.pushed_bytes >= self.flush_at
    }

    #[cold]
    fn overtake(&mut self, due: Time, packet: Packet) {
        let place = self.dues.partition_point(|&held| held <= due);
        self.dues.insert(place, due);
        self.frames.insert(place, packet);
    }

    /// Hands the device what is due, as far as it has room, and returns the number of frames.
    pub(crate) fn flush(&mut self, now: Time, pool: &mut Pool, lateness: &mut Lateness) -> usize {
        self.flush_at = self.pushed_bytes + self.burst;
        let due = match self.latest <= now {
            true => self.dues.len(),
            false => self.dues.partition_point(|&due| due <= now),
        };
        let mut handed = 0;
        while handed < due || self.device_busy {
            let (counters, frames) = (&mut self.counters, &mut self.frames);
            let before = frames.len();
            self.device_busy = self.device.transmit(pool, counters, frames, due - handed);
            handed += before - frames.len();
            if frames.len() == before || handed == due {
                break;
            }
        }
        let (first, second) = self.dues.as_slices();
        let in_first = handed.min(first.len());
        lateness.record_batch(now, &first[..in_first]);
        lateness.record_batch(now, &second[..handed - in_first]);
        self.dues.drain(..handed);
        self.counters.tx_packets += handed as u64;
        self.blocked = handed < due;
        handed
    }

    /// Looks after the port's health, and returns whether it has been nearly idle.
    pub(crate) fn check(&mut self) -> bool {
        let is_quiet = (self.health).check(&mut *self.device, self.counters.rx_packets);
        // Reading a card's counters can take a millisecond.
        if is_quiet || self.info.mode != IoMode::Dpdk {
            self.device.read_statistics(&mut self.counters);
        }
        self.health.explain(&self.counters.drops);
        is_quiet
    }

    /// The counters, with the device's own read afresh.
    pub(crate) fn read_counters(&mut self) -> PortCounters {
        self.device.read_statistics(&mut self.counters);
        self.health.explain(&self.counters.drops);
        let waiting: usize = self.frames.iter().map(Frame::size).sum();
        self.counters.tx_bytes = self.pushed_bytes - waiting as u64;
        self.counters
    }

    /// Frees the frames that never reached the device.
    pub(crate) fn discard(&mut self, pool: &mut Pool) {
        self.dues.clear();
        (self.latest, self.blocked) = (Time::ZERO, false);
        for packet in self.frames.drain(..) {
            self.counters.drops.tx_at_shutdown += 1;
            self.pushed_bytes -= packet.size() as u64;
            pool.free(packet);
        }
        self.flush_at = self.pushed_bytes + self.burst;
    }
}
