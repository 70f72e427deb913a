//! DPDK's example router, with frames that circulate on two rings.

use std::fs::File;
use std::os::fd::{AsRawFd, OwnedFd};
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use nix::sys::socket::{self, AddressFamily, SockFlag, SockType, UnixAddr};
use nix::unistd::{read, write};
use pcap_file::pcap::{PcapPacket, PcapWriter};
use weir_wire::header::{Ecn, Ethernet, Ipv4};
use zerocopy::IntoBytes;

use crate::circuit::BURST;
use crate::pairs::two_cores;

/// It is killed when this is dropped.
struct Router(Child);

impl Drop for Router {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// The rate of `program` over `window`, in Mpps.
///
/// It makes no frames, so a second core reads a burst for each ring from a file, and sends it into
/// that ring's second queue. Its default routes take 198.18.N.0/24 to port N.
pub(crate) fn mpps(program: &str, window: Duration) -> f64 {
    let (folder, [other_core, core]) = (tempfile::tempdir().unwrap(), two_cores());
    let mut seeds = PcapWriter::new(File::create(folder.path().join("seeds")).unwrap()).unwrap();
    for port in (0..2).flat_map(|port| [port; BURST as usize]) {
        let (src, dst) = ([10, 0, 0, 1].into(), [198, 18, port, 1].into());
        let ip = Ipv4::new(src, dst, Ipv4::TCP, Ecn::Capable0, 26);
        let frame = [
            &[0; 12][..],
            &Ethernet::IPV4.to_be_bytes(),
            ip.as_bytes(),
            &[0; 26],
        ]
        .concat();
        (seeds.write_packet(&PcapPacket::new(Duration::ZERO, 60, &frame))).unwrap();
    }
    let arguments = format!(
        "--lcores 0@{core},1@{other_core} --no-huge --no-pci -m 512 --log-level *:error \
         --vdev net_ring0 --vdev net_ring1 --vdev net_pcap0,rx_pcap=seeds,tx_pcap=0,tx_pcap=1 \
         -- -p 7 -P --parse-ptype --config (0,0,0),(0,1,0),(1,0,0),(1,1,0),(2,0,1)"
    );
    let mut command = Command::new(program);
    command.args(arguments.split(' ')).current_dir(&folder);
    command
        .env("RUNTIME_DIRECTORY", folder.path())
        .stdout(Stdio::null());
    let mut router = Router(command.spawn().unwrap());

    let (family, kind) = (AddressFamily::Unix, SockType::SeqPacket);
    let telemetry = socket::socket(family, kind, SockFlag::empty(), None).unwrap();
    let address = UnixAddr::new(&folder.path().join("dpdk/rte/dpdk_telemetry.v2")).unwrap();
    let mut wait = || {
        assert!(router.0.try_wait().unwrap().is_none(), "l3fwd has ended");
        sleep(window / 5);
    };
    while socket::connect(telemetry.as_raw_fd(), &address).is_err() {
        wait();
    }
    reply(&telemetry);
    while sent(&telemetry) < 1_000_000 {
        wait();
    }
    let (before, started) = (sent(&telemetry), Instant::now());
    sleep(window);
    (sent(&telemetry) - before) as f64 / started.elapsed().as_secs_f64() / 1e6
}

fn reply(telemetry: &OwnedFd) -> serde_json::Value {
    let mut message = vec![0; 16 << 10];
    let len = read(telemetry, &mut message).unwrap();
    serde_json::from_slice(&message[..len]).unwrap()
}

/// The frames that both rings have taken.
fn sent(telemetry: &OwnedFd) -> u64 {
    let of = |port| {
        write(telemetry, format!("/ethdev/stats,{port}").as_bytes()).unwrap();
        reply(telemetry)["/ethdev/stats"]["opackets"]
            .as_u64()
            .unwrap_or(0)
    };
    of(0) + of(1)
}
