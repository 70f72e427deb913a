//! The control socket and the metrics server of a process that has switches.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use weir_control::{Control, Metrics, RuntimeFolder, Server, Socket};

use crate::Error;

/// Where switches are served.
#[derive(Clone, Debug, Default)]
pub(crate) struct Serving {
    /// Without one, the socket goes where `weir ctl` looks for it.
    pub(crate) control: Option<PathBuf>,
    pub(crate) no_control: bool,
    pub(crate) metrics: Option<SocketAddr>,
}

impl Serving {
    pub(crate) fn is_asked_for(&self) -> bool {
        self.control.is_some() || self.metrics.is_some()
    }

    /// Binds the sockets of a process that is a `kind`. No thread starts yet.
    pub(crate) fn bind<'a>(
        &self,
        kind: &str,
        warn: &'a dyn Fn(&str),
    ) -> Result<Listeners<'a>, Error> {
        let socket = match &self.control {
            Some(path) => Some(Socket::bind(path)?),
            None if self.no_control => None,
            // Nobody asked for this socket, so its failure is only a warning.
            None => RuntimeFolder::of_this_user()
                .bind(kind)
                .inspect_err(|cause| warn(&cause.to_string()))
                .ok(),
        };
        let metrics = self.metrics.map(|address| {
            Metrics::bind(address).map_err(|cause| {
                Error::input(format!(
                    "cannot serve metrics at {address}: {cause}; give --metrics another port"
                ))
            })
        });
        Ok(Listeners {
            socket,
            metrics: metrics.transpose()?,
            warn,
        })
    }
}

/// Sockets that are bound, and not yet served.
pub(crate) struct Listeners<'a> {
    socket: Option<Socket>,
    metrics: Option<Metrics>,
    warn: &'a dyn Fn(&str),
}

impl Listeners<'_> {
    /// A line for each socket, saying where it is.
    pub(crate) fn addresses(&self) -> impl Iterator<Item = String> {
        let socket = self.socket.as_ref().map(Socket::path);
        let metrics = self.metrics.as_ref().and_then(|one| one.address().ok());
        let socket = socket.map(|path| format!("control: {}", path.display()));
        let metrics = metrics.map(|address| format!("metrics: http://{address}/metrics"));
        socket.into_iter().chain(metrics)
    }

    /// Serves `control` for as long as the result is kept.
    pub(crate) fn serve(self, control: impl Control + Send + 'static) -> Vec<Server> {
        let shared = Arc::new(Mutex::new(control));
        let socket = self.socket.map(|socket| socket.serve(shared.clone()));
        let metrics = self.metrics.map(|metrics| metrics.serve(shared));
        let warn = |cause: &_| (self.warn)(&format!("cannot start a server: {cause}"));
        let servers = socket.into_iter().chain(metrics);
        servers.flat_map(|s| s.inspect_err(warn)).collect()
    }
}
