//! DPDK ports: PCI devices, virtual ones, and rings that join two drivers of one process.

mod card;
mod device;
mod eal;
mod ethdev;
mod fence;
mod lock;
mod mempool;
mod open;

pub(crate) use self::eal::{register_thread, start};
pub(crate) use self::mempool::{Mempool, grow_front, is_checked, offload_checksum};
pub(crate) use self::open::{RingQueues, open, open_ring, rings};
