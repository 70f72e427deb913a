//! MTUs other than 1,500 with real packets: on every target and kind of port, and against Linux.

use std::io::{Read, Write};

use nix::sys::signal::Signal;
use serde_json::Value;
use weir_sockets::{Bytes, Config, Mtu, Stack};

use crate::cluster::{INCAST, whole};
use crate::daemon::Daemon;
use crate::linux::{self, Line, PORT};
use crate::linux_hosts::Lab;
use crate::live::{assert_agrees, have_root, valid_run};
use crate::namespace::Namespace;
use crate::sshd::Cluster;
use crate::support::{Ended, Folder, cores_to_myself, number, port, share_cores};
use crate::switch::{start, summary_of};
use crate::wiring::{Wiring, have_dpdk};

const JUMBO: &str = r#"
topology = { kind = "star", hosts = 5, rate = "1Gbps", delay = "25us", mtu = 9000 }
traffic = [{ kind = "incast", from = "h1..h4", to = "h0", bytes = "1MB", rounds = 5 }]
"#;

/// Sixty frames that fill an MTU of 9,000.
const FULL_FRAMES: &str = "--size 9018 --rate 1Kpps --duration 60ms";

/// The mean size on the wire of what the bottleneck sent.
fn mean_frame(summary: &Value) -> f64 {
    let bottleneck = port(summary, "s0:h0");
    number(bottleneck, "/tx_bytes") / number(bottleneck, "/tx_packets")
}

fn jumbo_frames_cross(target: &str) {
    let folder = Folder::with_scenario(JUMBO);
    let live = valid_run(&folder, &format!("--target {target}"));
    assert_agrees(&live, &folder.run(""));
    assert!(number(&live, "/live/verified_bytes") >= 5e6);
    assert!(mean_frame(&live) > 7000.0, "{}", mean_frame(&live));
}

#[test]
fn jumbo_frames_cross_xdp_and_packet_as_they_do_the_simulator() {
    if have_root() {
        jumbo_frames_cross("xdp");
        jumbo_frames_cross("packet");
    }
}

#[test]
#[cfg_attr(not(feature = "dpdk"), ignore = "needs --features dpdk")]
fn jumbo_frames_cross_dpdk_as_they_do_the_simulator() {
    if have_dpdk() {
        jumbo_frames_cross("dpdk");
    }
}

fn line_with(mtu: u32) -> Option<Line> {
    let line = Line::half_linux()?;
    for (namespace, interface) in [
        (&line.left, "eth0"),
        (&line.switch, "a"),
        (&line.switch, "b"),
        (&line.right, "eth0"),
    ] {
        namespace.run(&format!("ip link set dev {interface} mtu {mtu}"));
    }
    Some(line)
}

/// Has Linux ping Weir's host on `port` with a full packet, and exchange a stream with it.
fn echo_to_linux(line: &Line, port: &str, mtu: u32) {
    const SIZE: usize = 3_000_000;
    let job = format!("--address 10.0.0.2/24 echo {PORT} --connections 1 --json");
    let server = Daemon::weir(&line.right, &format!("host --port {port} {job}"));
    // The first two end AF_XDP's first fragment, and begin its second.
    for packet in [3826, 3827, mtu]
        .into_iter()
        .filter(|&packet| packet <= mtu)
    {
        let ping = format!("ping -c1 -i0.1 -w20 -Mdo -s{} 10.0.0.2", packet - 28);
        line.left.run(&ping);
    }
    let stream = linux::connect(&line.left);
    std::thread::scope(|scope| {
        scope.spawn(|| linux::send(&stream, SIZE));
        linux::expect(&stream, SIZE);
    });
    let summary = Ended::from(server.wait()).with_status(0).json();
    assert_eq!(summary["ports"][0]["mtu"], mtu, "{port}");
    assert_eq!(summary["discards"]["bad_checksum"], 0, "{port}");
    assert_eq!(summary["buffers_leaked"], 0, "{port}");
    assert_eq!(linux::counter(&line.left, "InCsumErrors"), 0, "{port}");
    // Linux took the MSS that the host announced.
    let mss = nix::sys::socket::getsockopt(&stream, nix::sys::socket::sockopt::TcpMaxSeg);
    assert_eq!(mss.unwrap(), mtu - 52, "{port}");
}

#[test]
fn a_host_and_a_switch_take_their_interfaces_mtu_and_reach_linux() {
    for (mtu, backend, mode) in [
        (9000, "packet", ""),
        (9000, "xdp", "--xdp-mode native"),
        (9000, "xdp", "--xdp-mode generic"),
        (3000, "xdp", ""),
        (576, "xdp", ""),
    ] {
        let Some(line) = line_with(mtu) else {
            return;
        };
        if mode.ends_with("generic") {
            line.left.run("ethtool -K eth0 tx off");
        }
        let switch = start(&line, backend, &format!("--json {mode}"));
        echo_to_linux(&line, &format!("{backend}:eth0 {mode}"), mtu);
        let summary = summary_of(switch);
        assert_eq!(port(&summary, "a")["drops_by_cause"]["rx_oversize"], 0);
    }
}

#[test]
#[cfg_attr(not(feature = "dpdk"), ignore = "needs --features dpdk")]
fn jumbo_frames_reach_linux_from_a_dpdk_port() {
    let Some(line) = line_with(9000).filter(|_| have_dpdk()) else {
        return;
    };
    let _switch = start(&line, "xdp", "");
    echo_to_linux(&line, "dpdk:net_af_packet0,iface=eth0 --mtu 9000", 9000);
}

#[test]
#[cfg_attr(not(feature = "dpdk"), ignore = "needs --features dpdk")]
fn memif_carries_jumbo_frames_and_a_dpdk_driver_that_cannot_is_named() {
    let (Some(wiring), _cores) = (Wiring::dpdk("memif"), share_cores()) else {
        return;
    };
    for (mtu, passed) in [(9000, 60), (4000, 0)] {
        let switch = wiring.switch(&format!("--mtu {mtu}"));
        assert_eq!(wiring.pktgen(FULL_FRAMES)["frames"]["received"], passed);
        let drops = &summary_of(switch)["ports"][0]["drops_by_cause"];
        assert_eq!(drops["rx_oversize"], 60 - passed);
    }
    // Its transmit queue holds frames to 1,522 B, and DPDK does not let that be raised.
    let tap = wiring.weir("switch --duration 1ms --port dpdk:net_tap0 --mtu 9000");
    tap.failed(1, "net_tap0 takes an MTU of at most 1504, not 9000");
}

#[test]
fn frames_over_the_mtu_are_counted_and_their_remedy_named() {
    let _cores = share_cores();
    for backend in ["xdp", "packet"] {
        let Some(wiring) = Wiring::veth("packet", backend, "mtu 9000") else {
            return;
        };
        let switch = wiring.switch("--mtu 4000");
        assert_eq!(wiring.pktgen(FULL_FRAMES)["frames"]["received"], 0);
        let fitting = FULL_FRAMES.replace("9018", "4018");
        assert_eq!(wiring.pktgen(&fitting)["frames"]["received"], 60);
        let ended = Ended::from(switch.stop(Signal::SIGINT)).failed(0, "a: frames were too long");
        let summary = ended.json();
        assert_eq!(port(&summary, "a")["drops_by_cause"]["rx_oversize"], 60);
        assert_eq!(summary["buffers_leaked"], 0);
    }
}

#[test]
fn a_mismatch_of_mtu_is_refused_with_its_remedy() {
    let Some(wiring) = Wiring::veth("packet", "packet", "") else {
        return;
    };
    wiring.namespace.run("ip link set dev b mtu 9000");
    let host = "host --address 10.0.0.1/24 echo 7";
    for (command, options, status, words) in [
        (
            "switch",
            "xdp:a --port xdp:b",
            1,
            "a has an MTU of 1500, and b one of 9000",
        ),
        (
            "switch",
            "xdp:a --mtu 9000",
            1,
            "`ip link set dev a mtu 9000`",
        ),
        ("switch", "xdp:b --mtu 1500", 1, "raise --mtu"),
        ("switch", "xdp:b --mtu 9001", 2, "from 576 to 9000"),
        (
            host,
            "packet:a --mtu 4000",
            1,
            "packets of 4000 B would be lost",
        ),
        ("pktgen", "packet:a --size 9018", 1, "a has an MTU of 1500"),
        (
            "pktgen",
            "packet:b --size 9018 --mtu 4000",
            2,
            "--size needs an MTU of 9000",
        ),
    ] {
        let (name, rest) = command.split_once(' ').unwrap_or((command, ""));
        let arguments = format!("{name} --duration 1ms --port {options} {rest}");
        wiring.weir(&arguments).failed(status, words);
    }
}

#[test]
fn sockets_keep_to_the_smaller_of_two_mtus() {
    let Some([here]) = Namespace::several() else {
        return;
    };
    here.link("a", &here, "b", "mtu 9000");
    let open = |port, address, mtu| {
        let mut config = Config::parse(port, address, "reno").unwrap();
        config.mtu = mtu;
        here.enter(|| Stack::open(config)).unwrap()
    };
    let client = open("xdp:a", "10.0.0.1/24", None);
    let server = open("packet:b", "10.0.0.2/24", Mtu::try_from(5000).ok());
    let listener = server.listen(7).unwrap();
    let mut sending = client.connect("10.0.0.2:7".parse().unwrap()).unwrap();
    let sent = linux::blocks(60_000).next().unwrap();
    sending.write_all(&sent).unwrap();
    let mut received = vec![0; sent.len()];
    listener
        .accept()
        .unwrap()
        .0
        .read_exact(&mut received)
        .unwrap();
    assert!(received == sent);
    assert_eq!(sending.stats().mss, Bytes(5000 - 52));
    let warning = server.warnings()[0].to_string();
    assert!(
        warning.contains("an MTU of 9000, and this host one of 5000"),
        "{warning}"
    );
}

#[test]
fn the_linux_hosts_of_a_scenario_have_its_mtu() {
    let scenario = JUMBO.replace("1Gbps", "100Mbps") + "linux = { hosts = \"h1..h2\" }";
    let (Some(lab), _cores) = (Lab::new(&scenario), share_cores()) else {
        return;
    };
    let _up = lab.up("");
    // The first is Weir's host, and the second is Linux.
    for peer in ["10.0.0.1", "10.0.0.3"] {
        let ping = format!("exec h1 ping -c1 -w20 -Mdo -s8972 {peer}");
        lab.weir(&ping).with_status(0);
    }
}

#[test]
fn a_cluster_carries_jumbo_frames_once_its_interfaces_do() {
    let Some(cluster) = Cluster::new(&INCAST.replace("\"50us\"", "\"50us\", mtu = 9000")) else {
        return;
    };
    let _alone = cores_to_myself();
    cluster
        .run("")
        .failed(1, "so packets of 9000 B would be lost");
    for host in 0..3 {
        cluster.machines[host].run("ip link set dev eth1 mtu 9000");
        cluster.machines[3].run(&format!("ip link set dev p{host} mtu 9000"));
    }
    let live = whole(cluster.run("--dilation 50"));
    assert_eq!(live["live"]["verified_bytes"], 6 * (400_000 + 2 * 64));
    assert!(mean_frame(&live) > 7000.0, "{}", mean_frame(&live));
    cluster.assert_clean();
}
