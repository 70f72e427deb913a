//! The titles and colours of transports and schedulers.

use weir_results::Summary;
use weir_results::internal::shown;
use weir_results::summary::Look;
use weir_scenario::{Plugin, Registry};

/// Those that are built in, and then those that some runs brought with them.
#[derive(Clone)]
pub(crate) struct Looks(Vec<(String, Look)>);

impl Looks {
    pub(crate) fn of<'a>(runs: impl IntoIterator<Item = &'a Summary>) -> Self {
        let mut looks = Vec::from_iter(Registry::new().all().filter_map(Look::of));
        for (name, look) in runs.into_iter().flat_map(|run| &run.looks) {
            if looks.iter().all(|known| known.0 != *name) {
                looks.push((name.clone(), look.clone()));
            }
        }
        Self(looks)
    }

    /// The look of `name`, and its position among all.
    pub(crate) fn find(&self, name: &str) -> Option<(usize, &Look)> {
        let position = self.0.iter().position(|known| known.0 == name)?;
        Some((position, &self.0[position].1))
    }

    /// A transport's or a scheduler's name as its authors write it, or any other value as it is.
    pub(crate) fn title(&self, value: &str) -> String {
        match value {
            "hedera" => "Hedera".to_owned(),
            "ecmp" => "ECMP".to_owned(),
            _ => match self.find(value) {
                Some((_, look)) => shown(&look.title),
                None => shown(job_scheduler(value).unwrap_or(value)),
            },
        }
    }

    /// The transports of one run.
    pub(crate) fn titles(&self, names: &[String]) -> String {
        Vec::from_iter(names.iter().map(|name| self.title(name))).join(" + ")
    }
}

/// The title of the job scheduler called `name`.
fn job_scheduler(name: &str) -> Option<&'static str> {
    let is_named =
        |one: &Plugin| matches!(one, Plugin::JobScheduler(_)) && one.about().name == name;
    Some(Registry::new().all().find(is_named)?.about().title)
}
