//! The settings of a connection.

mod protocol;

use weir_wire::plugin::Values;
use weir_wire::{Bytes, Class, Span};

pub use self::protocol::Protocol;

/// What a pFabric sender writes as a packet's rank. Smaller is more urgent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum RankBy {
    /// The bytes of the message not yet acknowledged.
    #[default]
    Remaining,
    /// The size of the message.
    Size,
    /// The bytes of the message sent so far, which needs no knowledge of sizes.
    Sent,
    /// The time left to the deadline. Messages without one, or past it, come last.
    Deadline,
}

/// A protocol and its parameters. Start from [`Transport::new`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Transport {
    /// The congestion control.
    pub protocol: &'static Protocol,
    /// The floor of the retransmission timeout.
    pub min_rto: Span,
    /// The timeout before the first RTT sample, which is that of a SYN.
    pub initial_rto: Span,
    /// The fixed timeout of a protocol such as pFabric, which has no other way to find losses.
    pub rto: Span,
    /// The first congestion window, in segments.
    pub initial_window: u32,
    /// The largest congestion window, in segments.
    pub max_window: Option<u32>,
    /// The most that the peer may send beyond what the application has read.
    pub receive_window: Bytes,
    /// A receiver acknowledges at least every this many full segments.
    pub ack_every: u32,
    /// The longest that an ACK is delayed. Half of `min_rto` caps it.
    pub delayed_ack: Span,
    /// Whether losses are found by time, with tail-loss probes (RFC 8985), and cuts that prove
    /// needless are undone. This bears reordering. Set it at both ends, since it also makes a
    /// receiver report duplicates (RFC 2883). pFabric ignores it.
    pub rack: bool,
    /// Whether a message of test payload that can leave at once carries the ACK that was about to.
    pub piggyback: bool,
    /// Whether Reno negotiates classic ECN (RFC 3168).
    pub ecn: bool,
    /// Whether DCTCP and its kin send SYNs, ACKs and retransmissions as ECN-capable too. Linux may
    /// decline ECN when a SYN comes that way.
    pub ect_on_control: bool,
    /// Whether a third SYN, and any after it, goes without asking for ECN (RFC 3168, 6.1.1.1).
    /// Leave it off where no filter can drop SYNs, or a full queue could cost a flow its ECN.
    pub ecn_fallback: bool,
    /// Whether segments shrink when long ones are lost again and again while short ones arrive.
    pub black_hole_detection: bool,
    /// g, the weight of the newest window in DCTCP's estimate of congestion.
    pub gain: f64,
    /// pFabric's rank.
    pub rank_by: RankBy,
    /// Whether D3 and PDQ abandon a message that cannot meet its deadline.
    pub early_termination: bool,
    /// The traffic class of its packets, unless the protocol picks one for each.
    pub class: Class,
    /// The values of the protocol's own parameters.
    pub values: Values,
}

impl Transport {
    /// `protocol` with defaults for a network whose round trip is well under a millisecond.
    pub fn new(protocol: &'static Protocol) -> Self {
        Self {
            protocol,
            min_rto: Span::from_millis(10),
            initial_rto: Span::from_millis(10),
            rto: Span::from_millis(1),
            initial_window: 10,
            max_window: None,
            receive_window: Bytes(16 << 20),
            ack_every: 2,
            delayed_ack: Span::from_millis(1),
            rack: protocol.profile().rack,
            piggyback: true,
            ecn: false,
            ect_on_control: true,
            ecn_fallback: false,
            black_hole_detection: false,
            gain: 1.0 / 16.0,
            rank_by: RankBy::Remaining,
            early_termination: true,
            class: Class::new(protocol.profile().control_class.into()),
            values: Values::default(),
        }
    }

    /// See [`Profile::go_back_n`](crate::Profile::go_back_n).
    pub(crate) fn goes_back_n(&self) -> bool {
        (self.protocol.profile().go_back_n).is_some_and(|is_on| self.values.get(is_on))
    }
}
