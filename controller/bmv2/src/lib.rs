//! Weir's P4 programs, and the control of a BMv2 `simple_switch` that runs one. See `docs/p4.md`.
//!
//! A [`Program`] is what the process starts with. A [`Client`] speaks Thrift to it, and a [`Switch`]
//! uses that to make it behave as a [`SwitchConfig`](weir_switch::SwitchConfig) says.

mod client;
mod compile;
mod error;
mod panel;
mod parameters;
mod program;
mod report;
mod routes;
mod support;
mod switch;
mod thrift;

pub use client::{Client, Count};
pub use compile::{Compiled, compile};
pub use error::Error;
pub use panel::Panel;
pub use program::{Kind, Program};
pub use report::{Fate, Report};
pub use support::MAX_PORTS;
pub use switch::{Environment, MAX_FLOWS, PRIORITY_QUEUES, PortTotals, Switch};
