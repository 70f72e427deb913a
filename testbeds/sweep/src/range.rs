//! `{1..40}` and `{0.1..0.9..0.2}` within a value, as a shell has them.

use crate::{Error, MAX_RUNS};

/// Numbers counted in their last decimal place, so that steps add up exactly.
struct Range {
    first: u64,
    last: u64,
    step: u64,
    decimals: usize,
}

impl Range {
    /// Reads what stands between the braces.
    fn parse(text: &str) -> Option<Self> {
        let numbers = text.split("..").map(str::trim);
        let numbers = Vec::from_iter(numbers.map(|one| one.split_once('.').unwrap_or((one, ""))));
        let decimals = numbers.iter().map(|number| number.1.len()).max()?;
        let scaled = |&(whole, fraction): &(&str, &str)| {
            (!whole.is_empty()).then(|| format!("{whole}{fraction:0<decimals$}").parse().ok())?
        };
        let (first, last, step) = match numbers.iter().map(scaled).collect::<Option<Vec<_>>>()?[..]
        {
            [first, last] => (first, last, 1),
            [first, last, step] => (first, last, step),
            _ => return None,
        };
        (decimals <= 18).then_some(Self {
            first,
            last,
            step,
            decimals,
        })
    }

    fn numbers(&self) -> impl Iterator<Item = String> {
        let (scale, decimals) = (10_u64.pow(self.decimals as u32), self.decimals);
        (0..=self.first.abs_diff(self.last) / self.step).map(move |steps| {
            let number = match self.first <= self.last {
                true => self.first + steps * self.step,
                false => self.first - steps * self.step,
            };
            let text = format!("{}.{:0decimals$}", number / scale, number % scale);
            text.trim_end_matches('0').trim_end_matches('.').to_owned()
        })
    }
}

/// The first range in `value`, and the text on either side. A value in quotes has none.
fn find(value: &str) -> Option<(&str, Range, &str)> {
    let opened = value.match_indices('{');
    let mut opened = opened.filter(|_| !value.starts_with(['"', '\'']));
    opened.find_map(|(at, _)| {
        let (inside, after) = value[at + 1..].split_once('}')?;
        Some((&value[..at], Range::parse(inside)?, after))
    })
}

/// Whether `value` is a range and nothing else.
pub(crate) fn is_one(value: &str) -> bool {
    matches!(find(value), Some(("", _, "")))
}

/// `values`, with one for each number of a range.
pub(crate) fn expand(values: &[&str]) -> Result<Vec<String>, Error> {
    let mut expanded = Vec::new();
    for &value in values {
        let Some((before, range, after)) = find(value) else {
            expanded.push(value.to_owned());
            continue;
        };
        if range.step == 0 {
            return Err(Error::Range(value.to_owned()));
        }
        let numbers = range.numbers().take(MAX_RUNS + 1);
        expanded.extend(numbers.map(|number| format!("{before}{number}{after}")));
        if expanded.len() > MAX_RUNS || find(after).is_some() {
            return Err(Error::Range(value.to_owned()));
        }
    }
    Ok(expanded)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_counts_exactly_up_or_down() {
        let of = |value| expand(&[value]).map(|values| values.join(" ")).ok();
        assert_eq!(of("h1..h{9..11}").unwrap(), "h1..h9 h1..h10 h1..h11");
        assert_eq!(of("{0.1..0.4}").unwrap(), "0.1 0.2 0.3 0.4");
        assert_eq!(of("{0..1..0.25}").unwrap(), "0 0.25 0.5 0.75 1");
        assert_eq!(of("{30..5..10}pkt").unwrap(), "30pkt 20pkt 10pkt");
        assert_eq!(of("{mean={1..2}}").unwrap(), "{mean=1} {mean=2}");
        for plain in ["{a=1}", "{1..}", "'{1..2}'", "{é..1.é}"] {
            assert_eq!(of(plain).unwrap(), plain);
        }
        for endless in ["{1..2}x{1..2}", "{0..99999999999}", "{1..2..0}"] {
            assert_eq!(of(endless), None);
        }
    }
}
