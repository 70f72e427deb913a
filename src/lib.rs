//! Datacenter transports and a programmable switch, simulated or with real packets.

mod cli;

pub use cli::main;
