//! Central schedulers: those of [`coflow`]s set the rates of flows, and [`Hedera`] their paths.

pub mod coflow;
mod hedera;

pub use hedera::Hedera;
