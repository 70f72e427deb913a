//! The work that a sender left to its device: checksums and TCP segmentation.
//!
//! A veth pair advertises both offloads and performs neither, so its frames arrive unfinished.

use weir_wire::Frame;
use weir_wire::checksum::Checksum;

use crate::layout::{Layout, TCP_CHECKSUM, UDP_CHECKSUM};
use crate::packet::ADDRESSES;
use crate::pool::Pool;
use crate::{Packet, PortCounters};

const TCP_FLAGS: usize = 13;
const FIN_AND_PSH: u8 = 0x09;
const CWR: u8 = 0x80;

/// What AF_PACKET says remains to be done to a frame.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Offloads {
    /// Where the checksummed bytes start, and how far into them the field lies.
    checksum: Option<(usize, usize)>,
    /// The payload of each frame to be cut from this one; zero for an ordinary frame.
    segment_size: usize,
    /// A tag to put back.
    vlan_tag: Option<[u8; 4]>,
}

impl Offloads {
    /// The size of `virtio_net_hdr`, which precedes each frame.
    pub(crate) const SIZE: usize = 10;

    pub(crate) fn new(header: &[u8; Self::SIZE], vlan_tag: Option<[u8; 4]>) -> Self {
        const NEEDS_CHECKSUM: u8 = 1;
        let field = |at: usize| usize::from(u16::from_ne_bytes([header[at], header[at + 1]]));
        Self {
            checksum: (header[0] & NEEDS_CHECKSUM != 0).then(|| (field(6), field(8))),
            segment_size: field(4),
            vlan_tag,
        }
    }
}

/// Copies an arrival into the pool as the frames that would have been on a wire.
pub(crate) fn finish(
    frame: &[u8],
    offloads: Offloads,
    pool: &mut Pool,
    counters: &mut PortCounters,
    into: &mut Vec<Packet>,
) {
    let tag = offloads.vlan_tag.as_ref().map_or(&[][..], |tag| tag);
    let drops = &mut counters.drops;
    let mut copy = |headers: &[u8], payload: &[u8], edit: &dyn Fn(&mut [u8])| {
        let length = tag.len() + headers.len() + payload.len();
        if length > pool.capacity() {
            return drops.rx_oversize += 1;
        }
        let Some(mut packet) = pool.alloc(length) else {
            return drops.rx_no_buffer += 1;
        };
        let bytes = packet.bytes_mut();
        let untagged = &mut bytes[tag.len()..];
        untagged[..headers.len()].copy_from_slice(headers);
        untagged[headers.len()..].copy_from_slice(payload);
        edit(untagged);
        if !tag.is_empty() && untagged.len() >= ADDRESSES {
            bytes.copy_within(tag.len()..tag.len() + ADDRESSES, 0);
            bytes[ADDRESSES..][..tag.len()].copy_from_slice(tag);
        }
        into.push(packet);
    };

    if offloads.segment_size == 0 {
        // Only TCP's and UDP's fields: SCTP leaves a CRC to the device in the same way.
        let partial = offloads.checksum.filter(|&(start, field)| {
            matches!(field, TCP_CHECKSUM | UDP_CHECKSUM) && start + field + 2 <= frame.len()
        });
        counters.checksums_completed += u64::from(partial.is_some());
        return copy(frame, &[], &|frame| {
            if let Some((start, field)) = partial {
                complete(&mut frame[start..], field);
            }
        });
    }
    let Some((layout, headers_end)) = Layout::of_tcp(frame) else {
        return counters.drops.rx_oversize += 1;
    };
    counters.segmented += 1;
    let (headers, payload) = frame[..layout.end].split_at(headers_end);
    let pieces = payload.chunks(offloads.segment_size);
    let last = pieces.len().saturating_sub(1);
    for (number, piece) in pieces.enumerate() {
        let skipped = number * offloads.segment_size;
        copy(headers, piece, &|frame| {
            layout.rewrite_segment(frame, number, skipped, number == last);
        });
    }
}

/// Finishes the checksum of a frame whose field holds just the sum of its pseudo-header, which
/// is how Linux leaves it for a device. A true checksum of that value is left as it is.
#[inline]
pub(crate) fn complete_if_partial(frame: &mut [u8]) -> bool {
    let Some(layout) = Layout::of(frame) else {
        return false;
    };
    let is_partial = layout.has_partial_checksum(frame);
    if is_partial {
        complete(&mut frame[layout.transport..layout.end], layout.checksum);
    }
    is_partial
}

/// Sums `segment`, whose `field` holds the sum of the pseudo-header, into that field.
fn complete(segment: &mut [u8], field: usize) {
    let sum = match Checksum::default().over(segment).finish() {
        // To UDP, zero means that there is no checksum (RFC 768).
        [0, 0] if field == UDP_CHECKSUM => [0xff; 2],
        sum => sum,
    };
    segment[field..][..2].copy_from_slice(&sum);
}

impl Layout {
    /// Fits the headers of a long segment to its `number`th piece, `skipped` bytes into it.
    fn rewrite_segment(mut self, frame: &mut [u8], number: usize, skipped: usize, last: bool) {
        self.end = frame.len();
        let partial = self.partial_checksum(frame);
        let (ip, tcp) = frame[self.network..].split_at_mut(self.transport - self.network);
        if self.ipv6 {
            ip[4..6].copy_from_slice(&(tcp.len() as u16).to_be_bytes());
        } else {
            let id = u16::from_be_bytes([ip[4], ip[5]]).wrapping_add(number as u16);
            let length = (ip.len() + tcp.len()) as u16;
            ip[2..6].copy_from_slice([length.to_be_bytes(), id.to_be_bytes()].as_flattened());
            ip[10..12].fill(0);
            complete(ip, 10);
        }
        let sequence = u32::from_be_bytes([tcp[4], tcp[5], tcp[6], tcp[7]]);
        tcp[4..8].copy_from_slice(&sequence.wrapping_add(skipped as u32).to_be_bytes());
        if number > 0 {
            tcp[TCP_FLAGS] &= !CWR;
        }
        if !last {
            tcp[TCP_FLAGS] &= !FIN_AND_PSH;
        }
        tcp[TCP_CHECKSUM..][..2].copy_from_slice(&partial);
        complete(tcp, TCP_CHECKSUM);
    }
}

#[cfg(test)]
mod tests;
