//! Finding the last of some cells that meets a condition, by halving.

use std::ops::Range;

/// A search of one row. It assumes that the condition holds up to some cell, and at none after it.
#[derive(Clone, Debug)]
pub(crate) struct Bisection {
    /// The cells not yet known to meet or to fail it.
    open: Range<usize>,
}

impl Bisection {
    pub(crate) fn of(cells: Range<usize>) -> Self {
        Self { open: cells }
    }

    /// The cell to try next, unless the search is over.
    pub(crate) fn trial(&self) -> Option<usize> {
        (!self.open.is_empty()).then(|| self.open.start.midpoint(self.open.end))
    }

    /// Takes the outcome of [`Bisection::trial`].
    pub(crate) fn record(&mut self, holds: bool) {
        match self.trial() {
            Some(cell) if holds => self.open.start = cell + 1,
            Some(cell) => self.open.end = cell,
            None => {}
        }
    }

    /// The most cells that are still to try.
    pub(crate) fn trials_left(&self) -> usize {
        (usize::BITS - self.open.len().leading_zeros()) as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_sides_of_the_limit_are_tried_within_the_bound() {
        for (end, limit) in (11..45).flat_map(|end| (10..=end).map(move |limit| (end, limit))) {
            let (mut search, mut tried) = (Bisection::of(10..end), Vec::new());
            let most = search.trials_left();
            while let Some(cell) = search.trial() {
                tried.push(cell);
                search.record(cell < limit);
            }
            assert!(tried.len() <= most);
            assert!(limit == 10 || tried.contains(&(limit - 1)));
            assert!(limit == end || tried.contains(&limit));
        }
    }
}
