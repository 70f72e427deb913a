//! An MTU of 9,000 on the cards' own drivers.

use nix::sys::signal::Signal;

use super::cards::{Card, IGB, VIRTIO, await_carrier};
use super::exchange::{Linux, echo_host};
use super::inside;
use crate::namespace::Namespace;
use crate::support::Ended;

/// Has Linux, on the card `theirs`, exchange full frames with a host on `port`.
fn exchange(theirs: Card, namespace: &Namespace, port: &str) {
    let linux = Linux::on(theirs);
    linux.0.run("ethtool -K eth0 tso off");
    linux.0.run("ip link set dev eth0 mtu 9000");
    await_carrier(&linux.0, "eth0");
    let host = echo_host(namespace, port);
    linux.reach();
    linux.0.run("ping -c1 -w60 -Mdo -s8972 10.0.0.2");
    linux.echo(600_000);
    let ended = Ended::from(host.stop(Signal::SIGINT)).with_status(0);
    println!("{:?}: {}", theirs.model, ended.stderr);
    let summary = ended.json();
    for cause in ["malformed", "bad_checksum", "no_buffer"] {
        assert_eq!(summary["discards"][cause], 0, "{summary:#}");
    }
    assert_eq!(summary["buffers_leaked"], 0);
}

/// Neither driver has zero copy for such frames, so each port must find a slower mode.
#[test]
fn xdp_ports_on_cards_carry_jumbo_frames() {
    if !inside() {
        return;
    }
    for [theirs, ours] in [IGB, VIRTIO] {
        let [namespace] = Namespace::several().unwrap();
        ours.plug(&namespace, "eth1");
        namespace.run("ethtool -K eth1 gro off");
        namespace.run("ip link set dev eth1 mtu 9000");
        exchange(theirs, &namespace, "xdp:eth1");
    }
}

#[test]
#[cfg_attr(not(feature = "dpdk"), ignore = "needs --features dpdk")]
fn dpdk_ports_on_cards_carry_jumbo_frames() {
    if !inside() {
        return;
    }
    let [namespace] = Namespace::several().unwrap();
    for [theirs, ours] in [IGB, VIRTIO] {
        let port = format!("{} --mtu 9000", ours.for_dpdk());
        exchange(theirs, &namespace, &port);
    }
}
