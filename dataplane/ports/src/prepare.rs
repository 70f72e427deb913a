//! What comes before ports are opened: starting DPDK, and sizing rings and the pool for their cards.

use crate::interface::Interface;
use crate::{Backend, PortError, PortOptions, PortSpec};

/// Starts DPDK for those of `ports` that need it, with `arguments` for its EAL.
///
/// Only the first start in a process counts. Opening a port starts DPDK too, for that port alone.
pub fn start_dpdk(ports: &[PortSpec], arguments: &[String]) -> Result<(), PortError> {
    let devices = ports.iter().filter(|port| port.backend == Backend::Dpdk);
    crate::dpdk::start(&devices.cloned().collect::<Vec<_>>(), arguments)
}

impl PortSpec {
    /// The most buffers that this port's device holds. A pool needs these, and those for the
    /// frames in queues and delay lines.
    pub fn buffers(&self, options: &PortOptions) -> Result<usize, PortError> {
        if self.backend == Backend::Dpdk {
            // The af_xdp driver fills rings of 2,048, whatever it is asked for.
            let ring = options.ring_size().max(2048) as usize;
            return Ok(ring * (2 * usize::from(options.queues.max(1)) + 1));
        }
        let nic = Interface::find(&self.interface)?.nic();
        Ok(match self.backend {
            Backend::Xdp => {
                let rings = nic.rings(options, nic.tries_zero_copy(options));
                rings.buffers(nic.queues_under_xdp())
            }
            // One socket serves all the queues.
            _ => 2 * options.ring_size() as usize,
        })
    }
}

impl PortOptions {
    /// Fits these settings to all the `ports` that one driver will open: many queues get shorter
    /// rings, and the buffers suit every card. Call it once the mode is set, and before
    /// [`PortSpec::buffers`].
    pub fn share_rings(&mut self, ports: &[PortSpec]) {
        let mut sockets = 0;
        for port in ports {
            // Opening a port tells what is wrong with it.
            let is_xdp = port.backend == Backend::Xdp;
            let found = is_xdp.then(|| Interface::find(&port.interface).ok());
            let Some(nic) = found.flatten().map(|interface| interface.nic()) else {
                sockets += 1;
                continue;
            };
            sockets += nic.queues_under_xdp();
            self.large_buffers |= nic.tries_zero_copy(self) && nic.needs_large_buffers();
        }
        self.share_among(sockets.max(1));
    }
}
