//! Where control sockets are, unless the user names one.

use std::fs::{self, DirBuilder, File};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, process};

use crate::socket::{is_socket, is_stale};
use crate::{Error, Socket};

/// A user's private folder of sockets, with names such as `switch-4711.sock`.
#[derive(Clone, Debug)]
pub struct RuntimeFolder(PathBuf);

/// A lock file that tells other processes about this one. It stays locked while this process lives.
#[derive(Debug)]
#[doc(alias("lock file", "pidfile"))]
pub struct Note {
    path: PathBuf,
    _lock: File,
}

impl Drop for Note {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// The kinds of process that make sockets and notes here. Files with other names are left alone.
const KINDS: &[&str] = &["switch", "run", "testbed", "hosts"];

fn is_locked(note: &Path) -> bool {
    File::open(note).is_ok_and(|note| note.try_lock_shared().is_err())
}

fn user() -> u32 {
    nix::unistd::geteuid().as_raw()
}

impl RuntimeFolder {
    /// `$WEIR_RUNTIME_DIR`; else `/run/weir` for root, whether by login or by sudo; else
    /// `$XDG_RUNTIME_DIR/weir`; else `/tmp/weir-UID`.
    pub fn of_this_user() -> Self {
        // Chosen once: inside a user namespace, files of other users appear to belong to `nobody`.
        static CHOSEN: LazyLock<RuntimeFolder> = LazyLock::new(RuntimeFolder::choose);
        CHOSEN.clone()
    }

    fn choose() -> Self {
        let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
        let owns = |path: &PathBuf| fs::metadata(path).is_ok_and(|folder| folder.uid() == user());
        let session = variable("XDG_RUNTIME_DIR").map(PathBuf::from);
        let own = [Some("/run".into()), session]
            .into_iter()
            .flatten()
            .find(owns);
        Self(match (variable("WEIR_RUNTIME_DIR"), own) {
            (Some(given), _) => given.into(),
            (None, Some(own)) => own.join("weir"),
            (None, None) => format!("/tmp/weir-{}", user()).into(),
        })
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// A socket for this process, which is a `kind`. Those that killed processes left are removed.
    pub fn bind(&self, kind: &str) -> Result<Socket, Error> {
        self.prepare()?;
        Socket::bind(&self.0.join(format!("{kind}-{}.sock", process::id())))
    }

    /// A note for this process, which is a `kind`.
    pub fn leave_note(&self, kind: &str, text: &[u8]) -> Result<Note, Error> {
        self.prepare()?;
        let path = self.0.join(format!("{kind}-{}.note", process::id()));
        let write = || {
            let mut file = File::create(&path)?;
            file.lock()?;
            file.write_all(text).map(|()| file)
        };
        let _lock = write().map_err(|cause| self.unfit(cause))?;
        Ok(Note { path, _lock })
    }

    /// The notes of the live processes that are a `kind`, with their ids.
    pub fn notes(&self, kind: &str) -> Result<Vec<(u32, Vec<u8>)>, Error> {
        let notes = self.files(".note", Path::is_file)?.into_iter();
        let notes = notes.filter(|(path, pid)| path.ends_with(format!("{kind}-{pid}.note")));
        let live = notes.filter(|(path, _)| is_locked(path));
        Ok(live
            .filter_map(|(path, pid)| Some((pid, fs::read(path).ok()?)))
            .collect())
    }

    /// The sockets and notes that killed processes left.
    pub fn leftovers(&self) -> Result<Vec<PathBuf>, Error> {
        let sockets = self.files(".sock", is_stale)?;
        let notes = self.files(".note", |path| path.is_file() && !is_locked(path))?;
        // A live process may be between making its file and taking it into use.
        let has_ended = |pid: u32| fs::read_link(format!("/proc/{pid}/exe")).is_err();
        let left = sockets.into_iter().chain(notes);
        Ok(left
            .filter_map(|(path, pid)| has_ended(pid).then_some(path))
            .collect())
    }

    fn prepare(&self) -> Result<(), Error> {
        let made = DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.0);
        made.map_err(|cause| self.unfit(cause))?;
        for path in self.leftovers()? {
            let _ = fs::remove_file(path);
        }
        Ok(())
    }

    /// The sockets on which something listens.
    pub fn running(&self) -> Result<Vec<PathBuf>, Error> {
        let paths = self
            .files(".sock", is_socket)?
            .into_iter()
            .map(|(path, _)| path);
        Ok(paths.filter(|path| !is_stale(path)).collect())
    }

    /// The `wanted` files that have our form of name, with their processes.
    fn files(
        &self,
        suffix: &str,
        wanted: impl Fn(&Path) -> bool,
    ) -> Result<Vec<(PathBuf, u32)>, Error> {
        match fs::symlink_metadata(&self.0) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            Err(cause) => return Err(self.unfit(cause)),
            // Anyone else who can write to this folder could impersonate a switch.
            Ok(folder) if folder.uid() != user() || folder.mode() & 0o022 != 0 => {
                return Err(self.unfit("it is a link, or others can write to it"));
            }
            Ok(_) => {}
        }
        let ours = |path: PathBuf| {
            let stem = path.file_name()?.to_str()?.strip_suffix(suffix)?;
            let (kind, pid) = stem.split_once('-')?;
            let pid = pid.parse().ok().filter(|_| KINDS.contains(&kind))?;
            wanted(&path).then_some((path, pid))
        };
        let entries = fs::read_dir(&self.0).map_err(|cause| self.unfit(cause))?;
        let mut files: Vec<_> = entries.flatten().filter_map(|e| ours(e.path())).collect();
        files.sort();
        Ok(files)
    }

    fn unfit(&self, cause: impl std::fmt::Display) -> Error {
        Error::Refused(format!(
            "cannot keep control sockets in {}: {cause}; set WEIR_RUNTIME_DIR, or give --control",
            self.0.display()
        ))
    }
}
