//! Figures as people read them.

/// What a figure counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Unit {
    /// Nanoseconds.
    Nanos,
    /// Bits a second.
    Bps,
    /// Packets a second.
    Pps,
    /// Bytes.
    Bytes,
    /// Packets.
    Packets,
    /// From 0 to 1, shown in percent.
    Share,
    /// One figure over another.
    Ratio,
    /// Events or things.
    Count,
}

impl Unit {
    /// The names of the unit and of its multiples, each a thousand of the one before.
    #[doc(hidden)]
    pub fn names(self) -> &'static [&'static str] {
        match self {
            Self::Nanos => &["ns", "us", "ms", "s"],
            Self::Bps => &["bps", "Kbps", "Mbps", "Gbps", "Tbps"],
            Self::Pps => &["pps", "Kpps", "Mpps", "Gpps"],
            Self::Bytes => &["B", "KB", "MB", "GB", "TB"],
            Self::Packets => &["pkt"],
            Self::Share => &["%"],
            Self::Ratio | Self::Count => &[""],
        }
    }

    /// `value` to about three digits, with its unit.
    pub fn show(self, value: f64) -> String {
        match self {
            Self::Share => format!("{:.1}%", value * 100.0),
            Self::Count if value.fract() == 0.0 || value >= 99.95 => grouped(value.round() as u64),
            Self::Packets if value.fract() == 0.0 => format!("{value}pkt"),
            Self::Ratio if value > 0.0 && value < 0.9995 => format!("{value:.3}"),
            _ => scaled(value, self.names()),
        }
    }
}

/// `count` with commas between its thousands.
pub fn grouped(count: u64) -> String {
    match count {
        0..1000 => count.to_string(),
        _ => format!("{},{:03}", grouped(count / 1000), count % 1000),
    }
}

/// `count` and `noun`, which takes an s unless there is one.
pub fn counted(count: usize, noun: &str) -> String {
    let ending = if count == 1 { "" } else { "s" };
    format!("{} {noun}{ending}", grouped(count as u64))
}

fn scaled(value: f64, units: &[&str]) -> String {
    match units {
        [_, larger @ ..] if value >= 999.5 && !larger.is_empty() => scaled(value / 1e3, larger),
        _ if value >= 99.95 || value == 0.0 => format!("{value:.0}{}", units[0]),
        _ if value >= 9.995 => format!("{value:.1}{}", units[0]),
        _ => format!("{value:.2}{}", units[0]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_keep_three_digits() {
        let shown = [0.0, 999.4, 999.6, 12_345.0, 99_960.0, 7.2e12].map(|n| Unit::Nanos.show(n));
        assert_eq!(
            shown,
            ["0ns", "999ns", "1.00us", "12.3us", "100us", "7200s"]
        );
        assert_eq!(grouped(1_002_030), "1,002,030");
    }
}
