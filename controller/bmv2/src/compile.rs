//! From P4 to BMv2's JSON, with the user's p4c.

use std::path::Path;
use std::process::Command;
use std::{fs, io};

use serde_json::Value;

use crate::Error;

macro_rules! includes {
    ($($name:literal),*) => {
        [$((concat!($name, ".p4"), include_str!(concat!("../../../p4/include/", $name, ".p4")))),*]
    };
}

/// The files of `p4/include`, so that a copy of a program compiles wherever it is.
const INCLUDES: [(&str, &str); 12] = includes![
    "arithmetic",
    "division",
    "flow_list",
    "forwarding",
    "headers",
    "interval",
    "marking",
    "parser",
    "pipeline",
    "queue",
    "settings",
    "weir"
];

/// What p4c made of a program.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Compiled {
    /// For `simple_switch`: on one line, and without the source's text or paths.
    pub json: String,
    /// For P4Runtime clients.
    pub p4info: String,
    /// p4c's warnings.
    pub warnings: String,
}

/// Compiles `source` with the `p4c-bm2-ss` on PATH. An `include/` folder beside the source takes
/// the place of Weir's own.
pub fn compile(source: &Path) -> Result<Compiled, Error> {
    let unreadable = |cause| Error::Read {
        path: source.to_owned(),
        cause,
    };
    fs::read(source).map_err(unreadable)?;
    // p4c passes paths through a shell, so the source is copied to a fixed, safe name.
    let beside = std::path::absolute(source).map_err(unreadable)?;
    let folder = workplace(&beside).map_err(Error::NoCompiler)?;
    let mut p4c = Command::new("p4c-bm2-ss");
    p4c.args(["--std", "p4-16", "-I", "beside", "-I", "built-in"]);
    p4c.args(["-o", "out.json", "--p4runtime-files", "out.txt", "main.p4"]);
    let output = p4c.current_dir(&folder).output();
    let output = output.map_err(Error::NoCompiler)?;
    let name = source.file_name().unwrap_or_default().to_string_lossy();
    let messages = String::from_utf8_lossy(&output.stderr);
    let messages = for_the_author(&messages).replace("main.p4", &name);
    let messages = messages.replace("beside/", "").replace("built-in/", "");
    let read = |name| fs::read_to_string(folder.path().join(name)).ok();
    let json = read("out.json").and_then(|json| serde_json::from_str::<Value>(&json).ok());
    let (true, Some(mut json), Some(p4info)) = (output.status.success(), json, read("out.txt"))
    else {
        let path = source.to_owned();
        return Err(Error::Compile { path, messages });
    };
    remove_sources(&mut json);
    json["program"] = name.into();
    Ok(Compiled {
        json: format!("{json}\n"),
        p4info,
        warnings: messages,
    })
}

/// p4c's `messages`, without those that the program's author can do nothing about: parts of our
/// includes that it leaves unused, and the name that we give the P4Info.
fn for_the_author(messages: &str) -> String {
    let lines = Vec::from_iter(messages.trim_end().lines());
    let (mut rest, mut kept) = (&lines[..], Vec::new());
    while let [line, after @ ..] = rest {
        let is_unused = line.contains("[--Wwarn=unused]") || line.contains("[--Winfo=removed]");
        rest = match after {
            [_source, marks, after @ ..]
                if is_unused && line.starts_with("built-in/") && marks.ends_with('^') =>
            {
                after
            }
            _ if line.contains(".txt format is being deprecated") => after,
            _ => {
                kept.push(*line);
                after
            }
        };
    }
    kept.join("\n")
}

/// A folder with the source as `main.p4`, a link to the folder that it came from, and our includes.
fn workplace(source: &Path) -> io::Result<tempfile::TempDir> {
    let folder = tempfile::tempdir()?;
    let at = |name| folder.path().join(name);
    fs::copy(source, at("main.p4"))?;
    std::os::unix::fs::symlink(source.parent().unwrap_or(source), at("beside"))?;
    let includes = at("built-in/include");
    fs::create_dir_all(&includes)?;
    for (name, text) in INCLUDES {
        fs::write(includes.join(name), text)?;
    }
    Ok(folder)
}

/// Strips `source_info`. It is most of the file, and holds paths of the machine that compiled it.
fn remove_sources(json: &mut Value) {
    match json {
        Value::Object(fields) => {
            fields.remove("source_info");
            fields.values_mut().for_each(remove_sources);
        }
        Value::Array(items) => items.iter_mut().for_each(remove_sources),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_authors_own_unused_names_are_reported() {
        let unused = |file| format!("{file}(1): [--Wwarn=unused] warning: 'A'\nbit A;\n    ^\n");
        let error = "built-in/include/queue.p4(8): [--Werror=duplicate] error: A\nbit A;\n    ^";
        let deprecated = "[--Wwarn=deprecated] warning: .txt format is being deprecated; use\n";
        let (ours, own) = (unused("built-in/include/queue.p4"), unused("main.p4"));
        let messages = format!("{ours}{own}{ours}{deprecated}{error}\n");
        assert_eq!(for_the_author(&messages), own + error);
    }

    #[test]
    fn every_include_is_embedded() {
        let folder =
            fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../p4/include")).unwrap();
        let mut names: Vec<_> = folder.map(|file| file.unwrap().file_name()).collect();
        names.sort();
        assert_eq!(names, INCLUDES.map(|include| include.0));
    }
}
