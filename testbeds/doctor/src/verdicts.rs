//! The verdicts that a machine gives on its targets, its timing and its ports.

use std::path::Path;

use crate::{Level, Machine, Verdict, cards, interfaces, targets, timing};

impl Machine {
    /// Whether `weir run` can use the target, which is one of [`TARGETS`](crate::TARGETS).
    pub fn target(&self, name: &str) -> Verdict {
        Verdict::new(name, targets::examine(self, name))
    }

    /// Completes the verdict on a target that only a trial can settle: for `bmv2`, a switch is
    /// started in a private namespace. A copy of a machine is not tried.
    ///
    /// Call this last. Without root it moves the process into a user namespace, which would change
    /// other findings.
    pub fn try_out(&self, target: &mut Verdict) {
        if target.name == "bmv2" && target.ready && self.path("") == Path::new("/") {
            let findings = [&target.findings[..], &[targets::try_bmv2()]].concat();
            *target = Verdict::new("bmv2", findings);
        }
    }

    /// Whether live runs can keep time. This spins for a fifth of a second.
    pub fn timing(&self) -> Verdict {
        Verdict::new("timing", timing::examine())
    }

    /// The Ethernet interfaces.
    pub fn interface_names(&self) -> Vec<String> {
        let mut names = self.list("sys/class/net");
        names.retain(|name| self.number(format!("sys/class/net/{name}/type")) == Some(1));
        names
    }

    /// Whether an interface can be an `xdp:` or `packet:` port.
    pub fn interface(&self, name: &str) -> Verdict {
        Verdict::new(name, interfaces::examine(self, name))
    }

    /// As [`Machine::interface`], for one that is meant to be an `xdp:` port.
    pub fn xdp_port(&self, name: &str) -> Verdict {
        let mut findings = interfaces::examine(self, name);
        findings.extend(Some(targets::af_xdp(self)).filter(|found| found.level > Level::Fine));
        Verdict::new(name, findings)
    }

    /// The PCI addresses of the network cards.
    pub fn card_names(&self) -> Vec<String> {
        let class = |card: &String| self.read(format!("sys/bus/pci/devices/{card}/class"));
        let mut cards = self.list("sys/bus/pci/devices");
        cards.retain(|card| class(card).is_some_and(|class| class.starts_with("0x02")));
        cards
    }

    /// Whether a card can be a `dpdk:` port.
    pub fn card(&self, address: &str) -> Verdict {
        Verdict::new(address, cards::examine(self, address))
    }
}
