//! Serving short exchanges from a fixed number of threads, with a deadline on each.

use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use nix::sys::socket::sockopt::{ReceiveTimeout, SendTimeout};
use nix::sys::socket::{Shutdown, setsockopt, shutdown};
use nix::sys::time::{TimeVal, TimeValLike};

/// The clients served at once. Others wait in the kernel.
const WORKERS: usize = 8;
/// How long a client may take to send its request, and again to take the reply.
pub(crate) const CLIENT_TIME: Duration = Duration::from_secs(1);

/// Threads that answer on a socket, until this is dropped.
#[must_use]
pub struct Server {
    listener: OwnedFd,
    stopped: Arc<AtomicBool>,
    /// What must last as long as the server, such as the file of its socket.
    pub(crate) keeps: Option<Box<dyn Send + Sync>>,
}

impl Server {
    /// Calls `exchange` for each connection that `accept` takes from `listener`.
    pub(crate) fn start<S>(
        listener: OwnedFd,
        accept: impl Fn() -> io::Result<S> + Send + Sync + 'static,
        exchange: impl FnMut(S) + Clone + Send + 'static,
    ) -> io::Result<Self> {
        let server = Self {
            listener,
            stopped: Arc::default(),
            keeps: None,
        };
        let accept = Arc::new(accept);
        for _ in 0..WORKERS {
            let (accept, stopped) = (accept.clone(), server.stopped.clone());
            let mut exchange = exchange.clone();
            thread::Builder::new()
                .name("control".into())
                .spawn(move || {
                    while !stopped.load(Ordering::Acquire) {
                        match accept() {
                            Ok(stream) => exchange(stream),
                            // Descriptors may have run out.
                            Err(_) => thread::sleep(Duration::from_millis(50)),
                        }
                    }
                })?;
        }
        Ok(server)
    }
}

impl Drop for Server {
    /// The threads are not joined, so that no client can delay the end of the process.
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::Release);
        let _ = shutdown(self.listener.as_raw_fd(), Shutdown::Read);
    }
}

/// The time until `deadline`. A socket's own timeout restarts with every byte, so a slow sender
/// would never trip it.
fn time_left(deadline: Instant) -> io::Result<TimeVal> {
    match deadline
        .saturating_duration_since(Instant::now())
        .as_micros()
    {
        0 => Err(ErrorKind::TimedOut.into()),
        micros => Ok(TimeVal::microseconds(micros as i64)),
    }
}

/// The bytes that a read or write moved. An interrupted call counts as 0, and [`time_left`] decides
/// whether to retry.
fn moved(outcome: io::Result<usize>) -> io::Result<usize> {
    match outcome {
        Ok(0) => Err(ErrorKind::UnexpectedEof.into()),
        Err(e) if matches!(e.kind(), ErrorKind::Interrupted | ErrorKind::WouldBlock) => Ok(0),
        other => other,
    }
}

/// Reads a message that finishes with `end`, and has at most `limit` bytes.
pub(crate) fn receive(
    stream: &mut (impl Read + AsFd),
    end: &[u8],
    limit: usize,
    within: Duration,
) -> io::Result<Vec<u8>> {
    let deadline = Instant::now() + within;
    let (mut message, mut block) = (Vec::new(), [0; 16 << 10]);
    while !message.ends_with(end) {
        setsockopt(stream, ReceiveTimeout, &time_left(deadline)?)?;
        let count = moved(stream.read(&mut block))?;
        if message.len() + count > limit {
            return Err(io::Error::other(format!("it is over {limit} bytes")));
        }
        message.extend(&block[..count]);
    }
    Ok(message)
}

pub(crate) fn send(
    stream: &mut (impl Write + AsFd),
    mut message: &[u8],
    within: Duration,
) -> io::Result<()> {
    let deadline = Instant::now() + within;
    while !message.is_empty() {
        setsockopt(stream, SendTimeout, &time_left(deadline)?)?;
        // Written in blocks, because the socket's timeout also restarts within one large write.
        let block = &message[..message.len().min(16 << 10)];
        message = &message[moved(stream.write(block))?..];
    }
    Ok(())
}
