//! What a protocol needs of TCP and of the network.

use std::fmt;

use weir_wire::header::shim::{self, Shim};
use weir_wire::plugin::{About, Parameter};
use weir_wire::{Bytes, Mtu, Rate, Span};

use crate::control::{Path, ReceiverControl};
use crate::{Header, Transport};

pub(crate) type BuildReceiver = fn(&Transport, &Path) -> Box<dyn ReceiverControl>;

/// A protocol's name, parameters and needs. TCP, scenarios and commands ask this, and never which
/// protocol they serve.
///
/// [`Profile::new`] describes one that needs what Reno does. Each method changes one thing.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Profile {
    /// Its name, help and parameters.
    pub about: About,
    /// Its header, if it has one. Linux can talk only to a protocol without.
    pub header: Option<Header>,
    /// How it uses ECN.
    pub ecn: EcnUse,
    /// The name of the allocator or program that it needs in every switch.
    pub switch_part: Option<&'static str>,
    /// The name of the queue that it expects.
    pub queue: Option<&'static str>,
    /// The traffic classes that it expects.
    pub classes: u8,
    /// See [`Profile::one_host_queue`].
    pub one_host_queue: bool,
    /// See [`Profile::explicit_rate`].
    pub explicit_rate: bool,
    /// See [`Profile::timeouts_only`].
    pub timeouts_only: bool,
    /// See [`Profile::rack`].
    pub rack: bool,
    /// See [`Profile::acks_each_segment`].
    pub acks_each_segment: bool,
    /// See [`Profile::acks_in_feedback`].
    pub acks_in_feedback: bool,
    /// See [`Profile::starts_at_line_rate`].
    pub starts_at_line_rate: bool,
    /// See [`Profile::needs_line_rate`].
    pub needs_line_rate: bool,
    /// See [`Profile::keeps_one_path`].
    pub keeps_one_path: bool,
    /// See [`Profile::uses_tasks`].
    pub uses_tasks: bool,
    /// See [`Profile::expects_trimming`].
    pub expects_trimming: bool,
    /// See [`Profile::sprays`].
    pub sprays: bool,
    /// Why it cannot share a network with other protocols, if it cannot.
    pub alone_because: Option<&'static str>,
    /// The most switches on a path that its header has room for.
    pub max_switches: Option<usize>,
    /// The fastest host link whose rate its header can hold.
    pub max_host_rate: Option<Rate>,
    /// See [`Profile::lossless`].
    pub lossless: bool,
    /// See [`Profile::control_class`].
    pub control_class: bool,
    /// See [`Profile::ramp`].
    pub ramp: Option<fn(Rate, Span, Mtu) -> Ramp>,
    pub(crate) go_back_n: Option<&'static Parameter<bool>>,
    /// Its receiver, and whether one serves the whole host.
    pub(crate) receiver: Option<(BuildReceiver, bool)>,
    pub(crate) is_lean: bool,
}

/// How a protocol expects a port to mark: by RED, as packets depart.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Ramp {
    /// Kmin.
    pub min: Bytes,
    /// Kmax.
    pub max: Bytes,
    /// Pmax.
    pub probability: f64,
}

impl Ramp {
    /// A probability that rises from 0 at a queue of `min` to `probability` at `max`.
    pub fn new(min: Bytes, max: Bytes, probability: f64) -> Self {
        Self {
            min,
            max,
            probability,
        }
    }
}

/// How a protocol uses ECN.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum EcnUse {
    /// Not at all.
    Never,
    /// As in RFC 3168, where [`Transport::ecn`] is set. A mark then stands for a loss.
    Classic,
    /// Always, with each mark echoed once, as in RFC 8257.
    Exact,
}

impl Profile {
    /// A protocol without a header that needs nothing of the switches.
    pub const fn new(about: About) -> Self {
        Self {
            about,
            header: None,
            ecn: EcnUse::Classic,
            switch_part: None,
            queue: None,
            classes: 1,
            one_host_queue: false,
            explicit_rate: false,
            timeouts_only: false,
            rack: false,
            acks_each_segment: false,
            acks_in_feedback: false,
            starts_at_line_rate: false,
            needs_line_rate: false,
            keeps_one_path: false,
            uses_tasks: false,
            expects_trimming: false,
            sprays: false,
            alone_because: None,
            max_switches: None,
            max_host_rate: None,
            lossless: false,
            control_class: false,
            ramp: None,
            go_back_n: None,
            receiver: None,
            is_lean: false,
        }
    }

    /// Puts an `S` between IPv4 and TCP, in place of TCP's timestamps.
    ///
    /// # Panics
    /// If `S` is longer than [`shim::MAX_LEN`], or its tag is neither built in nor open. In a
    /// `static` or `const`, that is an error when the program is compiled.
    pub const fn header<S: Shim>(mut self) -> Self {
        let len = shim::padded_len::<S>();
        assert!(
            S::TAG >= shim::FIRST_OPEN_TAG
                || matches!(shim::len_of(S::TAG), Some(fixed) if fixed == len),
            "give a header of your own a TAG from 0x80 to 0xff"
        );
        assert!(
            size_of::<shim::Head>() <= size_of::<S>() && len <= shim::MAX_LEN,
            "a header starts with a `Head`, and has at most 96 bytes"
        );
        self.header = Some(Header {
            tag: S::TAG,
            len,
            type_name: std::any::type_name::<S>,
        });
        self
    }

    /// Sets its use of ECN. With [`EcnUse::Exact`], a scenario's switches mark by default.
    pub const fn ecn(mut self, ecn: EcnUse) -> Self {
        self.ecn = ecn;
        self
    }

    /// Gives each connection a receiver that `build` makes.
    pub const fn receiver(mut self, build: BuildReceiver) -> Self {
        self.receiver = Some((build, false));
        self
    }

    /// Gives each host one receiver for all its connections, made for the first of them.
    pub const fn host_receiver(mut self, build: BuildReceiver) -> Self {
        self.receiver = Some((build, true));
        self
    }

    /// Whether it has a receiver of either kind.
    pub const fn has_receiver(&self) -> bool {
        self.receiver.is_some()
    }

    /// Has every switch run the allocator or program called `name`.
    pub const fn switch_part(mut self, name: &'static str) -> Self {
        self.switch_part = Some(name);
        self
    }

    /// Makes the queue called `name` the default.
    pub const fn queue(mut self, name: &'static str) -> Self {
        self.queue = Some(name);
        self
    }

    /// Makes this many classes, in strict priority, the default and the least.
    pub const fn classes(mut self, count: u8) -> Self {
        self.classes = count;
        self
    }

    /// Its classes are for the switches alone. A host serves its connections by their
    /// [priority](crate::control::CongestionControl::priority), whatever class their packets have.
    pub const fn one_host_queue(mut self) -> Self {
        self.one_host_queue = true;
        self
    }

    /// It was made for a network that drops nothing, so a scenario's switches run PFC by default.
    pub const fn lossless(mut self) -> Self {
        self.lossless = true;
        self
    }

    /// Keeps class 0, which PFC then never pauses, for what its receivers send and for SYNs. Data
    /// is in class 1 by default.
    pub const fn control_class(mut self) -> Self {
        self.control_class = true;
        self.classes(2)
    }

    /// Makes the default marking what `ramp` gives for a port's rate, the idle RTT and the MTU.
    pub const fn ramp(mut self, ramp: fn(Rate, Span, Mtu) -> Ramp) -> Self {
        self.ramp = Some(ramp);
        self
    }

    /// Where its parameter `is_on`, receivers discard what is out of order, and a sender that
    /// [names a loss](crate::control::CongestionControl::take_lost) sends all outstanding data again.
    pub const fn go_back_n(mut self, is_on: &'static Parameter<bool>) -> Self {
        self.go_back_n = Some(is_on);
        self
    }

    /// Its senders ask the switches for a rate. TCP then sends requests without payload when none
    /// has left for an [interval](crate::control::CongestionControl::request_interval), and repeats
    /// a release until it is echoed. Buffers are deep by default, and other protocols are refused.
    pub const fn explicit_rate(mut self) -> Self {
        self.explicit_rate = true;
        self.ecn(EcnUse::Never)
            .acks_each_segment()
            .needs_line_rate()
            .alone("its switches hand out each link's whole rate, which other senders would not keep to")
    }

    /// Only a timeout of the fixed [`Transport::rto`] finds losses, so any reordering is borne.
    pub const fn timeouts_only(mut self) -> Self {
        self.timeouts_only = true;
        self
    }

    /// Makes [`Transport::rack`] the default, for a sender that goes on at full speed while it
    /// recovers, and so often loses a retransmission too.
    pub const fn rack(mut self) -> Self {
        self.rack = true;
        self
    }

    /// Its packets carry entropies that spread a connection over all equal paths.
    pub const fn sprays(mut self) -> Self {
        self.sprays = true;
        self
    }

    /// Its [queue](Self::queue) trims, and makes any marks. By default, buffers then hold three
    /// bandwidth-delay products, and the fixed timeout is seven round trips. Other protocols are refused.
    pub const fn expects_trimming(mut self) -> Self {
        self.expects_trimming = true;
        self.timeouts_only()
            .acks_each_segment()
            .needs_line_rate()
            .alone("its switches trim packets from a queue that is sized for its own senders")
    }

    /// Why it cannot run under PFC, if it cannot.
    #[doc(hidden)]
    pub fn pfc_conflict(&self) -> Option<&'static str> {
        if self.expects_trimming {
            return Some("its queue trims packets, which PFC would have to keep whole");
        }
        (self.classes > 1 && !self.control_class)
            .then_some("it picks each packet's class as that leaves, too late to obey a pause")
    }

    /// Its receivers delay no ACK.
    pub const fn acks_each_segment(mut self) -> Self {
        self.acks_each_segment = true;
        self
    }

    /// What its receiver sends is frequent enough to carry the ACKs. TCP sends its own only for a
    /// hole, the end of a message, or after the [delay](Transport::delayed_ack).
    pub const fn acks_in_feedback(mut self) -> Self {
        (self.acks_in_feedback, self.acks_each_segment) = (true, false);
        self
    }

    /// By default its first window is a bandwidth-delay product, and buffers hold two.
    pub const fn starts_at_line_rate(mut self) -> Self {
        self.starts_at_line_rate = true;
        self.needs_line_rate()
    }

    /// It reads [`Path::line_rate`], so a host on a real port must be told its rate.
    pub const fn needs_line_rate(mut self) -> Self {
        self.needs_line_rate = true;
        self
    }

    /// A flow and its ACKs must keep to one path, so spraying and Hedera are refused.
    pub const fn keeps_one_path(mut self) -> Self {
        self.keeps_one_path = true;
        self
    }

    /// Its senders are [told their task](crate::control::CongestionControl::on_task).
    pub const fn uses_tasks(mut self) -> Self {
        self.uses_tasks = true;
        self
    }

    /// Refuses a scenario that has other protocols too, `because` of this.
    pub const fn alone(mut self, because: &'static str) -> Self {
        self.alone_because = Some(because);
        self
    }

    /// Refuses a topology with more switches than this on a path.
    pub const fn max_switches(mut self, count: usize) -> Self {
        self.max_switches = Some(count);
        self
    }

    /// Refuses a host whose link is faster than this.
    pub const fn max_host_rate(mut self, rate: Rate) -> Self {
        self.max_host_rate = Some(rate);
        self
    }

    /// Saves the work for each packet that [`route`](crate::control::CongestionControl::route) and
    /// [`Ack::delivery_rate`](crate::control::Ack::delivery_rate) need, and so goes without them.
    pub const fn lean(mut self) -> Self {
        self.is_lean = true;
        self
    }
}

/// Profiles are known by their names.
impl PartialEq for Profile {
    fn eq(&self, other: &Self) -> bool {
        self.about.name == other.about.name
    }
}

impl Eq for Profile {}

impl fmt::Debug for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.about.name.fmt(f)
    }
}
