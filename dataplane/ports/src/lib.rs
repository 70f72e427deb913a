//! Packet I/O for nodes: AF_XDP, AF_PACKET and DPDK ports, and the poll loop.
//!
//! A [`Driver`] owns a pool of buffers and the ports of one or more nodes, and moves frames between
//! them a [turn](Driver::turn) at a time. [`RealTime`] turns it on the wall clock.
//!
//! ```no_run
//! # use std::ops::ControlFlow;
//! # use weir_ports::*;
//! # use weir_wire::{Node, Time};
//! # fn run(node: impl Node<Packet>) -> Result<(), Box<dyn std::error::Error>> {
//! let (spec, options) = ("xdp:eth1".parse::<PortSpec>()?, PortOptions::default());
//! let mut driver = Driver::new(spec.buffers(&options)? + 1000)?;
//! driver.open(0, &spec, &options)?;
//! driver.await_carrier(Driver::CARRIER_TIMEOUT)?;
//! let mut nodes = [node];
//! let forever = |_, _: &mut [_]| ControlFlow::Continue(Time::NEVER);
//! RealTime::start(false).run(&mut driver, &mut nodes, stop_on_signal()?, forever)?;
//! driver.release(&mut nodes);
//! # Ok(()) }
//! ```

#![allow(unsafe_code, reason = "memory is shared with the kernel and with DPDK")]

mod af_packet;
mod backlog;
mod child;
mod counters;
mod device;
#[cfg_attr(not(feature = "dpdk"), path = "dpdk/absent.rs")]
mod dpdk;
mod driver;
mod error;
mod health;
mod interface;
mod kernel;
mod layout;
mod mtu;
mod nic;
mod notice;
mod offload;
mod options;
mod packet;
mod pci;
mod pool;
mod port;
mod prepare;
mod real_time;
mod ring_link;
mod settings;
mod signal;
mod symptom;
mod sys;
mod uplink;
mod workers;
mod xdp;

pub use child::{end_with_thread, niceness, set_niceness, set_real_time};
pub use counters::{Drops, Lateness, PortCounters};
pub use driver::Driver;
pub use error::PortError;
pub use interface::disable_segmentation;
pub use kernel::{TcpInfo, open_tap};
pub use mtu::{MAX_MTU, mtu_of};
pub use nic::queues_for_xdp;
pub use notice::{Notice, Trouble};
pub use options::{Backend, IoMode, PortInfo, PortOptions, PortSpec, XdpMode};
pub use packet::Packet;
pub use pci::Sysfs;
pub use prepare::start_dpdk;
pub use real_time::RealTime;
pub use ring_link::RingEnd;
pub use settings::InterfaceSettings;
pub use signal::stop_on_signal;
pub use weir_capture::{CaptureError, Tapped};
pub use workers::{Workers, allowed_cores, pin_to};
