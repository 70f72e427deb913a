//! The protocols of a run, and whether they can share its network.

use weir_hoststack::{Protocol, Signal};
use weir_wire::Rate;
use weir_wire::header::shim::Grant;

use crate::Error;
use crate::document::{Boolean, Table};
use crate::error::Place;
use crate::transport::ProtocolName;

/// The grants that D3's header has room for.
const MAX_D3_SWITCHES: usize = 7;

struct Member {
    protocol: &'static Protocol,
    classic_ecn: bool,
    place: Place,
}

impl Member {
    fn sets_rates(&self) -> bool {
        self.protocol.signal.is_explicit_rate()
    }
}

/// The protocol of each traffic entry.
#[derive(Default)]
pub(crate) struct Mix(Vec<Member>);

impl Mix {
    /// Adds the protocol of a transport's table.
    pub(crate) fn add(&mut self, table: &Table) -> Result<(), Error> {
        let new = Member {
            protocol: table
                .peek("kind", &ProtocolName)?
                .unwrap_or(ProtocolName::usual()),
            classic_ecn: table.peek("ecn", &Boolean)?.unwrap_or(false),
            place: table.place("kind").clone(),
        };
        if let Some(first) = self.0.first()
            && (first.sets_rates() || new.sets_rates())
            && first.protocol.signal != new.protocol.signal
        {
            let pair = if new.sets_rates() {
                [&new, first]
            } else {
                [first, &new]
            };
            let [explicit, other] = pair.map(|member| member.protocol.name);
            return Err(new.place.error(
                format!(
                    "{explicit} cannot share a network with {other}: its switches hand out each \
                     link's whole rate, and {other} senders would not keep to it"
                ),
                format!("use {explicit} for all traffic, or compare the two in separate runs"),
            ));
        }
        self.0.push(new);
        Ok(())
    }

    pub(crate) fn has(&self, signal: Signal) -> bool {
        self.with(signal).is_some()
    }

    pub(crate) fn only(&self, signal: Signal) -> bool {
        self.0.iter().all(|member| member.protocol.signal == signal)
    }

    pub(crate) fn sets_rates(&self) -> bool {
        self.0.iter().any(Member::sets_rates)
    }

    /// The name of a protocol that takes its rates from the switches.
    pub(crate) fn rate_setter(&self) -> Option<&'static str> {
        let member = self.0.iter().find(|member| member.sets_rates());
        member.map(|member| member.protocol.name)
    }

    /// The name of a protocol that reserves a rate along one path, which its ACKs retrace.
    pub(crate) fn path_keeper(&self) -> Option<&'static str> {
        self.rate_setter().filter(|_| !self.has(Signal::Rcp))
    }

    pub(crate) fn reacts_to_marks(&self) -> bool {
        let classic =
            |member: &Member| member.classic_ecn && member.protocol.signal == Signal::Loss;
        self.has(Signal::Marks) || self.0.iter().any(classic)
    }

    /// Refuses a protocol that cannot cross this many switches.
    pub(crate) fn check_path(&self, switches: usize) -> Result<(), Error> {
        match self.with(Signal::D3) {
            Some(d3) if switches > MAX_D3_SWITCHES => Err(d3.place.error(
                format!(
                    "D3's header has room for {MAX_D3_SWITCHES} switches, and a path of this \
                     topology crosses {switches}"
                ),
                "shorten the longest path, or use rcp or pdq",
            )),
            _ => Ok(()),
        }
    }

    /// Refuses a protocol that cannot fill the link of the `fastest` host.
    pub(crate) fn check_rate(&self, fastest: Rate) -> Result<(), Error> {
        let most = Grant::MAX_LINK;
        match self.with(Signal::D3) {
            Some(d3) if fastest > most => Err(d3.place.error(
                format!(
                    "D3's header holds a rate of at most {most}, and a host's link has {fastest}"
                ),
                "slow the hosts' links (those between switches may be faster), or use rcp or pdq",
            )),
            _ => Ok(()),
        }
    }

    /// Refuses a protocol whose flows must keep to one path, blaming `balance`.
    pub(crate) fn check_spraying(&self, balance: &Place) -> Result<(), Error> {
        match self.path_keeper() {
            Some(name) => Err(balance.error(
                format!(
                    "{name} reserves a rate along one path, and spraying spreads a flow over several"
                ),
                "set switch.balance to ecmp",
            )),
            None => Ok(()),
        }
    }

    fn with(&self, signal: Signal) -> Option<&Member> {
        self.0
            .iter()
            .find(|member| member.protocol.signal == signal)
    }
}
