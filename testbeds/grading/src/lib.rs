//! What is expected of runs, and the points that they earn.
//!
//! An [`Expectation`] is read from an `[[expect]]` table, or from a row of a handout. Judged against
//! the runs of a sweep it gives a [`Check`], and those make a [`Grade`].
//!
//! This crate serves `weir check`, and is not kept stable.

mod cells;
mod expectation;
mod grade;
mod handout;
mod judge;

pub use expectation::{Expectation, Home, MAX_FILE};
pub use grade::{Check, Grade};
pub use handout::expected_results;
