//! Bounds on figures, as people type them.

use weir_input::number::split_unit;
use weir_input::{Invalid, quantity};

use crate::Unit;

/// Reads an amount of `unit`, such as `900Mbps`, `99%` or `2ms`. A plain number counts that unit.
pub fn amount(unit: Unit, text: &str) -> Result<f64, Invalid> {
    let (number, suffix) = split_unit(text);
    let amount = match (unit, suffix) {
        (_, "") | (Unit::Share | Unit::Ratio, "%") => quantity::ratio(text)?,
        (Unit::Nanos, _) => quantity::span(text)?.as_picos() as f64 / 1e3,
        (Unit::Bps, _) => quantity::any_rate(text)?.as_bps() as f64,
        (Unit::Bytes, _) => quantity::bytes(text)?.0 as f64,
        (Unit::Packets, _) if quantity::is_packets(suffix) => quantity::ratio(number)?,
        _ => {
            let cause = format!("`{text}` is not an amount of this figure");
            return Err(Invalid::new(cause, "write a plain number"));
        }
    };
    match unit {
        Unit::Share if amount > 1.0 && suffix.is_empty() => Err(Invalid::new(
            format!("this figure is a share, from 0 to 1, and cannot be {text}"),
            format!("write {text}% for percent"),
        )),
        _ if !amount.is_finite() => Err(Invalid::new(
            format!("`{text}` is too large"),
            "use a smaller value",
        )),
        _ => Ok(amount),
    }
}

/// Whether `figure` is at least `bound`, but for the rounding in a mean.
pub fn reaches(figure: f64, bound: f64) -> bool {
    figure >= bound * (1.0 - 1e-12)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_amount_is_read_in_its_figures_unit() {
        for (unit, text, value) in [
            (Unit::Bps, "9e8", 9e8),
            (Unit::Bps, "500 Kb/s", 5e5),
            (Unit::Nanos, "1.5ms", 1.5e6),
            (Unit::Share, "99%", 0.99),
            (Unit::Packets, "17.5pkt", 17.5),
        ] {
            assert_eq!(amount(unit, text), Ok(value), "{text}");
        }
        for (unit, text) in [
            (Unit::Share, "99"),
            (Unit::Nanos, "5%"),
            (Unit::Count, "3ms"),
            (Unit::Count, "nan"),
            (Unit::Count, "1e999"),
            (Unit::Bps, ""),
        ] {
            assert!(amount(unit, text).is_err(), "{text}");
        }
    }

    #[test]
    fn rounding_does_not_fail_a_bound() {
        assert!(reaches(0.3 - 0.1, 0.2) && reaches(0.0, 0.0) && !reaches(0.199_999, 0.2));
    }
}
