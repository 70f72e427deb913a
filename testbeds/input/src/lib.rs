//! Reading users' files: text in any encoding, numbers and quantities as people write them, and
//! TOML that remembers where each value stood, so that an [`Error`] can show the line.
//!
//! This crate serves Weir's own readers. Of its items, only those that `weir-scenario` re-exports
//! are kept stable.

pub mod document;
pub mod error;
mod file;
pub mod names;
pub mod number;
pub mod quantity;
pub mod source;

pub use error::{Error, Invalid};
