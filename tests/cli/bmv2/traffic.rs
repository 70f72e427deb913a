//! Seeded frames for the differential test: flows that answer the switch as hosts would, among
//! frames that no host would send.

use std::net::Ipv4Addr;
use std::time::Duration;

use weir_controller::bmv2::{Environment, Kind};
use weir_switch::{
    Allocation, Balance, Depth, Discipline, Forwarding, PortConfig, Route, SwitchConfig,
};
use weir_wire::checksum::Checksum;
use weir_wire::header::shim::{self, Flags, Kbps, Shim};
use weir_wire::header::{Ethernet, Ipv4};
use weir_wire::{Bytes, LinkConfig, MAX_FRAME, PortId, Random, Rate, Span};

use super::Recording;

pub(super) const PORTS: u16 = 4;
pub(super) const ENVIRONMENT: Environment = Environment {
    dilation: 100.0,
    relayed: true,
};

/// A program, and the network that it is tried in.
#[derive(Clone, Copy, Debug)]
pub(super) struct Case {
    pub(super) kind: Kind,
    /// Links of 5 to 63 Mb/s and round trips of up to 130 ms, where RCP's interval meets its cap.
    is_slow: bool,
}

impl Case {
    /// By how many times a slow case's links are slower, and its round trips longer.
    const SLOWER: u64 = 40;
    const LONGER: u64 = 1000;

    pub(super) fn of(kind: Kind) -> Self {
        let is_slow = false;
        Self { kind, is_slow }
    }

    pub(super) fn all() -> impl Iterator<Item = Self> {
        let (kind, is_slow) = (Kind::Rcp, true);
        Kind::all().map(Self::of).chain([Self { kind, is_slow }])
    }

    /// A slow case's intervals span many pauses, so its links are slower on the wall too. Else they
    /// would never be overloaded, and would always offer their whole rate.
    pub(super) fn environment(self) -> Environment {
        Environment {
            dilation: ENVIRONMENT.dilation / self.if_slow(10) as f64,
            ..ENVIRONMENT
        }
    }

    /// Enough for many intervals and rates. Most of PDQ's frames are echoes, or are told to pause.
    pub(super) fn frames(self) -> usize {
        match self.kind {
            _ if self.is_slow => 2000,
            Kind::Pdq => 1500,
            _ => 500,
        }
    }

    /// Fewer different rates than this would prove little. A slow port offers one for each 64 frames.
    pub(super) fn fewest_rates(self) -> usize {
        if self.is_slow { 10 } else { 21 }
    }

    pub(super) fn recording(self) -> Recording {
        let extension = match self.is_slow {
            true => "slow.frames",
            false => "frames",
        };
        Recording::of(self.kind, extension)
    }

    fn if_slow(self, factor: u64) -> u64 {
        if self.is_slow { factor } else { 1 }
    }
}

/// More than a port of [`config`] lists under PDQ.
const FLOWS: usize = 12;
/// One RTT of seconds slows RCP's law to a standstill, so none is sent in this many frames.
const SANE_RTTS: usize = 2000;
const IP: usize = Ethernet::LEN;
const SHIM: usize = IP + Ipv4::LEN;

/// Ports 0 and 1 each have a host, and ports 2 and 3 share the routes around those. They differ in
/// rate and in the unit of their depths.
pub(super) fn config(case: Case) -> SwitchConfig {
    let (kind, slower) = (case.kind, case.if_slow(Case::SLOWER));
    let port = |mbps: u64, buffer, ecn_threshold| PortConfig {
        link: LinkConfig {
            rate: Some(Rate::from_bps(mbps * 1_000_000 / slower)),
            ..LinkConfig::default()
        },
        buffer,
        ecn_threshold,
        discipline: match kind {
            Kind::Pfabric => Discipline::Aifo {
                window: 12,
                headroom: 0.25,
            },
            _ => Discipline::DropTail,
        },
        allocation: match kind {
            Kind::Rcp => Some(Allocation::RCP),
            Kind::D3 => Some(Allocation::D3),
            Kind::Pdq => Some(Allocation::Pdq { max_flows: 4 }),
            _ => None,
        },
    };
    let route = |first: u8, last: u8, ports: &[u16]| Route {
        first: [10, 0, 0, first].into(),
        last: [10, 0, 0, last].into(),
        ports: ports.iter().copied().map(PortId).collect(),
    };
    let (packets, bytes) = (Depth::Packets, |bytes| Depth::Bytes(Bytes(bytes)));
    SwitchConfig {
        id: 7,
        seed: 0xfeed_5eed_0123_4567,
        base_rtt: Span::from_micros(40) * case.if_slow(Case::LONGER),
        forwarding: Forwarding::Routed {
            routes: vec![route(0, 200, &[2, 3]), route(1, 1, &[0]), route(2, 2, &[1])],
            balance: match kind {
                Kind::Pfabric => Balance::Spray,
                _ => Balance::Ecmp,
            },
        },
        shared_buffer: None,
        ports: vec![
            port(500, packets(10), Some(packets(3))),
            port(200, bytes(9000), Some(bytes(3000))),
            port(1000, packets(20), None),
            port(2500, packets(20), Some(packets(0))),
        ],
    }
}

pub(super) struct Traffic {
    case: Case,
    random: Random,
    /// For each flow, the port by which its latest request left, and that request.
    answers: [Option<(PortId, Vec<u8>)>; FLOWS],
    /// The mean time between frames, which changes from burst to burst.
    pace: Duration,
    made: usize,
}

impl Traffic {
    pub(super) fn new(case: Case, seed: u64) -> Self {
        Self {
            case,
            random: Random::new(seed, "differential", 0),
            answers: Default::default(),
            pace: Duration::ZERO,
            made: 0,
        }
    }

    /// How long to wait before the next frame. Ports are by turns flooded, busy, and idle for long
    /// enough that their state lapses.
    pub(super) fn gap(&mut self) -> Duration {
        if self.random.chance(1.0 / 40.0) {
            self.pace = Duration::from_micros(self.pick(&[0, 300, 600, 1500]));
            return Duration::from_millis(self.pick(&[0, 0, 10, 30, 300]));
        }
        self.pace.mul_f64(2.0 * self.random.fraction())
    }

    /// The next frame, and the port that it is for.
    pub(super) fn frame(&mut self) -> (PortId, Vec<u8>) {
        let flow = self.random.below(FLOWS as u64) as usize;
        // Only an echo lets a PDQ flow go.
        let echoes = if self.case.kind == Kind::Pdq {
            0.5
        } else {
            0.3
        };
        let (port, mut frame) = match self.answers[flow].clone() {
            Some((port, request)) if self.random.chance(echoes) => (port, echo(request)),
            _ => (PortId(flow as u16 % PORTS), self.request(flow)),
        };
        if self.random.chance(0.25) {
            self.spoil(&mut frame);
            if self.case.kind == Kind::Rcp && self.made < SANE_RTTS {
                let high_bytes = frame.iter_mut().skip(SHIM + 8).take(2);
                high_bytes.for_each(|byte| *byte = 0);
            }
        }
        self.made += 1;
        (port, frame)
    }

    /// Shows the flows a frame that the switch has sent.
    pub(super) fn hear(&mut self, port: PortId, frame: &[u8]) {
        let shim_len = frame.get(SHIM).and_then(|&tag| shim::len_of(tag));
        if let Some(shim_len) = shim_len.filter(|len| frame.len() >= SHIM + len + 4)
            && frame[SHIM + 1] == Flags::REQUEST.bits()
            && frame[IP + 14] == 1
            && let Some(answer) = self.answers.get_mut(usize::from(frame[IP + 15]))
        {
            *answer = Some((port, frame[..SHIM + shim_len + 4].to_vec()));
        }
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.below(choices.len() as u64) as usize]
    }

    fn request(&mut self, flow: usize) -> Vec<u8> {
        let (protocol, shim) = match self.random.chance(0.1) {
            true => (self.pick(&[Ipv4::TCP, Ipv4::UDP, Ipv4::ICMP]), Vec::new()),
            false => (Ipv4::SHIM, self.shim(flow)),
        };
        let src = Ipv4Addr::new(10, 0, 1, flow as u8);
        let dst = Ipv4Addr::new(10, 0, 0, [1, 1, 2, 1, 1, 90 + flow as u8][flow % 6]);
        let traffic_class = self.pick(&[2, 2, 2, 2, 0, 1, 3, 46 << 2 | 2, 9 << 2]);
        let mut frame = [[2; 6], [4; 6]].concat();
        frame.extend(Ethernet::IPV4.to_be_bytes());
        frame.extend([0x45, traffic_class, 0, 0, 0, 0, 0x40, 0, 64, protocol, 0, 0]);
        frame.extend([src.octets(), dst.octets()].concat());
        frame.extend(shim);
        frame.extend([0x80, flow as u8, 0x13, 0x88]);
        let any_size = frame.len() + self.random.below(1400) as usize;
        frame.resize(self.pick(&[MAX_FRAME, MAX_FRAME, any_size]), 0);
        sealed(frame)
    }

    fn shim(&mut self, flow: usize) -> Vec<u8> {
        let tag = match self.case.kind {
            Kind::Rcp => shim::Rcp::TAG,
            Kind::D3 => shim::D3::TAG,
            Kind::Pdq => shim::Pdq::TAG,
            _ => shim::Ranked::TAG,
        };
        let ends = self.random.chance(0.05);
        let mut bytes = vec![0; shim::len_of(tag).unwrap()];
        let answer = match ends {
            true => self.answers[flow].take(),
            false => self.answers[flow].clone(),
        };
        if let Some((_, answer)) = answer.filter(|(_, answer)| answer[SHIM] == tag) {
            bytes = answer[SHIM..][..bytes.len()].to_vec();
        }
        let mut flags = Flags::REQUEST;
        flags.set(Flags::RELEASE, ends);
        bytes[..2].copy_from_slice(&[tag, flags.bits()]);

        let mut below = |bound| shim::saturating(self.random.below(bound));
        let longer = self.case.if_slow(Case::LONGER) as u32;
        let rtt = shim::Nanos((below(100_000) + 30_000) * longer);
        if let Some(shim) = shim::Ranked::view_mut(&mut bytes) {
            shim.rank = below(1 << (4 + flow));
        } else if let Some(shim) = shim::Rcp::view_mut(&mut bytes) {
            (shim.rate, shim.rtt) = (Kbps(below(10_000_000)), rtt);
        } else if let Some(shim) = shim::D3::view_mut(&mut bytes) {
            // As if some flows had passed other switches first.
            shim.hops = flow as u8 % 3;
            shim.grants[..shim.hops.into()].fill(shim::Grant::new(1, 300_000));
            shim.previous_desired = shim.desired;
            shim.desired = Kbps(below(flow as u64 % 4 * 100_000));
        } else if let Some(shim) = shim::Pdq::view_mut(&mut bytes) {
            (shim.rate, shim.rtt) = (Kbps(below(450_000)), rtt);
            shim.remaining = below(1 << (10 + flow));
            shim.deadline = match flow % 3 {
                0 => below(2_000),
                _ => shim::Pdq::NO_DEADLINE.into(),
            };
            shim.paused_by = u32::from(below(20) == 0).into();
        }
        bytes
    }

    /// Makes the frame unusual or malformed, in one way.
    fn spoil(&mut self, frame: &mut Vec<u8>) {
        let headers = frame.len().min(SHIM + shim::MAX_LEN + 4);
        let at = IP + self.random.below((headers - IP) as u64) as usize;
        let byte = self.random.bits() as u8;
        match self.random.below(12) {
            0 => return frame[IP + 10] ^= byte.max(1),
            1 => return frame.truncate(at),
            2 => return frame[12..14].copy_from_slice(&[0x86, 0xdd]),
            3 => return self.turn_into_arp(frame),
            4 => frame[IP + 8] = byte % 3,
            5 => frame[IP + 6] = self.pick(&[0x20, 0x01, 0x80]),
            6 => frame[IP + 19] = byte,
            // A packet that ends within its headers, with the rest of the frame as padding.
            7 => frame[IP + 2..IP + 4].copy_from_slice(&[0, (at - IP) as u8]),
            8 => {
                let words = 1 + usize::from(byte % 10);
                frame[IP] += words as u8;
                frame.splice(SHIM..SHIM, vec![1; 4 * words]);
                frame.truncate(MAX_FRAME);
                *frame = sealed(std::mem::take(frame));
            }
            9 => {
                for field in frame[..headers].iter_mut().skip(SHIM + 1) {
                    let any = self.random.bits() as u8;
                    *field = self.pick(&[0, 0xff, any, *field]);
                }
            }
            _ => frame[at] = byte,
        }
        sum_header(frame);
    }

    fn turn_into_arp(&mut self, frame: &mut Vec<u8>) {
        let (sender, target) = (&frame[IP + 12..IP + 16], &frame[IP + 16..IP + 20]);
        let kinds = [0, self.pick(&[1, 1, 1, 6]), 8, 0, 6, 4, 0, 1];
        let arp = [&kinds[..], &[4; 6], sender, &[0; 6], target].concat();
        frame.splice(12.., Ethernet::ARP.to_be_bytes().into_iter().chain(arp));
        frame.resize(self.pick(&[41, 42, 60]), 0);
    }
}

/// The receiver's answer to a request, which has been cut short after its ports.
fn echo(mut frame: Vec<u8>) -> Vec<u8> {
    let ports = frame.len() - 4;
    frame[SHIM + 1] = Flags::ECHO.bits();
    frame[IP + 12..SHIM].rotate_left(4);
    frame[ports..].rotate_left(2);
    sealed(frame)
}

/// Fills in IPv4's length and checksum.
fn sealed(mut frame: Vec<u8>) -> Vec<u8> {
    let length = (frame.len() - IP) as u16;
    frame[IP + 2..IP + 4].copy_from_slice(&length.to_be_bytes());
    sum_header(&mut frame);
    frame
}

fn sum_header(frame: &mut [u8]) {
    frame[IP + 10..IP + 12].fill(0);
    let end = frame.len().min(IP + usize::from(frame[IP] & 0xf) * 4);
    let sum = Checksum::default().over(&frame[IP..end]).finish();
    frame[IP + 10..IP + 12].copy_from_slice(&sum);
}
