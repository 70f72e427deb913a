//! Test frames: valid TCP segments whose header carries a number and a time.
//!
//! The source port names the flow, the sequence number counts its frames, the acknowledgement
//! number is the time of sending in nanoseconds, and the window names the run. So even a frame
//! without payload can be followed.

use weir_wire::checksum::Checksum;
use weir_wire::header::{self, Body, Ecn, Ethernet, Ipv4, Tcp, TcpFlags, TcpOptions};
use weir_wire::{Frame, Io};
use zerocopy::IntoBytes;

use crate::policy::FCS;
use crate::{Ends, Policy, Sizes};

const FIRST_PORT: u16 = 1024;
/// The discard service (RFC 863).
const DISCARD: u16 = 9;
const SHIM_AT: usize = Ethernet::LEN + Ipv4::LEN;

/// What tells one frame from another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Stamp {
    pub(crate) run: u16,
    pub(crate) flow: u32,
    pub(crate) number: u32,
    pub(crate) nanos: u32,
}

impl Stamp {
    /// The stamp of a test frame, and whether it has been marked.
    #[inline]
    pub(crate) fn of(frame: &mut impl Frame) -> Option<(Self, bool)> {
        let size = frame.size();
        let (_, Body::Ipv4(mut datagram)) = header::parse(frame.bytes_mut(), size).ok()? else {
            return None;
        };
        let marked = datagram.ip.ecn() == Ecn::Congested;
        let (tcp, ..) = Tcp::parse(datagram.shim_and_segment()?.1).ok()?;
        let stamp = Self {
            run: tcp.window.get(),
            flow: tcp.src_port.get().checked_sub(FIRST_PORT)?.into(),
            number: tcp.seq.get(),
            nanos: tcp.ack.get(),
        };
        (tcp.dst_port.get() == DISCARD).then_some((stamp, marked))
    }
}

/// A frame of one length, before its shim and stamp are written.
struct Template {
    bytes: Vec<u8>,
    /// The sum of what the TCP checksum covers.
    sum: Checksum,
}

/// Makes test frames, of each length in turn.
pub struct Frames {
    templates: Vec<Template>,
    next: usize,
    /// The shims of all the flows, end to end.
    shims: Vec<u8>,
    shim_len: usize,
}

impl Frames {
    /// Frames for flows numbered from 0 to `flows` - 1.
    pub fn new(policy: Policy, sizes: Sizes, flows: u32, ends: Ends) -> Self {
        let shim_len = policy.shim(0).len();
        let template = |size: usize| {
            let ethernet = Ethernet {
                dst: ends.dst_mac,
                src: ends.src_mac,
                ether_type: Ethernet::IPV4.into(),
            };
            let protocol = if shim_len == 0 { Ipv4::TCP } else { Ipv4::SHIM };
            let payload = size - FCS - SHIM_AT;
            let ip = Ipv4::new(ends.src, ends.dst, protocol, Ecn::Capable0, payload);
            let mut bytes = [ethernet.as_bytes(), ip.as_bytes()].concat();
            bytes.resize(size - FCS, 0);
            let segment = &mut bytes[SHIM_AT + shim_len..];
            let mut tcp = Tcp::default();
            (tcp.dst_port, tcp.flags) = (DISCARD.into(), TcpFlags::ACK);
            tcp.write(&TcpOptions::default(), segment);
            let sum = Checksum::pseudo_header(ends.src, ends.dst, Ipv4::TCP, segment.len());
            Template {
                sum: sum.over(segment),
                bytes,
            }
        };
        Self {
            templates: sizes.cycle(policy).into_iter().map(template).collect(),
            next: 0,
            shims: (0..flows).flat_map(|flow| policy.shim(flow)).collect(),
            shim_len,
        }
    }

    /// The first frame of `flow`; `None` if the pool is empty.
    pub fn first<I: Io>(&mut self, flow: u32, io: &mut I) -> Option<I::Frame> {
        let stamp = Stamp {
            flow,
            ..Stamp::default()
        };
        self.make(stamp, io)
    }

    #[inline]
    pub(crate) fn make<I: Io>(&mut self, stamp: Stamp, io: &mut I) -> Option<I::Frame> {
        let template = &self.templates[self.next];
        let mut frame = io.alloc(template.bytes.len())?;
        self.next = if self.next + 1 == self.templates.len() {
            0
        } else {
            self.next + 1
        };
        let bytes = frame.bytes_mut();
        bytes.copy_from_slice(&template.bytes);
        let (shim, tcp) = bytes[SHIM_AT..].split_at_mut(self.shim_len);
        if !shim.is_empty() {
            shim.copy_from_slice(&self.shims[stamp.flow as usize * shim.len()..][..shim.len()]);
        }
        let port = (FIRST_PORT + stamp.flow as u16).to_be_bytes();
        let (number, nanos) = (stamp.number.to_be_bytes(), stamp.nanos.to_be_bytes());
        let run = stamp.run.to_be_bytes();
        let sum = template.sum.over(&port).over(&number).over(&nanos);
        let tcp = &mut tcp[..Tcp::LEN];
        tcp[..2].copy_from_slice(&port);
        tcp[4..8].copy_from_slice(&number);
        tcp[8..12].copy_from_slice(&nanos);
        tcp[14..16].copy_from_slice(&run);
        tcp[16..18].copy_from_slice(&sum.over(&run).finish());
        Some(frame)
    }
}

#[cfg(test)]
mod tests {
    use etherparse::{Ipv4HeaderSlice, TcpSlice};
    use weir_wire::Recorder;

    use super::*;

    #[test]
    fn every_frame_has_right_checksums_and_gives_its_stamp_back() {
        for policy in Policy::all() {
            let mut frames = Frames::new(policy, Sizes::IMIX, 12, Ends::default());
            for (size, flow) in Sizes::IMIX.cycle(policy).into_iter().zip(0..) {
                let stamp = Stamp {
                    run: 0xfedc,
                    flow,
                    number: 0x8765_4321 + flow,
                    nanos: u32::MAX - flow,
                };
                let mut frame = frames.make(stamp, &mut Recorder::default()).unwrap();
                assert_eq!(frame.len() + FCS, size);
                let ip = Ipv4HeaderSlice::from_slice(&frame[Ethernet::LEN..]).unwrap();
                assert_eq!(ip.header_checksum(), ip.to_header().calc_header_checksum());
                let tcp = TcpSlice::from_slice(&frame[SHIM_AT + frames.shim_len..]).unwrap();
                let expected = tcp.calc_checksum_ipv4(ip.source(), ip.destination());
                assert_eq!(Ok(tcp.checksum()), expected);
                assert_eq!(Stamp::of(&mut frame), Some((stamp, false)));
            }
        }
    }
}
