//! Sockets for applications on Weir's transports, shaped like those of [`std::net`].
//!
//! A [`Stack`] is one host on one port, with a thread that moves its frames. It gives
//! [`Listener`]s and [`Stream`]s, which any thread may use.
//!
//! ```no_run
//! use std::io::{Read, Write};
//! use std::time::{Duration, Instant};
//! use weir_sockets::{Config, Stack};
//!
//! let stack = Stack::open(Config::parse("xdp:eth1", "10.0.0.2/24", "d2tcp")?)?;
//! let mut stream = stack.connect("10.0.0.1:7".parse()?)?;
//! stream.write_all(b"ping")?;
//! stream.read_exact(&mut [0; 4])?;
//!
//! let deadline = Instant::now() + Duration::from_millis(20);
//! stream.send_message(&[7; 100_000], Some(deadline))?;
//! let reply = stream.receive_message()?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod config;
mod engine;
mod listener;
mod stack;
mod state;
mod stream;

pub use config::Config;
pub use listener::Listener;
pub use stack::Stack;
pub use state::SocketId;
pub use stream::Stream;
pub use weir_hoststack::{ConnectionStats, Protocol, Transport, Warning, WarningKind};
pub use weir_ports::{Notice, Trouble};
pub use weir_wire::{Bytes, Mtu, Rate, Span};
