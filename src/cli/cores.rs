//! The value of `--cores`.

use std::str::FromStr;

use weir_ports::allowed_cores;

/// Different cores, on each of which this process may run.
#[derive(Clone)]
pub(super) struct Cores(pub(super) Vec<usize>);

impl FromStr for Cores {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::among(text, &allowed_cores()).map(Self)
    }
}

impl Cores {
    /// A lone number is a count. It takes the last cores, since the first has most interrupts.
    fn among(text: &str, allowed: &[usize]) -> Result<Vec<usize>, String> {
        const FORM: &str = "write how many, such as 2, or which, such as 2,3 or 4-7";
        let number = |text: &str| text.trim().parse::<usize>().map_err(|_| FORM);
        if !text.contains([',', '-']) {
            return match (number(text)?, allowed.len()) {
                (0, _) => Err(FORM.into()),
                (count, most) if count > most => Err(format!("only {most} can be used here")),
                (count, most) => Ok(allowed[most - count..].into()),
            };
        }
        let mut cores = Vec::new();
        for part in text.split(',') {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            let range = Some(number(first)?..=number(last)?).filter(|range| !range.is_empty());
            for core in range.ok_or(FORM)? {
                if !allowed.contains(&core) {
                    return Err(format!("there is no core {core}; choose among {allowed:?}"));
                } else if cores.contains(&core) {
                    return Err(format!("core {core} is named twice"));
                }
                cores.push(core);
            }
        }
        Ok(cores)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cores_are_counted_or_named() {
        let read = |text| Cores::among(text, &[0, 1, 2, 3, 8]);
        assert_eq!(read("2").unwrap(), [3, 8]);
        assert_eq!(read("8, 0-2").unwrap(), [8, 0, 1, 2]);
        assert_eq!(read("1-1").unwrap(), [1]);
        for (text, words) in [
            ("0", "how many"),
            ("3-1", "how many"),
            ("1,", "how many"),
            ("6", "only 5"),
            ("0-99999999999", "no core 4"),
            ("1,0-2", "twice"),
        ] {
            assert!(read(text).unwrap_err().contains(words), "{text}");
        }
    }
}
