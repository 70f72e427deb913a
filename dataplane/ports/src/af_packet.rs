//! AF_PACKET ports. Arrivals come through a mapped ring, so an idle port costs one load to poll.

use std::collections::VecDeque;
use std::io;
use std::net::Ipv4Addr;
use std::os::fd::RawFd;
use std::sync::atomic::{AtomicU32, Ordering};

use libc::{SOL_PACKET, SOL_SOCKET, tpacket2_hdr};
use weir_wire::Frame;

use crate::device::{BATCH, Device};
use crate::interface::Interface;
use crate::offload::{self, Offloads};
use crate::pool::{self, Pool};
use crate::sys::{Mapping, Plain, Socket, check};
use crate::{Packet, PortCounters, PortOptions};

const BLOCK: usize = 64 << 10;

/// The longest GSO or GRO frame, with its headers.
const LONGEST: usize = (64 << 10) + 64;

/// Frames too long for a slot wait in the socket, which may hold this much.
const LONG_FRAME_BUFFER: i32 = 8 << 20;

/// A packet socket, which receives nothing until it is bound.
pub(crate) fn socket() -> io::Result<Socket> {
    Socket::open(libc::AF_PACKET, libc::SOCK_RAW)
}

/// The kernel leaves promiscuous mode when `socket` closes, however the process ends.
pub(crate) fn be_promiscuous(socket: &Socket, interface: &Interface) -> io::Result<()> {
    let membership = libc::packet_mreq {
        mr_ifindex: interface.index as i32,
        mr_type: libc::PACKET_MR_PROMISC as u16,
        ..Plain::zeroed()
    };
    socket.set(SOL_PACKET, libc::PACKET_ADD_MEMBERSHIP, membership)
}

pub(crate) fn open(
    interface: &Interface,
    options: &PortOptions,
    pool: &Pool,
) -> io::Result<Box<dyn Device>> {
    let socket = socket()?;
    let version = libc::tpacket_versions::TPACKET_V2 as i32;
    socket.set(SOL_PACKET, libc::PACKET_VERSION, version)?;
    socket.set(SOL_PACKET, libc::PACKET_VNET_HDR, 1)?;
    socket.set(SOL_PACKET, libc::PACKET_COPY_THRESH, 1)?;
    socket.set(SOL_PACKET, libc::PACKET_IGNORE_OUTGOING, 1)?;
    socket
        .set(SOL_SOCKET, libc::SO_RCVBUFFORCE, LONG_FRAME_BUFFER)
        .or_else(|_| socket.set(SOL_SOCKET, libc::SO_RCVBUF, LONG_FRAME_BUFFER))?;
    let backlog = i32::try_from(options.device_backlog.0).unwrap_or(i32::MAX);
    socket.set(SOL_SOCKET, libc::SO_SNDBUF, backlog)?;
    if let Some(address) = options.only_address {
        filter(&socket, address)?;
    }
    if options.promiscuous {
        be_promiscuous(&socket, interface)?;
    }
    // A slot of the ring holds a header and one full frame, as a buffer does.
    let (slots, slot_size) = (
        options.ring_size() as usize,
        pool::buffer_size_for(pool.mtu()),
    );
    let layout = libc::tpacket_req {
        tp_block_size: BLOCK as u32,
        tp_block_nr: (slots * slot_size / BLOCK) as u32,
        tp_frame_size: slot_size as u32,
        tp_frame_nr: slots as u32,
    };
    socket.set(SOL_PACKET, libc::PACKET_RX_RING, layout)?;
    let ring = Mapping::of(&socket, 0, slots * slot_size)?;
    socket.bind(libc::sockaddr_ll {
        sll_family: libc::AF_PACKET as u16,
        sll_protocol: (libc::ETH_P_ALL as u16).to_be(),
        sll_ifindex: interface.index as i32,
        ..Plain::zeroed()
    })?;
    Ok(Box::new(PacketDevice {
        socket,
        ring,
        slot_size,
        next: 0,
        long_frame: vec![0; Offloads::SIZE + LONGEST],
    }))
}

/// Lets only IPv4 and ARP for `address` reach the socket.
fn filter(socket: &Socket, address: Ipv4Addr) -> io::Result<()> {
    const LOAD_HALF: u16 = 0x28;
    const LOAD_WORD: u16 = 0x20;
    const SKIP: u16 = 0x05;
    const SKIP_BY_EQUALITY: u16 = 0x15;
    const KEEP_BYTES: u16 = 0x06;
    let op = |code, k, jt, jf| libc::sock_filter { code, jt, jf, k };
    let mut code = [
        op(LOAD_HALF, 12, 0, 0), // the EtherType
        op(SKIP_BY_EQUALITY, libc::ETH_P_IP as u32, 0, 2),
        op(LOAD_WORD, 30, 0, 0), // IPv4's destination
        op(SKIP, 2, 0, 0),
        op(SKIP_BY_EQUALITY, libc::ETH_P_ARP as u32, 0, 3),
        op(LOAD_WORD, 38, 0, 0), // ARP's target
        op(SKIP_BY_EQUALITY, address.to_bits(), 0, 1),
        op(KEEP_BYTES, u32::MAX, 0, 0),
        op(KEEP_BYTES, 0, 0, 0),
    ];
    let program = libc::sock_fprog {
        len: code.len() as u16,
        filter: code.as_mut_ptr(),
    };
    let (pointer, size) = ((&raw const program).cast(), size_of_val(&program) as u32);
    let name = libc::SO_ATTACH_FILTER;
    // SAFETY: the program and its code outlive the call, which copies them.
    check(unsafe { libc::setsockopt(socket.fd(), SOL_SOCKET, name, pointer, size) }).map(drop)
}

struct PacketDevice {
    socket: Socket,
    ring: Mapping,
    slot_size: usize,
    /// The offset of the slot that the kernel fills next.
    next: usize,
    long_frame: Vec<u8>,
}

impl PacketDevice {
    /// Sends up to `due` of `frames`, and returns how many left.
    fn send(&self, frames: &VecDeque<Packet>, due: usize) -> io::Result<usize> {
        const NO_OFFLOADS: &[u8] = &[0; Offloads::SIZE];
        let part = |bytes: &[u8]| libc::iovec {
            iov_base: bytes.as_ptr().cast_mut().cast(),
            iov_len: bytes.len(),
        };
        let mut parts = [[part(NO_OFFLOADS); 2]; BATCH];
        // SAFETY: zeros make messages with no address and no data.
        let mut messages: [libc::mmsghdr; BATCH] = unsafe { std::mem::zeroed() };
        for ((message, parts), frame) in messages.iter_mut().zip(&mut parts).zip(frames) {
            parts[1] = part(frame.bytes());
            message.msg_hdr.msg_iov = parts.as_mut_ptr();
            message.msg_hdr.msg_iovlen = 2;
        }
        let count = due.min(frames.len()).min(BATCH) as u32;
        // SAFETY: the first `count` messages point at live bytes, which the kernel only reads.
        let sent = unsafe { libc::sendmmsg(self.socket.fd(), messages.as_mut_ptr(), count, 0) };
        check(sent).map(|sent| sent as usize)
    }
}

impl Device for PacketDevice {
    fn receive(&mut self, pool: &mut Pool, counters: &mut PortCounters, into: &mut Vec<Packet>) {
        for _ in 0..BATCH {
            let slot = self.ring.at::<u8>(self.next, self.slot_size);
            // SAFETY: a slot is aligned, and starts with the word that says who owns it.
            let status = unsafe { slot.cast::<AtomicU32>().as_ref() };
            if status.load(Ordering::Acquire) & libc::TP_STATUS_USER == 0 || into.len() >= BATCH {
                return;
            }
            // SAFETY: the kernel keeps off the slot until its status is handed back.
            let (header, bytes) = unsafe {
                let bytes = std::slice::from_raw_parts(slot.as_ptr(), self.slot_size);
                (slot.cast::<tpacket2_hdr>().read(), bytes)
            };
            let whole = Offloads::SIZE + header.tp_len as usize;
            let message = if header.tp_status & libc::TP_STATUS_COPY != 0 {
                // A link that went down leaves an error, which the first read only clears.
                let mut read = || self.socket.receive(&mut self.long_frame);
                let length = read().or_else(|_| read()).ok();
                length.and_then(|length| self.long_frame.get(..length))
            } else if header.tp_snaplen == header.tp_len {
                bytes[usize::from(header.tp_mac) - Offloads::SIZE..].get(..whole)
            } else {
                None
            };
            match message.and_then(|message| message.split_first_chunk()) {
                Some((offloads, frame)) => {
                    let offloads = Offloads::new(offloads, vlan_tag(&header));
                    offload::finish(frame, offloads, pool, counters, into);
                }
                None if header.tp_len as usize > LONGEST => counters.drops.rx_oversize += 1,
                None => counters.drops.rx_overrun += 1,
            }
            status.store(libc::TP_STATUS_KERNEL, Ordering::Release);
            self.next = (self.next + self.slot_size) & (self.ring.length() - 1);
        }
    }

    fn transmit(
        &mut self,
        pool: &mut Pool,
        counters: &mut PortCounters,
        frames: &mut VecDeque<Packet>,
        due: usize,
    ) -> bool {
        let done = match self.send(frames, due) {
            Ok(sent) => sent,
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => 0,
            Err(_) => {
                counters.drops.tx_refused += 1;
                1
            }
        };
        frames.drain(..done).for_each(|frame| pool.free(frame));
        false
    }

    fn read_statistics(&mut self, counters: &mut PortCounters) {
        // Reading resets the kernel's counts.
        let read = self.socket.get(SOL_PACKET, libc::PACKET_STATISTICS);
        let overruns = read.map_or(0, |seen: libc::tpacket_stats| seen.tp_drops);
        counters.drops.rx_overrun += u64::from(overruns);
    }

    fn is_removed(&mut self) -> bool {
        // An error left on the socket would end every wait at once.
        let _ = self.socket.get::<i32>(SOL_SOCKET, libc::SO_ERROR);
        let mut address = libc::sockaddr_ll::zeroed();
        let (pointer, mut size) = ((&raw mut address).cast(), size_of_val(&address) as u32);
        // SAFETY: the kernel writes at most `size` bytes.
        unsafe { libc::getsockname(self.socket.fd(), pointer, &mut size) };
        address.sll_ifindex == -1
    }

    fn descriptors(&self) -> Vec<RawFd> {
        vec![self.socket.fd()]
    }
}

/// The VLAN tag that the kernel took out of a frame.
fn vlan_tag(header: &tpacket2_hdr) -> Option<[u8; 4]> {
    let tag = u32::from(header.tp_vlan_tpid) << 16 | u32::from(header.tp_vlan_tci);
    (header.tp_status & libc::TP_STATUS_VLAN_VALID != 0).then(|| tag.to_be_bytes())
}
