//! `switch.pfc`: whether switches pause their neighbours, and what that makes of other settings.

use weir_switch::{PFC, PFC_FIRST_CLASS, ProgramType, QueueKind, pfc_pool};
use weir_wire::plugin::Configured;
use weir_wire::{Bytes, Span};

use super::SwitchSettings;
use super::port::{full_frames, packets};
use crate::document::{Boolean, Table};
use crate::mix::Mix;
use crate::network::Network;
use crate::registry::is_pfc;
use crate::{Error, Plan, Plugin, Registry};

/// Adds PFC to the `asked` programs if it is wanted, and takes it out if not.
pub(super) fn add(table: &mut Table, mix: &Mix, asked: &mut Vec<Plugin>) -> Result<(), Error> {
    let is_listed = asked.iter().any(|part| is_pfc(part.about().name));
    let is_on = match is_listed || !mix.all(|profile| !profile.lossless) {
        true => table.or("pfc", &Boolean, true)?,
        false => table.optional("pfc", &Boolean)?.unwrap_or(false),
    };
    asked.retain(|part| !is_pfc(part.about().name));
    asked.extend(is_on.then_some(Plugin::Program(&PFC)));
    Ok(())
}

impl SwitchSettings {
    /// Refuses PFC with a protocol that cannot run under it, or with the queue of one.
    pub(super) fn check_pfc(
        &self,
        table: &Table,
        registry: &Registry,
        mix: &Mix,
    ) -> Result<(), Error> {
        let queues = Vec::from_iter(
            self.ports()
                .map(|port| QueueKind::from(port.discipline).to_string()),
        );
        let queues = Vec::from_iter(queues.iter().map(String::as_str));
        match (self.pfc()).and_then(|_| registry.pfc_conflict(&mix.protocols(), &queues)) {
            Some(cause) => Err(table.place("pfc").error(
                cause,
                "set switch.pfc = false, or choose another transport and queue",
            )),
            None => Ok(()),
        }
    }

    pub(super) fn pfc(&self) -> Option<&Configured<ProgramType>> {
        self.programs.iter().find(|program| is_pfc(program.name()))
    }

    /// About the most that PFC lets wait, in full frames: in a switch's pool, and beyond that from
    /// each link.
    fn pfc_frames(&self, network: &Network) -> Option<(u64, u64)> {
        const RESERVE_AND_SLACK: u64 = 8;
        let each_link = network.bdp_at(network.fastest_host) + RESERVE_AND_SLACK;
        let marking = self
            .ports()
            .filter_map(|port| (port.features.red.map(|red| red.max)).or(port.ecn_threshold));
        let marking = marking.map(|depth| full_frames(depth, self.mtu));
        let frame = self.mtu.wire_size().0;
        let need = Bytes(marking.fold(each_link, u64::max) * frame);
        let pool = pfc_pool(self.pfc()?.values(), network.slowest, need);
        Some((pool.0 / frame, each_link))
    }

    /// About the longest that a packet waits under PFC: every host has sent all that it may to the
    /// slowest link.
    pub(super) fn pfc_wait(&self, network: &Network) -> Option<Span> {
        let (pool, each_link) = self.pfc_frames(network)?;
        let frames = pool + network.topology.hosts().len() as u64 * each_link;
        let wait = network.slowest.time_for(self.mtu.wire_size()).as_picos();
        Some(Span::from_picos(wait.saturating_mul(frames)))
    }

    /// Sets up the switches' ports for PFC, and warns of what it cannot heed.
    pub(crate) fn complete_pfc(&self, network: &Network, plan: &mut Plan) {
        let Some((pfc, (pool, each_link))) = self.pfc().zip(self.pfc_frames(network)) else {
            return;
        };
        for (index, switch) in plan.topology.switches().enumerate() {
            // PFC ignores the ports' buffers, but a live run sets aside as many frames as they hold.
            let ports = &mut plan.switches[index].ports;
            let share = pool / ports.len().max(1) as u64 + each_link;
            for port in ports {
                port.buffer = packets(full_frames(port.buffer, self.mtu).max(share));
            }
            for (port, link) in plan.topology.ports(switch).iter().enumerate() {
                let (peer, faults) = (link.peer.node, link.impairments);
                let noise = plan.topology.is_host(peer).then(|| plan.jitter(peer));
                let held_back = (faults.reorder > 0.0).then_some(faults.reorder_delay * 2);
                plan.features[index].ports[port].jitter =
                    noise.unwrap_or(Span::ZERO) + held_back.unwrap_or(Span::ZERO);
            }
        }
        if self.shared.is_some() || self.ports().any(|port| port.has_own_buffer) {
            plan.warnings.push(
                "under PFC no queue has a limit of its own, so switch.buffer and \
                 switch.shared_buffer are ignored: set switch.pfc_pool, or switch.pfc = false"
                    .into(),
            );
        }
        if let Some(&host) = plan.linux.keys().next() {
            plan.warnings.push(format!(
                "Linux hosts such as {} do not obey PFC's pause frames, so their packets can be \
                 dropped: use Weir's hosts, or set switch.pfc = false",
                plan.topology.name(host)
            ));
        }
        let first = pfc.values().get(&PFC_FIRST_CLASS).unwrap_or(0);
        let mut transports = plan.transports.iter().map(|planned| &planned.transport);
        if let Some(lossy) = transports.find(|one| u64::from(one.class.number()) < first) {
            plan.warnings.push(format!(
                "PFC never pauses class {}, so {}'s packets in it can be dropped: give that \
                 traffic class = {first}",
                lossy.class.number(),
                lossy.protocol.name
            ));
        }
    }
}
