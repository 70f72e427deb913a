//! Reading `/proc` and `/sys`, of this machine or of a copy.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::Finding;

/// A machine to examine.
#[derive(Debug)]
pub struct Machine {
    root: PathBuf,
    /// Whether this build of Weir has DPDK.
    pub(crate) has_dpdk: bool,
}

/// A capability's name, and its bit in linux/capability.h.
pub(crate) type Capability = (&'static str, u32);

impl Machine {
    /// The machine whose `proc`, `sys` and `dev` are under `root`. Programs come from `PATH`.
    pub fn at(root: impl Into<PathBuf>, has_dpdk: bool) -> Self {
        let root = root.into();
        Self { root, has_dpdk }
    }

    pub(crate) fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.root.join(path)
    }

    pub(crate) fn read(&self, path: impl AsRef<Path>) -> Option<String> {
        Some(fs::read_to_string(self.path(path)).ok()?.trim().to_owned())
    }

    pub(crate) fn number(&self, path: impl AsRef<Path>) -> Option<u64> {
        self.read(path)?.parse().ok()
    }

    /// The last part of what a link points to.
    pub(crate) fn link(&self, path: impl AsRef<Path>) -> Option<String> {
        let target = fs::read_link(self.path(path)).ok()?;
        Some(target.file_name()?.to_str()?.to_owned())
    }

    pub(crate) fn list(&self, folder: impl AsRef<Path>) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).into_iter().flatten();
        let names = entries.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
        let mut names: Vec<_> = names.collect();
        names.sort();
        names
    }

    /// The names of those of `needed` that this process does not have.
    pub(crate) fn lacks(&self, needed: &[Capability]) -> Vec<&'static str> {
        let status = self.read("proc/self/status").unwrap_or_default();
        let mask = status.lines().find_map(|line| line.strip_prefix("CapEff:"));
        let held = mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
        let lacking = |(_, bit): &&Capability| held.unwrap_or(0) >> bit & 1 == 0;
        needed
            .iter()
            .filter(lacking)
            .map(|(name, _)| *name)
            .collect()
    }

    /// An obstacle, if the interface has a default route of IPv4 or IPv6, or lies under a bond,
    /// bridge or VLAN that has.
    pub(crate) fn default_route_by(&self, name: &str) -> Option<Finding> {
        let has = |table: &str, is_default: &dyn Fn(&[&str]) -> bool| {
            let text = self.read(format!("proc/net/{table}")).unwrap_or_default();
            let mut routes = text.lines().map(|line| line.split_whitespace());
            routes.any(|columns| is_default(&columns.collect::<Vec<_>>()))
        };
        let mut stack = vec![name.to_owned()];
        // The kernel stacks devices at most eight deep, but a copied sysfs could hold a cycle.
        for _ in 0..4096 {
            let device = stack.pop()?;
            let v4 = |route: &[&str]| {
                route.first() == Some(&&*device) && route.get(7) == Some(&"00000000")
            };
            let v6 =
                |route: &[&str]| route.last() == Some(&&*device) && route.get(1) == Some(&"00");
            if has("route", &v4) || has("ipv6_route", &v6) {
                return Some(Finding::obstacle(format!(
                    "{name} carries the default route, and taking it could cut this machine off; \
                     use another"
                )));
            }
            let entries = self.list(format!("sys/class/net/{device}"));
            let above = entries.iter().filter_map(|e| e.strip_prefix("upper_"));
            stack.extend(above.map(str::to_owned));
        }
        None
    }
}

/// What a program prints, if it can be run and succeeds.
pub(crate) fn output_of(program: &str, arguments: &[&str]) -> Option<String> {
    let mut command = Command::new(program);
    let output = command.args(arguments).stdin(Stdio::null()).output().ok()?;
    let text = String::from_utf8_lossy(&output.stdout).trim().to_owned();
    output.status.success().then_some(text)
}

/// A name as one word of a command that the user may paste.
pub(crate) fn quoted(name: &str) -> String {
    match name
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
    {
        true => name.to_owned(),
        false => format!("'{}'", name.replace('\'', r"'\''")),
    }
}
