//! Weir's switch on DPDK beside testpmd, and each policy beside ECN. All forward on one core.

use std::cell::RefCell;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use weir_pktgen::Policy;

use crate::circuit::{BURST, Circuit, open, rings};
use crate::namespace::have;
use crate::pairs::{Rounds, two_cores, verdict};

const WINDOW: Duration = Duration::from_secs(1);
/// The frames of 64 B that fill 10 Gb/s, in Mpps.
const TEN_GIGABITS: f64 = 14.88;

pub(crate) fn over_rings() -> bool {
    let [_, core] = two_cores();
    let ours = || ecn(1).run(&mut open(&rings()), core, WINDOW);
    beside_testpmd(&ours, &|| Testpmd::macswap(&rings(), core, 1), 0.5)
}

pub(crate) fn beside_l3fwd() -> bool {
    let Ok(program) = std::env::var("L3FWD") else {
        println!("  skipped: set L3FWD to the full path of DPDK's l3fwd");
        return false;
    };
    let ours = || ecn(1).run(&mut open(&rings()), two_cores()[1], WINDOW);
    let rounds = Rounds::take(&[&ours, &|| crate::l3fwd::mpps(&program, WINDOW)]);
    rounds.ratio(["weir, Mpps", "l3fwd, Mpps"]);
    true
}

/// A second testpmd, on the other core, sends each frame back by the port that it came from.
pub(crate) fn over_memif() -> bool {
    const BURSTS: u32 = 8;
    let [other_core, core] = two_cores();
    let reflected = |forward: &dyn Fn(&[String; 2]) -> f64| {
        let folder = tempfile::tempdir().unwrap();
        let socket = folder.path().join("memif").display().to_string();
        let ports = |role| {
            [0, 1].map(|id| {
                format!("net_memif{id},id={id},role={role},socket={socket},socket-abstract=no")
            })
        };
        let mode = "--port-topology loop --disable-link-check";
        let mut reflector = Testpmd::start(&ports("server"), other_core, mode);
        // A memif server can send nothing until its client has first polled, and would drop all.
        for command in [
            "set fwd io retry",
            "set burst tx delay 1 retry 1000000",
            "start",
        ] {
            reflector.tell(command);
        }
        forward(&ports("client"))
    };
    let ours = || reflected(&|ports| ecn(BURSTS).run(&mut open(ports), core, WINDOW));
    let theirs = || reflected(&|ports| Testpmd::macswap(ports, core, BURSTS));
    beside_testpmd(&ours, &theirs, 0.9)
}

pub(crate) fn by_policy() -> bool {
    let [_, core] = two_cores();
    // DPDK never frees the memory of a ring device, so all rounds share two.
    let (circuits, driver) = (Circuit::all(), &RefCell::new(open(&rings())));
    let runs = circuits
        .iter()
        .map(|c| move || c.run(&mut driver.borrow_mut(), core, WINDOW / 2));
    let runs: Vec<_> = runs.collect();
    let rounds = Rounds::take(&runs.iter().map(|run| run as _).collect::<Vec<_>>());
    let mut met = true;
    for (index, circuit) in circuits.iter().enumerate() {
        let name = circuit.name();
        let mpps = rounds.row(&format!("{name}, Mpps"), |round| round[index]);
        println!("    {:.2} times {TEN_GIGABITS} Mpps", mpps / TEN_GIGABITS);
        if circuit.policy != Policy::Ecn {
            let ecn = index - index % Policy::all().count();
            let label = format!("{name} / {}", circuits[ecn].name());
            let ratio = rounds.row(&label, |round| round[index] / round[ecn]);
            met &= verdict("at least 0.5", ratio >= 0.5);
        }
    }
    met
}

fn ecn(bursts: u32) -> Circuit {
    Circuit {
        policy: Policy::Ecn,
        circulating: bursts * BURST,
        standing: 0,
    }
}

fn beside_testpmd(ours: &dyn Fn() -> f64, theirs: &dyn Fn() -> f64, floor: f64) -> bool {
    if !have(&["dpdk-testpmd"]) {
        return false;
    }
    let rounds = Rounds::take(&[ours, theirs]);
    rounds.row("weir, Mpps", |pair| pair[0]);
    rounds.row("testpmd, Mpps", |pair| pair[1]);
    let ratio = rounds.row("weir / testpmd", |pair| pair[0] / pair[1]);
    verdict(&format!("at least {floor}"), ratio >= floor)
}

/// `dpdk-testpmd` at its prompt. It is killed when this is dropped.
struct Testpmd {
    child: Child,
    output: BufReader<ChildStdout>,
}

impl Testpmd {
    fn start(devices: &[String; 2], core: usize, mode: &str) -> Self {
        let arguments = format!(
            "-oL dpdk-testpmd --lcores 0@{core},1@{core} --no-huge --no-pci -m 256 --no-shconf \
             --no-telemetry --log-level *:error --vdev {} --vdev {} -- -i --burst {BURST} \
             --total-num-mbufs 6144 --no-mlockall --no-flush-rx {mode}",
            devices[0], devices[1]
        );
        let mut command = Command::new("stdbuf");
        command.args(arguments.split(' ')).stderr(Stdio::null());
        let command = command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        let mut testpmd = Self { child, output };
        testpmd.read_after("Done");
        testpmd
    }

    /// The rate in Mpps at which it swaps MAC addresses, with `bursts` circulating on each port.
    fn macswap(devices: &[String; 2], core: usize, bursts: u32) -> f64 {
        let mut testpmd = Self::start(devices, core, "--forward-mode macswap");
        testpmd.tell(&format!("start tx_first {bursts}"));
        sleep(WINDOW / 5);
        testpmd.mpps();
        sleep(WINDOW);
        let mpps = testpmd.mpps();
        assert!(mpps > 0.0, "testpmd forwarded nothing");
        mpps
    }

    /// The rate of both ports since this was last asked.
    fn mpps(&mut self) -> f64 {
        self.tell("show port stats all");
        let pps = [0, 1].map(|_| self.read_after("Tx-pps:").parse::<f64>().unwrap());
        pps.iter().sum::<f64>() / 1e6
    }

    fn tell(&mut self, command: &str) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{command}").unwrap();
    }

    /// The word that follows the next `label`, if any.
    fn read_after(&mut self, label: &str) -> String {
        for line in (&mut self.output).lines() {
            if let Some((_, rest)) = line.unwrap().split_once(label) {
                return rest.split_whitespace().next().unwrap_or_default().into();
            }
        }
        panic!("testpmd ended before it printed {label:?}");
    }
}

impl Drop for Testpmd {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
