//! Routes as people write them.

use std::fmt;
use std::net::Ipv4Addr;
use std::str::FromStr;

use ipnet::Ipv4Net;
use serde::{Deserialize, Serialize};
use weir_switch::Route;
use weir_wire::PortId;

use crate::Error;

/// A route whose ports are names: `10.0.1.0/24=eth1`, or `default=eth1,eth2`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NamedRoute {
    /// The destinations.
    pub prefix: Ipv4Net,
    /// The ports that share them.
    pub ports: Vec<String>,
}

impl NamedRoute {
    /// Reads `10.0.1.0/24`, `10.0.1.7` or `default`.
    pub fn prefix(text: &str) -> Result<Ipv4Net, &'static str> {
        let prefix = match text.trim() {
            "default" => Ok(Ipv4Net::default()),
            prefix if prefix.contains('/') => prefix.parse().map_err(drop),
            address => address.parse::<Ipv4Addr>().map(Into::into).map_err(drop),
        };
        let prefix = prefix.map_err(|()| "write 10.0.1.0/24, 10.0.1.7 or default")?;
        Ok(prefix.trunc())
    }

    /// The route for a switch whose ports have the names `ports`.
    pub fn resolve(&self, ports: &[String]) -> Result<Route, Error> {
        let prefix = self.prefix;
        let refuse = |what: &str| {
            let ports = ports.join(", ");
            Error::Refused(format!(
                "the route to {prefix} names {what}; the ports, from --port, are {ports}"
            ))
        };
        if self.ports.is_empty() {
            return Err(refuse("no port"));
        }
        let find = |name: &String| match find_port(ports, name) {
            Some(index) => Ok(PortId(index as u16)),
            None => Err(refuse(&format!("{name:?}, which is no port"))),
        };
        Ok(Route {
            first: prefix.network(),
            last: prefix.broadcast(),
            ports: self.ports.iter().map(find).collect::<Result<_, _>>()?,
        })
    }

    /// The reverse of [`NamedRoute::resolve`].
    pub fn of(route: &Route, ports: &[String]) -> Self {
        let length = (route.first.to_bits() ^ route.last.to_bits()).leading_zeros();
        let names = route.ports.iter().filter_map(|id| ports.get(id.index()));
        Self {
            prefix: Ipv4Net::new_assert(route.first, length as u8),
            ports: names.cloned().collect(),
        }
    }
}

/// A port may be named as it was opened, such as `xdp:eth1` for `eth1`.
pub(crate) fn find_port(ports: &[String], name: &str) -> Option<usize> {
    let find = |name| ports.iter().position(|port| port == name);
    find(name).or_else(|| find(name.split_once(':')?.1))
}

impl FromStr for NamedRoute {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORM: &str = "write 10.0.1.0/24=eth1, 10.0.1.7=eth1 or default=eth1,eth2";
        let (prefix, ports) = text.split_once('=').ok_or(FORM)?;
        Ok(Self {
            prefix: Self::prefix(prefix).map_err(|_| FORM)?,
            ports: ports.split(',').map(|name| name.trim().into()).collect(),
        })
    }
}

impl fmt::Display for NamedRoute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.prefix.prefix_len() {
            0 => write!(f, "default={}", self.ports.join(",")),
            _ => write!(f, "{}={}", self.prefix, self.ports.join(",")),
        }
    }
}
