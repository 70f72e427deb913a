//! Finding the staging folders that killed runs left, and never those in use or made by others.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::StoredRun;
use crate::staging::{STAGING_PREFIX, own_prefix};

/// How far below a folder the search goes: enough for the runs of a sweep in a folder of results.
const DEPTH: usize = 4;

/// A hidden folder whose run has died.
#[derive(Debug)]
pub struct Leftover(PathBuf);

impl Leftover {
    /// Those in `folder` and a few levels below. Links and other file systems are not entered.
    pub fn find(folder: &Path) -> io::Result<Vec<Self>> {
        let mut found = Vec::new();
        search(folder, DEPTH, &mut found)?;
        found.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(found)
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Its results, if they are whole and lack only their move into place.
    pub fn whole_results(&self) -> Option<PathBuf> {
        Some(self.0.join("new")).filter(|new| StoredRun::open(new).is_ok())
    }
}

fn search(folder: &Path, depth: usize, found: &mut Vec<Leftover>) -> io::Result<()> {
    let device = folder.metadata()?.dev();
    for entry in fs::read_dir(folder)?.flatten() {
        let (name, path) = (entry.file_name(), entry.path());
        if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            continue;
        }
        if name.to_string_lossy().starts_with(STAGING_PREFIX) {
            found.extend(is_abandoned(&path).then_some(Leftover(path)));
        } else if depth > 1 && entry.metadata().is_ok_and(|inner| inner.dev() == device) {
            // What cannot be read could not be cleaned either.
            let _ = search(&path, depth - 1, found);
        }
    }
    Ok(())
}

fn is_abandoned(staging: &Path) -> bool {
    let owner = || {
        let name = staging.file_name()?.to_str()?.strip_prefix(&own_prefix())?;
        let (pid, random) = name.split_once('-')?;
        pid.parse::<u32>().ok().filter(|_| random.len() == 6)
    };
    // If the owner's pid exists it may be about to take the lock. One in a container has no visible
    // pid, but holds the lock.
    owner().is_some_and(|pid| fs::read_link(format!("/proc/{pid}/exe")).is_err())
        && File::open(staging).is_ok_and(|folder| folder.try_lock().is_ok())
}
