//! Lists and ranges of names.

use weir_topology::MAX_HOSTS;

use crate::Invalid;
use crate::document::{Form, quote};

/// A list of names, in which `h1..h3` stands for three.
pub struct Names;

impl Form for Names {
    type Value = Vec<String>;
    const LIST: bool = true;

    fn parse(&self, text: &str) -> Result<Vec<String>, Invalid> {
        let mut names = Vec::new();
        for item in text
            .split(',')
            .map(str::trim)
            .filter(|item| !item.is_empty())
        {
            match split_range(item) {
                Some((first, last)) => names.extend(expand(item, first, last)?.take(MAX_HOSTS + 1)),
                None => names.push(item.into()),
            }
            if names.len() > MAX_HOSTS {
                let remedy = format!("name at most {MAX_HOSTS}");
                return Err(Invalid::new("this list is too long", remedy));
            }
        }
        Ok(names)
    }

    fn write(&self, names: &Vec<String>) -> String {
        let follows = |a: &String, b: &String| {
            numbered(a).is_some_and(|(stem, n)| {
                *a == format!("{stem}{n}") && *b == format!("{stem}{}", u64::from(n) + 1)
            })
        };
        let runs = names.chunk_by(follows).map(|run| match run {
            [first, .., last] => quote(&format!("{first}..{last}")),
            _ => quote(&run[0]),
        });
        match &runs.collect::<Vec<_>>()[..] {
            [only] => only.clone(),
            runs => format!("[{}]", runs.join(", ")),
        }
    }

    fn expected(&self) -> String {
        "a name, a range such as \"h1..h10\", or a list of them".into()
    }
}

/// Splits `h1..h3`, `h1..=h3`, `h1...h3`, or `h1…h3` as autocorrect leaves it.
pub fn split_range(text: &str) -> Option<(&str, &str)> {
    let (first, last) = text.split_once("..").or_else(|| text.split_once('…'))?;
    Some((first.trim(), last.trim_start_matches(['.', '=']).trim()))
}

/// Splits `h12` into its stem and its number.
pub fn numbered(name: &str) -> Option<(&str, u32)> {
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    Some((stem, name[stem.len()..].parse().ok()?))
}

fn expand<'a>(
    range: &str,
    first: &'a str,
    last: &str,
) -> Result<impl Iterator<Item = String> + use<'a>, Invalid> {
    match (numbered(first), numbered(last)) {
        (Some((stem, from)), Some((again, to))) if from <= to && [stem, ""].contains(&again) => {
            let width = first.len() - stem.len();
            Ok((from..=to).map(move |n| format!("{stem}{n:0width$}")))
        }
        _ => Err(Invalid::new(
            format!("`{range}` is not a range of names"),
            "give both ends, the lower first, as in h1..h10",
        )),
    }
}
