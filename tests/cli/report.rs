//! `report.html`, as files and in a browser.

mod explore;
mod figures;
mod reading;

use serde_json::{Value, json};

use crate::browser::Browser;
use crate::support::{Folder, number, port, share_cores};

const STAR: &str = r#"
[topology]
kind = "star"
hosts = 9
rate = "1Gbps"
delay = "25us"
"#;

/// Reno overflows the port within 1 ms, and then waits for timeouts.
const INCAST: &str = r#"
[switch]
buffer = "30pkt"

[transport]
kind = "reno"
min_rto = "20ms"

[[traffic]]
kind = "incast"
from = "h1..h8"
to = "h0"
bytes = "112KB"
rounds = 1
"#;

/// The second flow is the shorter, and runs from 4 ms to about 8 ms.
const TWO_FLOWS: &str = r#"
[[traffic]]
kind = "flow"
from = "h1"
to = "h0"
bytes = "2MB"

[[traffic]]
kind = "flow"
from = "h2"
to = "h0"
bytes = "500KB"
start = "4ms"
"#;

/// What the replay draws, with its slider at `share` of its way.
pub(crate) fn replay_at(browser: &mut Browser, share: f64) -> Value {
    browser.eval(&format!(
        r#"{{
          const replay = document.querySelector(".replay");
          const all = (selector) => [...replay.querySelectorAll(".stage " + selector)]
            .filter((shape) => shape.getBoundingClientRect().width > 0);
          const slider = replay.querySelector("input");
          slider.value = Math.round({share} * slider.max);
          slider.dispatchEvent(new Event("input"));
          const width = (selector) => replay.querySelector(".stage " + selector).getBBox().width;
          const hosts = (state) => all(".host." + state).map((dot) => dot.parentNode.firstChild.textContent);
          ({{
            full: width(".queue") / width(".buffer"),
            marking: all(".marking").length,
            dropping: all(".dropping").length,
            sending: hosts("sending"),
            paused: hosts("paused"),
            stalled: hosts("stalled"),
            clock: replay.querySelector(".clock").value,
            status: replay.querySelector(".status").value,
          }})
        }}"#
    ))
}

/// Opens a report wide and narrow, and each of its tabs. It must log nothing, fetch nothing, and
/// keep the page within the window and draw every chart.
#[track_caller]
pub(crate) fn assert_sound(browser: &mut Browser, folder: &Folder, out: &str) {
    let undrawn = r#"[...document.querySelectorAll(".chart")]
        .filter((chart) => chart.offsetParent)
        .filter((chart) => !(Chart.getChart(chart.querySelector("canvas"))?.chartArea.width > 120))
        .map((chart) => chart.dataset.name)"#;
    for width in [1280, 375] {
        browser.open(&folder.path(out).join("report.html"), width);
        browser.eval("document.querySelectorAll('details').forEach((one) => (one.open = true))");
        let tabs = "document.querySelectorAll('.tabs button')";
        let count = browser.eval(&format!("{tabs}.length")).as_u64().unwrap();
        for tab in 0..count.max(1) {
            browser.eval(&format!("{tabs}[{tab}]?.click()"));
            browser.settle();
            let excess = browser.eval("document.documentElement.scrollWidth - innerWidth");
            assert!(excess.as_f64().unwrap() <= 0.0, "{excess} too wide");
            assert_eq!(browser.eval(undrawn), json!([]), "at {width} pixels");
        }
        assert_eq!(browser.complaints(), [""; 0]);
    }
    let links = "[...document.links].map((link) => link.getAttribute('href'))";
    for link in serde_json::from_value::<Vec<String>>(browser.eval(links)).unwrap() {
        let is_sound = link.starts_with('#') || link.starts_with("https://");
        assert!(is_sound, "{link} would not survive being mailed");
    }
}

fn column(folder: &Folder, sheet: &str, name: &str) -> Vec<f64> {
    let rows = folder.rows(sheet);
    rows.iter().map(|row| row[name].parse().unwrap()).collect()
}

#[test]
fn the_replay_shows_queues_drops_timeouts_marks_and_pauses_when_they_happened() {
    let Some(mut browser) = Browser::start() else {
        return;
    };
    let folder = Folder::with_scenario(&format!("{STAR}{INCAST}"));
    let incast = folder.run("--out reno");
    folder.run("--set measure.flow_series=none --out untraced");
    folder.write("scenario.toml", &format!("{STAR}{TWO_FLOWS}"));
    let [dctcp, pdq] = ["dctcp", "pdq"]
        .map(|kind| folder.run(&format!("--set transport.kind={kind} --out {kind}")));
    let share = |run: &Value, millis: f64| millis * 1e6 / number(run, "/duration_ns");
    let _shared = share_cores();

    assert_sound(&mut browser, &folder, "reno");
    let first_drop = folder.rows("reno/port-series.csv");
    let first_drop = first_drop.iter().find(|row| row["drops"] != "0").unwrap();
    let millis = first_drop["time_ns"].parse::<f64>().unwrap() / 1e6;
    let burst = replay_at(&mut browser, share(&incast, millis));
    assert_eq!([&burst["full"], &burst["dropping"]], [1, 1], "{burst}");
    assert!(burst["status"].to_string().contains("30 of 30 packets"));

    let silence = replay_at(&mut browser, share(&incast, 10.0));
    assert_eq!([&silence["full"], &silence["dropping"]], [0, 0]);
    let flows = folder.rows("reno/flows.csv");
    let timed_out = flows.iter().filter(|flow| flow["timeouts"] != "0");
    let timed_out: Vec<&String> = timed_out.map(|flow| &flow["src"]).collect();
    assert!(!timed_out.is_empty());
    assert_eq!(silence["stalled"], json!(timed_out));
    // Flows without a series wait at the same times.
    browser.open(&folder.path("untraced/report.html"), 1280);
    for (millis, stalled) in [(0.1, json!([])), (10.0, json!(timed_out))] {
        let now = replay_at(&mut browser, share(&incast, millis));
        assert_eq!(now["stalled"], stalled, "{now}");
    }

    browser.open(&folder.path("dctcp/report.html"), 1280);
    let alone = replay_at(&mut browser, share(&dctcp, 2.0));
    assert_eq!(
        json!([alone["sending"], alone["marking"]]),
        json!([["h1"], 0])
    );
    let both =
        (50..90).map(|tenths| replay_at(&mut browser, share(&dctcp, f64::from(tenths) / 10.0)));
    let both: Vec<Value> = both.collect();
    assert!(both.iter().all(|now| now["sending"] == json!(["h1", "h2"])));
    assert!(both.iter().any(|now| now["marking"] == 1));

    browser.open(&folder.path("pdq/report.html"), 1280);
    for (millis, paused) in [(2.0, json!([])), (6.0, json!(["h1"])), (12.0, json!([]))] {
        let now = replay_at(&mut browser, share(&pdq, millis));
        assert_eq!(now["paused"], paused, "{now}");
    }

    let before = replay_at(&mut browser, 0.0);
    browser.eval(
        "new Promise((moved) => {
           document.querySelector('.replay input').addEventListener('input', moved);
           document.querySelector('.replay button').click();
         }).then(() => true)",
    );
    let clock = browser.eval("document.querySelector('.clock').value");
    assert_ne!(clock, before["clock"]);
    assert_eq!(browser.complaints(), [""; 0]);
}

#[test]
fn a_hundred_thousand_flows_make_a_small_report_that_keeps_its_peaks() {
    let folder = Folder::with_scenario(
        r#"
        [topology]
        kind = "leaf-spine"
        leaves = 9
        hosts_per_leaf = 16
        spines = 4
        rate = "10Gbps"
        core_rate = "40Gbps"
        delay = "2us"

        [transport]
        handshake = false

        [[traffic]]
        kind = "poisson"
        sizes = "100..6KB"
        load = 0.5
        flows = 100000
        deadline = "20us..200us"
        "#,
    );
    let summary = folder.run("--out out");
    assert_eq!(summary["flows"]["completed"], 100_000);
    let page = folder.read("out/report.html");
    assert!(page.len() < 5_000_000, "{} bytes", page.len());

    let most = |sheet, name| column(&folder, sheet, name).into_iter().fold(0.0, f64::max);
    let slowest = most("out/plots/fct-cdf.csv", "Completion time (ns)");
    assert_eq!(slowest, most("out/flows.csv", "fct_ns"));
    let (_, name) = page.split_once("Queue at ").unwrap();
    let drawn = port(&summary, name.split('"').next().unwrap());
    let longest = most("out/plots/queue.csv", "Queue (pkt)");
    assert_eq!(longest, number(drawn, "/queue_max_pkts"));
}

#[test]
fn names_stay_text_in_the_page_the_plots_and_the_sheets() {
    let markup = r#"<img src=x onerror=console.error(1)><b id="made">'&amp;"#;
    let (file, formula) = (format!("{markup}.toml"), "=1+1");
    let folder = Folder::with_scenario(&format!("{STAR}{TWO_FLOWS}"));
    let weir = |arguments: &[&str]| {
        let _shared = share_cores();
        let ended = folder.command("").args(arguments).output().unwrap();
        assert!(ended.status.success(), "{ended:?}");
    };
    for out in [markup, formula] {
        weir(&["run", "scenario.toml", "--out", out]);
        folder.write(
            &format!("{out}.csv"),
            "src,dst,bytes,start_ns\nh1,h0,9000,0\n",
        );
    }
    weir(&["report", markup, formula, "--out", "compared"]);
    folder.write(&file, &format!("{STAR}[[traffic]]\nkind = \"flows\""));
    let files = format!("traffic.0.file={formula}.csv,{markup}.csv");
    weir(&["sweep", &file, "--vary", &files, "--out", "swept"]);

    for out in ["compared", "swept"] {
        let plots = folder.list(&format!("{out}/plots"));
        let plots = plots.iter().map(|name| format!("plots/{name}"));
        for name in plots.chain(["cells.csv", "runs.csv"].map(String::from)) {
            let path = format!("{out}/{name}");
            if name.ends_with(".svg") {
                assert!(!folder.read(&path).contains("<img"), "{path}");
            } else if name.ends_with(".csv") {
                let mut fields = folder
                    .rows(&path)
                    .into_iter()
                    .flat_map(|row| row.into_values());
                assert!(fields.all(|field| !field.starts_with('=')), "{path}");
            }
        }
        let sheet = folder.read(&format!("{out}/cells.csv"));
        assert!(sheet.contains("'=1+1") && sheet.contains("<img"));
    }

    let Some(mut browser) = Browser::start() else {
        return;
    };
    let _shared = share_cores();
    for out in ["compared", "swept"] {
        assert_sound(&mut browser, &folder, out);
        browser.click(r#"[data-name="fct-cdf"] .legend button:not([aria-label*="img"])"#);
        let chart = explore::Plot("fct-cdf");
        let slowest = chart.place(&mut browser, "chart.scales.x.max", "1");
        browser.hover(&slowest);
        let told = chart.tooltip(&mut browser);
        assert!(told.contains(markup), "{told}");
        assert_eq!(
            browser.eval("document.querySelector('img, #made')"),
            Value::Null
        );
        let shown = browser.eval("document.body.innerText");
        assert!(shown.as_str().unwrap().contains(markup), "{shown}");
    }
    // A browser draws an SVG file only if it is well-formed XML.
    browser.open(&folder.path("compared/plots/fct-cdf.svg"), 800);
    assert_eq!(
        browser.eval("document.querySelector('parsererror')"),
        Value::Null
    );
}

#[test]
fn a_report_is_drawn_again_from_the_files_but_never_over_the_users_own() {
    let folder = Folder::with_scenario(&format!("{STAR}{INCAST}"));
    let ran = folder.weir("run scenario.toml --out out").with_status(0);
    assert!(ran.stdout.contains("out/report.html"), "{ran:?}");
    let page = folder.read("out/report.html");
    assert!(page.contains("Valid run"));
    let plots = folder.list("out/plots");
    for [sheet, pdf, svg] in plots.as_chunks().0 {
        assert_eq!(sheet.replace(".csv", ".pdf"), *pdf);
        assert_eq!(sheet.replace(".csv", ".svg"), *svg);
    }
    folder.weir("report out --out again").with_status(0);
    assert!(folder.read("again/report.html") == page && folder.list("again/plots") == plots);

    folder.write("again/plots/queue.pdf", "mine");
    (folder.weir("report out --out again")).failed(2, "queue.pdf");
    folder.write("out/report.html", "mine");
    folder.weir("report out").failed(2, "will not replace");
    assert_eq!(folder.read("out/report.html"), "mine");
    folder
        .weir("report out --out .")
        .failed(2, "more than a report");
    folder.weir("report absent").failed(2, "no folder absent");
}
