//! Frames that went through a real `simple_switch`, with what came out.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use weir_controller::bmv2::{PortTotals, Report, Switch};
use weir_ports::{Backend, Driver, PortOptions, PortSpec};
use weir_wire::{Frame, Io, Node, PortId, Time, Transit};

use super::case::{self, Case, PORTS};
use super::traffic::Traffic;
use super::{from_hex, start, to_hex};
use crate::namespace::Namespace;

/// The most frames in the switch at once, which no ring on the way is too small for.
const WINDOW: usize = 100;
const PATIENCE: Duration = Duration::from_secs(20);

/// One frame's way through BMv2.
#[derive(Clone)]
pub(super) struct Passage {
    pub(super) input: Vec<u8>,
    /// With its report in front.
    returned: Vec<u8>,
}

impl Passage {
    pub(super) fn report(&self) -> Report {
        Report::split(&self.returned).unwrap().0
    }

    pub(super) fn output(&self) -> &[u8] {
        &self.returned[Report::LEN..]
    }

    pub(super) fn output_mut(&mut self) -> &mut [u8] {
        &mut self.returned[Report::LEN..]
    }

    /// The frame's length, its bytes, the report, its bytes XOR those that came out, and the length
    /// of those if it is another. Zeros at the end are left out.
    pub(super) fn to_line(&self) -> String {
        let trimmed = |bytes: &[u8]| {
            let last = bytes.iter().rposition(|&byte| byte != 0);
            to_hex(&bytes[..last.map_or(0, |last| last + 1)])
        };
        let (input, report) = (&self.input, to_hex(&self.returned[..Report::LEN]));
        let changes = trimmed(&xor(input, self.output()));
        let line = format!("{},{},{report},{changes}", input.len(), trimmed(input));
        match self.output().len() {
            length if length == input.len() => line,
            length => format!("{line},{length}"),
        }
    }

    pub(super) fn from_line(line: &str) -> Self {
        let fields: Vec<_> = line.split(',').collect();
        let [input, changes] = [fields[1], fields[3]].map(|hex| {
            let mut bytes = from_hex(hex);
            bytes.resize(fields[0].parse().unwrap(), 0);
            bytes
        });
        let mut output = xor(&input, &changes);
        output.resize(fields.get(4).unwrap_or(&fields[0]).parse().unwrap(), 0);
        let returned = [from_hex(fields[2]), output].concat();
        Self { input, returned }
    }
}

fn xor(a: &[u8], b: &[u8]) -> Vec<u8> {
    a.iter().zip(b).map(|(a, b)| a ^ b).collect()
}

/// Sends that many `frames` through the program. Gives them in the order in which ingress took
/// them, and each port's counters afterwards.
pub(super) fn exchange(
    namespace: &Namespace,
    case: Case,
    seed: u64,
    frames: usize,
) -> (Vec<Passage>, Vec<PortTotals>) {
    let mut driver = Driver::new(4 * WINDOW).unwrap();
    let theirs = ["p0", "p1", "p2", "p3"];
    for (port, theirs) in theirs.into_iter().enumerate() {
        let (backend, interface) = (Backend::Packet, format!("test{port}"));
        namespace.link(&interface, namespace, theirs, "mtu 1600");
        let spec = PortSpec { backend, interface };
        let opened = namespace.enter(|| driver.open(0, &spec, &PortOptions::default()));
        opened.unwrap();
    }
    let mut process = start(namespace, case.kind, &theirs);
    let client = namespace.enter(|| process.connect()).unwrap();
    let (config, features) = (case::config(case), case::features(case));
    let switch = Switch::load_with_features(client, &config, &features, case.environment());
    let mut switch = switch.unwrap();

    let mut traffic = Traffic::new(case, seed);
    let (mut cables, mut due) = ([Cables::default()], Instant::now());
    let (mut inside, mut numbers) = (HashMap::new(), [0; PORTS as usize]);
    let mut passages = Vec::new();
    while passages.len() < frames {
        let window = traffic.window().unwrap_or(WINDOW);
        let may_send = inside.len() < window.min(frames - passages.len());
        if may_send && Instant::now() >= due {
            let (port, frame) = traffic.frame();
            numbers[port.index()] += 1;
            inside.insert((port, numbers[port.index()]), frame.clone());
            cables[0].outgoing = Some((port, frame));
            due = Instant::now() + traffic.gap();
        }
        if driver.turn(|| Time::ZERO, &mut cables) == 0 {
            process.check().unwrap();
            assert!(due.elapsed() < PATIENCE, "BMv2 kept {inside:02x?}");
            driver.wait(match may_send {
                true => due.saturating_duration_since(Instant::now()),
                false => Duration::from_millis(100),
            });
        }
        for returned in cables[0].incoming.drain(..) {
            let (report, output) = Report::split(&returned).unwrap();
            if report.admitted.is_some() {
                traffic.hear(report.egress_port, output);
            }
            let input = inside.remove(&(report.ingress_port, report.received));
            let input = input.unwrap();
            passages.push(Passage { input, returned });
        }
    }
    passages.sort_by_key(|passage| (passage.report().arrived, passage.report().enqueued));
    let totals = (0..PORTS).map(|port| switch.totals(PortId(port)).unwrap());
    (passages, totals.collect())
}

/// The far ends of the switch's ports.
#[derive(Default)]
struct Cables {
    outgoing: Option<(PortId, Vec<u8>)>,
    incoming: Vec<Vec<u8>>,
}

impl<F: Frame> Node<F> for Cables {
    fn receive(&mut self, _: Time, _: PortId, frame: F, io: &mut impl Io<Frame = F>) {
        self.incoming.push(frame.bytes().to_vec());
        io.free(frame);
    }

    fn advance(&mut self, now: Time, io: &mut impl Io<Frame = F>) {
        if let Some((port, bytes)) = self.outgoing.take() {
            let mut frame = io.alloc(bytes.len()).unwrap();
            frame.bytes_mut().copy_from_slice(&bytes);
            let (start, due) = (now, now);
            io.send(port, Transit { start, due }, frame);
        }
    }

    fn deadline(&self) -> Time {
        self.outgoing.as_ref().map_or(Time::NEVER, |_| Time::ZERO)
    }

    fn release(&mut self, _: &mut impl Io<Frame = F>) {}
}
