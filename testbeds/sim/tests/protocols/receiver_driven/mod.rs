//! The transports of `docs/receiver-driven.md`. The rules that need no network are tested beside
//! their code.

mod expresspass;
mod homa;
mod htsim;
mod trimming;

use crate::Run;

const RECEIVER_DRIVEN: [&str; 4] = ["ndp", "nscc", "expresspass", "homa"];

#[test]
fn senders_back_off_and_give_up_when_their_receiver_vanishes() {
    let toml = r#"
        traffic = [{ kind = "long", from = "h1..h6", to = "h0" }]
        [topology]
        kind = "star"
        hosts = 7
        rate = "1Gbps"
        delay = "10us"
        failure = [{ a = "h0", b = "s0", at = "2ms" }]"#;
    for kind in RECEIVER_DRIVEN {
        let sent_in = |(from, until)| {
            let run = Run::text(
                toml,
                &format!("transport.kind={kind} warmup={from} duration={until}"),
            );
            run.port("h1:s0").tx_packets
        };
        // After 15 s of silence, TCP asks in each timeout whether the peer is still there.
        let [tries, late] = [("3ms", "14s"), ("70s", "100s")].map(sent_in);
        assert!(tries < 100 && late == 0, "{kind}: {tries}, {late}");
    }
}
