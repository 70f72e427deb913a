//! The control socket in front of a switch in a loop, with good clients and bad.

use std::fs;
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use weir_control::*;
use weir_switch::{Depth, Discipline, Forwarding, PortConfig, Switch, SwitchConfig};
use weir_wire::{LinkConfig, Time};

fn described() -> Described {
    let port = PortConfig {
        link: LinkConfig::default(),
        buffer: Depth::Packets(10),
        ecn_threshold: None,
        discipline: Discipline::DropTail,
        allocation: None,
    };
    Described {
        name: "s0".into(),
        ports: vec!["a".into(), "b".into()],
        config: SwitchConfig {
            id: 0,
            seed: 1,
            base_rtt: Default::default(),
            forwarding: Forwarding::Learning,
            shared_buffer: None,
            ports: vec![port; 2],
        },
    }
}

fn set(settings: &[Setting]) -> Change {
    let (ports, settings) = (Vec::new(), settings.into());
    Change::Set { ports, settings }
}

/// Runs `test` against a switch whose loop counts its turns.
fn with_switch(test: impl FnOnce(&mut Client, &AtomicU64) + Send) {
    let folder = tempfile::tempdir().unwrap();
    let mut client = Client::new(folder.path().join("control"));
    let (agent, attendant) = attach(vec![described()], Access::Change { frames: 100 });
    let _server = Socket::bind(client.path()).unwrap().serve(agent).unwrap();
    let mut switch = Switch::<Vec<u8>>::new(described().config);
    let turns = AtomicU64::new(0);
    thread::scope(|scope| {
        let test = scope.spawn(|| test(&mut client, &turns));
        while !test.is_finished() {
            attendant.attend(Time::ZERO, &mut switch, |_| (0, [].into_iter()));
            turns.fetch_add(1, Relaxed);
            thread::sleep(Duration::from_millis(1));
        }
    });
}

fn raw(path: &Path, request: &[u8]) -> String {
    let (mut stream, mut reply) = (UnixStream::connect(path).unwrap(), String::new());
    // The server may hang up on a request that it will not read to the end.
    let _ = stream.write_all(request);
    let _ = stream.read_to_string(&mut reply);
    reply
}

#[test]
fn a_refused_change_changes_nothing() {
    with_switch(|client, _| {
        let before = client.snapshot().unwrap();
        let buffer = |packets| Setting::Buffer(Amount::Packets(packets));
        let routes = |text: &str| vec!["default=a".parse().unwrap(), text.parse().unwrap()];
        let many = (0..5000).map(|n| format!("10.0.{}.{}=a", n / 256, n % 256).parse());
        for (change, words) in [
            (set(&[buffer(5), Setting::RateBps(Some(0))]), "from 1Mbps"),
            (set(&[buffer(51)]), "memory for 100"),
            (
                set(&[Setting::Allocator(Some(AllocatorKind::D3))]),
                "no rate",
            ),
            (Change::SetRoutes(routes("10.0.0.1=c")), "no port"),
            (Change::AddRoutes(routes("10.0.0.1=b")), "route set"),
            (Change::SetRoutes(many.flatten().collect()), "4096 routes"),
        ] {
            let error = client.change(None, &change).unwrap_err();
            assert!(
                matches!(&error, Error::Refused(why) if why.contains(words)),
                "{error}"
            );
        }
        client.change(Some("s1"), &set(&[buffer(5)])).unwrap_err();
        assert_eq!(client.snapshot().unwrap(), before);
    });
}

#[test]
fn bad_requests_are_told_why() {
    with_switch(|client, _| {
        for (request, words) in [
            (&b"\xff\x00\n"[..], "not a message"),
            (b"{\"version\":2,\"new\":1}\n", "versions differ"),
            (b"{\"version\":1,\"chagne\":\"learn\"}\n", "unknown field"),
            (&[b'['; 3 << 20], "over 1048576 bytes"),
            (b"{\"version\":1}\n", "\"snapshot\""),
        ] {
            let reply = raw(client.path(), request);
            assert!(reply.contains(words), "{reply}");
        }
    });
}

#[test]
fn clients_that_stall_hold_up_neither_the_loop_nor_other_clients() {
    with_switch(|client, turns| {
        let connect = |_| UnixStream::connect(client.path()).unwrap();
        // More than there are threads to serve them, and each sends a byte now and then.
        let stalled: Vec<_> = (0..12).map(connect).collect();
        let (before, answered) = (turns.load(Relaxed), AtomicBool::new(false));
        let outcome = thread::scope(|scope| {
            scope.spawn(|| {
                while !answered.load(Relaxed) {
                    stalled.iter().for_each(|mut s| drop(s.write(b" ")));
                    thread::sleep(Duration::from_millis(20));
                }
            });
            let outcome = client.snapshot();
            answered.store(true, Relaxed);
            outcome
        });
        outcome.unwrap();
        assert!(turns.load(Relaxed) > before + 2);
    });
}

#[test]
fn a_change_that_the_loop_did_not_take_in_time_is_never_made() {
    let (mut agent, attendant) = attach(vec![described()], Access::Change { frames: 100 });
    let outcome = agent.change(None, &set(&[Setting::RateBps(Some(1 << 30))]));
    assert!(matches!(outcome, Err(Error::Unavailable(_))));
    let mut switch = Switch::<Vec<u8>>::new(described().config);
    attendant.attend(Time::ZERO, &mut switch, |_| (0, [].into_iter()));
    assert_eq!(switch.ports()[0].link().config().rate, None);
}

#[test]
fn a_socket_is_private_and_replaces_only_a_stale_one() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("control");
    let refusal = |path: &Path| Socket::bind(path).unwrap_err().to_string();
    drop(UnixListener::bind(&path).unwrap());
    let socket = Socket::bind(&path).unwrap();
    let mode = fs::metadata(&path).unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);
    assert!(refusal(&path).contains("another process listens"));
    drop(socket);
    assert!(!path.exists());

    fs::write(&path, "notes").unwrap();
    assert!(refusal(&path).contains("a file is in the way"));
    assert_eq!(fs::read_to_string(&path).unwrap(), "notes");
    assert!(refusal(&folder.path().join("x".repeat(108))).contains("107 bytes"));
}
