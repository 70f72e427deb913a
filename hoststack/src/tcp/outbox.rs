//! What the connections of a host have to say, to the network and to the application.

use std::collections::VecDeque;
use std::net::Ipv4Addr;

use weir_wire::Mtu;

use super::Outgoing;
use crate::{Event, HostCounters, Warning, WarningKind};

#[derive(Debug, Default)]
pub(crate) struct Outbox {
    /// Segments without payload, which leave before any with.
    pub(crate) segments: VecDeque<Outgoing>,
    pub(crate) events: VecDeque<Event>,
    pub(crate) counters: HostCounters,
    pub(crate) warnings: Vec<Warning>,
}

impl Outbox {
    /// Only a flood, or a device that has stopped, queues this many.
    const MAX_SEGMENTS: usize = 65_536;
    const MAX_WARNINGS: usize = 256;

    /// Notes a warning, unless it has been given before.
    #[cold]
    pub(crate) fn warn(&mut self, peer: Ipv4Addr, kind: WarningKind, mtu: Mtu) {
        let warning = Warning { peer, kind, mtu };
        if self.warnings.len() < Self::MAX_WARNINGS && !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    #[inline]
    pub(crate) fn send(&mut self, segment: Outgoing) {
        if self.segments.len() < Self::MAX_SEGMENTS {
            self.segments.push_back(segment);
        } else {
            self.counters.replies_shed += 1;
        }
    }
}
