//! The simulator on large fabrics: beside htsim, beside itself on fewer hosts, and on two threads.

use std::process::{Command, Stdio};
use std::time::Instant;

use nix::sys::resource::{UsageWho, getrusage};

use crate::pairs::{Rounds, verdict};
use crate::simulator::{FAT_TREE, simulate_on};

/// A fat-tree of 100 Gb/s in which every host sends `bytes` to the one half way round.
struct Permutation {
    k: u64,
    bytes: u64,
}

const SMALL: Permutation = Permutation {
    k: 8,
    bytes: 2_000_000,
};
const MEDIUM: Permutation = Permutation { k: 16, ..SMALL };
const LARGE: Permutation = Permutation {
    k: 32,
    bytes: 500_000,
};

const PFABRIC: &str =
    "transport = { kind = 'pfabric', handshake = false }\nswitch.balance = 'spray'";
/// As htsim is told below. Its queue of 8 counts the packet being sent.
const NDP: &str = "transport = { kind = 'ndp', handshake = false, ndp_window = 120 }
                   switch = { ndp_queue = 7, ndp_header_turns = 100000 }";

impl Permutation {
    fn hosts(&self) -> u64 {
        self.k.pow(3) / 4
    }

    /// The seconds that Weir takes.
    fn weir(&self, transport: &str, threads: usize) -> f64 {
        let (Self { k, bytes }, half, last) = (self, self.hosts() / 2, self.hosts() - 1);
        let (first, second) = (
            format!("'h0..h{}'", half - 1),
            format!("'h{half}..h{last}'"),
        );
        let text = format!(
            "topology = {{ kind = 'fat-tree', k = {k}, rate = '100Gbps', delay = '1us', jitter = '0ns' }}
             {transport}
             traffic = [{{ kind = 'flow', from = {first}, to = {second}, bytes = {bytes} }},
                        {{ kind = 'flow', from = {second}, to = {first}, bytes = {bytes} }}]"
        );
        let (records, seconds) = simulate_on(threads, &text, &[]);
        assert!(records.flows.iter().all(|flow| flow.acked.0 == *bytes));
        seconds
    }

    /// The seconds that `htsim_ndp` takes.
    fn htsim(&self, program: &str) -> f64 {
        let (folder, hosts, bytes) = (tempfile::tempdir().unwrap(), self.hosts(), self.bytes);
        let flows = (0..hosts).map(|from| {
            let (to, id) = ((from + hosts / 2) % hosts, from + 1);
            format!("{from}->{to} id {id} start 0 size {bytes}\n")
        });
        let matrix = format!(
            "Nodes {hosts}\nConnections {hosts}\n{}",
            String::from_iter(flows)
        );
        std::fs::write(folder.path().join("flows.cm"), matrix).unwrap();
        let arguments = format!(
            "-nodes {hosts} -tm flows.cm -linkspeed 100000 -hop_latency 1 -mtu 1474 -q 8 -cwnd 120 \
             -strat perm -end 1000"
        );
        let (mut command, started) = (Command::new(program), Instant::now());
        let output = command
            .args(arguments.split(' '))
            .current_dir(&folder)
            .output();
        let seconds = started.elapsed().as_secs_f64();
        let output = String::from_utf8(output.unwrap().stdout).unwrap();
        assert_eq!(output.matches("finished at").count() as u64, hosts);
        seconds
    }
}

pub(crate) fn beside_htsim() -> bool {
    let Ok(program) = std::env::var("HTSIM") else {
        println!("  skipped: set HTSIM to the full path of htsim's htsim_ndp");
        return false;
    };
    let met = [SMALL, MEDIUM].map(|case| {
        let rounds = Rounds::take_few(&[&|| case.htsim(&program), &|| case.weir(NDP, 1)]);
        let ratio = rounds.ratio([&format!("{} hosts: htsim, seconds", case.hosts()), "weir"]);
        verdict("at least 20", ratio >= 20.0)
    });
    met == [true; 2]
}

pub(crate) fn by_hosts() -> bool {
    let cases = [SMALL, MEDIUM, LARGE];
    let [small, medium, large] = cases.each_ref().map(|case| {
        let packets = case.hosts() * case.bytes.div_ceil(1436);
        move || case.weir(PFABRIC, 1) * 1e6 / packets as f64
    });
    let rounds = Rounds::take_few(&[&small, &medium, &large]);
    rounds.row("128 hosts, us a data packet", |round| round[0]);
    let met = [(1, 1.4), (2, 1.8)].map(|(index, most)| {
        rounds.row(&format!("{} hosts", cases[index].hosts()), |round| {
            round[index]
        });
        let ratio = rounds.row("ratio", |round| round[index] / round[0]);
        verdict(&format!("at most {most}"), ratio <= most)
    });
    met == [true; 2]
}

pub(crate) fn by_threads() -> bool {
    let rounds = Rounds::take_few(&[&|| MEDIUM.weir(PFABRIC, 1), &|| MEDIUM.weir(PFABRIC, 2)]);
    let ratio = rounds.ratio(["one thread, seconds", "two threads"]);
    verdict("at least 1.7", ratio >= 1.7)
}

/// `weir run` as people call it, with its result files and its report.
pub(crate) fn a_million_flows() -> bool {
    let seconds = |flows: usize| {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("tree.toml"), FAT_TREE).unwrap();
        let arguments = format!("run tree.toml --set traffic.0.flows={flows} --out out");
        let (mut command, started) = (Command::new(env!("CARGO_BIN_EXE_weir")), Instant::now());
        command.args(arguments.split(' ')).stdout(Stdio::null());
        assert!(command.current_dir(&folder).status().unwrap().success());
        started.elapsed().as_secs_f64()
    };
    let rounds = Rounds::take_few(&[&|| seconds(1_000_000), &|| seconds(100_000)]);
    let scales = verdict(
        "at most 12",
        rounds.ratio(["a million flows, seconds", "a tenth"]) <= 12.0,
    );
    let mebibytes = getrusage(UsageWho::RUSAGE_CHILDREN).unwrap().max_rss() / 1024;
    println!("  peak memory of any program run so far: {mebibytes} MiB");
    verdict("under 2 GiB", mebibytes < 2048) && scales
}
