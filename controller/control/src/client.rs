//! The switches behind a control socket.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::listener::{receive, send};
use crate::{Change, Control, Error, Snapshot, protocol, socket};

/// How long each step of a request may take.
const PATIENCE: Duration = Duration::from_secs(10);

/// Connects anew for every request, so it outlasts a restart of the switch.
#[derive(Clone, Debug)]
pub struct Client(PathBuf);

impl Client {
    /// A client of the socket at `path`, which need not exist yet.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    /// Where it connects.
    pub fn path(&self) -> &Path {
        &self.0
    }

    fn exchange(&self, request: &[u8]) -> Result<Option<Snapshot>, Error> {
        let path = self.0.display();
        let mut stream = socket::connect(&self.0, PATIENCE).map_err(|cause| {
            Error::Unavailable(match cause.kind() {
                ErrorKind::NotFound | ErrorKind::ConnectionRefused => {
                    format!("no switch listens at {path}; `weir ctl list` shows those that run")
                }
                ErrorKind::PermissionDenied => {
                    format!("only its owner may open {path}; run as that user, or with sudo")
                }
                _ => format!("cannot connect to {path}: {cause}"),
            })
        })?;
        let silent = |cause: io::Error| {
            Error::Unavailable(format!(
                "no answer from {path}: {cause}; the switch may have stopped or ended"
            ))
        };
        send(&mut stream, request, PATIENCE).map_err(silent)?;
        let reply = receive(&mut stream, b"\n", protocol::MAX_REPLY, PATIENCE);
        protocol::outcome(&reply.map_err(silent)?)
    }
}

impl Control for Client {
    fn snapshot(&mut self) -> Result<Snapshot, Error> {
        let snapshot = self.exchange(&protocol::request(None, None)?)?;
        snapshot.ok_or_else(|| Error::Unavailable("the reply holds no snapshot".into()))
    }

    fn change(&mut self, switch: Option<&str>, change: &Change) -> Result<(), Error> {
        let request = protocol::request(switch, Some(change))?;
        self.exchange(&request).map(drop)
    }
}
