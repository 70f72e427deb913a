//! Text inside HTML and SVG.

use std::fmt::{self, Display, Formatter, Write};

/// Displays as text, never as markup, in an element or in a quoted attribute.
pub(crate) struct Text<'a>(pub(crate) &'a str);

impl Display for Text<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| match c {
            '&' | '<' | '>' | '"' | '\'' => write!(f, "&#{};", u32::from(c)),
            _ if is_unprintable(c) => f.write_char('\u{fffd}'),
            _ => f.write_char(c),
        })
    }
}

/// Control characters, most of which XML has no way to write.
pub(crate) fn is_unprintable(c: char) -> bool {
    c.is_control() && !matches!(c, '\n' | '\t')
}

/// `text` in at most `limit` characters. It loses its middle, as names tend to differ at the ends.
pub(crate) fn abridged(text: &str, limit: usize) -> String {
    let chars: Vec<char> = text.chars().collect();
    if chars.len() <= limit {
        return text.to_owned();
    }
    let (head, tail) = (&chars[..limit / 2], &chars[chars.len() - (limit - 1) / 2..]);
    head.iter().chain(&['…']).chain(tail).collect()
}
