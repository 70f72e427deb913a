//! Whether an interface is fit to be a port.

use weir_ports::{MAX_MTU, queues_for_xdp};
use weir_wire::Mtu;

use crate::machine::{output_of, quoted};
use crate::{Finding, Machine};

/// Common drivers that run XDP programs themselves.
const NATIVE_XDP: &str = "bnxt_en ena enetc fsl_enetc gve hv_netvsc i40e ice igb igc ixgbe ixgbevf mana \
    mlx4_core mlx5_core mvneta mvpp2 nfp qede sfc stmmac tun veth virtio_net vmxnet3";
/// Offloads that make frames longer than a buffer, as `ethtool` shows and sets them.
const MERGING: [(&str, &str); 3] = [
    ("generic-receive-offload", "gro"),
    ("large-receive-offload", "lro"),
    ("rx-gro-hw", "rx-gro-hw"),
];
const IFF_UP: u32 = 1;

pub(crate) fn examine(machine: &Machine, name: &str) -> Vec<Finding> {
    if let Some(in_use) = machine.default_route_by(name) {
        return vec![in_use];
    }
    let file = |file: &str| format!("sys/class/net/{name}/{file}");
    let word = quoted(name);
    let mtu = machine.number(file("mtu")).unwrap_or_default();
    let queues = machine.list(file("queues"));
    let queues = queues.iter().filter(|q| q.starts_with("rx-")).count();
    let driver = machine.link(file("device/driver")).or_else(|| {
        let about = output_of("ethtool", &["-i", name])?;
        Some(about.lines().next()?.strip_prefix("driver: ")?.to_owned())
    });
    let driver = driver.unwrap_or_else(|| "unknown".into());
    let mut findings = vec![Finding::fine(format!(
        "driver {driver}, MTU {mtu}, receive queues {queues}"
    ))];

    let flags = machine.read(file("flags")).unwrap_or_default();
    let flags = u32::from_str_radix(flags.trim_start_matches("0x"), 16).unwrap_or_default();
    if flags & IFF_UP == 0 {
        let text = format!("it is down; run `sudo ip link set dev {word} up`");
        findings.push(Finding::obstacle(text));
    } else if machine.number(file("carrier")) == Some(0) {
        let text = "it has no carrier; check the cable, and that the far end is up";
        findings.push(Finding::obstacle(text));
    }
    findings.extend(unusual_mtu(mtu, &word));
    if has_xdp_program(name) {
        findings.push(Finding::obstacle(format!(
            "another XDP program is attached; stop its owner, or run \
             `sudo ip link set dev {word} xdp off`"
        )));
    }
    findings.extend(too_many_queues(&driver, name, &word));
    if !NATIVE_XDP.split(' ').any(|known| known == driver) {
        findings.push(Finding::warning(
            "its driver is not known to run XDP, so an xdp: port may be no faster than a packet: \
             one; `--xdp-mode native` will tell",
        ));
    }
    if queues > 1 {
        findings.push(Finding::warning(format!(
            "each queue costs an xdp: port a socket and its buffers, and one core serves them \
             all; run `sudo ethtool -L {word} combined 1`"
        )));
    }
    findings.extend(offloads(name, &word));
    findings
}

fn has_xdp_program(name: &str) -> bool {
    output_of("ip", &["link", "show", "dev", name]).is_some_and(|link| link.contains("prog/xdp"))
}

/// Some drivers run XDP only with queues to spare.
fn too_many_queues(driver: &str, name: &str, word: &str) -> Option<Finding> {
    let channels = output_of("ethtool", &["-l", name])?;
    let (most, now) = channels.split_once("Current")?;
    let count = |part: &str| {
        let counts = part.lines().filter_map(|line| {
            let value = line
                .strip_prefix("RX:")
                .or(line.strip_prefix("Combined:"))?;
            value.trim().parse::<u32>().ok()
        });
        counts.max()
    };
    let setting = queues_for_xdp(driver, count(now)?, count(most)?)?;
    Some(Finding::warning(format!(
        "its driver runs XDP only with half of its queues unused, so an xdp: port would be slow; \
         run `sudo ethtool -L {word} {setting}`"
    )))
}

fn offloads(name: &str, word: &str) -> Vec<Finding> {
    let Some(features) = output_of("ethtool", &["-k", name]) else {
        let text = "its offloads could not be read; install ethtool";
        return vec![Finding::warning(text)];
    };
    let is_on = |feature| features.contains(&format!("{feature}: on"));
    let on = MERGING.iter().filter(|(feature, _)| is_on(feature));
    let settings: String = on.map(|(_, setting)| format!(" {setting} off")).collect();
    let merges = (!settings.is_empty()).then(|| {
        Finding::warning(format!(
            "it merges arriving frames, and some may be lost as too long; \
             run `sudo ethtool -K {word}{settings}`"
        ))
    });
    let strips = features.contains("rx-vlan-offload: on [fixed]").then(|| {
        Finding::warning("it always strips VLAN tags; to switch tagged frames, use a packet: port")
    });
    merges.into_iter().chain(strips).collect()
}

/// `weir switch` and `weir host` take an interface's MTU, but a scenario has its own.
fn unusual_mtu(mtu: u64, word: &str) -> Option<Finding> {
    let standard = format!("run `sudo ip link set dev {word} mtu {}`", Mtu::STANDARD);
    if mtu < Mtu::MIN.get().into() {
        let text = format!("the MTU is under {}; {standard}", Mtu::MIN);
        return Some(Finding::obstacle(text));
    }
    let needed = mtu.min(Mtu::MAX.get().into());
    let is_usual = (Mtu::STANDARD.get().into()..=MAX_MTU.into()).contains(&mtu);
    (!is_usual).then(|| {
        Finding::warning(format!(
            "a scenario that runs here needs topology.mtu = {needed}; for the default, {standard}"
        ))
    })
}
