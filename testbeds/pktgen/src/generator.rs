//! The generator as a node.

use std::hash::{BuildHasher, RandomState};
use std::ops::ControlFlow;

use weir_wire::{ByteTime, Bytes, Frame, Io, Node, PortId, Rate, Span, Time, Transit, wire_size};

use crate::frames::Stamp;
use crate::tally::Tally;
use crate::{Frames, Load, Outcome, Pace};

/// A switch has this long to learn where the receiver is, and a virtual port to connect.
const LEARNING: Span = Span::from_millis(50);
/// After the last frame is sent, missing frames count as lost once none has arrived for this long.
const PATIENCE: Span = Span::from_millis(500);
/// The most frames sent between two looks at the receiver, which then always keeps up.
const BURST: usize = 64;
/// How far a burst may run ahead of the line rate.
const SLACK: Span = Span::from_micros(20);
/// [`ByteTime`] cannot go slower than 2 kb/s, so a frame is charged as this many bytes.
const TOKEN: Bytes = Bytes(1000);

/// Times are rounded down, so a frame that is due exactly at the end may seem this much earlier.
const ROUNDING: Span = Span::from_nanos(1);

const SENDER: PortId = PortId(0);

/// Sends a [`Load`] from port 0, and counts the frames that arrive.
///
/// Each frame has its exact time. A generator that is held up sends what is overdue, so the mean
/// rate holds; whatever is still overdue at the end is never sent, and shows in the [`Outcome`].
pub struct Generator {
    /// `None` for one that only listens.
    source: Option<Source>,
    receiver: PortId,
    /// The run whose frames count. A listener follows whichever it hears.
    run: Option<u16>,
    tally: Tally,
    outcome: Outcome,
    /// The times of the first and the last arrival.
    heard: Option<(Time, Time)>,
}

struct Source {
    frames: Frames,
    /// Makes the frame by which the receiver announces itself (RFC 2544, 23), until that is sent.
    announcement: Option<Frames>,
    flows: u32,
    stamp: Stamp,
    pace: ByteTime,
    by_the_frame: bool,
    line: ByteTime,
    duration: Span,
    start: Time,
    due: Time,
    line_free: Time,
    /// Since when the port has refused frames.
    refused: Option<Time>,
    stopped: Option<Time>,
}

impl Generator {
    /// A generator whose frames should come back by `receiver`, which may be port 0 too.
    pub fn new(load: &Load, receiver: PortId) -> Self {
        let flows = load.flows.clamp(1, Load::MAX_FLOWS);
        let frames = |flows, ends| Frames::new(load.policy, load.sizes, flows, ends);
        // A random run id, so that late frames of an earlier run cannot hide losses. Announcements
        // have id 0.
        let run = (RandomState::new().hash_one(()) as u16).max(1);
        let source = Source {
            frames: frames(flows, load.ends),
            announcement: (receiver != SENDER).then(|| frames(1, load.ends.reversed())),
            flows,
            stamp: Stamp {
                run,
                ..Stamp::default()
            },
            pace: match load.pace {
                Pace::Frames(pps) => {
                    ByteTime::new(Rate::from_bps((pps * 8.0 * TOKEN.0 as f64).round() as u64))
                }
                Pace::Wire(rate) => ByteTime::new(rate),
                Pace::Unpaced => ByteTime::default(),
            },
            by_the_frame: matches!(load.pace, Pace::Frames(_)),
            line: load.line_rate.map(ByteTime::new).unwrap_or_default(),
            duration: load.duration,
            start: Time::NEVER,
            due: Time::ZERO,
            line_free: Time::ZERO,
            refused: None,
            stopped: None,
        };
        Self {
            source: Some(source),
            receiver,
            run: Some(run),
            tally: Tally::new(flows),
            outcome: Outcome::new(load.target()),
            heard: None,
        }
    }

    /// A generator that sends nothing, and counts another's frames as they arrive on port 0.
    pub fn listening() -> Self {
        Self {
            source: None,
            receiver: PortId(0),
            run: None,
            tally: Tally::new(Load::MAX_FLOWS),
            outcome: Outcome::new(None),
            heard: None,
        }
    }

    /// Sends no more, and waits only for the frames that are on their way.
    pub fn stop(&mut self, now: Time) {
        if let Some(source) = self.source.as_mut().filter(|s| s.stopped.is_none()) {
            source.stop(now, &mut self.outcome);
        }
    }

    /// When every frame will have come or been given up; [`Time::NEVER`] while it is sending.
    pub fn ends_at(&self) -> Time {
        match self.source.as_ref().and_then(|source| source.stopped) {
            Some(stopped) if self.outcome.lost() == 0 => stopped,
            Some(stopped) => self.heard.map_or(stopped, |heard| heard.1.max(stopped)) + PATIENCE,
            None => Time::NEVER,
        }
    }

    /// [`Generator::ends_at`], in the form that a poll loop's application returns.
    #[inline]
    pub fn proceed(&self, now: Time) -> ControlFlow<(), Time> {
        match self.ends_at() {
            end if end <= now => ControlFlow::Break(()),
            end => ControlFlow::Continue(end),
        }
    }

    /// The counts.
    pub fn into_outcome(mut self) -> Outcome {
        if self.source.is_none() {
            self.outcome.sent = self.tally.implied;
            self.outcome.duration = self.heard.map_or(Span::ZERO, |(first, last)| last - first);
        }
        self.outcome
    }

    /// A listener's sender has started, or started again, and counts from 0.
    #[cold]
    fn follow(&mut self, run: u16) {
        let implied = self.tally.implied;
        (self.run, self.tally) = (Some(run), Tally::new(Load::MAX_FLOWS));
        self.tally.implied = implied;
    }
}

impl Source {
    fn stop(&mut self, now: Time, outcome: &mut Outcome) {
        self.stopped = Some(now);
        outcome.duration = (now - self.start).min(self.duration);
        outcome.pushed_back += self.refused.take().map_or(Span::ZERO, |since| now - since);
    }

    #[inline]
    fn send(&mut self, now: Time, outcome: &mut Outcome, io: &mut impl Io) {
        let end = self.start + self.duration;
        self.stamp.nanos = now.elapsed().as_nanos() as u32;
        self.line_free = self.line_free.max(now);
        outcome.pushed_back += self.refused.take().map_or(Span::ZERO, |since| now - since);
        for _ in 0..BURST {
            if self.due > now || self.due + ROUNDING >= end || self.line_free > now + SLACK {
                break;
            }
            let room = io.has_room(SENDER);
            let Some(frame) = room.then(|| self.frames.make(self.stamp, io)).flatten() else {
                self.refused = Some(now);
                break;
            };
            let size = wire_size(frame.size());
            outcome.sent += 1;
            outcome.sent_bytes += frame.size() as u64;
            self.due += self
                .pace
                .charge(if self.by_the_frame { TOKEN } else { size });
            self.line_free += self.line.charge(size);
            self.stamp.flow += 1;
            if self.stamp.flow == self.flows {
                (self.stamp.flow, self.stamp.number) = (0, self.stamp.number.wrapping_add(1));
            }
            io.send(SENDER, at_once(now), frame);
        }
        if now >= end {
            self.stop(now, outcome);
        }
    }
}

fn at_once(now: Time) -> Transit {
    let (start, due) = (now, now);
    Transit { start, due }
}

impl<F: Frame> Node<F> for Generator {
    #[inline]
    fn receive(&mut self, now: Time, port: PortId, mut frame: F, io: &mut impl Io<Frame = F>) {
        let is_own = self.source.is_some();
        match Stamp::of(&mut frame) {
            Some((stamp, _)) if stamp.run == 0 => {}
            Some(read) if port == self.receiver && (!is_own || self.run == Some(read.0.run)) => {
                if self.run != Some(read.0.run) {
                    self.follow(read.0.run);
                }
                self.heard.get_or_insert((now, now)).1 = now;
                let now = is_own.then_some(now);
                self.tally.count(read, frame.size(), now, &mut self.outcome);
            }
            _ => self.outcome.foreign += 1,
        }
        io.free(frame);
    }

    #[inline]
    fn advance(&mut self, now: Time, io: &mut impl Io<Frame = F>) {
        let Some(source) = self.source.as_mut().filter(|s| s.stopped.is_none()) else {
            return;
        };
        if source.start == Time::NEVER {
            (source.start, source.due) = (now + LEARNING, now + LEARNING);
            let announcement = source.announcement.take();
            if let Some(frame) = announcement.and_then(|mut frames| frames.first(0, io)) {
                io.send(self.receiver, at_once(now), frame);
            }
        }
        source.send(now, &mut self.outcome, io);
    }

    #[inline]
    fn deadline(&self) -> Time {
        let source = self.source.as_ref().filter(|s| s.stopped.is_none());
        source.map_or(Time::NEVER, |s| s.due.min(s.start + s.duration))
    }

    fn release(&mut self, _: &mut impl Io<Frame = F>) {}
}

#[cfg(test)]
mod tests;
