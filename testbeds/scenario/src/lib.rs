//! Scenario files and workloads, checked into a plan.

mod coflow;
mod controller;
mod counted;
mod failures;
mod jitter;
mod limits;
mod linux;
mod measure;
mod mix;
mod names;
mod network;
mod percentile;
mod plan;
mod scenario;
mod switch;
mod testbed;
mod topology_file;
mod traffic;
mod transport;
mod trigger;
pub mod workload;

pub use coflow::{Coflow, Stages};
pub use controller::{Controller, FlowPlacement};
pub use linux::LinuxHost;
pub use measure::Measure;
pub use percentile::Percentile;
pub use plan::{Change, Event, Incast, Plan, PlannedFlow, PlannedTransport};
pub use scenario::{Input, Resolved, Scenario};
pub use trigger::{Trigger, Triggers};
pub use weir_input::{Error, Invalid, quantity};
use weir_input::{document, error, number, source};
// These have crates of their own, and stay reachable here.
pub use weir_inventory::{Addressing, Inventory, Placement, Setting};
pub use weir_records as records;
