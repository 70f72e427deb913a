//! What `weir host` is asked to do.

use std::fs::File;
use std::net::{SocketAddr, SocketAddrV4};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::value_parser;
use weir_apps::{Application, Error, Proxy, Rpc, Sender, Server, Service, Source, Totals};
use weir_hoststack::{Host, Message, Transport};
use weir_scenario::quantity;
use weir_wire::{Bytes, Span, Time};

use crate::cli::failure::Failure;

#[derive(clap::Subcommand)]
pub(super) enum Job {
    /// Return each connection's bytes
    Echo(Listen),
    /// Take each connection's bytes, and discard or store them
    Serve {
        #[command(flatten)]
        listen: Listen,
        /// Store one connection's bytes in this new file, and exit
        #[arg(long, value_name = "FILE", conflicts_with = "connections")]
        output: Option<PathBuf>,
    },
    /// Send a file, or test payload, and report the goodput
    Send {
        /// The receiver, such as 10.0.0.1:7000
        #[arg(value_name = "ADDRESS:PORT")]
        peer: SocketAddrV4,
        /// The file to send
        #[arg(required_unless_present = "bytes", conflicts_with = "bytes")]
        file: Option<PathBuf>,
        /// Send this much test payload
        #[arg(long, value_name = "SIZE", value_parser = quantity::bytes)]
        bytes: Option<Bytes>,
        /// The test payload's deadline, for the transports that heed one
        #[arg(long, value_name = "TIME", value_parser = quantity::span, conflicts_with = "file")]
        deadline: Option<Span>,
    },
    /// Time calls to echo servers, one after another
    Rpc {
        /// The server, such as 10.0.0.1:7. With several, a call asks all and waits for the last
        #[arg(value_name = "ADDRESS:PORT", required = true)]
        peers: Vec<SocketAddrV4>,
        /// The size of each request, and of its reply
        #[arg(long, value_name = "SIZE", default_value = "64", value_parser = request_size)]
        bytes: usize,
        /// The number of calls
        #[arg(long, default_value_t = 1000, value_parser = value_parser!(u32).range(1..=10_000_000))]
        count: u32,
    },
    /// Carry local programs' TCP connections over Weir's transport
    Forward {
        /// Where the programs connect, such as 127.0.0.1:8080
        #[arg(long, value_name = "ADDRESS:PORT", value_parser = endpoint)]
        listen: SocketAddr,
        /// The far end, such as 10.0.0.2:80: a `weir host ... expose`, or any server of the transport
        #[arg(long, value_name = "ADDRESS:PORT", value_parser = ipv4_endpoint)]
        to: SocketAddrV4,
    },
    /// Hand the connections that come over Weir's transport to a local server
    Expose {
        /// The TCP port on the host's own address
        #[arg(value_name = "PORT", value_parser = value_parser!(u16).range(1..))]
        tcp_port: u16,
        /// The server, as the kernel reaches it, such as 127.0.0.1:8000
        #[arg(long, value_name = "ADDRESS:PORT", value_parser = endpoint)]
        to: SocketAddr,
    },
}

#[derive(clap::Args)]
pub(super) struct Listen {
    /// The TCP port
    #[arg(value_name = "PORT", value_parser = value_parser!(u16).range(1..))]
    tcp_port: u16,
    /// Exit when this many connections have ended
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    connections: Option<u64>,
}

/// What a proxied connection buffers each way. More would only add to the programs' delay.
const PROXY_BUFFER: Bytes = Bytes(4 << 20);

fn endpoint(text: &str) -> Result<SocketAddr, &'static str> {
    let parsed = text.parse().ok().filter(|at: &SocketAddr| at.port() != 0);
    parsed.ok_or("write a numeric address and a port from 1 to 65535, such as 127.0.0.1:8080")
}

fn ipv4_endpoint(text: &str) -> Result<SocketAddrV4, &'static str> {
    match endpoint(text) {
        Ok(SocketAddr::V4(endpoint)) => Ok(endpoint),
        _ => Err("write an IPv4 address and a port from 1 to 65535, such as 10.0.0.2:80"),
    }
}

fn request_size(text: &str) -> Result<usize, String> {
    match quantity::bytes(text).map_err(|invalid| invalid.to_string())? {
        Bytes(size @ 1..=100_000_000) => Ok(size as usize),
        _ => Err("write a size from 1B to 100MB".into()),
    }
}

fn open(path: &Path) -> Result<Source, Failure> {
    let file = File::open(path).and_then(|file| match file.metadata()?.is_dir() {
        true => Err(std::io::ErrorKind::IsADirectory.into()),
        false => Ok(Source::File(Box::new(file))),
    });
    file.map_err(|cause| Failure::input(format_args!("cannot read {}: {cause}", path.display())))
}

fn create(path: &Path) -> Result<Service, Failure> {
    let file = File::create_new(path).map_err(|cause| {
        let path = path.display();
        Failure::input(format_args!(
            "cannot create {path}: {cause}; name a new file"
        ))
    })?;
    Ok(Service::Store(Box::new(file)))
}

fn boxed(started: Result<impl Application + 'static, Error>) -> Started {
    Ok(Box::new(started.map_err(Failure::input)?))
}

type Started = Result<Box<dyn Application>, Failure>;

impl Listen {
    fn start(&self, host: &mut Host, transport: Arc<Transport>, service: Service) -> Started {
        let (port, limit) = (self.tcp_port, self.connections);
        boxed(Server::listen(host, port, transport, service, limit))
    }
}

impl Job {
    /// The file that it sends or stores.
    pub(super) fn file(&self) -> Option<&Path> {
        match self {
            Self::Send { file, .. } | Self::Serve { output: file, .. } => file.as_deref(),
            Self::Echo(_) | Self::Rpc { .. } | Self::Forward { .. } | Self::Expose { .. } => None,
        }
    }

    pub(super) fn start(&self, host: &mut Host, mut transport: Transport) -> Started {
        if matches!(self, Self::Forward { .. } | Self::Expose { .. }) {
            transport.receive_window = PROXY_BUFFER;
        }
        let transport = Arc::new(transport);
        match self {
            Self::Echo(listen) => listen.start(host, transport, Service::Echo),
            Self::Serve { listen, output } => {
                let service = output.as_deref().map_or(Ok(Service::Discard), create)?;
                listen.start(host, transport, service)
            }
            Self::Send {
                peer,
                file,
                bytes,
                deadline,
            } => {
                let message = Message::new(bytes.unwrap_or_default()).due(deadline.map(Time::at));
                let source = file.as_deref().map_or(Ok(Source::Message(message)), open)?;
                boxed(Sender::connect(host, *peer, transport, source))
            }
            Self::Rpc {
                peers,
                bytes,
                count,
            } => boxed(Rpc::connect(
                host,
                peers,
                &transport,
                *bytes,
                (*count).into(),
            )),
            Self::Forward { listen, to } => boxed(Proxy::forward(host, *listen, *to, transport)),
            Self::Expose { tcp_port, to } => boxed(Proxy::expose(host, *tcp_port, *to, transport)),
        }
    }

    /// Fails if the application did, or if it was stopped before it finished a finite job.
    pub(super) fn judge(&self, done: Result<bool, Error>, totals: &Totals) -> Result<(), Failure> {
        let (subject, complete) = match self {
            Self::Send { peer, .. } => (peer.to_string(), totals.completion.is_some()),
            Self::Rpc { peers, count, .. } => {
                let peers: Vec<_> = peers.iter().map(ToString::to_string).collect();
                (
                    peers.join(", "),
                    totals.latencies.count() == u64::from(*count),
                )
            }
            Self::Serve {
                output: Some(path), ..
            } => (path.display().to_string(), matches!(done, Ok(true))),
            _ => return done.map(drop).map_err(Failure::other),
        };
        let cause = match done {
            Ok(_) if complete => return Ok(()),
            Ok(_) => "stopped before the work was done".to_owned(),
            Err(error) => error.to_string(),
        };
        Err(Failure::other(format_args!("{subject}: {cause}")))
    }
}
