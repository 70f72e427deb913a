//! Slow start, additive increase and multiplicative decrease (RFC 5681).

use weir_wire::{Bytes, Span};

use super::{Ack, Command, Congestion, Path};
use crate::Transport;

/// RFC 5681, equation 4: a cut leaves at least two segments.
const MIN_AFTER_CUT: f64 = 2.0;
/// RFC 3465, 2.3: in slow start one ACK opens the window by at most two segments.
const SLOW_START_LIMIT: f64 = 2.0;

/// A congestion window, for window-based protocols to build on. It counts fractions of a segment,
/// so that the small cuts of DCTCP are not rounded away.
#[derive(Clone, Debug)]
#[doc(alias = "cwnd")]
pub struct Window {
    /// In segments, as are the next four.
    cwnd: f64,
    ssthresh: f64,
    /// The two before the latest loss or run of timeouts.
    before_loss: (f64, f64),
    initial: f64,
    max: f64,
    mss: f64,
    restart_after: Span,
}

impl Window {
    /// The initial window of `transport`.
    pub fn new(transport: &Transport, path: &Path) -> Self {
        let max = transport.max_window.map_or(f64::MAX, f64::from).max(1.0);
        let initial = f64::from(transport.initial_window).clamp(1.0, max);
        Self {
            cwnd: initial,
            ssthresh: f64::MAX,
            before_loss: (0.0, 0.0),
            initial,
            max,
            mss: path.mss.0 as f64,
            restart_after: transport.min_rto,
        }
    }

    /// The window's size.
    #[inline]
    pub fn size(&self) -> Bytes {
        Bytes((self.cwnd * self.mss) as i64 as u64)
    }

    /// The command to keep to this window.
    #[inline]
    pub fn command(&self) -> Command {
        Command::Window(self.size())
    }

    /// Opens the window if `ack` allows: doubling in slow start, then by `step` segments an RTT.
    #[inline]
    pub fn grow(&mut self, ack: &Ack, step: f64) {
        if ack.may_grow {
            let acked = ack.acked.0 as f64 / self.mss;
            self.cwnd += if self.cwnd < self.ssthresh {
                acked.min(SLOW_START_LIMIT)
            } else {
                step * acked.min(self.cwnd) / self.cwnd
            };
            self.cwnd = self.cwnd.min(self.max);
        }
    }

    /// Multiplies the window by `factor`, and leaves slow start.
    pub fn cut(&mut self, factor: f64) {
        self.ssthresh = (self.cwnd * factor).max(MIN_AFTER_CUT);
        self.cwnd = self.cwnd.min(self.ssthresh);
    }

    /// Answers congestion as Reno does: by halving, or after a timeout, from one segment.
    pub fn back_off(&mut self, cause: Congestion) {
        // RFC 5681, 3.1: repeated timeouts leave the threshold alone.
        if !matches!(cause, Congestion::Timeout(2..)) {
            self.before_loss = (self.cwnd, self.ssthresh);
            self.cut(0.5);
        }
        if matches!(cause, Congestion::Timeout(_)) {
            self.cwnd = 1.0;
        }
    }

    /// Takes back the latest [`Window::back_off`].
    pub fn undo(&mut self) {
        let (segments, threshold) = std::mem::take(&mut self.before_loss);
        self.cwnd = self.cwnd.max(segments);
        self.ssthresh = self.ssthresh.max(threshold);
    }

    /// Starts again as a new connection would.
    pub fn reset(&mut self) {
        (self.cwnd, self.ssthresh) = (self.initial, f64::MAX);
    }

    /// RFC 5681, 4.1: after a long silence, the window is no larger than at first.
    pub fn restart(&mut self, idle: Span) {
        if idle > self.restart_after {
            self.cwnd = self.cwnd.min(self.initial);
        }
    }
}
