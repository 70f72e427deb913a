//! One direction of a link: the serialiser, the propagation delay, jitter and injected faults.

use crate::{
    ByteTime, Bytes, Frame, Io, PortId, Random, Rate, Room, Span, Time, Train, Transit, wire_size,
};

/// Faults that a link injects, each drawn independently for every frame.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Impairments {
    /// The probability that a frame is lost.
    pub loss: f64,
    /// The probability that a frame arrives twice.
    pub duplicate: f64,
    /// The probability that a frame is held back, so that later ones overtake it.
    pub reorder: f64,
    /// The longest that a frame is held back; the time is uniform up to this.
    pub reorder_delay: Span,
}

/// The settings of one direction of a link.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct LinkConfig {
    /// The line rate. Without one, frames leave as fast as the device takes them.
    pub rate: Option<Rate>,
    /// The propagation delay.
    pub delay: Span,
    /// Injected faults.
    pub impairments: Impairments,
}

/// What a link has carried. Lost frames count as sent too: they used the link.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct LinkCounters {
    /// Frames serialised.
    pub packets: u64,
    /// Their size on the wire.
    pub wire_bytes: Bytes,
    /// Frames lost to [`Impairments::loss`].
    pub lost: u64,
    /// Frames sent while the link was down.
    pub lost_while_down: u64,
    /// Extra frames made by [`Impairments::duplicate`].
    pub duplicated: u64,
}

/// A random extra delay for each frame. It keeps their order, and leaves the serialiser alone.
#[derive(Debug)]
struct Jitter {
    most: Span,
    random: Random,
    /// When the frame before arrives.
    last_due: Time,
}

impl Jitter {
    #[inline]
    fn delay(&mut self, due: Time) -> Time {
        let extra = Span::from_picos(self.random.below(self.most.as_picos()));
        self.last_due = self.last_due.max(due + extra);
        self.last_due
    }
}

/// The sending end of a link.
#[derive(Debug)]
pub struct Link {
    port: PortId,
    byte_time: ByteTime,
    free_at: Time,
    up: bool,
    config: LinkConfig,
    /// Present only on a link with impairments.
    faults: Option<Random>,
    jitter: Option<Box<Jitter>>,
    /// Whether the link is up and has neither, so that every frame takes exactly the delay.
    exact: bool,
    counters: LinkCounters,
}

impl Link {
    /// The link that leaves by `port`. `random` decides which frames are impaired.
    pub fn new(port: PortId, config: LinkConfig, random: Random) -> Self {
        let faults = config.impairments;
        let impaired = faults.loss > 0.0 || faults.duplicate > 0.0 || faults.reorder > 0.0;
        Self {
            port,
            byte_time: config.rate.map(ByteTime::new).unwrap_or_default(),
            free_at: Time::ZERO,
            up: true,
            config,
            faults: impaired.then_some(random),
            jitter: None,
            exact: !impaired,
            counters: LinkCounters::default(),
        }
    }

    /// Delays each frame by a further time, uniform up to `most`, but never past the next frame.
    /// The link's throughput is unchanged.
    pub fn with_jitter(mut self, most: Span, random: Random) -> Self {
        let jitter = Jitter {
            most,
            random,
            last_due: Time::ZERO,
        };
        self.jitter = (most > Span::ZERO).then(|| Box::new(jitter));
        self.set_up(self.up);
        self
    }

    /// The port that the link leaves by.
    #[inline]
    pub fn port(&self) -> PortId {
        self.port
    }

    /// The link's settings.
    pub fn config(&self) -> &LinkConfig {
        &self.config
    }

    /// What the link has carried.
    pub fn counters(&self) -> &LinkCounters {
        &self.counters
    }

    /// When the serialiser can start the next frame.
    #[inline]
    pub fn free_at(&self) -> Time {
        self.free_at
    }

    /// Notes that nothing was sent before `now`, so that the idle time is not made up in a burst.
    #[inline]
    pub fn idle_until(&mut self, now: Time) {
        self.free_at = self.free_at.max(now);
    }

    /// Fetches its jitter, at `depth` 0, and then that one's random numbers.
    #[doc(hidden)]
    #[inline]
    pub fn prefetch(&self, depth: u8) {
        match (&self.jitter, depth) {
            (Some(jitter), 0) => crate::cache::prefetch(&**jitter),
            (Some(jitter), _) => jitter.random.prefetch(),
            (None, _) => {}
        }
    }

    /// Changes the line rate, from the next frame on.
    pub fn set_rate(&mut self, rate: Option<Rate>) {
        self.config.rate = rate;
        self.byte_time = rate.map(ByteTime::new).unwrap_or_default();
    }

    /// Cuts or mends the link. A link that is down loses every frame.
    pub fn set_up(&mut self, up: bool) {
        self.up = up;
        self.exact = up && self.faults.is_none() && self.jitter.is_none();
    }

    /// Serialises `frame`, starting at [`Link::free_at`].
    #[inline(always)]
    pub fn transmit<F: Frame>(&mut self, frame: F, io: &mut impl Io<Frame = F>) {
        let size = wire_size(frame.size());
        let start = self.free_at;
        self.free_at += self.byte_time.charge(size);
        self.counters.packets += 1;
        self.counters.wire_bytes += size;
        let due = self.free_at + self.config.delay;
        if self.exact {
            io.send(self.port, Transit { start, due }, frame);
        } else if let (Some(jitter), None, true) = (&mut self.jitter, &self.faults, self.up) {
            let due = jitter.delay(due);
            io.send(self.port, Transit { start, due }, frame);
        } else {
            self.impair(Transit { start, due }, frame, io);
        }
    }

    /// Serialises frames back to back, for as long as the port has room. `next` is told when each
    /// would start.
    #[inline(always)]
    pub fn transmit_burst<F: Frame>(
        &mut self,
        io: &mut impl Io<Frame = F>,
        mut next: impl FnMut(Time) -> Option<F>,
    ) {
        while io.has_room(self.port)
            && let Some(frame) = next(self.free_at)
        {
            self.transmit(frame, io);
        }
    }

    /// Whether every frame takes exactly the delay: the link is up, without faults or jitter.
    #[inline]
    #[doc(hidden)]
    pub fn is_exact(&self) -> bool {
        self.exact
    }

    /// Serialises the frames that start by `until` and fit `room`, and puts their times in `train`.
    /// It takes the length of each from `sizes`, and no more. The link must be
    /// [exact](Link::is_exact), and the caller must [send](Io::send_train) the frames.
    #[inline(always)]
    #[doc(hidden)]
    pub fn schedule(
        &mut self,
        until: Time,
        room: Room,
        sizes: impl Iterator<Item = usize>,
        train: &mut Train,
    ) {
        let (delay, byte_time) = (self.config.delay, self.byte_time);
        let first = self.free_at + delay;
        let (mut len, mut bytes, mut wire_bytes) = (0, 0, 0);
        let [head, dues @ ..] = &mut train.edges;
        *head = first;
        if self.free_at <= until && room.bytes.0 > 0 {
            let time = until - self.free_at;
            for (due, size) in dues[..room.frames.min(Train::MAX_LEN)]
                .iter_mut()
                .zip(sizes)
            {
                (len, bytes, wire_bytes) =
                    (len + 1, bytes + size as u64, wire_bytes + wire_size(size).0);
                let taken = byte_time.peek(wire_bytes);
                *due = first + taken;
                if taken > time || bytes >= room.bytes.0 {
                    break;
                }
            }
        }
        (train.len, train.delay) = (len, delay);
        (train.bytes, train.wire_bytes) = (Bytes(bytes), Bytes(wire_bytes));
        self.free_at += self.byte_time.charge(train.wire_bytes);
        self.counters.packets += len as u64;
        self.counters.wire_bytes += train.wire_bytes;
    }

    #[cold]
    fn impair<F: Frame>(&mut self, mut transit: Transit, frame: F, io: &mut impl Io<Frame = F>) {
        let faults = self.config.impairments;
        if !self.up {
            self.counters.lost_while_down += 1;
            return io.free(frame);
        }
        if let Some(jitter) = &mut self.jitter {
            transit.due = jitter.delay(transit.due);
        }
        let Some(random) = &mut self.faults else {
            return io.send(self.port, transit, frame);
        };
        if random.chance(faults.loss) {
            self.counters.lost += 1;
            return io.free(frame);
        }
        if random.chance(faults.duplicate)
            && let Some(copy) = io.duplicate(&frame)
        {
            self.counters.duplicated += 1;
            io.send(self.port, transit, copy);
        }
        if random.chance(faults.reorder) {
            transit.due += Span::from_picos(random.below(faults.reorder_delay.as_picos()));
        }
        io.send(self.port, transit, frame);
    }
}
