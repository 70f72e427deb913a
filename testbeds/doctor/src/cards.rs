//! Whether a network card can be given to DPDK.

use std::fs;

use weir_ports::{PortError, Sysfs};

use crate::{Finding, Machine};

pub(crate) fn examine(machine: &Machine, card: &str) -> Vec<Finding> {
    let file = |file: &str| format!("sys/bus/pci/devices/{card}/{file}");
    let driver = machine.link(file("driver"));
    let driver = driver.unwrap_or_else(|| "none".into());
    let mut siblings = machine.list(file("iommu_group/devices"));
    siblings.retain(|sibling| sibling != card);
    let group = match (machine.link(file("iommu_group")), siblings.join(" ")) {
        (None, _) => "no IOMMU group".into(),
        (Some(group), others) if others.is_empty() => format!("alone in IOMMU group {group}"),
        (Some(group), others) => format!("in IOMMU group {group} with {others}"),
    };
    let mut findings = vec![Finding::fine(format!("driver {driver}, {group}"))];
    // Suggest no command that would take the machine off its network.
    if let Some(in_use) = default_route_by(machine, card) {
        findings.push(in_use);
        return findings;
    }
    let sysfs = Sysfs::at(machine.path(""));
    if is_used_elsewhere(machine, card)
        || siblings
            .iter()
            .any(|other| is_used_elsewhere(machine, other))
    {
        findings.push(Finding::obstacle(
            "it, or a card of its group, has its interface in another network namespace and may be \
             in use; run `weir doctor` there",
        ));
        return findings;
    }
    let needed = |other: &&String| default_route_by(machine, other).is_some();
    match (sysfs.admit(card), siblings.iter().find(needed)) {
        (Ok(()), _) if driver.starts_with("mlx") || driver == "mana" => {
            let text = "DPDK works beside this driver; do not bind the card to vfio-pci";
            findings.push(Finding::fine(text));
            if machine.list(file("infiniband_verbs")).is_empty() {
                let family = driver.trim_end_matches("_core");
                findings.push(Finding::warning(format!(
                    "DPDK reaches it by the verbs interface, and it shows none; \
                     run `sudo modprobe -a ib_uverbs {family}_ib`"
                )));
            }
        }
        (Ok(()), _) => {}
        (Err(PortError::CardNotBound { .. } | PortError::GroupNotViable { .. }), Some(other)) => {
            findings.push(Finding::obstacle(format!(
                "VFIO takes the whole group, and {other} carries the default route; \
                 move the card to another slot, or use an xdp: port"
            )));
        }
        (Err(cause), _) => findings.push(Finding::obstacle(cause.to_string())),
    }
    let build = (!machine.has_dpdk).then_some(PortError::NoDpdk);
    let others = sysfs.require_huge_pages().err().into_iter().chain(build);
    findings.extend(others.map(|cause| Finding::obstacle(cause.to_string())));
    findings
}

/// An interface's device is the card itself or, as with virtio, lies below it.
fn default_route_by(machine: &Machine, card: &str) -> Option<Finding> {
    let place = |path: String| fs::canonicalize(machine.path(path)).ok();
    let card = place(format!("sys/bus/pci/devices/{card}"))?;
    let is_on_card = |name: &String| {
        let device = place(format!("sys/class/net/{name}/device"));
        device.is_some_and(|device| {
            device == card || device.parent() == Some(&card) && is_virtio(&device)
        })
    };
    let mut names = machine.list("sys/class/net").into_iter().filter(is_on_card);
    names.find_map(|name| machine.default_route_by(&name))
}

fn is_virtio(device: &std::path::Path) -> bool {
    let name = device.file_name().unwrap_or_default();
    name.as_encoded_bytes().starts_with(b"virtio")
}

/// sysfs keeps a card's `net` folder, but shows in it only the interfaces of its own namespace.
fn is_used_elsewhere(machine: &Machine, card: &str) -> bool {
    let card = format!("sys/bus/pci/devices/{card}");
    let below = machine
        .list(&card)
        .into_iter()
        .filter(|name| name.starts_with("virtio"));
    let devices = below
        .map(|name| format!("{card}/{name}"))
        .chain([card.clone()]);
    let mut folders = devices.map(|device| format!("{device}/net"));
    folders.any(|net| machine.path(&net).is_dir() && machine.list(&net).is_empty())
}
