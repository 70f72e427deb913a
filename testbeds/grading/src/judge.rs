//! Holding runs to an expectation.

use weir_results::internal::{reaches, shown};
use weir_results::{Cell, Comparison};

use crate::{Check, Expectation};

/// A figure that is held to the range: that of a cell, or of one of its seeds.
struct Sample {
    /// There is none if the runs lack the figure.
    value: Option<f64>,
    /// Such as ` with seed 3`, if there is more than one sample.
    origin: String,
}

impl Expectation {
    /// Judges the runs of a `part`. It passes if every cell that it is about does.
    pub fn judge(&self, part: Option<&str>, runs: &Comparison) -> Check {
        let keys = runs.keys();
        let judged = runs.cells().iter();
        let judged = Vec::from_iter(judged.filter(|cell| self.judges(keys, &cell.values)));
        let mut samples = Vec::new();
        for cell in &judged {
            let reference = self.reference_for(cell, runs);
            let all = cell
                .runs
                .iter()
                .chain(reference.into_iter().flat_map(|one| &one.runs));
            if let Some(problem) = all.flat_map(|run| &run.summary().problems).next() {
                return self.unmet(part, format!("a run is invalid: {problem}"));
            }
            let origin = (judged.len() > 1).then(|| format!(" at {}", cell.label()));
            samples.extend(self.samples(cell, reference, &origin.unwrap_or_default()));
        }
        let worst = samples
            .iter()
            .min_by(|a, b| self.margin(a).total_cmp(&self.margin(b)));
        let Some(Sample {
            value: Some(value),
            origin,
        }) = worst
        else {
            let origin = worst.map_or("", |sample| &sample.origin);
            return self.unmet(part, format!("the run has no such figure{origin}"));
        };
        let passed = self.min.iter().all(|min| reaches(*value, min.value))
            && self.max.iter().all(|max| reaches(max.value, *value));
        let mut found = self.unit().show(*value);
        // Three digits may not tell a near miss from its bound.
        if !passed
            && self
                .min
                .iter()
                .chain(&self.max)
                .any(|bound| bound.shown == found)
        {
            found = format!("just outside, at {value}");
        }
        Check {
            passed,
            points: if passed { self.points } else { 0.0 },
            value: Some(*value),
            hint: self.hint.clone().filter(|_| !passed),
            ..self.unmet(part, format!("found {found}{origin}"))
        }
    }

    /// The check of a `part` whose runs gave no figure, for the reason in `message`.
    pub fn unmet(&self, part: Option<&str>, message: String) -> Check {
        Check {
            name: self.name(part),
            passed: false,
            points: 0.0,
            max_points: self.points,
            part: part.map(str::to_owned),
            metric: self.metric.name(),
            min: self.min.as_ref().map(|bound| bound.value),
            max: self.max.as_ref().map(|bound| bound.value),
            value: None,
            message,
            hint: None,
        }
    }

    /// The cell that `cell` is compared with, if the range is for a ratio.
    fn reference_for<'a>(&self, cell: &Cell, runs: &'a Comparison) -> Option<&'a Cell> {
        if self.relative_to.is_empty() {
            return None;
        }
        let values = self.relative_to.applied_to(runs.keys(), &cell.values);
        runs.cells().iter().find(|other| other.values == values)
    }

    fn samples(&self, cell: &Cell, reference: Option<&Cell>, origin: &str) -> Vec<Sample> {
        let seeds =
            |cell: &Cell| Vec::from_iter(cell.runs.iter().map(|run| self.metric.of(run.summary())));
        // A seed without the figure must not drop out of the mean, as it does in a sweep.
        let figures = |cell: &Cell| match self.every_seed {
            true => seeds(cell),
            false => {
                let mean = cell
                    .estimate(&self.metric)
                    .filter(|one| one.count == cell.runs.len());
                vec![mean.map(|estimate| estimate.mean)]
            }
        };
        let mut values = figures(cell);
        for (value, other) in values
            .iter_mut()
            .zip(reference.into_iter().flat_map(figures))
        {
            *value = value
                .zip(other)
                .map(|(a, b)| if a == b { 1.0 } else { a / b });
        }
        let several = values.len() > 1;
        let samples = values.into_iter().zip(&cell.runs).map(|(value, run)| {
            let seed = several.then(|| format!(" with seed {}", run.summary().seed));
            let origin = format!("{origin}{}", seed.unwrap_or_default());
            Sample { value, origin }
        });
        samples.collect()
    }

    /// How far `sample` is inside the range.
    fn margin(&self, sample: &Sample) -> f64 {
        let Some(value) = sample.value else {
            return f64::NEG_INFINITY;
        };
        let above = self.min.iter().map(|min| value - min.value);
        let below = self.max.iter().map(|max| max.value - value);
        above.chain(below).fold(f64::INFINITY, f64::min)
    }

    /// Such as `senders (reno): goodput_bps at least 900Mbps`.
    fn name(&self, part: Option<&str>) -> String {
        let mut name = match (part.map(shown), self.cells.label()) {
            (Some(part), cell) if cell.is_empty() => format!("{part}: "),
            (Some(part), cell) => format!("{part} ({cell}): "),
            (None, _) => String::new(),
        };
        name += self.metric.name();
        name += &match (&self.min, &self.max) {
            (Some(min), Some(max)) if min.value == max.value => format!(" exactly {}", min.shown),
            (Some(min), Some(max)) => format!(" from {} to {}", min.shown, max.shown),
            (Some(min), None) => format!(" at least {}", min.shown),
            (None, Some(max)) => format!(" at most {}", max.shown),
            (None, None) => String::new(),
        };
        if !self.relative_to.is_empty() {
            name += &format!(" times that of {}", self.relative_to.label());
        }
        if self.every_seed {
            name += ", with every seed";
        }
        name
    }
}
