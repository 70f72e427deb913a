//! Runs and sweeps, and the reading of their folders.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use pyo3::prelude::*;
use weir::report::{Page, StoredRun, Table};
use weir::{Event, Plan, Sweep};

use crate::protocol::{InputError, Plugins};

pyo3::import_exception!(weir._errors, Error);

fn exception(cause: impl Into<weir::Error>) -> PyErr {
    let cause = cause.into();
    let message = cause.to_string();
    // Messages that quote a file's line bring their own heading.
    let message = message.trim_start_matches("error: ").to_owned();
    match cause.is_bad_input() {
        true => InputError::new_err(message),
        false => Error::new_err(message),
    }
}

/// A `weir._runs.Options`.
#[derive(FromPyObject)]
struct Options {
    target: String,
    force: bool,
    dilation: Option<f64>,
    threads: Option<NonZeroUsize>,
    jobs: Option<NonZeroUsize>,
    inventory: Option<PathBuf>,
    p4: Option<PathBuf>,
}

/// Does one run or one sweep, on the thread that asks for it.
#[pyclass(frozen, module = "weir._native")]
pub(crate) struct Runner {
    target: weir::Target,
    options: Options,
    plugins: Plugins,
    stop: AtomicBool,
}

#[pymethods]
impl Runner {
    #[new]
    fn new(options: Options, senders: Vec<Bound<'_, PyAny>>) -> PyResult<Self> {
        Ok(Self {
            target: options.target.parse::<weir::Target>().map_err(exception)?,
            options,
            plugins: Plugins::new(&senders)?,
            stop: AtomicBool::new(false),
        })
    }

    #[getter]
    fn is_live(&self) -> bool {
        self.target.is_live()
    }

    /// Ends the work early. A live target is stopped by SIGINT instead.
    fn stop(&self) {
        self.stop.store(true, Ordering::Relaxed);
    }

    /// The `scenario` is a file, or else a text.
    fn run(
        &self,
        scenario: (Option<PathBuf>, String),
        overrides: Vec<String>,
        out: PathBuf,
        listener: Bound<'_, PyAny>,
    ) -> PyResult<()> {
        let (py, listener) = (listener.py(), listener.unbind());
        let overrides = Vec::from_iter(overrides.iter().map(String::as_str));
        self.work(py, |runner| {
            let plan = match scenario {
                (Some(file), _) => runner.load(file, &overrides),
                (None, text) => runner.parse(&text, &overrides),
            }?;
            let runner = runner.on_event(|event| tell(&listener, event, Some(&plan)));
            runner.run_into(&plan, out).map(drop)
        })
    }

    /// Gives the table that the command prints, and what to warn of.
    fn sweep(
        &self,
        file: PathBuf,
        grid: Grid,
        out: PathBuf,
        listener: Bound<'_, PyAny>,
    ) -> PyResult<(String, Vec<String>)> {
        let (py, listener) = (listener.py(), listener.unbind());
        let mut sweep = Sweep::new(file).seeds(grid.seeds);
        sweep = grid.overrides.iter().fold(sweep, Sweep::set);
        sweep = grid.axes.iter().fold(sweep, Sweep::vary);
        sweep = sweep.summary_only(grid.summary_only);
        if let Some((values, condition)) = grid.search {
            sweep = sweep.search(values, condition);
        }
        for name in grid.metrics {
            let metric = name.parse::<weir::Metric>();
            sweep = sweep.metric(metric.map_err(|cause| InputError::new_err(cause.to_string()))?);
        }
        self.work(py, |runner| {
            let runner = runner.on_event(|event| tell(&listener, event, None));
            let comparison = runner.sweep(&sweep, out)?;
            let mut warnings = comparison.warnings();
            let problems = comparison.problems().into_iter();
            warnings.extend(problems.map(|problem| format!("a run is invalid: {problem}")));
            Ok((comparison.to_string(), warnings))
        })
    }
}

/// A `weir._runs.Grid`.
#[derive(FromPyObject)]
struct Grid {
    overrides: Vec<String>,
    axes: Vec<String>,
    seeds: usize,
    metrics: Vec<String>,
    search: Option<(String, String)>,
    summary_only: bool,
}

impl Runner {
    /// Does `work` while other Python threads go on.
    fn work<'a, T: Send>(
        &'a self,
        py: Python<'_>,
        work: impl FnOnce(weir::Runner<'a>) -> Result<T, weir::Error> + Send,
    ) -> PyResult<T> {
        let options = &self.options;
        // A live target has a process to itself.
        let stop = match self.is_live() {
            true => weir_ports::stop_on_signal()?,
            false => &self.stop,
        };
        let mut runner = weir::Runner::new(self.target)
            .registry(self.plugins.registry())
            .cores(self.plugins.cores())
            .force(options.force)
            .dilation(options.dilation)
            .threads(options.threads)
            .jobs(options.jobs)
            .stop_on(stop);
        if let Some(file) = &options.inventory {
            runner = runner.inventory(file);
        }
        if let Some(file) = &options.p4 {
            runner = runner.p4(file);
        }
        let failed = |cause| (self.plugins.take_failure()).unwrap_or_else(|| exception(cause));
        py.detach(|| work(runner)).map_err(failed)
    }
}

/// Gives `listener` a tuple: the kind of the event, and its details. A sweep has no one `plan`.
fn tell(listener: &Py<PyAny>, event: Event<'_>, plan: Option<&Plan>) {
    // The listener only queues it, and fails only once nobody is waiting.
    let _ = Python::try_attach(|py| match event {
        Event::Progress(progress) => {
            let now = progress.now.elapsed();
            let share = plan.map(|plan| match plan.duration {
                Some(duration) => now.as_secs_f64() / duration.as_secs_f64(),
                None => progress.flows_ended as f64 / (plan.flows.len() + plan.job_count()) as f64,
            });
            listener.call1(py, (("progress", now.as_nanos(), share),))
        }
        Event::Warning(text) | Event::Note(text) => listener.call1(py, (("warning", text),)),
        Event::SweepStarted { kept, pending, .. } => {
            listener.call1(py, (("sweep", kept, kept + pending),))
        }
        Event::RunEnded => listener.call1(py, (("run ended",),)),
        _ => Ok(py.None()),
    });
}

/// Checks the files of the run in `folder`, and gives the table that the command prints.
#[pyfunction]
pub(crate) fn table_of(folder: PathBuf) -> PyResult<String> {
    let run = StoredRun::open(&folder).map_err(exception)?;
    Ok(Table(run.summary()).to_string())
}

/// Draws the report of the run in `folder` into `out`, and gives its path.
#[pyfunction]
pub(crate) fn draw(py: Python<'_>, folder: PathBuf, out: PathBuf) -> PyResult<PathBuf> {
    py.detach(|| Page::of_run(&StoredRun::open(&folder)?)?.save(&out))
        .map_err(exception)
}
