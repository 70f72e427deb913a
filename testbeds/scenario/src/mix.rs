//! The protocols of a run, and whether they can share its network.

use weir_hoststack::{EcnUse, Profile, Protocol, Ramp};
use weir_wire::{Class, Mtu, Rate, Span};

use crate::document::{Boolean, Table};
use crate::error::Place;
use crate::{Error, Plugin, Registry};

struct Member {
    protocol: &'static Protocol,
    profile: &'static Profile,
    classic_ecn: bool,
    place: Place,
    /// The class that its traffic entry names, and where.
    class: Option<(Class, Place)>,
}

/// The protocol of each traffic entry.
#[derive(Default)]
pub(crate) struct Mix(Vec<Member>);

impl Mix {
    /// Adds `protocol`, which a transport's `table` names.
    pub(crate) fn add(
        &mut self,
        registry: &Registry,
        (protocol, table): (&'static Protocol, &Table),
        class: Option<(Class, Place)>,
    ) -> Result<(), Error> {
        let new = Member {
            protocol,
            profile: protocol.profile(),
            classic_ecn: table.peek("ecn", &Boolean)?.unwrap_or(false),
            place: table.place("kind").clone(),
            class,
        };
        let is_known = self.0.iter().any(|old| old.profile == new.profile);
        for old in self.0.iter().filter(|_| !is_known) {
            for [one, other] in [[&new, old], [old, &new]] {
                let is_allocated = |member: &Member| {
                    matches!(
                        registry.switch_part(member.protocol),
                        Some(Plugin::Allocator(_))
                    )
                };
                let differ = one.profile.switch_part != other.profile.switch_part;
                let rivals = (differ && is_allocated(one) && is_allocated(other))
                    .then_some("a port has one allocator, and each needs its own");
                let queues = one.profile.queue.zip(other.profile.queue);
                let rival_queues = (queues.is_some_and(|(one, other)| one != other))
                    .then_some("a port has one queue, and each needs its own");
                if let Some(because) = one.profile.alone_because.or(rivals).or(rival_queues) {
                    let [one, other] = [one, other].map(|member| member.protocol.name);
                    return Err(new.place.error(
                        format!("{one} cannot share a network with {other}: {because}"),
                        format!("use {one} for all traffic, or compare the two in separate runs"),
                    ));
                }
            }
        }
        self.0.push(new);
        Ok(())
    }

    pub(crate) fn all(&self, has: impl Fn(&Profile) -> bool) -> bool {
        self.0.iter().all(|member| has(member.profile))
    }

    fn find(&self, has: impl Fn(&Profile) -> bool) -> Option<&Member> {
        self.0.iter().find(|member| has(member.profile))
    }

    /// The name of a protocol that takes its rates from the switches.
    pub(crate) fn rate_setter(&self) -> Option<&'static str> {
        Some(self.find(|profile| profile.explicit_rate)?.protocol.name)
    }

    /// The name of a protocol whose flows keep to one path, which their ACKs retrace.
    pub(crate) fn path_keeper(&self) -> Option<&'static str> {
        Some(self.find(|profile| profile.keeps_one_path)?.protocol.name)
    }

    pub(crate) fn expects_trimming(&self) -> bool {
        self.find(|profile| profile.expects_trimming).is_some()
    }

    pub(crate) fn reacts_to_marks(&self) -> bool {
        self.0.iter().any(|member| match member.profile.ecn {
            EcnUse::Exact => true,
            EcnUse::Classic => member.classic_ecn,
            _ => false,
        })
    }

    /// The marking that the first protocol with a preference expects of a port at `rate`.
    pub(crate) fn ramp(&self, rate: Rate, base_rtt: Span, mtu: Mtu) -> Option<Ramp> {
        let ramp = self.0.iter().find_map(|member| member.profile.ramp)?;
        Some(ramp(rate, base_rtt, mtu))
    }

    /// The class of traffic that names none: 0, unless a protocol keeps that for control packets.
    pub(crate) fn data_class(&self) -> Class {
        Class::new(self.find(|profile| profile.control_class).is_some().into())
    }

    /// The queue that the first protocol with a preference expects.
    pub(crate) fn queue(&self) -> Option<&'static str> {
        self.0.iter().find_map(|member| member.profile.queue)
    }

    /// What is amiss for that protocol, on ports that are all FIFOs or not.
    pub(crate) fn queue_warning(&self, is_fifo: bool) -> Option<String> {
        let queue = self.queue().filter(|&queue| queue != "drop-tail")?;
        let profile = self.find(|profile| profile.queue.is_some())?.profile;
        let title = profile.about.title;
        // Without a header, a packet has only its class to be ordered by.
        let has_ranks = profile.header.is_some();
        if is_fifo && profile.expects_trimming {
            return Some(format!(
                "{title} expects the queue {queue}, and a drop-tail queue trims nothing, so each loss waits for a timeout: remove switch.queue"
            ));
        } else if is_fifo {
            let ignored = if has_ranks { "ranks" } else { "priorities" };
            return Some(format!(
                "{title} expects the queue {queue}, and a drop-tail queue ignores its {ignored}: remove switch.queue"
            ));
        }
        (has_ranks && !self.all(|profile| profile.queue == Some(queue))).then(|| {
            format!(
                "only {title}'s frames carry a rank for the queue {queue}; those of the other \
                 transports are ranked by DSCP, which puts them last"
            )
        })
    }

    pub(crate) fn protocols(&self) -> Vec<&'static Protocol> {
        self.0.iter().map(|member| member.protocol).collect()
    }

    /// The classes that the traffic and its protocols use.
    pub(crate) fn classes(&self) -> u8 {
        let named = self
            .0
            .iter()
            .filter_map(|member| Some(member.class.as_ref()?.0.number() + 1));
        let needed = self.0.iter().map(|member| member.profile.classes);
        named.chain(needed).max().unwrap_or(1)
    }

    /// Refuses traffic that needs more classes than the switches have.
    pub(crate) fn check_classes(&self, count: u8) -> Result<(), Error> {
        let remedy = format!("set switch.classes to at least {}", self.classes());
        for member in &self.0 {
            let (name, needed) = (member.protocol.name, member.profile.classes);
            if needed > count {
                let cause = format!("{name} needs {needed} classes, and the switches have {count}");
                return Err(member.place.error(cause, remedy));
            }
            if let Some((class, place)) = member.class.as_ref().filter(|c| c.0.number() >= count) {
                let (class, last) = (class.number(), count - 1);
                let cause = format!("there is no class {class}: the switches have 0 to {last}");
                return Err(place.error(cause, remedy));
            }
        }
        Ok(())
    }

    /// Refuses a protocol that cannot cross this many switches.
    pub(crate) fn check_path(&self, switches: usize) -> Result<(), Error> {
        for member in &self.0 {
            if let Some(most) = member.profile.max_switches.filter(|&most| switches > most) {
                let title = member.profile.about.title;
                return Err(member.place.error(
                    format!(
                        "{title}'s header has room for {most} switches, and a path of this \
                         topology crosses {switches}"
                    ),
                    "shorten the longest path, or use another transport",
                ));
            }
        }
        Ok(())
    }

    /// Refuses a protocol that cannot fill the link of the `fastest` host.
    pub(crate) fn check_rate(&self, fastest: Rate) -> Result<(), Error> {
        for member in &self.0 {
            if let Some(most) = member.profile.max_host_rate.filter(|&most| fastest > most) {
                let title = member.profile.about.title;
                return Err(member.place.error(
                    format!("{title}'s header holds a rate of at most {most}, and a host's link has {fastest}"),
                    "slow the hosts' links (those between switches may be faster), or use another transport",
                ));
            }
        }
        Ok(())
    }

    /// Refuses a protocol whose flows must keep to one path, blaming `balance`.
    pub(crate) fn check_spraying(&self, balance: &Place) -> Result<(), Error> {
        match self.path_keeper() {
            Some(name) => Err(balance.error(
                format!(
                    "{name} needs each flow on one path, and spraying spreads a flow over several"
                ),
                "set switch.balance to ecmp",
            )),
            None => Ok(()),
        }
    }
}
