//! `SHA256SUMS`, by which a damaged result is told from a whole one.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use sha2::{Digest, Sha256};

use crate::Error;
use crate::summary::{self, Summary};

/// The name of the list, which `sha256sum --check` also reads.
pub(crate) const FILE: &str = "SHA256SUMS";

/// The SHA-256 of `bytes`, in hexadecimal.
pub fn digest(bytes: &[u8]) -> String {
    format!("{:x}", Sha256::digest(bytes))
}

fn digest_of_file(path: &Path) -> io::Result<String> {
    let (mut file, mut hasher) = (File::open(path)?, Sha256::new());
    let mut buffer = vec![0; 1 << 16];
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(format!("{:x}", hasher.finalize())),
            len => hasher.update(&buffer[..len]),
        }
    }
}

/// The list for the files called `names` in `folder`.
pub(crate) fn list<'a>(folder: &Path, names: impl Iterator<Item = &'a str>) -> io::Result<String> {
    let line = |name| Ok(format!("{}  {name}\n", digest_of_file(&folder.join(name))?));
    names.map(line).collect()
}

/// Checks that each of `names` in `folder` is as it was written.
pub(crate) fn verify<'a>(folder: &Path, names: impl Iterator<Item = &'a str>) -> Result<(), Error> {
    let damaged = |name: &str, cause: String| Error::Damaged {
        path: folder.join(name),
        cause,
    };
    let list = fs::read_to_string(folder.join(FILE));
    let list = list.map_err(|cause| damaged(FILE, cause.to_string()))?;
    for name in names {
        let found = digest_of_file(&folder.join(name));
        let found = found.map_err(|cause| damaged(name, cause.to_string()))?;
        let mut listed = list.lines().filter_map(|line| line.split_once("  "));
        if !listed.any(|entry| entry == (&found, name)) {
            return Err(damaged(name, format!("it does not match {FILE}")));
        }
    }
    Ok(())
}

/// The files of a run that have a checksum. Each lies in the run's own folder.
pub(crate) fn checked_files(run: &Summary) -> impl Iterator<Item = &str> {
    let names = run.files.iter().map(String::as_str);
    let names = names.filter(|&name| name != FILE && !name.contains('/'));
    [summary::FILE].into_iter().chain(names)
}
