//! Packet headers, read and edited in place.
//!
//! [`parse`] checks every length once; nothing that it returns can panic afterwards.

mod ethernet;
mod ipv4;
mod pause;
pub mod shim;
mod tcp;

use zerocopy::FromBytes;

pub use ethernet::{Arp, Ethernet, Mac};
pub use ipv4::{Datagram, Ecn, Icmp, Ipv4};
pub use pause::PauseFrame;
pub use tcp::{Tcp, TcpFlags, TcpOptions};

/// A frame that is too short for its headers, or whose lengths contradict each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Malformed;

/// What an Ethernet frame carries.
#[derive(Debug)]
pub enum Body<'a> {
    /// An IPv4 packet.
    Ipv4(Datagram<'a>),
    /// An ARP packet for IPv4 over Ethernet.
    Arp(&'a mut Arp),
    /// Anything else, such as IPv6.
    Other,
}

/// Splits a frame of `size` bytes, of which `bytes` holds at least the headers. A frame with a VLAN
/// tag belongs to another network than a host's, so it carries [`Body::Other`].
#[inline]
pub fn parse(bytes: &mut [u8], size: usize) -> Result<(&mut Ethernet, Body<'_>), Malformed> {
    let (ethernet, rest) = Ethernet::mut_from_prefix(bytes).map_err(|_| Malformed)?;
    let body = parse_body(ethernet.ether_type.get(), rest, Ethernet::LEN, size)?;
    Ok((ethernet, body))
}

/// As [`parse`], for a switch: the body is what follows any VLAN tags.
#[inline(always)]
pub fn parse_past_tags(
    bytes: &mut [u8],
    size: usize,
) -> Result<(&mut Ethernet, Body<'_>), Malformed> {
    let (ethernet, rest) = Ethernet::mut_from_prefix(bytes).map_err(|_| Malformed)?;
    let (ether_type, tags_len) = ethernet.past_tags(rest).ok_or(Malformed)?;
    let (rest, start) = (&mut rest[tags_len..], Ethernet::LEN + tags_len);
    Ok((ethernet, parse_body(ether_type, rest, start, size)?))
}

/// What [`parse`] finds in the usual frame: IPv4 without options or tags. Every offset in it is a
/// constant. Any other frame gives `None`.
#[inline(always)]
#[doc(hidden)]
pub fn parse_usual(bytes: &mut [u8], size: usize) -> Option<Datagram<'_>> {
    let (ip, rest) = untagged_ipv4(bytes)?;
    Datagram::without_options(ip, rest, Ethernet::LEN, size)
}

/// The IPv4 header of a frame without tags, and what follows its first 20 bytes.
#[inline(always)]
fn untagged_ipv4(bytes: &mut [u8]) -> Option<(&mut Ipv4, &mut [u8])> {
    let (headers, rest) = bytes.split_first_chunk_mut::<{ Ethernet::LEN + Ipv4::LEN }>()?;
    let (ethernet, ip) = headers.split_last_chunk_mut::<{ Ipv4::LEN }>()?;
    let is_ipv4 = ethernet.last_chunk() == Some(&Ethernet::IPV4.to_be_bytes());
    is_ipv4.then(|| (zerocopy::transmute_mut!(ip), rest))
}

/// The IPv4 header of a frame that [`parse_past_tags`] has accepted, found without its checks.
#[inline(always)]
#[doc(hidden)]
pub fn ipv4_past_tags(bytes: &mut [u8]) -> Option<&mut Ipv4> {
    match untagged_ipv4(bytes).is_some() {
        true => Some(untagged_ipv4(bytes)?.0),
        false => tagged_ipv4(bytes),
    }
}

#[cold]
fn tagged_ipv4(bytes: &mut [u8]) -> Option<&mut Ipv4> {
    let (ethernet, rest) = Ethernet::mut_from_prefix(bytes).ok()?;
    let (Ethernet::IPV4, tags_len) = ethernet.past_tags(rest)? else {
        return None;
    };
    Some(Ipv4::mut_from_prefix(&mut rest[tags_len..]).ok()?.0)
}

/// Reads `rest`, which begins `start` bytes into a frame of `size`.
#[inline(always)]
fn parse_body(
    ether_type: u16,
    rest: &mut [u8],
    start: usize,
    size: usize,
) -> Result<Body<'_>, Malformed> {
    Ok(match ether_type {
        Ethernet::IPV4 => Body::Ipv4(Datagram::parse(rest, start, size)?),
        Ethernet::ARP => match Arp::mut_from_prefix(rest).map_err(|_| Malformed)? {
            (arp, _) if arp.is_for_ipv4() => Body::Arp(arp),
            _ => Body::Other,
        },
        _ => Body::Other,
    })
}

/// The whole frame that a simulated one stands for: its headers, zeros, and a TCP checksum.
pub fn complete(headers: &[u8], size: usize) -> Vec<u8> {
    let mut frame = headers.to_vec();
    frame.resize(size, 0);
    if let Ok((_, Body::Ipv4(mut datagram))) = parse(&mut frame, size) {
        let (src, dst) = (datagram.ip.src(), datagram.ip.dst());
        if let Some((_, segment)) = datagram.shim_and_segment() {
            let payload_len = Tcp::parse(segment).map_or(0, |(_, _, payload)| payload.len());
            let header_len = segment.len() - payload_len;
            segment[header_len..].fill(0);
            Tcp::fill_checksum(src, dst, segment);
        }
    }
    frame
}

#[cfg(test)]
mod tests;
