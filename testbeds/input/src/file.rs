//! Reading text files, however they were saved. Every file that Weir reads comes in here.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;
use std::sync::Arc;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use weir_wire::Bytes;

use crate::error::nearest;
use crate::source::Source;
use crate::{Error, Invalid};

impl Source {
    /// Reads a file of at most `limit`.
    pub fn read(path: &Path, limit: Bytes) -> Result<Arc<Self>, Error> {
        let name = path.display().to_string();
        let bytes = read_within(path, limit).map_err(|error| unreadable(path, limit, &error))?;
        let text = decode(bytes).ok_or_else(|| {
            let remedy = "unpack it, or save it as plain text or CSV";
            Invalid::new(format!("`{name}` is not a text file"), remedy)
        })?;
        Ok(Self::new(name, text))
    }
}

fn read_within(path: &Path, limit: Bytes) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    let mut bytes = Vec::new();
    // A pipe has no length, so the read is capped too.
    if file.metadata()?.len() > limit.0
        || file.take(limit.0 + 1).read_to_end(&mut bytes)? as u64 > limit.0
    {
        return Err(ErrorKind::FileTooLarge.into());
    }
    Ok(bytes)
}

fn unreadable(path: &Path, limit: Bytes, error: &io::Error) -> Invalid {
    let name = path.display();
    let (cause, remedy) = match error.kind() {
        ErrorKind::NotFound => (
            format!("there is no file `{name}`"),
            similar_file(path).map_or("check the path".into(), |near| {
                format!("did you mean `{near}`?")
            }),
        ),
        ErrorKind::IsADirectory => (
            format!("`{name}` is a folder"),
            match path.join("scenario.toml") {
                scenario if scenario.exists() => format!("did you mean `{}`?", scenario.display()),
                _ => "name a file inside it".into(),
            },
        ),
        ErrorKind::FileTooLarge => (
            format!("`{name}` is larger than {limit}, the limit for such a file"),
            "check that it is the right file, or use a part of it".into(),
        ),
        _ => (
            format!("cannot read `{name}`: {error}"),
            "check the path and its permissions".into(),
        ),
    };
    Invalid::new(cause, remedy)
}

fn similar_file(path: &Path) -> Option<String> {
    let folder = Path::new(".").join(path.parent()?);
    let entries = folder.read_dir().ok()?.flatten().take(10_000);
    let mut names: Vec<String> = entries
        .filter_map(|entry| entry.file_name().into_string().ok())
        .collect();
    names.sort();
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    let wanted = path.file_name()?.to_str()?;
    let near = nearest(wanted, &names).filter(|&near| near != wanted);
    near.map(str::to_owned)
}

/// UTF-8 or UTF-16, with or without a byte-order mark, or else Windows-1252.
fn decode(bytes: Vec<u8>) -> Option<String> {
    let encoding = match (Encoding::for_bom(&bytes), &bytes[..]) {
        (Some((encoding, _)), _) => encoding,
        (None, [1..=255, 0, 1..=255, 0, ..]) => UTF_16LE,
        (None, [0, 1..=255, 0, 1..=255, ..]) => UTF_16BE,
        (None, _) => UTF_8,
    };
    let text = if encoding == UTF_8 {
        String::from_utf8(bytes)
            .unwrap_or_else(|error| WINDOWS_1252.decode(error.as_bytes()).0.into_owned())
    } else {
        encoding.decode(&bytes).0.into_owned()
    };
    (!text.contains('\0')).then_some(text)
}
