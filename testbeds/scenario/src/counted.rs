//! Other simulators' files: a count of rows, and then columns separated by spaces.

use std::sync::Arc;

use crate::number::Notation;
use crate::source::{Source, is_comment};
use crate::{Error, quantity};

/// The lines within which a file's heading must be.
pub(crate) const MAX_TITLES: usize = 100;

/// The words of a line, up to a comment.
pub(crate) fn words(line: &str) -> impl Iterator<Item = &str> + Clone {
    line.split_whitespace().take_while(|word| !is_comment(word))
}

/// The words of a line, if it has exactly `N`.
pub(crate) fn columns<const N: usize>(line: &str) -> Option<[&str; N]> {
    Vec::from_iter(words(line).take(N + 1)).try_into().ok()
}

/// Whether a line starts with a number, as rows do and titles and notes do not.
pub(crate) fn is_row(line: &str) -> bool {
    let first = words(line).next().unwrap_or_default();
    quantity::whole(first, Notation::Typed).is_ok()
}

/// Refuses a file that has `found` of the `things` of which its `heading` counts `count`.
pub(crate) fn check_count(
    source: &Arc<Source>,
    (heading, count): (&str, usize),
    found: usize,
    things: &str,
) -> Result<(), Error> {
    if found == count {
        return Ok(());
    }
    let cause = format!("this counts {count} {things}, and the file has {found}");
    let remedy = "correct the count, or check that the file is whole";
    Err(source.place_of(heading).error(cause, remedy))
}

/// The warning for rows in `rest`, which follows the `count` that a file's first line announces.
pub(crate) fn unread_rows<'a>(
    source: &Source,
    count: usize,
    things: &str,
    rest: impl Iterator<Item = &'a str>,
) -> Option<String> {
    let (name, unread) = (source.name(), rest.take_while(|line| is_row(line)).count());
    (unread > 0).then(|| {
        format!(
            "the first line of {name} counts {count} {things}, so {unread} more rows are not read"
        )
    })
}

/// The lines from the first row on, past any titles.
pub(crate) fn past_titles(source: &Source) -> impl Iterator<Item = &str> {
    let titles = source.lines().take(MAX_TITLES).position(is_row);
    source.lines().skip(titles.unwrap_or(0))
}
