//! The four parts of the controller under one name: topologies and routes, the [`coflow`]
//! schedulers and [`Hedera`], [`control`] of running switches, and the client of [`bmv2`].
//!
//! Each part is a crate that can be linked alone.

pub use weir_bmv2 as bmv2;
pub use weir_control as control;
pub use weir_schedulers::{Hedera, coflow};
pub use weir_topology::*;
