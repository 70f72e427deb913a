//! Our DCTCP beside that of Linux, which the guest's kernel has.

use super::inside;
use crate::cluster::whole;
use crate::support::{Folder, assert_near, number, port};

/// Linux and Weir share the port to h0, and have those to h3 and h5 to themselves. It is slow enough
/// for an emulated machine to keep the wall's time, as Linux's timers need.
const THREE_PORTS: &str = r#"
duration = "70s"
warmup = "25s"
switch = { buffer = "200pkt", ecn_threshold = "15pkt" }
transport = { kind = "dctcp", min_rto = "400ms" }
traffic = [{ kind = "long", from = ["h1", "h2", "h4", "h6"], to = ["h0", "h0", "h3", "h5"] }]
linux = [{ hosts = ["h1", "h4"], congestion_control = "dctcp", ecn = true }]

[topology]
kind = "custom"
rate = "2Mbps"
delay = "30ms"
link = [
  { a = "h0", b = "s0" },
  { a = "h1", b = "s0" },
  { a = "h2", b = "s0" },
  { a = "h3", b = "s0" },
  { a = "h4", b = "s0", rate = "10Mbps" },
  { a = "h5", b = "s0" },
  { a = "h6", b = "s0", rate = "10Mbps" },
]
"#;

#[test]
fn ours_and_linuxs_share_a_port_evenly_and_hold_the_same_queue_alone() {
    if !inside() {
        return;
    }
    let folder = Folder::with_scenario(THREE_PORTS);
    let run = || whole(folder.weir("run scenario.toml --target packet --json --out out --force"));
    // A run that was late throughout says nothing of either sender, so it is made again.
    let mut summary = run();
    for _ in 0..3 {
        if summary["problems"].to_string().contains("on average") {
            summary = run();
        }
    }
    println!("problems: {}", summary["problems"]);

    assert!(number(port(&summary, "s0:h0"), "/marks") > 0.0);
    let flows = folder.rows("out/flows.csv");
    let goodputs: [f64; 2] = [0, 1].map(|flow| flows[flow]["goodput_bps"].parse().unwrap());
    let half = (goodputs[0] + goodputs[1]) / 2.0;
    for (flow, goodput) in flows.iter().zip(goodputs) {
        assert_near(&flow["transport"], goodput, half, 0.25);
    }

    // DCTCP paper, 3.3: with exact timing, sqrt(2/W) of frames are marked, and here W is 37. Uneven
    // arrivals bring the first mark of a cycle sooner, and can halve that.
    let sawtooth = f64::sqrt(2.0 / 37.0);
    let [linux, ours] = ["s0:h3", "s0:h5"].map(|name| {
        let port = port(&summary, name);
        println!("{port}");
        assert!(number(port, "/utilization") > 0.98 && port["drops"] == 0);
        let marked = number(port, "/marks") / number(port, "/tx_packets");
        assert!((sawtooth / 3.0..sawtooth * 1.1).contains(&marked));
        number(port, "/queue_mean_pkts")
    });
    assert_near("queue", ours, linux, 0.1);
}
