//! Rates, times, sizes and queue depths as people type them. Each function suits clap's
//! `value_parser`.

use weir_switch::Depth;
use weir_wire::{Bytes, MAX_FRAME, Rate, Span};

use crate::Invalid;
use crate::number::{Decimal, Notation, split_unit};

/// The deepest queue, in packets. In bytes it is that many full frames.
pub const MAX_PACKETS: u32 = 1_000_000;

const RATE_HINT: &str = "write a rate in bits a second, such as 10Gbps or 100Mbps";
const SPAN_HINT: &str = "write a time in ps, ns, us, ms, s, min or h, such as 25us";
const SIZE_HINT: &str = "write a size in B, KB, MB, GB or KiB, MiB, GiB, such as 64KB";
const DEPTH_HINT: &str = "write packets or bytes, such as 100pkt or 150KB";

const TIME_UNITS: [(u64, &[&str]); 7] = [
    (1, &["ps", "psec", "picosecond"]),
    (1_000, &["ns", "nsec", "nanosecond"]),
    // The micro sign and the Greek mu look alike.
    (
        1_000_000,
        &[
            "us",
            "\u{b5}s",
            "\u{3bc}s",
            "usec",
            "\u{b5}sec",
            "\u{3bc}sec",
            "microsecond",
        ],
    ),
    (1_000_000_000, &["ms", "msec", "millisecond"]),
    (1_000_000_000_000, &["s", "sec", "second"]),
    (60_000_000_000_000, &["min", "minute"]),
    (3_600_000_000_000_000, &["h", "hr", "hour"]),
];

/// A link's rate, 1 Mb/s to 1.6 Tb/s: `10G`, `10Gbps`, `10 Gbit/s`.
pub fn rate(text: &str) -> Result<Rate, Invalid> {
    let rate = any_rate(text)?;
    if !(Rate::MIN_LINK..=Rate::MAX_LINK).contains(&rate) {
        return Err(Invalid::new(
            format!("a link cannot run at `{text}`"),
            format!("use a rate from {} to {}", Rate::MIN_LINK, Rate::MAX_LINK),
        ));
    }
    Ok(rate)
}

/// A rate that need not be a link's.
#[doc(hidden)]
pub fn any_rate(text: &str) -> Result<Rate, Invalid> {
    let (number, unit) = split(text, "rate", RATE_HINT)?;
    let (scale, rest) = decimal_prefix(unit);
    if rest.starts_with('B') && !rest.to_lowercase().starts_with("bit") {
        let cause = format!("`{text}` could mean bits or bytes a second");
        return Err(Invalid::new(cause, RATE_HINT));
    }
    let bits = [
        "", "b", "bps", "b/s", "bit", "bits", "bit/s", "bits/s", "bitps", "bits/sec",
    ];
    if unit.is_empty() || !bits.contains(&rest.to_lowercase().as_str()) {
        return Err(unknown_unit(text, unit, RATE_HINT));
    }
    let bps = number.times(scale).map_or(u64::MAX, |(bps, _)| bps);
    Ok(Rate::from_bps(bps))
}

/// A time, to the nearest picosecond: `25us`, `25 µs`, `1.5ms`. Only 0 needs no unit.
pub fn span(text: &str) -> Result<Span, Invalid> {
    if text.trim() == "0" {
        return Ok(Span::ZERO);
    }
    let (number, unit) = split(text, "time", SPAN_HINT)?;
    let scale = time_unit(unit).ok_or_else(|| unknown_unit(text, unit, SPAN_HINT))?;
    let (picos, _) = number.times(scale).ok_or_else(|| too_large(text))?;
    Ok(Span::from_picos(picos))
}

/// A size: `1500`, `1500B`, `64KB` (64,000 B), `64KiB` (65,536 B).
pub fn bytes(text: &str) -> Result<Bytes, Invalid> {
    let (number, unit) = split(text, "size", SIZE_HINT)?;
    let scale = size_unit(unit).ok_or_else(|| match decimal_prefix(unit).1 {
        "b" | "bit" | "bits" => {
            Invalid::new(format!("`{text}` could mean bits or bytes"), SIZE_HINT)
        }
        _ => unknown_unit(text, unit, SIZE_HINT),
    })?;
    match number.times(scale).ok_or_else(|| too_large(text))? {
        (_, false) if scale == 1 => Err(not_whole(text)),
        (size, _) => Ok(Bytes(size)),
    }
}

/// The most bytes in an amount of queue.
#[doc(hidden)]
pub const MAX_DEPTH: Bytes = Bytes(MAX_PACKETS as u64 * MAX_FRAME as u64);

/// An amount of queue, up to [`MAX_PACKETS`]: `65pkt`, `65 packets`, `36KB`.
pub fn depth(text: &str) -> Result<Depth, Invalid> {
    let (number, unit) = split(text, "queue depth", DEPTH_HINT)?;
    let depth = if is_packets(unit) {
        match number.times(1).ok_or_else(|| too_large(text))? {
            (_, false) => return Err(not_whole(text)),
            (count, _) => (count <= MAX_PACKETS.into()).then_some(Depth::Packets(count as u32)),
        }
    } else if unit.is_empty() {
        return Err(unknown_unit(text, unit, DEPTH_HINT));
    } else {
        let size = bytes(text).map_err(|invalid| invalid.with_remedy(DEPTH_HINT))?;
        (size <= MAX_DEPTH).then_some(Depth::Bytes(size))
    };
    depth.ok_or_else(|| {
        let remedy = format!("use at most {MAX_PACKETS}pkt or {MAX_DEPTH}");
        too_large(text).with_remedy(remedy)
    })
}

/// A number that is not negative, or a percentage: `0.02`, `2%`.
pub fn ratio(text: &str) -> Result<f64, Invalid> {
    let text = text.trim();
    let (number, shift) = text.strip_suffix('%').map_or((text, 0), |rest| (rest, -2));
    Ok(Decimal::parse(number, Notation::Typed)?.to_f64(shift))
}

/// A whole number: `4000`, `4_000`, `4e3`.
#[doc(hidden)]
pub fn whole(text: &str, notation: Notation) -> Result<u64, Invalid> {
    match Decimal::parse(text, notation)?.times(1) {
        Some((count, true)) => Ok(count),
        Some(_) => Err(not_whole(text)),
        None => Err(too_large(text)),
    }
}

/// The picoseconds in a unit of time.
#[doc(hidden)]
pub fn time_unit(unit: &str) -> Option<u64> {
    let unit = unit.to_lowercase();
    let plural = |name: &str| name.len() > 2 && unit.strip_suffix('s') == Some(name);
    let named = |names: &[&str]| names.iter().any(|&name| name == unit || plural(name));
    TIME_UNITS
        .iter()
        .find(|(_, names)| named(names))
        .map(|unit| unit.0)
}

/// The bytes in a unit of size. `Kb` is refused, since it may mean bits; all-lower-case `kb` is
/// taken as bytes.
#[doc(hidden)]
pub fn size_unit(unit: &str) -> Option<u64> {
    let (scale, rest) = decimal_prefix(unit);
    if rest == "b" && unit.starts_with(char::is_uppercase) {
        return None;
    }
    match rest.to_lowercase().as_str() {
        "" | "b" | "byte" | "bytes" => Some(scale),
        "i" | "ib" if scale > 1 => Some(1024u64.pow(scale.ilog10() / 3)),
        _ => None,
    }
}

#[doc(hidden)]
pub fn is_packets(unit: &str) -> bool {
    let names = ["p", "pkt", "pkts", "packet", "packets"];
    names.iter().any(|name| name.eq_ignore_ascii_case(unit))
}

fn decimal_prefix(unit: &str) -> (u64, &str) {
    let first = unit.chars().next().map(|c| c.to_ascii_lowercase());
    match first.and_then(|c| "kmgt".find(c)) {
        Some(position) => (1000u64.pow(position as u32 + 1), &unit[1..]),
        None => (1, unit),
    }
}

fn split<'a>(text: &'a str, what: &str, hint: &str) -> Result<(Decimal, &'a str), Invalid> {
    match split_unit(text) {
        ("", _) => Err(Invalid::new(format!("`{text}` is not a {what}"), hint)),
        (number, unit) => Ok((Decimal::parse(number, Notation::Typed)?, unit)),
    }
}

fn unknown_unit(text: &str, unit: &str, hint: &str) -> Invalid {
    match unit {
        "" => Invalid::new(format!("`{text}` has no unit"), hint),
        _ => Invalid::new(format!("`{unit}` is not a unit that fits here"), hint),
    }
}

fn too_large(text: &str) -> Invalid {
    Invalid::new(format!("`{text}` is too large"), "use a smaller value")
}

fn not_whole(text: &str) -> Invalid {
    let remedy = "write it without a fraction or marks between thousands";
    Invalid::new(format!("`{text}` is not a whole number"), remedy)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_quantity_agree() {
        for text in [
            "10G",
            "10g",
            "10 Gbit/s",
            "10Gbps",
            "10Gb/s",
            "10000mbit",
            "1e10bps",
        ] {
            assert_eq!(rate(text), Ok(Rate::from_gbps(10)), "{text}");
        }
        for text in [
            "25us",
            "25 \u{b5}s",
            "25\u{3bc}s",
            "0.025ms",
            "0,025 MS",
            "25 usecs",
        ] {
            assert_eq!(span(text), Ok(Span::from_micros(25)), "{text}");
        }
        for text in ["64000", "64KB", "64 kB", "64k", "62.5KiB", "64_000 bytes"] {
            assert_eq!(bytes(text), Ok(Bytes(64_000)), "{text}");
        }
        assert_eq!(depth("65 packets"), Ok(Depth::Packets(65)));
        assert_eq!(depth("36KiB"), Ok(Depth::Bytes(Bytes(36_864))));
        assert_eq!(ratio("0.7 %"), Ok(0.007));
    }

    #[test]
    fn what_is_ambiguous_or_out_of_range_is_refused() {
        for text in [
            "10", "10GB", "10GB/s", "10GBps", "1601G", "1kbps", "fast", "10us",
        ] {
            assert!(rate(text).is_err(), "{text}");
        }
        for text in ["25", "5m", "-1ms", "1,500ms", "1e30s", "ms"] {
            assert!(span(text).is_err(), "{text}");
        }
        for text in ["1Mb", "1.5", "1Gbit", "99999999TB"] {
            assert!(bytes(text).is_err(), "{text}");
        }
        for text in ["65", "1.5pkt", "1000001pkt", "2GB"] {
            assert!(depth(text).is_err(), "{text}");
        }
    }
}
