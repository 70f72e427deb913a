//! A switch on one thread or on several, under control.

use std::ops::ControlFlow;

use weir_controller::control::{self, Access, Attendant, Described, Team};
use weir_ports::{Driver, Packet, PortOptions, Workers, pin_to};
use weir_switch::{HandoverDrops, Switch, Worker};
use weir_wire::Time;

use super::Args;
use crate::cli::failure::Failure;
use crate::cli::ports::Finished;
use crate::cli::terminal::note;

type Ended = (Finished<Switch<Packet>>, Vec<HandoverDrops>);

pub(super) fn run(args: &Args) -> Result<Ended, Failure> {
    let config = args.config()?;
    let cores = args.cores.as_ref().map_or(&[][..], |cores| &cores.0);
    let loops = cores.len().max(1);
    let frames = control::frames_held(&config).saturating_add(args.spare_frames);
    let (mut team, mut between) = (None, 0);
    if loops > 1 {
        let needs_one = |option| format!("{option} needs a single worker; leave out --cores");
        if args.running.capture.is_some() {
            return Err(Failure::input(needs_one("--capture")));
        }
        let workers = Worker::team(&config, loops);
        team = Some(workers.ok_or_else(|| Failure::input(needs_one("--shared-buffer")))?);
        between = Worker::<Packet>::frames_between(loops) + loops * Workers::CACHED;
    }
    let mut options = PortOptions::default();
    (options.promiscuous, options.queues) = (true, loops as u16);
    let listeners = args.serving.bind("switch")?;
    let ports = (args.running).open(&args.ports, options, frames.saturating_add(between))?;

    let described = Described {
        name: format!("s{}", args.id),
        ports: args.port_names(),
        config: config.clone(),
    };
    let attach = |_| control::attach(vec![described.clone()], Access::Change { frames });
    let (agents, attendants): (Vec<_>, Vec<_>) = (0..loops).map(attach).unzip();
    listeners.addresses().for_each(note);
    let _servers = listeners.serve(Team(agents));

    let (mut handover, mtu) = (Vec::new(), ports.mtu());
    let finished = if let Some(mut team) = team {
        for worker in &mut team {
            worker.part().0.set_mtu(mtu);
        }
        let ran = ports.run_team(team, cores, |number, now, worker, driver| {
            attend(&attendants[number], now, worker.part(), driver);
        });
        ran?.map(|team| {
            let (switch, drops) = Worker::unite(team);
            handover = drops;
            switch
        })
    } else {
        cores.iter().try_for_each(|&core| pin_to(core))?;
        let mut switch = Switch::new(config);
        switch.set_mtu(mtu);
        ports.run(switch, |now, switch, driver| {
            attend(&attendants[0], now, (switch, &[]), driver);
            ControlFlow::Continue(Time::NEVER)
        })?
    };
    Ok((finished, handover))
}

#[inline]
fn attend(
    attendant: &Attendant,
    now: Time,
    (switch, handover): (&mut Switch<Packet>, &[HandoverDrops]),
    driver: &mut Driver,
) {
    if attendant.is_asked() {
        attendant.attend(now, switch, |port| {
            let counters = driver.counters(0, port);
            let between = handover.get(port.index()).into_iter();
            let drops = counters.drops.named();
            (
                counters.rx_packets,
                drops.chain(between.flat_map(|d| d.named())),
            )
        });
    }
}
