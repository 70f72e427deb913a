//! A receiver's own logic: what it hears, and how it answers.

use std::net::SocketAddrV4;

use weir_wire::{Bytes, Class, Time};

use crate::tcp::ShimBytes;
use crate::{ConnectionId, Header};

/// The part of a receiver that differs between protocols, for one connection or for a whole host.
///
/// TCP still reassembles and acknowledges. This hears of each segment afterwards.
pub trait ReceiverControl: Send {
    /// A connection has been made, and has sent nothing yet. Either end can receive, so this is
    /// also called for those on which the host will only send.
    fn on_open(&mut self, _opened: &Opened, _replies: &mut Replies<'_>) {}

    /// A segment has arrived that has payload or a request, or was trimmed. None is heard before
    /// the handshake has ended.
    fn on_segment(&mut self, segment: &Segment<'_>, replies: &mut Replies<'_>);

    /// A connection has ended.
    fn on_close(&mut self, _connection: ConnectionId) {}

    /// When to call [`on_timer`](Self::on_timer). It is asked again after every other call, and
    /// fires only once for each time.
    fn timer(&self) -> Time {
        Time::NEVER
    }

    /// That time has come.
    fn on_timer(&mut self, _replies: &mut Replies<'_>) {}
}

/// A new connection.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Opened {
    /// Its name.
    pub connection: ConnectionId,
    /// Its other end.
    pub peer: SocketAddrV4,
}

/// A segment that has arrived.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Segment<'a> {
    /// Its connection.
    pub connection: ConnectionId,
    /// Where its payload starts, counted from the connection's first byte.
    pub offset: u64,
    /// Its payload; 0 if it was trimmed.
    pub len: Bytes,
    /// All that the connection has received without a gap.
    pub received: Bytes,
    /// All that it has received, beyond gaps too.
    pub arrived: Bytes,
    /// Whether it is the last of a message.
    pub ends_message: bool,
    /// Whether a switch marked it CE.
    pub marked: bool,
    /// Whether a switch cut off its payload.
    pub trimmed: bool,
    /// The class in which it arrived.
    pub class: Class,
    /// The entropy that chose its path.
    pub entropy: u16,
    /// Its header, as the last switch left it; empty for a protocol without one.
    pub shim: &'a [u8],
}

#[derive(Debug)]
pub(crate) enum Reply {
    Send(ShimBytes),
    Acknowledge(ShimBytes, u16),
    LimitWindow(Option<Bytes>),
}

/// What a receiver can do. A connection that has ended ignores it.
#[derive(Debug)]
pub struct Replies<'a> {
    pub(crate) now: Time,
    pub(crate) header: Option<Header>,
    pub(crate) list: &'a mut Vec<(ConnectionId, Reply)>,
}

impl Replies<'_> {
    /// The time.
    pub fn now(&self) -> Time {
        self.now
    }

    /// Sends an ACK whose zeroed header `fill` completes. The sender hears it in
    /// [`on_feedback`](super::CongestionControl::on_feedback). It is not sent again if it is lost.
    /// For a protocol without a header, it is a plain ACK, which the sender's TCP alone hears.
    pub fn send(&mut self, connection: ConnectionId, fill: impl FnOnce(&mut [u8])) {
        self.list.push((connection, Reply::Send(self.shim(fill))));
    }

    /// As [`send`](Self::send), but on the path of `entropy`, and in place of any plain ACK that TCP
    /// has just made for this connection. So a segment draws one answer, not two.
    pub fn acknowledge(
        &mut self,
        connection: ConnectionId,
        entropy: u16,
        fill: impl FnOnce(&mut [u8]),
    ) {
        self.list
            .push((connection, Reply::Acknowledge(self.shim(fill), entropy)));
    }

    fn shim(&self, fill: impl FnOnce(&mut [u8])) -> ShimBytes {
        let mut shim = ShimBytes::blank(self.header);
        fill(&mut shim);
        shim.seal(self.header);
        shim
    }

    /// Offers the sender a window of at most `limit` in all later ACKs. What was offered before is
    /// not taken back.
    pub fn limit_window(&mut self, connection: ConnectionId, limit: Option<Bytes>) {
        self.list.push((connection, Reply::LimitWindow(limit)));
    }
}
