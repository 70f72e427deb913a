//! The text of a file or a flag, and places in it.

use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// A part of a file or of a flag, or a file as a whole.
#[derive(Clone, Debug)]
pub struct Place {
    /// The file or flag.
    pub source: Arc<Source>,
    /// The bytes at fault, unless all are.
    pub range: Option<Range<usize>>,
}

/// Text with LF line ends, and the name that messages give it.
pub struct Source {
    name: String,
    text: String,
}

impl Source {
    /// Takes `text`, without what editors and pasting add to it.
    pub fn new(name: impl Into<String>, mut text: String) -> Arc<Self> {
        if text.contains('\r') {
            text = text.replace("\r\n", "\n").replace('\r', "\n");
        }
        // Byte-order marks also turn up mid-file, where files were joined; Ctrl-Z ends DOS files.
        let invisible = ['\u{feff}', '\u{200b}', '\u{1a}'];
        if invisible.iter().any(|&c| text.contains(c)) {
            text = text.replace(invisible, "");
        }
        // Text pasted with its Markdown fences: blank those lines, which keeps the line numbers.
        if text.trim_start().starts_with("```") {
            let lines = text
                .lines()
                .map(|line| if line.starts_with("```") { "" } else { line });
            text = lines.collect::<Vec<_>>().join("\n");
        }
        let name = name.into().replace(char::is_control, "\u{fffd}");
        Arc::new(Self { name, text })
    }

    /// What messages call it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// All of the text.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The lines that are neither blank nor comments, trimmed.
    pub fn lines(&self) -> impl Iterator<Item = &str> {
        let lines = self.text.lines().map(str::trim);
        lines.filter(|line| !line.is_empty() && !is_comment(line))
    }

    /// The file as a whole.
    pub fn whole(self: &Arc<Self>) -> Place {
        Place {
            source: Arc::clone(self),
            range: None,
        }
    }

    /// The place of a range of bytes.
    pub fn place(self: &Arc<Self>, range: Range<usize>) -> Place {
        Place {
            range: Some(range),
            ..self.whole()
        }
    }

    /// Where `part`, a slice of the text, begins.
    pub fn offset_of(&self, part: &str) -> usize {
        part.as_ptr().addr() - self.text.as_ptr().addr()
    }

    /// The place of `part`, a slice of the text.
    pub fn place_of(self: &Arc<Self>, part: &str) -> Place {
        let start = self.offset_of(part);
        self.place(start..start + part.len())
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

/// The file that a scenario in `base_dir` calls `name`.
pub fn locate(base_dir: &Path, name: &str) -> PathBuf {
    let path = base_dir.join(name);
    // A scenario written on Windows.
    let windows = base_dir.join(name.replace('\\', "/"));
    if !path.exists() && windows.exists() {
        windows
    } else {
        path
    }
}

/// Whether a trimmed line is a comment.
pub fn is_comment(line: &str) -> bool {
    line.starts_with('#') || line.starts_with("//")
}
