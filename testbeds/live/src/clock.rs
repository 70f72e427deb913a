//! The dilated clock that the loops of a live run share.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use weir_wire::{Span, Time};

/// One loop for the hosts and one for the switches.
pub(crate) const LOOPS: usize = 2;

/// Keeps a value that one core writes off the cache lines of the others.
#[derive(Default)]
#[repr(align(128))]
struct CachePadded(AtomicU64);

/// Scenario time: the wall time since the start, less pauses, divided by the dilation.
pub(crate) struct Clock {
    /// Set when the loops are ready.
    origin: OnceLock<Instant>,
    picos_per_nano: f64,
    /// In picoseconds of scenario time.
    end: AtomicU64,
    /// In wall nanoseconds, as are the two fields below.
    stride: u64,
    paused: CachePadded,
    /// When each loop began its present turn, pauses aside.
    turns: [CachePadded; LOOPS],
}

impl Clock {
    /// A clock that stops at `end`. With a `stride`, it pauses rather than run more than that ahead
    /// of the start of any loop's present turn.
    pub(crate) fn new(dilation: f64, stride: Option<Span>, end: Time) -> Self {
        let picos_per_nano = 1000.0 / dilation;
        let in_wall_nanos = |span: Span| (span.as_picos() as f64 / picos_per_nano).ceil() as u64;
        Self {
            origin: OnceLock::new(),
            picos_per_nano,
            end: AtomicU64::new(end.elapsed().as_picos()),
            stride: stride.map_or(u64::MAX, in_wall_nanos),
            paused: CachePadded::default(),
            turns: Default::default(),
        }
    }

    /// Starts the clock, unless it is running.
    pub(crate) fn start(&self) {
        self.origin.get_or_init(Instant::now);
    }

    /// The time. While two loops race to note a pause, it can step back by a moment.
    pub(crate) fn now(&self) -> Time {
        self.scenario_time(self.running(self.wall_time()))
    }

    /// Notes that loop `own` begins a turn.
    pub(crate) fn begin_turn(&self, own: usize) {
        self.begin_turn_at(own, self.wall_time());
    }

    fn begin_turn_at(&self, own: usize, wall: Duration) {
        self.turns[own].0.fetch_max(self.running(wall), Relaxed);
    }

    fn running(&self, wall: Duration) -> u64 {
        let wall = wall.as_nanos() as u64;
        let running = wall.saturating_sub(self.paused.0.load(Relaxed));
        let limit = self.oldest_turn().saturating_add(self.stride);
        if running > limit {
            self.paused.0.fetch_max(wall - limit, Relaxed);
        }
        running.min(limit)
    }

    /// Brings the end forward to now.
    pub(crate) fn stop(&self) {
        self.end.fetch_min(self.now().elapsed().as_picos(), Relaxed);
    }

    pub(crate) fn end(&self) -> Time {
        Time::at(Span::from_picos(self.end.load(Relaxed)))
    }

    /// The time that every loop has reached.
    pub(crate) fn reached(&self) -> Time {
        self.scenario_time(self.oldest_turn())
    }

    /// The wall time since the start.
    fn wall_time(&self) -> Duration {
        self.origin.get().map_or(Duration::ZERO, Instant::elapsed)
    }

    /// The wall time that was spent waiting.
    pub(crate) fn paused(&self) -> Duration {
        Duration::from_nanos(self.paused.0.load(Relaxed))
    }

    /// That time as a share of the wall time up to the loops' latest turns.
    pub(crate) fn paused_share(&self) -> f64 {
        let paused = self.paused.0.load(Relaxed);
        paused as f64 / (paused + self.oldest_turn()).max(1) as f64
    }

    fn oldest_turn(&self) -> u64 {
        let turns = self.turns.iter().map(|turn| turn.0.load(Relaxed));
        turns.min().unwrap_or(0)
    }

    fn scenario_time(&self, wall_nanos: u64) -> Time {
        let picos = wall_nanos as f64 * self.picos_per_nano;
        Time::at(Span::from_picos(picos as u64)).min(self.end())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Begins a turn, and tells the time in microseconds.
    fn turn(clock: &Clock, own: usize, wall_micros: u64) -> u64 {
        let wall = Duration::from_micros(wall_micros);
        clock.begin_turn_at(own, wall);
        let time = clock.scenario_time(clock.running(wall));
        time.elapsed().as_micros()
    }

    #[test]
    fn without_a_stride_the_clock_waits_only_at_its_end() {
        let clock = Clock::new(10.0, None, Time::at(Span::from_micros(700)));
        assert_eq!([turn(&clock, 0, 5_000), turn(&clock, 0, 9_000)], [500, 700]);
        assert_eq!(clock.paused_share(), 0.0);
    }

    #[test]
    fn the_clock_waits_for_a_stalled_loop_and_goes_on_from_there() {
        let clock = Clock::new(10.0, Some(Span::from_micros(5)), Time::NEVER);
        assert_eq!([turn(&clock, 0, 30), turn(&clock, 1, 30)], [3, 3]);
        assert_eq!([turn(&clock, 0, 500), turn(&clock, 0, 980)], [8, 8]);
        assert_eq!(turn(&clock, 1, 980), 8);
        assert_eq!([turn(&clock, 0, 1000), turn(&clock, 1, 1000)], [10, 10]);
        assert_eq!(clock.paused_share(), 0.9);
    }
}
