//! The triggers of a matrix: `trigger id N`, then `oneshot`, `multishot` or `barrier count N`.
//!
//! What would stop htsim in the middle of a run, or leave a flow waiting for ever, is refused.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::connection::{Connection, Start};
use crate::counted::words;
use crate::number::Notation;
use crate::plan::never_started;
use crate::source::Source;
use crate::{Error, Invalid, Plan, Trigger, quantity};

#[derive(Clone, Copy)]
enum Kind {
    /// Starts all its flows at this many activations. A `oneshot` is a barrier of 1.
    Barrier(u64),
    Multishot,
}

struct Entry<'a> {
    trigger: Trigger,
    kind: Option<Kind>,
    /// The line that declares it, or until then the first that names it.
    line: &'a str,
}

/// The triggers that a file has named so far.
#[derive(Default)]
pub(super) struct Wiring<'a> {
    entries: BTreeMap<u64, Entry<'a>>,
    /// Each flow that waits, with its line and its trigger, in order.
    waiting: Vec<(u32, &'a str, u64)>,
}

impl<'a> Wiring<'a> {
    fn entry(&mut self, id: u64, line: &'a str) -> &mut Entry<'a> {
        self.entries.entry(id).or_insert_with(|| Entry {
            trigger: Trigger::default(),
            kind: None,
            line,
        })
    }

    /// Notes the triggers that the connection on `line` names.
    pub(super) fn add(&mut self, line: &'a str, flow: u32, connection: &Connection<'_>) {
        if let Start::Trigger(id) = connection.start {
            self.entry(id, line).trigger.starts.push(flow);
            self.waiting.push((flow, line, id));
        }
        if let Some(id) = connection.send_done_trigger {
            self.entry(id, line).trigger.on_acked.push(flow);
        }
        if let Some(id) = connection.recv_done_trigger {
            self.entry(id, line).trigger.on_received.push(flow);
        }
    }

    pub(super) fn declare(&mut self, line: &'a str) -> Result<(), Invalid> {
        let (id, kind) = declaration(line).ok_or_else(|| {
            Invalid::new(
                "this is not a trigger with an id from 1 and one type",
                "write `trigger id 1`, and then `oneshot`, `multishot` or `barrier count N`",
            )
        })?;
        let entry = self.entry(id, line);
        entry.line = line;
        match entry.kind.replace(kind) {
            Some(_) => Err(Invalid::new(
                format!("an earlier trigger has the id {id} too"),
                "give each its own",
            )),
            None => Ok(()),
        }
    }

    /// Adds the triggers to a plan that has the file's flows from `first` on, and counts them.
    pub(super) fn connect(
        self,
        source: &Arc<Source>,
        plan: &mut Plan,
        first: usize,
    ) -> Result<usize, Error> {
        let declared = self.entries.len();
        for (id, entry) in self.entries {
            let line = entry.line;
            let trigger = entry.check(id);
            let trigger = trigger.map_err(|bad| bad.at(&source.place_of(line)))?;
            plan.triggers
                .extend((!trigger.starts.is_empty()).then_some(trigger));
        }
        let stuck = (!self.waiting.is_empty()).then(|| never_started(plan, first));
        let is_stuck = |waiter: &&(u32, _, _)| Some(waiter.0 as usize) == stuck.flatten();
        match self.waiting.iter().find(is_stuck) {
            Some(&(_, line, id)) => Err(source.place_of(line).error(
                format!("trigger {id} would never start this connection"),
                "let enough connections activate it: each must have a size, and must not wait \
                 for this one",
            )),
            None => Ok(declared),
        }
    }
}

impl Entry<'_> {
    fn check(mut self, id: u64) -> Result<Trigger, Invalid> {
        let activations = self.trigger.activations() as u64;
        match self.kind {
            None => {
                return Err(Invalid::new(
                    format!("this names `trigger` {id}, which no line declares"),
                    format!("add a line such as `trigger id {id} oneshot`"),
                ));
            }
            Some(Kind::Multishot) => self.trigger.is_multishot = true,
            Some(Kind::Barrier(count)) if activations > 0 && activations != count => {
                return Err(Invalid::new(
                    format!("trigger {id} is activated {activations} times, and waits for {count}"),
                    format!(
                        "make it `barrier count {activations}` to start its connections after \
                         the last, or `multishot` to start one after each"
                    ),
                ));
            }
            Some(Kind::Barrier(_)) => {}
        }
        Ok(self.trigger)
    }
}

fn declaration(line: &str) -> Option<(u64, Kind)> {
    let line = line.to_lowercase();
    let (mut id, mut count, mut kind) = (None, None, None);
    let mut words = words(&line).skip(1);
    while let Some(word) = words.next() {
        let mut number = || quantity::whole(words.next()?, Notation::Typed).ok();
        match word {
            "id" => id = Some(number()?),
            "count" => count = Some(number()?),
            _ if kind.is_none() => kind = Some(word),
            _ => return None,
        }
    }
    let kind = match kind? {
        "oneshot" => Kind::Barrier(1),
        "multishot" => Kind::Multishot,
        "barrier" => Kind::Barrier(count.filter(|&count| count > 0)?),
        _ => return None,
    };
    Some((id.filter(|&id| id > 0)?, kind))
}
