//! Recording a node's ports to pcapng, under any driver.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use pcap_file::pcapng::PcapNgWriter;
use pcap_file::pcapng::blocks::enhanced_packet::{EnhancedPacketBlock, EnhancedPacketOption};
use pcap_file::pcapng::blocks::interface_description::{
    InterfaceDescriptionBlock, InterfaceDescriptionOption,
};
use pcap_file::{DataLink, Endianness, PcapError};
use weir_wire::{Frame, Io, Node, PortId, Time, Transit, header};

/// A capture file could not be written.
#[derive(Debug, thiserror::Error)]
#[error("cannot write the capture {}: {cause}", path.display())]
pub struct CaptureError {
    path: PathBuf,
    cause: io::Error,
}

/// A node whose chosen ports are recorded: what they send, at the time of its first bit, and
/// what they receive. With no port tapped, it only passes calls on.
#[doc(alias("pcap", "capture"))]
pub struct Tapped<N> {
    node: N,
    recorders: Vec<Recorder>,
}

impl<N> Tapped<N> {
    /// Wraps `node`, with no port tapped.
    pub fn new(node: N) -> Self {
        let recorders = Vec::new();
        Self { node, recorders }
    }

    /// Records `ports`, each under its name, in a new file. Call again for further files.
    ///
    /// `epoch` is the Unix time of [`Time::ZERO`]; zero keeps the driver's own times.
    pub fn tap(
        &mut self,
        path: &Path,
        ports: &[(PortId, &str)],
        epoch: Duration,
    ) -> Result<(), CaptureError> {
        let recorder = Recorder::create(path, ports, epoch).map_err(|cause| CaptureError {
            path: path.to_owned(),
            cause,
        })?;
        self.recorders.push(recorder);
        Ok(())
    }

    /// The node inside.
    pub fn inner(&self) -> &N {
        &self.node
    }

    /// The node inside.
    pub fn inner_mut(&mut self) -> &mut N {
        &mut self.node
    }

    /// The node inside. Call [`Tapped::finish`] first, to hear of failed writes.
    pub fn into_inner(self) -> N {
        self.node
    }

    /// Closes every file, and reports the first write that failed.
    pub fn finish(&mut self) -> Result<(), CaptureError> {
        let outcomes: Vec<_> = self.recorders.drain(..).map(Recorder::close).collect();
        outcomes.into_iter().collect()
    }

    fn write_staged(&mut self) {
        self.recorders.iter_mut().for_each(Recorder::write_staged);
    }

    #[cold]
    fn receive_tapped<F: Frame>(
        &mut self,
        now: Time,
        port: PortId,
        frame: F,
        io: &mut impl Io<Frame = F>,
    ) where
        N: Node<F>,
    {
        let recorders = &mut self.recorders;
        let mut tap = Tap { io, recorders };
        // Overdue departures belong before this arrival in the file.
        if self.node.deadline() < now {
            self.node.advance(now, &mut tap);
        }
        tap.stage(now, port, Direction::Inbound, &frame);
        self.node.receive(now, port, frame, &mut tap);
        self.write_staged();
    }

    #[cold]
    fn advance_tapped<F: Frame>(&mut self, now: Time, io: &mut impl Io<Frame = F>)
    where
        N: Node<F>,
    {
        let recorders = &mut self.recorders;
        self.node.advance(now, &mut Tap { io, recorders });
        self.write_staged();
    }
}

impl<F: Frame, N: Node<F>> Node<F> for Tapped<N> {
    #[inline]
    fn receive(&mut self, now: Time, port: PortId, frame: F, io: &mut impl Io<Frame = F>) {
        if self.recorders.is_empty() {
            self.node.receive(now, port, frame, io);
        } else {
            self.receive_tapped(now, port, frame, io);
        }
    }

    #[inline]
    fn receive_burst(
        &mut self,
        now: Time,
        port: PortId,
        frames: impl Iterator<Item = F>,
        io: &mut impl Io<Frame = F>,
    ) {
        if self.recorders.is_empty() {
            self.node.receive_burst(now, port, frames, io);
        } else {
            frames.for_each(|frame| self.receive_tapped(now, port, frame, io));
        }
    }

    #[inline]
    fn advance(&mut self, now: Time, io: &mut impl Io<Frame = F>) {
        if self.recorders.is_empty() {
            self.node.advance(now, io);
        } else {
            self.advance_tapped(now, io);
        }
    }

    #[inline]
    fn deadline(&self) -> Time {
        self.node.deadline()
    }

    #[inline]
    fn prefetch(&mut self, depth: u8, arrivals: &[F]) {
        if depth == 0 {
            weir_wire::cache::prefetch(&self.recorders);
        }
        self.node.prefetch(depth, arrivals);
    }

    fn release(&mut self, io: &mut impl Io<Frame = F>) {
        self.node.release(io);
    }
}

/// The driver's [`Io`], with a copy taken of what is sent.
struct Tap<'a, I> {
    io: &'a mut I,
    recorders: &'a mut [Recorder],
}

impl<I: Io> Tap<'_, I> {
    fn stage(&mut self, at: Time, port: PortId, direction: Direction, frame: &I::Frame) {
        for recorder in &mut *self.recorders {
            recorder.stage(at, port, direction, frame);
        }
    }
}

impl<I: Io> Io for Tap<'_, I> {
    type Frame = I::Frame;

    fn alloc(&mut self, size: usize) -> Option<I::Frame> {
        self.io.alloc(size)
    }

    fn free(&mut self, frame: I::Frame) {
        self.io.free(frame);
    }

    fn has_room(&self, port: PortId) -> bool {
        self.io.has_room(port)
    }

    // `offload_checksum` is not passed on, so that a capture shows the checksums that were sent.

    fn send(&mut self, port: PortId, transit: Transit, frame: I::Frame) {
        self.stage(transit.start, port, Direction::Outbound, &frame);
        self.io.send(port, transit, frame);
    }

    fn duplicate(&mut self, frame: &I::Frame) -> Option<I::Frame> {
        self.io.duplicate(frame)
    }
}

/// The low two bits of pcapng's `epb_flags`.
#[derive(Clone, Copy)]
enum Direction {
    Inbound = 1,
    Outbound = 2,
}

struct Record {
    at: Time,
    interface: u32,
    direction: Direction,
    bytes: Range<usize>,
}

/// One file.
struct Recorder {
    path: PathBuf,
    /// After a failed write, the error takes the file's place.
    file: io::Result<PcapNgWriter<BufWriter<File>>>,
    /// The port of each interface in the file.
    ports: Vec<PortId>,
    epoch: Duration,
    latest: Time,
    /// The frames of one call, sorted before they are written, since a late node catches up port by
    /// port.
    staged: Vec<Record>,
    staged_bytes: Vec<u8>,
}

impl Recorder {
    fn create(path: &Path, ports: &[(PortId, &str)], epoch: Duration) -> io::Result<Self> {
        let file = BufWriter::with_capacity(1 << 16, File::create(path)?);
        let mut file = PcapNgWriter::with_endianness(file, Endianness::Little).map_err(io_error)?;
        for (_, name) in ports {
            let mut interface = InterfaceDescriptionBlock::new(DataLink::ETHERNET, 0);
            interface.options = vec![
                InterfaceDescriptionOption::IfName(Cow::Borrowed(name)),
                InterfaceDescriptionOption::IfTsResol(9),
            ];
            file.write_pcapng_block(interface).map_err(io_error)?;
        }
        Ok(Self {
            path: path.to_owned(),
            file: Ok(file),
            ports: ports.iter().map(|port| port.0).collect(),
            epoch,
            latest: Time::ZERO,
            staged: Vec::new(),
            staged_bytes: Vec::new(),
        })
    }

    fn stage<F: Frame>(&mut self, at: Time, port: PortId, direction: Direction, frame: &F) {
        let Some(interface) = self.ports.iter().position(|&tapped| tapped == port) else {
            return;
        };
        let start = self.staged_bytes.len();
        if F::HAS_PAYLOAD {
            self.staged_bytes.extend_from_slice(frame.bytes());
        } else {
            let whole = header::complete(frame.bytes(), frame.size());
            self.staged_bytes.extend(whole);
        }
        self.staged.push(Record {
            at,
            interface: interface as u32,
            direction,
            bytes: start..self.staged_bytes.len(),
        });
    }

    fn write_staged(&mut self) {
        self.staged.sort_by_key(|record| record.at);
        for record in self.staged.drain(..) {
            let Ok(file) = &mut self.file else { break };
            // A frame that waited for its device can be dated before those already written.
            self.latest = self.latest.max(record.at);
            let data = &self.staged_bytes[record.bytes];
            let written = file.write_pcapng_block(EnhancedPacketBlock {
                interface_id: record.interface,
                timestamp: self.epoch + Duration::from_nanos(self.latest.elapsed().as_nanos()),
                original_len: data.len() as u32,
                data: Cow::Borrowed(data),
                options: vec![EnhancedPacketOption::Flags(record.direction as u32)],
            });
            if let Err(error) = written {
                self.file = Err(io_error(error));
            }
        }
        self.staged_bytes.clear();
    }

    fn close(self) -> Result<(), CaptureError> {
        let path = self.path;
        self.file
            .and_then(|file| file.into_inner().flush())
            .map_err(|cause| CaptureError { path, cause })
    }
}

fn io_error(error: PcapError) -> io::Error {
    match error {
        PcapError::IoError(cause) => cause,
        other => io::Error::other(other),
    }
}

#[cfg(test)]
mod tests;
