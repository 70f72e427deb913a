//! Figures for papers, as Poppler and Chromium read them.

use std::process::Command;

use serde_json::json;

use super::{STAR, TWO_FLOWS};
use crate::browser::Browser;
use crate::namespace::skip;
use crate::support::{Folder, share_cores};

#[test]
fn a_figure_is_a_column_wide_without_a_title_and_embeds_its_font() {
    let folder = Folder::with_scenario(&format!("{STAR}{TWO_FLOWS}"));
    let sweep = "sweep scenario.toml --vary transport.kind=reno,dctcp --seeds 2 --out out";
    folder.weir(sweep).with_status(0);

    // Files, legends and rows say which run and which flow they show.
    let rows = folder.rows("out/plots/dctcp-timeline.csv");
    let row = ["id", "lane", "run"].map(|column| &*rows[1][column]);
    assert_eq!(row, ["1", "1 h2→h0", "DCTCP"]);
    assert!(
        folder
            .read("out/plots/dctcp-timeline.svg")
            .contains(">DCTCP:<")
    );

    if let Some(mut browser) = Browser::start() {
        let _shared = share_cores();
        let spilt = r#"[...document.querySelectorAll("text")].filter((text) => {
            const [own, all] = [text, text.ownerSVGElement].map((e) => e.getBoundingClientRect());
            return own.left < all.left || own.right > all.right || own.top < all.top || own.bottom > all.bottom;
          }).map((text) => text.textContent)"#;
        for name in ["queues", "fct_mean_ns", "dctcp-timeline", "reno-windows"] {
            browser.open(&folder.path(format!("out/plots/{name}.svg")), 800);
            assert_eq!(browser.eval(spilt), json!([]), "{name}");
        }
    }

    if Command::new("pdfinfo").arg("-v").output().is_err() {
        return skip("poppler-utils is not installed");
    }
    let poppler = |tool: &str, more: &[&str]| {
        let pdf = folder.path("out/plots/queues.pdf");
        let ended = Command::new(tool).arg(pdf).args(more).output().unwrap();
        assert!(
            ended.status.success() && ended.stderr.is_empty(),
            "{ended:?}"
        );
        String::from_utf8(ended.stdout).unwrap()
    };
    assert!(poppler("pdfinfo", &[]).contains(" 240 x "));
    let fonts = poppler("pdffonts", &[]);
    let [_, _, font] = Vec::from_iter(fonts.lines())[..] else {
        panic!("{fonts}");
    };
    assert!(
        font.contains("yes yes yes"),
        "embedded, a subset, searchable: {fonts}"
    );
    let text = poppler("pdftotext", &["-"]);
    for words in ["Reno", "DCTCP", "Queue (packets)", "Time (ms)"] {
        assert!(text.contains(words), "no {words} in {text}");
    }
    assert!(!text.contains("bottleneck"), "{text}");
}
