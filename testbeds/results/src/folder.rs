//! A folder of results that is written atomically, and overwrites nothing unless asked to.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::checksums::checked_files;
use crate::staging::{entries, stage_in};
use crate::summary::{self, Summary};
use crate::{Error, StoredRun, checksums, drawings};

/// A place for results, checked before the run. Dropping it leaves the destination as it was.
#[derive(Debug)]
pub struct ResultFolder {
    destination: PathBuf,
    replace: bool,
    /// The staging folder. It holds `new`, and at the end the old results. It lies beside the
    /// destination, or inside it if the destination cannot be renamed.
    staging: TempDir,
    new: PathBuf,
    _in_use: File,
}

impl ResultFolder {
    /// Checks that results can go to `destination`: it must be absent or empty, or, with
    /// `replace`, hold nothing but the results of an earlier run.
    pub fn reserve(destination: &Path, replace: bool) -> Result<Self, Error> {
        check_vacant(destination, replace)?;
        let reserve = || {
            let destination = destination
                .canonicalize()
                .or_else(|_| std::path::absolute(destination))?;
            let mut above = destination.ancestors().skip(1);
            let beside = above.find(|folder| folder.exists());
            let (staging, in_use) = match beside.filter(|_| !is_pinned(&destination)).map(stage_in)
            {
                Some(Ok(staging)) => staging,
                Some(Err(cause)) if !destination.exists() => return Err(cause),
                _ => stage_in(&destination)?,
            };
            let new = staging.path().join("new");
            fs::create_dir(&new)?;
            Ok(Self {
                destination,
                replace,
                staging,
                new,
                _in_use: in_use,
            })
        };
        reserve().map_err(|cause| Error::Unusable {
            path: destination.to_owned(),
            cause,
        })
    }

    /// Where to write files, such as captures, that are to be among the results.
    pub fn staging(&self) -> &Path {
        &self.new
    }

    /// Writes one file of the results.
    pub(crate) fn add(
        &self,
        name: impl AsRef<Path>,
        write: impl FnOnce(&Path) -> io::Result<()>,
    ) -> Result<(), Error> {
        let path = self.new.join(&name);
        let made = path.parent().map_or(Ok(()), fs::create_dir_all);
        made.and_then(|()| write(&path))
            .map_err(|cause| Error::Write {
                path: self.destination.join(name),
                cause,
            })
    }

    /// Fills the folder with the results of `run`.
    pub fn copy(self, run: &StoredRun) -> Result<(), Error> {
        for name in checked_files(&run.summary).filter(|&name| name != summary::FILE) {
            self.add(name, |path| fs::copy(run.folder.join(name), path).map(drop))?;
        }
        self.publish(run.summary.clone())
    }

    /// Adds the checksums and the summary, which lists the other files, and moves everything into place.
    pub(crate) fn publish(self, mut summary: Summary) -> Result<(), Error> {
        self.add(summary::FILE, |path| {
            summary.files = files_in(&self.new)?;
            summary.files.push(checksums::FILE.to_owned());
            fs::write(path, summary.to_json())?;
            let sums = checksums::list(&self.new, checked_files(&summary))?;
            fs::write(self.new.join(checksums::FILE), sums)?;
            // Some file systems report a full disk only when the data is written out.
            let mut all = summary.files.iter().map(|name| self.new.join(name));
            all.try_for_each(|file| File::open(file)?.sync_all())?;
            File::open(path)?.sync_all()
        })?;
        // The run may have been long, and someone may have used the destination meanwhile.
        let moved = check_vacant(&self.destination, self.replace)
            .map_err(|refusal| refusal.to_string())
            .and_then(|()| self.move_into_place().map_err(|cause| cause.to_string()));
        moved.map_err(|cause| Error::Stranded {
            path: self.staging.keep().join("new"),
            cause,
        })
    }

    fn move_into_place(&self) -> io::Result<()> {
        let old = self.staging.path().join("old");
        if self.staging.path().starts_with(&self.destination) {
            // A folder counts as complete only if it has a summary, so the summary is removed first
            // and added last.
            fs::create_dir(&old)?;
            let (mut leaving, mut coming) = (entries(&self.destination)?, entries(&self.new)?);
            leaving.sort_by_key(|name| name != summary::FILE);
            coming.sort_by_key(|name| name == summary::FILE);
            for name in leaving {
                fs::rename(self.destination.join(&name), old.join(&name))?;
            }
            let mut coming = coming.iter();
            return coming.try_for_each(|n| fs::rename(self.new.join(n), self.destination.join(n)));
        }
        if let Ok(existing) = self.destination.metadata() {
            fs::set_permissions(&self.new, existing.permissions())?;
            fs::rename(&self.destination, old)?;
        } else if let Some(parent) = self.destination.parent() {
            fs::create_dir_all(parent)?;
        }
        fs::rename(&self.new, &self.destination)
    }
}

/// Whether `folder` must not be renamed: it is the working directory, or a mount point.
fn is_pinned(folder: &Path) -> bool {
    let device = |path: &Path| path.metadata().map(|found| found.dev());
    std::env::current_dir().is_ok_and(|current| current == folder)
        || matches!((device(folder), device(&folder.join(".."))), (Ok(a), Ok(b)) if a != b)
}

fn check_vacant(folder: &Path, replace: bool) -> Result<(), Error> {
    let path = folder.to_owned();
    let unusable = |cause| Error::Unusable {
        path: folder.to_owned(),
        cause,
    };
    match entries(folder) {
        Ok(found) if found.is_empty() => return Ok(()),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(()),
        Err(cause) => return Err(unusable(cause)),
        Ok(_) => {}
    }
    let Ok(earlier) = Summary::read(folder) else {
        return Err(Error::NotEmpty { path });
    };
    let mut found = files_in(folder).map_err(unusable)?.into_iter();
    let listed = |name: &String| name == summary::FILE || earlier.files.contains(name);
    match found.find(|name| !listed(name) && !drawings::is_drawing(&folder.join(name))) {
        Some(file) => Err(Error::Foreign { path, file }),
        None if replace => Ok(()),
        None => Err(Error::Occupied { path }),
    }
}

/// The relative paths of all files and empty folders under `folder`. Links are not followed.
fn files_in(folder: &Path) -> io::Result<Vec<String>> {
    let mut files = Vec::new();
    for name in entries(folder)? {
        let path = folder.join(&name);
        let inside = match path.symlink_metadata() {
            Ok(found) if found.is_dir() => files_in(&path)?,
            _ => Vec::new(),
        };
        files.extend(inside.iter().map(|file| format!("{name}/{file}")));
        files.extend(inside.is_empty().then_some(name));
    }
    Ok(files)
}
