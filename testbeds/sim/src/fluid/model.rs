//! What a run asks of each way to work out rates.

use weir_schedulers::coflow::{Demand, Membership, Paths};
use weir_wire::Time;

/// The running flows and their rates. Sizes are bytes on the wire.
pub(super) trait Model {
    fn start(&mut self, now: Time, demand: Demand, member: Membership);

    /// Takes a flow out, if it is running, and says how much it has sent.
    fn stop(&mut self, now: Time, demand: &Demand) -> Option<f64>;

    /// Moves on to the next decision, or to `until` if that is sooner, and gives the time reached.
    /// The flows that end on the way go into `ended`, each with its end.
    fn advance(&mut self, now: Time, until: Time, ended: &mut Vec<(Time, u32)>) -> Time;

    /// Each running flow, and how much it has sent.
    fn progress(&self, now: Time) -> Vec<(u32, f64)>;

    /// How much one flow has sent, if it is running.
    fn sent(&self, now: Time, flow: u32) -> Option<f64> {
        let mut progress = self.progress(now).into_iter();
        progress.find(|one| one.0 == flow).map(|one| one.1)
    }

    /// The share by which its rates may be off at present.
    fn tolerance(&self) -> f64 {
        0.0
    }

    /// The links between switches, unless it leaves them out.
    fn paths(&mut self) -> Option<&mut Paths> {
        None
    }

    /// Hears that an open coflow will gain no more flows.
    fn close(&mut self, _coflow: usize) {}

    /// Each coflow whose deadline has been promised or refused, and which of the two.
    fn admissions(&self) -> Vec<(usize, bool)> {
        Vec::new()
    }
}
