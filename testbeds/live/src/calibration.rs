//! Measures the machine's latency and frame rate, by bouncing frames on the run's own links and
//! loops.

use weir_controller::Topology;
use weir_wire::{Frame, Io, Mtu, Node, PortId, Span, Time, Transit};

use crate::clock::Clock;
use crate::loops::Loops;
use crate::meter::Tally;
use crate::network::Network;
use crate::pace::Speed;

/// The length of one measurement.
const WINDOW: Span = Span::from_millis(20);
/// A turn that takes longer is a stall, which the clock leaves out here as it does in the run.
const STALL: Span = Span::from_millis(1);
/// The hosts that send at once to saturate the loops. With a frame each, nothing is batched.
const SENDERS: usize = 32;
/// An EtherType for local experiments (IEEE 802).
const EXPERIMENTAL: [u8; 2] = [0x88, 0xb5];

/// The best of three measurements, since noise only ever makes a machine look slower.
pub(crate) fn measure(topology: &Topology, network: &mut Network) -> Speed {
    let mut speed = Speed {
        hop: WINDOW,
        frames_per_second: 1.0 / WINDOW.as_secs_f64(),
    };
    for _ in 0..3 {
        let lone = bounce(topology, network, 1);
        if lone.arrived() > 0 {
            speed.hop = speed.hop.min(lone.lateness_at(0.5));
        }
        let frames = bounce(topology, network, SENDERS).arrived();
        let rate = frames as f64 / WINDOW.as_secs_f64();
        speed.frames_per_second = speed.frames_per_second.max(rate);
    }
    speed
}

/// Lets one frame from each of the first `senders` hosts go to and fro.
fn bounce(topology: &Topology, network: &mut Network, senders: usize) -> Tally {
    let mirror = |serves| Mirror {
        serves,
        mtu: topology.mtu(),
    };
    let hosts = topology.hosts().map(|host| mirror(host.index() < senders));
    let mut hosts: Vec<_> = hosts.collect();
    let mut switches: Vec<_> = topology.switches().map(|_| mirror(false)).collect();
    let loops = Loops {
        topology,
        network,
        hosts: &mut hosts,
        switches: &mut switches,
        is_done: &|| false,
        between_turns: &|_, _| (),
    };
    let observed = loops.run(&Clock::new(1.0, Some(STALL), Time::at(WINDOW)), || ());
    network.release(&mut hosts, &mut switches);
    observed.links
}

/// Sends every frame straight back.
struct Mirror {
    /// Whether it has yet to send the first frame.
    serves: bool,
    mtu: Mtu,
}

impl<F: Frame> Node<F> for Mirror {
    fn receive(&mut self, now: Time, port: PortId, frame: F, io: &mut impl Io<Frame = F>) {
        // Due a moment from now, so that the bouncing ends when the clock does.
        let due = now + Span::from_picos(1);
        io.send(port, Transit { start: now, due }, frame);
    }

    fn advance(&mut self, now: Time, io: &mut impl Io<Frame = F>) {
        if std::mem::take(&mut self.serves)
            && let Some(mut frame) = io.alloc(self.mtu.frame())
        {
            // Every byte 2 makes both addresses local and unicast.
            frame.bytes_mut().fill(2);
            frame.bytes_mut()[12..14].copy_from_slice(&EXPERIMENTAL);
            self.receive(now, PortId(0), frame, io);
        }
    }

    fn deadline(&self) -> Time {
        if self.serves { Time::ZERO } else { Time::NEVER }
    }

    fn release(&mut self, _: &mut impl Io<Frame = F>) {}
}
