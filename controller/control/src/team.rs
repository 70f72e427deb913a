//! [`Control`] of one switch whose ports are divided among several worker threads.

use crate::{Change, Control, Counts, Error, Snapshot};

/// The workers of one switch, as one [`Control`]. They share their settings, and their counters are
/// summed.
#[doc(alias("workers"))]
pub struct Team<C>(pub Vec<C>);

fn add(sum: &mut Counts, part: Counts) {
    for (cause, count) in part {
        *sum.entry(cause).or_default() += count;
    }
}

impl<C: Control> Control for Team<C> {
    /// The parts are read in turn, a few milliseconds apart.
    fn snapshot(&mut self) -> Result<Snapshot, Error> {
        let mut parts = self.0.iter_mut().map(C::snapshot);
        let mut whole = parts.next().transpose()?.unwrap_or_default();
        for part in parts {
            for (switch, part) in whole.switches.iter_mut().zip(part?.switches) {
                add(&mut switch.discards, part.discards);
                for (port, part) in switch.ports.iter_mut().zip(part.ports) {
                    let received = port.rx_packets.zip(part.rx_packets);
                    let areas = port.queue_pkt_seconds.zip(part.queue_pkt_seconds);
                    port.rx_packets = received.map(|(sum, more)| sum + more);
                    port.queue_pkt_seconds = areas.map(|(sum, more)| sum + more);
                    port.tx_packets += part.tx_packets;
                    port.tx_wire_bytes += part.tx_wire_bytes;
                    port.queue_pkts += part.queue_pkts;
                    port.marks += part.marks;
                    add(&mut port.drops, part.drops);
                }
            }
        }
        Ok(whole)
    }

    /// The workers have the same settings, so if the first accepts a change, all do.
    fn change(&mut self, switch: Option<&str>, change: &Change) -> Result<(), Error> {
        let mut parts = self.0.iter_mut();
        parts.try_for_each(|part| part.change(switch, change))
    }
}
