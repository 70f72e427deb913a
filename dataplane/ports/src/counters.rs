//! What the poll loop counts.

use weir_wire::{Span, Time};

/// What has passed between a port's device and its node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PortCounters {
    /// Frames given to the node.
    pub rx_packets: u64,
    /// Their bytes, without FCS.
    pub rx_bytes: u64,
    /// Frames handed to the device, including those that it then refused.
    pub tx_packets: u64,
    /// Their bytes, without FCS.
    pub tx_bytes: u64,
    /// Arrivals whose checksum the sender had left to an offload.
    pub checksums_completed: u64,
    /// Oversize TCP arrivals (GSO or GRO) that were cut into ordinary frames.
    pub segmented: u64,
    /// Frames lost outside the node.
    pub drops: Drops,
}

impl PortCounters {
    pub(crate) fn plus(self, other: Self) -> Self {
        let (ours, theirs) = (self.drops, other.drops);
        Self {
            rx_packets: self.rx_packets + other.rx_packets,
            rx_bytes: self.rx_bytes + other.rx_bytes,
            tx_packets: self.tx_packets + other.tx_packets,
            tx_bytes: self.tx_bytes + other.tx_bytes,
            checksums_completed: self.checksums_completed + other.checksums_completed,
            segmented: self.segmented + other.segmented,
            drops: Drops {
                rx_overrun: ours.rx_overrun + theirs.rx_overrun,
                rx_no_buffer: ours.rx_no_buffer + theirs.rx_no_buffer,
                rx_oversize: ours.rx_oversize + theirs.rx_oversize,
                rx_errors: ours.rx_errors + theirs.rx_errors,
                tx_refused: ours.tx_refused + theirs.tx_refused,
                tx_no_buffer: ours.tx_no_buffer + theirs.tx_no_buffer,
                tx_at_shutdown: ours.tx_at_shutdown + theirs.tx_at_shutdown,
            },
        }
    }
}

/// Each way in which a frame is lost outside a node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Drops {
    /// The receive ring was full, because the loop fell behind or the pool ran dry.
    pub rx_overrun: u64,
    /// The pool had no buffer to copy an arrival into.
    pub rx_no_buffer: u64,
    /// The arrival was longer than a buffer, and could not be cut up.
    pub rx_oversize: u64,
    /// A DPDK device found the arrival damaged.
    pub rx_errors: u64,
    /// The frame had to be copied between DPDK and AF_XDP, and no buffer was free.
    pub tx_no_buffer: u64,
    /// The device would not send the frame: it has no carrier, or the frame exceeds its MTU.
    pub tx_refused: u64,
    /// The frame was still in the delay line when the driver stopped.
    pub tx_at_shutdown: u64,
}

impl Drops {
    /// Every counter, with its name.
    pub fn named(&self) -> impl Iterator<Item = (&'static str, u64)> + use<> {
        [
            ("rx_overrun", self.rx_overrun),
            ("rx_no_buffer", self.rx_no_buffer),
            ("rx_oversize", self.rx_oversize),
            ("rx_errors", self.rx_errors),
            ("tx_no_buffer", self.tx_no_buffer),
            ("tx_refused", self.tx_refused),
            ("tx_at_shutdown", self.tx_at_shutdown),
        ]
        .into_iter()
    }

    /// The sum of the counters.
    pub fn total(&self) -> u64 {
        self.named().map(|(_, count)| count).sum()
    }
}

/// Each doubling of lateness is split into `1 << PRECISION` bins.
const PRECISION: u32 = 3;
const BINS: usize = 64 << PRECISION;

/// How long after they were due frames were handed to their devices, on the driver's clock.
#[derive(Clone, Debug)]
pub struct Lateness {
    bins: Box<[u64; BINS]>,
    total_picos: u128,
    max: Span,
}

impl Default for Lateness {
    fn default() -> Self {
        Self {
            bins: Box::new([0; BINS]),
            total_picos: 0,
            max: Span::ZERO,
        }
    }
}

impl Lateness {
    /// Counts frames that left at `now`, given when they were due, the earliest first.
    #[inline]
    pub(crate) fn record_batch(&mut self, now: Time, dues: &[Time]) {
        let Some(&earliest) = dues.first() else {
            return;
        };
        self.max = self.max.max(now - earliest);
        // Consecutive frames mostly fall in one bin, so each run of them is counted at once.
        let mut rest = dues;
        while let Some(&first) = rest.first() {
            let picos = (now - first).as_picos();
            let shift = (picos | 1).ilog2().saturating_sub(PRECISION);
            let last = now - Span::from_picos(picos >> shift << shift);
            let (mut run, mut sum) = (1, 0);
            while let Some(&due) = rest.get(run).filter(|&&due| due <= last) {
                sum += u128::from(due.elapsed().as_picos());
                run += 1;
            }
            self.bins[((shift << PRECISION) + (picos >> shift) as u32) as usize] += run as u64;
            let others = (run as u128 - 1) * u128::from(now.elapsed().as_picos()) - sum;
            self.total_picos += u128::from(picos) + others;
            rest = &rest[run..];
        }
    }

    /// The number of frames measured.
    pub fn frames(&self) -> u64 {
        self.bins.iter().sum()
    }

    /// The mean.
    pub fn mean(&self) -> Span {
        Span::from_picos((self.total_picos / u128::from(self.frames().max(1))) as u64)
    }

    /// The worst.
    pub fn max(&self) -> Span {
        self.max
    }

    /// The lateness that a `share` of frames did not exceed, overstated by at most an eighth.
    pub fn quantile(&self, share: f64) -> Span {
        let wanted = (self.frames() as f64 * share).ceil() as u64;
        let mut seen = 0;
        let reached = self.bins.iter().position(|count| {
            seen += count;
            seen >= wanted
        });
        let bin = reached.unwrap_or(BINS - 1) as u32;
        let shift = (bin >> PRECISION).saturating_sub(1);
        let top = (u128::from(bin - (shift << PRECISION) + 1) << shift) - 1;
        Span::from_picos(top.min(self.max.as_picos().into()) as u64)
    }

    /// Adds the frames of another driver.
    pub fn merge(&mut self, other: &Self) {
        for (bin, count) in self.bins.iter_mut().zip(other.bins.iter()) {
            *bin += count;
        }
        self.total_picos += other.total_picos;
        self.max = self.max.max(other.max);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_are_overstated_by_at_most_an_eighth() {
        let mut lateness = Lateness::default();
        assert_eq!(lateness.quantile(0.99), Span::ZERO);
        let at = |micros| Time::at(Span::from_micros(micros));
        lateness.record_batch(at(1000), &(0..1000).map(at).collect::<Vec<_>>());
        assert_eq!(lateness.mean(), Span::from_nanos(500_500));
        for exact in [1, 10, 500, 990] {
            let found = lateness.quantile(exact as f64 / 1000.0).as_micros();
            assert!((exact..=exact + exact / 8).contains(&found), "{found}");
        }
        lateness.record_batch(Time::NEVER, &[Time::ZERO]);
        assert_eq!(lateness.quantile(1.0), Span::MAX);
    }
}
