//! The kernel's own stack: a TAP device for its frames, and the `tcp_info` of its connections.

use std::fs::{File, OpenOptions};
use std::io;
use std::net::TcpStream;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;

use weir_wire::{Bytes, Span};

use crate::sys::check;

/// Makes a TAP device in the calling thread's network namespace, which lasts as long as the file.
/// Each read or write is one finished frame, and none blocks.
pub fn open_tap(name: &str) -> io::Result<File> {
    let mut options = OpenOptions::new();
    options
        .read(true)
        .write(true)
        .custom_flags(libc::O_NONBLOCK);
    let tap = options.open("/dev/net/tun")?;
    // SAFETY: zeros make an empty name and no flags.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    let room = &mut request.ifr_name[..libc::IFNAMSIZ - 1];
    for (slot, byte) in room.iter_mut().zip(name.bytes()) {
        *slot = byte as libc::c_char;
    }
    request.ifr_ifru.ifru_flags = (libc::IFF_TAP | libc::IFF_NO_PI) as libc::c_short;
    // SAFETY: the request takes an `ifreq`, and follows no pointer in it.
    check(unsafe { libc::ioctl(tap.as_raw_fd(), libc::TUNSETIFF, &mut request) })?;
    Ok(tap)
}

/// What Linux knows of one of its connections.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct TcpInfo {
    /// The sequence space that the peer has acknowledged, which can include SYN and FIN.
    pub acked: Bytes,
    /// The congestion window.
    pub window: Bytes,
    /// The smoothed round-trip time; zero until it is measured.
    pub rtt: Span,
    /// Segments sent again.
    pub retransmits: u32,
    /// Retransmission timeouts. Before Linux 6.7, always 0.
    pub timeouts: u32,
    /// Segments whose ACK echoed a congestion mark.
    pub marked: u32,
}

impl TcpInfo {
    /// Asks the kernel.
    pub fn of(stream: &TcpStream) -> io::Result<Self> {
        // `struct tcp_info` of linux/tcp.h, which only ever grows. libc has just its oldest part.
        let mut info = [0u8; 248];
        let (pointer, mut size) = (info.as_mut_ptr().cast(), info.len() as libc::socklen_t);
        let (socket, level) = (stream.as_raw_fd(), libc::IPPROTO_TCP);
        // SAFETY: the kernel writes at most `size` bytes.
        check(unsafe { libc::getsockopt(socket, level, libc::TCP_INFO, pointer, &mut size) })?;
        fn field<const N: usize>(info: &[u8], at: usize) -> [u8; N] {
            std::array::from_fn(|byte| info[at + byte])
        }
        let word = |at| u32::from_ne_bytes(field(&info, at));
        let (snd_mss, rtt, snd_cwnd) = (word(16), word(68), word(80));
        Ok(Self {
            acked: Bytes(u64::from_ne_bytes(field(&info, 120))),
            window: Bytes(u64::from(snd_cwnd) * u64::from(snd_mss)),
            rtt: Span::from_micros(rtt.into()),
            retransmits: word(100),
            timeouts: u16::from_ne_bytes(field(&info, 240)).into(),
            marked: word(196),
        })
    }
}
