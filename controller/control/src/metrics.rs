//! Snapshots in Prometheus's text format, over HTTP.

use std::fmt::{Display, Write};
use std::io;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use crate::listener::{CLIENT_TIME, receive, send};
use crate::{Amount, Control, PortState, Server, Snapshot};

const MAX_REQUEST: usize = 8 << 10;

/// A bound TCP port for `GET /metrics`. It can read a switch, but never change it.
#[derive(Debug)]
pub struct Metrics(TcpListener);

impl Metrics {
    /// Listens at `address`.
    pub fn bind(address: SocketAddr) -> io::Result<Self> {
        TcpListener::bind(address).map(Self)
    }

    /// Where it listens, which tells the port if 0 was asked for.
    pub fn address(&self) -> io::Result<SocketAddr> {
        self.0.local_addr()
    }

    /// Answers requests about `control`, on threads of its own.
    pub fn serve(self, control: impl Control + Send + 'static) -> io::Result<Server> {
        let mut control = Arc::new(Mutex::new(control));
        let exchange = move |mut client: TcpStream| {
            if let Ok(request) = receive(&mut client, b"\r\n\r\n", MAX_REQUEST, CLIENT_TIME) {
                let response = respond(&request, &mut control);
                let _ = send(&mut client, response.as_bytes(), CLIENT_TIME);
            }
        };
        let handle = self.0.try_clone()?.into();
        Server::start(handle, move || Ok(self.0.accept()?.0), exchange)
    }
}

fn respond(request: &[u8], control: &mut impl Control) -> String {
    let (status, body) = match request.strip_prefix(b"GET /metrics") {
        Some([b' ' | b'?', ..]) => match control.snapshot() {
            Ok(snapshot) => ("200 OK", exposition(&snapshot)),
            Err(cause) => ("503 Service Unavailable", format!("{cause}\n")),
        },
        _ => ("404 Not Found", "GET /metrics is all there is\n".into()),
    };
    format!(
        "HTTP/1.1 {status}\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n\
         Content-Length: {}\r\nConnection: close\r\n\r\n{body}",
        body.len()
    )
}

type Measure = fn(&PortState) -> Option<f64>;

/// The metrics that have one value for a port.
#[rustfmt::skip]
const OF_PORTS: [(&str, &str, Measure); 7] = [
    ("port_rx_packets_total", "Frames received.", |p| p.rx_packets.map(|n| n as f64)),
    ("port_tx_packets_total", "Frames sent.", |p| Some(p.tx_packets as f64)),
    ("port_tx_wire_bytes_total", "Bytes sent, with preamble, gap and FCS.", |p| Some(p.tx_wire_bytes as f64)),
    ("port_marks_total", "Frames marked CE.", |p| Some(p.marks as f64)),
    ("port_queue_packets", "Frames waiting.", |p| Some(p.queue_pkts.into())),
    ("port_queue_packet_seconds_total", "Its rate is the mean queue.", |p| p.queue_pkt_seconds),
    ("port_rate_bits_per_second", "The line rate.", |p| p.settings.rate_bps.map(|n| n as f64)),
];

fn exposition(snapshot: &Snapshot) -> String {
    let mut page = Page::default();
    let ports = || snapshot.switches.iter().flat_map(|switch| &switch.ports);
    for (name, help, measure) in OF_PORTS {
        page.family(name, help);
        for (port, value) in ports().filter_map(|port| Some((port, measure(port)?))) {
            page.sample(&[("port", &port.name)], value);
        }
    }
    page.family("port_buffer", "The most that may wait.");
    ports().for_each(|port| page.amount(port, Some(port.settings.buffer)));
    page.family("port_ecn_threshold", "K.");
    ports().for_each(|port| page.amount(port, port.settings.ecn_threshold));
    page.family("port_drops_total", "Frames lost at a port.");
    for port in ports() {
        for (cause, count) in &port.drops {
            page.sample(&[("port", &port.name), ("cause", cause)], count);
        }
    }
    page.family("switch_discards_total", "Frames that got no port.");
    for switch in &snapshot.switches {
        for (cause, count) in &switch.discards {
            page.sample(&[("switch", &switch.name), ("cause", cause)], count);
        }
    }
    page.text
}

#[derive(Default)]
struct Page {
    text: String,
    family: &'static str,
}

impl Page {
    fn family(&mut self, name: &'static str, help: &str) {
        self.family = name;
        let kind = match name.ends_with("_total") {
            true => "counter",
            false => "gauge",
        };
        let _ = writeln!(self.text, "# HELP weir_{name} {help}");
        let _ = writeln!(self.text, "# TYPE weir_{name} {kind}");
    }

    fn sample(&mut self, labels: &[(&str, &str)], value: impl Display) {
        let quoted = labels.iter().map(|(label, text)| {
            let text = text.replace('\\', r"\\").replace('"', "\\\"");
            format!("{label}=\"{}\"", text.replace('\n', r"\n"))
        });
        let labels = quoted.collect::<Vec<_>>().join(",");
        let _ = writeln!(self.text, "weir_{}{{{labels}}} {value}", self.family);
    }

    fn amount(&mut self, port: &PortState, amount: Option<Amount>) {
        let (unit, value) = match amount {
            Some(Amount::Packets(packets)) => ("packets", packets.into()),
            Some(Amount::Bytes(bytes)) => ("bytes", bytes),
            None => return,
        };
        self.sample(&[("port", &port.name), ("unit", unit)], value);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_inside_their_labels() {
        let mut page = Page::default();
        page.family("x", "");
        page.sample(&[("port", "a\"}\\\n")], 1);
        assert_eq!(
            page.text.lines().last(),
            Some(r#"weir_x{port="a\"}\\\n"} 1"#)
        );
    }
}
