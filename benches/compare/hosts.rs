//! Two of Weir's hosts on memif, beside two Linux hosts on veth. Each host has a core.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;
use weir_ports::pin_to;

use crate::daemon::Daemon;
use crate::namespace::Namespace;
use crate::pairs::{Rounds, two_cores, verdict};
use crate::release::Release;

const WEIR: &str = env!("CARGO_BIN_EXE_weir");
const SERVER: &str = "10.0.0.1:7000";
const CALLS: usize = 100_000;

pub(crate) fn bulk() -> bool {
    let Some(hosts) = Hosts::new() else {
        return false;
    };
    let ours = || hosts.goodput(Path::new(WEIR));
    let rounds = Rounds::take(&[&ours, &|| hosts.linux(discard, flood)]);
    rounds.row("weir, Gb/s", |pair| pair[0]);
    rounds.row("Linux, Gb/s", |pair| pair[1]);
    let ratio = rounds.row("weir / Linux", |pair| pair[0] / pair[1]);
    verdict("at least 3", ratio >= 3.0)
}

pub(crate) fn bulk_beside_release() -> bool {
    let Some(hosts) = Hosts::new() else {
        return false;
    };
    let old = Release::build().command();
    let rounds = Rounds::take(&[&|| hosts.goodput(Path::new(WEIR)), &|| hosts.goodput(&old)]);
    let ratio = rounds.ratio(["one connection, Gb/s", "the release's"]);
    verdict("at least 1.4", ratio >= 1.4)
}

pub(crate) fn rpc() -> bool {
    let Some(hosts) = Hosts::new() else {
        return false;
    };
    let ours = || {
        let summary = hosts.weir(
            Path::new(WEIR),
            "echo",
            &format!("rpc {SERVER} --count {CALLS}"),
        );
        ["p50_ns", "p99_ns"].map(|name| summary["rpc"][name].as_f64().unwrap() / 1e3)
    };
    let rounds = Rounds::take(&[&ours, &|| hosts.linux(echo, call)]);
    let met = [(0, "p50"), (1, "p99")].map(|(at, name)| {
        rounds.row(&format!("weir, {name} in us"), |pair| pair[0][at]);
        rounds.row(&format!("Linux, {name} in us"), |pair| pair[1][at]);
        let ratio = rounds.row("weir / Linux", |pair| pair[0][at] / pair[1][at]);
        verdict("at most a third", ratio <= 1.0 / 3.0)
    });
    met == [true; 2]
}

/// The server's namespace and the client's.
struct Hosts([Namespace; 2]);

impl Hosts {
    fn new() -> Option<Self> {
        let [server, client] = Namespace::several()?;
        server.link("eth0", &client, "eth0", "mtu 1500");
        for (host, number) in [(&server, 1), (&client, 2)] {
            host.run(&format!("ip address add 10.0.0.{number}/24 dev eth0"));
            host.run("ethtool -K eth0 tso off gso off gro off");
        }
        Some(Self([server, client]))
    }

    /// That of one connection between two hosts of `program`, in Gb/s.
    fn goodput(&self, program: &Path) -> f64 {
        let summary = self.weir(program, "serve", &format!("send {SERVER} --bytes 4GB"));
        summary["tcp"]["goodput_bps"].as_f64().unwrap() / 1e9
    }

    /// The summary of the client's `job`. A memif socket belongs to a namespace, so they share one.
    fn weir(&self, program: &Path, service: &str, job: &str) -> Value {
        let (namespace, cores) = (&self.0[0], two_cores());
        let start = |side: usize, job: &str| {
            let (role, number) = (["server", "client"][side], side + 1);
            let arguments = format!(
                "host --port dpdk:net_memif0,role={role} --address 10.0.0.{number}/24 \
                 --transport dctcp --spin --json {job} --duration 3min"
            );
            namespace.enter(|| {
                pin_to(cores[side]).unwrap();
                let mut command = Command::new(program);
                Daemon::start(namespace, command.args(arguments.split(' ')), "ready\n")
            })
        };
        let _server = start(0, &format!("{service} 7000"));
        let output = start(1, job).wait();
        assert!(output.status.success(), "{output:?}");
        serde_json::from_slice(&output.stdout).unwrap()
    }

    fn linux<T: Send>(&self, serve: fn(TcpStream), ask: fn(TcpStream) -> T) -> T {
        let listener = self.0[0].enter(|| TcpListener::bind(SERVER)).unwrap();
        let client = self.0[1].enter(|| TcpStream::connect(SERVER)).unwrap();
        let ([server_core, client_core], server) = (two_cores(), listener.accept().unwrap().0);
        for stream in [&server, &client] {
            stream.set_nodelay(true).unwrap();
        }
        thread::scope(|scope| {
            scope.spawn(|| pin_to(server_core).map(|()| serve(server)).unwrap());
            let asker = scope.spawn(|| pin_to(client_core).map(|()| ask(client)).unwrap());
            asker.join().unwrap()
        })
    }
}

fn discard(mut stream: TcpStream) {
    let mut buffer = vec![0; 128 << 10];
    while stream.read(&mut buffer).unwrap() > 0 {}
}

/// The goodput in Gb/s, until the receiver has read everything.
fn flood(mut stream: TcpStream) -> f64 {
    let (block, started, mut sent) = (vec![7; 128 << 10], Instant::now(), 0);
    while started.elapsed() < Duration::from_secs(1) {
        stream.write_all(&block).unwrap();
        sent += block.len();
    }
    stream.shutdown(std::net::Shutdown::Write).unwrap();
    assert_eq!(stream.read(&mut [0]).unwrap(), 0);
    sent as f64 * 8.0 / started.elapsed().as_secs_f64() / 1e9
}

fn echo(mut stream: TcpStream) {
    let mut message = [0; 64];
    while stream.read_exact(&mut message).is_ok() {
        stream.write_all(&message).unwrap();
    }
}

/// The median and the 99th percentile, in microseconds.
fn call(mut stream: TcpStream) -> [f64; 2] {
    let mut message = [7; 64];
    let one = |_| {
        let started = Instant::now();
        stream.write_all(&message).unwrap();
        stream.read_exact(&mut message).unwrap();
        started.elapsed()
    };
    let mut times: Vec<_> = (0..CALLS / 2).map(one).collect();
    times.sort();
    [50, 99].map(|percent| times[times.len() * percent / 100].as_secs_f64() * 1e6)
}
