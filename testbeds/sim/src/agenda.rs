//! When each node next has work.

use weir_wire::Time;

/// The nodes that share one entry of the summary, and are passed over together.
const BLOCK: usize = 32;

/// For each node, its deadline or its next arrival, whichever is first.
pub(crate) struct Agenda {
    times: Vec<Time>,
    /// The earliest of each block.
    summary: Vec<Time>,
}

impl Agenda {
    /// Every node has work at time zero.
    pub(crate) fn new(nodes: usize) -> Self {
        Self {
            times: vec![Time::ZERO; nodes],
            summary: vec![Time::ZERO; nodes.div_ceil(BLOCK)],
        }
    }

    pub(crate) fn earliest(&self) -> Time {
        self.summary.iter().copied().min().unwrap_or(Time::NEVER)
    }

    /// Notes that `node` has work `at`, besides any other.
    #[inline]
    pub(crate) fn add(&mut self, node: usize, at: Time) {
        self.times[node] = self.times[node].min(at);
        self.summary[node / BLOCK] = self.summary[node / BLOCK].min(at);
    }

    /// Replaces `due` by the nodes that have work by `until`, in order, and forgets their times.
    pub(crate) fn take_due(&mut self, until: Time, due: &mut Vec<u16>) {
        due.clear();
        for (index, earliest) in self.summary.iter_mut().enumerate() {
            if *earliest > until {
                continue;
            }
            let first = index * BLOCK;
            let end = self.times.len().min(first + BLOCK);
            let (mut is_due, mut left) = (0u32, Time::NEVER);
            // Without a branch: which nodes have work is too irregular to predict.
            for time in self.times[first..end].iter_mut().rev() {
                is_due = is_due << 1 | u32::from(*time <= until);
                *time = std::hint::select_unpredictable(*time <= until, Time::NEVER, *time);
                left = left.min(*time);
            }
            *earliest = left;
            while is_due != 0 {
                due.push(first as u16 + is_due.trailing_zeros() as u16);
                is_due &= is_due - 1;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use weir_wire::Span;

    use super::*;

    proptest! {
        #[test]
        fn it_agrees_with_a_scan_of_all_nodes(
            windows in prop::collection::vec(prop::collection::vec((0..70usize, 1..40u64), 0..30), 1..12)
        ) {
            let at = |nanos| Time::at(Span::from_nanos(nanos));
            let (mut agenda, mut times, mut due) = (Agenda::new(70), [Time::ZERO; 70], Vec::new());
            for (work, now) in windows.iter().zip((0..).step_by(10)) {
                agenda.take_due(at(now), &mut due);
                let expected = Vec::from_iter((0..70).filter(|&n| times[n as usize] <= at(now)));
                prop_assert_eq!(&due, &expected);
                expected.iter().for_each(|&node| times[node as usize] = Time::NEVER);
                for &(node, delay) in work {
                    agenda.add(node, at(now + delay));
                    times[node] = times[node].min(at(now + delay));
                }
                prop_assert_eq!(Some(agenda.earliest()), times.into_iter().min());
            }
        }
    }
}
