//! Hidden folders in which files are built, so that nobody sees a part of one.

use std::fs::{self, File};
use std::path::Path;
use std::{io, process};

use tempfile::TempDir;

use crate::{Error, digest};

/// Starts the name of the hidden folder in which results are built.
pub const STAGING_PREFIX: &str = ".weir-partial-";

/// The prefix of this machine's staging folders. It names the machine, since locks may not be
/// visible across a shared file system.
pub(crate) fn own_prefix() -> String {
    let machine = fs::read("/proc/sys/kernel/hostname").unwrap_or_default();
    format!("{STAGING_PREFIX}{}-", &digest(&machine)[..8])
}

/// A new hidden folder, and the lock that shows it to be in use while the process lives.
pub(crate) fn stage_in(folder: &Path) -> io::Result<(TempDir, File)> {
    let prefix = format!("{}{}-", own_prefix(), process::id());
    let staging = TempDir::with_prefix_in(prefix, folder)?;
    let lock = File::open(staging.path())?;
    // If the file system has no locks, the folder is never taken to be abandoned.
    let _ = lock.lock_shared();
    Ok((staging, lock))
}

/// Writes a file that is derived from results. No reader ever sees a part of it.
pub(crate) fn replace(path: &Path, contents: &[u8]) -> Result<(), Error> {
    let write = || {
        let (staging, _in_use) = stage_in(path.parent().unwrap_or(path))?;
        let draft = staging.path().join("draft");
        fs::write(&draft, contents)?;
        fs::rename(draft, path)
    };
    write().map_err(|cause| Error::Undrawn {
        path: path.to_owned(),
        cause,
    })
}

/// The names in `folder`, in order, without results that are still being built.
pub(crate) fn entries(folder: &Path) -> io::Result<Vec<String>> {
    let names = fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name().display().to_string()));
    let mut names: Vec<String> = names.collect::<io::Result<_>>()?;
    names.retain(|name| !name.starts_with(STAGING_PREFIX));
    names.sort();
    Ok(names)
}
