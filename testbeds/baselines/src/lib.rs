//! The completion times that measured ones are compared with: on an idle network ([`ideal`]),
//! under the ideal schedule of pFabric's paper ([`fluid`]), and under fair [`sharing`].
//!
//! This crate serves `weir-results`, and its items may change.

pub mod fluid;
pub mod ideal;
pub mod sharing;
