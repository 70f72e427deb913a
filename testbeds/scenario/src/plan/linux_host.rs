//! The settings of a host that uses the TCP of the kernel.

/// How a host's kernel is set up.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LinuxHost {
    /// The kernel's name for it, such as `cubic`.
    pub congestion_control: String,
    /// Whether it asks for ECN. It always agrees when asked.
    pub ecn: bool,
    /// Further settings under `net.ipv4`, with their values. Each name is `tcp_` and a plain word.
    pub sysctl: Vec<(String, String)>,
}

impl LinuxHost {
    /// The most Linux hosts in a run. Each is a network namespace that is polled.
    pub const MAX: usize = 256;

    pub(crate) fn counts_marks(&self) -> bool {
        self.congestion_control == "dctcp"
    }

    pub(crate) fn reacts_to_marks(&self) -> bool {
        self.ecn || self.counts_marks()
    }
}

impl Default for LinuxHost {
    fn default() -> Self {
        Self {
            congestion_control: "cubic".into(),
            ecn: false,
            sysctl: Vec::new(),
        }
    }
}
