//! What a run measured beyond its [`Records`].

use std::ops::{Deref, DerefMut};

use weir_jobs::Log;
use weir_topology::Endpoint;
use weir_wire::{Bytes, Span, Time};

use crate::{PortSample, Records};

/// All that a run measured. It dereferences to its [`Records`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Measurements {
    /// Flows, ports and their series.
    pub records: Records,
    /// Distributions, and what only hosts know.
    pub details: Details,
}

impl From<Records> for Measurements {
    fn from(records: Records) -> Self {
        let details = Details::NONE;
        Self { records, details }
    }
}

impl Deref for Measurements {
    type Target = Records;

    fn deref(&self) -> &Records {
        &self.records
    }
}

impl DerefMut for Measurements {
    fn deref_mut(&mut self) -> &mut Records {
        &mut self.records
    }
}

/// The measurements that [`Records`] has no field for.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Details {
    /// Every port that has a queue, in order of port.
    pub queues: Vec<QueueRecord>,
    /// The hosts' ports over time, in order of port and time.
    pub host_series: Vec<PortSample>,
    /// The bytes received of each flow, in order of flow and time. Traced flows have a whole
    /// series. Other flows have a sample at each end of the measured time, if they were running
    /// then.
    pub arrivals: Vec<Arrival>,
    /// The flows that lost their connection, in order, each with how.
    pub disconnections: Vec<(usize, Disconnection)>,
    /// The ports and classes that paused their links' far ends, in order of port and class.
    #[serde(default)]
    pub pauses: Vec<PauseRecord>,
    /// The intervals in which ports trimmed or paused, in order of port and time.
    #[serde(default)]
    pub signals: Vec<SignalSample>,
    /// The deadlock that ended the run.
    #[serde(default)]
    pub deadlock: Option<Deadlock>,
    /// The jobs, and the attempts at their tasks. The nodes of a cluster have none to send.
    #[serde(skip)]
    pub jobs: Log,
    /// The transfers of those jobs, which are not among the flows.
    #[serde(skip)]
    pub transfers: TransferTotals,
}

impl Details {
    /// No details at all.
    pub const NONE: Self = Self {
        queues: Vec::new(),
        host_series: Vec::new(),
        arrivals: Vec::new(),
        disconnections: Vec::new(),
        pauses: Vec::new(),
        signals: Vec::new(),
        deadlock: None,
        jobs: Log::EMPTY,
        transfers: TransferTotals::NONE,
    };

    /// Adds those of another node.
    #[doc(hidden)]
    pub fn append(&mut self, mut other: Self) {
        self.queues.append(&mut other.queues);
        self.host_series.append(&mut other.host_series);
        self.arrivals.append(&mut other.arrivals);
        self.disconnections.append(&mut other.disconnections);
        self.pauses.append(&mut other.pauses);
        self.signals.append(&mut other.signals);
        self.deadlock = self.deadlock.take().or(other.deadlock);
    }

    /// The pauses that `port` sent, in order of class.
    pub fn pauses_of(&self, port: Endpoint) -> &[PauseRecord] {
        let rest = &self.pauses[self.pauses.partition_point(|one| one.port < port)..];
        &rest[..rest.partition_point(|one| one.port == port)]
    }

    /// The record of the queue at `port`.
    pub fn queue(&self, port: Endpoint) -> Option<&QueueRecord> {
        let place = self.queues.binary_search_by_key(&port, |queue| queue.port);
        place.ok().map(|place| &self.queues[place])
    }

    /// The arrivals of one flow, in order of time.
    pub fn arrivals_of(&self, flow: usize) -> &[Arrival] {
        let rest = &self.arrivals[self.arrivals.partition_point(|one| one.flow < flow)..];
        &rest[..rest.partition_point(|one| one.flow == flow)]
    }
}

/// Sums over all the transfers that jobs made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct TransferTotals {
    /// Payload that arrived in the measured time.
    pub arrived: Bytes,
    /// Transfers that lost their connection.
    pub failed: u64,
    /// Retransmission timeouts.
    pub timeouts: u64,
    /// Segments sent again.
    pub retransmits: u64,
    /// ACKs that echoed a congestion mark.
    pub ecn_echoes: u64,
}

impl TransferTotals {
    const NONE: Self = Self {
        arrived: Bytes::ZERO,
        failed: 0,
        timeouts: 0,
        retransmits: 0,
        ecn_echoes: 0,
    };
}

/// The distributions of one port's queue over the measured time.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct QueueRecord {
    /// The port.
    pub port: Endpoint,
    /// For each number of waiting frames, from 0, how long the queue held that many.
    pub time_at_length: Vec<Span>,
    /// How many of the frames sent had waited how long, in ascending order. Delays within 1% of
    /// each other may count as the longer.
    pub delays: Vec<(Span, u64)>,
    /// The exact mean of those delays.
    pub mean_delay: Span,
    /// The packets whose payload a program cut off. Their delays are not counted.
    #[serde(default)]
    pub trimmed: u64,
}

impl QueueRecord {
    /// A record without delays.
    pub fn new(port: Endpoint, time_at_length: Vec<Span>) -> Self {
        Self {
            port,
            time_at_length,
            delays: Vec::new(),
            mean_delay: Span::ZERO,
            trimmed: 0,
        }
    }
}

/// The pauses of one class that a port asked of its link's far end in the measured time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct PauseRecord {
    /// The port that sent them.
    pub port: Endpoint,
    /// The class.
    pub class: u8,
    /// How many began.
    pub count: u64,
    /// For how long one was in force.
    pub time: Span,
}

impl PauseRecord {
    /// Says that `port` paused `class` so many times, for this `time` in all.
    pub fn new(port: Endpoint, class: u8, count: u64, time: Span) -> Self {
        Self {
            port,
            class,
            count,
            time,
        }
    }
}

/// The trims and pauses of a switch port in one interval.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct SignalSample {
    /// The port.
    pub port: Endpoint,
    /// The start of the interval.
    pub since: Time,
    /// Its end.
    pub at: Time,
    /// The packets whose payload it cut off.
    pub trims: u64,
    /// The pauses that it began to ask of its link's far end.
    pub pauses: u64,
    /// For how long one was in force, summed over the classes.
    pub paused: Span,
}

impl SignalSample {
    /// Says that nothing has happened at `port` yet.
    pub fn new(port: Endpoint) -> Self {
        Self {
            port,
            since: Time::ZERO,
            at: Time::ZERO,
            trims: 0,
            pauses: 0,
            paused: Span::ZERO,
        }
    }
}

/// A cycle of paused ports, none of which can ever send again.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Deadlock {
    /// When it was found.
    pub at: Time,
    /// The class that is paused.
    pub class: u8,
    /// Each waits for the next, and the last for the first.
    pub ports: Vec<Endpoint>,
}

impl Deadlock {
    /// Says that `class` was stuck in these `ports` `at` a time.
    pub fn new(at: Time, class: u8, ports: Vec<Endpoint>) -> Self {
        Self { at, class, ports }
    }
}

/// How much of a flow its receiver had at one time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Arrival {
    /// The flow's id.
    pub flow: usize,
    /// The time.
    pub at: Time,
    /// The payload so far, in order or not, each byte counted once.
    pub bytes: Bytes,
}

impl Arrival {
    /// Says that `bytes` of `flow` had arrived `at` a time.
    pub fn new(flow: usize, at: Time, bytes: Bytes) -> Self {
        Self { flow, at, bytes }
    }
}

/// How a flow lost its connection.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
#[non_exhaustive]
pub enum Disconnection {
    /// The sender could not open one.
    NotOpened,
    /// The receiver refused it.
    Refused,
    /// The receiver reset it.
    Reset,
    /// The receiver did not answer.
    TimedOut,
    /// The sender ended it for another reason.
    Aborted,
}
