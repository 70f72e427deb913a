//! `[linux]`: hosts that use the kernel's TCP in place of Weir's.

use std::collections::BTreeMap;

use weir_hoststack::EcnUse;
use weir_topology::{NodeId, Topology};

use crate::document::{Boolean, Form, Table, quote};
use crate::error::Place;
use crate::names::Hosts;
use crate::{Error, Invalid, LinuxHost, Plan};

const KEYS: &[&str] = &["hosts", "congestion_control", "ecn", "sysctl"];

/// The Linux hosts of a scenario, each with where it is named.
#[derive(Clone, Debug, Default)]
pub(crate) struct Linux(BTreeMap<NodeId, (LinuxHost, Place)>);

impl Linux {
    pub(crate) fn read(root: &mut Table, topology: &Topology) -> Result<Self, Error> {
        let mut named = BTreeMap::new();
        for mut entry in root.list("linux", "[linux]", LinuxHost::MAX)? {
            entry.allow(&[KEYS])?;
            let form = Hosts {
                topology,
                repeats: false,
            };
            let hosts = entry.or("hosts", &form, form.all())?.hosts;
            let usual = LinuxHost::default();
            let settings = LinuxHost {
                congestion_control: entry.or(
                    "congestion_control",
                    &CongestionControl,
                    usual.congestion_control,
                )?,
                ecn: entry.or("ecn", &Boolean, usual.ecn)?,
                sysctl: entry.or("sysctl", &Sysctls, usual.sysctl)?,
            };
            let place = entry.place("hosts");
            for host in hosts {
                if named
                    .insert(host, (settings.clone(), place.clone()))
                    .is_some()
                {
                    let cause = format!("`{}` is in two entries", topology.name(host));
                    return Err(place.error(cause, "name it in one"));
                }
            }
            if named.len() > LinuxHost::MAX {
                let cause = format!("this makes {} Linux hosts", named.len());
                return Err(place.error(cause, format!("name at most {}", LinuxHost::MAX)));
            }
            root.written.entry("linux", entry.written);
        }
        Ok(Self(named))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn reacts_to_marks(&self) -> bool {
        let mut hosts = self.0.values();
        hosts.any(|(host, _)| host.reacts_to_marks())
    }

    /// Adds the hosts to `plan`, unless one of its flows needs what Linux cannot do.
    pub(crate) fn join(&self, plan: &mut Plan) -> Result<(), Error> {
        if let Some((_, place)) = self.0.values().next()
            && plan.controller.scheduler.is_some()
        {
            let cause = "a coflow scheduler cannot pace the flows of Linux hosts";
            return Err(place.error(cause, "remove [linux], or controller.scheduler"));
        }
        let mut coarse = None;
        for flow in &plan.flows {
            let mut ends = [flow.src, flow.dst].into_iter();
            let Some((node, (host, place))) = ends.find_map(|end| self.0.get_key_value(&end))
            else {
                continue;
            };
            let planned = &plan.transports[usize::from(flow.transport)];
            let (name, protocol) = (plan.topology.name(*node), planned.transport.protocol);
            if protocol.profile().header.is_some() {
                return Err(place.error(
                    format!("`{name}` runs Linux, which cannot speak {}", protocol.name),
                    format!(
                        "give its traffic one of the transports {}",
                        plain_tcp(&plan.source.registry)
                    ),
                ));
            }
            if self.0.contains_key(&flow.dst) && protocol.profile().has_receiver() {
                let receiver = plan.topology.name(flow.dst);
                return Err(place.error(
                    format!(
                        "`{receiver}` runs Linux, which lacks {}'s receiver",
                        protocol.name
                    ),
                    "send that traffic to one of Weir's hosts",
                ));
            }
            if *node == flow.src && planned.transport.class.number() > 0 {
                return Err(place.error(
                    format!("`{name}` runs Linux, whose flows are all sent in class 0"),
                    "remove `class` from its traffic",
                ));
            }
            if !planned.handshake {
                return Err(place.error(
                    format!("`{name}` runs Linux, whose connections need a handshake"),
                    "set handshake = true for its traffic",
                ));
            }
            if *node == flow.dst && protocol.profile().ecn == EcnUse::Exact && !host.counts_marks()
            {
                coarse = Some((name, protocol.name));
            }
        }
        if let Some((name, protocol)) = coarse {
            plan.warnings.push(format!(
                "{name} echoes marks as classic ECN does, so {protocol} senders overrate \
                 congestion: give it congestion_control = \"dctcp\", or send to it with reno"
            ));
        }
        let hosts = self.0.iter().map(|(&node, (host, _))| (node, host.clone()));
        plan.linux = hosts.collect();
        Ok(())
    }
}

fn is_word(text: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    !text.is_empty() && text.bytes().all(is_plain)
}

struct CongestionControl;

impl Form for CongestionControl {
    type Value = String;

    fn parse(&self, text: &str) -> Result<String, Invalid> {
        // TCP_CA_NAME_MAX, less the terminator.
        match is_word(text) && text.len() <= 15 {
            true => Ok(text.to_lowercase()),
            false => Err(Invalid::new(
                format!("`{text}` cannot be a congestion control"),
                format!("give {}", self.expected()),
            )),
        }
    }

    fn write(&self, name: &String) -> String {
        quote(name)
    }

    fn expected(&self) -> String {
        "a name from net.ipv4.tcp_available_congestion_control, such as \"cubic\"".into()
    }
}

struct Sysctls;

impl Form for Sysctls {
    type Value = Vec<(String, String)>;
    const LIST: bool = true;

    fn parse(&self, text: &str) -> Result<Self::Value, Invalid> {
        let setting = |item: &str| {
            let (name, value) = item.split_once('=').unwrap_or((item, ""));
            let (name, value) = (name.trim().trim_start_matches("net.ipv4."), value.trim());
            // The name becomes a path that root may write to.
            match name.starts_with("tcp_") && is_word(name) && !value.is_empty() {
                true => Ok((name.to_owned(), value.to_owned())),
                false => Err(Invalid::new(
                    format!("`{}` does not set one of net.ipv4.tcp_*", item.trim()),
                    format!("give {}", self.expected()),
                )),
            }
        };
        let items = text.split(',').filter(|item| !item.trim().is_empty());
        items.map(setting).collect()
    }

    fn write(&self, settings: &Self::Value) -> String {
        let item = |(name, value): &(String, String)| quote(&format!("{name}={value}"));
        format!("[{}]", Vec::from_iter(settings.iter().map(item)).join(", "))
    }

    fn expected(&self) -> String {
        "a list such as [\"tcp_sack=0\", \"tcp_rto_min_us=10000\"]".into()
    }
}

/// The names of the protocols that have no header of their own.
fn plain_tcp(registry: &crate::Registry) -> String {
    let plain = registry
        .protocols()
        .filter(|one| one.profile().header.is_none());
    Vec::from_iter(plain.map(|protocol| protocol.name)).join(", ")
}
