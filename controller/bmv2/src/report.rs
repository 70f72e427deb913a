//! The telemetry header that a program puts before each frame: `Report` in `p4/include/headers.p4`.

use std::time::Duration;

use weir_wire::{Bytes, PortId};

const ETHER_TYPE: u64 = 0x88b5;

/// What became of a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fate {
    /// It was sent.
    Forwarded,
    /// It was dropped before it had an egress port, for this cause.
    Discarded(&'static str),
    /// It was dropped at its egress port, for this cause.
    Dropped(&'static str),
}

impl Fate {
    /// In the order of their numbers in P4. The causes are named as Weir's own switch names them.
    pub(crate) const ALL: [Self; 8] = [
        Self::Forwarded,
        Self::Discarded("malformed"),
        Self::Discarded("bad_checksum"),
        Self::Discarded("ttl_expired"),
        Self::Discarded("no_route"),
        Self::Dropped("queue_full"),
        Self::Dropped("rank_refused"),
        Self::Dropped("program_drop"),
    ];
}

/// What a relayed switch puts before each frame. Times are on BMv2's clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// When BMv2 took the frame in. The program's control laws go by this time.
    pub arrived: Duration,
    /// When ingress had finished with it.
    pub enqueued: Duration,
    /// When egress took it from the queue.
    pub departed: Duration,
    /// The port that it came in by.
    pub ingress_port: PortId,
    /// Its number among the frames of that port, from 1.
    pub received: u32,
    /// The port that it was routed to, unless it was [discarded](Fate::Discarded).
    pub egress_port: PortId,
    /// Its number in that port's queue, from 1, if it joined the queue.
    pub admitted: Option<u32>,
    /// The frames that it found waiting there.
    pub waiting_packets: u32,
    /// Their size on the wire.
    pub waiting_bytes: Bytes,
    /// What became of it.
    pub fate: Fate,
    /// Whether it was sent with ECT or CE.
    pub ecn_capable: bool,
    /// Whether this switch set CE.
    pub marked: bool,
    /// Whether this switch cut off its payload. If it was then dropped, it comes back whole.
    pub trimmed: bool,
    /// Whether it took no slot of BMv2's queue, and so left at once.
    pub express: bool,
    /// Whether it may go ahead of frames admitted before it, as NDP's headers do if express.
    pub urgent: bool,
}

impl Report {
    /// The header's length.
    pub const LEN: usize = 40;

    /// The report at the start of `frame`, and the frame behind it.
    pub fn split(frame: &[u8]) -> Option<(Self, &[u8])> {
        let (header, rest) = frame.split_at_checked(Self::LEN)?;
        let mut bytes = header.iter();
        let mut next = |length| {
            let field = bytes.by_ref().take(length);
            field.fold(0, |sum, &byte| sum << 8 | u64::from(byte))
        };
        let (arrived, departed) = (next(6), next(6));
        if next(2) != ETHER_TYPE {
            return None;
        }
        // BMv2 keeps only the low 32 bits of this time.
        let in_ingress = (next(4) as u32).wrapping_sub(arrived as u32);
        let flags = header[Self::LEN - 1];
        let report = Self {
            arrived: Duration::from_micros(arrived),
            enqueued: Duration::from_micros(arrived + u64::from(in_ingress)),
            departed: Duration::from_micros(departed),
            ingress_port: PortId(next(2) as u16),
            received: next(4) as u32,
            egress_port: PortId(next(2) as u16),
            admitted: Some(next(4) as u32).filter(|&number| number != 0),
            waiting_packets: next(4) as u32,
            waiting_bytes: Bytes(next(4)),
            fate: *Fate::ALL.get(next(1) as usize)?,
            ecn_capable: flags & 2 != 0,
            marked: flags & 1 != 0,
            trimmed: flags & 4 != 0,
            urgent: flags & 8 != 0,
            express: flags & 16 != 0,
        };
        Some((report, rest))
    }
}
