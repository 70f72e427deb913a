//! The places where a plan can run.

use std::fmt;
use std::str::FromStr;

use clap::ValueEnum;

use crate::Error;

/// Where a scenario runs. It displays and parses as its name after `--target`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
#[non_exhaustive]
pub enum Target {
    /// The deterministic simulator
    Sim,
    /// Rates without packets, for coflow traces too large for them
    Fluid,
    /// Real packets over AF_XDP, as root
    Xdp,
    /// Real packets over AF_PACKET, as any user
    Packet,
    /// Real packets over DPDK's rings; needs no root, NIC or huge pages
    Dpdk,
    /// Real packets through BMv2's simple_switch, running P4
    Bmv2,
    /// Real packets between the machines of --inventory, over SSH
    Cluster,
}

impl Target {
    /// Whether it moves real packets, by the wall clock.
    pub fn is_live(self) -> bool {
        !matches!(self, Self::Sim | Self::Fluid)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let value = self.to_possible_value().expect("no target is hidden");
        f.pad(value.get_name())
    }
}

impl FromStr for Target {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        ValueEnum::from_str(name, true).map_err(|_| {
            let names = Vec::from_iter(Self::value_variants().iter().map(Self::to_string));
            let names = names.join(", ");
            Error::input(format!("`{name}` is not a target; use one of {names}"))
        })
    }
}
