//! A protocol: its sender, and what it needs of TCP and of the network.

use super::Transport;
use crate::control::{CongestionControl, Path};
use crate::{Profile, Signal};

/// A congestion control, by name.
#[derive(Debug)]
pub struct Protocol {
    /// The name in scenario files and on the command line.
    pub name: &'static str,
    /// What it needs from the network. [`Protocol::profile`] tells the same in detail.
    pub signal: Signal,
    /// Makes the congestion control of one connection.
    pub build: fn(&Transport, &Path) -> Box<dyn CongestionControl>,
}

impl Protocol {
    /// The protocol that `profile` describes, whose senders `build` makes.
    pub const fn new(
        profile: &'static Profile,
        build: fn(&Transport, &Path) -> Box<dyn CongestionControl>,
    ) -> Self {
        Self {
            name: profile.about.name,
            signal: Signal::Custom(profile),
            build,
        }
    }
}
