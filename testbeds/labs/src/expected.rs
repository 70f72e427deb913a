//! What a lab expects of its parts.

use std::path::Path;

use weir_grading::{Expectation, Home, expected_results};
use weir_input::source::locate;

use crate::{ANSWERS, Error, FILE, Lab};

/// Among the answers, holds the expectations that students do not see.
const HIDDEN: &str = "expect.toml";

impl Lab {
    /// Each expectation of the lab in `folder`, with the name of its part. One that shows
    /// students no `[[expect]]` is held to its handout.
    #[doc(hidden)]
    pub fn expectations(&self, folder: &Path) -> Result<Vec<(&str, Expectation)>, Error> {
        let mut all = Vec::new();
        for part in &self.parts {
            let own = Expectation::all_in(&locate(folder, &part.scenario), Home::Scenario)?;
            all.extend(own.into_iter().map(|one| (&*part.name, one)));
        }
        let mut listed = Expectation::all_in(&folder.join(FILE), Home::Lab)?;
        if all.is_empty()
            && listed.is_empty()
            && let Some(handout) = &self.handout
        {
            listed = expected_results(handout)?;
        }
        let hidden = folder.join(ANSWERS).join(HIDDEN);
        if hidden.exists() {
            listed.extend(Expectation::all_in(&hidden, Home::Answers)?);
        }
        let names = Vec::from_iter(self.parts.iter().map(|part| &*part.name));
        for expectation in listed {
            all.push((expectation.part_among(&names)?, expectation));
        }
        Ok(all)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::KITS;

    #[test]
    fn every_row_of_a_built_in_handout_names_a_cell() {
        for kit in KITS {
            let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join(kit.name());
            let lab = Lab::read(&folder).unwrap();
            let all = lab.expectations(&folder).unwrap();
            let (_, table) = kit.handout().split_once("## Expected results").unwrap();
            assert_eq!(all.len(), table.matches("\n| ").count() - 1);
            for part in &lab.parts {
                let sweep = part.sweep(&folder, &[], "sim", |_| Ok::<_, Error>(()));
                let sweep = sweep.unwrap();
                let (keys, cells) = (sweep.keys(), Vec::from_iter(sweep.cells()));
                for (_, expectation) in all.iter().filter(|one| one.0 == part.name) {
                    expectation.check(&keys, &cells).unwrap();
                }
            }
        }
    }
}
