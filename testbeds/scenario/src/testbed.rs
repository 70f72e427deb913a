//! Warnings about the parts of a scenario that `weir up` ignores.

use weir_hoststack::Protocol;

use crate::document::Table;
use crate::transport::ProtocolName;
use crate::{Error, LinuxHost, Plan, Registry};

/// What a file itself asks for, as opposed to its defaults.
pub(crate) struct Requests {
    protocol: Option<&'static Protocol>,
    marks: bool,
    /// The keys that only a run acts on.
    of_runs: Vec<&'static str>,
}

impl Requests {
    pub(crate) fn read(root: &Table, registry: &Registry) -> Result<Self, Error> {
        let kind = ProtocolName(registry).of(&root.section("transport", "[transport]")?)?;
        let of_runs = ["capture", "controller", "measure"].into_iter();
        Ok(Self {
            protocol: root.has("transport").then_some(kind),
            marks: root.section("switch", "[switch]")?.has("ecn_threshold"),
            of_runs: of_runs.filter(|key| root.has(key)).collect(),
        })
    }

    /// Replaces the warnings of `plan`, which are about Weir's own senders, by those of a testbed.
    pub(crate) fn warn(mut self, plan: &mut Plan) {
        let usual = LinuxHost::default();
        let hosts = plan.linux.values();
        let hosts = Vec::from_iter(hosts.chain(plan.linux.is_empty().then_some(&usual)));
        let uses_ecn = hosts.iter().any(|host| host.reacts_to_marks());
        if !uses_ecn {
            plan.warnings.clear();
        }
        if let Some(Protocol { name, .. }) = self.protocol
            && let Some(host) = hosts.iter().find(|host| host.congestion_control != *name)
        {
            let remedy = match *name {
                "reno" | "dctcp" => format!("set linux.congestion_control = \"{name}\""),
                _ => format!("Linux has no {name}, so use `weir run`"),
            };
            plan.warnings.push(format!(
                "transport {name} is ignored, since the kernel's {} sends in a testbed: {remedy}",
                host.congestion_control
            ));
        }
        let mut ports = plan.switches.iter().flat_map(|switch| &switch.ports);
        if self.marks && !uses_ecn && ports.any(|port| port.ecn_threshold.is_some()) {
            let warning =
                "no host asks for ECN, so switch.ecn_threshold marks nothing: set linux.ecn = true";
            plan.warnings.push(warning.to_owned());
        }
        self.of_runs
            .extend((!plan.events.is_empty()).then_some("topology.failure"));
        let ignored = |key| format!("{key} is ignored in a testbed: use `weir run`");
        plan.warnings.extend(self.of_runs.into_iter().map(ignored));
    }
}
