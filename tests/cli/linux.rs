//! Linux's side of an experiment: its hosts, its TCP, and tshark.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;
use std::sync::RwLockReadGuard;
use std::time::Duration;

use crate::namespace::Namespace;
use crate::support::share_cores;

pub(crate) const PORT: u16 = 7000;
pub(crate) const HUNDRED_MB: usize = 100_000_000;
const PATIENCE: Duration = Duration::from_secs(60);

/// Two hosts, each with an `eth0`, joined to the interfaces `a` and `b` of a switch.
/// Every offload is as the kernel leaves it.
pub(crate) struct Line {
    pub(crate) left: Namespace,
    pub(crate) switch: Namespace,
    pub(crate) right: Namespace,
    _cores: RwLockReadGuard<'static, ()>,
}

impl Line {
    /// The left host is Linux, at 10.0.0.1. The right one is left for Weir.
    pub(crate) fn half_linux() -> Option<Self> {
        let [left, switch, right] = Namespace::several()?;
        switch.link("a", &left, "eth0", "");
        switch.link("b", &right, "eth0", "");
        configure(&left, 1);
        Some(Self {
            left,
            switch,
            right,
            _cores: share_cores(),
        })
    }

    /// The right host is Linux too, at 10.0.0.2.
    pub(crate) fn all_linux() -> Option<Self> {
        Self::half_linux().inspect(|line| configure(&line.right, 2))
    }

    /// Moves `size` bytes from left to right between two Linux sockets, and checks them.
    pub(crate) fn transfer(&self, size: usize) {
        let listener = listen(&self.right);
        let sender = connect(&self.left);
        std::thread::scope(|scope| {
            scope.spawn(|| send(&sender, size));
            expect(&listener.accept().unwrap().0, size);
        });
    }
}

fn configure(host: &Namespace, number: u8) {
    host.run(&format!("ip address add 10.0.0.{number}/24 dev eth0"));
    for (setting, value) in [("tcp_ecn", "1"), ("tcp_congestion_control", "reno")] {
        let path = format!("/proc/sys/net/ipv4/{setting}");
        host.enter(|| std::fs::write(path, value)).unwrap();
    }
}

/// A listener whose `accept`, and whose connections' reads, give up in the end.
pub(crate) fn listen(host: &Namespace) -> TcpListener {
    use nix::sys::socket::{setsockopt, sockopt::ReceiveTimeout};
    let listener = host.enter(|| TcpListener::bind(("0.0.0.0", PORT))).unwrap();
    let patience = nix::sys::time::TimeVal::new(PATIENCE.as_secs() as _, 0);
    setsockopt(&listener, ReceiveTimeout, &patience).unwrap();
    listener
}

/// Connects to the right host.
pub(crate) fn connect(host: &Namespace) -> TcpStream {
    let address = ([10, 0, 0, 2], PORT).into();
    let connected = host.enter(|| TcpStream::connect_timeout(&address, PATIENCE));
    let stream = connected.unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.set_write_timeout(Some(PATIENCE)).unwrap();
    stream
}

/// A stream of `size` bytes, in blocks, in which no eight bytes repeat.
pub(crate) fn blocks(size: usize) -> impl Iterator<Item = Vec<u8>> {
    const BLOCK: usize = 1 << 16;
    (0..size).step_by(BLOCK).map(move |start| {
        let word = |at: usize| {
            (at as u64)
                .wrapping_mul(0x9e37_79b9_7f4a_7c15)
                .to_le_bytes()
        };
        let words: Vec<_> = (start..start + BLOCK).step_by(8).map(word).collect();
        let mut block = words.into_flattened();
        block.truncate(size - start);
        block
    })
}

/// Writes [`blocks`], and ends the stream.
pub(crate) fn send(mut stream: &TcpStream, size: usize) {
    blocks(size).for_each(|block| stream.write_all(&block).unwrap());
    stream.shutdown(Shutdown::Write).unwrap();
}

/// Reads exactly [`blocks`], and then the end of the stream.
pub(crate) fn expect(mut stream: impl Read, size: usize) {
    for (number, block) in blocks(size).enumerate() {
        let mut arrived = vec![0; block.len()];
        stream.read_exact(&mut arrived).unwrap();
        assert!(arrived == block, "block {number} differs");
    }
    assert_eq!(stream.read_to_end(&mut Vec::new()).unwrap(), 0);
}

/// One of the kernel's counters, as `nstat` names them but without the group.
pub(crate) fn counter(host: &Namespace, name: &str) -> u64 {
    let text = host.run("cat /proc/net/netstat /proc/net/snmp");
    let (titles, values) = (text.lines().step_by(2), text.lines().skip(1).step_by(2));
    let words = str::split_whitespace;
    let columns = titles.flat_map(words).zip(values.flat_map(words));
    let named = columns.filter(|(title, _)| *title == name);
    let counts = named.map(|(_, value)| value.parse::<u64>().unwrap());
    counts.reduce(u64::saturating_add).expect(name)
}

/// Has tshark check every frame of a capture, and returns the protocols of each.
pub(crate) fn vet(capture: &Path) -> Vec<String> {
    let options = format!(
        "-n -d tcp.port=={PORT},data -o ip.check_checksum:TRUE -o tcp.check_checksum:TRUE \
         -T fields -e frame.protocols -e _ws.malformed \
         -e ip.checksum.status -e tcp.checksum.status -e icmp.checksum.status"
    );
    let mut tshark = Command::new("tshark");
    tshark.arg("-r").arg(capture);
    let output = tshark.args(options.split_whitespace()).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let check = |frame: &str| {
        let fields: Vec<_> = frame.split('\t').collect();
        assert_eq!(fields[1], "", "malformed: {frame}");
        for (protocol, status) in ["ip", "tcp", "icmp"].into_iter().zip(&fields[2..]) {
            let present = fields[0].split(':').any(|layer| layer == protocol);
            assert_eq!(*status, if present { "1" } else { "" }, "{frame}");
        }
        fields[0].to_owned()
    };
    let frames = String::from_utf8(output.stdout).unwrap();
    frames.lines().map(check).collect()
}
