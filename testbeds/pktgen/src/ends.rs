//! The addresses of generated frames.

use std::net::Ipv4Addr;

use weir_wire::header::Mac;

/// Whom frames are from and for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ends {
    /// The sender's MAC address.
    pub src_mac: Mac,
    /// That of the receiver, or of the router on the way.
    pub dst_mac: Mac,
    /// The sender's address.
    pub src: Ipv4Addr,
    /// The receiver's.
    pub dst: Ipv4Addr,
}

impl Default for Ends {
    /// Two addresses of the block kept for benchmarks (RFC 2544, C.2.2).
    fn default() -> Self {
        let (src, dst) = (Ipv4Addr::new(198, 18, 0, 1), Ipv4Addr::new(198, 19, 0, 1));
        Self {
            src_mac: Mac::derived_from(src),
            dst_mac: Mac::derived_from(dst),
            src,
            dst,
        }
    }
}

impl Ends {
    /// The way back.
    #[must_use]
    pub fn reversed(self) -> Self {
        Self {
            src_mac: self.dst_mac,
            dst_mac: self.src_mac,
            src: self.dst,
            dst: self.src,
        }
    }
}
