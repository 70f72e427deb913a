//! Ranks that send, receive and compute: all-reduce and its kin. `docs/collectives.md` has the rules.
//!
//! Every pattern is a graph of those three operations, and one executor runs them all. A graph names
//! an operation only when it may start, so memory does not grow with the number of messages.

mod blocks;
mod cornet;
mod exchange;
mod executor;
#[doc(hidden)]
pub mod goal;
mod graph;
mod ideal;
mod iterations;
mod mailbox;
mod parameter_server;

use std::sync::Arc;

use weir_topology::{NodeId, Topology};
use weir_wire::{Span, Time};

pub use self::cornet::Cornet;
pub use self::exchange::{Algorithm, Exchange, Operation};
use self::executor::Executor;
use self::goal::Goal;
use self::graph::Graph;
pub use self::graph::Rank;
pub use self::iterations::{Compute, Iterations};
pub use self::parameter_server::ParameterServer;
use crate::{Application, JobRecord};

/// What the ranks of a collective do.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Pattern {
    /// All-reduce, all-gather or reduce-scatter.
    Exchange(Exchange),
    /// The last ranks are servers, and the others workers.
    ParameterServer(ParameterServer),
    /// A graph that is written out.
    #[doc(hidden)]
    Goal(Arc<Goal>),
    /// Rank 0 broadcasts to the others.
    Cornet(Cornet),
}

/// One job whose ranks have their hosts to themselves: it waits for no scheduler.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Collective {
    /// What the log calls it.
    pub name: String,
    /// The host of each rank, of which there is at least one. Messages between ranks of one host
    /// take no time.
    pub hosts: Vec<NodeId>,
    /// What they do.
    pub pattern: Pattern,
    /// When they start.
    pub start: Time,
    /// When they should have ended.
    pub deadline: Option<Time>,
    /// Seeds its random choices.
    pub seed: u64,
}

impl Collective {
    /// One that starts at 0.
    pub fn new(name: impl Into<String>, hosts: Vec<NodeId>, pattern: Pattern) -> Self {
        Self {
            name: name.into(),
            hosts,
            pattern,
            start: Time::ZERO,
            deadline: None,
            seed: 0,
        }
    }

    /// How many messages it sends, or a little more.
    pub fn messages(&self) -> u64 {
        let ranks = self.hosts.len() as Rank;
        match &self.pattern {
            Pattern::Exchange(exchange) => exchange.messages(ranks),
            Pattern::ParameterServer(training) => training.messages(ranks),
            Pattern::Goal(goal) => goal.messages(),
            Pattern::Cornet(cornet) => cornet.blocks() * u64::from(ranks - 1),
        }
    }

    /// A lower bound on its time, from its compute and its payload at its fastest host's rate.
    pub fn critical_path(&self, topology: &Topology) -> Span {
        let rates = self.hosts.iter().map(|&host| topology.uplink(host).rate);
        let Some(rate) = rates.max() else {
            return Span::ZERO;
        };
        let ranks = self.hosts.len() as Rank;
        match &self.pattern {
            Pattern::Exchange(exchange) => exchange.critical_path(ranks, rate),
            Pattern::ParameterServer(training) => training.critical_path(&self.hosts, rate),
            Pattern::Goal(goal) => goal.critical_path(),
            Pattern::Cornet(cornet) => cornet.critical_path(ranks, rate),
        }
    }

    /// Its run, as job 0.
    pub fn application(&self, topology: &Topology) -> Box<dyn Application> {
        let (ranks, seed) = (self.hosts.len() as Rank, self.seed);
        match &self.pattern {
            Pattern::Exchange(exchange) => self.run(topology, exchange.graph(ranks, seed)),
            Pattern::ParameterServer(training) => self.run(topology, training.graph(ranks, seed)),
            Pattern::Goal(goal) => self.run(topology, goal.graph()),
            Pattern::Cornet(cornet) => {
                let racks = self
                    .hosts
                    .iter()
                    .map(|&host| topology.uplink(host).peer.node);
                self.run(topology, cornet.graph(racks.collect(), seed))
            }
        }
    }

    fn run(&self, topology: &Topology, graph: impl Graph + 'static) -> Box<dyn Application> {
        let record = JobRecord {
            name: self.name.clone(),
            arrival: self.start,
            deadline: self.deadline,
            tasks: self.hosts.len() as u32,
            critical_path: self.critical_path(topology),
            ..JobRecord::default()
        };
        Box::new(Executor::new(graph, self.hosts.clone(), record))
    }
}
