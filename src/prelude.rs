//! All that a protocol, queue or scheduler of one's own needs: `use weir::prelude::*`.

pub use weir_hoststack::control::{
    Ack, Command, Congestion, CongestionControl, Flow, Opened, Path, Purpose, ReceiverControl,
    Replies, Route, Segment, Window,
};
pub use weir_hoststack::{ConnectionId, EcnUse, Profile, Protocol, Ramp, Transport};
pub use weir_scenario::{Plugin, Registry};
pub use weir_schedulers::coflow::{Active, Demand, Fabric, Scheduler, SchedulerType};
pub use weir_switch::{
    AllocatorType, LinkInfo, Overflow, PacketView, Pauses, PortState, Ports, Program, ProgramType,
    Queue, QueueType, Stall, SwitchConfig, Ticket, Verdict,
};
pub use weir_wire::header::PauseFrame;
pub use weir_wire::header::shim::{Flags, Head, Kbps, Nanos, Shim};
pub use weir_wire::plugin::{About, Parameter, Values};
pub use weir_wire::{
    Allocator, Bytes, Class, Load, Mtu, Passing, PortId, Random, Rate, Span, Time,
};
