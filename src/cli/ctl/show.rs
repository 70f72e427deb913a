//! A snapshot as text.

use std::fmt::Display;

use serde_json::json;
use weir_controller::control::{PortState, Routing, Snapshot, SwitchState};
use weir_wire::{Rate, Span};

use crate::cli::ports::causes_line;

/// Such as `3 ports, up for 12s`.
pub(in crate::cli) fn headline(snapshot: &Snapshot) -> String {
    let (switches, ports) = (snapshot.switches.len(), ports(snapshot).count());
    let plural = if ports == 1 { "" } else { "s" };
    let size = match switches {
        1 => format!("{ports} port{plural}"),
        _ => format!("{switches} switches, {ports} ports"),
    };
    let seconds = snapshot.time_ns / 1_000_000_000;
    let (hours, minutes) = (seconds / 3600, seconds / 60 % 60);
    let (now, dilation) = (
        Span::from_micros(snapshot.time_ns / 1000),
        snapshot.dilation,
    );
    match snapshot.read_only || dilation != 1.0 {
        true => format!("{size}, at {now}, dilated {dilation}x"),
        false => format!("{size}, up {hours}:{minutes:02}:{:02}", seconds % 60),
    }
}

pub(super) fn everything(snapshot: &Snapshot) -> String {
    let titles = ["port", "received", "sent", "waiting", "marks", "drops"];
    let counters = table(snapshot, titles, |port| {
        [
            port.name.clone(),
            or_dash(port.rx_packets),
            port.tx_packets.to_string(),
            port.queue_pkts.to_string(),
            port.marks.to_string(),
            port.drops.values().sum::<u64>().to_string(),
        ]
    });
    let mut text = format!(
        "{}\n\n{}\n{counters}",
        headline(snapshot),
        settings(snapshot)
    );
    for port in ports(snapshot) {
        text += &causes_line(&format!("dropped at {}", port.name), &json!(port.drops));
    }
    for switch in &snapshot.switches {
        let label = format!("not forwarded by {}", switch.name);
        text += &causes_line(&label, &json!(switch.discards));
    }
    text
}

pub(super) fn settings(snapshot: &Snapshot) -> String {
    let titles = ["port", "rate", "buffer", "K", "queue", "allocator"];
    table(snapshot, titles, |PortState { name, settings, .. }| {
        [
            name.clone(),
            or_dash(settings.rate_bps.map(Rate::from_bps)),
            settings.buffer.to_string(),
            or_dash(settings.ecn_threshold),
            settings.queue.to_string(),
            or_dash(settings.allocator),
        ]
    })
}

/// Routes are written as `weir ctl route set` takes them.
pub(super) fn routes(snapshot: &Snapshot) -> String {
    let describe = |switch: &SwitchState| {
        let lines = match &switch.routing {
            None => "the scenario decides the routes\n".into(),
            Some(Routing::Learning) => "no routes: the switch learns MAC addresses\n".into(),
            Some(Routing::Routes(routes)) if routes.is_empty() => {
                "no routes: nothing is forwarded\n".into()
            }
            Some(Routing::Routes(routes)) => routes.iter().map(|r| format!("{r}\n")).collect(),
        };
        match snapshot.switches.len() {
            1 => lines,
            _ => format!("[{}]\n{lines}", switch.name),
        }
    };
    snapshot.switches.iter().map(describe).collect()
}

fn ports(snapshot: &Snapshot) -> impl Iterator<Item = &PortState> {
    snapshot.switches.iter().flat_map(|switch| &switch.ports)
}

fn or_dash(value: Option<impl Display>) -> String {
    value.map_or("-".into(), |value| value.to_string())
}

fn table(
    snapshot: &Snapshot,
    titles: [&str; 6],
    cells: impl Fn(&PortState) -> [String; 6],
) -> String {
    let names = ports(snapshot).map(|port| port.name.chars().count());
    let width = names.max().unwrap_or(0).max(titles[0].len());
    let line = |[name, rest @ ..]: [String; 6]| {
        let rest = rest.map(|cell| format!(" {cell:>12}")).concat();
        format!("{name:width$}{rest}\n")
    };
    let rows = [titles.map(String::from)].into_iter();
    rows.chain(ports(snapshot).map(cells)).map(line).collect()
}
