//! Reading back the names of causes of loss, which records hold as static text.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use serde::de::{Deserialize, Deserializer};

/// Names are leaked to make them `'static`, so their number and length are limited.
const MAX_NAMES: usize = 256;
const MAX_LENGTH: usize = 64;

pub(crate) fn read<'de, D: Deserializer<'de>>(
    from: D,
) -> Result<Vec<(&'static str, u64)>, D::Error> {
    let counts = Vec::<(String, u64)>::deserialize(from)?.into_iter();
    Ok(counts.map(|(name, count)| (keep(name), count)).collect())
}

fn keep(name: String) -> &'static str {
    static NAMES: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut names = NAMES.lock().unwrap_or_else(PoisonError::into_inner);
    let is_plain = name.len() <= MAX_LENGTH && name.bytes().all(|byte| byte.is_ascii_graphic());
    match names.get(&*name) {
        Some(known) => known,
        None if is_plain && names.len() < MAX_NAMES => {
            let kept: &str = name.leak();
            names.insert(kept);
            kept
        }
        None => "other",
    }
}
