use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use weir_wire::Span;

use super::*;

const PORT: PortId = PortId(0);

/// Sends as many frames as it has been given credit for.
struct Throttled(Arc<AtomicUsize>);

impl Device for Throttled {
    fn receive(&mut self, _: &mut Pool, _: &mut PortCounters, _: &mut Vec<Packet>) {}

    fn transmit(
        &mut self,
        pool: &mut Pool,
        _: &mut PortCounters,
        frames: &mut VecDeque<Packet>,
        due: usize,
    ) -> bool {
        let count = due.min(self.0.load(Relaxed));
        self.0.fetch_sub(count, Relaxed);
        frames.drain(..count).for_each(|frame| pool.free(frame));
        false
    }

    fn read_statistics(&mut self, _: &mut PortCounters) {}

    fn is_removed(&mut self) -> bool {
        false
    }

    fn descriptors(&self) -> Vec<i32> {
        Vec::new()
    }
}

/// Has frames of 1,000 B waiting for a link without a rate.
struct Source {
    waiting: usize,
    delay: Span,
}

impl Node<Packet> for Source {
    fn receive(&mut self, _: Time, _: PortId, _: Packet, _: &mut impl Io<Frame = Packet>) {
        unreachable!("the device receives nothing");
    }

    fn advance(&mut self, start: Time, io: &mut impl Io<Frame = Packet>) {
        while self.waiting > 0 && io.has_room(PORT) {
            let (frame, due) = (io.alloc(1000).unwrap(), start + self.delay);
            io.send(PORT, Transit { start, due }, frame);
            self.waiting -= 1;
        }
    }

    fn deadline(&self) -> Time {
        match self.waiting {
            0 => Time::NEVER,
            _ => Time::ZERO,
        }
    }

    fn release(&mut self, _: &mut impl Io<Frame = Packet>) {}
}

fn driver(credit: usize) -> (Driver, Arc<AtomicUsize>) {
    let (mut driver, credit) = (Driver::new(5000).unwrap(), Arc::new(credit.into()));
    let info = PortInfo {
        spec: "packet:test".parse().unwrap(),
        mode: IoMode::Packet,
        queues: 1,
        mac: Mac::BROADCAST,
        mtu: 1500,
        mtu_in_use: Mtu::STANDARD,
        offloads_checksums: false,
    };
    driver.add(
        0,
        Box::new(Throttled(Arc::clone(&credit))),
        info,
        Health::default(),
    );
    (driver, credit)
}

fn at(micros: u64) -> impl Fn() -> Time {
    move || Time::at(Span::from_micros(micros))
}

#[test]
fn a_slow_device_leaves_the_queue_in_the_node() {
    let (mut driver, credit) = driver(0);
    let (waiting, delay) = (5000, Span::ZERO);
    let mut nodes = [Source { waiting, delay }];
    for turn in 1..=50 {
        credit.store(10, Relaxed);
        while driver.turn(at(turn), &mut nodes) > 0 {}
        assert_eq!(driver.counters(0, PORT).tx_packets, 10 * turn);
        assert!(driver.buffers_held() <= 33);
    }
    driver.release(&mut nodes);
    let counters = driver.counters(0, PORT);
    let left_the_node = counters.tx_packets + counters.drops.tx_at_shutdown;
    assert_eq!(left_the_node as usize + nodes[0].waiting, 5000);
    assert_eq!(driver.buffers_held(), 0);
}

#[test]
fn a_long_delay_line_loses_nothing_and_its_lateness_is_told() {
    let (mut driver, _) = driver(usize::MAX);
    let (waiting, delay) = (5000, Span::from_micros(100));
    let mut nodes = [Source { waiting, delay }];
    assert_eq!(driver.turn(at(0), &mut nodes), 0);
    assert_eq!(driver.deadline(&nodes), Time::at(delay));
    assert_eq!(driver.turn(at(99), &mut nodes), 0);
    assert_eq!(driver.turn(at(107), &mut nodes), 5000);
    let lateness = driver.take_lateness();
    assert_eq!(lateness.frames(), 5000);
    assert_eq!(lateness.mean(), Span::from_micros(7));
    assert_eq!(driver.deadline(&nodes), Time::NEVER);
}
