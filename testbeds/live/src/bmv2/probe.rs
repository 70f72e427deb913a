//! A trial of a `simple_switch`: whether it starts, and whether its queues are the right way round.
//!
//! Before 005c6cf0, BMv2 put a frame of priority p in queue n - 1 - p, while its control calls
//! counted from the other end. The rate meant for paced frames would then limit the express ones.
//! The probe needs no clock: it leaves the paced queue no room, offers a frame to each queue, and
//! sees which comes back.

use std::time::{Duration, Instant};

use weir_controller::NodeId;
use weir_controller::bmv2::{Fate, Kind, Program, Report};
use weir_scenario::Scenario;
use weir_wire::header::{Ethernet, Ipv4};
use weir_wire::{Frame, Io, Node, PortId, Time, Transit};

use super::calibration::request;
use super::fabric::Fabric;
use super::{Error, Installation, Setup};
use crate::Target;

const NETWORK: &str = r#"
topology = { kind = "star", hosts = 2, rate = "1Gbps", delay = "25us" }
traffic = [{ kind = "flow", from = "h1", to = "h0", bytes = "1KB" }]
"#;
/// As in `p4/include/queue.p4`.
const PACED: usize = 0;
/// How long a frame may take. Only a switch that returns neither waits it out.
const PATIENCE: Duration = Duration::from_secs(20);
const POLL: Duration = Duration::from_millis(20);

impl Installation {
    /// Starts a switch in a namespace of its own, as a run does, and probes its queues.
    ///
    /// Without root the process moves into a user namespace, as for [`Target::Packet`].
    pub fn probe(&self) -> Result<(), Error> {
        Target::Packet.admit()?;
        let scenario = Scenario::parse(NETWORK, "probe", ".".as_ref(), &[]);
        let plan = scenario.and_then(|scenario| scenario.plan());
        let plan = plan.expect("the probe's scenario is valid");
        let setup = Setup {
            kind: Kind::Ecn,
            program: Program::built_in(Kind::Ecn),
            installation: self.clone(),
            warnings: Vec::new(),
        };
        let host = NodeId(0);
        let edge = plan.topology.uplink(host).peer;
        let mut fabric = Fabric::build(&plan, &setup)?;
        let switches = [(edge.node, &plan.switches[0])];
        let mut running = fabric.start(&switches, 1.0)?.remove(0);
        let client = running.switch.client();
        let closed = client.set_queue(edge.port.index(), PACED, 0, 0);
        closed.map_err(|cause| running.process.explain(cause))?;

        // A full frame is paced. One with a bad checksum is returned express, with its report.
        let paced = request(Kind::Ecn, host.address(), plan.mtu());
        let mut express = paced.clone();
        express[Ethernet::LEN + Ipv4::LEN - 1] ^= 1;
        let mut nodes = [Offer {
            port: edge.port,
            unsent: vec![paced, express],
            first_back: None,
        }];
        let (driver, started) = (&mut fabric.driver, Instant::now());
        while nodes[0].first_back.is_none() && started.elapsed() < PATIENCE {
            running.process.check()?;
            if driver.turn(|| Time::ZERO, &mut nodes) == 0 {
                driver.wait(POLL);
            }
        }
        let version = self.version().to_owned();
        match nodes[0].first_back {
            Some(Fate::Forwarded) => Err(Error::MirroredQueues { version }),
            Some(_) => Ok(()),
            None => Err(Error::Unanswered { version }),
        }
    }
}

/// Sends its frames at once, and notes the fate of the first that returns.
struct Offer {
    port: PortId,
    unsent: Vec<Vec<u8>>,
    first_back: Option<Fate>,
}

impl<F: Frame> Node<F> for Offer {
    fn receive(&mut self, _: Time, _: PortId, frame: F, io: &mut impl Io<Frame = F>) {
        let fate = Report::split(frame.bytes()).map(|(report, _)| report.fate);
        self.first_back = self.first_back.or(fate);
        io.free(frame);
    }

    fn advance(&mut self, now: Time, io: &mut impl Io<Frame = F>) {
        for bytes in self.unsent.drain(..) {
            if let Some(mut frame) = io.alloc(bytes.len()) {
                frame.bytes_mut().copy_from_slice(&bytes);
                let (start, due) = (now, now);
                io.send(self.port, Transit { start, due }, frame);
            }
        }
    }

    fn deadline(&self) -> Time {
        match self.unsent.is_empty() {
            true => Time::NEVER,
            false => Time::ZERO,
        }
    }

    fn release(&mut self, _: &mut impl Io<Frame = F>) {}
}
