//! The arguments that say where switches are served, and where they are found.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use weir_controller::control::{Client, Control, Error, Metrics, RuntimeFolder, Server, Socket};

use super::terminal::note;
use crate::cli::failure::Failure;

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Refused(_) => Self::input(error),
            _ => Self::other(error),
        }
    }
}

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
    pub(crate) fn is_asked_for(&self) -> bool {
        self.control.is_some() || self.metrics.is_some()
    }

    /// Binds the sockets of a process that is a `kind`. No thread starts yet.
    pub(crate) fn bind(&self, kind: &str) -> Result<Listeners, Failure> {
        let socket = match &self.control {
            Some(path) => Some(Socket::bind(path)?),
            None if self.no_control => None,
            // What nobody asked for is no reason to fail.
            None => RuntimeFolder::of_this_user()
                .bind(kind)
                .inspect_err(|cause| note(format_args!("warning: {cause}")))
                .ok(),
        };
        let metrics = self.metrics.map(|address| {
            Metrics::bind(address).map_err(|cause| {
                Failure::input(format!(
                    "cannot serve metrics at {address}: {cause}; give --metrics another port"
                ))
            })
        });
        let metrics = metrics.transpose()?;
        Ok(Listeners { socket, metrics })
    }
}

/// Sockets that are bound, and not yet served.
pub(crate) struct Listeners {
    socket: Option<Socket>,
    metrics: Option<Metrics>,
}

impl Listeners {
    pub(crate) fn announce(&self) {
        if let Some(socket) = &self.socket {
            note(format_args!("control: {}", socket.path().display()));
        }
        if let Some(Ok(address)) = self.metrics.as_ref().map(Metrics::address) {
            note(format_args!("metrics: http://{address}/metrics"));
        }
    }

    /// Serves `control` for as long as the result is kept.
    pub(crate) fn serve(self, control: impl Control + Send + 'static) -> Vec<Server> {
        let shared = Arc::new(Mutex::new(control));
        let socket = self.socket.map(|socket| socket.serve(shared.clone()));
        let metrics = self.metrics.map(|metrics| metrics.serve(shared));
        let warn = |cause: &_| note(format_args!("warning: cannot start a server: {cause}"));
        let servers = socket.into_iter().chain(metrics);
        servers.flat_map(|s| s.inspect_err(warn)).collect()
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
