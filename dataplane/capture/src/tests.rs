use pcap_file::pcapng::{Block, PcapNgReader};
use weir_wire::Span;

use super::*;

fn at(nanos: u64) -> Time {
    Time::at(Span::from_nanos(nanos))
}

/// Sends each of its frames, named by its time, when it is next advanced.
struct Overdue(Vec<(u16, u8)>);

impl Node<Vec<u8>> for Overdue {
    fn receive(&mut self, _: Time, _: PortId, _: Vec<u8>, _: &mut impl Io<Frame = Vec<u8>>) {}

    fn advance(&mut self, _: Time, io: &mut impl Io<Frame = Vec<u8>>) {
        for (port, nanos) in self.0.drain(..) {
            let (start, due) = (at(nanos.into()), at(999));
            io.send(PortId(port), Transit { start, due }, vec![nanos]);
        }
    }

    fn deadline(&self) -> Time {
        Time::ZERO
    }

    fn release(&mut self, _: &mut impl Io<Frame = Vec<u8>>) {}
}

#[derive(Default)]
struct Sent(Vec<Vec<u8>>);

impl Io for Sent {
    type Frame = Vec<u8>;

    fn alloc(&mut self, size: usize) -> Option<Vec<u8>> {
        Some(vec![0; size])
    }

    fn free(&mut self, _: Vec<u8>) {}

    fn has_room(&self, _: PortId) -> bool {
        true
    }

    fn send(&mut self, _: PortId, _: Transit, frame: Vec<u8>) {
        self.0.push(frame);
    }
}

#[test]
fn tapped_ports_are_recorded_in_time_order() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut node = Tapped::new(Overdue(vec![(0, 10), (0, 30), (1, 15), (2, 20)]));
    let ports = [(PortId(0), "a"), (PortId(2), "c")];
    node.tap(file.path(), &ports, Duration::ZERO).unwrap();
    let mut sent = Sent::default();
    node.receive(at(40), PortId(2), vec![40], &mut sent);
    node.finish().unwrap();
    assert_eq!(sent.0, [[10], [30], [15], [20]]);

    let mut reader = PcapNgReader::new(file).unwrap();
    let mut records = Vec::new();
    while let Some(block) = reader.next_block() {
        if let Block::EnhancedPacket(packet) = block.unwrap() {
            assert_eq!(packet.timestamp.as_nanos(), packet.data[0].into());
            let inbound = packet.options == [EnhancedPacketOption::Flags(1)];
            records.push((packet.data[0], packet.interface_id, inbound));
        }
    }
    let expected = [
        (10, 0, false),
        (20, 1, false),
        (30, 0, false),
        (40, 1, true),
    ];
    assert_eq!(records, expected);
}

#[test]
fn a_full_disk_is_reported() {
    let mut node = Tapped::new(Overdue(vec![(0, 10)]));
    let full = Path::new("/dev/full");
    node.tap(full, &[(PortId(0), "a")], Duration::ZERO).unwrap();
    node.advance(at(10), &mut Sent::default());
    let error = node.finish().unwrap_err();
    assert_eq!(error.cause.kind(), io::ErrorKind::StorageFull);
}
