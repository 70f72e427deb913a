//! What each target of `weir run` needs.

use weir_live::bmv2::{self, Installation};

use crate::machine::{Capability, output_of};
use crate::{Finding, Machine};

/// The targets that can be examined.
pub const TARGETS: &[&str] = &["sim", "fluid", "packet", "xdp", "dpdk", "bmv2", "cluster"];

const FOR_LINKS: [Capability; 3] = [
    ("CAP_SYS_ADMIN", 21),
    ("CAP_NET_ADMIN", 12),
    ("CAP_NET_RAW", 13),
];
const TO_LOCK_MEMORY: Capability = ("CAP_IPC_LOCK", 14);

/// Each setting that can forbid user namespaces, the value that does, and one that does not.
const USER_NAMESPACES: [(&str, u64, u64); 3] = [
    ("user.max_user_namespaces", 0, 16_384),
    ("kernel.unprivileged_userns_clone", 0, 1),
    ("kernel.apparmor_restrict_unprivileged_userns", 1, 0),
];

/// The first Linux whose AF_XDP sockets have `recv`, which a port uses to wake the driver.
const OLDEST_KERNEL: [u32; 2] = [5, 11];

pub(crate) fn examine(machine: &Machine, target: &str) -> Vec<Finding> {
    match target {
        "sim" | "fluid" => vec![Finding::fine("needs nothing")],
        "packet" => links(machine),
        "xdp" => xdp(machine),
        "dpdk" => vec![dpdk(machine)],
        "bmv2" => [bmv2(), links(machine)].concat(),
        "cluster" => vec![ssh()],
        _ => vec![Finding::obstacle(format!(
            "there is no such target; choose from {}",
            TARGETS.join(", ")
        ))],
    }
}

/// The right to make namespaces and veth pairs, which a user namespace gives.
fn links(machine: &Machine) -> Vec<Finding> {
    let forbids = |&(setting, bad, good): &(&str, u64, u64)| {
        let value = machine.number(format!("proc/sys/{}", setting.replace('.', "/")));
        (value == Some(bad)).then(|| {
            Finding::obstacle(format!(
                "user namespaces are forbidden; run with sudo, or run \
                 `sudo sysctl {setting}={good}`"
            ))
        })
    };
    let mut findings: Vec<_> = match machine.lacks(&FOR_LINKS)[..] {
        [] => vec![Finding::fine("has the right to make links")],
        _ => USER_NAMESPACES.iter().filter_map(forbids).collect(),
    };
    if findings.is_empty() {
        let status = machine.read("proc/self/status").unwrap_or_default();
        findings.push(match status.contains("Seccomp:\t2") {
            true => Finding::warning(
                "a seccomp filter may forbid user namespaces; if `unshare --user --net true` \
                 fails in a container, start that with --privileged",
            ),
            false => Finding::fine("needs no root, as user namespaces are allowed"),
        });
    }
    findings.extend(missing_veth(machine));
    findings
}

/// A kernel that lists no modules may well have the driver built in.
fn missing_veth(machine: &Machine) -> Option<Finding> {
    let release = machine.read("proc/sys/kernel/osrelease")?;
    let list = |name| machine.read(format!("lib/modules/{release}/modules.{name}"));
    let modules = list("dep")? + &list("builtin")?;
    let text = "the kernel has no veth driver; install its extra modules, or one with CONFIG_VETH";
    (!modules.contains("/veth.ko")).then(|| Finding::obstacle(text))
}

fn xdp(machine: &Machine) -> Vec<Finding> {
    let lacking = [&FOR_LINKS[..], &[TO_LOCK_MEMORY]].concat();
    let lacking = machine.lacks(&lacking).join(", ");
    // Capabilities in a user namespace do not count for loading a program.
    let users = machine.read("proc/self/uid_map");
    let is_confined = users.is_some_and(|map| !map.ends_with(" 4294967295"));
    let privileges = match (lacking.is_empty(), is_confined) {
        (_, true) => Finding::obstacle("this is a user namespace; run with sudo, outside it"),
        (true, _) => Finding::fine("has the rights of root"),
        (false, _) => Finding::obstacle(format!(
            "lacks {lacking}; run with sudo, and start a container with --privileged"
        )),
    };
    let findings = [privileges, af_xdp(machine)].into_iter();
    findings.chain(missing_veth(machine)).collect()
}

/// Whether the kernel can have `xdp:` ports.
pub(crate) fn af_xdp(machine: &Machine) -> Finding {
    let release = machine.read("proc/sys/kernel/osrelease");
    let release = release.unwrap_or_else(|| "of unknown version".into());
    let protocols = machine.read("proc/net/protocols").unwrap_or_default();
    if version(&release)[..] < OLDEST_KERNEL[..] {
        Finding::obstacle(format!("Linux {release} is too old; install 5.11 or later"))
    } else if protocols.lines().any(|line| line.starts_with("XDP ")) {
        Finding::fine(format!("Linux {release} has AF_XDP"))
    } else {
        Finding::obstacle(format!(
            "Linux {release} has no AF_XDP; install a kernel with CONFIG_XDP_SOCKETS"
        ))
    }
}

fn dpdk(machine: &Machine) -> Finding {
    match machine.has_dpdk {
        true => Finding::fine("built in; a run needs no card and no huge pages"),
        false => Finding::obstacle(weir_ports::PortError::NoDpdk.to_string()),
    }
}

fn bmv2() -> Vec<Finding> {
    vec![match Installation::find() {
        Ok(found) => Finding::fine(format!("simple_switch {}", found.version())),
        Err(cause) => bmv2_obstacle(&cause),
    }]
}

/// Starts a switch as a run does, and probes its queues.
pub(crate) fn try_bmv2() -> Finding {
    match Installation::find().and_then(|found| found.probe()) {
        Ok(()) => Finding::fine("it started, and its priority queues passed a probe"),
        Err(cause) => bmv2_obstacle(&cause),
    }
}

/// The error that a run would give, with the lines quoted from `simple_switch` joined into one.
fn bmv2_obstacle(cause: &bmv2::Error) -> Finding {
    let text = cause.to_string();
    Finding::obstacle(
        text.replacen("\n  ", ". It said: ", 1)
            .replace("\n  ", "; "),
    )
}

/// The doctor connects to nothing, so the other machines are for the user to examine.
fn ssh() -> Finding {
    match output_of("ssh", &["-V"]) {
        Some(_) => {
            Finding::fine("has ssh; check each machine with `ssh HOST sudo weir doctor PORT`")
        }
        None => Finding::obstacle("no ssh is on PATH; run `sudo apt install openssh-client`"),
    }
}

/// The numbers that `6.1.0-18-amd64` begins with.
fn version(text: &str) -> Vec<u32> {
    let numbers = text.split(|c: char| c != '.' && !c.is_ascii_digit()).next();
    let parts = numbers.unwrap_or_default().split('.');
    parts.map_while(|part| part.parse().ok()).collect()
}
