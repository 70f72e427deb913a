//! Flows that start when others have ended, as htsim's triggers say.

use std::collections::HashMap;

use weir_topology::NodeId;
use weir_wire::{Span, Time};

use crate::Plan;

/// Starts some flows when others have ended.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Trigger {
    /// The flows that activate it when their last byte is acknowledged.
    pub on_acked: Vec<u32>,
    /// The flows that activate it when their last byte has arrived.
    pub on_received: Vec<u32>,
    /// The flows that it starts.
    pub starts: Vec<u32>,
    /// Whether each activation starts the next of those. If not, the last activation starts all.
    pub is_multishot: bool,
}

impl Trigger {
    /// How many times it is activated in a run.
    pub(crate) fn activations(&self) -> usize {
        self.on_acked.len() + self.on_received.len()
    }
}

/// Follows the triggers of a plan through a run.
#[derive(Debug)]
#[doc(hidden)]
pub struct Triggers<'p> {
    plan: &'p Plan,
    lag: Span,
    /// The position of the trigger that each flow has yet to activate.
    on_acked: HashMap<u32, usize>,
    on_received: HashMap<u32, usize>,
    /// For each trigger, when and on which host it has been activated.
    activations: Vec<Vec<(Time, NodeId)>>,
}

impl<'p> Triggers<'p> {
    /// The state before any flow has ended. An activation takes `lag` to reach another host.
    pub fn new(plan: &'p Plan, lag: Span) -> Self {
        let index = |flows: fn(&Trigger) -> &[u32]| {
            let triggers = plan.triggers.iter().enumerate();
            triggers
                .flat_map(|(at, trigger)| flows(trigger).iter().map(move |&flow| (flow, at)))
                .collect()
        };
        Self {
            plan,
            lag,
            on_acked: index(|trigger| &trigger.on_acked),
            on_received: index(|trigger| &trigger.on_received),
            activations: vec![Vec::new(); plan.triggers.len()],
        }
    }

    /// Notes that the receiver of a flow has all of it. Gives the flows that wait no longer, each
    /// with its start.
    pub fn received(&mut self, flow: u32, now: Time) -> Vec<(Time, u32)> {
        let receiver = self.plan.flows[flow as usize].dst;
        let trigger = self.on_received.remove(&flow);
        trigger.map_or(Vec::new(), |at| self.activate(at, now, receiver))
    }

    /// As [`Triggers::received`], when a flow has ended at its sender, well or not. One that never
    /// arrived activates its receiver's trigger too, so that nothing waits for ever.
    pub fn ended(&mut self, flow: u32, now: Time) -> Vec<(Time, u32)> {
        let sender = self.plan.flows[flow as usize].src;
        let triggers = [self.on_received.remove(&flow), self.on_acked.remove(&flow)];
        let triggers = triggers.into_iter().flatten();
        triggers
            .flat_map(|at| self.activate(at, now, sender))
            .collect()
    }

    fn activate(&mut self, position: usize, now: Time, host: NodeId) -> Vec<(Time, u32)> {
        let (trigger, heard) = (
            &self.plan.triggers[position],
            &mut self.activations[position],
        );
        heard.push((now, host));
        let (causes, flows) = match heard.len() {
            n if trigger.is_multishot => (&heard[n - 1..], trigger.starts.get(n - 1..n)),
            n if n == trigger.activations() => (&heard[..], Some(&trigger.starts[..])),
            _ => return Vec::new(),
        };
        // Hosts advance independently, so the latest activation may not be the last one reported.
        let (latest, home) = causes.iter().copied().fold((now, host), Ord::max);
        let elsewhere = causes.iter().filter(|cause| cause.1 != home);
        let at_home = elsewhere.fold(latest, |start, cause| start.max(cause.0 + self.lag));
        let start = |&flow: &u32| match self.plan.flows[flow as usize].src == home {
            true => (at_home, flow),
            false => (latest + self.lag, flow),
        };
        flows.unwrap_or_default().iter().map(start).collect()
    }
}

/// The first flow from `first` on that no trigger would ever start.
pub(crate) fn never_started(plan: &Plan, first: usize) -> Option<usize> {
    let flows = &plan.flows[first..];
    let mut started = Vec::from_iter(flows.iter().map(|flow| flow.start.is_some()));
    let mut running = Vec::from_iter((0..flows.len()).filter(|&at| started[at]));
    let mut triggers = Triggers::new(plan, Span::ZERO);
    while let Some(at) = running.pop() {
        if flows[at].bytes.is_some() {
            for (_, flow) in triggers.ended((first + at) as u32, Time::ZERO) {
                started[flow as usize - first] = true;
                running.push(flow as usize - first);
            }
        }
    }
    started.iter().position(|&is| !is).map(|at| first + at)
}
