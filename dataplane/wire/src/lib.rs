//! Units, headers, links and the contract between nodes and their drivers.
//!
//! A switch and a host are both a [`Node`]: a state machine that never reads a clock or opens a
//! socket. The simulator and the poll loop drive nodes, and lend them frames through [`Io`].

mod allocator;
#[doc(hidden)]
pub mod cache;
pub mod checksum;
mod class;
mod delay_line;
pub mod header;
mod link;
mod mtu;
mod node;
pub mod plugin;
mod random;
mod rate;
mod recorder;
mod size;
mod time;
mod train;

pub use allocator::{Allocator, Load, Passing};
pub use class::{Class, ClassScheduler, Classes};
pub use delay_line::DelayLine;
pub use link::{Impairments, Link, LinkConfig, LinkCounters};
pub use mtu::{Mtu, MtuError};
pub use node::{Frame, Io, Node, PortId};
pub use random::Random;
pub use rate::{ByteTime, Rate};
pub use recorder::Recorder;
pub use size::{Bytes, MAX_FRAME, wire_size};
pub use time::{Span, Time};
pub use train::{Room, Train, Transit};

/// Writes `value` in the largest of `units` that it reaches, with at most three decimals.
fn write_scaled(
    f: &mut std::fmt::Formatter<'_>,
    value: u64,
    units: &[(u64, &str)],
) -> std::fmt::Result {
    let smallest = units[units.len() - 1];
    let (scale, unit) = *units.iter().find(|u| value >= u.0).unwrap_or(&smallest);
    let digits = format!("{:.3}", value as f64 / scale as f64);
    let digits = digits.trim_end_matches('0').trim_end_matches('.');
    f.pad(&format!("{digits}{unit}"))
}
