//! What a report tells a reader who has not seen the scenario, on paper and on a phone.

use std::collections::HashSet;

use serde_json::json;

use super::{INCAST, STAR, replay_at};
use crate::browser::Browser;
use crate::support::{Folder, number, port, share_cores};

/// Ten flows, two from each sender, to two receivers. The later ones are the longer.
const TEN_FLOWS: &str = r#"
[[traffic]]
kind = "flow"
from = "h2..h6"
to = "h0"
bytes = "100KB"

[[traffic]]
kind = "flow"
from = "h2..h6"
to = "h1"
bytes = "900KB"
"#;

#[test]
fn figures_name_what_they_show_without_their_titles() {
    let folder = Folder::with_scenario(&format!("{STAR}{TEN_FLOWS}"));
    let summary = folder.run("--set transport.kind=dctcp --out out");
    let rows = |name: &str| folder.rows(&format!("out/plots/{name}.csv"));

    // Lanes go by id, as their caption says, and each names its flow.
    let mut lanes = Vec::from_iter(rows("windows").into_iter().map(|row| row["lane"].clone()));
    lanes.dedup();
    assert!(lanes.len() == 6 && lanes.is_sorted(), "{lanes:?}");
    let flows = folder.rows("out/flows.csv");
    let names = flows.iter();
    let names = Vec::from_iter(names.map(|f| format!("{} {}→{}", f["id"], f["src"], f["dst"])));
    assert!(lanes.iter().all(|lane| names.contains(lane)), "{lanes:?}");

    assert!(rows("mean-by-size")[0].contains_key("Mean slowdown"));
    assert!(rows("p99-by-size")[0].contains_key("p99 slowdown"));

    // A shade of the heat map overstates its port's load by less than a quarter.
    for name in ["s0:h0", "s0:h1"] {
        let stretches = rows("links").into_iter().filter(|row| row["lane"] == name);
        let areas = stretches.map(|row| {
            let most = row["series"]
                .trim_start_matches("≤ ")
                .strip_suffix("% busy");
            let [most, from, until] =
                [most.unwrap(), &row["low"], &row["high"]].map(|x| x.parse::<f64>().unwrap());
            most / 100.0 * (until - from)
        });
        let shaded = areas.sum::<f64>() / number(&summary, "/duration_ns");
        let excess = shaded - number(port(&summary, name), "/utilization");
        assert!((0.0..0.25).contains(&excess), "{name}: {excess}");
    }

    let Some(mut browser) = Browser::start() else {
        return;
    };
    let _shared = share_cores();
    browser.open(&folder.path("out/report.html"), 1280);
    let colours = browser.eval(
        "[...document.querySelectorAll('[data-name=goodput] .swatch')].map((one) => one.style.color)",
    );
    let colours: HashSet<String> = serde_json::from_value(colours).unwrap();
    assert_eq!(colours.len(), 10, "{colours:?}");
}

#[test]
fn the_warm_up_is_said_and_drawn_and_a_cursor_follows_the_replay() {
    let long = "[[traffic]]\nkind = 'long'\nfrom = 'h1..h4'\nto = 'h0'";
    let folder = Folder::with_scenario(&format!("duration = '60ms'\nwarmup = '20ms'{STAR}{long}"));
    let summary = folder.run("--set transport.kind=reno --set switch.buffer=30pkt --out out");
    let drops = |series: &str| -> f64 {
        let points = folder.rows("out/plots/queue.csv").into_iter();
        let points = points.filter(|point| point["series"] == series);
        points.map(|one| one["count"].parse::<f64>().unwrap()).sum()
    };
    assert_eq!(drops("drops"), number(port(&summary, "s0:h0"), "/drops"));
    assert!(drops("drops") > 0.0 && drops("drops (not measured)") > 0.0);
    let figure = folder.read("out/plots/queue.svg");
    assert!(figure.contains(">not measured<"));

    let Some(mut browser) = Browser::start() else {
        return;
    };
    let _shared = share_cores();
    browser.open(&folder.path("out/report.html"), 1280);
    let verdict = browser.eval("document.querySelector('.verdict').innerText");
    assert!(verdict.to_string().contains("from 20.0ms"), "{verdict}");
    for (share, is_warm_up) in [(0.25, true), (0.75, false)] {
        let clock = replay_at(&mut browser, share)["clock"].to_string();
        assert_eq!(clock.contains("not measured"), is_warm_up, "{clock}");
        let marked = browser.eval(
            "Chart.getChart(document.querySelector('[data-name=queue] canvas')).scales.x
               .getValueForPixel(document.querySelector('[data-name=queue] .cursor').offsetLeft)",
        );
        let error = marked.as_f64().unwrap() / 60e6 - share;
        assert!(error.abs() < 0.01, "{marked}");
    }
}

#[test]
fn a_phone_keeps_keys_and_names_in_view_and_terms_are_explained() {
    let Some(mut browser) = Browser::start() else {
        return;
    };
    let folder = Folder::with_scenario(&format!("{STAR}{INCAST}"));
    let sweep = "sweep scenario.toml --set topology.hosts=33 --out out \
        --vary transport.kind=reno,dctcp --vary traffic.0.from=h1..h8,h1..h32 \
        --metric small_fct_mean_ns,fct_p99_ns,goodput_bps,timeouts,drops,queue_mean_pkts";
    folder.weir(sweep).with_status(0);
    let _shared = share_cores();
    browser.open(&folder.path("out/report.html"), 390);
    browser.eval("document.querySelectorAll('details').forEach((one) => (one.open = true))");
    browser.settle();

    let text = browser.eval("document.body.innerText").to_string();
    for words in ["32 senders", "FCT is a flow's", "small up to 100KB"] {
        assert!(text.contains(words), "no {words} in {text}");
    }
    let scrolled = browser.eval(
        "{
           const table = document.querySelector('[data-name=cells]');
           const [frame, keys] = [table.parentElement, [...table.rows[1].cells].slice(0, 2)];
           frame.scrollLeft = table.offsetWidth;
           const shown = keys.filter((key) => key.getBoundingClientRect().left >= frame.offsetLeft);
           [frame.scrollLeft > 100, ...shown.map((key) => key.innerText)]
         }",
    );
    assert_eq!(scrolled, json!([true, "Reno", "8"]));

    let names = "[...document.querySelectorAll('.run:not([hidden]) .stage text')]
        .filter((text) => /^h\\d+$/.test(text.textContent)).length";
    assert!(browser.eval(names).as_u64().unwrap() > 16);
    let clock = replay_at(&mut browser, 0.5)["clock"].take();
    let spoken = browser.eval("document.querySelector('.replay input').ariaValueText");
    assert!(spoken == clock && spoken.to_string().contains(" ms"));
    let label = "document.querySelector('[data-name=reno-queue] [aria-label$=SVG]').ariaLabel";
    assert_eq!(browser.eval(label), "Save \"Queue at s0:h0\" as SVG");
}

#[test]
fn crowded_values_of_a_sweep_keep_their_labels_apart() {
    let Some(mut browser) = Browser::start() else {
        return;
    };
    let folder = Folder::with_scenario(&format!("{STAR}{INCAST}"));
    let sweep = "sweep scenario.toml --metric drops --out out \
        --vary switch.buffer=10pkt,11pkt,12pkt,30pkt,60pkt";
    folder.weir(sweep).with_status(0);
    let _shared = share_cores();
    browser.open(&folder.path("out/report.html"), 390);
    let labels = browser.eval(
        "Chart.getChart(document.querySelector('canvas')).scales.x.ticks.map((tick) => tick.label)",
    );
    assert_eq!(labels, json!(["10", "", "", "30", "60"]));
}

#[test]
fn a_labs_warnings_stand_in_the_part_that_has_them() {
    let folder = Folder::with_scenario("");
    let lab = "lab lossless --part deadlock --out lab";
    folder.weir(lab).with_status(0);
    let page = folder.read("lab/report.html");
    let (top, part) = page.split_once("<section>").unwrap();
    let warning = "a PFC deadlock ended the run";
    assert!(part.contains(warning) && !top.contains(warning));
}
