//! What keeps the running coflows, and calls their scheduler.

use weir_wire::{Rate, Span, Time};

use super::{Active, Demand, Fabric, Membership, OPEN, PathId, Paths, Policy, Scheduler};

/// The running coflows, and the scheduler that gives them rates.
pub struct Coordinator {
    scheduler: Box<dyn Scheduler>,
    fabric: Fabric,
    coflows: Vec<Active>,
    /// Of the coflows that have ended.
    admissions: Vec<(usize, bool)>,
    /// Whether flows still have the rates of the last decision.
    has_rates: bool,
}

impl Coordinator {
    /// A coordinator for hosts whose links have `rates`, around one switch that never blocks.
    pub fn new(policy: Policy, rates: impl IntoIterator<Item = Rate>) -> Self {
        Self::with_paths(policy, Paths::star(rates), 0)
    }

    /// A coordinator for the links of `paths`. `seed` seeds the scheduler's random choices.
    #[doc(hidden)]
    pub fn with_paths(policy: Policy, paths: Paths, seed: u64) -> Self {
        let policy = policy.configured();
        Self {
            scheduler: (policy.kind().build)(&policy.values()),
            fabric: Fabric::new(paths, seed),
            coflows: Vec::new(),
            admissions: Vec::new(),
            has_rates: false,
        }
    }

    /// Where flows find their paths.
    #[doc(hidden)]
    pub fn paths(&self) -> &Paths {
        &self.fabric.paths
    }

    /// As [`Coordinator::paths`], to ask for a path.
    #[doc(hidden)]
    pub fn paths_mut(&mut self) -> &mut Paths {
        &mut self.fabric.paths
    }

    /// Adds a flow, which has no rate until the next [`Coordinator::schedule`].
    pub fn add(&mut self, demand: Demand, member: Membership) {
        let mut running = self.coflows.iter().map(|active| active.name);
        let known = (member.width > 1).then(|| running.rposition(|name| name == member.coflow));
        let position = known.flatten().unwrap_or_else(|| {
            self.coflows.push(Active::new(member));
            self.coflows.len() - 1
        });
        let coflow = &mut self.coflows[position];
        coflow.flows.push(Demand {
            rate: 0.0,
            tag: 0,
            ..demand
        });
        if member.width != OPEN {
            coflow.to_come = coflow.to_come.saturating_sub(1);
        }
    }

    /// Says that a coflow will gain no more flows, so that it ends with its last.
    pub fn close(&mut self, coflow: usize) {
        if let Some(active) = self
            .coflows
            .iter_mut()
            .rfind(|active| active.name == coflow)
        {
            active.to_come = 0;
        }
    }

    /// Gives each flow the path that `path` finds for it, as after a change of routes.
    #[doc(hidden)]
    pub fn reroute(&mut self, mut path: impl FnMut(&mut Paths, &Demand) -> PathId) {
        for flow in self.coflows.iter_mut().flat_map(|coflow| &mut coflow.flows) {
            flow.path = path(&mut self.fabric.paths, flow);
        }
    }

    /// Takes a flow out, if it is running. What it had left does not count as sent.
    pub fn remove(&mut self, flow: u32) -> Option<Demand> {
        self.coflows.iter_mut().find_map(|coflow| {
            let position = coflow.flows.iter().position(|one| one.flow == flow)?;
            Some(coflow.flows.remove(position))
        })
    }

    /// Asks `left` what each flow has yet to send. A flow for which it says `None` has ended.
    pub fn update(&mut self, mut left: impl FnMut(&Demand) -> Option<f64>) {
        for coflow in &mut self.coflows {
            let mut sent = 0.0;
            coflow.flows.retain_mut(|flow| {
                let now_left = left(flow);
                sent += flow.left - now_left.unwrap_or(0.0);
                flow.left = now_left.unwrap_or(0.0);
                now_left.is_some()
            });
            coflow.sent += sent;
        }
        self.drop_ended_coflows();
    }

    fn drop_ended_coflows(&mut self) {
        self.coflows.retain(|coflow| {
            let goes_on = !coflow.flows.is_empty() || coflow.to_come > 0;
            if let Some(admitted) = coflow.admitted.filter(|_| !goes_on) {
                self.admissions.push((coflow.name, admitted));
            }
            goes_on
        });
    }

    /// Gives every flow a rate. Tells when to do so again even if no flow has come or gone.
    pub fn schedule(&mut self, now: Time) -> Time {
        self.fabric.clear();
        for coflow in &mut self.coflows {
            coflow.rated = None;
            if self.has_rates {
                coflow.flows.iter_mut().for_each(|flow| flow.rate = 0.0);
            }
        }
        self.has_rates = true;
        self.scheduler
            .schedule(now, &mut self.coflows, &mut self.fabric)
    }

    /// One step of a fluid model: decides, and moves each flow at its rate until the next decision
    /// is due, or to `until` if that is sooner. Gives the time reached, and leaves no flow a rate.
    ///
    /// The flows that end on the way go into `ended`, each with its end. The end of a coflow brings
    /// a decision at once. That of a flow may wait as long as it would take to carry the share
    /// `overrun` of the flow again.
    #[doc(hidden)]
    pub fn advance(
        &mut self,
        now: Time,
        until: Time,
        overrun: f64,
        ended: &mut Vec<(Time, u32)>,
    ) -> Time {
        let until = self.schedule(now).min(until);
        let span = self.until_departures(overrun).min(until - now);
        let (seconds, nanos, mut gone) = (span.as_secs_f64(), span.as_nanos(), Vec::new());
        for coflow in &mut self.coflows {
            let mut sent = 0.0;
            coflow.each_rated(|position, flow| {
                let end = whole_nanos(flow.left / flow.rate);
                let mut left = flow.left - flow.rate * seconds;
                if end <= nanos {
                    ended.push((now + Span::from_nanos(end), flow.flow));
                    gone.push(position);
                    left = 0.0;
                }
                sent += flow.left - left;
                (flow.left, flow.rate) = (left, 0.0);
            });
            coflow.sent += sent;
            remove_all(&mut coflow.flows, &gone);
            gone.clear();
        }
        self.has_rates = false;
        self.drop_ended_coflows();
        now + span
    }

    /// How long until the ends of flows call for a decision.
    fn until_departures(&mut self, overrun: f64) -> Span {
        let mut soonest = f64::INFINITY;
        for coflow in &mut self.coflows {
            let (mut last_end, mut moving) = (0f64, 0);
            coflow.each_rated(|_, flow| {
                (last_end, moving) = (last_end.max(flow.left / flow.rate), moving + 1);
                soonest = soonest.min((flow.left + overrun * flow.size) / flow.rate);
            });
            if moving > 0 && moving == coflow.flows.len() {
                soonest = soonest.min(last_end);
            }
        }
        Span::from_nanos(whole_nanos(soonest))
    }

    /// The running flows, coflow by coflow.
    pub fn coflows(&self) -> impl Iterator<Item = &[Demand]> {
        self.coflows.iter().map(|coflow| &coflow.flows[..])
    }

    /// What each link carries when full.
    pub fn capacities(&self) -> &[f64] {
        self.fabric.capacities()
    }

    /// Each coflow whose deadline has been promised or refused, and which of the two.
    pub fn admissions(&self) -> impl Iterator<Item = (usize, bool)> {
        let running = self.coflows.iter();
        let running = running.filter_map(|coflow| Some((coflow.name, coflow.admitted?)));
        self.admissions.iter().copied().chain(running)
    }
}

/// Rounds down, but for a thousandth that allows for the rounding of floats.
#[doc(hidden)]
pub fn whole_nanos(seconds: f64) -> u64 {
    (seconds * 1e9 + 1e-3) as u64
}

/// Takes out the flows at the ascending `positions`, without a look at any other.
fn remove_all(flows: &mut Vec<Demand>, positions: &[usize]) {
    for (removed, &position) in positions.iter().enumerate() {
        let next = positions.get(removed + 1).copied().unwrap_or(flows.len());
        flows.copy_within(position + 1..next, position - removed);
    }
    flows.truncate(flows.len() - positions.len());
}
