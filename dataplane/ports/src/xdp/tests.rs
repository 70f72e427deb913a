//! Zero copy on models of drivers that no emulated card has. Each follows its source in Linux 7.3.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use libc::xdp_desc;

use super::ring::Ring;
use super::ring::tests::ends;
use super::*;
use crate::PortOptions;
use crate::nic::tests::nic;

/// When a driver reports frames as sent.
#[derive(Clone, Copy)]
enum Completion {
    AtOnce,
    /// Only once the newest has gone too (`ice_clean_xdp_irq_zc`).
    WhenIdle,
    /// A quarter of the ring, when less than that is free (`idpf_xsk_xmit`). Its timer, which
    /// would complete the rest after a second, never fires here.
    WhenNearlyFull,
}

#[derive(Clone, Copy)]
struct Model {
    driver: &'static str,
    /// The default size of the card's rings.
    ring: u32,
    /// It refills when this many descriptors are empty,
    refill_after: usize,
    /// and takes buffers this many at a time, or not at all.
    stride: usize,
    completion: Completion,
}

const ICE: Model = Model {
    driver: "ice",
    ring: 2048,
    refill_after: 2048 / 4 + 1,
    stride: 1,
    completion: Completion::WhenIdle,
};
/// `mlx5e_xsk_alloc_rx_mpwqe` needs a buffer for each page of a work queue entry.
const MLX5: Model = Model {
    driver: "mlx5_core",
    ring: 1024,
    refill_after: 128,
    stride: 128,
    completion: Completion::AtOnce,
};
const IDPF: Model = Model {
    driver: "idpf",
    ring: 512,
    refill_after: 512 / 4,
    stride: 1,
    completion: Completion::WhenNearlyFull,
};

/// One queue of a card, and the kernel's ends of its rings.
struct Card {
    model: Model,
    fill: Ring<u64>,
    receive: Ring<xdp_desc>,
    transmit: Ring<xdp_desc>,
    completion: Ring<u64>,
    /// The card's own receive ring.
    posted: VecDeque<u64>,
    /// Its transmit ring, of which the first `done` have left.
    pending: VecDeque<u64>,
    done: usize,
    sent: usize,
    /// Whether its link sends nothing.
    stalled: bool,
}

impl Card {
    /// One round of the driver's NAPI poll.
    fn poll(&mut self) {
        let Model { stride, .. } = self.model;
        let ring = self.model.ring as usize;
        if ring - self.posted.len() >= self.model.refill_after {
            let count = (ring - self.posted.len()).min(self.fill.len() as usize) / stride * stride;
            self.fill
                .consume(count as u32, |b| self.posted.push_back(b));
            self.fill
                .set_needs_wakeup(ring - self.posted.len() >= stride);
        }
        if !self.stalled {
            self.sent += self.pending.len() - self.done;
            self.done = self.pending.len();
        }
        let completed = match self.model.completion {
            Completion::AtOnce => self.done,
            Completion::WhenIdle if self.done == self.pending.len() => self.done,
            Completion::WhenNearlyFull if self.pending.len() > ring / 4 * 3 => ring / 4,
            _ => 0,
        };
        let mut buffers = self.pending.drain(..completed.min(self.done));
        self.done -= self.completion.produce(|| buffers.next()) as usize;
        assert_eq!(buffers.count(), 0, "the completion ring overflowed");
        // The kernel reserves a completion for each frame that a driver takes.
        let room = (ring - 1).min(self.completion.room() as usize) - self.pending.len();
        (self.transmit).consume(room as u32, |frame| self.pending.push_back(frame.addr));
    }

    /// Receives a full frame, if it has a buffer for it.
    fn arrive(&mut self) -> bool {
        let frame = |buffer| xdp_desc {
            addr: buffer + 256,
            len: 1514,
            options: 0,
        };
        let mut arrival = self.posted.pop_front().map(frame);
        let delivered = self.receive.produce(|| arrival.take()) == 1;
        self.poll();
        delivered
    }
}

type Shared = Arc<Mutex<Card>>;

impl Xsk for Shared {
    fn wake_transmit(&self) -> io::Result<()> {
        self.lock().unwrap().poll();
        Ok(())
    }

    fn wake_receive(&self) -> io::Result<()> {
        self.wake_transmit()
    }

    fn statistics(&self) -> io::Result<libc::xdp_statistics> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn descriptor(&self) -> RawFd {
        -1
    }
}

/// A port on a model, with the pool that `weir host` would give it.
struct Bench {
    device: XdpDevice<Shared>,
    cards: Vec<Shared>,
    pool: Pool,
    counters: PortCounters,
}

impl Bench {
    const FRAMES: usize = 1024;

    fn new(model: Model, queues: u32, mut options: PortOptions) -> Self {
        options.share_among(queues);
        let rings = nic(model.driver, queues, model.ring).rings(&options, true);
        let buffers = rings.buffers(queues) + Self::FRAMES;
        let mut pool = Pool::new(buffers as u32, weir_wire::Mtu::STANDARD).unwrap();
        let queue = |number| {
            let ([fill, far_fill], [receive, far_receive]) = (ends(rings.fill), ends(rings.fill));
            let [transmit, far_transmit] = ends(rings.transmit);
            let [completion, far_completion] = ends(rings.transmit);
            transmit.set_needs_wakeup(true);
            let mut card = Card {
                model,
                fill: far_fill,
                receive: far_receive,
                transmit: far_transmit,
                completion: far_completion,
                posted: VecDeque::new(),
                pending: VecDeque::new(),
                done: 0,
                sent: 0,
                stalled: false,
            };
            // A driver starts at the bind, when the fill ring is still empty.
            card.poll();
            let mut queue = Queue {
                number,
                socket: Arc::new(Mutex::new(card)),
                fill,
                receive,
                transmit,
                completion,
                credit: rings.quota,
                reassembly: Default::default(),
            };
            queue.refill(&mut pool);
            queue
        };
        let queues = Vec::from_iter((0..queues).map(queue));
        Self {
            cards: queues.iter().map(|queue| queue.socket.clone()).collect(),
            device: XdpDevice::new(queues, true, options.device_backlog),
            pool,
            counters: PortCounters::default(),
        }
    }

    fn receive(&mut self) -> usize {
        let mut arrivals = Vec::new();
        (self.device).receive(&mut self.pool, &mut self.counters, &mut arrivals);
        let freed = arrivals.into_iter().map(|frame| self.pool.free(frame));
        freed.count()
    }

    /// Offers a batch of full frames, and returns how many the port took.
    fn offer(&mut self) -> usize {
        let mut frames = VecDeque::from_iter((0..BATCH).map(|_| self.pool.alloc(1514).unwrap()));
        (self.device).transmit(&mut self.pool, &mut self.counters, &mut frames, BATCH);
        BATCH - frames.into_iter().map(|f| self.pool.free(f)).count()
    }
}

#[test]
fn every_queue_receives_and_the_node_keeps_its_buffers() {
    for model in [ICE, MLX5, IDPF] {
        for queues in [1, 2, 4, 7, 64, 192] {
            let mut bench = Bench::new(model, queues, PortOptions::default());
            let case = format!("{} with {queues} queues", model.driver);
            bench.receive();
            // Enough for each buffer to go round.
            for _ in 0..100 {
                for card in &bench.cards {
                    let mut card = card.lock().unwrap();
                    assert!((0..48).all(|_| card.arrive()), "{case}");
                }
                assert_eq!(bench.receive(), 48 * queues as usize, "{case}");
                assert!(bench.pool.available() >= Bench::FRAMES, "{case}");
            }
        }
    }
}

#[test]
fn late_completions_do_not_starve_a_port() {
    for model in [ICE, MLX5, IDPF] {
        for ring in [64, 2048] {
            let options = PortOptions {
                ring,
                ..PortOptions::default()
            };
            let mut bench = Bench::new(model, 1, options);
            bench.device.set_speed(Some(Rate::from_gbps(100)));
            let started = Instant::now();
            while bench.cards[0].lock().unwrap().sent < 20_000 {
                assert!(
                    started.elapsed().as_secs() < 20,
                    "{} is stuck",
                    model.driver
                );
                bench.offer();
                bench.cards[0].lock().unwrap().poll();
            }
        }
    }
}

#[test]
fn a_stalled_card_holds_no_more_than_the_backlog_or_its_own_ring() {
    let held = |speed| {
        let mut bench = Bench::new(MLX5, 1, PortOptions::default());
        bench.device.set_speed(speed);
        bench.cards[0].lock().unwrap().stalled = true;
        let offers = (0..200).map(|_| {
            std::thread::sleep(Duration::from_micros(20));
            bench.offer()
        });
        offers.sum::<usize>()
    };
    // 128 KiB is 86 full frames.
    assert_eq!(held(None), 86);
    assert_eq!(held(Some(Rate::from_gbps(100))), 1023 + 86);
}
