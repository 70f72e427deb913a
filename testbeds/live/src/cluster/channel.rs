//! Messages over a pair of pipes, with heartbeats and timeouts.

use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use serde::Serialize;
use serde::de::DeserializeOwned;

/// Why an agent gives up. It goes to the controller as text.
pub(super) type Failure = Box<dyn std::error::Error + Send + Sync>;

/// A side that has nothing to say sends an empty line this often.
const HEARTBEAT: Duration = Duration::from_millis(500);
/// A side that has sent nothing for this long is gone.
const SILENCE: Duration = Duration::from_secs(5);
/// The timeout before the first message, which is longer since `ssh` may still be logging in.
const LOGIN: Duration = Duration::from_secs(30);
/// How often a wait asks whether to go on.
const TICK: Duration = Duration::from_millis(50);
/// The longest message. It fits a scenario with all its files, or the records of ten million flows.
const MAX_LINE: u64 = 4 << 30;

/// Why no message came.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Lost {
    #[error("the connection closed")]
    Closed,
    #[error("nothing was heard from it for {0} s")]
    Silent(u64),
    #[error("it sent something unexpected; install the same build of Weir on every machine")]
    Garbled,
    #[error("the run was interrupted")]
    Interrupted,
}

pub(super) struct Channel<In, Out> {
    incoming: Receiver<Result<In, Lost>>,
    outgoing: Option<Sender<Out>>,
    heard: Arc<Mutex<Instant>>,
    patience: Duration,
}

/// Notes when bytes last came, so that a long message does not pass for silence.
struct Heard<R>(R, Arc<Mutex<Instant>>);

impl<R: Read> Read for Heard<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let read = self.0.read(out)?;
        *self.1.lock().expect("no holder panics") = Instant::now();
        Ok(read)
    }
}

impl<In: DeserializeOwned + Send + 'static, Out: Serialize + Send + 'static> Channel<In, Out> {
    pub(super) fn new(from: impl Read + Send + 'static, to: impl Write + Send + 'static) -> Self {
        let heard = Arc::new(Mutex::new(Instant::now()));
        let ((arrived, incoming), (outgoing, leaving)) = (mpsc::channel(), mpsc::channel());
        let from = BufReader::new(Heard(from, heard.clone()));
        thread::spawn(move || read_all(from, &arrived));
        thread::spawn(move || write_all(BufWriter::new(to), &leaving));
        Self {
            incoming,
            outgoing: Some(outgoing),
            heard,
            patience: LOGIN,
        }
    }

    /// Queues a message. If the other side is gone, the next [`Channel::receive`] says so.
    pub(super) fn send(&self, message: Out) {
        let _ = self.outgoing.as_ref().map(|queue| queue.send(message));
    }

    /// Closes the outgoing pipe, once all that was queued has gone through it.
    pub(super) fn hang_up(&mut self) {
        self.outgoing = None;
    }

    pub(super) fn receive(&mut self, go_on: &mut impl FnMut() -> bool) -> Result<In, Lost> {
        loop {
            match self.incoming.recv_timeout(TICK) {
                Ok(message) => {
                    self.patience = SILENCE;
                    return message;
                }
                Err(RecvTimeoutError::Disconnected) => return Err(Lost::Closed),
                Err(RecvTimeoutError::Timeout) if !go_on() => return Err(Lost::Interrupted),
                Err(RecvTimeoutError::Timeout) => {}
            }
            if self.heard.lock().expect("no holder panics").elapsed() > self.patience {
                return Err(Lost::Silent(self.patience.as_secs()));
            }
        }
    }
}

fn read_all<In: DeserializeOwned>(mut from: impl BufRead, arrived: &Sender<Result<In, Lost>>) {
    let (mut line, mut begun) = (Vec::new(), false);
    while from
        .by_ref()
        .take(MAX_LINE)
        .read_until(b'\n', &mut line)
        .is_ok()
        && line.ends_with(b"\n")
    {
        match serde_json::from_slice(&line) {
            Ok(message) => begun = arrived.send(Ok(message)).is_ok(),
            // A heartbeat, or what the login shell prints before the agent starts.
            Err(_) if line.len() == 1 || !begun => {}
            Err(_) => return drop(arrived.send(Err(Lost::Garbled))),
        }
        line.clear();
    }
}

fn write_all<Out: Serialize>(mut to: impl Write, leaving: &Receiver<Out>) -> io::Result<()> {
    // The first newline ends any line that the login shell left open.
    loop {
        to.write_all(b"\n")?;
        to.flush()?;
        match leaving.recv_timeout(HEARTBEAT) {
            Ok(message) => serde_json::to_writer(&mut to, &message)?,
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn heard(text: &'static str) -> [Result<u8, Lost>; 2] {
        let mut channel = Channel::<u8, ()>::new(text.as_bytes(), io::sink());
        [(); 2].map(|()| channel.receive(&mut || true))
    }

    #[test]
    fn only_what_comes_before_the_first_message_may_be_noise() {
        assert_eq!(heard("Welcome!\n1\n\n2\n"), [Ok(1), Ok(2)]);
        assert_eq!(heard("1\nWelcome!\n2\n"), [Ok(1), Err(Lost::Garbled)]);
        assert_eq!(heard("1\n2"), [Ok(1), Err(Lost::Closed)]);
    }
}
