//! `weir switch`, between Linux hosts.

use std::io::Write;
use std::net::UdpSocket;
use std::process::Command;
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use serde_json::Value;

use crate::daemon::Daemon;
use crate::linux::{self, HUNDRED_MB, Line};
use crate::namespace::{Namespace, have};
use crate::support::{Ended, number, port};

pub(crate) fn start(line: &Line, backend: &str, options: &str) -> Daemon {
    let arguments = format!("switch --port {backend}:a --port {backend}:b {options}");
    Daemon::weir(&line.switch, &arguments)
}

/// Stops a switch that was started with `--json`, and checks that its counters add up.
pub(crate) fn summary_of(switch: Daemon) -> Value {
    let ended = Ended::from(switch.stop(Signal::SIGINT));
    let summary = ended.with_status(0).json();
    let ports = summary["ports"].as_array().unwrap();
    let total = |pointer: &str| -> f64 { ports.iter().map(|port| number(port, pointer)).sum() };
    let lost_elsewhere = ["rx_overrun", "rx_no_buffer", "rx_oversize", "tx_refused"];
    let lost_elsewhere = lost_elsewhere.map(|name| total(&format!("/drops_by_cause/{name}")));
    let discards = summary["discards"].as_object().unwrap().values();
    assert_eq!(
        total("/rx_packets") + total("/duplicated") + number(&summary, "/flood_copies"),
        total("/tx_packets") + total("/drops") - lost_elsewhere.iter().sum::<f64>()
            + discards.map(|count| number(count, "")).sum::<f64>(),
        "{summary:#}"
    );
    assert_eq!(summary["buffers_leaked"], 0);
    summary
}

fn linux_tcp_crosses_and_sees_marks(backend: &str, mode: &str) {
    let Some(line) = Line::all_linux() else {
        return;
    };
    let switch = start(&line, backend, "--rate 500M --ecn-threshold 20pkt --json");
    let started = Instant::now();
    line.transfer(HUNDRED_MB);
    assert!(
        started.elapsed().as_secs_f64() > 1.6,
        "faster than the rate"
    );
    let summary = summary_of(switch);

    assert_eq!(port(&summary, "b")["io_mode"], mode);
    assert!(number(port(&summary, "b"), "/marks") > 0.0);
    assert!(linux::counter(&line.right, "InCEPkts") > 0);
    assert!(linux::counter(&line.left, "TCPDeliveredCE") > 0);
    assert_eq!(linux::counter(&line.right, "InCsumErrors"), 0);
}

#[test]
fn linux_tcp_crosses_af_xdp_and_sees_marks() {
    linux_tcp_crosses_and_sees_marks("xdp", "xdp-native");
}

#[test]
fn linux_tcp_crosses_af_packet_and_sees_marks() {
    linux_tcp_crosses_and_sees_marks("packet", "packet");
}

#[test]
fn udp_crosses_between_unlike_ports_after_their_delay() {
    let Some(line) = Line::all_linux() else {
        return;
    };
    let arguments = "switch --port xdp:a --port packet:b --delay 20ms";
    let switch = Daemon::weir(&line.switch, arguments);
    let sockets = [&line.left, &line.right].map(|host| host.enter(|| UdpSocket::bind("0.0.0.0:9")));
    let [left, right] = sockets.map(Result::unwrap);
    for (from, to, address) in [(&left, &right, "10.0.0.2:9"), (&right, &left, "10.0.0.1:9")] {
        let (started, mut arrived) = (Instant::now(), [0; 5]);
        from.send_to(b"hello", address).unwrap();
        to.set_read_timeout(Some(Duration::from_secs(20))).unwrap();
        to.recv(&mut arrived).unwrap();
        assert_eq!(&arrived, b"hello");
        assert!(started.elapsed() >= Duration::from_millis(20));
    }
    let ended = Ended::from(switch.stop(Signal::SIGTERM)).with_status(0);
    assert!(ended.stdout.starts_with("port  "), "{}", ended.stdout);
    assert!(ended.stderr.contains("xdp:a: mode xdp-native"));
}

#[test]
fn routes_replace_learning() {
    let Some(line) = Line::all_linux() else {
        return;
    };
    let switch = start(
        &line,
        "xdp",
        "--route 10.0.0.1=a --route 10.0.0.2/31=b --json",
    );
    assert!(line.left.run("ping -c1 -w20 10.0.0.2").contains("ttl=63"));
    let socket = line.left.enter(|| UdpSocket::bind("0.0.0.0:0")).unwrap();
    socket.send_to(b"lost", "10.0.0.9:9").unwrap();
    line.left.run("ping -c1 -w20 10.0.0.2");
    assert!(number(&summary_of(switch), "/discards/no_route") > 0.0);
}

#[test]
fn oversize_frames_are_counted_and_the_remedy_works() {
    let Some(line) = Line::all_linux() else {
        return;
    };
    let switch = start(&line, "xdp", "--xdp-mode generic");
    let listener = linux::listen(&line.right);
    let mut stream = linux::connect(&line.left);
    stream.write_all(&[0; 10_000]).unwrap();
    line.left.run("ping -c1 -w20 10.0.0.2");
    let ended = Ended::from(switch.stop(Signal::SIGINT));
    assert!(ended.stdout.contains("dropped at a: rx_oversize"));
    assert!(ended.stderr.contains("`ethtool -K PEER tx off`"));
    drop((listener, stream));

    line.left.run("ethtool -K eth0 tx off");
    let switch = start(&line, "xdp", "--xdp-mode generic --json");
    line.transfer(1_000_000);
    let summary = summary_of(switch);
    assert_eq!(port(&summary, "a")["drops_by_cause"]["rx_oversize"], 0);
}

#[test]
fn tshark_finds_no_fault_in_marked_and_segmented_frames() {
    let Some(line) = Line::all_linux().filter(|_| have(&["tshark"])) else {
        return;
    };
    let capture = tempfile::NamedTempFile::new().unwrap();
    let path = capture.path().display();
    let options = format!("--rate 50M --ecn-threshold 2pkt --capture {path} --json");
    let switch = start(&line, "packet", &options);
    line.transfer(1_000_000);
    let summary = summary_of(switch);
    assert!(number(port(&summary, "a"), "/segmented") > 0.0);
    assert!(number(port(&summary, "b"), "/marks") > 0.0);
    assert!(linux::vet(capture.path()).len() > 2 * 690);
}

#[test]
fn a_killed_switch_leaves_its_interfaces_as_they_were() {
    let Some(line) = Line::half_linux() else {
        return;
    };
    let switch = Daemon::weir(&line.switch, "switch --port xdp:a --port packet:b");
    let links = line.switch.run("ip -details link");
    assert_eq!(links.matches("promiscuity 1").count(), 2);
    assert!(links.contains("prog/xdp"));
    let second = Daemon::weir(&line.switch, "switch --port xdp:a").wait();
    Ended::from(second).failed(1, "in use by another XDP program");

    switch.stop(Signal::SIGKILL);
    let links = line.switch.run("ip -details link");
    assert!(!links.contains("promiscuity 1") && !links.contains("xdp"));
}

#[test]
fn a_switch_that_loses_an_interface_says_so() {
    let Some(line) = Line::half_linux() else {
        return;
    };
    let switch = start(&line, "xdp", "");
    line.switch.run("ip link delete dev b");
    let ended = Ended::from(switch.wait()).failed(1, "b has been removed");
    assert!(ended.stdout.starts_with("port  "));
}

#[test]
fn unfit_ports_and_settings_are_refused_with_a_remedy() {
    let Some([here]) = Namespace::several() else {
        return;
    };
    here.link("a", &here, "uplink", "");
    here.link("jumbo", &here, "off", "mtu 9000");
    here.run("ip link set dev off down");
    here.run("ip route add default dev uplink");
    let switch = |options| {
        let arguments = format!("switch --duration 1ms --port {options}");
        Ended::from(Daemon::weir(&here, &arguments).wait())
    };
    for (options, status, words) in [
        ("a", 2, "write xdp:INTERFACE, packet:INTERFACE or"),
        ("xdp:b", 2, "no interface called \"b\""),
        ("xdp:lo", 2, "not an Ethernet interface"),
        ("xdp:a --port packet:a", 2, "given twice"),
        ("xdp:uplink", 2, "holds the default route"),
        ("xdp:off", 1, "`ip link set dev off up`"),
        (
            "xdp:jumbo --mtu 1500",
            1,
            "MTU of 9000, and the limit is 1774",
        ),
        ("xdp:a --xdp-mode zero-copy", 1, "in mode xdp-zero-copy"),
        ("xdp:a --route default=b", 2, "\"b\", which is no port"),
        ("xdp:a --route 10.0.0.0/33=a", 2, "write 10.0.1.0/24=eth1"),
        ("xdp:a --loss 2", 2, "write 0.02 or 2%"),
        ("xdp:a --allocator pdq", 2, "--rate"),
        ("xdp:a --rate 400G --delay 1h", 2, "shorter delays"),
        (
            "xdp:a --capture /proc/none/x",
            2,
            "cannot write the capture",
        ),
        ("xdp:a --capture /dev/full", 1, "No space left"),
    ] {
        switch(options).failed(status, words);
    }
    switch("xdp:uplink --force").with_status(0);
}

#[test]
fn every_interface_that_the_default_route_needs_is_refused() {
    let Some([here, far]) = Namespace::several() else {
        return;
    };
    for name in ["member", "parent", "second", "spare"] {
        here.link(name, &far, name, "");
    }
    for command in [
        "link add name outer up type bridge",
        "link set dev member master outer",
        "link add link parent name child up type macvlan",
        "link set dev child master outer",
        "route add default nexthop dev outer nexthop dev second",
        "route add default dev spare table 7",
    ] {
        here.run(&format!("ip {command}"));
    }
    let switch = |name| {
        let arguments = format!("switch --duration 1ms --port packet:{name}");
        Ended::from(Daemon::weir(&here, &arguments).wait())
    };
    for name in ["outer", "member", "child", "parent", "second"] {
        switch(name).failed(2, &format!("{name} holds the default route"));
    }
    switch("spare").with_status(0);
}

#[test]
fn missing_privileges_name_the_way_out() {
    let Some([here]) = Namespace::several().filter(|_| have(&["unshare"])) else {
        return;
    };
    here.link("a", &here, "b", "");
    for port in ["xdp:a", "packet:a"] {
        let mut powerless = Command::new("unshare");
        powerless.args(["--user", env!("CARGO_BIN_EXE_weir"), "switch"]);
        powerless.args(["--duration", "1ms", "--port", port]);
        let output = here.enter(|| powerless.output()).unwrap();
        Ended::from(output).failed(1, "`unshare --user --map-root-user --net`");
    }
}

#[test]
fn a_change_that_would_undo_red_or_classes_is_refused() {
    let Some(line) = Line::half_linux() else {
        return;
    };
    let folder = crate::support::Folder::with_scenario("");
    let socket = folder.path("switch.sock").display().to_string();
    let features = "--ecn-threshold 100KB --ecn-max 400KB --class-weights 3,1";
    let _switch = start(&line, "packet", &format!("{features} --control {socket}"));
    let set = |setting: &str| {
        let mut command = folder.command(&format!("ctl --control {socket} set {setting}"));
        Ended::from(command.output().unwrap())
    };
    set("--ecn-threshold 20pkt").failed(2, "RED's ramp ends at 400");
    set("--queue pfabric").failed(2, "the switch has classes");
    set("--ecn-threshold 50KB").with_status(0);
}

#[test]
fn pfc_excuses_no_marks_and_is_refused_where_it_cannot_work() {
    let folder = crate::support::Folder::with_scenario("");
    for (choice, words) in [
        ("--transport dcqcn", "needs marks"),
        ("--transport ndp", "trims packets"),
        ("--queue ndp", "trims packets"),
        ("--transport homa", "too late to obey"),
    ] {
        let ports = "--port packet:absent0 --port packet:absent1";
        let command = format!("switch {ports} --rate 1G --program pfc {choice}");
        folder.weir(&command).failed(2, words);
    }
}
