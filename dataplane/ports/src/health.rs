//! Watches a port for signs that it is dead or losing frames.
//!
//! To keep the packet path fast, only the first few arrivals after each check are inspected. On a
//! nearly idle port, that is all of them.

use std::mem::{Discriminant, discriminant};

use weir_wire::Frame;

use crate::device::{Device, Link};
use crate::interface::{Discards, Interface};
use crate::pool::Pool;
use crate::symptom::Symptom;
use crate::{Drops, Packet, PortInfo, PortOptions, Trouble, mtu};

/// The arrivals that are looked at between two checks.
const SAMPLE: usize = 256;

#[derive(Debug, Default)]
pub(crate) struct Health {
    /// `None` for a port that the kernel does not know, and for a worker's share of one.
    interface: Option<Interface>,
    is_virtual: bool,
    mtu: u32,
    /// A host checks the TCP of its arrivals, and hears its peers' MTU, by itself.
    is_host: bool,
    carrier: Carrier,
    /// The arrivals that are still to be looked at.
    unsampled: usize,
    received: u64,
    /// The interface's own counts at the last two looks, each with `received` then.
    looks: Option<[(Discards, u64); 2]>,
    peer_mtu: Option<u32>,
    told: Vec<Discriminant<Trouble>>,
    pub(crate) untold: Vec<Trouble>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Carrier {
    #[default]
    Unknown,
    Present,
    /// And that has been told.
    Lost,
}

impl Health {
    pub(crate) fn new(
        info: &PortInfo,
        options: &PortOptions,
        interface: Option<Interface>,
        pool: &Pool,
    ) -> Self {
        Self {
            is_virtual: (interface.as_ref()).is_some_and(|found| found.nic().is_virtual()),
            mtu: mtu::longest_arrival(info.mtu, pool),
            is_host: options.only_address.is_some(),
            looks: (interface.as_ref().and_then(Interface::discards)).map(|first| [(first, 0); 2]),
            interface,
            ..Self::default()
        }
    }

    /// The watch over some receive queues of the same port.
    pub(crate) fn share(&self) -> Self {
        Self {
            mtu: self.mtu,
            is_host: self.is_host,
            ..Self::default()
        }
    }

    #[inline]
    pub(crate) fn sample(&mut self, arrivals: &[Packet]) {
        if self.unsampled > 0 {
            self.examine(arrivals);
        }
    }

    #[cold]
    fn examine(&mut self, arrivals: &[Packet]) {
        self.unsampled = self.unsampled.saturating_sub(arrivals.len());
        for packet in arrivals {
            let own = self.mtu;
            let trouble = match Symptom::of(packet.bytes(), self.is_host) {
                Some(Symptom::Truncated { whole }) => Trouble::Truncated {
                    length: packet.size(),
                    whole,
                },
                Some(Symptom::UnfinishedChecksum(from)) if !packet.is_checked() => {
                    Trouble::UnfinishedChecksum { from }
                }
                Some(Symptom::WrongChecksum(from)) if !packet.is_checked() => {
                    Trouble::WrongChecksum { from }
                }
                Some(Symptom::Announces { host, mtu }) if mtu > own && !self.is_host => {
                    self.peer_mtu = self.peer_mtu.max(Some(mtu));
                    Trouble::PeerMtu { host, mtu, own }
                }
                _ => continue,
            };
            self.tell_once(trouble);
        }
    }

    /// Starts a new sample, and looks at the link unless frames have just come over it.
    /// Returns whether few frames have.
    pub(crate) fn check(&mut self, device: &mut dyn Device, received: u64) -> bool {
        let arrived = received - std::mem::replace(&mut self.received, received);
        self.unsampled = SAMPLE;
        let seems_up = || arrived > 0 || self.interface.as_ref().is_some_and(Interface::is_running);
        let is_still_up = self.carrier == Carrier::Present && seems_up();
        if !is_still_up && !self.has_carrier(device) {
            self.tell_no_carrier();
        }
        arrived < SAMPLE as u64
    }

    /// Asks the device, and tells it the speed of a link that has come up.
    pub(crate) fn has_carrier(&mut self, device: &mut dyn Device) -> bool {
        let link = match &self.interface {
            Some(interface) if interface.has_carrier() => Link::Up(interface.speed()),
            Some(_) => Link::Down,
            None => device.link().unwrap_or(Link::Up(None)),
        };
        let Link::Up(speed) = link else {
            return false;
        };
        match std::mem::replace(&mut self.carrier, Carrier::Present) {
            Carrier::Present => return true,
            Carrier::Lost => self.tell(Trouble::CarrierBack),
            Carrier::Unknown => {}
        }
        device.set_speed(speed);
        true
    }

    fn tell_no_carrier(&mut self) {
        if std::mem::replace(&mut self.carrier, Carrier::Lost) != Carrier::Lost {
            self.tell(Trouble::NoCarrier);
        }
    }

    /// Names the causes of the frames that the port has lost.
    pub(crate) fn explain(&mut self, drops: &Drops) {
        let (own, peer_mtu) = (self.mtu, self.peer_mtu);
        // Refusals are not reported if a lost carrier, which explains them, has been.
        let refused = drops.tx_refused * u64::from(!self.has_told(&Trouble::NoCarrier));
        let causes = [
            (drops.rx_oversize, Trouble::Oversize { own, peer_mtu }),
            (drops.rx_errors, Trouble::Discarded { mtu: own }),
            (drops.rx_overrun + drops.rx_no_buffer, Trouble::Overrun),
            (refused, Trouble::Refused),
        ];
        for (_, trouble) in causes.into_iter().filter(|(count, _)| *count > 0) {
            self.tell_once(trouble);
        }
    }

    /// Looks for frames that never reached the port. This takes long enough to disturb traffic.
    pub(crate) fn ask_interface(&mut self, drops: &Drops) {
        let now = self.interface.as_ref().and_then(Interface::discards);
        let Some(([(older, received_then), (newer, received)], now)) = self.looks.zip(now) else {
            return;
        };
        self.looks = Some([(newer, received), (now, self.received)]);
        // A virtual device counts no errors: an oversize frame counts as dropped. So do frames that
        // the port lost, and frames that the kernel also saw and did not want. Those must be
        // subtracted, and by now the port has received any that were dropped before the last check.
        let lost = drops.rx_overrun + drops.rx_oversize;
        let unexplained =
            newer.dropped.saturating_sub(older.dropped) > self.received - received_then;
        let too_long = self.is_virtual && !self.is_host && lost == 0 && unexplained;
        if (too_long && self.peer_mtu.is_none()) || now.errors > newer.errors {
            self.tell_once(Trouble::Discarded { mtu: self.mtu });
        }
    }

    fn has_told(&self, trouble: &Trouble) -> bool {
        self.told.contains(&discriminant(trouble))
    }

    fn tell_once(&mut self, trouble: Trouble) {
        if !self.has_told(&trouble) {
            self.tell(trouble);
        }
    }

    fn tell(&mut self, trouble: Trouble) {
        if !self.has_told(&trouble) {
            self.told.push(discriminant(&trouble));
        }
        self.untold.push(trouble);
    }
}
