//! The arguments that say where switches are served, and where they are found.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use weir_controller::control::{Client, RuntimeFolder};

use super::terminal::warn_now;
use crate::cli::failure::Failure;
use crate::serving::{Listeners, Serving};

#[derive(clap::Args)]
pub(crate) struct ServeArgs {
    /// The socket for `weir ctl` and `weir top` [default: one that they find by themselves]
    #[arg(long, value_name = "PATH", help_heading = "Control")]
    control: Option<PathBuf>,
    /// Make no such socket
    #[arg(long, conflicts_with = "control", help_heading = "Control")]
    no_control: bool,
    /// Serve Prometheus metrics, on loopback unless an address is given
    #[arg(
        long = "metrics",
        id = "metrics_address",
        value_name = "[ADDRESS:]PORT"
    )]
    #[arg(value_parser = address, help_heading = "Control")]
    metrics: Option<SocketAddr>,
}

pub(super) fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let on_loopback = |port: u16| (Ipv4Addr::LOCALHOST, port).into();
    let address = text.parse().map(on_loopback).or_else(|_| text.parse());
    address.map_err(|_| "write a port such as 9464, or an address and port such as 10.0.0.1:9464")
}

impl ServeArgs {
    pub(crate) fn options(&self) -> Serving {
        Serving {
            control: self.control.clone(),
            no_control: self.no_control,
            metrics: self.metrics,
        }
    }

    /// Binds the sockets of a process that is a `kind`. No thread starts yet.
    pub(crate) fn bind(&self, kind: &str) -> Result<Listeners<'static>, Failure> {
        Ok(self.options().bind(kind, &warn_now)?)
    }
}

#[derive(clap::Args)]
pub(crate) struct ConnectArgs {
    /// The control socket [default: that of the only switch or live run that you have]
    #[arg(long, global = true, value_name = "PATH")]
    control: Option<PathBuf>,
}

impl ConnectArgs {
    pub(crate) fn client(&self) -> Result<Client, Failure> {
        self.find()?.ok_or_else(|| {
            Failure::other(format!(
                "no switch or live run has a socket in {}; start one, use sudo if it runs as \
                 root, or name its socket with --control",
                RuntimeFolder::of_this_user().path().display()
            ))
        })
    }

    /// Gives nothing if nothing runs.
    pub(crate) fn find(&self) -> Result<Option<Client>, Failure> {
        if let Some(path) = &self.control {
            return Ok(Some(Client::new(path)));
        }
        match &RuntimeFolder::of_this_user().running()?[..] {
            [] => Ok(None),
            [only] => Ok(Some(Client::new(only))),
            several => {
                let option = |path: &PathBuf| format!("\n  --control {}", path.display());
                let options: String = several.iter().map(option).collect();
                let cause = format!("several are running; choose one:{options}");
                Err(Failure::input(cause))
            }
        }
    }
}
