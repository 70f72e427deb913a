//! The errors of a live run, each with its remedy.

use std::io;

use weir_ports::{CaptureError, PortError};

use crate::{MAX_DILATION, MAX_LINKS, MAX_XDP_PORTS};

/// A failure to set up or to record a live run. A run that took place but kept bad time is not an
/// error: its records say so.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the messages describe the variants")]
pub enum Error {
    #[error(
        "the topology has {links} links, and a live run can have {MAX_LINKS}; \
         make it smaller, or use --target sim"
    )]
    TooLarge { links: usize },
    #[error(
        "the switches have {ports} ports, and with AF_XDP they can have {MAX_XDP_PORTS}; \
         make the topology smaller, or use --target packet"
    )]
    TooLargeForXdp { ports: usize },
    #[error("the dilation is {0}; give a number from 1 to {MAX_DILATION}")]
    Dilation(f64),
    #[error("AF_XDP needs root; run with sudo, or use --target packet, which does not")]
    NeedsRoot,
    #[error(
        "cannot make a user namespace: {0}; run with sudo, allow user namespaces (sysctl \
         user.max_user_namespaces, kernel.unprivileged_userns_clone or \
         kernel.apparmor_restrict_unprivileged_userns), or use --target sim"
    )]
    UserNamespace(io::Error),
    #[error(
        "cannot set up a network namespace: {0}; run with sudo, in a container add --privileged, \
         or use --target sim"
    )]
    Namespace(io::Error),
    #[error("cannot make a veth pair: {0}; load the driver with `sudo modprobe veth`")]
    Veth(io::Error),
    #[error("the run needs {needed} open files, and may have {allowed}; raise `ulimit -Hn`")]
    Descriptors { needed: u64, allowed: u64 },
    #[error(
        "cannot make a TAP device for a Linux host: {0}; load the driver with `sudo modprobe tun`, \
         and in a container add --device /dev/net/tun"
    )]
    Tap(io::Error),
    #[error(
        "this kernel has no congestion control called {name}; try `sudo modprobe tcp_{name}`, or \
         use one of {known}"
    )]
    CongestionControl { name: String, known: String },
    #[error(
        "no testbed or run with Linux hosts is up; start one with `weir up FILE`, and use sudo \
         for both commands or for neither"
    )]
    NoTestbed,
    #[error("cannot enter the host: {0}; run as the user who started the testbed")]
    Enter(io::Error),
    #[error(transparent)]
    Control(#[from] weir_controller::control::Error),
    #[error("cannot start ssh: {0}; install OpenSSH's client")]
    Ssh(io::Error),
    #[error("{0}")]
    Remote(String),
    #[error("{0}")]
    Unfit(String),
    #[error(transparent)]
    Port(#[from] PortError),
    #[error(transparent)]
    Capture(#[from] CaptureError),
}

impl Error {
    /// Whether the mistake lies in what was asked for, rather than in the machine.
    pub fn is_bad_input(&self) -> bool {
        match self {
            Self::TooLarge { .. } | Self::TooLargeForXdp { .. } | Self::Dilation(_) => true,
            Self::Unfit(_) => true,
            Self::Port(cause) => cause.is_bad_input(),
            _ => false,
        }
    }
}
