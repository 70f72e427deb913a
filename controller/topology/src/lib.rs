//! Topologies, and the routes through them.

mod build;
mod custom;
mod ecmp;
mod mesh;
mod next_hops;
mod paths;
mod reach;
mod routes;
mod topology;

pub use build::{Cable, MAX_HOSTS, MAX_LINKS, MAX_SWITCHES, TopologyError};
pub use paths::Survey;
pub use reach::Reach;
pub use topology::{Attachment, Endpoint, NodeId, Topology};
