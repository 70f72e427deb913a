//! Amounts of queue.

use std::fmt;

use weir_wire::Bytes;

/// An amount of queue. The frame being sent is not part of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    /// Waiting frames, of any size.
    Packets(u32),
    /// The bytes of the waiting frames, without preamble, gap or FCS.
    Bytes(Bytes),
}

impl fmt::Display for Depth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Packets(packets) => f.pad(&format!("{packets}pkt")),
            Self::Bytes(bytes) => bytes.fmt(f),
        }
    }
}
