//! The files of a report. They can be drawn again, so they may be replaced; nothing else may.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::comparison::{CELLS_SHEET, RUNS_SHEET, SEARCH_SHEET};
use crate::{Error, staging};

const PAGE: &str = "report.html";
const PLOTS: &str = "plots";

/// How every page that Weir draws begins.
pub const PAGE_SIGNATURE: &str = "<!doctype html>\n<html lang=\"en\" class=\"weir-report\">";

/// How every chart begins.
pub const CHART_SIGNATURE: &str = r#"<svg class="weir-chart""#;

/// The files of one chart.
pub struct Drawing {
    /// Their stem.
    pub name: String,
    /// The figure.
    pub svg: String,
    /// The same as PDF.
    pub pdf: Vec<u8>,
    /// Its points.
    pub csv: Vec<u8>,
}

/// Whether Weir drew the file at `path`, or the SVG that it goes with.
pub fn is_drawing(path: &Path) -> bool {
    let begins = |path: &Path, signature: &str| {
        let mut start = vec![0; signature.len()];
        let read = File::open(path).and_then(|mut file| file.read_exact(&mut start));
        read.is_ok() && start == signature.as_bytes()
    };
    match path.extension().and_then(|extension| extension.to_str()) {
        Some("html") => path.ends_with(PAGE) && begins(path, PAGE_SIGNATURE),
        Some("svg" | "pdf" | "csv") => {
            let among_plots = path.parent().is_some_and(|parent| parent.ends_with(PLOTS));
            // Earlier versions drew no PDF, so one beside their SVG is the user's.
            let is_foreign = path.extension().is_some_and(|extension| extension == "pdf")
                && !fs::read(path).is_ok_and(|pdf| is_our_pdf(&pdf));
            among_plots && !is_foreign && begins(&path.with_extension("svg"), CHART_SIGNATURE)
        }
        _ => false,
    }
}

fn is_our_pdf(pdf: &[u8]) -> bool {
    let creator = b"/Creator (Weir)";
    pdf.windows(creator.len()).any(|bytes| bytes == creator)
}

/// Makes `folder` ready for the report of results that lie elsewhere. It must be new, empty, or
/// hold an earlier report of that kind and nothing else.
pub fn reserve_for_drawings(folder: &Path) -> Result<(), Error> {
    let path = folder.to_owned();
    let names = fs::create_dir_all(folder).and_then(|()| staging::entries(folder));
    let products = [PAGE, PLOTS, CELLS_SHEET, RUNS_SHEET, SEARCH_SHEET];
    let ours = |name: &String| products.contains(&name.as_str());
    match names {
        Err(cause) => Err(Error::Unusable { path, cause }),
        Ok(names) if names.is_empty() => Ok(()),
        Ok(names) if names.iter().all(ours) && is_drawing(&folder.join(PAGE)) => Ok(()),
        Ok(_) => Err(Error::NotVacant { path }),
    }
}

/// Removes the report in `folder`, and its plots.
pub fn remove_drawings(folder: &Path) -> io::Result<()> {
    let plots = fs::read_dir(folder.join(PLOTS))
        .into_iter()
        .flatten()
        .flatten();
    let files = plots.map(|entry| entry.path()).chain([folder.join(PAGE)]);
    let drawings: Vec<PathBuf> = files.filter(|path| is_drawing(path)).collect();
    drawings.iter().try_for_each(fs::remove_file)?;
    // This fails, rightly, if the user keeps anything there.
    let _ = fs::remove_dir(folder.join(PLOTS));
    Ok(())
}

/// Replaces the report in `folder`.
pub fn save_drawings(folder: &Path, html: &str, charts: &[Drawing]) -> Result<PathBuf, Error> {
    let (page, plots) = (folder.join(PAGE), folder.join(PLOTS));
    let mut files: Vec<(PathBuf, &[u8])> = Vec::new();
    for chart in charts {
        let path = |extension| plots.join(format!("{}.{extension}", chart.name));
        files.push((path("svg"), chart.svg.as_bytes()));
        files.extend([(path("pdf"), &chart.pdf[..]), (path("csv"), &chart.csv)]);
    }
    files.push((page.clone(), html.as_bytes()));
    if let Some((path, _)) = files
        .iter()
        .find(|(path, _)| path.exists() && !is_drawing(path))
    {
        return Err(Error::Foreign {
            path: folder.to_owned(),
            file: path
                .strip_prefix(folder)
                .unwrap_or(path)
                .display()
                .to_string(),
        });
    }
    let mut cleared = remove_drawings(folder);
    if !charts.is_empty() {
        cleared = cleared.and_then(|()| fs::create_dir_all(&plots));
    }
    cleared.map_err(|cause| Error::Unusable {
        path: folder.to_owned(),
        cause,
    })?;
    for (path, contents) in &files {
        staging::replace(path, contents)?;
    }
    Ok(page)
}
