//! From snapshots to rates and series. Rates are by the switches' clock, which may be dilated.

use std::collections::VecDeque;

use weir_controller::control::{Counts, PortState, Snapshot};

/// Enough samples for the widest terminal.
const KEPT: usize = 600;

/// What a port did between the last two snapshots, a second.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Rates {
    pub(super) bits: f64,
    pub(super) packets: f64,
    pub(super) marks: f64,
    pub(super) drops: f64,
}

#[derive(Clone, Default)]
pub(super) struct Track {
    pub(super) rates: Rates,
    /// The mean queue between each two snapshots, the newest last.
    pub(super) queue: VecDeque<f64>,
}

#[derive(Default)]
pub(super) struct History {
    pub(super) latest: Snapshot,
    pub(super) before: Snapshot,
    /// One for each port, in the order of [`ports`].
    pub(super) tracks: Vec<Track>,
    /// When each sample of a track began, in nanoseconds.
    pub(super) times: VecDeque<u64>,
}

pub(super) fn ports(snapshot: &Snapshot) -> impl Iterator<Item = &PortState> {
    snapshot.switches.iter().flat_map(|switch| &switch.ports)
}

pub(super) fn total(counts: &Counts) -> u64 {
    counts.values().sum()
}

fn keep<T>(series: &mut VecDeque<T>, value: T) {
    if series.len() == KEPT {
        series.pop_front();
    }
    series.push_back(value);
}

impl History {
    pub(super) fn record(&mut self, snapshot: Snapshot) {
        let [old, new] = [&self.latest, &snapshot].map(|of| ports(of).map(|port| &port.name));
        // The counters of a restarted switch begin again, so the history is discarded.
        if !old.eq(new) || snapshot.time_ns < self.latest.time_ns {
            *self = Self {
                tracks: vec![Track::default(); ports(&snapshot).count()],
                before: snapshot.clone(),
                latest: snapshot,
                times: VecDeque::new(),
            };
        } else if snapshot.time_ns > self.latest.time_ns {
            self.before = std::mem::replace(&mut self.latest, snapshot);
            self.extend_tracks();
        }
    }

    fn seconds(&self) -> f64 {
        (self.latest.time_ns - self.before.time_ns).max(1) as f64 / 1e9
    }

    pub(super) fn rate(&self, before: u64, now: u64) -> f64 {
        now.saturating_sub(before) as f64 / self.seconds()
    }

    fn extend_tracks(&mut self) {
        keep(&mut self.times, self.before.time_ns);
        for (index, (old, new)) in ports(&self.before).zip(ports(&self.latest)).enumerate() {
            self.tracks[index].rates = Rates {
                bits: self.rate(old.tx_wire_bytes, new.tx_wire_bytes) * 8.0,
                packets: self.rate(old.tx_packets, new.tx_packets),
                marks: self.rate(old.marks, new.marks),
                drops: self.rate(total(&old.drops), total(&new.drops)),
            };
            let mean = match old.queue_pkt_seconds.zip(new.queue_pkt_seconds) {
                Some((old, new)) => (new - old).max(0.0) / self.seconds(),
                None => new.queue_pkts.into(),
            };
            keep(&mut self.tracks[index].queue, mean);
        }
    }
}
