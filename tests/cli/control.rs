//! `weir ctl` and the metrics, on a switch between Linux hosts and on a live run.

use std::fs::{self, Permissions};
use std::io::{Read, Write};
use std::net::{TcpStream, UdpSocket};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use nix::unistd::geteuid;
use serde_json::{Value, json};

use crate::daemon::Daemon;
use crate::linux::Line;
use crate::live::NOBODY;
use crate::support::{Ended, Folder, number, port, share_cores};
use crate::switch::summary_of;

pub(crate) const LONG_FLOWS: &str = r#"
duration = "60s"
topology = { kind = "star", hosts = 3, rate = "100Mbps", delay = "100us" }
transport = { kind = "dctcp" }
traffic = [{ kind = "long", from = "h1..h2", to = "h0" }]
"#;

/// A switch whose socket is in the folder's own place for them.
fn start(line: &Line, folder: &Folder, options: &str) -> Daemon {
    let arguments = format!("switch --port xdp:a --port packet:b --duration 3min --json {options}");
    Daemon::start(&line.switch, &mut folder.command(&arguments), "ready\n")
}

/// The caller has its share of the cores already.
fn ctl(folder: &Folder, arguments: &str) -> Ended {
    let mut command = folder.command(&format!("ctl {arguments}"));
    command.output().unwrap().into()
}

fn switch_state(folder: &Folder, arguments: &str) -> Value {
    let ended = ctl(folder, &format!("{arguments} --json")).with_status(0);
    ended.json()["switches"][0].take()
}

#[test]
fn a_full_queue_survives_every_change() {
    const SENT: u16 = 400;
    let Some(line) = Line::all_linux() else {
        return;
    };
    let folder = Folder::with_scenario("");
    let switch = start(&line, &folder, "--rate 1M");
    line.left.run("ping -c1 -w20 10.0.0.2");
    let sockets = [&line.left, &line.right].map(|host| host.enter(|| UdpSocket::bind("0.0.0.0:9")));
    let [left, right] = sockets.map(Result::unwrap);
    let room = nix::sys::socket::sockopt::RcvBufForce;
    nix::sys::socket::setsockopt(&right, room, &(8 << 20)).unwrap();
    // Nearly five seconds' worth.
    for number in 0..SENT {
        let datagram = number.to_be_bytes().repeat(700);
        left.send_to(&datagram, "10.0.0.2:9").unwrap();
    }
    while number(port(&switch_state(&folder, ""), "a"), "/rx_packets") < SENT.into() {}

    let options = "--buffer 5pkt --ecn-threshold 3KB --queue pfabric --allocator rcp";
    let state = switch_state(&folder, &format!("set --port b {options}"));
    assert!(number(port(&state, "b"), "/queue_pkts") > 5.0, "{state:#}");
    let expected = json!({
        "rate_bps": 1_000_000, "buffer": { "packets": 5 }, "ecn_threshold": { "bytes": 3000 },
        "queue": "pfabric", "allocator": "rcp",
    });
    assert_eq!(port(&state, "b")["settings"], expected);
    assert_eq!(port(&state, "a")["settings"]["queue"], "drop-tail");
    ctl(&folder, "route set default=a").with_status(0);
    let table = ctl(&folder, "set --rate 100M --queue aifo").with_status(0);
    assert!(table.stdout.contains("100Mbps"), "{}", table.stdout);

    let patience = Some(Duration::from_secs(20));
    right.set_read_timeout(patience).unwrap();
    for number in 0..SENT {
        let mut head = [0; 2];
        right.recv(&mut head).unwrap();
        assert_eq!(u16::from_be_bytes(head), number);
    }
    summary_of(switch);
    assert_eq!(fs::read_dir(folder.sockets()).unwrap().count(), 0);
}

#[test]
fn routes_change_where_packets_go() {
    let Some(line) = Line::all_linux() else {
        return;
    };
    let folder = Folder::with_scenario("");
    let _switch = start(&line, &folder, "--route 10.0.0.1=a --control here");
    let route = |words| ctl(&folder, &format!("--control here route {words}"));
    let listed = route("add 10.0.0.3/31=b").with_status(0).stdout;
    assert_eq!(listed, "10.0.0.1/32=a\n10.0.0.2/31=b\n");
    assert!(line.left.run("ping -c1 -w20 10.0.0.2").contains("ttl=63"));

    route("remove 10.0.0.2").failed(2, "there is no route to 10.0.0.2/32");
    route("remove 10.0.0.2/31").with_status(0);
    let socket = line.left.enter(|| UdpSocket::bind("0.0.0.0:0")).unwrap();
    socket.send_to(b"lost", "10.0.0.2:9").unwrap();
    eventually(|| ctl(&folder, "--control here").stdout.contains("no_route"));
    route("learn").with_status(0);
    assert!(line.left.run("ping -c1 -w20 10.0.0.2").contains("ttl=64"));
}

#[test]
fn metrics_are_served_on_loopback_alone() {
    let Some(line) = Line::all_linux() else {
        return;
    };
    line.switch.run("ip link set dev lo up");
    let folder = Folder::with_scenario("");
    let _switch = start(&line, &folder, "--metrics 9464 --ecn-threshold 7pkt");
    assert!(line.switch.run("ss -Hltn").contains(" 127.0.0.1:9464 "));
    let get = |path: &str| {
        let connected = line.switch.enter(|| TcpStream::connect("127.0.0.1:9464"));
        let (mut stream, mut response) = (connected.unwrap(), String::new());
        write!(stream, "GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
        stream.read_to_string(&mut response).unwrap();
        response
    };
    let page = get("/metrics");
    assert!(page.contains("\nweir_port_ecn_threshold{port=\"b\",unit=\"packets\"} 7\n"));
    assert!(page.contains("\nweir_port_drops_total{port=\"a\",cause=\"rx_overrun\"} 0\n"));
    assert!(get("/").starts_with("HTTP/1.1 404"));
}

#[test]
fn sockets_are_found_and_those_of_killed_switches_are_not() {
    let Some(line) = Line::all_linux() else {
        return;
    };
    let folder = Folder::with_scenario("");
    ctl(&folder, "").failed(1, "no switch or live run");
    let on = |port| {
        let mut command = folder.command(&format!("switch --port packet:{port} --duration 3min"));
        Daemon::start(&line.switch, &mut command, "ready\n")
    };
    let (first, _second) = (on("a"), on("b"));
    ctl(&folder, "").failed(2, "several are running");
    assert_eq!(ctl(&folder, "list").stdout.lines().count(), 2);
    first.stop(Signal::SIGKILL);
    assert_eq!(switch_state(&folder, "")["ports"][0]["name"], "b");

    fs::write(folder.sockets().join("run-99999999.sock"), "no socket").unwrap();
    let _third = on("a");
    assert_eq!(fs::read_dir(folder.sockets()).unwrap().count(), 3);
    fs::set_permissions(folder.sockets(), Permissions::from_mode(0o777)).unwrap();
    ctl(&folder, "").failed(2, "others can write");
}

#[track_caller]
pub(crate) fn eventually(mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed().as_secs() < 40, "it never came about");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// A process that is killed when this is dropped.
pub(crate) struct Background(pub(crate) Child);

impl Background {
    pub(crate) fn start(command: &mut Command) -> Self {
        let quiet = command.stdout(Stdio::null()).stderr(Stdio::null());
        Self(quiet.spawn().unwrap())
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
fn a_run_without_root_can_be_watched_but_not_changed() {
    let _cores = share_cores();
    let folder = Folder::with_scenario(LONG_FLOWS);
    fs::set_permissions(folder.path("."), Permissions::from_mode(0o777)).unwrap();
    // The build may lie where another user cannot reach it.
    let copy = Command::new("cp")
        .arg(env!("CARGO_BIN_EXE_weir"))
        .arg(folder.path("weir"))
        .status();
    assert!(copy.unwrap().success());
    let mut run = Command::new(folder.path("weir"));
    run.args("run scenario.toml --target packet --dilation 5 --control here".split(' '));
    if geteuid().is_root() {
        run.uid(NOBODY).gid(NOBODY);
    }
    let _run = Background::start(run.current_dir(folder.path(".")));
    eventually(|| ctl(&folder, "--control here").stdout.contains("dilated 5x"));
    let marks = || {
        number(
            port(&switch_state(&folder, "--control here"), "s0:h0"),
            "/marks",
        )
    };
    eventually(|| marks() > 0.0);
    ctl(&folder, "--control here set --rate 1G").failed(2, "can only be watched");
}
