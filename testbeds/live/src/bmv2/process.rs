//! One `simple_switch` process, which ends with its owner however that ends.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::net::Ipv4Addr;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use caps::Capability;
use nix::sys::memfd::{MFdFlags, memfd_create};
use weir_controller::bmv2::{self, Client, PRIORITY_QUEUES, Program};

use super::installation::{BINARY, NOTIFICATIONS, PRIORITIES};
use super::last_words::last_words;
use super::{Error, Installation};
use crate::loops::NICENESS;
use crate::namespace::make_ambient;

/// How long a start, or the answer to a call, may take.
const PATIENCE: Duration = Duration::from_secs(20);
const POLL: Duration = Duration::from_millis(5);

/// A `simple_switch`, which is killed when this is dropped or the calling process ends.
pub struct Process {
    name: String,
    thrift_port: u16,
    ports: usize,
    arguments: Vec<String>,
    child: Child,
    output: File,
    /// Keeps alive the thread that spawned the child, since the kernel kills the child when that
    /// thread ends.
    _keeper: mpsc::Sender<()>,
}

impl Process {
    /// Starts the switch `name`, with port n on `interfaces[n]`, in the calling thread's network
    /// namespace. That should be a private one: BMv2 obeys whoever reaches `thrift_port`, on any
    /// address.
    pub fn start(
        name: &str,
        thrift_port: u16,
        program: &Program,
        interfaces: &[impl AsRef<str>],
    ) -> Result<Self, Error> {
        let installation = Installation::find()?;
        Self::start_from(&installation, name, thrift_port, program, interfaces)
    }

    pub(super) fn start_from(
        installation: &Installation,
        name: &str,
        thrift_port: u16,
        program: &Program,
        interfaces: &[impl AsRef<str>],
    ) -> Result<Self, Error> {
        let mut arguments = Vec::new();
        let mut add = |words: &[&str]| arguments.extend(words.iter().map(ToString::to_string));
        for (port, interface) in interfaces.iter().map(AsRef::as_ref).enumerate() {
            // With offloads on, libpcap makes each slot of its ring 64 KiB, and has only 30.
            weir_ports::disable_segmentation(interface)?;
            add(&["--interface", &format!("{port}@{interface}")]);
        }
        add(&["--thrift-port", &thrift_port.to_string()]);
        if installation.has_nanomsg {
            // The default is a path under /tmp, over which two runs would collide.
            add(&[NOTIFICATIONS, "inproc://unused"]);
        }
        add(&["--log-console", "--log-level", "error", "/dev/stdin"]);
        add(&["--", PRIORITIES, &PRIORITY_QUEUES.to_string()]);
        Self::spawn(name, thrift_port, program, interfaces.len(), arguments).map_err(Error::Missing)
    }

    fn spawn(
        name: &str,
        thrift_port: u16,
        program: &Program,
        ports: usize,
        arguments: Vec<String>,
    ) -> io::Result<Self> {
        // Neither the program nor the log is a file with a name, so nothing can be left behind.
        let in_memory = |name| memfd_create(name, MFdFlags::MFD_CLOEXEC).map(File::from);
        let (mut json, output) = (in_memory("program")?, in_memory("output")?);
        json.write_all(program.json().as_bytes())?;
        let mut command = Command::new(BINARY);
        command.args(&arguments);
        command.stdin(json).stdout(output.try_clone()?);
        command.stderr(Stdio::from(output.try_clone()?));
        // Ctrl-C is for us to act on.
        command.process_group(0);
        weir_ports::end_with_thread(&mut command);

        let (tell, told) = mpsc::channel();
        let (keeper, dismissed) = mpsc::channel::<()>();
        let keep = move || {
            let _ = weir_ports::set_niceness(NICENESS);
            let _ = tell.send(make_ambient(Capability::CAP_NET_RAW).and_then(|()| command.spawn()));
            let _ = dismissed.recv();
        };
        thread::Builder::new().spawn(keep)?;
        Ok(Self {
            name: name.to_owned(),
            thrift_port,
            ports,
            arguments,
            child: told.recv().map_err(io::Error::other)??,
            output,
            _keeper: keeper,
        })
    }

    pub(super) fn id(&self) -> u32 {
        self.child.id()
    }

    /// Connects as soon as the process answers. The calling thread must be in its namespace.
    pub fn connect(&mut self) -> Result<Client, Error> {
        let address = (Ipv4Addr::LOCALHOST, self.thrift_port).into();
        let deadline = Instant::now() + PATIENCE;
        let mut client = loop {
            self.check()?;
            // It listens a moment before it has added the service that tells the time.
            let ready = |mut client: Client| client.elapsed().map(|_| client);
            match Client::connect(address, PATIENCE).and_then(ready) {
                Err(_) if Instant::now() < deadline => thread::sleep(POLL),
                connected => break connected?,
            }
        };
        // BMv2 carries on without an interface that it could not open.
        let opened = client.ports().map_err(|cause| self.explain(cause))?.len();
        if opened < self.ports {
            return Err(Error::Interfaces {
                switch: self.name.clone(),
                unopened: self.ports - opened,
                last_words: self.last_words(),
            });
        }
        Ok(client)
    }

    /// Fails if the process has ended.
    pub fn check(&mut self) -> Result<(), Error> {
        let Ok(Some(status)) = self.child.try_wait() else {
            return Ok(());
        };
        Err(Error::Ended {
            switch: self.name.clone(),
            status: status.to_string(),
            last_words: self.last_words(),
        })
    }

    fn last_words(&mut self) -> String {
        let mut said = Vec::new();
        let _ = (self.output.rewind()).and_then(|()| self.output.read_to_end(&mut said));
        last_words(&String::from_utf8_lossy(&said), &self.arguments)
    }

    /// The better error for a failed call: how the process ended, if it did.
    pub(super) fn explain(&mut self, cause: bmv2::Error) -> Error {
        if matches!(cause, bmv2::Error::Closed { .. }) {
            // Its sockets close a moment before it can be waited for.
            thread::sleep(20 * POLL);
        }
        self.check().err().unwrap_or(cause.into())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
