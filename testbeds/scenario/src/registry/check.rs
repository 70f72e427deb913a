//! The mistakes that a program can make in filling its registry.

use weir_hoststack::Protocol;
use weir_switch::Name;
use weir_wire::Classes;
use weir_wire::plugin::Spec;

use super::{Plugin, Registry};
use crate::Invalid;
use crate::keys;

/// Values that scenarios give these kinds, and that are no entry of the registry.
const RESERVED: &[&str] = &["none", "ecmp", "spray", "ecn"];

impl Registry {
    /// Refuses a name that is malformed or taken, a parameter that contradicts itself or another,
    /// and a protocol that needs what the registry lacks.
    pub fn check(&self) -> Result<(), Invalid> {
        let first_own = self.all().count() - self.own.len();
        for (position, plugin) in self.all().enumerate().skip(first_own) {
            let earlier = Vec::from_iter(self.all().take(position));
            let blame = |(cause, remedy): Mistake| {
                let (kind, name) = (plugin.kind(), plugin.about().name);
                Invalid::new(format!("this program's {kind} `{name}` {cause}"), remedy)
            };
            check_name(plugin, &earlier).map_err(blame)?;
            let mut parameters = plugin.about().parameters();
            (parameters.try_for_each(|own| self.check_parameter(plugin, own))).map_err(blame)?;
            if let Plugin::Protocol(protocol) = plugin {
                self.check_needs(protocol, &earlier).map_err(blame)?;
            }
        }
        Ok(())
    }

    fn check_parameter(&self, plugin: Plugin, own: Spec) -> Result<(), Mistake> {
        let (name, section) = (own.name, plugin.section());
        let rename = || {
            format!(
                "rename it, for example to {}_{name}",
                plugin.about().name.replace('-', "_")
            )
        };
        let mut all = self.all().flat_map(|other| other.about().parameters());
        let in_range = |value| own.min <= value && value <= own.max;
        if !is_plain(name, '_') {
            let remedy = "name it with lower-case letters, digits and `_`";
            Err((format!("has a parameter called `{name}`"), remedy.into()))
        } else if !in_range(own.min) || !own.default.is_none_or(in_range) {
            let cause = format!("gives `{name}` a default outside its range, or an empty range");
            Err((cause, "correct its `Parameter`".into()))
        } else if keys::of(section).contains(&name) {
            Err((
                format!("has a parameter `{name}`, which is a key of [{section}] already"),
                rename(),
            ))
        } else if all.any(|other| other.name == name && other != own) {
            Err((
                format!("has a parameter `{name}`, and so has something else"),
                rename(),
            ))
        } else {
            Ok(())
        }
    }

    fn check_needs(&self, protocol: &Protocol, earlier: &[Plugin]) -> Result<(), Mistake> {
        let profile = protocol.profile();
        let missing = |kind: &str, name: &str| {
            let remedy = format!("add `{name}` to the registry too, or correct the name");
            Err((
                format!("needs the {kind} `{name}`, which is not registered"),
                remedy,
            ))
        };
        if let Some(name) = profile
            .switch_part
            .filter(|_| self.switch_part(protocol).is_none())
        {
            return missing("switch part", name);
        }
        if let Some(name) = profile.queue.filter(|_| self.queue_for(protocol).is_none()) {
            return missing("queue", name);
        }
        if Classes::strict(profile.classes).is_none() {
            return Err((
                format!("asks for {} classes", profile.classes),
                "ask for 1 to 8".into(),
            ));
        }
        if profile.classes > 1 && profile.queue.is_some_and(|queue| queue != "drop-tail") {
            let cause = "asks for classes and for a queue, and each class is a FIFO";
            return Err((
                cause.into(),
                "let the queue serve the classes itself, by `PacketView::class`".into(),
            ));
        }
        let Some(own) = profile.header else {
            return match profile.explicit_rate {
                true => Err((
                    "asks for rates, and has no header to ask in".into(),
                    "give its profile a `header`".into(),
                )),
                false => Ok(()),
            };
        };
        for other in earlier {
            if let Plugin::Protocol(other) = other
                && let Some(theirs) = other.profile().header
                && theirs.tag == own.tag
                && theirs.type_name() != own.type_name()
            {
                let cause = format!("has the header tag {:#04x}, as {} has", own.tag, other.name);
                return Err((cause, "choose another TAG, from 0x80 to 0xff".into()));
            }
        }
        Ok(())
    }
}

/// What is wrong with an entry, and the remedy.
type Mistake = (String, String);

fn check_name(plugin: Plugin, earlier: &[Plugin]) -> Result<(), Mistake> {
    let name = plugin.about().name;
    if !is_plain(name, '-') {
        let most = Name::MAX_LEN;
        let remedy = format!("use up to {most} lower-case letters, digits and `-`, a letter first");
        return Err(("has a name that a scenario cannot give".into(), remedy));
    }
    // Scenarios may leave out the dashes, and a protocol names its switch part without its kind.
    let is_alike = |other: &str| other.replace('-', "") == name.replace('-', "");
    let is_part = |plugin: &Plugin| plugin.section() == "switch" && plugin.kind() != "queue";
    let is_rival =
        |other: &&Plugin| other.kind() == plugin.kind() || (is_part(other) && is_part(&plugin));
    let mut rivals = earlier
        .iter()
        .filter(is_rival)
        .map(|other| other.about().name);
    match rivals.any(is_alike) || RESERVED.contains(&name) {
        true => Err((
            "has a name that is taken".into(),
            "add it only once, or rename it".into(),
        )),
        false => Ok(()),
    }
}

fn is_plain(name: &str, separator: char) -> bool {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == separator;
    name.starts_with(|c: char| c.is_ascii_lowercase())
        && name.chars().all(is_allowed)
        && name.len() <= Name::MAX_LEN
}
