//! Queueing delay (sojourn time).
//!
//! A switch's frames are timed from outside, between their arrival and the driver's `send`. So the
//! switch itself carries no timestamps, and is no slower where nothing is measured.

use hdrhistogram::Histogram;
use rustc_hash::FxHashMap;
use weir_scenario::records::QueueRecord;
use weir_switch::QueueMeter;
use weir_topology::Endpoint;
use weir_wire::{Frame, Io, PortId, Room, Span, Time, Train, Transit, cache};

/// A histogram takes about as much memory as this many delays.
const BATCH: usize = 2048;
const DIGITS: u8 = 2;

/// The distribution of the delays in one queue.
#[derive(Clone, Debug, Default)]
pub struct DelayMeter {
    /// Frames that found the link free.
    undelayed: u64,
    /// The delays of the others, in nanoseconds to two digits.
    delayed: Option<Box<Histogram<u64>>>,
    /// The latest of those, not yet counted. In a large network a histogram is seldom in the cache,
    /// so it is filled in batches.
    latest: Vec<u32>,
    total_picos: u128,
    longest: Span,
}

fn empty_histogram() -> Box<Histogram<u64>> {
    // It grows for delays over a millisecond.
    let mut bins = Histogram::new_with_max(1_000_000, DIGITS).expect("two digits are allowed");
    bins.auto(true);
    Box::new(bins)
}

fn count(bins: &mut Histogram<u64>, nanos: impl IntoIterator<Item = u64>) {
    for nanos in nanos {
        (bins.record(nanos)).expect("the histogram grows to hold any span");
    }
}

impl DelayMeter {
    /// Notes a frame that has waited for `delay`.
    #[inline]
    pub fn note(&mut self, delay: Span) {
        if delay == Span::ZERO {
            return self.undelayed += 1;
        }
        self.total_picos += u128::from(delay.as_picos());
        self.longest = self.longest.max(delay);
        match u32::try_from(delay.as_nanos()) {
            Ok(nanos) if self.latest.len() < BATCH => self.latest.push(nanos),
            _ => self.count_latest_and(delay),
        }
    }

    #[cold]
    fn count_latest_and(&mut self, delay: Span) {
        let bins = self.delayed.get_or_insert_with(empty_histogram);
        count(bins, self.latest.drain(..).map(u64::from));
        count(bins, [delay.as_nanos()]);
    }

    /// The greatest delay of each bin that is in use, in nanoseconds, with its count.
    fn bins(&self) -> Vec<(u64, u64)> {
        let latest = self.latest.iter().copied().map(u64::from);
        if let Some(mut bins) = self.delayed.clone() {
            count(&mut bins, latest);
            let bins = bins.iter_recorded();
            return Vec::from_iter(bins.map(|bin| (bin.value_iterated_to(), bin.count_at_value())));
        }
        // Sorting a few delays is quicker than passing every bin of a histogram.
        let scale = Histogram::<u64>::new(DIGITS).expect("two digits are allowed");
        let mut tops = Vec::from_iter(latest.map(|nanos| scale.highest_equivalent(nanos)));
        tops.sort_unstable();
        Vec::from_iter(tops.chunk_by(u64::eq).map(|bin| (bin[0], bin.len() as u64)))
    }

    /// The record of the queue at `port`, which has these delays and these `lengths`.
    pub fn record(&self, port: Endpoint, lengths: &QueueMeter) -> QueueRecord {
        let mut record = QueueRecord::new(port, lengths.time_at_length().to_vec());
        let bins = self.bins().into_iter();
        let bins = bins.map(|(nanos, count)| (Span::from_nanos(nanos).min(self.longest), count));
        let undelayed = (self.undelayed > 0).then_some((Span::ZERO, self.undelayed));
        record.delays.extend(undelayed.into_iter().chain(bins));
        let frames: u64 = record.delays.iter().map(|bin| bin.1).sum();
        record.mean_delay = Span::from_picos((self.total_picos / u128::from(frames.max(1))) as u64);
        record
    }
}

/// Times the frames in one switch. A frame that does not know its own [arrival](Frame::arrival) is
/// known by the address of its bytes, which do not move while a node holds it.
pub(crate) struct SojournTimer {
    /// The frame being received, which often leaves at once and so needs no entry in `waiting`.
    arriving: Option<(usize, Time)>,
    waiting: FxHashMap<usize, Time>,
    /// One for each port.
    pub(crate) meters: Vec<DelayMeter>,
}

#[inline(always)]
fn address(frame: &impl Frame) -> usize {
    frame.bytes().as_ptr().addr()
}

impl SojournTimer {
    pub(crate) fn new(ports: usize) -> Self {
        Self {
            arriving: None,
            waiting: FxHashMap::default(),
            meters: vec![DelayMeter::default(); ports],
        }
    }

    /// As [`Node::prefetch`](weir_wire::Node::prefetch).
    #[inline]
    pub(crate) fn prefetch(&self, depth: u8) {
        match depth {
            2 => cache::prefetch(&self.meters[..]),
            3 => (self.meters.iter())
                .for_each(|meter| cache::prefetch_line(meter.latest.as_ptr_range().end)),
            _ => {}
        }
    }

    /// Starts timing `frame`, which the switch is about to receive.
    #[inline(always)]
    pub(crate) fn start(&mut self, now: Time, frame: &impl Frame) {
        if frame.arrival().is_none()
            && let Some((address, since)) = self.arriving.replace((address(frame), now))
        {
            self.waiting.insert(address, since);
        }
    }

    /// When `frame` arrived, unless it is a copy that a link has made.
    #[inline(always)]
    fn stop(&mut self, frame: &impl Frame) -> Option<Time> {
        frame.arrival().or_else(|| self.look_up(address(frame)))
    }

    #[inline]
    fn look_up(&mut self, address: usize) -> Option<Time> {
        match self.arriving.take_if(|arriving| arriving.0 == address) {
            Some((_, since)) => Some(since),
            None => self.waiting.remove(&address),
        }
    }

    #[inline(always)]
    fn note_departure(&mut self, port: PortId, transit: Transit, frame: &impl Frame) {
        if let Some(since) = self.stop(frame) {
            self.meters[port.index()].note(transit.start - since);
        }
    }

    /// `io`, for the switch to use.
    #[inline(always)]
    pub(crate) fn watching<'a, I>(&'a mut self, io: &'a mut I) -> Timed<'a, I> {
        Timed { watch: self, io }
    }
}

/// A driver's [`Io`] that shows a [`SojournTimer`] every frame that leaves.
pub(crate) struct Timed<'a, I> {
    watch: &'a mut SojournTimer,
    io: &'a mut I,
}

impl<I: Io> Io for Timed<'_, I> {
    type Frame = I::Frame;

    #[inline(always)]
    fn alloc(&mut self, size: usize) -> Option<I::Frame> {
        self.io.alloc(size)
    }

    #[inline(always)]
    fn free(&mut self, frame: I::Frame) {
        self.watch.stop(&frame);
        self.io.free(frame);
    }

    #[inline(always)]
    fn has_room(&self, port: PortId) -> bool {
        self.io.has_room(port)
    }

    #[inline(always)]
    fn send(&mut self, port: PortId, transit: Transit, frame: I::Frame) {
        self.watch.note_departure(port, transit, &frame);
        self.io.send(port, transit, frame);
    }

    #[inline(always)]
    fn room(&self, port: PortId) -> Option<Room> {
        self.io.room(port)
    }

    #[inline(always)]
    fn send_train(&mut self, port: PortId, train: &Train, frames: impl Iterator<Item = I::Frame>) {
        let frames = frames.zip(train.transits()).map(|(frame, transit)| {
            self.watch.note_departure(port, transit, &frame);
            frame
        });
        self.io.send_train(port, train, frames);
    }

    #[inline(always)]
    fn offload_checksum(&mut self, port: PortId, frame: &mut I::Frame) -> bool {
        self.io.offload_checksum(port, frame)
    }

    #[inline(always)]
    fn duplicate(&mut self, frame: &I::Frame) -> Option<I::Frame> {
        self.io.duplicate(frame)
    }
}
