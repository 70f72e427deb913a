//! The search for the highest rate that passes (RFC 2544, 26.1).

use std::fmt;

/// What kept a rate from being higher.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Limit {
    /// Nothing: the link was full.
    LineRate,
    /// Frames were lost on the way.
    Loss,
    /// A link that loses nothing held the generator back, because its far end was slower.
    BackPressure,
    /// The generator could not send faster, so the switch may carry more.
    Generator,
    /// The generator's own port dropped the frames, so the switch may carry more.
    Receiver,
}

impl Limit {
    /// What it means for the rate found, as a clause.
    pub fn explanation(self) -> &'static str {
        match self {
            Self::LineRate => "the link was full",
            Self::Loss => "at a higher rate, frames were lost on the way",
            Self::BackPressure => "the port refused frames, because its link or far end was slower",
            Self::Generator => "the generator could send no faster, so the switch may carry more",
            Self::Receiver => {
                "the generator's own port dropped frames, so the switch may carry more"
            }
        }
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::LineRate => "line-rate",
            Self::Loss => "loss",
            Self::BackPressure => "back-pressure",
            Self::Generator => "generator",
            Self::Receiver => "receiver",
        })
    }
}

/// What came of a trial.
pub(crate) struct Trial<T> {
    /// Its record, unless it lost too much.
    pub(crate) passed: Option<T>,
    /// The frames a second that got through.
    pub(crate) carried: f64,
    /// Why that is less than was asked for, if it is.
    pub(crate) limit: Option<Limit>,
}

/// The search gives up below this share of what its first trial carried.
const FLOOR: f64 = 0.01;

/// Bisects between 0 and `ceiling` until the two ends are within `resolution` of each other.
/// Gives the best trial that passed, and why no faster one did.
///
/// A trial that was held back, and lost nothing, passes at the rate that it reached.
pub(crate) fn search<T, E>(
    ceiling: f64,
    resolution: f64,
    mut attempt: impl FnMut(f64) -> Result<Trial<T>, E>,
) -> Result<(Option<T>, Limit), E> {
    let first = attempt(ceiling)?;
    let mut limit = first.limit.unwrap_or(Limit::LineRate);
    if first.passed.is_some() {
        return Ok((first.passed, limit));
    }
    // After an overloaded trial, try its throughput next: that is usually near the answer, and the
    // line rate is not.
    let (mut best, mut low, mut high) = (None, 0.0, ceiling);
    let mut next = first.carried.min(ceiling * (1.0 - resolution));
    while high - low > high * resolution && next >= (first.carried * FLOOR).max(1.0) {
        let trial = attempt(next)?;
        let reached = trial.limit.map_or(next, |_| trial.carried);
        if trial.passed.is_some() && reached > low {
            (best, low) = (trial.passed, reached);
        }
        if let Some(cause) = trial.limit {
            (limit, high) = (cause, next);
        }
        next = ((low + high) / 2.0).min(next * 1.5);
    }
    Ok((best, limit))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A device that loses frames above `capacity`, and under overload carries `collapse` of that.
    fn found(capacity: f64, collapse: f64) -> (Option<f64>, Limit) {
        let mut trials = 0;
        let trial = |rate: f64| {
            trials += 1;
            assert!(trials <= 20);
            let passed = (rate <= capacity).then_some(rate);
            Ok::<_, ()>(Trial {
                passed,
                carried: passed.unwrap_or(capacity * collapse),
                limit: passed.is_none().then_some(Limit::Loss),
            })
        };
        search(148.8e6, 0.01, trial).unwrap()
    }

    #[test]
    fn the_capacity_is_found_whatever_happens_under_overload() {
        for (capacity, collapse) in [(3e5, 1.0), (2e7, 0.1), (2e7, 3.0), (148e6, 1.0)] {
            let (rate, limit) = found(capacity, collapse);
            assert!(
                (capacity * 0.989..=capacity).contains(&rate.unwrap()),
                "{rate:?}"
            );
            assert_eq!(limit, Limit::Loss);
        }
        assert_eq!(found(2e8, 1.0), (Some(148.8e6), Limit::LineRate));
        assert_eq!(found(0.0, 1.0), (None, Limit::Loss));
    }

    #[test]
    fn a_slow_generator_gives_the_rate_that_it_reached() {
        let slow = |_| {
            Ok::<_, ()>(Trial {
                passed: Some(1e6),
                carried: 1e6,
                limit: Some(Limit::Generator),
            })
        };
        assert_eq!(search(1e8, 0.01, slow), Ok((Some(1e6), Limit::Generator)));
    }
}
