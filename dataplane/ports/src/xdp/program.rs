//! The XDP program that steers frames to our sockets, assembled at run time.
//!
//! The numbers are those of linux/bpf.h. The program is attached by a link, which the kernel
//! undoes when its descriptor closes, however the process ends.

use std::io;
use std::net::Ipv4Addr;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

use crate::XdpMode;
use crate::sys::{Socket, check};

const MAP_CREATE: i32 = 0;
const MAP_UPDATE_ELEM: i32 = 2;
const PROG_LOAD: i32 = 5;
const LINK_CREATE: i32 = 28;
const MAP_TYPE_XSKMAP: u32 = 17;
const PROG_TYPE_XDP: u32 = 6;
const ATTACH_XDP: u32 = 37;
const FLAG_GENERIC: u32 = 2;
const FLAG_NATIVE: u32 = 4;
const XDP_HAS_FRAGS: u32 = 1 << 5;
const XDP_PASS: i32 = 2;
const REDIRECT_MAP: i32 = 51;

/// More receive queues than any device has.
const MAX_QUEUES: u32 = 1024;

/// A loaded program, and its map from receive queue to socket.
pub(super) struct Program {
    sockets: OwnedFd,
    code: OwnedFd,
}

impl Program {
    /// A program that takes every frame, or only IPv4 and ARP for one address. With
    /// `fragments`, a driver may run it on a frame that lies in several pages.
    pub(super) fn load(only_address: Option<Ipv4Addr>, fragments: bool) -> io::Result<Self> {
        // SAFETY: the type, key size, value size and entries of a map hold no pointer.
        let sockets = unsafe { create(MAP_CREATE, &[MAP_TYPE_XSKMAP, 4, 4, MAX_QUEUES])? };
        let mut instructions = only_address.map(address_filter).unwrap_or_default();
        instructions.extend(redirect(sockets.as_raw_fd()));

        #[repr(C)]
        struct Load {
            kind: u32,
            length: u32,
            instructions: u64,
            licence: u64,
            /// The verifier's log, and the kernel's version.
            unused: [u32; 5],
            flags: u32,
        }
        let load = Load {
            kind: PROG_TYPE_XDP,
            length: instructions.len() as u32,
            instructions: instructions.as_ptr() as u64,
            licence: c"MIT OR Apache-2.0".as_ptr() as u64,
            unused: [0; 5],
            flags: if fragments { XDP_HAS_FRAGS } else { 0 },
        };
        // SAFETY: the instructions and the licence outlive the call.
        let code = unsafe { create(PROG_LOAD, &load)? };
        Ok(Self { sockets, code })
    }

    /// Runs the program on an interface until the descriptor returned is closed.
    pub(super) fn attach(&self, interface: u32, mode: XdpMode) -> io::Result<OwnedFd> {
        let flags = match mode {
            XdpMode::Generic => FLAG_GENERIC,
            XdpMode::Native | XdpMode::ZeroCopy => FLAG_NATIVE,
        };
        let code = self.code.as_raw_fd() as u32;
        // SAFETY: holds no pointer.
        unsafe { create(LINK_CREATE, &[code, interface, ATTACH_XDP, flags]) }
    }

    /// Sends the frames of `queue` to `socket`. Until then they go to the kernel.
    pub(super) fn steer(&self, queue: u32, socket: &Socket) -> io::Result<()> {
        #[repr(C)]
        struct Update(u32, u32, u64, u64);
        let (map, fd) = (self.sockets.as_raw_fd() as u32, socket.fd());
        let update = Update(map, 0, &raw const queue as u64, &raw const fd as u64);
        // SAFETY: the key and the value have the map's four bytes each, and outlive the call.
        unsafe { bpf(MAP_UPDATE_ELEM, &update) }.map(drop)
    }
}

/// # Safety
/// `attributes` must be a prefix of `bpf_attr` for `command`, and its pointers must be valid.
unsafe fn bpf<T>(command: i32, attributes: &T) -> io::Result<i32> {
    let pointer: *const T = attributes;
    // SAFETY: the caller vouches for the attributes; the kernel takes the rest as zero.
    check(unsafe { libc::syscall(libc::SYS_bpf, command, pointer, size_of::<T>()) } as i32)
}

/// # Safety
/// As for [`bpf`], with a command that returns a new descriptor.
unsafe fn create<T>(command: i32, attributes: &T) -> io::Result<OwnedFd> {
    // SAFETY: the caller vouches for both.
    unsafe { bpf(command, attributes).map(|fd| OwnedFd::from_raw_fd(fd)) }
}

#[repr(C)]
struct Instruction {
    opcode: u8,
    registers: u8,
    offset: i16,
    immediate: i32,
}

const LOAD_WORD: u8 = 0x61;
const LOAD_HALF: u8 = 0x69;
const LOAD_WIDE: u8 = 0x18;
const MOVE: u8 = 0xbf;
const SET: u8 = 0xb7;
const ADD: u8 = 0x07;
const SKIP_IF_ABOVE: u8 = 0x2d;
const SKIP_IF_EQUAL: u8 = 0x16;
const SKIP_UNLESS_EQUAL: u8 = 0x56;
const CALL: u8 = 0x85;
const EXIT: u8 = 0x95;

fn op(opcode: u8, target: u8, source: u8, offset: i16, immediate: i32) -> Instruction {
    let registers = if cfg!(target_endian = "little") {
        source << 4 | target
    } else {
        target << 4 | source
    };
    Instruction {
        opcode,
        registers,
        offset,
        immediate,
    }
}

/// A filter that passes a frame to the kernel, unless it is for `address`; then it falls through to
/// the next instruction.
fn address_filter(address: Ipv4Addr) -> Vec<Instruction> {
    let address = i32::from_ne_bytes(address.octets());
    let ether_type = |kind: i32| i32::from((kind as u16).to_be());
    vec![
        op(LOAD_WORD, 2, 1, 0, 0), // xdp_md.data
        op(LOAD_WORD, 3, 1, 4, 0), // xdp_md.data_end
        op(MOVE, 4, 2, 0, 0),
        op(ADD, 4, 0, 0, 42), // the shortest ARP, ICMP or UDP frame
        op(SKIP_IF_ABOVE, 4, 3, 6, 0),
        op(LOAD_HALF, 4, 2, 12, 0), // the EtherType
        op(LOAD_WORD, 5, 2, 30, 0), // IPv4's destination
        op(SKIP_IF_EQUAL, 4, 0, 2, ether_type(libc::ETH_P_IP)),
        op(SKIP_UNLESS_EQUAL, 4, 0, 2, ether_type(libc::ETH_P_ARP)),
        op(LOAD_WORD, 5, 2, 38, 0), // ARP's target
        op(SKIP_IF_EQUAL, 5, 0, 2, address),
        op(SET, 0, 0, 0, XDP_PASS),
        op(EXIT, 0, 0, 0, 0),
    ]
}

/// `return bpf_redirect_map(sockets, context->rx_queue_index, XDP_PASS)`
fn redirect(sockets: i32) -> [Instruction; 6] {
    const MAP_BY_DESCRIPTOR: u8 = 1;
    [
        op(LOAD_WORD, 2, 1, 16, 0),
        op(LOAD_WIDE, 1, MAP_BY_DESCRIPTOR, 0, sockets),
        op(0, 0, 0, 0, 0),
        op(SET, 3, 0, 0, XDP_PASS),
        op(CALL, 0, 0, 0, REDIRECT_MAP),
        op(EXIT, 0, 0, 0, 0),
    ]
}
