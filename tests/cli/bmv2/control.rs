//! The controller and `weir ctl` with a `simple_switch` that somebody else has started.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use serde_json::{Value, json};
use weir_controller::bmv2::{Client, Error, Kind, Switch};
use weir_switch::Forwarding;
use weir_wire::{PortId, Rate, Span};

use super::case::{self, Case, ENVIRONMENT};
use super::{Recording, THRIFT_PORT, have_bmv2, start, tape};
use crate::linux::{self, Line};
use crate::namespace::Namespace;
use crate::support::{Ended, Folder, number};

const PATIENCE: Duration = Duration::from_secs(20);

fn ctl(address: impl std::fmt::Display, arguments: &str) -> Ended {
    let mut command = Folder::with_scenario("").command(&format!("ctl --bmv2 {address}"));
    command.args(arguments.split(' ')).current_dir("/");
    command.output().unwrap().into()
}

/// The switch that `weir ctl` shows after doing as `arguments` say.
#[track_caller]
fn switch_after(address: impl std::fmt::Display, arguments: &str) -> Value {
    let ended = ctl(address, &format!("--json {arguments}"));
    ended.with_status(0).json()["switches"][0].take()
}

/// What a user might do with a new switch that runs `ecn.p4` on the ports a and b.
fn by_command(address: SocketAddr) {
    let switch = switch_after(address, "set --port b --rate 20M --ecn-threshold 30KB");
    assert_eq!(switch["ports"][1]["name"], "b");
    let [a, b] = [0, 1].map(|port| &switch["ports"][port]["settings"]);
    assert_eq!(
        (&a["rate_bps"], &b["rate_bps"]),
        (&json!(null), &json!(20_000_000))
    );
    assert_eq!(b["ecn_threshold"], json!({ "bytes": 30_000 }));
    assert_eq!(b["buffer"], json!({ "packets": 250 }));

    let routes = ctl(address, "route set 10.0.1.0/24=a default=a,b").with_status(0);
    assert_eq!(routes.stdout, "default=a,b\n10.0.1.0/24=a\n");
    ctl(address, "set --allocator rcp --rate 1M").failed(2, "with rcp.p4 in place of ecn.p4");
}

/// What a run does with a new switch that runs `pdq.p4`.
fn by_library(address: SocketAddr) {
    let mut config = case::config(Case::of(Kind::Pdq));
    config.ports.truncate(2);
    let client = Client::connect(address, PATIENCE).unwrap();
    let mut switch = Switch::load(client, &config, ENVIRONMENT).unwrap();
    let Forwarding::Routed { routes, .. } = config.forwarding else {
        unreachable!();
    };
    assert_eq!(switch.routes().unwrap(), routes);
    switch.stage_routes(&routes[1..]).unwrap();
    assert_eq!(switch.routes().unwrap(), routes);
    switch.commit_routes().unwrap();
    switch.stage_routes(&[]).unwrap();
    assert_eq!(switch.routes().unwrap(), routes[1..]);

    let (port, asked) = (switch.port(PortId(1)).unwrap(), config.ports[1]);
    assert_eq!((port.link, port.buffer), (asked.link, asked.buffer));
    let allocated = switch.allocated(PortId(0), Span::ZERO).unwrap();
    assert_eq!(allocated, Some(Rate::ZERO));

    let client = switch.client();
    assert_eq!(client.registers("base_rtt").unwrap(), [40_000_000]);
    for (refusal, words) in [
        (client.register("absent", 0), "no such register"),
        (client.register("line_rate", 256), "past its end"),
        (client.counter("absent", 0).map(|_| 0), "no such counter"),
    ] {
        let refusal = refusal.unwrap_err().to_string();
        assert!(refusal.contains(words), "{refusal}");
    }
}

type Session = fn(SocketAddr);
const SESSIONS: [(Kind, Session); 2] = [(Kind::Ecn, by_command), (Kind::Pdq, by_library)];

#[test]
fn a_real_switch_is_set_and_read() {
    for (kind, session) in SESSIONS {
        let Some([namespace]) = have_bmv2().then(Namespace::several).flatten() else {
            return;
        };
        namespace.link("a", &namespace, "x", "");
        namespace.link("b", &namespace, "y", "");
        let _process = start(&namespace, kind, &["a", "b"]);
        Recording::of(kind, "thrift").renew_if_asked(tape::record(&namespace, session));
    }
}

#[test]
fn ctl_keeps_the_registers_of_hpcc_and_ndp_in_step_with_a_port() {
    // At 20 Mb/s a byte takes 400 ns, and a third of the buffer is four frames.
    for (kind, register, value) in [
        (Kind::Hpcc, "nanos_per_byte", 400 << 32),
        (Kind::Ndp, "data_limit", 4 * 1538),
    ] {
        let Some([namespace]) = have_bmv2().then(Namespace::several).flatten() else {
            return;
        };
        namespace.link("a", &namespace, "x", "");
        let mut process = start(&namespace, kind, &["a"]);
        namespace.enter(|| {
            switch_after(THRIFT_PORT, "set --rate 20M --buffer 12pkt");
            let mut client = process.connect().unwrap();
            assert_eq!(client.register(register, 0).unwrap(), value);
        });
    }
}

#[test]
fn a_recorded_switch_is_set_and_read() {
    for (kind, session) in SESSIONS {
        tape::replay(&Recording::of(kind, "thrift").lines(), session);
    }
}

#[test]
fn a_listener_that_is_silent_or_hangs_up_or_is_no_switch_is_told_apart() {
    let ask = |patience, serve: fn(TcpStream)| {
        tape::serving(serve, |address| {
            let client = Client::connect(address, patience);
            client.unwrap().register("relayed", 0).unwrap_err()
        })
    };
    let silent = ask(Duration::from_millis(200), |mut stream| {
        let _ = stream.read_to_end(&mut Vec::new());
    });
    assert!(matches!(silent, Error::Timeout { .. }), "{silent}");
    let gone = ask(PATIENCE, drop);
    assert!(matches!(gone, Error::Closed { .. }), "{gone}");
    let other = ask(PATIENCE, |mut stream| {
        stream.write_all(b"HTTP/1.1 400 Bad Request\r\n").unwrap();
        let _ = stream.read_to_end(&mut Vec::new());
    });
    assert!(matches!(other, Error::Garbled { .. }), "{other}");
}

#[test]
fn ctl_says_where_it_looked_for_a_switch() {
    if let Some([empty]) = Namespace::several() {
        empty.run("ip link set dev lo up");
        let ended = empty.enter(|| ctl(THRIFT_PORT, "show"));
        ended.failed(1, "127.0.0.1:9090").failed(1, "--thrift-port");
    }
}

#[test]
fn linux_tcp_crosses_the_ecn_program_and_sees_marks() {
    let Some(line) = have_bmv2().then(Line::all_linux).flatten() else {
        return;
    };
    // BMv2 forwards a frame as it captured it, so that must be whole and have its checksum.
    for host in [&line.left, &line.right] {
        host.run("ethtool -K eth0 tx off");
    }
    let _process = start(&line.switch, Kind::Ecn, &["a", "b"]);
    let ctl = |arguments| line.switch.enter(|| switch_after(THRIFT_PORT, arguments));
    ctl("set --port b --rate 10M --buffer 500pkt --ecn-threshold 10pkt");
    ctl("route set 10.0.0.1/32=a 10.0.0.2/32=b");
    line.transfer(3_000_000);

    let port = &ctl("show")["ports"][1];
    let marks = number(port, "/marks");
    assert!(
        marks > 0.0 && number(port, "/tx_packets") > 2000.0,
        "{port}"
    );
    assert_eq!(port["drops"]["queue_full"], 0);
    assert_eq!(linux::counter(&line.right, "InCEPkts"), marks as u64);
    assert!(linux::counter(&line.left, "TCPDeliveredCE") > 0);
    println!("{port}");
}
