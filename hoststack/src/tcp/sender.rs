//! The sending half of a connection: its state, and the command of its congestion control.

mod delivery_rate;
mod feedback;
mod path_mtu;
mod rack;
mod remains;
mod run;
mod transmit;
mod undo;

use std::hint::black_box;

use weir_wire::{Bytes, Rate, Span, Time};

use self::delivery_rate::Sampler;
pub(super) use self::feedback::Acknowledgement;
use self::path_mtu::Discovery;
pub(super) use self::path_mtu::TooBig;
use self::rack::Rack;
pub(super) use self::remains::Remains;
use super::outbound::Outbound;
use super::pacer::Pacer;
use super::requests::Requests;
use super::rtt::Rtt;
use super::scoreboard::Scoreboard;
use crate::control::{Command, CongestionControl, Flow, Path};
use crate::{ConnectionStats, Profile, Transport};

pub(super) struct Sender {
    pub(super) outbound: Outbound,
    pub(super) rtt: Rtt,
    pub(super) path: Path,
    discovery: Discovery,
    board: Scoreboard,
    rack: Option<Box<Rack>>,
    control: Box<dyn CongestionControl>,
    command: Command,
    /// Whether a segment has just come or gone without any call to the protocol, whose command
    /// therefore stands.
    command_stands: bool,
    /// When the protocol's own timer is due, and the earliest time for which it has not fired.
    timer_at: Time,
    timer_from: Time,
    profile: &'static Profile,
    /// Absent for a lean protocol.
    sampler: Option<Box<Sampler>>,
    pacer: Pacer,
    /// The most that it may send, by order from outside.
    limit: Option<Rate>,
    requests: Requests,
    /// The first offset that the peer has no room for.
    peer_limit: u64,
    /// MAX.SND.WND of RFC 5961.
    widest_window: u64,
    /// When the backlog ran out; `None` while there is one.
    idle_since: Option<Time>,
    timeout_at: Time,
    timeouts_in_a_row: u32,
    /// When the first of those came.
    stalled_at: Time,
    /// The timeouts since the RTO was last shown to be long enough. Each doubles it.
    backoff: u32,
    /// When the last segment before the latest timeout was sent.
    last_sent_before_timeout: Time,
    /// RFC 6675's RecoveryPoint: loss recovery lasts until this offset is acknowledged.
    recovery_end: u64,
    /// Whether that recovery follows a timeout, and so is in slow start.
    recovering_from_timeout: bool,
    /// Marks on data before this offset have been answered.
    reduction_end: u64,
    /// The ACK that passes this offset ends a window of data.
    window_end: u64,
    /// Data before this offset was sent with the window in use (RFC 7661).
    window_used_until: u64,
    duplicate_acks: u64,
    /// One retransmission may leave whatever the window: the first of a recovery, or a probe.
    may_retransmit: bool,
    /// So may one segment, new or old, as a tail-loss probe.
    may_probe: bool,
    goes_back_n: bool,
    announce_reduction: bool,
    /// Whether the window of a paced sender was full when last looked at.
    window_was_full: bool,
    pub(super) stats: ConnectionStats,
}

impl Sender {
    pub(super) fn new(outbound: Outbound, transport: &Transport, path: Path) -> Self {
        let control = (transport.protocol.build)(transport, &path);
        Self::with_control(control, outbound, transport, path)
    }

    #[inline(always)]
    fn with_control(
        control: Box<dyn CongestionControl>,
        outbound: Outbound,
        transport: &Transport,
        path: Path,
    ) -> Self {
        let profile = transport.protocol.profile();
        Self {
            outbound,
            rtt: Rtt::new(transport),
            path,
            discovery: Discovery::default(),
            board: Scoreboard::default(),
            rack: (transport.rack && !profile.timeouts_only)
                .then(|| Box::new(Rack::new(transport))),
            command: control.command(),
            command_stands: false,
            control,
            timer_at: Time::NEVER,
            timer_from: Time::ZERO,
            profile,
            sampler: (!profile.is_lean).then(Box::default),
            pacer: Pacer::new(&path),
            limit: None,
            requests: Requests::default(),
            // Until the peer has said, assume room, so that a SYN can ask for a rate.
            peer_limit: path.mss.0,
            widest_window: 0,
            idle_since: Some(Time::ZERO),
            timeout_at: Time::NEVER,
            timeouts_in_a_row: 0,
            stalled_at: Time::ZERO,
            backoff: 0,
            last_sent_before_timeout: Time::ZERO,
            recovery_end: 0,
            recovering_from_timeout: false,
            reduction_end: 0,
            window_end: 0,
            window_used_until: 0,
            duplicate_acks: 0,
            may_retransmit: false,
            may_probe: false,
            goes_back_n: transport.goes_back_n(),
            announce_reduction: false,
            window_was_full: false,
            stats: ConnectionStats::default(),
        }
    }

    /// Fetches what it keeps behind pointers, unless it has never had data.
    #[inline]
    pub(super) fn prefetch_parts(&self) {
        if self.outbound.end > 0 {
            weir_wire::cache::prefetch(&*self.control);
            self.outbound.prefetch();
            self.board.prefetch();
            if let Some(sampler) = &self.sampler {
                sampler.prefetch();
            }
        }
    }

    /// Takes what the handshake agreed.
    pub(super) fn open(&mut self, transport: &Transport, path: Path, peer_window: u64) {
        if path.mss != self.path.mss {
            let path = Path {
                seed: self.path.seed,
                ..path
            };
            self.control = (transport.protocol.build)(transport, &path);
            (self.path, self.idle_since) = (path, Some(Time::ZERO));
        }
        (self.peer_limit, self.widest_window) = (peer_window, peer_window);
    }

    /// The least that a segment delayed on its way could acknowledge (RFC 5961, 5.2).
    #[inline]
    pub(super) fn oldest_ack(&self) -> u64 {
        self.outbound.acked.saturating_sub(self.widest_window)
    }

    pub(super) fn set_task(&mut self, task: u32) {
        self.control.on_task(task);
    }

    pub(super) fn set_limit(&mut self, now: Time, limit: Option<Rate>) {
        let limit = limit.filter(|_| !self.profile.explicit_rate);
        match (std::mem::replace(&mut self.limit, limit), limit) {
            (_, None | Some(Rate::ZERO)) => {}
            (None | Some(Rate::ZERO), Some(rate)) => self.pacer.resume(now, rate),
            (Some(_), Some(rate)) => self.pacer.set_rate(now, rate),
        }
    }

    #[inline]
    fn limited(&self, rate: Rate) -> Rate {
        self.limit.map_or(rate, |limit| limit.min(rate))
    }

    pub(super) fn stats(&self) -> ConnectionStats {
        let (window, rate) = match self.command {
            Command::Window(window) => (Some(window), self.limit),
            Command::Probe => (Some(Bytes(1)), None),
            Command::Rate(rate) => (None, Some(self.limited(rate))),
            Command::Paced { window, rate } => (Some(window), Some(self.limited(rate))),
            Command::Pause | Command::Terminate => (None, Some(Rate::ZERO)),
        };
        ConnectionStats {
            acked: Bytes(self.outbound.acked),
            rtt: self.rtt.smoothed(),
            mss: self.path.mss,
            window,
            rate,
            ..self.stats
        }
    }

    /// The connection, with the message that new data would belong to.
    #[inline]
    fn flow(&self, now: Time) -> Flow {
        self.flow_at(now, self.outbound.sent)
    }

    /// The connection, with the message of its next segment, which may be a retransmission.
    #[inline]
    fn next_flow(&self, now: Time) -> Flow {
        self.flow_at(now, self.board.next_lost().unwrap_or(self.outbound.sent))
    }

    #[inline(always)]
    fn flow_at(&self, now: Time, offset: u64) -> Flow {
        let Outbound { acked, sent, .. } = self.outbound;
        let message = self.outbound.message_at(offset);
        let sacked = match self.board.sacked() {
            all if all == 0 || (message.start <= acked && sent <= message.end) => all,
            _ => self.board.sacked_within(message.start..message.end),
        };
        let unsent = message.end.saturating_sub(sent) + self.board.lost();
        Flow {
            now,
            rtt: self.rtt.smoothed().unwrap_or(self.path.base_rtt),
            in_flight: Bytes(self.in_flight()),
            size: Bytes(message.end - message.start),
            sent: Bytes(sent.min(message.end).saturating_sub(message.start)),
            offset: Bytes(offset.saturating_sub(message.start)),
            unsent: Bytes(unsent),
            unacked: Bytes(message.end) - Bytes(message.start.max(acked) + sacked),
            deadline: message.deadline,
        }
    }

    /// Without SACK, each duplicate ACK stands for a segment that has left the network.
    #[inline]
    fn in_flight(&self) -> u64 {
        self.board
            .in_flight()
            .saturating_sub(self.duplicate_acks * self.path.mss.0)
    }

    /// What could be sent if congestion control allowed.
    #[inline]
    fn backlog(&self) -> u64 {
        let Outbound { sent, end, .. } = self.outbound;
        match sent < self.peer_limit {
            true => self.board.lost() + (end - sent),
            false if self.window_is_shut() => 0,
            false => self.board.lost(),
        }
    }

    /// A peer short of memory may shut its window on data that is already on its way.
    #[inline]
    fn window_is_shut(&self) -> bool {
        self.outbound.acked >= self.peer_limit
    }

    /// Whether data waits for the peer's window alone, so that only a probe could learn of room.
    #[inline]
    pub(super) fn is_shut_out(&self) -> bool {
        let Outbound { acked, end, .. } = self.outbound;
        self.window_is_shut() && acked < end && self.board.in_flight() == 0
    }

    /// Whether all is acknowledged, and no switch holds a rate for it.
    pub(super) fn is_done(&self) -> bool {
        let holds_a_rate = self.profile.explicit_rate && !self.requests.is_settled();
        self.outbound.acked == self.outbound.end && !holds_a_rate
    }

    /// Follows up any change. True if the protocol has just given up on a message.
    #[inline]
    pub(super) fn settle(&mut self, now: Time) -> bool {
        if self.backlog() == 0 {
            self.idle_since.get_or_insert(now);
        } else if let Some(since) = self.idle_since.take() {
            self.start(now, now - since);
        }
        let was_paused = self.command == Command::Pause;
        if !std::mem::take(&mut self.command_stands) {
            self.ask_control();
        }
        if let Command::Paced { window, .. } = self.command {
            let is_full = self.in_flight() > 0 && self.in_flight() + self.path.mss.0 > window.0;
            if std::mem::replace(&mut self.window_was_full, is_full) {
                self.pacer.forfeit_credit(now);
            }
        }
        match self.command {
            Command::Rate(rate) | Command::Paced { rate, .. } => match was_paused {
                true => self.pacer.resume(now, self.limited(rate)),
                false => self.pacer.set_rate(now, self.limited(rate)),
            },
            Command::Terminate if self.backlog() > 0 => {
                self.outbound.cut_short();
                self.start(now, Span::ZERO);
                self.command = self.control.command();
                return true;
            }
            _ => {}
        }
        false
    }

    #[inline(always)]
    fn ask_control(&mut self) {
        // The box keeps the copy narrow: a wide one of what was just written would stall.
        match self.control.command() {
            Command::Window(window) => self.command = Command::Window(black_box(window)),
            other => self.command = other,
        }
        let timer = self.control.timer();
        self.timer_at = match timer >= self.timer_from {
            true => timer,
            false => Time::NEVER,
        };
    }

    fn start(&mut self, now: Time, idle: Span) {
        self.command_stands = false;
        // To a window, a loss at the tail is part of the same message.
        if self.profile.explicit_rate || self.outbound.acked == self.outbound.sent {
            self.control.on_start(&self.flow(now), idle);
        }
        self.requests.start();
        self.pacer.restart(now);
    }
}
