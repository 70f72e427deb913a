//! Homa's receiver: it grants to the few messages that have the least left.

use std::collections::VecDeque;
use std::net::Ipv4Addr;

use rustc_hash::FxHashMap;
use weir_wire::header::shim::{self, Shim};
use weir_wire::{Bytes, Classes, Span, Time};

use super::gaps::Gaps;
use super::{FARTHEST, FIRST_SCHEDULED, LAST_SCHEDULED, OVERCOMMIT, rtt_bytes};
use crate::control::wrapping::{unwrap, wrap};
use crate::control::{Opened, Path, ReceiverControl, Replies, Segment};
use crate::{ConnectionId, Transport};

/// The bytes that a message has left, and then the age of its connection. The least goes first.
type Rank = (u64, u64);

/// What is known of one connection's latest message. Offsets are in the stream.
#[derive(Clone, Copy)]
struct Message {
    peer: Ipv4Addr,
    /// What has come without a gap, and what counts as come: mostly all, beyond gaps too.
    received: u64,
    arrived: u64,
    gaps: Gaps,
    granted: u64,
    end: u64,
    /// The class of the latest grant, and that of the latest packet granted or seen.
    grant_class: u8,
    lowest_class: u8,
    /// Whether it has been heard, or has had a grant, since the last check.
    is_fresh: bool,
    /// The checks in a row at which it was silent without good reason. It then holds up no other.
    silences: u32,
}

impl Message {
    /// What is granted or unscheduled, and should be on its way.
    fn expected(&self) -> u64 {
        match self.silences {
            0 => self.granted.saturating_sub(self.arrived),
            _ => 0,
        }
    }

    /// `None` if it needs no grant. Those whose ends are out of a header's reach are equal.
    fn rank(&self, id: ConnectionId) -> Option<Rank> {
        let left = (self.end - self.arrived).min(FARTHEST / 2);
        (self.granted < self.end && self.silences == 0).then_some((left, id.serial))
    }

    fn send_grant(&self, id: ConnectionId, answers_probe: bool, replies: &mut Replies<'_>) {
        replies.acknowledge(id, 0, |shim| {
            if let Some(grant) = shim::Homa::view_mut(shim) {
                (grant.granted, grant.class) = (wrap(self.granted), self.grant_class);
                grant.end = wrap(self.gaps.asked.max(self.received));
                grant.probe = answers_probe.into();
            }
        });
    }
}

/// One for the host.
pub(super) struct Grants {
    path: Path,
    rtt_bytes: u64,
    overcommit: usize,
    messages: FxHashMap<ConnectionId, Message>,
    /// Those that need grants, in order.
    ranked: Vec<(Rank, ConnectionId, Ipv4Addr)>,
    /// The sum over all messages.
    expected: u64,
    /// Kept between calls, to save allocating.
    chosen: Vec<(ConnectionId, Ipv4Addr)>,
    /// How long a gap may be put down to reordering, and when each such wait ends.
    gap_wait: Span,
    gap_waits: VecDeque<(Time, ConnectionId)>,
    /// Silent messages are looked for this often.
    check_interval: Span,
    check_at: Time,
    /// What has come in each class since the last check.
    arrived: [Bytes; Classes::MAX as usize],
}

impl Grants {
    pub(super) fn new(transport: &Transport, path: &Path) -> Self {
        Self {
            path: *path,
            rtt_bytes: rtt_bytes(transport, path),
            overcommit: transport.values.get(&OVERCOMMIT) as usize,
            messages: FxHashMap::default(),
            ranked: Vec::new(),
            expected: 0,
            chosen: Vec::new(),
            // By default a round trip, which leaves time for the repair before the sender times out.
            gap_wait: (transport.rto / 3).max(Span::from_nanos(100)),
            gap_waits: VecDeque::new(),
            check_interval: transport.rto.max(Span::from_micros(1)),
            check_at: Time::NEVER,
            arrived: Default::default(),
        }
    }

    /// Edits a message, and keeps the order and the sum true.
    fn change(&mut self, id: ConnectionId, edit: impl FnOnce(&mut Message)) {
        let Some(message) = self.messages.get_mut(&id) else {
            return;
        };
        let old = *message;
        edit(message);
        self.expected = self.expected - old.expected() + message.expected();
        if old.rank(id) == message.rank(id) {
            return;
        }
        if let Some(rank) = old.rank(id) {
            self.ranked
                .remove(self.ranked.partition_point(|entry| entry.0 < rank));
        }
        if let Some(rank) = message.rank(id) {
            let place = self.ranked.partition_point(|entry| entry.0 < rank);
            self.ranked.insert(place, (rank, id, message.peer));
        }
    }

    /// Tops up the first messages, one for each sender, to RTTbytes on their way.
    fn grant(&mut self, replies: &mut Replies<'_>) {
        let mut chosen = std::mem::take(&mut self.chosen);
        for &(_, id, peer) in &self.ranked {
            if chosen.len() == self.overcommit {
                break;
            } else if chosen.iter().all(|other| other.1 != peer) {
                chosen.push((id, peer));
            }
        }
        // They take the lowest classes, which leaves the others for a shorter newcomer.
        let top = (Classes::MAX.saturating_sub(chosen.len() as u8)).max(FIRST_SCHEDULED);
        let (rtt_bytes, mss) = (self.rtt_bytes, self.path.mss.0);
        for ((id, _), class) in chosen.drain(..).zip(top..) {
            let room = (self.overcommit as u64 * rtt_bytes).saturating_sub(self.expected);
            self.change(id, |message| {
                let within_room = message.granted.max(message.arrived) + room / mss * mss;
                let most = (message.arrived + rtt_bytes).min(within_room.min(message.end));
                if most > message.granted && room >= mss {
                    let class = class.min(LAST_SCHEDULED);
                    if class < message.grant_class {
                        message.gaps.excuse(message.granted);
                    }
                    (message.granted, message.is_fresh) = (most, true);
                    message.grant_class = class;
                    message.lowest_class = message.lowest_class.max(message.grant_class);
                    message.send_grant(id, false, replies);
                }
            });
        }
        self.chosen = chosen;
    }

    /// Asks for what is still missing from the gaps whose wait is over.
    fn ask_again(&mut self, replies: &mut Replies<'_>) {
        let now = replies.now();
        while let Some((_, id)) = self.gap_waits.pop_front_if(|wait| wait.0 <= now) {
            let Some(message) = self.messages.get_mut(&id) else {
                continue;
            };
            if message.gaps.end_wait(message.received) {
                message.send_grant(id, false, replies);
            }
            if message.gaps.begin_wait() {
                self.gap_waits.push_back((now + self.gap_wait, id));
            }
        }
    }

    /// Repeats the grants of silent messages, which may have been lost, and passes over those messages.
    fn check_silent(&mut self, replies: &mut Replies<'_>) {
        let capacity = self.path.line_rate.bytes_in(self.check_interval);
        let arrived = std::mem::take(&mut self.arrived);
        let mut is_awaiting = false;
        for (&id, message) in &mut self.messages {
            is_awaiting |= message.received < message.end;
            let above: Bytes = arrived[..message.lowest_class.into()].iter().copied().sum();
            let is_starved = above.0 > capacity.0 / 2 && message.silences == 0;
            if !std::mem::take(&mut message.is_fresh)
                && message.received < message.granted
                && !is_starved
            {
                self.chosen.push((id, message.peer));
            }
        }
        let mut silent = std::mem::take(&mut self.chosen);
        for (id, _) in silent.drain(..) {
            self.change(id, |message| {
                message.silences = message.silences.saturating_add(1);
                if message.silences.is_power_of_two() {
                    message.send_grant(id, false, replies);
                }
            });
        }
        self.chosen = silent;
        self.grant(replies);
        self.check_at = match is_awaiting {
            true => replies.now() + self.check_interval,
            false => Time::NEVER,
        };
    }
}

impl ReceiverControl for Grants {
    fn on_open(&mut self, opened: &Opened, _: &mut Replies<'_>) {
        let message = Message {
            peer: *opened.peer.ip(),
            received: 0,
            arrived: 0,
            gaps: Gaps::default(),
            granted: 0,
            end: 0,
            grant_class: LAST_SCHEDULED,
            lowest_class: 0,
            is_fresh: true,
            silences: 0,
        };
        self.messages.insert(opened.connection, message);
    }

    fn on_segment(&mut self, segment: &Segment<'_>, replies: &mut Replies<'_>) {
        let Some(data) = shim::Homa::view(segment.shim) else {
            return;
        };
        let (id, received) = (segment.connection, segment.received.0);
        self.arrived[segment.class.index()] += segment.len;
        let mut has_new_gap = false;
        self.change(id, |message| {
            let [stated, end] = [data.granted, data.end].map(|low| unwrap(low, received));
            // The start of a new message overtakes the scheduled end of the one before.
            if segment.offset >= message.end && segment.class.number() < FIRST_SCHEDULED {
                message.gaps.excuse(message.end);
            }
            has_new_gap = message.gaps.on_data(segment.offset, segment.len.0);
            // An earlier end is that of an overtaken packet, unless the message has been cut short.
            let is_cut_short = end < message.end && end == received && segment.ends_message;
            message.end = if is_cut_short {
                end
            } else {
                message.end.max(end)
            }
            .max(received);
            message.received = received;
            // Overtaken packets hold up further grants, or those would starve them for good.
            message.arrived = match message.gaps.may_be_overtaken(received) {
                true => received,
                false => segment.arrived.0.min(message.end),
            };
            message.granted = message.granted.max(stated).clamp(received, message.end);
            (message.is_fresh, message.silences) = (true, 0);
            message.lowest_class = segment.class.number();
            if data.probe != 0 {
                message.granted = received;
                message.send_grant(id, true, replies);
            }
        });
        if has_new_gap {
            (self.gap_waits).push_back((replies.now() + self.gap_wait, id));
        }
        self.grant(replies);
        self.check_at = self.check_at.min(replies.now() + self.check_interval);
    }

    fn on_close(&mut self, connection: ConnectionId) {
        self.change(connection, |message| message.silences = 1);
        self.messages.remove(&connection);
    }

    fn timer(&self) -> Time {
        let gap_due = self.gap_waits.front().map_or(Time::NEVER, |wait| wait.0);
        self.check_at.min(gap_due)
    }

    fn on_timer(&mut self, replies: &mut Replies<'_>) {
        self.ask_again(replies);
        if self.check_at <= replies.now() {
            self.check_silent(replies);
        }
    }
}
