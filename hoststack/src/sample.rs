//! Headers for a packet generator, which has no connections.

use weir_wire::header::shim::{Flags, Head};
use weir_wire::{Bytes, Mtu, Rate, Span};

use crate::Transport;
use crate::control::{Flow, Path, Purpose};
use crate::tcp::ShimBytes;

impl Transport {
    /// The header that a sender would put on the first packet of flow `number`, at its full length.
    /// A higher number has a longer message and a later task.
    #[doc(hidden)]
    pub fn sample_header(&self, number: u32, base_rtt: Span) -> Vec<u8> {
        let (header, mtu) = (self.protocol.profile().header, Mtu::STANDARD);
        let path = Path {
            seed: 0,
            mss: mtu.segment(),
            frame: mtu.wire_size(),
            line_rate: Rate::from_gbps(100),
            slowest_rate: Rate::from_gbps(100),
            base_rtt,
        };
        let size = Bytes(1_000_000 * (u64::from(number) + 1));
        let flow = Flow {
            rtt: base_rtt,
            size,
            unsent: size,
            unacked: size,
            ..Flow::default()
        };
        let (mut sender, mut shim) = ((self.protocol.build)(self, &path), ShimBytes::blank(header));
        sender.on_task(number);
        sender.on_start(&flow, Span::ZERO);
        let asks = header.is_some() && sender.stamp(&flow, Purpose::Data, &mut shim);
        if let Some((header, head)) = header.zip(Head::of_mut(&mut shim)) {
            head.tag = header.tag;
            head.set_len(header.len);
            head.set_flags(if asks { Flags::REQUEST } else { Flags::empty() });
        }
        shim.to_vec()
    }
}
