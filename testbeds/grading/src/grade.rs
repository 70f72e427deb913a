//! The outcome of `weir check`, for a terminal and as JSON.

use std::fmt::{self, Display, Formatter};

use serde::Serialize;
use weir_results::internal::{BAD, BOLD, DIM, GOOD, counted};

/// The outcome of one expectation. `docs/grading.md` describes the fields.
#[derive(Clone, Debug, Serialize)]
pub struct Check {
    pub(crate) name: String,
    pub(crate) passed: bool,
    pub(crate) points: f64,
    pub(crate) max_points: f64,
    pub(crate) part: Option<String>,
    pub(crate) metric: &'static str,
    pub(crate) min: Option<f64>,
    pub(crate) max: Option<f64>,
    pub(crate) value: Option<f64>,
    pub(crate) message: String,
    pub(crate) hint: Option<String>,
}

/// All checks, and their sum. It displays as a list, with ANSI styles.
#[derive(Clone, Debug, Serialize)]
pub struct Grade {
    passed: bool,
    valid: bool,
    points: f64,
    max_points: f64,
    checks: Vec<Check>,
}

impl Grade {
    /// Adds up `checks`. It is not `valid` if some run could not be trusted.
    pub fn new(checks: Vec<Check>, valid: bool) -> Self {
        // Rounded, so that 0.1 and 0.2 make 0.3.
        let sum = |of: fn(&Check) -> f64| (checks.iter().map(of).sum::<f64>() * 1e6).round() / 1e6;
        Self {
            passed: checks.iter().all(|check| check.passed),
            valid,
            points: sum(|check| check.points),
            max_points: sum(|check| check.max_points),
            checks,
        }
    }

    /// Such as "2 of 6 checks failed", if any did.
    pub fn failures(&self) -> Option<String> {
        let failed = self.checks.iter().filter(|check| !check.passed).count();
        let all = counted(self.checks.len(), "check");
        (failed > 0).then(|| format!("{failed} of {all} failed"))
    }
}

impl Display for Grade {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let score = |check: &Check| format!("{}/{}", check.points, check.max_points);
        let widths = self.checks.iter().map(|check| score(check).len());
        let width = widths.max().unwrap_or(0);
        let mut told = Vec::new();
        for check in &self.checks {
            let (style, verdict) = if check.passed {
                (GOOD, "pass")
            } else {
                (BAD, "FAIL")
            };
            let (name, score) = (&check.name, score(check));
            write!(f, "{style}{verdict}{style:#}  {score:>width$}  {name}")?;
            // A run that fails takes several checks with it, and its traceback is long.
            let below = match check.value {
                Some(_) => {
                    write!(f, "{DIM}; {}{DIM:#}", check.message)?;
                    check.hint.as_ref()
                }
                None if told.contains(&&check.message) => {
                    write!(f, "{DIM}; as above{DIM:#}")?;
                    None
                }
                None => {
                    told.push(&check.message);
                    Some(&check.message)
                }
            };
            writeln!(f)?;
            for line in below.iter().flat_map(|text| text.lines()) {
                let line = line.replace(|c: char| c.is_control() && c != '\t', "\u{fffd}");
                writeln!(f, "{:1$}{line}", "", width + 8)?;
            }
        }
        let (points, most) = (self.points, self.max_points);
        let noun = if most == 1.0 { "point" } else { "points" };
        writeln!(f, "\n{BOLD}{points} of {most} {noun}{BOLD:#}")
    }
}
