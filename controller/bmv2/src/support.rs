//! Which program does what a switch is asked to, or why none does.

use std::ptr;

use weir_switch::{
    Allocation, AllocatorKind, Discipline, Forwarding, PROGRAMS, PortConfig, QUEUES, QueueType,
    SwitchConfig, SwitchFeatures,
};

use crate::{Error, Kind};

/// The most ports of a switch, which is the size of the programs' registers.
pub const MAX_PORTS: usize = 256;

/// As in `p4/pfabric.p4`.
const MAX_AIFO_WINDOW: u16 = 32;

/// The built-in queue that `ndp.p4` stands for.
pub(crate) fn ndp_queue() -> &'static QueueType {
    let queue = QUEUES.iter().find(|queue| queue.as_ref().name == "ndp");
    queue.expect("ndp is a built-in queue")
}

/// The refusal of a queue, allocator, program or other part of Weir's own switch.
fn absent<T>(part: impl ToString) -> Result<T, Error> {
    const NO_SHARING: &str =
        "BMv2 limits the rate of each priority apart, so priorities cannot share a link";
    const OWN_SWITCH: &str = "use Weir's own switch, as --target packet does";
    let part = part.to_string();
    let (reason, remedy) = match part.as_str() {
        "traffic classes" | "pias" => (NO_SHARING, OWN_SWITCH),
        "sp-pifo" => (NO_SHARING, "use the queue aifo, or --target packet"),
        "pfc" => (
            "BMv2 cannot pause a queue",
            "set switch.pfc=false, or use --target packet",
        ),
        _ => ("it is written only in Rust", OWN_SWITCH),
    };
    Err(Error::NoCounterpart {
        part,
        reason,
        remedy,
    })
}

fn refuse<T>(why: impl Into<String>) -> Result<T, Error> {
    Err(Error::Unsupported(why.into()))
}

impl Kind {
    /// The program that does what `port` asks.
    pub fn needed_for(port: &PortConfig) -> Result<Self, Error> {
        of_port(port)
    }
}

fn of_port(port: &PortConfig) -> Result<Kind, Error> {
    match (port.discipline, port.allocation) {
        (Discipline::DropTail, None) => Ok(Kind::Ecn),
        (Discipline::DropTail, Some(Allocation::Rcp { .. })) => Ok(Kind::Rcp),
        (Discipline::DropTail, Some(Allocation::D3)) => Ok(Kind::D3),
        (Discipline::DropTail, Some(Allocation::Pdq { .. })) => Ok(Kind::Pdq),
        (Discipline::DropTail, Some(other)) => absent(AllocatorKind::from(other)),
        (Discipline::Custom(queue), _) if !ptr::eq(queue.kind(), ndp_queue()) => {
            absent(queue.name())
        }
        (Discipline::SpPifo { .. }, _) => absent("sp-pifo"),
        (Discipline::Custom(_), None) => Ok(Kind::Ndp),
        (_, None) => Ok(Kind::Pfabric),
        (_, Some(_)) => refuse(
            "no P4 program both allocates rates and ranks or trims frames; use the queue \
             drop-tail, or leave out RCP, D3 and PDQ",
        ),
    }
}

pub(crate) fn of_switch(config: &SwitchConfig, features: &SwitchFeatures) -> Result<Kind, Error> {
    if features.ports.iter().any(|port| port.classes.is_some()) {
        return absent("traffic classes");
    }
    for program in &features.programs {
        let is_built_in = PROGRAMS.iter().any(|&own| ptr::eq(own, program.kind()));
        if !is_built_in || program.name() != "hpcc" {
            return absent(program.name());
        }
    }
    match (of_config(config)?, features.programs.is_empty()) {
        (kind, true) => Ok(kind),
        (Kind::Ecn, false) => Ok(Kind::Hpcc),
        (other, false) => refuse(format!(
            "a BMv2 switch runs one program, and this needs both hpcc.p4 and {}; give hpcc the \
             queue drop-tail and no allocator, or use --target packet",
            other.source()
        )),
    }
}

fn of_config(config: &SwitchConfig) -> Result<Kind, Error> {
    if config.ports.len() > MAX_PORTS {
        return refuse(format!(
            "a switch has {} ports, and on BMv2 it can have {MAX_PORTS}; use more switches",
            config.ports.len()
        ));
    }
    if config.shared_buffer.is_some() {
        return refuse("the P4 programs have no shared buffer; give each port its own");
    }
    if config.forwarding == Forwarding::Learning {
        return refuse("the P4 programs do not learn MAC addresses; give them routes");
    }
    let mut needed = None;
    for port in &config.ports {
        let kind = of_port(port)?;
        // Only `ndp.p4` keeps its queue's parameters for each port.
        let is_alike = kind == Kind::Ndp || port.discipline == config.ports[0].discipline;
        if *needed.get_or_insert(kind) != kind || !is_alike {
            return refuse(
                "all ports of a BMv2 switch run one program; give them the same queue and \
                 allocator",
            );
        }
        if let Discipline::Aifo { window, .. } = port.discipline
            && window > MAX_AIFO_WINDOW
        {
            return refuse(format!(
                "pfabric.p4 compares at most {MAX_AIFO_WINDOW} ranks; lower aifo_window"
            ));
        }
    }
    Ok(needed.unwrap_or(Kind::Ecn))
}
