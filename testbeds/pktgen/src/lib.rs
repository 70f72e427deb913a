//! A packet generator, and the RFC 2544 search for the zero-loss rate.
//!
//! A [`Generator`] is a node that sends numbered, timed frames and counts those that come back.
//! A [`Bench`] runs it again and again, to find the most that a switch carries.

mod bench;
mod ends;
mod frames;
mod generator;
mod load;
mod policy;
mod search;
mod tally;
mod work;

pub use bench::{Bench, Measurement, Method};
pub use ends::Ends;
pub use frames::Frames;
pub use generator::Generator;
pub use load::{Load, Pace, Sizes, Throughput};
pub use policy::Policy;
pub use search::Limit;
pub use tally::Outcome;
pub use work::Work;
