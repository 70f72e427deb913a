//! The hooks, each used as a protocol of the literature would.

mod hosts;
mod switches;

use std::path::Path;

use weir_hoststack::control::*;
use weir_hoststack::{ConnectionId, EcnUse, Profile, Protocol};
use weir_scenario::{Plugin, Registry};
use weir_switch::*;
use weir_wire::header::shim::{Head, Shim};
use weir_wire::plugin::{About, Parameter};
use weir_wire::{Bytes, Class, PortId, Rate, Span, Time};
use zerocopy::network_endian::U32;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::{Run, assert_near, split};

const STAR: &str = r#"
topology = { kind = "star", hosts = 17, rate = "1Gbps", delay = "10us" }
transport = { kind = "own" }
traffic = [{ kind = "flow", from = "h1", to = "h0", bytes = "2MB" }]
"#;

const FABRIC: &str = r#"
topology = { kind = "leaf-spine", leaves = 2, hosts_per_leaf = 4, spines = 4, rate = "1Gbps", delay = "10us" }
traffic = [{ kind = "flow", from = "h0", to = "h4", bytes = "2MB" }]
"#;

const OWN: About = About::new("own", "A test's own");

#[derive(FromBytes, IntoBytes, KnownLayout, Immutable)]
#[repr(C)]
struct Header {
    head: Head,
    words: [U32; 7],
}

impl Shim for Header {
    const TAG: u8 = 0x90;
}

fn run(registry: &Registry, toml: &str, overrides: &str) -> Run {
    Run::of(registry.parse(toml, "test.toml", Path::new("."), &split(overrides)))
}

/// A sender that never changes its mind.
struct Fixed(Command);

impl CongestionControl for Fixed {
    fn command(&self) -> Command {
        self.0
    }

    fn on_congestion(&mut self, _: &Flow, _: Congestion) {}
}

/// The frames that the first leaf has sent to each spine.
fn uplinks(run: &Run) -> [u64; 4] {
    [2, 3, 4, 5].map(|spine| run.port(&format!("s0:s{spine}")).tx_packets)
}

#[test]
fn a_scheduler_of_ones_own_orders_coflows() {
    use weir_schedulers::coflow::{Active, Fabric, Scheduler, SchedulerType};
    struct Lifo;
    impl Scheduler for Lifo {
        fn schedule(&mut self, _: Time, coflows: &mut [Active], fabric: &mut Fabric) -> Time {
            coflows.iter_mut().rev().for_each(|one| fabric.fill(one));
            Time::NEVER
        }
    }
    static LIFO: SchedulerType = SchedulerType::new(About::new("lifo", ""), |_| Box::new(Lifo));
    let scenario = r#"
        topology = { kind = "star", hosts = 3, rate = "1Gbps", delay = "10us" }
        traffic = [
            { kind = "flow", from = "h1", to = "h0", bytes = "4MB" },
            { kind = "flow", from = "h2", to = "h0", bytes = "4MB", start = "5ms" },
        ]"#;
    for (name, first) in [("fifo", 34.0), ("lifo", 39.0)] {
        let overrides = format!("controller.scheduler={name}");
        let ends = run(&Registry::new().with(&LIFO), scenario, &overrides).ends();
        assert_near(name, ends[0], first, 0.02);
    }
}
