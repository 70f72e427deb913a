//! What stands in for DPDK in a build without the feature: types that have no values.

use weir_wire::Mtu;

use crate::device::Device;
use crate::pool::Pool;
use crate::{Packet, PortError, PortInfo, PortOptions, PortSpec};

type Opened = Result<(Box<dyn Device>, PortInfo), PortError>;

#[derive(Clone, Debug)]
pub(crate) enum Mempool {}

impl Mempool {
    pub(crate) fn alloc(&self, _: usize) -> Option<Packet> {
        match *self {}
    }

    pub(crate) fn free(&self, _: Packet) {
        match *self {}
    }
}

#[derive(Debug)]
pub(crate) enum RingQueues {}

pub(crate) fn start(_: &[PortSpec], _: &[String]) -> Result<(), PortError> {
    Err(PortError::NoDpdk)
}

pub(crate) fn open(_: &PortSpec, _: &PortOptions, _: Option<Mtu>, _: &mut Pool) -> Opened {
    Err(PortError::NoDpdk)
}

pub(crate) fn rings(_: usize) -> Result<Vec<[RingQueues; 2]>, PortError> {
    Err(PortError::NoDpdk)
}

pub(crate) fn open_ring(queues: RingQueues, _: &mut Pool) -> Opened {
    match queues {}
}

pub(crate) fn register_thread() {}

pub(crate) fn grow_front(_: &mut Packet, _: i32) -> bool {
    false
}

pub(crate) fn is_checked(_: &Packet) -> bool {
    false
}

pub(crate) fn offload_checksum(_: &mut Packet) -> bool {
    false
}
