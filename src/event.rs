//! What a runner reports while it works.

use weir_wire::Time;

/// Something that happened during a run or a sweep. See [`Runner::on_event`](crate::Runner::on_event).
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// A run has advanced. This comes many times a second.
    Progress(Progress),
    /// Something is probably not as the user wants it.
    Warning(&'a str),
    /// Something is worth knowing.
    Note(&'a str),
    /// A sweep has looked at its folder, and begins.
    #[non_exhaustive]
    SweepStarted {
        /// The runs that the folder holds already.
        kept: usize,
        /// The runs still to do. A search may need fewer.
        pending: usize,
    },
    /// One run of a sweep has ended.
    RunEnded,
}

/// How far a run has come. It goes back if a live run starts again on a slower clock.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// The scenario's time.
    pub now: Time,
    /// The flows that have ended.
    pub flows_ended: usize,
    /// The factor by which the clock of a live run is slowed.
    pub dilation: Option<f64>,
}
