//! Topologies, and the routes through them.

mod build;
mod custom;
mod ecmp;
mod paths;
mod routes;
mod topology;

pub use build::{Cable, MAX_HOSTS, MAX_LINKS, MAX_SWITCHES, TopologyError};
pub use paths::Survey;
pub use topology::{Attachment, Endpoint, NodeId, Topology};
