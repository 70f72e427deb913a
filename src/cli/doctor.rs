//! `weir doctor`.

use std::path::PathBuf;

use clap::builder::styling::{AnsiColor, Style};
use serde_json::{Map, Value, json};
use weir_doctor::{Level, Machine, TARGETS, Verdict};

use super::terminal::print;
use crate::cli::failure::Failure;

const WIDTH: usize = 80;

/// Tell what this machine can run, and how to mend what it cannot; nothing is changed
#[derive(clap::Args)]
#[command(after_help = "Exit status: 1 if something that was named is not ready, else 0.")]
pub(crate) struct Args {
    /// Examine only these interfaces, or cards by PCI address
    #[arg(value_name = "PORT")]
    ports: Vec<String>,
    /// Examine only this target; may be repeated
    #[arg(long = "target", value_name = "TARGET", value_parser = TARGETS.to_vec())]
    targets: Vec<String>,
    /// Read proc, sys and dev in this folder, such as a copy of another machine's
    #[arg(long, value_name = "DIR", default_value = "/")]
    root: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(crate) fn execute(args: Args) -> Result<(), Failure> {
    if !args.root.join("proc").is_dir() {
        let root = args.root.display();
        return Err(Failure::input(format!(
            "there is no proc in {root}; give --root a folder that has proc and sys"
        )));
    }
    let machine = Machine::at(&args.root, cfg!(feature = "dpdk"));
    let everything = args.ports.is_empty() && args.targets.is_empty();
    let (mut interfaces, mut cards) = (machine.interface_names(), machine.card_names());
    let mut targets: Vec<_> = TARGETS.iter().map(ToString::to_string).collect();
    if !everything {
        let named: Vec<_> = args.ports.iter().map(|port| bare(port)).collect();
        let known = [&interfaces[..], &cards].concat();
        if let Some(name) = named.iter().find(|name| !known.contains(name)) {
            return Err(Failure::input(format!(
                "there is no Ethernet interface or card {name:?}; `weir doctor` lists them"
            )));
        }
        interfaces.retain(|name| named.contains(name));
        cards.retain(|name| named.contains(name));
        targets.retain(|name| args.targets.contains(name));
    }
    let examine = |names: &[String], examine: &dyn Fn(&Machine, &str) -> Verdict| -> Vec<_> {
        names.iter().map(|name| examine(&machine, name)).collect()
    };
    let port = |machine: &Machine, name: &str| match args.ports.contains(&format!("xdp:{name}")) {
        true => machine.xdp_port(name),
        false => machine.interface(name),
    };
    let is_live = targets
        .iter()
        .any(|target| !matches!(&**target, "sim" | "fluid"));
    let timing = is_live.then(|| machine.timing()).into_iter().collect();
    #[rustfmt::skip]
    let mut sections = [
        ("targets", "Targets of weir run", examine(&targets, &Machine::target)),
        ("machine", "For every live target", timing),
        ("interfaces", "Interfaces, as xdp: or packet: ports", examine(&interfaces, &port)),
        ("cards", "Cards, as dpdk: ports", examine(&cards, &Machine::card)),
    ];
    let (.., targets) = &mut sections[0];
    targets
        .iter_mut()
        .for_each(|target| machine.try_out(target));

    if args.json {
        let entries = sections
            .iter()
            .map(|(key, _, all)| (key.to_string(), json!(all)));
        let mut report = Value::from(entries.collect::<Map<_, _>>());
        report["format"] = 1.into();
        print(format_args!("{report:#}\n"))?;
    } else {
        let filled = sections.iter().filter(|(.., all)| !all.is_empty());
        let texts = filled.map(|(_, title, all)| section(title, all));
        print(texts.collect::<Vec<_>>().join("\n"))?;
    }
    let mut verdicts = sections.iter().flat_map(|(.., all)| all);
    match verdicts.find(|verdict| !verdict.ready && !everything) {
        Some(verdict) => Err(Failure::other(format!("{} is not ready", verdict.name))),
        None => Ok(()),
    }
}

/// A port may be written as `weir switch` takes it.
fn bare(port: &str) -> String {
    let prefixes = ["xdp:", "packet:", "dpdk:"].iter();
    let mut rests = prefixes.filter_map(|prefix| port.strip_prefix(prefix));
    let device = rests.next().unwrap_or(port);
    // A card may be followed by the number of a port, and by arguments.
    device.split(['/', ',']).next().unwrap_or(device).to_owned()
}

fn section(title: &str, verdicts: &[Verdict]) -> String {
    let bold = Style::new().bold();
    let [green, yellow, red] =
        [AnsiColor::Green, AnsiColor::Yellow, AnsiColor::Red].map(AnsiColor::on_default);
    let mut text = format!("{bold}{title}{bold:#}\n");
    for verdict in verdicts {
        let (colour, word) = match verdict.ready {
            true => (green, "ready"),
            false => (red, "not ready"),
        };
        text += &format!(
            "  {bold}{}{bold:#}: {colour}{word}{colour:#}\n",
            verdict.name
        );
        for finding in &verdict.findings {
            let (colour, sign) = match finding.level {
                Level::Fine => (green, '·'),
                Level::Warning => (yellow, '!'),
                Level::Obstacle => (red, '✗'),
            };
            text += &format!(
                "    {colour}{sign}{colour:#} {}\n",
                wrapped(&finding.text, 6)
            );
        }
    }
    text
}

/// Breaks lines between words, but never inside a `command`, which is for pasting.
fn wrapped(text: &str, indent: usize) -> String {
    let mut in_command = false;
    let words = text.split(|c| {
        in_command ^= c == '`';
        c == ' ' && !in_command
    });
    let mut lines: Vec<String> = Vec::new();
    for word in words {
        match lines.last_mut() {
            Some(line) if indent + line.len() + word.len() < WIDTH => *line += &format!(" {word}"),
            _ => lines.push(word.into()),
        }
    }
    lines.join(&format!("\n{:indent$}", ""))
}
