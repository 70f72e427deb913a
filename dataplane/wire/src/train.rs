//! When frames are on a link: one alone, or a train of them that is accounted for together.

use crate::{Bytes, Span, Time};

/// When a frame is on its link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transit {
    /// When the first bit leaves the port.
    pub start: Time,
    /// When the last bit reaches the far end. The driver holds the frame until then.
    pub due: Time,
}

/// What a port takes at once. The last frame may overshoot the bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(hidden)]
pub struct Room {
    /// The most frames.
    pub frames: usize,
    /// The most bytes, without the overhead on the wire.
    pub bytes: Bytes,
}

/// The times of frames that follow each other on a link without a gap. A [`Link`](crate::Link)
/// [fills it in](crate::Link::schedule).
#[derive(Debug)]
#[doc(hidden)]
pub struct Train {
    /// When each frame's first bit reaches the far end, and then the last one's last bit.
    pub(crate) edges: [Time; Self::MAX_LEN + 1],
    pub(crate) len: usize,
    pub(crate) delay: Span,
    pub(crate) bytes: Bytes,
    pub(crate) wire_bytes: Bytes,
}

impl Default for Train {
    #[inline]
    fn default() -> Self {
        Self {
            edges: [Time::ZERO; _],
            len: 0,
            delay: Span::ZERO,
            bytes: Bytes::ZERO,
            wire_bytes: Bytes::ZERO,
        }
    }
}

impl Train {
    /// The most frames in one train.
    pub const MAX_LEN: usize = 64;

    /// When each frame's last bit reaches the far end.
    #[inline]
    pub fn dues(&self) -> &[Time] {
        &self.edges[1..=self.len]
    }

    /// When each frame's first bit does, which is [`Train::delay`] after it starts.
    #[inline]
    pub fn heads(&self) -> &[Time] {
        &self.edges[..self.len]
    }

    /// The link's propagation delay.
    #[inline]
    pub fn delay(&self) -> Span {
        self.delay
    }

    /// When each frame is on the link.
    #[inline]
    pub fn transits(&self) -> impl Iterator<Item = Transit> {
        let transit = |(&head, &due): (&Time, &Time)| Transit {
            start: head - self.delay,
            due,
        };
        self.heads().iter().zip(self.dues()).map(transit)
    }

    /// The sum of the frames' lengths.
    #[inline]
    pub fn bytes(&self) -> Bytes {
        self.bytes
    }

    /// The sum of their sizes on the wire.
    #[inline]
    pub fn wire_bytes(&self) -> Bytes {
        self.wire_bytes
    }
}
