//! A student's copy of a lab.

use std::ffi::OsStr;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use weir_input::source::locate;
use weir_report::internal::is_drawing;
use weir_sweep::is_sweep;

use crate::{ANSWERS, Error, FILE, Lab, is_lab};

const MAX_FILES: usize = 1000;
const MAX_BYTES: u64 = 200_000_000;

impl Lab {
    /// Copies the lab in `folder` into `out` as [`Kit::write`](crate::Kit::write) does, without
    /// its answers, its results and hidden files.
    pub fn hand_out(&self, folder: &Path, out: &Path) -> Result<Vec<PathBuf>, Error> {
        let mut bundle = Bundle::default();
        bundle
            .add(folder, Path::new(""))
            .map_err(|cause| Error::Unusable {
                path: folder.to_owned(),
                cause,
            })?;
        for part in &self.parts {
            let scenario = locate(folder, &part.scenario);
            let mut copied = bundle.files.iter().map(|(name, _)| folder.join(name));
            if !copied.any(|file| file == scenario) {
                let (part, scenario) = (part.name.clone(), part.scenario.clone());
                return Err(Error::Withheld { part, scenario });
            }
        }
        // A copy that is cut short must still be known as this lab's.
        bundle
            .files
            .sort_by_key(|(name, _)| name != Path::new(FILE));
        let files = bundle
            .files
            .iter()
            .map(|(name, contents)| (&**name, &**contents));
        let edited = write(&self.name, &Vec::from_iter(files), out)?;
        Ok(edited.into_iter().map(Path::to_owned).collect())
    }
}

/// The files that students get.
#[derive(Default)]
struct Bundle {
    files: Vec<(PathBuf, Vec<u8>)>,
    bytes: u64,
}

impl Bundle {
    /// Adds what lies under `inside`, a path from the folder `lab`.
    fn add(&mut self, lab: &Path, inside: &Path) -> io::Result<()> {
        let answers = lab.join(ANSWERS).canonicalize().ok();
        for entry in fs::read_dir(lab.join(inside))? {
            let name = inside.join(entry?.file_name());
            // A link may lead to the answers under another name, or nowhere.
            let Ok(path) = lab.join(&name).canonicalize() else {
                continue;
            };
            if is_withheld(&name, &path) || answers.iter().any(|them| path.starts_with(them)) {
                continue;
            }
            if path.is_dir() {
                self.add(lab, &name)?;
            } else if path.is_file() {
                self.bytes += path.metadata()?.len();
                if self.files.len() == MAX_FILES || self.bytes > MAX_BYTES {
                    return Err(io::Error::other(format!(
                        "a lab has at most {MAX_FILES} files and {} MB; move the rest out of it",
                        MAX_BYTES / 1_000_000
                    )));
                }
                self.files.push((name, fs::read(path)?));
            }
        }
        Ok(())
    }
}

/// Whether students do not get the file or folder called `name`, which lies at `path`.
fn is_withheld(name: &Path, path: &Path) -> bool {
    let last = name.file_name().unwrap_or_default().to_string_lossy();
    let is_run = ["summary.json", "SHA256SUMS"]
        .iter()
        .all(|file| path.join(file).exists());
    let is_result = is_run || is_sweep(path) || is_lab(path);
    let is_drawn = is_drawing(path) || is_drawing(&path.join("report.html"));
    let is_litter = last.starts_with('.') || last.ends_with('~') || last == "__pycache__";
    last.eq_ignore_ascii_case(ANSWERS) || is_result || is_drawn || is_litter
}

/// Writes those `files` of the lab called `lab` that `folder` lacks, and returns the names of those
/// that it has in another form.
pub(crate) fn write<'a, N: AsRef<Path> + ?Sized>(
    lab: &str,
    files: &[(&'a N, &[u8])],
    folder: &Path,
) -> Result<Vec<&'a N>, Error> {
    let unusable = |cause| Error::Unusable {
        path: folder.to_owned(),
        cause,
    };
    fs::create_dir_all(folder).map_err(unusable)?;
    let is_lost = |name: &OsStr| {
        let is_ours = files.iter().any(|file| name == file.0.as_ref());
        is_ours && fs::metadata(folder.join(name)).is_ok_and(|file| file.len() == 0)
    };
    let mut entries = fs::read_dir(folder).map_err(unusable)?;
    let used = entries.any(|entry| !entry.is_ok_and(|entry| is_lost(&entry.file_name())));
    if used && !(is_lab(folder) && Lab::read(folder)?.name == lab) {
        return Err(Error::Occupied {
            path: folder.to_owned(),
        });
    }
    let mut edited = Vec::new();
    for &(name, contents) in files {
        let path = folder.join(name);
        match fs::read(&path) {
            Ok(found) if found == contents => {}
            Ok(found) if !found.is_empty() => edited.push(name),
            Err(cause) if cause.kind() != ErrorKind::NotFound => edited.push(name),
            _ => {
                fs::create_dir_all(path.parent().unwrap_or(folder)).map_err(unusable)?;
                // A partly written file, as a full disk leaves it, would be mistaken for the user's
                // edit.
                fs::write(&path, contents).map_err(|cause| {
                    let _ = fs::remove_file(&path);
                    unusable(cause)
                })?;
            }
        }
    }
    Ok(edited)
}
