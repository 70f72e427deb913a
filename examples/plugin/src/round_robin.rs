//! Fair queueing at its simplest (Nagle, 1987): the flows that have packets take turns.

use std::collections::VecDeque;

use weir::prelude::*;

const BURST: Parameter<u64> = Parameter::new(
    "round_robin_burst",
    1,
    1..=64,
    "The packets that a flow sends in one turn",
);

pub(crate) static QUEUE: QueueType = QueueType::new(
    About::new("round-robin", "Flows take turns; the longest loses").with(&[&BURST]),
    |values, _| {
        Box::new(RoundRobin {
            burst: values.get(&BURST),
            ..RoundRobin::default()
        })
    },
);

#[derive(Default)]
struct RoundRobin {
    /// One FIFO for each flow that has packets. It is the first one's turn.
    flows: VecDeque<VecDeque<Ticket>>,
    burst: u64,
    sent_in_turn: u64,
}

impl Queue for RoundRobin {
    fn push(&mut self, _: Time, _: &mut PacketView<'_>, ticket: Ticket) {
        let mut fifos = self.flows.iter_mut();
        match fifos.find(|fifo| fifo[0].flow() == ticket.flow()) {
            Some(fifo) => fifo.push_back(ticket),
            None => self.flows.push_back([ticket].into()),
        }
    }

    fn pop(&mut self, _: Time) -> Option<Ticket> {
        let mut fifo = self.flows.pop_front()?;
        let ticket = fifo.pop_front();
        self.sent_in_turn = (self.sent_in_turn + 1) % self.burst;
        match (fifo.is_empty(), self.sent_in_turn) {
            (true, _) => self.sent_in_turn = 0,
            (false, 0) => self.flows.push_back(fifo),
            (false, _) => self.flows.push_front(fifo),
        }
        ticket
    }

    fn evict_for(&mut self, _: Time, arrival: &mut PacketView<'_>) -> Option<Ticket> {
        let longest = self.flows.iter_mut().max_by_key(|fifo| fifo.len())?;
        let is_greedy = longest.len() > 1 && longest[0].flow() != arrival.flow();
        is_greedy.then(|| longest.pop_back())?
    }
}
