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
    let messages = messages.trim_end().replace("main.p4", &name);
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
    fn every_include_is_embedded() {
        let folder =
            fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../p4/include")).unwrap();
        let mut names: Vec<_> = folder.map(|file| file.unwrap().file_name()).collect();
        names.sort();
        assert_eq!(names, INCLUDES.map(|include| include.0));
    }
}
