//! Seeded frames for the differential test: flows that answer the switch as hosts would, among
//! frames that no host would send.

use std::net::Ipv4Addr;
use std::time::Duration;

use weir_controller::bmv2::Kind;
use weir_wire::checksum::Checksum;
use weir_wire::header::shim::{self, Flags, Kbps, Shim};
use weir_wire::header::{Ethernet, Ipv4};
use weir_wire::{MAX_FRAME, PortId, Random};

use super::case::{Case, PORTS};

/// More than a port lists under PDQ.
const FLOWS: usize = 12;
/// One RTT of seconds slows RCP's law to a standstill, so none is sent in this many frames.
const SANE_RTTS: usize = 2000;
const IP: usize = Ethernet::LEN;
const SHIM: usize = IP + Ipv4::LEN;

pub(super) struct Traffic {
    case: Case,
    random: Random,
    /// For each flow, the port by which its latest request left, and that request.
    answers: [Option<(PortId, Vec<u8>)>; FLOWS],
    /// The mean time between frames, which changes from burst to burst.
    pace: Duration,
    made: usize,
    /// Under RED, the host that most frames are now for, and how many may be in the switch.
    burst: (u8, usize),
}

impl Traffic {
    pub(super) fn new(case: Case, seed: u64) -> Self {
        Self {
            case,
            random: Random::new(seed, "differential", 0),
            answers: Default::default(),
            pace: Duration::ZERO,
            made: 0,
            burst: (1, 5),
        }
    }

    /// How long to wait before the next frame. Ports are by turns flooded, busy, and idle for long
    /// enough that their state lapses.
    pub(super) fn gap(&mut self) -> Duration {
        if self.case.has_red {
            if self.random.chance(1.0 / 30.0) {
                let depth = self.pick(&[4, 5, 5, 6, 6, 7, 11]);
                self.burst = self.pick(&[(1, depth + 1), (2, depth - 1)]);
            }
            return Duration::ZERO;
        }
        if self.random.chance(1.0 / 40.0) {
            self.pace = Duration::from_micros(self.pick(&[0, 300, 600, 1500]));
            return Duration::from_millis(self.pick(&[0, 0, 10, 30, 300]));
        }
        self.pace.mul_f64(2.0 * self.random.fraction())
    }

    /// The most frames in the switch at once. Under RED this holds a queue at one point of its ramp
    /// after another, however fast the machine is.
    pub(super) fn window(&self) -> Option<usize> {
        self.case.has_red.then_some(self.burst.1)
    }

    /// The next frame, and the port that it is for.
    pub(super) fn frame(&mut self) -> (PortId, Vec<u8>) {
        let flow = self.random.below(FLOWS as u64) as usize;
        let echoes = match self.case.kind {
            // Only an echo lets a PDQ flow go.
            Kind::Pdq => 0.5,
            Kind::Ecn | Kind::Ndp => 0.0,
            _ => 0.3,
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
        if self.case.has_red {
            // The switches differ on whether padding counts against a limit in bytes (docs/p4.md).
            // This case dwells at those limits, so its frames bring their padding with them.
            frame.resize(frame.len().max(60), 0);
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
        let kind = self.case.kind;
        // Frames with other shims come in stretches, which leaves the rest dense enough to queue.
        let is_stranger = kind == Kind::Ecn && !self.case.has_red && self.made % 800 >= 500;
        let (protocol, shim) = match self.random.chance(0.1) {
            _ if is_stranger => (Ipv4::SHIM, self.any_shim()),
            true => (self.pick(&[Ipv4::TCP, Ipv4::UDP, Ipv4::ICMP]), Vec::new()),
            false => (Ipv4::SHIM, self.shim(flow)),
        };
        let src = Ipv4Addr::new(10, 0, 1, flow as u8);
        let host = match flow % 6 {
            _ if is_stranger => 90,
            0..5 if self.case.has_red => self.burst.0,
            turn => [1, 1, 2, 1, 1, 90 + flow as u8][turn],
        };
        let dst = Ipv4Addr::new(10, 0, 0, host);
        let traffic_class = self.pick(&[2, 2, 2, 2, 0, 1, 3, 46 << 2 | 2, 9 << 2]);
        let mut frame = [[2; 6], [4; 6]].concat();
        frame.extend(Ethernet::IPV4.to_be_bytes());
        frame.extend([0x45, traffic_class, 0, 0, 0, 0, 0x40, 0, 64, protocol, 0, 0]);
        frame.extend([src.octets(), dst.octets()].concat());
        frame.extend(shim);
        frame.extend([0x80, flow as u8, 0x13, 0x88]);
        if is_stranger || kind == Kind::Ndp {
            let [entropy, port] = [(); 2].map(|()| self.random.bits() as u16);
            let entropy = self.pick(&[0, entropy, entropy]);
            frame[IP + 4..IP + 6].copy_from_slice(&entropy.to_be_bytes());
            frame.splice(frame.len() - 2.., port.to_be_bytes());
        }
        let mut sizes = vec![MAX_FRAME, MAX_FRAME];
        if kind == Kind::Ndp {
            // The rest of TCP's header. It may be impossible, or all that the packet has.
            let words = self.pick(&[5, 5, 8, 8, 15, 4]);
            frame.extend([0; 8].into_iter().chain([words << 4]));
            frame.resize(frame.len() - 13 + 4 * usize::from(words), 0);
            sizes.extend([frame.len(), frame.len() + self.random.below(200) as usize]);
        }
        sizes.push(MAX_FRAME.min(frame.len() + self.random.below(1400) as usize));
        frame.resize(self.pick(&sizes), 0);
        sealed(frame)
    }

    /// Noise in a shim of any kind: a built-in one, one that states its length, or an unknown one.
    fn any_shim(&mut self) -> Vec<u8> {
        let known = (0..=u8::MAX).filter(|&tag| shim::len_of(tag).is_some());
        let tags = Vec::from_iter(known.chain([0x1a, 0x7f, shim::FIRST_OPEN_TAG, 0xc3, 0xff]));
        let mut bytes = Vec::from_iter((0..shim::MAX_LEN).map(|_| self.random.bits() as u8));
        bytes[0] = self.pick(&tags);
        bytes.truncate(shim::len(&bytes).unwrap_or(16));
        bytes
    }

    fn shim(&mut self, flow: usize) -> Vec<u8> {
        let tag = match self.case.kind {
            Kind::Rcp => shim::Rcp::TAG,
            Kind::D3 => shim::D3::TAG,
            Kind::Pdq => shim::Pdq::TAG,
            Kind::Hpcc => shim::Hpcc::TAG,
            Kind::Ndp => shim::Ndp::TAG,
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
        } else if let Some(shim) = shim::Hpcc::view_mut(&mut bytes) {
            shim.hops = below(shim::Hpcc::MAX_HOPS as u64 + 1).get() as u8;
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

pub(super) fn sum_header(frame: &mut [u8]) {
    frame[IP + 10..IP + 12].fill(0);
    let end = frame.len().min(IP + usize::from(frame[IP] & 0xf) * 4);
    let sum = Checksum::default().over(&frame[IP..end]).finish();
    frame[IP + 10..IP + 12].copy_from_slice(&sum);
}
