//! The contract between a node and its driver.

use crate::{Room, Time, Train, Transit};

/// A port of one node, counted from 0.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    serde::Serialize,
    serde::Deserialize,
)]
pub struct PortId(pub u16);

impl PortId {
    /// The port's position in a list of ports.
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

/// An owned Ethernet frame, without FCS. It goes back to its driver through [`Io::send`] or
/// [`Io::free`]; one that is merely dropped is lost to its pool.
pub trait Frame {
    /// Whether frames hold all their bytes. Simulated ones hold only the headers.
    const HAS_PAYLOAD: bool = true;

    /// The bytes held.
    fn bytes(&self) -> &[u8];

    /// The bytes held, to edit in place.
    fn bytes_mut(&mut self) -> &mut [u8];

    /// The frame's length on the link.
    fn size(&self) -> usize {
        self.bytes().len()
    }

    /// When the frame reached this node, if its driver notes that in the frame.
    #[inline]
    fn arrival(&self) -> Option<Time> {
        None
    }

    /// Whether the device that received the frame found its TCP checksum right.
    #[inline]
    fn is_checked(&self) -> bool {
        false
    }
}

impl Frame for Vec<u8> {
    fn bytes(&self) -> &[u8] {
        self
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        self
    }
}

/// What a driver lends a node: a pool of frames, and the links that leave the node.
pub trait Io {
    /// The driver's kind of frame.
    type Frame: Frame;

    /// A frame of `size` bytes with stale contents, or `None` when the pool is empty.
    fn alloc(&mut self, size: usize) -> Option<Self::Frame>;

    /// Returns a frame to the pool.
    fn free(&mut self, frame: Self::Frame);

    /// False while the device behind `port` is backed up; frames then wait in the node.
    fn has_room(&self, port: PortId) -> bool;

    /// Puts a frame on the link of `port`. `due` may be earlier than that of the frame before.
    fn send(&mut self, port: PortId, transit: Transit, frame: Self::Frame);

    /// Sends what `next` gives, for as long as `port` has room. Weir's own nodes send
    /// [trains](Io::send_train) instead, so those are what a driver should make quick.
    #[inline(always)]
    fn send_burst(
        &mut self,
        port: PortId,
        mut next: impl FnMut() -> Option<(Transit, Self::Frame)>,
    ) {
        while self.has_room(port)
            && let Some((transit, frame)) = next()
        {
            self.send(port, transit, frame);
        }
    }

    /// What `port` takes in one [`Io::send_train`], if this driver gains by trains.
    #[inline(always)]
    #[doc(hidden)]
    fn room(&self, _port: PortId) -> Option<Room> {
        None
    }

    /// Sends one frame for each place in `train`, which fits the port's [room](Io::room).
    #[inline]
    #[doc(hidden)]
    fn send_train(
        &mut self,
        port: PortId,
        train: &Train,
        frames: impl Iterator<Item = Self::Frame>,
    ) {
        for (transit, frame) in train.transits().zip(frames) {
            self.send(port, transit, frame);
        }
    }

    /// Leaves the TCP checksum of `frame` to the device behind `port`, if that offers to fill it
    /// in. The frame must be complete, with neither IPv4 options nor a shim.
    #[inline]
    fn offload_checksum(&mut self, _port: PortId, _frame: &mut Self::Frame) -> bool {
        false
    }

    /// A copy of `frame`, or `None` when the pool is empty.
    fn duplicate(&mut self, frame: &Self::Frame) -> Option<Self::Frame> {
        let mut copy = self.alloc(frame.size())?;
        copy.bytes_mut().copy_from_slice(frame.bytes());
        Some(copy)
    }
}

/// A switch or a host. The times that a driver passes never decrease.
///
/// A node that is called late does its overdue work in order, each piece at the time it was
/// due, so a driver need not call at every deadline to get exact departures.
pub trait Node<F: Frame> {
    /// Takes a frame that arrived on `port` at `now`.
    fn receive(&mut self, now: Time, port: PortId, frame: F, io: &mut impl Io<Frame = F>);

    /// Takes frames that arrived together.
    #[inline]
    fn receive_burst(
        &mut self,
        now: Time,
        port: PortId,
        frames: impl Iterator<Item = F>,
        io: &mut impl Io<Frame = F>,
    ) {
        frames.for_each(|frame| self.receive(now, port, frame, io));
    }

    /// Does all the work that is due by `now`.
    fn advance(&mut self, now: Time, io: &mut impl Io<Frame = F>);

    /// When work is next due, or [`Time::NEVER`]. It stays in the past while a port has no room.
    fn deadline(&self) -> Time;

    /// A hint that the node will soon be called, with these `arrivals`. It is given once for each
    /// `depth` below [`DEPTHS`](crate::cache::DEPTHS), in order. The node may read what it fetched
    /// at the depth before, and fetches what that points to.
    #[doc(hidden)]
    #[inline]
    fn prefetch(&mut self, _depth: u8, _arrivals: &[F]) {}

    /// Gives back every frame that the node still holds, as the driver shuts down.
    fn release(&mut self, io: &mut impl Io<Frame = F>);
}
