//! The Unix socket of a running switch, which only its owner can open.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use nix::sys::socket::{self, AddressFamily, Backlog, SockFlag, SockType, UnixAddr};

use crate::listener::{CLIENT_TIME, receive, send};
use crate::{Control, Error, Server, protocol};

/// A bound socket, whose file goes when it does. It starts no thread until it is served.
#[derive(Debug)]
pub struct Socket {
    listener: UnixListener,
    path: PathBuf,
    inode: u64,
}

impl Socket {
    /// Listens at `path`, in place of a socket that nobody listens on, but of no other file.
    pub fn bind(path: &Path) -> Result<Self, Error> {
        Self::try_bind(path).map_err(|cause| {
            let cause = match cause.kind() {
                ErrorKind::AddrInUse if is_socket(path) => "another process listens there".into(),
                ErrorKind::AddrInUse => "a file is in the way".into(),
                ErrorKind::InvalidFilename => "a socket's path has at most 107 bytes".into(),
                _ => cause.to_string(),
            };
            Error::Refused(format!(
                "cannot make the control socket {}: {cause}; name another with --control",
                path.display()
            ))
        })
    }

    fn try_bind(path: &Path) -> io::Result<Self> {
        if is_stale(path) {
            fs::remove_file(path)?;
        }
        let unbound = File::from(new_socket()?);
        // Linux gives the file the socket's mode, so it is never open to others, even briefly.
        unbound.set_permissions(Permissions::from_mode(0o600))?;
        socket::bind(unbound.as_raw_fd(), &UnixAddr::new(path)?)?;
        socket::listen(&unbound, Backlog::new(128)?)?;
        Ok(Self {
            listener: OwnedFd::from(unbound).into(),
            path: path.to_owned(),
            inode: fs::symlink_metadata(path)?.ino(),
        })
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Answers requests about `control`, on threads of its own.
    pub fn serve(self, control: impl Control + Send + 'static) -> io::Result<Server> {
        let mut control = Arc::new(Mutex::new(control));
        let exchange = move |mut client: UnixStream| {
            let reply = match receive(&mut client, b"\n", protocol::MAX_REQUEST, CLIENT_TIME) {
                Ok(line) => protocol::answer(&line, &mut control),
                Err(cause) => protocol::reply(Err(Error::Refused(format!(
                    "cannot read the request: {cause}; send one line of JSON, at once"
                )))),
            };
            let _ = send(&mut client, &reply, CLIENT_TIME);
        };
        let listener = self.listener.try_clone()?;
        let accept = move || Ok(listener.accept()?.0);
        let mut server = Server::start(self.listener.try_clone()?.into(), accept, exchange)?;
        server.keeps = Some(Box::new(self));
        Ok(server)
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        // Somebody may have removed our file, and another switch taken its name.
        if fs::symlink_metadata(&self.path).is_ok_and(|file| file.ino() == self.inode) {
            let _ = fs::remove_file(&self.path);
        }
    }
}

fn new_socket() -> io::Result<OwnedFd> {
    let (kind, flags) = (SockType::Stream, SockFlag::SOCK_CLOEXEC);
    Ok(socket::socket(AddressFamily::Unix, kind, flags, None)?)
}

/// Unlike [`UnixStream::connect`], gives up on a listener whose queue stays full.
pub(crate) fn connect(path: &Path, within: Duration) -> io::Result<UnixStream> {
    let stream = UnixStream::from(new_socket()?);
    stream.set_write_timeout(Some(within))?;
    socket::connect(stream.as_raw_fd(), &UnixAddr::new(path)?)?;
    Ok(stream)
}

pub(crate) fn is_socket(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok_and(|file| file.file_type().is_socket())
}

/// Whether `path` is a socket whose process has ended.
pub(crate) fn is_stale(path: &Path) -> bool {
    let is_refused = |cause: io::Error| cause.kind() == ErrorKind::ConnectionRefused;
    is_socket(path) && connect(path, CLIENT_TIME).is_err_and(is_refused)
}
