//! `weir pktgen` and `weir bench`.

use nix::sys::signal::Signal;

use crate::daemon::Daemon;
use crate::support::{Ended, Folder, cores_to_myself, number, share_cores};
use crate::switch::summary_of;
use crate::wiring::{Wiring, have_dpdk};

/// Fewer frames than one burst, so that even a generator that stalls sends them all.
pub(crate) const SIXTY_FRAMES: &str = "--rate 1.2Kpps --duration 50ms";

#[test]
fn frames_of_every_kind_cross_a_switch_at_the_rate_asked() {
    let (Some(wiring), _cores) = (Wiring::veth("xdp", "xdp", ""), share_cores()) else {
        return;
    };
    let switch = wiring.switch("--delay 3ms --route 198.18.0.1=a --route default=b");
    for (options, mean_size) in [
        ("--size imix", 4342.0 / 12.0),
        ("--policy pfabric --size 1518", 1518.0),
        ("--policy rcp", 70.0),
        ("--policy d3", 106.0),
        ("--policy pdq --size 300B", 300.0),
    ] {
        let summary = wiring.pktgen(&format!("{SIXTY_FRAMES} {options}"));
        assert_eq!(summary["frames"]["sent"], 60, "{options}");
        assert_eq!(summary["frames"]["received"], 60, "{options}");
        for (rate, size) in [("l2_bps", mean_size), ("l1_bps", mean_size + 20.0)] {
            let found = number(&summary["received"][rate], "");
            assert!((found - 1200.0 * size * 8.0).abs() < 1.0, "{summary:#}");
        }
        assert!(number(&summary, "/latency_ns/min") >= 2.99e6);
        assert!(summary["limit"].is_null());
    }
    assert_eq!(summary_of(switch)["ports"][1]["tx_packets"], 300);
}

#[test]
fn the_faults_that_a_switch_injects_are_those_counted() {
    let (Some(wiring), _cores) = (Wiring::veth("xdp", "xdp", ""), share_cores()) else {
        return;
    };
    let switch = wiring.switch("--loss 10% --duplicate 10% --reorder 20% --reorder-delay 20ms");
    let summary = wiring.pktgen("--rate 2Kpps --duration 120ms --flows 4");
    let port = &summary_of(switch)["ports"][1];
    let frames = &summary["frames"];
    assert_eq!(frames["lost"], port["drops_by_cause"]["injected_loss"]);
    assert_eq!(frames["duplicates"], port["duplicated"]);
    for count in ["lost", "duplicates", "reordered"] {
        assert_ne!(frames[count], 0, "{count}");
    }
}

#[test]
fn a_listener_counts_what_another_sends() {
    let (Some(wiring), _cores) = (Wiring::veth("xdp", "xdp", ""), share_cores()) else {
        return;
    };
    let listener = Daemon::weir(&wiring.namespace, "pktgen --port packet:a --listen");
    let sender = wiring.weir(&format!("pktgen --port xdp:ta {SIXTY_FRAMES}"));
    assert!(sender.with_status(0).stderr.contains("with --listen"));
    let heard = Ended::from(listener.stop(Signal::SIGINT)).with_status(0);
    let words: Vec<_> = heard.stdout.split_whitespace().collect();
    let text = words.join(" ");
    assert!(
        text.contains("received 60 ") && text.contains("lost 0 "),
        "{text}"
    );
}

#[test]
fn a_generator_owns_up_to_being_slow_and_ends_cleanly_on_a_signal() {
    let (Some(wiring), _cores) = (Wiring::veth("xdp", "xdp", ""), share_cores()) else {
        return;
    };
    let looped = "pktgen --port xdp:a --port xdp:ta --json";
    let slow = wiring.weir(&format!("{looped} --rate 400G --duration 50ms"));
    assert!(slow.stderr.contains("could send no faster"), "{slow:?}");
    assert_eq!(slow.json()["limit"], "generator");

    let generator = Daemon::weir(&wiring.namespace, &format!("{looped} --rate 100pps"));
    let ended = Ended::from(generator.stop(Signal::SIGINT)).with_status(0);
    assert_eq!(ended.json()["frames"]["lost"], 0);
}

#[test]
fn the_search_stays_below_what_another_switch_can_carry() {
    let (Some(wiring), _alone) = (Wiring::veth("xdp", "xdp", ""), cores_to_myself()) else {
        return;
    };
    let _switch = wiring.switch("--rate 20M --buffer 20pkt");
    let search = "bench --size 1518 --line-rate 100M --trial 100ms --resolution 20% --json";
    let found = wiring.test(search).with_status(0).json();
    assert_eq!(found["switch"], "external");
    let row = &found["results"][0];
    // The link sends 1,625 frames a second, and the buffer holds a trial's last 21.
    assert!(number(row, "/rate/pps") < 2.0 * 1625.0, "{row:#}");
    assert_ne!(row["limit"], "line-rate");
    let share = number(row, "/rate/pps") * 1538.0 * 8.0 / 25e9;
    assert!((number(row, "/share_of/25GbE") / share - 1.0).abs() < 1e-9);
    assert!(number(row, "/latency_ns/p50") >= 615e3);
}

#[test]
fn a_bench_whose_frames_never_return_is_invalid() {
    if let Some(wiring) = Wiring::veth("packet", "xdp", "") {
        let ended = wiring.test("bench --size 64 --line-rate 1M --trial 10ms");
        assert!(ended.stdout.contains("no rate passed"), "{ended:?}");
        ended.failed(3, "check with `weir pktgen`");
    }
}

#[test]
#[cfg_attr(not(feature = "dpdk"), ignore = "needs --features dpdk")]
fn with_dpdk_the_bench_needs_no_ports_and_stores_its_results() {
    if !have_dpdk() {
        return;
    }
    let folder = Folder::with_scenario("");
    let search = "bench --size 64,imix --policy ecn,pdq --trial 20ms --resolution 30% --out out";
    let table = folder.weir(search).with_status(0).stdout;
    assert!(table.contains("\npdq         86 "), "{table}");
    let stored: serde_json::Value = serde_json::from_str(&folder.read("out/bench.json")).unwrap();
    let rows = stored["results"].as_array().unwrap();
    assert_eq!(rows.len(), 4);
    for row in rows {
        assert!(table.contains(&format!("{:.3}", number(row, "/rate/pps") / 1e6)));
    }
    assert_eq!(folder.rows("out/plots/frame-rate.csv").len(), 4);
    assert!(folder.read("out/plots/latency.svg").contains("pdq"));
    folder
        .weir(search)
        .failed(2, "choose a new or empty folder");
}

#[test]
fn bad_settings_are_refused_with_a_remedy() {
    let folder = Folder::with_scenario("");
    for (arguments, words) in [
        ("pktgen --size 63", "from 64 to 9018"),
        ("pktgen --rate 0pps", "from 1pps"),
        (
            "pktgen --rate 10M --line-rate 1M",
            "more than the line rate",
        ),
        ("pktgen --rate fast", "1.5Mpps"),
        ("pktgen --flows 70000", "64512"),
        ("pktgen --dst-mac 2:0:0:0:0", "six pairs"),
        ("pktgen --listen --flows 3", "cannot be used with"),
        (
            "pktgen --port xdp:none2 --port xdp:none3",
            "at most one more",
        ),
        ("pktgen --port packet:none1", "given twice"),
        ("bench", "give --port twice"),
        ("bench --policy red", "use one of ecn, reno"),
        ("bench --trial 0", "from 10ms"),
        ("bench --resolution 0", "from 0.01%"),
    ] {
        let ended = folder.weir(&format!("{arguments} --port xdp:none1"));
        ended.failed(2, words);
    }
}
