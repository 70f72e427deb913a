//! Messages about bad input: where, what, and what to do.

use std::fmt;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

pub use crate::source::Place;

/// A longer cause or remedy, which quotes very long input, is shortened in the middle.
const MAX_SENTENCE: usize = 400;

/// The bytes of a line that are shown on either side of a fault.
const CONTEXT: usize = 100;

/// Why a value cannot be used, and what to write instead.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}; {remedy}")]
pub struct Invalid {
    cause: String,
    remedy: String,
}

impl Invalid {
    /// Says what is wrong, and what to do about it.
    pub fn new(cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self {
            cause: printable(&cause.into()),
            remedy: printable(&remedy.into()),
        }
    }

    /// `found` is no `what`: suggests the nearest of `known`, or lists them.
    pub fn unknown<'a>(what: &str, found: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        let known: Vec<&str> = known.into_iter().collect();
        let remedy = match (nearest(found, &known), &known[..]) {
            // A near name may still mean something else, as `aifo` for `fifo`.
            (Some(near), _) if (3..=12).contains(&known.len()) => {
                format!(
                    "did you mean `{near}`? The choices are {}",
                    known.join(", ")
                )
            }
            (Some(near), _) => format!("did you mean `{near}`?"),
            (None, [first, second, .., last]) if known.len() > 24 => {
                format!("use one of {first}, {second}, ..., {last}")
            }
            (None, _) => format!("use one of {}", known.join(", ")),
        };
        Self::new(format!("`{found}` is not {what}"), remedy)
    }

    /// The same cause with another remedy.
    pub fn with_remedy(self, remedy: impl Into<String>) -> Self {
        Self::new(self.cause, remedy)
    }

    #[doc(hidden)]
    pub fn at(self, place: &Place) -> Error {
        Error(Box::new((self, Some(place.clone()))))
    }
}

/// The one of `known` that `found` is most likely a typo of.
pub fn nearest<'a>(found: &str, known: &[&'a str]) -> Option<&'a str> {
    let found: String = found.to_lowercase().chars().take(64).collect();
    let likeness = |name: &str| {
        let contained =
            found.len().min(name.len()) >= 3 && (name.contains(&found) || found.contains(name));
        let spelling = strsim::normalized_damerau_levenshtein(&found, name);
        if contained {
            0.6 + 0.4 * spelling
        } else {
            spelling
        }
    };
    let scored = known.iter().rev().map(|&name| (likeness(name), name));
    let (score, name) = scored.max_by(|a, b| a.0.total_cmp(&b.0))?;
    (score >= 0.6).then_some(name)
}

/// Replaces control characters and limits the length, so that quoted input is safe to print.
fn printable(sentence: &str) -> String {
    let shown = |c: char| if c.is_control() { '\u{fffd}' } else { c };
    let head = sentence.floor_char_boundary(MAX_SENTENCE / 2);
    let tail = sentence.floor_char_boundary(sentence.len().saturating_sub(MAX_SENTENCE / 2));
    let parts = match head < tail {
        true => [&sentence[..head], "...", &sentence[tail..]],
        false => [sentence, "", ""],
    };
    parts.into_iter().flat_map(str::chars).map(shown).collect()
}

impl Place {
    /// An error that shows this place.
    pub fn error(&self, cause: impl Into<String>, remedy: impl Into<String>) -> Error {
        Invalid::new(cause, remedy).at(self)
    }

    fn show<'a>(&'a self, group: Group<'a>) -> Group<'a> {
        let (name, text) = (self.source.name(), self.source.text());
        let Some(range) = self.range.as_ref().filter(|_| !text.is_empty()) else {
            return group.element(Origin::path(name));
        };
        let start = text.floor_char_boundary(range.start);
        let line_start = text[..start].rfind('\n').map_or(0, |at| at + 1);
        let line_end = text[start..].find('\n').map_or(text.len(), |at| start + at);
        let near = |at: usize| text.floor_char_boundary(at.clamp(line_start, line_end));
        let end = near(range.end.clamp(start, start + CONTEXT));
        let shown = near(start.saturating_sub(CONTEXT))..near(end + CONTEXT);
        let fault = AnnotationKind::Primary.span(start - shown.start..end - shown.start);
        let line = 1 + text[..start].bytes().filter(|&byte| byte == b'\n').count();
        let snippet = Snippet::source(&text[shown]).line_start(line);
        group.element(snippet.path(name).annotation(fault))
    }
}

/// Bad input. It displays as a whole message: the file, the line, the cause and the remedy.
#[derive(Clone, Debug)]
pub struct Error(Box<(Invalid, Option<Place>)>);

impl Error {
    /// Blames `place`, unless a place is known already.
    #[doc(hidden)]
    pub fn or_at(mut self, place: &Place) -> Self {
        self.0.1.get_or_insert_with(|| place.clone());
        self
    }
}

impl From<Invalid> for Error {
    fn from(invalid: Invalid) -> Self {
        Self(Box::new((invalid, None)))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (invalid, place) = &*self.0;
        let mut group = Group::with_title(Level::ERROR.primary_title(&invalid.cause));
        if let Some(place) = place {
            group = place.show(group);
        }
        let group = group.element(Level::HELP.message(&invalid.remedy));
        f.write_str(&Renderer::plain().render(&[group]))
    }
}

impl std::error::Error for Error {}
