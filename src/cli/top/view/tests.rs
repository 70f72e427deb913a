use ratatui::Terminal;
use ratatui::backend::TestBackend;
use serde_json::json;

use super::*;

/// After `seconds` at half of 1 Gb/s with 30 packets waiting, on the second of two ports.
fn snapshot(seconds: u64) -> Snapshot {
    let port = |name: &str, active: u64| {
        json!({
            "name": name, "tx_packets": 40_000 * active, "tx_wire_bytes": 62_500_000 * active,
            "queue_pkts": 0, "queue_pkt_seconds": 30 * active, "marks": 1234 * active,
            "drops": { "queue_full": 7 * active, "evicted": 0 },
            "settings": {
                "rate_bps": 1_000_000_000, "buffer": { "packets": 100 },
                "ecn_threshold": { "packets": 20 }, "queue": "drop-tail",
            },
        })
    };
    let ports = [port("idle", 0), port("busy", seconds)];
    let switch = json!({ "name": "s0", "discards": { "no_route": seconds }, "ports": ports });
    let time = seconds * 1_000_000_000;
    let whole = json!({ "time_ns": time, "dilation": 1, "read_only": false, "switches": [switch] });
    serde_json::from_value(whole).unwrap()
}

fn after(seconds: &[u64]) -> View {
    let mut view = View::default();
    for &second in seconds {
        view.record("switch-1.sock".into(), snapshot(second));
    }
    view
}

/// The words on the screen.
fn screen(view: &mut View, width: u16, height: u16) -> String {
    let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
    terminal.draw(|frame| view.draw(frame)).unwrap();
    let cells = &terminal.backend().buffer().content;
    let text: String = cells.iter().map(|cell| cell.symbol()).collect();
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn rates_are_differences_and_the_busiest_port_is_shown_at_length() {
    let text = screen(&mut after(&[1, 3, 5]), 120, 30);
    for words in [
        "> busy 500M 50% 40.0k 1.23k 7.0 100pkt 30.0 ▇▇",
        "queue_full 7.0 35",
        "no_route 1.0 5",
        "K 20pkt",
    ] {
        assert!(text.contains(words), "no {words:?} in {text}");
    }
    assert!(!text.contains("evicted"));
}

#[test]
fn a_clock_that_goes_back_starts_the_history_again() {
    let text = screen(&mut after(&[5, 6, 7, 1]), 120, 30);
    assert!(text.contains("busy 0 0%") && !text.contains('▇'), "{text}");
}

#[test]
fn any_size_of_terminal_can_be_drawn_on() {
    for mut view in [after(&[]), after(&[1]), after(&[1, 2]), after(&[1, 2, 3])] {
        for width in [0, 1, 7, 30, 79, 80, 300] {
            for height in [0, 1, 3, 15, 16, 24, 90] {
                view.press(Key::Down);
                let text = screen(&mut view, width, height);
                assert!(text.contains("weir top") || width < 8 || height < 4);
            }
        }
    }
}
